"""What every format of recordings becomes: named columns, which come a block of rows at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from lit_models.data.names import NotHere
from lit_models.reading.grid import Options
from lit_models.reading.recordings.spool import BLOCK_CELLS

MAX_CHANNELS = 2000


class Block(NamedTuple):
    rows: pd.Index
    """Each row's number in its file."""
    cells: Sequence[np.ndarray]
    """Column by column."""


@dataclass(frozen=True)
class Wanted:
    """What the reader of a file must know beforehand."""

    options: Options
    channels: Sequence[str] = ()
    """The model's, or those of the file before. They settle which way a bare matrix lies."""
    spelled: Callable[[list[str]], list[int]] = lambda names: []
    """Which of a file's columns hold codes, such as 007, that parsing must not change."""
    copied: Callable[[list[str]], list[int]] = lambda names: []
    """Which of them must come as they are written."""


@dataclass
class Part:
    """A file, or one of its sheets."""

    names: list[str]
    named: bool
    origin: str
    blocks: Iterator[Block]
    samples: int
    """Of text, an estimate."""
    title: str = ""
    """The sheet or variable, if the file has several that are recordings."""
    rate: float | None = None
    """Samples a second, if the file states them."""
    units: dict[str, str] = field(default_factory=dict)
    decimal: str | None = None
    encoding: str | None = None
    is_wav: bool = False
    is_pcm: bool = False
    """Whether it is a WAV file of integers, whose samples lie within ±1."""
    has_variables: bool = False
    """Whether the names are those of variables, which may differ from file to file."""
    unwanted: set[str] = field(default_factory=set)
    """The columns that --variables leaves out. They may still give the time or the label."""
    dropped: dict[str, str] = field(default_factory=dict)
    """The variables that are no columns, and why."""
    notes: Callable[[], list[str]] = list
    """Complete once the blocks have been read."""


def block_rows(width: int) -> int:
    return max(1, BLOCK_CELLS // max(width, 1))


def frame_block(frame: pd.DataFrame) -> Block:
    return Block(frame.index, [_cells(column) for _, column in frame.items()])


def _cells(column: pd.Series) -> np.ndarray:
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        column = column.dt.tz_convert(None)
    if column.dtype == object:
        column = column.infer_objects()  # A sheet's numbers come as Python objects.
    return column.to_numpy(None if isinstance(column.dtype, np.dtype) else object)


def lies_turned(rows: int, columns: int, wanted: Wanted) -> bool:
    """Whether a matrix without names has a channel in each row."""
    if wanted.options.transpose is not None:
        return wanted.options.transpose
    if wanted.channels and len(wanted.channels) in (rows, columns):
        return len(wanted.channels) != columns
    # A short recording of many channels may be somewhat wider than it is long.
    return columns > 4 * rows > 0


def check_channels(count: int) -> None:
    if count > MAX_CHANNELS:
        raise NotHere(
            f"{count:,} columns are past the limit of {MAX_CHANNELS:,} channels. "
            "If each row is a channel, give --transpose."
        )
