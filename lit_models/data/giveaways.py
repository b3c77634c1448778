"""Features that may be leaks: they give the class on their own, or are a second label.

Only their user can tell a leak from a very good sensor. So they stay, and the run names them and
says what it scores without them.
"""

from collections.abc import Sequence

import numpy as np

from lit_models.data.columns import Column
from lit_models.data.groups import misses
from lit_models.data.selection import ENOUGH_ROWS, flags_by_class, telling_rows

_SLACK = 0.04  # the mistakes allowed, as a share of the rows outside the commonest class
_FLAG_SLACK = 0.15  # wider, since one flag marks few rows
MOST_ALONE = 3  # if more columns each give the class, and most do, the table is simply easy


def giveaways(columns: Sequence[Column], y: np.ndarray) -> dict[str, str]:
    """The columns to be doubted, and why, from training rows and their class codes."""
    rows = telling_rows(y)
    if len(rows) - np.bincount(y[rows]).max() < ENOUGH_ROWS:
        return {}
    # Shuffled, so that equal values do not stand in the order of their classes.
    rows = np.random.default_rng(0).permutation(rows)
    samples, y = [column.take(rows) for column in columns], y[rows]
    alone = [column.name for column in samples if gives_class(column, y)]
    if len(alone) > max(MOST_ALONE, len(columns) / 2):
        alone = []
    found = dict.fromkeys(alone, "gives the class on its own")
    for column in samples:
        if column.name not in found and _follows_class(column, y):
            found[column.name] = "has one value in each class, like a second label"
    return found | dict.fromkeys(_covering_flags(samples, y), "flags that together give the class")


def gives_class(column: Column, y: np.ndarray) -> bool:
    sizes = np.bincount(y)
    allowed = _SLACK * (len(y) - sizes.max())
    if not column.is_numeric:
        return 4 * len(column.counts) <= len(y) and misses(column.codes + 1, y) <= allowed
    # In the column's order, each class is then one or two stretches. A mistake adds two changes.
    changes = np.count_nonzero(np.diff(y[np.argsort(column.numbers, kind="stable")]))
    return bool(changes <= len(sizes) + 2 * int(allowed))


def _follows_class(column: Column, y: np.ndarray) -> bool:
    codes = column.codes + 1
    others = len(codes) - np.bincount(codes).max()
    return bool(others >= ENOUGH_ROWS and misses(y, codes) <= _SLACK * others)


def _covering_flags(columns: Sequence[Column], y: np.ndarray) -> list[str]:
    """Flags of one class each, if they mark the rows of all classes, or of all but one."""
    candidates = [c for c in columns if c.is_whole and len(c.counts) == 2]
    sizes, covered = np.bincount(y), 0
    names: list[str] = []
    for code, flags in flags_by_class(candidates, y, _FLAG_SLACK).items():
        if len(np.unique(np.hstack([*flags.values()]))) >= (1 - _SLACK) * sizes[code]:
            names += flags
            covered += 1
    return names if len(names) > 1 and covered >= len(sizes) - 1 else []
