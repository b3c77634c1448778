"""The limits of single columns. Among many columns, one failed sensor hardly moves a distance."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from lit_models.model.arrays import Arrays
from lit_models.model.widths import expect

if TYPE_CHECKING:
    from lit_models.model.graph import Graph

_MOST_EXCESS = 1e9  # keeps the largest numbers finite
_EMPTY_EXCESS = 3.0  # of a forbidden gap or category, which then scores 2


@dataclass(frozen=True, eq=False)
class Limits:
    low: np.ndarray  # (measurements,)
    high: np.ndarray  # (measurements,)
    unit: np.ndarray  # (measurements,): a value so far beyond its limit scores 1
    complete: np.ndarray  # (measurements,): whether a gap is forbidden
    closed: np.ndarray  # (flags, text columns): a row must have one of each column's flags

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        """From encoded rows to (rows,): 0 within all limits, and above 1 well beyond any."""
        values, flags = np.hsplit(matrix, [len(self.low)])
        excess = _EMPTY_EXCESS * (flags @ self.closed == 0).sum(axis=1)
        # Most rows have no gap, and nothing beyond a limit.
        odd = ~((values >= self.low) & (values <= self.high)).all(axis=1)
        values = values[odd]
        with np.errstate(over="ignore"):
            beyond = np.maximum(values - self.high, self.low - values) / self.unit
        gaps = _EMPTY_EXCESS * self.complete
        excess[odd] += np.where(np.isnan(values), gaps, beyond.clip(0, _MOST_EXCESS)).sum(axis=1)
        return np.log2(1 + excess)

    def without_ranges(self, marked: np.ndarray) -> Limits:
        """With any number allowed in the marked measurements."""
        largest = np.finfo(float).max
        low, high = np.where(marked, -largest, self.low), np.where(marked, largest, self.high)
        return replace(self, low=low, high=high)

    def graph(self, g: Graph, encoded: str) -> str:
        """The same as ONNX nodes."""
        measurements, zero = len(self.low), np.float64(0)
        parts = []
        if measurements:
            values = g.op("Slice", encoded, [0], [measurements], [1])
            beyond = g.op("Max", g.op("Sub", values, self.high), g.op("Sub", self.low, values))
            excess = g.op("Clip", g.op("Div", beyond, self.unit), zero, np.float64(_MOST_EXCESS))
            parts.append(
                g.op("Where", g.op("IsNaN", values), _EMPTY_EXCESS * self.complete, excess)
            )
        if self.closed.size:
            flags = g.op("Slice", encoded, [measurements], [measurements + len(self.closed)], [1])
            found = g.op("MatMul", flags, self.closed.astype(np.float64))
            parts.append(g.op("Where", g.op("Equal", found, zero), _EMPTY_EXCESS, zero))
        if not parts:
            return g.op("Identity", zero)
        total = g.op("ReduceSum", g.op("Concat", *parts, axis=1), [1], keepdims=0)
        return g.op("Div", g.op("Log", g.op("Add", total, np.float64(1))), np.log(2.0))

    def store(self, arrays: Arrays, prefix: str) -> None:
        arrays.put(prefix, **vars(self))

    @classmethod
    def restore(cls, arrays: Arrays, prefix: str, columns: int, measurements: int) -> Limits:
        limits = cls(**arrays.take(prefix))
        for name in ("low", "high", "unit", "complete"):
            expect(f"the limits' {name}", getattr(limits, name), (measurements,))
        text_columns = limits.closed.shape[-1] if limits.closed.ndim else 0
        expect("the limits' closed", limits.closed, (columns - measurements, text_columns))
        if limits.complete.dtype != bool or limits.closed.dtype != bool:
            raise ValueError("the limits' complete and closed are not true or false")
        if not ((limits.low <= limits.high) & (limits.unit > 0)).all():
            raise ValueError("a column's limits are out of order")
        return limits
