"""The first positions of a search, and the ensemble that is picked from its trials."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_iris

from lit_models import PSOSDAEClassifier, PSOSDAERegressor
from lit_models.data.plan import SplitPlan
from lit_models.data.scaling import SCALINGS, Scaler
from lit_models.model import Dense, Network
from lit_models.model.network import mean_output
from lit_models.sdae.portfolio import LearnedSDAE, PortfolioSDAE
from lit_models.sdae.recipes import DefaultSDAE
from lit_models.sdae.starts import CLASSES_IF_LARGE, CLASSES_IF_SMALL
from lit_models.tasks import Classes
from lit_models.tuning import picks, spaces
from lit_models.tuning.fold_networks import Validated
from lit_models.tuning.problem import Fit, Problem, distinct
from lit_models.tuning.work import Outcome
from lit_models.tuning.workers import Workers

X, Y = load_iris(return_X_y=True)
ROWS = 400
LABELS = np.arange(ROWS) % 2
SIGN = 2.0 * LABELS - 1


def problem_of(*columns):
    matrix, rows = np.column_stack(columns), np.arange(ROWS)
    task, y = Classes.fit(LABELS)
    return Problem(matrix, y, task, len(columns), SplitPlan.given(ROWS), [(rows, rows)], 0)


def reading(problem, column, slope, scaling="standard"):
    """A network that takes one column's sign for the class."""
    width = problem.matrix.shape[1]
    weight = np.zeros((width, 2))
    weight[column, 1] = slope
    unscaled = Scaler(np.zeros(width), np.zeros(width), np.ones(width))
    network = Network(unscaled, [Dense(weight, np.zeros(2), "linear")])
    predictions = mean_output([network], Classes.output, problem.matrix)
    return Validated({"scaling": scaling}, [Outcome(predictions, network)])


def test_the_ensemble_joins_models_that_err_apart():
    first = np.arange(ROWS) < ROWS / 2
    problem = problem_of(-SIGN, SIGN * first, SIGN * ~first)
    diverged = Validated({}, [Outcome(np.full((ROWS, 2), np.nan), None)])
    candidates = [diverged, *(reading(problem, column, 3) for column in range(3))]
    assert sorted(picks.pick(problem, DefaultSDAE(), candidates, 4)) == [2, 2, 3, 3]


def test_of_two_perfect_models_the_one_with_the_wide_margin_is_picked():
    thin = SIGN * (0.01 + np.random.default_rng(0).random(ROWS))
    problem = problem_of(thin, SIGN)
    surer, wider = reading(problem, 0, 5000), reading(problem, 1, 8)
    assert picks.pick(problem, DefaultSDAE(), [surer, wider], 4) == [1] * 4


def test_scalings_that_the_folds_cannot_tell_apart_share_the_ensemble():
    problem = problem_of(SIGN, SIGN)
    candidates = [reading(problem, 0, 20, "quantile"), reading(problem, 1, 6, "steps")]
    assert sorted(picks.pick(problem, DefaultSDAE(), candidates, 8)) == [0] * 4 + [1] * 4


@pytest.mark.parametrize("unit", [1e-200, 1.0, 1e200])
def test_drift_follows_each_sensors_spread_and_spares_gaps_and_flags(unit):
    rng = np.random.default_rng(0)
    gappy = np.where(rng.random(5000) < 0.3, np.nan, 50 + rng.normal(size=5000))
    columns = [unit * gappy, np.full(5000, 7.0), np.full(5000, np.nan), rng.integers(2, size=5000)]
    matrix = np.column_stack(columns)
    matrix[0, 0] = unit * 1e6  # a wild reading
    drifted = matrix.copy()
    picks._drift(drifted, 3, rng)
    np.testing.assert_array_equal(drifted[:, 1:], matrix[:, 1:])
    np.testing.assert_array_equal(np.isnan(drifted), np.isnan(matrix))
    moved = (drifted - matrix)[1:, 0] / unit
    assert np.nanstd(moved) == pytest.approx(np.hypot(0.05, 0.1), rel=0.08)


@given(st.lists(st.sampled_from(SCALINGS), min_size=1, unique=True), st.integers(20, 10**5))
def test_every_scaling_is_tried_before_any_twice_and_inside_the_ranges(scalings, rows):
    problem = replace(problem_of(SIGN, SIGN), y=np.arange(rows) % 2)
    family = PortfolioSDAE()
    space = spaces.override(family.space(problem), {"scaling": scalings, "lr": (0.01, 0.02)}, [])
    starts = spaces.starts(family, problem, space)
    assert {params["scaling"] for params in starts[: len(scalings)]} == set(scalings)
    assert len(distinct(starts)) == len(starts) >= len(CLASSES_IF_LARGE)
    assert all(spaces.inside(params, space) == params for params in starts)


def test_the_starts_take_the_nearest_of_a_users_choices_and_try_each():
    problem, family = problem_of(SIGN, SIGN), PortfolioSDAE()
    choices = {"training_length": [3, 0.5], "n1": [32, 128], "lr": [0.001, 0.002, 0.02]}
    choices["weight_decay"] = [0.1, 2, 4, 10]
    space = spaces.override(family.space(problem), choices, [])
    starts = spaces.starts(family, problem, space)
    assert all({start[name] for start in starts} == set(choices[name]) for name in choices)
    long = [start for start in starts if start["training_length"] == 3]
    assert {s["noise"] for s in long} == {
        s.noise for s in CLASSES_IF_SMALL if s.training_length > 2
    }


