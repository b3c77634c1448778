import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from lit_models import SDAEDetector, SplitPlan, load
from lit_models.model.network import forward
from lit_models.model.series import novelty_at

MIXING = np.random.default_rng(0).normal(size=(3, 12))


def plant(rows, seed, memory=0.0):
    """Twelve sensors that follow three states, which keep `memory` of their last value."""
    rng = np.random.default_rng(seed)
    states = lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=(rows, 3)), axis=0)
    return states @ MIXING + 0.2 * rng.normal(size=(rows, 12))


def logbook(rows, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(plant(rows, seed, memory=0.9)).add_prefix("sensor ")
    frame.loc[rng.random(rows) < 0.05, "sensor 11"] = np.nan
    return frame.assign(shift=rng.choice(["day", "night"], rows), setpoint=0.1)


def flagged(detector, X):
    return np.mean(detector.predict(X) == -1)


@pytest.fixture(scope="module")
def table():
    return SDAEDetector(random_state=0).fit(plant(1500, 1))


@pytest.fixture(scope="module")
def series():
    return SDAEDetector(random_state=0).fit(logbook(1500, 1))


@pytest.fixture
def brief(monkeypatch):
    monkeypatch.setattr("lit_models.novelty.distances._STEPS", 40)


@parametrize_with_checks([SDAEDetector()])
def test_the_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("false_alarms", [0.01, 0.1])
def test_about_the_asked_share_of_new_and_of_training_rows_is_flagged(false_alarms, brief):
    X = plant(3000, 2)
    detector = SDAEDetector(false_alarms, random_state=0).fit(X)
    assert detector.lags_ == 0
    assert 0.5 < flagged(detector, plant(10_000, 3)) / false_alarms < 1.5
    assert 0.5 < flagged(detector, X) / false_alarms < 1.5


@pytest.mark.parametrize("rows", [50, 65, 120])
def test_about_as_many_rows_as_columns_raise_no_more_alarms(rows, brief):
    X = np.random.default_rng(0).normal(size=(rows + 1000, 60))
    assert flagged(SDAEDetector(0.05, random_state=0).fit(X[:rows]), X[rows:]) < 0.1


def test_a_broken_tie_is_found_though_each_sensor_is_in_its_range(table):
    X = plant(500, 4)
    X[:, 2] += 1.6
    assert X[:, 2].std() > 0.6
    assert flagged(table, X) > 0.9


def test_the_inside_of_a_ring_is_flagged():
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, 2 * np.pi, 900)
    ring = np.column_stack([np.cos(angles), np.sin(angles)]) + 0.02 * rng.normal(size=(900, 2))
    assert flagged(SDAEDetector(random_state=0).fit(ring[:600]), 0.5 * ring[600:]) == 1


def test_the_autoencoder_denoises_better_than_any_linear_map():
    rng = np.random.default_rng(0)
    X = rng.choice([0, 1], (6000, 1), p=[0.85, 0.15]) + 0.02 * rng.normal(size=(6000, 1))
    distances = SDAEDetector(random_state=0).fit(X[:1200]).model_.known.distances
    clean = distances.whiten(X[1200:])
    noisy = clean + rng.normal(size=clean.shape)
    best_linear = noisy / 2  # for signal and noise of equal variance
    error = np.square(forward(distances.autoencoder, noisy) - clean).mean()
    assert error < 0.8 * np.square(best_linear - clean).mean()


def test_the_neighbours_are_the_two_nearest_other_rows(table):
    train, new, distances = plant(1500, 1), plant(50, 5), table.model_.known.distances
    mean, spread = train.mean(axis=0), train.std(axis=0)
    for rows, first in [(new, 0), (train[:50], 1)]:
        squares = np.sort(cdist((rows - mean) / spread, (train - mean) / spread, "sqeuclidean"))
        expected = squares[:, first : first + 2].mean(axis=1)
        np.testing.assert_allclose(distances(rows)[1][:, 2], expected, rtol=1e-5)
    squares = np.sort(cdist(new, train, "mahalanobis", VI=np.linalg.inv(np.cov(train.T)))) ** 2
    whitened = distances(new)[1][:, 1]
    np.testing.assert_allclose(whitened, squares[:, :2].mean(axis=1), rtol=0.01)


def test_a_wide_table_keeps_few_axes_and_still_sees_the_other_directions(brief):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 4)) @ rng.normal(size=(4, 400)) + 0.3 * rng.normal(size=(500, 400))
    detector = SDAEDetector(random_state=0).fit(X[:60])
    assert detector.model_.known.distances.axes.shape == (400, 60)
    assert flagged(detector, X[60:]) < 0.05
    assert flagged(detector, X[60:] + 0.5 * rng.normal(size=(440, 400))) > 0.95


