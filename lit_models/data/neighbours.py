"""Whether neighbouring rows are more alike than their class explains, and over what distance.

The measure is the autocorrelation of each column about its class's mean, between a row and the
next one of its class. Sorting makes neighbours alike too, so what a sort explains is taken out.
"""

from collections.abc import Iterator
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import pandas as pd

from lit_models.data.clocks import are_even, find_clocks, steps_of
from lit_models.data.copies import joint_codes

FEWEST_ROWS = 20
_FALSE_ALARMS = 5e-4  # of each of the two tests, on independent rows
# Weaker autocorrelations flatter no score: of one column, and on average over the columns.
_ONE_COLUMN, _ALL_COLUMNS = 0.4, 0.15
# A likeness that is neither this strong nor, summed over all distances, this lasting is harmless.
_STRONG, _LASTING = 0.3, 1.5
_FADED = 0.1  # the share of the neighbours' likeness at which rows count as independent
_PAIRS, _MOST_COLUMNS = 4000, 500  # more would only cost time
_CLIPPED = 0.025  # of each tail, so that a few wild readings decide nothing
_FEW_VALUES = 15  # a sort by such numbers, or by text, makes strata; by others, a trend
TREND_PIECES = 4  # straight pieces: enough for a feature's curve, too few to absorb batches
_ONE_WAY = 0.9  # the share of steps in one direction in a column that follows the row order
SORTED = 0.99  # the same, in a column by which the table is sorted


class Likeness(NamedTuple):
    reach: int = 0
    """The distance in rows within which rows are alike; 0 where they are independent."""
    columns: tuple[str, ...] = ()
    """Those that show it, the clearest first."""


def likeness(frame: pd.DataFrame, y: np.ndarray) -> Likeness:
    if len(y) < FEWEST_ROWS:
        return Likeness()
    strata, trend, ordered = _sorting(frame, y)
    evidence = frame.drop(columns=ordered)
    lags = np.unique(np.geomspace(1, len(y) / 2, 30).astype(int))
    rows = _some(len(y), _PAIRS)
    partners = _later_rows(strata, rows, lags)
    paired = partners >= 0
    names, nearest, correlograms = [], [], []
    for name, residuals in _residuals(evidence, y, strata, TREND_PIECES if trend else 0):
        products = np.where(paired, residuals[rows] * residuals[partners], 0.0)
        names.append(name)
        nearest.append(products[0, paired[0]])
        correlograms.append(products.sum(axis=1) / paired.sum(axis=1).clip(1))
    alike = np.flatnonzero(_alike_columns(np.array(nearest)))
    if not len(alike):
        return Likeness()
    correlogram = np.array(correlograms)[alike].mean(axis=0)
    faded = correlogram < _FADED * correlogram[0]
    reach = int(lags[faded.argmax()] if faded.any() else lags[-1])
    total = np.interp(np.arange(1, reach), lags, correlogram).sum()
    if total < _LASTING and np.mean(nearest) < _STRONG:
        return Likeness()
    clearest = sorted(alike, key=lambda place: -correlograms[place][0])
    return Likeness(reach, tuple(names[place] for place in clearest))


def alike_within(
    frame: pd.DataFrame, y: np.ndarray, groups: np.ndarray, most: bool = False, pieces: int = 0
) -> bool:
    """Whether the rows of a group are more alike than their class explains.

    `most` asks for that in most columns. A trend of so many straight `pieces` along the rows is
    taken out first.
    """
    rows = _some(len(y), _PAIRS)
    partners = _later_rows(joint_codes(groups, y), rows, np.array([1]))[0]
    rows, partners = rows[partners >= 0], partners[partners >= 0]
    nearest = np.array([r[rows] * r[partners] for _, r in _residuals(frame, y, y, pieces)])
    if not _alike_columns(nearest).any():
        return False
    return not most or bool(np.mean(nearest.mean(axis=1) > _ALL_COLUMNS) > 0.5)


def _alike_columns(products: np.ndarray) -> np.ndarray:
    """From (columns, pairs) products of residuals, the columns that show dependence."""
    if products.ndim < 2 or products.shape[1] < FEWEST_ROWS // 2:
        return np.zeros(len(products), bool)

    def clear(values: np.ndarray, least: float, tests: int) -> np.ndarray:
        error = values.std(axis=-1) / np.sqrt(values.shape[-1])
        z = NormalDist().inv_cdf(1 - _FALSE_ALARMS / tests)
        return values.mean(axis=-1) > np.maximum(least, z * error)

    return clear(products, _ONE_COLUMN, len(products)) | clear(products.mean(0), _ALL_COLUMNS, 1)


