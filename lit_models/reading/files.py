"""From a path to the grids that may hold its table, the likeliest first."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from lit_models.reading.grid import MAX_COLUMNS, Grid, Options
from lit_models.data.names import NotHere
from lit_models.reading.parts import choose

T = TypeVar("T")
_PACKED = (b"\x1f\x8b", b"Rar!", b"7z\xbc\xaf", b"\xfd7zXZ", b"\x1f\x9d")
_FOREIGN = (b"PAR1", b"\x93NUMPY", b"\x89HDF", b"\x89PNG", b"%PDF", b"TDSm", b"SQLite f")
_MOST_TURNED_CELLS = 20_000_000


@contextmanager
def naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Begin every complaint about a file with its name."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{Path(path).name}: {error}") from error


def first_reading(
    path: str | os.PathLike[str],
    options: Options,
    read: Callable[[Grid], T],
    *,
    label: object = None,
    transposed: bool | None = None,
) -> T:
    """What `read` makes of the first sheet and orientation that holds what it looks for.

    `transposed` is given for a file that follows another, and says how that one lay.
    """
    grids, advice = _grids(Path(path), options, label, transposed)
    complaints = []
    for grid in grids:
        for turn in _turns(grid, options, transposed):
            try:
                # Loggers mark a failed reading with the largest float, and differences overflow.
                with np.errstate(over="ignore", invalid="ignore"):
                    return read(grid.turned() if turn else grid)
            except NotHere as complaint:
                complaints.append(complaint)
    raise ValueError(f"{complaints[0]}{advice}")


def _turns(grid: Grid, options: Options, transposed: bool | None) -> list[bool]:
    """Whether to turn the grid, in the order to try."""
    if grid.label is not None or any(grid.names or ()):
        return [False]
    if options.transpose is not None:
        return [options.transpose]
    rows, columns = grid.shape()
    bare_matrix = grid.names is not None
    if transposed is not None:
        return [transposed, not transposed] if bare_matrix or transposed else [False]
    if columns <= rows:
        return [False]
    if bare_matrix:
        return [True, False]
    if rows * columns > _MOST_TURNED_CELLS:
        return [False]
    return [True] if columns > MAX_COLUMNS and rows < 1000 else [False, True]


def _grids(
    path: Path, options: Options, label: object, transposed: bool | None
) -> tuple[list[Grid], str]:
    """The grids to try, and advice in case none serves."""
    follows = transposed is not None
    if path.exists() and not path.is_file():
        raise ValueError("this is a folder or a pipe, not a file.")
    with path.open("rb") as file:
        magic = file.read(8)
    if not magic:
        raise ValueError("the file is empty.")
    if magic.startswith(_PACKED):
        raise ValueError("this is an archive. Unpack it first.")
    if magic.startswith(_FOREIGN):
        raise ValueError("this format is not read. Save the table as CSV, .xlsx or .mat.")
    # Each library loads only when its format comes: together they take longer than most reads.
    if magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from .workbooks import sheet_grids

        return choose(sheet_grids(path, options), "sheet", options, follows)
    # Version 4 has no signature, and `save -ascii` writes text under any name.
    if (path.suffix.lower() == ".mat" and b"\0" in magic) or magic.startswith(b"MATLAB "):
        from .matlab import variable_grids

        # A square matrix lies as the training file's did.
        lying = options if options.transpose is not None else replace(options, transpose=transposed)
        return choose(variable_grids(path, lying, label), "variables", options, follows)
    if path.suffix.lower() in (".xlsx", ".xlsm", ".xlsb", ".ods"):
        raise ValueError("the workbook is damaged, or is a text file that should be named .csv.")
    from .text_files import TextGrid

    return [TextGrid(path, options)], ""
