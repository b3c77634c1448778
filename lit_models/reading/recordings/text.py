"""Text files and sheets as parts."""

import io
import mmap
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from lit_models.data.cells import PADDED, is_number, number_of
from lit_models.data.units import unit_in_name
from lit_models.reading.grid import MOST_TURNED_CELLS, Grid, check_size, numbered
from lit_models.reading.layout import EMPTY_ROWS, Layout
from lit_models.reading.recordings.part import (
    Block,
    Part,
    Wanted,
    check_channels,
    frame_block,
    lies_turned,
)
from lit_models.reading.text_files import TextGrid
from lit_models.signals.channels import in_hertz, stated_rate

_SMALL_BYTES = 1 << 22  # in a larger file, finding the layout costs little beside the parsing
# A name, a number and a unit. What follows must not be more of the number.
# Atomic groups, since Python before 3.11.5 matches a possessive group wrongly.
_STATEMENT = re.compile(
    r"([^\d:=]{2,40}?)[\s:=：,;\"]+((?>\d+(?:[.,' \xa0]\d+)*(?:[eE][-+]?\d+)?))"
    r"[\s,;\"(\[]*+((?>(?:[^\W\d]|/| per )*))(?![-:*^]?\d)"
)
_STRAY_ROWS, _STRAY_SHARE = 3, 0.01  # so few empty lines in a column are slips, and no gaps
_COMMA_NUMBER = re.compile(r"-?\d+,\d+(?:e[-+]?\d+)?", re.I)


def grid_part(grid: Grid, wanted: Wanted) -> Part:
    return _layout_part(_upright_layout(grid, wanted), wanted)


class TextFiles:
    """Reads a folder's text files. Finding a small file's layout takes far longer than parsing
    it, so one that begins like the file before and holds plain numbers gets that file's layout."""

    def __init__(self) -> None:
        self._template: _Template | None = None

    def part(self, path: Path, wanted: Wanted) -> Part:
        is_small = path.stat().st_size <= _SMALL_BYTES
        if is_small and self._template and (part := self._template.read(path)):
            return part
        grid = TextGrid(path, wanted.options)
        if wanted.options.separator is None and _is_one_column_of_commas(grid, wanted):
            grid = TextGrid(path, replace(wanted.options, separator=";", decimal=","))
        elif wanted.options.separator is None and _has_commas_only_in_rate(grid):
            grid = TextGrid(path, replace(wanted.options, separator="\t"))
        layout = _upright_layout(grid, wanted)
        part = _layout_part(layout, wanted)
        if is_small and layout.grid is grid and grid.is_plain() and layout.numeric:
            self._template = _Template(grid, layout, part, _text_places(layout, wanted))
        return part


class _Template:
    def __init__(self, grid: TextGrid, layout: Layout, part: Part, text: list[int]) -> None:
        self._grid, self._layout, self._part = grid, layout, part
        self._numeric = sorted(layout.numeric - set(text))
        self._text = {place: object for place in range(layout.width) if place not in self._numeric}
        # The notes above a header may differ, as they do if they have the date.
        self._notes = (layout.header or 1) - 1
        self._header = self._lines(grid.path)[self._notes : layout.start - 1]

    def read(self, path: Path) -> Part | None:
        layout = self._layout
        try:
            *above, body = self._lines(path)
            if above[self._notes :] != self._header:
                return None
            frame = pd.read_csv(
                io.StringIO(body),
                sep=self._grid.separator,
                decimal="," if layout.decimal == "," and self._grid.separator != "," else ".",
                header=None,
                dtype=self._text or None,
                keep_default_na=False,
                na_values=["", "NaN", "nan"],
                skip_blank_lines=False,
                low_memory=False,
            )
        except ValueError:  # The careful reading says why.
            return None
        if frame.shape[1] != layout.width or not self._numeric:
            return None
        if any(dtype.kind not in "iuf" for dtype in frame.dtypes.to_numpy()[self._numeric]):
            return None
        rows = pd.RangeIndex(layout.start, layout.start + len(frame))
        cells = frame_block(frame).cells if self._text else list(frame.to_numpy().T)
        gaps = np.isnan([cells[place] for place in self._numeric])
        # Such a row may be empty, or short of a cell.
        if gaps.all(axis=0).any() or (self._grid.is_aligned() and gaps.any()):
            return None
        rate = _rate_above(above, layout.decimal)
        return replace(
            self._part, blocks=iter([Block(rows, cells)]), samples=len(rows), rate=rate, notes=list
        )

    def _lines(self, path: Path) -> list[str]:
        """The lines above the data, and then the data."""
        text = path.read_text(self._grid.codec).lstrip("\ufeff")
        return text.split("\n", self._layout.start - 1)


def _upright_layout(grid: Grid, wanted: Wanted) -> Layout:
    rows, columns = grid.shape()
    widest = max(grid.head().values(), key=len, default=[""])
    has_names = any(grid.names or ()) or not is_number(widest[min(1, len(widest) - 1)])
    if (wanted.options.transpose or not has_names) and lies_turned(rows, columns, wanted):
        grid = _turned_text(grid) if isinstance(grid, TextGrid) else grid.turned()
    check_channels(grid.shape()[1])
    layout = Layout(grid, wanted.options.header, wanted.channels)
    if wanted.options.header is None and layout.header and layout.header + 1 < layout.start:
        # The comma of "Sample rate: 25,600 Hz" makes it as wide as the names below it.
        is_note = _rate_above([" ".join(layout.rows[layout.header])], layout.decimal) is not None
        if is_note and (below := [n for n in layout.rows if layout.header < n < layout.start]):
            return Layout(grid, below[0], wanted.channels)
    return layout


