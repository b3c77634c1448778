"""Bad-value codes: what a logger writes, such as -9999, where it has no reading.

Among the readings, a few of them would stretch a column's range and spread until no fault shows.
"""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from lit_models.model.novelty.codes import Codes

# A row of nines, or the end of a type of numbers.
_NINES = re.compile(r"-99|-?9{3,}|-?9{2,}\.9+")
_TYPE_ENDS = (32_767, 32_768, 65_535, 2**31 - 1, 2**31, 2**32 - 1)
_HUGE = 1e30
_MOST_SHARE = 0.2  # of a column's readings
# Any other number, such as the 0 of a loose contact, needs so many rows, and other readings.
_FEWEST_REPEATS, _FEWEST_READINGS = 3, 10
# Rows in no order cannot show that a state lasts, so among them such a number must be rare.
_UNORDERED_SHARE, _IN_ORDER = 0.02, 0.5  # the second is a correlation of neighbouring readings
_LASTING = 0.75  # the share of a value's rows that follow one of its own, in a state of the plant
_TAIL = 0.01  # of the readings, at each end, that may be wild themselves
# Positive nines may be a set-point or an open valve. As a code, they lie so many spreads out.
_NINES_SPREADS = 10


def find_codes(values: np.ndarray, flags: np.ndarray | None = None) -> Codes:
    """The exact values that lie further from all readings of their column than those spread.

    An operating mode is none: its readings scatter, or it lasts, or it moves other columns too.
    The `flags` are those of the same rows' categories.
    """
    if flags is None:
        flags = values[:, :0]
    ordered = np.sort(np.ascontiguousarray(values.T))  # gaps go last
    last = (~np.isnan(ordered)).sum(axis=1, keepdims=True).clip(1) - 1
    places = np.rint(last * [0.3, 0.7]).astype(int)
    lower, upper = np.take_along_axis(ordered, places, axis=1).T
    columns, codes = [], []
    with np.errstate(over="ignore"):  # a code may be the largest float
        has_break = np.fmax.reduce(np.diff(ordered), axis=1, initial=0) > upper - lower
        for column in np.flatnonzero(has_break).tolist():
            for value, is_familiar in _far_values(ordered[column, : last[column, 0] + 1]):
                rows = values[:, column] == value
                if is_familiar:
                    # Text has no say here: it may be the logger's own mark of a bad value.
                    is_code = not (_is_positive_nines(value) and _others_move(values, column, rows))
                else:
                    is_code = _is_dropout(values, flags, column, rows)
                if is_code:
                    columns.append(column)
                    codes.append(value)
    return Codes(np.array(columns, np.int64), np.array(codes, np.float64))


def spared_rows(cells: np.ndarray) -> np.ndarray:
    """From `Codes.cells`, the rows that a detector leaves out, unless they are most of them.

    As a gap, a code would break the ties between sensors.
    """
    has_code = cells.sum(axis=1) > 0
    return has_code & (has_code.mean() <= 0.5)


def _far_values(ordered: np.ndarray) -> Iterator[tuple[float, bool]]:
    """Each with whether it is a familiar code."""
    distinct, counts = np.unique(ordered, return_counts=True)
    shares = counts / len(ordered)
    familiar = np.zeros(len(distinct), bool)
    for place in np.flatnonzero(_may_be_familiar(distinct) & (shares <= _MOST_SHARE)):
        familiar[place] = _is_familiar(distinct[place])
    candidates = set(np.flatnonzero(familiar))
    others = np.flatnonzero(~familiar)
    # A column that mostly rests at one value has far readings of its own.
    scatters = len(others) > _FEWEST_READINGS and shares.max() < 0.5
    if scatters:
        ends = others[[0, -1]]
        candidates |= set(ends[(counts[ends] >= _FEWEST_REPEATS) & (shares[ends] <= _MOST_SHARE)])
    for place in sorted(candidates):
        rest = others[others != place]
        if not len(rest):
            continue
        value = float(distinct[place])
        readings = np.repeat(distinct[rest], counts[rest])
        low, high = np.quantile(readings, [_TAIL, 1 - _TAIL], method="nearest")
        distance = np.abs(distinct[rest] - value).min()
        if distance <= high - low:
            continue
        # Settings hardly spread, so the nines must also be twice their size.
        is_near = distance <= max(_NINES_SPREADS * (high - low), value / 2)
        if familiar[place] and not (_is_positive_nines(value) and is_near):
            yield value, True
        elif scatters:
            yield value, False


def _may_be_familiar(values: np.ndarray) -> np.ndarray:
    """A quick test that every familiar code passes."""
    sizes = np.abs(values).clip(1)
    return (sizes >= _HUGE) | np.isin(sizes, _TYPE_ENDS) | (np.log10(sizes) % 1 > 0.995)


def _is_familiar(value: float) -> bool:
    size = abs(value)
    return size >= _HUGE or size in _TYPE_ENDS or bool(_NINES.fullmatch(f"{value:.7g}"))


def _is_positive_nines(value: float) -> bool:
    return value > 0 and bool(_NINES.fullmatch(f"{value:.7g}"))


def _is_dropout(values: np.ndarray, flags: np.ndarray, column: int, rows: np.ndarray) -> bool:
    """Whether a value's `rows` come singly or in short bursts, in which all else is as usual."""
    if (rows[1:] & rows[:-1]).sum() > _LASTING * rows.sum():
        return False
    readings = pd.Series(values[~rows, column]).rank()
    if rows.mean() > _UNORDERED_SHARE and readings.autocorr() < _IN_ORDER:
        return False
    return not (_others_move(values, column, rows) or _moved(flags, rows).any())


def _others_move(values: np.ndarray, column: int, rows: np.ndarray) -> bool:
    """Whether another measurement moves in these rows, and not just to a code of its own."""
    others = [other for other in np.flatnonzero(_moved(values, rows)) if other != column]
    medians = (np.nanmedian(values[rows, other]) for other in others)
    return not all(map(_is_familiar, medians))


def _moved(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Marks the columns that most of these rows have beyond the range of the other rows."""
    low, high = np.fmin.reduce(values[~rows]), np.fmax.reduce(values[~rows])
    return ((values[rows] < low) | (values[rows] > high)).mean(axis=0) > 0.5
