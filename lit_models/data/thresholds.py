"""Where the label changes: the thresholds on single columns that a small forest relies on most."""

from typing import NamedTuple

import numpy as np
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from lit_models.utils.locks import ForkSafeLock

_TREES, _LEAVES = 20, 96
# The most that one tree looks at, and one of its splits.
_TREE_ROWS, _TREE_CELLS, _SPLIT_CELLS = 3_000, 300_000, 60_000
_RARE = 0.02  # a smaller class is drawn as if it had this share of the rows
# How far a split's range reaches into each side, as a share of that side's rows. Trees take
# turns, so a sharp boundary gets a short range and a blurred one a long range.
_MARGINS = 0.15, 0.02
_REACH = 0.05  # and the most, as a share of all the rows
# A tree's checks save and restore the process's warning filters. Two at once leave theirs behind.
_fit_lock = ForkSafeLock()


class Thresholds(NamedTuple):
    """Each lies between `low` and `high`, in the units of its column."""

    columns: np.ndarray
    low: np.ndarray
    high: np.ndarray
    worth: np.ndarray  # the impurity that it removes; 0 in the places left over
    importance: np.ndarray  # the same for each column as a whole


def find_thresholds(matrix: np.ndarray, fill: np.ndarray, y: np.ndarray, count: int) -> Thresholds:
    """The `count` best distinct thresholds, best first. `fill` stands in for gaps.

    `y` holds class numbers, or a quantity as floats.
    """
    rng, width = np.random.default_rng(0), matrix.shape[1]
    kind, chance = DecisionTreeRegressor, np.ones(len(y))
    if y.dtype.kind != "f":
        kind, chance = DecisionTreeClassifier, np.maximum(1, _RARE * len(y) / np.bincount(y)[y])
    draws = rng.choice(len(y), (_TREES, min(len(y), _TREE_ROWS)), p=chance / chance.sum())
    trees = []
    for seed, rows in enumerate(draws):
        seen = rng.permutation(width)[: _TREE_CELLS // len(rows)]
        x = matrix[np.ix_(rows, seen)]
        splits = _splits(kind, np.where(np.isnan(x), fill[seen], x), y[rows], seed)
        splits[:, 0] = seen[splits[:, 0].astype(int)]
        trees.append(splits)
    columns, low, high, gain = np.vstack(trees).T

    # Two splits are one threshold where the range of each holds the middle of the other.
    middle = low / 2 + high / 2
    holds = (columns[:, None] == columns) & (low[:, None] <= middle) & (middle <= high[:, None])
    same = holds & holds.T
    free, support = np.ones(len(gain), bool), same @ gain
    found = np.zeros((4, count))
    for i in range(count):
        if free.any():
            best = np.where(free, support, -1).argmax()
            found[:, i] = columns[best], low[best], high[best], max(support[best], 0)
            taken = same[best] & free
            free &= ~taken
            support -= gain[taken] @ same[taken]
    importance = np.bincount(columns.astype(int), gain, width)
    return Thresholds(found[0].astype(int), found[1], found[2], found[3], importance)


def _splits(kind: type, x: np.ndarray, y: np.ndarray, seed: int) -> np.ndarray:
    """One tree's splits, as rows of column, low, high and gain."""
    # Trees round to float32, which ranks survive and a large offset would not.
    ordered = np.sort(x.T)
    ranks = np.array([np.searchsorted(*pair) for pair in zip(ordered, x.T, strict=True)]).T
    model = kind(
        max_features=min(round(0.4 * x.shape[1] + 0.5), _SPLIT_CELLS // len(y)),
        min_samples_leaf=3,
        max_leaf_nodes=_LEAVES,
        random_state=seed,
    )
    with _fit_lock:
        tree = model.fit(ranks, y).tree_
    impurity = tree.n_node_samples * tree.impurity
    margin, reach = _MARGINS[seed % len(_MARGINS)], int(_REACH * len(y))
    splits, nodes = [], [(0, np.arange(len(y)))]
    for node, rows in nodes:
        column, left, right = (
            tree.feature[node],
            tree.children_left[node],
            tree.children_right[node],
        )
        if column < 0:
            continue
        goes_left = ranks[rows, column] <= tree.threshold[node]
        nodes += (left, rows[goes_left]), (right, rows[~goes_left])
        below, above = (np.sort(ranks[side, column]) for _, side in nodes[-2:])
        low = max(below[-1 - int(margin * len(below))], below[-1] - reach)
        high = min(above[int(margin * len(above))], above[0] + reach)
        gain = max(impurity[node] - impurity[left] - impurity[right], 0)
        splits.append((column, ordered[column, low], ordered[column, high], gain))
    return np.reshape(splits, (-1, 4))
