"""The ELM autoencoder, and the layer that it leaves behind.

An encoder is one (inputs + 1, units) matrix: the random weights A, then the biases b.
"""

import math

import numpy as np
import torch
from torch import Tensor

from lit_models.elm import linalg
from lit_models.elm.layers import Layer
from lit_models.elm.linalg import BLOCK_ROWS, Track, product, untracked
from lit_models.elm.settings import LayerSettings

_PROBE_ROWS = 512
_MEAN_SQUARE = 0.5  # a bound for sigmoid units whose biases are at most 1


def draw(inputs: int, units: int, orthogonal: bool, rng: np.random.Generator) -> Tensor:
    """An encoder uniform in [-1, 1], or with A made orthogonal at the same mean square."""
    encoder = torch.from_numpy(rng.uniform(-1, 1, (inputs + 1, units)))
    if orthogonal:
        tall = encoder[:-1] if inputs >= units else encoder[:-1].T
        q, r = torch.linalg.qr(tall)
        tall.copy_(q * r.diagonal().sign() * math.sqrt(len(tall) / 3))
    return encoder


class Autoencoder:
    """One layer's problem. Its input is centred and, by one common factor, given unit variance."""

    def __init__(self, x: Tensor, settings: LayerSettings) -> None:
        self.settings = settings
        self.mean = x.mean(0, keepdim=True, dtype=torch.float64)
        z = x - self.mean.to(x.dtype)
        self.spread = float(torch.linalg.vector_norm(z)) / math.sqrt(z.numel())
        if self.spread <= 10 * torch.finfo(x.dtype).eps * float(self.mean.abs().max()):
            self.spread = math.inf  # constant, but for rounding
        self.z = z.div_(self.spread)
        self.linear = x.shape[1] == settings.units

    def precision(self) -> torch.dtype:
        """Single precision where the ridge is a hundred times its rounding errors."""
        small, large = sorted((len(self.z), self.settings.units))
        errors = linalg.rounding(torch.float32, small, large * _MEAN_SQUARE)
        return torch.float32 if self.linear or self.settings.ridge > 100 * errors else torch.float64

    def hidden(self, encoder: Tensor) -> Layer:
        """H = g(zA + b), with A scaled so that zA has unit variance at any number of inputs."""
        return Layer(encoder[..., :-1, :] * math.sqrt(3 / self.z.shape[1]), encoder[..., -1:, :])

    def decode(self, encoder: Tensor, track: Track = untracked) -> Tensor:
        """beta, (..., units, inputs), in the precision of `encoder`."""
        hidden, (rows, inputs) = self.hidden(encoder), self.z.shape
        units, ridge, _ = self.settings
        if self.linear:  # orthogonal Procrustes
            z = self.z.to(encoder.dtype)
            u, _, vh = torch.linalg.svd(product(hidden(z).mT, z))
            return product(u, vh)
        if encoder.dim() > 2 or rows < units:
            z = self.z.to(encoder.dtype)
            return linalg.ridge_solve(hidden(z), z, ridge)
        blocks = track(self.z.split(BLOCK_ROWS), f"Autoencoder of {units} units")
        pairs = ((hidden(z), z.to(encoder.dtype)) for z in blocks)
        gram, moment = linalg.accumulate(pairs, encoder.new_zeros(units, inputs))
        return linalg.solve(linalg.factor(gram, ridge), moment)

    def layer(self, encoder: Tensor, beta: Tensor | None) -> Layer:
        """g(gain z beta' / s + reach b), where s is the root mean square of z beta'.

        Without `beta`, the random weights stand in its place, as in a plain ELM.
        """
        if beta is not None and self.linear:
            return Layer(beta.mT, torch.zeros_like(encoder[..., -1:, :]), linear=True)
        weight = encoder[..., :-1, :] if beta is None else beta.mT
        tiny = torch.finfo(weight.dtype).tiny
        weight = weight / weight.abs().amax((-2, -1), keepdim=True).clamp(min=tiny)
        probe = self.z[:: math.ceil(len(self.z) / _PROBE_ROWS)].to(weight.dtype)
        size = product(probe, weight).square_().mean((-2, -1), keepdim=True).sqrt_()
        gain = self.settings.gain
        scale = torch.where(size > 1e-12, gain / size, 0.0)
        # Biases put units where the sigmoid bends: without them all would be odd functions. Only
        # a wide layer can spare units for the sigmoid's tails.
        reach = max(1.0, gain) * min(3.0, max(1.0, math.sqrt(self.settings.units) / 20))
        return Layer(weight * scale, reach * encoder[..., -1:, :])

    def unscaled(self, layer: Layer) -> Layer:
        """The same layer in double precision, for the input as it came."""
        weight = layer.weight.double() / self.spread
        return Layer(weight, layer.bias - self.mean @ weight, layer.linear)
