"""A particle swarm sampler for Optuna."""

from psosampler._batch import optimize_batched
from psosampler._sampler import PSOSampler

__all__ = ["PSOSampler", "optimize_batched"]
