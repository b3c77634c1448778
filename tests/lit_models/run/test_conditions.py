"""`--hold-out`: values as users type them, and a condition as the test of a table."""

import numpy as np
import pandas as pd
import pytest

from lit_models.run import conditions
from lit_models.run.data import Data

RNG = np.random.default_rng(0)
Y = RNG.integers(3, size=240)
LOAD = np.tile([0, 1, 2, 3], 60)
READINGS = pd.DataFrame((RNG.normal(size=(240, 3)) + Y[:, None]).round(4), columns=[*"abc"])
TABLE = READINGS.assign(load=LOAD, label=Y)


@pytest.fixture
def part(saved):
    def part(frame, *held_out, **options):
        data = Data(files=saved(frame), held_out=held_out, **options)
        return data.part(data.read(), seed=0)

    return part


@pytest.mark.parametrize(
    ("values", "typed", "wanted"),
    [
        ([1, 2, 3], ["c=3.0"], [2]),
        ([1.0, 2.0, 3.0], [" C = 3 "], [2]),
        (["01", "02", "03"], ["c=3"], [2]),
        ([1, 2, 3], ["c=2,3"], [1, 2]),
        ([1, 2, 3], ["c=2", "C=3"], [1, 2]),
        ([0.5, 1.5, 2.5], ["c=1,5"], [1]),
        (["0,5", "1,5", "2,5"], ["c=1.5"], [1]),
        (["0,5", "1,5", "2,5"], ["c=0,5; 2,5"], [0, 2]),
        (["1,500", "1,750", "2,000"], ["c=1750"], [1]),
        ([np.float32(0.1), np.float32(0.2), np.float32(0.3)], ["c=0.3"], [2]),
        (["1 kW", "2 kW", "3 kW"], ["c=3", "c=1000 W"], [0, 2]),
        (["Line A", "line a ", "Line B"], ["c=LINE  a"], [0, 1]),
        (["Line A", "Line B", "Line C"], ["c=lineb,Line C"], [1, 2]),
        (["a", "a,b", "b"], ["c=a,b"], [1]),
        (["k=1", "k=2", "k=3"], ["c=k=2"], [1]),
        (["Co", "Co", "CO", "CO"], ["c=CO"], [2, 3]),
        (["31.01.2024", "01.02.2024", "02.01.2024"], ["c=2024-02-01"], [1]),
        (["2024-01-31", "2024-02-01", "2024-02-02"], ["c=31/01/2024"], [0]),
        (["2024-01-31 23:00", "2024-02-01 08:00", "2024-02-01 09:00"], ["c=2024-2-1"], [1, 2]),
        (["2024-01-31", "2024-02-01", "2024-02-02"], ["c=2024-02"], [1, 2]),
    ],
)
def test_values_match_as_users_type_them(values, typed, wanted):
    assert np.flatnonzero(conditions.match(typed, {"c": values}).rows).tolist() == wanted


@pytest.mark.parametrize(
    ("values", "typed", "message"),
    [
        ([10, 2, 3], "c=2,4", "no row has '4' as its 'c'. The values are '2', '3', '10'"),
        ([1, 2, 3], "d=2", "no condition 'd'. Give one of: 'c'"),
        ([1, 2, 3], "c", "takes COLUMN=VALUE"),
        ([1, 2, 3], "c=1,2,3", "nothing to train on"),
        ([1, 2, 3, 2.3], "c=2,3", "Write one as 2.3, and several as 2;3"),
        (["Co", "Co", "CO", "CO"], "c=co", "Spell it as the file does"),
    ],
)
def test_what_cannot_be_matched_is_refused(values, typed, message):
    with pytest.raises(ValueError, match=message):
        conditions.match([typed], {"c": values})


@pytest.mark.parametrize("label", [Y, READINGS.sum(axis=1) + RNG.normal(size=240)])
def test_the_condition_is_the_test_and_each_fold_holds_out_another(part, label):
    parts = part(TABLE.assign(label=label).rename(columns={"label": "target"}), "load=3")
    pd.testing.assert_frame_equal(parts.test.X, READINGS[LOAD == 3].reset_index(drop=True))
    pd.testing.assert_frame_equal(parts.train.X, READINGS[LOAD < 3].reset_index(drop=True))
    folds = parts.plan.validation(parts.train.y)
    assert sorted(np.unique(LOAD[LOAD < 3][held]).tolist() for _, held in folds) == [[0], [1], [2]]
    assert "whose 'load' is 3" in parts.notes[0] and parts.held_out == {"load": ["3"]}
    rows, plan = parts.for_refit()
    assert len(rows.y) == 240 and pd.crosstab(plan.units, LOAD).gt(0).sum().tolist() == [1] * 4


