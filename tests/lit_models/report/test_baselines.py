import os
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import ensemble, linear_model, neural_network
from sklearn.datasets import load_wine, make_blobs, make_friedman1
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from lit_models.data.plan import SplitPlan
from lit_models.report import score_baselines
from lit_models.report.baselines import BASELINES, stock, svm
from lit_models.report.baselines.common import Shape
from lit_models.report.sampling import sample_rows

pytestmark = pytest.mark.filterwarnings("error")


def blobs(rows, columns=5, classes=3, spread=6.0):
    return make_blobs(rows, columns, centers=classes, cluster_std=spread, random_state=0)


@pytest.mark.parametrize("columns", [5, 70])
def test_svm_is_scikit_learns_grid_search(columns):
    X, y = blobs(450, columns, spread=3 * columns**0.5)
    (ours,) = score_baselines(X[:150], y[:150], X[150:], y[150:], models=["svm"])
    reference = GridSearchCV(
        make_pipeline(StandardScaler(), SVC()),
        {"svc__C": svm.C_GRID, "svc__gamma": svm.GAMMA_GRID},
        cv=SplitPlan.given(150).folds(y[:150], 5),
    ).fit(X[:150], y[:150])
    C, gamma = reference.best_params_.values()
    assert f"C = {C:g} and gamma = {gamma:g}," in ours.note
    assert (ours.predict(X[150:]) == reference.predict(X[150:])).all()


def test_svm_of_a_quantity_is_the_grid_search_on_the_plans_folds(monkeypatch):
    monkeypatch.setattr(svm, "C_GRID", (0.1, 1, 10, 100))  # larger ones take long to converge
    X, y = make_friedman1(400, 5, noise=1, random_state=0)
    y = (y - y[:300].mean()) / y[:300].std()
    plan = SplitPlan.given(300, times=np.arange(300), task="quantity")
    split = X[:300], y[:300], X[300:], y[300:]
    (ours,) = score_baselines(*split, models=["svm"], task="quantity", train_groups=plan)
    reference = GridSearchCV(
        make_pipeline(StandardScaler(), SVR()),
        {"svr__C": svm.C_GRID, "svr__gamma": svm.GAMMA_GRID},
        scoring="neg_mean_squared_error",
        cv=plan.folds(y[:300], 5),
    ).fit(X[:300], y[:300])
    C, gamma = reference.best_params_.values()
    assert f"C = {C:g} and gamma = {gamma:g}," in ours.note
    np.testing.assert_allclose(ours.predictions, reference.predict(X[300:]), atol=0.01)


def test_a_grid_searched_on_some_rows_is_then_fitted_on_all(monkeypatch):
    monkeypatch.setattr(svm, "SEARCH_ROWS", 90)
    monkeypatch.setattr(svm, "C_GRID", (10,))
    monkeypatch.setattr(svm, "GAMMA_GRID", (1,))
    X, y = blobs(1800)
    (ours,) = score_baselines(X[:600], y[:600], X[600:], y[600:], models=["svm"])
    reference = make_pipeline(StandardScaler(), SVC(C=10, gamma=1)).fit(X[:600], y[:600])
    assert "then fitted on all 600" in ours.note
    assert (ours.predictions == reference.predict(X[600:])).all()


@pytest.mark.parametrize(
    ("model", "kind"),
    [
        ("forest", ensemble.RandomForestClassifier),
        ("boosting", ensemble.HistGradientBoostingClassifier),
        ("linear", linear_model.LogisticRegression),
        ("mlp", neural_network.MLPClassifier),
    ],
)
def test_classifiers_are_scikit_learns(model, kind):
    X, y = blobs(400)
    (ours,) = score_baselines(X[:150], y[:150], X[150:], y[150:], models=[model], seed=3)
    with warnings.catch_warnings(action="ignore"):  # the MLP's 200 epochs run out
        reference = make_pipeline(StandardScaler(), kind(random_state=3)).fit(X[:150], y[:150])
    assert np.mean(ours.predictions == reference.predict(X[150:])) > 0.99


@pytest.mark.parametrize(
    ("model", "kind"),
    [
        ("forest", ensemble.RandomForestRegressor),
        ("boosting", ensemble.HistGradientBoostingRegressor),
        ("linear", linear_model.Ridge),
    ],
)
def test_regressors_are_scikit_learns_in_any_unit(model, kind):
    X, y = make_friedman1(300, 5, noise=1, random_state=0)
    split = X[:150], 1e-15 * y[:150], X[150:], 1e-15 * y[150:]
    (ours,) = score_baselines(*split, models=[model], task="quantity", seed=3)
    reference = make_pipeline(StandardScaler(), kind(random_state=3)).fit(X[:150], y[:150])
    # Rounding breaks ties between splits differently.
    assert np.abs(1e15 * ours.predictions - reference.predict(X[150:])).mean() < 0.02 * y.std()


@pytest.mark.parametrize(("offset", "unit", "wild"), [(0, 1, 9.9e37), (4e8, 1, 0), (0, 1e-12, 1)])
def test_trees_bear_wild_readings_and_any_unit(offset, unit, wild):
    x = np.random.default_rng(0).normal(size=(400, 1))
    y, X = x[:, 0] > 0, offset + unit * x
    X[::100] = wild
    trees = score_baselines(X[:300], y[:300], X[300:], y[300:], models=["forest", "boosting"])
    assert min(scores.accuracy.value for scores in trees) > 0.95


