"""Whether healthy rows are a series, and which of them to hold out for a detector's threshold."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeRegressor

from lit_models.data import neighbours
from lit_models.data.copies import find_copies
from lit_models.data.groups import FEW_KINDS
from lit_models.data.plan import Split, SplitPlan

LAGS = 7  # more rows find little more, and make an alarm come later
# A fold has fewer rows than the final fit, which lifts its scores. That matters in a small table,
# so it gets more folds; but blocks stay long, to show how far a series drifts.
_FOLDS, _SMALL_FOLDS, _SMALL_ROWS = 5, 10, 1000
# A fold's held-out rows are thinned to so many, or to what holds so many false alarms.
_HELD_ROWS, _HELD_ALARMS, _STRETCH_ROWS = 4000, 10, 100
_HELD_CELLS = 2_000_000  # the most, in a wide table
# For telling a table that is sorted by group from a series:
_STEP_ROWS, _STEP_COLUMNS = 4000, 20  # the most that are looked at
_SHORTEST_STEP, _EDGE_ROWS = 8, 3
_ABRUPT = 0.7  # the share of a step's height that is made within the rows at its edge
_INDEPENDENT = 0.1  # the autocorrelation that may be left between the steps


@dataclass(frozen=True, eq=False)
class Order:
    rows: np.ndarray
    """The row numbers as a sequence: group by group, and each in time order."""
    lags: int
    folds: list[Split]
    """Each one's held-out rows are in the order of `rows`."""
    held_out: str
    """How those were chosen, as the end of a sentence."""

    @classmethod
    def find(
        cls,
        frame: pd.DataFrame,
        plan: SplitPlan,
        lags: int | None,
        false_alarms: float,
        seed: int,
    ) -> Order:
        """`lags` is None where the rows are to decide."""
        one_class = np.zeros(len(frame), int)
        groups = plan.units if plan.grouped_by else one_class
        rows = np.lexsort((one_class if plan.position is None else plan.position, groups))
        places = np.argsort(rows)
        is_series, reach = _dependence(frame, rows, groups, plan)
        if lags is None:
            lags = LAGS if is_series else 0

        # The few values of a feature are kinds of rows, such as modes, which new rows will have.
        are_kinds = plan.found and groups.max() < FEW_KINDS
        strata = groups if are_kinds else one_class
        if groups.max() > 0 and not are_kinds:
            # Groups of any time: a threshold has no future to leak, and needs all the rows.
            validation = SplitPlan(plan.units, plan.grouped_by) if plan.forward else plan
        elif lags or is_series or reach:
            validation = SplitPlan(np.arange(len(rows)), position=places, reach=max(reach, lags, 1))
        else:
            validation = SplitPlan(find_copies(frame, strata) if plan.grouped_by else plan.units)
        is_small = len(rows) <= _SMALL_ROWS and not validation.reach
        folds = validation.folds(strata, _SMALL_FOLDS if is_small else _FOLDS, seed)
        if not folds:  # all the rows are copies of one
            validation = SplitPlan.given(len(rows))
            folds = validation.folds(one_class, _FOLDS, seed)
        wanted = max(_HELD_ROWS, round(_HELD_ALARMS / false_alarms))
        most_rows = min(wanted, max(_HELD_CELLS // frame.shape[1], 2 * _STRETCH_ROWS))
        folds = [(train, thinned(rows[np.sort(places[held])], most_rows)) for train, held in folds]
        return cls(rows, lags, folds, _describe(validation))


def is_sorted_by_kind(frame: pd.DataFrame, plan: SplitPlan) -> bool:
    """Whether neighbours are alike only because they are of a few kinds that no column names."""
    if plan.grouped_by or plan.position is None or not plan.reach:
        return False
    rows = np.argsort(plan.position, kind="stable")
    _, reach = _dependence(frame, rows, np.zeros(len(rows), int), plan)
    return not reach


def _dependence(
    frame: pd.DataFrame, rows: np.ndarray, groups: np.ndarray, plan: SplitPlan
) -> tuple[bool, int]:
    """Whether `rows` are a series, and how far a held-out row must be from the training rows."""
    if plan.forward and not plan.grouped_by:
        return True, plan.reach
    if not plan.grouped_by and not plan.reach:
        return False, 0
    found = neighbours.likeness(frame.iloc[rows], groups[rows])
    if plan.grouped_by:
        return plan.forward or found.reach > 0, found.reach
    steps = _steps(frame[list(found.columns[:_STEP_COLUMNS])].iloc[rows])
    if steps:
        return False, 0 if steps <= FEW_KINDS else plan.reach
    return found.reach > 0, plan.reach


def _describe(plan: SplitPlan) -> str:
    if plan.grouped_by:
        return f"whole {plan.grouped_by}"
    if plan.reach:
        return f"contiguous blocks, beyond a gap of up to {plan.reach:,} rows"
    return "rows drawn at random"


def thinned(rows: np.ndarray, most: int) -> np.ndarray:
    """Evenly spaced stretches, in which rows keep their neighbours."""
    if len(rows) <= most:
        return rows
    starts = np.linspace(0, len(rows) - _STRETCH_ROWS, most // _STRETCH_ROWS).astype(int)
    return rows[starts[:, None] + np.arange(_STRETCH_ROWS)].ravel()


def _steps(alike: pd.DataFrame) -> int:
    """The number of groups, if the likeness of neighbours is that of a table sorted by a group
    that no column names: abrupt steps, with independent rows between them. Otherwise 0."""
    ranks = alike.select_dtypes(["number", "bool"]).rank(pct=True).fillna(0.5).to_numpy()
    if not ranks.shape[1]:
        return 0
    ranks = (ranks - ranks.mean(axis=0)) / ranks.std(axis=0)
    sampled = np.unique(np.linspace(0, len(ranks) - 1, _STEP_ROWS).astype(int))
    x, place = ranks[sampled], sampled[:, None]
    # A step must gain more than the Bayesian information criterion asks, for its heights and place.
    noise = np.square(np.diff(x, axis=0)).mean() / 2
    least_gain = noise * (1 + 2 / x.shape[1]) * np.log(len(x)) / len(x)
    tree = DecisionTreeRegressor(
        min_samples_leaf=_SHORTEST_STEP, min_impurity_decrease=least_gain, random_state=0
    )
    levels = tree.fit(place, x).predict(place).reshape(x.shape)
    cuts = 1 + np.flatnonzero(np.diff(levels, axis=0).any(axis=1))
    if not len(cuts):
        return 0
    edge = np.arange(_EDGE_ROWS)
    heights = levels[cuts] - levels[cuts - 1]
    at_edges = x[cuts[:, None] + edge].mean(axis=1) - x[cuts[:, None] - 1 - edge].mean(axis=1)
    abrupt = (at_edges * heights).sum() >= _ABRUPT * np.square(heights).sum()
    # Each sampled row is paired with its true neighbour, since a thinned series may be none.
    left, next_left = (x - levels)[:-1], (ranks[sampled[:-1] + 1] - levels[:-1])
    independent = (left * next_left).sum() <= _INDEPENDENT * np.square(left).sum()
    return len(cuts) + 1 if abrupt and independent else 0
