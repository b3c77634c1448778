"""From a run's files to its parts: the split first, and then the features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lit_models import table as tables
from lit_models.data import echoes
from lit_models.data.columns import Column
from lit_models.data.days import blocks_of
from lit_models.data.frames import frame_of
from lit_models.data.giveaways import giveaways
from lit_models.data.names import locate
from lit_models.data.plan import Split, SplitPlan
from lit_models.data.times import check_one_day, every_time
from lit_models.reading.files import naming
from lit_models.reading.matching import read_like
from lit_models.reading.samples import Paths, Samples, read_samples
from lit_models.run import conditions, held_out, orders, unseen
from lit_models.run.rows import Parts, Rows, joined, sentence
from lit_models.run.unlabelled import Pool, Tested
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

    def __post_init__(self) -> None:
        if self.held_out and self.test is not None:
            raise ValueError("--hold-out and --test each give the test rows. Leave one out.")

    @property
    def test_options(self) -> dict[str, Any]:
        """The keywords for reading the test set, whose files are named as the training files."""
        names = self.names or self.reading.get("names")
        return self.test_reading | ({} if names is None else {"names": names})

    def read(self, reader: Callable[..., Samples] = read_samples) -> Samples:
        aside = [name for name in dict.fromkeys([self.group, self.time]) if name is not None]
        if self.weight is not None:
            aside.append(self.weight)
        reading = self.reading | {"names": self.names or self.reading.get("names")}
        held = conditions.columns_named(self.held_out)
        samples = reader(self.files, aside=aside, conditions=held, **reading)
        if len(samples.aside) != len(aside):
            raise ValueError("--group, --time and --weight each take one column.")
        if self.weight is not None:
            with naming(samples.name):
                _check_weights(samples.aside[-1])
        return samples

    def part(self, samples: Samples, seed: int) -> Parts:
        """The split comes first, and everything else is then decided on the training rows."""
        self.check_days(samples)
        if self.test is not None:
            return self._with_test_set(samples)
        if self.held_out:
            return self._with_condition(samples)
        held = self.hold_out(samples, seed)
        training = samples.take(held.train)
        table = self._table(samples, training, held.named)
        whole = self.rows(table)
        train, test = whole.take(held.train), whole.take(held.test)
        tested, offered = held.whole_plan.take(held.test), Tested(test, held.test)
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
        parts = Parts(train, test, held.plan, evidence, notes, doubted, [table], whole, every_row)
        return self._with_unlabelled(parts, samples, held.train, offered, held.named)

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

    def check_days(self, samples: Samples) -> None:
        """Of the whole file, since a row without a label may be of another day too."""
        if (name := self._time_name(samples)) is None:
            return
        time = next(column for column in samples.aside if column.name == name)
        group = None if self.group is None else samples.aside[0]
        classes = samples.codes if samples.task == "classes" else None
        blocks = []
        if (cells := samples.unlabelled) is not None:
            labelled = cells.rows.get_indexer(time.rows)
            if classes is not None:
                classes = np.full(len(cells.rows), -1)
                classes[labelled] = samples.codes
            blocks.append(np.isin(np.arange(len(cells.rows)), labelled).astype(int))
            time = cells.whole[name]
            group = None if group is None else cells.whole[group.name]
        blocks += blocks_of(classes, None if group is None else group.codes)
        with naming(samples.name):
            check_one_day(time, *blocks)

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
        frame = feature_frame(samples, named)
        plan = plan.completed(frame, samples.targets, orders.other_orders(samples), samples.columns)
        return orders.with_unlabelled(plan, samples, self._time_name(samples))

    def _group(self, samples: Samples, named: Column | None) -> Column | None:
        return named if self.group is None else samples.aside[0]

    def _time_name(self, samples: Samples) -> str | None:
        if self.time is None:
            return None
        return samples.aside[-1 if self.weight is None else -2].name

    def _earlier(self, samples: Samples, rows: np.ndarray) -> Samples:
        """Those labelled rows, and the rows without a label that are no later."""
        cells, time = samples.unlabelled, self._time_name(samples)
        if cells is not None and time is not None:
            times = cells.times(time)
            last = times.iloc[cells.labelled[rows]].max()
            cells = cells.take((times.iloc[cells.places] <= last).to_numpy())
        return replace(samples.take(rows), unlabelled=cells)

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
        named = same_column(self.named_groups(self._earlier(samples, early)), samples)
        if named is not None:
            given = given.with_groups(named)
            early, late = hold_out(given)
        earlier = self._earlier(samples, early)
        plan = self.plan(earlier, same_column(named, earlier))
        kept = plan.before_gap(earlier.targets)
        return HeldOut(early[kept], late, plan.take(kept), plan.describe(), named, given)

    def read_test(self, table: Table, aside: list[str]) -> Table:
        assert self.test is not None
        samples = read_like(self.test, table.expected(), aside, **self.test_options)
        return Table.of(samples, table.schema)

    def _with_test_set(self, samples: Samples) -> Parts:
        named = self.named_groups(samples)
        plan = self.plan(samples, named)
        table = self._table(samples, samples, named)
        ready = self.read_test(table, [c.name for c in (*samples.aside, named) if c is not None])
        train, test = self.rows(table), self.rows(ready)
        unseen.check_later(train.times, test.times)
        column = self._group(samples, named)
        groups = unseen.find_groups(train, test, plan, column, ready.aside, named is not None)
        every_row = partial(joined, train, plan, test, groups.trained, groups.tested)
        offered = Tested(test, groups=groups.tested)
        test, evidence, left_out = unseen.new_rows(train, test, groups.tested, plan, groups.shared)
        how = f"the rows of the test set; the search holds out {plan.describe()}"
        notes = [sentence(train, test, how), *left_out, *groups.notes]
        doubted, read = _doubted(samples, table), [table, ready]
        parts = Parts(train, test, plan, evidence, notes, doubted, read, train, every_row)
        return self._with_unlabelled(parts, samples, np.arange(len(train.y)), offered, named)

    def _with_condition(self, samples: Samples) -> Parts:
        """As with a test set, only the other rows show what is alike."""
        self.given_plan(samples)  # the test rows, too, need their groups and times
        held = conditions.match(self.held_out, samples.conditions)
        places, tested = np.flatnonzero(~held.rows & ~held.unknown), np.flatnonzero(held.rows)
        if samples.task == "classes":
            held_out.check_classes(samples.y[places], samples.y[tested], held)
        training = held_out.others(samples, places, self.held_out)
        found = self.named_groups(training)
        plan, named = self.plan(training, found), same_column(found, samples)
        kept, gap, doubts = held_out.beyond_gap(feature_frame(training, found), plan, samples, held)
        if len(kept) < len(places):
            places, plan, training = places[kept], plan.take(kept), training.take(kept)

        table = self._table(samples, training, named)
        whole = self.rows(table)
        train, offered = whole.take(places), whole.take(tested)
        unseen.check_later(train.times, offered.times, is_condition=True)
        groups = held_out.find_groups(
            train, offered, plan, self._group(samples, named), places, tested, named is not None
        )
        counted = held_out.observations(samples, tested, groups.tested)
        test, evidence, left_out = unseen.new_rows(train, offered, counted, plan, groups.shared)
        # Rows that are too few to show the need for a gap do not show that there is none.
        is_sparse = len(table.unlabelled) > len(table.y)
        neighbours = plan if gap or doubts or is_sparse else None
        plan = held_out.across_conditions(plan, training)
        how = f"the rows {held.describe()}{gap}; the search holds out {plan.describe()}"
        notes = [sentence(train, test, how, len(whole.y)), *left_out, *groups.notes, *doubts]
        notes += held_out.notes(held)

        def every_row() -> tuple[Rows, SplitPlan]:
            return whole, held_out.across_conditions(self.plan(samples, named), samples)

        doubted = _doubted(training, table)
        parts = Parts(train, test, plan, evidence, notes, doubted, [table], whole, every_row)
        parts.held_out = held.values
        tested_rows = Tested(offered, tested, groups.tested, neighbours)
        return self._with_unlabelled(parts, samples, places, tested_rows, named)

    def _with_unlabelled(
        self, parts: Parts, samples: Samples, train: np.ndarray, test: Tested, named: Column | None
    ) -> Parts:
        """`train` has the places of the training rows among the `samples`."""
        table, group = parts.tables[0], self._group(samples, named)
        if table.unlabelled_cells is None:
            return parts
        pool = Pool(
            table.unlabelled,
            table.unlabelled_cells,
            samples,
            None if group is None else group.name,
            self._time_name(samples),
            self.held_out,
        )
        parts.unlabelled, notes = pool.for_training(train, parts.plan, test, parts.train.X)
        parts.every_unlabelled = pool.for_refit
        parts.notes += notes
        return parts


def feature_frame(samples: Samples, named: Column | None) -> pd.DataFrame:
    """The columns that may be features, less that which was found to name groups."""
    with naming(samples.name):
        frame = frame_of([c for c in tables.informative(samples) if c is not named])
    return frame.reindex(range(len(samples.y)))  # in case no column is left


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


def _doubted(training: Samples, table: Table) -> dict[str, str]:
    features = set(table.features) - set(training.keep)
    columns = [column for column in training.columns if column.name in features]
    find = giveaways if training.task == "classes" else echoes.giveaways
    return find(columns, training.targets)
