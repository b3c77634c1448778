"""Choosing the features. It reads labels, so once there is a split it sees training rows only."""

from collections.abc import Collection, Sequence

import numpy as np

from lit_models.data import names
from lit_models.data.clocks import find_clocks
from lit_models.data.columns import Column, sample_rows
from lit_models.data.groups import misses, names_pure_groups
from lit_models.data.spellings import respell

ENOUGH_ROWS = 10


def leaks(
    columns: Sequence[Column], y: np.ndarray, classes: Sequence[str], later: Collection[str]
) -> dict[str, str]:
    """The columns that give away the class codes `y`, and how. `later` ones follow the label."""
    if len(y) < ENOUGH_ROWS:
        return {}
    rows = telling_rows(y)
    numbers = {column.name: column.sample.numbers for column in columns if column.is_numeric}
    clocks = find_clocks(numbers, columns[0].sample.rows, y) if numbers else []
    found = dict.fromkeys(clocks, "moves steadily with the row number, as the classes change")
    flags = []
    for column in columns:
        if 2 * len(column.sample.counts) > len(column.sample):
            continue
        sample = column.sample if len(rows) == len(column.sample) else column.take(rows)
        why = _copy(sample, y[rows], classes)
        if not why and _decides(sample.codes + 1, y[rows], 0.05):
            why = _source(column, y, classes)
        if why:
            found[column.name] = why
        elif len(sample.counts) <= 2 and column.is_whole:
            flags.append(column)
    return found | _label_flags(flags, y, classes, later)


def telling_rows(y: np.ndarray) -> np.ndarray:
    """The rows of each column's sample, and enough of each class that it would miss."""
    rows = sample_rows(len(y))
    for rare in np.flatnonzero(np.bincount(y[rows], minlength=y.max() + 1) < ENOUGH_ROWS):
        rows = np.union1d(rows, np.flatnonzero(y == rare)[:ENOUGH_ROWS])
    return rows


def flags_by_class(
    columns: Sequence[Column], y: np.ndarray, slack: float
) -> dict[int, dict[str, np.ndarray]]:
    """For each class, the flags that are raised only in it, with the rows that they mark.

    A flag may mark other classes `slack` times as often as one raised at random would.
    """
    flags: dict[int, dict[str, np.ndarray]] = {}
    shares = np.bincount(y) / len(y)
    for column in columns:
        marked = np.flatnonzero(column.numbers == 1)
        if len(marked):
            code = int(np.bincount(y[marked]).argmax())
            if (y[marked] != code).mean() <= slack * (1 - shares[code]):
                flags.setdefault(code, {})[column.name] = marked
    return flags


def _label_flags(
    columns: Sequence[Column], y: np.ndarray, classes: Sequence[str], later: Collection[str]
) -> dict[str, str]:
    """One flag may be a real feature (only birds have feathers); a full set is the label."""
    flags, sizes = flags_by_class(columns, y, 0.01), np.bincount(y)
    found = {}
    whole = {n: c for c, own in flags.items() for n, rows in own.items() if len(rows) == sizes[c]}
    if len(set(whole.values())) >= max(2, len(classes) - 1):
        found = dict.fromkeys(whole, "restates the label, one-hot")
    for code, own in flags.items():
        kinds = {name: own[name] for name in own if name in later and name not in found}
        if len(kinds) > 1 and len(np.unique(np.hstack([*kinds.values()]))) >= 0.9 * sizes[code]:
            found |= dict.fromkeys(kinds, f"marks one kind of the class {classes[code]!r}")
    return found


def _decides(given: np.ndarray, wanted: np.ndarray, slack: float = 0.0) -> bool:
    """Whether `given` fixes `wanted`, but for a share of the rows outside its commonest value."""
    others = len(wanted) - np.bincount(wanted).max()
    return others > 0 and misses(given, wanted) <= slack * others


def restates(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether two columns of codes divide the rows alike, wherever both are filled in."""
    both = (one >= 0) & (other >= 0)
    if 2 * both.sum() < len(both) or one.max() != other.max():
        return False
    return _decides(one[both], other[both]) and _decides(other[both], one[both])


def _copy(column: Column, y: np.ndarray, classes: Sequence[str]) -> str | None:
    """Whether a column is the label again: under other names, or with a few rows changed."""
    if len(column.counts) <= len(classes) and restates(column.codes, y):
        return "restates the label"
    codes = column.codes + 1  # To be missing is a value too: healthy rows have no fault size.
    if names.PREDICTION.search(column.words) and _decides(codes, y, 0.5):
        return "an earlier prediction of the label"
    if len(column.counts) > len(classes) and column.is_numeric and not column.is_whole:
        return None
    rank = names.label_rank(column.name) if column.named else 0
    if rank > 1 and (_decides(codes, y, 0.1) or _decides(y, codes, 0.02)):
        return "another form of the label"
    # Two numbers prove nothing: any good on-off feature mostly equals a label of 0 and 1.
    if len(column.counts) == len(classes) and (len(classes) > 2 or not column.is_numeric):
        written, levels = column.spellings
        texts = np.array([*respell(levels, classes), None], dtype=object)[written]
        differ = texts != np.array(classes, dtype=object)[y]
        if differ.sum() <= 0.1 * (len(y) - np.bincount(y).max()):
            return "equals the label in nearly every row"
    return None


def _source(column: Column, y: np.ndarray, classes: Sequence[str]) -> str | None:
    """What a column is, if it is no feature and nearly each of its values has one class."""
    if names_pure_groups(column, y):
        return "names recordings or groups that each hold one class"
    if not _decides(column.codes + 1, y):
        return None
    if len(column.counts) < len(classes):
        return "restates the label"
    unmarked = y[column.codes < 0]
    if len(unmarked) and len(unmarked) == np.count_nonzero(y == unmarked[0]):
        return f"is empty just where the class is {classes[unmarked[0]]!r}"
    measured = column.is_numeric and not column.is_whole
    if not measured and column.named and names.label_rank(column.name) > 0:
        return "another form of the label"
    return None
