"""Known rows pass as often as promised, and unknown ones do not."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

from lit_models.tasks import Classes, Quantity


def blobs(rows, columns=8, classes=3, seed=0):
    """Sensors near 100, with a spread of 5 within each class."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(rows) % classes
    centres = np.random.default_rng(99).normal(size=(classes, columns))
    return 100 + 5 * (rng.normal(size=(rows, columns)) + centres[y]), y


def unknown(model, X):
    return (model.novelty(X) > 1).mean()


def test_a_class_left_out_is_found_better_than_by_nearest_neighbours(fit_novelty):
    X, y = load_digits(return_X_y=True)
    trains = np.random.default_rng(0).random(len(y)) < 0.5
    gains = []
    for left_out in (1, 3, 8):
        train = trains & (y != left_out)
        scaled = StandardScaler().fit(X[train]).transform(X)
        peer = NearestNeighbors(n_neighbors=3).fit(scaled[train]).kneighbors(scaled[~trains])[0]
        ours = fit_novelty(X[train], y[train]).novelty(X[~trains])
        truth = y[~trains] == left_out
        gains.append(roc_auc_score(truth, ours) - roc_auc_score(truth, peer.mean(axis=1)))
    assert np.mean(gains) > 0.02


@pytest.mark.parametrize("kind", [Classes, Quantity])
@pytest.mark.parametrize(
    ("rows", "false_alarms", "fits"), [(60, 0.01, 15), (1500, 0.01, 2), (1500, 0.1, 1)]
)
def test_known_rows_are_called_unknown_as_often_as_asked(
    rows, false_alarms, fits, kind, fit_novelty
):
    fresh, _ = blobs(4000, seed=100)
    models = [fit_novelty(*blobs(rows, seed=seed), kind, false_alarms) for seed in range(fits)]
    assert 0.4 < np.mean([unknown(model, fresh) for model in models]) / false_alarms < 2


def test_copies_do_not_lower_the_threshold(fit_novelty):
    X, y = blobs(300)
    model = fit_novelty(np.tile(X, (4, 1)), np.tile(y, 4))
    assert unknown(model, blobs(3000, seed=1)[0]) < 0.025


def test_the_threshold_allows_for_new_groups(fit_novelty):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(400), 8)
    X, y = blobs(400)
    X, y = X[groups] + rng.normal(0, 0.2, (len(groups), 8)), y[groups]
    train = rng.permutation(1200)
    assert unknown(fit_novelty(X[train], y[train], groups=groups[train]), X[1200:]) < 0.04


def test_a_held_out_class_that_its_fold_lacks_does_not_raise_the_threshold(fit_novelty):
    X, y = blobs(600)
    X[-30:], y[-30:] = X[-30:] + 60, 3  # it begins in the last fold
    model = fit_novelty(X, y, times=np.arange(600))
    fresh, _ = blobs(500, seed=1)
    assert unknown(model, fresh + np.tile([15, -15], 4)) > 0.9


@pytest.mark.parametrize(("rows", "share", "spread"), [(2000, 0.02, 3), (30_000, 0.002, 1)])
def test_a_rare_fault_that_was_trained_on_is_known(rows, share, spread, fit_novelty):
    rng = np.random.default_rng(0)

    def table(y):
        X = rng.normal(size=(len(y), 10))
        X[y] = X[y] * spread + 3
        return X

    y = rng.random(rows) < share
    model = fit_novelty(table(y), y)
    assert unknown(model, table(np.ones(1000, bool))) < 0.15
    assert 0.003 < unknown(model, table(rng.random(5000) < share)) < 0.025


@pytest.mark.parametrize("faulty", [10, 50])
def test_a_scattered_rare_fault_does_not_hide_a_new_one(faulty, fit_novelty):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2000, 10)), rng.permutation(2000) < faulty
    X[y] = 2 * X[y] + 3
    assert unknown(fit_novelty(X, y), rng.normal(size=(500, 10)) + np.repeat([3, -3], 5)) > 0.95


def test_thousands_of_classes_are_scored_in_little_memory(fit_novelty):
    X, y = blobs(3000, 4, classes=1000)
    model = fit_novelty(X, y)
    fresh = blobs(8000, 4, classes=1000, seed=1)[0]
    tracemalloc.start()
    novelty = model.known(fresh)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6 and (novelty > 1).mean() < 0.03
    np.testing.assert_allclose(novelty[-5:], model.known(fresh[-5:]))


@pytest.fixture(scope="module", params=[Classes, Quantity])
def plant(request, fit_novelty):
    def table(rows, seed):
        X, y = blobs(rows, 150, seed=seed)
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame(X).add_prefix("s")
        frame["s1"] = frame["s1"].where(rng.random(rows) > 0.1)
        spiky = rng.lognormal(0, 2, rows)
        site, lot = rng.choice(["north", "south"], rows), rng.integers(5000, size=rows)
        return frame.assign(
            setpoint=0.1, alarm=0.0, spiky=spiky, site=site, lot=[f"l{n}" for n in lot]
        ), y

    X, y = table(700, 0)
    X.loc[5, "s2"] = -9999.0
    return fit_novelty(X, y, request.param), table(200, 1)[0]


