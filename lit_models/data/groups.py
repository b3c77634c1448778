"""The column that names recordings or batches."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from lit_models.data import names
from lit_models.data.bookkeeping import holds_file_names
from lit_models.data.columns import Column, sample_rows
from lit_models.data.copies import equal_rows, joint_codes
from lit_models.data.neighbours import FEWEST_ROWS, alike_within

# Fewer values are more likely the levels of a feature: under a heading such as "batch", or any.
FEWEST_NAMED, FEWEST_UNNAMED = 4, 12
# The rows that lack their group's class, as a share of those outside the commonest class.
_PURE, _MOSTLY_PURE = 0.05, 0.3
_LEAST_ROWS = 4  # in a group, on average, for its one class to be more than luck
_MOST_GAPS = 0.1  # of the rows; every row has a source, but only some have a fault code
# To a detector, so few are kinds of rows, and more are batches, of which new ones will come.
FEW_KINDS = 10
MOST_TRIED = 10  # candidates, since trying each takes a pass over the table
# These headings can only name a machine. Under "pump" or "battery" may stand a state or a reading.
_SURELY_MACHINE = re.compile(r"(?:^| )(?:machine|asset|device|rig|id|no|number)$|设备$|机组$|号$")
_SLIPS = 0.05  # of the rows, which may be logged twice, or in the hour that the autumn repeats


def group_candidates(columns: Sequence[Column], y: np.ndarray) -> list[Column]:
    """The columns that may name the rows' sources, those with the largest groups first."""
    candidates = [
        column
        for column in columns
        if names_pure_groups(column, y) or looks_like_batches(column) or _sorts_classes(column, y)
    ]
    return sorted(candidates, key=lambda column: len(column.counts))


def find_groups(
    candidates: Sequence[Column], features: pd.DataFrame, y: np.ndarray
) -> Column | None:
    """The first candidate that the rows bear out, and that leaves a feature."""
    candidates = [c for c in candidates if features.shape[1] > (c.name in features)]
    pure = [column for column in candidates if names_pure_groups(column, y)]
    for column in candidates[:MOST_TRIED]:
        if pure and column is pure[0]:
            break
        # Larger groups serve only if they keep those together that would give the class away.
        holds_pure = not pure or not misses(pure[0].codes + 1, column.codes + 1)
        if holds_pure and has_alike_rows(column, features, y):
            return column
    return pure[0] if pure else None


def find_machines(columns: Sequence[Column], clocks: Sequence[Column]) -> Column | None:
    """The column of whole numbers or words that names a log's machines, if its heading says so."""
    for column in columns:
        if not (names.MACHINE.search(column.words) or names.PLACE.search(column.words)):
            continue
        if column.is_time or (column.is_numeric and not column.is_whole):
            continue
        if not 1 < len(column.counts) <= column.counts.sum() / _LEAST_ROWS:
            continue
        if _SURELY_MACHINE.search(column.words) or any(_share(column, c) for c in clocks):
            return column
    return None


def _share(machines: Column, clock: Column) -> bool:
    """Whether most machines have a row at each time, and none has two."""
    pairs = len(pd.unique(joint_codes(machines.codes + 1, clock.codes + 1)))
    possible = len(machines.counts) * len(clock.counts)
    return 2 * pairs > possible + len(clock.counts) and pairs >= (1 - _SLIPS) * len(clock)


def names_pure_groups(column: Column, y: np.ndarray) -> bool:
    """Whether a column looks like the names of recordings, and each has one class."""
    if not (is_named(column) or is_serial(column) or _is_listed_by_turns(column, y)):
        return False
    return repeats(column) and _is_pure(column, y, _PURE)


def can_be_held_out(groups: np.ndarray, y: np.ndarray) -> bool:
    """Whether most rows are of a class that has a second group to be tested on."""
    _, first = np.unique(joint_codes(groups, y), return_index=True)
    return bool((np.bincount(y[first])[y] > 1).mean() >= 0.5)


def are_other_groups(
    features: pd.DataFrame, y: np.ndarray, earlier: np.ndarray, later: np.ndarray
) -> bool:
    """Whether two files only share the names of their groups, each counting its runs from 1.

    Then a name's rows in the one are no nearer to its rows in the other than to any others.
    `features` and `y` have the rows of both files, which `earlier` and `later` name.
    """
    ranks = features.select_dtypes("number").rank(pct=True)
    if not ranks.shape[1]:
        return False
    residuals = (ranks - ranks.groupby(y).transform("mean")).fillna(0)
    first = residuals.iloc[: len(earlier)].groupby(earlier).mean()
    second = residuals.iloc[len(earlier) :].groupby(later).mean()
    nearer = []  # for each name, the share of the other groups that are nearer than its own
    for name in second.index.intersection(first.index)[:200]:
        distances = ((first - second.loc[name]) ** 2).sum(axis=1)
        nearer.append((distances < distances[name]).sum() / max(len(first) - 1, 1))
    # By chance that share is uniform. Three standard errors below its mean, it is no chance.
    return bool(np.mean(nearer) > max(0.5 - 3 / np.sqrt(12 * len(nearer)), 0.1))


