"""From a table to a network's input: `Columns` lays the numbers out, `Scaler` scales them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lit_models.data.scaling import Scaler

MAX_CATEGORIES = 64  # per text column; rarer values look like unseen ones


def as_frame(X: Any) -> pd.DataFrame:
    """`X` as a frame with text names; columns without names become x1, x2, ..."""
    if not isinstance(X, pd.DataFrame):
        if np.ndim(X) != 2:
            raise ValueError(f"Expected rows by columns, got an array of shape {np.shape(X)}.")
        X = pd.DataFrame(X if isinstance(X, list) else np.asarray(X), copy=False)
    if all(isinstance(name, str) for name in X.columns):
        if X.columns.has_duplicates:
            raise ValueError(f"Two columns are named {X.columns[X.columns.duplicated()][0]!r}.")
        return X
    return X.set_axis([f"x{i + 1}" for i in range(X.shape[1])], axis=1)


def _is_text(column: pd.Series) -> bool:
    if column.dtype.kind in "Mmc":
        raise ValueError(f"Column {column.name!r} holds {column.dtype} values, not measurements.")
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    if column.dtype.kind in "biuf":
        return False
    try:
        pd.to_numeric(column)
    except (ValueError, TypeError):
        return True
    return False


def _texts(column: pd.Series) -> pd.Series:
    # One missing cell turns a column of whole numbers into floats; 3.0 must still be "3".
    def spell(value: Any) -> str:
        return str(int(value) if isinstance(value, float) and value.is_integer() else value)

    codes, values = pd.factorize(column)
    return pd.Series(np.array([*map(spell, values), None], dtype=object)[codes], dtype=object)


def _numbers(frame: pd.DataFrame) -> np.ndarray:
    for name, dtype in frame.dtypes.items():
        if dtype.kind not in "biuf":
            try:
                frame = frame.assign(**{str(name): pd.to_numeric(frame[name].astype(object))})
            except (ValueError, TypeError) as error:
                raise ValueError(f"Column {name!r} must hold numbers: {error}") from None
    values = frame.to_numpy(dtype=np.float64, na_value=np.nan)
    infinite = np.isinf(values).any(axis=0)
    if infinite.any():
        raise ValueError(f"Column {frame.columns[infinite.argmax()]!r} holds infinite values.")
    return values


@dataclass(frozen=True)
class Columns:
    """The layout: measurements (NaN where missing), then 0/1 flags for gaps and categories."""

    features: list[str]
    categories: dict[str, list[str]]
    gaps: list[int]  # the measurements that had missing cells in training

    @classmethod
    def fit(cls, X: Any) -> Columns:
        frame = as_frame(X)
        categories = {
            name: sorted(
                _texts(column).value_counts().sort_index().nlargest(MAX_CATEGORIES).index.tolist()
            )
            for name, column in frame.items()
            if _is_text(column)
        }
        missing = frame.isna().any().drop(list(categories))
        return cls(list(frame.columns), categories, np.flatnonzero(missing).tolist())

    @property
    def measurements(self) -> list[str]:
        return [name for name in self.features if name not in self.categories]

    def select(self, X: Any) -> pd.DataFrame:
        """The training columns of `X`: by name where both sides have names, else by position."""
        frame = as_frame(X)
        missing = [name for name in self.features if name not in frame.columns]
        named = frame is X
        if named and not missing:
            return frame[self.features]
        if named and self.features != [f"x{i + 1}" for i in range(len(self.features))]:
            raise ValueError(f"These columns are missing: {', '.join(map(repr, missing))}.")
        if frame.shape[1] != len(self.features):
            raise ValueError(f"Expected {len(self.features)} columns, got {frame.shape[1]}.")
        return frame.set_axis(self.features, axis=1)

    def encode(self, X: Any) -> np.ndarray:
        frame = self.select(X)
        values = _numbers(frame[self.measurements])
        flags = [np.isnan(values[:, self.gaps])] if self.gaps else []
        for name, known in self.categories.items():
            codes = pd.Index(known, dtype=object).get_indexer(_texts(frame[name]))
            flags.append(codes[:, None] == np.arange(len(known)))
        return np.hstack([values, *flags]) if flags else values


@dataclass(frozen=True)
class Preprocessor:
    """`Columns` and a `Scaler`, fitted on the same rows."""

    columns: Columns
    scaler: Scaler

    @classmethod
    def fit(cls, X: Any, scaling: str = "standard", y: Any = None) -> Preprocessor:
        columns = Columns.fit(X)
        return cls(columns, Scaler.fit(columns.encode(X), len(columns.measurements), scaling, y=y))

    def transform(self, X: Any) -> np.ndarray:
        return self.scaler.transform(self.columns.encode(X))
