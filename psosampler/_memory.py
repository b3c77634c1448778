"""The trials that steer the guided swarm, and which of them it gathers around."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from psosampler._space import Space, row_hashes
from psosampler._trials import COMPLETE, FAILED, PRUNED, Trials
from psosampler._values import are_mostly_tied, normalise, penalised, typical, with_visible_ties

# A long study is remembered by its best and its latest trials, so a proposal's cost stays flat.
_BEST, _LATEST, _FAILURES = 200, 300, 200
_FEWEST = 3  # Fewer values than this are not modelled.
_ALIVE = 24  # A set of parameters that none of this many latest trials had may be gone for good.
_STATES = 64  # A model goes on from the last one, if that is among this many latest trials.
_END_SHARE = 0.2  # Of the leaders from a Pareto front; these stretch it, and the others fill it in
_TOURNAMENT, _NEIGHBOURS = 4, 2
_ROUNDING = 1e-9  # A point on a bound may be encoded this far outside the unit cube.


class Memory(NamedTuple):
    """The trials with a value, oldest first. Points are in the unit cube, or near it."""

    numbers: np.ndarray
    x: np.ndarray  # NaN for a missing parameter
    y: np.ndarray  # Objectives, then constraints, normalised
    unit: float  # Half of what 1 in the first column of `y` is in the objective
    states: list[dict[str, Any]]
    ranked: np.ndarray  # Rows of the complete trials, the best first
    feasible: np.ndarray  # Complete, and within the constraints
    violation: np.ndarray  # Of the constraints, normalised; a guess if pruned before them
    branch: np.ndarray  # Equal for trials that have the same parameters
    alive: np.ndarray  # The objective still asks for this trial's parameters
    front: np.ndarray  # With several objectives, the rows of the Pareto front
    failed: np.ndarray  # The points of other trials, which failed or were given a penalty

    @property
    def best(self) -> int:
        return self.ranked[self.alive[self.ranked].argmax()]

    def last_state(self, model: str, key: int) -> dict[str, Any]:
        """What the latest model of this kind and of the parameters `key` stored; else nothing."""
        stored = (state.get(model, {}) for state in reversed(self.states[-_STATES:]))
        return next((state for state in stored if state.get("key") == key), {})

    def completed(self, x: np.ndarray) -> np.ndarray:
        """`x`, with each missing parameter from the best trial that has it, if there is one."""
        ranked = self.x[self.ranked]
        best = ranked[np.isnan(ranked).argmin(axis=0), np.arange(ranked.shape[1])]
        return np.where(np.isnan(x), best, x)


def remember(space: Space, trials: Trials, start: int) -> Memory | None:
    """The trials from number `start` on; None while they tell too little."""
    numbers = _remembered(trials, start)
    values = np.nan_to_num(trials.values[numbers])
    bad = _penalties(trials, numbers, values) & ~np.isin(numbers, trials.front)
    failures = np.union1d(np.flatnonzero(trials.status == FAILED)[-_FAILURES:], numbers[bad])
    numbers, values = numbers[~bad], values[~bad]
    complete = trials.status[numbers] == COMPLETE
    if len(numbers) < _FEWEST or not complete.any():
        return None
    unhandicapped = np.nan_to_num(trials.unhandicapped[numbers, 0])
    # Ranks would hide the shape of a smooth objective.
    if values.shape[1] == 1 and are_mostly_tied(unhandicapped[complete]):
        values[:, 0] = with_visible_ties(values[:, 0], unhandicapped)
    y, units = normalise(values, np.nan_to_num(trials.constraints[numbers]))
    if (y == y[0]).all():
        return None

    x = space.encode(trials.points[numbers])
    failed = space.encode(trials.points[failures[-_FAILURES:]])
    violation = trials.violation(numbers)
    outside = (np.abs(x - 0.5) > 0.5 + _ROUNDING).any(axis=1)  # The range has changed since.
    ranked = np.lexsort((values[:, 0], violation, outside))
    branch = row_hashes(np.isnan(x))
    return Memory(
        numbers=numbers,
        x=near_cube(x),
        y=y,
        unit=units[0],
        states=[trials.states[number] for number in numbers.tolist()],
        ranked=ranked[complete[ranked]],
        feasible=complete & (violation == 0),
        violation=_expected_violation(trials, numbers, y[:, values.shape[1] :]),
        branch=branch,
        alive=seen_lately(branch),
        front=np.flatnonzero(np.isin(numbers, trials.front)),
        failed=near_cube(failed[~np.isnan(failed).all(axis=1)]),
    )


def _penalties(trials: Trials, numbers: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Which of these trials have a value that only marks a bad point.

    Feasible trials are judged among themselves, because meeting a constraint may cost any amount.
    Another trial's value, or the estimate of a pruned one, must also be worse than theirs.
    """
    within = trials.violation(numbers) == 0
    feasible = within & (trials.status[numbers] == COMPLETE) & ~_unchecked(trials, numbers)
    unhandicapped = np.nan_to_num(trials.unhandicapped[numbers])
    bad = penalised(values, unhandicapped)
    if feasible.all():
        return bad
    if not feasible.any():  # Any of the violations may show the way.
        return bad & within
    bad[feasible] = penalised(values[feasible], unhandicapped[feasible])
    highest = values[feasible & ~bad].max(axis=0, initial=-np.inf)
    return bad & (feasible | (values > highest).any(axis=1))


