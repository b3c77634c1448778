"""The swarms of PSO-ML-ELM: one for each autoencoder, and a last one for all layers together."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lit_models import training
from lit_models.data.plan import SplitPlan
from lit_models.elm.autoencoder import Autoencoder
from lit_models.elm.folds import Folds
from lit_models.elm.layers import Layer, sensitivity, through
from lit_models.elm.linalg import Track
from lit_models.elm.readout import fit_readout
from lit_models.elm.settings import LayerSettings, SwarmSettings
from psosampler.swarm import Swarm

PULL = 1.49
SENSITIVITY_ROWS = 32
FINAL_RADIUS = 0.5  # of the last swarm, as a share of each layer's typical weight
# The numbers in one batch's features. A processor is fastest while they stay in its cache.
_BATCH_CELLS = {"cpu": 1 << 19, "cuda": 1 << 28}


class Score(NamedTuple):
    accuracy: float
    sensitivity: float = 0.0


def better(new: Score, old: Score, tolerance: float) -> bool:
    """A clear gain in accuracy wins. Within the tolerance, the lower sensitivity does."""
    if abs(new.accuracy - old.accuracy) > tolerance + 1e-12:  # a gap of just that may round up
        return new.accuracy > old.accuracy
    return new.sensitivity < old.sensitivity


class Swarms:
    """Every swarm of one fit sees the same rows and folds. `history` holds, for each swarm, the
    best particle's accuracy after each iteration."""

    def __init__(
        self,
        x: Tensor,
        y: Tensor,
        plan: SplitPlan,
        n_classes: int,
        ridge: float | None,
        settings: SwarmSettings,
        rng: np.random.Generator,
        track: Track,
    ) -> None:
        sample = rng.permutation(len(x))[: settings.swarm_rows]
        rows = torch.from_numpy(sample).to(x.device)
        self.folds = Folds(y[rows], plan.take(sample), n_classes, settings.cv, rng)
        self.x, self.n_classes = x[rows[self.folds.order]], n_classes
        self.ridge = None if ridge is None else ridge * len(rows) / len(x)
        self.settings, self.rng, self.track = settings, rng, track
        self.history: list[list[float]] = []

    def encoder(
        self,
        below: Sequence[Layer],
        layer: LayerSettings,
        rows: int,
        first: Tensor,
        draw: Callable[[], Tensor],
    ) -> Tensor:
        """The best encoder for an autoencoder that will be solved on `rows` rows.

        One particle starts at `first`, the encoder that ML-ELM would have used.
        """
        layer = layer._replace(ridge=layer.ridge * len(self.x) / rows)
        auto = Autoencoder(through(below, self.x).double(), layer)
        start = first.to(auto.z)
        ridge = self._ridge([auto.layer(start, auto.decode(start))], auto.z)
        dtype, inputs = auto.precision(), auto.z.shape[1]
        auto.z = auto.z.to(dtype)
        # A row's Jacobian costs as much as encoding `inputs` rows.
        probes = max(2, min(SENSITIVITY_ROWS, len(self.x) // inputs))
        probe = auto.z[:: math.ceil(len(self.x) / probes)]

        # Ridge regression does not notice a rotation, so an equal layer's particles share one
        # accuracy, and sensitivity alone decides.
        shared = self.folds.accuracy(auto.z[None].clone(), ridge) if auto.linear else None

        def score(positions: Tensor) -> list[Score]:
            encoders = positions.view(-1, *first.shape).to(dtype)
            beta = auto.decode(encoders)
            if shared is None:
                accuracies = self.folds.accuracy(auto.layer(encoders, beta)(auto.z).float(), ridge)
            else:
                accuracies = shared.expand(len(positions))
            decoder = Layer(beta, beta.new_zeros(1, inputs), linear=True)
            slopes = sensitivity([auto.hidden(encoders), decoder], probe)
            return list(map(Score, accuracies.tolist(), slopes.tolist()))

        best = self._fly(
            score,
            first.numpy().ravel(),
            lambda: draw().numpy().ravel(),
            iterations=self.settings.n_iterations,
            tolerance=self.settings.tolerance,
            width=layer.units,
            label=f"Swarm for layer {len(below) + 1}",
        )
        return best.view(first.shape)

    def adjust(self, layers: Sequence[Layer]) -> list[Layer]:
        """The last swarm, which moves every weight and bias of `layers`.

        A position is a change to them, and one particle starts at no change.
        """
        if not self.settings.final_iterations:
            return list(layers)
        ridge, x = self._ridge(layers, self.x), self.x.float()
        means = [through(layers[:i], x).double().mean(0, keepdim=True) for i in range(len(layers))]
        sizes = [layer.weight.numel() + layer.bias.numel() for layer in layers]

        def moved(positions: Tensor) -> list[Layer]:
            result = []
            for layer, mean, change in zip(layers, means, positions.split(sizes, -1), strict=True):
                change = FINAL_RADIUS * change.unflatten(-1, (-1, layer.bias.shape[1]))
                typical = float(layer.weight.square().mean().sqrt())
                layer, turn = layer.to(change.dtype), typical * change[..., :-1, :]
                # A unit turns about the mean of its input, which may lie far from zero.
                bias = layer.bias + change[..., -1:, :] - mean.to(turn) @ turn
                result.append(Layer(layer.weight + turn, bias, layer.linear))
            return result

        def score(positions: Tensor) -> list[Score]:
            accuracies = self.folds.accuracy(through(moved(positions), x), ridge)
            return list(map(Score, accuracies.tolist()))

        best = self._fly(
            score,
            np.zeros(sum(sizes)),
            lambda: self.rng.uniform(-1, 1, sum(sizes)),
            iterations=self.settings.final_iterations,
            tolerance=0.0,
            width=max(layer.bias.shape[1] for layer in layers),
            label="Swarm for all layers",
        )
        return moved(best.to(self.x.device))

    def _ridge(self, layers: Sequence[Layer], x: Tensor) -> float:
        """One ridge for all of a swarm's particles: the one that suits the first."""
        if self.ridge is not None:
            return self.ridge
        return fit_readout(
            layers, x, self.folds.y, self.folds.plan, self.n_classes, None, self.rng
        ).ridge

    def _fly(
        self,
        score: Callable[[Tensor], list[Score]],
        first: np.ndarray,
        draw: Callable[[], np.ndarray],
        *,
        iterations: int,
        tolerance: float,
        width: int,
        label: str,
    ) -> Tensor:
        """The best position, in double precision."""
        settings, device = self.settings, self.x.device
        positions = np.empty((settings.n_particles, len(first)), np.float32)
        for i in range(len(positions)):
            positions[i] = draw() if i else first
        swarm = Swarm(
            positions,
            n_iterations=iterations,
            c1=PULL,
            c2=PULL,
            velocity_limit=settings.velocity_limit,
            better=partial(better, tolerance=tolerance),
            seed=self.rng,
        )
        cells = max(len(self.x) * width, len(first))
        batches = math.ceil(len(positions) / max(1, _BATCH_CELLS[device.type] // cells))
        if device.type == "cpu":
            batches = min(batches + batches % 2, len(positions))  # so that two cores share evenly

        history: list[float] = []
        self.history.append(history)
        # Cores gain more by taking a batch each than by sharing every small product.
        threads = torch.get_num_threads() if device.type == "cpu" else 1
        pool = ThreadPoolExecutor(threads, initializer=training.use_one_thread)
        with training.one_thread(), pool:
            for iteration in self.track(range(iterations), label):
                positions = swarm.ask()
                if settings.search == "random" and iteration:
                    for position in positions:
                        position[:] = draw()
                parts = pool.map(
                    score, torch.from_numpy(positions).to(device).tensor_split(batches)
                )
                swarm.tell([each for part in parts for each in part])
                history.append(swarm.best_score.accuracy)
                if history[-1] >= settings.target:
                    break
        return torch.from_numpy(swarm.best_position).double()
