"""The widths that stored scalers and layers give. Arrays that do not fit are a ValueError."""

from collections.abc import Sequence

import numpy as np

from lit_models.data.scaling import Scaler
from lit_models.model.network import ACTIVATIONS, Dense


def scaled_width(scaler: Scaler, columns: int, measurements: int) -> int:
    """How many numbers `scaler` makes of an encoded row."""
    for name in ("fill", "center", "gain"):
        expect(f"a scaler's {name}", getattr(scaler, name), (columns,))
    if scaler.knots is not None:
        for name in ("knots", "scores"):
            shape = (measurements, *scaler.knots.shape[1:])
            expect(f"a scaler's {name}", getattr(scaler, name), shape)
    if scaler.stepped is not None:
        expect("a scaler's steps", scaler.steps, (4, len(scaler.stepped)))
    if scaler.components is not None:
        expect("a scaler's mean", scaler.mean, scaler.components.shape[:1])
    try:
        return scaler.transform(np.zeros((1, columns))).shape[1]
    except (ValueError, IndexError) as error:
        raise ValueError(f"a scaler's arrays do not fit together ({error})") from None


def output_width(layers: Sequence[Dense], inputs: int, name: str) -> int:
    for number, layer in enumerate(layers):
        if layer.activation not in ACTIVATIONS:
            raise ValueError(f"{name} has an unknown activation, {layer.activation!r}")
        units = layer.bias.size
        expect(f"the bias of {name}, layer {number},", layer.bias, (units,))
        expect(f"the weight of {name}, layer {number},", layer.weight, (inputs, units))
        inputs = units
    return inputs


def expect(name: str, array: np.ndarray | None, shape: tuple[int, ...]) -> None:
    if array is None:
        raise ValueError(f"{name} is missing")
    if array.shape != shape:
        raise ValueError(f"{name} has shape {array.shape}, but the rest asks for {shape}")
