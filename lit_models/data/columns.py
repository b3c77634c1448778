"""A column of cells, read as numbers or as text."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from .cells import (
    MISSING,
    MISSING_NUMBER,
    class_key,
    decimal_mark,
    fold,
    is_time,
    number_of,
    parse_times,
    text_of,
)
from .names import counted, listing, words

_SAMPLE_ROWS = 2000
_BOUNDS = "<>≤≥=＜＞ "
_TRUTH = {"true": 1.0, "false": 0.0}


class Column:
    """Everything is worked out on first use, and most questions are settled on `sample`."""

    def __init__(
        self, name: str, cells: np.ndarray, rows: pd.Index, decimal: str | None, named: bool = True
    ) -> None:
        self.name, self.cells, self.rows = name, cells, rows
        self.decimal, self.named = decimal, named
        # What was met in reading `numbers` and `spellings`.
        self.gaps = self.infinite = 0
        self.bounded = False
        self.unreadable: list[tuple[int, str]] = []
        self.merged: dict[str, str] = {}

    @classmethod
    def of(cls, series: pd.Series, name: str, decimal: str | None, named: bool = True) -> "Column":
        plain = isinstance(series.dtype, np.dtype) and series.dtype.kind in "iufc"
        return cls(name, series.to_numpy(None if plain else object), series.index, decimal, named)

    def __len__(self) -> int:
        return len(self.cells)

    def take(self, places: np.ndarray, rows: pd.Index | None = None) -> "Column":
        """Some of the cells. Columns that take the same ones may share their `rows`."""
        rows = self.rows[places] if rows is None else rows
        part = Column(self.name, self.cells[places], rows, self.decimal, self.named)
        part.said = self.said
        return part

    @cached_property
    def said(self) -> str:
        return words(self.name) if self.named else ""

    @property
    def sample(self) -> "Column":
        """The column itself if it is short, or else the same scattered rows of every column."""
        return self if len(self) <= _SAMPLE_ROWS else self._sample

    @cached_property
    def _sample(self) -> "Column":
        return self.take(sample_rows(len(self)))

    @cached_property
    def is_numeric(self) -> bool:
        """Whether these are numbers, perhaps with a few stray words; "2, 3, 5more" is text."""
        if self.cells.dtype != object:
            return True
        sample = self.sample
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

    def _parse(self) -> np.ndarray:
        decimal = decimal_mark(self.sample.cells[:500]) or self.decimal
        values = np.full(len(self), np.nan)
        plain = np.ones(len(self), bool)
        if decimal == ",":
            plain = np.array([not isinstance(cell, str) for cell in self.cells], bool)
        found = pd.to_numeric(pd.Series(self.cells[plain], dtype=object), errors="coerce")
        values[plain] = found.to_numpy(float, na_value=np.nan)

        rest = np.flatnonzero(np.isnan(values) & pd.notna(self.cells))
        codes, cells = pd.factorize(self.cells[rest])
        texts = [text_of(cell) for cell in cells]
        self.bounded = any(text.lstrip(_BOUNDS) != text for text in set(texts) - MISSING)
        parsed: list[tuple[float, str] | None] = []
        for code, text in enumerate(texts):
            try:
                if text in MISSING_NUMBER or text.casefold() in _TRUTH:
                    parsed.append((_TRUTH.get(text.casefold(), np.nan), ""))
                else:
                    parsed.append(number_of(text.lstrip(_BOUNDS), decimal))
            except ValueError as error:
                row = self.rows[rest[np.argmax(codes == code)]]
                raise ValueError(f"row {row}, column {self.name!r}: {error}") from error
        # One unit may follow the numbers. Numbers in any other unit are not comparable.
        units = Counter(number[1] for number in parsed if number and number[1])
        unit = max(units, key=units.__getitem__, default="")
        with_unit = np.array([bool(number and number[1]) for number in parsed], bool)[codes].sum()
        allowed = (
            ("", unit) if with_unit > len(self) - len(rest) - pd.isna(self.cells).sum() else ("",)
        )
        readable = [number if number and number[1] in allowed else None for number in parsed]
        values[rest] = np.array([number[0] if number else np.nan for number in readable])[codes]
        stray = np.array([number is None for number in readable], bool)[codes]
        self.unreadable = [
            (row, texts[code])
            for row, code in zip(self.rows[rest[stray]], codes[stray], strict=True)
        ]
        return values

    @cached_property
    def spellings(self) -> tuple[np.ndarray, list[str]]:
        """A code for each row (-1 if missing) and the text of each code, by first appearance.

        Spellings of one value ("Normal", "normal ") get one code, and the commonest stands for it.
        """
        codes, cells = _factorize(self.cells)
        texts = [_plain(text_of(cell)) for cell in cells]
        counts: Counter[str] = Counter()
        for text, count in zip(texts, np.bincount(codes + 1)[1:].tolist(), strict=True):
            if text not in MISSING:
                counts[text] += count
        keys = {text: fold(text) for text in counts}
        letters = [text for text in counts if len(text) == 1]
        if len(letters) - len({keys[letter] for letter in letters}) > 2:
            keys.update({letter: letter for letter in letters})  # An alphabet: "a" is not "A".
        usual: dict[str, str] = {}
        for text, _ in counts.most_common():
            usual.setdefault(keys[text], text)
        self.merged = {text: usual[key] for text, key in keys.items() if usual[key] != text}
        levels = {
            level: i for i, level in enumerate(dict.fromkeys(usual[k] for k in keys.values()))
        }
        recode = [levels[usual[keys[text]]] if text in keys else -1 for text in texts]
        return np.array([*recode, -1])[codes], list(levels)

    def texts(self, known: Iterable[str] = ()) -> ExtensionArray:
        """The text of each row. Values take the spelling that they have in `known`."""
        codes, levels = self.spellings
        return pd.Series([*respell(levels, known), ""]).array.take(codes, allow_fill=True)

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
        return self.is_numeric and np.array_equal(self.sample.present, self.sample.present.round())

    @cached_property
    def is_time(self) -> bool:
        levels = [] if self.is_numeric else self.sample.spellings[1][:50]
        return sum(map(is_time, levels)) > 0.8 * len(levels)

    def values(self) -> np.ndarray | ExtensionArray:
        return self.numbers if self.is_numeric else self.texts()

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

    def notes(self) -> list[str]:
        """What was changed in reading the values that have been asked for."""
        notes = []
        if self.infinite:
            notes.append(
                f"{self.name!r}: {counted(self.infinite, 'infinite value')} read as missing."
            )
        if self.unreadable:
            notes.append(unreadable_note(self.name, len(self.unreadable), *self.unreadable[0]))
        return notes

    def merge_notes(self) -> list[str]:
        pairs = [f"{odd!r} as {usual!r}" for odd, usual in self.merged.items()]
        return [f"{self.name!r}: read {', '.join(pairs[:8])}."] if pairs else []


def unreadable_note(name: str, count: int, row: int, text: str) -> str:
    return (
        f"{name!r}: {counted(count, 'cell')} with no number read as missing, "
        f"such as {listing([text])} in row {row}."
    )


@lru_cache(maxsize=4)
def sample_rows(length: int) -> np.ndarray:
    if length <= _SAMPLE_ROWS:
        return np.arange(length)
    # Not every k-th row: classes often take turns.
    return np.sort(np.random.default_rng(0).choice(length, _SAMPLE_ROWS, replace=False))


def respell(levels: list[str], known: Iterable[str]) -> list[str]:
    """Each level as `known` spells it, where it is there."""
    exact = dict.fromkeys(known)
    if not exact:
        return levels
    keys = {class_key(text_of(level)): level for level in exact}
    return [level if level in exact else keys.get(class_key(level), level) for level in levels]


def _factorize(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if cells.dtype != object:
        return pd.factorize(cells)
    # Parsers reuse one object for equal words, and addresses compare far faster than text.
    objects, addresses = pd.factorize(np.frombuffer(cells.tobytes(), np.intp))
    places = np.empty(len(addresses), np.intp)
    places[objects] = np.arange(len(cells))
    codes, distinct = pd.factorize(cells[places])
    return codes[objects], distinct


def _plain(text: str) -> str:
    """A CSV's "3.0" is a sheet's 3."""
    return text[:-2] if text.endswith(".0") and re.fullmatch(r"-?\d+\.0", text) else text
