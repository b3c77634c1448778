"""The split plan: what is independent of what. Every split and every interval follows it."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from lit_models.data import frames, neighbours
from lit_models.data.columns import Column
from lit_models.data.copies import equal_rows, find_copies, joint_codes
from lit_models.data.groups import can_be_held_out, find_groups, group_candidates
from lit_models.data.names import counted, listing
from lit_models.data.times import in_order
from lit_models.tasks import TASKS

Split = tuple[np.ndarray, np.ndarray]  # training rows, held-out rows

VALIDATION_SHARE = 0.2
_FIVE_FOLDS, _THREE_FOLDS = 1_000, 3_000  # the most rows for each
_FIRST_FOLD = 0.4  # the share of the time that the earliest fold trains on
_MOST_GAP = 0.3  # the share of a class's training rows that a gap may take
_FEWEST_BLOCKS = 8  # an interval from fewer would run from nothing to everything
_MIXED = (0.1, 0.6)  # of each class in the table's last 30%, if one stretch is to serve them all


@dataclass(frozen=True, eq=False)
class SplitPlan:
    units: np.ndarray
    """Rows that share a number, as copies or as a group, stay on one side of every split."""
    grouped_by: str = ""
    """What the groups are, in words. Without it, the units are sets of copies."""
    position: np.ndarray | None = None
    """The place of each row in time, or of its unit in the table, where the order matters."""
    reach: int = 0
    """Rows whose positions are this close are alike."""
    alike: tuple[str, ...] = ()
    """The columns that show it."""
    found: bool = False
    """Whether the groups were found in a column, and so may still resemble their neighbours."""
    forward: bool = False
    """Whether training rows must be earlier than held-out ones."""
    task: str = "classes"
    """Whether the labels `y` that the methods take are "classes" or a "quantity"."""

    @classmethod
    def given(
        cls, rows: int, groups: Any = None, times: Any = None, task: str = "classes"
    ) -> SplitPlan:
        """What the user has said, and nothing that the rows show."""
        plan = cls(np.arange(rows), task=task)
        if groups is not None:
            plan = replace(plan, units=_codes(groups, rows, "groups"), grouped_by="groups")
        if times is not None:
            ranks = pd.Series(_codes(times, rows, "times")).rank(method="min")
            plan = replace(plan, position=ranks.to_numpy(int) - 1, forward=True)
        return plan

    @classmethod
    def find(
        cls, X: Any, y: Any, groups: Any = None, times: Any = None, task: str = "classes"
    ) -> SplitPlan:
        """The plan for a table: its `groups` and `times`, and what its rows show."""
        frame = frames.as_frame(X)
        plan = cls.given(len(frame), groups, times, task)
        y = plan._classes(y)
        column = None
        if groups is None:
            usable = frame.loc[:, [dtype.kind not in "Mmc" for dtype in frame.dtypes]]
            column = find_groups(group_candidates(frames.columns_of(usable), y), frame, y)
        if column is None:
            return plan.completed(frame, y)
        return plan.with_groups(column).completed(frame.drop(columns=column.name), y)

    @classmethod
    def before_plans(cls, X: Any, groups: Any = None, times: Any = None) -> SplitPlan:
        """How release 0.2.0 split, which the runs and studies that it stored need to go on.

        All equal rows were copies, and a group had the time of its first row.
        """
        units = equal_rows(frames.as_frame(X))
        plan = cls.given(len(units), groups, times)
        units = linked(units, plan.units)
        if plan.position is None:
            return replace(plan, units=units)
        start = pd.Series(plan.position).groupby(units).transform("min").to_numpy()
        return replace(plan, units=units, position=start)

    def with_groups(self, column: Column, found: bool = True) -> SplitPlan:
        """With the groups that a column names. Those that were not `found` are the user's word."""
        units = pd.factorize(column.codes)[0]
        return replace(self, units=units, grouped_by=f"groups of {column.name!r}", found=found)

    def completed(
        self, frame: pd.DataFrame, y: Any, orders: Iterable[np.ndarray] = ()
    ) -> SplitPlan:
        """With the copies, and the likeness of neighbours.

        `orders` are values such as times, by which the rows may have neighbours that the table's
        own order hides.
        """
        y = self._classes(y)
        if self.found and not self.forward and not can_be_held_out(self.units, y):
            return self._in_stretches(y).completed(frame, y, orders)
        copies = find_copies(frame, y)
        plan = replace(self, units=linked(copies, self.units) if self.grouped_by else copies)
        if self.grouped_by and (self.forward or not self.found):
            return plan
        # One row stands for each class of a unit, whose own rows are alike for another reason.
        first = np.unique(joint_codes(plan.units, y), return_index=True)[1]
        if self.forward:
            first = first[np.argsort(np.asarray(self.position)[first], kind="stable")]
            reach, columns = neighbours.likeness(frame.iloc[first], y[first])
            return replace(plan, reach=round(reach * len(y) / len(first)), alike=columns)
        for order in chain([plan.units], orders):
            start = pd.Series(order).groupby(plan.units).min()
            position = start.rank(method="first", na_option="bottom").to_numpy(int)[plan.units] - 1
            rows = first[np.argsort(position[first], kind="stable")]
            as_it_is = np.array_equal(rows, np.arange(len(y)))
            reach, columns = neighbours.likeness(frame if as_it_is else frame.iloc[rows], y[rows])
            if reach:
                reach = math.ceil(reach * len(start) / len(first))
                return replace(plan, position=position, reach=reach, alike=columns)
        return plan

    def for_validation(self, y: Any) -> SplitPlan:
        """The plan for choosing settings. Where classes have one group each, it parts the groups
        into stretches: that is all there is to choose by, and no score is reported from it."""
        rows = len(self.units)
        if not self.grouped_by or self.forward or can_be_held_out(self.units, self._classes(y)):
            return self
        position = np.argsort(np.argsort(self.units, kind="stable"))
        return SplitPlan(np.arange(rows), position=position, reach=1, task=self.task)

    @property
    def only_copies(self) -> bool:
        """Whether rows are independent, but for any copies."""
        return not self.grouped_by and self.position is None

    def take(self, rows: Any) -> SplitPlan:
        position = None if self.position is None else self.position[rows]
        return replace(self, units=pd.factorize(self.units[rows])[0], position=position)

    def holdout(self, y: Any, share: float = 0.3, seed: int = 0) -> Split:
        """Hold out about `share` of the rows.

        A class with one unit stays in training, so the held-out side is empty if all are so small.
        """
        y = self._classes(y)
        if not 0 < share < 1:
            raise ValueError(f"The share to hold out must be between 0 and 1, got {share!r}.")
        if self.forward:
            return self._later(y, 1 - share, 1.0)
        if self.reach:
            held = self._progress(y) >= 1 - share
            lost = ~np.isin(y, y[~held])
            return self._apart(y, held & ~np.isin(self.units, self.units[lost]))
        rng = np.random.default_rng(seed)
        held = np.zeros(self.units.max() + 1, bool)
        for members in self._strata(y, rng):
            n = min(max(round(len(members) * share), 1), len(members) - 1)
            evenly = (np.arange(n) + rng.random()) * len(members) / max(n, 1)
            held[members[evenly.astype(int)]] = True
        for lost in np.setdiff1d(y, y[~held[self.units]]):
            held[self.units[np.argmax(y == lost)]] = False
        return np.flatnonzero(~held[self.units]), np.flatnonzero(held[self.units])

    def folds(self, y: Any, k: int, seed: int = 0) -> list[Split]:
        """Up to `k` folds: fewer where there are fewer units, none where no class has two."""
        y = self._classes(y)
        if self.forward:
            cuts = np.linspace(_FIRST_FOLD, 1, k + 1)
            splits = [self._later(y, cuts[i], cuts[i + 1]) for i in range(k)]
        elif self.reach:
            fold = (self._progress(y) * k).astype(int)
            splits = [self._apart(y, fold == i) for i in range(k)]
        else:
            strata = self._strata(y, np.random.default_rng(seed))
            dealt = np.concatenate([np.empty(0, int), *(s for s in strata if len(s) > 1)])
            fold = np.full(self.units.max() + 1, -1)
            fold[dealt] = np.arange(len(dealt)) % k
            fold = fold[self.units]
            splits = [(np.flatnonzero(fold != i), np.flatnonzero(fold == i)) for i in range(k)]
        return [(train, held) for train, held in splits if len(train) and len(held)]

    def validation(self, y: Any, seed: int = 0) -> list[Split]:
        """As many folds as a table of this size needs; for a large one, a single split."""
        rows = len(self.units)
        if rows <= _THREE_FOLDS:
            return self.folds(y, 5 if rows <= _FIVE_FOLDS else 3, seed)
        train, held = self.holdout(y, VALIDATION_SHARE, seed)
        return [(train, held)] if len(train) and len(held) else []

    def evidence(self) -> np.ndarray:
        """Number the rows so that an interval may count each number as one observation."""
        if not self.reach or self.position is None:
            return self.units
        places, rows = np.unique(self.position, return_inverse=True)
        # Blocks twice as long as the reach are nearly independent of each other.
        length = max(1, min(2 * self.reach, len(places) // _FEWEST_BLOCKS))
        stretch = np.cumsum(np.diff(places, prepend=places[0]) > self.reach)
        block = pd.Series(stretch).groupby(stretch).cumcount().to_numpy() // length
        return joint_codes(stretch, block)[rows]

    def before_gap(self, y: Any) -> np.ndarray:
        """The rows that are clear of whatever comes after the last of them."""
        position = np.asarray(self.position)
        return np.flatnonzero(self._is_clear(position.max() + 1 - position, self._classes(y)))

    def describe(self) -> str:
        """How held-out rows are chosen, as the end of a sentence."""
        if self.forward and self.grouped_by:
            how = f"the latest rows, from {self.grouped_by} that do not train"
        elif self.forward:
            how = "the latest rows"
        elif self.grouped_by:
            how = f"whole {self.grouped_by}"
        else:
            how = "contiguous blocks" if self.reach else "rows drawn at random from each class"
        if self.alike:
            near = f"rows up to {self.reach:,} apart"
            if self.grouped_by:
                how, near = f"{how} in contiguous blocks", "neighbouring groups"
            how += f", beyond a gap, since {near} are alike in {listing(self.alike, 2)}"
        copies = len(self.units) - (self.units.max() + 1)
        if copies and not self.grouped_by:
            how += f", with copies ({counted(copies, 'row')}) kept together"
        return how

    def _classes(self, y: Any) -> np.ndarray:
        codes = _codes(np.ravel(np.asarray(y)), len(self.units), "y")
        return codes if self.task == "classes" else TASKS[self.task].strata(y)

    def _in_stretches(self, y: np.ndarray) -> SplitPlan:
        """With each class that is one group cut into several, so that it can be tested at all."""
        lone = pd.Series(self.units).groupby(y).transform("nunique").to_numpy() == 1
        progress = pd.Series(y).groupby(y).cumcount().to_numpy() / np.bincount(y)[y]
        stretch = np.where(lone, (progress * _FEWEST_BLOCKS).astype(int), 0)
        grouped_by = f"{self.grouped_by} (or stretches, where a class has only one)"
        return replace(
            self, units=joint_codes(self.units, stretch), grouped_by=grouped_by, found=False
        )

    def _strata(self, y: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        """The units, gathered by their rarest class: largest first, and equal sizes shuffled."""
        rarity = np.argsort(np.argsort(np.bincount(y), kind="stable"))[y]
        stratum = np.full(self.units.max() + 1, rarity.max())
        np.minimum.at(stratum, self.units, rarity)
        order = np.lexsort((rng.random(len(stratum)), -np.bincount(self.units), stratum))
        return np.split(order, np.flatnonzero(np.diff(stratum[order])) + 1)

    def _progress(self, y: np.ndarray) -> np.ndarray:
        """How far through the table each row is, from 0 to 1; or through its class, if the classes
        have their own parts of the table."""
        first = np.unique(self.units, return_index=True)[1]
        position, classes = pd.Series(np.asarray(self.position)[first]), y[first]
        progress = (position.rank().to_numpy() - 0.5) / len(first)
        late = pd.Series(progress >= 0.7).groupby(classes).mean()
        if not late.between(*_MIXED).all():
            ranks = position.groupby(classes).rank().to_numpy()
            progress = (ranks - 0.5) / np.bincount(classes)[classes]
        return progress[self.units]

    def _clear_of(self, y: np.ndarray, train: np.ndarray, held: np.ndarray) -> np.ndarray:
        """`train` without the gap: its rows within reach of a held-out row of their class."""
        if not self.reach or self.position is None or not len(held):
            return train
        # On one line, with the classes far apart.
        place = self.position + y * (self.position.max() + 2 * self.reach + 1)
        others, own = np.sort(place[held]), place[train]
        after = np.searchsorted(others, own).clip(max=len(others) - 1)
        distance = np.minimum(abs(others[after] - own), abs(others[(after - 1).clip(0)] - own))
        return train[self._is_clear(distance, y[train])]

    def _is_clear(self, distance: np.ndarray, y: np.ndarray) -> np.ndarray:
        nearness = pd.Series(distance).groupby(y).rank(method="max", pct=True).to_numpy()
        return (distance > self.reach) | (nearness > _MOST_GAP)

    def _apart(self, y: np.ndarray, held: np.ndarray) -> Split:
        train, test = np.flatnonzero(~held), np.flatnonzero(held)
        return self._clear_of(y, train, test), test

    def _later(self, y: np.ndarray, start: float, end: float) -> Split:
        """Train before the share `start` of the time, and hold out from there to `end`."""
        position = np.asarray(self.position)
        # Equal times get one share, so they are never parted.
        share = (pd.Series(position).rank(method="min").to_numpy() - 0.5) / len(position)
        early, late = share < start, (share >= start) & (share < end)
        count = self.units.max() + 1
        before, after = (np.bincount(self.units[side], minlength=count) for side in (early, late))
        # A unit that spans the cut serves one side, and its rows on the other side go unused.
        # The latest such units are held out: as many as keeps most of both sides.
        spanning = np.flatnonzero((before > 0) & (after > 0))
        spanning = spanning[np.argsort(before[spanning] / after[spanning], kind="stable")]
        trained = before.sum() - np.append(0, np.cumsum(before[spanning]))
        scored = after[before == 0].sum() + np.append(0, np.cumsum(after[spanning]))
        held = before == 0
        held[spanning[: np.argmax(trained**0.7 * scored**0.3)]] = True
        train, test = (
            np.flatnonzero(early & ~held[self.units]),
            np.flatnonzero(late & held[self.units]),
        )
        return self._clear_of(y, train, test), test


def linked(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Number the rows so that those which share either number share the new one."""
    # Loaded here because predicting, which needs no plan, would wait for it.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    rows = len(one)
    links = coo_array((np.ones(rows), (one, other + rows)), shape=(2 * rows, 2 * rows))
    return pd.factorize(connected_components(links, directed=False)[1][one])[0]


def _codes(values: Any, rows: int, name: str) -> np.ndarray:
    if np.shape(values) != (rows,):
        raise ValueError(f"{name} must hold one value for each of the {rows} rows.")
    if name == "times":
        codes = pd.factorize(in_order(values), sort=True)[0]
    else:
        codes = pd.factorize(pd.Series(values))[0]
    if (codes < 0).any():
        raise ValueError(f"{name} has no value in row {np.argmax(codes < 0) + 1}.")
    return codes
