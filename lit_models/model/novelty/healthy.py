"""The novelty of a detector: how far a row lies from healthy behaviour."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import msgspec
import numpy as np

from lit_models.model.arrays import Arrays
from lit_models.model.novelty.distances import PARTS, Distances
from lit_models.model.novelty.limits import Limits
from lit_models.model.novelty.window import Measured, Window
from lit_models.model.widths import expect
from lit_models.utils.files import checked

if TYPE_CHECKING:
    from lit_models.model.graph import Graph

MOST_LAGS = 100
_STUCK = 2.0  # added to the novelty for each stuck sensor
_Positive = Annotated[float, msgspec.Meta(gt=0)]
_NotNegative = Annotated[float, msgspec.Meta(ge=0)]


class _Description(msgspec.Struct, forbid_unknown_fields=True):
    activations: list[str]
    threshold: _Positive
    false_alarms: Annotated[float, msgspec.Meta(gt=0, lt=1)]
    lags: Annotated[int, msgspec.Meta(ge=0, le=MOST_LAGS)]
    usual_score: _NotNegative
    mean_gain: _Positive
    along_gain: _NotNegative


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
        rows = self.measure(matrix)
        return self.judge(rows, np.arange(len(matrix)), rows)

    def measure(self, matrix: np.ndarray) -> Measured:
        whitened, squares = self.distances(matrix)
        return Measured(matrix, whitened, np.sqrt(squares @ self.weights))

    def judge(self, sequence: Measured, places: np.ndarray, rows: Measured) -> np.ndarray:
        """The novelty that each of `rows` has at its place in the `sequence`."""
        novelty = self.window.scores(sequence, places, rows) / self.threshold
        novelty += self.limits(rows.matrix)
        return novelty + _STUCK * self.window.stuck(sequence, places, rows)

    def graph(self, g: Graph, encoded: str) -> str:
        """The same as ONNX nodes, from float64 rows to float64 (rows,)."""
        whitened, squares = self.distances.graph(g, encoded)
        own = g.op("Sqrt", g.op("ReduceSum", g.op("Mul", squares, self.weights), [1], keepdims=0))
        scores = self.window.score_nodes(g, whitened, own)
        novelty = g.op("Div", scores, np.float64(self.threshold))
        novelty = g.op("Add", novelty, self.limits.graph(g, encoded))
        if not len(self.window.restless):
            return novelty
        stuck = self.window.stuck_nodes(g, encoded)
        return g.op("Add", novelty, g.op("Mul", stuck, np.float64(_STUCK)))

    def store(self, arrays: Arrays) -> dict[str, Any]:
        """Puts its arrays under "novelty", and returns the rest, for model.json."""
        window = self.window
        arrays.put("novelty.score", weights=self.weights)
        arrays.put("novelty.window", shift_gains=window.shift_gains, restless=window.restless)
        self.limits.store(arrays, "novelty.limits")
        description = _Description(
            activations=self.distances.store(arrays, "novelty"),
            threshold=self.threshold,
            false_alarms=self.false_alarms,
            lags=self.lags,
            usual_score=window.usual,
            mean_gain=window.mean_gain,
            along_gain=window.along_gain,
        )
        return msgspec.structs.asdict(description)

    @classmethod
    def restore(
        cls, description: dict[str, Any], arrays: Arrays, columns: int, measurements: int
    ) -> HealthyRows:
        """Raises a ValueError if the parts do not fit each other, or the matrix's `columns`."""
        stored = checked(description, _Description, "the detector")
        distances = Distances.restore(arrays, "novelty", stored.activations, columns, measurements)
        weights = arrays.take("novelty.score").get("weights", np.empty(0))
        expect("the detector's weights", weights, (len(PARTS),))
        window = Window(
            lags=stored.lags,
            usual=stored.usual_score,
            mean_gain=stored.mean_gain,
            along_gain=stored.along_gain,
            **arrays.take("novelty.window"),
        )
        restless = window.restless
        expect("the detector's shift gains", window.shift_gains, distances.axes.shape[1:])
        expect("the detector's list of sensors", restless, (restless.size if stored.lags else 0,))
        if restless.dtype.kind != "i" or not set(restless) <= set(range(measurements)):
            raise ValueError("the detector watches a sensor that does not exist")
        limits = Limits.restore(arrays, "novelty.limits", columns, measurements)
        return cls(distances, weights, window, limits, stored.threshold, stored.false_alarms)