def test_with_one_condition_left_the_folds_are_the_usual_ones(part):
    parts = part(TABLE, "load=1,2", "4=3", reading={"keep": "load"})
    assert list(parts.train.X) == [*"abc", "load"] and set(parts.train.X["load"]) == {0}
    assert parts.plan.only_copies and parts.held_out == {"load": ["1", "2", "3"]}


def test_two_conditions_that_each_have_a_class_of_their_own_still_give_folds(part):
    table = TABLE.assign(label=np.where((LOAD < 2) & (TABLE.index < 20), 5 + LOAD, Y))
    for options in ({}, {"group": "load"}):
        parts = part(table, "load=2,3", **options)
        assert parts.plan.for_validation(parts.train.y).validation(parts.train.y)


def test_a_condition_is_not_taken_for_the_label_nor_the_label_for_a_condition(part):
    oils = np.array(["mineral", "ester", "silicone", "mixed"])[LOAD]
    table = pd.DataFrame({"oil": oils, **READINGS, "x4": Y})
    assert part(table, "oil=ester").tables[0].label == "x4"
    for typed in ("label=2", "5=2"):
        with pytest.raises(ValueError, match="'label' is the label"):
            part(TABLE, typed)
    with pytest.raises(ValueError, match="no column 'lode'.*'load'"):
        part(TABLE, "lode=2")
    with pytest.raises(ValueError, match="--hold-out and --test"):
        part(TABLE, "load=2", test="other.csv")


def test_a_class_that_only_the_condition_has_is_named_or_refused(part):
    some = part(TABLE.assign(label=np.where((LOAD == 3) & (Y == 0), 7, Y)), "load=3")
    assert "Always wrong, for lack of training rows: class '7'." in some.notes
    with pytest.raises(ValueError, match="all that there are of class 7"):
        part(TABLE.assign(label=np.where(LOAD == 3, 7, Y)), "load=3")


def test_copies_and_rows_without_a_condition_are_on_no_wrong_side(part):
    copies = TABLE[LOAD == 0][:5].assign(load=3)
    table = pd.concat([TABLE.assign(load=np.where(TABLE.index < 8, np.nan, LOAD)), copies[2:]])
    parts = part(table, "load=3")
    assert (len(parts.train.y), len(parts.test.y)) == (174, 58)
    assert "3 that stand in the training rows" in parts.notes[1]
    assert "8 rows with no value of 'load'" in parts.notes[2]


def test_groups_are_never_on_both_sides_and_count_in_the_interval(part):
    unit = LOAD * 10 + np.arange(240) // 48
    parts = part(TABLE.assign(pump=np.where(unit == 30, 0, unit)), "load=3", group="pump")
    assert set(parts.test.groups) == {31, 32, 33, 34} and len(set(parts.evidence)) == 4
    with pytest.raises(ValueError, match="Every 'pump' of the held-out rows .* leave out --group"):
        part(TABLE.assign(pump=unit % 10), "load=3", group="pump")


def test_with_times_the_condition_must_be_the_latest(part):
    table = TABLE.assign(load=np.sort(LOAD), day=np.arange(240), share=LOAD + 1)
    parts = part(table, "load=3", time="day", weight="share")
    assert parts.plan.forward and parts.train.times.max() < parts.test.times.min()
    assert parts.train.weights.tolist() == (LOAD[:180] + 1).tolist()
    with pytest.raises(ValueError, match="held-out condition begins before the others end"):
        part(table, "load=1", time="day")


def test_a_series_that_runs_on_into_the_condition_gets_a_gap_and_blocks(part):
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(260, 3)), columns=[*"abc"])
    smooth = noise.rolling(10).mean()[20:].reset_index(drop=True)
    parts = part(smooth.assign(load=np.sort(LOAD), label=Y), "load=1")
    trained = np.flatnonzero(np.isin(smooth["a"].round(9), parts.train.X["a"].round(9)))
    assert not {59, 122} & set(trained) and {0, 239} <= set(trained)
    assert "beyond a gap" in parts.notes[0] and len(set(parts.evidence)) < 30
    taking_turns = part(smooth.assign(load=LOAD, label=Y), "load=1")
    assert any("too closely for a gap" in note for note in taking_turns.notes)


def test_held_machines_count_once_each_as_the_groups_that_they_would_be(part):
    machines = np.arange(240) % 12
    table = READINGS.assign(machine=[f"m{number}" for number in machines], label=machines % 2)
    assert len(set(part(table, "machine=m0,m1,m2,m3").evidence)) == 4
    assert len(set(part(TABLE, "load=2,3").evidence)) == 120
