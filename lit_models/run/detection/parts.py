"""From a detector's files to its rows: healthy ones that train, and any that test it."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from lit_models.data.bookkeeping import DATES
from lit_models.data.columns import Column
from lit_models.data.copies import joint_codes
from lit_models.data.names import counted, match_names
from lit_models.data.plan import SplitPlan
from lit_models.data.sequences import SeriesColumns, find_time
from lit_models.reading import detecting
from lit_models.reading.samples import Samples
from lit_models.run import conditions, held_out, unseen
from lit_models.run.data import Data, feature_frame, same_column
from lit_models.run.detection import healthy, marks
from lit_models.run.detection.healthy import Labels
from lit_models.run.detection.kinds import Makeup
from lit_models.run.detection.log import Log
from lit_models.run.rows import Rows, joined, sentence
from lit_models.table import Table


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
    series: SeriesColumns
    """The columns of the machines and the times, which `predict` follows."""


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
    data.check_days(samples)
    classes = healthy.in_training(Labels.of(samples), named)
    if data.test is not None or data.held_out:
        parts = _with_test_set(data, samples, classes, named, test_label)
    else:
        parts = _held_out(data, samples, classes, seed)
    if named is not None and not any(table.label for table in parts.tables):
        raise ValueError(f"No label with the class {named!r} was found. Name it with --label.")
    marks.check(parts.train.X, parts.log.rows.X[parts.log.is_fault], samples)
    return parts


def _held_out(data: Data, samples: Samples, classes: list[str], seed: int) -> HealthyParts:
    data.given_plan(samples)  # the faults, too, need their groups and times
    places = healthy.rows_of(samples, classes)
    makeup = Makeup.find(data, samples.take(places))
    held = makeup.hold_out(seed)
    table = healthy.fit_table(
        samples, makeup.sound.take(held.train), same_column(held.named, samples)
    )
    whole = data.rows(table)
    column = _group_column(data, samples, same_column(held.named or makeup.named, samples))
    series = _series(data, samples, held.named, makeup.named)
    log = Log.of(samples, whole, series, classes)
    groups = None if column is None or makeup.are_kinds else column.codes
    within = makeup.within.take(held.train) if data.time is None or makeup.are_kinds else held.plan

    train, tested = whole.take(places[held.train]), places[held.test]
    notes = [sentence(train, whole.take(tested), held.how, len(places), "healthy rows")]
    if data.time is None:
        evidence = held.whole_plan.take(held.test).evidence()
    else:
        seen, what = unseen.seen_rows(train, whole.take(tested), within, None)
        tested = tested[~seen]
        evidence = _evidence(log, tested, groups, within)
        notes += unseen.left_out(seen, what)
    test, evidence = _with_the_others(log, tested, evidence, groups, within)
    if others := len(test) - len(tested):
        notes.append(f"Only scored, and never trained on: the other {counted(others, 'row')}.")
    return HealthyParts(
        train,
        held.plan,
        log,
        test,
        evidence,
        [healthy.describe(Labels.of(samples), classes), *notes, *makeup.notes],
        [table],
        _digests(data, samples),
        len(places),
        lambda: (whole.take(places), makeup.plan),
        series,
    )


def _with_test_set(
    data: Data, samples: Samples, classes: list[str], named: str | None, label: str | None
) -> HealthyParts:
    """The test set is a file, or the rows of a condition that is held out."""
    whole, held = samples, None
    if data.held_out:
        held = conditions.match(data.held_out, whole.conditions)
        samples = whole.take(np.flatnonzero(~held.rows & ~held.unknown))
    places = healthy.rows_of(samples, classes)
    makeup = Makeup.find(data, samples.take(places))
    sound, found, plan = makeup.sound, makeup.named, makeup.plan
    gap, doubts = "", list[str]()
    if held is not None:
        every = healthy.rows_of(whole, classes)
        kept, gap, doubts = held_out.beyond_gap(
            feature_frame(sound, found), makeup.within, whole.take(every), held.take(every)
        )
        places, sound, plan = places[kept], sound.take(kept), plan.take(kept)
        found = same_column(found, sound)
    table = healthy.fit_table(samples, sound, same_column(makeup.groups, samples))
    train = _as_healthy(data.rows(table).take(places))

    column = _group_column(data, sound, found)
    series = _series(data, sound, found)
    aside = [column.name for column in (*samples.aside, found) if column is not None]
    aside = list(dict.fromkeys(aside + series.names))
    if held is None:
        assert data.test is not None
        wanted = ",".join(classes) if samples.label else named
        later = detecting.read_test(
            data.test, table.expected(), aside, wanted, label, **data.test_options
        )
        tested_classes = healthy.in_test(Labels.of(later), Labels.of(samples), classes, named)
    else:
        later, tested_classes = held_out.as_test_set(whole, held, aside), classes
    ready = Table.of(later, table.schema)
    rows = data.rows(ready)
    unseen.check_later(train.times, rows.times, is_condition=held is not None)

    # Only healthy rows can have been seen, so only they are compared with the training rows.
    tested = np.flatnonzero(np.isin(rows.y, tested_classes))
    offered = _as_healthy(rows.take(tested))
    known = unseen.find_groups(
        train, offered, plan, column, ready.aside.iloc[tested], makeup.groups is not None
    )
    if makeup.are_kinds:
        known = known._replace(shared=None, notes=makeup.notes)
    elif known.shared is not None and known.shared.any() and _is_dated(offered):
        note = (
            f"{counted(known.shared.sum(), 'healthy test row')} are later rows of "
            f"{plan.grouped_by} that train. They show the false alarms of those, not of new ones."
        )
        known = known._replace(shared=None, notes=[note])
    log = Log.of(later, rows, series, tested_classes)
    groups = None
    if column is not None and known.tested is not None and not makeup.are_kinds:
        groups = ready.aside[column.name].to_numpy()
    if held is not None:
        groups = held_out.observations(whole, np.flatnonzero(held.rows), groups)
    seen, what = unseen.seen_rows(train, offered, plan, known.shared)
    new = tested[~seen]
    evidence = _evidence(log, new, groups, makeup.within)
    test, evidence = _with_the_others(log, new, evidence, groups, makeup.within)
    if not len(test):
        advice = ""
        if known.shared is not None and known.shared.any():
            advice = " If they are later rows of the same groups, give --time."
        raise ValueError(f"All test rows {what}, so they would measure nothing.{advice}")

    taken = healthy.describe(Labels.of(samples), classes)
    if held is not None:
        taken = healthy.describe(Labels.of(whole), classes)
    elif not samples.label and tested_classes:
        taken += f" {healthy.describe(Labels.of(later), tested_classes)}"
    which, option = "of the test set", "--test"
    if held is not None:
        which, option = held.describe() + gap, "--hold-out"
    how = sentence(train, rows.take(test), f"the rows {which}", what="healthy rows")
    notes = [taken, how, *unseen.left_out(seen, what), *known.notes, *doubts]
    if unused := len(samples.y) - len(makeup.sound.y):
        notes.append(
            f"Not used, since {option} gives the test rows: {counted(unused, 'other row')}."
        )
    healthy_rows = len(places) + len(tested)
    every_row = partial(joined, train, plan, offered, known.trained, known.tested)
    if held is not None:
        notes += held_out.notes(held)
        healthy_rows, every_row = len(every), partial(_all_healthy, data, whole.take(every), table)
    return HealthyParts(
        train,
        plan,
        log,
        test,
        evidence,
        notes,
        [table, ready],
        _digests(data, samples) | {"test data": _digest(later), "held out": held and held.values},
        healthy_rows,
        every_row,
        series,
    )


def _all_healthy(data: Data, sound: Samples, table: Table) -> tuple[Rows, SplitPlan]:
    """For a refit: those of the gap, and those with no condition, too."""
    return data.rows(Table.of(sound, table.schema)), Makeup.find(data, sound).plan


def _as_healthy(rows: Rows) -> Rows:
    """A copy is one whichever healthy class it has, and whatever another file calls that."""
    return rows._replace(y=np.zeros(len(rows.y), int))


def _is_dated(rows: Rows) -> bool:
    return rows.times is not None and not pd.isna(rows.times).any()


def _group_column(data: Data, samples: Samples, found: Column | None) -> Column | None:
    return found if data.group is None else samples.aside[0]


def _series(data: Data, samples: Samples, *found: Column | None) -> SeriesColumns:
    """Of the columns that were `found` to name groups, one of dates is never the machine."""
    named = next((column for column in found if column is not None and not column.is_time), None)
    machines = _group_column(data, samples, same_column(named, samples))
    clock = _time_column(data, samples, machines)
    return SeriesColumns(*(None if column is None else column.name for column in (machines, clock)))


def _time_column(data: Data, samples: Samples, groups: Column | None) -> Column | None:
    if data.time is not None:
        return samples.aside[-1]
    dates = [c for c in samples.columns if samples.useless.get(c.name) == DATES]
    machines = np.asarray(samples.parts)
    return find_time(dates, machines if groups is None else joint_codes(machines, groups.codes + 1))


def _with_the_others(
    log: Log, sound: np.ndarray, evidence: np.ndarray, groups: Any, plan: SplitPlan
) -> tuple[np.ndarray, np.ndarray]:
    """The healthy test rows `sound` and all rows that are not known as healthy, with evidence."""
    others = np.flatnonzero(~log.is_healthy)
    theirs = _evidence(log, others, groups, plan)
    if len(others) and (plan.forward or plan.reach):
        # However long a fault lasts, it has happened once.
        by_episode = pd.Series(theirs).groupby(log.episodes()[others]).transform("first")
        theirs = pd.factorize(by_episode)[0]
    theirs = theirs + evidence.max(initial=-1) + 1
    places = np.append(sound, others)
    order = np.argsort(places)
    return places[order], np.append(evidence, theirs)[order]


def _evidence(log: Log, places: np.ndarray, groups: Any, plan: SplitPlan) -> np.ndarray:
    if not len(places):
        return np.zeros(0, int)
    units = None if groups is None else pd.factorize(groups[places], use_na_sentinel=False)[0]
    return unseen.evidence(log.rows.take(places), units, plan)


def _digests(data: Data, samples: Samples) -> dict[str, Any]:
    options = {"group": data.group, "time": data.time, "keep": samples.keep}
    return {
        "data": _digest(samples),
        "test data": None,
        "dropped": list(samples.dropped),
        **options,
    }


def _digest(samples: Samples) -> str:
    """Of every column, since one that is of no use in the whole file may be so in healthy rows."""
    columns = [c for c in samples.columns + samples.aside if c.name not in samples.source.added]
    cells = pd.DataFrame({column.name: column.cells for column in columns}, copy=False)
    total = hashlib.sha256(repr(list(cells)).encode())
    for part in (cells, pd.Series(samples.y), pd.Series(samples.parts)):
        total.update(pd.util.hash_pandas_object(part, index=False).to_numpy().tobytes())
    return total.hexdigest()[:16]
