"""From a run's files to its parts: the split first, and then the features."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from lit_models import table as tables
from lit_models.data import echoes
from lit_models.data.bookkeeping import DATES, ROW_NUMBERS
from lit_models.data.columns import Column
from lit_models.data.copies import find_copies
from lit_models.data.frames import frame_of
from lit_models.data.giveaways import giveaways
from lit_models.data.groups import are_other_groups
from lit_models.data.names import locate
from lit_models.data.plan import Split, SplitPlan
from lit_models.data.spellings import spelling_of
from lit_models.data.times import in_order
from lit_models.reading.files import naming
from lit_models.reading.matching import read_like
from lit_models.reading.samples import Paths, Samples, read_samples
from lit_models.run.rows import Parts, Rows, sentence
from lit_models.table import Table
from lit_models.tasks import TASKS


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

    def read(self) -> Samples:
        aside = [name for name in dict.fromkeys([self.group, self.time]) if name is not None]
        if self.weight is not None:
            aside.append(self.weight)
        samples = read_samples(self.files, aside=aside, **self.reading)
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
        if self.time is not None:
            return self._by_time(samples)
        named = self._named(samples)
        plan = self._plan(samples, named)
        train, test = plan.holdout(samples.targets, self.test_size, seed)
        if not len(test):
            units = "groups" if plan.grouped_by else "different rows"
            lack = "no class has" if samples.task == "classes" else "there are not"
            raise ValueError(f"No test rows can be held out: {lack} two {units}.")
        training = samples.take(train)
        table = self._table(samples, training, named)
        whole = self.rows(table)
        first, second = whole.take(train), whole.take(test)
        notes = [sentence(first, second, plan.describe(), len(whole.y))]
        evidence, doubted = plan.take(test).evidence(), _doubted(training, table)
        return Parts(first, second, plan.take(train), evidence, notes, doubted, [table], whole)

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

    def _given(self, samples: Samples) -> SplitPlan:
        """The plan that the options make."""
        with naming(samples.name):
            named = samples.aside if self.weight is None else samples.aside[:-1]
            for column in named:
                if (gaps := column.codes < 0).any():
                    row = column.rows[gaps.argmax()]
                    raise ValueError(f"column {column.name!r} has no value in row {row}.")
            times = named[-1].sortable() if self.time is not None else None
            plan = SplitPlan.given(len(samples.y), times=times, task=samples.task)
        return plan if self.group is None else plan.with_groups(samples.aside[0], found=False)

    def _named(self, samples: Samples) -> Column | None:
        """The column that names groups, unless the user has given one."""
        return tables.group_column(samples) if self.group is None else None

    def _table(self, samples: Samples, training: Samples, named: Column | None) -> Table:
        given = None if self.group is None else samples.aside[0]
        return tables.fit_table(samples, training, named, given)

    def _plan(self, samples: Samples, named: Column | None) -> SplitPlan:
        plan = self._given(samples)
        plan = plan if named is None else plan.with_groups(named)
        with naming(samples.name):
            frame = frame_of([c for c in tables.informative(samples) if c is not named])
        frame = frame.reindex(range(len(samples.y)))  # in case no column is left
        return plan.completed(frame, samples.targets, _other_orders(samples), samples.columns)

    def _by_time(self, samples: Samples) -> Parts:
        def hold_out(plan: SplitPlan) -> Split:
            early, late = plan.holdout(samples.targets, self.test_size)
            if not len(early) or not len(late):
                cause = "too many rows have the same time"
                if plan.grouped_by:
                    cause = f"of the {plan.grouped_by}, one must have early rows and another late"
                raise ValueError(f"No test rows can be held out by time: {cause}.")
            return early, late

        given = self._given(samples)
        early, late = hold_out(given)
        # Only the early rows may show which column names groups.
        named = _same_column(self._named(samples.take(early)), samples)
        if named is not None:
            given = given.with_groups(named)
            early, late = hold_out(given)
        earlier = samples.take(early)
        plan = self._plan(earlier, _same_column(named, earlier))
        kept = plan.before_gap(earlier.targets)
        training = earlier.take(kept)
        table = self._table(samples, training, named)
        whole = self.rows(table)
        train, test = whole.take(early[kept]), whole.take(late)
        groups = given.units[late] if given.grouped_by else None
        test, evidence, left_out = _unseen(train, test, groups, plan)
        notes = [sentence(train, test, plan.describe(), len(whole.y)), *left_out]
        doubted = _doubted(training, table)
        return Parts(train, test, plan.take(kept), evidence, notes, doubted, [table], whole)

    def read_test(self, table: Table, aside: list[str]) -> Table:
        assert self.test is not None
        samples = read_like(self.test, table.expected(), aside, **self.test_reading)
        return Table.of(samples, table.schema)

    def _with_test_set(self, samples: Samples) -> Parts:
        named = self._named(samples)
        plan = self._plan(samples, named)
        table = self._table(samples, samples, named)
        ready = self.read_test(table, [c.name for c in (*samples.aside, named) if c is not None])
        train, test = self.rows(table), self.rows(ready)
        if train.times is not None and test.times is not None:
            _check_later(train.times, test.times)

        column = samples.aside[0] if self.group is not None else named
        groups, shared, notes = None, None, []
        if column is not None and column.name not in ready.aside:
            notes.append(
                f"The test set has no column {column.name!r}, so its rows may come from groups "
                "that train. If they do, the score is flattered."
            )
        elif column is not None:
            trained, groups = _as_text(column.sortable()), _as_text(ready.aside[column.name])
            both = pd.concat([train.X, test.X], ignore_index=True)
            shared, strata = np.isin(groups, trained), _strata(train, test, plan)
            if (
                named is not None
                and shared.any()
                and are_other_groups(both, strata, trained, groups)
            ):
                shared = None
                notes.append(
                    f"The test set has the same values of {column.name!r}, but other readings, so "
                    "they count as other groups. Give --group if they are the same."
                )
        test, evidence, left_out = _unseen(train, test, groups, plan, shared)
        how = f"the rows of the test set; the search holds out {plan.describe()}"
        notes = [sentence(train, test, how), *left_out, *notes]
        doubted = _doubted(samples, table)
        return Parts(train, test, plan, evidence, notes, doubted, [table, ready], train)


def _check_weights(column: Column) -> None:
    wrong = ~(column.numbers >= 0)  # gaps and words too
    if wrong.any():
        raise ValueError(
            f"the weight {column.name!r} must be a number from 0 up in every row, but is not in "
            f"row {column.rows[wrong.argmax()]}."
        )


def _same_column(column: Column | None, samples: Samples) -> Column | None:
    """The column of that name in other samples of the same file."""
    return None if column is None else next(c for c in samples.columns if c.name == column.name)


def _other_orders(samples: Samples) -> Iterator[np.ndarray]:
    """The times and row numbers of a table that has been shuffled or sorted since."""
    for column in samples.columns:
        if samples.useless.get(column.name) in (DATES, ROW_NUMBERS):
            with suppress(ValueError):  # dates that are unclear give no order
                if not pd.Series(column.sample.sortable()).dropna().is_monotonic_increasing:
                    yield np.asarray(column.sortable())


def _check_later(trained: np.ndarray, tested: np.ndarray) -> None:
    tested = tested[~pd.isna(tested)]
    if not len(tested):
        return
    kinds = {pd.Series(times).dtype.kind for times in (trained, tested)}
    if len(kinds) > 1 and not kinds <= set("iuf"):
        raise ValueError("The test set's times must be of the same kind as the training file's.")
    times = in_order(np.concatenate([trained, tested]))
    if times.iloc[len(trained) :].min() < times.iloc[: len(trained)].max():
        raise ValueError(
            "The test set begins before the training file ends, and --time never trains "
            "on a row later than a test row. Leave out --time, or those rows."
        )


def _unseen(
    train: Rows,
    test: Rows,
    groups: np.ndarray | None,
    plan: SplitPlan,
    shared: np.ndarray | None = None,
) -> tuple[Rows, np.ndarray, list[str]]:
    """The test rows that are new, their evidence, and a note on the others.

    `groups` are those of the test rows, and `shared` marks the rows whose group also trains.
    """
    both = pd.concat([train.X, test.X], ignore_index=True)
    copies = find_copies(both, _strata(train, test, plan))
    seen = np.isin(copies[len(train.y) :], copies[: len(train.y)])
    what = "stand in the training rows too"
    if shared is not None:
        seen |= shared
        what += f", or their {plan.grouped_by} do"
    if seen.all():
        raise ValueError(f"All test rows {what}, so they would measure nothing.")
    new = np.flatnonzero(~seen)
    test = test.take(new)
    times = None if test.times is None or pd.isna(test.times).any() else test.times
    tested = SplitPlan.given(len(new), None if groups is None else groups[new], times, plan.task)
    tested = tested.completed(test.X, test.y)
    if times is not None and plan.reach > tested.reach and not tested.grouped_by:
        tested = replace(tested, reach=plan.reach)
    notes = [f"Left out of the test score: {seen.sum():,} that {what}."] if seen.any() else []
    return test, tested.evidence(), notes


def _strata(train: Rows, test: Rows, plan: SplitPlan) -> np.ndarray:
    """A number for the class, or for the band of a quantity, of the rows of both."""
    return TASKS[plan.task].strata(np.concatenate([train.y, test.y]))


def _as_text(values: Any) -> np.ndarray:
    """So that the group 7 of one file is the group "7" of another."""
    codes, levels = pd.factorize(values, use_na_sentinel=False)
    return np.array([spelling_of(level) for level in levels])[codes]


def _doubted(training: Samples, table: Table) -> dict[str, str]:
    features = set(table.features) - set(training.keep)
    columns = [column for column in training.columns if column.name in features]
    find = giveaways if training.task == "classes" else echoes.giveaways
    return find(columns, training.targets)
