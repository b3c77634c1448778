"""Which of the rows that are offered for a test are new to the model, and what each is worth."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lit_models.data.columns import Column
from lit_models.data.copies import find_copies
from lit_models.data.groups import are_other_groups
from lit_models.data.plan import SplitPlan
from lit_models.data.spellings import spelling_of
from lit_models.data.times import in_order
from lit_models.run.rows import Rows
from lit_models.tasks import TASKS


class Groups(NamedTuple):
    """The group of each row of a training file and of a test set, where they have any."""

    trained: np.ndarray | None
    tested: np.ndarray | None
    shared: np.ndarray | None  # marks the test rows whose group also trains
    notes: list[str]


def find_groups(
    train: Rows,
    test: Rows,
    plan: SplitPlan,
    column: Column | None,
    aside: pd.DataFrame,
    found: bool,
) -> Groups:
    """`column` names the training rows' groups, and `aside` has the test set's such columns.

    A column that was `found`, and not given, may name other groups alike in the two.
    """
    if column is None:
        return Groups(None, None, None, [])
    trained = _as_text(column.sortable())
    if column.name not in aside:
        note = (
            f"The test set has no column {column.name!r}, so its rows may come from groups "
            "that train. If they do, the score is flattered."
        )
        return Groups(trained, None, None, [note])
    tested = _as_text(aside[column.name])
    shared = np.isin(tested, trained)
    if found and shared.any():
        both = pd.concat([train.X, test.X], ignore_index=True)
        if are_other_groups(both, _strata(train, test, plan), trained, tested):
            note = (
                f"The test set has the same values of {column.name!r}, but other readings, so "
                "they count as other groups. Give --group if they are the same."
            )
            return Groups(np.char.add(trained, " in training"), tested, None, [note])
    return Groups(trained, tested, shared, [])


def check_later(
    trained: np.ndarray | None, tested: np.ndarray | None, is_condition: bool = False
) -> None:
    if trained is None or tested is None:
        return
    tested = tested[~pd.isna(tested)]
    if not len(tested):
        return
    kinds = {pd.Series(times).dtype.kind for times in (trained, tested)}
    if len(kinds) > 1 and not kinds <= set("iuf"):
        raise ValueError("The test set's times must be of the same kind as the training file's.")
    times = in_order(np.concatenate([trained, tested]))
    if times.iloc[len(trained) :].min() < times.iloc[: len(trained)].max():
        cause = "The test set begins before the training file ends"
        if is_condition:
            cause = "The held-out condition begins before the others end"
        raise ValueError(
            f"{cause}, and --time never trains "
            "on a row later than a test row. Leave out --time, or those rows."
        )


def first_time(times: np.ndarray | None, otherwise: Any) -> Any:
    """Of a test set, if it has times that can be compared with those of another file."""
    known = pd.Series(times).dropna()
    return known.min() if len(known) and known.dtype.kind in "Miuf" else otherwise


def new_rows(
    train: Rows,
    test: Rows,
    groups: np.ndarray | None,
    plan: SplitPlan,
    shared: np.ndarray | None = None,
) -> tuple[Rows, np.ndarray, list[str]]:
    """The test rows that are new, their evidence, and a note on the others.

    `groups` are those of the test rows, and `shared` marks the rows whose group also trains.
    """
    seen, what = seen_rows(train, test, plan, shared)
    if seen.all():
        raise ValueError(f"All test rows {what}, so they would measure nothing.")
    new = np.flatnonzero(~seen)
    test, groups = test.take(new), None if groups is None else groups[new]
    return test, evidence(test, groups, plan), left_out(seen, what)


def seen_rows(
    train: Rows, test: Rows, plan: SplitPlan, shared: np.ndarray | None
) -> tuple[np.ndarray, str]:
    """Marks the test rows that training has seen, and says how."""
    both = pd.concat([train.X, test.X], ignore_index=True)
    copies = find_copies(both, _strata(train, test, plan))
    seen = np.isin(copies[len(train.y) :], copies[: len(train.y)])
    what = "stand in the training rows too"
    if shared is not None:
        seen |= shared
        what += f", or their {plan.grouped_by} do"
    return seen, what


def left_out(seen: np.ndarray, what: str) -> list[str]:
    return [f"Left out of the test score: {seen.sum():,} that {what}."] if seen.any() else []


def evidence(test: Rows, groups: np.ndarray | None, plan: SplitPlan) -> np.ndarray:
    """Test rows that share a number are one observation. `plan` is that of the training rows."""
    times = None if test.times is None or pd.isna(test.times).any() else test.times
    tested = SplitPlan.given(len(test.y), groups, times, plan.task).completed(test.X, test.y)
    if times is not None and plan.reach > tested.reach and not tested.grouped_by:
        tested = replace(tested, reach=plan.reach)
    return tested.evidence()


def _strata(train: Rows, test: Rows, plan: SplitPlan) -> np.ndarray:
    """A number for the class, or for the band of a quantity, of the rows of both."""
    return TASKS[plan.task].strata(np.concatenate([train.y, test.y]))


def _as_text(values: Any) -> np.ndarray:
    """So that the group 7 of one file is the group "7" of another."""
    codes, levels = pd.factorize(values, use_na_sentinel=False)
    return np.array([spelling_of(level) for level in levels])[codes]
