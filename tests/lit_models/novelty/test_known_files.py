"""The novelty's arithmetic, in NumPy, in a saved model and in ONNX."""

from dataclasses import replace

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from lit_models import load
from lit_models.model.arrays import Arrays
from lit_models.model.novelty import KnownRows
from lit_models.tasks import Classes, Quantity


def table(rows, seed):
    rng = np.random.default_rng(seed)
    y = rng.choice(3, rows, p=[0.8, 0.15, 0.05])
    a, b, c = (rng.normal(size=(3, rows)) * (1 + y) + 2 * y).astype(np.float32)
    gappy = np.where(rng.random(rows) < 0.2, np.nan, c)
    site = rng.choice(["north", "south"], rows)
    return pd.DataFrame({"a": a, "b": a + b / 8, "gappy": gappy, "level": 0.1, "site": site}), y


def with_faults():
    X, _ = table(60, 1)
    X.loc[0, "a"], X.loc[1, "a"], X.loc[2, "b"], X.loc[3, "b"] = np.nan, 1e30, 40, -40
    X.loc[4, "level"], X.loc[5, "site"] = 0.5, "west"
    return X


@pytest.fixture(scope="module")
def model(fit_novelty):
    X, y = table(600, 0)
    X.loc[::50, "gappy"], X.loc[1::50, "gappy"] = -999, 9999
    return fit_novelty(X, y)


def test_the_score_follows_its_formula(model):
    own, matrix = model.known.prototypes, model.schema.encode(with_faults())
    assert own.discounts.min() < 1
    x = own.scaler.transform(matrix, np.float64)
    denoised, whitened = (
        x @ (np.eye(len(axes)) + axes @ np.diag(gains - 1) @ axes.T)
        for axes, gains in [(own.coarse_axes, own.coarse_gains), (own.fine_axes, own.fine_gains)]
    )
    softening = 0.05 * own.radii.mean()
    coarse = np.hypot(cdist(denoised, own.coarse), softening)
    fine = np.hypot(cdist(whitened, own.fine), softening)
    classes = np.sort([np.linalg.norm(fine[:, own.classes == c], -16, 1) for c in range(3)], 0)
    weights = (own.radii / fine) ** 16
    expected = np.sqrt(np.linalg.norm(coarse, -8, 1) * np.linalg.norm(fine / own.radii, -16, 1))
    discount = (weights @ own.discounts) / weights.sum(1)
    faded = 1 / (1 + ((own.reaches / fine) ** 16).sum(1))
    expected *= (classes[0] / classes[1]) ** 0.75 * (faded + (1 - faded) * discount)
    np.testing.assert_allclose(own(matrix), expected, rtol=1e-8)


@pytest.mark.parametrize("kind", [Classes, Quantity])
@pytest.mark.parametrize("columns", [slice(None), ["a"], ["site"]])
def test_a_saved_model_and_onnx_agree(columns, kind, fit_novelty, tmp_path):
    X, y = table(300, 0)
    model, fresh = fit_novelty(X.loc[:, columns], y, kind), with_faults().loc[:, columns]
    expected = model.novelty(fresh)
    assert 0 < (expected > 1).sum() < 12
    model.save(tmp_path)
    np.testing.assert_array_equal(load(tmp_path).novelty(fresh), expected)

    model.export_onnx(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    inputs = {
        "features": fresh[model.schema.measurements].to_numpy(np.float32),
        "text": fresh[model.text_features].to_numpy(object),
    }
    (novelty,) = session.run(["novelty"], {i.name: inputs[i.name] for i in session.get_inputs()})
    np.testing.assert_allclose(novelty, expected, rtol=1e-5)


def restored(known, schema, change=dict, **described):
    arrays = Arrays()
    description = known.store(arrays) | described
    columns = len(known.prototypes.fine_axes)
    return KnownRows.restore(
        description, Arrays(change(arrays.named)), columns, len(schema.measurements)
    )


def test_any_cut_or_missing_array_is_refused(model):
    arrays = Arrays()
    model.known.store(arrays)
    for name, array in arrays.named.items():
        rest = {other: values for other, values in arrays.named.items() if other != name}
        for damaged in (rest, rest | {name: array[:1]}, rest | {name: array[None]}):
            with pytest.raises((ValueError, TypeError)):
                restored(model.known, model.schema, lambda _, damaged=damaged: damaged)


@pytest.mark.parametrize("name", ["threshold", "false_alarms"])
@pytest.mark.parametrize("value", [None, "x", 0, -1, [], True])
def test_a_wrong_number_is_refused(name, value, model):
    with pytest.raises(ValueError, match=name):
        restored(model.known, model.schema, **{name: value})


@pytest.mark.parametrize(
    ("part", "name", "factor"),
    [
        ("prototypes", "radii", 0),
        ("prototypes", "fine", np.nan),
        ("prototypes", "classes", 2),
        ("limits", "unit", -1),
        ("limits", "high", np.nan),
        ("limits", "complete", 1.0),
    ],
)
def test_impossible_values_are_refused(part, name, factor, model):
    own = getattr(model.known, part)
    known = replace(model.known, **{part: replace(own, **{name: getattr(own, name) * factor})})
    with pytest.raises(ValueError):
        restored(known, model.schema)
