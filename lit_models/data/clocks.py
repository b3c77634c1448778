"""Clocks and counters: columns that rise with the row number whatever is being measured."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from lit_models.data.names import CLOCK, DATE, words

_FEWEST_VALUES = 20  # fewer may well be the settings of an experiment
_LONG_RUN = 5  # rows of one class; a noisy boundary in a sorted feature makes shorter runs
_IN_ORDER = 0.999  # the rank correlation with the row number, a few slips allowed
_STEADY = 13.3  # the 99% point of chi-squared with four degrees of freedom
_RELATED = 0.5  # the rank correlation of the steps of a measurement and of a function of it
_USE = "hours?|hrs|minutes|seconds|secs?|days?|(?:odo)?meter|mileage|cycles?|ticks?|runtime"
_ELAPSED = re.compile(rf"\b(?:{_USE})(?: no| number)?$")
_COUNTING = re.compile(
    rf"\b(?:{_USE}|counter|specimen|sample|serial|seq|sequence|record)(?: no| number)?$"
)


def find_clocks(columns: Mapping[str, np.ndarray], rows: np.ndarray, y: np.ndarray) -> list[str]:
    """The columns that tell the class only by telling the row. They hold the values of `rows`.

    One that rises steadily may also be an evenly spread measurement that decides the class, and
    that the table was sorted by. So it takes one more sign.
    """
    runs = np.diff(np.flatnonzero(np.diff(y, prepend=-1)), append=len(y))
    if np.quantile(runs, 0.25) < _LONG_RUN:
        return []
    steady = [name for name, values in columns.items() if _rises_steadily(values, rows)]
    # A measurement gives each class one range, or two around a band.
    classes_return = len(runs) > len(np.unique(y)) + 1
    # A table is sorted by one measurement at most.
    steps = pd.DataFrame({name: np.abs(np.diff(columns[name])) for name in steady[:10]})
    several = (steps.corr("spearman") < _RELATED).any(axis=None)
    return [name for name in steady if classes_return or several or _COUNTING.search(words(name))]


def is_named_as_clock(name_words: str) -> bool:
    return any(kind.search(name_words) for kind in (DATE, CLOCK, _ELAPSED))


def is_named_as_counter(name_words: str) -> bool:
    return is_named_as_clock(name_words) or bool(_COUNTING.search(name_words))


def are_even(steps: np.ndarray) -> bool:
    """Whether a column moves by one step for each row, perhaps afresh now and then."""
    if len(steps) < _FEWEST_VALUES - 1 or 2 * abs(np.sign(steps).sum()) <= len(steps):
        return False
    step = np.median(steps)
    return bool(step and (np.abs(steps - step) <= 0.01 * abs(step)).mean() >= 0.9)


def _rises_steadily(values: np.ndarray, rows: np.ndarray) -> bool:
    """Whether a column rises or falls at one pace from the first row to the last.

    A measurement that the table was sorted by is dense in its middle and sparse in its tails.
    """
    steps = steps_of(values, rows)
    if np.count_nonzero(steps) < _FEWEST_VALUES or np.nanmin(values) < 0:
        return False
    if max((steps >= 0).mean(), (steps <= 0).mean()) < 0.95:
        return False
    # Not a column that starts afresh in each class, nor one whose values mostly repeat.
    order = pd.Series(values).dropna().rank().to_numpy()
    if abs(np.corrcoef(order, np.arange(len(order)))[0, 1]) < _IN_ORDER or np.median(steps) == 0:
        return False
    # Kruskal and Wallis's test of whether the steps differ between the fifths of the table.
    ranks = pd.Series(np.abs(steps)).rank().to_numpy()
    fifths = np.array_split(ranks - ranks.mean(), 5)
    return bool(sum(part.sum() ** 2 / len(part) for part in fifths) <= _STEADY * ranks.var())


def steps_of(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The change for each row of the file, so that leaving rows out changes no step."""
    known, rows = np.isfinite(values), np.asarray(rows)
    if not known.all():
        values, rows = values[known], rows[known]
    with np.errstate(over="ignore"):  # loggers mark a failed reading with the largest float
        return (values[1:] - values[:-1]) / (rows[1:] - rows[:-1])
