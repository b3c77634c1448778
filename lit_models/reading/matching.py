"""Reading a second file the way the training file was read: a test set, or rows to predict."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd

from lit_models.data.cells import text_of
from lit_models.data.columns import Column, take_rows
from lit_models.data.names import NotHere, listing, locate, match_names
from lit_models.data.remarks import Remarks
from lit_models.data.sequences import SeriesColumns, times_of
from lit_models.data.spellings import respell
from lit_models.reading import logs
from lit_models.reading.classes import Labels, class_array, join_flags, labelled_rows, with_classes
from lit_models.reading.fields import wanted_fields
from lit_models.reading.files import first_reading
from lit_models.reading.folders import Files, Paths, open_files
from lit_models.reading.grid import Options, Parts, prefixed
from lit_models.reading.layout import Layout
from lit_models.reading.places import Expected
from lit_models.reading.quantities import labelled_numbers
from lit_models.reading.samples import Samples
from lit_models.reading.stack import Stack


@dataclass
class Match:
    """Where one sheet or file has the model's columns."""

    title: str
    """Empty if there is no other."""
    layout: Layout
    places: dict[str, int]

    def chunks(
        self, expected: Expected, stream: bool, copied: Collection[int] = ()
    ) -> Iterator[tuple[list[Column], pd.DataFrame]]:
        """The columns in `places`, and all cells, of which those in `copied` are as written."""
        layout = self.layout
        spelled = set(expected.schema.categories)
        if expected.classes:
            spelled.update(expected.source.labels)
        marks = {
            name: "." if name in spelled else expected.decimal(layout, name, place)
            for name, place in self.places.items()
        }
        # The parser knows one decimal mark, and no spellings.
        spelled |= {name for name in marks if marks[name] != (layout.decimal or ".")}
        text = [place for name, place in self.places.items() if name in spelled]
        frame = None
        for frame in layout.frames(text, stream, copied):
            columns = [layout.column(frame, i, n, marks[n]) for n, i in self.places.items()]
            yield columns, frame
        if frame is None:
            raise ValueError("it has a header but no rows of data.")

    def find(self, column: str) -> tuple[str, int]:
        """The name and the place of the one column that a user gave by name or position."""
        # A file without a header has the names that its columns had in training.
        names = list(self.places)
        if found := match_names([column], names):
            return names[found[column]], self.places[names[found[column]]]
        place, *others = locate(column, self.layout.names)
        if others:
            raise ValueError(f"{column!r} is several columns. Give each an --id of its own.")
        trained = {place: name for name, place in self.places.items()}
        return trained.get(place, self.layout.names[place]), place


@dataclass(frozen=True)
class Chunk:
    """Some sample rows of one sheet or file."""

    X: pd.DataFrame
    rows: np.ndarray
    """Each row's number in its sheet or file, as messages give it."""
    part: str
    """The sheet or file. Empty where a single file was given, and has no other."""
    copied: dict[str, list[str]]
    """The cells of the columns that were asked for, as they are written."""
    groups: np.ndarray | None = None
    """Each row's machine, where the model and the file have a column for it."""
    times: Any = None
    """Only where they run backwards. The chunk then holds all the rows of its sheet or file."""
    positions: dict[str, np.ndarray] = field(default_factory=dict)
    """Where each row is a window's features: the columns that place it in its recording."""
    stretch: int = 0
    """Counts the breaks in a recording. No window is judged after those before a break."""


