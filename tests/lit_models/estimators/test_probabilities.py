"""True probabilities, decisions that serve a score or a cost, and refitting."""

import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, log_loss

from lit_models import (
    MLELMClassifier,
    PSOMLELMClassifier,
    PSOSDAEClassifier,
    PSOSDAERegressor,
    SDAEClassifier,
    SDAERegressor,
    TunedMLELMClassifier,
    load,
)

pytestmark = pytest.mark.usefixtures("short_training")
TINY = {"n_trials": 1, "cv": 3, "ensemble": 1, "n_jobs": 1, "random_state": 0}
TINY["space"] = {"scaling": "standard"}  # one trial cannot find out that the plant is smooth
CLASSIFIERS = [
    SDAEClassifier(random_state=0),
    PSOSDAEClassifier(**TINY),
    MLELMClassifier((8, 40), random_state=0),
    PSOMLELMClassifier((8, 20), n_particles=2, n_iterations=1, final_iterations=0, random_state=0),
    TunedMLELMClassifier(**TINY | {"space": {"n1": 8, "n2": 40}}),
]


def plant(rows, seed, share=0.04):
    rng = np.random.default_rng(seed)
    faulty = rng.permutation(rows) < share * rows
    return rng.normal(size=(rows, 3)) + 1.2 * faulty[:, None], np.where(faulty, "worn", "ok")


X, Y = plant(1500, 0)
X_TEST, Y_TEST = plant(10_000, 1)
# Of the true probabilities, which follow from `plant` by Bayes' rule.
BEST_LOG_LOSS = log_loss(Y_TEST, expit(1.2 * (X_TEST - 0.6).sum(axis=1) + logit(0.04)))


def cost(predicted):
    return np.sum((predicted != Y_TEST) * np.where(predicted == "ok", 20, 1))


@pytest.mark.parametrize(
    ("model", "balanced"),
    [
        (PSOSDAEClassifier(**TINY), 0.6),
        (PSOSDAEClassifier(**TINY | {"ensemble": 2}, scoring="f1_macro"), 0.65),
        (PSOSDAEClassifier(**TINY | {"ensemble": 3, "n_trials": 2}, class_weight="balanced"), 0.8),
        (PSOSDAEClassifier(**TINY, scoring="balanced_accuracy"), 0.8),
        (SDAEClassifier(class_weight={"worn": 30}, random_state=0), 0.8),
        (clone(CLASSIFIERS[-1]).set_params(scoring="balanced_accuracy"), 0.75),
    ],
)
def test_probabilities_sum_to_the_count_while_the_decision_serves_the_score(model, balanced):
    proba = model.fit(X, Y).predict_proba(X_TEST)
    assert proba[:, 1].sum() == pytest.approx(400, rel=0.12)
    assert log_loss(Y_TEST, proba) < 1.3 * BEST_LOG_LOSS
    assert balanced_accuracy_score(Y_TEST, model.predict(X_TEST)) > balanced


