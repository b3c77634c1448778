"""A run's rows: those that train, and those that are kept for the test."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lit_models.data.copies import find_copies, linked
from lit_models.data.names import counted, listing
from lit_models.data.plan import SplitPlan
from lit_models.signals.windowing import Windowing
from lit_models.table import Table
from lit_models.tasks import TASKS
from lit_models.tasks.quantity import share_beyond


class Rows(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    groups: Any = None  # as the user gave them
    times: Any = None
    weights: Any = None

    def take(self, rows: np.ndarray) -> "Rows":
        rest = (None if values is None else values[rows] for values in self[2:])
        return Rows(self.X.iloc[rows].reset_index(drop=True), self.y[rows], *rest)

    @property
    def weight_keywords(self) -> dict[str, Any]:
        """For `fit`, which in some families takes no weights."""
        return {} if self.weights is None else {"sample_weight": self.weights}

    def digest(self, signed_zeros: bool = False) -> str:
        """Versions of pandas differ on whether -0.0 hashes as 0.0. Runs of format 1 left that
        to pandas, and so keep `signed_zeros`."""
        total = hashlib.sha256(repr(list(self.X.columns)).encode())
        for part in (self.X, *(pd.Series(values) for values in self[1:] if values is not None)):
            if not signed_zeros:
                part = part.replace(0.0, 0.0)
            total.update(pd.util.hash_pandas_object(part, index=False).to_numpy().tobytes())
        if self.weights is not None:  # the same column as groups or times makes another run
            total.update(b"weights")
        return total.hexdigest()[:16]


class Unlabelled(NamedTuple):
    """Rows without a label that a fit may learn from, in the columns of its labelled rows."""

    X: pd.DataFrame
    groups: np.ndarray | None = None
    """Each row's number among the `units` of the labelled rows' plan; -1 if it is in none."""
    times: np.ndarray | None = None
    """Each row's place on the scale of that plan's `position`, if it has one."""

    @property
    def keywords(self) -> dict[str, Any]:
        """For `fit`."""
        given = {
            "unlabelled": self.X,
            "unlabelled_groups": self.groups,
            "unlabelled_times": self.times,
        }
        return {name: value for name, value in given.items() if value is not None}

    def digest(self) -> str:
        return Rows(self.X, np.zeros(len(self.X), int), self.groups, self.times).digest()


@dataclass
class Parts:
    """Training and test rows, and how they were parted."""

    train: Rows
    test: Rows
    plan: SplitPlan
    """Of the training rows."""
    evidence: np.ndarray
    """The test rows that share a number count as one observation."""
    notes: list[str]
    doubted: dict[str, str] = field(default_factory=dict)
    """Features that may be leaks, and why."""
    tables: list[Table] = field(default_factory=list)
    """The files that the rows came from, if any: the training file, and a ready test set."""
    whole: Rows | None = None
    """Every row of the training file."""
    every_row: Callable[[], tuple[Rows, SplitPlan]] | None = None
    """Gives the rows for a refit, and their plan, if they are more than `train` and `test`."""
    unlabelled: Unlabelled | None = None
    """The rows without a label that the split lets training see. They follow `plan`."""
    every_unlabelled: Callable[[SplitPlan], Unlabelled | None] | None = None
    """Gives those for a refit, from its plan. Without it, a refit has the same rows as training."""
    windowing: Windowing | None = None
    """For recordings: how the rows were made from the signal."""
    held_out: dict[str, list[str]] | None = None
    """The values of each condition that is the test."""

    def __post_init__(self) -> None:
        if self.plan.task == "classes":
            self.notes += _check_classes(self.train.y, self.test.y)
        else:
            self.notes += _check_range(self.train.y, self.test.y)
        if self.train.weights is not None:
            self.notes.append(
                "The weights count in our networks' training and in the search. The baselines and "
                "the test scores count every row alike."
            )
        for why in dict.fromkeys(self.doubted.values()):
            names = [name for name in self.doubted if self.doubted[name] == why]
            self.notes.append(f"Perhaps a leak: {listing(names)} ({why}).")

    @property
    def total_rows(self) -> int:
        """Those that were left out of the test, or lie in a gap, included."""
        return sum(len(table.y) for table in self.tables) or len(self.train.y) + len(self.test.y)

    def for_refit(self) -> tuple[Rows, SplitPlan]:
        if self.every_row is None:
            return joined(self.train, self.plan, self.test)
        return self.every_row()

    def unlabelled_for_refit(self, plan: SplitPlan) -> Unlabelled | None:
        if self.every_unlabelled is not None:
            return self.every_unlabelled(plan)
        # Their groups and times were on the scale of the other plan.
        return None if self.unlabelled is None else Unlabelled(self.unlabelled.X)

    @classmethod
    def ready(cls, train: Rows, test: Rows, task: str = "classes") -> "Parts":
        """For rows that are parted already."""
        plan, own = (
            SplitPlan.find(rows.X, rows.y, rows.groups, rows.times, task) for rows in (train, test)
        )
        return cls(train, test, plan, own.evidence(), [sentence(train, test, "as given")])


def joined(
    first: Rows,
    plan: SplitPlan,
    second: Rows,
    first_groups: np.ndarray | None = None,
    second_groups: np.ndarray | None = None,
) -> tuple[Rows, SplitPlan]:
    """The rows of two files, and the first one's `plan` extended to the second."""
    X = pd.concat([first.X, second.X], ignore_index=True)
    y = np.concatenate([first.y, second.y])
    rows = Rows(X, y, weights=_joined_weights(first.weights, second))

    units = np.concatenate([plan.units, len(first.y) + np.arange(len(second.y))])
    if first_groups is not None and second_groups is not None:
        names = pd.factorize(np.concatenate([first_groups, second_groups]))[0]
        shared = np.isin(names, names[len(first.y) :])
        # The first file's other groups are in the plan already, perhaps cut into stretches.
        units = linked(units, pd.factorize(np.where(shared, names, -1 - units))[0])
    elif plan.grouped_by:  # all that is known of the second file's rows is that they came together
        units[len(first.y) :] = len(first.y)
    units = linked(units, find_copies(X, TASKS[plan.task].strata(y)))
    if plan.position is None:
        return rows, replace(plan, units=units)

    if plan.forward and second.times is not None and not pd.isna(second.times).any():
        later = np.asarray(SplitPlan.given(len(second.y), times=second.times).position)
    else:
        later = pd.factorize(units[len(first.y) :])[0]
    # Beyond the reach, since the second file need not begin where the first one ends.
    start = plan.position.max() + plan.reach + 2
    return rows, replace(plan, units=units, position=np.append(plan.position, start + later))


