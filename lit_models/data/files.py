"""From a path to the grids that may hold its table, the likeliest first."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import pandas as pd

from .grid import MAX_COLUMNS, Grid, Options, numbered
from .layout import Layout
from .names import PART, NotHere, listing, match_names, name_key

T = TypeVar("T")
_PACKED = (b"\x1f\x8b", b"Rar!", b"7z\xbc\xaf", b"\xfd7zXZ", b"\x1f\x9d")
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
    grids, advice = _grids(Path(path), options, label, follows=transposed is not None)
    complaints = []
    for grid in grids:
        for turn in _turns(grid, options, transposed):
            try:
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


def _grids(path: Path, options: Options, label: object, follows: bool) -> tuple[list[Grid], str]:
    """The grids to try, and advice in case none serves."""
    if path.exists() and not path.is_file():
        raise ValueError("this is a folder or a pipe, not a file.")
    with path.open("rb") as file:
        magic = file.read(8)
    if not magic:
        raise ValueError("the file is empty.")
    if magic.startswith(_PACKED):
        raise ValueError("this is an archive. Unpack it first.")
    # Each library loads only when its format comes: together they take longer than most reads.
    if magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from .workbooks import sheet_grids

        return _choose(sheet_grids(path, options), "sheet", options, follows)
    if magic.startswith(b"MATLAB") or path.suffix.lower() == ".mat":
        from .matlab import variable_grids

        return _choose(variable_grids(path, options, label), "variables", options, follows)
    if path.suffix.lower() in (".xlsx", ".xlsm", ".xlsb", ".ods"):
        raise ValueError("the workbook is damaged, or is a text file that should be named .csv.")
    from .text_files import TextGrid

    return [TextGrid(path, options)], ""


def _choose(
    parts: dict[str, Grid], option: str, options: Options, follows: bool
) -> tuple[list[Grid], str]:
    """Order a file's sheets or matrices; stack them where together they are one table."""
    if len(parts) == 1:
        return list(parts.values()), ""
    sizes = {name: grid.cells.size for name, grid in parts.items()}
    large = [name for name in parts if 5 * sizes[name] >= max(sizes.values())]
    if options.stack or options.sheet is not None:
        grid = _stack(parts, options)
        if grid.label is not None:
            return [grid], ""
        sources = [n for n, part in parts.items() for _ in range(len(_body(part, options)[1]))]
        cells = numbered(pd.concat([grid.cells, pd.Series(sources, grid.cells.index)], axis=1))
        names = [*(grid.names or ()), "source"]
        return [grid, replace(grid, cells=cells, names=names, label=len(names) - 1)], ""

    # train_x and test_x, or the sheets "train" and "test": one table, split in advance.
    split = {name: grid for name, grid in parts.items() if PART.search(name)}
    stems = {name_key(PART.sub("", name)) for name in split}
    if len(split) > 1 and len(stems) == 1 and set(large) <= set(split):
        return [_stack(split, options)], ""

    advice = (
        f" The file holds {listing(parts)}: choose with --{option}, "
        "or give --stack to read them as one table, their names being the classes."
    )
    if option == "variables" and len(large) > 1 and not follows:
        raise ValueError(f"several variables could hold the samples.{advice}")
    order = sorted(parts, key=lambda name: name not in large) if follows else large
    for name in order:
        others = listing(other for other in parts if other != name)
        parts[name].notes.append(f"Not read: {others} (see --{option}).")
    return [parts[name] for name in order], advice


def _body(grid: Grid, options: Options) -> tuple[list[str], pd.DataFrame]:
    if options.transpose and grid.label is None and not any(grid.names or ()):
        grid = grid.turned()
    layout = Layout(grid, options.header)
    return layout.given, layout.body()


def _stack(parts: dict[str, Grid], options: Options) -> Grid:
    (first_name, first), *_ = parts.items()
    bodies = {name: _body(grid, options) for name, grid in parts.items()}
    names = bodies[first_name][0]
    frames = []
    for name, (own, frame) in bodies.items():
        if first.label is not None and parts[name].label == first.label:
            own = [*own[:-1], names[-1]]
        if own != names:
            places = match_names(names, own)
            if not len(places) == len(names) == len(own):
                raise ValueError(
                    f"{first_name!r} and {name!r} have different columns, so they are not one "
                    "table. Choose with --sheet or --variables."
                )
            frame = frame.iloc[:, [places[column] for column in names]]
        frames.append(numbered(frame.copy()))
    return Grid(
        numbered(pd.concat(frames)),
        f"{listing(parts)}, one below the other",
        names,
        label=first.label,
        decimal=first.decimal,
        transposed=first.transposed,
    )
