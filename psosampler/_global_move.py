"""The move that may take a particle anywhere: to the global model's best expected improvement."""

from __future__ import annotations

from typing import Any

import numpy as np

from psosampler._conditions import Conditions
from psosampler._gaussian import log_expected_improvement
from psosampler._global_model import GlobalModel, filled
from psosampler._memory import Memory, seen_lately
from psosampler._space import Space, log_uniform, row_hashes
from psosampler._values import half_rank

# A model fitted to few trials, which it chose itself, is too sure. Its deviation is widened.
_EXPLORATION = 1.8
_ANYWHERE = 96  # Candidates from the whole space
_STARTS = 4  # The best trials, and later the best candidates, whose neighbours are tried
_NEIGHBOURS = 56  # In each round of the local search
_STEP_SIZES = (0.6, 0.35, 0.2)  # The largest in each round, as a share of a range
_SHORTEST_STEP = 0.15  # As a share of the largest
_FAILURES = 100  # The latest ones count as the worst trials.
_SAME = 1e-12  # Projections that differ by less are of the same point.


class GlobalGuide:
    """The same for every trial asked before the next one finishes. Points are in the unit cube.

    Attributes:
        state: What the next guide starts from. It is stored in the trials.
    """

    def __init__(self, space: Space, memory: Memory) -> None:
        self._space = space
        self._conditions = Conditions(space, memory.x)
        # A branch that a choice switches on is still there, however long ago it was tried. Only
        # parameters that came or went for no such reason show that the objective has changed.
        current = seen_lately(row_hashes(np.isnan(memory.x) & ~self._conditions.explained))
        x, y, failed = memory.x[current], memory.y[current], memory.failed[-_FAILURES:]
        if not current.all():
            self._conditions = Conditions(space, x)
        # A parameter that a choice switches off has no value. Any other missing one had some value.
        middle = space.snap(np.full(len(space), 0.5))
        self._filler = np.where(self._conditions.explained, np.nan, middle)
        x = np.concatenate([x, failed])
        self._x = np.where(np.isnan(x), self._filler, x)
        values = np.concatenate([y[:, 0], np.zeros(len(failed))])
        violations = np.concatenate([memory.violation[current], np.full(len(failed), np.inf)])

        key = space.key(np.ones(len(space), bool))
        start = memory.last_state("global", key).get("hyperparameters")
        self._model = GlobalModel(space, self._x, half_rank(values, violations), start)
        self._best = memory.completed(x[self._model.smoothed.argsort()[:_STARTS]])
        self.state: dict[str, Any] = {"key": key, "hyperparameters": self._model.hyperparameters}

    def _as_modelled(self, x: np.ndarray) -> np.ndarray:
        return np.where(self._conditions.absent(x), self._filler, x)

    def moves(self, pending: np.ndarray, fixed: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Possible next positions, the most promising first. `fixed` is NaN where they are free."""
        space, model = self._space, self._model
        pending = self._as_modelled(pending)
        if len(pending):
            model = model.believing(pending)
        incumbent = model.smoothed.min()
        # Equal points have equal random projections.
        direction = rng.random(len(space))
        taken = np.sort(filled(np.concatenate([self._x, pending])) @ direction)

        def scored(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            x = space.snap(np.where(np.isnan(fixed), x, fixed))
            modelled = self._as_modelled(x)
            mean, deviation = model.predict(modelled)
            scores = log_expected_improvement(incumbent - mean, _EXPLORATION * deviation)
            projected = filled(modelled) @ direction
            repeats = taken.searchsorted(projected - _SAME) < taken.searchsorted(projected + _SAME)
            return x, np.where(repeats, -np.inf, scores)

        anywhere = rng.random((_ANYWHERE, len(space)))
        best = np.where(np.isnan(self._best), anywhere[0], self._best)
        nearby = _neighbours(space, best, _STEP_SIZES[0], rng)
        x, scores = scored(np.concatenate([anywhere, nearby]))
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
    lengths = np.maximum(log_uniform((size, size * _SHORTEST_STEP), n, rng), 1 / space.n_values)
    stepped = x + lengths * rng.standard_normal((n, d))
    return np.where(changed, np.where(space.categorical, drawn, stepped), x)
