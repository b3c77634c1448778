"""A trained network as plain arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lit_models.data.scaling import Scaler

_LEAST_EXPONENT = -80  # exp(80) still fits float32
_CACHED_CELLS = 1 << 15  # of a layer's output, so that it stays in a core's own cache
_FEWEST_ROWS = 256  # with fewer, reading the weights takes longer than multiplying them


def _sigmoid(z: np.ndarray) -> np.ndarray:
    out = np.maximum(z, _LEAST_EXPONENT)
    np.negative(out, out=out)
    np.exp(out, out=out)
    out += 1
    return np.divide(1, out, out=out)


def _silu(z: np.ndarray) -> np.ndarray:
    out = _sigmoid(z)
    out *= z
    return out


ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "linear": lambda z: z,
    "sigmoid": _sigmoid,
    "relu": lambda z: np.maximum(z, 0),
    "silu": _silu,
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


def slices(network: Network, rows: int) -> list[slice]:
    """So many rows, in parts that pass quickly through the network. No rows are one part."""
    widest = max(max(layer.weight.shape) for layer in network.layers)
    step = max(_FEWEST_ROWS, _CACHED_CELLS // widest)
    return [slice(start, start + step) for start in range(0, max(rows, 1), step)]


def mean_output(
    networks: Sequence[Network], output: Callable[[np.ndarray], np.ndarray], matrix: np.ndarray
) -> np.ndarray:
    """The `output` of each network's last layer for encoded rows, averaged by their shares."""
    # Double precision makes a row's answer independent of the rows beside it.
    scalers = {id(network.scaler): network.scaler for network in networks}
    inputs = {key: scaler.transform(matrix, np.float64) for key, scaler in scalers.items()}
    total = np.zeros((len(matrix), len(networks[0].layers[-1].bias)))
    for network in networks:
        scaled = inputs[id(network.scaler)]
        for rows in slices(network, len(matrix)):
            total[rows] += network.share * output(forward(network.layers, scaled[rows]))
    return total / sum(network.share for network in networks)