def test_a_large_table_is_sampled(brief, monkeypatch):
    monkeypatch.setattr("lit_models.novelty.healthy._MOST_ROWS", 3000)
    monkeypatch.setattr("lit_models.novelty.order._HELD_ROWS", 1000)
    detector = SDAEDetector(random_state=0).fit(plant(30_000, 1, memory=0.9))
    assert [len(held) for _, held in detector.folds_] == [1000] * 5
    assert len(detector.model_.known.distances.references) == 2000
    assert 0.003 < flagged(detector, plant(10_000, 2, memory=0.9)) < 0.02


def test_earlier_rows_help_to_find_a_small_lasting_fault(brief):
    train, healthy, faulty = (plant(1500, seed, memory=0.9) for seed in range(3))
    faulty[:, 2] += 0.6
    found = {}
    for lags in (0, "auto"):
        detector = SDAEDetector(lags=lags, random_state=0).fit(train)
        found[lags] = np.mean(
            detector.novelty(faulty) > np.quantile(detector.novelty(healthy), 0.99)
        )
    assert found["auto"] > found[0] + 0.15


def test_a_series_keeps_its_false_alarms_in_any_order(series):
    X = logbook(4000, 2)
    assert series.lags_ == series.model_.known.lags == 7
    assert 0.001 < flagged(series, X) < 0.025
    assert flagged(series, X.sample(frac=1, random_state=0)) < 0.025
    assert np.mean([series.predict(X[i : i + 1]) == -1 for i in range(0, 4000, 40)]) < 0.03


def test_healthy_rows_among_faulty_ones_are_not_flagged(series):
    X = logbook(2000, 2)
    faulty = np.random.default_rng(0).random(len(X)) < 0.7
    X.loc[faulty, "sensor 2"] += 4
    predictions = series.predict(X)
    assert np.mean(predictions[faulty] == -1) > 0.99
    assert np.mean(predictions[~faulty] == -1) < 0.03


@given(start=st.integers(0, 59), length=st.integers(1, 20))
def test_a_row_depends_on_its_lags_and_on_no_other_row(series, start, length):
    known, matrix = series.model_.known, series.model_.schema.encode(logbook(60, 3))
    matrix[20:40, 0] = 0.25
    whole, first = known(matrix), max(start - known.lags, 0)
    part = known(matrix[first : start + length])[start - first :]
    np.testing.assert_allclose(part, whole[start : start + length], rtol=1e-9)

    changed = matrix.copy()
    changed[start, 0] += 1
    instead = novelty_at(known, matrix, np.array([start]), changed[[start]])
    np.testing.assert_allclose(instead, known(changed)[start], rtol=1e-9)


GROSS = {
    "a dead sensor": {"sensor 3": np.nan},
    "a constant that moves": {"setpoint": 0.11},
    "an unseen category": {"shift": "weekend"},
    "a huge value": {"sensor 3": 1e300},
}


@pytest.mark.parametrize("cells", GROSS.values(), ids=GROSS)
def test_a_gross_fault_is_flagged_in_its_first_row(series, cells):
    novelty = series.novelty(logbook(20, 2).assign(**cells))
    assert np.isfinite(novelty).all()
    assert (novelty > 1).all()


