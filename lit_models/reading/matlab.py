"""The matrices, vectors and tables of a Matlab .mat file (v4 to v7.3)."""

import math
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matio
import numpy as np
import pandas as pd
import scipy.io
from scipy.sparse import issparse

from lit_models.reading.arrays import check_axes
from lit_models.reading.grid import MAX_CELLS, Order, TooLarge, check_bytes, check_size
from lit_models.reading.variables import Variable

_MANY_CELLS = 20


def matlab_variables(path: Path, order: Order | None) -> dict[str, Variable]:
    """Without an `order` they are a recording's: none is unrolled, and scalars are among them."""
    check_bytes(path.stat().st_size)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            cells = sum(math.prod(shape) for shape, _ in matio.whosmat(str(path)).values())
            content = _content(str(path)) if cells <= MAX_CELLS else {}
    except Exception as error:  # On damaged bytes the parser fails in every way there is.
        raise ValueError(f"the Matlab file is damaged, or is none ({error}).") from error
    if cells > MAX_CELLS:
        raise TooLarge(f"its {cells:,} values are past the limit of {MAX_CELLS:,}.")
    return {
        name: value
        for top, held in content.items()
        if not top.startswith("__")
        for name, value in _flatten(top, held, order)
    }


def _content(path: str) -> dict[str, Any]:
    try:
        return dict(matio.load_from_mat(path))
    except UnicodeDecodeError:
        # mat-io 1.0 takes characters for bytes in the UTF-8 text that SciPy writes.
        return dict(scipy.io.loadmat(path, appendmat=False))


def _flatten(name: str, value: Any, order: Order | None) -> Iterator[tuple[str, Variable]]:
    """The tables and arrays in a variable. A struct's fields are named "struct.field"."""
    if isinstance(value, pd.DataFrame):
        yield name, value if isinstance(value.index, pd.RangeIndex) else value.reset_index()
        return
    if issparse(value):
        check_size(*value.shape)
        value = value.toarray()
    if not isinstance(value, np.ndarray | pd.Categorical) or value.size == 0:
        return
    array = np.asarray(value)
    if array.dtype.names:
        fields = {field: array[field].ravel() for field in array.dtype.names}
        if array.size > 1:
            yield name, pd.DataFrame({f: list(map(_scalar, cells)) for f, cells in fields.items()})
        else:
            for field, cells in fields.items():
                yield from _flatten(f"{name}.{field}", cells[0], order)
    elif array.dtype == object and any(np.size(cell) > 1 for cell in array.flat):
        cells = array.ravel(order="F")
        if order and len(cells) >= _MANY_CELLS and len({np.shape(cell) for cell in cells}) == 1:
            # A cell for each sample, as Matlab's sequence networks take them.
            yield name, _matrix(np.array([np.ravel(cell, order) for cell in cells]), order)
        else:
            for place, cell in enumerate(cells[:100], 1):
                yield from _flatten(f"{name}{{{place}}}", cell, order)
    elif order is None:
        check_axes(repr(name), array)
        yield name, _matrix(np.atleast_1d(array.squeeze()), order)
    elif array.size > 1:
        yield name, _matrix(array, order)


def _matrix(array: np.ndarray, order: Order | None) -> np.ndarray:
    if array.ndim > 2:
        # Samples run along the longer of the first and the last axis, as in 32x32x1xN.
        array = array.squeeze()
        array = np.moveaxis(array, -1, 0) if array.shape[-1] > len(array) else array
    array = array.reshape(len(array), -1, order=order)
    if array.dtype == object:
        return np.asarray(np.frompyfunc(_scalar, 1, 1)(array))
    if array.dtype.kind in "UT":
        return array.astype(object)
    return array.astype(np.uint8) if array.dtype == bool else array


def _scalar(cell: Any) -> object:
    if isinstance(cell, np.ndarray):
        cell = cell.item() if cell.size == 1 else None
    return cell if pd.api.types.is_scalar(cell) else None
