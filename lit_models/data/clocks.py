"""Clocks and counters: columns that rise with the row number whatever is being measured."""

import numpy as np
import pandas as pd

_FEWEST_VALUES = 20  # fewer may well be the settings of an experiment
_LONG_RUN = 5  # rows of one class; a noisy boundary in a sorted feature makes shorter runs
_IN_ORDER = 0.999  # the rank correlation with the row number, a few slips allowed
_STEADY = 13.3  # the 99% point of chi-squared with four degrees of freedom


def rises_evenly(values: np.ndarray, rows: np.ndarray) -> bool:
    """Whether a column moves by one step for each row, perhaps afresh now and then."""
    steps = steps_of(values, rows)
    if len(steps) < _FEWEST_VALUES - 1 or abs(np.sign(steps).mean()) <= 0.5:
        return False
    step = np.median(steps)
    return bool(step and (np.abs(steps - step) <= 0.01 * abs(step)).mean() >= 0.9)


def rises_steadily(values: np.ndarray, rows: np.ndarray) -> bool:
    """Whether a column rises or falls at one pace from the first row to the last.

    A measurement that the table was sorted by is dense in its middle and sparse in its tails.
    """
    steps = steps_of(values, rows)
    if np.count_nonzero(steps) < _FEWEST_VALUES or np.nanmin(values) < 0:
        return False
    # Not a column that starts afresh in each class, nor one whose values mostly repeat.
    order = pd.Series(values).dropna().rank().to_numpy()
    if abs(np.corrcoef(order, np.arange(len(order)))[0, 1]) < _IN_ORDER or np.median(steps) == 0:
        return False
    # Kruskal and Wallis's test of whether the steps differ between the fifths of the table.
    ranks = pd.Series(np.abs(steps)).rank().to_numpy()
    fifths = np.array_split(ranks - ranks.mean(), 5)
    return bool(sum(part.sum() ** 2 / len(part) for part in fifths) <= _STEADY * ranks.var())


def classes_in_runs(y: np.ndarray) -> bool:
    """Whether the class lasts for many rows, so that a clock would tell it."""
    starts = np.flatnonzero(np.diff(y, prepend=-1))
    return bool(np.quantile(np.diff(starts, append=len(y)), 0.25) >= _LONG_RUN)


def steps_of(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The change for each row of the file, so that leaving rows out changes no step."""
    known = np.isfinite(values)
    with np.errstate(over="ignore"):  # loggers mark a failed reading with the largest float
        return np.diff(values[known]) / np.diff(np.asarray(rows)[known])