def misses(given: np.ndarray, wanted: np.ndarray) -> int:
    """The rows that the best look-up table from `given` to `wanted` gets wrong."""
    values = int(given.max()) + 1
    pairs, cells = wanted.astype(np.int64) * values + given, (int(wanted.max()) + 1) * values
    if cells <= 10 * len(given):  # counting in a full table is quicker than sorting
        return len(given) - int(
            np.bincount(pairs, minlength=cells).reshape(-1, values).max(0).sum()
        )
    pairs, counts = np.unique(pairs, return_counts=True)
    best = np.zeros(values, dtype=np.int64)
    np.maximum.at(best, pairs % values, counts)
    return len(given) - int(best.sum())


def looks_like_batches(column: Column) -> bool:
    if is_named(column):
        repeated = column.counts[column.counts > 1].sum()
        if column.is_numeric and not column.is_whole and not repeats(column):
            return False
        return len(column.counts) >= FEWEST_NAMED and repeated >= FEWEST_ROWS
    return is_serial(column) and repeats(column) and len(column.counts) >= FEWEST_UNNAMED


def _sorts_classes(column: Column, y: np.ndarray) -> bool:
    """Whether each of many values has mostly one class, as no measurement would have it."""
    sample, rows = column.sample, sample_rows(len(y))
    if _LEAST_ROWS * len(sample.counts) > len(sample) or names.CONDITION.search(column.words):
        return False
    if not _is_pure(sample, y[rows], _MOSTLY_PURE) or not repeats(column):
        return False
    many = len(column.counts) >= FEWEST_UNNAMED
    return (many or _in_runs(column)) and not _is_measurement(column, y)


def has_alike_rows(column: Column, features: pd.DataFrame, y: np.ndarray) -> bool:
    """The less a column looks like names, the more its rows must show."""
    groups, named = column.codes + 1, is_named(column)
    commonest = pd.DataFrame({"class": y == np.bincount(y).argmax()})
    if named and alike_within(commonest, np.zeros_like(y), groups):
        return True  # Each batch has its own share of faults.
    others = features.drop(columns=column.name, errors="ignore")
    # Copies are alike too, and any of their columns would seem to name them.
    rows = np.unique(joint_codes(equal_rows(others), groups), return_index=True)[1]
    # A real feature moves a few others, and smoothly. A recording shifts most, and at random.
    trend = not named and column.is_numeric and _in_runs(column)
    return alike_within(others.iloc[rows], y[rows], groups[rows], not named, int(trend))


def repeats(column: Column) -> bool:
    filled = column.counts.sum()
    whole = is_named(column) or filled >= (1 - _MOST_GAPS) * len(column)
    return whole and 2 < len(column.counts) <= filled / 2


def _is_pure(column: Column, y: np.ndarray, slack: float) -> bool:
    sizes = np.bincount(y)
    if len(column.counts) <= np.count_nonzero(sizes):
        return False
    known = column.codes >= 0
    return misses(column.codes[known], y[known]) <= slack * (len(y) - sizes.max()) * known.mean()


def _is_measurement(column: Column, y: np.ndarray) -> bool:
    """Whether close values have the same class. Those of names are as mixed as any others."""
    if not column.is_numeric:
        return False
    even = column.counts.max() <= 2 * column.counts.min()
    if counts_up(column) and _in_runs(column) and (even or len(column.counts) >= FEWEST_UNNAMED):
        return False  # recordings may be numbered class by class
    classes = pd.Series(y).groupby(column.numbers).median().to_numpy()
    by_chance = 1 - np.square(pd.Series(classes).value_counts(normalize=True)).sum()
    changes = np.diff(classes) != 0
    # One threshold is a measurement's, even if a single value lies beyond it.
    return bool(changes.sum() == 1 or changes.mean() <= by_chance / 2)


def is_named(column: Column) -> bool:
    """By its heading, or as files or days."""
    if names.SOURCE.search(column.words) and not names.label_rank(column.name):
        return True
    return not column.is_numeric and (column.is_time or holds_file_names(column))


def is_serial(column: Column) -> bool:
    """Words that count, such as "rec1", "rec2", ... Sizes and grades skip most numbers."""
    if column.is_numeric:
        return False
    digits = [re.findall(r"\d{1,15}", level) for level in column.sample.spellings[1]]
    if not digits or not all(digits):
        return False
    numbers = np.unique([int(found[-1]) for found in digits])
    return bool(len(numbers) > 1 and np.ptp(numbers) < 1.25 * len(column.counts))


def is_listed(column: Column) -> bool:
    """Many values, each in one run of rows: words, or a count."""
    if column.is_numeric and (not column.is_whole or names.CONDITION.search(column.words)):
        return False
    if not _in_runs(column.sample) or len(column.counts) < FEWEST_UNNAMED or not _in_runs(column):
        return False
    return not column.is_numeric or counts_up(column)


def _is_listed_by_turns(column: Column, y: np.ndarray) -> bool:
    """As `is_listed`, but not a count whose ranges are simply the classes."""
    if not is_listed(column):
        return False
    return not column.is_numeric or bool(np.count_nonzero(np.diff(y)) > 2 * len(np.unique(y)))


def counts_up(column: Column) -> bool:
    low, high = float(column.present.min()), float(column.present.max())
    return column.is_whole and low <= 1 and high - low < len(column.counts)


def _in_runs(column: Column) -> bool:
    return bool(np.count_nonzero(np.diff(column.codes)) < len(column.counts))
