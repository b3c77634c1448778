"""The moves that a particle may make near its leader. Points are in the unit cube."""

from __future__ import annotations

import numpy as np

from psosampler._gaussian import TINY
from psosampler._local_guide import LocalGuide
from psosampler._space import Space, log_uniform

_FLIGHTS, _NEARBY = 96, 48  # The candidates of a flight, and those around a leader's step
_HOP_SHARE = 0.1  # Of the local moves
_PARETO_HOP_SHARE, _NOISY_PARETO_HOP_SHARE = 0.4, 0.85  # Hops are what spreads a front.
_TURNS, _NOISY_TURNS = 2, 6  # One in this many is a leader step, and the others are flights.
_LEADER_EXPLORATION, _CLOSE_EXPLORATION = 0.1, 0.5  # Leader steps mostly trust the model's mean.
# Under constraints, each round keeps the best candidates and tries new ones around the first few.
_CONSTRAINED_ROUNDS, _KEPT, _REFINED = 2, 8, 4
_AROUND = (0.02, 0.6)  # The lengths of the steps around a point, in usual steps

_INERTIA, _PULL = 0.4, 1.5  # Those of the classic swarm at its end
_CONSTRICTION = (0.8, 0.2)  # The share of its distance from the target that a flight keeps
_SHAKE = 0.5  # As a share of the distance between the personal best and the leader
_INHERITANCE = 0.3  # Times the constriction: the chance of a choice from the personal best
_MUTATIONS = 0.6  # Parameters that a move changes by a whole cell, on average

_HOPS = 5  # Few candidates, because hops are for where the model is wrong
_HOP_CHANGES = 0.7  # Parameters that a hop changes, on average, and at least one
_HOP_LENGTHS = (0.4, 0.008)  # As a share of a range
_EXEMPLARS, _LEARNING_SHARE = 20, 0.4  # The best trials that a hop may copy from, and how often
_IDLE_CHANGE = 0.3  # The width of a number's nudge, and the chance of a new choice


