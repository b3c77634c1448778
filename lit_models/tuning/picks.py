"""Which of the best positions make up the ensemble, judged by their networks on the folds."""

from collections.abc import Sequence

import numpy as np

from lit_models.model.network import mean_output
from lit_models.tuning.fitness import Fitness
from lit_models.tuning.fold_networks import Validated
from lit_models.tuning.problem import Family, Problem

# Classes are also scored on held-out rows whose sensors have drifted: each reading gets an error of
# gain and one of offset, with these deviations in units of its column's own.
_GAIN, _OFFSET = 0.05, 0.1
_DRIFT_WEIGHT = 0.25  # decides between near equals, and costs no accuracy on steady sensors
# An ensemble of one scaling must beat an even mix by up to the loss of so many rows. Where the
# folds cannot tell scalings apart, new rows may.
_SAME_SCALING_ROWS = 2.0


def pick(problem: Problem, family: Family, candidates: Sequence[Validated], size: int) -> list[int]:
    """Add, `size` times, the candidate that improves the mean prediction most (Caruana 2004)."""
    loss = Fitness(problem, problem.task.default_scoring)
    # (candidates, held-out rows, outputs), each with its weight in the loss
    views = [(np.array([candidate.predictions for candidate in candidates]), 1.0)]
    same_scaling_cost = 0.0
    if problem.n_classes:
        views.append((_when_drifted(problem, candidates), _DRIFT_WEIGHT))
        same_scaling_cost = _SAME_SCALING_ROWS / len(loss.y)
    handicaps = np.array([problem.handicap(candidate.params) for candidate in candidates])
    scalings = np.array([family.scaling(candidate.params) for candidate in candidates])

    def loss_of(members: list[int]) -> float:
        total = sum(weight * loss([view[members].mean(axis=0)]) for view, weight in views)
        same_scaling = np.mean(scalings[members, None] == scalings[members])
        return float(total + handicaps[members].mean() + same_scaling_cost * same_scaling)

    picks: list[int] = []
    for _ in range(size):
        losses = [loss_of([*picks, i]) for i in range(len(candidates))]
        picks.append(int(np.argmin(np.nan_to_num(losses, nan=np.inf))))
    return picks


def _when_drifted(problem: Problem, candidates: Sequence[Validated]) -> np.ndarray:
    """NaN for a network that diverged."""
    rng = np.random.default_rng(problem.seed)
    by_fold = []
    for fold, (_, held) in enumerate(problem.folds):
        rows = _drifted(problem.matrix[held], problem.measurements, rng)
        outputs = np.full((len(candidates), len(held), problem.task.outputs), np.nan, np.float32)
        for own, candidate in zip(outputs, candidates, strict=True):
            if network := candidate.outcomes[fold].network:
                own[:] = mean_output([network], problem.task.output, rows)
        by_fold.append(outputs)
    return np.concatenate(by_fold, axis=1)


def _drifted(matrix: np.ndarray, measurements: int, rng: np.random.Generator) -> np.ndarray:
    """Every row drifts in its own way, so that one pass averages over many drifts."""
    readings = np.ma.masked_invalid(matrix[:, :measurements])
    offsets = readings - readings.mean(axis=0)
    # Dividing by the largest first keeps the squares of huge or tiny units finite.
    largest = np.abs(offsets).max(axis=0)
    deviation = (offsets / largest).std(axis=0) * largest
    gain, offset = rng.standard_normal((2, *readings.shape))
    drifted = matrix.copy()
    drifted[:, :measurements] += (_GAIN * gain * offsets + _OFFSET * offset * deviation).filled(0)
    return drifted
