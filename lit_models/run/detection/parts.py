"""From a detector's files to its rows: healthy ones that train, and any that test it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from lit_models import table as tables
from lit_models.data.columns import Column
from lit_models.data.copies import joint_codes
from lit_models.data.frames import frame_of
from lit_models.data.names import counted, match_names
from lit_models.data.plan import SplitPlan
from lit_models.reading import detecting
from lit_models.reading.samples import Samples
from lit_models.run import unseen
from lit_models.run.data import Data, same_column
from lit_models.run.detection import healthy
from lit_models.run.rows import Rows, joined, sentence
from lit_models.table import Table


@dataclass(frozen=True)
class Log:
    """The whole file that holds the test rows, since a row's score may depend on earlier ones."""

    rows: Rows
    numbers: np.ndarray
    """Each row's number in the file."""
    series: list[np.ndarray]
    """The places of the rows of each machine or file, in the order of time."""
    healthy: str | None
    """The class; None if the rows' health is not known."""

    @classmethod
    def of(cls, samples: Samples, rows: Rows, groups: Any, healthy: str | None) -> "Log":
        series = np.asarray(samples.parts)
        if groups is not None:
            series = joint_codes(series, pd.factorize(groups, use_na_sentinel=False)[0])
        order = np.arange(len(series))
        if rows.times is not None and not pd.isna(rows.times).any():
            order = np.asarray(SplitPlan.given(len(series), times=rows.times).position)
        places = np.lexsort((order, series))
        starts = np.flatnonzero(np.diff(series[places])) + 1
        return cls(rows, np.asarray(samples.columns[0].rows), np.split(places, starts), healthy)

    @property
    def is_healthy(self) -> np.ndarray:
        if self.healthy is None:
            return np.zeros(len(self.rows.y), bool)
        return self.rows.y == self.healthy


@dataclass(frozen=True)
class HealthyParts:
    train: Rows
    plan: SplitPlan
    """Of the training rows."""
    log: Log
    test: np.ndarray
    """The places of the test rows in the log, in order."""
    evidence: np.ndarray
    """The test rows that share a number count as one observation."""
    notes: list[str]
    """The first says which rows were taken as healthy."""
    tables: list[Table]
    digests: dict[str, Any]
    """Of the files, whichever class is healthy."""
    healthy_rows: int
    every_healthy_row: Callable[[], tuple[Rows, SplitPlan]]


def read(data: Data, named: str | None) -> tuple[Samples, str | None]:
    """The training file, and the user's label if only the test set can have it."""
    reader = partial(detecting.read_training, healthy=named)
    label = data.reading.get("label")
    try:
        return data.read(reader), None
    except ValueError as error:
        if label is None or data.test is None:
            raise
        samples = replace(data, reading=data.reading | {"label": None}).read(reader)
        if samples.label or match_names([label], samples.source.columns[:-1]):
            raise error from None
        return samples, label


def part(data: Data, named: str | None, seed: int) -> HealthyParts:
    """Everything is decided on healthy training rows, as if the faults were not there."""
    samples, test_label = read(data, named)
    if data.test is not None and samples.found == detecting.BY_CLASS:
        # Beside a test set with a label of its own, that column is a measurement after all.
        keep = [data.reading.get("keep", ()), samples.label]
        with suppress(ValueError):
            parts = part(replace(data, reading=data.reading | {"keep": keep}), named, seed)
            if parts.tables[1].label and not parts.tables[0].label:
                return parts
    class_name = healthy.in_training(samples, named)
    if data.test is not None:
        parts = _with_test_set(data, samples, class_name, named, test_label)
    else:
        parts = _held_out(data, samples, class_name, seed)
    if named is not None and not any(table.label for table in parts.tables):
        raise ValueError(f"No label with the class {named!r} was found. Name it with --label.")
    return parts


def _held_out(data: Data, samples: Samples, class_name: str, seed: int) -> HealthyParts:
    data.given_plan(samples)  # the faults, too, need their groups and times
    places = healthy.rows_of(samples, class_name)
    sound = samples.take(places)
    held = data.hold_out(sound, seed)
    found = same_column(held.named, samples)
    table = healthy.fit_table(samples, sound.take(held.train), found)
    whole, column = data.rows(table), _group_column(data, samples, found)
    groups = None if column is None else column.codes
    log = Log.of(samples, whole, groups, class_name)

    train, tested = whole.take(places[held.train]), places[held.test]
    notes = [sentence(train, whole.take(tested), held.how, len(places), "healthy rows")]
    if data.time is None:
        evidence = held.whole_plan.take(held.test).evidence()
    else:
        seen, what = unseen.seen_rows(train, whole.take(tested), held.plan, None)
        tested = tested[~seen]
        evidence = _evidence(log, tested, groups, held.plan)
        notes += unseen.left_out(seen, what)
    test, evidence = _with_the_others(log, tested, evidence, groups, held.plan)
    if others := len(test) - len(tested):
        notes.append(f"Only scored, and never trained on: the other {counted(others, 'row')}.")
    return HealthyParts(
        train,
        held.plan,
        log,
        test,
        evidence,
        [healthy.describe(samples, class_name), *notes],
        [table],
        _digests(data, samples),
        len(places),
        lambda: (whole.take(places), data.plan(sound, held.named)),
    )