def test_a_sensor_that_sticks_at_a_usual_value_is_flagged_and_named(brief):
    rng = np.random.default_rng(0)
    X = np.column_stack([plant(900, 0, memory=0.9), rng.normal(size=900), np.arange(900) // 30 % 2])
    detector = SDAEDetector(random_state=0).fit(X[:800])
    new = X[800:].copy()
    new[50:, 12] = 0.1
    predictions = detector.predict(new)
    assert np.mean(predictions[:57] == -1) < 0.1  # the switch in the last column may rest
    assert (predictions[57:] == -1).all()
    assert set(detector.explain(new, 1).iloc[57:, 0]) == {"x13"}


@pytest.mark.parametrize("spoil", ["glitch", "rare categories"])
def test_a_few_odd_training_rows_do_not_blind_it(spoil, brief):
    X = pd.DataFrame(plant(1400, 1)).add_prefix("s").assign(note="none")
    if spoil == "glitch":
        X.loc[5, "s2"] = -9999.0
    else:
        X.loc[:999:40, "note"] = [f"note {letter}" for letter in "abcdefghijklmnopqrstuvwxy"]
    detector, new = SDAEDetector(random_state=0).fit(X[:1000]), X[1000:]
    assert flagged(detector, new.assign(s2=new.s2 + 3)) > 0.9


def test_times_put_shuffled_rows_in_order(brief):
    X = plant(600, 1, memory=0.9)
    shuffle = np.random.default_rng(0).permutation(600)
    detector = SDAEDetector(0.1, random_state=0)
    predictions = detector.fit_predict(X[shuffle], times=shuffle)
    assert detector.lags_ == 7
    np.testing.assert_array_equal(predictions, detector.predict(X)[shuffle])


def test_the_threshold_allows_for_new_groups(brief):
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.arange(3000) % 200)
    X = rng.normal(size=(200, 6))[groups] + 0.1 * rng.normal(size=(3000, 6))
    seen = groups < 100
    detector = SDAEDetector(0.05, random_state=0).fit(X[seen], groups=groups[seen])
    assert flagged(detector, X[~seen]) < 0.12
    assert flagged(SDAEDetector(0.05, random_state=0).fit(X[seen]), X[~seen]) > 0.5


def test_the_same_seed_gives_the_same_scores_whatever_y_is(brief):
    X = plant(100, 1)
    one, other = (SDAEDetector(random_state=3).fit(X, y) for y in (None, np.arange(100)))
    np.testing.assert_array_equal(one.novelty(X), other.novelty(X))


SMALL = {
    "two rows": [[0.0, 1.0], [1.0, 3.0]],
    "one column": np.arange(6.0)[:, None] ** 2,
    "copies of one row": np.ones((30, 3)),
    "only text": pd.DataFrame({"a": list("xyxyxyxy"), "b": list("uuvvuuvv")}),
    "an empty column": np.column_stack([np.full(9, np.nan), np.arange(9.0) % 4]),
}


@pytest.mark.parametrize("lags", ["auto", 5])
@pytest.mark.parametrize("X", SMALL.values(), ids=SMALL)
def test_the_smallest_tables_take_their_own_rows_as_healthy(X, lags, brief):
    assert flagged(SDAEDetector(lags=lags, random_state=0).fit(X), X) == 0


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({"false_alarms": 0}, {}, "false_alarms must be a share"),
        ({"lags": -1}, {}, "lags must be"),
        ({"lags": "many"}, {}, "lags must be"),
        ({}, {"times": [1, 2]}, "times must hold one value"),
        ({}, {"groups": SplitPlan.given(3)}, "must be of these 50 rows"),
    ],
)
def test_bad_arguments_are_named(options, arguments, message):
    with pytest.raises(ValueError, match=message):
        SDAEDetector(**options).fit(plant(50, 0), **arguments)


def troubled_logbook():
    X = logbook(120, 2)
    X.loc[20:40, "sensor 0"] = 0.25
    X.loc[50:70, "sensor 2"] += 0.7
    X.loc[75:90, "sensor 11"] = np.nan
    X.loc[100, "shift"], X.loc[105, "setpoint"], X.loc[110, "sensor 5"] = "weekend", 2.0, np.nan
    return X


def test_a_saved_detector_scores_alike_without_torch(series, tmp_path):
    X = troubled_logbook()
    series.save(tmp_path / "model")
    X.to_csv(tmp_path / "new.csv", index=False)
    program = (
        "import sys, pandas, lit_models;"
        "print(lit_models.load('model').novelty(pandas.read_csv('new.csv')).tolist());"
        "assert not {'torch', 'sklearn'} & set(sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path)
    np.testing.assert_allclose(json.loads(printed), series.novelty(X), rtol=1e-9)


@pytest.mark.parametrize(
    "change", [{"lags": -1}, {"lags": 0}, {"threshold": 0}, {"activations": []}, {"other": 1}]
)
def test_a_damaged_description_is_refused(series, change, tmp_path):
    series.save(tmp_path)
    description = json.loads((tmp_path / "model.json").read_text(encoding="utf-8"))
    description["novelty"] |= change
    (tmp_path / "model.json").write_text(json.dumps(description), encoding="utf-8")
    with pytest.raises(ValueError, match="damaged"):
        load(tmp_path)


@pytest.mark.parametrize("rows", [1, 5, 120])
def test_onnx_agrees_with_lags(series, rows, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    series.export_onnx(tmp_path / "model.onnx")
    X = troubled_logbook()[:rows]
    feed = {"features": X.drop(columns="shift").to_numpy(np.float32), "text": X[["shift"]].values}
    session = runtime.InferenceSession(tmp_path / "model.onnx")
    prediction, novelty = session.run(["prediction", "novelty"], feed)
    np.testing.assert_allclose(novelty, series.novelty(X), rtol=1e-4)
    np.testing.assert_array_equal(prediction, series.predict(X))


def test_onnx_agrees_on_training_rows(table, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    table.export_onnx(tmp_path / "model.onnx")
    X = plant(1500, 1)[:200]
    session = runtime.InferenceSession(tmp_path / "model.onnx")
    (novelty,) = session.run(["novelty"], {"features": X.astype(np.float32)})
    np.testing.assert_allclose(novelty, table.novelty(X), rtol=1e-4)


def test_scores_rank_as_scikit_learn_expects(table):
    X = np.vstack([plant(100, 6), 3 * plant(100, 7)])
    assert roc_auc_score(np.arange(200) < 100, table.score_samples(X)) > 0.99
    np.testing.assert_array_equal(table.decision_function(X) < 0, table.novelty(X) > 1)
