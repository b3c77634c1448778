"""Fitting the novelty of a classifier or a regressor, and its threshold from held-out folds."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from lit_models.data.plan import Split, SplitPlan
from lit_models.data.schema import Schema
from lit_models.model.encoding import owners
from lit_models.model.novelty import KnownRows
from lit_models.model.novelty.codes import Codes
from lit_models.model.novelty.prototypes import Prototypes
from lit_models.novelty.codes import find_codes
from lit_models.novelty.limits import fit_limits, glitches, loosened
from lit_models.novelty.passing import passing_columns
from lit_models.novelty.prototypes import fit_prototypes
from lit_models.novelty.sample import Sample, lively_columns
from lit_models.novelty.threshold import threshold
from lit_models.tuning.problem import Problem

_FOLDS, _FEW_ROWS = 5, 20
# The shares of the false alarms that glitches may take, and that the prototypes get at least.
_GLITCH_ALARMS, _LEAST_ALARMS = 0.3, 0.25
_CLASS_ALARMS = 5  # no class is to have more than so many times the false alarms of all rows
_DISCOUNT_ROUNDS = 3  # a row near several classes gets only a part of its own discount
_REACH = 1.2  # a discount is half gone at so many times the distance that bounds its class


def fit_known(problem: Problem, false_alarms: float, schema: Schema) -> KnownRows:
    """The folds are drawn afresh from the plan: a search's may hold out few rows, or none."""
    measurements, seed = problem.measurements, problem.seed
    classes = problem.y if problem.n_classes else np.zeros(len(problem.y), int)
    passing, drifting = passing_columns(problem, schema)
    sample = Sample.draw(problem.matrix, classes, schema, passing, false_alarms, seed)
    matrix = problem.matrix[sample.rows]
    codes = _common_codes(matrix[:, :measurements], _GLITCH_ALARMS * false_alarms)
    matrix = codes.as_gaps(matrix)
    matrix[:, passing[owners(schema)]] *= 0  # no distance reads a constant; a gap stays one
    wild = glitches(matrix[:, :measurements], classes[sample.rows], _GLITCH_ALARMS * false_alarms)
    alarms_left = false_alarms - wild[sample.by_chance].mean()
    rows, by_chance, traits = sample.without(wild)

    matrix, classes = matrix[~wild], classes[rows]
    folds = _folds(problem.plan.take(rows), problem.y[rows], classes, seed)
    limits, excess = fit_limits(
        matrix, schema, folds, false_alarms, by_chance=by_chance, classes=classes
    )
    limits = limits.without_ranges(passing[:measurements])
    limits = loosened(limits, drifting, problem.matrix[:, drifting])
    counted = np.concatenate([by_chance[held] for _, held in folds])
    if counted.any():
        # The rows beyond the limits are false alarms already.
        alarms_left -= (excess[counted] > 0).mean()
    alarms_left = max(alarms_left, _LEAST_ALARMS * false_alarms)
    counted &= excess == 0
    if not counted.any():
        counted[:] = True

    lively = lively_columns(matrix)

    def fitted(part: np.ndarray) -> _Fitted:
        prototypes = fit_prototypes(
            matrix[part], classes[part], traits[part], measurements, lively, seed
        )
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


class _Discounts(NamedTuple):
    """For each class."""

    factors: np.ndarray
    reaches: np.ndarray


class _Fitted(NamedTuple):
    prototypes: Prototypes
    classes: np.ndarray  # those that its rows had, which the prototypes number from 0

    def discounted(self, discounts: _Discounts) -> Prototypes:
        classes = self.classes[self.prototypes.classes]
        factors = discounts.factors[classes]
        reaches = np.where(factors < 1, discounts.reaches[classes], 0)
        return replace(self.prototypes, discounts=factors, reaches=reaches)

    def class_distances(self, matrix: np.ndarray, classes: np.ndarray) -> np.ndarray:
        # Only where no class has two units do folds lack a class, and any other must stand in.
        numbers = np.searchsorted(self.classes[:-1], classes)
        return self.prototypes.class_distances(matrix, numbers)


def _calibrate(
    folds: list[tuple[_Fitted, np.ndarray]],
    matrix: np.ndarray,
    classes: np.ndarray,
    counted: np.ndarray,
    false_alarms: float,
) -> tuple[_Discounts, float]:
    """Each class's discount, and the threshold. Every held-out row tells of its class, but only
    those that are `counted` tell of the share of false alarms."""

    def held_out_scores(discounts: _Discounts) -> np.ndarray:
        return np.concatenate([fit.discounted(discounts)(matrix[held]) for fit, held in folds])

    held_classes = np.concatenate([classes[held] for _, held in folds])
    count, level = classes.max() + 1, max(1 - _CLASS_ALARMS * false_alarms, 0.5)
    distances = np.concatenate([fit.class_distances(matrix[h], classes[h]) for fit, h in folds])
    reaches = _REACH * _class_bounds(distances, held_classes, count, level)
    discounts = _Discounts(np.ones(count), reaches)
    scores = held_out_scores(discounts)
    for _ in range(_DISCOUNT_ROUNDS):
        bounds = _class_bounds(scores, held_classes, count, level)
        further = _discounts(scores, held_classes, bounds, counted, false_alarms)
        if (further == 1).all():
            break
        discounts = _Discounts(discounts.factors * further, reaches)
        scores = held_out_scores(discounts)
    return discounts, threshold(scores[counted], false_alarms)


def _class_bounds(values: np.ndarray, classes: np.ndarray, count: int, level: float) -> np.ndarray:
    """Each class's quantile, or 0 where it has too few rows to tell."""
    by_class = pd.Series(values).groupby(classes)
    # The lower of two neighbours, so that no single wild row decides.
    bounds = by_class.quantile(level, interpolation="lower").where(by_class.size() > 2)
    return bounds.reindex(range(count)).fillna(0).to_numpy()


def _discounts(
    scores: np.ndarray,
    classes: np.ndarray,
    bounds: np.ndarray,
    counted: np.ndarray,
    false_alarms: float,
) -> np.ndarray:
    """For each class, the factor on its scores that keeps its own false alarms in bounds.

    Without it, a rare fault would take all the false alarms, and be unknown though it is known.
    """
    # Only the rows above their class's bound can remain false alarms.
    remaining = np.where(scores >= bounds[classes], scores, scores.min())
    cut = threshold(remaining[counted], false_alarms)
    return cut / np.maximum(bounds, cut)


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
