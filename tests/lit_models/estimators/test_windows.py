"""The choice of a family, and the transformer."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import StratifiedGroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline

from lit_models import SplitPlan, WindowFeatures, cut_windows
from lit_models.estimators.windows import choose_family, sample_windows
from lit_models.signals.windowing import Windowing

LENGTH, WINDOWS = 512, 60
TIME = np.arange(LENGTH * WINDOWS)


def colour(fault, noise):
    return lfilter([1], [1, -0.5 * fault], noise)


def gain(fault, noise):
    return noise * (1 + fault)


def weak_tone(fault, noise):
    signal = noise + 0.7 * fault * np.sin(TIME)
    return signal / signal.std()


def impacts(fault, noise):
    return noise * (1 + 3 * (TIME % (50, 80)[fault] < (5, 8)[fault]))


def slow_tone(fault, noise):
    return np.sin(2 * np.pi * TIME * (2 + fault) / LENGTH) + noise


def mean(fault, noise):
    return noise + fault


def phase(fault, noise):
    return np.column_stack([noise, np.roll(noise, 2 * fault - 1) + np.roll(noise, 5000)])


def recorded(kind):
    rng = np.random.default_rng(0)
    signals = [kind(fault, rng.normal(size=len(TIME))) for fault in (0, 1)]
    return cut_windows(signals, ["healthy", "fault"], length=LENGTH, parts=4)


@pytest.mark.parametrize(
    ("kind", "family"),
    [
        (colour, "shape"),
        (weak_tone, "tones"),
        (gain, "bands"),
        (impacts, "impacts"),
        (slow_tone, "octaves"),
        (mean, "statistics"),
        (phase, "all"),
    ],
)
def test_each_kind_of_fault_finds_its_family(kind, family):
    X, y, _ = recorded(kind)
    fitted = WindowFeatures().fit(X, y)
    assert fitted.family_ == family, fitted.reason_
    assert f"family {family!r}" in fitted.reason_


def test_a_quantity_finds_its_family():
    rng = np.random.default_rng(0)
    wear = rng.uniform(1, 2, 200)
    X = rng.normal(size=(200, 64)) + 5 * wear[:, None]
    fitted = WindowFeatures().fit(X, wear)
    assert fitted.family_ == "statistics" and "mean error" in fitted.reason_


def tables():
    """The first family is perfect, but by another cue at each load."""
    rng = np.random.default_rng(0)
    y, load = np.arange(400) % 2, np.arange(400) // 200
    fickle = np.column_stack([y * (load == 0), y * (load == 1)]) * 10 + rng.normal(size=(400, 2))
    steady = 3 * y[:, None] + rng.normal(size=(400, 1))
    return {"shape": pd.DataFrame(fickle), "bands": pd.DataFrame(steady)}, y, load


def test_families_are_judged_across_conditions():
    features, y, load = tables()
    plan = SplitPlan.given(len(y))
    assert choose_family(features, y, plan, None, "classes", 0)[0] == "shape"
    conditions = pd.DataFrame({"site": "north", "load": load})
    name, sentence = choose_family(features, y, plan, conditions, "classes", 0)
    assert name == "bands" and "values of 'load' that" in sentence


def test_a_condition_that_goes_with_the_class_is_not_held_out():
    features, y, _ = tables()
    conditions = pd.DataFrame({"size": y})
    name, sentence = choose_family(features, y, SplitPlan.given(len(y)), conditions, "classes", 0)
    assert name == "shape" and "held-out training windows" in sentence


def test_a_few_windows_or_dead_channels_still_give_a_family():
    X, y, _ = recorded(colour)
    assert "too few windows" in WindowFeatures().fit(X[[0, -1]], y[[0, -1]]).reason_
    for value in 0.0, np.nan:
        assert WindowFeatures().fit(np.full_like(X, value), y).family_ == "shape"


def test_a_sample_is_bounded_and_keeps_a_rare_class():
    y = np.arange(100_000) < 10
    rows = sample_windows(y, "classes", 30_000, seed=0)
    assert len(rows) == 100 and y[rows].sum() == 10 and (np.diff(rows) > 0).all()


def test_the_transformer_gives_a_models_features():
    signal = np.random.default_rng(0).integers(-30_000, 30_000, (1000, 2), np.int16)
    windowing = Windowing(("x", "y"), 100, "all", 50.0)
    expected = windowing.features(signal, windowing.starts(1000))
    X = cut_windows([signal], length=100).X
    transformer = WindowFeatures("all", rate=50, channels=["x", "y"]).set_output(transform="pandas")
    pd.testing.assert_frame_equal(transformer.fit_transform(X), expected)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(transformer)).transform(X), expected)
    with pytest.raises(NotFittedError):
        clone(transformer).transform(X)


def test_one_channel_may_be_a_table_and_no_labels_give_the_usual_family():
    X = recorded(colour).X
    flat = WindowFeatures().fit(pd.DataFrame(X[..., 0]))
    assert flat.family_ == "bands"
    np.testing.assert_array_equal(flat.transform(X[..., 0]), WindowFeatures().fit_transform(X))


def test_a_pipeline_learns_faults_and_nothing_from_random_classes():
    pipeline = make_pipeline(WindowFeatures(), LinearDiscriminantAnalysis("lsqr", 0.1))
    folds = StratifiedGroupKFold(2)
    X, y, groups = recorded(colour)
    assert cross_val_score(pipeline, X, y, groups=groups, cv=folds).min() > 0.95
    rng = np.random.default_rng(0)
    signals = [colour(rng.uniform(-1.8, 1.8), rng.normal(size=256)) for _ in range(150)]
    X, y, groups = cut_windows(signals, np.arange(150) % 2, length=64, step=32)
    score = cross_val_score(pipeline, X, y, groups=groups, cv=folds).mean()
    assert score == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(
    ("settings", "fitted", "given", "reason"),
    [
        ({"family": "wavelets"}, (5, 8), None, "unknown family, 'wavelets'. Choose from shape"),
        ({"channels": ["a"]}, (5, 8, 2), None, "list of 2 names"),
        ({"rate": 0}, (5, 8), None, "rate of 0"),
        ({}, (5, 2, 100), None, r"\(windows, length, channels\).*at least 4"),
        ({}, (5, 8, 2, 2), None, r"\(windows, length, channels\)"),
        ({}, (5, 8, 2), (5, 8, 3), "3 channels"),
        ({}, (5, 8, 2), (5, 9, 2), "9 features"),
    ],
)
def test_bad_input_is_named(settings, fitted, given, reason):
    with pytest.raises(ValueError, match=reason):
        WindowFeatures(**settings).fit(np.ones(fitted)).transform(np.ones(given))
