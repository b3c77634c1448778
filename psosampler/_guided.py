"""The guided swarm: a particle draws many possible moves, and a local model picks one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from psosampler import _leader
from psosampler._guide import Guide
from psosampler._space import Space
from psosampler._trials import RUNNING, Trials
from psosampler._untried import Tried

T = TypeVar("T")
_CANDIDATES = 96
_MOST_PENDING = 64


@dataclass(frozen=True)
class Guided:
    n_particles: int

    def propose(
        self, space: Space, trials: Trials, number: int, fixed: np.ndarray, seed: int
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """The raw point for trial `number`, and the state to store with it."""
        rng = np.random.default_rng([seed, number])
        # The swarm that began at trial `start` ignores the ones that collapsed before it.
        earlier = trials.states[max(0, number - 32) : number]
        start = max((state.get("start", 0) for state in earlier), default=0)
        guide = self._guide(space, trials, number, start, rng)
        if guide is not None and guide.collapsed:
            guide, start = None, number
        state: dict[str, Any] = {"start": start}
        if guide is None:
            candidates = self._scatter(space, number, start, seed)
        else:
            candidates = self._moves(space, trials, guide, number, fixed, rng)
            state |= {"close": True} if guide.close else {"model": guide.state}
        earlier_plans = trials.plans[np.flatnonzero(trials.status == RUNNING) < number]
        if np.isnan(earlier_plans).all(axis=1).any():
            # Another worker is choosing right now, perhaps the same step or the same corner.
            inward = np.sign(0.5 - candidates) * ~space.discrete
            candidates = candidates + 1e-9 * rng.random(len(space)) * inward
        point = Tried(space, trials, number).first_new(candidates, fixed, rng)
        return point, state | {"point": space.named(point)}

    @property
    def _n_scattered(self) -> int:
        return min(max(self.n_particles, 6), 10)

    def _turn(self, number: int) -> int:
        """Counts on from trial to trial, and for each particle from iteration to iteration."""
        return sum(divmod(number, self.n_particles))

    def _scatter(self, space: Space, number: int, start: int, seed: int) -> np.ndarray:
        """One point of a Latin hypercube. The first swarm begins away from the bounds."""
        n = self._n_scattered
        block, place = divmod(number - start, n)
        draws = space.uniform(2 * n, seed, start, block)
        point = (draws[:n].argsort(axis=0)[place] + draws[n + place]) / n
        if not start and not block:
            shrunk = 0.5 + (point - 0.5) * (0.7 if number else 0.1)
            point = np.where(space.categorical | (space.n_values < 8), point, shrunk)
        return point[None]

    def _guide(
        self, space: Space, trials: Trials, number: int, start: int, rng: np.random.Generator
    ) -> Guide | None:
        """None while the trials tell too little."""
        if number - start < self._n_scattered:
            return None

        def cached(name: str, compute: Callable[[], T]) -> T:
            if (name, start) not in trials.memo:
                trials.memo[name, start] = compute()
            return trials.memo[name, start]

        memory = cached("memory", lambda: _leader.remember(space, trials, start))
        if len(memory.numbers) < 3 or not memory.ranked.size or (memory.y == memory.y[0]).all():
            return None
        m, branched = trials.values.shape[1], (memory.branch != memory.branch[0]).any()
        options: dict[str, Any] = {}
        if m > 1:
            front = np.flatnonzero(np.isin(memory.numbers, trials.front))
            options = {"mix": rng.dirichlet(np.ones(m)), "front": front if front.size else None}

        def around(
            leader: int, held: np.ndarray | None = None, close: bool = False
        ) -> Guide | None:
            if np.isnan(memory.x[leader]).all():
                return None
            return Guide(space, trials, memory, leader, held=held, close=close, **options)

        def runner_up() -> Guide | None:
            other = _leader.runner_up(space, memory, rng)
            return other and around(*other)

        aside = self._turn(number) % (3 if branched else 5) == 2
        if aside and (branched or space.categorical.any()) and (guide := runner_up()):
            return guide
        if m > 1:
            lead = _leader.on_front(memory, front, m, rng) if front.size else _leader.best(memory)
            return around(lead)
        best = cached("best", lambda: _leader.best(memory))
        guide = cached("guide", lambda: around(best))
        if guide and guide.noisy:
            # What looks like luck may be a narrow well. Look closely, and more while that pays.
            found = memory.numbers[best]
            pays = "close" in trials.states[found] and memory.numbers[-1] - found < 16
            if self._turn(number) % 6 in ((1, 3, 5) if pays else (3,)):
                return cached("close", lambda: around(best, close=True))
        if branched and guide and guide.collapsed and not guide.stale:
            return runner_up() or guide  # The other branches get their chance before a restart.
        return guide

    def _moves(
        self,
        space: Space,
        trials: Trials,
        guide: Guide,
        number: int,
        fixed: np.ndarray,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Possible next positions, the most promising first."""
        pending = trials.plans[np.flatnonzero(trials.status == RUNNING) != number]
        pending = space.encode(pending[~np.isnan(pending).all(axis=1)][-_MOST_PENDING:])
        pending = np.where(np.isnan(pending), guide.centre, pending.clip(-1, 2))
        held = np.where(guide.held, guide.centre, np.nan)
        held = np.where(np.isnan(fixed), held, space.encode(fixed))

        def ranked(x: np.ndarray, daring: float) -> np.ndarray:
            x = space.snap(np.where(np.isnan(held), x, held))
            return x[np.argsort(-guide.score(x, pending, daring), kind="stable")]

        several = trials.values.shape[1] > 1
        hop_share = (0.85 if guide.noisy else 0.4) if several else 0.1
        if not guide.close and rng.random() < hop_share:
            daring, x = 1.0, _hops(space, guide, rng)
        elif not guide.close and self._turn(number) % (6 if guide.noisy else 2):
            daring, x = 1.0, self._flights(space, guide, number, rng)
        else:
            near = _around(space, guide, guide.target[None], rng)
            daring, x = 0.5 if guide.close else 0.1, np.concatenate([guide.path, near])
        x = ranked(x, daring)
        # Newton's step knows no constraints, so the way along one has to be found by trial.
        for _ in range(2 if trials.constraints.size else 0):
            x = ranked(np.concatenate([x[:8], _around(space, guide, x[:4], rng)]), daring)

        idle = ~guide.active & np.isnan(held)  # These count only if the move changes the branch.
        if idle.any():
            drawn = rng.random(len(space))
            redrawn = guide.unknown | (space.categorical & (rng.random(len(space)) < 0.3))
            nudged = guide.centre + 0.3 * (drawn - 0.5) * ~space.categorical
            x[:, idle] = np.where(redrawn, drawn, nudged)[idle]
        return x

    def _flights(
        self, space: Space, guide: Guide, number: int, rng: np.random.Generator
    ) -> np.ndarray:
        """v = 0.4 v + 1.5 r1 (pbest - x) + 1.5 r2 (target - x), constricted and shaken."""
        memory, target, d = guide.memory, guide.target, len(space)
        own = memory.numbers % self.n_particles == number % self.n_particles
        track, bests = guide.x[own][-2:], memory.ranked[own[memory.ranked]]
        if not len(track):
            track = rng.random((1, d))
        position, velocity = track[-1], track[-1] - track[0]
        personal = guide.x[bests[0]] if bests.size else position
        n = _CANDIDATES // 2 if guide.noisy and d < 8 else _CANDIDATES
        r1, r2 = rng.random((2, n, d))
        velocity = 0.4 * velocity + 1.5 * (r1 * (personal - position) + r2 * (target - position))
        constriction = 0.3 ** rng.random() * 0.5 ** rng.random((n, 1))
        x = target + constriction * (position + velocity - target)
        if space.categorical.any():  # Choices have no order, so they are inherited whole.
            x = np.where(space.categorical, np.where(r1 < 0.3 * constriction, personal, target), x)
        reach = max(float(guide.distance(personal - guide.best)), guide.radius)
        x[:, guide.numbers] += guide.noise(rng, 0.5 * reach * constriction)
        lengths = guide.distance(x - target)[:, None] + 1e-12
        x = np.where(
            space.categorical, x, target + (x - target) * np.maximum(1, guide.blur / lengths)
        )
        return _mutate(space, x, rng)


