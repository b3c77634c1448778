"""NumPy, Parquet and LIBSVM files. Each library loads only when its format comes."""

import math
import re
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from lit_models.reading.grid import Grid, check_bytes, check_columns, check_size, numbered
from lit_models.reading.places import Source
from lit_models.reading.variables import Variable

_NUMBER = rb"[-+.\deE]+"
# Comments and rows of zeros may come before the first row that has pairs.
_LIBSVM = re.compile(rb"((#.*|%b)\s*\n){0,100}%b([ \t]+\d+:%b)+\s*[#\n]" % ((_NUMBER,) * 3))
_LIBSVM_BYTES = 1 << 20  # a line with as many features as a table may have


def numpy_variables(path: Path) -> dict[str, Variable]:
    """The arrays of a .npy or .npz file, with their samples along the first axis."""
    check_bytes(path.stat().st_size)
    try:
        with path.open("rb") as file:
            content = np.load(file, allow_pickle=False)
            arrays = {path.stem: content} if isinstance(content, np.ndarray) else dict(content)
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(
            "it is damaged, or holds Python objects, which are never unpickled. "
            "Save arrays of numbers or strings, as with y.astype(str)."
        ) from error
    variables: dict[str, Variable] = {}
    for name, array in arrays.items():
        if array.ndim == 0 or array.size == 0:
            continue
        check_size(len(array), math.prod(array.shape[1:]))
        if array.dtype.names:
            variables[name] = pd.DataFrame(array)
        elif array.dtype.kind in "SU":
            variables[name] = array.astype(str).astype(object).reshape(len(array), -1)
        else:
            matrix = array.reshape(len(array), -1)
            variables[name] = matrix.astype(np.uint8) if matrix.dtype == bool else matrix
    return variables


def parquet_grid(path: Path) -> Grid:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            meta = file.metadata
            check_size(meta.num_rows, meta.num_columns)
            check_bytes(sum(meta.row_group(i).total_byte_size for i in range(meta.num_row_groups)))
            table = file.read()
    except (pyarrow.ArrowException, OSError) as error:
        raise ValueError(f"the Parquet file is damaged ({error}).") from error
    for column in table.schema:
        if pyarrow.types.is_nested(column.type):
            raise ValueError(f"column {column.name!r} holds lists. Give each value a column.")
    # pandas stores an index that has no name as "__index_level_0__".
    names = [name for name in table.column_names if not name.startswith("__index_level_")]
    return Grid(numbered(table.select(names).to_pandas(ignore_metadata=True)), "Parquet", names)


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
    # LIBSVM counts columns from 1 and scikit-learn from 0. Only an index of 0 tells which it is.
    first = 0 if any(0 in matrix.indices for matrix in matrices) else 1
    width = max(matrices[0].shape[1] - first, source.width() if source else 0)
    if source is not None and source.first_index is not None:
        first, width = source.first_index, source.width()
    check_columns(width)
    check_size(sum(map(len, labels)), width)
    grids = []
    for matrix, y in zip(matrices, labels, strict=True):
        matrix.resize((len(y), first + width))
        cells = numbered(pd.DataFrame(np.column_stack([matrix[:, first:].toarray(), y])))
        names = [""] * width + ["label"]
        grids.append(Grid(cells, "LIBSVM text", names, label=width, first_index=first))
    return grids
