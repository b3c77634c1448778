"""Linear networks on Gaussian classes, whose true probabilities are known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from lit_models.data.plan import SplitPlan
from lit_models.data.scaling import Scaler
from lit_models.model import Dense, Network
from lit_models.model.network import mean_output
from lit_models.tasks import Classes
from lit_models.tuning import calibration
from lit_models.tuning.problem import Problem


def table(counts, distance=2.0, seed=0, folds=None, weights=None):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    x = rng.normal(size=(len(y), len(counts))) + distance * np.eye(len(counts))[y]
    plan, task = SplitPlan.given(len(y)), Classes(np.arange(len(counts)))
    folds = folds(y) if folds else plan.folds(y, 3)
    return Problem(x, y, task, len(counts), plan, folds, 0, weights=weights and weights(y))


def network(problem, slope, offsets=0.0):
    """Its logits are `slope` times the row, plus `offsets`."""
    scaler, eye = (
        Scaler.fit(problem.matrix, problem.measurements, "standard"),
        np.eye(problem.measurements),
    )
    origin = scaler.transform(0 * eye[:1], np.float64)[0]
    weight = slope * np.linalg.inv(scaler.transform(eye, np.float64) - origin)
    return Network(scaler, [Dense(weight, offsets - origin @ weight, "linear")])


def calibrated(problem, final, on_folds):
    by_fold = [on_folds] * len(problem.folds) if on_folds else []
    networks = calibration.calibrated(problem, final, by_fold)
    return mean_output(networks, Classes.output, problem.matrix)


def test_it_agrees_with_logistic_regression_on_the_logits():
    problem = table([5700, 300])
    overconfident = [network(problem, 5.0)]
    logits = np.diff(problem.matrix)
    reference = LogisticRegression(C=1e6).fit(logits, problem.y).predict_proba(logits)
    np.testing.assert_allclose(
        calibrated(problem, overconfident, overconfident), reference, atol=0.02
    )


@given(st.integers(0, 10**6), st.integers(2, 5), st.integers(1, 3), st.booleans())
def test_sums_are_counts_though_the_final_networks_have_other_offsets(seed, classes, size, folds):
    rng = np.random.default_rng(seed)
    problem = table([2000, *rng.integers(60, 400, classes - 1)], 1.5, seed)
    final, on_folds = (
        [network(problem, 2.0, rng.uniform(-1, 1, classes)) for _ in range(size)] for _ in "ab"
    )
    proba = calibrated(problem, final, on_folds if folds else [])
    np.testing.assert_allclose(proba.sum(axis=0), np.bincount(problem.y), rtol=0.1)


def few_healthy_held_out(y):
    held = (np.arange(len(y)) >= len(y) // 2) & ((y > 0) | (np.arange(len(y)) % 3 == 0))
    return [(np.flatnonzero(~held), np.flatnonzero(held))]


def last_class_never_held_out(y):
    held = (np.arange(len(y)) % 3 == 0) & (y < 2)
    return [(np.flatnonzero(~held), np.flatnonzero(held))]


def last_class_never_trained(y):
    held = (np.arange(len(y)) % 3 == 0) | (y == 2)
    return [(np.flatnonzero(~held), np.flatnonzero(held))]


@pytest.mark.parametrize(
    "folds", [few_healthy_held_out, last_class_never_held_out, last_class_never_trained]
)
def test_the_shares_are_the_tables_and_not_the_folds(folds):
    problem = table([6000, 300, 200], folds=folds)
    networks = [network(problem, 2.0, np.log([6000, 300, 200]) + np.array([0, 1, 0]))]
    sums = calibrated(problem, networks, networks).sum(axis=0)
    np.testing.assert_allclose(sums, [6000, 300, 200], rtol=0.12)


def test_weighted_rows_count_by_their_weight():
    problem = table([1000, 1000], weights=lambda y: np.where(y, 0.1, 1.0))
    networks = [network(problem, 2.0)]
    sums = problem.weights @ calibrated(problem, networks, networks)
    np.testing.assert_allclose(sums, [1000, 100], rtol=0.03)


def test_a_sample_of_a_large_table_keeps_its_rare_class(monkeypatch):
    monkeypatch.setattr(calibration, "_MOST_ROWS", 4000)
    problem = table([40_000, 200])
    networks = [network(problem, 3.0)]
    assert calibrated(problem, networks, networks)[:, 1].sum() == pytest.approx(200, rel=0.1)


def test_separated_classes_do_not_become_certain():
    problem = table([30, 30, 3], distance=30)
    networks = [network(problem, 0.1)]
    proba = calibrated(problem, networks, networks)
    assert (proba.argmax(axis=1) == problem.y).all()
    assert 0.95 < np.median(proba.max(axis=1)) < 0.999


def test_one_wild_reading_does_not_flatten_the_rest():
    problem = table([500, 500])
    networks = [network(problem, 2.0)]
    before = calibrated(problem, networks, networks)
    problem.matrix[0, 1 - problem.y[0]] = 1e6
    np.testing.assert_allclose(calibrated(problem, networks, networks)[1:], before[1:], atol=0.02)


def test_rows_that_trained_a_fold_set_no_slope():
    problem = table([10, 10], distance=9, folds=lambda y: [(np.arange(20), np.arange(20))])
    (before,) = networks = [network(problem, 0.1)]
    (after,) = calibration.calibrated(problem, networks, [networks])
    np.testing.assert_array_equal(after.layers[0].weight, before.layers[0].weight)
