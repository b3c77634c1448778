"""Searches with Optuna's own samplers."""

import itertools
import pickle
import random

import numpy as np
import optuna
import pytest
from optuna import samplers
from sklearn.datasets import load_iris

from lit_models import PSOSDAEClassifier
from lit_models.tuning.samplers import Reseeder, copy_sampler

X, Y = load_iris(return_X_y=True)
GRID = {"lr": [0.003, 0.01, 0.03], "noise": [0.0, 0.1]}
SAMPLERS = {
    "random": lambda: samplers.RandomSampler(0),
    "tpe": lambda: samplers.TPESampler(seed=0, n_startup_trials=5),
    "nsga2": lambda: samplers.NSGAIISampler(population_size=4, mutation_prob=0.5, seed=0),
    "nsga3": lambda: samplers.NSGAIIISampler(population_size=4, mutation_prob=0.5, seed=0),
    "qmc": lambda: samplers.QMCSampler(seed=0),
    "cmaes": lambda: samplers.CmaEsSampler(seed=0, popsize=4),
    "gp": lambda: samplers.GPSampler(seed=0, n_startup_trials=11),
    "partial": lambda: samplers.PartialFixedSampler({"noise": 0.2}, SAMPLERS["nsga2"]()),
}
pytestmark = [
    pytest.mark.usefixtures("short_training"),
    pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning"),
]


def search(sampler, space, **options):
    """Only the learning rate and the noise are searched."""
    space = {"n1": 8, "n2": 4, "sparsity": 0.0} | space
    tiny = {"n_trials": 12, "n_particles": 4, "cv": 1, "ensemble": 1, "n_jobs": 1, "pretraining": 0}
    model = PSOSDAEClassifier(recipe="reference", sampler=sampler, space=space, **tiny | options)
    return model.set_params(random_state=0).fit(X, Y)


def points(model):
    return [(trial.params["lr"], trial.params["noise"]) for trial in model.study_.trials]


@pytest.mark.parametrize("name", SAMPLERS)
def test_a_resumed_search_goes_on_as_if_it_had_never_stopped(name, tmp_path):
    sampler, space = SAMPLERS[name](), {"lr": (0.005, 0.05), "noise": (0.0, 0.3)}
    straight = search(sampler, space)
    search(sampler, space, storage=tmp_path / "study.db", n_trials=8)
    resumed = search(sampler, space, storage=tmp_path / "study.db")
    assert points(resumed) == points(straight)
    assert len(points(resumed)) == 12
    assert not set(points(resumed)[8:]) <= set(points(resumed)[:8])
    assert resumed.score(X, Y) > 0.7


@pytest.mark.parametrize(
    "make", [lambda: samplers.GridSampler(GRID, seed=0), lambda: samplers.BruteForceSampler(0)]
)
def test_the_search_ends_when_every_position_has_been_tried(make, tmp_path):
    everything, storage = sorted(itertools.product(*GRID.values())), tmp_path / "study.db"
    assert sorted(points(search(make(), GRID))) == everything
    search(make(), GRID, storage=storage, n_trials=3)
    for _ in range(2):  # the second time, nothing is left from the start
        model = search(make(), GRID, storage=storage)
        assert sorted(points(model)) == everything
        assert model.best_params_ == model.study_.best_params
        assert model.score(X, Y) > 0.7


def test_fixed_parameters_hold_in_every_trial():
    sampler = samplers.PartialFixedSampler({"lr": 0.0123}, samplers.RandomSampler(0))
    model = PSOSDAEClassifier(sampler=sampler, n_trials=3, cv=1, ensemble=1, n_jobs=1).fit(X, Y)
    assert {trial.params["lr"] for trial in model.study_.trials} == {0.0123}


def test_the_fitted_study_is_an_ordinary_one():
    model = search(samplers.GridSampler(GRID), GRID, n_trials=2)
    assert type(pickle.loads(pickle.dumps(model)).study_) is optuna.Study


def test_a_sampler_that_stops_the_study_ends_the_search():
    class Impatient(samplers.RandomSampler):
        def after_trial(self, study, trial, state, values):
            study.stop()

    assert len(points(search(Impatient(), GRID))) == 4


def test_every_kind_of_generator_is_reseeded_in_the_copy_alone():
    sampler = samplers.RandomSampler()
    sampler.own = [np.random.RandomState(1), {"a": np.random.default_rng(1)}, random.Random(1)]

    def draws(*trial_numbers):
        copied = copy_sampler(sampler)
        reseeder = Reseeder(copied)
        for number in trial_numbers:
            reseeder.reseed(number)
            last = [copied.own[0].random(), copied.own[1]["a"].random(), copied.own[2].random()]
        return last

    assert draws(0, 1, 2) == draws(2)
    assert not set(draws(1)) & set(draws(2))
    assert sampler.own[2].random() == random.Random(1).random()
