"""`--hold-out COLUMN=VALUE`: which rows, or stretches of recordings, are of those conditions."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lit_models.data.cells import class_key, is_time, number_of, parse_times, text_of
from lit_models.data.columns import Column
from lit_models.data.names import listing, match_names, name_key
from lit_models.data.units import conversion

_EQUALS = re.compile("[=＝]")
# Semicolons first, since they part the values of those who write decimal commas.
_SEPARATORS = (re.compile("[;；]"), re.compile("[,，]"))
_CLOCK = re.compile(r"[Tt ,]*\d{1,2}:\d\d.*")
_MONTH = re.compile(r"\d{4}\D\d\d?\D?")
_SINGLE_PRECISION = 1e-7  # a file may hold 0.1 as the nearest float32
_SHOWN_VALUES = 30


@dataclass(frozen=True, eq=False)
class Held:
    """The conditions that are held out. A row that has any one of them is."""

    rows: np.ndarray
    """Marks the rows of those conditions."""
    unknown: np.ndarray
    """Marks the others that lack a value, and so may be."""
    values: dict[str, list[str]]
    """Of each column, as the data spells them, however they were typed."""

    def take(self, rows: np.ndarray) -> "Held":
        return Held(self.rows[rows], self.unknown[rows], self.values)

    def describe(self) -> str:
        """As in "the rows whose 'load' is 2 or 3", from "whose" on."""
        clauses = []
        for name, values in self.values.items():
            shown = " or ".join(values) if len(values) <= 4 else f"{values[0]} ... {values[-1]}"
            clauses.append(f"whose {name!r} is {shown}")
        return ", or ".join(clauses)


def parse(texts: Sequence[str]) -> list[tuple[str, str]]:
    """The column and the value of each "COLUMN=VALUE", as they were typed."""
    pairs = []
    for text in [texts] if isinstance(texts, str) else texts:
        column, *value = (part.strip() for part in _EQUALS.split(text, maxsplit=1))
        if not column or not any(value):
            raise ValueError(f"--hold-out takes COLUMN=VALUE, such as load=3, and not {text!r}.")
        pairs.append((column, value[0]))
    return pairs


def columns_named(texts: Sequence[str]) -> list[str]:
    """The columns, as they were typed, for a reader to set aside."""
    return list(dict.fromkeys(column for column, _ in parse(texts)))


def match(texts: Sequence[str], conditions: Mapping[str, Column | Sequence[object]]) -> Held:
    """Find each "COLUMN=VALUE" of `texts` among `conditions`, which have a value for each row."""
    names = list(conditions)
    columns: dict[str, Column] = {}
    marked: dict[str, np.ndarray] = {}
    for typed_name, typed_value in parse(texts):
        found = match_names([typed_name], names)
        if not found:
            known = f"Give one of: {listing(names, 30)}." if names else "--names can give some."
            raise ValueError(f"--hold-out: there is no condition {typed_name!r}. {known}")
        name = names[found[typed_name]]
        column = _as_column(name, conditions[name])
        columns[column.name] = column
        marked[column.name] = marked.get(column.name, False) | _rows_of(column, typed_value)

    rows = np.logical_or.reduce(list(marked.values()))
    gaps = np.logical_or.reduce([column.codes < 0 for column in columns.values()])
    values = {name: _values(columns[name], marked[name]) for name in sorted(marked)}
    held = Held(rows, gaps & ~rows, values)
    if (held.rows | held.unknown).all():
        raise ValueError(f"--hold-out leaves nothing to train on: all are rows {held.describe()}.")
    return held


def _as_column(name: str, values: Column | Sequence[object]) -> Column:
    if isinstance(values, Column):
        return values
    return Column.of(pd.Series(list(values), dtype=object), name, ".")


def _rows_of(column: Column, typed: str) -> np.ndarray:
    """Marks the rows that have the value, or one of the values that it lists."""
    whole = _rows_of_one(column, typed)
    items = _items(typed)
    each = [_rows_of_one(column, item) for item in items]
    lacking = [item for item, rows in zip(items, each, strict=True) if not rows.any()]
    if not whole.any():
        if lacking:
            every = _values(column, column.codes >= 0)
            raise ValueError(
                f"--hold-out: no row has {lacking[0]!r} as its {column.name!r}. "
                f"The values are {listing(every, _SHOWN_VALUES)}."
            )
        return np.logical_or.reduce(each)
    if column.is_numeric and len(items) > 1 and not lacking:
        raise ValueError(
            f"--hold-out: {typed!r} may be one value of {column.name!r}, or several. Write one "
            f"as {text_of(column.numbers[whole][0])}, and several as {';'.join(items)}."
        )
    return whole


def _items(typed: str) -> list[str]:
    for separator in _SEPARATORS:
        if separator.search(typed):
            return [item.strip() for item in separator.split(typed) if item.strip()] or [typed]
    return [typed]


def _rows_of_one(column: Column, typed: str) -> np.ndarray:
    typed = text_of(typed)
    rows = np.zeros(len(column), bool)
    if column.is_numeric:
        rows = _same_number(column, typed)
    if not rows.any() and column.cells.dtype == object:
        rows = _same_text(column, typed)
    if column.is_time and is_time(typed) and (not rows.any() or not _CLOCK.search(typed)):
        rows = rows | _same_time(column, typed)
    return rows


def _same_number(column: Column, typed: str) -> np.ndarray:
    if column.cells.dtype.kind in "iu" and re.fullmatch(r"-?\d{1,18}", typed):
        return column.cells == int(typed)  # long serial numbers are not exact as floats
    numbers = column.numbers
    # "1,500" and "1.500" are read as the file would have them, and else the other way.
    for mark in (",", ".") if column.mark == "," else (".", ","):
        number, unit = number_of(typed, mark) or (np.nan, "")
        if unit:
            number *= conversion(unit, column.unit) or np.nan
        tolerance = 0 if number.is_integer() else _SINGLE_PRECISION
        rows = np.isclose(numbers, number, rtol=tolerance, atol=0)
        if rows.any():
            break
    return rows


def _same_text(column: Column, typed: str) -> np.ndarray:
    """As it is spelled; or else up to letter case, and then up to spaces too."""
    codes, levels = column.spellings
    for key in (str, class_key, name_key):
        wanted = key(typed)
        found = [code for code, level in enumerate(levels) if key(level) == wanted]
        if found:
            break
    if len(found) > 1 and key is not name_key and not column.is_numeric:
        raise ValueError(
            f"--hold-out: {typed!r} may be {listing(levels[code] for code in found)} of "
            f"{column.name!r}. Spell it as the file does."
        )
    return np.isin(codes, found)


def _same_time(column: Column, typed: str) -> np.ndarray:
    """A day or a month stands for all of its times, by the calendar that the file writes."""
    codes, levels = column.spellings
    unit = "M" if _MONTH.fullmatch(typed) else "D"
    if _CLOCK.search(typed):
        unit = "us"
    else:
        levels = [_CLOCK.sub("", level) for level in levels]
    # Where the day may be first or second, the file's other dates settle it for the typed one too.
    texts = list(dict.fromkeys([*levels, typed]))
    times = {}
    with suppress(ValueError):  # dates that are unclear match only as they are spelled
        periods = parse_times(texts).to_numpy().astype(f"datetime64[{unit}]")
        times = dict(zip(texts, periods, strict=True))
    found = [code for code, level in enumerate(levels) if times and times[level] == times[typed]]
    return np.isin(codes, found)


def _values(column: Column, rows: np.ndarray) -> list[str]:
    """The different values of those rows, in order."""
    places = np.flatnonzero(rows)
    first = places[np.unique(column.codes[places], return_index=True)[1]]
    if not column.is_numeric:
        codes, levels = column.spellings
        return sorted(levels[code] for code in codes[first])
    first = first[np.argsort(column.numbers[first])]
    return [text_of(cell) for cell in column.cells[first]]
