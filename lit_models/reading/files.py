"""From files to the grids that may hold their table, the likeliest first."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path, PurePath
from typing import Literal, TypeVar

import numpy as np

from lit_models.data.names import PART, NotHere
from lit_models.reading import arrays
from lit_models.reading.folders import Files, is_npz, magic_of, stem_of
from lit_models.reading.grid import MAX_COLUMNS, MOST_TURNED_CELLS, Options, Parts, prefixed
from lit_models.reading.parts import choose
from lit_models.reading.places import Source
from lit_models.reading.text_files import TextGrid
from lit_models.reading.variables import variable_grids

T = TypeVar("T")
Format = Literal["text", "workbook", "matlab", "npy", "npz", "parquet", "wav"]
_PACKED = (b"\x1f\x8b", b"Rar!", b"7z\xbc\xaf", b"\xfd7zXZ", b"\x1f\x9d", b"BZh9")
_FOREIGN = (b"\x89HDF", b"\x89PNG", b"%PDF", b"TDSm", b"SQLite f")
_ZIP, _XLS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_PART_AFFIX = re.compile(rf"^(?:{PART.pattern})[-_. ]+|[-_. ]+(?:{PART.pattern})$", re.I)


def naming(path: str | os.PathLike[str]) -> AbstractContextManager[None]:
    """Begin every complaint about a file with its name."""
    return prefixed(Path(path).name)


def first_reading(
    files: Files,
    options: Options,
    read: Callable[[Parts], T],
    label: object = None,
    source: Source | None = None,
    is_last_resort: Callable[[T], bool] = lambda found: False,
) -> T:
    """What `read` makes of the first sheet and orientation that holds what it looks for.

    `source` is given for files that follow the training file. What `is_last_resort` serves only
    if no later sheet or orientation does.
    """
    readings, advice = _readings(files, options, label, source)
    complaints: dict[bool, NotHere] = {}
    last_resorts: list[T] = []
    for parts in readings:
        for turn in _turns(parts, options, source):
            try:
                # Loggers mark a failed reading with the largest float, and differences overflow.
                with np.errstate(over="ignore", invalid="ignore"):
                    found = read({n: grid.turned() if turn else grid for n, grid in parts.items()})
            except NotHere as complaint:
                complaints[turn] = complaints.get(turn, complaint)
                continue
            except ValueError as error:
                if last_resorts:
                    continue
                raise ValueError(_with_turn(error, parts, options, source)) from error
            if not is_last_resort(found):
                return found
            last_resorts.append(found)
    if last_resorts:
        return last_resorts[0]
    first = complaints.get(False) or complaints[True]
    raise ValueError(_with_turn(first, readings[0], options, source) + advice)


def _with_turn(error: ValueError, parts: Parts, options: Options, source: Source | None) -> str:
    """The complaint. With a wide table to train on, its cause may be the way the table lies."""
    grid = next(iter(parts.values()))
    rows, columns = grid.shape()
    settled = source or options.transpose is not None or grid.label is not None
    if settled or rows >= columns or any(grid.names or ()) or "--transpose" in str(error):
        return str(error)
    return f"{error} --transpose or --no-transpose says whether each column is a sample."


def _turns(parts: Parts, options: Options, source: Source | None) -> list[bool]:
    """Whether to turn the grids, in the order to try."""
    grid = next(iter(parts.values()))
    if grid.label is not None or any(grid.names or ()):
        return [False]
    if options.transpose is not None:
        return [options.transpose]
    bare_matrix = grid.names is not None
    rows, columns = grid.shape()
    if source is not None and source.transposed:
        if not source.named and rows == columns == source.width():
            if not bare_matrix:
                raise ValueError("it is square. Give --transpose or --no-transpose.")
            grid.notes.append("Each column was read as a sample, as in training (--no-transpose).")
        return [True, False]
    if source is not None:
        return [False, True] if bare_matrix else [False]
    if len(parts) > 1 or not rows < columns <= MAX_COLUMNS or rows * columns > MOST_TURNED_CELLS:
        return [False]
    return [True, False] if bare_matrix else [False, True]


def _readings(
    files: Files, options: Options, label: object, source: Source | None
) -> tuple[list[Parts], str]:
    """The ways to read the files, and advice in case none serves."""
    paths = list(files.paths.values())
    sparse = arrays.libsvm_grids(paths, source) if all(map(arrays.is_libsvm, paths)) else []
    stacked = {}
    for place, (content, called) in enumerate(zip(paths, file_names(files), strict=True)):
        name = called["path"]
        with prefixed(name if len(paths) > 1 else ""):
            if sparse:
                readings, advice = [{"": sparse[place]}], ""
            else:
                readings, advice = _file_readings(content, options, label, source)
        for parts in readings:
            for part, grid in parts.items():
                grid.called = {"source": part, **called}
        for part, grid in readings[0].items():
            stacked[f"{name}, {part}" if len(readings[0]) > 1 else name] = grid
    if len(paths) == 1:
        return readings, advice
    return [stacked], ""


def file_names(files: Files) -> list[dict[str, str]]:
    """For each file its "path" among the others, and the "file" and "folder" that may be its
    class."""
    parents = {path.parent for path in files.paths}
    top = Path(os.path.commonpath(list(parents)))
    inner = [path.relative_to(top) for path in files.paths]
    parts_of_a_split, names = split_folders(inner), []
    for path in inner:
        stem = _PART_AFFIX.sub("", stem_of(path))
        folders = [folder for folder in path.parts[:-1] if folder not in parts_of_a_split]
        folder = [*folders, stem][0].removesuffix(".zip") if len(parents) > 1 else top.name
        names.append({"file": stem, "folder": folder, "path": path.as_posix()})
    return names


def split_folders(paths: Sequence[PurePath]) -> set[str]:
    """Folders such as train and test. Beside "invalid", though, "valid" is a class."""
    levels = zip_longest(*(path.parts[:-1] for path in paths))
    siblings = [set(filter(None, level)) for level in levels]
    return {name for names in siblings if all(map(PART.fullmatch, names)) for name in names}


def format_of(path: Path) -> Format:
    """By the file's contents. One that is not read is refused."""
    magic = magic_of(path)
    if not magic:
        raise ValueError("the file is empty.")
    if magic.startswith(_PACKED):
        raise ValueError("of archives, only gzip and zip are read. Unpack it first.")
    if magic.startswith(_FOREIGN):
        raise ValueError("this format is not read. Save the table as CSV, .xlsx or .mat.")
    if magic.startswith((b"RIFF", b"RF64")) and magic.endswith(b"WAVE"):
        return "wav"
    if magic.startswith(b"PAR1"):
        return "parquet"
    if magic.startswith(b"\x93NUMPY"):
        return "npy"
    if is_npz(path):
        return "npz"
    # Version 4 has no signature, and `save -ascii` writes text under any name.
    if (path.suffix.lower() == ".mat" and b"\0" in magic[:8]) or magic.startswith(b"MATLAB "):
        return "matlab"
    if magic.startswith((_ZIP, _XLS)):
        return "workbook"
    if path.suffix.lower() in (".xlsx", ".xlsm", ".xlsb", ".ods"):
        raise ValueError("the workbook is damaged, or is a text file that should be named .csv.")
    return "text"


def _file_readings(
    path: Path, options: Options, label: object, source: Source | None
) -> tuple[list[Parts], str]:
    kind, follows = format_of(path), source is not None
    if kind == "wav":
        raise ValueError("a WAV file is a recording, and no table (see --window).")
    if kind == "text":
        return [{"": TextGrid(path, options)}], ""
    if kind == "parquet":
        return [{"": arrays.parquet_grid(path)}], ""
    # Each library loads only when its format comes: together they take longer than most reads.
    if kind == "workbook":
        from lit_models.reading.workbooks import sheet_grids

        return choose(sheet_grids(path, options), "sheet", options, follows)
    order = source.order if source else None
    if kind == "matlab":
        from lit_models.reading.matlab import matlab_variables

        order = order or "F"
        variables = matlab_variables(path, order)
    else:
        order = order or "C"
        variables = arrays.numpy_variables(path, order)
    if source is not None and options.transpose is None:
        # A square matrix lies as the training file's did.
        options = replace(options, transpose=source.transposed)
    grids = variable_grids(variables, options, label)
    for grid in grids.values():
        grid.order = order
    return choose(grids, "variables", options, follows)
