import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn.datasets import load_wine, make_classification
from sklearn.model_selection import train_test_split
from sklearn.utils.estimator_checks import parametrize_with_checks

from lit_models import MLELMClassifier, PSOMLELMClassifier, load
from lit_models.elm.settings import default_sizes

X, Y = load_wine(return_X_y=True)
SWARM = {"n_particles": 3, "n_iterations": 2, "final_iterations": 1}


@parametrize_with_checks([MLELMClassifier((8, 20)), PSOMLELMClassifier((12,), cv=2, **SWARM)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_wine_in_its_own_units():
    scores = []
    for seed in range(5):
        a, b, c, d = train_test_split(X, Y, test_size=0.3, stratify=Y, random_state=seed)
        scores.append(MLELMClassifier((20, 20, 200), random_state=seed).fit(a, c).score(b, d))
    assert np.mean(scores) >= 0.98


@pytest.mark.parametrize(
    "model",
    [
        MLELMClassifier(),
        MLELMClassifier((13, 50), C=1e8, scaling="standard"),
        MLELMClassifier(40, autoencoders=False, orthogonal=False),
        PSOMLELMClassifier((6, 6, 12), **SWARM),
    ],
)
def test_saved_and_exported_models_give_the_fitted_probabilities(tmp_path, model):
    x = X.astype(np.float32)
    expected = model.set_params(random_state=0).fit(x, Y).predict_proba(x)
    assert model.score(x, Y) > 0.9
    assert model.transform(x).shape == (178, model.hidden_sizes_[-1])
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").predict_proba(x), expected)
    model.export_onnx(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    np.testing.assert_allclose(session.run(None, {"features": x})[0], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("share", "C", "left"), [(0.5, None, 0.2), (0.03, None, 0.6), (0.5, 1e-10, 0.6)]
)
def test_probabilities_are_near_the_true_ones(share, C, left):
    """`left` bounds the error, as a share of that of always giving the class's frequency."""
    rng = np.random.default_rng(0)
    y = (rng.random(12_000) < share).astype(int)
    x = rng.normal(size=(12_000, 3)) + (y[:, None] - 0.5) * 0.8
    true = 1 / (1 + np.exp(-0.8 * x.sum(1)) * (1 - share) / share)
    model = MLELMClassifier((8, 30), C=C, random_state=0).fit(x[:8000], y[:8000])
    found = model.predict_proba(x[8000:])[:, 1]
    assert found.mean() == pytest.approx(true[8000:].mean(), rel=0.1)
    assert np.abs(found - true[8000:]).mean() < left * np.abs(share - true).mean()


def test_memorised_noise_gives_no_confidence():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(400, 10)), rng.integers(2, size=200)
    model = MLELMClassifier((30, 400), C=1e6, random_state=0).fit(x[:200], y)
    assert model.predict_proba(x[200:]).max(1).mean() < 0.62


@pytest.mark.parametrize(
    "make", [MLELMClassifier, lambda *a, **k: PSOMLELMClassifier(*a, **k | SWARM)]
)
@pytest.mark.parametrize("C", [None, 1e-10, 1e8])
@pytest.mark.parametrize("rows", [2, 9, 300])
def test_tables_with_nothing_or_little_in_them(make, C, rows):
    y = (np.arange(rows) % 3 == 1).astype(int)
    model = make((3, 3, 20), C=C, autoencoder_C=C or 1.0, random_state=0)
    constant = model.fit(np.ones((rows, 4)), y).predict_proba(np.ones((1, 4)))
    assert constant[0, 1] == pytest.approx(y.mean(), abs=0.1)
    copies = np.c_[y, y, np.zeros(rows), y]
    assert np.isfinite(model.fit(copies, y).predict_proba(copies)).all()
    assert rows < 9 or model.score(copies, y) == 1


def test_text_gaps_and_a_class_of_one_row():
    frame = pd.DataFrame(X).add_prefix("x").assign(kind=np.array(["a", "b", None])[Y])
    frame.iloc[::7, 0] = np.nan
    y = np.array(["one", "two", "three", "odd"])[np.r_[3, Y[1:]]]
    model = PSOMLELMClassifier((8, 30), random_state=0, **SWARM).fit(frame, y)
    assert model.score(frame, y) > 0.97


def test_sensitivity_is_that_of_finite_differences():
    model = MLELMClassifier((8, 30), scaling="standard", random_state=0).fit(X, Y)
    slopes = [
        np.diff([model.transform(X + side * 1e-5 * step) for side in (-1, 1)], axis=0)[0] / 2e-5
        for step in np.diag(X.std(0))
    ]
    expected = np.abs(np.array(slopes) @ model.network_.output.weight.numpy()).mean()
    assert model.sensitivity(X) == pytest.approx(expected, rel=1e-5)


def test_autoencoders_on_a_sample_of_a_sorted_table():
    x, y = make_classification(6000, n_informative=5, class_sep=2, shuffle=False, random_state=0)
    model = MLELMClassifier((40, 100), autoencoder_rows=300, random_state=0).fit(x[::2], y[::2])
    assert model.score(x[1::2], y[1::2]) > 0.9


@pytest.mark.parametrize("rows", [2, 500, 10**4, 10**6, 10**8])
@pytest.mark.parametrize("inputs", [1, 64, 250, 500, 1000, 10**5])
def test_default_layers_are_never_linear_by_accident(rows, inputs):
    first, top = default_sizes(rows, inputs)
    assert inputs != first < top <= 2000


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("hidden_sizes", ()),
        ("hidden_sizes", (10, 0)),
        ("hidden_sizes", (2.5,)),
        ("hidden_sizes", "wide"),
        ("C", 0),
        ("C", np.nan),
        ("autoencoder_C", (1, 1, 1)),
        ("gain", -1),
        ("autoencoder_rows", 1),
        ("n_particles", 0),
        ("cv", 1),
        ("tolerance", -0.1),
        ("target", 95),
        ("velocity_limit", 0),
        ("search", "grid"),
        ("gpus", -1),
    ],
)
def test_bad_settings_are_named(name, value):
    with pytest.raises(ValueError, match=name):
        PSOMLELMClassifier(**{name: value}).fit(X, Y)


