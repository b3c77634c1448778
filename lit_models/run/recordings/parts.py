"""From a search's recordings to its parts: the split, then the family, and then the features."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from lit_models.data.names import counted
from lit_models.data.plan import SplitPlan
from lit_models.data.schema import Schema
from lit_models.report.wording import Wording
from lit_models.run.data import Data
from lit_models.run.recordings import split, tables
from lit_models.run.recordings.pieces import Piece, count_windows
from lit_models.run.recordings.stock import Stock, read_test
from lit_models.run.recordings.tables import WindowRows, WindowTable
from lit_models.run.recordings.units import Units
from lit_models.run.recordings.windows import (
    ENOUGH,
    MOST_CELLS,
    Windows,
    most_overlap,
    most_windows,
)
from lit_models.run.rows import Parts, Rows, Unlabelled
from lit_models.signals.families import candidates
from lit_models.signals.windowing import Windowing
from lit_models.table import Table
from lit_models.utils import imports

# Every family is computed on so many cells of signal at most, but on so many windows of a class.
_COMPARED_CELLS, _FEWEST_COMPARED = 1 << 23, 20


@dataclass(frozen=True, eq=False)
class Windowed:
    """What a run on recordings knows beyond its rows, whether it searches or detects."""

    windowing: Windowing
    train: Windows
    test: Windows
    cautions: list[str]
    identity: dict[str, Any]
    """What tells this run's data from another's."""
    every_row: Callable[[], tuple[Rows, SplitPlan]]
    """For a refit."""
    wording: Wording


def part(data: Data, stock: Stock, seed: int) -> tuple[Parts, Windowed]:
    task, labelled = stock.read.task, labelled_pieces(stock)
    stock.check_placed(labelled, data)
    if data.test is None:
        ready, sides = None, split.hold_out(stock, labelled, data, seed)
    else:
        ready = read_test(data, stock)
        sides = split.with_test_set(stock, labelled, labelled_pieces(ready))
    if task == "classes" and len({piece.stratum for piece in sides.train}) < 2:
        raise ValueError(
            f"The training recordings hold only one class, {sides.train[0].stratum!r}. To learn "
            "from healthy recordings alone, give --detect."
        )
    conditions = tables.condition_names(labelled, sides.conditions)
    units = Units.for_folds(stock, sides.train, conditions)
    windowing, on_family = _choose_family(stock, units, seed)
    overlap = most_overlap(windowing.length)
    train, plan = tables.training_rows(units, windowing, task, overlap)
    test, evidence = tables.tested_rows(sides, windowing, task)

    classes = stock.classes + (ready.classes if ready else [])
    train_rows, test_rows = train.rows(classes), test.rows(classes)
    schema = Schema.fit(train.X)
    read: list[Table] = [WindowTable.of_windows(stock, train_rows, schema)]
    notes = [tables.sentence(train, test, sides), *sides.notes, *stock.notes]
    if ready is not None:
        read.append(WindowTable.of_windows(ready, test_rows, schema))
        notes += ready.notes + _on_unscored(ready)
    notes += [*train.notes, *test.notes, on_family]

    spare = [piece for piece in stock.pieces if not piece.is_labelled]
    dated = [piece for piece in spare if data.time is None or piece.stretch.times]
    allowed = sides.clear_of_test([piece for piece in dated if not stock.lacks_group(piece)])
    if allowed:
        notes += _spare_windows(allowed, windowing).describe("unlabelled")
    if barred := count_windows(spare) - count_windows(allowed):
        notes.append(
            f"Not used, since they lie on the test's side, or may: {counted(barred, 'window')} "
            "without a label."
        )

    @cache
    def everything() -> tuple[Units, WindowRows, SplitPlan]:
        units = Units.for_folds(stock, labelled + (sides.test if ready else []), conditions)
        return units, *tables.training_rows(units, windowing, task, overlap)

    def every_row() -> tuple[Rows, SplitPlan]:
        _, rows, plan = everything()
        return rows.rows(classes), plan

    parts = Parts(
        train_rows,
        test_rows,
        plan,
        evidence,
        notes,
        tables=read,
        every_row=every_row,
        unlabelled=_unlabelled(allowed, windowing, units, train, plan),
        every_unlabelled=lambda _: _unlabelled(dated, windowing, *everything()),
        windowing=windowing,
        held_out=sides.conditions or None,
    )
    windowed = Windowed(
        windowing,
        train.windows,
        test.windows,
        tables.cautions(sides),
        identity(data, stock, ready, sides, windowing),
        every_row,
        wording(stock, ready),
    )
    parts.notes[:] = map(windowed.wording, parts.notes)
    return parts, windowed


def wording(stock: Stock, ready: Stock | None) -> Wording:
    return Wording.of_windows([*stock.names(), *(ready.names() if ready else [])])


def identity(
    data: Data, stock: Stock, ready: Stock | None, sides: split.Sides, windowing: Windowing
) -> dict[str, Any]:
    return {
        "data": stock.digest(),
        "test data": ready and ready.digest(),
        "window": windowing.length,
        "family": windowing.family,
        "names": data.names,
        "held out": sides.conditions,
        "group": stock.read.group if stock.has_given_groups else None,
        "time": data.time is not None,
        "test_size": data.test_size,
    }


def labelled_pieces(stock: Stock) -> list[Piece]:
    pieces = [piece for piece in stock.pieces if piece.is_labelled]
    if not pieces:
        raise ValueError(
            f"{stock.read.name} has no whole window with a label. Give a smaller --window."
        )
    return pieces


def _on_unscored(ready: Stock) -> list[str]:
    count = count_windows(piece for piece in ready.pieces if not piece.is_labelled)
    return [f"Not scored, for lack of a label: {counted(count, 'test window')}."] if count else []


def _choose_family(stock: Stock, units: Units, seed: int) -> tuple[Windowing, str]:
    """On a sample of the training windows, which is the same whenever the run is resumed."""
    imports.load("lit_models.estimators.windows")
    from lit_models.estimators.windows import choose_family

    read, length = stock.read, units.pieces[0].window
    tried = {name: Windowing(read.channels, length, name, read.rate) for name in candidates(length)}
    features = sum(len(each.names) for each in tried.values())
    affordable = min(
        ENOUGH, MOST_CELLS // features, _COMPARED_CELLS // length // len(read.channels)
    )
    most = max(
        affordable, _FEWEST_COMPARED * max(len({piece.stratum for piece in units.pieces}), 2)
    )
    first, *others = tried
    rows, plan = tables.training_rows(units, tried[first], read.task, most_overlap(length), most)
    computed = {first: rows.X} | {name: rows.windows.features(tried[name]) for name in others}
    conditions = rows.windows.conditions()
    name, sentence = choose_family(
        computed, rows.y, plan, conditions if conditions.shape[1] else None, read.task, seed
    )
    return tried[name], sentence


def _spare_windows(pieces: list[Piece], windowing: Windowing) -> Windows:
    return Windows.of(pieces, most_windows(len(windowing.names)), most_overlap(windowing.length))


def _unlabelled(
    pieces: list[Piece], windowing: Windowing, units: Units, train: WindowRows, plan: SplitPlan
) -> Unlabelled | None:
    """The windows of `pieces`, placed in the `plan` of the labelled ones."""
    if not pieces:
        return None
    rows = WindowRows.of(_spare_windows(pieces, windowing), windowing, "classes", "unlabelled")
    owners = rows.windows.owners
    groups = units.among(pieces, train.windows.owners, plan)[owners]
    if plan.position is None:
        return Unlabelled(rows.X, groups)
    began = np.sort(train.windows.each([p.time(p.start) for p in units.pieces]).astype(float))
    times = rows.windows.each([piece.time(piece.stop - 1) for piece in pieces]).astype(float)
    # A position is a rank, so each lies just before the first labelled window that is later.
    return Unlabelled(rows.X, groups, np.searchsorted(began, times, "right") - 0.5)
