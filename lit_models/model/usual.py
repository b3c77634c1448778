"""What the columns usually hold, against which a row is explained and a shift is named.

Each column is summed up on its own, so no training row can be told from it.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
import numpy as np
import pandas as pd

from lit_models.data.schema import Schema
from lit_models.model.arrays import Arrays
from lit_models.model.encoding import values_of
from lit_models.model.widths import expect
from lit_models.tasks import AnyTask, Classes

QUANTILES = 8
TAIL = 0.01  # of the rows lie below `low`, and as many above `high`
_SAMPLE_CELLS, _FEWEST_SAMPLED, _MOST_SAMPLED = 1 << 21, 1000, 10_000
_HASHED_COLUMNS = 16  # enough to tell rows apart, wherever they stand in the table


@dataclass(frozen=True, eq=False)
class Profile:
    """Of some rows, for each of the user's columns, in the `values` of `encoding.py`."""

    quantiles: np.ndarray  # (QUANTILES, columns): each stands for an equal share, gaps included
    typical: np.ndarray  # (columns,): the median, or a text column's commonest value
    low: np.ndarray  # (columns,)
    high: np.ndarray  # (columns,)

    @classmethod
    def of(cls, values: np.ndarray, measurements: int) -> Profile:
        """Every number is one that occurs in `values`, so a column of counts has whole ones."""
        ordered = np.sort(values, axis=0) + 0.0  # Gaps go last, and -0 becomes 0.
        levels = (np.arange(QUANTILES) + 0.5) / QUANTILES
        quantiles = ordered[(levels * len(values)).astype(int)]
        last = np.count_nonzero(~np.isnan(ordered), axis=0).clip(1) - 1
        places = np.rint(np.outer([TAIL, 0.5, 1 - TAIL], last)).astype(int)
        low, typical, high = np.take_along_axis(ordered, places, axis=0)
        for column in range(measurements, values.shape[1]):
            present = ordered[: last[column] + 1, column]
            categories, counts = np.unique(present, return_counts=True)
            typical[column] = categories[counts.argmax()]
        return cls(quantiles, typical, low, high)

    def references(self) -> np.ndarray:
        """(QUANTILES, columns): made-up rows, in which each column takes each quantile once."""
        # In their own order they would make one row that is low throughout, and one that is high.
        columns = np.arange(self.quantiles.shape[1])
        keys = pd.util.hash_array(np.arange(self.quantiles.size)).reshape(-1, QUANTILES)
        return self.quantiles[keys.T.argsort(axis=0), columns]

    def deviations(self, values: np.ndarray, measurements: int) -> np.ndarray:
        """How far rows of `values` lie from typical: `low` and `high` lie about 1 away."""
        with np.errstate(all="ignore"):
            far = np.abs(values - self.typical) / ((self.high - self.low) / 2)
        far[values == self.typical] = 0
        far[:, measurements:] = values[:, measurements:] != self.typical[measurements:]
        far[np.isnan(values)] = 0
        return np.where(self.unusual_gaps(values), np.inf, far)

    def unusual_gaps(self, values: np.ndarray) -> np.ndarray:
        """Where `values` have a gap or an unknown category in a column that seldom has one."""
        return np.isnan(values) & ~np.isnan(self.quantiles).any(axis=0)


class _Description(msgspec.Struct, forbid_unknown_fields=True):
    rows: Annotated[int, msgspec.Meta(ge=1)]
    healthy: bool


@dataclass(frozen=True, eq=False)
class Usual:
    rows: int  # of training
    everything: Profile
    healthy: Profile | None = None  # of a classifier's healthy class, where that is known
    shares: np.ndarray | None = None  # (classes,)

    @property
    def shown(self) -> Profile:
        """The values that a row's own are shown beside."""
        return self.healthy or self.everything

    @classmethod
    def fit(cls, schema: Schema, matrix: np.ndarray, y: np.ndarray | None, task: AnyTask) -> Usual:
        """From the training rows as `schema` encodes them. A detector has no targets `y`."""

        def profile(rows: np.ndarray) -> Profile:
            values = values_of(schema, matrix[_sample(matrix, rows)])
            return Profile.of(values, len(schema.measurements))

        everything = profile(np.arange(len(matrix)))
        if y is None or not isinstance(task, Classes):
            return cls(len(matrix), everything)
        healthy_rows = np.flatnonzero(y == task.decision.healthy)
        healthy = profile(healthy_rows) if len(healthy_rows) else None
        shares = np.bincount(y, minlength=task.outputs) / len(y)
        return cls(len(matrix), everything, healthy, shares)

    def store(self, arrays: Arrays) -> dict[str, Any]:
        """Puts its arrays under "usual", and returns the rest, for model.json."""
        arrays.put("usual.everything", **vars(self.everything))
        if self.healthy is not None:
            arrays.put("usual.healthy", **vars(self.healthy))
        arrays.put("usual.classes", shares=self.shares)
        return {"rows": self.rows, "healthy": self.healthy is not None}

    @classmethod
    def restore(
        cls, description: dict[str, Any], arrays: Arrays, schema: Schema, task: AnyTask
    ) -> Usual:
        """Raises a ValueError if the parts do not fit."""
        described = msgspec.convert(description, _Description)
        everything = _restored(arrays, "usual.everything", schema)
        healthy = _restored(arrays, "usual.healthy", schema) if described.healthy else None
        shares = None
        if isinstance(task, Classes):
            shares = arrays.take("usual.classes").get("shares")
            expect("the classes' shares", shares, (task.outputs,))
        return cls(described.rows, everything, healthy, shares)


def _sample(matrix: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Some of these rows, chosen by what they hold and not by where they stand."""
    size = np.clip(_SAMPLE_CELLS // matrix.shape[1], _FEWEST_SAMPLED, _MOST_SAMPLED)
    if len(rows) <= size:
        return rows
    columns = np.linspace(0, matrix.shape[1] - 1, _HASHED_COLUMNS).astype(int)
    cells = pd.DataFrame(matrix[np.ix_(rows, np.unique(columns))], copy=False)
    hashes = pd.util.hash_pandas_object(cells, index=False).to_numpy()
    # Even steps give copies of a row their share, which the smallest hashes would not.
    return rows[hashes.argsort()[np.linspace(0, len(rows) - 1, size).astype(int)]]


def _restored(arrays: Arrays, prefix: str, schema: Schema) -> Profile:
    profile, columns = Profile(**arrays.take(prefix)), len(schema.features)
    expect("the usual quantiles", profile.quantiles, (QUANTILES, columns))
    for name in ("typical", "low", "high"):
        expect(f"the usual {name} values", getattr(profile, name), (columns,))
    sizes = [len(known) for known in schema.categories.values()]
    categories = profile.typical[len(schema.measurements) :]
    if ((categories < 0) | (categories >= sizes)).any():
        raise ValueError("a usual value is none of its column's categories")
    return profile
