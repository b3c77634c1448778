"""A Gaussian process around one point, which tunes itself a little at every fit.

The kernel is a sum of parts: a plane, three kinds of quadratic, a Matern 5/2 term for what they
miss, and noise. Their weights and the metric follow the marginal likelihood. One step of that for
each trial costs about as much as the fit itself, and the next trial carries on from there.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from psosampler._gaussian import TINY, inverse_factor, matern, pack, unpack
from psosampler._values import typical

# AXES is a quadratic without cross terms, BOWL one shaped like the metric. MISFIT is noise that
# grows with distance, so that far trials do not bend the model near its centre.
_LINEAR, _QUADRATIC, _AXES, _BOWL, _MATERN, _NOISE, _MISFIT = range(7)
_PRIOR = np.array([0.0, 0, 0, 0, -1, -6, -6])  # The logarithms of the weights
_PRIOR_PRECISION = 0.16
_LEVEL = 9.0  # The variance of the constant term
# Values are compressed logarithmically above one of these multiples of their median.
_KNEES = np.array([0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 1e3])
OUTER = 0.7  # The share of the trials that lie within distance 1 of the centre
_MOST_ROTATED = 32  # More numbers than this get a metric without cross terms.

LARGEST = 1e12  # Of a value, as a multiple of the typical one
# Trials of another branch are farther by this squared distance, and noisier by this much misfit.
# They only stand in while the centre's own branch has too few trials for each parameter.
_FOREIGN_DISTANCE, _FOREIGN_MISFIT, _ENOUGH_PER_PARAMETER = 2.0, 30.0, 4

# The steps of tuning. All sizes are of logarithms.
_STEEP = 3  # A gradient of about this size takes a full step.
_WEIGHT_STEP, _SCALE_STEP, _METRIC_STEP = 1, 0.2, 0.12
_WEIGHT_RANGE, _CHOICE_RANGE, _SHORTEST_LENGTH = (-20, 8), (-5, 5), -1.5
_CROSS_STEP = 0.6  # Few trials cannot support the metric's cross terms, so those learn less.
_FORGETTING = 0.02  # With each step, the metric goes this share of the way back to a sphere.
_LARGEST_CONDITION = 1e10  # Of the squared metric, so that it can still be inverted
_LEAST_VARIANCE = 1e-14  # The rounding of a difference of covariances
_LEAST_SQUARED_RADIUS = 1e-30  # Trials that are closer to the centre differ only by rounding.
_LEAST_SQUARED_AMPLITUDE = 1e-20  # Equal values have none, and tuning divides by it.

Prediction = tuple[np.ndarray, np.ndarray]  # Means and deviations, each (points, outputs)


class Tuning(NamedTuple):
    """The hyperparameters, all as logarithms. `pack` writes part of the stored format."""

    weights: np.ndarray
    length: float
    choices: np.ndarray  # How much each categorical matters
    metric: np.ndarray  # The matrix logarithm of the map that whitens the numbers

    @classmethod
    def prior(cls, categorical: np.ndarray) -> Tuning:
        n_choices, n_numbers = int(categorical.sum()), int((~categorical).sum())
        return cls(_PRIOR, 0.0, np.zeros(n_choices), np.zeros((n_numbers, n_numbers)))

    def pack(self) -> str:
        free = self.metric[_free_entries(len(self.metric))]
        return pack(np.concatenate([self.weights, [self.length], self.choices, free]))

    @classmethod
    def unpack(cls, text: str, categorical: np.ndarray) -> Tuning:
        flat = unpack(text)
        _, _, choices, metric = cls.prior(categorical)
        first, last = len(_PRIOR) + 1, len(_PRIOR) + 1 + len(choices)
        free = _free_entries(len(metric))
        metric[free] = metric.T[free] = flat[last:]
        return cls(flat[: first - 1], flat[first - 1], flat[first:last], metric)


class _Features(NamedTuple):
    z: np.ndarray  # Whitened offsets from the centre, then one-hot categoricals
    squares: np.ndarray  # Each axis's squared offset, then |z|^2; scaled by their weights


def _free_entries(n: int) -> np.ndarray:
    return np.tri(n, dtype=bool) if n <= _MOST_ROTATED else np.eye(n, dtype=bool)


def _apply(function: Callable[[np.ndarray], np.ndarray], symmetric: np.ndarray) -> np.ndarray:
    if not 1 < len(symmetric) <= _MOST_ROTATED:
        return np.diag(function(symmetric.diagonal()))
    values, vectors, _ = lapack.dsyevd(symmetric)
    return (vectors * function(values)) @ vectors.T


def _bounded(gradient: np.ndarray | float) -> np.ndarray:
    return _SCALE_STEP * gradient / np.hypot(gradient, _STEEP)


class LocalModel:
    """Fitted to the `size` trials nearest `centre`. It predicts in the units of `targets`.

    Args:
        x: Points in the unit cube, shape (trials, dimensions).
        y: Objectives and then constraints, shape (trials, outputs).
        foreign: The trials that have other parameters than the centre, which count less and only
            stand in while the others are few.
        tuning: The attribute `tuning` of an earlier model of the same parameters, to go on from.
        steps: How many times to fit and tune.
    """

    def __init__(
        self,
        x: np.ndarray,
        y: np.ndarray,
        *,
        n_objectives: int,
        foreign: np.ndarray,
        centre: np.ndarray,
        categorical: np.ndarray,
        tuning: str | None,
        size: int,
        steps: int,
    ) -> None:
        self._centre, self._numbers = centre, np.flatnonzero(~categorical)
        self._n_objectives = n_objectives
        categoricals = np.flatnonzero(categorical)
        tuned = Tuning.unpack(tuning, categorical) if tuning else Tuning.prior(categorical)
        root = _apply(np.exp, tuned.metric)
        distance = np.square((x - centre)[:, self._numbers] @ root).sum(axis=1)
        distance = distance / typical(np.sort(distance)[:size]) + _FOREIGN_DISTANCE * foreign
        distance += (x != centre)[:, categoricals] @ np.exp(2 * tuned.choices) * 2 / len(centre)
        rows = np.argsort(distance, kind="stable")
        wanted = _ENOUGH_PER_PARAMETER * (len(centre) + 1) - np.count_nonzero(~foreign)
        self.rows = rows[~foreign[rows] | (foreign[rows].cumsum() <= wanted)][:size]
        self._x, self._foreign, y = x[self.rows], foreign[self.rows], y[self.rows]

        choices = [np.unique(self._x[:, column]) for column in categoricals]
        self._owners = np.repeat(np.arange(len(choices)), [len(c) for c in choices])
        self._choices, self._columns = np.concatenate([[], *choices]), categoricals[self._owners]

        # A constraint keeps its zero.
        self.offset = y.min(axis=0) * (np.arange(y.shape[1]) < n_objectives)
        self.scale = np.array([typical(np.abs(column)) for column in (y - self.offset).T])
        self._y = ((y - self.offset) / self.scale).clip(-LARGEST, LARGEST)
        for step in range(steps):
            tuned = self._fit(tuned, _apply(np.exp, tuned.metric) if step else root)
        self.tuning = tuned.pack()

    def _set_metric(self, tuning: Tuning, root: np.ndarray) -> None:
        """Scale the offsets so that a typical trial is about 1 from the centre."""
        share = len(root) / len(self._centre)
        offsets = (self._x - self._centre)[:, self._numbers]
        radius = max(typical(np.square(offsets @ root).sum(axis=1), OUTER), _LEAST_SQUARED_RADIUS)
        self.whiten = root * np.sqrt(share / radius)
        axes = np.square(self.whiten).sum(axis=1)
        axes *= share / np.sqrt(typical(np.square(offsets * offsets * axes).sum(axis=1), OUTER))
        self._weights = np.exp(tuning.weights)
        self._axes = axes * np.sqrt(self._weights[_AXES])
        self._bowl = np.sqrt(self._weights[_BOWL])
        self._hot = np.exp(tuning.choices[self._owners]) / np.sqrt(len(self._centre))
        self._rate = 5 * np.exp(-2 * tuning.length)

    def _features(self, x: np.ndarray) -> _Features:
        offsets = (x - self._centre)[:, self._numbers]
        z = offsets @ self.whiten
        if self._owners.size:
            here = self._centre[self._columns] == self._choices
            hot = np.subtract(x[:, self._columns] == self._choices, here, dtype=float)
            z = np.concatenate([z, hot * self._hot], axis=1)
        bowl = np.vecdot(z, z)[:, None] * self._bowl
        return _Features(z, np.concatenate([offsets * offsets * self._axes, bowl], axis=1))

    def _kernel(self, a: _Features, b: _Features) -> tuple[np.ndarray, ...]:
        """The covariances, and three things on the way to them that tuning needs."""
        weights = self._weights
        dots = a.z @ b.z.T
        r = dots * (-2 * self._rate)
        r += a.squares[:, -1:] * (self._rate / self._bowl)
        r += b.squares[:, -1] * (self._rate / self._bowl)
        np.sqrt(np.abs(r, out=r), out=r)
        rough, slope = matern(r, weights[_MATERN])
        total = np.multiply(dots, weights[_QUADRATIC], out=r)
        total += weights[_LINEAR]
        total *= dots
        total += a.squares @ b.squares.T
        total += rough
        total += _LEVEL
        return total, dots, rough, slope

    def _misfit(self, features: _Features) -> np.ndarray:
        return np.square(features.squares[:, -1] / self._bowl)

    def _fit(self, tuning: Tuning, root: np.ndarray) -> Tuning:
        """Fit with `tuning` (GPML, algorithm 2.1), and return a likelier one."""
        self._set_metric(tuning, root)
        self._known = known = self._features(self._x)
        weights, n = self._weights, len(self._x)
        covariance, *parts = self._kernel(known, known)
        misfit = weights[_MISFIT] * (self._misfit(known) + _FOREIGN_MISFIT * self._foreign)
        covariance.flat[:: n + 1] += weights[_NOISE] + misfit
        self._factor = factor = inverse_factor(covariance, covariance.diagonal().copy())

        self.targets = self._y.copy()
        if self._n_objectives == 1:
            logs = np.log1p(self._y[:, :1] / _KNEES)
            surprise = np.square(factor @ (logs * _KNEES)).sum(axis=0)
            # The second term is the Jacobian of the compression (Snelson et al., 2003).
            likeliest = (n / 2 * np.log(surprise + TINY) + logs.sum(axis=0)).argmin()
            self.targets[:, 0] = logs[:, likeliest] * _KNEES[likeliest]
        white = factor @ self.targets
        self._alpha = factor.T @ white
        squared_amplitude = np.vecdot(white.T, white.T) / n
        self._amplitude = np.sqrt(np.maximum(squared_amplitude, _LEAST_SQUARED_AMPLITUDE))
        self.smoothed = self.targets - (weights[_NOISE] + misfit)[:, None] * self._alpha
        self.noise = self._amplitude[0] * np.sqrt(weights[_NOISE])
        return self._tune(tuning, root, misfit, *parts)

    def _tune(
        self,
        tuning: Tuning,
        root: np.ndarray,
        misfit: np.ndarray,
        dots: np.ndarray,
        rough: np.ndarray,
        slope: np.ndarray,
    ) -> Tuning:
        """The likelihood's derivative along dK is tr((aa' - inv(K)) dK) / 2 (GPML, eq. 5.9)."""
        (z, squares), w, d = self._known, self._weights, len(root)
        a = self._alpha / (self._amplitude * np.sqrt(len(self._amplitude)))
        outer, inverse = a @ a.T, self._factor.T @ self._factor
        quadratic = dots * dots

        def traces(matrix: np.ndarray) -> np.ndarray:
            along = ((matrix @ squares) * squares).sum(axis=0)
            plane, curved = np.vdot(matrix, dots), np.vdot(matrix, quadratic)
            smooth = [w[_LINEAR] * plane, w[_QUADRATIC] * curved, along[:-1].sum(), along[-1]]
            noise = [w[_NOISE] * matrix.trace(), matrix.diagonal() @ misfit]
            return np.array([*smooth, np.vdot(matrix, rough), *noise]) / 2

        wanted, used = traces(outer), traces(inverse)
        step = wanted - used - _PRIOR_PRECISION * (tuning.weights - _PRIOR)
        step /= np.maximum(np.maximum(wanted, used), 0) + _PRIOR_PRECISION
        weights = (tuning.weights + step.clip(-_WEIGHT_STEP, _WEIGHT_STEP)).clip(*_WEIGHT_RANGE)

        # `pull` is the gradient for a change of z to z(I + E).
        residual = outer - inverse
        bend = residual * slope
        pull = (z.T @ bend @ z - (z.T * bend.sum(axis=1)) @ z) * (self._rate / 3)
        length = tuning.length + float(_bounded(-pull.trace() - tuning.length))
        length = max(length, _SHORTEST_LENGTH)
        pull += z.T @ (residual * (w[_LINEAR] + 2 * w[_QUADRATIC] * dots)) @ z
        pull += (z.T * (residual @ squares[:, -1] * (2 * self._bowl))) @ z
        by_choice = np.bincount(self._owners, pull.diagonal()[d:], len(tuning.choices))
        choices = (tuning.choices + _bounded(by_choice - tuning.choices)).clip(*_CHOICE_RANGE)
        return Tuning(weights, length, choices, _turn(root, pull[:d, :d]))

    def mean(self, x: np.ndarray) -> np.ndarray:
        return self._kernel(self._features(x), self._known)[0] @ self._alpha

    def predict(self, x: np.ndarray, pending: np.ndarray) -> Prediction:
        """For `x` and then `pending`, as if the pending points had given their predicted means
        (GPML, eqs. 2.25 and 2.26)."""
        w, n, k = self._weights, len(self._x), len(pending)
        new = self._features(np.concatenate([x, pending]))
        known = self._known
        if k:
            extra = _Features(new.z[-k:], new.squares[-k:])
            known = _Features(*map(np.concatenate, zip(known, extra, strict=True)))
        covariance = self._kernel(new, known)[0]
        explained = covariance[:, :n] @ self._factor.T
        norms = new.squares[:, -1] / self._bowl
        prior = (w[_QUADRATIC] * norms + w[_LINEAR]) * norms + np.vecdot(new.squares, new.squares)
        prior += _LEVEL + w[_MATERN]
        variance = prior - np.vecdot(explained, explained)
        if k:
            shared = covariance[:, n:] - explained @ explained[-k:].T
            among = shared[-k:] + np.diag(w[_NOISE] + w[_MISFIT] * self._misfit(extra))
            explained = shared @ inverse_factor(among, prior[-k:]).T
            variance -= np.vecdot(explained, explained)
        deviation = np.sqrt(np.maximum(variance, _LEAST_VARIANCE))[:, None] * self._amplitude
        return covariance[:, :n] @ self._alpha, deviation

    def radii(self) -> np.ndarray:
        """The trials' whitened distances from the centre along the numbers, ascending, no zeros."""
        z = self._known.z[:, : len(self.whiten)]
        radii = np.sort(np.sqrt(np.vecdot(z, z)))
        return radii[radii > 0]

    def expansion(self, mix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gradient and Hessian of `mean @ mix` at the centre, along the numbers."""
        a, w, d = self._alpha @ mix, self._weights, len(self.whiten)
        z, squares = self._known.z[:, :d], self._known.squares
        r = np.sqrt(squares[:, -1] * (self._rate / self._bowl))
        decay = np.exp(-r) * a * (w[_MATERN] * self._rate / 3)
        gradient = z.T @ (w[_LINEAR] * a + decay * (1 + r))
        curvatures = 2 * a @ squares
        hessian = (z.T * (2 * w[_QUADRATIC] * a + decay * self._rate)) @ z
        hessian.flat[:: d + 1] += curvatures[-1] * self._bowl - decay @ (1 + r)
        hessian = self.whiten @ hessian @ self.whiten.T
        hessian.flat[:: d + 1] += curvatures[:-1] * self._axes
        return self.whiten @ gradient, hessian


def _turn(root: np.ndarray, pull: np.ndarray) -> np.ndarray:
    """The next metric: a bounded natural-gradient step that keeps the volume, as xNES takes for
    its covariance (Glasmachers et al., 2010), and then a little forgetting."""
    d = len(root)
    if d < 2:
        return np.zeros((d, d))
    eye = np.eye(d)
    cross_step = _CROSS_STEP if d <= _MOST_ROTATED else 0
    pull = (pull - eye * (pull.trace() / d)) * np.where(eye, 1, cross_step)
    step = pull * (_METRIC_STEP / np.sqrt(np.vdot(pull, pull) / d + _STEEP**2))
    half = root @ _apply(np.exp, step)
    metric = _apply(
        lambda e: np.log(np.maximum(e, e.max() / _LARGEST_CONDITION)) / 2, half @ half.T
    )
    metric *= 1 - _FORGETTING
    return metric - eye * (metric.trace() / d)
