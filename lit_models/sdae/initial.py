"""The initial weights of one network. Each is (units, 1 + inputs), with the bias in column 0."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from lit_models.sdae.draws import glorot

# A sigmoid's slope is at most a quarter, so a layer above one needs four times Glorot's weights
# (Glorot and Bengio 2010). Features that lie in [-1, 1] need about twice.
_FIRST_GAIN, _LATER_GAIN = 2.0, 4.0
# A decoder this strong rebuilds its input from the sigmoid's linear middle. With a weak one,
# pretraining inflates the encoder's weights until its units saturate.
_DECODER_GAIN = 8.0
_RESTING = 0.5  # the output of a sigmoid whose input is 0


def initial_weights(
    widths: Sequence[int], seed: int, init: str
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """The encoders with the output layer, and the decoders. `widths` begins with the features."""
    shapes = list(pairwise(widths))
    layers = [glorot(seed, i, units, inputs) for i, (inputs, units) in enumerate(shapes)]
    if init == "tied":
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


def _with_bias(weight: np.ndarray, bias: np.ndarray | float = 0.0) -> np.ndarray:
    joined = np.empty((len(weight), 1 + weight.shape[1]), weight.dtype)
    joined[:, 0], joined[:, 1:] = bias, weight
    return joined
