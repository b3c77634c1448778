"""The named arrays of a model's weights file."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lit_models.data.scaling import Scaler
from lit_models.model.network import Dense


class Arrays:
    """Each part of a model puts its arrays under a prefix, and takes them out again."""

    def __init__(self, named: dict[str, np.ndarray] | None = None) -> None:
        self.named = dict(named or {})

    def put(self, prefix: str, **arrays: np.ndarray | None) -> None:
        for name, array in arrays.items():
            if array is not None:
                self.named[f"{prefix}.{name}"] = np.ascontiguousarray(array)

    def take(self, prefix: str) -> dict[str, Any]:
        """All that is left under `prefix`."""
        names = [name for name in self.named if name.startswith(f"{prefix}.")]
        if not names:
            raise ValueError(f"the weights hold no {prefix}.*")
        return {name.removeprefix(f"{prefix}."): self.named.pop(name) for name in names}

    def put_scaler(self, prefix: str, scaler: Scaler) -> None:
        self.put(prefix, **vars(scaler))

    def take_scaler(self, prefix: str) -> Scaler:
        return Scaler(**self.take(prefix))

    def put_layers(self, prefix: str, layers: Sequence[Dense]) -> list[str]:
        """Returns the activations, for the description."""
        for i, layer in enumerate(layers):
            self.put(f"{prefix}.{i}", weight=layer.weight, bias=layer.bias)
        return [layer.activation for layer in layers]

    def take_layers(self, prefix: str, activations: Sequence[str]) -> list[Dense]:
        return [
            Dense(**self.take(f"{prefix}.{i}"), activation=activation)
            for i, activation in enumerate(activations)
        ]
