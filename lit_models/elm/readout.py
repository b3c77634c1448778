"""The output layer: ridge regression on the classes, with its ridge chosen on held-out rows."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lit_models.data.copies import joint_codes
from lit_models.data.plan import Split, SplitPlan
from lit_models.elm.layers import Layer, through
from lit_models.elm.linalg import Track, product, untracked
from lit_models.elm.ridge import LeftOut, System, ridge_system

# Up to this many units (or rows, if fewer), one eigendecomposition serves every ridge. Above it,
# each ridge tried costs a Cholesky factorisation.
EIGEN_WIDTH = 2048
# As shares of the sum of squares of a typical unit.
_RIDGES = 10.0 ** np.arange(-10, 2.1, 0.5)
_FIRST_RIDGE = 1e-5


class Trained(NamedTuple):
    """A sample of a model's own training rows."""

    labels: np.ndarray  # (sample,)
    weights: np.ndarray  # (sample,): the number of rows that each stands for
    scores: np.ndarray  # (sample, classes), less the classes' shares
    held: int  # how many of `Readout.scores` are this model's


class Readout(NamedTuple):
    layer: Layer  # its outputs are the classes' scores
    ridge: float
    shares: Tensor  # (classes,), of the training rows
    # A sample of the training rows, each scored by a model that has seen nothing related to it:
    labels: Tensor  # (sample,)
    weights: Tensor  # (sample,): the number of rows that each stands for
    scores: Tensor  # (sample, classes), less the classes' shares of that model's rows
    trained: Sequence[Trained] = ()  # where those are folds' models: each of them, then the final


class _Trial(NamedTuple):
    ridge: float
    solution: Tensor | None  # for all the rows, where it comes for free
    residuals: Tensor  # (sample, classes), of the held-out rows
    on_folds: Sequence[Tensor] = ()  # each fold's solution


