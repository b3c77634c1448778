"""What the rows before a row add to a detector's verdict on it.

They only confirm. Nothing is predicted from them, so rows out of order, the first rows of a
series and the rows after a fault raise no more alarms than any others.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from lit_models.model.graph import Graph

# An earlier score counts in full up to this multiple of the row's own. Beyond that it counts
# less and less, since so strange a row is of another state, or another machine.
_ALIKE = 1.4


@dataclass(frozen=True, eq=False)
class Window:
    """The methods judge rows that stand at `places` in a sequence."""

    lags: int
    usual: float  # a healthy row's median score, which stands in for rows that do not count
    gain: float  # a mean of scores varies less than one score, so its threshold is lower
    restless: np.ndarray  # the measurements that never keep a value for a whole window

    def scores(self, sequence: np.ndarray, places: np.ndarray, own: np.ndarray) -> np.ndarray:
        """The higher of a row's `own` score, and the mean of its window's with the gain."""
        if not self.lags:
            return own
        return np.maximum(own, self.gain * self.means(sequence, places, own))

    def means(self, sequence: np.ndarray, places: np.ndarray, own: np.ndarray) -> np.ndarray:
        padded = np.concatenate([np.full(self.lags, self.usual), sequence])
        total = own.copy()
        for start in range(self.lags):
            earlier = padded[places + start]
            total += np.minimum(earlier, np.maximum(2 * _ALIKE * own - earlier, self.usual))
        return total / (1 + self.lags)

    def stuck(self, matrix: np.ndarray, places: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """How many restless sensors have had one value, or none, all through each row's window."""
        # Few cells equal the one before, so only those are followed further back.
        candidates = np.flatnonzero(places >= self.lags)
        now = rows[np.ix_(candidates, self.restless)]
        before = matrix[np.ix_(places[candidates] - 1, self.restless)]
        found, sensors = np.nonzero(same(now, before))
        found, columns = candidates[found], self.restless[sensors]
        for lag in range(2, self.lags + 1):
            still = same(rows[found, columns], matrix[places[found] - lag, columns])
            found, columns = found[still], columns[still]
        return np.bincount(found, minlength=len(rows))

    def score_nodes(self, g: Graph, own: str) -> str:
        """`scores` of a whole sequence, as ONNX nodes."""
        if not self.lags:
            return own
        usual = np.float64(self.usual)
        padded = g.op("Concat", np.full(self.lags, usual), own, axis=0)
        peak, total = g.op("Mul", own, np.float64(2 * _ALIKE)), own
        for start in range(self.lags):
            earlier = g.op("Slice", padded, [start], [start - self.lags], [0])
            most = g.op("Max", g.op("Sub", peak, earlier), usual)
            total = g.op("Add", total, g.op("Min", earlier, most))
        return g.op("Max", own, g.op("Mul", total, np.float64(self.gain / (1 + self.lags))))

    def stuck_nodes(self, g: Graph, encoded: str) -> str:
        """`stuck` of a whole sequence, as ONNX nodes."""
        values = g.op("Gather", encoded, self.restless, axis=1)
        # No reading is infinite: so gaps equal each other, and nothing equals the padding.
        values = g.op("Where", g.op("IsNaN", values), np.float64(np.inf), values)
        padded = g.op("Concat", np.full((self.lags, len(self.restless)), -np.inf), values, axis=0)
        still = None
        for start in range(self.lags):
            equal = g.op("Equal", values, g.op("Slice", padded, [start], [start - self.lags], [0]))
            still = equal if still is None else g.op("And", still, equal)
        assert still is not None
        return g.op("ReduceSum", g.cast(still, np.float64), [1], keepdims=0)


def same(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Equal, or both gaps."""
    return (one == other) | (np.isnan(one) & np.isnan(other))
