import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_wine, make_blobs
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from lit_models.data.plan import SplitPlan
from lit_models.report import score_baselines
from lit_models.report.baselines import svm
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


def test_forest_is_scikit_learns():
    X, y = blobs(400)
    (ours,) = score_baselines(X[:150], y[:150], X[150:], y[150:], models=["forest"], seed=3)
    reference = RandomForestClassifier(random_state=3).fit(X[:150], y[:150])
    assert (ours.predict(X[150:]) == reference.predict(X[150:])).all()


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
