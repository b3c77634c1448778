"""How strange a row is, as a saved model computes it. `lit_models.novelty` fits these."""

from lit_models.model.novelty.healthy import HealthyRows
from lit_models.model.novelty.known import KnownRows

Novelty = KnownRows | HealthyRows
KINDS: dict[str, type[KnownRows] | type[HealthyRows]] = {"known": KnownRows, "healthy": HealthyRows}

__all__ = ["KINDS", "HealthyRows", "KnownRows", "Novelty"]
