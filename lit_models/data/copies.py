"""Which equal rows are copies of one measurement, and which are equal by chance."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

# Equal rows are put down to chance if it explains this share of them. It is far below 1 because
# the estimate takes columns as independent within a class, which makes repeats look too rare.
_EXPLAINED = 0.1
_FINE_VALUES = 20  # a column with more different numbers is continuous
# One row that is this much commoner than the others of its class is a state, such as "idle".
_STATE_FACTOR, _STATE_SHARE = 10, 0.05
# If so many different rows all stand a multiple of k times, the table was repeated k times.
_REPEATED_ROWS, _MOST_REPEATS = 15, 10


def equal_rows(frame: pd.DataFrame) -> np.ndarray:
    """Number the rows from 0, by first appearance, so that equal ones share a number."""
    hashes = np.zeros(len(frame), np.uint64)
    for _, column in frame.items():
        values = column.to_numpy()
        if values.dtype.kind == "f":
            # Adding zero turns -0.0 into 0.0, and `where` gives every NaN the same bits.
            values = np.where(values == values, values + 0.0, np.nan)
        elif values.dtype == object:
            values = pd.factorize(values)[0]
        hashes = hashes * np.uint64(1_000_003) ^ pd.util.hash_array(values)
    return pd.factorize(hashes)[0]


def find_copies(frame: pd.DataFrame, y: np.ndarray) -> np.ndarray:
    """As `equal_rows`, but rows that are equal by chance get numbers of their own.

    `y` numbers the classes from 0.
    """
    equal = equal_rows(frame)
    if equal.max() + 1 == len(equal):
        return equal
    alike = joint_codes(equal, y)
    by_chance = _by_chance(frame, y, equal, alike)[equal]
    repeats = np.gcd.reduce(np.bincount(alike))
    if repeats > _MOST_REPEATS or equal.max() + 1 < _REPEATED_ROWS:
        repeats = 1
    occurrence = pd.Series(alike).groupby(alike).cumcount().to_numpy() // repeats
    own = len(equal) + joint_codes(alike, occurrence)
    return pd.factorize(np.where(by_chance, own, equal))[0]


def joint_codes(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """A number from 0 for each pair of codes that occurs."""
    return pd.factorize(one.astype(np.int64) * (int(other.max()) + 1) + other)[0]


def linked(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Number the rows so that those which share either number share the new one."""
    # Loaded here because predicting, which needs no plan, would wait for it.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    rows = len(one)
    links = coo_array((np.ones(rows), (one, other + rows)), shape=(2 * rows, 2 * rows))
    return pd.factorize(connected_components(links, directed=False)[1][one])[0]


def _by_chance(
    frame: pd.DataFrame, y: np.ndarray, equal: np.ndarray, alike: np.ndarray
) -> np.ndarray:
    """For each distinct row, whether fresh data would repeat it about as often.

    `equal` numbers the distinct rows, and `alike` their parts of one class.
    """
    _, first, sizes = np.unique(alike, return_index=True, return_counts=True)
    classes, owners, totals = y[first], equal[first], np.bincount(equal)
    class_sizes = np.bincount(y)[classes]
    expected = class_sizes.astype(float)
    for codes, continuous in _variables(frame):
        cells = joint_codes(codes, y)
        sharing = np.bincount(cells)[cells[first]]
        # A continuous value is as common as other rows make it, not as its own copies do.
        expected *= (sharing - sizes * continuous[first]) / class_sizes
        explained = np.bincount(owners, expected) >= _EXPLAINED * totals
        if not explained[totals > 1].any():
            break
    usual = pd.Series(sizes).groupby(classes).transform("median").to_numpy()
    stands_out = sizes >= np.maximum(_STATE_FACTOR * usual, _STATE_SHARE * class_sizes)
    return explained | (np.bincount(owners, stands_out) > 0)


def _variables(frame: pd.DataFrame) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each variable's codes, and the rows in which it is continuous: zero is a state.

    Adjacent columns that add no combinations, such as one-hot flags, are one variable.
    """
    joined, nowhere = np.zeros(len(frame), int), np.zeros(len(frame), bool)
    for _, column in frame.items():
        codes, values = pd.factorize(column, use_na_sentinel=False)
        if column.dtype.kind in "iuf" and len(values) > _FINE_VALUES:
            yield codes, column.to_numpy(float, na_value=0) != 0
            continue
        both = joint_codes(joined, codes)
        if both.max() > max(joined.max(), codes.max()) + 1:
            yield joined, nowhere
            both = codes
        joined = both
    yield joined, nowhere
