"""Kinds of healthy rows, such as modes or a plant's few machines, and groups, such as batches.

New rows will be of the same kinds, so every kind must train. They will come from new groups, so
those are held out whole. This is decided once, on all the healthy rows.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from lit_models import table as tables
from lit_models.data import names
from lit_models.data.bookkeeping import DATES, holds_file_names
from lit_models.data.columns import Column
from lit_models.data.frames import frame_of
from lit_models.data.groups import FEW_KINDS, find_machines
from lit_models.data.modes import find_modes
from lit_models.data.plan import SplitPlan
from lit_models.reading.samples import FILES, Samples
from lit_models.run.data import Data, HeldOut

_LEAST_TRAINED = 0.5  # of a kind's due share, where the latest rows are held out


@dataclass(frozen=True, eq=False)
class Makeup:
    """What a file's healthy rows are made up of."""

    data: Data
    sound: Samples
    column: Column | None
    """That which was found to name kinds or groups, or one made of the classes or the modes."""
    are_kinds: bool

    @classmethod
    def find(cls, data: Data, sound: Samples) -> "Makeup":
        column = data.named_groups(_as_one_class(sound))
        if data.group is None and (column is None or column.is_time):
            column = _machines(sound) or column
        if column is not None:
            return cls(data, sound, column, _names_kinds(column, sound))
        if data.group is not None:
            return cls(data, sound, None, False)
        kinds = None
        if 1 < len(sound.levels) <= FEW_KINDS:
            kinds = sound.codes
        elif data.time is None:  # with it, a last level that no column names is a change to report
            kinds = find_modes(tables.informative(sound))
        if kinds is None:
            return cls(data, sound, None, False)
        return cls(data, sound, Column("kind", kinds, np.arange(len(kinds)), "."), True)

    @property
    def named(self) -> Column | None:
        """The `column`, if it is one of the file's."""
        return self.column if self.column in self.sound.columns else None

    @property
    def groups(self) -> Column | None:
        """The `column`, if it names groups, and so is no feature."""
        return None if self.are_kinds else self.column

    @property
    def notes(self) -> list[str]:
        if not self.are_kinds or (self.named is None and len(self.sound.levels) > 1):
            return []
        if self.named is None:
            starts = self.sound.columns[0].rows[1:][np.diff(self._strata) != 0]
            return [
                f"The readings jump to another level in row {names.listing(starts.tolist())}. Each "
                "level was taken as a healthy mode, and trains. If one is a fault, label its rows."
            ]
        return [
            f"The {len(self.named.counts)} values of {self.named.name!r} were taken as kinds that "
            "new rows will share, so each of them trains. If new rows will have others, give "
            f"--group {self.named.name}."
        ]

    @cached_property
    def plan(self) -> SplitPlan:
        """Of all the healthy rows, for the detector, which takes a few found groups for kinds."""
        if self.are_kinds:
            return self.data.plan(_as_one_class(self.sound), self.column)
        return replace(self.data.plan(self.sound, self.column), found=False)

    @cached_property
    def within(self) -> SplitPlan:
        """As `plan`, but it tells how rows depend on each other once their kind is allowed for."""
        # Loaded here because it needs scikit-learn, and `inspect` does not.
        from lit_models.novelty.order import is_sorted_by_kind

        if self.are_kinds:
            by_kind = replace(self.sound, codes=self._strata, levels=np.unique(self._strata))
            return self.data.plan(by_kind, None)
        if is_sorted_by_kind(frame_of(tables.informative(self.sound)), self.plan):
            return replace(self.plan, position=None, reach=0, alike=())
        return self.plan

    def hold_out(self, seed: int) -> HeldOut:
        if self.data.time is not None and not self.are_kinds:
            held = self.data.hold_out(self.sound, seed)
            return held._replace(plan=replace(held.plan, found=False))
        strata, plan = self._strata, self.within
        how = plan.describe()
        train, test = plan.holdout(strata, self.data.test_size, seed)
        sizes = np.bincount(strata)
        trained = np.bincount(strata[train], minlength=len(sizes)) / sizes
        if plan.forward and trained.min() < _LEAST_TRAINED * (1 - self.data.test_size):
            blocks = replace(plan, forward=False, reach=max(plan.reach, 1))
            train, test = blocks.holdout(strata, self.data.test_size)
            how = how.replace("the latest rows", "the latest rows of each kind")
        if not len(test):
            units = "groups" if plan.grouped_by else "different rows"
            raise ValueError(f"No healthy test rows can be held out: there are not two {units}.")
        if self.are_kinds:
            how = how.replace("each class", "each kind")
        return HeldOut(train, test, self.plan.take(train), how, self.groups, plan)

    @cached_property
    def _strata(self) -> np.ndarray:
        if self.column is None or not self.are_kinds:
            return self.sound.codes
        return pd.factorize(self.column.codes)[0]


def _machines(sound: Samples) -> Column | None:
    """Of a file for which no groups were given, so that only its times can stand aside."""
    free = [column for column in sound.columns if column.name not in sound.keep]
    dates = [column for column in sound.columns if sound.useless.get(column.name) == DATES]
    return find_machines(free, [*sound.aside, *dates])


def _names_kinds(column: Column, sound: Samples) -> bool:
    """Batches, runs and days are groups however few they are, since they will not come again."""
    if len(pd.unique(column.codes)) > FEW_KINDS or column.is_time:
        return False
    if sound.useless.get(column.name) == FILES or holds_file_names(column):
        return True
    lasting = any(kind.search(column.words) for kind in (names.PLACE, names.MACHINE, names.MODE))
    passing = any(kind.search(column.words) for kind in (names.SOURCE, names.DATE, names.CALENDAR))
    return lasting or not passing


def _as_one_class(sound: Samples) -> Samples:
    return replace(sound, codes=np.zeros(len(sound.codes), int), levels=sound.levels[:1])