@pytest.fixture
def trained(monkeypatch, short_training):
    """The fold of each network that was asked for."""
    run, folds = Workers.run, []

    def counted(self, fits, only=None, **options):
        folds.extend(fit.fold for i, fit in enumerate(fits) if only is None or i in only)
        return run(self, fits, only=only, **options)

    monkeypatch.setattr(Workers, "run", counted)
    return folds


def search(**options):
    tiny = {"n_trials": 12, "n_particles": 4, "cv": 2, "ensemble": 3, "n_jobs": 1}
    return PSOSDAEClassifier(**tiny | options, random_state=0).fit(X, Y)


def test_the_ensemble_uses_the_trials_networks_and_a_resumed_search_trains_the_same(
    trained, tmp_path
):
    straight = search(storage=tmp_path / "study.db")
    assert trained == [0, 1] * 12 + [None] * 3
    trained.clear()
    resumed = search(storage=tmp_path / "study.db")
    assert trained == [0, 1] * 8 + [None] * 3
    np.testing.assert_array_equal(resumed.predict_proba(X), straight.predict_proba(X))


def test_a_search_that_is_extended_tries_the_rest_of_the_portfolio(short_training, tmp_path):
    search(n_trials=3, n_particles=8, storage=tmp_path / "study.db")
    extended = search(n_trials=13, n_particles=8, storage=tmp_path / "study.db")
    *starts, flown = [(t.params["lr"], t.params["noise"]) for t in extended.study_.trials]
    assert sorted(starts) == sorted((start.lr, start.noise) for start in CLASSES_IF_SMALL)
    assert flown not in starts


@pytest.mark.parametrize("kind", [PSOSDAEClassifier, PSOSDAERegressor])
def test_a_study_of_earlier_ranges_goes_on_within_them(kind, short_training, tmp_path, monkeypatch):
    def fitted(n_trials, storage, **options):
        tiny = {"n_particles": 2, "cv": 2, "ensemble": 1, "n_jobs": 1, "false_alarms": None}
        return kind(n_trials=n_trials, storage=tmp_path / storage, **tiny, **options).fit(X, Y)

    with monkeypatch.context() as patch:
        patch.setattr(LearnedSDAE, "settings", DefaultSDAE.settings)
        patch.setattr(LearnedSDAE, "space", DefaultSDAE.space)
        straight = fitted(6, "straight.db").study_.trials
        fitted(4, "earlier.db")
    resumed = fitted(6, "earlier.db").study_.trials
    assert [(t.params, t.value) for t in resumed] == [(t.params, t.value) for t in straight]
    assert "training_length" not in resumed[-1].params
    assert "training_length" in fitted(1, "new.db").best_params_
    for storage in ("earlier.db", "new.db"):
        with pytest.raises(ValueError, match="these differ: space"):
            fitted(8, storage, space={"lr": 0.01})


def test_pure_noise_gets_a_brief_training_which_learns_less_of_it():
    rng = np.random.default_rng(0)
    rows, labels, new_rows = (
        rng.normal(size=(200, 8)),
        rng.normal(size=200),
        rng.normal(size=(200, 8)),
    )
    options = {"cv": 2, "ensemble": 1, "n_jobs": 1, "false_alarms": None, "random_state": 0}
    searched = PSOSDAERegressor(n_trials=5, **options).fit(rows, labels)
    long = PSOSDAERegressor(n_trials=2, space={"training_length": 1}, **options).fit(rows, labels)
    assert searched.best_params_["training_length"] < 1
    assert searched.predict(new_rows).std() < 0.8 * long.predict(new_rows).std()


def test_a_screening_sets_only_trainings_of_one_length_against_each_other(
    short_training, monkeypatch
):
    monkeypatch.setattr("lit_models.estimators.search.DROPPING_ROWS", 0)
    trials = search(n_trials=8, n_particles=8, ensemble=1).study_.trials
    tried = Counter(trial.params["training_length"] for trial in trials)
    finished = Counter(t.params["training_length"] for t in trials if t.value is not None)
    assert len(tried) > 1
    assert finished == {length: (count + 1) // 2 for length, count in tried.items()}


def test_a_width_that_is_no_number_is_named():
    with pytest.raises(ValueError, match="n3 must be a number of units, got None"):
        search(space={"n3": [16, None]})


@pytest.mark.parametrize("rows, longest", [(200, 2.5), (20_000, 2.5), (20_001, 1)])
def test_only_tables_that_can_afford_it_get_long_trainings(rows, longest):
    problem, family = replace(problem_of(SIGN, SIGN), y=np.arange(rows) % 2), PortfolioSDAE()
    starts = spaces.starts(family, problem, family.space(problem))
    assert max(start["training_length"] for start in starts) == longest


def test_a_study_of_the_longer_training_goes_on_with_it(short_training, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("lit_models.estimators.tuned_sdae.PortfolioSDAE", DefaultSDAE)
        straight = search(n_trials=8)
        search(n_trials=4, storage=tmp_path / "study.db")
    resumed = search(n_trials=8, storage=tmp_path / "study.db")
    assert [t.value for t in resumed.study_.trials] == [t.value for t in straight.study_.trials]
    assert search(n_trials=1).study_.best_value != straight.study_.trials[0].value


def test_a_training_length_in_the_space_multiplies_the_updates(short_training):
    problem, family = problem_of(SIGN, SIGN), PortfolioSDAE()
    start = family.start(problem)
    usual, longer = (
        family.schedule(problem, Fit(params, None)).steps[-1]
        for params in (start, start | {"training_length": 3})
    )
    assert longer == pytest.approx(3 * usual, abs=2)
    assert search(n_trials=1, space={"training_length": 3}).best_params_["training_length"] == 3
    with pytest.raises(ValueError, match="training_length must be"):
        search(space={"training_length": 0})
