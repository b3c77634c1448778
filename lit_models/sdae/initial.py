"""The initial weights of one network. Each is (units, 1 + inputs), with the bias in column 0."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from lit_models.sdae.draws import glorot

# A sigmoid's slope is at most a quarter, so a layer above one needs four times Glorot's weights
# (Glorot and Bengio 2010). Features that lie in [-1, 1] need about twice.
_FIRST_GAIN, _LATER_GAIN = 2.0, 4.0
# A decoder this strong rebuilds its input from the sigmoid's linear middle. With a weak one,
# pretraining inflates the encoder's weights until its units saturate.
_DECODER_GAIN = 8.0
_RESTING = 0.5  # the output of a sigmoid whose input is 0


class _Start(NamedTuple):
    """How an orthogonal layer begins."""

    reach: float  # about the sum of a unit's absolute weights, whatever the width below
    bias: float  # a unit's input while the layer below is at rest


# Adam moves every weight equally far. So fine-tuning writes a small first layer afresh and hardly
# turns a large second one, which generalises better on few rows than when both move alike.
# The second rests low, where the sparsity penalty wants it.
_STARTS = _Start(0.04, 0.0), _Start(48.0, -2.0)


def initial_weights(
    widths: Sequence[int], seed: int, init: str
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """The encoders with the output layer, and the decoders. `widths` begins with the features."""
    shapes = list(pairwise(widths))
    if init == "orthogonal" and len(shapes) == len(_STARTS) + 1:
        return _orthogonal(shapes, seed)
    layers = [glorot(seed, i, units, inputs) for i, (inputs, units) in enumerate(shapes)]
    if init in ("tied", "orthogonal"):  # the orthogonal weights are sized for two layers
        return _tied(layers)
    decoders = [
        glorot(seed, len(widths) + i, inputs, units)
        for i, (inputs, units) in enumerate(shapes[:-1])
    ]
    return [_with_bias(weight) for weight in layers], [_with_bias(weight) for weight in decoders]


def _tied(drawn: list[np.ndarray]) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Each decoder begins as a multiple of its encoder's transpose, and the output layer at zero.

    The biases put every unit at rest when its inputs are.
    """
    encoders, decoders = [], []
    for i, weight in enumerate(drawn[:-1]):
        gain, resting_input = (_FIRST_GAIN, 0.0) if i == 0 else (_LATER_GAIN, _RESTING)
        encoder = gain * weight
        decoder = _DECODER_GAIN * encoder.T
        encoders.append(_with_bias(encoder, -resting_input * encoder.sum(axis=1)))
        decoders.append(_with_bias(decoder, resting_input - _RESTING * decoder.sum(axis=1)))
    return [*encoders, _with_bias(np.zeros_like(drawn[-1]))], decoders


def _orthogonal(
    shapes: Sequence[tuple[int, int]], seed: int
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """The output layer begins at zero."""
    *hidden, (top, outputs) = shapes
    pairs = [_autoencoder(seed, i, inputs, units) for i, (inputs, units) in enumerate(hidden)]
    output_layer = np.zeros((outputs, 1 + top), np.float32)
    return [*(encoder for encoder, _ in pairs), output_layer], [decoder for _, decoder in pairs]


@lru_cache(maxsize=256)  # a search asks for the same few again and again
def _autoencoder(seed: int, layer: int, inputs: int, units: int) -> tuple[np.ndarray, np.ndarray]:
    """An orthogonal encoder, and the decoder that inverts it as far as the sigmoid is linear."""
    reach, bias = _STARTS[layer]
    resting_input = expit(_STARTS[layer - 1].bias) if layer else 0.0
    resting = expit(bias)
    slope = resting * (1 - resting)
    # The orthogonal matrix nearest to Glorot's, so that like widths begin alike.
    left, _, right = np.linalg.svd(glorot(seed, layer, units, inputs), full_matrices=False)
    rotation = left @ right
    row_length = math.sqrt(min(1, inputs / units))
    gain = reach / math.sqrt(inputs) / row_length
    encoder, decoder = gain * rotation, rotation.T / (gain * slope)
    return (
        _with_bias(encoder, bias - resting_input * encoder.sum(axis=1)),
        _with_bias(decoder, resting_input - resting * decoder.sum(axis=1)),
    )


def _with_bias(weight: np.ndarray, bias: np.ndarray | float = 0.0) -> np.ndarray:
    joined = np.empty((len(weight), 1 + weight.shape[1]), weight.dtype)
    joined[:, 0], joined[:, 1:] = bias, weight
    return joined
