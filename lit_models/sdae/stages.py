"""What the stages of training share. They count from 0: one for each layer's pretraining, then
the output layer, then fine-tuning.

Each stage states its loss, for autograd, and that loss's gradients, written by hand: on networks
this small, autograd's bookkeeping costs more than the arithmetic. Entries outside a layer's mask
get meaningless gradients by hand, which nobody applies.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from lit_models.sdae.draws import Noise
from lit_models.sdae.network import Between, PackedSDAE
from lit_models.sdae.steps import Step

Product = Callable[[Tensor, Tensor], Tensor]
# The module's own forward pass, from columns to (members, outputs, rows).
Forward = Callable[[Tensor, Between], Tensor]
_TINY = 1e-30  # the total weight of a batch of nothing but padding


class Batch(NamedTuple):
    x: Tensor  # (members, 1 + features, rows)
    y: Tensor  # (members, rows)
    weights: Tensor  # (members, rows); 0 for padding rows


class Stage:
    """Trains `layers` on the output of the first `frozen` encoders."""

    def __init__(self, net: PackedSDAE, index: int, frozen: int, layers: list[Any]) -> None:
        self.net, self.index, self.frozen, self.layers = net, index, frozen, layers
        self.weights: list[Tensor] = [layer.weight.detach() for layer in layers]
        self.transposed = [weight.mT for weight in self.weights]
        self.activation = net.activation
        self.product = product_for(self.weights[0].device)

    def loss(self, batch: Batch, step: int, forward: Forward) -> Tensor:
        """Each member's loss, (members,)."""
        raise NotImplementedError

    def prepare(self, batch: Batch) -> tuple[Tensor, ...]:
        """The part of `gradients` that stays the same while the rows do."""
        raise NotImplementedError

    def gradients(self, prepared: tuple[Tensor, ...], step: Step) -> list[Tensor]:
        """The gradient of `loss` for each of `weights`."""
        raise NotImplementedError

    def _setting(self, name: str) -> Tensor | None:
        """(members, 1, 1), or None if it is 0 for all."""
        values = [getattr(member, name) for member in self.net.members]
        return self.weights[0].new_tensor(values).view(-1, 1, 1) if any(values) else None

    def _per_input(self, name: str, layer: int) -> Tensor | None:
        """A setting for each real input of a layer, and zero for the constant and the padding."""
        setting = self._setting(name)
        if setting is None:
            return None
        real = self.layers[layer].mask[:, 1, :, None].clone()
        real[:, 0] = 0
        return real * setting

    def _noise(self, use: int, **kind: Any) -> Noise:
        return Noise(self.net.recipe.seed, self.index << 16 | use, **kind)


def shares(weights: Tensor) -> Tensor:
    """Each row's share of its member's loss, (members, 1, rows)."""
    return (weights / weights.sum(1, keepdim=True).clamp_(min=_TINY)).unsqueeze(1)


def product_for(device: torch.device) -> Product:
    # With AVX-512, NumPy's BLAS has kernels for small matrices that are up to twice as fast as
    # torch's. On more than one thread, the two libraries' pools would fight.
    one_core = device.type == "cpu" and torch.get_num_threads() == 1
    wide = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return numpy_product if one_core and wide else torch.bmm


def numpy_product(a: Tensor, b: Tensor) -> Any:
    return torch.from_numpy(np.matmul(a.numpy(), b.numpy()))
