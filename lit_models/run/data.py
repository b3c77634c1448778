"""From a run's files to its parts: the split first, and then the features."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lit_models import table as tables
from lit_models.data import echoes
from lit_models.data.bookkeeping import DATES, ROW_NUMBERS
from lit_models.data.columns import Column
from lit_models.data.frames import frame_of
from lit_models.data.giveaways import giveaways
from lit_models.data.names import locate
from lit_models.data.plan import Split, SplitPlan
from lit_models.data.times import every_time
from lit_models.reading.files import naming
from lit_models.reading.matching import read_like
from lit_models.reading.samples import Paths, Samples, read_samples
from lit_models.run import unseen
from lit_models.run.rows import Parts, Rows, joined, sentence
from lit_models.table import Table


class HeldOut(NamedTuple):
    """The places of a file's training rows and test rows."""

    train: np.ndarray
    test: np.ndarray
    plan: SplitPlan
    """Of the training rows."""
    how: str
    named: Column | None
    """The column that was found to name groups."""
    whole_plan: SplitPlan
    """Of all the rows. With times, it knows only those and the groups."""


@dataclass(frozen=True, kw_only=True)
class Data:
    """Files, and how to part them. The fields are the options of `psotune fit`."""

    files: Paths
    reading: dict[str, Any] = field(default_factory=dict)
    """Keywords of `read_table`."""
    group: str | None = None
    time: str | None = None
    weight: str | None = None
    test: Paths | None = None
    test_reading: dict[str, Any] = field(default_factory=dict)
    test_size: float = 0.3
    names: str | None = None
    """The pattern of the files' names."""
    window: int | None = None
    """The samples of a window, if the files are recordings."""
    held_out: Sequence[str] = ()
    """Each "COLUMN=VALUE" of `--hold-out`."""

    def read(self, reader: Callable[..., Samples] = read_samples) -> Samples:
        aside = [name for name in dict.fromkeys([self.group, self.time]) if name is not None]
        if self.weight is not None:
            aside.append(self.weight)
        samples = reader(self.files, aside=aside, **self.reading)
        if len(samples.aside) != len(aside):
            raise ValueError("--group, --time and --weight each take one column.")
        if self.weight is not None:
            with naming(samples.name):
                _check_weights(samples.aside[-1])
        return samples

    def part(self, samples: Samples, seed: int) -> Parts:
        """The split comes first, and everything else is then decided on the training rows."""
        if self.test is not None:
            return self._with_test_set(samples)
        held = self.hold_out(samples, seed)
        training = samples.take(held.train)
        table = self._table(samples, training, held.named)
        whole = self.rows(table)
        train, test = whole.take(held.train), whole.take(held.test)
        tested = held.whole_plan.take(held.test)
        left_out: list[str] = []
        if self.time is None:
            evidence = tested.evidence()
        else:
            groups = tested.units if tested.grouped_by else None
            test, evidence, left_out = unseen.new_rows(train, test, groups, held.plan)
        notes = [sentence(train, test, held.how, len(whole.y)), *left_out]

        def every_row() -> tuple[Rows, SplitPlan]:
            return whole, self.plan(samples, held.named)

        doubted = _doubted(training, table)
        return Parts(train, test, held.plan, evidence, notes, doubted, [table], whole, every_row)

    def hold_out(self, samples: Samples, seed: int) -> HeldOut:
        if self.time is not None:
            return self._by_time(samples)
        named = self.named_groups(samples)
        plan = self.plan(samples, named)
        train, test = plan.holdout(samples.targets, self.test_size, seed)
        if not len(test):
            units = "groups" if plan.grouped_by else "different rows"
            lack = "no class has" if samples.task == "classes" else "there are not"
            raise ValueError(f"No test rows can be held out: {lack} two {units}.")
        return HeldOut(train, test, plan.take(train), plan.describe(), named, plan)

    def rows(self, table: Table) -> Rows:
        """With the groups, times and weights, where the table has them."""
        source = table.source
        own = [name for name in source.columns if name not in source.added]
        given = []
        for option in (self.group, self.time, self.weight):
            names = [(own + source.added)[i] for i in locate(option, own, extra=source.added)]
            given.append(
                table.aside[names[0]].to_numpy() if set(names) & set(table.aside) else None
            )
        return Rows(table.X, table.y, *given)

    def given_plan(self, samples: Samples) -> SplitPlan:
        """The plan that the options make."""
        with naming(samples.name):
            named = samples.aside if self.weight is None else samples.aside[:-1]
            for column in named:
                if (gaps := column.codes < 0).any():
                    row = column.rows[gaps.argmax()]
                    raise ValueError(f"column {column.name!r} has no value in row {row}.")
            times = every_time(named[-1]) if self.time is not None else None
            plan = SplitPlan.given(len(samples.y), times=times, task=samples.task)
        return plan if self.group is None else plan.with_groups(samples.aside[0], found=False)

    def named_groups(self, samples: Samples) -> Column | None:
        """The column that names groups, unless the user has given one."""
        return tables.group_column(samples) if self.group is None else None

    def _table(self, samples: Samples, training: Samples, named: Column | None) -> Table:
        given = None if self.group is None else samples.aside[0]
        return tables.fit_table(samples, training, named, given)

    def plan(self, samples: Samples, named: Column | None) -> SplitPlan:
        plan = self.given_plan(samples)
        plan = plan if named is None else plan.with_groups(named)
        with naming(samples.name):
            frame = frame_of([c for c in tables.informative(samples) if c is not named])
        frame = frame.reindex(range(len(samples.y)))  # in case no column is left
        return plan.completed(frame, samples.targets, _other_orders(samples), samples.columns)

    def _by_time(self, samples: Samples) -> HeldOut:
        def hold_out(plan: SplitPlan) -> Split:
            early, late = plan.holdout(samples.targets, self.test_size)
            if not len(early) or not len(late):
                cause = "too many rows have the same time"
                if plan.grouped_by:
                    cause = f"of the {plan.grouped_by}, one must have early rows and another late"
                raise ValueError(f"No test rows can be held out by time: {cause}.")
            return early, late

        given = self.given_plan(samples)
        early, late = hold_out(given)
        # Only the early rows may show which column names groups.
        named = same_column(self.named_groups(samples.take(early)), samples)
        if named is not None:
            given = given.with_groups(named)
            early, late = hold_out(given)
        earlier = samples.take(early)
        plan = self.plan(earlier, same_column(named, earlier))
        kept = plan.before_gap(earlier.targets)
        return HeldOut(early[kept], late, plan.take(kept), plan.describe(), named, given)

    def read_test(self, table: Table, aside: list[str]) -> Table:
        assert self.test is not None
        samples = read_like(self.test, table.expected(), aside, **self.test_reading)
        return Table.of(samples, table.schema)

    def _with_test_set(self, samples: Samples) -> Parts:
        named = self.named_groups(samples)
        plan = self.plan(samples, named)
        table = self._table(samples, samples, named)
        ready = self.read_test(table, [c.name for c in (*samples.aside, named) if c is not None])
        train, test = self.rows(table), self.rows(ready)
        unseen.check_later(train.times, test.times)
        column = samples.aside[0] if self.group is not None else named
        groups = unseen.find_groups(train, test, plan, column, ready.aside, named is not None)
        every_row = partial(joined, train, plan, test, groups.trained, groups.tested)
        test, evidence, left_out = unseen.new_rows(train, test, groups.tested, plan, groups.shared)
        how = f"the rows of the test set; the search holds out {plan.describe()}"
        notes = [sentence(train, test, how), *left_out, *groups.notes]
        doubted, read = _doubted(samples, table), [table, ready]
        return Parts(train, test, plan, evidence, notes, doubted, read, train, every_row)


def _check_weights(column: Column) -> None:
    wrong = ~(column.numbers >= 0)  # gaps and words too
    if wrong.any():
        raise ValueError(
            f"the weight {column.name!r} must be a number from 0 up in every row, but is not in "
            f"row {column.rows[wrong.argmax()]}."
        )


def same_column(column: Column | None, samples: Samples) -> Column | None:
    """The column of that name in other samples of the same file."""
    return None if column is None else next(c for c in samples.columns if c.name == column.name)


def _other_orders(samples: Samples) -> Iterator[np.ndarray]:
    """The times and row numbers of a table that has been shuffled or sorted since."""
    for column in samples.columns:
        if samples.useless.get(column.name) in (DATES, ROW_NUMBERS):
            with suppress(ValueError):  # dates that are unclear give no order
                if not pd.Series(column.sample.sortable()).dropna().is_monotonic_increasing:
                    yield np.asarray(column.sortable())


def _doubted(training: Samples, table: Table) -> dict[str, str]:
    features = set(table.features) - set(training.keep)
    columns = [column for column in training.columns if column.name in features]
    find = giveaways if training.task == "classes" else echoes.giveaways
    return find(columns, training.targets)
