"""The one pass over the files, which puts each recording's columns on the spool."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from lit_models.data.cells import MISSING, fold, text_of
from lit_models.data.columns import Column, factorize
from lit_models.data.names import NotHere
from lit_models.data.spellings import spelling_of
from lit_models.reading.files import file_names
from lit_models.reading.folders import Files
from lit_models.reading.grid import Options, prefixed
from lit_models.reading.patterns import NamePattern
from lit_models.reading.recordings.dates import seconds_of
from lit_models.reading.recordings.formats import file_parts
from lit_models.reading.recordings.part import Block, Part, Wanted
from lit_models.reading.recordings.request import Request, holds_units, names_runs
from lit_models.reading.recordings.spool import Spool, Track
from lit_models.reading.recordings.takes import (
    HEAD_SAMPLES,
    STEADY_SAMPLES,
    Contents,
    Take,
    is_steady,
)
from lit_models.reading.recordings.text import TextFiles

MAX_GROUPS = 100_000  # recordings in one table
_MOST_LEVELS = 10_000  # a column with more different texts holds no classes or conditions
_JUDGED_CELLS = 30
TEXT = "text"
_COMPLEX = "complex numbers (save their abs, or their real and imag parts)"


class NamedFile(NamedTuple):
    path: Path
    """Of its bytes."""
    called: dict[str, str]
    """As `Grid.called`."""
    fields: dict[str, str]
    """Of --names."""

    @property
    def name(self) -> str:
        return self.called["path"]


class Scanner:
    """`channels` are the model's, if there is one. With `most_samples`, only so many are read."""

    def __init__(
        self,
        request: Request,
        options: Options,
        channels: Sequence[str] = (),
        most_samples: int | None = None,
    ) -> None:
        self._request, self._most_samples = request, most_samples
        copied = partial(request.places, request.copy)
        self._wanted = Wanted(options, channels, request.code_places, copied)
        self._spool, self._texts = Spool(), TextFiles()

    def scan(self, file: NamedFile) -> list[Take]:
        takes = []
        for part in file_parts(file.path, self._wanted, self._texts):
            name = f"{file.name}, {part.title}" if part.title else file.name
            contents = Contents(
                part, {**file.called, "source": part.title}, file.fields, part.names
            )
            with prefixed(part.title):
                takes += _Writer(name, contents, self._request, self._spool).write(
                    self._blocks(part)
                )
        if not self._wanted.channels and not part.named:
            self._wanted = replace(self._wanted, channels=part.names)
        return takes

    def _blocks(self, part: Part) -> Iterator[Block]:
        if self._most_samples is None:
            return part.blocks
        head = slice(self._most_samples)
        return (Block(b.rows[head], [c[head] for c in b.cells]) for b in islice(part.blocks, 1))


def named_files(files: Files, pattern: NamePattern | None) -> tuple[list[NamedFile], list[str]]:
    """The files, and notes on them."""
    called = file_names(files)
    paths = {own["path"]: path for own, path in zip(called, files.paths, strict=True)}
    fields, notes = pattern.read_all(paths) if pattern else ({}, [])
    named = [
        NamedFile(content, own, fields.get(own["path"], {}))
        for content, own in zip(files.paths.values(), called, strict=True)
    ]
    return named, files.notes + notes


