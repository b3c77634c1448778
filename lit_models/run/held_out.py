"""Testing on a condition of a table: which rows train, and how the search's folds go."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import pandas as pd

from lit_models import table as tables
from lit_models.data import neighbours
from lit_models.data.columns import Column
from lit_models.data.copies import equal_rows, joint_codes
from lit_models.data.names import counted, listing
from lit_models.data.plan import SplitPlan
from lit_models.data.timeline import Timeline
from lit_models.reading.samples import Samples
from lit_models.reading.unlabelled import UnlabelledCells
from lit_models.run import conditions, unseen
from lit_models.run.conditions import Held
from lit_models.run.rows import Rows

# The rows that may follow their copies or their group into another condition's fold.
_STRAYS = 0.1
ONE_SETTING = (
    "The interval is for more rows of the held-out condition. Another condition may be harder."
)


def check_classes(trained: np.ndarray, tested: np.ndarray, held: Held, what: str = "rows") -> None:
    """`trained` and `tested` are the classes of the two sides."""
    trained, tested = np.unique(trained), np.unique(tested)
    if not np.isin(tested, trained).any():
        raise ValueError(
            f"The {what} {held.describe()} are all that there are of class "
            f"{listing(tested.tolist())}, and no model can name a class that it has never seen. "
            f"Hold out a condition that the training {what} share classes with."
        )
    if len(trained) < 2:
        raise ValueError(
            f"Without the {what} {held.describe()}, only class {listing(trained.tolist())} is left "
            f"to train on. To learn from healthy {what} alone, give --detect."
        )


def notes(held: Held) -> list[str]:
    if not held.unknown.any():
        return [ONE_SETTING]
    rows = counted(int(held.unknown.sum()), "row")
    return [f"On neither side: {rows} with no value of {listing(held.values)}.", ONE_SETTING]


def others(samples: Samples, rows: np.ndarray, texts: Sequence[str]) -> Samples:
    """The labelled `rows`, with the unlabelled ones that are not held out either."""
    cells = samples.unlabelled
    if cells is not None:
        held, unknown = among_unlabelled(texts, samples, cells)
        cells = cells.take(~held & ~unknown)
    return replace(samples.take(rows), unlabelled=cells)


def as_test_set(samples: Samples, held: Held, aside: Sequence[str]) -> Samples:
    """The rows that are held out, as if read from a file of their own with `aside` set aside."""
    test = samples.take(np.flatnonzero(held.rows))
    columns = {column.name: column for column in test.columns + test.aside}
    return replace(test, aside=[columns[name] for name in aside], notes=[])


def among_unlabelled(
    texts: Sequence[str], samples: Samples, cells: UnlabelledCells
) -> tuple[np.ndarray, np.ndarray]:
    """Marks the rows of `cells` that are held out, and those whose condition is not known."""
    whole = {typed: cells.whole[column.name] for typed, column in samples.conditions.items()}
    try:
        held = conditions.match(texts, whole)
    except ValueError:  # the labelled rows were matched, so these cannot be read
        return np.zeros(len(cells.places), bool), np.ones(len(cells.places), bool)
    return held.rows[cells.places], held.unknown[cells.places]


def find_groups(
    train: Rows,
    test: Rows,
    plan: SplitPlan,
    column: Column | None,
    trained: np.ndarray,
    tested: np.ndarray,
    found: bool,
) -> unseen.Groups:
    """As `unseen.find_groups`. `column` has every row, and `trained` and `tested` their places."""
    if column is None:
        return unseen.Groups(None, None, None, [])
    aside = pd.DataFrame({column.name: column.take(tested).sortable()})
    groups = unseen.find_groups(train, test, plan, column.take(trained), aside, found)
    if groups.shared is not None and groups.shared.all():
        advice = f"give --drop {column.name}" if found else "leave out --group"
        raise ValueError(
            f"Every {column.name!r} of the held-out rows is among the training rows too, and no "
            f"split parts a group. To test a new condition of known groups, {advice}."
        )
    return groups


def observations(
    samples: Samples, tested: np.ndarray, groups: np.ndarray | None
) -> np.ndarray | None:
    """What an interval counts once among the `tested` rows: their `groups`, or the values of a
    held column that would have been the groups, if those are larger."""
    options = [] if groups is None else [groups]
    for column in samples.conditions.values():
        if tables.group_column(_with_candidate(samples, column)) is column:
            options.append(column.codes[tested])
    return min(options, key=lambda own: len(pd.unique(own)), default=None)


def _with_candidate(samples: Samples, column: Column) -> Samples:
    """As if `column` were not held out, and no other could name groups."""
    others = [own for own in samples.columns if own.name != column.name]
    keep = [own.name for own in others]
    useless = samples.useless | {column.name: tables.GROUPS}
    return replace(samples, columns=[*others, column], keep=keep, useless=useless, unlabelled=None)


def condition_codes(samples: Samples) -> np.ndarray:
    """Rows with the same value in each column of `--hold-out` share a number."""
    columns = [column.codes + 1 for column in samples.conditions.values()]
    return pd.factorize(reduce(joint_codes, columns))[0]


def across_conditions(plan: SplitPlan, samples: Samples) -> SplitPlan:
    """A plan whose folds hold out whole conditions, as the test does, if the rows allow one."""
    codes = condition_codes(samples)
    units = pd.Series(codes).groupby(plan.units).transform("first").to_numpy()
    classes = _classes(samples)
    if plan.forward or (units != codes).mean() > _STRAYS:
        return plan
    if plan.reach and not plan.grouped_by and _take_turns(codes, classes, plan.reach):
        return plan
    names = listing(dict.fromkeys(column.name for column in samples.conditions.values()))
    across = SplitPlan(pd.factorize(units)[0], f"conditions of {names}", task=plan.task)
    return across if across.has_group_folds(samples.targets) else plan


def _classes(samples: Samples) -> np.ndarray:
    """The rows of a quantity are all of one."""
    return samples.codes if samples.task == "classes" else np.zeros(len(samples.y), int)


def _take_turns(codes: np.ndarray, classes: np.ndarray, reach: int) -> bool:
    """Whether conditions come back so often that most rows are alike to those of another."""
    by_class = joint_codes(codes, classes)[np.argsort(classes, kind="stable")]
    comes_back = np.count_nonzero(np.diff(by_class)) > 2 * (by_class.max() + 1)
    return bool(comes_back and len(codes) < 2 * reach * np.count_nonzero(np.diff(codes)))


def beyond_gap(
    frame: pd.DataFrame, plan: SplitPlan, samples: Samples, held: Held
) -> tuple[np.ndarray, str, list[str]]:
    """A series that runs on from one condition into the next needs a gap there.

    `frame` and `plan` are of the other conditions' rows. Returns the places among those that are
    clear of the test, the end of a sentence, and notes.
    """
    train, test = np.flatnonzero(~held.rows & ~held.unknown), np.flatnonzero(held.rows)
    y = _classes(samples)
    if plan.grouped_by or not plan.reach:
        return np.arange(len(train)), "", []
    if plan.forward:
        return plan.before_gap(samples.targets[train]), ", beyond a gap", []
    rows, reach, alike = np.union1d(train, test), plan.reach, plan.alike
    take_turns = _take_turns(held.rows[rows].astype(int), y[rows], reach)
    if not take_turns:
        # What a condition shifts is no likeness of neighbours.
        first = np.unique(equal_rows(frame), return_index=True)[1]
        strata = joint_codes(condition_codes(samples)[train], y[train])
        reach, alike = neighbours.likeness(frame.iloc[first], strata[first])
    timeline = Timeline(np.arange(len(rows)), rows, y[rows], reach)
    clear, _ = timeline.apart(held.rows[rows])
    kept = np.flatnonzero(np.isin(train, rows[clear]))
    why = f"rows up to {reach:,} apart are alike in {listing(alike, 2)}"
    how = f", beyond a gap, since {why}" if len(kept) < len(train) else ""
    if not take_turns:
        return kept, how, []
    note = (
        f"The test rows lie among the training rows, too closely for a gap, and {why}. So the "
        "score may be flattered. Give --group if a column names recordings or batches."
    )
    return kept, how, [note]