@pytest.mark.gpu
def test_swarms_on_the_gpu():
    assert PSOMLELMClassifier((8, 8, 200), gpus=1, **SWARM).fit(X, Y).score(X, Y) > 0.95


@pytest.mark.parametrize("kind", [MLELMClassifier, PSOMLELMClassifier])
@pytest.mark.parametrize("repeat", ["copies", "neighbours", "groups"])
def test_repeated_rows_make_an_elm_neither_sharp_nor_sure(kind, repeat):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=2150)
    x = rng.normal(size=(2150, 6)) + 0.4 * y[:, None]
    source = np.repeat(np.arange(150), 3)
    source = source if repeat == "neighbours" else rng.permutation(source)
    rows = x[source] + (0 if repeat == "copies" else rng.normal(0, 0.01, (450, 6)))
    short = {"n_particles": 4, "n_iterations": 2} if kind is PSOMLELMClassifier else {}
    model = kind((16, 200), random_state=0, **short)
    model.fit(rows, y[source], groups=source if repeat == "groups" else None)
    accuracy, confidence = model.score(x[150:], y[150:]), model.predict_proba(x[150:]).max(1).mean()
    assert model.C_ < 100 and accuracy > 0.63 and abs(confidence - accuracy) < 0.08


@pytest.mark.parametrize("groups_of_others", [1, 10])
def test_a_class_with_a_single_group_is_still_predicted(groups_of_others):
    rng, y = np.random.default_rng(0), np.arange(600) // 200
    x, fresh = (rng.normal(size=(600, 3)) + 3 * np.eye(3)[y] for _ in range(2))
    groups = np.where(y == 2, -1, np.arange(600) * groups_of_others // 200)
    predicted = MLELMClassifier((16, 100), random_state=0).fit(x, y, groups=groups).predict(fresh)
    assert np.bincount(y[predicted == y]).min() > 170
