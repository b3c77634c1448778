"""The unit of work, as a worker runs it: one pack in, predictions or networks out."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from lit_models import training
from lit_models.model import Dense, Network
from lit_models.model.network import forward
from lit_models.training.clock import CalledOff, Clock
from lit_models.tuning.problem import Family, Fit, Problem


class Outcome(NamedTuple):
    predictions: np.ndarray  # for the fold's held-out rows; NaN if the network diverged
    network: Network | None
    whole: bool = True  # False if the clock made the training shorter than planned
    scaling_seconds: float = 0.0  # about what its scaling would take on all the rows


class Job(NamedTuple):
    """What a worker is given once."""

    problem: Problem
    family: Family
    device: str = "cpu"
    stop: Any = None  # an Event, where the worker can see one


JOBS: dict[str, Job] = {}


def run_pack(key: str, fits: Sequence[Fit], keep: bool, seconds: float) -> list[Outcome]:
    """Train `fits` together, within `seconds` once scaled. `keep` asks for the networks too."""
    job = JOBS[key]
    # Both settings belong to the worker's thread. Denormal numbers slow some processors a
    # hundredfold.
    training.use_one_thread()
    torch.set_flush_denormal(True)
    try:
        # A worker fits each scaling once, which can take longer than a brief training. On the
        # clock, that would leave the pack that happens to come first all but untrained.
        for fit in fits:
            job.problem.scaled(fit.fold, job.family.scaling(fit.params))
        clock = Clock(seconds, None if job.stop is None else job.stop.is_set)
        trained = _train(job, fits, clock)
        return [
            _outcome(job, fit, layers, keep, whole=not clock.hurried)
            for fit, layers in zip(fits, trained, strict=True)
        ]
    except CalledOff as called_off:
        raise called_off.with_traceback(None) from None  # its frames hold the pack
    finally:
        torch.set_flush_denormal(False)  # Dask's threads go on to other work


def _train(job: Job, fits: Sequence[Fit], clock: Clock) -> list[list[Dense]]:
    """Each fit's layers. A pack that does not fit in memory is trained in halves."""
    try:
        return job.family.train(job.problem, fits, job.device, clock)
    except (torch.OutOfMemoryError, MemoryError):
        if len(fits) == 1:
            raise
    # Out here the traceback is gone, and with it the failed attempt's tensors.
    torch.cuda.empty_cache()  # does nothing unless CUDA has started
    half = len(fits) // 2
    return _train(job, fits[:half], clock) + _train(job, fits[half:], clock)


def _outcome(job: Job, fit: Fit, layers: list[Dense], keep: bool, whole: bool) -> Outcome:
    rows = job.problem.scaled(fit.fold, job.family.scaling(fit.params))
    with np.errstate(all="ignore"):
        predictions = job.problem.task.output(forward(layers, rows.held)).astype(np.float32)
    arrays = [array for layer in layers for array in (layer.weight, layer.bias)]
    if not all(np.isfinite(array).all() for array in arrays):
        return Outcome(np.full_like(predictions, np.nan), None, whole, rows.seconds_for_all)
    network = Network(rows.scaler, layers) if keep else None
    return Outcome(predictions, network, whole, rows.seconds_for_all)
