"""A Gaussian process over the whole space, for the time while the trials are few.

With s_i the squared distance along parameter i in its own length scale (for a categorical, 0 or
that of a changed choice), the kernel is

    k = joint Matern(sum s_i) + additive sum share_i exp(-2 s_i) + shared (counts . counts') + 1

The additive term (Duvenaud et al., Additive Gaussian processes, 2011) carries what one trial says
about a parameter to every setting of the others. A parameter with a shorter length scale has a
larger share of it. `counts` says how often each choice is taken by categoricals that have the same
choices, such as the operations of a network's layers: one that is good here may be good there.

A parameter that is switched off lies a whole range away from the middle of its range, at a right
angle to it. At the middle itself, the trials of other branches would make that look explored, and
drive each branch to its bounds.
"""

from __future__ import annotations

import copy
from typing import NamedTuple

import numpy as np

from psosampler._gaussian import inverse_factor, matern, pack, unpack
from psosampler._space import Space

# The hyperparameters are logarithms: of 1 / length^2 for each parameter, then of these variances.
_JOINT, _ADDITIVE, _SHARED, _NOISE = range(-4, 0)
# Their priors are normal. Length scales grow with sqrt(dimensions), as distances do (Hvarfner et
# al., Vanilla Bayesian optimization performs great in high dimensions, 2024).
_NUMBER_LENGTH, _CATEGORICAL_LENGTH = 0.4, 0.8
_LENGTH_DEVIATION = 1.8  # Of log(1 / length^2), so a factor of 2.5 in the length
_VARIANCE_MEANS = (0.0, 1.0, -1.0, -3.5)  # Real objectives are mostly additive.
_VARIANCE_DEVIATIONS = (1.0, 1.0, 1.0, 2.0)
_ADDITIVE_RATE = 2.0  # The additive term has half the length scales of the joint one.
_LEVEL = 1.0  # The variance of the constant term
_LEAST_NOISE = 2e-5  # Well above the rounding of the kernel, which is in single precision
_FIRST_STEPS, _LATER_STEPS = 6, 2  # Of the fit, from the prior and from the last model's result
_DAMPING, _LONGEST_STEP = 0.5, 1.0  # Far from the optimum, the curvature is a poor guide.


def filled(x: np.ndarray) -> np.ndarray:
    """`x`, with the middle of its range for a parameter that is switched off."""
    return np.where(np.isnan(x), 0.5, x)


class _Kernel(NamedTuple):
    """Each has a last axis of pairs of points."""

    total: np.ndarray
    joint: np.ndarray
    slope: np.ndarray  # Of the joint term
    by_parameter: np.ndarray  # (dimensions, pairs): exp(-2 s_i)
    additive: np.ndarray