def local_moves(
    space: Space,
    guide: LocalGuide,
    *,
    turn: int,
    own: np.ndarray,
    pending: np.ndarray,
    fixed: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Possible next positions, the most promising first.

    Args:
        turn: Decides between the particle's own flight and a step from the swarm's target.
        own: Which rows of the guide's memory are this particle's.
        pending: The points of the other running trials.
        fixed: Values that the trial has already; NaN for the rest.
    """
    pending = np.where(np.isnan(pending), guide.centre, pending)
    fixed = np.where(np.isnan(fixed) & guide.held, guide.centre, fixed)

    def ranked(x: np.ndarray, exploration: float) -> np.ndarray:
        x = space.snap(np.where(np.isnan(fixed), x, fixed))
        scores = guide.score(x, pending, exploration)
        return x[np.lexsort((-scores, _is_being_tried(space, guide, x, pending)))]

    if guide.close:
        x, exploration = _leader_steps(space, guide, rng), _CLOSE_EXPLORATION
    elif rng.random() < _hop_share(guide):
        x, exploration = _hops(space, guide, rng), 1.0
    elif turn % (_NOISY_TURNS if guide.noisy else _TURNS):
        x, exploration = _flights(space, guide, own, rng), 1.0
    else:
        x, exploration = _leader_steps(space, guide, rng), _LEADER_EXPLORATION
    x = ranked(x, exploration)
    if guide.memory.y.shape[1] > guide.n_objectives:
        # Newton's step knows no constraints, so the way along one has to be found by trial.
        for _ in range(_CONSTRAINED_ROUNDS):
            nearby = _around(space, guide, x[:_REFINED], rng)
            x = ranked(np.concatenate([x[:_KEPT], nearby]), exploration)

    idle = ~guide.active & np.isnan(fixed)  # These count only if the move changes the branch.
    if idle.any():
        drawn, chance = rng.random((2, len(space)))
        redrawn = guide.unknown | (space.categorical & (chance < _IDLE_CHANGE))
        nudges = np.where(space.categorical, 0, _IDLE_CHANGE * (drawn - 0.5))
        x[:, idle] = np.where(redrawn, drawn, guide.centre + nudges)[idle]
    return x


def _is_being_tried(
    space: Space, guide: LocalGuide, x: np.ndarray, pending: np.ndarray
) -> np.ndarray:
    """Which points lie within the shortest step of a running trial's.

    A model that is sure of itself expects even less of any other point than of such a repeat.
    """
    offsets = x[:, None] - pending
    is_near = guide.distance(offsets) < _AROUND[0] * guide.radius
    differs = offsets[..., space.discrete & guide.active].any(axis=2)
    return (is_near & ~differs).any(axis=1)


def _hop_share(guide: LocalGuide) -> float:
    if guide.n_objectives == 1:
        return _HOP_SHARE
    return _NOISY_PARETO_HOP_SHARE if guide.noisy else _PARETO_HOP_SHARE


def _flights(
    space: Space, guide: LocalGuide, own: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """v = w v + c r1 (pbest - x) + c r2 (target - x), the rule of Shi and Eberhart (1998).

    Each flight is then constricted towards the target and shaken.
    """
    ranked, target, d = guide.memory.ranked, guide.target, len(space)
    track = guide.x[own][-2:] if own.any() else rng.random((1, d))
    position, velocity = track[-1], track[-1] - track[0]
    bests = ranked[own[ranked]]
    personal = guide.x[bests[0]] if bests.size else position
    r1, r2 = rng.random((2, _FLIGHTS, d))
    velocity = _INERTIA * velocity + _PULL * (r1 * (personal - position) + r2 * (target - position))
    constriction = log_uniform(_CONSTRICTION, 1, rng).item()  # One for all the candidates
    x = target + constriction * (position + velocity - target)
    reach = max(float(guide.distance(personal - guide.best)), guide.radius)
    shakes = np.full((_FLIGHTS, 1), _SHAKE * reach * constriction)
    x[:, guide.numbers] += guide.random_steps(rng, shakes)
    # Inside the blur a trial would measure nothing but noise.
    stretch = np.maximum(1, guide.blur / (guide.distance(x - target)[:, None] + TINY))
    x = target + (x - target) * stretch
    # Choices have no order, so they are inherited whole.
    inherited = np.where(r1 < _INHERITANCE * constriction, personal, target)
    return _mutate(space, np.where(space.categorical, inherited, x), rng)


def _leader_steps(space: Space, guide: LocalGuide, rng: np.random.Generator) -> np.ndarray:
    return np.concatenate([guide.path, _around(space, guide, guide.target[None], rng)])


def _around(
    space: Space, guide: LocalGuide, centres: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    x = np.repeat(centres, _NEARBY // len(centres), axis=0)
    x[:, guide.numbers] += guide.random_steps(rng, guide.radius * log_uniform(_AROUND, len(x), rng))
    return _mutate(space, x, rng)


def _hops(space: Space, guide: LocalGuide, rng: np.random.Generator) -> np.ndarray:
    """The leader with a parameter or two changed, or learned from another good trial as in
    comprehensive learning PSO (Liang et al., 2006). Where the objective is too rugged for the
    model, this keeps what is already right."""
    memory, d = guide.memory, len(space)
    chance, kind, drawn = rng.random((3, _HOPS, d))
    changed = (chance < _HOP_CHANGES / d) | (chance == chance.min(axis=1, keepdims=True))
    good = memory.front if memory.front.size else memory.ranked[:_EXEMPLARS]
    exemplars = guide.x[rng.choice(good, _HOPS)]
    jumped = guide.best + rng.standard_normal((_HOPS, d)) * log_uniform(_HOP_LENGTHS, 1, rng)
    jumped = np.where(space.categorical, drawn, jumped)
    learned = (kind < _LEARNING_SHARE) & (exemplars != guide.best)
    return np.where(changed, np.where(learned, exemplars, jumped), guide.best)


def _mutate(space: Space, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Discrete values keep changing after the swarm's steps have shrunk below one cell."""
    if not space.discrete.any():
        return x
    chance, drawn = rng.random((2, *x.shape))
    moved = np.where(space.categorical, drawn, x + np.sign(drawn - 0.5) / space.n_values)
    return np.where(chance < _MUTATIONS / len(space), moved, x)
