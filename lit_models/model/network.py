"""A trained network as plain arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lit_models.data.scaling import Scaler


def _sigmoid(z: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.maximum(z, -80)))


ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "linear": lambda z: z,
    "sigmoid": _sigmoid,
    "relu": lambda z: np.maximum(z, 0),
    "silu": lambda z: z * _sigmoid(z),
}


@dataclass(frozen=True)
class Dense:
    weight: np.ndarray  # (inputs, units)
    bias: np.ndarray  # (units,)
    activation: str


@dataclass(frozen=True)
class Network:
    """Layers that end in logits or a standardised quantity, and the scaling of their input."""

    scaler: Scaler
    layers: Sequence[Dense]
    share: float = 1.0  # its weight in an ensemble


def forward(layers: Sequence[Dense], x: np.ndarray) -> np.ndarray:
    for layer in layers:
        x = x @ layer.weight
        x += layer.bias
        x = ACTIVATIONS[layer.activation](x)
    return x
