"""A run's rows: which train and which are kept for the test, and the features that they get."""

import hashlib
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lit_models import table as tables
from lit_models.data.columns import Column
from lit_models.data.copies import find_copies
from lit_models.data.frames import frame_of
from lit_models.data.giveaways import giveaways
from lit_models.data.names import counted, listing, locate
from lit_models.data.plan import SplitPlan
from lit_models.data.spellings import spelling_of
from lit_models.reading.files import naming
from lit_models.reading.matching import read_like
from lit_models.reading.samples import Paths, Samples, read_samples
from lit_models.table import Table


class Rows(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    groups: Any = None  # as the user gave them
    times: Any = None

    def take(self, rows: np.ndarray) -> "Rows":
        rest = (None if values is None else values[rows] for values in (self.groups, self.times))
        return Rows(self.X.iloc[rows].reset_index(drop=True), self.y[rows], *rest)

    def digest(self) -> str:
        total = hashlib.sha256(repr(list(self.X.columns)).encode())
        for part in (self.X, *(pd.Series(values) for values in self[1:] if values is not None)):
            total.update(pd.util.hash_pandas_object(part, index=False).to_numpy().tobytes())
        return total.hexdigest()[:16]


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

    def __post_init__(self) -> None:
        trained, tested = set(pd.unique(self.train.y)), set(pd.unique(self.test.y))
        if len(trained) < 2:
            raise ValueError("The training rows hold only one class. Is the file sorted by class?")
        if lacking := sorted(trained - tested):
            self.notes.append(f"Not scored, for lack of test rows: class {_names(lacking)}.")
        if lacking := sorted(tested - trained):
            self.notes.append(f"Always wrong, for lack of training rows: class {_names(lacking)}.")
        for why in dict.fromkeys(self.doubted.values()):
            names = [name for name in self.doubted if self.doubted[name] == why]
            self.notes.append(f"Perhaps a leak: {listing(names)} ({why}).")

    @classmethod
    def ready(cls, train: Rows, test: Rows) -> "Parts":
        """For rows that are parted already."""
        plan, own = (SplitPlan.find(*rows) for rows in (train, test))
        return cls(train, test, plan, own.evidence(), [_sentence(train, test, "as given")])


@dataclass(frozen=True, kw_only=True)
class Data:
    """Files, and how to part them. The fields are the options of `psotune fit`."""

    files: Paths
    reading: dict[str, Any] = field(default_factory=dict)
    """Keywords of `read_table`."""
    group: str | None = None
    time: str | None = None
    test: Paths | None = None
    test_reading: dict[str, Any] = field(default_factory=dict)
    test_size: float = 0.3

    def read(self) -> Samples:
        aside = [name for name in dict.fromkeys([self.group, self.time]) if name is not None]
        samples = read_samples(self.files, aside=aside, **self.reading)
        if len(samples.aside) != len(aside):
            raise ValueError("--group and --time each take one column.")
        return samples

    def part(self, samples: Samples, seed: int) -> Parts:
        """The split comes first, and everything else is then decided on the training rows."""
        if self.test is not None:
            return self._with_test_set(samples)
        if self.time is not None:
            return self._by_time(samples)
        plan, named = self._plan(samples)
        train, test = plan.holdout(samples.y, self.test_size, seed)
        if not len(test):
            units = "groups" if plan.grouped_by else "different rows"
            raise ValueError(f"No test rows can be held out: no class has two {units}.")
        training = samples.take(train)
        table = tables.fit_table(samples, training, named)
        whole = self.rows(table)
        first, second = whole.take(train), whole.take(test)
        notes = [_sentence(first, second, plan.describe(), len(whole.y))]
        evidence, doubted = plan.take(test).evidence(), _doubted(training, table)
        return Parts(first, second, plan.take(train), evidence, notes, doubted, [table], whole)

    def rows(self, table: Table) -> Rows:
        """With the groups and times, where the table has them."""
        source = table.source
        own = [name for name in source.columns if name not in source.added]
        given = []
        for option in (self.group, self.time):
            names = [(own + source.added)[i] for i in locate(option, own, extra=source.added)]
            given.append(
                table.aside[names[0]].to_numpy() if set(names) & set(table.aside) else None
            )
        return Rows(table.X, table.y, *given)

    def _given(self, samples: Samples) -> tuple[SplitPlan, str | None]:
        """The plan that the options make, and the name of its column of groups."""
        with naming(samples.name):
            groups = samples.aside[0].sortable() if self.group is not None else None
            times = samples.aside[-1].sortable() if self.time is not None else None
            if times is not None and pd.Series(times).dtype.kind not in "iufM":
                raise ValueError(f"column {samples.aside[-1].name!r} holds no dates or numbers.")
            name = samples.aside[0].name if self.group is not None else None
            return SplitPlan.given(len(samples.y), groups, times), name

    def _plan(self, samples: Samples) -> tuple[SplitPlan, Column | None]:
        """The plan, and the column that was found to name groups."""
        plan, name = self._given(samples)
        named = tables.group_column(samples) if name is None else None
        if named is not None:
            plan, name = replace(plan, units=named.codes + 1, grouped_by="groups"), named.name
        with naming(samples.name):
            frame = frame_of([c for c in tables.informative(samples) if c is not named])
        return plan.completed(frame.reindex(range(len(samples.y))), samples.y, name), named

    def _by_time(self, samples: Samples) -> Parts:
        given, _ = self._given(samples)
        early, late = given.holdout(samples.y, self.test_size)
        if not len(early) or not len(late):
            cause = "all rows have the same time"
            if self.group is not None:
                cause = "it needs a group with early rows, and another with later ones"
            raise ValueError(f"No test rows can be held out by time: {cause}.")
        plan, named = self._plan(samples.take(early))
        kept = plan.before_gap(samples.y[early])
        training = samples.take(early[kept])
        named = named and next(c for c in samples.columns if c.name == named.name)
        table = tables.fit_table(samples, training, named)
        whole = self.rows(table)
        train = whole.take(early[kept])
        groups = whole.groups if named is None else named.codes
        known = None if groups is None else (groups[early[kept]], groups[late])
        test, evidence, left_out = _unseen(train, whole.take(late), known, plan)
        notes = [_sentence(train, test, plan.describe(), len(whole.y)), *left_out]
        doubted = _doubted(training, table)
        return Parts(train, test, plan.take(kept), evidence, notes, doubted, [table], whole)

    def read_test(self, table: Table, aside: list[str]) -> Table:
        assert self.test is not None
        samples = read_like(self.test, table.expected(), aside, **self.test_reading)
        return Table.of(samples, table.schema)

    def _with_test_set(self, samples: Samples) -> Parts:
        plan, named = self._plan(samples)
        table = tables.fit_table(samples, groups=named)
        ready = self.read_test(table, [c.name for c in (*samples.aside, named) if c is not None])
        train, test = self.rows(table), self.rows(ready)
        known = None
        if train.groups is not None and test.groups is not None:
            known = train.groups, test.groups
        elif named is not None and named.name in ready.aside:
            known = np.asarray(named.sortable()), ready.aside[named.name].to_numpy()
        timed = train.times is not None and test.times is not None
        if timed and test.times.dtype.kind in "iufM" and test.times.min() < train.times.max():
            raise ValueError(
                "The test set begins before the training file ends, and --time never trains "
                "on a row later than a test row. Leave out --time, or those rows."
            )
        test, evidence, left_out = _unseen(train, test, known, plan)
        how = f"the rows of the test set; the search holds out {plan.describe()}"
        notes = [_sentence(train, test, how), *left_out]
        doubted = _doubted(samples, table)
        return Parts(train, test, plan, evidence, notes, doubted, [table, ready], train)


def _unseen(
    train: Rows, test: Rows, groups: tuple[np.ndarray, np.ndarray] | None, plan: SplitPlan
) -> tuple[Rows, np.ndarray, list[str]]:
    """The test rows that are new, their evidence, and a note on the others."""
    both = pd.concat([train.X, test.X], ignore_index=True)
    copies = find_copies(both, pd.factorize(np.concatenate([train.y, test.y]))[0])
    seen = np.isin(copies[len(train.y) :], copies[: len(train.y)])
    what, own = "stand in the training rows too", None
    if groups is not None:
        trained, own = (_as_text(values) for values in groups)
        seen |= np.isin(own, trained)
        what += ", or their groups do"
    if seen.all():
        raise ValueError(f"All test rows {what}, so they would measure nothing.")
    new = np.flatnonzero(~seen)
    test = test.take(new)
    times = None if test.times is None or pd.isna(test.times).any() else test.times
    tested = SplitPlan.given(len(new), None if own is None else own[new], times)
    tested = tested.completed(test.X, test.y)
    if times is not None and plan.reach > tested.reach and not tested.grouped_by:
        tested = replace(tested, reach=plan.reach)
    notes = [f"Left out of the test score: {seen.sum():,} that {what}."] if seen.any() else []
    return test, tested.evidence(), notes


def _as_text(values: np.ndarray) -> np.ndarray:
    """So that the group 7 of one file is the group "7" of another."""
    codes, levels = pd.factorize(values, use_na_sentinel=False)
    return np.array([spelling_of(level) for level in levels])[codes]


def _doubted(training: Samples, table: Table) -> dict[str, str]:
    features = set(table.features) - set(training.keep)
    return giveaways(
        [column for column in training.columns if column.name in features], training.codes
    )


def _sentence(train: Rows, test: Rows, how: str, total: int = 0) -> str:
    sentence = f"{len(train.y):,} rows train, and {len(test.y):,} are kept for the test: {how}"
    if (unused := total - len(train.y) - len(test.y)) > 0:
        sentence += f" ({counted(unused, 'row')} on neither side)"
    return f"{sentence}."


def _names(classes: list[Any]) -> str:
    return listing(map(str, classes))
