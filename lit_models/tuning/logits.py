"""The arithmetic of calibration, on a sample of rows' logits from any family of networks."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

# The deviations of normal priors around no change. They decide where the rows cannot: if the
# classes are perfectly separated, or for a class of a few rows.
_LOG_SLOPE_PRIOR, _OFFSET_PRIOR, _MOVE_PRIOR = 1.0, 2.0, 1.0
# A rise of the slope has a narrower one. Networks that have learned noise need a far lower slope,
# but a few rows without an error must not make them much surer.
_RISE_PRIOR = 0.3
_LEAST_LIKELIHOOD = 1e-6  # of a held-out row, so that one wild reading cannot set the slope
_FARTHEST = 15  # of those deviations, which keeps every exponential finite
_CLOSE_ENOUGH = 0.003  # between a class's sum and its count, as a share of the count's square root
# With so many held-out rows of a class, chance moves its excess about as far as overfitting does.
_CHANCE_ROWS = 50


class Sample(NamedTuple):
    logits: np.ndarray  # (networks, classes, rows)
    y: np.ndarray  # positions among those classes
    weights: np.ndarray

    @classmethod
    def of(cls, logits: np.ndarray, y: np.ndarray, weights: np.ndarray) -> "Sample":
        # Against the priors, rows count as the equal rows that would be as precise (Kish).
        weights = weights * weights.sum() / (weights @ weights)
        return cls(logits - logits.max(axis=1, keepdims=True), y, weights)


def with_totals(y: np.ndarray, weights: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """The rows' weights, scaled so that those of each class sum to its total."""
    return weights * totals[y] / np.bincount(y, weights)[y]


def _softmax(sample: Sample, slope: float, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each network's probabilities, and the logarithm of what they were divided by.

    `offsets` is (classes, 1), or (classes, rows).
    """
    odds = np.exp(slope * sample.logits + offsets)  # a row's largest logit is 0
    total = odds.sum(axis=1, keepdims=True)
    odds /= total
    return odds, np.log(total[:, 0])


def fit_held_out(sample: Sample, shifts: np.ndarray) -> tuple[float, np.ndarray]:
    """The slope and the offsets that give the networks' mean probabilities the least log loss.

    `shifts`, (classes, rows), are added to the offsets.
    """
    logits, y, weights = sample
    rows, counts = np.arange(len(y)), np.bincount(y, weights, logits.shape[1])

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        slope = np.exp(point[0])
        errors, _ = _softmax(sample, slope, point[1:, None] + shifts)
        right = errors[:, y, rows] / len(logits)
        likelihood = right.sum(axis=0) + _LEAST_LIKELIHOOD
        errors[:, y, rows] -= 1
        errors *= (weights * right / likelihood)[:, None]
        gradient = np.r_[slope * np.vdot(errors, logits), errors.sum(axis=(0, 2))]
        rise = max(point[0], 0.0) / _RISE_PRIOR
        gradient[0] += rise / _RISE_PRIOR
        return rise**2 / 2 - weights @ np.log(likelihood), gradient

    priors = np.r_[_LOG_SLOPE_PRIOR, np.full(len(counts), _OFFSET_PRIOR)]
    point = _most_probable(loss, priors, np.r_[weights.sum(), counts])
    return float(np.exp(point[0])), point[1:]


def excess_of(sample: Sample, slope: float, offsets: np.ndarray) -> np.ndarray:
    """For each class, its mean probability less its share."""
    sums = _softmax(sample, slope, offsets[:, None])[0].mean(axis=0) @ sample.weights
    return (sums - np.bincount(sample.y, sample.weights, len(sums))) / sample.weights.sum()


def trusted(excess: np.ndarray, held: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """As much of the excess as is more than chance, if `held` of each class's `rows` were held out.

    Where all are held out in turn, both sides have the same rows, and their luck cancels.
    """
    luck = _CHANCE_ROWS * (1 - held / rows.clip(1))
    excess = excess * held / (held + luck)
    return excess - excess.sum() * rows / rows.sum()  # a row's probabilities still sum to 1


def fit_sums(sample: Sample, slope: float, offsets: np.ndarray, excess: np.ndarray) -> np.ndarray:
    """The offsets, near those given, with which the sample has this `excess`."""
    weights = sample.weights
    counts = np.bincount(sample.y, weights, len(offsets))
    wanted = counts + excess * weights.sum()

    def loss(move: np.ndarray) -> tuple[float, np.ndarray]:
        # It is convex, and its gradient is what the sums are off by.
        probabilities, log_totals = _softmax(sample, slope, (offsets + move)[:, None])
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
