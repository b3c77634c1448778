"""Machines that run to failure under any heading, and the categories that only look like them."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from lit_models import SplitPlan
from lit_models.run.data import Data

ORDERS = {
    "one by one": lambda table: table,
    "in turn": lambda table: table.sort_values("cycle", kind="stable"),
    "shuffled": lambda table: table.sample(frac=1, random_state=0),
}


def fleet(machines=20, seed=0):
    """Each machine has its own lifetime, and its own offset in each sensor."""
    rng, runs = np.random.default_rng(seed), []
    for number in range(1, machines + 1):
        life = rng.integers(35, 70)
        cycle = np.arange(1, life + 1)
        readings = rng.normal(size=3) + rng.normal(0, 0.2, (life, 3)) + (cycle / life)[:, None]
        run = pd.DataFrame(readings.round(3), columns=["temp", "vib", "amp"])
        run.insert(0, "cycle", cycle)
        run.insert(0, "Gearbox", number)
        runs.append(run.assign(RUL=life - cycle))
    return pd.concat(runs, ignore_index=True)


def groups_of(table, label):
    return SplitPlan.find(table.drop(columns=label), table[label], task="quantity").grouped_by


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("machines", [4, 20])
def test_a_countdown_shows_the_machines(saved, order, machines):
    table = ORDERS[order](fleet(machines))
    data = Data(files=saved(table), reading={"label": "RUL"})
    parts = data.part(data.read(), seed=0)
    trained, tested = (
        set(table.merge(rows.X, on=["temp", "vib", "amp"])["Gearbox"])
        for rows in (parts.train, parts.test)
    )
    assert not trained & tested and list(parts.train.X) == ["cycle", "temp", "vib", "amp"]
    capped = table.drop(columns="cycle").assign(RUL=table["RUL"].clip(upper=25))
    assert groups_of(capped, "RUL") == "groups of 'Gearbox'"


@pytest.mark.parametrize("clock", ["cycle", "Stunden", "day", "rows"])
@pytest.mark.parametrize("machines", [6, 20])
def test_wear_that_rises_with_noise_shows_the_machines(read, clock, machines):
    table = ORDERS["in turn" if clock == "rows" else "shuffled"](fleet(machines))
    rng, cycle = np.random.default_rng(1), table.pop("cycle")
    wear = cycle / (cycle + table.pop("RUL")) + rng.normal(0, 0.03, len(table))
    clocks = {
        "cycle": cycle,
        "Stunden": (8 * cycle + rng.uniform(0, 3, len(table))).round(1),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(cycle, "D"),
    }
    if clock in clocks:
        table[clock] = clocks[clock]
    found = read(table.assign(VB=wear.round(3)), label="VB")
    assert "names the groups" in found.dropped["Gearbox"]


def test_remaining_hours_at_uneven_times_show_the_machines():
    table = fleet(8)
    gaps = pd.Series(np.random.default_rng(0).exponential(size=len(table)))
    hours = gaps.groupby(table["Gearbox"]).cumsum()
    left = hours.groupby(table["Gearbox"]).transform("max") - hours
    table = ORDERS["shuffled"](table.drop(columns="cycle").assign(hours=hours, RUL=left))
    assert groups_of(table, "RUL") == "groups of 'Gearbox'"


@pytest.mark.parametrize("order", [[], ["cut time"], ["material", "cut time"], ["wear"]])
@pytest.mark.parametrize("kinds", [3, 8])
def test_a_category_that_shifts_a_label_which_rises_with_time_is_a_feature(order, kinds):
    rng = np.random.default_rng(0)
    kind, time = rng.integers(kinds, size=400), rng.uniform(1, 60, 400).round(1)
    table = pd.DataFrame({"material": np.array(list("abcdefgh"))[kind], "cut time": time})
    table["wear"] = time / 60 + kind / 3 + rng.normal(0, 0.1, 400)
    assert "material" not in groups_of(table.sort_values(order), "wear")


@pytest.mark.parametrize("levels", [[1, 2, 3, 4], range(1, 16)])
def test_the_factors_of_a_design_are_features(levels):
    table = pd.DataFrame(product(levels, range(10, 200, 10)), columns=["depth", "feed"])
    table["force"] = 30 * table["depth"] + table["feed"] ** 1.1
    assert not groups_of(ORDERS["shuffled"](table), "force")


def test_the_shifts_of_one_machine_are_no_machines():
    hours = np.arange(600)
    table = pd.DataFrame({"hours": hours, "crew": np.array(list("abc"))[hours % 3]})
    table["wear"] = hours + np.random.default_rng(0).normal(0, 5, 600)
    assert not groups_of(ORDERS["shuffled"](table), "wear")


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("heading", ["machine", "Gearbox"])
@pytest.mark.parametrize("warning", [1, 15])
def test_machines_that_end_in_a_failure_are_the_groups(read, order, heading, warning):
    table = ORDERS[order](fleet())
    table = table.assign(failure=(table["RUL"] < warning).astype(int))
    found = read(table.rename(columns={"Gearbox": heading, "cycle": "run"}))
    assert found.groups.tolist() == pd.factorize(table["Gearbox"])[0].tolist()
    assert read(table.drop(columns=["Gearbox", "cycle"])).groups is None


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("heading", ["machine", "Gearbox"])
def test_machines_beside_a_countdown_are_not_taken_for_classes(read, order, heading):
    table = ORDERS[order](fleet()).rename(columns={"Gearbox": heading, "RUL": "Restlebensdauer"})
    with pytest.raises(ValueError, match="could be the label: .*'Restlebensdauer'"):
        read(table)


def test_rows_that_are_numbered_within_each_class_raise_no_question(read):
    assert read(fleet(4)[["Gearbox", "temp", "vib", "cycle"]]).label == "Gearbox"


def test_age_is_a_feature_unless_it_could_give_the_label_away(saved, read):
    table = fleet()
    data = Data(files=saved(table), group="Gearbox")
    assert "cycle" in data.part(data.read(), seed=0).train.X
    assert "cycle" in read(table.drop(columns="Gearbox")).dropped
    assert "cycle" in read(table.assign(end=table["cycle"] + table["RUL"]), label="RUL").dropped
    others = table.assign(row=table.index, left=table["RUL"], before=-table["RUL"])
    found = read(others.assign(RUL=table["RUL"].clip(upper=25)), label="RUL")
    assert found.features == ["cycle", "temp", "vib", "amp"]
