"""Encoded rows in blocks of bounded size, each with the rows that came before it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lit_models.data.schema import Schema
from lit_models.model.encoding import encoded_width
from lit_models.model.novelty import Novelty

# Encoding has a cost for each call and column, so a block of a wide table must not be too short.
_MOST_ROWS, _FEWEST_ROWS, _CELLS = 8192, 512, 1 << 21


@dataclass(frozen=True)
class Block:
    span: slice
    """Where the rows stand in their table."""
    frame: pd.DataFrame
    """The rows, as `Schema.select` gives them."""
    sequence: np.ndarray
    """The same as `Schema.encode` gives them, below the `earlier` rows."""
    earlier: int
    """The rows before these on which a novelty depends: its lags, or fewer at the start."""

    @property
    def matrix(self) -> np.ndarray:
        return self.sequence[self.earlier :]

    def __len__(self) -> int:
        return len(self.matrix)

    def novelty(self, known: Novelty) -> np.ndarray:
        return known(self.sequence)[self.earlier :]


class Assessment(NamedTuple):
    block: Block
    outputs: np.ndarray | None
    """(rows, the task's outputs): probabilities or a standardised quantity. A detector has none."""
    novelty: np.ndarray | None
    """None for a model that has none."""


class RowSequence:
    """Rows in their order, such as one file's, which may come in any number of tables."""

    def __init__(self, schema: Schema, lags: int) -> None:
        self._schema, self._lags = schema, lags
        width = encoded_width(schema)
        self._earlier = np.empty((0, width))
        self._step = min(_MOST_ROWS, max(_FEWEST_ROWS, _CELLS // max(width, 1)))

    def blocks(self, X: Any) -> Iterator[Block]:
        """The next rows of the sequence. A table with no rows gives one empty block."""
        frame = self._schema.select(X)
        for start in range(0, max(len(frame), 1), self._step):
            span = slice(start, start + self._step)
            rows = frame.iloc[span]
            matrix, earlier = self._schema.encode(rows), len(self._earlier)
            if self._lags:
                matrix = np.concatenate([self._earlier, matrix])
                self._earlier = matrix[-self._lags :].copy()
            yield Block(span, rows, matrix, earlier)
