"""The output layer: ridge regression on the classes, with its ridge chosen by leave-one-out."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lit_models.elm import linalg
from lit_models.elm.layers import Layer, through
from lit_models.elm.linalg import BLOCK_ROWS, Track, product, untracked

# Up to this many units (or rows, if fewer), one eigendecomposition serves every ridge. Above it,
# each ridge tried costs a Cholesky factorisation.
EIGEN_WIDTH = 2048
# Above this many multiplications, and with a given ridge that is clear of their rounding, blocks
# of rows are multiplied in single precision. Their sum and the solve stay in double.
MIXED_WORK = 2e11
# As shares of the sum of squares of a typical unit.
_RIDGES = 10.0 ** np.arange(-10, 2.1, 0.5)
_FIRST_RIDGE = 1e-5


class Readout(NamedTuple):
    layer: Layer  # its outputs are the classes' scores
    ridge: float
    # A sample of the training rows, each scored by the model trained on all the other rows:
    labels: Tensor  # (sample,)
    weights: Tensor  # (sample,): the number of rows that each stands for
    scores: Tensor  # (sample, classes), less the classes' shares of those other rows


def fit_readout(
    layers: Sequence[Layer],
    x: Tensor,
    y: Tensor,
    n_classes: int,
    ridge: float | None,
    rng: np.random.Generator,
    track: Track = untracked,
    mixed: bool = True,
) -> Readout:
    """Regress one-hot targets on the output of `layers`. The intercept has no penalty."""
    units = layers[-1].weight.shape[1]
    sample, weights = stratified(y, sample_size(units), rng)
    system: _System
    if len(x) <= units:
        system = _Dual(through(layers, x), y, n_classes, sample)
    else:
        system = _Primal(layers, x, y, n_classes, sample, ridge if mixed else None, track)
    truth, rows = system.targets(y[sample]), len(x)

    def loss(residuals: Tensor) -> float:
        # A score beyond 0 or 1 is no worse an answer, and one far-off row must not decide.
        scores = (truth - residuals + system.shares).clamp(0, 1) - system.shares
        return float(weights @ (scores - truth).square().sum(1))

    if ridge is not None:
        solution, residuals = system.solve(ridge, last=True)
    else:
        if len(system.gram) <= EIGEN_WIDTH:
            trials = list(system.solve_all(system.diagonal * _RIDGES))
            ridge, solution, residuals = min(reversed(trials), key=lambda trial: loss(trial[2]))
        else:
            ridge = system.diagonal * _FIRST_RIDGE
            solution, residuals = system.solve(ridge)
            for step in (0.1, 10.0):  # walk downhill
                start = ridge
                while _RIDGES[0] <= ridge * step / system.diagonal <= _RIDGES[-1]:
                    trial = system.solve(ridge * step)
                    if loss(trial[1]) >= loss(residuals):
                        break
                    ridge, (solution, residuals) = ridge * step, trial
                if ridge != start:
                    break
    weight = system.weight(solution)
    layer = Layer(weight, system.shares - system.mean @ weight, linear=True)
    return Readout(layer, float(ridge), y[sample], weights, truth * rows / (rows - 1) - residuals)


def sample_size(units: int) -> int:
    """How many rows are held out in turn. Scoring each costs `units` squared."""
    return int(np.clip(1e10 / units**2, 2000, 20_000))


def stratified(y: Tensor, size: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """About `size` rows with enough of each rare class, and how many rows each stands for."""
    labels = y.cpu().numpy()
    counts = np.bincount(labels)
    taken = np.maximum(np.ceil(counts * size / len(y)), size // (4 * len(counts))).clip(0, counts)
    order = rng.permutation(len(y))
    order = order[np.argsort(labels[order], kind="stable")]
    rank = np.arange(len(y)) - (np.cumsum(counts) - counts)[labels[order]]
    rows = np.sort(order[rank < taken[labels[order]]])
    weights = counts[labels[rows]] / taken[labels[rows]]
    return torch.from_numpy(rows).to(y.device), torch.from_numpy(weights).to(y.device)


class _System:
    """(gram + ridge I) solution = right, and the leave-one-out residuals of the sample's rows."""

    gram: Tensor
    right: Tensor
    mean: Tensor  # of the features
    probes: Tensor  # (sample, size): a row q needs q' solution and q' (gram + ridge I)^-1 q
    diagonal: float

    def __init__(self, y: Tensor, n_classes: int) -> None:
        self.rows = len(y)
        self.shares = torch.bincount(y, minlength=n_classes).double()[None] / len(y)

    def targets(self, y: Tensor) -> Tensor:
        return torch.nn.functional.one_hot(y, self.shares.shape[1]) - self.shares

    def residuals(self, fitted: Tensor, quadratic: Tensor, ridge: float) -> Tensor:
        raise NotImplementedError

    def weight(self, solution: Tensor) -> Tensor:
        return solution

    def solve(self, ridge: float, last: bool = False) -> tuple[Tensor, Tensor]:
        ridge = max(ridge, float(linalg.least_ridge(self.gram)))
        lower = linalg.factor(self.gram if last else self.gram.clone(), ridge)
        solution = linalg.solve(lower, self.right)
        quadratic = linalg.half_solve(lower, self.probes.T).square_().sum(0)
        fitted = product(self.probes, solution)
        return solution, self.residuals(fitted, quadratic, ridge)

    def solve_all(self, ridges: np.ndarray) -> Iterator[tuple[float, Tensor, Tensor]]:
        values, vectors = torch.linalg.eigh(self.gram)
        ridges = ridges.clip(float(linalg.least_ridge(self.gram)))
        inverses = 1 / (values.clamp(min=0)[:, None] + values.new_tensor(ridges))
        right, probes = product(vectors.T, self.right), product(self.probes, vectors)
        # Every ridge in one product: (size, ridges * classes).
        rotated = (inverses[:, :, None] * right[:, None]).flatten(1)
        solutions, fits = (product(a, rotated).chunk(len(ridges), 1) for a in (vectors, probes))
        quadratics = product(probes.square_(), inverses).T
        for ridge, solution, fitted, quadratic in zip(
            ridges.tolist(), solutions, fits, quadratics, strict=True
        ):
            yield ridge, solution, self.residuals(fitted, quadratic, ridge)


