"""The novelty of a detector: how far a row lies from healthy behaviour."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import msgspec
import numpy as np

from lit_models.model.arrays import Arrays
from lit_models.model.novelty.distances import PARTS, Distances
from lit_models.model.novelty.limits import Limits
from lit_models.model.novelty.window import Window
from lit_models.model.widths import expect
from lit_models.utils.files import checked

if TYPE_CHECKING:
    from lit_models.model.graph import Graph

MOST_LAGS = 100
_STUCK = 2.0  # added to the novelty for each stuck sensor
_Positive = Annotated[float, msgspec.Meta(gt=0)]


class _Description(msgspec.Struct, forbid_unknown_fields=True):
    activations: list[str]
    threshold: _Positive
    false_alarms: Annotated[float, msgspec.Meta(gt=0, lt=1)]
    lags: Annotated[int, msgspec.Meta(ge=0, le=MOST_LAGS)]
    usual_score: Annotated[float, msgspec.Meta(ge=0)]
    window_gain: _Positive


@dataclass(frozen=True, eq=False)
class HealthyRows:
    """The distances judge a row as a whole, the window its past, and the limits each column."""

    distances: Distances
    weights: np.ndarray  # of each squared distance in a row's own score
    window: Window
    limits: Limits
    threshold: float
    false_alarms: float  # the share of held-out healthy rows whose novelty was above 1

    kind: ClassVar[str] = "healthy"

    @property
    def lags(self) -> int:
        """The earlier rows on which a row's novelty depends."""
        return self.window.lags

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        """From a sequence of encoded rows to (rows,). Above 1 is flagged."""
        scores = self._own_scores(matrix)
        return self._novelty(matrix, scores, np.arange(len(matrix)), matrix, scores)

    def instead(self, matrix: np.ndarray, places: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The novelty that each of `rows` would have at its place in the sequence `matrix`."""
        return self._novelty(matrix, self._own_scores(matrix), places, rows, self._own_scores(rows))

    def _own_scores(self, rows: np.ndarray) -> np.ndarray:
        return np.sqrt(self.distances(rows) @ self.weights)

    def _novelty(
        self,
        matrix: np.ndarray,
        scores: np.ndarray,
        places: np.ndarray,
        rows: np.ndarray,
        own: np.ndarray,
    ) -> np.ndarray:
        novelty = self.window.scores(scores, places, own) / self.threshold
        return novelty + self.limits(rows) + _STUCK * self.window.stuck(matrix, places, rows)

    def graph(self, g: Graph, encoded: str) -> str:
        """The same as ONNX nodes, from float64 rows to float64 (rows,)."""
        squares = g.op("Mul", self.distances.graph(g, encoded), self.weights)
        own = g.op("Sqrt", g.op("ReduceSum", squares, [1], keepdims=0))
        novelty = g.op("Div", self.window.score_nodes(g, own), np.float64(self.threshold))
        novelty = g.op("Add", novelty, self.limits.graph(g, encoded))
        if not len(self.window.restless):
            return novelty
        stuck = self.window.stuck_nodes(g, encoded)
        return g.op("Add", novelty, g.op("Mul", stuck, np.float64(_STUCK)))

    def store(self, arrays: Arrays) -> dict[str, Any]:
        """Puts its arrays under "novelty", and returns the rest, for model.json."""
        arrays.put("novelty.score", weights=self.weights, restless=self.window.restless)
        self.limits.store(arrays, "novelty.limits")
        description = _Description(
            activations=self.distances.store(arrays, "novelty"),
            threshold=self.threshold,
            false_alarms=self.false_alarms,
            lags=self.lags,
            usual_score=self.window.usual,
            window_gain=self.window.gain,
        )
        return msgspec.structs.asdict(description)

    @classmethod
    def restore(
        cls, description: dict[str, Any], arrays: Arrays, columns: int, measurements: int
    ) -> HealthyRows:
        """Raises a ValueError if the parts do not fit each other, or the matrix's `columns`."""
        stored = checked(description, _Description, "the detector")
        distances = Distances.restore(arrays, "novelty", stored.activations, columns, measurements)
        named = arrays.take("novelty.score")
        if named.keys() != {"weights", "restless"}:
            raise ValueError("the detector's score lacks an array, or has one too many")
        weights, restless = named["weights"], named["restless"]
        expect("the detector's weights", weights, (len(PARTS),))
        expect("the detector's list of sensors", restless, (restless.size,))
        if restless.dtype.kind != "i" or not set(restless) <= set(range(measurements)):
            raise ValueError("the detector watches a sensor that does not exist")
        if len(restless) and not stored.lags:
            raise ValueError("the detector watches for stuck sensors, but has no lags")
        window = Window(stored.lags, stored.usual_score, stored.window_gain, restless)
        limits = Limits.restore(arrays, "novelty.limits", columns, measurements)
        return cls(distances, weights, window, limits, stored.threshold, stored.false_alarms)
