"""From a table to a network's input: a `Schema` lays the numbers out, a `Scaler` scales them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from lit_models.data.scaling import Scaler
from lit_models.data.schema import Schema


@dataclass(frozen=True)
class Preprocessor:
    """Both are fitted on the same rows."""

    schema: Schema
    scaler: Scaler

    @classmethod
    def fit(cls, X: Any, scaling: str = "standard", y: Any = None) -> Preprocessor:
        schema = Schema.fit(X)
        return cls(schema, Scaler.fit(schema.encode(X), len(schema.measurements), scaling, y=y))

    def transform(self, X: Any) -> np.ndarray:
        return self.scaler.transform(self.schema.encode(X))