def _unchecked(trials: Trials, numbers: np.ndarray) -> np.ndarray:
    """The study has constraints, and these trials ended without any."""
    missing = np.isnan(trials.constraints[numbers])
    return missing.any(axis=1) & missing.all(axis=1)


def _expected_violation(trials: Trials, numbers: np.ndarray, constraints: np.ndarray) -> np.ndarray:
    """A trial that was pruned before its constraints must not pass for a feasible one."""
    violation = np.maximum(constraints, 0).sum(axis=1)
    if violation.any():
        pruned = trials.status[numbers] == PRUNED
        violation[pruned & _unchecked(trials, numbers)] = typical(violation)
    return violation


def seen_lately(branch: np.ndarray) -> np.ndarray:
    """Whether each trial's branch is also that of one of the latest trials."""
    return (branch[:, None] == branch[-_ALIVE:]).any(axis=1)


def near_cube(x: np.ndarray) -> np.ndarray:
    """A point from a range that has changed counts as at most one range away."""
    return x.clip(-1, 2)


def _remembered(trials: Trials, start: int) -> np.ndarray:
    status = trials.status[start:]
    numbers = start + np.flatnonzero((status == COMPLETE) | (status == PRUNED))
    if len(numbers) <= _BEST + _LATEST:
        return numbers
    old, latest = numbers[:-_LATEST], numbers[-_LATEST:]
    if trials.values.shape[1] > 1:
        return np.union1d(trials.front[:: len(trials.front) // _BEST + 1], latest)
    old = old[trials.status[old] == COMPLETE]
    if len(old) > _BEST:
        key = trials.violation(old)
        if not key.all():
            key = np.where(key > 0, np.inf, trials.values[old, 0])
        old = old[np.argpartition(key, _BEST)[:_BEST]]
    return np.union1d(old, latest)


def runner_up(
    space: Space, memory: Memory, rng: np.random.Generator
) -> tuple[int, np.ndarray] | None:
    """The best trial of another branch, and the columns that keep a move there.

    A branch that looks worse may only be less well tuned. The better it is and the fewer trials it
    has had, the likelier it is drawn.
    """
    best, branch = memory.best, memory.branch
    _, places, counts = np.unique(branch[memory.ranked], return_index=True, return_counts=True)
    leaders = memory.ranked[places]
    ranks = places.argsort().argsort()
    odds = (branch[leaders] != branch[best]) / (np.sqrt(counts) * np.maximum(ranks, 1))
    if not odds.any():
        return None
    leader = rng.choice(leaders, p=odds / odds.sum())
    constant = (memory.x[branch == branch[leader]] == memory.x[leader]).all(axis=0)
    differs = np.abs(memory.x[leader] - memory.x[best]) > 0
    return leader, constant & differs & space.discrete


def on_front(memory: Memory, n_objectives: int, rng: np.random.Generator) -> int:
    """An end of the Pareto front, or the least crowded of a few of its members."""
    front = memory.front
    if not front.size:
        return memory.best
    values = memory.y[front, :n_objectives]
    if rng.random() < _END_SHARE:
        return front[values[:, rng.integers(n_objectives)].argmin()]
    ranges = np.ptp(values, axis=0)
    values = (values - values.min(axis=0)) / np.where(ranges > 0, ranges, 1)
    drawn = rng.integers(len(front), size=_TOURNAMENT)
    distances = np.sort(np.abs(values[drawn, None] - values).sum(axis=2), axis=1)
    return front[drawn[distances[:, : 1 + _NEIGHBOURS].sum(axis=1).argmax()]]
