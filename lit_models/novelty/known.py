"""Fitting the novelty of a classifier or a regressor, and its threshold from held-out folds."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from lit_models.data.plan import Split, SplitPlan
from lit_models.data.schema import Schema
from lit_models.model.novelty import KnownRows
from lit_models.model.novelty.codes import Codes
from lit_models.model.novelty.prototypes import Prototypes
from lit_models.novelty.codes import find_codes
from lit_models.novelty.limits import fit_limits, glitches
from lit_models.novelty.prototypes import fit_prototypes
from lit_models.novelty.threshold import threshold
from lit_models.tuning.problem import Problem

_FOLDS, _FEW_ROWS = 5, 20
# A larger table is sampled: 10,000 rows, or more if fewer than 50 of them would be false alarms.
_USUAL_ROWS, _MOST_ROWS, _ALARM_ROWS = 10_000, 200_000, 50
_MOST_CELLS, _ENOUGH_ROWS = 2_000_000, 1_000
_CLASS_ROWS = 100  # what a sample keeps of each class, however rare
# The shares of the false alarms that glitches may take, and that the prototypes get at least.
_GLITCH_ALARMS, _LEAST_ALARMS = 0.3, 0.25
_CLASS_ALARMS = 5  # no class is to have more than so many times the false alarms of all rows
_DISCOUNT_ROUNDS = 3  # a row near several classes gets only a part of its own discount


def fit_known(problem: Problem, false_alarms: float, schema: Schema) -> KnownRows:
    """The folds are drawn afresh from the plan: a search's may hold out few rows, or none."""
    measurements, seed = problem.measurements, problem.seed
    classes = problem.y if problem.n_classes else np.zeros(len(problem.y), int)
    rows, by_chance = _sample(classes, problem.matrix.shape[1], false_alarms, seed)
    matrix = problem.matrix[rows]
    codes = _common_codes(matrix[:, :measurements], _GLITCH_ALARMS * false_alarms)
    matrix = codes.as_gaps(matrix)
    wild = glitches(matrix[:, :measurements], classes[rows], _GLITCH_ALARMS * false_alarms)
    alarms_left = false_alarms - wild[by_chance].mean()
    rows, by_chance = rows[~wild], by_chance[~wild]

    matrix, classes = matrix[~wild], classes[rows]
    folds = _folds(problem.plan.take(rows), problem.y[rows], classes, seed)
    limits, excess = fit_limits(matrix, schema, folds, false_alarms)
    counted = np.concatenate([by_chance[held] for _, held in folds])
    if counted.any():
        # The rows beyond the limits are false alarms already.
        alarms_left -= (excess[counted] > 0).mean()
    alarms_left = max(alarms_left, _LEAST_ALARMS * false_alarms)
    counted &= excess == 0
    if not counted.any():
        counted[:] = True

    def fitted(part: np.ndarray) -> _Fitted:
        prototypes = fit_prototypes(matrix[part], classes[part], measurements, seed)
        return _Fitted(prototypes, np.unique(classes[part]))

    cross_fitted = [(fitted(train), held) for train, held in folds]
    discounts, cut = _calibrate(cross_fitted, matrix, classes, counted, alarms_left)
    prototypes = fitted(np.arange(len(rows))).discounted(discounts)
    if len(rows) <= _FEW_ROWS:
        # A fold of one or two rows has no scale, and so may show no distance at all.
        cut = max(cut, threshold(prototypes(matrix), 0.5))
    return KnownRows(prototypes, limits, codes, cut, float(false_alarms))


def _common_codes(values: np.ndarray, most_share: float) -> Codes:
    """The bad-value codes, unless they are so rare that their rows can be unknown, as glitches."""
    codes = find_codes(values)
    if codes.cells(values).any(axis=1).sum() > max(1, most_share * len(values)):
        return codes
    return Codes(codes.columns[:0], codes.values[:0])


class _Fitted(NamedTuple):
    prototypes: Prototypes
    classes: np.ndarray  # those that its rows had, which the prototypes number from 0

    def discounted(self, by_class: np.ndarray) -> Prototypes:
        return replace(self.prototypes, discounts=by_class[self.classes][self.prototypes.classes])


def _calibrate(
    folds: list[tuple[_Fitted, np.ndarray]],
    matrix: np.ndarray,
    classes: np.ndarray,
    counted: np.ndarray,
    false_alarms: float,
) -> tuple[np.ndarray, float]:
    """Each class's discount, and the threshold. Every held-out row tells of its class, but only
    those that are `counted` tell of the share of false alarms."""

    def held_out_scores(discounts: np.ndarray) -> np.ndarray:
        return np.concatenate([fit.discounted(discounts)(matrix[held]) for fit, held in folds])

    held_classes = np.concatenate([classes[held] for _, held in folds])
    discounts = np.ones(classes.max() + 1)
    scores = held_out_scores(discounts)
    for _ in range(_DISCOUNT_ROUNDS):
        further = _discounts(scores, held_classes, len(discounts), counted, false_alarms)
        if (further == 1).all():
            break
        discounts *= further
        scores = held_out_scores(discounts)
    return discounts, threshold(scores[counted], false_alarms)


def _discounts(
    scores: np.ndarray, classes: np.ndarray, count: int, counted: np.ndarray, false_alarms: float
) -> np.ndarray:
    """For each class, the factor on its scores that keeps its own false alarms in bounds.

    Without it, a rare fault would take all the false alarms, and be unknown though it is known.
    """
    level = max(1 - _CLASS_ALARMS * false_alarms, 0.5)
    by_class = pd.Series(scores).groupby(classes)
    # The lower of two neighbours, so that no single wild row decides.
    bounds = by_class.quantile(level, interpolation="lower").where(by_class.size() > 2)
    bounds = bounds.reindex(range(count)).fillna(0).to_numpy()
    # Only the rows above their class's bound can remain false alarms.
    remaining = np.where(scores >= bounds[classes], scores, scores.min())
    cut = threshold(remaining[counted], false_alarms)
    return cut / np.maximum(bounds, cut)


def _sample(
    classes: np.ndarray, columns: int, false_alarms: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The rows to fit on, and which of them were drawn by chance and not for their rare class."""
    wanted = max(_USUAL_ROWS, _ALARM_ROWS / false_alarms)
    size = min(wanted, _MOST_ROWS, max(_MOST_CELLS / columns, _ENOUGH_ROWS))
    counts = np.bincount(classes)
    draws = np.random.default_rng(seed).random(len(classes))
    by_chance = draws < size / len(classes)
    for_class = draws < min(_CLASS_ROWS, size / len(counts)) / counts[classes]
    kept = by_chance | for_class
    kept[np.unique(classes, return_index=True)[1]] = True
    return np.flatnonzero(kept), by_chance[kept]


def _folds(plan: SplitPlan, y: np.ndarray, classes: np.ndarray, seed: int) -> list[Split]:
    """Folds whose held-out rows stand for new rows of known classes."""
    folds = []
    for train, held in plan.for_validation(y).folds(y, _FOLDS, seed):
        known = held[np.isin(classes[held], classes[train])]
        if len(known):
            folds.append((train, known))
    if folds:
        return folds
    # No class has two units, or all rows have one time. Any rows that differ must then do.
    units = plan.units if plan.units.any() else np.arange(len(y))
    folds = SplitPlan(units).folds(np.zeros(len(y)), _FOLDS, seed)
    return folds or [(np.arange(len(y)),) * 2]  # a single row
