"""The solves, against float64 references from numpy.linalg."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lit_models.data.plan import SplitPlan
from lit_models.elm import linalg, readout
from lit_models.elm.autoencoder import Autoencoder, draw
from lit_models.elm.folds import Folds
from lit_models.elm.layers import Layer
from lit_models.elm.network import ELMNetwork
from lit_models.elm.readout import fit_readout
from lit_models.elm.settings import LayerSettings, Settings
from scripts.benchmarks import elm_numpy


@pytest.fixture(params=["numpy", "torch"])
def products(request, monkeypatch):
    """The torch products are those that a GPU uses."""
    monkeypatch.setattr(linalg, "_numpy_is_faster", lambda *_: request.param == "numpy")


def table(rows, columns, seed=0, awkward=False):
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % 3
    x = rng.normal(size=(rows, columns)) + y[:, None] * rng.normal(size=columns)
    if awkward:
        x[:, 1], x[:, 2], x[3] = x[:, 0], 7.0, x[0]
    return x, y


def by_svd(h, targets, ridge):
    """Ridge regression that never squares the condition number."""
    u, s, vh = np.linalg.svd(h, full_matrices=False)
    return vh.T @ ((s / (s**2 + ridge))[:, None] * (u.T @ targets))


def scores_by_svd(h, y, ridge, new):
    targets, mean = np.eye(3)[y], h.mean(0)
    return (new - mean) @ by_svd(h - mean, targets - targets.mean(0), ridge) + targets.mean(0)


def regress(h, y, ridge, plan=None, **options):
    same = Layer(torch.eye(h.shape[1]).double(), torch.zeros(1, h.shape[1]).double(), linear=True)
    rng, plan = np.random.default_rng(0), plan or SplitPlan.given(len(y))
    return fit_readout([same], torch.tensor(h), torch.tensor(y), plan, 3, ridge, rng, **options)


@pytest.mark.parametrize("C", [1e-10, 1e-3, 1.0, 1e4, 1e8])
@pytest.mark.parametrize(("rows", "units"), [(60, 4), (60, 25), (20, 50), (5000, 12)])
def test_autoencoder_solves_its_ridge_problem(products, C, rows, units):
    x, _ = table(rows, 8, awkward=True)
    encoder = draw(8, units, False, np.random.default_rng(1))
    beta = Autoencoder(torch.tensor(x), LayerSettings(units, 1 / C, 1.0)).decode(encoder).numpy()
    z = (x - x.mean(0)) / np.sqrt(x.var(0).mean())
    h = elm_numpy.sigmoid(z @ encoder[:-1].numpy() * np.sqrt(3 / 8) + encoder[-1].numpy())
    expected = by_svd(h, z, 1 / C)
    np.testing.assert_allclose(beta, expected, atol=1e-5 * np.abs(expected).max())


def test_an_equal_layer_is_the_best_rotation():
    x, _ = table(80, 6)
    auto = Autoencoder(torch.tensor(x), LayerSettings(6, 1.0, 1.0))
    encoder = draw(6, 6, True, np.random.default_rng(0))
    beta, h = auto.decode(encoder), auto.hidden(encoder)(auto.z).numpy()
    u, _, vh = np.linalg.svd(h.T @ auto.z.numpy())
    np.testing.assert_allclose(beta, u @ vh, atol=1e-10)
    np.testing.assert_allclose(auto.layer(encoder, beta)(auto.z), auto.z @ beta.T, atol=1e-12)


@pytest.mark.parametrize(("inputs", "units"), [(9, 4), (4, 9)])
def test_orthogonal_weights_keep_the_size_of_uniform_ones(inputs, units):
    a = draw(inputs, units, True, np.random.default_rng(0))[:-1].numpy()
    np.testing.assert_allclose(np.linalg.svd(a, compute_uv=False), np.sqrt(9 / 3))


@pytest.mark.parametrize("C", [1e-10, 1e-3, 1.0, 1e4, 1e8])
@pytest.mark.parametrize(("rows", "units"), [(90, 10), (30, 30), (30, 70), (9000, 6)])
def test_output_weights_with_duplicate_and_constant_columns(products, C, rows, units):
    h, y = table(rows, units, awkward=True)
    new, _ = table(20, units, seed=1, awkward=True)
    expected = scores_by_svd(h, y, 1 / C, new)
    found = regress(h, y, 1 / C).layer(torch.tensor(new))
    np.testing.assert_allclose(found, expected, atol=1e-5 * np.ptp(expected, axis=0).max() + 1e-14)


@pytest.mark.parametrize("ridge", [None, 1e-8, 0.5])
@pytest.mark.parametrize("width", [0, 2048])
@pytest.mark.parametrize("units", [5, 40])
@pytest.mark.parametrize("most_copies", [1, 3])
def test_held_out_scores_are_those_of_refitting(monkeypatch, ridge, width, units, most_copies):
    monkeypatch.setattr(readout, "EIGEN_WIDTH", width)
    source = np.repeat(range(24), 1 + np.arange(24) % most_copies)
    h, y = (part[source] for part in table(24, units * most_copies))
    result = regress(h, y, ridge, SplitPlan(source))
    for row in range(len(y)):
        rest = source != source[row]
        expected = scores_by_svd(h[rest], y[rest], result.ridge, h[row])
        expected -= np.eye(3)[y[rest]].mean(0)
        np.testing.assert_allclose(result.scores[row], expected, atol=1e-7)


@pytest.mark.parametrize("ridge", [None, 0.5])
@pytest.mark.parametrize("width", [0, 2048])
@pytest.mark.parametrize("units", [5, 80])
def test_rows_in_time_are_scored_on_the_plans_folds(monkeypatch, ridge, width, units):
    monkeypatch.setattr(readout, "EIGEN_WIDTH", width)
    h, y = table(60, units)
    plan = SplitPlan.given(60, times=np.arange(60))
    result = regress(h, y, ridge, plan)
    expected = [
        scores_by_svd(h[train], y[train], result.ridge, h[held]) - np.eye(3)[y[train]].mean(0)
        for train, held in plan.validation(y)
    ]
    np.testing.assert_allclose(result.scores, np.vstack(expected), atol=1e-7)
    np.testing.assert_allclose(
        result.layer(torch.tensor(h)), scores_by_svd(h, y, result.ridge, h), atol=1e-7
    )


@pytest.mark.parametrize("width", [0, 2048])
def test_the_chosen_ridge_follows_the_noise(monkeypatch, width):
    monkeypatch.setattr(readout, "EIGEN_WIDTH", width)
    rng = np.random.default_rng(0)
    y, noise = np.arange(120) % 3, rng.normal(size=(120, 30))
    faint = np.hstack([noise[:, :2] + 1e-3 * np.eye(3)[y][:, :2], noise[:, :5]])
    assert regress(faint, y, None).ridge < 1e-4
    assert regress(noise, y, None).ridge > 100


def test_mixed_precision_is_close_and_needs_a_large_ridge(monkeypatch):
    monkeypatch.setattr("lit_models.elm.ridge.MIXED_WORK", 0)
    h, y = table(9000, 150, awkward=True)
    errors = {
        ridge: np.abs(
            regress(h, y, ridge).layer(torch.tensor(h)).numpy() - scores_by_svd(h, y, ridge, h)
        ).max()
        for ridge in (1.0, 1e-4)
    }
    assert 1e-9 < errors[1.0] < 1e-3
    assert errors[1e-4] < 1e-9


def test_mixed_precision_needs_no_ridge_where_no_direction_is_faint(products, monkeypatch):
    monkeypatch.setattr("lit_models.elm.ridge.MIXED_WORK", 0)

    def error(h, y, **options):
        found = regress(h, y, None, **options)
        expected = scores_by_svd(h, y, found.ridge, h)
        return np.abs(found.layer(torch.tensor(h)).numpy() - expected).max()

    h, y = table(3000, 40)
    assert 1e-7 < error(h, y) < 1e-4
    assert error(h, y, mixed=False) < 1e-9
    h[:, 1] = h[:, 0] + 1e-3 * h[:, 1]
    assert error(h, y) < 1e-7


def test_the_sample_keeps_rare_classes_and_weighs_them_down():
    y = torch.tensor([0] * 9000 + [1] * 990 + [3] * 10)
    rows, weights = readout.stratified(y, 200, np.random.default_rng(0))
    assert len(rows) < 230
    assert (y[rows] == 3).sum() == 10
    np.testing.assert_allclose(np.bincount(y[rows], weights), [9000, 990, 0, 10])


@given(st.integers(7, 40), st.integers(1, 50), st.integers(2, 6), st.floats(-3, 3), st.booleans())
def test_folds_give_the_scores_of_refitting(rows, units, k, power, timed):
    y, plan = np.arange(rows) % 3, SplitPlan.given(rows, times=np.arange(rows) if timed else None)
    folds = Folds(torch.tensor(y), plan, 3, k, np.random.default_rng(0))
    order = folds.order.numpy()
    assert sorted(order) == list(range(rows))
    h = np.stack([table(rows, units, seed)[0][order] for seed in (0, 1)])
    found, y = folds.scores(torch.tensor(h), 10**power), folds.y.numpy()
    for particle in range(2):
        for held in np.split(np.arange(folds.scored), np.cumsum(folds.sizes)[:-1]):
            train = order < order[held].min() if timed else ~np.isin(np.arange(rows), held)
            expected = scores_by_svd(h[particle, train], y[train], 10**power, h[particle, held])
            np.testing.assert_allclose(found[particle, held], expected, atol=1e-6)


def test_a_factor_raises_the_ridge_only_where_it_must():
    sound = torch.tensor([[2.0, 1.0], [1.0, 2.0]])
    broken = torch.tensor([[1.0, 1.0001], [1.0001, 1.0]])
    lower = linalg.factor(torch.stack([sound, broken]), 0.0)
    np.testing.assert_allclose(lower[0] @ lower[0].T, sound, atol=1e-5)
    np.testing.assert_allclose(lower[1] @ lower[1].T, broken, atol=1e-3)


def test_the_whole_network_is_the_plain_numpy_one(products):
    x, y = table(150, 7)
    settings = {"hidden_sizes": (5, 5, 40), "C": 50.0}
    settings |= {"autoencoder_C": (0.1, 1.0, 10.0), "gain": (0.5, 1.0, 2.0)}
    net = ELMNetwork(7, 3, Settings(**settings))
    net.solve(torch.tensor(x), torch.tensor(y))
    expected = elm_numpy.apply(elm_numpy.ml_elm(x, y, **settings), x)
    np.testing.assert_allclose(net.scores(torch.tensor(x)), expected, atol=1e-8)
