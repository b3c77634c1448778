"""The unit of work, as a worker runs it: one pack in, predictions or networks out."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from lit_models.model import Dense, Network
from lit_models.model.network import forward
from lit_models.training.clock import Clock
from lit_models.tuning.problem import Family, Fit, Problem


class Outcome(NamedTuple):
    predictions: np.ndarray  # for the fold's held-out rows; NaN if the network diverged
    network: Network | None
    whole: bool = True  # False if the clock made the training shorter than planned


class Job(NamedTuple):
    """What a worker is given once. `stop` is an Event, where the worker can see one."""

    problem: Problem
    family: Family
    stop: Any = None


JOBS: dict[str, Job] = {}


def run_pack(
    key: str, fits: Sequence[Fit], device: str, keep: bool, seconds: float
) -> list[Outcome]:
    """Train `fits` together, within `seconds`. `keep` asks for the networks too."""
    problem, family, stop = JOBS[key]
    # Both settings belong to the thread. Denormal numbers slow some processors a hundredfold.
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    clock = Clock(seconds, None if stop is None else stop.is_set)

    def train(part: Sequence[Fit]) -> list[list[Dense]]:
        try:
            return family.train(problem, part, device, clock)
        except (torch.OutOfMemoryError, MemoryError):
            if len(part) == 1:
                raise
        # Out here the failed attempt's tensors are free again.
        torch.cuda.empty_cache()
        return train(part[: len(part) // 2]) + train(part[len(part) // 2 :])

    outcomes = []
    for fit, layers in zip(fits, train(fits), strict=True):
        rows = problem.scaled(fit.fold, family.scaling(fit.params))
        with np.errstate(all="ignore"):
            predictions = problem.task.output(forward(layers, rows.held)).astype(np.float32)
        sound = all(np.isfinite(a).all() for layer in layers for a in (layer.weight, layer.bias))
        network = Network(rows.scaler, layers) if keep and sound else None
        if not sound:
            predictions.fill(np.nan)
        outcomes.append(Outcome(predictions, network, whole=not clock.hurried))
    return outcomes
