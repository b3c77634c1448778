"""Probabilities that can be taken at their word, and that sum to each class's count.

1. The folds' networks get the slope and the class offsets for their logits that best predict the
   held-out rows.
2. The final networks get that slope. No rows are held out from them, and their offsets would be
   off by chance. So these are moved until the probabilities of the training rows sum to what those
   of the folds' networks do on their own training rows, which flatter both alike.

Both become part of each network's last layer.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from lit_models.model import Network
from lit_models.model.network import forward, slices
from lit_models.tuning.problem import Problem

# The deviations of normal priors around no change. They decide where the rows cannot: if the
# classes are perfectly separated, or for a class of a few rows.
_LOG_SLOPE_PRIOR, _OFFSET_PRIOR, _MOVE_PRIOR = 0.3, 2.0, 1.0
_LEAST_LIKELIHOOD = 1e-6  # of a held-out row, so that one wild reading cannot set the slope
_FARTHEST = 15  # of those deviations, which keeps every exponential finite
_CLOSE_ENOUGH = 0.003  # between a class's sum and its count, as a share of the count's square root
# A sample of rows has at most so many logits, so many cells and so many rows,
_MOST_LOGITS, _MOST_CELLS, _MOST_ROWS = 500_000, 3_000_000, 50_000
_CLASS_ROWS = 10  # but so many of every class that has them.


class _Sample(NamedTuple):
    logits: np.ndarray  # (networks, classes, rows)
    y: np.ndarray  # positions among those classes
    weights: np.ndarray  # with which the classes have the table's shares


def calibrated(
    problem: Problem, networks: Sequence[Network], by_fold: Sequence[Sequence[Network]]
) -> list[Network]:
    """`networks` were trained on all the rows, and `by_fold[i]` in the same way on fold i.

    Without the folds' networks, the training rows' probabilities sum to the classes' counts.
    """
    y, outputs = problem.y, problem.task.outputs
    slope, offsets, excess = 1.0, np.zeros(outputs), np.zeros(outputs)
    folds = problem.folds if by_fold else []
    held = [_unseen(problem, train, rows) for train, rows in folds]
    # A class without held-out rows takes no part: nothing would hold up its offset.
    tested = np.unique(y[np.concatenate(held)]) if folds else np.arange(0)
    if len(tested) > 1:
        slope, offsets[tested] = _fit_held_out(_sample(problem, by_fold, held, tested))
        trained = [train[np.isin(y[train], tested)] for train, _ in folds]
        excess[tested] = _excess(_sample(problem, by_fold, trained, tested), slope, offsets[tested])
        excess *= np.average(np.isin(y, tested), weights=problem.weights)
    everything = _sample(problem, [networks], [np.arange(len(y))], np.arange(outputs))
    offsets = _fit_sums(everything, slope, offsets, excess)
    return [rescaled(network, slope, offsets) for network in networks]


def rescaled(network: Network, slope: float, offsets: np.ndarray) -> Network:
    """The network whose logits are `slope` times this one's, plus `offsets`."""
    *hidden, last = network.layers
    bias = (slope * last.bias + offsets).astype(last.bias.dtype)
    return replace(network, layers=[*hidden, replace(last, weight=slope * last.weight, bias=bias)])


def _unseen(problem: Problem, train: np.ndarray, held: np.ndarray) -> np.ndarray:
    """A fold says nothing of rows that it was trained on, or of a class that it was not."""
    return held[~np.isin(held, train) & np.isin(problem.y[held], problem.y[train])]


