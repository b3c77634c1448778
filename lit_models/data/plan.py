"""The split plan: what is independent of what. Every split and every interval follows it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from lit_models.data import frames, neighbours, series
from lit_models.data.columns import Column
from lit_models.data.copies import equal_rows, find_copies, joint_codes, linked
from lit_models.data.days import blocks_of
from lit_models.data.grouping import group_column
from lit_models.data.groups import can_be_held_out
from lit_models.data.names import counted, listing
from lit_models.data.sweeps import find_sweeps
from lit_models.data.timeline import Split as Split
from lit_models.data.timeline import Timeline
from lit_models.data.times import check_one_day, in_order
from lit_models.tasks import Quantity
from lit_models.tasks.quantity import numbers

VALIDATION_SHARE = 0.2
_MOST_ROWS = {5: 1_000, 3: 3_000}  # for so many folds; more rows need only a single split
_FIRST_FOLD = 0.4  # the share of the time that the earliest fold trains on
_FEWEST_BLOCKS = 8  # an interval from fewer would run from nothing to everything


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
        y = plan._targets(y)
        if times is not None:
            classes = pd.factorize(y)[0] if task == "classes" else None
            check_one_day(times, *blocks_of(classes, None if groups is None else plan.units))
        columns, column = [], None
        if groups is None:
            usable = frame.loc[:, [dtype.kind not in "Mmc" for dtype in frame.dtypes]]
            columns = frames.columns_of(usable)
            column = group_column(columns, lambda: frame, y, task)
        if column is None:
            return plan.completed(frame, y, columns=columns)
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
        self,
        frame: pd.DataFrame,
        y: Any,
        orders: Iterable[np.ndarray] = (),
        columns: Sequence[Column] = (),
    ) -> SplitPlan:
        """With the copies, and the likeness of neighbours.

        `orders` are values such as times, by which the rows may have neighbours that the table's
        own order hides. A clock among `columns` tells a rising quantity from a sorted one.
        """
        classes, y = self._classes(y), self._targets(y)
        if self.found and not self.forward and not can_be_held_out(self.units, classes):
            return self._in_stretches(classes).completed(frame, y, orders)
        copies = find_copies(frame, y if self.task == "classes" else Quantity.strata(y))
        plan = replace(self, units=linked(copies, self.units) if self.grouped_by else copies)
        if self.grouped_by and (self.forward or not self.found):
            return plan
        if self.task == "classes" or self.grouped_by or self.forward:
            return plan._with_neighbours(frame, y, orders, timed=self.forward)
        # No column names groups, but a quantity's label or its design may show them.
        if (batches := series.label_groups(frame, y)) is not None:
            units = linked(copies, batches)
            plan = replace(plan, units=units, grouped_by="groups of rows with the same label")
        blocks = plan._with_neighbours(frame, y, orders, series.follows_a_clock(columns, y))
        may_be_design = blocks.reach and not plan.grouped_by and not series.has_dates(columns)
        if may_be_design and (sweeps := find_sweeps(frame)):
            swept, units = sweeps
            return replace(
                plan, units=units, grouped_by=f"sets of rows that differ only in {swept!r}"
            )
        return blocks

    def _with_neighbours(
        self, frame: pd.DataFrame, y: np.ndarray, orders: Iterable[np.ndarray], timed: bool
    ) -> SplitPlan:
        def likeness(rows: np.ndarray) -> neighbours.Likeness:
            ordered = frame if np.array_equal(rows, np.arange(len(y))) else frame.iloc[rows]
            if self.task == "classes":
                return neighbours.likeness(ordered, y[rows])
            return series.likeness(ordered, y[rows], timed)

        # One row stands for each class of a unit, whose own rows are alike for another reason.
        first = np.unique(joint_codes(self.units, self._classes(y)), return_index=True)[1]
        if self.forward:
            position = np.asarray(self.position)
            reach, alike = likeness(first[np.argsort(position[first], kind="stable")])
            return replace(self, reach=round(reach * len(y) / len(first)), alike=alike)
        for order in chain([self.units], orders):
            start = pd.Series(order).groupby(self.units).min()
            position = start.rank(method="first", na_option="bottom").to_numpy(int)[self.units] - 1
            reach, alike = likeness(first[np.argsort(position[first], kind="stable")])
            if reach:
                reach = math.ceil(reach * len(start) / len(first))
                return replace(self, position=position, reach=reach, alike=alike)
        return self

    def for_validation(self, y: Any) -> SplitPlan:
        """The plan for choosing settings. Where classes have one group each, it parts the groups
        into stretches: that is all there is to choose by, and no score is reported from it."""
        rows = len(self.units)
        if not self.grouped_by or self.forward or self.has_group_folds(y):
            return self
        position = np.argsort(np.argsort(self.units, kind="stable"))
        return SplitPlan(np.arange(rows), position=position, reach=1, task=self.task)

    def has_group_folds(self, y: Any) -> bool:
        """Whether whole groups can be held out. One that alone has some class never is."""
        return can_be_held_out(self.units, self._classes(y)) and bool(self.folds(y, 2))

    @property
    def only_copies(self) -> bool:
        """Whether rows are independent, but for any copies."""
        return not self.grouped_by and self.position is None

    def take(self, rows: Any) -> SplitPlan:
        position = None if self.position is None else self.position[rows]
        return replace(self, units=pd.factorize(self.units[rows])[0], position=position)

    def holdout(self, y: Any, share: float = 0.3, seed: int = 0, shift: float = 0.0) -> Split:
        """Hold out about `share` of the rows.

        A class with one unit stays in training, so the held-out side is empty if all are so small.
        Contiguous blocks are the last rows, or lie earlier by the share `shift` of the table.
        """
        y = self._strata_of(y)
        if not 0 < share < 1:
            raise ValueError(f"The share to hold out must be between 0 and 1, got {share!r}.")
        if self.forward:
            return self._timeline(y).later(1 - share, 1.0)
        if self.reach:
            timeline = self._timeline(y)
            held = (timeline.progress() + shift) % 1 >= 1 - share
            lost = ~np.isin(y, y[~held])
            return timeline.apart(held & ~np.isin(self.units, self.units[lost]))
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
        y = self._strata_of(y)
        if self.forward:
            cuts = np.linspace(_FIRST_FOLD, 1, k + 1)
            splits = [self._timeline(y).later(cuts[i], cuts[i + 1]) for i in range(k)]
        elif self.reach:
            timeline = self._timeline(y)
            fold = (timeline.progress() * k).astype(int)
            splits = [timeline.apart(fold == i) for i in range(k)]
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
        for k, most_rows in _MOST_ROWS.items():
            if len(self.units) <= most_rows:
                return self.folds(y, k, seed)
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
        return self._timeline(self._classes(y)).before_gap()

    def describe(self) -> str:
        """How held-out rows are chosen, as the end of a sentence."""
        if self.forward and self.grouped_by:
            how = f"the latest rows, from {self.grouped_by} that do not train"
        elif self.forward:
            how = "the latest rows"
        elif self.grouped_by:
            how = f"whole {self.grouped_by}"
        else:
            spread = "each class" if self.task == "classes" else "across the label's range"
            how = "contiguous blocks" if self.reach else f"rows drawn at random from {spread}"
        if self.alike:
            near = f"rows up to {self.reach:,} apart"
            if self.grouped_by:
                how, near = f"{how} in contiguous blocks", "neighbouring groups"
            # A neighbour of another class cannot give a label away, and so may train.
            within = " within each class" if self.task == "classes" and not self.forward else ""
            how += f", beyond a gap{within}, since {near} are alike in {listing(self.alike, 2)}"
        copies = len(self.units) - (self.units.max() + 1)
        if copies and not self.grouped_by:
            how += f", with copies ({counted(copies, 'row')}) kept together"
        return how

    def _classes(self, y: Any) -> np.ndarray:
        """Each row's class. The rows of a quantity are all of one, so that a gap or a stretch is
        one for the whole table."""
        codes = _codes(np.ravel(np.asarray(y)), len(self.units), "y")
        return codes if self.task == "classes" else np.zeros_like(codes)

    def _targets(self, y: Any) -> np.ndarray:
        """The codes of classes, or a quantity's numbers."""
        classes = self._classes(y)
        return classes if self.task == "classes" else numbers(y)

    def _strata_of(self, y: Any) -> np.ndarray:
        """As `_classes`, but units that are drawn at random come from all of a quantity's range."""
        classes = self._classes(y)
        if self.task == "classes" or self.forward or self.reach:
            return classes
        means = pd.Series(numbers(y)).groupby(self.units).mean()
        return Quantity.strata(means.to_numpy())[means.index.get_indexer(pd.Index(self.units))]

    def _timeline(self, y: np.ndarray) -> Timeline:
        return Timeline(self.units, np.asarray(self.position), y, self.reach)

    def _strata(self, y: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        """The units, gathered by their rarest class: largest first, and equal sizes shuffled."""
        rarity = np.argsort(np.argsort(np.bincount(y), kind="stable"))[y]
        stratum = np.full(self.units.max() + 1, rarity.max())
        np.minimum.at(stratum, self.units, rarity)
        order = np.lexsort((rng.random(len(stratum)), -np.bincount(self.units), stratum))
        return np.split(order, np.flatnonzero(np.diff(stratum[order])) + 1)

    def _in_stretches(self, y: np.ndarray) -> SplitPlan:
        """With each class that is one group cut into several, so that it can be tested at all."""
        lone = pd.Series(self.units).groupby(y).transform("nunique").to_numpy() == 1
        progress = pd.Series(y).groupby(y).cumcount().to_numpy() / np.bincount(y)[y]
        stretch = np.where(lone, (progress * _FEWEST_BLOCKS).astype(int), 0)
        grouped_by = f"{self.grouped_by} (or stretches, where a class has only one)"
        return replace(
            self, units=joint_codes(self.units, stretch), grouped_by=grouped_by, found=False
        )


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
