"""A trial's handicap steers the swarm as that much of its value would."""

import math

import numpy as np
import optuna
import pytest
from hypothesis import given
from hypothesis import strategies as st
from optuna.distributions import FloatDistribution
from optuna.trial import TrialState
from scipy.stats import rankdata

from psosampler import PSOSampler, optimize_batched
from psosampler._history import History
from psosampler._memory import remember
from psosampler._space import Space
from psosampler._values import are_mostly_tied, normalise, penalised, with_visible_ties

SPACE = {"x": FloatDistribution(0, 1)}


def study_of(outcomes, directions=("minimize",)):
    """One complete trial for each (value, handicap)."""
    study = optuna.create_study(directions=directions, sampler=optuna.samplers.RandomSampler(0))
    for value, handicap in outcomes:
        trial = study.ask(SPACE)
        trial.set_user_attr("pso_handicap", handicap)
        study.tell(trial, value)
    return study


def read(study):
    history = History()
    history.update(study)
    return history.trials(Space(SPACE))


def remembered(study):
    return remember(Space(SPACE), read(study), 0).numbers.tolist()


@pytest.mark.parametrize(("direction", "sign"), [("minimize", 1), ("maximize", -1)])
def test_a_handicap_steers_like_a_worse_value_and_changes_none(direction, sign):
    def searched(handicapped):
        def objective(trial):
            x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
            if handicapped:
                trial.set_user_attr("pso_handicap", y)
                return sign * x
            return sign * (x + y)

        study = optuna.create_study(direction=direction, sampler=PSOSampler(seed=0))
        study.optimize(objective, n_trials=12)
        return study.trials

    steered, plain = searched(True), searched(False)
    assert [trial.params for trial in steered] == [trial.params for trial in plain]
    assert all(trial.value == sign * trial.params["x"] for trial in steered)


@pytest.mark.parametrize(
    ("handicap", "n_warnings"),
    [(None, 0), ("high", 1), ([1], 1), pytest.param(10**400, 1, id="huge")],
)
def test_a_handicap_that_is_no_float_is_ignored(handicap, n_warnings, caplog):
    def continued(handicap):
        study = study_of([(3, 0), (1, handicap), (2, 0), (5, 0), (4, 0)])
        study.sampler = PSOSampler(seed=0)
        study.optimize(lambda trial: trial.suggest_float("x", 0, 1), n_trials=2)
        return [trial.params for trial in study.trials]

    assert continued(handicap) == continued(0)
    assert caplog.text.count("pso_handicap of trial 1 is ignored") == n_warnings


@pytest.mark.parametrize("n_objectives", [1, 2])
@pytest.mark.parametrize(
    ("value", "handicap"), [(0, math.nan), (0, -math.inf), (0, math.inf), (-1e308, -1e308)]
)
def test_a_trial_fails_unless_it_is_finite_with_its_handicap(value, handicap, n_objectives):
    outcomes = [(1, 0), (value, handicap), (2, 0), (3, 0)]
    outcomes = [([value] * n_objectives, handicap) for value, handicap in outcomes]
    study = study_of(outcomes, ["minimize"] * n_objectives)
    assert remembered(study) == [0, 2, 3]
    assert 1 not in read(study).front


def test_the_pareto_front_is_that_of_the_handicapped_values():
    study = study_of([([1, 1], 5), ([2, 1], 0), ([3, 2], -2)], ["minimize"] * 2)
    assert read(study).front.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("last", "kept"),
    [
        pytest.param([(100, 0.01), (100, 0.02)], [], id="a repeated penalty is still seen"),
        pytest.param([(100, -99), (100, -98)], [4, 5], id="unless its handicap makes up for it"),
        pytest.param([(2, 1e9)], [], id="a handicap can be a penalty itself"),
    ],
)
def test_penalties_beside_handicaps(last, kept):
    study = study_of([(1, 0.1), (2, 0.3), (3, 0.2), (4, 0), *last])
    assert remembered(study) == [0, 1, 2, 3, *kept]


