"""The move that may take a particle anywhere: to the global model's best expected improvement."""

from __future__ import annotations

from typing import Any

import numpy as np

from psosampler._gaussian import log_expected_improvement
from psosampler._global_model import GlobalModel
from psosampler._memory import Memory
from psosampler._space import Space
from psosampler._trials import Trials
from psosampler._values import half_rank

# A model fitted to few trials, which it chose itself, is too sure. Its deviation is widened.
_EXPLORATION = 1.8
_ANYWHERE = 96  # Candidates from the whole space
_STARTS = 4  # The best trials, and later the best candidates, whose neighbours are tried
_NEIGHBOURS = 56  # In each round of the local search
_STEP_SIZES = (0.6, 0.45, 0.3, 0.2)  # The largest in each round, as a share of a range
_SHORTEST_STEP = 0.15  # As a share of the largest
_SAME = 1e-12


class GlobalGuide:
    """The same for every trial asked before the next one finishes. Points are in the unit cube."""

    def __init__(self, space: Space, trials: Trials, memory: Memory) -> None:
        self._space = space
        rows = np.flatnonzero(memory.alive)
        self._conditions = _conditions(space, memory.x[rows])
        self._filler = space.snap(np.full(len(space), 0.5))
        x = np.concatenate([memory.x[rows], memory.failed[-len(rows) :]])
        self._x = np.where(np.isnan(x), self._filler, x)
        values, violations = np.zeros(len(x)), np.full(len(x), np.inf)
        values[: len(rows)] = memory.y[rows, 0]
        violations[: len(rows)] = np.maximum(memory.y[rows, 1:], 0).sum(axis=1)

        key = space.key(np.ones(len(space), bool))
        last = memory.last_state(trials, "global", key)
        y = half_rank(values, violations)
        self._model = GlobalModel(space, self._x, y, last.get("hyperparameters"))
        self.state: dict[str, Any] = {"key": key, "hyperparameters": self._model.hyperparameters}

    def _as_modelled(self, x: np.ndarray) -> np.ndarray:
        """With one value for each parameter that the objective is not expected to ask for."""
        if not self._conditions:
            return x
        absent = np.zeros(x.shape, bool)
        for column, parent, values in self._conditions:
            absent[:, column] = np.isin(x[:, parent], values) if parent >= 0 else True
        for column, parent, _ in self._conditions:
            if parent >= 0:
                absent[:, column] |= absent[:, parent]
        return np.where(absent, self._filler, x)

    def moves(self, pending: np.ndarray, held: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Possible next positions, the most promising first. `held` is NaN where they are free."""
        space, model = self._space, self._model
        if len(pending):
            pending = np.where(np.isnan(pending), self._filler, pending)
            model = model.believing(self._as_modelled(pending))
        incumbent = model.smoothed.min()
        weights = rng.random(len(space))
        taken = np.sort(np.concatenate([self._x, self._as_modelled(pending)]) @ weights)

        def scored(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            x = space.snap(np.where(np.isnan(held), x, held))
            modelled = self._as_modelled(x)
            mean, deviation = model.predict(modelled)
            score = log_expected_improvement(incumbent - mean, _EXPLORATION * deviation)
            sums = modelled @ weights
            repeats = taken.searchsorted(sums - _SAME) < taken.searchsorted(sums + _SAME)
            return x, np.where(repeats, -np.inf, score)

        best = self._x[self._model.smoothed.argsort()[:_STARTS]]
        anywhere = rng.random((_ANYWHERE, len(space)))
        x, scores = scored(np.concatenate([anywhere, _neighbours(space, best, _STEP_SIZES[0], rng)]))
        for size in _STEP_SIZES:
            starts = np.unique(-scores, return_index=True)[1][:_STARTS]
            more, more_scores = scored(_neighbours(space, x[starts], size, rng))
            x, scores = np.concatenate([x, more]), np.concatenate([scores, more_scores])
        return x[np.argsort(-scores, kind="stable")]


def _neighbours(
    space: Space, starts: np.ndarray, size: float, rng: np.random.Generator
) -> np.ndarray:
    """Points that differ from a start in about two parameters. A step past a bound ends on it."""
    n, d = _NEIGHBOURS, len(space)
    x = starts[np.arange(n) % len(starts)]
    chance, drawn = rng.random((2, n, d))
    changed = chance < 1 / d
    changed[np.arange(n), rng.integers(d, size=n)] = True
    lengths = np.maximum(size * _SHORTEST_STEP ** rng.random((n, 1)), 1 / space.n_values)
    stepped = x + lengths * rng.standard_normal((n, d))
    return np.where(changed, np.where(space.categorical, drawn, stepped), x)


def _conditions(space: Space, x: np.ndarray) -> list[tuple[int, int, np.ndarray]]:
    """For each parameter that some trials lack: its column, that of a discrete parameter which
    tells those trials from the others, and the values that it has in them."""
    missing = np.isnan(x)
    discrete = np.flatnonzero(space.discrete)
    parents = discrete[space.n_values[discrete].argsort(kind="stable")]
    conditions = []
    for column in np.flatnonzero(missing.any(axis=0)):
        lacking = missing[:, column]
        for parent in parents[parents != column]:
            values = x[lacking & ~missing[:, parent], parent]
            telling = values.size and not missing[~lacking, parent].any()
            if telling and not np.isin(x[~lacking, parent], values).any() and not lacking.all():
                conditions.append((column, parent, values))
                break
    return conditions
