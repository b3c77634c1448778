"""The moves that a particle of the guided swarm may make. Points are in the unit cube."""

from __future__ import annotations

import numpy as np

from psosampler._guide import Guide
from psosampler._space import Space
from psosampler._trials import RUNNING, Trials

HOP = 0.1
FLY = 2
_CANDIDATES = 96
_MOST_PENDING = 64


def ranked_moves(
    space: Space,
    trials: Trials,
    guide: Guide,
    *,
    number: int,
    turn: int,
    own: np.ndarray,
    fixed: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Possible next positions, the most promising first.

    Args:
        turn: Decides between the particle's own flight and a step from the swarm's target.
        own: Which rows of the guide's memory are this particle's.
        fixed: Raw values that the trial has already; NaN for the rest.
    """
    pending = trials.plans[np.flatnonzero(trials.status == RUNNING) != number]
    pending = space.encode(pending[~np.isnan(pending).all(axis=1)][-_MOST_PENDING:])
    pending = np.where(np.isnan(pending), guide.centre, pending.clip(-1, 2))
    held = np.where(guide.held, guide.centre, np.nan)
    held = np.where(np.isnan(fixed), held, space.encode(fixed))

    def ranked(x: np.ndarray, daring: float) -> np.ndarray:
        x = space.snap(np.where(np.isnan(held), x, held))
        return x[np.argsort(-guide.score(x, pending, daring), kind="stable")]

    several = trials.values.shape[1] > 1
    hop_share = (0.85 if guide.noisy else 0.4) if several else HOP
    if not guide.close and rng.random() < hop_share:
        daring, x = 1.0, _hops(space, guide, rng)
    elif not guide.close and turn % (6 if guide.noisy else FLY):
        daring, x = 1.0, _flights(space, guide, own, rng)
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


def _flights(space: Space, guide: Guide, own: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """v = 0.4 v + 1.5 r1 (pbest - x) + 1.5 r2 (target - x), constricted and shaken."""
    memory, target, d = guide.memory, guide.target, len(space)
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
    # Inside the blur a trial would measure nothing but noise.
    stretch = np.maximum(1, guide.blur / (guide.distance(x - target)[:, None] + 1e-12))
    return _mutate(space, np.where(space.categorical, x, target + (x - target) * stretch), rng)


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
    good = guide.memory.ranked[:20] if guide.front is None else guide.front
    exemplars = guide.x[rng.choice(good, n)]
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
