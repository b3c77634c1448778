"""Objective values in a form that does not depend on their scale, their offset or a penalty."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtri

_LARGEST = 1e100  # Normalised values are cut off here, so that sums and squares stay finite.
# A gap of this many times the range of all better values sets penalties apart. Evenly spread
# values have one above their best three about once in a million times.
_PENALTY_GAP = 1e3
# A worst value that comes back exactly needs less of a gap. But the ends of a Pareto front are
# wanted, and an objective such as a model's size may rise in steps of ten.
_REPEATED_GAP, _REPEATED_GAP_OF_SEVERAL = 1, 30
_FEWEST_ORDINARY = 3
_EARLY_TRIALS = 10


def typical(x: np.ndarray, share: float = 0.5) -> float:
    """A quantile of the positive entries; 1 if there are none."""
    x = x[x > 0]
    if not x.size:
        return 1.0
    place = int(len(x) * share)
    return np.partition(x, place)[place]


def penalised(values: np.ndarray, unhandicapped: np.ndarray) -> np.ndarray:
    """The rows of (trials, objectives), oldest first, whose value only marks a bad point.

    Handicaps hide repeats, and make gaps among ties, so a penalty must show in the `unhandicapped`
    values, or be mostly its handicap. A trial that its handicap makes a good one is no failure.
    """
    repeated_gap = _REPEATED_GAP if values.shape[1] == 1 else _REPEATED_GAP_OF_SEVERAL
    bad = np.zeros(len(values), bool)
    for column, plain in zip(values.T, unhandicapped.T, strict=True):
        apart = plain > _highest_ordinary(plain, repeated_gap)
        if (column != plain).any():
            worst = plain == plain.max()
            levelled = np.where(worst, column[worst].min(), column)
            highest = _highest_ordinary(column, repeated_gap)
            by_handicap = (column > highest) & (plain < column / 2 + highest / 2)
            apart &= (column > highest) | (levelled > _highest_ordinary(levelled, repeated_gap))
            apart |= by_handicap
        bad |= apart
    return bad


def _highest_ordinary(values: np.ndarray, repeated_gap: float) -> float:
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) <= _FEWEST_ORDINARY:
        return np.inf
    # Halves, because a difference can overflow.
    gaps = np.diff(levels / 2)
    ranges = levels[:-1] / 2 - levels[0] / 2
    # Values that span many orders of magnitude have such gaps all over. This one must stand out
    # on a log scale: from the gap before it, and from all that lies above it.
    before = np.append(0, ranges[:-1]) / np.maximum(ranges, np.finfo(float).tiny)
    apart = gaps / _PENALTY_GAP * before > ranges
    apart &= gaps > np.sqrt(ranges) * np.sqrt(levels[-1] / 2 - levels[0] / 2)
    # A search that drops into a deep minimum leaves a gap too, but with every early trial above it.
    apart &= levels[:-1] >= values[:_EARLY_TRIALS].min()
    apart[: _FEWEST_ORDINARY - 1] = False
    if counts[-1] > 1:
        apart[-1] |= gaps[-1] / repeated_gap > ranges[-1]
    return levels[apart.argmax()] if apart.any() else np.inf


def are_mostly_tied(values: np.ndarray) -> bool:
    """Whether the better half has two trials or more for each value, as counts of errors do."""
    better = np.sort(values)[: (len(values) + 1) // 2]
    return 2 * len(np.unique(better)) <= len(better)


def with_visible_ties(values: np.ndarray, unhandicapped: np.ndarray) -> np.ndarray:
    """`values`, or their ranks if the handicaps part equal ones and reverse no others.

    Beside the steps between unequal values, a model would take such handicaps for noise. Among
    ranks, a tie has as much room as it has trials.
    """
    order = np.lexsort((values, unhandicapped))
    tied = unhandicapped[order][1:] == unhandicapped[order][:-1]
    rises = values[order][1:] > values[order][:-1]
    return _ranks(values) if (rises & tied).any() and (rises | tied).all() else values


def normalise(values: np.ndarray, constraints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The columns of both, side by side, as multiples of a typical entry; and those units.

    An objective is measured from its best value, in halves. A constraint keeps its zero.
    """
    y = np.concatenate([values / 2 - values.min(axis=0) / 2, constraints], axis=1)
    units = np.array([typical(np.abs(column)) for column in y.T])
    return (y / units).clip(-_LARGEST, _LARGEST), units


def half_rank(values: np.ndarray, violations: np.ndarray) -> np.ndarray:
    """Standardised values whose better half keeps its shape, and whose worse half only its order.

    Diverged trainings then take up no more of a model than the differences among the good ones.
    This follows the half-rank warping of Vizier (Song et al., 2024). Trials with a violation rank
    last, by its size.
    """
    n = len(values)
    feasible = violations == 0
    ranks = np.empty(n)
    ranks[feasible] = _ranks(values[feasible])
    ranks[~feasible] = feasible.sum() + _ranks(violations[~feasible])
    warped = ndtri(ranks / n)
    if feasible.any():
        rows = np.flatnonzero(feasible)
        middle = rows[values[rows].argsort()[min(n // 2, len(rows) - 1)]]
        better = feasible & (values <= values[middle])
        depth = values[better] - values[middle]
        if depth.any():
            depth /= -depth.min()
            warped[better] = warped[middle] + depth / np.sqrt(np.mean(depth**2))
    return (warped - warped.mean()) / (warped.std() or 1.0)


def _ranks(values: np.ndarray) -> np.ndarray:
    """From 0.5 to n - 0.5; equal values share their mean rank."""
    ordered = np.sort(values)
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / 2
