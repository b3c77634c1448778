"""The novelty of a classifier or a regressor: how far a row lies from the training rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import msgspec
import numpy as np

from lit_models.model.arrays import Arrays
from lit_models.model.novelty.codes import Codes
from lit_models.model.novelty.limits import Limits
from lit_models.model.novelty.prototypes import Prototypes

if TYPE_CHECKING:
    from lit_models.model.graph import Graph


class _Description(msgspec.Struct):
    threshold: Annotated[float, msgspec.Meta(gt=0)]
    false_alarms: Annotated[float, msgspec.Meta(gt=0, lt=1)]
    coarse: int  # the number of coarse prototypes


@dataclass(frozen=True, eq=False)
class KnownRows:
    """The prototypes judge a row as a whole, and the limits each of its columns."""

    prototypes: Prototypes
    limits: Limits
    codes: Codes
    threshold: float  # of the prototypes' score
    false_alarms: float  # the share of known rows whose novelty may be above 1

    kind: ClassVar[str] = "known"
    lags: ClassVar[int] = 0  # the earlier rows on which a row's novelty depends

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        """From rows as `Schema.encode` gives them to (rows,). Above 1 is unknown."""
        matrix = self.codes.as_gaps(matrix)
        return self.prototypes(matrix) / self.threshold + self.limits(matrix)

    def graph(self, g: Graph, encoded: str) -> str:
        """The same as ONNX nodes, from float64 rows to float64 (rows,)."""
        encoded = self.codes.graph(g, encoded, len(self.prototypes.scaler.fill))
        distance = g.op("Div", self.prototypes.graph(g, encoded), np.float64(self.threshold))
        return g.op("Add", distance, self.limits.graph(g, encoded))

    def store(self, arrays: Arrays) -> dict[str, Any]:
        """Puts its arrays under "novelty", and returns the rest, for model.json."""
        self.prototypes.store(arrays, "novelty.prototypes")
        self.limits.store(arrays, "novelty.limits")
        self.codes.store(arrays, "novelty.codes")
        described = _Description(self.threshold, self.false_alarms, len(self.prototypes.coarse))
        return msgspec.structs.asdict(described)

    @classmethod
    def restore(
        cls, description: dict[str, Any], arrays: Arrays, columns: int, measurements: int
    ) -> KnownRows:
        """Raises a ValueError if the parts do not fit each other, or the matrix's `columns`."""
        try:
            described = msgspec.convert(description, _Description)
        except msgspec.ValidationError as error:
            raise ValueError(f"in the novelty: {error}") from None
        return cls(
            Prototypes.restore(
                arrays, "novelty.prototypes", columns, measurements, described.coarse
            ),
            Limits.restore(arrays, "novelty.limits", columns, measurements),
            Codes.restore(arrays, "novelty.codes", measurements),
            described.threshold,
            described.false_alarms,
        )