def _sample(
    problem: Problem,
    ensembles: Sequence[Sequence[Network]],
    parts: Sequence[np.ndarray],
    classes: np.ndarray,
) -> _Sample:
    """Each ensemble's logits of `classes` for its part of the rows, or for a sample of them."""
    width, each = max(1, problem.matrix.shape[1]), len(ensembles[0]) * len(classes)
    size = min(_MOST_ROWS, _MOST_CELLS // width, _MOST_LOGITS // each)
    rng = np.random.default_rng(problem.seed)
    parts = [_some(problem.in_order(rows), problem.y, size // len(parts), rng) for rows in parts]
    logits = [
        _logits(ensemble, problem.matrix[rows], classes)
        for ensemble, rows in zip(ensembles, parts, strict=True)
        if len(rows)
    ]
    rows = np.concatenate(parts)
    y = problem.y[rows]
    weights = np.ones(len(rows)) if problem.weights is None else problem.weights[rows]
    # Samples, later rows and other groups all have shares of their own.
    weights = weights * np.bincount(problem.y, problem.weights)[y] / np.bincount(y, weights)[y]
    # Against the priors, they count as the equal rows that would be as precise (Kish).
    weights *= weights.sum() / (weights @ weights)
    return _Sample(np.concatenate(logits, axis=2), classes.searchsorted(y), weights)


def _some(rows: np.ndarray, y: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """About `size` rows, or up to half as many more so that rare classes keep theirs."""
    if len(rows) <= size:
        return rows
    counts = np.bincount(y[rows]).clip(1)
    chance = np.maximum(size / len(rows), max(_CLASS_ROWS, size / 2 / len(counts)) / counts)
    return rows[rng.random(len(rows)) < chance[y[rows]]]


def _logits(networks: Sequence[Network], matrix: np.ndarray, classes: np.ndarray) -> np.ndarray:
    scalers = {id(network.scaler): network.scaler for network in networks}
    inputs = {key: scaler.transform(matrix) for key, scaler in scalers.items()}
    logits = np.empty((len(networks), len(classes), len(matrix)))
    for own, network in zip(logits, networks, strict=True):
        for rows in slices(network, len(matrix)):
            own[:, rows] = forward(network.layers, inputs[id(network.scaler)][rows]).T[classes]
    return logits - logits.max(axis=1, keepdims=True)


def _softmax(sample: _Sample, slope: float, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each network's probabilities, and the logarithm of what they were divided by."""
    odds = np.exp(slope * sample.logits + offsets[:, None])  # a row's largest logit is 0
    total = odds.sum(axis=1, keepdims=True)
    odds /= total
    return odds, np.log(total[:, 0])


def _fit_held_out(sample: _Sample) -> tuple[float, np.ndarray]:
    """The slope and the offsets that give the networks' mean probabilities the least log loss."""
    logits, y, weights = sample
    rows, counts = np.arange(len(y)), np.bincount(y, weights, logits.shape[1])

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        slope = np.exp(point[0])
        errors, _ = _softmax(sample, slope, point[1:])
        right = errors[:, y, rows] / len(logits)
        likelihood = right.sum(axis=0) + _LEAST_LIKELIHOOD
        errors[:, y, rows] -= 1
        errors *= (weights * right / likelihood)[:, None]
        gradient = np.r_[slope * np.vdot(errors, logits), errors.sum(axis=(0, 2))]
        return -weights @ np.log(likelihood), gradient

    priors = np.r_[_LOG_SLOPE_PRIOR, np.full(len(counts), _OFFSET_PRIOR)]
    point = _most_probable(loss, priors, np.r_[weights.sum(), counts])
    return float(np.exp(point[0])), point[1:]


def _excess(sample: _Sample, slope: float, offsets: np.ndarray) -> np.ndarray:
    """For each class, its mean probability less its share."""
    sums = _softmax(sample, slope, offsets)[0].mean(axis=0) @ sample.weights
    return (sums - np.bincount(sample.y, sample.weights, len(sums))) / sample.weights.sum()


def _fit_sums(sample: _Sample, slope: float, offsets: np.ndarray, excess: np.ndarray) -> np.ndarray:
    """The offsets, near those given, with which the sample has this `excess`."""
    weights = sample.weights
    counts = np.bincount(sample.y, weights, len(offsets))
    wanted = counts + excess * weights.sum()

    def loss(move: np.ndarray) -> tuple[float, np.ndarray]:
        # It is convex, and its gradient is what the sums are off by.
        probabilities, log_totals = _softmax(sample, slope, offsets + move)
        value = log_totals.mean(axis=0) @ weights - wanted @ move
        return value, probabilities.mean(axis=0) @ weights - wanted

    return offsets + _most_probable(loss, np.full(len(offsets), _MOVE_PRIOR), counts)


def _most_probable(
    loss: Callable[[np.ndarray], tuple[float, np.ndarray]], priors: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """The point with the least `loss` under normal priors. So many `rows` bear on each number."""
    units = 1 / np.sqrt(1 + rows)  # in which each bends the loss about equally

    def with_priors(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        point = scaled * units
        value, gradient = loss(point)
        return value + np.square(point / priors).sum() / 2, (gradient + point / priors**2) * units

    bounds = np.outer(_FARTHEST * priors / units, [-1, 1])
    start = np.zeros(len(priors))
    options = {"gtol": _CLOSE_ENOUGH}
    best = minimize(with_priors, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return best.x * units
