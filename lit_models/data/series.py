"""What ties rows together where the label is a quantity: machines, batches and series in time.

There are no classes to explain a likeness, and the label is evidence itself. But a table that was
merely sorted by its label looks much like wear that rises, and must lose nothing.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lit_models.data import groups, names, neighbours
from lit_models.data.clocks import are_even, is_named_as_clock, steps_of
from lit_models.data.columns import Column, sample_rows
from lit_models.data.copies import equal_rows
from lit_models.data.neighbours import Likeness
from lit_models.data.runs import FEWEST_MACHINES, IN_STEP, SHORTEST_RUN, WEARING

LABEL = "the label"  # its name among the columns that show a likeness
_FEWEST_BATCHES, _BATCH_ROWS = 12, 3  # for a label's values to stand for batches
_MIXED = 0.02  # the share of the rows that may lack their batch's label
_PIECE_ROWS = 30  # so short a stretch of a smooth curve is straight, but a walk is not
# Neighbouring residuals agree in sign by -0.04 on independent rows, and by 0.5 on a random walk.
_WANDERING = 0.15
# How often a series is nearer across a change of label than other rows of the two labels are.
_UNBROKEN = 0.65
_FINE_VALUES = 15  # a column with fewer goes in steps, which no straight piece follows
_MOST_COLUMNS = 50  # more would only cost time
_LEAST_GAP = 0.05  # of a series whose columns do not show how far their likeness reaches


def group_candidates(columns: Sequence[Column]) -> list[Column]:
    """The columns that may name machines or batches, those with the largest groups first."""
    candidates = [column for column in columns if _names_batches(column) or _names_machines(column)]
    return sorted(candidates, key=lambda column: len(column.counts))


def find_groups(
    candidates: Sequence[Column], features: pd.DataFrame, y: np.ndarray
) -> Column | None:
    """The first candidate that the rows bear out, and that leaves a feature."""
    candidates = [c for c in candidates if features.shape[1] > (c.name in features)]
    labels = pd.factorize(y)[0]
    unusual = len(y) - np.bincount(labels).max()
    for column in candidates[: groups.MOST_TRIED]:
        codes = column.codes + 1
        if groups.repeats(column) and groups.misses(codes, labels) <= _MIXED * unusual:
            return column
        # Sorting by the label would make it rise within any column's values.
        if not _is_sorted(y) and _wears_within(codes, y):
            return column
        if _names_batches(column) and _has_alike_rows(column, features, y):
            return column
    return None


def label_groups(frame: pd.DataFrame, y: np.ndarray) -> np.ndarray | None:
    """Each row's batch, if the label's values give it away, as for spectra of a few specimens.

    Then rows with one label are more alike than any smooth curve through the labels explains.
    """
    values, codes = np.unique(y, return_inverse=True)
    if not _FEWEST_BATCHES <= len(values) <= len(y) / _BATCH_ROWS:
        return None
    rows = np.unique(equal_rows(frame), return_index=True)[1]  # copies are alike too
    # Shuffled within a label, so that neighbours in the table are no evidence.
    rows = np.random.default_rng(0).permutation(rows)
    rows = rows[np.argsort(codes[rows], kind="stable")]
    one_class, pieces = np.zeros(len(rows), int), neighbours.TREND_PIECES
    is_alike = neighbours.alike_within(frame.iloc[rows], one_class, codes[rows], True, pieces)
    return codes if is_alike else None


def has_dates(columns: Sequence[Column]) -> bool:
    return any(column.is_time or names.DATE.search(column.words) for column in columns)


def follows_a_clock(columns: Sequence[Column], y: np.ndarray) -> bool:
    """Whether the label only rises or only falls as some column of dates or hours goes on."""
    rows = sample_rows(len(y))
    for column in columns:
        if not (is_named_as_clock(column.words) or column.is_time):
            continue
        try:
            times = pd.Series(column.sample.sortable())
        except ValueError:  # dates that are unclear give no order
            continue
        varies = times.nunique() >= _FINE_VALUES and np.ptp(y[rows]) > 0
        if varies and abs(times.rank().corr(pd.Series(y[rows]).rank())) >= IN_STEP:
            return True
    return False


def likeness(frame: pd.DataFrame, y: np.ndarray, timed: bool) -> Likeness:
    """As `neighbours.likeness`. `timed` says that a label in order is in the order of time."""
    one_class = np.zeros(len(y), int)
    if len(y) < neighbours.FEWEST_ROWS or not _is_sorted(y):
        return neighbours.likeness(frame.assign(**{LABEL: y}), one_class)
    if not (timed or are_even(steps_of(y, np.arange(len(y)))) or _wanders(frame, y)):
        return Likeness()
    found = neighbours.likeness(frame, one_class)
    return found if found.reach else Likeness(round(_LEAST_GAP * len(y)), (LABEL,))


def _names_batches(column: Column) -> bool:
    if groups.looks_like_batches(column) or (groups.is_listed(column) and groups.repeats(column)):
        return True
    if not names.MACHINE.search(column.words):
        return False
    return _names_machines(column) and len(column.counts) >= groups.FEWEST_NAMED


def _names_machines(column: Column) -> bool:
    """Whether a column could name the few machines that the label then shows it to."""
    if column.is_numeric and not column.is_whole:
        return False
    named_so = names.MACHINE.search(column.words) or groups.is_named(column)
    if not (named_so or groups.is_serial(column)):
        return False
    return groups.repeats(column) and len(column.counts) >= FEWEST_MACHINES


def _has_alike_rows(column: Column, features: pd.DataFrame, y: np.ndarray) -> bool:
    if _is_sorted(y):
        # Rows that follow each other in a group would have like labels, and so like features.
        rows = np.random.default_rng(0).permutation(len(y))
        column, features, y = column.take(rows), features.iloc[rows], y[rows]
    one_class, label = np.zeros(len(y), int), pd.DataFrame({LABEL: y})
    if groups.is_named(column) and neighbours.alike_within(label, one_class, column.codes + 1):
        return True  # Each batch has its own level.
    return groups.has_alike_rows(column, features, one_class)


def _wears_within(codes: np.ndarray, y: np.ndarray) -> bool:
    """Whether the label rises or falls through the rows of most groups, as in runs to failure."""
    rows = pd.DataFrame({"label": y, "row": np.arange(len(y))})
    ranks = rows.groupby(codes).rank()
    centred = ranks - ranks.groupby(codes).transform("mean")
    squares = (centred**2).groupby(codes).sum()
    products = (centred["label"] * centred["row"]).groupby(codes).sum()
    correlations = products / np.sqrt(squares["label"] * squares["row"])
    long_enough = rows.groupby(codes).size() >= SHORTEST_RUN
    return bool(((correlations.abs() >= WEARING) & long_enough).mean() > 0.5)


def _is_sorted(y: np.ndarray) -> bool:
    steps = np.sign(np.diff(y))
    moves = np.count_nonzero(steps)
    if not moves or max((steps > 0).sum(), (steps < 0).sum()) < neighbours.SORTED * moves:
        return False
    # Long runs to failure go one way at nearly every step too, but they leap back in between.
    backwards = steps != np.sign(steps.sum())
    ranks = pd.Series(y).rank().to_numpy()
    return bool(np.abs(np.diff(ranks))[backwards].sum() < len(y) / 4)


def _wanders(frame: pd.DataFrame, y: np.ndarray) -> bool:
    """Whether most measurements drift about any smooth curve through the sorted labels."""
    piece = np.arange(len(y)) // _PIECE_ROWS
    along = neighbours.centred(y / np.abs(y).max(), piece)
    squares = np.bincount(piece, along**2).clip(np.finfo(float).tiny)
    least = max(_WANDERING, 3 / np.sqrt(len(y)))  # three standard errors
    verdicts = []
    for _, column in frame.select_dtypes("number").iloc[:, :_MOST_COLUMNS].items():
        values = column.to_numpy(float, na_value=np.nan)
        known = values[np.isfinite(values)]
        # A column that is in order itself is a function of the label, with no noise to judge by.
        if len(np.unique(known)) < _FINE_VALUES or _is_sorted(known):
            continue
        values = np.where(np.isfinite(values), values, np.median(known)) / np.abs(known).max()
        residuals = neighbours.centred(values, piece)
        residuals -= along * (np.bincount(piece, along * residuals) / squares)[piece]
        signs = np.sign(residuals)
        drifts = np.mean(signs[1:] * signs[:-1]) - signs.mean() ** 2 > least
        verdicts.append(drifts and _is_unbroken(values, y))
    return bool(verdicts) and 2 * sum(verdicts) > len(verdicts)


def _is_unbroken(values: np.ndarray, y: np.ndarray) -> bool:
    """Whether a column runs on where the label changes. A sort keeps the order of equal labels,
    whose rows may then drift, but each label begins afresh."""
    starts = np.flatnonzero(np.diff(y, prepend=np.inf))
    if not _FEWEST_BATCHES <= len(starts) <= len(y) / _BATCH_ROWS:
        return True
    middles = (starts + np.append(starts[1:], len(y))) // 2
    across = np.abs(values[starts[1:]] - values[starts[1:] - 1])
    return bool(np.mean(across <= np.abs(np.diff(values[middles]))) >= _UNBROKEN)