class GlobalModel:
    """The posterior at the most probable hyperparameters.

    Args:
        x: Points in the unit cube, shape (trials, dimensions); NaN where switched off.
        y: Their standardised values.
        start: The attribute `hyperparameters` of an earlier model of this space, to go on from.
    """

    def __init__(self, space: Space, x: np.ndarray, y: np.ndarray, start: str | None) -> None:
        self._space, self._x, self._y = space, x, y
        lengths = np.where(space.categorical, _CATEGORICAL_LENGTH, _NUMBER_LENGTH)
        dimensions = (~np.isnan(x)).sum(axis=1).mean()  # Only these add to distances in a branch.
        self._prior = np.concatenate([-np.log(lengths**2 * dimensions), _VARIANCE_MEANS])
        deviations = np.concatenate([np.full(len(space), _LENGTH_DEVIATION), _VARIANCE_DEVIATIONS])
        self._prior_precision = deviations**-2

        self._counts = self._count_choices(x)
        squares, shared = self._squares(x, x), self._counts @ self._counts.T
        logs = self._prior if start is None else unpack(start)
        for _ in range(_FIRST_STEPS if start is None else _LATER_STEPS):
            kernel = self._fit(logs, squares, shared)
            logs = logs + self._step(logs, kernel, squares, shared)
        self._fit(logs, squares, shared)
        self.hyperparameters = pack(logs)

    def _squares(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Squared differences, shape (dimensions, pairs)."""
        a, b = np.ascontiguousarray(a.T, np.float32), np.ascontiguousarray(b.T, np.float32)
        squares = (filled(a)[:, :, None] - filled(b)[:, None, :]).reshape(len(a), -1)
        squares *= squares
        off_a, off_b = np.isnan(a), np.isnan(b)
        for column in np.flatnonzero(off_a.any(axis=1) | off_b.any(axis=1)):
            squares[column] += (off_a[column, :, None] != off_b[column]).ravel()
        for column in np.flatnonzero(self._space.categorical):
            squares[column] = squares[column] > 0
        return squares

    def _count_choices(self, x: np.ndarray) -> np.ndarray:
        """Shape (points, choices): how far each shared choice is taken more often than usual."""
        counts = [np.empty((len(x), 0))]
        for columns in self._space.alike:
            n_choices = self._space.n_choices[columns[0]]
            choices = (filled(x[:, columns]) * n_choices).astype(int).clip(0, n_choices - 1)
            cells = choices + n_choices * np.arange(len(x))[:, None]
            taken = np.bincount(cells.ravel(), minlength=len(x) * n_choices).reshape(-1, n_choices)
            counts.append((taken - len(columns) / n_choices) / np.sqrt(len(self._space)))
        return np.concatenate(counts, axis=1)

    def _kernel(self, squares: np.ndarray, shared: np.ndarray) -> _Kernel:
        joint, slope = matern(np.sqrt(5 * self._rates @ squares), self._variances[_JOINT])
        by_parameter = squares * (-_ADDITIVE_RATE * self._rates[:, None])
        np.exp(by_parameter, out=by_parameter)
        additive = self._weights @ by_parameter
        total = self._variances[_SHARED] * shared + _LEVEL
        total += (joint + additive).reshape(shared.shape)
        return _Kernel(total, joint, slope, by_parameter, additive)

    def _fit(self, logs: np.ndarray, squares: np.ndarray, shared: np.ndarray) -> _Kernel:
        """GPML, algorithm 2.1."""
        self._variances = np.exp(logs[_JOINT:])
        self._rates = np.exp(logs[:_JOINT]).astype(np.float32)
        self._weights = self._rates / self._rates.sum() * float(self._variances[_ADDITIVE])
        self._noise = self._variances[_NOISE] + _LEAST_NOISE
        kernel = self._kernel(squares, shared)
        covariance = kernel.total + self._noise * np.eye(len(self._y))
        self._factor = inverse_factor(covariance, covariance.diagonal().copy())
        self._alpha = self._factor.T @ (self._factor @ self._y)
        self.smoothed = self._y - self._noise * self._alpha
        return kernel

    def _step(
        self, logs: np.ndarray, kernel: _Kernel, squares: np.ndarray, shared: np.ndarray
    ) -> np.ndarray:
        """A damped Newton step up the log posterior.

        The likelihood's gradient is (a' dK a - tr(inv(K) dK)) / 2 (GPML, eq. 5.9). Its curvature is
        the average information (dK a)' inv(K) (dK a) / 2 (Gilmour et al., 1995).
        """
        n, rates = len(self._y), self._rates[:, None]
        terms = self._weights[:, None] * kernel.by_parameter
        by_rate = -rates * squares * (5 / 6 * kernel.slope + _ADDITIVE_RATE * terms)
        by_rate += terms - rates / rates.sum() * kernel.additive  # The shares change too.
        by_variance = [
            kernel.joint,
            kernel.additive,
            self._variances[_SHARED] * shared.ravel(),
            self._variances[_NOISE] * np.eye(n).ravel(),
        ]
        derivatives = np.concatenate([by_rate, by_variance])  # (hyperparameters, pairs)
        moved = (derivatives.reshape(-1, n) @ self._alpha).reshape(-1, n)
        inverse = self._factor.T @ self._factor
        gradient = (moved @ self._alpha - derivatives @ inverse.ravel()) / 2
        gradient -= self._prior_precision * (logs - self._prior)
        curvature = moved @ inverse @ moved.T / 2 + np.diag(self._prior_precision + _DAMPING)
        return np.linalg.solve(curvature, gradient).clip(-_LONGEST_STEP, _LONGEST_STEP)

    def believing(self, pending: np.ndarray) -> GlobalModel:
        """As if the `pending` points had given their predicted means: the kriging believer of
        Ginsbourger et al. (2010)."""
        believer = copy.copy(self)
        believer._x = x = np.concatenate([self._x, pending])
        believer._y = np.concatenate([self._y, self.predict(pending)[0]])
        believer._counts = counts = self._count_choices(x)
        believer._fit(unpack(self.hyperparameters), self._squares(x, x), counts @ counts.T)
        return believer

    def predict(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the deviation of the value without its noise (GPML, eqs. 2.25 and 2.26)."""
        counts = self._count_choices(x)
        covariance = self._kernel(self._squares(x, self._x), counts @ self._counts.T).total
        variances = self._variances
        prior = variances[_JOINT] + variances[_ADDITIVE] + _LEVEL
        prior += variances[_SHARED] * np.vecdot(counts, counts)
        explained = covariance @ self._factor.T
        variance = np.maximum(prior - np.vecdot(explained, explained), _LEAST_NOISE / len(self._y))
        return covariance @ self._alpha, np.sqrt(variance)
