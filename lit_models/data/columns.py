"""A column of cells, read as numbers or as text. Files and data frames are typed here alike."""

from collections import Counter
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from lit_models.data.cells import (
    MISSING,
    MISSING_NUMBER,
    decimal_mark,
    is_time,
    number_of,
    parse_times,
    text_of,
)
from lit_models.data.names import words
from lit_models.data.spellings import merge_note, spelling_of, usual_spellings
from lit_models.data.units import conversion

_SAMPLE_ROWS = 2000
_FEWEST_FILLED = 20  # cells of a sample, for them to show what a column holds
_BOUNDS = "<>≤≥=＜＞ "
_TRUTH = {"true": 1.0, "false": 0.0}


class Column:
    """Everything is worked out on first use, and most questions are settled on `sample`.

    Args:
        rows: The number of each cell's row in its file.
        decimal: The mark that settles "1,234", unless the column's own cells tell.
        unit: The unit that is stated apart from the cells, as in a row of units.
        declared: The values are categories as they stand: none is a number, a slip or a gap.
    """

    def __init__(
        self,
        name: str,
        cells: np.ndarray,
        rows: pd.Index,
        decimal: str | None,
        named: bool = True,
        *,
        unit: str = "",
        declared: bool = False,
    ) -> None:
        self.name, self.cells, self.rows = name, cells, rows
        self.decimal, self.named = decimal, named
        self.stated_unit, self.declared = unit, declared
        # What was met in reading `numbers` and `spellings`.
        self.unit = unit
        self.gaps = self.infinite = 0
        self.bounded = False
        self.unreadable: list[tuple[int, str]] = []
        self.other_unit: tuple[int, str] | None = None
        self.merged: dict[str, str] = {}

    @classmethod
    def of(
        cls, series: pd.Series, name: str, decimal: str | None, named: bool = True, unit: str = ""
    ) -> "Column":
        plain = isinstance(series.dtype, np.dtype) and series.dtype.kind in "iufc"
        cells = series.to_numpy(None if plain else object)
        declared = isinstance(series.dtype, pd.CategoricalDtype)
        return cls(name, cells, series.index, decimal, named, unit=unit, declared=declared)

    def __len__(self) -> int:
        return len(self.cells)

    def take(self, places: np.ndarray, rows: pd.Index | None = None) -> "Column":
        """Some of the cells. Columns that take the same ones may share their `rows`."""
        rows = self.rows[places] if rows is None else rows
        return self._with(self.cells[places], rows, self.stated_unit)

    def in_unit(self, unit: str) -> "Column":
        """The same cells, where a bare number is taken to be in `unit`."""
        return self._with(self.cells, self.rows, unit)

    def _with(self, cells: np.ndarray, rows: pd.Index, unit: str) -> "Column":
        column = Column(
            self.name, cells, rows, self.decimal, self.named, unit=unit, declared=self.declared
        )
        column.words = self.words
        return column

    @cached_property
    def words(self) -> str:
        """The name in lower-case words, for what it says about the column."""
        return words(self.name) if self.named else ""

    @property
    def sample(self) -> "Column":
        """The column itself if it is short, or else the same scattered rows of every column."""
        return self if len(self) <= _SAMPLE_ROWS else self._sample

    @cached_property
    def _sample(self) -> "Column":
        return self.take(sample_rows(len(self)))

    @cached_property
    def _filled_sample(self) -> "Column":
        """`sample`, unless that misses the few cells of a column such as a rare label."""
        if self.sample is self or pd.notna(self.sample.cells).sum() >= _FEWEST_FILLED:
            return self.sample
        return self.take(np.flatnonzero(pd.notna(self.cells))).sample

    @cached_property
    def is_numeric(self) -> bool:
        """Whether these are numbers, perhaps with a few stray words; "2, 3, 5more" is text."""
        if self.declared:
            return False
        if self.cells.dtype != object:
            return True
        sample = self._filled_sample
        good, stray = sample.present, len(sample.unreadable)
        if len(np.unique(good)) >= 10:
            return stray <= len(good) or len({text for _, text in sample.unreadable}) <= 2
        # "<0.01" among measurements is a reading at the detection limit; here it is a category.
        if sample.bounded:
            return False
        if not stray:
            return len(good) > 0 or len(sample.spellings[1]) < 2
        return stray <= max(len(good) // 50, len(good) >= 5)

    @cached_property
    def numbers(self) -> np.ndarray:
        """Float64, with NaN for each cell that is missing, infinite or no number."""
        values = self._parse() if self.cells.dtype == object else self.cells.real
        values = values.astype(float, copy=False)
        if self.cells.dtype.kind in "iu" or np.isfinite(values).all():
            return values
        if (infinite := np.isinf(values)).any():
            self.infinite = int(infinite.sum())
            values = np.where(infinite, np.nan, values)
        self.gaps = int(np.count_nonzero(np.isnan(values)))
        return values

    @cached_property
    def mark(self) -> str | None:
        """The decimal mark: as the column's own cells tell, or else as given."""
        if self.cells.dtype != object:
            return self.decimal
        return decimal_mark(self.sample.cells[:500]) or self.decimal

    def _parse(self) -> np.ndarray:
        values = np.full(len(self), np.nan)
        plain = np.ones(len(self), bool)
        if self.mark == ",":
            plain = np.array([not isinstance(cell, str) for cell in self.cells], bool)
        found = pd.to_numeric(pd.Series(self.cells[plain], dtype=object), errors="coerce")
        values[plain] = found.to_numpy(float, na_value=np.nan)

        # What pandas cannot parse is read once for each different cell.
        rest = np.flatnonzero(np.isnan(values) & pd.notna(self.cells))
        codes, cells = pd.factorize(self.cells[rest])
        texts, rows = [text_of(cell) for cell in cells], self.rows[rest]
        self.bounded = any(text.lstrip(_BOUNDS) != text for text in set(texts) - MISSING)
        parsed = []
        for code, text in enumerate(texts):
            try:
                parsed.append(_number(text, self.mark))
            except ValueError as error:
                row = rows[np.argmax(codes == code)]
                raise ValueError(f"row {row}, column {self.name!r}: {error}") from error

        units: Counter[str] = Counter()
        for number, count in zip(parsed, np.bincount(codes).tolist(), strict=True):
            if number and number[1]:
                units[number[1]] += count
        if not self.unit and units.total() > np.count_nonzero(~np.isnan(values)):
            self.unit = units.most_common(1)[0][0]
        factors = {unit: conversion(unit, self.unit) for unit in units} | {"": 1.0}
        converted, stray = np.full(len(texts), np.nan), np.ones(len(texts), bool)
        for code, number in enumerate(parsed):
            if number and (factor := factors[number[1]]):
                converted[code], stray[code] = number[0] * factor, False
            elif number and self.unit and not self.other_unit:
                self.other_unit = rows[np.argmax(codes == code)], texts[code]
        values[rest] = converted[codes]
        places = np.flatnonzero(stray[codes])
        strays = [texts[code] for code in codes[places]]
        self.unreadable = list(zip(rows[places], strays, strict=True))
        return values

    @cached_property
    def spellings(self) -> tuple[np.ndarray, list[str]]:
        """A code for each row (-1 if missing) and the text of each code, by first appearance.

        Spellings of one value ("Normal", "normal ") get one code, and the commonest stands for it.
        """
        codes, cells = factorize(self.cells)
        texts = [spelling_of(cell) for cell in cells]
        counts: Counter[str] = Counter()
        for text, count in zip(texts, np.bincount(codes + 1)[1:].tolist(), strict=True):
            if text and (self.declared or text not in MISSING):
                counts[text] += count
        usual = {text: text for text in counts} if self.declared else usual_spellings(counts)
        self.merged = {text: value for text, value in usual.items() if text != value}
        levels = {level: code for code, level in enumerate(dict.fromkeys(usual.values()))}
        recode = [levels[usual[text]] if text in usual else -1 for text in texts]
        return np.array([*recode, -1])[codes], list(levels)

    @cached_property
    def codes(self) -> np.ndarray:
        """A number from 0 for each different value; -1 where it is missing."""
        if not self.is_numeric:
            return self.spellings[0]
        return pd.factorize(self.cells if self.cells.dtype.kind in "iu" else self.numbers)[0]

    @cached_property
    def counts(self) -> np.ndarray:
        """The rows that each different value has."""
        return np.bincount(self.codes + 1)[1:]

    @cached_property
    def present(self) -> np.ndarray:
        """The numbers that are not missing."""
        numbers = self.numbers
        return numbers[~np.isnan(numbers)] if self.gaps else numbers

    @cached_property
    def is_whole(self) -> bool:
        if not self.is_numeric:
            return False
        if self.cells.dtype.kind in "iu":
            return True
        present = self._filled_sample.present
        return np.array_equal(present, present.round())

    @cached_property
    def is_time(self) -> bool:
        levels = [] if self.is_numeric else self._filled_sample.spellings[1][:50]
        return sum(map(is_time, levels)) > 0.8 * len(levels)

    def values(self) -> np.ndarray | ExtensionArray:
        return self.numbers if self.is_numeric else text_array(*self.spellings)

    def sortable(self) -> np.ndarray | ExtensionArray:
        """As `values`, but dates and times are parsed, and long whole numbers stay exact."""
        if not self.is_time:
            return self.cells if self.cells.dtype.kind in "iu" else self.values()
        codes, levels = self.spellings
        try:
            times = parse_times(levels).to_numpy()
        except ValueError as error:
            raise ValueError(f"the dates in column {self.name!r} are unclear: {error}") from error
        return np.append(times, np.array("NaT", times.dtype))[codes]

    def merge_notes(self) -> list[str]:
        return [merge_note(self.name, self.merged)] if self.merged else []


def _number(text: str, decimal: str | None) -> tuple[float, str] | None:
    """A cell's number (NaN for a gap) and its unit, or None if it holds neither."""
    if text in MISSING_NUMBER or text.casefold() in _TRUTH:
        return _TRUTH.get(text.casefold(), np.nan), ""
    return number_of(text.lstrip(_BOUNDS), decimal)


def text_array(codes: np.ndarray, levels: list[str] | list[str | None]) -> ExtensionArray:
    """The text of each row; the code -1 is a gap."""
    return pd.Series([*levels, ""]).array.take(codes, allow_fill=True)


def take_rows(columns: list[Column], places: np.ndarray) -> list[Column]:
    rows = columns[0].rows[places] if columns else None
    return [column.take(places, rows) for column in columns]


@lru_cache(maxsize=4)
def sample_rows(length: int) -> np.ndarray:
    if length <= _SAMPLE_ROWS:
        return np.arange(length)
    # Not every k-th row: classes often take turns.
    return np.sort(np.random.default_rng(0).choice(length, _SAMPLE_ROWS, replace=False))


def factorize(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `pandas.factorize`."""
    if cells.dtype != object:
        return pd.factorize(cells)
    # Parsers reuse one object for equal words, and addresses compare far faster than text.
    objects, addresses = pd.factorize(np.frombuffer(cells.tobytes(), np.intp))
    places = np.empty(len(addresses), np.intp)
    places[objects] = np.arange(len(cells))
    codes, distinct = pd.factorize(cells[places])
    return codes[objects], distinct
