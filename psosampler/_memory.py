"""Which trial the swarm gathers around."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from psosampler._space import Space, row_hashes
from psosampler._trials import COMPLETE, FAILED, PRUNED, Trials
from psosampler._values import is_penalty, normalise

# A long study is remembered by its best and its latest trials, so a proposal's cost stays flat.
_BEST, _LATEST = 200, 300
_ALIVE = 24  # A set of parameters that none of this many latest trials had may be gone for good.


class Memory(NamedTuple):
    """The trials with a value that steer the swarm, oldest first."""

    numbers: np.ndarray
    x: np.ndarray  # In the unit cube, with NaN for a missing parameter
    y: np.ndarray  # Objectives, then constraints
    ranked: np.ndarray  # Rows of the complete trials, the best first
    feasible: np.ndarray  # Complete, and within the constraints
    branch: np.ndarray  # Equal for trials that have the same parameters
    alive: np.ndarray
    unit: float
    failed: np.ndarray

    def last_state(self, trials, name, key):
        earlier = (trials.states[number].get(name, {}) for number in self.numbers[:-65:-1].tolist())
        return next((state for state in earlier if state.get("key") == key), {})


def remember(space: Space, trials: Trials, start: int) -> Memory:
    status = trials.status[start:]
    numbers = start + np.flatnonzero((status == COMPLETE) | (status == PRUNED))
    if len(numbers) > _BEST + _LATEST:
        old = numbers[:-_LATEST]
        if trials.values.shape[1] > 1:
            best = trials.front[:: len(trials.front) // _BEST + 1]
        else:
            old = old[trials.status[old] == COMPLETE]
            violation = trials.violation(old)
            key = (
                violation if violation.all() else np.where(violation, np.inf, trials.values[old, 0])
            )
            best = old[np.argpartition(key, _BEST)[:_BEST]] if len(old) > _BEST else old
        numbers = np.union1d(best, numbers[-_LATEST:])
    if len(numbers) < 3:
        return None
    penalised = np.any([is_penalty(column) for column in trials.values[numbers].T], axis=0)
    if penalised.all():
        penalised[:] = False
    failures = np.union1d(np.flatnonzero(trials.status == FAILED)[-200:], numbers[penalised])[-200:]
    failed = space.encode(trials.points[failures])
    numbers = numbers[~penalised]
    x = space.encode(trials.points[numbers])
    y = np.concatenate([trials.values[numbers], trials.constraints[numbers]], axis=1)
    y, units = normalise(np.nan_to_num(y), trials.values.shape[1])
    branch = row_hashes(np.isnan(x))
    complete, violation = trials.status[numbers] == COMPLETE, trials.violation(numbers)
    outside = (np.abs(x - 0.5) > 0.5 + 1e-9).any(axis=1)  # The range has changed since.
    ranked = np.lexsort((y[:, 0], violation, outside))
    return Memory(
        numbers=numbers,
        x=x.clip(-1, 2),
        y=y,
        ranked=ranked[complete[ranked]],
        feasible=complete & (violation == 0),
        branch=branch,
        alive=(branch[:, None] == branch[-_ALIVE:]).any(axis=1),
        unit=units[0],
        failed=failed[~np.isnan(failed).all(axis=1)].clip(-1, 2),
    )


def best(memory: Memory) -> int:
    """The best trial whose parameters the objective still asks for."""
    branches = memory.branch[memory.ranked]
    return memory.ranked[(branches[:, None] == memory.branch[-_ALIVE:]).any(axis=1).argmax()]


def runner_up(
    space: Space, memory: Memory, rng: np.random.Generator
) -> tuple[int, np.ndarray] | None:
    """The best trial of another branch, or with another choice of a categorical, and the columns
    that keep a move there. A branch that looks worse may only be less well tuned."""
    first, ranked, groups = best(memory), memory.ranked, memory.branch
    categoricals = np.flatnonzero(space.categorical & ~np.isnan(memory.x[first]))
    if categoricals.size and ((groups == groups[0]).all() or rng.random() < 0.2):
        groups = np.nan_to_num(memory.x[:, rng.choice(categoricals)], nan=-1)
    _, places, counts = np.unique(groups[ranked], return_index=True, return_counts=True)
    leaders = ranked[places]
    odds = (groups[leaders] != groups[first]) / np.sqrt(counts)
    odds /= np.maximum(places.argsort().argsort(), 1)
    if not odds.any():
        return None
    leader = rng.choice(leaders, p=odds / odds.sum())
    shared = (memory.x[groups == groups[leader]] == memory.x[leader]).all(axis=0)
    return leader, shared & space.discrete & (np.abs(memory.x[leader] - memory.x[first]) > 0)


def on_front(memory: Memory, front: np.ndarray, m: int, rng: np.random.Generator) -> int:
    """An end of the Pareto front, or the loneliest of a few of its members (rows `front`)."""
    values = memory.y[front, :m]
    if rng.random() < 0.2:
        return front[values[:, rng.integers(m)].argmin()]
    values = (values - values.min(axis=0)) / (np.ptp(values, axis=0) + 1e-300)
    drawn = rng.integers(len(front), size=4)
    gaps = np.sort(np.abs(values[drawn, None] - values).sum(axis=2), axis=1)[:, :3]
    return front[drawn[gaps.sum(axis=1).argmax()]]