def fit_readout(
    layers: Sequence[Layer],
    x: Tensor,
    y: Tensor,
    plan: SplitPlan,
    n_classes: int,
    ridge: float | None,
    rng: np.random.Generator,
    track: Track = untracked,
    mixed: bool = True,
) -> Readout:
    """Regress one-hot targets on the output of `layers`. The intercept has no penalty.

    Independent rows are left out one at a time, which is nearly free. Others need the plan's folds.
    """
    labels, size = y.cpu().numpy(), sample_size(layers[-1].weight.shape[1])
    plan = plan.for_validation(labels)
    copies = joint_codes(plan.units, labels) if plan.only_copies else np.arange(len(y))
    sets = torch.from_numpy(copies).to(y.device)
    least_ridge = (ridge or 0.0) if mixed else None

    def build(rows: Tensor | slice, left_out: Tensor) -> System:
        own = LeftOut(left_out, sets[rows])
        return ridge_system(layers, x[rows], y[rows], n_classes, own, least_ridge, track)

    folds = [] if plan.only_copies else plan.validation(labels, int(rng.integers(2**31)))
    # A fold says nothing of a class that it has not been trained on.
    folds = [(train, rows[np.isin(labels[rows], labels[train])]) for train, rows in folds]
    folds = [(train, rows) for train, rows in folds if len(rows)]
    held: _LeaveOut | _Folds
    if folds:
        held = _Folds(layers, x, y, folds, build, size, rng)
    else:
        sample, weights = stratified(y, size, rng)
        held = _LeaveOut(build(slice(None), sample), y[sample], weights)
    best = _best_ridge(held) if ridge is None else held.solve(ridge, last=True)

    system, solution = held.system, best.solution
    if solution is None:
        system = build(slice(None), y[:0])
        solution, _ = system.solve(best.ridge, last=True)
    weight = system.weight(solution)
    layer = Layer(weight, system.shares - system.mean @ weight, linear=True)
    scores = held.scores(best.residuals)
    readout = Readout(layer, float(best.ridge), system.shares[0], held.labels, held.weights, scores)
    if isinstance(held, _LeaveOut):
        return readout

    def own_rows(system: System, solution: Tensor, rows: np.ndarray, scored: int) -> Trained:
        train = torch.from_numpy(rows).to(y.device)
        sample, weights = stratified(y[train], size // len(folds), rng)
        features = through(layers, x[train[sample]]).double().sub_(system.mean)
        own_scores = product(features, system.weight(solution))
        labels, weights, own_scores = (t.cpu() for t in (y[train[sample]], weights, own_scores))
        return Trained(labels.numpy(), weights.numpy(), own_scores.numpy(), scored)

    trained = [
        own_rows(fold, solved, train, len(features))
        for (fold, features), solved, (train, _) in zip(
            held.folds, best.on_folds, folds, strict=True
        )
    ]
    return readout._replace(trained=[*trained, own_rows(system, solution, np.arange(len(y)), 0)])


class _LeaveOut:
    """Each row of a sample is held out in turn, with its copies."""

    def __init__(self, system: System, labels: Tensor, weights: Tensor) -> None:
        self.system, self.labels, self.weights = system, labels, weights

    def solve(self, ridge: float, last: bool = False) -> _Trial:
        return _Trial(ridge, *self.system.solve(ridge, last))

    def solve_all(self, ridges: np.ndarray) -> Iterator[_Trial]:
        return (_Trial(*trial) for trial in self.system.solve_all(ridges))

    def scores(self, residuals: Tensor) -> Tensor:
        rows, copies = self.system.rows, self.system.copies[:, None]
        return self.system.targets(self.labels) * rows / (rows - copies) - residuals


class _Folds:
    """Each fold has a system of its own. The first one's sets the scale of the ridges."""

    def __init__(
        self,
        layers: Sequence[Layer],
        x: Tensor,
        y: Tensor,
        folds: Sequence[Split],
        build: Callable[[Tensor, Tensor], System],
        size: int,
        rng: np.random.Generator,
    ) -> None:
        self.folds: list[tuple[System, Tensor]] = []
        labels, weights = [], []
        for split in folds:
            train, held = (torch.from_numpy(rows).to(y.device) for rows in split)
            sample, weight = stratified(y[held], size // len(folds), rng)
            system = build(train, y[:0])
            self.folds.append((system, through(layers, x[held[sample]]).double() - system.mean))
            labels.append(y[held[sample]])
            weights.append(weight)
        self.system = self.folds[0][0]
        self.labels, self.weights = torch.cat(labels), torch.cat(weights)

    def solve(self, ridge: float, last: bool = False) -> _Trial:
        return self._trial(ridge, [system.solve(ridge, last)[0] for system, _ in self.folds])

    def solve_all(self, ridges: np.ndarray) -> Iterator[_Trial]:
        for trials in zip(*(system.solve_all(ridges) for system, _ in self.folds), strict=True):
            yield self._trial(trials[0][0], [solution for _, solution, _ in trials])

    def scores(self, residuals: Tensor) -> Tensor:
        return self.system.targets(self.labels) - residuals

    def _trial(self, ridge: float, solutions: Sequence[Tensor]) -> _Trial:
        scores = [
            product(features, system.weight(solution))
            for (system, features), solution in zip(self.folds, solutions, strict=True)
        ]
        return _Trial(ridge, None, self.system.targets(self.labels) - torch.cat(scores), solutions)


def _best_ridge(held: _LeaveOut | _Folds) -> _Trial:
    system = held.system
    truth = system.targets(held.labels)

    def loss(trial: _Trial) -> float:
        # A score beyond 0 or 1 is no worse an answer, and one far-off row must not decide.
        scores = (truth - trial.residuals + system.shares).clamp(0, 1) - system.shares
        return float(held.weights @ (scores - truth).square().sum(1))

    if len(system.gram) <= EIGEN_WIDTH:
        return min(reversed(list(held.solve_all(system.diagonal * _RIDGES))), key=loss)
    first = best = held.solve(system.diagonal * _FIRST_RIDGE)
    for step in (0.1, 10.0):  # walk downhill
        while _RIDGES[0] <= best.ridge * step / system.diagonal <= _RIDGES[-1]:
            trial = held.solve(best.ridge * step)
            if loss(trial) >= loss(best):
                break
            best = trial
        if best is not first:
            break
    return best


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
