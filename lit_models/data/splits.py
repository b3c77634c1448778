"""Splits that keep classes in proportion, and related rows on one side."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from lit_models.data.preprocess import as_frame

Split = tuple[np.ndarray, np.ndarray]  # training rows, held-out rows


def row_groups(X: Any, groups: Any = None) -> np.ndarray:
    """Number the rows so that duplicates, and rows of one given group, share a number."""
    frame = as_frame(X)
    hashes = np.zeros(len(frame), np.uint64)
    for _, column in frame.items():
        values = column.to_numpy()
        # Adding zero turns -0.0 into 0.0, and `where` gives every NaN the same bits.
        values = (
            np.where(values == values, values + 0.0, np.nan) if values.dtype.kind == "f" else values
        )
        hashes = hashes * np.uint64(1_000_003) ^ pd.util.hash_array(values)
    same = pd.factorize(hashes)[0]
    if groups is None:
        return same
    given = _codes(groups, len(same), "groups") + len(same)
    links = coo_array((np.ones(len(same)), (same, given)), shape=(2 * len(same),) * 2)
    return pd.factorize(connected_components(links, directed=False)[1][same])[0]


def holdout(
    y: Any, groups: np.ndarray, *, fraction: float = 0.3, seed: int = 0, times: Any = None
) -> Split:
    """Hold out about `fraction` of each class, or with `times` the latest rows.

    A class with one group stays in training, so the held-out side is empty if all are so small.
    """
    if times is not None:
        return _ordered(groups, times, [1 - fraction, 1.0])[0]
    rng = np.random.default_rng(seed)
    y, groups = pd.factorize(np.asarray(y))[0], pd.factorize(groups)[0]
    held = np.zeros(groups.max() + 1, bool)
    for members in _strata(y, groups, rng):
        n = min(max(round(len(members) * fraction), 1), len(members) - 1)
        held[members[((np.arange(n) + rng.random()) * len(members) / max(n, 1)).astype(int)]] = True
    for lost in np.setdiff1d(y, y[~held[groups]]):
        held[groups[np.argmax(y == lost)]] = False
    return np.flatnonzero(~held[groups]), np.flatnonzero(held[groups])


def folds(y: Any, groups: np.ndarray, k: int, *, seed: int = 0, times: Any = None) -> list[Split]:
    """Up to `k` folds: fewer where there are fewer groups, none where no class has two.

    With `times`, each fold is scored on a later stretch than any that it trains on.
    """
    if times is not None:
        splits = _ordered(groups, times, np.linspace(0.4, 1, k + 1))
    else:
        y, groups = pd.factorize(np.asarray(y))[0], pd.factorize(groups)[0]
        strata = [s for s in _strata(y, groups, np.random.default_rng(seed)) if len(s) > 1]
        dealt = np.concatenate([np.empty(0, int), *strata])
        fold = np.full(groups.max() + 1, -1)
        fold[dealt] = np.arange(len(dealt)) % k
        fold = fold[groups]
        splits = [(np.flatnonzero(fold != i), np.flatnonzero(fold == i)) for i in range(k)]
    return [(train, held) for train, held in splits if len(train) and len(held)]


def _codes(values: Any, rows: int, name: str) -> np.ndarray:
    if np.shape(values) != (rows,):
        raise ValueError(f"{name} must hold one value for each of the {rows} rows.")
    codes = pd.factorize(pd.Series(values), sort=name == "times")[0]
    if (codes < 0).any():
        raise ValueError(f"{name} has no value in row {np.argmax(codes < 0) + 1}.")
    return codes


def _strata(y: np.ndarray, groups: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """The groups, gathered by their rarest class: largest first, and equal sizes shuffled."""
    rarity = np.argsort(np.argsort(np.bincount(y), kind="stable"))[y]
    stratum = np.full(groups.max() + 1, rarity.max())
    np.minimum.at(stratum, groups, rarity)
    order = np.lexsort((rng.random(len(stratum)), -np.bincount(groups), stratum))
    return np.split(order, np.flatnonzero(np.diff(stratum[order])) + 1)


def _ordered(groups: np.ndarray, times: Any, shares: Any) -> list[Split]:
    # A group takes the time of its first row, and equal times are never parted.
    start = pd.Series(_codes(times, len(groups), "times")).groupby(groups).transform("min")
    share = (start.rank(method="min").to_numpy() - 0.5) / len(start)
    return [
        (np.flatnonzero(share < low), np.flatnonzero((share >= low) & (share < high)))
        for low, high in zip(shares[:-1], shares[1:], strict=True)
    ]
