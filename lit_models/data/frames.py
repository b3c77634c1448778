"""Tables in memory: any array or data frame as a pandas frame, and its columns by name."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from lit_models.data.columns import Column


def as_frame(X: Any) -> pd.DataFrame:
    """`X` as a pandas frame with text names. Columns that are only numbered become x1, x2, ..."""
    frame = to_pandas(X)
    if is_numbered(frame):
        return frame.set_axis(default_names(frame.shape[1]), axis=1)
    if not all(isinstance(name, str) for name in frame.columns):
        frame = frame.set_axis([str(name) for name in frame.columns], axis=1)
    if frame.columns.has_duplicates:
        raise ValueError(f"Two columns are named {frame.columns[frame.columns.duplicated()][0]!r}.")
    return frame


def to_pandas(X: Any) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame):
        return X
    table = X.to_pandas() if hasattr(X, "to_pandas") else X  # polars, pyarrow
    if np.ndim(table) != 2:
        raise ValueError(f"Expected rows by columns, got an array of shape {np.shape(table)}.")
    if not isinstance(table, pd.DataFrame | list):
        table = np.asarray(table)
    return pd.DataFrame(table, copy=False)


def is_numbered(frame: pd.DataFrame) -> bool:
    """Whether the columns are called 0, 1, 2, ..., as pandas calls those of an array."""
    return frame.columns.equals(pd.RangeIndex(frame.shape[1]))


def default_names(count: int) -> list[str]:
    return [f"x{place + 1}" for place in range(count)]


def holds_numbers(dtype: Any) -> bool:
    return dtype.kind in "biuf"


def column_of(frame: pd.DataFrame, name: str, decimal: str | None = None) -> Column:
    """A frame's column as cells, to be read as a file's are."""
    series = frame[name].set_axis(pd.RangeIndex(1, len(frame) + 1))
    if series.dtype.kind in "Mmc":
        raise ValueError(f"Column {name!r} holds {series.dtype} values, not measurements.")
    return Column.of(series, name, decimal, unit=frame.attrs.get("units", {}).get(name, ""))


def columns_of(frame: pd.DataFrame) -> list[Column]:
    rows = frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
    return [Column.of(series, name, ".") for name, series in rows.items()]


def frame_of(columns: Sequence[Column]) -> pd.DataFrame:
    """Each column as numbers or as text, whichever it holds."""
    return pd.DataFrame({column.name: column.values() for column in columns}, copy=False)
