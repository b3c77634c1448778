"""Layers as plain tensors, and the sensitivity of a stack of them."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from lit_models.elm.linalg import product


class Layer(NamedTuple):
    """A sigmoid layer, unless `linear`. Leading axes are particles."""

    weight: Tensor  # (..., inputs, units)
    bias: Tensor  # (..., 1, units)
    linear: bool = False

    def __call__(self, x: Tensor) -> Tensor:
        out = product(x.to(self.weight.dtype), self.weight).add_(self.bias)
        return out if self.linear else out.sigmoid_()

    def to(self, dtype: torch.dtype) -> "Layer":
        return Layer(self.weight.to(dtype), self.bias.to(dtype), self.linear)


def through(layers: Sequence[Layer], x: Tensor) -> Tensor:
    for layer in layers:
        x = layer(x)
    return x


def jacobian(layers: Sequence[Layer], x: Tensor) -> Tensor:
    """d output / d input for each row, (..., rows, outputs, inputs). The last layer is linear."""
    slopes = []
    for layer in layers[:-1]:
        x = layer(x)
        slopes.append(torch.ones_like(x) if layer.linear else x * (1 - x))
    result = layers[-1].weight.mT.contiguous().unsqueeze(-3)
    for layer, slope in zip(layers[-2::-1], slopes[::-1], strict=True):
        result = result * slope.unsqueeze(-2)
        result = product(result.flatten(-3, -2), layer.weight.mT).unflatten(-2, result.shape[-3:-1])
    return result


def sensitivity(layers: Sequence[Layer], x: Tensor) -> Tensor:
    """The mean of |d output / d input| over rows, outputs and inputs, for each particle."""
    widest = max(max(layer.weight.shape[-2:]) for layer in layers)
    step = max(1, (1 << 22) // (widest * layers[-1].weight.shape[-1]))
    sums = [jacobian(layers, rows).abs_().mean((-2, -1)).sum(-1) for rows in x.split(step)]
    return torch.stack(sums).sum(0) / len(x)
