"""The fitted schema: what each column is, decided once on the training rows.

Every way to predict goes through it: from cells or a frame, to typed columns, to a matrix.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from lit_models.data import frames
from lit_models.data.cells import MISSING
from lit_models.data.columns import Column, factorize, text_array
from lit_models.data.names import listing, match_names
from lit_models.data.remarks import Remarks
from lit_models.data.spellings import respell, spelling_of
from lit_models.data.units import conversion, unit_in_name

MAX_CATEGORIES = 64  # per text column; rarer values look like unseen ones


@dataclass(frozen=True)
class Schema:
    """The matrix has the measurements (NaN where missing), then flags for gaps and categories."""

    features: list[str]
    categories: dict[str, list[str]]
    gaps: list[int]
    """The measurements that had missing cells in training."""
    units: dict[str, str] | None = None
    """Of the measurements that have one. None for a model from before units were kept."""
    decimals: dict[str, str] = field(default_factory=dict)
    """The decimal mark of the measurements that were written with commas, of either kind."""
    spellings: dict[str, dict[str, str]] = field(default_factory=dict)
    """For a text column, the other spellings that its categories had in training."""
    ignored: list[str] = field(default_factory=list)
    """Measurements that were empty in training, and columns that a detector does not watch. They
    keep their place, and are never read."""
    numbered: bool = False
    """Whether the training frame's columns were called 0, 1, 2, ..."""
    dropped: dict[str, str] = field(default_factory=dict)
    """Why each column of the training file that is no feature was left out."""

    @classmethod
    def fit(cls, X: Any) -> Schema:
        """For an array or a data frame."""
        table = frames.to_pandas(X)
        frame = frames.as_frame(table)
        # Most columns are numbers already, and a wide table is quicker to look at as a whole.
        plain = frame.loc[:, [frames.holds_numbers(dtype) for dtype in frame.dtypes]]
        others = [frames.column_of(frame, name) for name in frame if name not in plain]
        units = frame.attrs.get("units", {})
        return cls._of(
            list(frame.columns),
            others,
            missing=plain.isna().sum().to_dict(),
            rows=len(frame),
            units={name: unit for name, unit in units.items() if name in plain},
            numbered=isinstance(X, pd.DataFrame) and frames.is_numbered(table),
        )

    @classmethod
    def fit_columns(cls, columns: Sequence[Column], dropped: dict[str, str]) -> Schema:
        """For the cells of a file."""
        names, rows = [column.name for column in columns], len(columns[0])
        return cls._of(names, columns, missing={}, rows=rows, units={}, dropped=dropped)

    @classmethod
    def _of(
        cls,
        features: list[str],
        columns: Sequence[Column],
        missing: dict[str, int],
        rows: int,
        units: dict[str, str],
        **more: Any,
    ) -> Schema:
        categories, spellings, decimals = {}, {}, {}
        for column in columns:
            name = column.name
            if column.is_numeric:
                missing[name] = len(column) - len(column.present)
                if column.unit:
                    units[name] = column.unit
                if column.mark == "," or (column.mark and _has_commas(column)):
                    decimals[name] = column.mark
            else:
                categories[name] = _commonest(pd.Series(column.counts, column.spellings[1]))
                if column.merged:
                    spellings[name] = column.merged
        measurements = [name for name in features if name not in categories]
        gaps = [place for place, name in enumerate(measurements) if missing[name]]
        ignored = [name for name in measurements if missing[name] == rows]
        return cls(features, categories, gaps, units, decimals, spellings, ignored, **more)

    @property
    def measurements(self) -> list[str]:
        return [name for name in self.features if name not in self.categories]

    def widened(self, X: pd.DataFrame) -> Schema:
        """The same columns, with the categories and gaps of more rows, as `convert` gave them."""
        categories = {
            name: _commonest(X[name].astype(object).value_counts()) for name in self.categories
        }
        has_gaps = X[self.measurements].isna().any().to_numpy()
        return replace(self, categories=categories, gaps=np.flatnonzero(has_gaps).tolist())

    def ignoring(self, names: Sequence[str]) -> Schema:
        """As if these measurements had been empty in training."""
        ignored = {*self.ignored, *names}
        places = [place for place, name in enumerate(self.measurements) if name in ignored]
        gaps = sorted({*self.gaps, *places})
        return replace(self, gaps=gaps, ignored=[n for n in self.features if n in ignored])

    def convert(
        self, columns: Sequence[Column], remarks: Remarks, check_types: bool = True
    ) -> pd.DataFrame:
        """A file's cells, with the types, units and spellings of training.

        `check_types` refuses a column of text where training had numbers. Without it, as for a
        part of a file that is known to be right, the words are gaps.
        """
        values: dict[str, Any] = {}
        for column in columns:
            name = column.name
            if name in self.categories:
                codes, cells = factorize(column.cells)
                levels = self.respell(name, cells)
                texts = text_array(codes, levels)
                values[name] = pd.Categorical(texts) if column.declared else texts
                remarks.gaps[name] += int(values[name].isna().sum())
                known = self.categories[name]
                unknown = [level for level in levels if level and level not in known]
                if unknown and len(known) < MAX_CATEGORIES:
                    remarks.unknown.setdefault(name, unknown[0])
            else:
                values[name] = self._numbers(column, remarks, check_types)
        frame = pd.DataFrame(values, copy=False)
        if self.units:
            frame.attrs["units"] = self.units
        return frame

    def select(self, X: Any) -> pd.DataFrame:
        """The training columns of an array or a frame, with each measurement as numbers."""
        frame = self._match(X)
        for name, unit in frame.attrs.get("units", {}).items():
            wanted = (self.units or {}).get(name, unit)
            # Not converted: the attribute outlives any arithmetic that its user has done since.
            if conversion(unit, wanted) != 1:
                raise ValueError(
                    f"Column {name!r} was read in {unit}, but training had {wanted}. "
                    f"Convert it, and set X.attrs['units'][{name!r}] = {wanted!r}."
                )
        parsed = dict.fromkeys(self.ignored, np.full(len(frame), np.nan))
        for name, dtype in frame.dtypes.items():
            if not (frames.holds_numbers(dtype) or name in self.categories or name in parsed):
                column = frames.column_of(frame, name, self.decimals.get(name))
                parsed[name] = self._numbers(column, Remarks(), check_types=True)
        if parsed:
            frame = frame.copy(deep=False)
            for name, numbers in parsed.items():
                frame[name] = numbers
        return frame

    def encode(self, X: Any) -> np.ndarray:
        frame = self.select(X)
        measurements = self.measurements
        values = frame[measurements].to_numpy(dtype=np.float64, na_value=np.nan)
        infinite = np.isinf(values).any(axis=0)
        if infinite.any():
            raise ValueError(f"Column {measurements[infinite.argmax()]!r} holds infinite values.")
        flags = [np.isnan(values[:, self.gaps])] if self.gaps else []
        for name, known in self.categories.items():
            codes, cells = pd.factorize(frame[name])
            places = {value: place for place, value in enumerate(known)}
            levels = self.respell(name, cells) if self.units is not None else map(_exactly, cells)
            recode = [-1 if level is None else places.get(level, -1) for level in levels]
            flags.append(np.array([*recode, -1])[codes, None] == np.arange(len(known)))
        return np.hstack([values, *flags]) if flags else values

    def respell(self, name: str, cells: Any) -> list[str | None]:
        """Cells of a text column as training spelled their values; None for a gap."""
        known, others = set(self.categories[name]), self.spellings.get(name, {})
        texts = [cell if cell in known else spelling_of(cell) for cell in cells]
        texts = respell([others.get(text, text) for text in texts], known)
        return [None if text in MISSING and text not in known else text for text in texts]

    def _match(self, X: Any) -> pd.DataFrame:
        """By name where both sides have names, or else by position."""
        table = frames.to_pandas(X)
        frame = frames.as_frame(table)
        if table is X or hasattr(X, "to_pandas"):
            names = [str(name) for name in table.columns]
            places = match_names(self.features, names)
            if self.numbered and not places and not frames.is_numbered(table):
                numbers = match_names([str(n) for n in range(len(self.features))], names)
                places = {self.features[int(n)]: place for n, place in numbers.items()}
            missing = [name for name in self.features if name not in places]
            if set(missing) <= set(self.ignored):
                # An ignored column that is absent borrows another's place, as it is never read.
                order = [places.get(name, 0) for name in self.features]
                return frame.iloc[:, order].set_axis(self.features, axis=1)
            unnamed = self.features == frames.default_names(len(self.features))
            if not frames.is_numbered(table) and (places or not unnamed):
                raise ValueError(f"These columns are missing: {listing(missing, 50)}.")
        if frame.shape[1] != len(self.features):
            raise ValueError(f"Expected {len(self.features)} columns, got {frame.shape[1]}.")
        return frame.set_axis(self.features, axis=1)

    def _numbers(self, column: Column, remarks: Remarks, check_types: bool) -> np.ndarray:
        name = column.name
        if name in self.ignored:
            return np.full(len(column), np.nan)
        wanted = "" if self.units is None else self.units.get(name) or unit_in_name(name)
        if wanted and not column.unit and column.cells.dtype == object:
            column = column.in_unit(wanted)
        numbers = column.numbers
        mostly_text = len(column.unreadable) > len(column.present)
        if column.other_unit and name in (self.units or {}):
            row, text = column.other_unit
            raise ValueError(
                f"column {name!r} is in {column.unit}, but row {row} holds {text!r}, "
                "which cannot be converted to that."
            )
        if check_types and mostly_text:
            row, text = column.unreadable[0]
            raise ValueError(
                f"column {name!r} held numbers in training, but here it holds text, "
                f"such as {listing([text])} in row {row}."
            )
        remarks.add_numbers(column)
        if self.units is None or not column.unit:
            return numbers
        if name not in self.units and column.stated_unit:
            return numbers  # A row of units, where training had none, changes no number.
        factor = conversion(column.unit, wanted)
        if factor is None:
            had = f"was in {wanted}" if wanted else "had no unit"
            raise ValueError(
                f"column {name!r} is in {column.unit}, but in training it {had}. "
                "Give its numbers as training had them."
            )
        if factor == 1:
            return numbers
        remarks.converted[name] = column.unit, wanted
        return numbers * factor


def _commonest(counts: pd.Series) -> list[str]:
    return sorted(counts.sort_index().nlargest(MAX_CATEGORIES).index)


def _exactly(cell: Any) -> str:
    """A category as models from before format 3 know it, which merged no spellings."""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _has_commas(column: Column) -> bool:
    cells = column.sample.cells
    return cells.dtype == object and any(isinstance(cell, str) and "," in cell for cell in cells)
