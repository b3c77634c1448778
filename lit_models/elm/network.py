"""The ML-ELM as an nn.Module. Its weights are solved for, so they are buffers, not parameters."""

from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from lit_models.data.plan import SplitPlan
from lit_models.elm.autoencoder import Autoencoder, draw
from lit_models.elm.calibration import calibrate
from lit_models.elm.layers import Layer, sensitivity, through
from lit_models.elm.linalg import Track, untracked
from lit_models.elm.readout import fit_readout
from lit_models.elm.settings import Settings, SwarmSettings
from lit_models.elm.swarms import Swarms
from lit_models.model import Dense


class _Solved(nn.Module):
    weight: Tensor
    bias: Tensor

    def __init__(self, inputs: int, units: int, linear: bool) -> None:
        super().__init__()
        self.linear = linear
        # A small ridge gives large weights that cancel, so single precision would not do.
        self.register_buffer("weight", torch.zeros(inputs, units, dtype=torch.float64))
        self.register_buffer("bias", torch.zeros(1, units, dtype=torch.float64))

    def forward(self, x: Tensor) -> Tensor:
        out = x.to(self.weight.dtype) @ self.weight + self.bias
        return out if self.linear else out.sigmoid()


class ELMNetwork(nn.Module):
    """Hidden layers, ridge scores for the classes, and their calibration into logits."""

    slope: Tensor
    offsets: Tensor
    C: Tensor  # of the output weights; NaN until they are solved

    def __init__(
        self,
        n_features: int,
        n_classes: int,
        settings: Settings,
        swarm: SwarmSettings | None = None,
    ) -> None:
        super().__init__()
        if n_features < 1 or n_classes < 2:
            raise ValueError(f"Needs a feature and two classes, got {n_features} and {n_classes}.")
        self.n_features, self.n_classes = n_features, n_classes
        self.settings, self.swarm = settings, swarm
        sizes = [layer.units for layer in settings.layers()]
        self.tuned = _tuned_layers(sizes, settings, swarm)
        self.hidden = nn.Sequential(
            *(
                _Solved(inputs, units, linear=settings.autoencoders and inputs == units)
                for inputs, units in zip([n_features, *sizes], sizes, strict=False)
            )
        )
        self.output = _Solved(sizes[-1], n_classes, linear=True)
        for name, value in (("slope", 1.0), ("offsets", [0.0] * n_classes), ("C", np.nan)):
            self.register_buffer(name, torch.tensor(value, dtype=torch.float64))
        self.history: list[list[float]] = []

    def forward(self, x: Tensor) -> Tensor:
        """Logits, (rows, classes), for scaled features (rows, features)."""
        return self.scores(x) * self.slope + self.offsets

    def scores(self, x: Tensor) -> Tensor:
        return self.output(self.hidden(x))

    def sensitivity(self, x: Tensor) -> float:
        """The mean of |d score / d feature| over rows, classes and features."""
        return float(sensitivity(self._layers(), x.detach()))

    def dense_layers(self) -> list[Dense]:
        *hidden, (weight, bias, _) = self._layers()
        logits = Layer(weight * self.slope, bias * self.slope + self.offsets, linear=True)
        return [
            Dense(weight.cpu().numpy(), bias[0].cpu().numpy(), "linear" if linear else "sigmoid")
            for weight, bias, linear in (*hidden, logits)
        ]

    @torch.no_grad()
    def solve(
        self, x: Tensor, y: Tensor, track: Track = untracked, plan: SplitPlan | None = None
    ) -> None:
        """Set every weight from all the training rows `x` and their class numbers `y`."""
        plan = plan or SplitPlan.find(x.double().cpu().numpy(), y.cpu().numpy())
        ridge = None if self.settings.C is None else 1 / self.settings.C
        # Apart, so that a swarm changes neither the rows nor the draws that it starts from.
        rng, swarm_rng, readout_rng = np.random.default_rng(self.settings.seed).spawn(3)
        swarms = None
        if self.swarm is not None:
            swarms = Swarms(x, y, plan, self.n_classes, ridge, self.swarm, swarm_rng, track)
        layers = self._solve_hidden(x, rng, swarms, track)
        fit = partial(fit_readout, layers, x, y, plan, self.n_classes, ridge, readout_rng, track)
        try:
            readout = fit()
        except torch.linalg.LinAlgError:  # many equal rows can make rounding errors add up
            readout = fit(mixed=False)
        slope, offsets = calibrate(readout)
        for module, layer in zip(self._modules_in_order(), [*layers, readout.layer], strict=True):
            module.weight, module.bias = layer.weight.contiguous(), layer.bias
        self.slope.fill_(slope)
        self.offsets.copy_(torch.from_numpy(offsets))
        self.C.fill_(self.settings.C or 1 / readout.ridge)
        self.history = swarms.history if swarms else []

    def _solve_hidden(
        self, x: Tensor, rng: np.random.Generator, swarms: Swarms | None, track: Track
    ) -> list[Layer]:
        settings = self.settings
        if len(x) > (settings.autoencoder_rows or len(x)):
            rows = np.sort(rng.choice(len(x), settings.autoencoder_rows, replace=False))
            x = x[torch.from_numpy(rows).to(x.device)]
        layers: list[Layer] = []
        for depth, own in enumerate(settings.layers(), 1):
            auto = Autoencoder(through(layers, x).double(), own)
            drawn = partial(draw, auto.z.shape[1], own.units, settings.orthogonal)
            encoder = drawn(rng)
            if swarms and depth <= self.tuned:
                encoder = swarms.encoder(layers, own, len(x), encoder, partial(drawn, swarms.rng))
            encoder, beta = encoder.to(x.device), None
            if settings.autoencoders:
                large = len(x) * own.units**2 > 1e10  # else single precision saves too little
                beta = auto.decode(encoder.to(auto.precision()) if large else encoder, track)
            layers.append(auto.unscaled(auto.layer(encoder, beta)))
            if swarms and depth == self.tuned:
                layers = swarms.adjust(layers)
        return layers

    def _modules_in_order(self) -> list[_Solved]:
        return [module for module in self.modules() if isinstance(module, _Solved)]

    def _layers(self) -> list[Layer]:
        return [Layer(m.weight, m.bias, m.linear) for m in self._modules_in_order()]


def _tuned_layers(sizes: list[int], settings: Settings, swarm: SwarmSettings | None) -> int:
    """How many layers get a swarm: those before the first that is wider than `swarm_width`."""
    if swarm is None:
        return 0
    if not settings.autoencoders:
        raise ValueError("The swarms choose autoencoders, so they need autoencoders=True.")
    limit = swarm.swarm_width or max(sizes)
    if sizes[0] > limit:
        raise ValueError(f"swarm_width={limit} leaves no layer to tune: the first has {sizes[0]}.")
    return next((i for i, size in enumerate(sizes) if size > limit), len(sizes))
