"""The classic particle swarm on NumPy arrays, with no Optuna in it."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def inertia_at(iteration: int, n_iterations: int, inertia: tuple[float, float]) -> float:
    """The weight of the move into `iteration`, on a line from the first iteration to the last."""
    first, last = inertia
    return first + (last - first) * min(1.0, iteration / max(1, n_iterations - 1))


def move(
    position: np.ndarray,
    velocity: np.ndarray,
    personal_best: np.ndarray,
    global_best: np.ndarray,
    *,
    inertia: float,
    c1: float,
    c2: float,
    low: Any,
    high: Any,
    rng: np.random.Generator,
    velocity_limit: Any = None,
) -> None:
    """Update `position` and `velocity` in place.

    v = w v + c1 r1 (pbest - x) + c2 r2 (gbest - x) and x = x + v, with r1 and then r2 drawn for
    each coordinate. The bests broadcast against `position`.
    """
    velocity *= inertia
    for weight, best in ((c1, personal_best), (c2, global_best)):
        pull = rng.random(position.shape, dtype=position.dtype)
        pull *= weight
        pull *= best - position
        velocity += pull
    if velocity_limit is not None:
        np.clip(velocity, -velocity_limit, velocity_limit, out=velocity)
    position += velocity
    # A clamped particle that kept its outward velocity would stick to the bound.
    velocity *= (position >= low) & (position <= high)
    np.clip(position, low, high, out=position)


class Swarm:
    """A synchronous swarm: `ask` for every position, score them, `tell` the scores, and repeat.

    Args:
        positions: Starting positions, shape (particles, dimensions). A float32 or float64 array is
            taken over and moved in place, without a copy. `Swarm.uniform` draws them instead.
        low, high: Bounds, as numbers or one for each dimension.
        n_iterations: Planned rounds of ask and tell, over which the inertia changes.
        inertia: The first and last inertia weight.
        c1, c2: The pull of the personal and of the global best.
        velocity_limit: The largest move along a dimension in one iteration.
        better: `better(new, old)` says whether a score replaces a personal or global best. Scores
            may be any objects that it understands. By default the lower number wins.
        seed: A seed or a generator.
    """

    def __init__(
        self,
        positions: ArrayLike,
        *,
        low: Any = -math.inf,
        high: Any = math.inf,
        n_iterations: int = 20,
        inertia: tuple[float, float] = (0.9, 0.4),
        c1: float = 1.5,
        c2: float = 1.5,
        velocity_limit: Any = None,
        better: Callable[[Any, Any], bool] = operator.lt,
        seed: int | np.random.Generator | None = None,
    ) -> None:
        self.positions = np.asarray(positions)
        if self.positions.dtype != np.float32:
            self.positions = self.positions.astype(np.float64, copy=False)
        if self.positions.ndim != 2 or not self.positions.size:
            raise ValueError(
                f"positions must have shape (particles, dimensions), not {self.positions.shape}."
            )
        if np.any(np.greater(low, high)):
            raise ValueError("low must not exceed high.")
        if velocity_limit is not None and np.any(np.less_equal(velocity_limit, 0)):
            raise ValueError("velocity_limit must be positive.")
        self.velocities = np.zeros_like(self.positions)
        self.personal_bests = self.positions.copy()
        self.personal_scores: list[Any] = [None] * len(self.positions)
        self.best_position = self.positions[0].copy()
        self.best_score: Any = None
        self.iteration = 0
        self._schedule = (n_iterations, inertia)
        self._better = better
        self._rule = {"c1": c1, "c2": c2, "low": low, "high": high}
        self._velocity_limit = velocity_limit
        self._rng = np.random.default_rng(seed)
        self._told = False

    @classmethod
    def uniform(
        cls,
        n_particles: int,
        n_dimensions: int,
        *,
        low: Any,
        high: Any,
        dtype: Any = np.float64,
        seed: int | np.random.Generator | None = None,
        **options: Any,
    ) -> Swarm:
        """A swarm that starts uniformly between `low` and `high`; `options` as for `Swarm`."""
        rng = np.random.default_rng(seed)
        positions = rng.random((n_particles, n_dimensions), dtype=dtype)
        positions *= np.subtract(high, low, dtype=dtype)
        positions += np.asarray(low, dtype=dtype)
        return cls(positions, low=low, high=high, seed=rng, **options)

    def ask(self) -> np.ndarray:
        """The positions to score: the swarm's own array, which moves at the ask after a tell."""
        if self._told:
            self._told = False
            inertia = inertia_at(self.iteration, *self._schedule)
            # A particle at a time keeps the temporaries small when particles are long.
            for i, position in enumerate(self.positions):
                move(
                    position,
                    self.velocities[i],
                    position if self.personal_scores[i] is None else self.personal_bests[i],
                    self.best_position,
                    inertia=inertia,
                    rng=self._rng,
                    velocity_limit=self._velocity_limit,
                    **self._rule,
                )
        return self.positions

    def tell(self, scores: Sequence[Any] | np.ndarray) -> None:
        """Take one score for each particle. None, NaN and infinities never become a best."""
        if self._told:
            raise ValueError("These positions have been scored already: call ask first.")
        if len(scores) != len(self.positions):
            raise ValueError(f"Expected {len(self.positions)} scores, got {len(scores)}.")
        leader = None
        for i, score in enumerate(scores):
            if score is None or (isinstance(score, float | np.floating) and not np.isfinite(score)):
                continue
            if self.personal_scores[i] is None or self._better(score, self.personal_scores[i]):
                self.personal_scores[i] = score
                self.personal_bests[i] = self.positions[i]
            if self.best_score is None or self._better(score, self.best_score):
                self.best_score, leader = score, i
        if leader is not None:
            self.best_position = self.positions[leader].copy()
        self.iteration += 1
        self._told = True
