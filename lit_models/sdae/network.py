"""The weights and the forward pass of a pack of stacked denoising autoencoders.

Activations are (members, 1 + units, rows) and weights (members, 1 + units, 1 + inputs). Unit 0 of
each layer is the constant 1, so column 0 of a weight is the bias and a layer is one product.
Narrow members are padded with units whose weights are zero and never move.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lit_models.model import Dense
from lit_models.sdae.activations import ACTIVATIONS, Activation
from lit_models.sdae.initial import initial_weights
from lit_models.sdae.settings import Member, Recipe
from lit_models.tasks import Classes, Quantity

# From an encoder's number and its output, to what the next layer gets.
Between = Callable[[int, Tensor], Tensor]


def to_columns(x: Tensor, height: int) -> Tensor:
    """(members, rows, features) to (members, height, rows): the constant, the features, zeros."""
    columns = x.new_zeros(x.shape[0], height, x.shape[1])
    columns[:, 0] = 1
    columns[:, 1 : 1 + x.shape[2]] = x.mT
    return columns


def aligned(size: int) -> int:
    """`size`, or a little more where that makes a product faster.

    BLAS covers what is left of a width with blocks of 4, 2 and 1, and each costs about as much as
    a block of 8: 14 columns take twice as long as 16.
    """
    return next(n for n in range(size, size + 8) if (n % 8).bit_count() <= 1)


class Layer(nn.Module):
    """One weight matrix for each member, with the mask of the entries that it may learn."""

    mask: Tensor
    fixed: Tensor  # the entries outside the mask

    def __init__(
        self, initial: Sequence[np.ndarray], constant: float | None, pad: Callable[[int], int]
    ) -> None:
        super().__init__()
        self.first = first = int(constant is not None)  # the output layer has no constant unit
        self.shapes = [(own.shape[0], own.shape[1] - 1) for own in initial]
        units, inputs = (max(sizes) for sizes in zip(*self.shapes, strict=True))
        height = pad(1 + units) if first else units
        weight, mask = np.zeros((2, len(initial), height, pad(1 + inputs)), np.float32)
        for m, (n, d) in enumerate(self.shapes):
            weight[m, first : first + n, : 1 + d] = initial[m]
            mask[m, first : first + n, : 1 + d] = 1
        fixed = np.zeros_like(weight[0])
        weight[:, 0, 0] = fixed[0, 0] = constant or 0
        self.weight = nn.Parameter(torch.from_numpy(weight))
        self.register_buffer("mask", torch.from_numpy(mask), persistent=False)
        self.register_buffer("fixed", torch.from_numpy(fixed), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        # Outside the mask, autograd finds no gradient, and an optimiser's decay has no effect.
        return torch.bmm(torch.addcmul(self.fixed, self.weight, self.mask), x)

    def dense(self, member: int, activation: str) -> Dense:
        n, d = self.shapes[member]
        part = self.weight.detach()[member, self.first : self.first + n, : 1 + d]
        own = part.to("cpu", torch.promote_types(part.dtype, torch.float32)).numpy()
        return Dense(own[:, 1:].T.copy(), own[:, 0].copy(), activation)


class PackedSDAE(nn.Module):
    """`n_classes` is None for a quantity. `pad` widens each layer, the input too."""

    def __init__(
        self,
        n_features: int,
        n_classes: int | None,
        members: Sequence[Member],
        recipe: Recipe,
        pad: Callable[[int], int] = int,
    ) -> None:
        super().__init__()
        if n_features < 1 or (n_classes is not None and n_classes < 2):
            raise ValueError(f"Need a feature and two classes, got {n_features} and {n_classes}.")
        if len({len(member.hidden_sizes) for member in members}) != 1:
            raise ValueError("The members of a pack must have the same number of layers.")
        if recipe.class_weight is not None and len(recipe.class_weight) != n_classes:
            raise ValueError(f"class_weight must hold one weight for each of {n_classes} classes.")
        if recipe.noise_kind == "mask" and any(member.noise >= 1 for member in members):
            raise ValueError("Masking noise is a share of the inputs, so it must be below 1.")
        self.members, self.recipe = list(members), recipe
        self.n_features, self.n_classes = n_features, n_classes
        self.n_outputs = n_classes or Quantity.outputs
        self.loss = Quantity.loss if n_classes is None else Classes.loss
        self.depth = len(members[0].hidden_sizes)
        initial = [
            initial_weights((n_features, *m.hidden_sizes, self.n_outputs), m.seed, recipe.init)
            for m in members
        ]
        constants = [self.activation.one] * self.depth + [None]
        # The encoders, then the output layer.
        self.layers: Any = nn.ModuleList(
            Layer([layers[i] for layers, _ in initial], constant, pad)
            for i, constant in enumerate(constants)
        )
        self.decoders: Any = nn.ModuleList(
            Layer([decoders[i] for _, decoders in initial], 0, pad) for i in range(self.depth)
        )

    @property
    def activation(self) -> Activation:
        return ACTIVATIONS[self.recipe.activation]

    def encode(self, x: Tensor, depth: int, between: Between | None = None) -> Tensor:
        """The output of the first `depth` encoders."""
        for i in range(depth):
            x = self.activation.apply(self.layers[i](x))
            if between is not None:
                x = between(i, x)
        return x

    def forward(self, x: Tensor, between: Between | None = None) -> Tensor:
        """Logits or a standardised quantity, (members, outputs, rows)."""
        return self.layers[-1](self.encode(x, self.depth, between))

    def dense_layers(self, member: int) -> list[Dense]:
        """One member's network, without padding."""
        names = [self.recipe.activation] * self.depth + ["linear"]
        return [layer.dense(member, name) for layer, name in zip(self.layers, names, strict=True)]

    def autoencoder(self, member: int) -> list[Dense]:
        """One member's encoders, then its decoders in reverse: from a row to its reconstruction."""
        if self.recipe.decoder != "linear":
            raise ValueError("Only linear decoders can be stacked.")
        decoders = [decoder.dense(member, "linear") for decoder in reversed(self.decoders)]
        return [*self.dense_layers(member)[:-1], *decoders]
