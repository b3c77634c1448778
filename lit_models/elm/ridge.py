"""Ridge regression on the classes, and the residuals of rows left out with their copies."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lit_models.elm import linalg
from lit_models.elm.layers import Layer, through
from lit_models.elm.linalg import BLOCK_ROWS, Track, product

# Above this many multiplications, blocks of rows are multiplied in single precision, if the ridge
# or the features' faintest direction is clear of the rounding. Their sum and the solve stay in
# double.
MIXED_WORK = 2e11
_ROUGH_ROWS = 256  # enough for a rough mean and variance of the features
_PILOT_SHARE = 0.1  # the most of the rows that are spent on finding that direction


class LeftOut(NamedTuple):
    """The rows to leave out in turn."""

    rows: Tensor  # (sample,)
    sets: Tensor  # (all rows,): a number that a row shares with its copies

    def sizes(self) -> Tensor:
        """(sample,): the rows that go with each, itself included."""
        return torch.bincount(self.sets)[self.sets[self.rows]].double()


def ridge_system(
    layers: Sequence[Layer],
    x: Tensor,
    y: Tensor,
    n_classes: int,
    left_out: LeftOut,
    ridge: float | None,
    track: Track,
) -> "System":
    """For the output of `layers`. With the least `ridge` that will be used, which may be 0, it may
    work in single precision."""
    if len(x) <= layers[-1].weight.shape[1]:
        return _Dual(through(layers, x), y, n_classes, left_out)
    return _Primal(layers, x, y, n_classes, left_out, ridge, track)


class System:
    """(gram + ridge I) solution = right, and the leave-one-out residuals of the sample's rows."""

    gram: Tensor
    right: Tensor
    mean: Tensor  # of the features
    probes: Tensor  # (sample, size): a row q needs q' solution and q' (gram + ridge I)^-1 q
    diagonal: float

    def __init__(self, y: Tensor, n_classes: int, left_out: LeftOut) -> None:
        self.rows, self.copies = len(y), left_out.sizes()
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
        values, vectors = linalg.eigen(self.gram)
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


class _Primal(System):
    def __init__(
        self,
        layers: Sequence[Layer],
        x: Tensor,
        y: Tensor,
        n_classes: int,
        left_out: LeftOut,
        ridge: float | None,
        track: Track,
    ) -> None:
        super().__init__(y, n_classes, left_out)
        units = layers[-1].weight.shape[1]
        # Sums of squares about a rough mean keep the digits that centring afterwards would lose.
        rough = through(layers, x[:: math.ceil(len(x) / _ROUGH_ROWS)])
        shift, dtype = rough.mean(0, keepdim=True), torch.float64
        if ridge is not None and len(x) * units**2 > MIXED_WORK:
            errors = linalg.rounding(torch.float32, units, len(x) * float(rough.var(0).mean()))
            if ridge > errors or _eigenvalues_exceed(errors, layers, x):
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
        self.probes = through(layers, x[left_out.rows]).double().sub_(self.mean)
        self.truth = self.targets(y[left_out.rows])
        self.diagonal = _mean_diagonal(self.gram)

    def residuals(self, fitted: Tensor, quadratic: Tensor, ridge: float) -> Tensor:
        leverage = self.copies * (1 / self.rows + quadratic)
        return (self.truth - fitted) / (1 - leverage).clamp(min=1e-12)[:, None]


class _Dual(System):
    def __init__(self, features: Tensor, y: Tensor, n_classes: int, left_out: LeftOut) -> None:
        super().__init__(y, n_classes, left_out)
        self.features = features
        self.mean = self.features.mean(0, keepdim=True)
        self.features -= self.mean
        self.gram, self.right = product(self.features, self.features.T), self.targets(y)
        self.diagonal = _mean_diagonal(self.gram) * self.rows / self.features.shape[1]
        # Centring leaves the eigenvalue 0 along a vector of ones. Lifting it changes no solution,
        # and keeps 1 / ridge from swamping the inverse's diagonal.
        self.lift = _mean_diagonal(self.gram)
        self.gram += self.lift / self.rows
        self.probes = (left_out.sets[left_out.rows, None] == left_out.sets) / self.copies[:, None]

    def residuals(self, fitted: Tensor, quadratic: Tensor, ridge: float) -> Tensor:
        unlifted = quadratic - 1 / (self.rows * (self.lift + ridge))
        return fitted / (self.copies * unlifted)[:, None]

    def weight(self, solution: Tensor) -> Tensor:
        return product(self.features.T, solution)


def _eigenvalues_exceed(bound: float, layers: Sequence[Layer], x: Tensor) -> bool:
    """Whether those of the centred features' Gram matrix all do, as a sample of the rows shows.

    With only two rows for each unit, the sample understates the least one about tenfold.
    """
    step = len(x) // (2 * layers[-1].weight.shape[1])
    if step * _PILOT_SHARE < 1:
        return False
    h = through(layers, x[::step]).double()
    h -= h.mean(0)
    gram = h.new_zeros(h.shape[1], h.shape[1])
    linalg.add_gram(gram, h)
    gram.diagonal().sub_(bound / step)
    return not torch.linalg.cholesky_ex(gram).info


def _mean_diagonal(gram: Tensor) -> float:
    """1 where the features are constant, so that what is left of rounding is not fitted."""
    mean = float(gram.diagonal().mean())
    return mean if mean > 1e-20 and math.isfinite(mean) else 1.0
