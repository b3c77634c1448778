"""The parts of the global move, against independent references."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from scipy import integrate, optimize, spatial, stats
from sklearn.gaussian_process.kernels import Matern

from psosampler._conditions import Conditions
from psosampler._gaussian import log_expected_improvement, unpack
from psosampler._global_model import GlobalModel
from psosampler._space import Space
from psosampler._values import half_rank, penalised

SPACE = Space(
    {name: FloatDistribution(0, 1) for name in "ab"}
    | {name: CategoricalDistribution("xyz") for name in "cd"}
)
RNG = np.random.default_rng(0)
X, NEW = SPACE.snap(RNG.random((25, 4))), SPACE.snap(RNG.random((6, 4)))
Y = stats.zscore(np.sin(5 * X[:, 0]) + (X[:, 2:] > 0.7).sum(axis=1) + RNG.normal(0, 0.1, 25))


def covariance(logs, x):
    """The kernel of the module's docstring, with the categoricals one-hot."""
    rates, (joint, additive, shared, _) = np.exp(logs[:4]), np.exp(logs[4:])
    hot = np.eye(3)[(3 * x[:, 2:]).astype(int)]
    parts = [x[:, :1], x[:, 1:2], hot[:, 0] / 2**0.5, hot[:, 1] / 2**0.5]
    parts = [part * rate**0.5 for part, rate in zip(parts, rates, strict=True)]
    counts = (hot.sum(axis=1) - 2 / 3) / 2
    total = joint * Matern(nu=2.5)(np.hstack(parts)) + shared * counts @ counts.T + 1
    for part, rate in zip(parts, rates, strict=True):
        total += additive * rate / rates.sum() * Matern(0.5, nu=np.inf)(part)
    return total


@pytest.fixture(scope="module")
def model():
    model = GlobalModel(SPACE, X, Y, None)
    for _ in range(30):
        model = GlobalModel(SPACE, X, Y, model.hyperparameters)
    return model


def test_predictions_are_the_textbook_posterior(model):
    logs = unpack(model.hyperparameters)
    both = covariance(logs, np.concatenate([X, NEW]))
    weights = np.linalg.solve(both[:25, :25] + np.exp(logs[-1]) * np.eye(25), both[:25, 25:])
    mean, deviation = model.predict(NEW)
    np.testing.assert_allclose(mean, Y @ weights, atol=2e-3)
    variance = np.diag(both[25:, 25:] - both[25:, :25] @ weights)
    np.testing.assert_allclose(deviation**2, variance, atol=2e-4)


def test_the_fit_ends_at_the_most_probable_hyperparameters(model):
    def loss(logs):
        noisy = covariance(logs, X) + np.exp(logs[-1]) * np.eye(25)
        prior = model._prior_precision @ (logs - model._prior) ** 2 / 2
        return prior - stats.multivariate_normal.logpdf(Y, cov=noisy)

    logs = unpack(model.hyperparameters)
    assert np.abs(optimize.approx_fprime(logs, loss, 1e-5)).max() < 0.02
    assert logs[0] > logs[1] + 2  # Only the first number matters.


def test_many_idle_parameters_are_let_go_within_twenty_trials():
    space = Space({name: FloatDistribution(0, 1) for name in "abcdefghijkl"})
    x = np.random.default_rng(0).random((20, 12))
    y = stats.zscore((x[:, 0] - 0.8) ** 2 + np.abs(x[:, 1] - 0.2))
    start = None
    for n in range(5, 21):
        start = GlobalModel(space, x[:n], y[:n], start).hyperparameters
    logs = unpack(start)
    assert logs[:2].min() > logs[2:12].max() + 2


def test_a_pending_point_removes_doubt_and_leaves_the_mean(model):
    mean, deviation = model.predict(NEW)
    mean_after, deviation_after = model.believing(NEW[:1]).predict(NEW)
    np.testing.assert_allclose(mean_after, mean, atol=1e-3)
    assert deviation_after[0] < 0.9 * deviation[0]


@pytest.mark.parametrize("gain", [-20, -3, 0, 2, 20])
def test_expected_improvement_is_its_integral(gain):
    def integrand(improvement):
        return improvement * stats.norm.pdf(improvement, gain, 2)

    expected = integrate.quad(integrand, 0, 60, epsabs=0)[0]
    assert log_expected_improvement(np.array(gain), np.array(2.0)) == pytest.approx(
        np.log(expected)
    )


