"""The split and the choice of columns where the label is a quantity."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lit_models import SplitPlan
from lit_models.run.data import Data
from scripts.benchmarks.honesty import draw_quantity
from scripts.benchmarks.plants import QUANTITY_PLANTS


@pytest.fixture
def part(saved):
    def part(frame, keep=(), **options):
        reading = {"label": "target", "task": "quantity", "keep": keep}
        data = Data(files=saved(frame), reading=reading, **options)
        return data.part(data.read(), seed=0)

    return part


def plant(name, seed=0):
    return QUANTITY_PLANTS[name](np.random.default_rng(seed))[0].reset_index(drop=True)


def places(rows, table):
    """Where in the table the rows stand, told by their readings."""
    readings = pd.MultiIndex.from_frame(table[["sensor3", "sensor4"]])
    return readings.get_indexer(pd.MultiIndex.from_frame(rows.X[["sensor3", "sensor4"]]))


@pytest.mark.parametrize("name", [name for name in QUANTITY_PLANTS if name != "sorted_spectra"])
def test_the_reported_error_is_near_that_on_fresh_rows(name):
    mean = pd.DataFrame([draw_quantity(name, seed) for seed in range(3)]).mean()
    assert 0.5 < mean["Reported"] / mean["Fresh"] < 1.5
    independent = name.startswith(("independent", "sorted", "copied"))
    assert mean["Split at random"] == (100 if independent else 0)


@given(seed=st.integers(0, 999), ascending=st.booleans(), decimals=st.integers(0, 3))
def test_a_table_sorted_by_its_label_loses_nothing(seed, ascending, decimals):
    X = plant(["independent_readings", "sorted_spectra"][seed % 2], seed)
    X = X.sample(frac=1, random_state=0).round({"target": decimals})
    X = X.sort_values("target", ascending=ascending)
    y = X.pop("target").to_numpy()
    plan = SplitPlan.find(X, y, task="quantity")
    train, test = plan.holdout(y, seed=seed)
    assert plan.only_copies and len(train) + len(test) == len(y)
    assert np.mean(y[test] > np.median(y)) == pytest.approx(np.mean(y > np.median(y)), abs=0.05)


def test_whole_numbers_that_were_sorted_are_told_from_wear_that_rises_in_steps():
    rng = np.random.default_rng(0)
    y = rng.integers(20, size=2000)
    X = pd.DataFrame(rng.normal(size=(2000, 4)).cumsum(axis=0))
    order = np.argsort(y, kind="stable")
    assert SplitPlan.find(X.iloc[order], y[order], task="quantity").only_copies
    assert not SplitPlan.find(X, y[order], task="quantity").only_copies


def test_a_gap_keeps_training_clear_of_all_held_out_rows():
    X = plant("drifting_readings")
    y = X.pop("target")
    plan = SplitPlan.find(X, y, task="quantity")
    for train, held in [plan.holdout(y), *plan.folds(y, 5)]:
        assert np.ptp(held) == len(held) - 1
        assert np.abs(train[:, None] - held).min() > plan.reach > 10


def test_a_clock_tells_rising_wear_from_a_sorted_table(part):
    table = plant("sorted_by_the_label")
    assert part(table.assign(id=range(600))).plan.only_copies
    parts = part(table.assign(when=pd.date_range("2024-01-01", periods=600)))
    assert parts.train.y.max() < parts.test.y.min() and "extrapolates" in parts.notes[1]


@pytest.mark.parametrize("order", ["one by one", "in turn", "shuffled"])
def test_machines_that_run_to_failure_are_held_out_whole(part, order):
    table = plant("named_runs_to_failure")
    if order == "shuffled":
        table = table.sample(frac=1, random_state=0)
    elif order == "in turn":
        table = table.iloc[np.argsort(table.groupby("machine").cumcount(), kind="stable")]
    parts, machine = part(table), table["machine"].to_numpy()
    trained, tested = (set(machine[places(rows, table)]) for rows in (parts.train, parts.test))
    assert not trained & tested and "machine" not in parts.train.X
    assert len(parts.train.y) + len(parts.test.y) == len(table)


@pytest.mark.parametrize("order", [[], ["target"], ["machine"]])
def test_a_few_machines_that_only_shift_the_label_stay_a_feature(part, order):
    table = plant("independent_readings").assign(machine=np.arange(600) % 5 + 1)
    table["target"] += table["machine"]
    parts = part(table.sort_values(order))
    assert parts.plan.only_copies and "machine" in parts.train.X


@pytest.mark.parametrize("name", ["named_specimens", "unnamed_specimens"])
def test_batches_of_one_label_stay_whole_even_if_sorted_by_it(part, name):
    parts = part(plant(name).sort_values("target"))
    assert not set(parts.train.y) & set(parts.test.y)
    assert parts.plan.grouped_by and not parts.plan.reach


def test_a_design_is_tested_on_whole_sweeps_from_all_over_it(part):
    grid = product([1, 2, 3, 4.5], [0.1, 0.2, 0.5], [5, 7, 11], np.geomspace(1, 90, 8).round(1))
    table = pd.DataFrame(grid, columns=["chord", "angle", "flow", "hertz"])
    # The plan was not followed to the letter, so that no sort explains the order.
    table = pd.concat([table[96:192], table[:96], table[192:]]).assign(
        chord=lambda t: t.chord + t.angle * t.flow
    )
    parts = part(table.assign(target=table.chord + np.log(table.hertz) + np.sin(7 * table.chord)))
    trained, tested = (
        set(map(tuple, r.X.iloc[:, :3].to_numpy())) for r in (parts.train, parts.test)
    )
    assert "differ only in 'hertz'" in parts.notes[0] and not trained & tested


def test_groups_times_and_a_test_set_are_followed(part, saved):
    table = plant("independent_readings").assign(day=np.arange(600)[::-1], line=np.arange(600) % 9)
    parts = part(table, group="line", time="day")
    assert parts.train.times.max() < parts.test.times.min()
    assert not set(parts.train.groups) & set(parts.test.groups)
    parts = part(table[:400], test=saved(table[390:], "test.csv"))
    assert parts.test.y.tolist() == table["target"][400:].tolist()


def test_the_label_again_is_dropped_or_named(part):
    table = plant("independent_readings")
    y, noise = table["target"], np.random.default_rng(5).normal(size=600)
    table = table.assign(
        fahrenheit=(32 + 1.8 * y).round(2),
        mended=y.where(np.arange(600) % 30 > 0, 0),
        predicted=y + noise,
        cube=y**3,
        band=pd.cut(y, [-99, 0, 2, 99], labels=["low", "mid", "high"]),
        good_sensor=y + 0.3 * noise,
    )
    parts = part(table)
    assert set(parts.tables[0].dropped) == {"fahrenheit", "mended", "predicted"}
    assert set(parts.doubted) == {"cube", "band"}
    assert "fahrenheit" in part(table, keep="fahrenheit").train.X


def test_test_rows_do_not_decide_which_columns_are_the_label_again(part):
    table = plant("independent_readings").assign(day=range(600))
    early = table["day"] < 420
    table = table.assign(first=2 * table["target"].where(early, table["sensor5"] ** 2))
    table = table.assign(last=2 * table["target"].where(~early, table["sensor4"] ** 2))
    assert list(part(table, time="day").tables[0].dropped) == ["first"]
