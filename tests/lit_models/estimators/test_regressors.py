"""Quantities, with their intervals, through every way to predict."""

from dataclasses import replace

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from lit_models import PSOSDAERegressor, SDAERegressor, load
from lit_models.tasks import Quantity

pytestmark = pytest.mark.usefixtures("short_training")
TINY = {"n_trials": 4, "cv": 3, "ensemble": 3, "n_jobs": 1, "random_state": 0}


def wear(rows, seed):
    """The noise grows with the wear, and its deviation is 1.1 over all."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"load": rng.random(rows), "speed": rng.normal(size=rows)})
    X["oil"] = rng.choice(["old", "new"], rows)
    mean = 10 * X["load"] ** 2 + np.sin(X["speed"]) + 3 * (X["oil"] == "old") + 2
    return X, (mean + rng.normal(0, 0.15 * mean)).to_numpy()


@pytest.mark.parametrize(
    "model",
    [
        SDAERegressor(random_state=0),
        PSOSDAERegressor(**TINY | {"n_trials": 8}),
        PSOSDAERegressor(**TINY | {"ensemble": 1, "space": {"scaling": "steps"}}),
    ],
)
def test_the_error_is_near_the_noise_and_the_interval_holds(model, tmp_path):
    X, y = wear(3000, seed=1)
    predicted = model.fit(*wear(600, seed=0)).predict(X)
    assert metrics.root_mean_squared_error(y, predicted) < 1.3
    low, high = model.predict_interval(X).T
    inside, little = (low <= y) & (y <= high), predicted < np.median(predicted)
    assert 0.86 < inside.mean() < 0.94
    assert min(inside[little].mean(), inside[~little].mean()) > 0.84

    model.save(tmp_path)
    loaded = load(tmp_path)
    np.testing.assert_array_equal(loaded.predict_interval(X).T, [low, high])
    assert loaded.score(X, y) == model.score(X, y)
    with pytest.raises(ValueError, match="predicts a quantity"):
        loaded.predict_proba(X)
    loaded.task = replace(loaded.task, margins=(-1.0, 1.0))
    loaded.save(tmp_path)
    with pytest.raises(ValueError, match="model.json is damaged.*negative"):
        load(tmp_path)


@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (4e8, 0.1), (0, 1e-30), (0, 1e30)])
def test_the_unit_of_the_label_does_not_matter_in_python_or_onnx(offset, unit, tmp_path):
    X, y = wear(200, seed=0)
    model = SDAERegressor(random_state=0).fit(X, offset + unit * y)
    expected = np.column_stack([model.predict(X), model.predict_interval(X)])
    assert metrics.r2_score(y, (expected[:, 0] - offset) / unit) > 0.85
    model.export_onnx(tmp_path / "model.onnx")
    feed = {"features": X.iloc[:, :2].to_numpy(np.float32), "text": X[["oil"]].to_numpy(object)}
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    exported = np.column_stack(session.run(["prediction", "low", "high"], feed))
    np.testing.assert_allclose((exported - expected) / unit, 0, atol=1e-3)


def test_groups_widen_the_interval_to_what_a_new_machine_needs():
    rng = np.random.default_rng(0)
    machine = rng.permutation(np.arange(400) // 10)
    X = rng.normal(size=(40, 12))[machine] + rng.normal(0, 0.01, (400, 12))
    y = rng.normal(size=40)[machine] + rng.normal(0, 0.05, 400)
    model = SDAERegressor(random_state=0).fit(X, y, groups=machine)
    assert np.diff(model.predict_interval(X)).mean() > 2.5


def test_a_constant_is_predicted_as_it_is():
    X, _ = wear(40, seed=0)
    model = SDAERegressor(random_state=0).fit(X, np.full(40, 0.1))
    assert (model.predict_interval(X) == 0.1).all()


@pytest.mark.parametrize(("label", "message"), [("worn", "row 3 is 'worn'"), (np.inf, "row 3")])
def test_a_label_that_is_no_number_is_named(label, message):
    X, y = wear(40, seed=0)
    y = y.astype(object)
    y[2] = label
    with pytest.raises(ValueError, match=message):
        SDAERegressor().fit(X, y)


@given(st.integers(0, 1000), st.integers(2, 300))
def test_scores_agree_with_scikit_learn_and_the_interval_covers_its_residuals(seed, rows):
    rng = np.random.default_rng(seed)
    y, weights = rng.normal(50, 9, rows), rng.dirichlet(np.full(rows, 5))
    task, targets = Quantity.fit(y)
    outputs = (targets + rng.standard_t(3, rows))[:, None]
    predicted = task.predictions(outputs)
    references = {
        "rmse": metrics.root_mean_squared_error,
        "mae": metrics.mean_absolute_error,
        "r2": metrics.r2_score,
    }
    for name, scoring in task.scorings().items():
        expected = references[name](y, predicted, sample_weight=weights)
        assert scoring.measure(targets, outputs, weights) == pytest.approx(expected)
    low, high = task.with_interval(targets, outputs, weights, np.arange(rows)).interval(predicted).T
    covered = weights @ ((low - 1e-9 <= y) & (y <= high + 1e-9))
    assert 0.9 <= covered <= 0.9 + 2 * (weights @ weights + weights.max())


def test_residuals_of_few_machines_still_cover_a_new_one():
    rng, machine, covered = np.random.default_rng(0), np.arange(600) // 50, []
    for _ in range(200):
        errors = rng.normal(size=12)[machine] + rng.normal(0, 0.3, 600)
        task = Quantity(0, 1).with_interval(
            errors, np.zeros((600, 1)), np.full(600, 1 / 600), machine
        )
        covered.append(np.mean(np.abs(rng.normal(0, 1.09**0.5, 1000)) <= task.margins[0]))
    assert 0.89 < np.mean(covered) < 0.94
