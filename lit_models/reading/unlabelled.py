"""The rows of a training file that have no label, and those of them that a model can read."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from lit_models.data.cells import text_of
from lit_models.data.columns import Column, factorize, take_rows, text_array
from lit_models.data.names import counted, listing
from lit_models.data.remarks import Remarks
from lit_models.data.schema import Schema
from lit_models.data.spellings import spelling_of
from lit_models.data.times import read_times
from lit_models.reading.layout import SUMMARY

_MOST_GAPS = 0.5  # of a row's features; one with more is a remark or a stub, and no sample


@dataclass(frozen=True, eq=False)
class UnlabelledCells:
    whole: dict[str, Column]
    """Each column but the label, with every row of the file."""
    labelled: np.ndarray
    places: np.ndarray
    """Of the rows without a label, or of some of them."""
    _times: dict[str, pd.Series] = field(default_factory=dict)

    @classmethod
    def of(cls, whole: dict[str, Column], labelled: np.ndarray) -> "UnlabelledCells":
        rows = len(next(iter(whole.values())))
        return cls(whole, labelled, np.delete(np.arange(rows), labelled))

    @property
    def rows(self) -> pd.Index:
        """The number of every row of the file."""
        return next(iter(self.whole.values())).rows

    def with_labelled(self, column: Column, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The places of these rows and of the labelled ones that `column` has, and the class of
        each: one of `codes`, or -1."""
        labelled = self.rows.get_indexer(column.rows)
        y = np.full(len(self.rows), -1)
        y[labelled] = codes
        is_taken = y >= 0
        is_taken[self.places] = True
        return np.flatnonzero(is_taken), y[is_taken]

    def take(self, rows: np.ndarray) -> "UnlabelledCells":
        return replace(self, places=self.places[rows])

    def names(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """A column's code for every row (-1 for a gap), and the text of each code."""
        column = self.whole[name]
        try:
            values = column.sortable()
        except ValueError:  # as numbers or dates, some cells are unclear
            values = text_array(*column.spellings)
        codes, levels = pd.factorize(values)
        return codes, np.array([spelling_of(level) for level in levels])

    def times(self, name: str) -> pd.Series:
        """A value for every row that sorts as the column does. What cannot be read is a gap."""
        if name not in self._times:
            self._times[name] = self._read_times(self.whole[name])
        return self._times[name]

    def _read_times(self, column: Column) -> pd.Series:
        with suppress(ValueError):
            return pd.Series(column.sortable()) if column.is_time else read_times(column)
        with suppress(ValueError):  # the rows without a label are at fault, and so have no time
            times = read_times(column.take(self.labelled))
            return times.set_axis(self.labelled).reindex(range(len(column)))
        return pd.Series(np.nan, range(len(column)))


class Readable(NamedTuple):
    X: pd.DataFrame
    cells: UnlabelledCells | None
    """Of the rows of `X`, if there are any."""
    notes: list[str]
    """On the other rows."""


def readable(cells: UnlabelledCells | None, schema: Schema, labelled: pd.DataFrame) -> Readable:
    """The rows that hold a sample, as `schema` reads them. No such row is a reason to refuse a
    file: what would be is left out. `labelled` shows how many gaps a sample may have."""
    notes: list[str] = []
    if cells is None:
        return Readable(labelled.iloc[:0], None, notes)

    def without(cells: UnlabelledCells, marked: np.ndarray, what: str) -> UnlabelledCells:
        if marked.any():
            rows = cells.rows[cells.places[marked]]
            notes.append(f"Left out {counted(len(rows), 'row')} {what}: {listing(rows)}.")
        return cells.take(~marked)

    cells = without(cells, _are_totals(cells), "of totals")
    cells = without(cells, _are_unreadable(cells, schema), "with no label and an unreadable cell")
    try:
        X = _converted(cells, schema)
    except ValueError as error:
        notes.append(f"Left out {counted(len(cells.places), 'row')} with no label: {error}")
        return Readable(labelled.iloc[:0], None, notes)
    gaps, width = X.isna().sum(axis=1).to_numpy(), X.shape[1]
    most = max(_MOST_GAPS * width, labelled.isna().sum(axis=1).max())
    is_empty = (gaps > most) | (gaps == width)
    if is_empty.any():
        cells = without(cells, is_empty, "with no label and few values or none")
        X = X[~is_empty].reset_index(drop=True)
    return Readable(X, cells if len(X) else None, notes)


def _converted(cells: UnlabelledCells, schema: Schema) -> pd.DataFrame:
    columns = take_rows([cells.whole[name] for name in schema.features], cells.places)
    return schema.convert(columns, Remarks(), check_types=False)


def _are_totals(cells: UnlabelledCells) -> np.ndarray:
    """Marks the rows that begin with a word such as "Total", unless labelled rows do so too."""
    first = next(iter(cells.whole.values()))
    if first.cells.dtype != object:
        return np.zeros(len(cells.places), bool)
    codes, texts = factorize(first.cells)
    is_word = [isinstance(text, str) and bool(SUMMARY.fullmatch(text.strip())) for text in texts]
    is_total = np.array([*is_word, False])
    is_total[codes[cells.labelled]] = False
    return is_total[codes[cells.places]]


def _are_unreadable(cells: UnlabelledCells, schema: Schema) -> np.ndarray:
    marked = np.zeros(len(cells.places), bool)
    for name in set(schema.measurements) - set(schema.ignored):
        if cells.whole[name].cells.dtype != object:
            continue
        column = cells.whole[name].take(cells.places).in_unit((schema.units or {}).get(name, ""))
        try:
            _ = column.numbers
        except ValueError:  # a comma that may mark decimals or thousands
            marked |= np.array(["," in text_of(cell) for cell in column.cells], bool)
        else:
            marked |= column.rows.isin([row for row, _ in column.unreadable])
    return marked
