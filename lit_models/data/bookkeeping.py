"""Columns that are no features whatever the label is: they count, name or date the rows.

A name alone never decides. It only lowers the evidence that the contents must give.
"""

import re
from collections.abc import Sequence

import numpy as np

from lit_models.data import names
from lit_models.data.clocks import are_even, steps_of
from lit_models.data.columns import Column

DATES, ROW_NUMBERS = "dates or times", "row numbers"
CONSTANT = "the same in every row"
EVEN_STEPS = "rises or falls evenly with the row number"
_FILES, _IDENTIFIERS = "file names", "identifiers"
_OWN_VALUES = "identifiers or free text: most rows have their own value"
KEYS = (ROW_NUMBERS, _FILES, _IDENTIFIERS, _OWN_VALUES)  # these tell one row from another
_NOT_REAL = "complex numbers (save their abs, or their real and imag parts)"
_FILE_NAME = re.compile(
    r".\.(?:csv|txt|tsv|dat|mat|xlsx?|wav|tdms|npy|npz|data|parquet|gz|zip|h5|bin|json|png|jpe?g|bmp|tiff?)$"
    r"|^[a-z]:\\",
    re.I,
)
_COMPLEX = re.compile(r"\(?[-+]?[\d.]+(?:e[-+]?\d+)? ?[-+] ?[\d.]+(?:e[-+]?\d+)?[ij]\)?", re.I)
_COMPACT_DATE = re.compile(r"(19[7-9]|20[0-4])\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{4}|\d{6})?")
# Dates as numbers: Excel's days, Matlab's datenum, and Unix time in s, ms, us and ns.
_EPOCHS = [(36_500, 51_000), (730_000, 745_000)] + [
    (0.9e9 * unit, 2.5e9 * unit) for unit in (1, 1e3, 1e6, 1e9)
]
_ENOUGH_VALUES = 10  # fewer may well be the settings of an experiment
_FIRST_ROWS = 2000


def no_feature(column: Column, first: bool = False) -> str | None:
    """Why a column is no feature, or None. `first` says that it begins its table."""
    if column.cells.dtype.kind == "c":
        return _NOT_REAL
    sample = column.sample
    if len(sample.counts) < 2 or 2 * sample.counts.sum() < len(sample):
        values, filled = len(column.counts), column.counts.sum()
        if values == 0:
            return "empty"
        # A mark that is either there or not says something; a constant with a gap does not.
        if values == 1 and (filled >= 0.9 * len(column) or filled == 1):
            return CONSTANT if filled > 1 else "nearly empty"
    if not column.is_numeric:
        return _naming(column)
    if len(sample.present) < 3:
        return None
    numbers, rows = column.numbers[:_FIRST_ROWS], column.rows[:_FIRST_ROWS]
    steps = steps_of(numbers, rows)
    if _is_dated(column, steps):
        return DATES
    if column.is_whole and (why := _numbering(column, steps, first)):
        return why
    if len(sample.counts) >= 2 * _ENOUGH_VALUES and are_even(steps):
        return EVEN_STEPS
    return None


def useless_columns(columns: Sequence[Column], first: str) -> dict[str, str]:
    """Those that are no features, and why. `first` names the table's first column."""
    return {c.name: why for c in columns if (why := no_feature(c, first=c.name == first))}


def is_worth_watching(column: Column) -> bool:
    """Whether a change in a column that is constant in healthy rows would be a sign of a fault.

    That of a date, a source or a second label would not.
    """
    if not column.is_numeric and _naming(column):
        return False
    kinds = (names.DATE, names.SOURCE, names.IDENTIFIER, names.REMARK, names.PREDICTION)
    if any(kind.search(column.words) for kind in (*kinds, names.CALENDAR)):
        return False
    return not column.named or names.label_rank(column.name) < 2


def is_named_as_key(name_words: str) -> bool:
    return any(kind.search(name_words) for kind in (names.DATE, names.IDENTIFIER, names.COUNTER))


def holds_file_names(column: Column) -> bool:
    some = column.sample.spellings[1][:50]
    return sum(bool(_FILE_NAME.search(level)) for level in some) > 0.8 * len(some)


def _naming(column: Column) -> str | None:
    levels, rows = column.sample.spellings[1], column.sample.counts.sum()
    some = levels[:50]
    if column.is_time:
        return DATES
    if holds_file_names(column):
        return _FILES
    if sum(bool(_COMPLEX.fullmatch(level)) for level in some) > 0.5 * len(some):
        return _NOT_REAL
    if all(names.PART.fullmatch(level) for level in some):
        return "marks of a training and a test set"
    if len(levels) > max(rows / 2, _ENOUGH_VALUES) or len(levels) == rows > 5:
        return _OWN_VALUES
    if names.REMARK.search(column.words) and 2 * rows < len(column.sample):
        return "remarks on some of the rows"
    if names.IDENTIFIER.search(column.words) and len(levels) > 2 * _ENOUGH_VALUES:
        return _IDENTIFIERS
    return None


def _is_dated(column: Column, steps: np.ndarray) -> bool:
    rising = _share(steps >= 0) >= 0.9 and _share(steps > 0) > 0.05
    sample = column.sample
    values, low, high = len(sample.counts), sample.present.min(), sample.present.max()
    long_whole = values > 2 and low > 1e7 and column.is_whole
    if long_whole and all(_COMPACT_DATE.fullmatch(f"{day:.0f}") for day in sample.present[:200]):
        return True
    in_epoch = any(start < low and high < end for start, end in _EPOCHS)
    if names.DATE.search(column.words) and values > 2:
        return rising or in_epoch
    return rising and bool(
        names.CLOCK.search(column.words) or (in_epoch and values >= _ENOUGH_VALUES)
    )


def _share(marks: np.ndarray) -> float:
    """Several times quicker than their mean, which counts in a table of thousands of columns."""
    return np.count_nonzero(marks) / max(len(marks), 1)


def _numbering(column: Column, steps: np.ndarray, first: bool) -> str | None:
    sample = column.sample
    values, rows = len(sample.counts), len(sample.present)
    identifier = names.IDENTIFIER.search(column.words) and not names.label_rank(column.name)
    counter = identifier or (names.COUNTER.search(column.words) if column.named else first)
    # Counting up, perhaps afresh for each class.
    if values >= (5 if counter else _ENOUGH_VALUES) and _share(steps == 1) >= 0.8:
        return ROW_NUMBERS
    if counter and values > 0.9 * rows and rows >= 20 and _share(steps > 0) >= 0.9:
        return ROW_NUMBERS
    if values < rows or column.counts.max() > 1:
        return None
    # Shuffled, or with gaps. A measurement of this range would repeat five values or more.
    span = float(sample.present.max()) - float(sample.present.min())
    if rows >= 30 and len(column) ** 2 >= 10 * span:
        return ROW_NUMBERS
    long_numbers = np.median(sample.present) >= 1e5
    if rows >= 20 and (identifier or (counter and long_numbers)):
        return _IDENTIFIERS
    return None
