"""A particle swarm sampler for Optuna."""

import importlib
from typing import TYPE_CHECKING, Any

from psosampler._batch import optimize_batched
from psosampler._plot import plot_swarm
from psosampler._sampler import PSOSampler

if TYPE_CHECKING:
    from psosampler._pruning import PruningCallback as PruningCallback

# PruningCallback is left out, or `import *` would load torch.
__all__ = ["PSOSampler", "optimize_batched", "plot_swarm"]


def __getattr__(name: str) -> Any:
    if name == "PruningCallback":
        return importlib.import_module("psosampler._pruning").PruningCallback
    raise AttributeError(f"module 'psosampler' has no attribute {name!r}")
