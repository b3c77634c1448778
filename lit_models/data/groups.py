"""The column that names recordings or batches."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from lit_models.data import names
from lit_models.data.cells import fold
from lit_models.data.columns import Column
from lit_models.data.copies import joint_codes
from lit_models.data.neighbours import alike_within

_FEWEST_BATCHES = 6  # fewer values that mix the classes are more likely the levels of a feature
_PURE = 0.95  # the share of rows that have their group's class, a few being mislabelled


def find_groups(columns: Sequence[Column], features: pd.DataFrame, y: np.ndarray) -> Column | None:
    """Of the columns that name the rows' sources, the one with the largest groups."""
    found = []
    for column in filter(_may_name, columns):
        others = features.drop(columns=column.name, errors="ignore")
        names_sources = names_pure_groups(column, y) or _names_batches(column, others, y)
        if names_sources and others.shape[1] and _can_be_held_out(column.codes + 1, y):
            found.append(column)
    return min(found, key=lambda column: len(column.counts), default=None)


def names_pure_groups(column: Column, y: np.ndarray) -> bool:
    """Whether a column names recordings that each hold one class."""
    if not _may_name(column) or len(column.counts) <= len(np.unique(y)):
        return False
    # Not by luck, as where nearly every row has one class.
    others = len(y) - np.bincount(y).max()
    if misses(column.codes + 1, y) > (1 - _PURE) * others:
        return False
    if _is_named(column) or column.is_time:
        return True
    if column.is_numeric:
        # A table may be sorted by a real feature, so only codes that count 1, 2, 3, ... qualify.
        counts_up = np.ptp(column.present) < len(column.counts) and column.present.min() <= 1
        return bool(_in_runs(column) and counts_up and not _is_threshold(column, y))
    return _in_runs(column) or _is_serial(column)


def misses(given: np.ndarray, wanted: np.ndarray) -> int:
    """The rows that the best look-up table from `given` to `wanted` gets wrong."""
    span = int(wanted.max()) + 1
    pairs, counts = np.unique(given.astype(np.int64) * span + wanted, return_counts=True)
    best = np.zeros(int(given.max()) + 1, dtype=np.int64)
    np.maximum.at(best, pairs // span, counts)
    return len(given) - int(best.sum())


def _may_name(column: Column) -> bool:
    """A quick test that most measurements fail."""
    if column.is_numeric and not column.is_whole:
        return False
    if column.is_numeric and not _is_named(column):
        head = column.numbers[:1000]
        if 2 * np.count_nonzero(np.diff(head)) > len(head):
            return False
    return 2 < len(column.counts) <= len(column) / 2


def _names_batches(column: Column, features: pd.DataFrame, y: np.ndarray) -> bool:
    """Whether it names batches that mix the classes, but each have a character of their own."""
    if len(column.counts) < _FEWEST_BATCHES:
        return False
    numbered_runs = not column.is_numeric and _is_serial(column) and _in_runs(column)
    if not (_is_named(column) or numbered_runs):
        return False
    codes = column.codes + 1
    commonest = pd.DataFrame({"class": y == np.bincount(y).argmax()})
    return alike_within(features, y, codes) or alike_within(commonest, np.zeros_like(y), codes)


def _is_named(column: Column) -> bool:
    return bool(names.SOURCE.search(column.words)) and not names.label_rank(column.name)


def _in_runs(column: Column) -> bool:
    return bool(np.count_nonzero(np.diff(column.codes)) < len(column.counts))


def _is_serial(column: Column) -> bool:
    """Text such as "rec1", "rec2", ..."""
    return all(re.search(r"\d", fold(level)) for level in column.spellings[1][:50])


def _is_threshold(column: Column, y: np.ndarray) -> bool:
    """A count whose ranges are the classes, in very unequal shares, is a measurement."""
    ranges_are_classes = np.count_nonzero(np.diff(y)) < len(np.unique(y))
    return bool(ranges_are_classes and column.counts.max() > 5 * column.counts.min())


def _can_be_held_out(groups: np.ndarray, y: np.ndarray) -> bool:
    """Whether most rows are of a class that has a second group to be tested on."""
    _, first = np.unique(joint_codes(groups, y), return_index=True)
    return bool((np.bincount(y[first])[y] > 1).mean() >= 0.5)