class _Writer:
    """Puts one part on the spool. Its first block decides what each column holds."""

    def __init__(self, name: str, contents: Contents, request: Request, spool: Spool) -> None:
        self._name, self._contents, self._request, self._spool = name, contents, request, spool
        self._part = contents.part
        self._copied = request.places(request.copy, contents.names)
        self._takes: dict[str, Take] = {}
        self._last: Take | None = None  # the take of the row before
        self._unbroken = 0  # the rows that it has had in succession
        self._paused: set[Take] = set()

    def write(self, blocks: Iterator[Block]) -> list[Take]:
        first = next(blocks, None)
        if first is None or not len(first.rows):
            raise NotHere("it holds no samples.")
        self._type_columns(first)
        for block in chain([first], blocks):
            self._write(block)
        # The file's cells are let go.
        self._part.blocks, self._part.notes = iter(()), self._part.notes().copy
        return list(self._takes.values())

    def _column(self, block: Block, place: int) -> Column:
        name, cells = self._part.names[place], block.cells[place]
        if cells.dtype.kind in "SU":
            cells = cells.astype(str).astype(object)
        unit = self._part.units.get(name, "")
        return Column(name, cells, block.rows, self._part.decimal, unit=unit)

    def _some_cells(self, block: Block, place: int) -> Column:
        """Filled ones from all over the block. To judge them all would take longer than parsing."""
        column = self._column(block, place)
        filled = np.flatnonzero(pd.notna(column.cells))
        return column.take(filled[:: 1 + len(filled) // _JUDGED_CELLS])

    def _type_columns(self, block: Block) -> None:
        contents, request = self._contents, self._request
        codes = request.code_places(contents.names) if self._part.named else []
        codes += request.places([request.label, *request.aside], contents.names)
        for place, cells in enumerate(block.cells):
            kind = cells.dtype.kind
            if kind == "c":
                contents.unusable[place] = _COMPLEX
            elif kind in "Mm":
                contents.dates.append(place)
            elif kind in "biuf" or (column := self._some_cells(block, place)).is_numeric:
                contents.numeric[place] = len(contents.numeric)
            elif column.is_time and place not in codes:
                contents.dates.append(place)
            else:
                codes.append(place)
        others = {*contents.dates, *contents.unusable}
        contents.levels = {place: {} for place in codes if place not in others}
        contents.group = self._find_group(block)

    def _find_group(self, block: Block) -> int | None:
        """The column that the user has named, or else one that plainly names the recordings."""
        request, names = self._request, self._contents.names
        if request.group is not None:
            return next(iter(request.places([request.group], names)), None)
        taken = request.places([request.label, *request.drop, *request.keep], names)
        for place, name in enumerate(names):
            if place in taken or not self._part.named or not names_runs(name):
                continue
            codes, cells = factorize(block.cells[place][:HEAD_SAMPLES])
            if holds_units(name, map(text_of, cells)):
                continue
            take_turns = np.array_equal(codes[len(cells) :], codes[: -len(cells)])
            recur = STEADY_SAMPLES * len(cells) <= len(codes)
            if recur and (take_turns or is_steady(codes) or place not in self._contents.numeric):
                return place
        return None

    def _write(self, block: Block) -> None:
        contents = self._contents
        numbers = self._numbers(block)
        others = {place: seconds_of(self._column(block, place)) for place in contents.dates}
        for place in list(contents.levels):
            if (codes := self._codes(block, place)) is not None:
                others[place] = codes
        copied = {place: _as_stored(block.cells[place]) for place in self._copied}
        for take, here in self._split(block):
            rows = block.rows[here]
            is_unbroken = rows[-1] - rows[0] == len(rows) - 1
            take.rows.append(range(rows[0], rows[-1] + 1) if is_unbroken else rows.to_numpy()[None])
            if contents.numeric:
                take.numbers.append(numbers[:, here])
            for tracks, columns in ((take.others, others), (take.copied, copied)):
                for place, cells in columns.items():
                    tracks.setdefault(place, Track(self._spool)).append(cells[None, here])

    def _numbers(self, block: Block) -> np.ndarray:
        """(columns, samples), in the narrowest type that holds them all."""
        contents, columns = self._contents, []
        for place in contents.numeric:
            cells = block.cells[place]
            if cells.dtype.kind not in "biuf":
                cells = self._parsed(self._column(block, place))
            columns.append(cells)
        numbers = np.array(columns, np.result_type(np.float32, *{c.dtype for c in columns}))
        if not np.isfinite(numbers).all():
            for place, row in contents.numeric.items():
                infinite = np.isinf(numbers[row])
                numbers[row, infinite] = np.nan
                contents.remarks.infinite[self._part.names[place]] += int(infinite.sum())
                contents.remarks.gaps[self._part.names[place]] += int(np.isnan(numbers[row]).sum())
        return numbers

    def _parsed(self, column: Column) -> np.ndarray:
        numbers = column.numbers
        if column.other_unit:
            row, text = column.other_unit
            raise ValueError(
                f"row {row}, column {column.name!r}: {text!r} is not in {column.unit}."
            )
        if column.unit:
            self._part.units[column.name] = column.unit
        column.gaps = 0  # they are counted with those of the other columns
        self._contents.remarks.add_numbers(column)
        return numbers

    def _codes(self, block: Block, place: int) -> np.ndarray | None:
        """None from the block on in which the column turns out to have too many values."""
        contents, levels = self._contents, self._contents.levels[place]
        codes, cells = factorize(self._column(block, place).cells)
        if max(len(cells), len(levels)) > _MOST_LEVELS:
            del contents.levels[place]
            if place not in contents.numeric:
                contents.unusable[place] = TEXT
            return None
        texts = [*map(spelling_of, cells), ""]
        return np.array([levels.setdefault(text, len(levels)) for text in texts], np.int16)[codes]

    def _split(self, block: Block) -> Iterator[tuple[Take, slice | np.ndarray]]:
        """Each recording that has rows in the block, and their places."""
        if self._contents.group is None:
            yield self._take(""), slice(None)
            return
        codes, cells = factorize(self._column(block, self._contents.group).cells)
        owners = [self._take(spelling_of(cell)) for cell in cells]
        if (codes < 0).any():
            owners.append(self._take(""))
        recode, takes = pd.factorize(np.array(owners, object))
        codes = recode[codes]
        self._note_pauses(codes, list(takes))
        ends = np.cumsum(np.bincount(codes))[:-1]
        yield from zip(takes, np.split(np.argsort(codes, kind="stable"), ends), strict=True)

    def _note_pauses(self, codes: np.ndarray, takes: list[Take]) -> None:
        """Machines whose rows take turns run side by side. One that had many in succession, and
        comes back later, has paused."""
        starts = np.flatnonzero(np.diff(codes, prepend=-1))
        if len(starts) * STEADY_SAMPLES > len(codes) > HEAD_SAMPLES:
            return
        written = [len(take) for take in takes]
        lengths = np.diff(starts, append=len(codes))
        for code, length in zip(codes[starts].tolist(), lengths.tolist(), strict=True):
            take = takes[code]
            if take is not self._last:
                if self._last is not None and self._unbroken >= STEADY_SAMPLES:
                    self._paused.add(self._last)
                if take in self._paused:
                    self._paused.remove(take)
                    take.resumed.append(written[code])
                self._last, self._unbroken = take, 0
            self._unbroken += length
            written[code] += length

    def _take(self, group: str) -> Take:
        group = "" if group in MISSING else group
        if fold(group) not in self._takes:
            name, place = self._name, self._contents.group
            if place is not None:
                if len(self._takes) == MAX_GROUPS:
                    raise ValueError(f"it is past the limit of {MAX_GROUPS:,} recordings.")
                name += f", {self._part.names[place]} {group or '(empty)'}"
            numbers, rows = Track(self._spool), Track(self._spool)
            self._takes[fold(group)] = Take(name, self._contents, numbers, rows, {}, {}, group)
        return self._takes[fold(group)]


def _as_stored(cells: np.ndarray) -> np.ndarray:
    """Cells to copy: text as it is written, and numbers and dates as they are."""
    if cells.dtype != object:
        return cells
    return np.array([(c if isinstance(c, str) else text_of(c)).encode() for c in cells], "S")
