"""Which of the best positions make up the ensemble, judged by their networks on the folds."""

from collections.abc import Callable, Sequence

import numpy as np

from lit_models.model.network import mean_output
from lit_models.tuning.fitness import Fitness
from lit_models.tuning.fold_networks import Validated
from lit_models.tuning.problem import Family, Problem

# Classes are also scored on held-out rows whose sensors have drifted: each reading gets an error of
# gain and one of offset, with these deviations in units of its column's own.
_GAIN, _OFFSET = 0.05, 0.1
_TAIL = 0.02  # at each end of a column, the share that is cut off for its deviation
_DRIFT_WEIGHT = 0.25  # decides between near equals, and costs no accuracy on steady sensors
# An ensemble of one scaling must beat an even mix by up to the loss of so many rows. Where the
# folds cannot tell scalings apart, new rows may.
_SAME_SCALING_ROWS = 2.0


def pick(problem: Problem, family: Family, candidates: Sequence[Validated], size: int) -> list[int]:
    """The candidate for each of `size` final networks."""
    fitness = Fitness(problem, problem.task.default_scoring)
    handicaps = np.array([problem.handicap(candidate.params) for candidate in candidates])
    scalings = np.array([family.scaling(candidate.params) for candidate in candidates])
    views = [np.array([candidate.predictions for candidate in candidates])]
    if problem.n_classes:
        views.append(_when_drifted(problem, candidates))

    def loss(members: list[int], outputs: np.ndarray) -> float:
        total = fitness([outputs[0]]) + handicaps[members].mean()
        if problem.n_classes:
            total += _DRIFT_WEIGHT * fitness([outputs[1]])
            same_scaling = np.mean(scalings[members, None] == scalings[members])
            total += _SAME_SCALING_ROWS / len(fitness.y) * same_scaling
        return float(total)

    return greedy(np.stack(views, axis=1), loss, size)


def greedy(
    predictions: np.ndarray, loss: Callable[[list[int], np.ndarray], float], size: int
) -> list[int]:
    """Add, `size` times, the candidate that improves the mean prediction most (Caruana 2004).

    `loss` takes the members and their mean prediction.
    """
    picks: list[int] = []
    total = np.zeros(predictions.shape[1:])
    for count in range(1, size + 1):
        losses = [loss([*picks, i], (total + own) / count) for i, own in enumerate(predictions)]
        picks.append(int(np.argmin(np.nan_to_num(losses, nan=np.inf))))
        total += predictions[picks[-1]]
    return picks


def _when_drifted(problem: Problem, candidates: Sequence[Validated]) -> np.ndarray:
    """NaN for a network that diverged."""
    rng = np.random.default_rng(problem.seed)
    by_fold = []
    for fold, (_, held) in enumerate(problem.folds):
        rows = problem.matrix[held]  # a copy
        _drift(rows, problem.measurements, rng)
        outputs = np.full((len(candidates), len(held), problem.task.outputs), np.nan, np.float32)
        for own, candidate in zip(outputs, candidates, strict=True):
            if network := candidate.outcomes[fold].network:
                own[:] = mean_output([network], problem.task.output, rows)
        by_fold.append(outputs)
    return np.concatenate(by_fold, axis=1)


def _drift(rows: np.ndarray, measurements: int, rng: np.random.Generator) -> None:
    """In place. Every row drifts in its own way, so that one pass averages over many drifts."""
    for column in rows.T[:measurements]:
        known = column[~np.isnan(column)]
        if not len(known):
            continue
        # One wild reading must not set the drift of all the others.
        usual = known.clip(*np.quantile(known, [_TAIL, 1 - _TAIL], method="nearest"))
        if span := np.ptp(usual):
            deviation = span * np.std(usual / span)  # keeps the squares of huge units finite
            gain, offset = rng.standard_normal((2, len(column)))
            column += _GAIN * gain * (column - usual.mean()) + _OFFSET * offset * deviation
