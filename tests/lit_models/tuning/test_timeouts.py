"""Trials that the clock cuts short. A made-up clock stands in, so nothing here is timed."""

import itertools
import math
import time

import numpy as np
import optuna
import pytest
from optuna.trial import TrialState
from sklearn.datasets import load_iris

from lit_models import PSOSDAEClassifier
from lit_models.data.scaling import Scaler
from lit_models.sdae.family import SDAEFamily
from lit_models.tuning.ensemble import FinalTraining
from lit_models.tuning.problem import LENGTH
from lit_models.tuning.search import Search
from lit_models.tuning.workers import Workers

X, Y = load_iris(return_X_y=True)
COMPLETE, WAITING = TrialState.COMPLETE, TrialState.WAITING
pytestmark = pytest.mark.usefixtures("short_training")


def search(**options):
    tiny = {"n_trials": 8, "n_particles": 4, "cv": 2, "ensemble": 1, "n_jobs": 1}
    return PSOSDAEClassifier(**tiny | options, random_state=0).fit(X, Y)


def account(model):
    return [(t.state, t.params, t.value, t.user_attrs) for t in model.study_.trials]


def hurry(monkeypatch, batch, generations=math.inf, cut=slice(None), seconds=math.inf):
    """Cut short the fits `cut` of that batch of training, and end the time after `generations`."""
    train, run, batches = Workers.run, Search.run, itertools.count(1)

    def hurried(self, fits, **options):
        outcomes = train(self, fits, **options)
        if next(batches) == batch:
            outcomes[cut] = [outcome._replace(whole=False) for outcome in outcomes[cut]]
        return outcomes

    def limited(self, n_trials, seconds_left, show):
        asked = itertools.count(1)
        run(self, n_trials, lambda: seconds if next(asked) <= generations else 0.0, show)

    monkeypatch.setattr(Workers, "run", hurried)
    monkeypatch.setattr(Search, "run", limited)


@pytest.mark.parametrize(
    ("drop_early", "batch"), [(False, 2), (True, 4)], ids=["plain", "after screening"]
)
def test_hurried_trials_wait_and_a_resumed_search_trains_them_whole(
    drop_early, batch, tmp_path, monkeypatch
):
    if drop_early:
        monkeypatch.setattr("lit_models.estimators.search.DROPPING_ROWS", 0)
    straight, storage = search(), f"sqlite:///{tmp_path}/study.db"
    with monkeypatch.context() as patch:
        hurry(patch, batch, generations=2)
        short = search(storage=storage)
    for study in (short.study_, optuna.load_study(study_name="psotune", storage=storage)):
        assert [(t.state, t.value) for t in study.trials[4:]] == [(WAITING, None)] * 4
    assert short.summary()["n_trials"] == 4
    assert short.best_params_ == short.study_.best_params
    resumed = search(storage=storage)
    assert account(resumed) == account(straight)
    np.testing.assert_array_equal(resumed.predict_proba(X), straight.predict_proba(X))


def test_one_hurried_fold_holds_back_its_own_trial_alone(monkeypatch):
    hurry(monkeypatch, 1, generations=1, cut=slice(3, 4))
    assert [t.state for t in search().study_.trials] == [COMPLETE, WAITING, COMPLETE, COMPLETE]


def test_a_hurried_screening_drops_nobody(monkeypatch):
    monkeypatch.setattr("lit_models.estimators.search.DROPPING_ROWS", 0)
    hurry(monkeypatch, 1, generations=1)
    states = [t.state for t in search(space={"training_length": 1}).study_.trials]
    assert (states.count(COMPLETE), states.count(WAITING)) == (2, 2)


def test_without_a_whole_trial_the_best_hurried_one_gives_the_model(monkeypatch):
    options = {"sampler": optuna.samplers.GridSampler({"lr": [1e-9, 0.01, 1e30]}, seed=0)}
    space = {"lr": [1e-9, 0.01, 1e30], "n1": 8, "n2": 4, "noise": 0.1, "sparsity": 0.0}
    hurry(monkeypatch, 1, generations=1)
    model = search(recipe="reference", space=space, **options)
    assert (model.summary()["n_trials"], model.summary()["best_value"]) == (0, None)
    assert model.best_params_["lr"] == 0.01
    assert model.score(X, Y) > 0.7


