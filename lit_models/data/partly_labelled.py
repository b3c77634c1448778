"""What the rows without a label show about the split plan.

A few labelled rows may lie too far apart to show that neighbours are alike, while every one of
them has unlabelled near copies beside it.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from lit_models.data import neighbours
from lit_models.data.copies import equal_rows
from lit_models.data.plan import SplitPlan

# Of the rows between the first label and the last. A table that is sorted by class has more rows
# than this between two labels of one class.
_IN_RUNS = 0.25
_NEARLY_ALL = 0.9  # with so many labelled rows, the others show nothing new
_MOST_ROWS = 200_000  # more would only cost time


def with_likeness(
    plan: SplitPlan,
    frame: pd.DataFrame,
    y: np.ndarray,
    orders: Iterable[np.ndarray],
) -> SplitPlan:
    """The `plan` of the labelled rows of `frame`, with any likeness that all its rows show.

    `y` has a class code or -1 for each row, and each of `orders` a number or NaN. If rows
    are alike, the plan's positions count the unlabelled rows too.
    """
    labelled = np.flatnonzero(y >= 0)
    if len(labelled) >= _NEARLY_ALL * len(y):
        return plan
    for order in orders:
        if np.isnan(order[labelled]).any():
            continue
        rows = np.argsort(order, kind="stable")[: np.count_nonzero(~np.isnan(order))]
        reach, alike = _likeness(frame, rows, y[rows])
        if reach:
            position = pd.Series(order).rank(method="min" if plan.forward else "first") - 1
            own = position.iloc[labelled]
            if not plan.forward:  # a copy stands where its first row does
                own = own.groupby(plan.units).transform("min")
            return replace(plan, position=own.to_numpy(int), reach=reach, alike=alike)
    return plan


def _likeness(frame: pd.DataFrame, rows: np.ndarray, y: np.ndarray) -> neighbours.Likeness:
    """Classes that stand in runs make neighbours alike too, and that is harmless. So a row
    between two labels of one class is taken to be of it, and one between two classes is no
    evidence, unless the classes change too often for that."""
    labels = pd.Series(y).where(y >= 0)
    before, after = labels.ffill().to_numpy(), labels.bfill().to_numpy()
    is_between, is_in_run = ~np.isnan(before + after), before == after
    judged = is_in_run if is_in_run.sum() >= _IN_RUNS * is_between.sum() else is_between
    classes = np.where(is_in_run, before, y.max() + 1)[judged].astype(int)[:_MOST_ROWS]
    evidence = frame.iloc[rows[judged][:_MOST_ROWS]]
    first = np.unique(equal_rows(evidence), return_index=True)[1]  # copies are alike too
    reach, alike = neighbours.likeness(evidence.iloc[first], classes[first])
    return neighbours.Likeness(round(reach * len(evidence) / len(first)), alike)
