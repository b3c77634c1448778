"""The unlabelled rows that `fit` is given: checked, sampled, and placed in the split plan."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lit_models.data.copies import equal_rows
from lit_models.data.names import counted
from lit_models.data.plan import SplitPlan
from lit_models.data.times import in_order
from lit_models.estimators.rows import TrainingRows
from lit_models.estimators.series import group_column
from lit_models.tuning.problem import Problem
from lit_models.tuning.unlabelled import Shared, Unlabelled

# More rows are sampled: they cost time, and show little more of the classes' shapes. A very wide
# table gives fewer.
_MOST_ROWS, _MOST_CELLS, _LEAST_ROWS = 3_000, 5_000_000, 300
_UNLIKE_TIMES = "unlabelled_times must be written as times is."


class UnlabelledRows(NamedTuple):
    """The arguments of `fit`, as the user gave them."""

    X: Any = None
    groups: Any = None
    times: Any = None

    def added_to(self, problem: Problem, rows: TrainingRows, groups: Any, times: Any) -> Problem:
        """`groups` and `times` are those of the labelled `rows`."""
        if self.X is None and (self.groups is not None or self.times is not None):
            raise ValueError("unlabelled_groups and unlabelled_times need the unlabelled rows.")
        try:
            if self.X is None or np.shape(self.X)[:1] == (0,):
                return problem
            frame = rows.schema.select(self.X)
            taken = _sample(len(frame), problem.matrix.shape[1], problem.seed)
            matrix = rows.schema.encode(frame.iloc[taken])
        except ValueError as error:
            raise ValueError(f"The unlabelled rows do not match X. {error}") from None
        equal = equal_rows(pd.DataFrame(np.vstack([problem.matrix, matrix]), copy=False))
        unlabelled = Unlabelled(
            matrix,
            Shared(*np.split(equal, [len(problem.y)])),
            self._groups(frame, taken, rows, groups, problem.plan),
            self._position(len(frame), taken, rows, groups, times, problem.plan),
        )
        return replace(problem, unlabelled=unlabelled)

    def notes(self, problem: Problem) -> list[str]:
        """What became of them."""
        if problem.unlabelled is None:
            return []
        given, taken, used = len(self.X), len(problem.unlabelled.matrix), problem.n_unlabelled
        notes = [f"Training also has {counted(used, 'unlabelled row')}, with guessed classes."]
        if taken < given:
            notes.append(f"A sample of {taken:,} stands for all {given:,} unlabelled rows.")
        if used < taken:
            strange = counted(taken - used, "unlabelled row")
            notes.append(f"Left out as unlike any labelled row: {strange}.")
        if problem.plan.grouped_by and problem.unlabelled.groups is None:
            notes.append(
                "Without unlabelled_groups, no unlabelled row counts as in a held-out group."
            )
        if problem.plan.forward and problem.unlabelled.position is None:
            notes.append("Without unlabelled_times, all unlabelled rows count as before the folds.")
        return notes

    def _groups(
        self,
        frame: pd.DataFrame,
        taken: np.ndarray,
        rows: TrainingRows,
        groups: Any,
        plan: SplitPlan,
    ) -> Shared | None:
        if self.groups is not None:
            if groups is None:
                raise ValueError("unlabelled_groups needs the groups of the labelled rows too.")
            own = _values(self.groups, len(frame), "unlabelled_groups")
            labelled = groups.units if isinstance(groups, SplitPlan) else groups
        elif (name := group_column(rows.schema, plan)) is not None:
            own, labelled = frame[name], rows.frame[name]
        else:
            return None
        both = _joined(pd.Series(labelled).iloc[rows.origin], own.iloc[taken])
        both = both.map(_as_group)
        return Shared(*np.split(pd.factorize(both)[0], [len(rows.y)]))

    def _position(
        self,
        count: int,
        taken: np.ndarray,
        rows: TrainingRows,
        groups: Any,
        times: Any,
        plan: SplitPlan,
    ) -> np.ndarray | None:
        if self.times is None:
            return None
        own = _values(self.times, count, "unlabelled_times").iloc[taken]
        if isinstance(groups, SplitPlan):
            return own.to_numpy(float)
        if times is None or plan.position is None:
            raise ValueError("unlabelled_times needs the times of the labelled rows too.")
        labelled = pd.Series(times).iloc[rows.origin]
        try:
            codes = pd.factorize(in_order(_joined(labelled, own)), sort=True)[0]
        except ValueError as error:
            raise ValueError(
                f"{_UNLIKE_TIMES} Counting on from the labelled rows: {error}"
            ) from None
        if (codes < 0).any():
            raise ValueError(_UNLIKE_TIMES)
        known, wanted = np.split(codes, [len(labelled)])
        order = np.argsort(known)
        # Half a step before the first labelled row that is later.
        places = np.append(plan.position[order], plan.position.max() + 1)
        return places[np.searchsorted(known[order], wanted, side="right")] - 0.5


def _sample(rows: int, columns: int, seed: int) -> np.ndarray:
    size = int(np.clip(_MOST_CELLS // columns, _LEAST_ROWS, _MOST_ROWS))
    if rows <= size:
        return np.arange(rows)
    return np.sort(np.random.default_rng(seed).choice(rows, size, replace=False))


def _values(values: Any, rows: int, name: str) -> pd.Series:
    if np.shape(values) != (rows,):
        raise ValueError(f"{name} must hold one value for each of the {rows} unlabelled rows.")
    series = pd.Series(values)
    if (missing := series.isna().to_numpy()).any():
        raise ValueError(f"{name} has no value in row {missing.argmax() + 1}.")
    return series


def _as_group(name: Any) -> Any:
    """The same for 7 and "7": two files can type one column differently."""
    if isinstance(name, float) and name.is_integer():
        name = int(name)
    return str(name)


def _joined(labelled: pd.Series, unlabelled: pd.Series) -> pd.Series:
    return pd.concat([labelled, unlabelled], ignore_index=True)
