"""The guided swarm: a particle draws many possible moves, and a model picks one.

The swarm starts on a Latin hypercube, makes global moves while its trials are few, and goes over to
local ones as far as those pay. When it has collapsed, a new swarm starts.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from psosampler._conditions import Conditions
from psosampler._global_move import GlobalGuide
from psosampler._local_guide import LocalGuide
from psosampler._local_moves import local_moves
from psosampler._memory import Memory, near_cube, on_front, remember, runner_up
from psosampler._space import Space
from psosampler._trials import RUNNING, Trials
from psosampler._untried import untried

T = TypeVar("T")

# The start has a point for each stratum of a number, or for each choice of a categorical.
_STRATA, _LONGEST_START = 5, 10
# The first point stays within this share of each range around its middle, and the next ones within
# that. Ranges are usually laid around a good guess. One with few values needs them all.
_FIRST_WIDTH, _START_WIDTH, _FEW_VALUES = 0.1, 0.7, 8

_FIRST_GLOBAL_MOVES = 15  # Before any local one
_LAST_GLOBAL_TRIAL = 120  # The global model fits every trial, so its cost grows.
# In a conditional space, global moves end after this many values. They mostly stay in the leading
# branch, and only local moves tune the others.
_LAST_CONDITIONAL_VALUE = 40
_GLOBAL_SHARES = (0.1, 0.8)  # The least and the most while both kinds are made
_GLOBAL_PRIOR, _LOCAL_PRIOR = 0.3, 0.5  # Rates of success that count as one move each
_DISCOUNT = 0.85  # A move counts this much less with each later one of its kind.

_BRANCH_TURNS = 3  # One local move in this many tunes a branch that is behind.
# Under noise, one local move in six is a close look; one in two for 16 trials after one has paid.
_CLOSE_TURNS, _PAYING_CLOSE_TURNS, _CLOSE_PATIENCE = 6, 2, 16
_RESTART_NEWS = 32  # A restart is looked for in this many earlier trials.
# Each parameter that is new or has a new range asks for a new plan, and so for a new model. After
# this many, no model is fitted: a parameter takes its planned value, as far as its range allows,
# and one that the plan lacks is drawn from the Latin hypercube.
_MOST_REPLANS = 3
_MOST_PENDING = 64  # The latest running trials, which the models allow for
_ABANDONED = 256  # A running trial that is this many trials old will not choose a point any more.
_JITTER = 1e-9  # Sets simultaneous proposals apart, as a share of a range.


@dataclass(frozen=True)
class Guided:
    n_particles: int

    def propose(
        self, space: Space, trials: Trials, number: int, fixed: np.ndarray, seed: int
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """The raw point for trial `number`, and the state to store with it."""
        rng = np.random.default_rng([seed, number])
        # The swarm that began at trial `start` ignores the ones that collapsed before it.
        earlier = trials.states[max(0, number - _RESTART_NEWS) : number]
        start = max((state.get("start", 0) for state in earlier), default=0)
        planned = trials.states[number]
        replans = planned.get("replans", 0)
        candidates: np.ndarray | None
        if replans < _MOST_REPLANS:
            candidates, state = self._moves(space, trials, number, start, space.encode(fixed), rng)
            if candidates is not None and planned and not np.isnan(fixed).all():
                state["replans"] = replans + 1
        else:
            plan = space.encode(space.row(planned["point"]))
            candidates = np.where(np.isnan(plan), _scatter(space, number, start, seed), plan)
            state = planned
        if candidates is None:
            scattered = _scatter(space, number, state["start"], seed)
            point = untried(space, trials, number, scattered, fixed, rng)
        else:
            point = untried(space, trials, number, candidates, fixed, rng)
            if _others_are_choosing(trials, number):  # Perhaps the same step or the same corner
                unit = space.encode(point)
                unit += np.copysign(_JITTER * rng.random(len(space)), 0.5 - unit)
                point = np.where(space.discrete | ~np.isnan(fixed), point, space.decode(unit))
        return point, state | {"point": space.named(point)}

    def _moves(
        self,
        space: Space,
        trials: Trials,
        number: int,
        start: int,
        fixed: np.ndarray,
        rng: np.random.Generator,
    ) -> tuple[np.ndarray | None, dict[str, Any]]:
        """Points in the unit cube, the most promising first; None for a point of the start."""
        cached = functools.partial(_cached, trials, start)
        n_objectives = trials.values.shape[1]
        # A later swarm is local, because global moves would lead it back to the same optimum.
        is_global = n_objectives == 1 and start == 0
        if number - start < _start_length(space, is_global):
            return None, {"start": start}
        memory = cached("memory", lambda: remember(space, trials, start))
        if memory is None:
            return None, {"start": start}
        pending = _pending(space, trials, number)

        few = is_global and number < _LAST_GLOBAL_TRIAL
        if few and rng.random() < cached("share", lambda: _global_share(space, memory)):
            overview = cached("global", lambda: GlobalGuide(space, memory))
            return overview.moves(pending, fixed, rng), {"start": start, "global": overview.state}

        # The turn counts on from trial to trial, and for each particle from one move to its next.
        iteration, particle = divmod(number, self.n_particles)
        turn = iteration + particle
        guide = _guide_for_turn(space, memory, n_objectives, turn, cached, rng)
        if guide is None:
            return None, {"start": start}
        if guide.collapsed:
            return None, {"start": number}
        own = memory.numbers % self.n_particles == particle
        moves = local_moves(space, guide, turn=turn, own=own, pending=pending, fixed=fixed, rng=rng)
        if guide.close:
            return moves, {"start": start, "close": True}
        return moves, {"start": start, "model": guide.state}


def _cached(trials: Trials, start: int, name: str, compute: Callable[[], T]) -> T:
    """Trials that are asked before the next one finishes share their models."""
    if (name, start) not in trials.memo:
        trials.memo[name, start] = compute()
    return trials.memo[name, start]


def _start_length(space: Space, is_global: bool) -> int:
    if not is_global:  # The local model needs more.
        return _LONGEST_START
    return min(max(_STRATA, space.n_choices.max()), _LONGEST_START)


def _scatter(space: Space, number: int, start: int, seed: int) -> np.ndarray:
    """One point of a series of Latin hypercubes (McKay et al., 1979).

    A parameter's values depend on no other parameter, because a trial may not know of them yet.
    """
    point = np.empty(len(space))
    strata = np.where(space.categorical, np.minimum(space.n_choices, _LONGEST_START), _STRATA)
    for n in np.unique(strata).tolist():
        cube, place = divmod(number - start, n)
        draws = space.uniform(2 * n, seed, start, cube)
        stratum = draws[:n].argsort(axis=0)[place]
        point = np.where(strata == n, (stratum + draws[n + place]) / n, point)
    if number < _LONGEST_START:
        width = _START_WIDTH if number else _FIRST_WIDTH
        whole = space.categorical | (space.n_values < _FEW_VALUES)
        point = np.where(whole, point, 0.5 + (point - 0.5) * width)
    return point[None]


def _global_share(space: Space, memory: Memory) -> float:
    """The chance of a global move, by how often each kind has lately found a new best trial.

    This is probability matching (Thierens, 2005), on the squares of the rates.
    """
    made_global = np.array(["global" in state for state in memory.states])
    given = not memory.states[memory.best]  # A warm start leads, and deserves a look around it.
    if made_global.sum() < _FIRST_GLOBAL_MOVES and not given:
        return 1.0
    many = len(memory.numbers) >= _LAST_CONDITIONAL_VALUE
    if many and Conditions(space, memory.x).explained.any():
        return 0.0
    made_local = np.array(["model" in state or "close" in state for state in memory.states])
    ranks = np.full(len(memory.numbers), np.inf)
    ranks[memory.ranked] = np.arange(len(memory.ranked))
    improved = np.isfinite(ranks) & (ranks == np.minimum.accumulate(ranks))

    def rate(made: np.ndarray, prior: float) -> float:
        weights = _DISCOUNT ** np.arange(made.sum())[::-1]
        return (improved[made] @ weights + prior) / (weights.sum() + 1)

    odds = (rate(made_global, _GLOBAL_PRIOR) / rate(made_local, _LOCAL_PRIOR)) ** 2
    return float(np.clip(odds / (1 + odds), *_GLOBAL_SHARES))


def _guide_for_turn(
    space: Space,
    memory: Memory,
    n_objectives: int,
    turn: int,
    cached: Callable[[str, Callable[[], LocalGuide | None]], LocalGuide | None],
    rng: np.random.Generator,
) -> LocalGuide | None:
    """The model around the leader that this turn follows."""
    if turn % _BRANCH_TURNS == _BRANCH_TURNS - 1:  # Turn 0 is for the main leader's step.
        guide = _behind(space, memory, n_objectives, rng)
        if guide is not None:
            return guide
    if n_objectives > 1:
        return _guide(space, memory, on_front(memory, n_objectives, rng), None, n_objectives, rng)
    guide = cached("local", lambda: _guide(space, memory, memory.best, None, 1, rng))
    if guide is None:
        return None
    if guide.collapsed and not guide.stale:  # The other branches get their chance before a restart.
        return _behind(space, memory, 1, rng) or guide
    if guide.noisy and _looks_closely(memory, turn):
        return cached("close", lambda: LocalGuide(space, memory, memory.best, close=True))
    return guide


def _looks_closely(memory: Memory, turn: int) -> bool:
    """What looks like luck may be a narrow well. Look closely, and more often while that pays."""
    age = memory.numbers[-1] - memory.numbers[memory.best]
    pays = "close" in memory.states[memory.best] and age < _CLOSE_PATIENCE
    return turn % (_PAYING_CLOSE_TURNS if pays else _CLOSE_TURNS) == 1


def _guide(
    space: Space,
    memory: Memory,
    leader: int,
    held: np.ndarray | None,
    n_objectives: int,
    rng: np.random.Generator,
) -> LocalGuide | None:
    if np.isnan(memory.x[leader]).all():  # The trial has none of the parameters.
        return None
    mix = rng.dirichlet(np.ones(n_objectives)) if n_objectives > 1 else None
    return LocalGuide(space, memory, leader, held=held, mix=mix)


def _behind(
    space: Space, memory: Memory, n_objectives: int, rng: np.random.Generator
) -> LocalGuide | None:
    """A guide in a branch that is behind, if there is one."""
    other = runner_up(space, memory, rng)
    return None if other is None else _guide(space, memory, *other, n_objectives, rng)


def _pending(space: Space, trials: Trials, number: int) -> np.ndarray:
    """The points of the other running trials, in the unit cube."""
    plans = trials.plans[np.flatnonzero(trials.status == RUNNING) != number]
    return near_cube(space.encode(plans[~np.isnan(plans).all(axis=1)][-_MOST_PENDING:]))


def _others_are_choosing(trials: Trials, number: int) -> bool:
    ages = number - np.flatnonzero(trials.status == RUNNING)
    return bool(np.isnan(trials.plans[(ages > 0) & (ages < _ABANDONED)]).all(axis=1).any())
