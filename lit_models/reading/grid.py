"""The grid of cells that every file format becomes, and the options and limits of reading."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

import pandas as pd

from lit_models.data.cells import text_of
from lit_models.data.names import NotHere

MAX_BYTES = 2 * 10**9
MAX_COLUMNS = 20_000
MAX_CELLS = 250_000_000
MOST_TURNED_CELLS = 20_000_000  # turned text is parsed cell by cell
HEAD_ROWS = 300
LATE_HEADER = f"The limit for the header is row {HEAD_ROWS}: delete any longer notes above it."
_HEAD_CELLS = 10_000
_CHUNK_CELLS = 500_000

Order = Literal["C", "F"]
"""How a sample of several axes is unrolled: as by NumPy's ravel, or as by Matlab's x(:)."""


@dataclass(frozen=True, kw_only=True)
class Options:
    """How to get at a file's cells. Whatever is None is found from the file."""

    sheet: str | int | Sequence[str | int] | None = None
    variables: str | Sequence[str] | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: int | None = None
    transpose: bool | None = None
    stack: bool = False
    usual_encoding: str | None = None
    """The training file's encoding, which serves unless the text is Unicode."""

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"The decimal mark is '.' or ',', not {self.decimal!r}.")
        if self.header is not None and not 0 <= self.header < HEAD_ROWS:
            raise ValueError(f"The header is a row below {HEAD_ROWS}, or 0 for none.")

    def lasting(self, encoding: str | None) -> dict[str, Any]:
        """What is likely to hold for the user's next file too, this one being in `encoding`."""
        chosen = {key: getattr(self, key) for key in ("sheet", "variables", "separator", "stack")}
        if encoding and not encoding.lower().startswith("utf"):
            chosen["usual_encoding"] = encoding
        return {key: value for key, value in chosen.items() if value}


@dataclass
class Grid:
    """Cells whose columns are numbered from 0, and whose rows bear their numbers in the file."""

    cells: pd.DataFrame
    origin: str
    """The format, and the part of the file."""
    names: list[str] | None = None
    """Set where the format keeps names apart from cells; "" for a column that has none."""
    label: int | None = None
    """The label's column, where the file's structure tells."""
    decimal: str | None = None
    """The mark that was given, or that the file's cells tell."""
    usual_decimal: str | None = None
    """The mark that usually goes with the separator."""
    encoding: str | None = None
    transposed: bool = False
    first_index: int | None = None
    """Of a LIBSVM file's columns: 0 or 1."""
    order: Order | None = None
    nominal: list[int] = field(default_factory=list)
    """The columns whose values an ARFF header declares."""
    called: dict[str, str] = field(default_factory=dict)
    """The names of its sheet or matrix ("source"), "file" and "folder", and the file's "path"."""
    notes: list[str] = field(default_factory=list)
    spelled: dict[int, pd.Series] = field(default_factory=dict)
    """The text of some of the columns that `frames` has parsed, if it gave all rows at once."""

    def head(self) -> dict[int, list[str]]:
        """The text of the first rows, by row number."""
        top = self.cells.iloc[: head_rows(self.cells.shape[1])]
        rows = top.to_numpy(dtype=object)
        return {n: [text_of(cell) for cell in row] for n, row in zip(top.index, rows, strict=True)}

    def frames(
        self, start: int, width: int, numeric: Collection[int], stream: bool
    ) -> Iterator[pd.DataFrame]:
        """The rows from number `start` on: at once, or in chunks if `stream`.

        `numeric` is a hint: those columns may come parsed, the others keep their spelling.
        """
        body = self.cells.loc[start:]
        step = chunk_rows(width) if stream else max(len(body), 1)
        for first in range(0, len(body), step):
            yield body.iloc[first : first + step]

    def whole(self) -> pd.DataFrame:
        return self.cells

    def turned(self) -> "Grid":
        """The same cells, for a file that has a sample in each column."""
        cells = self.whole().to_numpy().T
        return Grid(
            numbered(pd.DataFrame(cells)),
            f"{self.origin}, a sample in each column",
            names=None if self.names is None else [""] * cells.shape[1],
            decimal=self.decimal,
            usual_decimal=self.usual_decimal,
            encoding=self.encoding,
            transposed=True,
            order=self.order,
            called=self.called,
            notes=self.notes,
        )

    def shape(self) -> tuple[int, int]:
        """Rows and columns; the rows of a long text file are an estimate."""
        return self.cells.shape


Parts = dict[str, Grid]
"""Sheets, matrices or files, by name."""


@contextmanager
def prefixed(name: str) -> Iterator[None]:
    """Begin every complaint with the name of what it is about, if it has one."""
    try:
        yield
    except ValueError as error:
        if not name:
            raise
        raise ValueError(f"{name}: {error}") from error


def numbered(frame: pd.DataFrame, first_row: int = 1) -> pd.DataFrame:
    frame.index = pd.RangeIndex(first_row, first_row + len(frame))
    frame.columns = pd.RangeIndex(frame.shape[1])
    return frame


def head_rows(width: int) -> int:
    return min(HEAD_ROWS, max(20, _HEAD_CELLS // max(width, 1)))


def chunk_rows(width: int) -> int:
    return min(50_000, max(100, _CHUNK_CELLS // max(width, 1)))


class TooLarge(ValueError):
    """More than may be held in memory at once."""


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise TooLarge(f"its contents are past the limit of {MAX_BYTES / 1e9:g} GB.")


def check_columns(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise NotHere(
            f"{columns:,} columns are past the limit of {MAX_COLUMNS:,}. "
            "If each of them is a sample, give --transpose."
        )


def check_size(rows: int, columns: int, most_cells: int = MAX_CELLS) -> None:
    if rows * columns > most_cells:
        raise TooLarge(
            f"about {rows:,} rows of {columns:,} cells are past the limit of {most_cells:,} cells."
        )
