"""The activations, with their slopes by hand.

A pass over a layer's activations costs as much as a narrow product, so each works in place, and
dropout shares the passes of SiLU.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

# Turns the gradient at an activation's output into the gradient at its input, in place.
Backward = Callable[[Tensor], Tensor]
_SIGMOID_BACKWARD = torch.ops.aten.sigmoid_backward.grad_input
_RELU_BACKWARD = torch.ops.aten.threshold_backward.grad_input


class Activation(NamedTuple):
    apply: Callable[[Tensor], Tensor]  # for autograd; may overwrite its argument
    # From the input, which it overwrites, and dropout's factors if there are any.
    forward: Callable[[Tensor, Tensor | None], tuple[Tensor, Backward]]
    one: float  # the input that gives 1


def through_sigmoid(output: Tensor, gradient: Tensor) -> Tensor:
    """The `Backward` of a sigmoid that gave `output`."""
    return _SIGMOID_BACKWARD(gradient, output, grad_input=gradient)


def _through_relu(output: Tensor, gradient: Tensor) -> Tensor:
    return _RELU_BACKWARD(gradient, output, 0, grad_input=gradient)


def _sigmoid(z: Tensor, kept: Tensor | None) -> tuple[Tensor, Backward]:
    h = z.sigmoid_()
    return _dropped(h, partial(through_sigmoid, h), kept)


def _relu(z: Tensor, kept: Tensor | None) -> tuple[Tensor, Backward]:
    h = z.relu_()
    return _dropped(h, partial(_through_relu, h), kept)


def _dropped(h: Tensor, backward: Backward, kept: Tensor | None) -> tuple[Tensor, Backward]:
    if kept is None:
        return h, backward
    return h * kept, lambda gradient: backward(gradient.mul_(kept))


def _silu(z: Tensor, kept: Tensor | None) -> tuple[Tensor, Backward]:
    """h = kept * z * gate, and its slope is h + gate * (kept - h).

    The slope is found now, because the sigmoid costs more than all the rest.
    """
    gate = z.sigmoid()
    h = z.mul_(gate)
    if kept is None:
        kept = _one(z.dtype, z.device)
    else:
        h.mul_(kept)
    slope = torch.lerp(h, kept, gate, out=gate)
    return h, lambda gradient: gradient.mul_(slope)


@cache
def _one(dtype: torch.dtype, device: torch.device) -> Tensor:
    return torch.ones((), dtype=dtype, device=device)


ACTIVATIONS = {
    "sigmoid": Activation(torch.sigmoid_, _sigmoid, 40.0),
    "relu": Activation(torch.relu_, _relu, 1.0),
    "silu": Activation(functional.silu, _silu, 1.2784645427610738),
}
