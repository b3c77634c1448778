"""Counters in a log: run hours, totalisers, row numbers. Their next values are always new ones."""

import re
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
import pandas as pd

from lit_models.data import names, neighbours
from lit_models.data.clocks import is_named_as_counter
from lit_models.data.plan import SplitPlan

# The changes that a column must show. A few may be the settings of an experiment.
_FEWEST_CHANGES, _CHANGES = 8, 20
_SCREENED_STEPS = 2000
# The shares of the changes that may go back: resets, which are abrupt, and a clock's slips.
_RESETS, _SLIPS, _ABRUPT = 0.2, 0.01, 3.0
_RETURNING = 0.5  # a sawtooth covers such a share of its range more than once
_SWEEP_ROWS = 50  # a shorter rise in each group may be a sweep of an experiment
_TAIL, _SPARSE = 0.05, 3.5  # a sorted measurement covers its ends so many times faster
_REGULAR = 0.5  # the scatter of the pace, over that of a sorted sample
_MOST_FLEETS = 5  # columns that are tried as the names of machines
_TOTAL = re.compile(r"\b(?:totali[sz]er|cum|cumulative|starts|[km]?wh)\b|\b(?:total|m3)$|累计")
_DURATION = re.compile(r"(?<!run) time$")  # such as a cycle time, which is a measurement


def counters_in(frame: pd.DataFrame, plan: SplitPlan) -> list[str]:
    """The counters of a table, in the order and the groups of its plan."""
    rows = np.arange(len(frame))
    groups = plan.units if plan.grouped_by else np.zeros_like(rows)
    if plan.position is not None:
        rows = np.argsort(plan.position, kind="stable")

    @cache
    def is_series() -> bool:
        by_group = rows[np.argsort(groups[rows], kind="stable")]
        return neighbours.likeness(frame.iloc[by_group], groups[by_group]).reach > 0

    return find_counters(frame, rows, groups, plan.forward, is_series)


def is_named_as_count(name: str) -> bool:
    """Whether a column of this name, if it rises for good, is a counter and no drifting sensor."""
    words = names.words(name)
    if is_named_as_counter(words):
        return not _DURATION.search(words)
    return any(kind.search(words) for kind in (_TOTAL, names.COUNTER, names.IDENTIFIER))


def find_counters(
    frame: pd.DataFrame,
    rows: np.ndarray,
    groups: np.ndarray,
    timed: bool,
    is_series: Callable[[], bool],
) -> list[str]:
    """The columns that only rise, or only fall, along `rows`, but for resets and machines.

    So does a measurement that the table was sorted by. Unless the rows are `timed`, it therefore
    takes a steady pace and one more sign: regular steps, or that the rest `is_series`.
    """
    numbers = frame.select_dtypes("number")
    counters: list[str] = []
    for machines in _fleets(frame, groups):
        sequence = rows[np.argsort(machines[rows], kind="stable")]
        for name in _mostly_one_way(numbers.drop(columns=counters), sequence, machines):
            values = numbers[name].to_numpy(float, na_value=np.nan)
            known = sequence[~np.isnan(values[sequence])]
            if _counts(values[known], machines[known], timed, is_series):
                counters.append(name)
    return [name for name in frame if name in counters]


def _fleets(frame: pd.DataFrame, groups: np.ndarray) -> Iterator[np.ndarray]:
    """Each way in which the rows may belong to machines, whose counters are their own."""
    yield np.zeros(len(frame), int)
    if groups.any():
        yield groups
    named = [name for name in frame if _names_machines(name)]
    texts = [name for name in frame.select_dtypes(exclude="number") if name not in named]
    for name in [*named, *texts][:_MOST_FLEETS]:
        codes = pd.factorize(frame[name], use_na_sentinel=False)[0]
        if 0 < codes.max() < len(frame) / _CHANGES:
            yield codes


def _names_machines(name: str) -> bool:
    kinds = (names.MACHINE, names.PLACE, names.IDENTIFIER)
    return any(kind.search(names.words(name)) for kind in kinds)


def _mostly_one_way(numbers: pd.DataFrame, sequence: np.ndarray, machines: np.ndarray) -> pd.Index:
    """A quick look at some of the steps, which rules out nearly every measurement."""
    places = np.unique(np.random.default_rng(0).integers(len(sequence) - 1, size=_SCREENED_STEPS))
    places = places[machines[sequence[places]] == machines[sequence[places + 1]]]
    before, after = (
        numbers.iloc[sequence[at]].to_numpy(float, na_value=np.nan) for at in (places, places + 1)
    )
    rises, falls = (after > before).sum(axis=0), (after < before).sum(axis=0)
    return numbers.columns[np.minimum(rises, falls) <= 2 + 1.5 * _RESETS * (rises + falls)]


def _counts(
    values: np.ndarray, machines: np.ndarray, timed: bool, is_series: Callable[[], bool]
) -> bool:
    if not values.any():
        return False
    values = values / np.abs(values).max()  # keeps the steps finite
    new_machine = np.diff(machines) != 0
    steps = np.where(new_machine, 0, np.diff(values))
    if np.sign(steps).sum() < 0:
        values, steps = -values, -steps
    rises = steps[steps > 0]
    # Machines that each pass through the same few settings show no more than one of them does.
    changes = min(len(rises), len(np.unique(values)) - 1)
    if changes < _FEWEST_CHANGES:
        return False
    resets = steps < -_ABRUPT * np.median(rises)
    slips = (steps < 0) & ~resets
    if resets.sum() > _RESETS * len(rises) or slips.sum() > _SLIPS * len(rises):
        return False
    stretches = np.split(values, 1 + np.flatnonzero(resets | new_machine))
    longest = max(stretches, key=len)
    if (resets.any() or len(longest) < _SWEEP_ROWS) and _returns(stretches):
        return False
    if timed:
        return True
    if _has_sparse_end(longest, float(np.median(rises))):
        return False
    return (changes >= _CHANGES and _is_regular(longest)) or is_series()


def _returns(stretches: list[np.ndarray]) -> bool:
    """Whether a column's values come again, as those of a filter that is cleaned do."""
    ends = np.array([(stretch.min(), stretch.max()) for stretch in stretches]).ravel()
    order = np.argsort(ends, kind="stable")
    # How many stretches cover the values between each end and the next.
    covers = np.tile([1, -1], len(stretches))[order].cumsum()[:-1]
    widths = np.diff(ends[order])
    return bool(widths[covers > 1].sum() >= _RETURNING * widths.sum())


def _has_sparse_end(rising: np.ndarray, step: float) -> bool:
    first, low, high, last = np.quantile(rising, [0, _TAIL, 1 - _TAIL, 1])
    usual = (high - low) * _TAIL / (1 - 2 * _TAIL)
    return bool(max(low - first, last - high) > _SPARSE * usual + step)


def _is_regular(rising: np.ndarray) -> bool:
    """Whether the pace is more even than any sorted sample's, whose values fall by chance."""
    changes = np.flatnonzero(np.diff(rising))
    if len(changes) < _FEWEST_CHANGES:
        return False
    waits = np.diff(changes)
    paces = np.diff(rising)[changes[1:]] / waits
    paces = paces.clip(*np.quantile(paces, [_TAIL, 1 - _TAIL]))
    return bool(paces.std() * np.sqrt(waits.mean()) < _REGULAR * paces.mean())