def _joined_weights(first: np.ndarray | None, second: Rows) -> np.ndarray | None:
    """A test set needs no weights. Its rows without a sound one get the usual weight."""
    if first is None:
        return None
    given = pd.Series(second.weights, range(len(second.y)), dtype=object)
    weights = pd.to_numeric(given, errors="coerce").to_numpy(float)
    return np.append(first, np.where(weights >= 0, weights, np.median(first[first > 0])))


def sentence(train: Rows, test: Rows, how: str, total: int = 0, what: str = "rows") -> str:
    sentence = f"{len(train.y):,} {what} train, and {len(test.y):,} are kept for the test: {how}"
    if (unused := total - len(train.y) - len(test.y)) > 0:
        sentence += f" ({counted(unused, 'row')} on neither side)"
    return f"{sentence}."


def _check_classes(train: np.ndarray, test: np.ndarray) -> list[str]:
    trained, tested, notes = set(pd.unique(train)), set(pd.unique(test)), []
    if len(trained) < 2:
        raise ValueError(
            "The training rows hold only one class. Is the file sorted by class? "
            "To learn from healthy rows alone, give --detect."
        )
    if lacking := sorted(trained - tested):
        notes.append(f"Not scored, for lack of test rows: class {_names(lacking)}.")
    if lacking := sorted(tested - trained):
        notes.append(f"Always wrong, for lack of training rows: class {_names(lacking)}.")
    return notes


def _check_range(train: np.ndarray, test: np.ndarray) -> list[str]:
    low, high = train.min(), train.max()
    if low == high:
        raise ValueError(f"The label is {low:g} in every training row: there is nothing to learn.")
    beyond = share_beyond(train, test)
    if not beyond:
        return []
    return [
        f"{beyond:.0%} of the test rows have a label outside the range of training, so the score "
        "measures how well the model extrapolates."
    ]


def _names(classes: list[Any]) -> str:
    return listing(map(str, classes))