def _turned_text(grid: TextGrid) -> Grid:
    """As `Grid.turned`, which takes pandas long where the columns are many."""
    rows, columns = grid.shape()
    check_size(rows, columns, MOST_TURNED_CELLS)
    # A title has a single cell.
    lines = [cells for cells in grid.split_lines() if sum(map(bool, cells)) > 1]
    if odd := [len(cells) for cells in lines if len(cells) != columns]:
        raise ValueError(f"its channels differ in length: {columns:,} and {odd[0]:,} samples.")
    cells = numbered(pd.DataFrame(np.array(lines, object).T, dtype=object))
    origin = f"{grid.origin}, a channel in each row"
    return Grid(cells, origin, decimal=grid.decimal or grid.usual_decimal, encoding=grid.encoding)


def _layout_part(layout: Layout, wanted: Wanted) -> Part:
    def blocks() -> Iterator[Block]:
        frames = layout.frames(_text_places(layout, wanted), stream=True)
        yield from map(frame_block, _with_gaps(frames, layout) if layout.width == 1 else frames)

    above = [" ".join(row) for number, row in layout.rows.items() if number < layout.start]
    return Part(
        layout.names,
        any(layout.given),
        layout.origin(),
        blocks(),
        layout.grid.shape()[0],
        rate=_rate_above(above, layout.decimal),
        units={layout.names[place]: unit for place, unit in layout.units.items() if unit},
        decimal=layout.decimal,
        encoding=layout.grid.encoding,
        notes=layout.notes,
    )


def _with_gaps(frames: Iterator[pd.DataFrame], layout: Layout) -> Iterator[pd.DataFrame]:
    """In a single column, a gap is an empty row. To close it up would shift the frequencies."""
    last_row = None
    for frame in frames:
        empty = np.array(layout.skipped.get(EMPTY_ROWS, []), int)
        is_inner = (empty > (last_row or frame.index[0])) & (empty < frame.index[-1])
        last_row = frame.index[-1]
        if is_inner.any() and _are_gaps(int(is_inner.sum()), frame.index, layout.grid):
            layout.skipped[EMPTY_ROWS] = empty[~is_inner].tolist()
            frame = frame.reindex(frame.index.union(pd.Index(empty[is_inner])))
        yield frame


def _are_gaps(empty: int, filled: pd.Index, grid: Grid) -> bool:
    """And not stray lines, or the line that some programs write after every row."""
    if len(filled) > 1 and np.diff(filled).min() > 1:
        return False
    if empty > max(_STRAY_ROWS, _STRAY_SHARE * len(filled)):
        return True
    if not isinstance(grid, TextGrid):
        return False
    with grid.path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        return text.find(b'\n""') >= 0  # as pandas writes NaN


def _text_places(layout: Layout, wanted: Wanted) -> list[int]:
    codes = wanted.spelled(layout.names)
    padded = [place for place in codes if any(map(PADDED.fullmatch, layout.first_cells(place)))]
    return padded + wanted.copied(layout.names)


def _rate_above(lines: list[str], decimal: str | None) -> float | None:
    """The sample rate in a note above the data, such as "Sample rate: 25.6 kHz"."""
    numbers = {}
    for name, digits, unit in chain.from_iterable(map(_STATEMENT.findall, lines)):
        # Cells are joined by spaces, so "25 600" may have been 25,600 kHz, or two numbers.
        if " " in digits and in_hertz(unit) != 1:
            continue
        if number := number_of(digits.replace("\xa0", " "), decimal or "."):
            numbers[f"{name} ({unit})" if unit and not unit_in_name(name) else name] = number[0]
    return stated_rate(numbers)


def _has_commas_only_in_rate(grid: TextGrid) -> bool:
    """Whether a single column stands below a note such as "Sample rate: 25,600 Hz"."""
    split = [",".join(row) for row in grid.head().values() if len(row) > 1]
    return grid.separator == "," and len(split) == 1 and _rate_above(split, ".") is not None


def _is_one_column_of_commas(grid: TextGrid, wanted: Wanted) -> bool:
    """Whether 0,25 is one number. Two columns of whole numbers would not have -0 or 07."""
    rows = list(grid.head().values())
    if grid.separator != "," or grid.width != 2:
        return False
    pairs = [row for row in rows if _COMMA_NUMBER.fullmatch(",".join(row))]
    others = [row for row in rows if len(row) == 2 and not _COMMA_NUMBER.fullmatch(",".join(row))]
    if others or not pairs:
        return False
    has_one_name = len(rows[0]) == 1 and len(rows[1]) == 2 and " " not in rows[0][0]
    is_split = any(whole == "-0" or PADDED.fullmatch(fraction) for whole, fraction in pairs)
    return wanted.options.decimal == "," or has_one_name or is_split
