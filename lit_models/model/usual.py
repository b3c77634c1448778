"""What the columns usually hold, against which a row is explained and a shift is named."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from lit_models.data.schema import Schema
from lit_models.model.arrays import Arrays
from lit_models.tasks import AnyTask


@dataclass(frozen=True, eq=False)
class Usual:
    values: np.ndarray

    @classmethod
    def fit(cls, schema: Schema, matrix: np.ndarray, y: np.ndarray | None, task: AnyTask) -> Usual:
        """From the training rows as `schema` encodes them. A detector has no targets `y`."""
        return cls(np.median(np.nan_to_num(matrix), axis=0))

    def store(self, arrays: Arrays) -> dict[str, Any]:
        """Puts its arrays under "usual", and returns the rest, for model.json."""
        arrays.put("usual", values=self.values)
        return {}

    @classmethod
    def restore(
        cls, description: dict[str, Any], arrays: Arrays, schema: Schema, task: AnyTask
    ) -> Usual:
        """Raises a ValueError if the parts do not fit."""
        return cls(**arrays.take("usual"))
