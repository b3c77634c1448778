"""Columns that repeat a quantity's label. As for classes, a sure copy is dropped, and a column
that may be a very good sensor stays and is named. Both are judged on training rows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lit_models.data import names
from lit_models.data.columns import Column, sample_rows
from lit_models.data.giveaways import MOST_ALONE, gives_class
from lit_models.data.selection import ENOUGH_ROWS

# The share of the variance that a change of unit leaves unexplained, by rounding to three digits.
_ROUNDING = 1e-5
_NEARLY_ALL = 0.9  # of the rows, for a copy with a few changed
_PREDICTS = 0.7  # the correlation of a column that is named as a prediction, and is one
_IN_STEP = 0.998  # the rank correlation of a monotone copy, after rounding
_MOST_BANDS = 20  # a column with more values is judged by its ranks
_LABELS_PER_BAND = 10  # with fewer, any column that moves the label seems to divide it


def copies_of_label(columns: Sequence[Column], y: np.ndarray) -> dict[str, str]:
    """The columns that are the label again, and how."""
    sample = y[sample_rows(len(y))]
    found = {c.name: why for c in columns if c.is_numeric and (why := _copy(c.sample, sample))}
    # Where nearly all columns follow the label so closely, they are an instrument's readings.
    if len(found) == len(columns) or _are_most(list(found), columns):
        return {}
    return found


def giveaways(columns: Sequence[Column], y: np.ndarray) -> dict[str, str]:
    """The columns to be doubted, and why."""
    sample = y[sample_rows(len(y))]
    found = {}
    for column in columns:
        if column.is_numeric and _correlation(column.sample, sample, ranks=True) >= _IN_STEP:
            found[column.name] = "gives the label on its own"
        elif _is_bands(column.sample, sample):
            found[column.name] = "divides the label's range into bands, like a second label"
    return {} if _are_most(list(found), columns) else found


def _are_most(found: list[str], columns: Sequence[Column]) -> bool:
    return len(found) > max(MOST_ALONE, len(columns) / 2)


def _copy(column: Column, y: np.ndarray) -> str | None:
    correlation = _correlation(column, y)
    if 1 - correlation**2 <= _ROUNDING:
        return "restates the label"
    # A label that is mostly zero equals any other such column in most rows.
    unusual = y != np.median(y)
    if unusual.sum() >= ENOUGH_ROWS and (column.numbers == y)[unusual].mean() >= _NEARLY_ALL:
        return "equals the label in nearly every row"
    if names.PREDICTION.search(column.words) and correlation >= _PREDICTS:
        return "an earlier prediction of the label"
    return None


def _correlation(column: Column, y: np.ndarray, ranks: bool = False) -> float:
    """Without its sign; 0 where there is too little to tell."""
    known = ~np.isnan(column.numbers)
    pair = np.column_stack([column.numbers[known], y[known]])
    if len(pair) < ENOUGH_ROWS or not (pair != pair[0]).any(axis=0).all():
        return 0.0
    if ranks:
        pair = pd.DataFrame(pair).rank().to_numpy()
    # Scaled, so that the squares of huge or tiny units stay finite.
    return float(abs(np.corrcoef((pair / np.abs(pair).max(axis=0)).T)[0, 1]))


def _is_bands(column: Column, y: np.ndarray) -> bool:
    codes = pd.factorize(column.codes)[0]
    if len(column.counts) > _MOST_BANDS or len(y) - np.bincount(codes).max() < ENOUGH_ROWS:
        return False
    if len(np.unique(y)) < _LABELS_PER_BAND * len(column.counts):
        return False
    # Shuffled, so that equal labels do not stand in the order of the column's values.
    rows = np.random.default_rng(0).permutation(len(y))
    return gives_class(Column("", y[rows], column.rows, "."), codes[rows])
