"""Saved, loaded and exported models against the fitted one."""

import json
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
from sklearn.datasets import load_iris

from lit_models import PSOSDAEClassifier, SDAEClassifier, load
from lit_models.data.scaling import SCALINGS

pytestmark = pytest.mark.usefixtures("short_training")
TINY = {"n_trials": 6, "cv": 2, "ensemble": 4, "n_jobs": 1}


@pytest.mark.parametrize(
    "estimator",
    [
        *(SDAEClassifier(scaling=scaling) for scaling in SCALINGS),
        SDAEClassifier(activation="relu"),
        SDAEClassifier(activation="sigmoid"),
        PSOSDAEClassifier(**TINY),
        PSOSDAEClassifier(**TINY, pca=3),
    ],
)
def test_saved_and_exported_models_give_the_same_probabilities(estimator, messy, tmp_path):
    X, y = messy
    estimator.set_params(random_state=0).fit(X[:100], y[:100]).save(tmp_path)
    X = X.assign(
        site=X["site"].where(X.index % 5 > 0, "unseen"), gas=X["gas"].where(X.index % 9 > 0)
    )
    expected, model = estimator.predict_proba(X), load(tmp_path)
    np.testing.assert_array_equal(model.predict_proba(X.iloc[:, ::-1]), expected)
    assert {path.suffix for path in tmp_path.iterdir()} == {".json", ".safetensors"}

    model.export_onnx(tmp_path / "model.onnx")
    feed = {
        "features": X.drop(columns="site").to_numpy(np.float32),
        "text": X[["site"]].fillna("").to_numpy(object),
    }
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    proba, labels, *_ = session.run(None, feed)
    np.testing.assert_allclose(proba, expected, atol=1e-4)
    assert labels.tolist() == estimator.predict(X).tolist()


@pytest.fixture
def saved(tmp_path):
    SDAEClassifier(random_state=0).fit(*load_iris(return_X_y=True)).save(tmp_path)
    return tmp_path


def test_predicting_needs_no_torch(saved):
    code = "import sys, lit_models; model = lit_models.load(sys.argv[1]); "
    code += "print(model.predict([[5, 3.5, 1.4, 0.2]]), 'torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, saved], text=True) == "[0] False\n"


def test_damage_and_later_formats_are_named(saved):
    weights = next(saved.glob("*.safetensors"))
    weights.write_bytes(weights.read_bytes()[:-4] + b"oops")
    with pytest.raises(ValueError, match="damaged"):
        load(saved)
    (saved / "model.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(ValueError, match="Upgrade"):
        load(saved)
    with pytest.raises(FileNotFoundError, match="no model"):
        load(saved / "nothing")


def test_a_full_disk_leaves_the_earlier_model_whole(saved):
    resource = pytest.importorskip("resource")
    X, y = load_iris(return_X_y=True)
    before, files = load(saved).predict_proba(X), sorted(saved.iterdir())
    other, limits = (
        SDAEClassifier(random_state=1).fit(X, y),
        resource.getrlimit(resource.RLIMIT_FSIZE),
    )
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        with pytest.raises(OSError):
            other.save(saved)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    np.testing.assert_array_equal(load(saved).predict_proba(X), before)
    assert sorted(saved.iterdir()) == files
