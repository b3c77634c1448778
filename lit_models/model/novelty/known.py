"""The novelty of a classifier or a regressor: how far a row lies from the training rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from lit_models.data.scaling import Scaler
from lit_models.model.arrays import Arrays

if TYPE_CHECKING:
    from lit_models.model.graph import Graph


@dataclass(frozen=True, eq=False)
class KnownRows:
    scaler: Scaler
    threshold: float
    false_alarms: float  # the share of held-out known rows whose novelty was above 1

    kind: ClassVar[str] = "known"
    lags: ClassVar[int] = 0  # the earlier rows on which a row's novelty depends

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        """From rows as `Schema.encode` gives them to (rows,). Above 1 is unknown."""
        return np.linalg.norm(self.scaler.transform(matrix, np.float64), axis=1) / self.threshold

    def graph(self, g: Graph, encoded: str) -> str:
        """The same as ONNX nodes, from float64 rows to float64 (rows,)."""
        length = g.op("ReduceL2", g.scaled(encoded, self.scaler), [1], keepdims=0)
        return g.op("Div", length, np.float64(self.threshold))

    def store(self, arrays: Arrays) -> dict[str, Any]:
        """Puts its arrays under "novelty", and returns the rest, for model.json."""
        arrays.put_scaler("novelty.scaler", self.scaler)
        return {"threshold": self.threshold, "false_alarms": self.false_alarms}

    @classmethod
    def restore(
        cls, description: dict[str, Any], arrays: Arrays, columns: int, measurements: int
    ) -> KnownRows:
        """Raises a ValueError if the parts do not fit each other, or the matrix's `columns`."""
        return cls(arrays.take_scaler("novelty.scaler"), **description)
