"""From a detector's recordings to its windows: healthy ones that train, and any that test it."""

from dataclasses import replace
from functools import cache

import numpy as np

from lit_models.data.names import counted
from lit_models.data.plan import SplitPlan
from lit_models.data.schema import Schema
from lit_models.data.sequences import SeriesColumns
from lit_models.run.data import Data
from lit_models.run.detection import healthy
from lit_models.run.detection.healthy import Labels
from lit_models.run.detection.log import Log
from lit_models.run.detection.parts import HealthyParts
from lit_models.run.recordings import split, tables
from lit_models.run.recordings.parts import Windowed, identity, wording
from lit_models.run.recordings.pieces import Piece, count_windows, gathered
from lit_models.run.recordings.split import Sides
from lit_models.run.recordings.stock import Stock, read_test, read_training
from lit_models.run.recordings.tables import WindowTable
from lit_models.run.recordings.units import Units
from lit_models.run.rows import Rows
from lit_models.signals.suggest import usual_family
from lit_models.signals.windowing import Windowing
from lit_models.table import Table

# Windows that overlap by more than half are so alike that the threshold would take their highest
# scores for several observations, and so underrate how far the next ones may reach.
_OVERLAP = 2
_MANY_RECORDINGS = 20  # one more then seldom lies beyond them all


def part(data: Data, named: str | None, seed: int) -> tuple[HealthyParts, Windowed]:
    """Everything is decided on healthy training windows, as if the faults were not there."""
    stock = read_training(data, needs_label=False, task="classes", healthy=named)
    classes = healthy.in_training(_labels(stock), named)
    sound = _of_classes(stock.pieces, classes)
    healthy.check_enough(stock.read.name, count_windows(sound), "window")
    stock.check_placed(sound, data)
    taken = healthy.describe(_labels(stock), classes)
    if data.test is None:
        ready, tested_classes = None, classes
        sides = _hold_out(stock, sound, data, seed)
    else:
        ready = read_test(data, stock, labelled=None)
        tested_classes = healthy.in_test(_labels(ready), _labels(stock), classes, named)
        sides = split.with_test_set(stock, sound, ready.pieces)
        if not stock.read.label and tested_classes:
            taken += f" {healthy.describe(_labels(ready), tested_classes)}"
    if named is not None and not stock.read.label and not (ready and ready.read.label):
        raise ValueError(f"No class {named!r} was found. Give the classes with --names or --label.")

    read, length = stock.read, sound[0].window
    signals = [piece.signal for piece in sides.train]
    windowing = Windowing(read.channels, length, usual_family(signals, length), read.rate)
    # Only a condition that is held out will be new. Recordings to come share the others.
    units = Units.for_folds(stock, _as_one_class(sides.train), list(sides.conditions))
    train, plan = tables.training_rows(units, windowing, "classes", _OVERLAP)
    test, evidence = tables.tested_rows(sides, windowing, "classes")

    schema, rows = Schema.fit(train.X), Rows(test.X, test.y)
    files: list[Table] = [WindowTable.of_windows(stock, Rows(train.X, train.y), schema)]
    notes = [taken, tables.sentence(train, test, sides), *sides.notes, *stock.notes]
    if ready is not None:
        files.append(WindowTable.of_windows(ready, rows, schema))
        notes += ready.notes
    notes += [*train.notes, *test.notes, f"The features are of the family {windowing.family!r}."]
    if ready is not None or data.held_out:
        used = {id(piece.stretch) for piece in sides.train + sides.test}
        unused = [piece for piece in stock.pieces if id(piece.stretch) not in used]
        if count := count_windows(piece for piece in unused if piece.stratum not in classes):
            notes.append(f"Not used, being outside the test: {counted(count, 'other window')}.")

    @cache
    def every_row() -> tuple[Rows, SplitPlan]:
        pieces = sound + (_of_classes(sides.test, tested_classes) if ready else [])
        units = Units.for_folds(stock, _as_one_class(pieces), list(sides.conditions))
        every, plan = tables.training_rows(units, windowing, "classes", _OVERLAP)
        return Rows(every.X, every.y), plan

    places = np.arange(len(test.y))
    parts = HealthyParts(
        train=Rows(train.X, train.y),
        plan=plan,
        log=Log(rows, places + 1, [places], tested_classes),
        test=places,
        evidence=evidence,
        notes=notes,
        tables=files,
        # No feature is a counter, or holds the codes that a table has for bad readings.
        digests={"keep": windowing.names, "held out": sides.conditions or None},
        healthy_rows=len(train.y),
        every_healthy_row=every_row,
        series=SeriesColumns(),
    )
    healthy_sides = replace(sides, test=_of_classes(sides.test, tested_classes))
    windowed = Windowed(
        windowing,
        train.windows,
        test.windows,
        tables.cautions(healthy_sides, "healthy test windows") + _on_few_recordings(sides.train),
        identity(data, stock, ready, sides, windowing),
        every_row,
        wording(stock, ready),
    )
    parts.notes[:] = map(windowed.wording, parts.notes)
    return parts, windowed


def _hold_out(stock: Stock, sound: list[Piece], data: Data, seed: int) -> Sides:
    """Faults and windows without a label never train, so they are all there to be scored."""
    if data.held_out:
        return split.by_condition(stock, sound, stock.pieces, data.held_out)
    sides = split.hold_out(stock, sound, data, seed)
    is_sound = set(sound)
    others = [piece for piece in stock.pieces if piece not in is_sound]
    if not others:
        return sides
    how = f"of the healthy ones, {sides.how}; and all the others"
    return replace(sides, test=sides.test + others, how=how)


def _on_few_recordings(train: list[Piece]) -> list[str]:
    count = len({piece.recording for piece in train})
    if count >= _MANY_RECORDINGS:
        return []
    return [
        f"The threshold comes from {counted(count, 'healthy recording')}. A healthy one under "
        "another load or from another machine may be flagged as a whole, so train on each of those."
    ]


def _labels(stock: Stock) -> Labels:
    classes = gathered(stock.pieces, lambda piece: piece.stratum)
    sizes = {name: count_windows(own) for name, own in classes.items()}
    return Labels(stock.read.name, stock.read.label, sizes)


def _of_classes(pieces: list[Piece], classes: list[str]) -> list[Piece]:
    return [piece for piece in pieces if piece.stratum in classes]


def _as_one_class(pieces: list[Piece]) -> list[Piece]:
    return [replace(piece, label=None) for piece in pieces]
