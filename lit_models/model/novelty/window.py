"""What the rows before a row add to a detector's verdict on it.

They only confirm. Nothing is predicted from them, so rows out of order, the first rows of a
series and the rows after a fault are not flagged for what came before.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from lit_models.model.graph import Graph

# An earlier score counts in full up to this multiple of the row's own. Beyond that it counts
# less and less, since so strange a row is of another state, or another machine.
_ALIKE = 1.3
_TINY = 1e-12


class Measured(NamedTuple):
    """Rows, and what each shows alone."""

    matrix: np.ndarray  # (rows, columns), encoded
    whitened: np.ndarray  # (rows, axes)
    scores: np.ndarray  # (rows,)


@dataclass(frozen=True, eq=False)
class Window:
    """Its methods judge `rows` that stand at `places` in a `sequence`.

    The gains bring each kind of evidence to the scale of a single row's score.
    """

    lags: int
    usual: float  # a healthy row's median score, which stands in for rows that do not count
    mean_gain: float
    shift_gains: np.ndarray  # (axes,): of the sum of the earlier rows' whitened coordinates
    along_gain: float  # of the row's own coordinate in the direction of that shift
    restless: np.ndarray  # the measurements that never keep a value for a whole window

    def scores(self, sequence: Measured, places: np.ndarray, rows: Measured) -> np.ndarray:
        """The strongest of a row's own score, its window's mean score, and a lasting shift."""
        if not self.lags:
            return rows.scores
        means = self.mean_gain * self.means(sequence, places, rows)
        return np.max([rows.scores, means, self._shifts(sequence, places, rows)], axis=0)

    def means(self, sequence: Measured, places: np.ndarray, rows: Measured) -> np.ndarray:
        padded = np.concatenate([np.full(self.lags, self.usual), sequence.scores])
        peak, total = 2 * _ALIKE * rows.scores, rows.scores.copy()
        for start in range(self.lags):
            earlier = padded[places + start]
            total += np.minimum(earlier, np.maximum(peak - earlier, self.usual))
        return total / (1 + self.lags)

    def _shifts(self, sequence: Measured, places: np.ndarray, rows: Measured) -> np.ndarray:
        """The lesser of the earlier rows' shift, and of how far the row itself shares it."""
        shifts = earlier_sums(sequence.whitened, self.lags)[places] * self.shift_gains
        lengths = np.linalg.norm(shifts, axis=1)
        along = np.einsum("ij,ij->i", rows.whitened, shifts) / (lengths + _TINY)
        return np.minimum(lengths, self.along_gain * along)

    def stuck(self, sequence: Measured, places: np.ndarray, rows: Measured) -> np.ndarray:
        """How many restless sensors have had one value, or none, all through each row's window."""
        # Few cells equal the one before, so only those are followed further back.
        candidates = np.flatnonzero(places >= self.lags)
        now = rows.matrix[np.ix_(candidates, self.restless)]
        before = sequence.matrix[np.ix_(places[candidates] - 1, self.restless)]
        found, sensors = np.nonzero(same(now, before))
        found, columns = candidates[found], self.restless[sensors]
        for lag in range(2, self.lags + 1):
            still = same(rows.matrix[found, columns], sequence.matrix[places[found] - lag, columns])
            found, columns = found[still], columns[still]
        return np.bincount(found, minlength=len(places))

    def score_nodes(self, g: Graph, whitened: str, own: str) -> str:
        """`scores` of a whole sequence, as ONNX nodes."""
        if not self.lags:
            return own
        usual = np.float64(self.usual)
        peak, total = g.op("Mul", own, np.float64(2 * _ALIKE)), own
        for earlier in _earlier_nodes(g, own, np.full(self.lags, usual)):
            most = g.op("Max", g.op("Sub", peak, earlier), usual)
            total = g.op("Add", total, g.op("Min", earlier, most))
        means = g.op("Mul", total, np.float64(self.mean_gain / (1 + self.lags)))

        before = _earlier_nodes(g, whitened, np.zeros((self.lags, len(self.shift_gains))))
        shifts = g.op("Mul", g.op("Sum", *before), self.shift_gains)
        lengths = g.op("ReduceL2", shifts, [1], keepdims=0)
        products = g.op("ReduceSum", g.op("Mul", whitened, shifts), [1], keepdims=0)
        along = g.op("Div", products, g.op("Add", lengths, np.float64(_TINY)))
        shared = g.op("Min", lengths, g.op("Mul", along, np.float64(self.along_gain)))
        return g.op("Max", own, means, shared)

    def stuck_nodes(self, g: Graph, encoded: str) -> str:
        """`stuck` of a whole sequence, as ONNX nodes."""
        values = g.op("Gather", encoded, self.restless, axis=1)
        # No reading is infinite: so gaps equal each other, and nothing equals the padding.
        values = g.op("Where", g.op("IsNaN", values), np.float64(np.inf), values)
        padding = np.full((self.lags, len(self.restless)), -np.inf)
        equal = [g.op("Equal", values, earlier) for earlier in _earlier_nodes(g, values, padding)]
        still = reduce(lambda one, other: g.op("And", one, other), equal)
        return g.op("ReduceSum", g.cast(still, np.float64), [1], keepdims=0)


def same(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Equal, or both gaps."""
    return (one == other) | (np.isnan(one) & np.isnan(other))


def earlier_sums(rows: np.ndarray, lags: int) -> np.ndarray:
    """For each row, the sum of the `lags` before it, or of those that there are."""
    sums = np.zeros_like(rows)
    for lag in range(1, lags + 1):
        sums[lag:] += rows[:-lag]
    return sums


def _earlier_nodes(g: Graph, rows: str, padding: np.ndarray) -> list[str]:
    """The sequence delayed by each lag, with `padding` before its start."""
    lags, padded = len(padding), g.op("Concat", padding, rows, axis=0)
    return [g.op("Slice", padded, [start], [start - lags], [0]) for start in range(lags)]