class _Log:
    """Where one sheet or file has its rows' machines and times, if it has them."""

    def __init__(self, match: Match, expected: Expected, series: SeriesColumns) -> None:
        self._match, self._expected, self._clock = match, expected, series.time or ""
        # A file without a header has the names that its columns had in training.
        places = match_names(series.names, match.layout.given) | match.places
        self._group, self._time = places.get(series.group or ""), places.get(self._clock)
        # The columns that the reader added name each row's file or sheet, which is a series anyway.
        self.missing = [n for n in series.names if n not in {*places, *expected.source.added}]
        self.disorder: str | None = None

    def chunks(self, copied: Collection[int]) -> Iterator[tuple[list[Column], pd.DataFrame]]:
        """As `Match.chunks`. Where it finds `disorder`, one chunk holds all the rows."""
        copied = {*copied} if self._group is None else {*copied, self._group}
        # Answers are written as they come, so the order is checked in a pass of its own.
        if self._time is not None:
            frames = self._frames(copied)
            self.disorder = logs.first_backwards((self.groups(f), self.times(f)) for f in frames)
        if self.disorder is not None:
            for cells in accumulate(frame.size for frame in self._frames(copied)):
                logs.check_size(cells, self.disorder)
        return self._match.chunks(self._expected, self.disorder is None, copied)

    def groups(self, cells: pd.DataFrame) -> np.ndarray | None:
        return None if self._group is None else logs.machines_of(cells[self._group])

    def times(self, cells: pd.DataFrame) -> Column:
        assert self._time is not None
        layout = self._match.layout
        return layout.column(cells, self._time, self._clock, layout.decimal)

    def _frames(self, copied: Collection[int]) -> Iterator[pd.DataFrame]:
        return (cells for _, cells in self._match.chunks(self._expected, True, copied))


def read_like(
    path: Paths,
    expected: Expected,
    aside: Sequence[str] = (),
    names: str | None = None,
    **options: Any,
) -> Samples:
    """Read a test set: the features and label of training, whatever this file suggests.

    The options are those of `read_table` from `names` on. Of the columns in `aside`, those that
    the file has are set aside.
    """
    with open_files(path) as files:
        matches = find_matches(files, expected, options, labelled=True)
        tables = {}
        for match in matches:
            match.places = match_names(aside, match.layout.given) | match.places
            with prefixed(match.title):
                ((tables[match.title], _),) = match.chunks(expected, stream=False)
        stack = Stack({match.title: match.layout for match in matches}, tables)
        columns = {column.name: column for column in stack.columns}
        columns |= wanted_fields(files, stack, names, [*expected.source.labels, *aside])
        if expected.quantity is None:
            labels = _classes(_label(stack, columns, expected), expected)
        else:
            labels = labelled_numbers(columns[expected.source.labels[0]], expected.quantity)
        codes, levels, labelled, notes = labels
    if "file" in aside and "file" not in columns and "file" in expected.source.added:
        columns["file"] = stack.name_column("path", "file")
    features = [columns[name] for name in expected.schema.features]
    beside = [columns[name] for name in aside if name in columns]
    if labelled is not None:
        features, beside = take_rows(features, labelled), take_rows(beside, labelled)
    layout, used = stack.first, set(matches[0].places.values())
    unused = [n for p, n in enumerate(layout.names) if p not in used and not layout.blank(p)]
    return Samples(
        features,
        codes,
        levels,
        expected.source.label_name(),
        "as in training",
        files.name,
        stack.origin(),
        expected.source,
        files.notes + stack.notes() + notes,
        aside=beside,
        dropped=dict.fromkeys(unused, "not a feature in training"),
        quantity=expected.quantity,
    )


def stream_chunks(
    path: Paths,
    expected: Expected,
    tell: Callable[[str], None],
    copy: Sequence[str] = (),
    series: SeriesColumns | None = None,
    **options: Any,
) -> Iterator[Chunk]:
    """Every sample row, in order, with the columns in `copy`. `tell` receives the notes.

    With `series`, no machine's rows in a chunk are earlier than its rows in the chunks before.
    """
    remarks, series = Remarks(), series or SeriesColumns()
    with open_files(path) as files:
        notes = list(files.notes)
        matches = find_matches(files, expected, options, labelled=False)
        if len(matches) > 1:
            notes.append(f"Read in this order: {listing((m.title for m in matches), 100)}.")
        # Every part must have them before the first row is given.
        copies = []
        for match in matches:
            with prefixed(match.title):
                copies.append([match.find(column) for column in copy])
        names = [name for name, _ in copies[0]]
        for match, found in zip(matches, copies, strict=True):
            log = _Log(match, expected, series)
            match.places = {name: match.places[name] for name in expected.schema.features}
            places = {name: place for name, (_, place) in zip(names, found, strict=True)}
            part = match.title or _file_in_folder(path, match)
            with prefixed(match.title):
                for number, (columns, cells) in enumerate(log.chunks(places.values())):
                    X = expected.schema.convert(columns, remarks, check_types=number == 0)
                    copied = {name: _as_written(cells[place]) for name, place in places.items()}
                    times = None if log.disorder is None else times_of(log.times(cells))
                    yield Chunk(X, cells.index.to_numpy(), part, copied, log.groups(cells), times)
            if log.missing and (notice := series.notice(log.missing)) not in notes:
                notes.append(notice)
            own = match.layout.notes()
            if log.disorder is not None:
                own.append(f"The rows were judged in the order of {series.time!r}, not the file's.")
            notes += [f"{match.title}: {note}" if match.title else note for note in own]
    for note in notes + remarks.notes():
        tell(note)


