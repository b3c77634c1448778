"""Machines that run to failure, whatever their column is called and however the rows are sorted.

A machine has each age once, so some column counts through its rows, and the label moves one way
as it does. The rows of an ordinary category have no such counter.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from lit_models.data import groups, names
from lit_models.data.clocks import is_named_as_clock
from lit_models.data.columns import Column

IN_STEP = 0.99  # the rank correlation with a clock, of a label that only rises or falls in time
WEARING = 0.8  # the same with noise, or for remaining life that is capped
_EXACT = 0.999  # the same at uneven times, which a category that acts over time has as well
FEWEST_MACHINES = 3  # two must be left to train, for the search to hold one out
SHORTEST_RUN = 10  # fewer rows are in order by chance
_MOST_RUNS, _END_COLUMNS = 50, 15  # more would only cost time
# The share of a counter's steps that are within half of the usual one. By chance it is 0.35.
_EVEN = 0.65
_SMOOTHER = 1.25  # than through all the rows, for the label to be several series and not one
_SETTING = 0.25  # von Neumann's ratio, of the label's means along a setting. For names it is 1

Runs = list[np.ndarray]  # the rows of each value of a column


class Fleet(NamedTuple):
    machines: Column
    counters: list[Column]
    """The columns that count through each machine's rows."""

    def lies_within(self, column: Column) -> bool:
        """Whether each machine has one value of a column, as it has one site."""
        return not groups.misses(self.machines.codes + 1, column.codes + 1)


def find_fleet(columns: Sequence[Column], y: np.ndarray, task: str) -> Fleet | None:
    """The column within whose values the label is a series. `y` is class codes or a quantity."""
    candidates = filter(_could_name_machines, _near_ends(columns))
    is_series = _has_stages if task == "classes" else is_series_within
    for column in sorted(candidates, key=lambda c: (not _is_named(c), len(c.counts))):
        if is_series(column, columns, y):
            return Fleet(column, counters_within(column, columns))
    return None


def counters_within(column: Column, columns: Sequence[Column]) -> list[Column]:
    """The numbers and dates that go in even steps within most values of `column`."""
    return _counters(column, columns, _runs(column))


def _counters(column: Column, columns: Sequence[Column], runs: Runs) -> list[Column]:
    return [other for other, values in _orders(column, columns) if _counts(values, runs)]


def is_series_within(column: Column, columns: Sequence[Column], y: np.ndarray) -> bool:
    """Whether a quantity counts down within most values, or rises or falls along a counter."""
    runs = _runs(column)
    if not runs or _is_setting(column, y, runs):
        return False
    # A designed experiment goes in even steps too, but equally far for each of a few settings.
    no_design = _differ_in_length(runs) or _is_many(column)
    if no_design and _counts(y, runs):
        return True
    # Each order that the rows may have in time, and how closely the label must follow it.
    orders = []
    # Rows that stand together may have been sorted by the label. Those logged in turn were not.
    rows, in_turn = np.arange(len(y), dtype=float), np.median(np.diff(runs[0])) > 1
    if no_design and in_turn and _counts(rows, runs):
        orders.append((rows, WEARING))
    for other, values in _orders(column, columns):
        is_clock = other.is_time or is_named_as_clock(other.words)
        if (no_design or is_clock) and _counts(values, runs):
            orders.append((values, WEARING))
        elif is_clock:
            orders.append((values, WEARING if other.is_time and _is_many(column) else _EXACT))
    return any(
        np.median(np.abs(_trends(y, order, runs))) >= least and _is_several_series(y, order, runs)
        for order, least in orders
    )


def ages(machines: Column, columns: Sequence[Column], y: np.ndarray) -> list[str]:
    """The columns that count each machine's age from one start, as the label `y` counts down.

    There are none beside a column of whole lifetimes, since the difference would be the label.
    """
    runs = _runs(machines)
    if not _counts(y, runs):
        return []
    found = []
    for column in counters_within(machines, [c for c in columns if c.is_numeric]):
        age = column.numbers
        starts = pd.Series([np.fmin.reduce(age[run]) for run in runs])
        if _is_mostly_one(starts) and np.median(_trends(y, age, runs)) < 0:
            if any(_is_lifetime(other, age, y, runs) for other in columns):
                return []
            found.append(column.name)
    return found


def _has_stages(column: Column, columns: Sequence[Column], y: np.ndarray) -> bool:
    """Whether classes follow each other, never to return, along a counter that starts afresh."""
    runs = _runs(column)
    # Rows are often listed class by class within each of a few conditions, and numbered so.
    if not (_is_named(column) or (_is_many(column) and _differ_in_length(runs))):
        return False
    changing = [run for run in runs if np.ptp(y[run])]
    if len(changing) < FEWEST_MACHINES:
        return False
    for counter in _counters(column, columns, runs):
        order = _as_numbers(counter)
        stages = [y[run[np.argsort(order[run])]] for run in changing]
        one_way = [np.count_nonzero(np.diff(run)) < len(np.unique(run)) for run in stages]
        if groups.repeats(counter) and np.mean(one_way) > 0.5:
            return True
    return False