@pytest.mark.parametrize("stored", [False, True])
def test_a_hiccup_with_time_to_spare_loses_no_trial(stored, tmp_path, monkeypatch):
    straight = search()
    hurry(monkeypatch, 1)
    assert account(search(storage=tmp_path / "a.db" if stored else None)) == account(straight)


def test_a_timeout_too_short_for_a_generation_gets_on_when_it_is_repeated(tmp_path, monkeypatch):
    train = Workers.run

    def time_for_one_trial(self, fits, **options):
        outcomes = train(self, fits, **options)
        return [outcome._replace(whole=len(fits) <= 2) for outcome in outcomes]

    monkeypatch.setattr(Workers, "run", time_for_one_trial)
    hurry(monkeypatch, batch=None, generations=1, seconds=1e6)
    counts = [search(storage=tmp_path / "a.db").summary()["n_trials"] for _ in range(2)]
    assert counts == [0, 1]


def test_a_long_timeout_changes_nothing():
    assert account(search(timeout=1e6)) == account(search())


@pytest.fixture
def simulated_time(monkeypatch):
    """Time passes only when the test adds to it."""
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    return now


@pytest.mark.parametrize("seconds_a_length", [0.02, 0.2])
def test_a_search_that_uses_up_its_timeout_leaves_time_for_the_whole_ensemble(
    seconds_a_length, simulated_time, monkeypatch
):
    train = Workers.run

    def timed(self, fits, **options):
        outcomes = train(self, fits, **options)
        # The final networks are slower than their estimate, as packs of one are.
        pace = seconds_a_length * (1.3 if fits[0].fold is None else 1)
        taken = pace * sum(fit.params[LENGTH] for fit in fits)
        simulated_time[0] += taken
        self.seconds += taken
        is_whole = taken <= options["seconds"]
        return [outcome._replace(whole=is_whole) for outcome in outcomes]

    monkeypatch.setattr(Workers, "run", timed)
    timeout = 100 * seconds_a_length
    model = search(n_trials=None, ensemble=4, timeout=timeout)
    assert not model.hurried_
    assert len(model.ensemble_params_) == 4
    assert timeout / 2 < simulated_time[0] <= timeout


@pytest.mark.parametrize("scaling_seconds, left", [(1, 9), (30, 2.5)])
def test_the_final_training_allows_for_the_time_that_a_trials_scaling_took(
    scaling_seconds, left, simulated_time, monkeypatch
):
    fit, train, run, shares_gone = Scaler.fit, SDAEFamily.train, Workers.run, []

    def slow(*args):
        simulated_time[0] += scaling_seconds
        return fit(*args)

    def for_a_second(self, problem, fits, device, clock):
        layers = train(self, problem, fits, device, clock)
        simulated_time[0] += 1
        shares_gone.append(clock())
        return layers

    def in_ten_seconds(self, fits, **options):
        return run(self, fits, **options | {"seconds": 10})

    monkeypatch.setattr(Scaler, "fit", slow)
    monkeypatch.setattr(SDAEFamily, "train", for_a_second)
    monkeypatch.setattr(Workers, "run", in_ten_seconds)
    search(n_trials=1, cv=1)
    assert shares_gone == pytest.approx([1 / 10, 1 / left])  # the trial, and the final network


def test_a_hurried_ensemble_pays_for_its_scaling_once(simulated_time, monkeypatch):
    train = FinalTraining.train
    monkeypatch.setattr(Workers, "estimate", lambda self, fits: 3 + len(fits))
    monkeypatch.setattr(FinalTraining, "train", lambda self, ranking, _: train(self, ranking, 8))
    model = search(ensemble=8, n_trials=8, n_particles=8)
    assert model.hurried_
    assert len(model.ensemble_params_) == 5
