"""The column that names recordings or batches."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from lit_models.data import names
from lit_models.data.bookkeeping import holds_file_names
from lit_models.data.columns import Column, sample_rows
from lit_models.data.copies import equal_rows, joint_codes
from lit_models.data.neighbours import alike_within

# Fewer values are more likely the levels of a feature: under a heading such as "batch", or any.
_FEWEST_NAMED, _FEWEST_UNNAMED = 6, 12
# The rows that lack their group's class, as a share of those outside the commonest class.
_PURE, _MOSTLY_PURE = 0.05, 0.3
_LEAST_ROWS = 4  # in a group, on average, for its one class to be more than luck
_MOST_GAPS = 0.1  # of the rows; every row has a source, but only some have a fault code


def find_groups(columns: Sequence[Column], features: pd.DataFrame, y: np.ndarray) -> Column | None:
    """Of the columns that name the rows' sources, the one with the largest groups."""
    found = [
        column
        for column in columns
        if features.shape[1] > (column.name in features)
        and _names_sources(column, features, y)
        and can_be_held_out(column.codes + 1, y)
    ]
    return min(found, key=lambda column: len(column.counts), default=None)


def names_pure_groups(column: Column, y: np.ndarray) -> bool:
    """Whether a column looks like the names of recordings, and each has one class."""
    if not (_is_named(column) or _is_serial(column) or _lists_words(column)):
        return False
    return _repeats(column) and _is_pure(column, y, _PURE)


def can_be_held_out(groups: np.ndarray, y: np.ndarray) -> bool:
    """Whether most rows are of a class that has a second group to be tested on."""
    _, first = np.unique(joint_codes(groups, y), return_index=True)
    return bool((np.bincount(y[first])[y] > 1).mean() >= 0.5)


def are_the_same_groups(features: pd.DataFrame, groups: np.ndarray, first_rows: int) -> bool:
    """Whether a name means one recording in the first rows and in the others.

    Two files may each count their own runs from 1. Then a name's rows in the one are no nearer to
    its rows in the other than to any others.
    """
    numbers = features.select_dtypes("number")
    scaled = (numbers / numbers.std()).fillna(0)
    first, second = (
        scaled[rows].groupby(groups[rows]).mean()
        for rows in (slice(first_rows), slice(first_rows, None))
    )
    shared = second[second.index.isin(first.index)].head(100)
    nearest = [((first - row) ** 2).sum(axis=1).idxmin() for _, row in shared.iterrows()]
    return bool(len(shared) and np.mean(shared.index == nearest) > 0.75)


def misses(given: np.ndarray, wanted: np.ndarray) -> int:
    """The rows that the best look-up table from `given` to `wanted` gets wrong."""
    span = int(wanted.max()) + 1
    pairs, counts = np.unique(given.astype(np.int64) * span + wanted, return_counts=True)
    best = np.zeros(int(given.max()) + 1, dtype=np.int64)
    np.maximum.at(best, pairs // span, counts)
    return len(given) - int(best.sum())


def _names_sources(column: Column, features: pd.DataFrame, y: np.ndarray) -> bool:
    """The less a column looks like names, the more its rows must show."""
    if names_pure_groups(column, y):
        return True
    fewest = _FEWEST_NAMED if _is_named(column) else _FEWEST_UNNAMED
    like_names = _is_named(column) or _is_serial(column)
    if like_names and _repeats(column) and len(column.counts) >= fewest:
        # Batches may mix the classes, but each has its own readings or its own share of faults.
        commonest = pd.DataFrame({"class": y == np.bincount(y).argmax()})
        own_share = alike_within(commonest, np.zeros_like(y), column.codes + 1)
        return own_share or _has_own_readings(column, features, y)
    sample, rows = column.sample, sample_rows(len(y))
    if _LEAST_ROWS * len(sample.counts) > len(sample):
        return False
    if not _is_pure(sample, y[rows], _MOSTLY_PURE) or not _repeats(column):
        return False
    many = len(column.counts) >= _FEWEST_UNNAMED
    if not (many or _in_runs(column)) or _is_measurement(column, y):
        return False
    return _has_own_readings(column, features, y)


def _has_own_readings(column: Column, features: pd.DataFrame, y: np.ndarray) -> bool:
    others = features.drop(columns=column.name, errors="ignore")
    # Copies are alike too, and any of their columns would seem to name them.
    rows = np.unique(joint_codes(equal_rows(others), column.codes + 1), return_index=True)[1]
    return alike_within(others.iloc[rows], y[rows], column.codes[rows] + 1)


def _repeats(column: Column) -> bool:
    filled = column.counts.sum()
    return 2 < len(column.counts) <= filled / 2 and filled >= (1 - _MOST_GAPS) * len(column)


def _is_pure(column: Column, y: np.ndarray, slack: float) -> bool:
    sizes = np.bincount(y)
    if len(column.counts) <= np.count_nonzero(sizes):
        return False
    return misses(column.codes + 1, y) <= slack * (len(y) - sizes.max())


def _is_measurement(column: Column, y: np.ndarray) -> bool:
    """Whether close values have the same class. Those of names are as mixed as any others."""
    if not column.is_numeric:
        return False
    low, high = float(column.present.min()), float(column.present.max())
    counts_up = column.is_whole and low <= 1 and high - low < len(column.counts)
    even = column.counts.max() <= 2 * column.counts.min()
    if counts_up and _in_runs(column) and (even or len(column.counts) >= _FEWEST_UNNAMED):
        return False  # recordings may be numbered class by class
    classes = pd.Series(y).groupby(column.numbers).median().to_numpy()
    by_chance = 1 - np.square(pd.Series(classes).value_counts(normalize=True)).sum()
    return bool(np.mean(np.diff(classes) != 0) <= by_chance / 2)


def _is_named(column: Column) -> bool:
    """By its heading, or as files or days."""
    if names.SOURCE.search(column.words) and not names.label_rank(column.name):
        return True
    return not column.is_numeric and (column.is_time or holds_file_names(column))


def _is_serial(column: Column) -> bool:
    """Words that count, such as "rec1", "rec2", ... Sizes and grades skip most numbers."""
    if column.is_numeric:
        return False
    digits = [re.findall(r"\d{1,15}", level) for level in column.sample.spellings[1]]
    if not digits or not all(digits):
        return False
    numbers = np.unique([int(found[-1]) for found in digits])
    return bool(len(numbers) > 1 and np.ptp(numbers) < 1.25 * len(column.counts))


def _lists_words(column: Column) -> bool:
    """Many words, each in one run of rows."""
    return not column.is_numeric and len(column.counts) >= _FEWEST_UNNAMED and _in_runs(column)


def _in_runs(column: Column) -> bool:
    return bool(np.count_nonzero(np.diff(column.codes)) < len(column.counts))
