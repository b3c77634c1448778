"""NumPy, Parquet and LIBSVM files. Each library loads only when its format comes."""

import math
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lit_models.reading.grid import Grid, Order, check_bytes, check_columns, check_size, numbered
from lit_models.reading.places import Source
from lit_models.reading.variables import Variable

_NUMBER = rb"[-+.\deE]+"
# Comments and rows of zeros may come before the first row that has pairs.
_LIBSVM = re.compile(rb"((#.*|%b)\s*\n){0,100}%b([ \t]+\d+:%b)+\s*[#\n]" % ((_NUMBER,) * 3))
_LIBSVM_BYTES = 1 << 20  # a line with as many features as a table may have


@contextmanager
def loading_numpy() -> Iterator[None]:
    try:
        yield
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(
            "it is damaged, or holds Python objects, which are never unpickled. "
            "Save arrays of numbers or strings, as with y.astype(str)."
        ) from error


def check_axes(name: str, array: np.ndarray) -> None:
    """Of a recording, whose arrays are never unrolled."""
    if array.squeeze().ndim > 2:
        shape = "x".join(map(str, array.shape))
        raise ValueError(f"{name} is {shape}, but a recording has only samples and channels.")


def numpy_variables(path: Path, order: Order | None) -> dict[str, Variable]:
    """The arrays of a .npy or .npz file, with their samples along the first axis.

    Without an `order` they are a recording's: none is unrolled, and scalars are among them.
    """
    check_bytes(path.stat().st_size)
    with loading_numpy(), path.open("rb") as file:
        content = np.load(file, allow_pickle=False)
        arrays = {path.stem: content} if isinstance(content, np.ndarray) else dict(content)
    variables: dict[str, Variable] = {}
    for name, array in arrays.items():
        if order is None:
            check_axes(repr(name), array)
            array = np.atleast_1d(array.squeeze())
        if array.ndim == 0 or array.size == 0:
            continue
        check_size(len(array), math.prod(array.shape[1:]))
        array = array.astype(array.dtype.newbyteorder("="), copy=False)  # as pandas needs it
        matrix = array.reshape(len(array), -1, order=order)
        if array.dtype.kind == "S":
            matrix = np.char.decode(matrix, "utf-8", "backslashreplace")
        if array.dtype.names:
            if any(array[field].ndim > 1 for field in array.dtype.names):
                raise ValueError(f"a field of {name!r} holds vectors. Save it as a matrix.")
            variables[name] = pd.DataFrame(array)
        elif array.dtype.kind in "SU":
            variables[name] = matrix.astype(str).astype(object)
        else:
            variables[name] = matrix.astype(np.uint8) if matrix.dtype == bool else matrix
    return variables


@contextmanager
def loading_parquet() -> Iterator[None]:
    import pyarrow

    try:
        yield
    except (pyarrow.ArrowException, OSError) as error:
        raise ValueError(f"the Parquet file is damaged ({error}).") from error


def parquet_names(schema: Any) -> list[str]:
    """Of the columns to read."""
    import pyarrow

    for column in schema:
        if pyarrow.types.is_nested(column.type):
            raise ValueError(f"column {column.name!r} holds lists. Give each value a column.")
    # pandas stores an index that has no name as "__index_level_0__".
    return [name for name in schema.names if not name.startswith("__index_level_")]


def parquet_grid(path: Path) -> Grid:
    import pyarrow.parquet

    with loading_parquet(), pyarrow.parquet.ParquetFile(path) as file:
        meta = file.metadata
        check_size(meta.num_rows, meta.num_columns)
        check_bytes(sum(meta.row_group(i).total_byte_size for i in range(meta.num_row_groups)))
        table = file.read()
    names = parquet_names(table.schema)
    cells = numbered(table.select(names).to_pandas(ignore_metadata=True, integer_object_nulls=True))
    for place, column in cells.items():
        if column.dtype.kind == "m":
            cells[place] = column.dt.total_seconds()
        elif pd.api.types.infer_dtype(column) == "bytes":
            cells[place] = column.str.decode("utf-8", "backslashreplace")
    return Grid(cells, "Parquet", names)


def is_libsvm(path: Path) -> bool:
    with path.open("rb") as file:
        return _LIBSVM.match(file.read(_LIBSVM_BYTES) + b"\n") is not None


def libsvm_grids(paths: Sequence[Path], source: Source | None) -> list[Grid]:
    """The files with the same columns, or with those of `source`: each leaves out its zeros."""
    from sklearn.datasets import load_svmlight_files

    try:
        loaded = load_svmlight_files(list(map(str, paths)), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"the LIBSVM text is damaged ({error}).") from error
    matrices, labels = loaded[::2], loaded[1::2]
    first, notes = _first_index(matrices, source)
    width = matrices[0].shape[1] - first
    if source is not None:
        if width > source.width():
            raise ValueError(f"it has {width:,} columns, and training had {source.width():,}.")
        width = source.width()
    check_columns(width)
    check_size(sum(map(len, labels)), width)
    grids = []
    for matrix, y in zip(matrices, labels, strict=True):
        matrix.resize((len(y), first + width))
        cells = numbered(pd.DataFrame(np.column_stack([matrix[:, first:].toarray(), y])))
        names = [""] * width + ["label"]
        grids.append(Grid(cells, "LIBSVM text", names, width, first_index=first, notes=notes[:]))
    return grids


def _first_index(matrices: Sequence[Any], source: Source | None) -> tuple[int, list[str]]:
    """LIBSVM counts columns from 1 and scikit-learn from 0, and a file does not say which."""
    from_zero = [matrix.indices.max() for matrix in matrices if 0 in matrix.indices]
    highest = matrices[0].shape[1] - 1  # of all the files
    if from_zero and highest == max(from_zero) + 1:
        raise ValueError("some files count their columns from 0, and others seem to count from 1.")
    first = 0 if from_zero else 1
    if source is None:
        return first, []
    certain = bool(from_zero) or highest >= source.width()
    if not certain and source.first_index is not None:
        first = source.first_index
    if certain and source.first_index in (None, first):
        return first, []
    return first, [f"Its columns were taken to count from {first}."]
