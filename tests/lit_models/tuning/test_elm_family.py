import itertools

import numpy as np
import pytest
from sklearn.datasets import load_wine, make_classification

from lit_models.data.plan import SplitPlan
from lit_models.elm import family as elm
from lit_models.elm.family import ELMFamily
from lit_models.estimators.elm import TunedMLELMClassifier
from lit_models.model.network import forward
from lit_models.tasks import Classes
from lit_models.tuning.problem import Fit, Problem

X, Y = make_classification(3000, n_informative=4, class_sep=2, random_state=0)
PROBLEM = Problem(
    X,
    Y,
    Classes(np.unique(Y)),
    20,
    SplitPlan.given(len(Y)),
    [(np.arange(2000), np.arange(2000, 3000))],
    seed=0,
)
PARAMS = {"scaling": "standard", "n1": 30, "n2": 40, "gain": 1.0}


def logits(fit, family=None, clock=lambda: 0.0):
    layers = (family or ELMFamily()).train(PROBLEM, [fit], "cpu", clock)[0]
    return forward(layers, PROBLEM.scaled(0, "standard").held)


def test_a_search_tunes_widths_and_ridges_and_can_be_continued(tmp_path):
    x, y = load_wine(return_X_y=True)
    space = {"n2": (20, 40), "n3": (50, 80), "C": (0.1, 10.0)}
    options = {"cv": 2, "ensemble": 2, "n_jobs": 1, "storage": tmp_path / "study.db"}
    model = TunedMLELMClassifier(n_trials=4, space=space, **options).fit(x[::2], y[::2])
    model.set_params(n_trials=6).fit(x[::2], y[::2])
    assert len(model.study_.trials) == 6
    assert set(model.best_params_) == {"scaling", "n1", "n2", "n3", "gain", "autoencoder_C", "C"}
    assert model.transform(x).shape[1] == model.ensemble_params_[0]["n3"]
    assert model.score(x[1::2], y[1::2]) > 0.93


def test_a_fit_is_repeatable_and_each_setting_counts():
    usual = logits(Fit(PARAMS, 0))
    np.testing.assert_array_equal(logits(Fit(PARAMS, 0)), usual)
    changed = [Fit(PARAMS | {name: 3.0}, 0) for name in ("gain", "autoencoder_C", "C")]
    for fit in (*changed, Fit(PARAMS, 0, repeat=1), Fit(PARAMS, 0, effort=0.2)):
        other = logits(fit)
        assert not np.allclose(other, usual)
        assert np.mean(other.argmax(1) == Y[2000:]) > 0.8


def test_a_final_network_sees_all_rows_unless_time_is_short(monkeypatch):
    monkeypatch.setattr(elm, "_PILOT_ROWS", 200)
    family, fit = ELMFamily(trial_rows=500), Fit(PARAMS, None)
    whole = logits(fit)
    ticks = itertools.count(1)
    np.testing.assert_array_equal(logits(fit, family, lambda: 1e-9 * next(ticks)), whole)
    hurried = logits(fit, family, lambda: 2.0)
    assert not np.allclose(hurried, whole)
    assert np.mean(hurried.argmax(1) == Y[2000:]) > 0.8


def test_work_can_be_called_off_midway():
    calls = itertools.count()
    with pytest.raises(ZeroDivisionError):
        logits(Fit(PARAMS, 0), clock=lambda: 0 / (2 - next(calls)))
