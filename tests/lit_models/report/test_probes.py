from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.inspection import permutation_importance
from sklearn.manifold import trustworthiness

from lit_models.report import probes, score, score_quantity


def table(rows, columns):
    values = np.random.default_rng(0).normal(size=(rows, columns))
    return pd.DataFrame(values).add_prefix("c")


def test_importance_matches_scikit_learn(linear_model, scored):
    X = table(600, 4)
    X["kind"] = np.where(X.pop("c3") > 0, "up", "down")
    y = (2 * X["c1"] + X["c0"] / 2 + np.where(X["kind"] == "up", 1, -1) > 0).to_numpy()
    X.loc[::9, "c2"] = np.nan
    model = linear_model(X, y)
    ours, rows = probes.importance(model, X, scored(model, X, y), seed=0)
    fitted = SimpleNamespace(fit=linear_model, score=model.score)
    reference = permutation_importance(fitted, X, y, n_repeats=10, random_state=0)
    assert rows == 600
    assert list(ours["Feature"]) == ["c1", "kind", "c0", "c2"]
    assert list(ours["Low"] > 0) == [True, True, True, False]
    np.testing.assert_allclose(
        ours["Fall"], reference.importances_mean[ours["No."] - 1], atol=0.025
    )


def test_screening_keeps_the_columns_that_matter(linear_model, scored):
    X = table(2100, 150)
    y = (X["c7"] + X["c70"] + X["c149"] > 0).to_numpy()
    model = linear_model(X[:2000], y[:2000])
    test = X[2000:]
    ours, _ = probes.importance(model, test, scored(model, test, y[2000:]), seed=0)
    assert len(ours) == probes.MEASURED_FEATURES
    assert set(ours["Feature"][:3]) == {"c7", "c70", "c149"}


def test_noise_follows_the_theory_for_a_threshold(linear_model, scored):
    X = 1000 * table(6000, 1)
    y = (X["c0"] > 0).to_numpy()
    model = linear_model(X, y)
    rival = score("Rival", y, y, predict=lambda rows: rows["c0"] > 0)
    ours, rows = probes.noise(model, X, X, [scored(model, X, y), rival], seed=0)
    assert rows < 6000
    assert set(ours["Model"]) == {"Ours", "Rival"}
    # The chance that two normal variables have the same sign.
    np.testing.assert_allclose(ours["Accuracy"], 1 - np.arctan(ours["Noise"]) / np.pi, atol=0.025)


def test_probes_of_a_quantity_follow_the_theory(linear_regressor):
    X = table(3000, 71)
    y = 1e-9 * (3 * X["c5"] + X["c60"] + X.pop("c70")).to_numpy()
    model = linear_regressor(X, y)
    scores = score_quantity("Ours", y, model.predict(X))
    ours, _ = probes.importance(model, X, scores, seed=0)
    assert list(ours["Feature"][:2]) == ["c5", "c60"]
    # A shuffled column adds twice its variance, times the square of its weight.
    np.testing.assert_allclose(1e9 * ours["Rise"][:2], np.sqrt([19, 3]) - 1, rtol=0.1)
    assert ((ours["Low"] <= ours["Rise"]) & (ours["Rise"] <= ours["High"])).all()
    ours, _ = probes.noise(model, X, X, [scores], seed=0)
    np.testing.assert_allclose(1e9 * ours["RMSE"], np.sqrt(1 + 10 * ours["Noise"] ** 2), rtol=0.06)


def test_a_slow_rival_is_probed_on_fewer_rows(linear_model, scored):
    X = table(3000, 1)
    y = (X["c0"] > 0).to_numpy()
    model = linear_model(X, y)
    quick = score("Rival", y, y, predict=lambda rows: rows["c0"] > 0)
    rivals = quick, replace(quick, predict_work=1e7)
    sizes = [probes.noise(model, X, X, [scored(model, X, y), r], seed=0)[1] for r in rivals]
    assert sizes[0] > 4 * sizes[1]


def test_noise_on_text_replaces_cells(linear_model, scored):
    X = pd.DataFrame({"kind": ["a", "b"] * 250, "other": ["c", "c", "d", None] * 125})
    y = X["kind"].to_numpy(str)
    model = linear_model(X, y)
    ours, _ = probes.noise(model, X, X, [scored(model, X, y)], seed=0)
    np.testing.assert_allclose(ours["Accuracy"], 1 - ours["Noise"] / 2, atol=0.04)


@pytest.mark.parametrize(("rows", "method"), [(20, "PCA"), (90, "t-SNE")])
def test_map_keeps_neighbours_together(linear_model, scored, rows, method):
    y = np.arange(rows) % 3
    X = table(rows, 3) + 8 * np.eye(3)[y]
    model = linear_model(X, y)
    places, used = probes.learned_features(model, X, scored(model, X, y), seed=0)
    assert used == method
    assert trustworthiness(model.transform(X), places[["x", "y"]]) > 0.9
