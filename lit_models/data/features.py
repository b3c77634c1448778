"""Columns that are no features: they say nothing, or they give the class away."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from . import names
from .cells import fold
from .columns import Column, sample_rows

_NOT_REAL = "complex numbers (save their abs, or their real and imag parts)"
_FILE_NAME = re.compile(
    r".\.(?:csv|txt|tsv|dat|mat|xlsx?|wav|tdms|npy|npz|h5|bin|json|png|jpe?g|bmp|tiff?)$"
    r"|^[a-z]:\\",
    re.I,
)
_COMPLEX = re.compile(r"\(?[-+]?[\d.]+(?:e[-+]?\d+)? ?[-+] ?[\d.]+(?:e[-+]?\d+)?[ij]\)?", re.I)
# Dates as numbers: Excel's days, Matlab's datenum, 20240131, and Unix time in s, ms, us and ns.
_EPOCHS = [(36_500, 51_000), (730_000, 745_000), (2000_00_00, 2040_00_00)] + [
    (0.9e9 * unit, 2.5e9 * unit) for unit in (1, 1e3, 1e6, 1e9)
]
_ENOUGH_ROWS = 10
_FIRST_ROWS = 2000


def no_feature(column: Column, first: bool = False) -> str | None:
    """Why a column is no feature whatever the label is, or None."""
    if column.cells.dtype.kind == "c":
        return _NOT_REAL
    sample = column.sample
    if len(sample.counts) < 2 or 2 * sample.counts.sum() < len(sample):
        values, filled = len(column.counts), column.counts.sum()
        if values == 0:
            return "empty"
        # A mark that is either there or not says something; a constant with a gap does not.
        if values == 1 and (filled >= 0.9 * len(column) or filled == 1):
            return "the same in every row" if filled > 1 else "nearly empty"
        if not column.named and filled < 0.2 * len(column):
            return "unnamed and nearly empty"
    if names.FILE.search(column.said):
        return "file names"
    return _numbering(column, first) if column.is_numeric else _naming(column)


def _naming(column: Column) -> str | None:
    levels, rows = column.sample.spellings[1], column.sample.counts.sum()
    some = levels[:50]
    if column.is_time:
        return "dates or times"
    if sum(bool(_FILE_NAME.search(level)) for level in some) > 0.8 * len(some):
        return "file names"
    if sum(bool(_COMPLEX.fullmatch(level)) for level in some) > 0.5 * len(some):
        return _NOT_REAL
    if names.REMARK.search(column.said):
        return "remarks"
    if all(names.PART.fullmatch(level) for level in some):
        return "marks of a training and a test set"
    if len(levels) > max(rows / 2, _ENOUGH_ROWS) or len(levels) == rows > 5:
        return "identifiers or free text: most rows have their own value"
    if names.IDENTIFIER.search(column.said) and len(levels) > 20:
        return "identifiers"
    return None


def _numbering(column: Column, first: bool) -> str | None:
    sample, said = column.sample, column.said
    values, rows = len(sample.counts), len(sample.present)
    if rows < 3:
        return None
    if names.DATE.search(said) and values > 2:
        return "dates or times"
    steps = np.diff(column.numbers[:_FIRST_ROWS])
    steps = steps[~np.isnan(steps)]
    rising = len(steps) > 0 and (steps >= 0).mean() >= 0.9 and (steps > 0).mean() > 0.05
    low, high = sample.present.min(), sample.present.max()
    epoch = any(start < low and high < end for start, end in _EPOCHS)
    if rising and (names.CLOCK.search(said) or (epoch and values >= _ENOUGH_ROWS)):
        return "dates or times"

    if column.is_whole:
        label_like = column.named and names.label_rank(column.name) > 0
        if names.IDENTIFIER.search(said) and not label_like and values > min(20, rows / 2):
            return "identifiers"
        counter = names.COUNTER.search(said) if column.named else first
        if counter and column.named and values > 0.9 * rows:
            return "row numbers"
        if counter and values == rows >= 20 and (steps > 0).all():
            return "row numbers"
        # Counting up, perhaps afresh for each class.
        if values >= (5 if counter else _ENOUGH_ROWS) and (steps == 1).mean() >= 0.8:
            return "row numbers"
        # Shuffled, or with gaps. A measurement of this range would repeat five values or more.
        crowded = len(column) ** 2 >= 10 * (high - low)
        if values == rows >= 30 and crowded and column.counts.max() == 1:
            return "row numbers"
        if counter and values > 0.9 * rows >= 45 and np.median(sample.present) >= 1e5:
            return "identifiers"
    if values >= 2 * _ENOUGH_ROWS and len(steps) and abs(np.sign(steps).mean()) > 0.5:
        step = np.median(steps)
        if step and (np.abs(steps - step) <= 0.01 * abs(step)).mean() >= 0.9:
            return "rises or falls evenly with the row number"
    return None


def _misses(given: np.ndarray, wanted: np.ndarray) -> int:
    """The rows that the best look-up table from `given` to `wanted` gets wrong."""
    span = int(wanted.max()) + 1
    pairs, counts = np.unique(given.astype(np.int64) * span + wanted, return_counts=True)
    best = np.zeros(int(given.max()) + 1, dtype=np.int64)
    np.maximum.at(best, pairs // span, counts)
    return len(given) - int(best.sum())


def _decides(given: np.ndarray, wanted: np.ndarray, slack: float = 0.0) -> bool:
    """Whether `given` fixes `wanted`, but for a share of the rows outside its commonest value."""
    others = len(wanted) - np.bincount(wanted).max()
    return others > 0 and _misses(given, wanted) <= slack * others


def restates(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether two columns of codes divide the rows alike, wherever both are filled in."""
    both = (one >= 0) & (other >= 0)
    if 2 * both.sum() < len(both) or one.max() != other.max():
        return False
    return _decides(one[both], other[both]) and _decides(other[both], one[both])


