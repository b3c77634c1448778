"""Objective values in a form that does not depend on their scale, their offset or a penalty."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtri

LARGEST = 1e100  # Normalised values are cut off here, so that sums and squares stay finite.
# A gap of this many times the range of all better values sets penalties apart. Among evenly
# spread values, the chance of one above the best three is about one in a million.
_PENALTY_GAP = 1e3
_FEWEST_ORDINARY = 3
_EARLY_TRIALS = 10


def typical(x: np.ndarray, share: float = 0.5) -> float:
    """A quantile of the positive entries; 1 if there are none."""
    x = x[x > 0]
    if not x.size:
        return 1.0
    place = int(len(x) * share)
    return np.partition(x, place)[place]


def is_penalty(values: np.ndarray) -> np.ndarray:
    """Which of one objective's values, oldest first, mark a bad point and measure nothing."""
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) <= _FEWEST_ORDINARY:
        return np.zeros(len(values), bool)
    # Halves, because a difference can overflow.
    gaps = np.diff(levels / 2)
    ranges = levels[:-1] / 2 - levels[0] / 2
    # A search that drops into a deep minimum leaves a gap too, but with every early trial above it.
    above_early = levels[:-1] >= values[:_EARLY_TRIALS].min()
    apart = above_early & (gaps / _PENALTY_GAP > ranges)
    apart[: _FEWEST_ORDINARY - 1] = False
    if counts[-1] > 1:  # A worst value that comes back exactly needs less of a gap.
        apart[-1] |= gaps[-1] > ranges[-1]
    if not apart.any():
        return np.zeros(len(values), bool)
    return values > levels[apart.argmax()]


def normalise(y: np.ndarray, n_objectives: int) -> tuple[np.ndarray, np.ndarray]:
    """Columns of objectives and then constraints, as multiples of a typical value; and that unit.

    An objective is measured from its best value. A constraint keeps its zero.
    """
    y = y.copy()
    y[:, :n_objectives] = y[:, :n_objectives] / 2 - y[:, :n_objectives].min(axis=0) / 2
    units = np.array([typical(np.abs(column)) for column in y.T])
    return (y / units).clip(-LARGEST, LARGEST), units


def half_rank(values: np.ndarray, violations: np.ndarray) -> np.ndarray:
    """Standardised values whose better half keeps its shape, and whose worse half only its order.

    Diverged trainings then take up no more of a model than the differences among the good ones.
    This is the half-rank warping of Google Vizier. Trials with a violation rank last, by its size.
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
