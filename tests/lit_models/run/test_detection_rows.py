"""Which rows and columns a detector's run trains on, and which it only scores."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from lit_models.data.frames import columns_of
from lit_models.data.modes import find_modes
from lit_models.data.sequences import SeriesColumns
from lit_models.run.data import Data
from lit_models.run.detection import parts as detection

ROW = np.arange(200)
NOISE = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)).round(3), columns=[*"abc"])
STATE = np.where(ROW % 10 == 3, "leak", np.where(ROW % 10 == 7, "wear", "normal"))
SOUND = STATE == "normal"


@pytest.fixture
def part(saved):
    def part(frame, healthy=None, test=None, header=True, reading=None, **options):
        def save(table, name):
            return saved(table.to_csv(index=False, header=header), name)

        test = None if test is None else save(test, "test.csv")
        data = Data(files=save(frame, "data.csv"), test=test, reading=reading or {}, **options)
        return detection.part(data, healthy, seed=0)

    return part


def faults(parts):
    return sorted(set(parts.log.rows.y[parts.test]) - set(parts.log.healthy))


@pytest.mark.parametrize(
    "last",
    [{"valve": ROW % 2}, {"gear": np.array(["low", "high"])[ROW % 2]}, {"target": NOISE["a"] ** 2}],
)
def test_a_file_without_a_label_loses_no_column(last, part):
    parts = part(NOISE.assign(**last))
    assert list(parts.train.X) == [*"abc", *last]
    assert (len(parts.train.y), len(parts.test), parts.tables[0].label) == (140, 60, "")


def test_a_column_without_a_name_is_asked_about_if_it_looks_like_classes(part):
    assert part(NOISE, header=False).train.X.shape == (140, 3)
    assert part(NOISE[["a"]], header=False).train.X.shape[1] == 1
    coded = NOISE.assign(code=np.where(SOUND, 0, 1))
    with pytest.raises(ValueError, match="--label x4 or --keep x4"):
        part(coded, header=False)
    assert part(coded, header=False, reading={"keep": "x4"}).train.X.shape[1] == 4
    assert faults(part(coded, header=False, healthy="0")) == ["1"]
    with pytest.raises(ValueError, match="--no-transpose"):
        part(NOISE.T, header=False)


@pytest.mark.parametrize("name", ["class", "status"])
def test_healthy_rows_train_and_every_fault_is_scored(name, part):
    parts = part(NOISE.assign(**{name: STATE}))
    assert set(parts.train.y) == {"normal"} and list(parts.train.X) == [*"abc"]
    assert set(ROW[~SOUND]) < set(parts.test) and len(parts.test) == 40 + 48
    assert not set(parts.train.X["a"]) & set(NOISE["a"][parts.test]) - set(
        NOISE["a"][NOISE["a"].duplicated()]
    )
    assert "'normal' was taken as healthy" in parts.notes[0]
    assert faults(part(NOISE.assign(**{name: "normal"}))) == []


def test_a_healthy_value_or_a_weak_name_alone_does_not_make_a_label(part):
    loaded = NOISE.assign(load=np.array(["low", "normal", "high"])[ROW % 3])
    with pytest.raises(ValueError, match="--label load or --keep load"):
        part(loaded)
    assert faults(part(loaded, "normal")) == ["high", "low"]
    with pytest.raises(ValueError, match="--label status or --keep status"):
        part(NOISE.assign(status=np.where(SOUND, "running", "leak")))
    valves = NOISE.assign(valve=ROW % 2)
    parts = part(valves, "0", valves.assign(a=valves["a"] + 0.0001, label=~SOUND * 1))
    assert (len(parts.train.y), parts.tables[1].label) == (200, "label")


def test_an_unclear_healthy_class_is_asked_for(part):
    letters = NOISE.assign(label=np.array([*"pqr"])[ROW % 3])
    with pytest.raises(ValueError, match="--healthy CLASS"):
        part(letters)
    with pytest.raises(ValueError, match="none of the classes"):
        part(letters, healthy="s")
    with pytest.raises(ValueError, match="No label with the class 's'"):
        part(NOISE, healthy="s")
    assert faults(part(letters, healthy="q")) == ["p", "r"]

    only_faults_named = NOISE.assign(fault=np.where(STATE == "leak", "leak", ""))
    with pytest.raises(ValueError, match='--healthy ""'):
        part(only_faults_named)
    assert faults(part(only_faults_named, healthy="")) == ["leak"]


def test_a_constant_is_watched_unless_it_names_a_day_a_source_or_the_label(part):
    constants = {"spare": 0, "pump": "on", "stamp": "2024-01-05", "batch": 7, "anomaly": ~SOUND * 1}
    parts = part(NOISE.assign(**constants, label=STATE))
    assert list(parts.train.X) == [*"abc", "spare", "pump"]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=8)
@given(seed=st.integers(0, 99), options=st.sampled_from([{}, {"time": "day"}, {"group": "rig"}]))
def test_faults_change_nothing_that_is_learned(part, seed, options):
    table = NOISE.assign(spare=0.0, site="north", day=ROW, rig=ROW // 20, label=STATE)
    rng, spoiled = np.random.default_rng(seed), table.astype({"b": object})
    spoiled.loc[~SOUND, ["a", "spare"]] = rng.normal(0, 1e6, (40, 2))
    spoiled.loc[~SOUND, "b"] = rng.choice(["jammed", "", "burnt"], 40)
    spoiled.loc[~SOUND, "site"] = rng.choice(["south", "east"], 40)
    options = options | {"reading": {"keep": "site"}}
    one, other = part(table, **options), part(spoiled, **options)
    assert one.tables[0].schema == other.tables[0].schema
    pd.testing.assert_frame_equal(one.train.X, other.train.X)
    assert one.plan.units.tolist() == other.plan.units.tolist()


def test_a_series_is_tested_on_its_last_stretch_beyond_a_gap(part):
    drifting = NOISE.apply(lambda column: lfilter([1], [1, -0.8], column))
    parts = part(drifting)
    assert parts.test.tolist() == list(range(140, 200)) and len(parts.train.y) < 140
    assert len(set(parts.evidence)) < 20


def test_rows_follow_their_own_machine_in_time(part):
    table = NOISE.assign(rig=ROW % 5, day=ROW[::-1], label=STATE)
    series = part(table, group="rig", time="day").log.series
    assert [places.tolist() for places in series] == [
        ROW[rig::5][::-1].tolist() for rig in range(5)
    ]


@pytest.mark.parametrize("trained", [NOISE, NOISE.assign(label=STATE)], ids=["bare", "labelled"])
@pytest.mark.parametrize("name", [None, "label", "Fault type", "state"])
def test_a_test_set_may_have_a_label_whether_or_not_training_has(trained, name, part):
    parts = part(trained, test=(NOISE + 0.0001).assign(**{name: STATE} if name else {}))
    assert len(parts.test) == 200 and len(parts.train.y) == (160 if "label" in trained else 200)
    assert (parts.log.healthy, faults(parts)) == (
        (["normal"], ["leak", "wear"]) if name else ([], [""])
    )
    rows, plan = parts.every_healthy_row()
    assert (
        len(rows.y)
        == len(plan.units)
        == parts.healthy_rows
        == len(parts.train.y) + 160 * bool(name)
    )


def test_a_label_that_only_the_test_set_has(part):
    later = (NOISE + 0.0001).assign(verdict=np.where(SOUND, 5, 6))
    assert faults(part(NOISE, "5", later, reading={"label": "verdict"})) == ["6"]
    assert faults(part(NOISE, "5", later, header=False)) == ["6"]
    with pytest.raises(ValueError, match="no column 'nothing'"):
        part(NOISE, test=later, reading={"label": "nothing"})
    one_fault = later.assign(verdict=None, label="leak")
    with pytest.raises(ValueError, match="only the class 'leak'"):
        part(NOISE, test=one_fault)
    assert faults(part(NOISE, "normal", one_fault)) == ["leak"]


def test_healthy_test_rows_that_trained_are_not_scored(part):
    test = pd.concat([NOISE[:30], NOISE[30:] + 0.0001]).assign(label=STATE)
    parts = part(NOISE, test=test)
    assert parts.test.tolist() == ROW[(ROW >= 30) | ~SOUND].tolist()


def test_the_names_of_files_are_classes_only_if_one_is_healthy(saved, tmp_path):
    for name, rows in {"d0": NOISE[:120], "d1": NOISE[120:]}.items():
        saved(rows, f"{name}.csv")
    assert detection.part(Data(files=tmp_path), None, 0).healthy_rows == 200
    parts = detection.part(Data(files=tmp_path), "d0", 0)
    assert (parts.healthy_rows, faults(parts), len(parts.log.series)) == (120, ["d1"], 2)


def in_modes(names, **more):
    """Four modes in blocks, far apart."""
    mode = ROW // 50
    centres = np.array([[0, 9, 0], [9, 0, 18], [18, 27, 9], [27, 18, 27]])[mode]
    return (NOISE + centres).assign(**{name: np.array([*"ABCD"])[mode] for name in names}, **more)


@pytest.mark.parametrize("options", [{}, {"time": "at"}, {"reading": {"drop": ["machine", "at"]}}])
def test_every_mode_trains_and_is_tested(options, part):
    parts = part(in_modes(["machine"], at=ROW), **options)
    tested = np.bincount(parts.test // 50)
    assert len(tested) == 4 and tested.min() >= 10 and tested.max() <= 20
    assert ("machine" in parts.train.X) == ("reading" not in options)


@pytest.mark.parametrize(("name", "options"), [("batch", {}), ("machine", {"group": "machine"})])
def test_batches_and_given_groups_are_held_out_whole(name, options, part):
    parts = part(in_modes([name]), **options)
    assert len(set(parts.test // 50)) == 1 and name not in parts.train.X
    assert parts.plan.grouped_by and not parts.plan.found


@pytest.mark.parametrize(
    ("name", "flag"),
    {
        "is_broken": ~SOUND * 1,
        "ok": SOUND,
        "pump_trip": np.where(SOUND, "no", "yes"),
        "cavitation": ~SOUND * 1,
    }.items(),
)
def test_a_last_yes_or_no_is_asked_about(name, flag, part):
    with pytest.raises(ValueError, match=f"--label {name} or --keep {name}"):
        part(NOISE.assign(**{name: flag}))


def test_either_answer_about_a_flag_is_taken(part):
    flagged = NOISE.assign(alarm=~SOUND * 1)[["a", "alarm", "b", "c"]]
    with pytest.raises(ValueError, match="--label alarm"):
        part(flagged)
    assert "alarm" in part(flagged, reading={"keep": "alarm"}).train.X
    assert faults(part(flagged, reading={"label": "alarm"})) == ["1"]


def test_flags_of_the_faults_are_asked_about_and_a_valve_is_watched(part):
    leak, wear = (STATE == "leak") * 1, (STATE == "wear") * 1
    slipped = np.where(ROW == 0, 1, leak)
    table = NOISE.assign(TWF=slipped, HDF=wear, valve=leak, label=STATE)
    with pytest.raises(ValueError, match='--drop "TWF,HDF"'):
        part(table)
    with pytest.raises(ValueError, match='--drop "TWF,HDF"'):
        part(table[SOUND], test=table.assign(a=table["a"] + 0.0001))
    with pytest.raises(ValueError, match='--drop "HDF"'):
        part(NOISE.assign(label=STATE, HDF=wear))
    assert list(part(table, reading={"drop": "TWF,HDF"}).train.X) == [*"abc", "valve"]
    assert "HDF" in part(table, reading={"keep": "TWF,HDF"}).train.X
    assert "K7" in part(NOISE.assign(K7=leak, label=STATE)).train.X


@pytest.mark.parametrize(
    ("classes", "healthy"), [(["Normal_0", "Normal_1"], None), (["idle", "run"], "idle, run")]
)
def test_several_classes_may_be_healthy(classes, healthy, part):
    table = NOISE.assign(label=np.array([*classes, "Ball_7"])[ROW // 80])
    parts = part(table, healthy)
    assert (parts.log.healthy, faults(parts), parts.healthy_rows) == (classes, ["Ball_7"], 160)
    assert np.unique(parts.train.y, return_counts=True)[1].tolist() == [56, 56]
    parts = part(table, healthy, table.assign(a=table["a"] + 0.0001))
    assert (faults(parts), parts.healthy_rows) == (["Ball_7"], 320)
    assert len(parts.every_healthy_row()[1].units) == 320


@pytest.mark.parametrize("name", ["status", "label"])
def test_a_healthy_class_that_is_absent_is_named(name, part):
    with pytest.raises(ValueError, match=r"class 'good' is (not in|none of).*'normal'"):
        part(NOISE.assign(**{name: STATE}), "good")


@pytest.mark.parametrize("group", [None, "machine"])
def test_later_rows_of_the_same_machines_show_the_false_alarms(group, part):
    march = in_modes(["machine"], at=ROW % 50, label="normal")
    april = march.assign(at=march["at"] + 100, a=march["a"] + 0.0001)
    parts = part(march, test=april, time="at", group=group)
    assert parts.series == SeriesColumns("machine", "at")
    assert len(parts.test) == 200 and len(parts.log.series) == 4


STAMPS = pd.date_range("2024-10-27", periods=200, freq="10min", tz="Europe/Berlin")


@pytest.mark.parametrize("time", [None, "stamp"])
@pytest.mark.parametrize(("name", "machines"), [("machine", 3), ("pump", 2), ("line", 4)])
def test_numbered_machines_that_share_their_times_are_found(name, machines, time, part):
    log = NOISE.assign(**{name: ROW % machines + 1}, stamp=STAMPS[ROW // machines], label="normal")
    parts = part(log, time=time)
    assert parts.series == SeriesColumns(name, "stamp")
    assert [rows.tolist() for rows in parts.log.series] == [
        ROW[first::machines].tolist() for first in range(machines)
    ]


def test_dates_states_and_readings_are_not_the_machine(part):
    log = NOISE.assign(pump=ROW // 7 % 2, battery=ROW * 7 % 23, stamp=STAMPS[ROW // 3])
    assert part(log.assign(label="normal")).series == SeriesColumns(None, "stamp")


@pytest.mark.parametrize("form", ["%Y-%m-%d %H:%M", "%H:%M"])
def test_the_report_keeps_the_order_of_a_test_set_in_local_time(form, part):
    earlier = NOISE.assign(stamp=(STAMPS - pd.Timedelta(days=9)).strftime("%Y-%m-%d %H:%M"))
    later = (NOISE + 0.0001).assign(stamp=STAMPS.strftime(form))
    later.loc[50, "stamp"] = "0000-00-00 00:00:00"
    parts = part(earlier, test=later)
    assert parts.series.time == "stamp" and parts.log.series[0].tolist() == ROW.tolist()


def test_an_episode_of_a_fault_is_one_observation_in_a_series_alone(part):
    state = np.select([ROW // 30 == 1, ROW // 30 == 3], ["leak", "leak"], "normal")
    for options, observations in [({"time": "at"}, 2), ({}, 60)]:
        parts = part(NOISE.assign(at=ROW, label=state), **options)
        assert len(set(parts.evidence[parts.log.is_fault[parts.test]])) == observations


def test_a_constant_that_changes_makes_other_data(part):
    digests = [part(NOISE.assign(setpoint=value)).digests for value in (50, 50, 80)]
    assert digests[0] == digests[1] != digests[2]


def test_the_modes_of_a_series_need_no_column(part):
    drifting = NOISE.apply(lambda column: lfilter([0.6], [1, -0.8], column))
    parts = part(in_modes([]) - NOISE + drifting)
    assert np.bincount(parts.test // 50).tolist() == [15] * 4
    assert "in row 52, 102, 152" in parts.notes[-1]


@pytest.mark.parametrize("memory", [0, 0.9, 1])
def test_drift_and_spikes_are_no_modes(memory):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        values = lfilter([1], [1, -memory], rng.normal(size=(500, 4)), axis=0)
        values[rng.integers(500, size=5), 0] = -9999
        assert find_modes(columns_of(pd.DataFrame(values, columns=[*"abcd"]))) is None


@pytest.mark.parametrize("odd", ["0000-00-00 00:00:00", "2024-10-27 24:00:00"])
def test_a_split_by_time_names_the_row_that_it_cannot_read(odd, part):
    log = NOISE.assign(stamp=STAMPS.astype(str).where(ROW != 50, odd))
    with pytest.raises(ValueError, match=f"row 52, column 'stamp': '{odd}' cannot be read"):
        part(log, time="stamp")


@pytest.mark.parametrize("has_label", [True, False])
def test_a_held_out_condition_is_a_detectors_test(saved, has_label):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(300, 3)).round(4), columns=[*"abc"])
    table["load"] = np.arange(300) % 3
    is_fault = (np.arange(300) >= 240) & has_label
    if has_label:
        table["label"] = np.where(is_fault, "worn", "normal")
    parts = detection.part(Data(files=saved(table), held_out=["load=2"]), None, seed=0)
    assert list(parts.train.X) == [*"abc"]
    assert parts.train.X["a"].tolist() == table["a"][(table["load"] < 2) & ~is_fault].tolist()
    assert parts.log.rows.take(parts.test).X["a"].tolist() == table["a"][2::3].tolist()
    assert parts.log.is_fault.sum() == is_fault[2::3].sum()
    assert "whose 'load' is 2" in parts.notes[1] and parts.digests["held out"] == {"load": ["2"]}


def test_a_gap_parts_a_detectors_series_from_the_condition_and_a_refit_has_all(saved):
    noise = np.random.default_rng(0).normal(size=(900, 4))
    table = pd.DataFrame(noise, columns=[*"abcd"]).ewm(alpha=0.1).mean().round(5)
    table["load"] = np.where(np.arange(900) < 10, np.nan, np.arange(900) // 300)
    parts = detection.part(Data(files=saved(table), held_out=["load=1"]), None, seed=0)
    trained = np.flatnonzero(
        table["a"].isin(parts.train.X["a"]) & table["b"].isin(parts.train.X["b"])
    )
    assert not np.isin(trained, np.arange(295, 605)).any() and "beyond a gap" in parts.notes[1]
    rows, plan = parts.every_healthy_row()
    assert len(rows.y) == len(plan.units) == parts.healthy_rows == 900

    table["load"] = np.arange(900) % 3
    parts = detection.part(Data(files=saved(table), held_out=["load=1"]), None, seed=0)
    assert "may be flattered" in " ".join(parts.notes)