def _with_test_set(
    data: Data, samples: Samples, class_name: str, named: str | None, label: str | None
) -> HealthyParts:
    assert data.test is not None
    places = healthy.rows_of(samples, class_name)
    sound = samples.take(places)
    found = data.named_groups(sound)
    plan = data.plan(sound, found)
    table = healthy.fit_table(samples, sound, same_column(found, samples))
    train = data.rows(table).take(places)

    aside = [column.name for column in (*samples.aside, found) if column is not None]
    wanted = class_name if samples.label else named
    later = detecting.read_test(
        data.test, table.expected(), aside, wanted, label, **data.test_reading
    )
    ready, tested_class = (
        Table.of(later, table.schema),
        healthy.in_test(later, samples, class_name, named),
    )
    rows = data.rows(ready)
    unseen.check_later(train.times, rows.times)

    # Only healthy rows can have been seen, so only they are compared with the training rows.
    tested = np.flatnonzero(rows.y == tested_class)
    offered = rows.take(tested)._replace(y=np.full(len(tested), class_name))
    column = _group_column(data, sound, found)
    known = unseen.find_groups(
        train, offered, plan, column, ready.aside.iloc[tested], found is not None
    )
    groups = None if known.tested is None or column is None else ready.aside[column.name].to_numpy()
    log = Log.of(later, rows, groups, tested_class)
    seen, what = unseen.seen_rows(train, offered, plan, known.shared)
    new = tested[~seen]
    test, evidence = _with_the_others(log, new, _evidence(log, new, groups, plan), groups, plan)
    if not len(test):
        raise ValueError(f"All test rows {what}, so they would measure nothing.")

    taken = healthy.describe(samples, class_name)
    if not samples.label and tested_class is not None:
        taken += f" {healthy.describe(later, tested_class)}"
    how = sentence(train, rows.take(test), "the rows of the test set", what="healthy rows")
    notes = [taken, how, *unseen.left_out(seen, what), *known.notes]
    if unused := len(samples.y) - len(places):
        notes.append(f"Not used, since --test gives the test rows: {counted(unused, 'other row')}.")
    return HealthyParts(
        train,
        plan,
        log,
        test,
        evidence,
        notes,
        [table, ready],
        _digests(data, samples) | {"test data": _digest(later, later.columns)},
        len(places) + len(tested),
        partial(joined, train, plan, offered, known.trained, known.tested),
    )


def _group_column(data: Data, samples: Samples, found: Column | None) -> Column | None:
    return found if data.group is None else samples.aside[0]


def _with_the_others(
    log: Log, sound: np.ndarray, evidence: np.ndarray, groups: Any, plan: SplitPlan
) -> tuple[np.ndarray, np.ndarray]:
    """The healthy test rows `sound` and all rows that are not known as healthy, with evidence."""
    others = np.flatnonzero(~log.is_healthy)
    theirs = evidence.max(initial=-1) + 1 + _evidence(log, others, groups, plan)
    places = np.append(sound, others)
    order = np.argsort(places)
    return places[order], np.append(evidence, theirs)[order]


def _evidence(log: Log, places: np.ndarray, groups: Any, plan: SplitPlan) -> np.ndarray:
    if not len(places):
        return np.zeros(0, int)
    units = None if groups is None else pd.factorize(groups[places], use_na_sentinel=False)[0]
    return unseen.evidence(log.rows.take(places), units, plan)


def _digests(data: Data, samples: Samples) -> dict[str, Any]:
    digest = _digest(samples, tables.informative(samples))
    options = {"group": data.group, "time": data.time, "keep": samples.keep}
    return {"data": digest, "test data": None, "dropped": list(samples.dropped), **options}


def _digest(samples: Samples, columns: list[Column]) -> str:
    frame = frame_of(columns + samples.aside).reindex(range(len(samples.y)))
    return Rows(frame, samples.y).digest()