class _Primal(_System):
    def __init__(
        self,
        layers: Sequence[Layer],
        x: Tensor,
        y: Tensor,
        n_classes: int,
        sample: Tensor,
        ridge: float | None,
        track: Track,
    ) -> None:
        super().__init__(y, n_classes)
        units = layers[-1].weight.shape[1]
        # Sums of squares about a rough mean keep the digits that centring afterwards would lose.
        rough = through(layers, x[:: -(-len(x) // 256)])
        shift, dtype = rough.mean(0, keepdim=True), torch.float64
        errors = linalg.rounding(torch.float32, units, len(x) * float(rough.var(0).mean()))
        if ridge is not None and ridge > errors and len(x) * units**2 > MIXED_WORK:
            dtype = torch.float32
        layers, shift = [layer.to(dtype) for layer in layers], shift.to(dtype)

        def block(start: int) -> tuple[Tensor, Tensor]:
            rows = slice(start, start + BLOCK_ROWS)
            # A last column of ones gives the features' sums.
            targets = torch.nn.functional.pad(self.targets(y[rows]), (0, 1), value=1.0)
            return through(layers, x[rows]).sub_(shift), targets.to(dtype)

        blocks = map(block, track(range(0, len(x), BLOCK_ROWS), "Output weights"))
        self.gram, moment = linalg.accumulate(blocks, rough.new_zeros(units, n_classes + 1))
        self.right, offset = moment[:, :-1], moment[:, -1] / len(x)
        self.gram.addr_(offset, offset, alpha=-len(x))
        self.mean = shift + offset
        self.probes = through(layers, x[sample]).double().sub_(self.mean)
        self.truth = self.targets(y[sample])
        self.diagonal = _mean_diagonal(self.gram)

    def residuals(self, fitted: Tensor, quadratic: Tensor, ridge: float) -> Tensor:
        return (self.truth - fitted) / (1 - 1 / self.rows - quadratic).clamp(min=1e-12)[:, None]


class _Dual(_System):
    def __init__(self, features: Tensor, y: Tensor, n_classes: int, sample: Tensor) -> None:
        super().__init__(y, n_classes)
        self.features = features
        self.mean = self.features.mean(0, keepdim=True)
        self.features -= self.mean
        self.gram, self.right = product(self.features, self.features.T), self.targets(y)
        self.diagonal = _mean_diagonal(self.gram) * self.rows / self.features.shape[1]
        # Centring leaves the eigenvalue 0 along a vector of ones. Lifting it changes no solution,
        # and keeps 1 / ridge from swamping the inverse's diagonal.
        self.lift = _mean_diagonal(self.gram)
        self.gram += self.lift / self.rows
        self.probes = torch.nn.functional.one_hot(sample, self.rows).double()

    def residuals(self, fitted: Tensor, quadratic: Tensor, ridge: float) -> Tensor:
        return fitted / (quadratic - 1 / (self.rows * (self.lift + ridge)))[:, None]

    def weight(self, solution: Tensor) -> Tensor:
        return product(self.features.T, solution)


def _mean_diagonal(gram: Tensor) -> float:
    """1 where the features are constant, so that what is left of rounding is not fitted."""
    mean = float(gram.diagonal().mean())
    return mean if mean > 1e-20 and math.isfinite(mean) else 1.0
