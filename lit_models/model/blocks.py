"""Encoded rows in blocks of bounded size, each row with the rows that came before it."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lit_models.data.schema import Schema
from lit_models.data.sequences import in_sequence
from lit_models.model.encoding import encoded_width
from lit_models.model.novelty import Novelty
from lit_models.model.series import BLANK, novelty_at

# Encoding has a cost for each call and column, so a block of a wide table must not be too short.
_MOST_ROWS, _FEWEST_ROWS, _CELLS = 8192, 512, 1 << 21


@dataclass(frozen=True)
class Block:
    span: np.ndarray
    """Where the rows stand in their table. With lags, they come machine by machine, by time."""
    frame: pd.DataFrame
    """The rows, as `Schema.select` gives them."""
    matrix: np.ndarray
    """The same as `Schema.encode` gives them."""
    sequence: np.ndarray
    """The matrix, with as many earlier or blank rows above each machine's as there are lags."""
    places: np.ndarray
    """Of the rows in the `sequence`."""

    def __len__(self) -> int:
        return len(self.matrix)

    def novelty(self, known: Novelty) -> np.ndarray:
        return novelty_at(known, self.sequence, self.places) if known.lags else known(self.matrix)


class Assessment(NamedTuple):
    block: Block
    outputs: np.ndarray | None
    """(rows, the task's outputs): probabilities or a standardised quantity. A detector has none."""
    novelty: np.ndarray | None
    """None for a model that has none."""


def table_order(spans: Sequence[np.ndarray]) -> np.ndarray:
    """The index that puts the answers for a table's blocks, once joined, in the table's order."""
    return np.argsort(np.concatenate(spans), kind="stable")


class RowSequence:
    """Rows that may come in any number of tables, such as one file's.

    It keeps each machine's last rows, so a machine's rows in a later table must be later ones.
    """

    def __init__(self, schema: Schema, lags: int) -> None:
        self._schema, self._lags = schema, lags
        width = encoded_width(schema)
        self._blank = np.full((lags, width), BLANK)
        self._recent: dict[Hashable, np.ndarray] = {}
        self._step = min(_MOST_ROWS, max(_FEWEST_ROWS, _CELLS // max(width, 1)))

    def blocks(
        self, X: Any, groups: Any = None, times: Any = None, is_last: bool = False
    ) -> Iterator[Block]:
        """The next rows, with each one's machine and time. A table with no rows gives one block.

        After the table that `is_last`, nothing is kept.
        """
        frame = self._schema.select(X)
        if self._lags and len(frame):
            yield from self._in_series(frame, groups, times, is_last)
            return
        for start in range(0, max(len(frame), 1), self._step):
            rows = frame.iloc[start : start + self._step]
            matrix, places = self._schema.encode(rows), np.arange(len(rows))
            yield Block(start + places, rows, matrix, matrix, places)

    def _in_series(
        self, frame: pd.DataFrame, groups: Any, times: Any, is_last: bool
    ) -> Iterator[Block]:
        groups = np.zeros(len(frame), int) if groups is None else groups
        machines, distinct = pd.factorize(pd.Series(groups), use_na_sentinel=False)
        names, order = distinct.tolist(), in_sequence(machines, times)
        # The rows above each machine's first count towards a block's size.
        sizes = np.arange(len(order)) + self._lags * machines[order]
        for span in np.split(order, np.flatnonzero(np.diff(sizes // self._step)) + 1):
            present, counts = np.unique(machines[span], return_counts=True)
            rows = frame.iloc[span]
            matrix, pieces = self._schema.encode(rows), []
            for machine, own in zip(present, np.split(matrix, counts.cumsum()[:-1]), strict=True):
                series = np.concatenate([self._recent.pop(names[machine], self._blank), own])
                if not is_last or machine == present[-1]:
                    self._recent[names[machine]] = series[-self._lags :].copy()
                pieces.append(series)
            above = self._lags * np.arange(1, len(present) + 1)
            places = np.arange(len(span)) + above.repeat(counts)
            yield Block(span, rows, matrix, np.concatenate(pieces), places)