FAULTS = {
    "dead": lambda X: {"s0": 0.0},
    "dead, after a glitch in training": lambda X: {"s2": 0.0},
    "stuck at full scale": lambda X: {"s0": 200.0},
    "times 1,000": lambda X: {"s0": X["s0"] * 1000},
    "over 1,000": lambda X: {"s0": X["s0"] / 1000},
    "Fahrenheit": lambda X: {"s0": X["s0"] * 1.8 + 32},
    "a constant moves": lambda X: {"setpoint": 0.101},
    "a zero moves": lambda X: {"alarm": 1e-6},
    "a new category": lambda X: {"site": "west"},
    "no category": lambda X: {"site": None},
    "empty": lambda X: {"s0": np.nan},
    "huge": lambda X: {"s0": 1.7e308, "spiky": -1.7e308, "alarm": 1e300},
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("fault", FAULTS)
def test_one_failed_sensor_among_many_is_always_unknown(fault, plant):
    model, X = plant
    novelty = model.novelty(X.assign(**FAULTS[fault](X)))
    assert np.isfinite(novelty).all() and (novelty > 1).all()


def test_what_training_was_full_of_is_known(plant):
    model, X = plant
    assert unknown(model, X) < 0.04
    assert unknown(model, X.assign(s1=np.nan, lot="new", setpoint=np.float32(0.1))) < 0.04


def test_a_sensor_that_sticks_within_its_range_is_found_by_the_others(fit_novelty):
    rng = np.random.default_rng(0)
    load = rng.uniform(-1, 1, 1200)
    X = load[:, None] + rng.normal(0, 0.03, (1200, 20))
    model = fit_novelty(X[:800], load[:800], Quantity)
    stuck = X[800:][np.abs(load[800:]) > 0.5]
    stuck[:, 0] = 0
    assert unknown(model, stuck) > 0.95


def test_sparse_columns_do_not_flood_the_false_alarms(fit_novelty):
    rng = np.random.default_rng(0)
    X = rng.exponential(size=(1500, 200)) * (rng.random((1500, 200)) < np.geomspace(1e-4, 0.3, 200))
    model = fit_novelty(X[:500], np.arange(500) % 2)
    assert unknown(model, X[500:]) < 0.025
    X[500:, 0] = 1e4
    assert not X[:500, 0].any() and unknown(model, X[500:]) == 1


@pytest.mark.parametrize("seed", range(3))
def test_erratic_columns_do_not_hide_a_failure_in_a_calm_one(seed, fit_novelty):
    X, y = blobs(1300, 50, seed=seed)
    X = np.hstack([X, np.random.default_rng(seed).lognormal(0, 2, (1300, 40))])
    model = fit_novelty(X[:300], y[:300])
    assert unknown(model, X[300:]) < 0.03
    X[:, 0] = -50
    assert unknown(model, X[300:]) == 1


def test_size_is_bounded_and_rare_classes_are_kept(fit_novelty):
    X, y = blobs(60_000, 4)
    X[:3], y[:3] = X[:3] + 500, 3
    model = fit_novelty(X, y)
    prototypes = model.known.prototypes
    assert len(prototypes.fine) + len(prototypes.coarse) < 700
    assert unknown(model, X[:3]) == 0


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(40))
def test_any_small_table_gives_a_finite_novelty_that_is_a_rows_own(seed, fit_novelty):
    rng = np.random.default_rng(seed)
    rows = rng.choice([2, 3, 6, 30])
    kinds = [
        rng.normal(size=rows) * 10.0 ** rng.integers(-150, 150),
        np.full(rows, rng.choice([0, 7.5, np.nan])),
        np.where(rng.random(rows) < 0.5, np.nan, rng.integers(3, size=rows)),
        rng.choice(["a", "b", "c", None], rows),
    ]
    X = pd.DataFrame({f"c{i}": kinds[i] for i in rng.permutation(4)[: rng.integers(1, 5)]})
    y = np.arange(rows) % rng.choice([2, rows])
    model = fit_novelty(X, y, Quantity if seed % 2 else Classes)
    novelty = model.novelty(X)
    assert np.isfinite(novelty).all() and (novelty >= 0).all() and (novelty <= 1).mean() >= 0.5
    alone = [model.novelty(X.iloc[[row]])[0] for row in range(rows)]
    np.testing.assert_allclose(alone, novelty, rtol=1e-7)
    assert model.novelty(X.iloc[:0]).shape == (0,)


def test_the_units_of_the_columns_do_not_matter(fit_novelty):
    X, y = blobs(300)
    fresh, scale = blobs(100, seed=1)[0] * 1.1, 2.0 ** np.arange(-40, 40, 10)
    expected = fit_novelty(X, y).novelty(fresh)
    np.testing.assert_allclose(fit_novelty(X * scale, y).novelty(fresh * scale), expected)