@pytest.mark.parametrize(("direction", "sign"), [("minimize", 1), ("maximize", -1)])
@pytest.mark.parametrize(
    ("of_best", "of_pruned"), [(10, 10), (-10, -10), (1, 0), (0, 2), (10, None)]
)
def test_a_pruned_trial_bears_its_own_handicap_once(direction, sign, of_best, of_pruned):
    study = optuna.create_study(direction=direction)
    best, pruned = study.ask(SPACE), study.ask(SPACE)
    best.set_user_attr("pso_handicap", of_best)
    best.report(sign * 3, 0)
    study.tell(best, sign * 1)
    pruned.set_user_attr("pso_handicap", of_pruned)
    pruned.report(sign * 3.5, 0)
    study.tell(pruned, state=TrialState.PRUNED)
    assert read(study).values[:, 0].tolist() == [
        1 + of_best,
        1.5 + (of_best if of_pruned is None else of_pruned),
    ]


def test_tiny_handicaps_among_tied_values_make_no_penalties():
    rng = np.random.default_rng(0)
    wrong = rng.integers(12, size=(40, 1)).astype(float)
    wrong[[3, 15, 22, 30]] = 0
    assert not penalised(wrong + 1e-5 * rng.random((40, 1)), wrong).any()


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 8)), min_size=1, max_size=8))
def test_the_swarm_sees_the_order_of_the_handicapped_values(outcomes):
    values, quarters = np.transpose(outcomes)
    handicapped = values + quarters / 4
    seen = with_visible_ties(handicapped, values)
    assert rankdata(seen).tolist() == rankdata(handicapped).tolist()


@pytest.mark.parametrize(
    ("handicap", "seen"), [(0.25, [1.5, 0.5, 2.5]), (4.0, [9, 5, 8]), (0.0, [5, 5, 8])]
)
def test_only_handicaps_that_just_break_ties_become_ranks(handicap, seen):
    values = np.array([5.0, 5.0, 8.0])
    assert with_visible_ties(values + [handicap, 0, 0], values).tolist() == seen


@pytest.mark.parametrize(
    ("values", "are_ranked"),
    [([0, 0, 0, 1, 1, 1, 5, 9, 9, 20], True), ([0, 1, 2, 3, 5, 6, 7, 9, 9, 10], False)],
)
def test_ranks_are_modelled_only_where_the_better_trials_tie(values, are_ranked, monkeypatch):
    seen = []

    def watched(values, constraints):
        seen.append(values[:, 0].tolist())
        return normalise(values, constraints)

    monkeypatch.setattr("psosampler._memory.normalise", watched)
    study = optuna.create_study(sampler=PSOSampler(n_particles=4, seed=0))
    space = {"x": FloatDistribution(0, 1)}
    for i, value in enumerate(values):
        trial = study.ask(space)
        trial.set_user_attr("pso_handicap", 1e-6 * i)
        study.tell(trial, value)
    study.ask(space)
    expected = np.arange(len(values)) if are_ranked else values
    np.testing.assert_allclose(np.diff(seen[-1]), np.diff(expected), atol=1e-4)


def test_a_plateau_of_the_worst_trials_is_no_reason_for_ranks():
    assert not are_mostly_tied(np.r_[np.linspace(0, 0.5, 9), np.ones(11)])


def test_a_tiny_handicap_leaves_a_smooth_minimum_sharp():
    def capped_bowl(trial):
        x = np.array([trial.suggest_float(f"x{i}", 0, 1) for i in range(4)])
        trial.set_user_attr("pso_handicap", 1e-9 * x[0])
        return min(np.square(x - 0.4).sum(), 0.3)

    study = optuna.create_study(sampler=PSOSampler(seed=0))
    optimize_batched(study, lambda trials: map(capped_bowl, trials), 64, 4)
    assert study.best_value < 1e-6
