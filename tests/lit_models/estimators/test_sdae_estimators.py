import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from lit_models import PSOSDAEClassifier, PSOSDAERegressor, SDAEClassifier, SDAERegressor
from lit_models.data.scaling import Scaler

pytestmark = pytest.mark.usefixtures("short_training")
TINY = {"n_trials": 2, "cv": 2, "ensemble": 1, "n_jobs": 1, "random_state": 0}


@parametrize_with_checks(
    [SDAEClassifier(), PSOSDAEClassifier(**TINY), SDAERegressor(), PSOSDAERegressor(**TINY)]
)
def test_the_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", [SDAEClassifier(random_state=0), PSOSDAEClassifier(**TINY)])
def test_text_gaps_and_pipelines(model, messy, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    assert cross_val_score(model, *messy, cv=2).mean() > 0.9
    assert (
        cross_val_score(
            make_pipeline(StandardScaler(), model), *load_wine(return_X_y=True), cv=2
        ).mean()
        > 0.85
    )
    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("names", [[True, False], [-7, 3], [2.0, 5.0], ["b", "1"]])
def test_labels_come_back_as_they_went_in(names):
    x = np.linspace(-1, 1, 60)[:, None]
    y = np.where(x[:, 0] > 0, *names)
    predicted = SDAEClassifier(random_state=0).fit(x, y).predict([[0.9], [-0.9]])
    assert predicted.tolist() == names and predicted.dtype == y.dtype


def test_scaling_never_sees_a_folds_held_out_rows(monkeypatch):
    seen, fit = [], Scaler.fit
    monkeypatch.setattr(Scaler, "fit", lambda x, *rest: seen.append(set(x[:, 0])) or fit(x, *rest))
    rows = np.arange(40)
    cv = [(rows[:20], rows[20:]), (rows[20:], rows[:20])]
    model = PSOSDAEClassifier(**TINY | {"cv": cv, "n_trials": 1}, false_alarms=None)
    model.fit(rows[:, None], rows % 2)
    assert seen == [set(range(20)), set(range(20, 40)), set(range(40))]


def test_groups_expose_a_model_that_only_remembers_them():
    rng, unit = np.random.default_rng(0), np.arange(300) // 10
    x, y = rng.normal(size=(30, 20))[unit] + rng.normal(0, 0.01, (300, 20)), unit % 2
    model, order = PSOSDAEClassifier(**TINY, scoring="accuracy"), rng.permutation(300)
    assert model.fit(x[order], y[order]).study_.best_value > 0.95
    assert model.fit(x[order], y[order], groups=unit[order]).study_.best_value < 0.75
    # In the order of their recording, the rows show the groups themselves.
    assert model.fit(x, y).study_.best_value < 0.75


def test_class_weights_lift_a_rare_class():
    rng = np.random.default_rng(0)
    y = (np.arange(1000) < 20).astype(int)
    x = rng.normal(1.5 * y)[:, None]
    recall = [
        SDAEClassifier(class_weight=w, random_state=0).fit(x, y).predict(x[:20]).mean()
        for w in (None, "balanced")
    ]
    assert recall[0] < 0.3 and recall[1] > 0.6


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SDAEClassifier(lr=1e30), "diverged"),
        (SDAEClassifier(batch_size=0), "batch_size"),
        (SDAEClassifier(scaling="log"), "scaling must be"),
        (PSOSDAEClassifier(scoring="auc"), "scoring"),
        (PSOSDAEClassifier(n_trials=0), "n_trials"),
        (PSOSDAEClassifier(recipe="best"), "recipe"),
        (PSOSDAEClassifier(space={"dropout": (1.0, 2.0)}, n_jobs=1), "dropout"),
    ],
)
def test_bad_settings_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*load_wine(return_X_y=True))


def test_an_ensemble_eases_the_regularisation_that_the_user_left_open():
    X, y = load_wine(return_X_y=True)
    options = TINY | {"cv": 3, "space": {"dropout": 0.2}}
    single = PSOSDAEClassifier(**options).fit(X, y)
    assert single.ensemble_params_ == [single.best_params_]
    pair = PSOSDAEClassifier(**options | {"ensemble": 2}).fit(X, y)
    factor, final = (2 / 3) ** 0.5, pair.ensemble_params_[0]
    (best,) = (t.params for t in pair.study_.trials if t.params["noise"] == final["noise"])
    eased = {name: factor * best[name] for name in ("finetune_noise", "weight_decay", "mixup")}
    assert {name: final[name] for name in eased} == pytest.approx(eased, rel=0.01)
    assert final["dropout"] == 0.2
