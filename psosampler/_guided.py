"""The guided swarm: a particle draws many possible moves, and a local model picks one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from psosampler import _memory
from psosampler._guide import Guide
from psosampler._local_moves import ranked_moves
from psosampler._space import Space
from psosampler._trials import RUNNING, Trials
from psosampler._untried import untried

from psosampler._global_move import GlobalGuide
T = TypeVar("T")
N0=5; LAST=120; FIRST=20; PG=.3; PL=.5; DECAY=.85; MODE=0; POW=2; LO=.1; HI=.8; CLOSE=1; ASIDE=1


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
        if ("memory", start) not in trials.memo:
            trials.memo["memory", start] = _memory.remember(space, trials, start)
        memory = trials.memo["memory", start]
        n_start = min(max(N0, space.n_choices.max()), 10) if trials.values.shape[1] == 1 else 10
        guide = None
        if number - start >= n_start and memory and memory.ranked.size and (memory.y != memory.y[0]).any():
            if rng.random() < self._global_share(space, trials, memory, number - start):
                if ("global", start) not in trials.memo:
                    trials.memo["global", start] = GlobalGuide(space, trials, memory)
                g = trials.memo["global", start]
                pending = trials.plans[np.flatnonzero(trials.status == RUNNING) != number]
                pending = space.encode(pending[~np.isnan(pending).all(axis=1)][-64:]).clip(-1, 2)
                point = untried(space, trials, number, g.moves(pending, space.encode(fixed), rng), fixed, rng)
                return point, {"start": start, "global": g.state, "point": space.named(point)}
            guide = self._guide(space, trials, number, start, rng)
        if guide is not None and guide.collapsed:
            guide, start = None, number
        state: dict[str, Any] = {"start": start}
        if guide is None:
            candidates = self._scatter(space, number, start, seed)
        else:
            own = guide.memory.numbers % self.n_particles == number % self.n_particles
            turn = self._turn(number)
            candidates = ranked_moves(
                space, trials, guide, number=number, turn=turn, own=own, fixed=fixed, rng=rng
            )
            state |= {"close": True} if guide.close else {"model": guide.state}
        point = untried(space, trials, number, candidates, fixed, rng)
        ago = number - np.flatnonzero(trials.status == RUNNING)
        if np.isnan(trials.plans[(ago > 0) & (ago < 256)]).all(axis=1).any():
            # Another worker is choosing right now, perhaps the same step or the same corner.
            unit = space.encode(point)
            unit += np.copysign(1e-9 * rng.random(len(space)), 0.5 - unit)
            point = np.where(space.discrete | ~np.isnan(fixed), point, space.decode(unit))
        return point, state | {"point": space.named(point)}

    def _global_share(self, space, trials, memory, n):
        if trials.values.shape[1] > 1 or n >= LAST:
            return 0
        if len(memory.numbers) < FIRST:
            return 1
        rank = np.full(len(memory.numbers), len(memory.numbers))
        rank[memory.ranked] = np.arange(len(memory.ranked))
        won = rank == np.minimum.accumulate(rank)
        rates = []
        for name, prior in (("global", PG), ("model", PL)):
            made = np.array([name in trials.states[k] for k in memory.numbers.tolist()])
            w = DECAY ** np.arange(made.sum())[::-1]
            rates.append((won[made] @ w + prior) / (w.sum() + 1))
        g, l = rates
        if MODE == 0:
            return np.clip(g**POW / (g**POW + l**POW), LO, HI)
        return np.clip(1 - l / (MODE + g), LO, HI)

    def _turn(self, number: int) -> int:
        """Counts on from trial to trial, and for each particle from iteration to iteration."""
        return sum(divmod(number, self.n_particles))

    def _scatter(self, space: Space, number: int, start: int, seed: int) -> np.ndarray:
        """One point of a Latin hypercube. The first swarm begins away from the bounds."""
        point = np.empty(len(space))
        sizes = np.where(space.categorical, np.minimum(space.n_choices, 10), N0)
        for n in np.unique(sizes).tolist():
            block, place = divmod(number - start, n)
            draws = space.uniform(2 * n, seed, start, block)
            point[sizes == n] = ((draws[:n].argsort(axis=0)[place] + draws[n + place]) / n)[sizes == n]
        if number < 10:
            shrunk = 0.5 + (point - 0.5) * (0.7 if number else 0.1)
            point = np.where(space.categorical | (space.n_values < 8), point, shrunk)
        return point[None]

    def _guide(
        self, space: Space, trials: Trials, number: int, start: int, rng: np.random.Generator
    ) -> Guide | None:
        """None while the trials tell too little."""

        def cached(name: str, compute: Callable[[], T]) -> T:
            if (name, start) not in trials.memo:
                trials.memo[name, start] = compute()
            return trials.memo[name, start]

        memory = cached("memory", lambda: _memory.remember(space, trials, start))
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
            other = _memory.runner_up(space, memory, rng)
            return other and around(*other)

        aside = self._turn(number) % (3 if branched else 5) == 2
        if aside and (branched or ASIDE and space.categorical.any()) and (guide := runner_up()):
            return guide
        if m > 1:
            lead = _memory.on_front(memory, front, m, rng) if front.size else _leader.best(memory)
            return around(lead)
        best = cached("best", lambda: _memory.best(memory))
        guide = cached("guide", lambda: around(best))
        if CLOSE and guide and guide.noisy:
            # What looks like luck may be a narrow well. Look closely, and more while that pays.
            found = memory.numbers[best]
            pays = "close" in trials.states[found] and memory.numbers[-1] - found < 16
            if self._turn(number) % 6 in ((1, 3, 5) if pays else (3,)):
                return cached("close", lambda: around(best, close=True))
        if branched and guide and guide.collapsed and not guide.stale:
            return runner_up() or guide  # The other branches get their chance before a restart.
        return guide
