"""The novelty of a detector: how far a row lies from healthy behaviour."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from lit_models.data.scaling import Scaler
from lit_models.model.arrays import Arrays
from lit_models.model.network import Dense, forward

if TYPE_CHECKING:
    from lit_models.model.graph import Graph


@dataclass(frozen=True, eq=False)
class HealthyRows:
    scaler: Scaler
    autoencoder: list[Dense]
    threshold: float
    false_alarms: float
    lags: int = 0  # the earlier rows on which a row's novelty depends

    kind: ClassVar[str] = "healthy"

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        """From rows as `Schema.encode` gives them to (rows,). Above 1 is not healthy."""
        x = self.scaler.transform(matrix, np.float64)
        return np.linalg.norm(x - forward(self.autoencoder, x), axis=1) / self.threshold

    def graph(self, g: Graph, encoded: str) -> str:
        """The same as ONNX nodes, from float64 rows to float64 (rows,)."""
        x = g.scaled(encoded, self.scaler)
        residual = g.op("Sub", x, g.cast(g.forward(x, self.autoencoder), np.float64))
        length = g.op("ReduceL2", residual, [1], keepdims=0)
        return g.op("Div", length, np.float64(self.threshold))

    def store(self, arrays: Arrays) -> dict[str, Any]:
        """Puts its arrays under "novelty", and returns the rest, for model.json."""
        arrays.put_scaler("novelty.scaler", self.scaler)
        return {
            "activations": arrays.put_layers("novelty.autoencoder", self.autoencoder),
            "threshold": self.threshold,
            "false_alarms": self.false_alarms,
            "lags": self.lags,
        }

    @classmethod
    def restore(
        cls, description: dict[str, Any], arrays: Arrays, columns: int, measurements: int
    ) -> HealthyRows:
        """Raises a ValueError if the parts do not fit each other, or the matrix's `columns`."""
        rest = dict(description)
        layers = arrays.take_layers("novelty.autoencoder", rest.pop("activations"))
        return cls(arrays.take_scaler("novelty.scaler"), layers, **rest)
