"""Bad-value codes, such as -9999, that were common in training. They are read as gaps."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from lit_models.model.arrays import Arrays
from lit_models.model.widths import expect

if TYPE_CHECKING:
    from lit_models.model.graph import Graph

_ROUNDING = 1e-6  # of a code's size; it may have passed through float32


@dataclass(frozen=True, eq=False)
class Codes:
    columns: np.ndarray  # (codes,): each one's measurement
    values: np.ndarray  # (codes,)

    def __len__(self) -> int:
        return len(self.values)

    def without(self, marked: np.ndarray) -> Codes:
        """Less those of the marked measurements."""
        stay = ~marked[self.columns]
        return Codes(self.columns[stay], self.values[stay])

    def cells(self, matrix: np.ndarray) -> np.ndarray:
        """(rows, codes): where encoded rows hold each code."""
        with np.errstate(over="ignore"):
            return np.abs(matrix[:, self.columns] - self.values) <= self._tolerances

    def as_gaps(self, matrix: np.ndarray) -> np.ndarray:
        rows, codes = np.nonzero(self.cells(matrix))
        if len(rows):
            matrix = matrix.copy()
            matrix[rows, self.columns[codes]] = np.nan
        return matrix

    def graph(self, g: Graph, encoded: str, width: int) -> str:
        """`as_gaps`, as ONNX nodes."""
        if not len(self):
            return encoded
        offsets = g.op("Sub", g.op("Gather", encoded, self.columns, axis=1), self.values)
        cells = g.cast(g.op("LessOrEqual", g.op("Abs", offsets), self._tolerances), np.float64)
        places = (self.columns[:, None] == np.arange(width)).astype(np.float64)
        is_code = g.op("Greater", g.op("MatMul", cells, places), np.float64(0))
        return g.op("Where", is_code, np.float64(np.nan), encoded)

    @property
    def _tolerances(self) -> np.ndarray:
        return _ROUNDING * np.abs(self.values)

    def store(self, arrays: Arrays, prefix: str) -> None:
        arrays.put(prefix, **vars(self))

    @classmethod
    def restore(cls, arrays: Arrays, prefix: str, measurements: int) -> Codes:
        codes = cls(**arrays.take(prefix))
        expect("the codes' values", codes.values, (codes.columns.size,))
        expect("the codes' columns", codes.columns, codes.values.shape)
        if codes.columns.dtype.kind != "i" or not set(codes.columns) <= set(range(measurements)):
            raise ValueError("a bad-value code is of a column that does not exist")
        return codes
