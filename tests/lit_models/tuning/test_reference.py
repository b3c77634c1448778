"""The reference recipe's initial weights: which a table gets, and that a study keeps its own."""

import json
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
        (5, {}, "orthogonal"),
        (6, {}, "glorot"),
        (6, {"pca": 3}, "glorot"),
        (1, {"space": {"scaling": "steps"}}, "glorot"),
        (1, {"module": Own}, "glorot"),
    ],
)
def test_only_few_columns_in_the_usual_range_get_special_weights(inits, copies, options, init):
    rows = np.tile(X, copies) + np.random.default_rng(0).normal(0, 0.1, (len(X), 4 * copies))
    PSOSDAEClassifier(**TINY, **options, n_trials=1).fit(rows, Y)
    assert inits == {init}


@pytest.mark.parametrize(("searched", "init"), [(150, "orthogonal"), (300, "tied")])
def test_the_searched_rows_decide_the_weights_of_a_refit_too(inits, searched, init):
    rows, labels = np.tile(X, (3, 1)), np.tile(Y, 3)
    rows = rows + np.random.default_rng(0).normal(0, 0.1, rows.shape)
    model = PSOSDAEClassifier(**TINY, n_trials=1).fit(rows[:searched], labels[:searched])
    model.refit(rows, labels)
    assert inits == {init}


@pytest.mark.parametrize("depth", [1, 3])
def test_an_unfitted_estimator_refits_positions_of_any_depth(inits, depth):
    position = {f"n{i + 1}": 8 for i in range(depth)}
    model = PSOSDAEClassifier(**TINY).refit(X, Y, positions=[position])
    assert len(model.networks[0].layers) == depth + 1


@pytest.mark.parametrize("init", ["orthogonal", "tied", None])
def test_a_stored_study_goes_on_as_it_began(inits, tmp_path, init):
    model = PSOSDAEClassifier(**TINY, n_trials=2, storage=tmp_path / "study.db").fit(X, Y)
    with closing(sqlite3.connect(tmp_path / "study.db")) as database, database:
        database.execute(  # a null removes the key
            "UPDATE study_user_attributes SET value_json = json_patch(value_json, ?) "
            "WHERE key = 'psotune:settings'",
            [json.dumps({"init": init})],
        )
    inits.clear()
    later = model.set_params(n_trials=4).fit(X, Y).study_.trials[2:]
    model.refit(X, Y)
    assert inits == {init or "glorot"}
    assert ["pso_handicap" in trial.user_attrs for trial in later] == [init is not None] * 2


@pytest.mark.parametrize(("columns", "ratio"), [(1, 2.0), (6, 1.0)])
def test_of_equal_margins_the_swarm_prefers_a_low_rate_with_orthogonal_weights(
    inits, monkeypatch, columns, ratio
):
    monkeypatch.setattr("lit_models.tuning.fitness.margin_loss", lambda *_: 0.001)
    space = {"n1": 8, "n2": 4, "lr": [0.002, 0.008], "noise": 0.0, "sparsity": 0.0}
    rows = np.tile(X, columns) + np.random.default_rng(0).normal(0, 0.1, (len(X), 4 * columns))
    trials = PSOSDAEClassifier(**TINY, space=space, n_trials=2).fit(rows, Y).study_.trials
    handicaps = {trial.params["lr"]: trial.user_attrs["pso_handicap"] for trial in trials}
    assert handicaps[0.008] / handicaps[0.002] == pytest.approx(ratio, rel=0.01)
    assert {trial.user_attrs["tie_break"] for trial in trials} == {0.001}