@given(st.lists(st.tuples(st.integers(0, 20), st.integers(0, 2)), min_size=1))
def test_warping_keeps_the_order_and_ignores_how_bad_the_worst_is(outcomes):
    values, violations = np.array(outcomes, float).T
    warped = half_rank(values, violations)
    order = stats.rankdata(np.where(violations > 0, 100 * violations, values))
    np.testing.assert_array_equal(stats.rankdata(warped), order)
    values, feasible = np.concatenate([values, [-2, -1, 30]]), np.zeros(len(values) + 3)
    diverged = np.where(values == 30, 1e50, values)
    np.testing.assert_array_equal(half_rank(diverged, feasible), half_rank(values, feasible))


@pytest.mark.parametrize(
    ("values", "n_penalties"),
    [
        ([3, 1, 2, 1e9], 1),
        ([3, 1, 2, 1e6, 1e9, 2e9], 3),
        ([0.03, 0.05, 0.04, 1, 1], 2),
        ([-1.7e308, -1.6e308, -1.5e308, 1.7e308, 1.7e308], 2),
        ([0.03, 0.05, 0.04, 1], 0),
        ([1, 2, 3, 4, 4], 0),
        ([1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6], 0),
        ([1e-60, 1e-50, 1e-40, 1e-30, 1e-20, 1e-10, 0.1, 1], 0),
        ([*range(1, 11), 3e-9, 2e-9, 1e-9], 0),  # The search has found a minimum.
    ],
)
def test_what_counts_as_a_penalty(values, n_penalties):
    column = np.array(values, float)[:, None]
    found = penalised(column, column)
    assert found.tolist() == [False] * (len(values) - n_penalties) + [True] * n_penalties


def test_the_end_of_a_front_is_no_penalty():
    sizes, errors = [1e3, 1e4, 1e5, 1e6, 1e6], [0.4, 0.3, 0.2, 0.1, 0.11]
    values = np.column_stack([sizes, errors])
    assert not penalised(values, values).any()


def test_nested_conditions_are_learned():
    number = FloatDistribution(0, 1)
    kind, depth = CategoricalDistribution("abc"), IntDistribution(1, 3)
    space = Space({"a_third": number, "depth": depth, "gone": number, "kind": kind, "x": number})

    def absent(x):
        shallow, flat = x[:, 1] < 0.7, x[:, 3] > 0.4
        return np.column_stack([shallow | flat, flat, x[:, 2] >= 0, x[:, 3] < 0, x[:, 4] < 0])

    seen, new = space.snap(np.random.default_rng(0).random((2, 60, 5)))
    conditions = Conditions(space, np.where(absent(seen), np.nan, seen))
    np.testing.assert_array_equal(conditions.absent(new), absent(new))


def branches(n_trials):
    """A choice, a number that only its first branch has, and one that only its second has."""
    number = FloatDistribution(0, 1)
    space = Space({"kind": CategoricalDistribution("xy"), "x": number, "y": number})
    x = space.snap(np.random.default_rng(0).random((n_trials, 3)))
    x[x[:, 0] > 0.5, 1] = x[x[:, 0] < 0.5, 2] = np.nan
    return space, x


def test_a_parameter_that_is_switched_off_lies_beside_its_range():
    space, x = branches(12)
    model = GlobalModel(space, x, stats.zscore(np.nansum(x, axis=1)), None)
    in_plane = [(0.5, 1) if np.isnan(value) else (value, 0) for value in x[:, 1]]
    expected = spatial.distance.cdist(in_plane, in_plane, "sqeuclidean")
    np.testing.assert_allclose(model._squares(x, x)[1], expected.ravel(), atol=1e-6)


def test_length_scales_grow_only_with_the_parameters_that_a_trial_has():
    space, x = branches(12)
    y = stats.zscore(np.nansum(x, axis=1))
    one_branch = Space({name: space.distributions[name] for name in ("kind", "x")})
    alone = GlobalModel(one_branch, np.nan_to_num(x[:, :2]), y, None)
    np.testing.assert_allclose(GlobalModel(space, x, y, None)._prior[:2], alone._prior[:2])
