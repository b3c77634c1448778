"""The deployable form of every model family. It needs NumPy, but not torch."""

from lit_models.model.model import Model, load
from lit_models.model.network import Dense, Network

__all__ = ["Dense", "Model", "Network", "load"]