def _file_in_folder(path: Paths, match: Match) -> str:
    """A folder's rows name their file even on a day when it holds only one."""
    is_folder = isinstance(path, str | os.PathLike) and os.path.isdir(path)
    return match.layout.grid.called["path"] if is_folder else ""


def _as_written(cells: pd.Series) -> list[str]:
    """Text stays as it is. The numbers and dates of other formats get all their digits."""
    values = cells.to_numpy(None if cells.dtype.kind == "f" else object)
    return [cell if isinstance(cell, str) else _written(cell) for cell in values]


def _written(cell: object) -> str:
    if isinstance(cell, float | np.floating) and cell.is_integer():
        return np.format_float_positional(cell, trim="-")
    return text_of(cell)


def find_matches(
    files: Files, expected: Expected, options: dict[str, Any], labelled: bool
) -> list[Match]:
    """Try the options that the training file needed, and then only those given for this one."""
    given = {name: value for name, value in options.items() if value is not None}
    source = expected.source

    def match(parts: Parts) -> list[Match]:
        matches = []
        for name, grid in parts.items():
            title = name if len(parts) > 1 else ""
            with prefixed(title):
                layout = Layout(grid, given.get("header"), expected.schema.features)
                places = expected.locate(layout)
                missing = [n for n in source.labels if n not in places and n not in source.added]
                if labelled and missing and expected.own_label(layout) is None:
                    raise NotHere(f"a test set needs its label, and {listing(missing)} is missing.")
            matches.append(Match(title, layout, places))
        return matches

    if source.options:
        with suppress(ValueError):
            usual = Options(**source.options | given)
            return first_reading(files, usual, match, source.labels[0], source)
    return first_reading(files, Options(**given), match, source.labels[0], source)


def _label(stack: Stack, columns: dict[str, Column], expected: Expected) -> Column:
    source = expected.source
    flags = [columns[name] for name in source.labels if name in columns]
    if not flags:
        # Training may have had a file for each class where the test set has a folder.
        kinds = [source.labels[0], "folder", "file"]
        known = [kind for kind in kinds if set(stack.called(kind)) & set(expected.classes)]
        return stack.name_column((known or kinds)[0])
    label = join_flags(flags, source.label_name(), source.pattern, source.named)
    return (
        label if label.is_numeric and len(label.present) else with_classes(label, expected.classes)
    )


def _classes(label: Column, expected: Expected) -> Labels:
    """As `labelled_rows`, with the classes as training spelled them."""
    codes, classes, labelled, notes = labelled_rows(label)
    classes = respell(classes, expected.classes)
    new = [name for name in classes if name not in expected.classes]
    whole = class_array(expected.classes).dtype.kind == "i"
    spelled = class_array(classes) if whole else np.array(classes, dtype=str)
    if len(new) == len(classes) or whole != (spelled.dtype.kind == "i"):
        raise ValueError(
            f"its classes ({listing(classes) or 'none'}) are not those of the training file "
            f"({listing(expected.classes)})."
        )
    if new:
        notes.append(f"Not in the training file, so never predicted: {listing(new)}.")
    return Labels(codes, spelled, labelled, notes)
