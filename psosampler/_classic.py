"""The textbook swarm, one trial at a time."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from psosampler._space import Space
from psosampler._trials import COMPLETE, Trials
from psosampler.swarm import inertia_at, move


@dataclass(frozen=True)
class Classic:
    n_particles: int
    n_iterations: int
    inertia: tuple[float, float]
    c1: float
    c2: float
    velocity_limit: float | None

    def propose(
        self, space: Space, trials: Trials, number: int, fixed: np.ndarray, seed: int
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """The raw point for trial `number`, and the state to store with it."""
        iteration, particle = divmod(number, self.n_particles)
        position, velocity = self._last_state(space, trials, number - self.n_particles)
        fresh = np.isnan(position)
        if iteration:
            # Only the iterations before this one steer it.
            rows = np.flatnonzero(trials.status[: number - particle] == COMPLETE)
            rows = rows[np.lexsort((trials.values[rows, 0], trials.violation(rows)))]
            move(
                position,
                velocity,
                _best(space, trials, rows[rows % self.n_particles == particle], position),
                _best(space, trials, rows, position),
                inertia=inertia_at(iteration, self.n_iterations, self.inertia),
                c1=self.c1,
                c2=self.c2,
                low=0.0,
                high=1.0,
                rng=np.random.default_rng([seed, number]),
                velocity_limit=self.velocity_limit,
            )
            # With no best to fly to, a particle would try its failed point for ever.
            fresh |= not rows.size
        if fresh.any():
            position[fresh] = space.uniform(1, seed, number)[0, fresh]
        held = ~np.isnan(fixed) & (fixed != space.decode(position))
        position[held] = space.encode(fixed)[held].clip(0, 1)
        velocity[fresh | held] = 0
        state = {"position": space.named(position), "velocity": space.named(velocity)}
        return space.decode(position), state

    def _last_state(self, space: Space, trials: Trials, last: int) -> tuple[np.ndarray, np.ndarray]:
        if last < 0:
            return space.row({}), np.zeros(len(space))
        state = trials.states[last]
        position = space.row(state.get("position", {}))
        velocity = np.nan_to_num(space.row(state.get("velocity", {})))
        # A trial that was enqueued, added or drawn from another range puts the particle there.
        point = trials.points[last]
        elsewhere = ~np.isnan(point) & (point != space.decode(position))
        position[elsewhere] = space.encode(point)[elsewhere].clip(0, 1)
        velocity[elsewhere] = 0
        return position, velocity


def _best(space: Space, trials: Trials, ranked: np.ndarray, position: np.ndarray) -> np.ndarray:
    """Each parameter as the best of the `ranked` trials that has it evaluated it."""
    if not ranked.size:
        return position.copy()
    points = trials.points[ranked]
    best = space.encode(points[np.isnan(points).argmin(axis=0), np.arange(len(space))])
    return np.where(np.isnan(best), position, best)
