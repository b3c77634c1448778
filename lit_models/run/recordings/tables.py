"""From pieces of recordings to the rows that a run trains on and scores."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lit_models.data.names import counted, listing
from lit_models.data.plan import SplitPlan
from lit_models.data.schema import Schema
from lit_models.reading.classes import class_array
from lit_models.reading.recordings.recording import Recordings
from lit_models.run.recordings.pieces import Piece, gathered, recording_names
from lit_models.run.recordings.split import Sides
from lit_models.run.recordings.stock import NAMED, Stock
from lit_models.run.recordings.units import Units, observations
from lit_models.run.recordings.windows import Windows, most_windows
from lit_models.run.rows import Rows
from lit_models.signals.windowing import Windowing
from lit_models.table import Table


@dataclass(frozen=True, eq=False)
class WindowRows:
    """A row of features for each window that has any, and a label if it should."""

    windows: Windows
    X: pd.DataFrame
    y: np.ndarray
    """Quantities, or classes as text. That is empty where there is no label."""
    notes: list[str]

    @classmethod
    def of(cls, windows: Windows, windowing: Windowing, task: str, side: str) -> "WindowRows":
        """`side` is "training" or the like."""
        X = windows.features(windowing)
        is_empty = X.isna().to_numpy().all(axis=1)
        notes = windows.describe(side) + windows.on_left_out(is_empty, "samples")
        if task == "quantity":
            y = windows.quantities()
            notes += windows.on_left_out(np.isnan(y) & ~is_empty, "a label")
            is_empty |= np.isnan(y)
        else:
            y = windows.each([piece.stratum for piece in windows.pieces]).astype(str)
        if not is_empty.any():
            return cls(windows, X, y, notes)
        kept = np.flatnonzero(~is_empty)
        return cls(windows.take(kept), X.iloc[kept].reset_index(drop=True), y[kept], notes)

    def rows(self, classes: list[str]) -> Rows:
        """With the classes typed as in a table that has all of `classes`."""
        return Rows(self.X, self.y.astype(class_array(classes).dtype.kind) if classes else self.y)


def training_rows(
    units: Units, windowing: Windowing, task: str, overlap: int, most: int | None = None
) -> tuple[WindowRows, SplitPlan]:
    windows = Windows.of(units.pieces, most or most_windows(len(windowing.names)), overlap)
    rows = _some(WindowRows.of(windows, windowing, task, "training"), "training")
    return rows, units.plan(rows.windows.owners, rows.y, task)


def tested_rows(sides: Sides, windowing: Windowing, task: str) -> tuple[WindowRows, np.ndarray]:
    """Windows end to end, and a number for each that an interval counts once."""
    pieces, numbers = observations(sides.train, sides.test)
    windows = Windows.of(pieces, most_windows(len(windowing.names)))
    rows = _some(WindowRows.of(windows, windowing, task, "test"), "test")
    return rows, numbers[rows.windows.owners]


def _some(rows: WindowRows, side: str) -> WindowRows:
    if not len(rows.y):
        raise ValueError(" ".join([f"No {side} window is left.", *rows.notes]))
    return rows


def sentence(train: WindowRows, test: WindowRows, sides: Sides) -> str:
    trained, tested = (
        counted(len({piece.recording for piece in side}), "recording")
        for side in (sides.train, sides.test)
    )
    return (
        f"{len(train.y):,} windows of {trained} train, and {len(test.y):,} of {tested} are kept "
        f"for the test: {sides.how}."
    )


def cautions(sides: Sides, what: str = "test windows") -> list[str]:
    """On what a test from the recordings that train, or from a single one, cannot show."""
    trained = {piece.recording for piece in sides.train}
    shared = [piece for piece in sides.test if piece.recording in trained]
    if not shared:
        return _on_few_sources(sides, what)
    whose = f"The {what}"
    if len(shared) < len(sides.test) and shared[0].stratum:
        whose += f" of class {listing(gathered(shared, lambda piece: piece.stratum), NAMED)}"
    elif len(shared) < len(sides.test):
        whose = f"Some {what}"
    return [
        f"{whose} come from recordings that also train. They share no sample with a training "
        "window, but one recording cannot show how the model does on another machine: the model "
        "may have learned the recording, and then this score flatters. Test it on new recordings."
    ]


def _on_few_sources(sides: Sides, what: str) -> list[str]:
    """For test recordings of which none trains."""
    names, sources = recording_names(sides.test), {piece.source for piece in sides.test}
    if len(names) == 1:
        return [
            f"The {what} are of one recording, {names[0]!r}. The intervals count blocks of it, and "
            "cannot show how far another recording or machine may differ."
        ]
    if len(sources) == 1:
        return [
            f"The {what} are of one group, {sources.pop()!r}. The intervals count its recordings, "
            "and cannot show how far another machine may differ."
        ]
    if shared := sources & {piece.source for piece in sides.train}:
        return [
            f"Some {what} are of groups that also train: {listing(sorted(map(str, shared)))}. If "
            "those are the same machines, the model may have learned them, and this score flatters."
        ]
    return []


@dataclass(eq=False, repr=False, kw_only=True)
class WindowTable(Table):
    """The windows of some files, with the account of how their recordings were read."""

    read: Recordings
    window: int

    @classmethod
    def of_windows(cls, stock: Stock, rows: Rows, schema: Schema) -> "WindowTable":
        read = stock.read
        return cls(
            X=rows.X,
            y=rows.y,
            label=read.label,
            dropped=read.dropped,
            aside=pd.DataFrame(index=rows.X.index),
            groups=None,
            schema=schema,
            source=read.source,
            name=read.name,
            origin=read.origin,
            found=read.found,
            notes=read.notes,
            read=read,
            window=stock.pieces[0].window,
        )

    def summary(self) -> dict[str, Any]:
        return self.read.summary(self.window) | {"features": self.features}

    def describe(self) -> str:
        return self.read.describe(self.window)


def condition_names(pieces: list[Piece], first: Iterable[str]) -> list[str]:
    """In the order of --names, after those that come `first`."""
    return list(dict.fromkeys([*first, *(n for piece in pieces for n in piece.stretch.conditions)]))
