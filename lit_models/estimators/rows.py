"""The rows that an estimator is fitted on."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import check_cv
from sklearn.utils import check_consistent_length

from lit_models.data.plan import Split, SplitPlan
from lit_models.data.schema import Schema
from lit_models.tasks import Classes, Quantity, Task
from lit_models.tuning.problem import Problem

# Whole-number weights are counts, and rows are repeated, unless the table would grow more than
# this many times. Larger numbers say what matters, and not how much evidence there is.
_MOST_REPEATS = 5


@dataclass(frozen=True)
class TrainingRows:
    """`frame` and `labels` are the user's rows. Each training row is one of them: `origin`."""

    schema: Schema
    frame: pd.DataFrame  # as `Schema.select` gives it
    labels: np.ndarray
    origin: np.ndarray | slice
    task: Task
    y: np.ndarray  # each training row's target
    weights: np.ndarray | None  # each training row's weight

    @classmethod
    def of(
        cls,
        X: Any,
        labels: np.ndarray,
        kind: type[Classes] | type[Quantity],
        sample_weight: Any = None,
        schema: Schema | None = None,
    ) -> TrainingRows:
        origin, weights = _weighted(sample_weight, len(labels))
        task, y = kind.fit(labels[origin], weights)
        schema = schema or Schema.fit(X.iloc[origin] if isinstance(X, pd.DataFrame) else X[origin])
        return cls(schema, schema.select(X), labels, origin, task, y, weights)

    def matrix(self) -> np.ndarray:
        return self.schema.encode(self.frame)[self.origin]

    def of_user(self, rows: np.ndarray) -> pd.DataFrame:
        """Training rows as the user gave them."""
        return self.frame.iloc[np.arange(len(self.frame))[self.origin][rows]]

    def plan(self, groups: Any, times: Any) -> SplitPlan:
        """`groups` may be a whole plan, as when a run has made one."""
        rows = len(self.labels)
        if isinstance(groups, SplitPlan):
            if len(groups.units) != rows or times is not None:
                raise ValueError(f"A split plan must be of these {rows} rows, and replaces times.")
            if groups.task != self.task.name:
                raise ValueError(f"The split plan must be found with task={self.task.name!r}.")
            return groups if isinstance(self.origin, slice) else groups.take(self.origin)
        if isinstance(self.origin, slice):
            return SplitPlan.find(self.frame, self.labels, groups, times, self.task.name)
        # Rows without weight show nothing, and the repeats of a row are one unit.
        check_consistent_length(self.labels, groups, times)
        kept, repeats = np.unique(self.origin, return_inverse=True)
        groups, times = (v if v is None else pd.Series(v).iloc[kept] for v in (groups, times))
        frame, labels = self.frame.iloc[kept], self.labels[kept]
        return SplitPlan.find(frame, labels, groups, times, self.task.name).take(repeats)

    def given_folds(self, splitter: Any, groups: Any) -> list[Split]:
        """A scikit-learn splitter's folds of the user's rows, as training rows."""
        rows, folds = np.arange(len(self.labels)), []
        for split in check_cv(splitter).split(self.frame, self.labels, groups):
            train, held = (rows[side] for side in split)
            if not isinstance(self.origin, slice):
                train, held = (np.flatnonzero(np.isin(self.origin, s)) for s in (train, held))
            if len(train) and len(held):
                folds.append((train, held))
        if not folds:
            raise ValueError("cv gives no fold with rows on both sides.")
        return folds

    def problem(
        self,
        matrix: np.ndarray,
        plan: SplitPlan,
        folds: list[Split],
        seed: int,
        pca: int | None = None,
    ) -> Problem:
        measurements = len(self.schema.measurements)
        return Problem(
            matrix, self.y, self.task, measurements, plan, folds, seed, pca, self.weights
        )


def _weighted(sample_weight: Any, rows: int) -> tuple[np.ndarray | slice, np.ndarray | None]:
    """The rows that train, and their weights unless all are equal. A weight of 0 is no row."""
    if sample_weight is None:
        return slice(None), None
    weights = np.asarray(sample_weight, dtype=float)
    if weights.shape not in ((), (rows,)):
        raise ValueError(f"sample_weight must hold one number for each of the {rows} rows.")
    weights = np.broadcast_to(weights, rows)
    if (wrong := ~np.isfinite(weights) | (weights < 0)).any():
        row = wrong.argmax()
        raise ValueError(
            f"sample_weight must be finite and 0 or more, but is {weights[row]} in row {row + 1}."
        )
    if not weights.any():
        raise ValueError("sample_weight must have a weight above zero.")
    if (weights == weights[0]).all():
        return slice(None), None
    if (weights == weights.round()).all() and weights.sum() <= _MOST_REPEATS * rows:
        return np.repeat(np.arange(rows), weights.astype(int)), None
    kept = np.flatnonzero(weights)
    return kept, weights[kept] / weights.max()
