"""The novelty of a detector: how far a row lies from healthy behaviour."""

from dataclasses import dataclass
from typing import ClassVar

from lit_models.model.novelty.known import KnownRows


@dataclass(frozen=True, eq=False)
class HealthyRows(KnownRows):
    kind: ClassVar[str] = "healthy"
