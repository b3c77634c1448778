"""The reference recipe's initial weights: where they are tied, and that a study keeps its own."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
from sklearn.datasets import load_iris

from lit_models import SDAE, PSOSDAEClassifier
from lit_models.sdae import network

X, Y = load_iris(return_X_y=True)
TINY = {"recipe": "reference", "n_particles": 2, "cv": 2, "n_jobs": 1, "random_state": 0}


class Own(SDAE):
    pass


@pytest.fixture
def inits(monkeypatch):
    """Those of the networks that are built, which train only briefly."""
    seen, initial_weights = set(), network.initial_weights

    def noted(widths, seed, init):
        seen.add(init)
        return initial_weights(widths, seed, init)

    monkeypatch.setattr(network, "initial_weights", noted)
    monkeypatch.setattr("lit_models.sdae.reference._EPOCHS", 2)
    return seen


@pytest.mark.parametrize(
    ("copies", "options", "init"),
    [
        (5, {}, "tied"),
        (6, {}, "glorot"),
        (6, {"pca": 3}, "glorot"),
        (1, {"space": {"scaling": "steps"}}, "glorot"),
        (1, {"module": Own}, "glorot"),
    ],
)
def test_only_few_columns_in_the_usual_range_get_tied_weights(inits, copies, options, init):
    rows = np.tile(X, copies) + np.random.default_rng(0).normal(0, 0.1, (len(X), 4 * copies))
    PSOSDAEClassifier(**TINY, **options, n_trials=1).fit(rows, Y)
    assert inits == {init}


@pytest.mark.parametrize("names_its_init", [True, False])
def test_a_stored_study_goes_on_as_it_began(inits, tmp_path, names_its_init):
    model = PSOSDAEClassifier(**TINY, n_trials=2, storage=tmp_path / "study.db").fit(X, Y)
    if not names_its_init:
        with closing(sqlite3.connect(tmp_path / "study.db")) as database, database:
            database.execute(
                "UPDATE study_user_attributes SET value_json = json_remove(value_json, '$.init') "
                "WHERE key = 'psotune:settings'"
            )
    inits.clear()
    later = model.set_params(n_trials=4).fit(X, Y).study_.trials[2:]
    model.refit(X, Y)
    assert inits == {"tied" if names_its_init else "glorot"}
    assert ["pso_handicap" in trial.user_attrs for trial in later] == [names_its_init] * 2
