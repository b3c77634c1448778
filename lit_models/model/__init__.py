"""The deployable form of every model family. It needs NumPy, but not torch."""

from lit_models.model.model import Model
from lit_models.model.network import Dense, Network
from lit_models.model.store import load

__all__ = ["Dense", "Model", "Network", "load"]