def leaks(
    columns: Sequence[Column], y: np.ndarray, classes: Sequence[str], later: Collection[str]
) -> dict[str, str]:
    """The columns that give away the class codes `y`, and how. `later` ones follow the label."""
    if len(y) < _ENOUGH_ROWS:
        return {}
    found: dict[str, str] = {}
    flags: dict[int, dict[str, np.ndarray]] = {}
    sizes, rows = np.bincount(y), sample_rows(len(y))
    for rare in np.flatnonzero(np.bincount(y[rows], minlength=len(sizes)) < _ENOUGH_ROWS):
        rows = np.union1d(rows, np.flatnonzero(y == rare)[:_ENOUGH_ROWS])
    for column in columns:
        if 2 * len(column.sample.counts) > len(column.sample):
            continue
        sample = column.sample if len(rows) == len(column.sample) else column.take(rows)
        why = _copy(sample, y[rows], classes)
        if not why and _decides(sample.codes + 1, y[rows]):
            why = _source(column, y, classes)
        if why:
            found[column.name] = why
        elif len(sample.counts) <= 2 and column.is_whole:
            marked = np.flatnonzero(column.numbers == 1)
            if len(marked) and np.bincount(y[marked]).max() >= 0.99 * len(marked):
                flags.setdefault(int(np.bincount(y[marked]).argmax()), {})[column.name] = marked

    # One flag may be a real feature (only birds have feathers); a full set is the label.
    whole = {n: c for c, own in flags.items() for n, rows in own.items() if len(rows) == sizes[c]}
    if len(set(whole.values())) >= max(2, len(classes) - 1):
        found |= dict.fromkeys(whole, "restates the label, one-hot")
    for code, own in flags.items():
        kinds = {name: own[name] for name in own if name in later and name not in found}
        if len(kinds) > 1 and len(np.unique(np.hstack([*kinds.values()]))) >= 0.9 * sizes[code]:
            found |= dict.fromkeys(kinds, f"marks one kind of the class {classes[code]!r}")
    return found


def _copy(column: Column, y: np.ndarray, classes: Sequence[str]) -> str | None:
    """Whether a column is the label again: under other names, or with a few rows changed."""
    if len(column.counts) <= len(classes) and restates(column.codes, y):
        return "restates the label"
    codes = column.codes + 1  # To be missing is a value too: healthy rows have no fault size.
    if names.PREDICTION.search(column.said) and _decides(codes, y, 0.5):
        return "an earlier prediction of the label"
    if len(column.counts) > len(classes) and column.is_numeric and not column.is_whole:
        return None
    rank = names.label_rank(column.name) if column.named else 0
    if rank > 1 and (_decides(codes, y, 0.1) or _decides(y, codes, 0.02)):
        return "another form of the label"
    # Two numbers prove nothing: any good on-off feature mostly equals a label of 0 and 1.
    if len(column.counts) == len(classes) and (len(classes) > 2 or not column.is_numeric):
        differ = np.asarray(column.texts(classes)) != np.array(classes, dtype=object)[y]
        if differ.sum() <= 0.1 * (len(y) - np.bincount(y).max()):
            return "equals the label in nearly every row"
    return None


def _source(column: Column, y: np.ndarray, classes: Sequence[str]) -> str | None:
    """Whether a column whose every value has one class names where the rows came from."""
    if not _decides(column.codes + 1, y):
        return None
    if len(column.counts) < len(classes):
        return "restates the label"
    if column.is_numeric and not column.is_whole:
        return None
    if column.named and names.label_rank(column.name) > 0:
        return "another form of the label"
    in_runs = np.count_nonzero(np.diff(column.codes)) < len(column.counts)
    if column.is_numeric:
        # A table may be sorted by a real feature, so only codes that count 1, 2, 3, ... qualify.
        counts_up = np.ptp(column.present) < len(column.counts) and column.present.min() <= 1
        naming = in_runs and counts_up
    else:
        marks = re.compile("|".join([r"\d", *(re.escape(fold(name)) for name in classes)]))
        naming = in_runs or all(marks.search(fold(level)) for level in column.spellings[1][:50])
    if naming or names.IDENTIFIER.search(column.said):
        return "names recordings or groups that each hold one class"
    return None
