"""The rows of `psotune fit`: which train, and which are kept for the test."""

import argparse
import hashlib
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lit_models.data.names import counted, listing
from lit_models.data.splits import holdout, row_groups
from lit_models.data.table import Table


class Rows(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    groups: Any
    times: Any

    @classmethod
    def of(cls, table: Table, args: argparse.Namespace) -> "Rows":
        aside = (column.to_numpy() for _, column in table.aside.items())
        groups, times = (
            None if name is None else next(aside, None) for name in (args.group, args.time)
        )
        if args.group is not None and args.group == args.time:
            times = groups
        return cls(table.X, table.y, groups, times)

    def take(self, rows: np.ndarray) -> "Rows":
        rest = (None if values is None else values[rows] for values in (self.groups, self.times))
        return Rows(self.X.iloc[rows].reset_index(drop=True), self.y[rows], *rest)

    def digest(self) -> str:
        total = hashlib.sha256(repr(list(self.X.columns)).encode())
        for part in (self.X, *(pd.Series(values) for values in self[1:] if values is not None)):
            total.update(pd.util.hash_pandas_object(part, index=False).to_numpy().tobytes())
        return total.hexdigest()[:16]


def split(rows: Rows, given: Rows | None, share: float, seed: int) -> tuple[Rows, Rows, list[str]]:
    """Training rows, test rows, and sentences on how they were parted."""
    train, test, notes = _hold_out(rows, share, seed) if given is None else _unseen(rows, given)
    if len(pd.unique(train.y)) < 2:
        raise ValueError("The training rows hold only one class. Is the file sorted by class?")
    if lacking := sorted(set(pd.unique(train.y)) - set(pd.unique(test.y))):
        notes.append(f"Not scored, for lack of test rows: class {listing(map(str, lacking))}.")
    if lacking := sorted(set(pd.unique(test.y)) - set(pd.unique(train.y))):
        notes.append(
            f"Always wrong, for lack of training rows: class {listing(map(str, lacking))}."
        )
    return train, test, notes


def _hold_out(rows: Rows, share: float, seed: int) -> tuple[Rows, Rows, list[str]]:
    together = row_groups(rows.X, rows.groups)
    train, test = holdout(rows.y, together, fraction=share, seed=seed, times=rows.times)
    if not len(test) or not len(train):
        unit = "times" if rows.times is not None else "rows" if rows.groups is None else "groups"
        raise ValueError(f"No test rows can be held out: no class has two different {unit}.")
    how = "the latest" if rows.times is not None else "drawn from each class"
    notes = [f"{len(train):,} rows train, and {len(test):,}, {how}, are kept for the test."]
    if rows.groups is not None:
        notes.append("Each group stays on one side of every split.")
    elif copies := len(together) - together.max() - 1:
        notes.append(f"Duplicates ({counted(copies, 'row')}) stay on one side of every split.")
    return rows.take(train), rows.take(test), notes


def _unseen(train: Rows, test: Rows) -> tuple[Rows, Rows, list[str]]:
    grouped = train.groups is not None and test.groups is not None
    groups = np.concatenate([train.groups, test.groups]) if grouped else None
    together = row_groups(pd.concat([train.X, test.X], ignore_index=True), groups)
    seen = np.isin(together[len(train.y) :], together[: len(train.y)])
    what = "stand in the training rows too" + ", or their groups do" * grouped
    if seen.all():
        raise ValueError(f"All test rows {what}, so they would measure nothing.")
    notes = [f"{len(train.y):,} rows train, and the test set has {len(test.y):,}."]
    if seen.any():
        notes.append(f"Left out of the test score: {seen.sum():,} that {what}.")
    return train, test.take(np.flatnonzero(~seen)), notes