def test_the_forest_is_whole_on_24_000_rows():
    rng = np.random.default_rng(0)
    X = rng.integers(30, size=(24_500, 2))
    y = rng.random(len(X)) < X[:, 0] % 5 / 8 + 0.25
    split = X[:24_000], y[:24_000], X[24_000:], y[24_000:]
    (ours,) = score_baselines(*split, models=["forest"], train_groups=SplitPlan.given(24_000))
    reference = ensemble.RandomForestClassifier(random_state=0).fit(*split[:2])
    assert (ours.predictions == reference.predict(split[2])).all()


@pytest.mark.parametrize(
    ("task", "names"),
    [
        ("classes", ["SVM", "Random forest", "Gradient boosting"]),
        ("quantity", ["Linear model", "SVM", "Random forest", "Gradient boosting"]),
    ],
)
def test_each_task_has_its_default_list_even_on_two_rows(task, names):
    scores = score_baselines([[0.0], [1.0]], [0, 1], [[0.1]], [0], task=task)
    assert [model.name for model in scores] == names


def test_a_constant_quantity_is_predicted():
    X = blobs(40)[0]
    for scores in score_baselines(X, np.full(40, 7.5), X, np.full(40, 7.5), task="quantity"):
        assert scores.rmse.value == 0


@pytest.mark.parametrize(
    ("shape", "affordable"),
    [
        (Shape(600, 18, 4, 250), "linear svm forest boosting mlp"),
        (Shape(14_000, 16, 26, 6_000), "linear svm forest boosting mlp"),
        (Shape(24_000, 100, 10, 10_000), "linear forest boosting mlp"),
        (Shape(24_000, 20, 0, 10_000), "linear forest boosting mlp"),
        (Shape(700, 10_000, 5, 300), "linear svm forest mlp"),
        (Shape(1_000_000, 50, 0, 400_000), "linear boosting"),
    ],
)
def test_the_shape_decides_what_is_affordable(shape, affordable):
    assert [name for name, b in BASELINES.items() if b.can_afford(shape)] == affordable.split()


def test_a_slow_baseline_is_left_out_and_named(monkeypatch):
    monkeypatch.setattr(stock, "FOREST_WORK", 100)
    X, y = blobs(60)
    notes = []
    scores = score_baselines(X, y, X, y, models=["forest", "linear"], left_out=notes.append)
    assert [model.name for model in scores] == ["Linear model"]
    (note,) = notes
    assert note.startswith("Random forest was left out") and "all 60 training rows" in note
    with pytest.warns(UserWarning, match="Random forest was left out"):
        assert score_baselines(X, y, X, y, models=["forest"]) == []


def test_boosting_bears_a_class_of_one_row_in_a_large_table():
    X, y = blobs(10_100, columns=1, classes=2, spread=0.1)
    y[0] = 2
    (scores,) = score_baselines(X, y, X[1:50], y[1:50], models=["boosting"])
    assert scores.accuracy.value == 1
    assert "no early stopping" in scores.note


FORKING = """
import os, signal
import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from lit_models.report import score_baselines

X = np.random.default_rng(0).normal(size=(300, 4))
(scores,) = score_baselines(X, X[:, 0], X, X[:, 0], models=["boosting"], task="quantity")
scores.predict(X)
if os.fork() == 0:
    signal.alarm(30)
    HistGradientBoostingRegressor(max_iter=1).fit(X, X[:, 0])
    os._exit(0)
raise SystemExit(os.wait()[1])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked on Linux alone")
def test_a_worker_forked_afterwards_can_use_openmp():
    environment = os.environ | {"OMP_NUM_THREADS": "2"}
    assert subprocess.run([sys.executable, "-c", FORKING], env=environment).returncode == 0


def test_strong_on_wine_and_blind_to_the_test_rows():
    X, y = load_wine(return_X_y=True)
    models = ["svm", "forest", "mlp"]
    real = score_baselines(X[::2], y[::2], X[1::2], y[1::2], models=models)
    wild = score_baselines(X[::2], y[::2], X[1::2] * -50, y[1::2][::-1], models=models)
    assert [s.name for s in real] == ["SVM", "Random forest", "MLP"]
    for one, other in zip(real, wild, strict=True):
        assert one.accuracy.value > 0.94
        assert one.note == other.note
        assert (one.predict(X) == other.predict(X)).all()


def test_text_columns_and_gaps():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"kind": rng.choice(["泵", "valve"], 120), "level": rng.normal(size=120)})
    y = np.where(X["kind"] == "泵", "bad", "good")
    X.loc[::7, "level"] = np.nan
    for scores in score_baselines(X[:80], y[:80], X[80:], y[80:]):
        assert scores.accuracy.value == 1


def test_one_row_for_each_class():
    (scores,) = score_baselines([[0.0], [1.0]], ["a", "b"], [[0.1]], ["a"], models=["svm"])
    assert scores.accuracy.value == 1
    assert "too few rows" in scores.note


@pytest.mark.parametrize(
    ("y", "models", "message"),
    [
        ([0, 1, 0], ["knn"], "Unknown baseline 'knn'"),
        ([0, 1], ["svm"], "3 training rows but 2 labels"),
        ([0, 1, np.nan], ["svm"], "row 3 has no label"),
        ([1, 1, 1], ["svm"], "two classes"),
    ],
)
def test_bad_input_is_named(y, models, message):
    with pytest.raises(ValueError, match=message):
        score_baselines(np.eye(3), y, np.eye(3), [0, 1, 0], models=models)


@given(st.lists(st.integers(1, 400), min_size=1, max_size=8), st.integers(20, 300))
def test_samples_keep_every_class(sizes, limit):
    codes = np.repeat(np.arange(len(sizes)), sizes)
    rows = sample_rows(codes, limit, seed=0)
    assert (np.diff(rows) > 0).all()
    assert set(codes[rows]) == set(codes)
    assert min(limit, len(codes)) - len(sizes) <= len(rows) <= 1.5 * limit + len(sizes)