@pytest.mark.parametrize("model", CLASSIFIERS[:3])
@pytest.mark.parametrize("faults", ["early", "late", "in two groups"])
def test_the_count_holds_though_the_fault_rate_differs_between_stretches(model, faults):
    rng, place = np.random.default_rng(1), np.arange(3000)
    faulty = rng.random(3000) < np.where(place < 900, 0.16, 0.015)
    x, new = (rng.normal(size=(len(f), 3)) + 1.2 * f[:, None] for f in (faulty, np.tile(faulty, 5)))
    order = {"early": {"times": place}, "late": {"times": -place}}
    fitted = clone(model).set_params(false_alarms=None)
    fitted.fit(x, faulty, **order.get(faults, {"groups": place // 450}))
    assert fitted.predict_proba(new)[:, 1].sum() == pytest.approx(5 * faulty.sum(), rel=0.1)


def test_faults_that_were_collected_on_purpose_can_be_weighted_down():
    x, y = plant(3000, 2, share=0.5)
    weights = np.where(y == "worn", 0.04 / 0.96, 1)
    # Logistic regression is the true model here, and shares the luck of these rows.
    ours, reference = (
        model.fit(x, y, sample_weight=weights).predict_proba(X_TEST)[:, 1].sum()
        for model in (SDAEClassifier(random_state=0, false_alarms=None), LogisticRegression(C=1e4))
    )
    assert ours == pytest.approx(reference, rel=0.05)


@pytest.mark.parametrize("model", CLASSIFIERS)
def test_a_miss_cost_moves_the_decision_alone(model, tmp_path):
    usual = clone(model).fit(X, Y)
    clone(model).set_params(miss_cost=20, false_alarms=0.2).fit(X, Y).save(tmp_path)
    cautious, proba = load(tmp_path), usual.predict_proba(X_TEST)
    np.testing.assert_array_equal(cautious.predict_proba(X_TEST), proba)
    np.testing.assert_array_equal(cautious.predict(X_TEST) == "worn", proba[:, 1] > 1 / 21)
    assert cost(cautious.predict(X_TEST)) < 0.8 * cost(usual.predict(X_TEST))
    assert usual.model_.task.decision.healthy == 0
    assert np.mean(usual.novelty(X_TEST) > 1) < 0.05 < np.mean(cautious.novelty(X_TEST) > 1)


@pytest.mark.parametrize("model", [*CLASSIFIERS, SDAERegressor(), PSOSDAERegressor()])
def test_bad_costs_and_shares_are_refused_before_any_training(model, monkeypatch):
    monkeypatch.setattr("lit_models.training.fit", lambda *_, **__: pytest.fail("It trained."))
    wrong = [({"false_alarms": value}, "false_alarms") for value in (0, 1, "1%", np.nan)]
    if "miss_cost" in model.get_params():
        wrong += [({"miss_cost": value}, "miss cost") for value in (0, np.inf, "20", None)]
        wrong += [({"healthy": "3"}, "none of the classes"), ({"miss_cost": 5}, "Which class")]
    for params, message in wrong:
        with pytest.raises(ValueError, match=message):
            clone(model).set_params(**params).fit(X[:30], np.arange(30) % 3)


def test_without_folds_a_network_is_left_as_trained_and_may_have_no_novelty():
    quick = SDAEClassifier(calibrate=False, false_alarms=None, class_weight="balanced")
    proba = quick.set_params(random_state=0).fit(X, Y).predict_proba(X_TEST)
    assert proba[:, 1].sum() > 2 * 400
    np.testing.assert_array_equal(quick.predict(X_TEST), quick.classes_[proba.argmax(axis=1)])
    with pytest.raises(ValueError, match="novelty"):
        quick.novelty(X_TEST)


def test_groups_keep_a_network_that_remembers_them_from_being_sure():
    rng, unit = np.random.default_rng(0), np.random.default_rng(1).permutation(400) // 10
    x, new = (
        rng.normal(size=(40, 20))[unit] + rng.normal(0, 0.01, (400, 20)),
        rng.normal(size=(99, 20)),
    )
    fits = [SDAEClassifier(random_state=0).fit(x, unit % 2, groups=g) for g in (None, unit)]
    sure, unsure = (model.predict_proba(new).max(axis=1).mean() for model in fits)
    assert unsure < 0.7 < 0.85 < sure


@pytest.mark.parametrize("model", CLASSIFIERS[:3:2])
def test_rows_of_one_time_can_still_be_fitted(model):
    fitted = clone(model).fit(X[:300], Y[:300], times=np.zeros(300))
    assert fitted.score(X_TEST, Y_TEST) > 0.9


def test_the_reference_recipe_decides_as_its_weighted_network_does(monkeypatch):
    monkeypatch.setattr("lit_models.sdae.reference._EPOCHS", 60)
    model = PSOSDAEClassifier(**TINY, recipe="reference", class_weight={"worn": 24}).fit(X, Y)
    proba = model.predict_proba(X_TEST)
    np.testing.assert_array_equal(model.predict(X_TEST) == "worn", 24 * proba[:, 1] > proba[:, 0])
    assert proba[:, 1].sum() == pytest.approx(400, rel=0.3)


def test_a_study_goes_on_with_other_costs(tmp_path):
    model = PSOSDAEClassifier(**TINY, storage=tmp_path / "study.db").fit(X[:300], Y[:300])
    first = model.study_.trials[0]
    model.set_params(n_trials=2, miss_cost=9, healthy="worn", false_alarms=0.1)
    trials = model.fit(X[:300], Y[:300]).study_.trials
    assert len(trials) == 2 and trials[0].datetime_start == first.datetime_start


@pytest.mark.parametrize("search", CLASSIFIERS[1::3])
def test_refitting_learns_a_new_class_and_leaves_the_search_alone(search):
    search = clone(search).set_params(ensemble=2, miss_cost=3).fit(X[:400], Y[:400])
    before = search.predict_proba(X_TEST)
    more, labels = np.r_[X, X[:60] - 7], np.r_[Y, ["cracked"] * 60]
    model = search.refit(more, labels)
    assert model.classes_.tolist() == ["cracked", "ok", "worn"] and model.task.decision.healthy == 1
    assert np.mean(model.predict(X_TEST[:99] - 7) == "cracked") > 0.9
    assert model.predict_proba(X_TEST)[:, 2].sum() == pytest.approx(400, rel=0.15)
    assert np.median(model.novelty(X_TEST - 7)) < 1 < np.median(search.novelty(X_TEST - 7))
    assert search.classes_.tolist() == ["ok", "worn"] and not search.refit_hurried_
    np.testing.assert_array_equal(search.predict_proba(X_TEST), before)
    stored = clone(search).refit(more, labels, positions=search.ensemble_params_)
    np.testing.assert_array_equal(stored.predict_proba(X_TEST), model.predict_proba(X_TEST))


def test_refitting_a_quantity_gives_it_the_new_rows_interval():
    noise = np.random.default_rng(2).normal(size=11_500)
    search = PSOSDAERegressor(**TINY).fit(X[:200], X[:200, 0])
    low, high = search.refit(X, X[:, 0] + noise[:1500]).predict_interval(X_TEST).T
    truth = X_TEST[:, 0] + noise[1500:]
    assert np.mean((low < truth) & (truth < high)) == pytest.approx(0.9, abs=0.04)
    search.refit(X, X[:, 0], timeout=1e-3)
    assert search.refit_hurried_


@pytest.mark.parametrize("seed", [1, 13])
def test_a_network_that_has_learned_noise_claims_little_skill(seed):
    rng = np.random.default_rng(seed)
    x, y, fresh = rng.normal(size=(100, 50)), rng.integers(2, size=100), rng.normal(size=(2000, 50))
    probabilities = SDAEClassifier(random_state=0, false_alarms=None).fit(x, y).predict_proba(fresh)
    assert -np.log(probabilities).mean() < 0.78  # a coin has 0.69