def _could_name_machines(column: Column) -> bool:
    if column.is_numeric and not column.is_whole:
        return False
    if column.is_time or is_named_as_clock(column.words) or names.CONDITION.search(column.words):
        return False
    return 2 * len(column.sample.counts) <= len(column.sample) and groups.repeats(column)


def _is_named(column: Column) -> bool:
    return bool(names.MACHINE.search(column.words))


def _is_many(column: Column) -> bool:
    return len(column.counts) >= groups.FEWEST_UNNAMED


def _runs(column: Column) -> Runs:
    """The rows of some of the values, or none if most values have too few for a series."""
    long = np.flatnonzero(column.counts >= SHORTEST_RUN)
    if len(long) < FEWEST_MACHINES or 2 * column.counts[long].sum() < len(column):
        return []
    return [np.flatnonzero(column.codes == code) for code in long[:_MOST_RUNS]]


def _differ_in_length(runs: Runs) -> bool:
    return not _is_mostly_one(pd.Series([len(run) for run in runs]))


def _is_mostly_one(values: pd.Series) -> bool:
    return bool(2 * values.value_counts().max() > len(values))


def _near_ends(columns: Sequence[Column]) -> list[Column]:
    """Names and counters stand near either end of a wide table."""
    return [*columns[:_END_COLUMNS], *columns[_END_COLUMNS:][-_END_COLUMNS:]]


def _orders(column: Column, columns: Sequence[Column]) -> Iterator[tuple[Column, np.ndarray]]:
    """The other columns of numbers or dates, each with its values as numbers."""
    for other in _near_ends(columns):
        if other is not column and (other.is_numeric or other.is_time):
            with suppress(ValueError):  # dates that are unclear give no order
                yield other, _as_numbers(other)


def _as_numbers(column: Column) -> np.ndarray:
    if column.is_numeric:
        return column.numbers
    times = pd.Series(column.sortable())
    return (times - times.min()).dt.total_seconds().to_numpy()


def _counts(values: np.ndarray, runs: Runs) -> bool:
    """Whether the values of most runs go in even steps, once they are sorted."""
    # Nearly every column fails on the first few, which spares sorting the whole table.
    if not any(_is_even(values[run]) for run in runs[:2]):
        return False
    return bool(np.mean([_is_even(values[run]) for run in runs]) > 0.5)


def _is_even(values: np.ndarray) -> bool:
    below_cap = values[values < np.fmax.reduce(values)]  # remaining life is often capped
    if len(below_cap) < SHORTEST_RUN - 1:
        return False
    with np.errstate(over="ignore", invalid="ignore"):
        steps = np.diff(np.sort(below_cap))
        # The median is 0 if most values repeat, which is common and far quicker to tell.
        if 2 * np.count_nonzero(steps) < len(steps):
            return False
        usual = np.median(steps)
        return bool(np.mean(np.abs(steps - usual) < usual / 2) >= _EVEN)


def _trends(y: np.ndarray, order: np.ndarray, runs: Runs) -> np.ndarray:
    """The rank correlation within each run; 0 where either stands still."""
    pairs = (pd.DataFrame({"label": y[run], "order": order[run]}) for run in runs)
    return np.nan_to_num([pair.corr("spearman").iloc[0, 1] for pair in pairs])


def _is_several_series(y: np.ndarray, order: np.ndarray, runs: Runs) -> bool:
    """A label that follows the clock through the whole table does so within any category too."""

    def steps(rows: np.ndarray) -> np.ndarray:
        return np.abs(np.diff(y[rows[np.argsort(order[rows], kind="stable")]]))

    together = np.concatenate(runs)
    if len(np.unique(order[together])) <= len(together) / 2:
        return True  # the clock starts afresh, or is read on several machines at once
    within = np.concatenate([steps(run) for run in runs])
    return bool(np.median(steps(together)) > _SMOOTHER * np.median(within))


def _is_setting(column: Column, y: np.ndarray, runs: Runs) -> bool:
    """Whether close numbers have close labels. Those of names are as unlike as any others."""
    if not column.is_numeric or _is_named(column):
        return False
    if groups.counts_up(column) and _differ_in_length(runs):
        return False  # machines may be numbered in the order in which they failed
    means = pd.Series(y / np.abs(y).max()).groupby(column.numbers).mean()
    return bool((means.diff() ** 2).mean() <= _SETTING * 2 * means.var())


def _is_lifetime(column: Column, age: np.ndarray, left: np.ndarray, runs: Runs) -> bool:
    """Whether a column has one value in each run, which follows its first label or its last age."""
    if not column.is_numeric or any(pd.Series(column.numbers[run]).nunique() > 1 for run in runs):
        return False
    rows = pd.DataFrame({"column": column.numbers, "age": age, "left": left})
    highest = pd.DataFrame([rows.iloc[run].max() for run in runs])
    return bool(highest.corr("spearman")["column"].drop("column").max() >= IN_STEP)
