import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_breast_cancer, load_iris, load_wine

from lit_models.data.plan import SplitPlan
from scripts.benchmarks.plants import PLANTS

ROWS = st.lists(
    st.tuples(st.integers(0, 25), st.integers(0, 3), st.integers(0, 30)), min_size=2, max_size=80
)
POINTS = np.random.default_rng(0).normal(size=(26, 8))


def every_split(plan, y, seed=0):
    return [plan.holdout(y, seed=seed), *plan.folds(y, 3, seed)]


def plant(name, seed=0):
    table, _ = PLANTS[name](np.random.default_rng(seed))
    return table.drop(columns="fault"), table["fault"].to_numpy()


@given(ROWS, st.integers(0, 9))
def test_groups_stay_on_one_side_and_every_class_trains(rows, seed):
    x, y, unit = np.array(rows).T
    plan = SplitPlan.find(POINTS[x], y, groups=unit)
    train, held = plan.holdout(y, seed=seed)
    assert sorted([*train, *held]) == list(range(len(y)))
    assert set(y[train]) == set(y)
    for fitted, scored in every_split(plan, y, seed):
        assert not set(unit[fitted]) & set(unit[scored])


@given(ROWS, st.booleans())
def test_time_never_trains_on_the_future_whatever_the_copies_and_groups(rows, grouped):
    x, unit, times = np.array(rows).T
    plan = SplitPlan.find(POINTS[x], x % 2, unit if grouped else None, times)
    for train, held in every_split(plan, x % 2):
        assert (times[train][:, None] < times[held]).all()
        assert not grouped or not set(unit[train]) & set(unit[held])


def test_machines_that_run_together_are_parted_by_machine_and_by_time():
    times, machine = np.divmod(np.arange(600), 10)
    train, held = SplitPlan.given(600, machine, times).holdout(times % 2)
    assert (len(set(machine[train])), len(set(machine[held]))) == (7, 3)
    assert (times[train].max(), times[held].min(), times[held].max()) == (41, 42, 59)


def test_classes_keep_their_shares():
    y, plan = np.repeat([0, 1, 2], [100, 50, 10]), SplitPlan.given(160)
    assert np.bincount(y[plan.holdout(y)[1]]).tolist() == [30, 15, 3]
    assert [np.bincount(y[held]).tolist() for _, held in plan.folds(y, 5)] == [[20, 10, 2]] * 5


def test_a_gap_in_the_groups_is_named():
    with pytest.raises(ValueError, match="groups has no value in row 2"):
        SplitPlan.find(np.eye(3), [0, 1, 0], ["a", None, "b"])


def _chance_tables():
    rng = np.random.default_rng(0)
    levels = rng.integers(4, size=(900, 4))
    y = np.where(rng.random(900) < 0.1, rng.integers(2, size=900), levels[:, 0] > levels[:, 1])
    faulty = (rng.random(900) < 0.4)[:, None]
    yield "categories", levels[:, :3].astype(str), y
    yield "one-hot", pd.get_dummies(pd.DataFrame(levels).astype(str)), y
    yield "code and name", np.c_[levels[:, [0, 0, 1, 1]], levels[:, 2]], y
    yield "rounded", rng.normal(size=(900, 2)).round(0), y
    yield "zero when idle", rng.normal(size=(900, 20)) * faulty, y


@pytest.mark.parametrize(("X", "y"), [pytest.param(X, y, id=n) for n, X, y in _chance_tables()])
def test_rows_that_are_equal_by_chance_are_independent(X, y):
    assert len(np.unique(np.asarray(X), axis=0)) < 400
    assert SplitPlan.find(X, y).units.max() >= 0.97 * len(y)


@pytest.mark.parametrize("kind", ["continuous", "many counts", "one sensor and flags"])
@pytest.mark.parametrize("order", ["side by side", "shuffled"])
def test_copies_stay_together(kind, order):
    rng = np.random.default_rng(0)
    X = {
        "continuous": rng.normal(size=(200, 3)),
        "many counts": rng.integers(5, size=(200, 12)),
        "one sensor and flags": np.c_[rng.normal(size=200), rng.integers(2, size=(200, 2))],
    }[kind]
    source = np.repeat(np.arange(200), rng.integers(1, 5, 200))
    source = rng.permutation(source) if order == "shuffled" else source
    plan = SplitPlan.find(X[source], source % 2)
    assert plan.only_copies and plan.units.tolist() == pd.factorize(source)[0].tolist()


def test_a_discrete_table_that_stands_twice_counts_once():
    X = np.random.default_rng(0).integers(3, size=(300, 3))
    assert SplitPlan.find(np.tile(X, (2, 1)), np.tile(X[:, 0] > 0, 2)).units.max() == 299


@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer])
def test_a_table_that_is_merely_sorted_is_independent(load):
    X, y = load(return_X_y=True)
    shuffled = np.random.default_rng(0).permutation(len(y))
    assert not SplitPlan.find(X, y).reach
    X, y = X[shuffled], y[shuffled]
    for keys in ([y], *([c] for c in X.T[:6]), *([-c, y] for c in X.T[:6])):
        order = np.lexsort(keys)
        assert SplitPlan.find(X[order], y[order]).only_copies


def test_an_enumeration_of_settings_is_independent():
    X = pd.DataFrame(itertools.product("cab", range(5), [9, 1, 4, 2], range(6)))
    assert SplitPlan.find(X, X[1] * X[2] > X[3] * 3).only_copies


def test_a_column_that_follows_the_rows_is_no_evidence():
    X, y = plant("sorted_by_class")
    assert SplitPlan.find(X.assign(n=np.arange(len(y)), lap=np.arange(len(y)) % 50), y).only_copies


@pytest.mark.parametrize(
    "name",
    ["unnamed_batches", "a_run_for_each_class", "slow_drift", "drift_with_episodes"],
)
@pytest.mark.parametrize("counter", [False, True])
def test_alike_neighbours_are_held_out_in_blocks_beyond_a_gap(name, counter):
    X, y = plant(name)
    plan = SplitPlan.find(X.assign(n=np.arange(len(y))) if counter else X, y)
    assert "contiguous blocks" in plan.describe()
    for train, held in every_split(plan, y):
        assert np.count_nonzero(np.diff(held) > 1) <= 0.1 * len(held)
        same_class = y[train][:, None] == y[held]
        assert abs(train[:, None] - held)[same_class].min() > 10
    assert 8 <= plan.take(plan.holdout(y)[1]).evidence().max() + 1 <= 20


@pytest.mark.parametrize("name", ["named_batches", "named_batches_of_mixed_classes"])
def test_a_column_of_batches_becomes_the_groups(name):
    X, y = plant(name)
    plan = SplitPlan.find(X, y)
    assert plan.describe() == "whole groups of 'batch'"
    assert plan.units.tolist() == pd.factorize(X["batch"])[0].tolist()


def test_a_name_alone_makes_no_groups():
    X, y = plant("independent")
    assert SplitPlan.find(X.assign(batch=np.arange(len(y)) % 20), y).only_copies


@pytest.mark.parametrize("form", ["day{}", "2024-W{}", "{}/1/2024"])
def test_times_in_words_are_ordered_by_their_numbers(form):
    days = np.random.default_rng(0).permutation(20) + 1
    plan = SplitPlan.given(20, times=[form.format(day) for day in days])
    assert plan.position.tolist() == (days - 1).tolist()


@pytest.mark.parametrize("times", [["Q1 2023", "Q4 2021"], ["early", "late"]])
def test_times_with_no_clear_order_are_refused(times):
    with pytest.raises(ValueError, match="no clear order"):
        SplitPlan.given(2, times=times)
