import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from lit_models import SplitPlan
from lit_models.data.frames import as_frame
from lit_models.novelty.order import Order

ROWS = 600


def order_of(X, lags=None, groups=None, times=None):
    frame = as_frame(X)
    plan = SplitPlan.find(frame, np.zeros(len(frame), int), groups, times)
    return Order.find(frame, plan, lags, 0.01, 0)


def noise(seed=0):
    return np.random.default_rng(seed).normal(size=(ROWS, 6))


def drift():
    return lfilter([0.44], [1, -0.9], noise(), axis=0)


def in_groups(count):
    return noise() + 3 * noise(1)[np.arange(ROWS) * count // ROWS]


def sorted_by_a_column():
    X = noise() + 2 * noise(1)[:, :1]
    return X[np.argsort(X[:, 0])]


@pytest.mark.parametrize(
    ("X", "lags", "held_out"),
    [
        (noise(), 0, "rows drawn at random"),
        (sorted_by_a_column(), 0, "rows drawn at random"),
        (in_groups(3), 0, "rows drawn at random"),
        (in_groups(15), 0, "contiguous blocks"),
        (drift(), 7, "contiguous blocks"),
        (np.sin(np.arange(ROWS) / 20)[:, None] + 0.3 * noise(), 7, "contiguous blocks"),
        (np.random.default_rng(0).permutation(drift()), 0, "rows drawn at random"),
    ],
    ids=["independent", "sorted", "modes", "batches", "drift", "cycle", "shuffled"],
)
def test_only_a_series_gets_lags(X, lags, held_out):
    order = order_of(X)
    assert order.lags == lags
    assert order.held_out.startswith(held_out)


@pytest.mark.parametrize(("X", "lags"), [(drift(), None), (noise(), 12)])
def test_blocks_cover_a_series_and_stay_clear_of_the_training_rows(X, lags):
    order = order_of(X, lags)
    assert np.concatenate([held for _, held in order.folds]).tolist() == list(range(ROWS))
    for train, held in order.folds:
        assert np.abs(train[:, None] - held).min() > order.lags


def test_machines_are_held_out_whole_and_each_in_time_order():
    shuffle = np.random.default_rng(0).permutation(ROWS)
    machines, times = shuffle % 4, shuffle // 4
    order = order_of(noise(), groups=machines, times=times)
    assert order.lags == 7
    assert len(order.folds) == 4
    for train, held in order.folds:
        assert not set(machines[train]) & set(machines[held])
        assert times[held].tolist() == list(range(ROWS // 4))


def test_the_few_modes_that_a_feature_names_all_train_in_every_fold():
    modes = np.array(list("abcd"))[np.arange(ROWS) * 4 // ROWS]
    order = order_of(pd.DataFrame(in_groups(4)).assign(mode=modes))
    assert order.lags == 0
    assert all(set(modes[train]) == set("abcd") for train, _ in order.folds)


def test_copies_are_held_out_together():
    shuffle = np.random.default_rng(0).permutation(ROWS) % (ROWS // 2)
    for train, held in order_of(noise()[shuffle]).folds:
        assert not set(shuffle[train]) & set(shuffle[held])
