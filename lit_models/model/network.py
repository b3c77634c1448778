"""A trained network as plain arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lit_models.data.scaling import Scaler

_LEAST_EXPONENT = -80  # exp(80) still fits float32
_CACHED_CELLS = 1 << 15  # of a layer's output, so that it stays in the cache
_FEWEST_ROWS = 64  # with fewer, reading the weights takes longer than multiplying them
_SCALED_ROWS = 2048  # at once: scaling has a cost for each call and column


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

    @property
    def width(self) -> int:
        """The most numbers that a row becomes on its way through."""
        return max(max(layer.weight.shape) for layer in self.layers)


def forward(layers: Sequence[Dense], x: np.ndarray) -> np.ndarray:
    for layer in layers:
        x = x @ layer.weight
        x += layer.bias
        x = ACTIVATIONS[layer.activation](x)
    return x


def slices(network: Network, rows: int) -> list[slice]:
    """So many rows, in parts that pass quickly through the network. No rows are one part."""
    step = max(_FEWEST_ROWS, _CACHED_CELLS // network.width)
    return [slice(start, start + step) for start in range(0, max(rows, 1), step)]


def mean_output(
    networks: Sequence[Network], output: Callable[[np.ndarray], np.ndarray], matrix: np.ndarray
) -> np.ndarray:
    """The `output` of each network's last layer for encoded rows, averaged by their shares."""
    scalers = {id(network.scaler): network.scaler for network in networks}
    total = np.zeros((len(matrix), len(networks[0].layers[-1].bias)))
    for start in range(0, len(matrix), _SCALED_ROWS):
        block, sums = matrix[start : start + _SCALED_ROWS], total[start : start + _SCALED_ROWS]
        # Double precision makes a row's answer independent of the rows beside it.
        inputs = {key: scaler.transform(block, np.float64) for key, scaler in scalers.items()}
        for network in networks:
            x = inputs[id(network.scaler)]
            raw = [forward(network.layers, x[rows]) for rows in slices(network, len(x))]
            sums += network.share * output(np.concatenate(raw))
    total /= sum(network.share for network in networks)
    return total