def _around(
    space: Space, guide: Guide, centres: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    x = np.repeat(centres, _CANDIDATES // 2 // len(centres), axis=0)
    x[:, guide.numbers] += guide.noise(rng, 0.02 * guide.radius * 30 ** rng.random((len(x), 1)))
    return _mutate(space, x, rng)


def _hops(space: Space, guide: Guide, rng: np.random.Generator) -> np.ndarray:
    """The leader with a parameter or two changed, or learned from another good trial. Where the
    objective is too rugged for the model, this keeps what is already right."""
    n, d = 5, len(space)
    chance, kind, drawn = rng.random((3, n, d))
    changed = (chance < 0.7 / d) | (chance == chance.min(axis=1, keepdims=True))
    exemplars = guide.x[
        rng.choice(guide.memory.ranked[:20] if guide.front is None else guide.front, n)
    ]
    jumped = guide.best + rng.standard_normal((n, d)) * 0.4 * 0.02 ** rng.random()
    jumped = np.where(space.categorical, drawn, jumped)
    learned = (kind < 0.4) & (exemplars != guide.best)
    return np.where(changed, np.where(learned, exemplars, jumped), guide.best)


def _mutate(space: Space, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Discrete values keep changing after the swarm's steps have shrunk below one cell."""
    if not space.discrete.any():
        return x
    chance, drawn = rng.random((2, *x.shape))
    moved = np.where(space.categorical, drawn, x + np.sign(drawn - 0.5) / space.n_values)
    return np.where(chance < 0.6 / len(space), moved, x)
