"""The textbook rule, against arithmetic written out by hand."""

import math

import numpy as np
import optuna
import pytest

from psosampler import PSOSampler, optimize_batched
from psosampler.swarm import Swarm, inertia_at, move


class Draws:
    def __init__(self, *draws):
        self.draws = iter(draws)

    def random(self, shape, dtype):
        return np.array(next(self.draws), dtype)


def test_one_move_worked_by_hand():
    position, velocity = np.array([2.0, 9.0]), np.array([1.0, 2.0])
    bests = np.array([4.0, 9.0]), np.array([1.0, 10.0])
    rng = Draws([0.5, 0.3], [0.2, 0.4])
    move(position, velocity, *bests, inertia=0.9, c1=1.5, c2=1.5, low=0, high=10, rng=rng)
    # 0.9 * 1 + 1.5 * 0.5 * 2 + 1.5 * 0.2 * -1 = 2.1, and 0.9 * 2 + 0 + 1.5 * 0.4 * 1 = 2.4,
    # which hits the bound and stops.
    assert position == pytest.approx([4.1, 10])
    assert velocity == pytest.approx([2.1, 0])


def test_inertia_falls_in_a_line_and_then_stays():
    weights = [inertia_at(i, 6, (0.9, 0.4)) for i in range(8)]
    assert weights == pytest.approx([0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.4, 0.4])


def cost(n, x):
    return (n - 7) ** 2 + 30 * (x - 0.9) ** 2


@pytest.mark.parametrize("batch", [1, 4])
def test_a_study_follows_the_rule(batch):
    def objective(trials):
        return [cost(t.suggest_int("n", 1, 10), t.suggest_float("x", -1, 1)) for t in trials]

    study = optuna.create_study(sampler=PSOSampler.classic(4, 6, seed=3))
    starts = [(1, -0.5), (10, 0.2), (4, 0.95), (8, -1.0)]
    for n, x in starts:
        study.enqueue_trial({"n": n, "x": x})
    optimize_batched(study, objective, 24, batch)

    bounds = [(0.5, 10.5), (-1, 1)]  # Every integer has a cell of the same width.
    positions, velocities = [list(p) for p in starts], [[0, 0] for _ in starts]
    personal, expected = list(starts), list(starts)
    for iteration, w in enumerate([0.8, 0.7, 0.6, 0.5, 0.4], start=1):
        leader = min(personal, key=lambda p: cost(*p))
        for i, (x, v) in enumerate(zip(positions, velocities, strict=True)):
            r1, r2 = np.random.default_rng([3, 4 * iteration + i]).random((2, 2))
            for k, (low, high) in enumerate(bounds):
                v[k] *= w
                v[k] += 1.5 * r1[k] * (personal[i][k] - x[k]) + 1.5 * r2[k] * (leader[k] - x[k])
                x[k] += v[k]
                if not low <= x[k] <= high:
                    x[k], v[k] = min(max(x[k], low), high), 0
            expected.append((min(max(round(x[0]), 1), 10), x[1]))
            personal[i] = min(personal[i], expected[-1], key=lambda p: cost(*p))
    flown = [(trial.params["n"], trial.params["x"]) for trial in study.trials]
    np.testing.assert_allclose(flown, expected, atol=1e-12)


def test_all_kinds_of_parameter_fly_when_maximising_with_failures():
    def objective(trial):
        rate = trial.suggest_float("rate", 1e-8, 1, log=True)
        share = trial.suggest_float("share", 0, 1, step=0.1)
        kind = trial.suggest_categorical("kind", "abcd")
        value = (kind == "c") - math.log10(rate / 1e-6) ** 2 - 10 * (share - 0.3) ** 2
        return math.inf if trial.number % 7 == 0 else value

    study = optuna.create_study(direction="maximize", sampler=PSOSampler.classic(12, 15, seed=0))
    study.optimize(objective, 180)
    assert np.median([trial.value for trial in study.trials[-12:]]) > 0.9


def test_the_array_swarm_converges_within_its_limits():
    swarm = Swarm.uniform(20, 3, low=-1, high=1, n_iterations=60, velocity_limit=0.3, seed=0)
    last = swarm.ask().copy()
    for _ in range(60):
        positions = swarm.ask()
        assert np.abs(positions - last).max() <= 0.3 + 1e-12
        last, scores = positions.copy(), np.square(positions - [0.5, -0.2, 2]).sum(axis=1)
        scores[0] = -np.inf
        swarm.tell(scores)
    assert swarm.best_position == pytest.approx([0.5, -0.2, 1], abs=1e-3)
    with pytest.raises(ValueError, match="scored already"):
        swarm.tell(scores)


def test_the_array_swarm_takes_its_own_comparison():
    swarm = Swarm([[0.0], [1.0], [2.0]], better=lambda new, old: len(new) > len(old))
    swarm.tell(["a", "abc", None])
    assert (swarm.best_score, swarm.best_position[0]) == ("abc", 1)