def _some(count: int, most: int) -> np.ndarray:
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def _later_rows(strata: np.ndarray, rows: np.ndarray, lags: np.ndarray) -> np.ndarray:
    """(lags, rows): the first row of the same stratum that is at least so far on, or -1."""
    span = 2 * len(strata)
    keys = strata.astype(np.int64) * span + np.arange(len(strata))
    ordered = np.append(np.sort(keys), -span)
    found = ordered[np.searchsorted(ordered[:-1], keys[rows] + lags[:, None])]
    return np.where(found // span == strata[rows], found % span, -1)


def _residuals(
    frame: pd.DataFrame, y: np.ndarray, strata: np.ndarray, pieces: int
) -> Iterator[tuple[str, np.ndarray]]:
    """Each column less what its stratum explains, in units of its spread within a class.

    So many straight `pieces` of a trend along each stratum's rows are taken out too.
    """
    if pieces:
        share = pd.Series(strata).groupby(strata).rank(method="first", pct=True).to_numpy()
        strata = joint_codes(strata, np.ceil(share * pieces).astype(int))
        along = centred(share, strata)
        squares = np.bincount(strata, along**2).clip(1e-300)
    sample = _some(len(y), _PAIRS)
    for place in _some(frame.shape[1], _MOST_COLUMNS):
        values = _numbers(frame.iloc[:, place], shuffled=True)
        known = values[sample][np.isfinite(values[sample])]
        if not len(known):
            continue
        low, middle, high = np.quantile(known, [_CLIPPED, 0.5, 1 - _CLIPPED], method="nearest")
        if low == high:
            continue
        values = np.nan_to_num(values, nan=middle).clip(low, high) / max(abs(low), abs(high))
        residuals = centred(values, y)
        spread = residuals.std()
        if spread < 1e-9 * np.ptp(values) + 1e-13:  # only rounding is left
            continue
        if strata is not y:
            residuals = centred(values, strata)
        if pieces:
            residuals -= along * (np.bincount(strata, along * residuals) / squares)[strata]
        yield frame.columns[place], residuals / spread


def centred(values: np.ndarray, strata: np.ndarray) -> np.ndarray:
    return values - (np.bincount(strata, values) / np.bincount(strata).clip(1))[strata]


def _numbers(column: pd.Series, shuffled: bool = False) -> np.ndarray:
    """Text is numbered in alphabetical order, or else `shuffled`."""
    if column.dtype.kind in "biuf":
        return column.to_numpy(np.float64, na_value=np.nan)
    codes, values = pd.factorize(column.astype(str), sort=True, use_na_sentinel=False)
    numbers = np.random.default_rng(0).permutation(len(values))[codes] if shuffled else codes
    return numbers.astype(np.float64)


def _sorting(frame: pd.DataFrame, y: np.ndarray) -> tuple[np.ndarray, bool, list[str]]:
    """What explains the order of the rows within each class.

    Returns the strata that sort keys of few values make, whether a finer key leaves a trend
    within them, and the columns that follow the order and so are no evidence.
    """
    # A sorted table stays sorted when it is thinned.
    rows = _some(len(y), _PAIRS)
    thinned = {name: _numbers(column) for name, column in frame.iloc[rows].items()}
    clocks = find_clocks(thinned, rows, y)
    by_class = np.argsort(y[rows], kind="stable")
    values = np.reshape(list(thinned.values()), (len(thinned), len(rows)))[:, by_class]
    with np.errstate(over="ignore", invalid="ignore"):
        steps = np.diff(values)
    changes = (steps > 0) | (steps < 0)
    strata, trend, ties = y, False, y[rows][by_class]
    free = np.ones(len(values), bool)
    # Each round finds the next key, among the rows that the earlier keys leave tied.
    while (tied := np.diff(ties) == 0).any():
        moves = (changes & tied).sum(axis=1)
        one_way = np.maximum(((steps > 0) & tied).sum(axis=1), ((steps < 0) & tied).sum(axis=1))
        follows = free & (moves >= _FEW_VALUES) & (one_way >= _ONE_WAY * moves)
        keys = follows & (one_way >= SORTED * moves)
        # Categories may be sorted in any order: then none comes back once it has been left.
        for place in np.flatnonzero(free & (moves > 0) & (moves <= 0.7 * tied.sum())):
            codes, levels = pd.factorize(values[place], use_na_sentinel=False)
            if len(levels) <= _FEW_VALUES:
                runs = moves[place] + len(ties) - tied.sum()
                keys[place] |= runs == joint_codes(ties, codes).max() + 1
        free &= ~(follows | keys)
        if not keys.any():
            break
        for place in np.flatnonzero(keys):
            ties = np.append(0, np.cumsum((np.diff(ties) != 0) | changes[place]))
            name = frame.columns[place]
            codes, levels = pd.factorize(frame[name], use_na_sentinel=False)
            if len(levels) <= _FEW_VALUES or frame[name].dtype.kind not in "biuf":
                strata = joint_codes(strata, codes)
            elif name not in clocks and not are_even(steps_of(thinned[name], rows)):
                trend = True
    return strata, trend, list(frame.columns[~free])
