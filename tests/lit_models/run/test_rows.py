"""Files that once got a false score, and the promise that test rows decide nothing."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lit_models import PSOSDAEClassifier, SDAEClassifier, load
from lit_models.run.data import Data
from lit_models.run.options import Resources, RunOptions, Settings
from lit_models.run.run import Run
from scripts.benchmarks.plants import PLANTS

pytestmark = pytest.mark.usefixtures("short_training")
ROW = np.arange(200)
NOISE = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)).round(3), columns=[*"abc"])
Y = np.random.default_rng(1).integers(2, size=200)


class Undrawn(Run):
    def draw(self, *args):
        pass


@pytest.fixture
def part(saved):
    def part(frame, **options):
        data = Data(files=saved(frame), **options)
        return data.part(data.read(), seed=0)

    return part


SPOILS = {
    "labels": lambda rows, rng: rows.assign(label=rng.integers(2, size=len(rows))),
    "values": lambda rows, rng: rows.assign(a=rng.normal(1e6, size=len(rows))),
    "words": lambda rows, rng: rows.assign(line="spare", site="WEST"),
    "gaps": lambda rows, rng: rows.assign(b=np.nan),
    "constant": lambda rows, rng: rows.assign(rate=rng.normal(size=len(rows))),
    "broken leak": lambda rows, rng: rows.assign(valve=rng.integers(2, size=len(rows))),
    "spelling": lambda rows, rng: rows.assign(site=rows["site"].str.upper()),
}


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=30)
@given(
    spoils=st.sets(st.sampled_from(list(SPOILS)), min_size=1),
    how=st.sampled_from(["random", "time", "file"]),
    kind=st.sampled_from(["independent", "copies", "drift", "recordings"]),
    seed=st.integers(0, 99),
)
def test_test_rows_change_neither_the_features_nor_the_model(part, saved, spoils, how, kind, seed):
    source = {"copies": ROW // 2, "recordings": ROW // 10}.get(kind, ROW)
    readings = {
        "drift": NOISE.cumsum().round(3),
        "recordings": (NOISE.iloc[source].reset_index(drop=True) + NOISE / 9).round(3),
    }.get(kind, NOISE.iloc[source].reset_index(drop=True))
    table = readings.assign(line=source * 7 % 4, site=np.array(["north", "south"])[source % 3 // 2])
    table = table.assign(rate=5.0, valve=Y[source], day=ROW, label=Y[source])
    if kind == "recordings":
        table.insert(0, "take", [f"rec{number}" for number in source])
    train, test = ROW[:140], ROW[140:]
    if how == "random":
        data = Data(files=saved(table))
        held = data.hold_out(data.read(), seed=0)
        train, test = held.train, held.test

    def fit(rows):
        frame = pd.concat([table.drop(index=test), rows]).sort_index()
        if how == "file":
            rows = rows.assign(line=rows["line"].astype(object).where(rows["line"] != "spare", 9))
            parts = part(table.iloc[train], test=saved(rows, "test.csv"))
        elif how == "time":
            parts = part(frame, time="day")
        else:
            with pytest.MonkeyPatch.context() as patch:  # given the split
                patch.setattr(Data, "hold_out", lambda *args: held)
                parts = part(frame)
        model = PSOSDAEClassifier(n_trials=1, cv=2, ensemble=1, n_jobs=1, random_state=0)
        model.fit(parts.train.X, parts.train.y, groups=parts.plan)
        return parts.tables[0].schema, parts.doubted, model.predict_proba(table).tolist()

    spoiled, rng = table.iloc[test], np.random.default_rng(seed)
    for name in sorted(spoils):
        spoiled = SPOILS[name](spoiled, rng)
    assert fit(spoiled) == fit(table.iloc[test])


def test_equal_rows_do_not_pull_the_future_into_training(part):
    frame = NOISE.round(0).assign(day=ROW[::-1], label=Y)
    parts = part(frame, time="day")
    assert parts.train.times.max() < parts.test.times.min() and len(parts.train.y) == 140


def test_later_copies_of_training_rows_are_not_scored(part):
    parts = part(NOISE.iloc[ROW % 180].assign(day=ROW, label=Y[ROW % 180]), time="day")
    assert parts.test.times.tolist() == list(range(140, 180))


def test_a_test_set_from_before_the_training_rows_is_refused(part, saved):
    frame = NOISE.assign(day=ROW, label=Y)
    with pytest.raises(ValueError, match="begins before the training file ends"):
        part(frame[50:], time="day", test=saved(frame[:50], "test.csv"))


@pytest.mark.parametrize("names", ["rec{}", "{}", "rig{}.mat"])
def test_the_column_that_names_recordings_becomes_the_groups(part, names):
    source = [names.format(number) for number in ROW // 10]
    parts = part(NOISE.assign(a=ROW // 10 % 7 + 0.5, source=source, label=Y[ROW // 10]))
    assert "whole groups of 'source'" in parts.notes[0] and "source" not in parts.train.X
    assert set(np.bincount(parts.evidence)) == set(np.bincount(parts.plan.units)) == {10}


def test_clocks_in_a_table_sorted_by_class_are_no_features(part):
    table, _ = PLANTS["sorted_with_a_clock"](np.random.default_rng(0))
    parts = part(table)
    assert list(parts.tables[0].dropped) == ["meter"] and parts.plan.only_copies


def test_two_columns_that_rise_apart_are_clocks_whatever_their_names(part):
    steps = np.random.default_rng(0).exponential(size=(2, 200)).cumsum(axis=1).round(2)
    assert list(part(NOISE.assign(p=steps[0], q=steps[1], label=ROW // 100)).train.X) == [*"abc"]


@pytest.mark.parametrize("kind", ["normal", "uniform", "count", "grade"])
def test_a_feature_that_the_table_is_sorted_by_stays(part, kind):
    rng = np.random.default_rng(0)
    key = {
        "normal": rng.normal(10, size=200).round(3),
        "uniform": rng.uniform(20, 90, 200).round(2),
        "count": rng.poisson(3, 200),
        "grade": rng.choice([235, 275, 355, 420, 460, 500, 690], 200),
    }[kind]
    frame = NOISE.assign(a=key, b=NOISE["b"] + 3 * key / key.std(), label=key > np.median(key))
    if kind == "grade":
        frame = frame.assign(a=[f"S{grade}" for grade in key], b=NOISE["b"])
    parts = part(frame.sort_values("a"))
    assert list(parts.train.X) == [*"abc"] and len(parts.train.y) == 140


def recordings(seed, names=None):
    """Twenty recordings of ten alike rows. Their classes mean nothing."""
    rng = np.random.default_rng(seed)
    readings = (rng.normal(size=(20, 3))[ROW // 10] + rng.normal(0, 0.1, (200, 3))).round(3)
    frame = pd.DataFrame(readings, columns=[*"abc"]).assign(label=ROW // 10 % 2)
    return frame if names is None else frame.assign(**names)


def test_recordings_are_found_by_their_rows_under_any_heading(part):
    orders = np.random.default_rng(0).choice(9000, 20, replace=False) + 1000
    frame = recordings(0, {"work_order": orders[ROW // 10]}).sample(frac=1, random_state=0)
    assert "whole groups of 'work_order'" in part(frame).notes[0]


def test_groups_that_are_parts_of_a_recording_do_not_hide_it(part):
    table, _ = PLANTS["few_unnamed_batches"](np.random.default_rng(0))
    assert "contiguous blocks" in part(table.assign(lot=np.arange(len(table)) // 5)).notes[0]


def test_a_timestamp_restores_the_order_of_shuffled_rows(part):
    frame = recordings(0, {"stamp": pd.date_range("2024-01-01", periods=200, freq="min")})
    assert "contiguous blocks" in part(frame.sample(frac=1, random_state=0)).notes[0]


def test_a_test_set_may_count_its_own_runs_from_one(part, saved):
    first, second = (recordings(seed, {"run": ROW // 10 + 1}) for seed in (0, 1))
    assert len(part(first, test=saved(second, "test.csv")).test.y) == 200
    with pytest.raises(ValueError, match="or their groups of 'run' do"):
        part(first[::2], test=saved(first[1::2], "test.csv"))


def test_an_oversampled_class_is_no_evidence(part):
    source = np.r_[ROW, np.repeat([0, 1, 2, 3], 50)]
    parts = part(NOISE.round(1).iloc[source].assign(label=source < 4))
    faults = [set(map(tuple, r.X[r.y == "True"].to_numpy())) for r in (parts.train, parts.test)]
    assert list(parts.train.X) == [*"abc"] and faults[1] and not faults[0] & faults[1]


def test_declared_categories_reach_the_model(saved, tmp_path):
    head = (
        "@relation r\n@attribute a real\n@attribute code {1,2,3}\n@attribute class {x,y}\n@data\n"
    )
    rows = NOISE[["a"]].assign(code=ROW * 7 % 3 + 1, label=np.array(["x", "y"])[Y])
    data = Data(files=saved(head + rows.to_csv(index=False, header=False), "data.arff"))
    options = RunOptions(tmp_path / "run", Settings(folds=2), Resources(trials=1))
    Undrawn.from_files(data, options).results()
    assert load(tmp_path / "run").schema.categories == {"code": ["1", "2", "3"]}


@pytest.mark.parametrize("name", ["NO", "No", "date", "file", "notes", "index"])
def test_a_name_alone_drops_no_column(part, name):
    readings = np.random.default_rng(0).choice(10_000, 200, replace=False)
    assert name in part(NOISE.assign(**{name: readings}, label=Y)).train.X


def test_second_labels_are_named(part):
    kind = ROW * 7 % 6
    flags = {f"p{k}": np.where(kind == k, 1, -1) for k in range(6)}
    assert list(part(NOISE.assign(verdict=kind // 3, label=kind)).doubted) == ["verdict"]
    assert set(part(NOISE.assign(**flags, label=kind // 2)).doubted) == set(flags)
    assert part(NOISE.assign(label=NOISE.sum(axis=1) > 0)).doubted == {}


def test_a_column_that_gives_the_class_is_named_with_the_score_without_it(saved, tmp_path):
    data = Data(files=saved(NOISE.assign(label=np.where(NOISE["b"] > 0, "holds", "slips"))))
    run = Undrawn.from_files(
        data, RunOptions(tmp_path / "run", Settings(folds=2), Resources(trials=4, jobs=1))
    )
    results = run.results()
    without = results["possible_leaks"]["accuracy_without"]
    assert list(results["possible_leaks"]["columns"]) == ["b"]
    assert results["test_accuracy"] > 0.85 and without["low"] < 0.5 < without["high"]
    assert "'b' may give" in results["summary"] and f"{without['value']:.1%}" in results["summary"]


@pytest.mark.parametrize("name", ["product", "age"])
def test_a_feature_of_many_values_that_moves_one_other_is_no_group(part, name):
    rng = np.random.default_rng(0)
    level = np.sort(rng.integers(15, size=200))
    values = np.array([*"abcdefghijklmno"])[level] if name == "product" else level + 1
    frame = NOISE.assign(a=NOISE["a"] + level, **{name: values}, label=level % 2)
    assert (
        name in part(frame.sample(frac=1, random_state=0) if name == "product" else frame).train.X
    )


@pytest.mark.parametrize("kind", ["crossed", "gaps", "afresh", "one long class"])
def test_untidy_recordings_are_still_held_out(part, kind):
    number, frame = ROW // 10, recordings(0)
    if kind == "crossed":
        frame = frame.assign(a=frame["a"] + ROW % 8, batch=ROW % 8)
    elif kind == "gaps":
        number = np.where(ROW % 7 == 0, np.nan, number)
    elif kind == "afresh":
        number = number // 2
    else:
        number = np.maximum(number, 11)
        frame = frame.assign(label=np.where(number == 11, 2, frame["label"]))
    parts = part(frame.assign(recording=number).sample(frac=1, random_state=0))
    assert "groups of 'recording'" in parts.notes[0] and set(parts.test.y) == set(parts.train.y)


@pytest.mark.parametrize("form", ["%H:%M", "%H:%M:%S", "%I:%M %p"])
def test_times_without_dates_serve_only_within_one_day(part, form):
    def log(step):
        clock = pd.date_range("2024-01-01", periods=len(Y), freq=step).strftime(form)
        return NOISE.assign(clock=clock, label=Y)

    for one_day in (log("5min"), log("5min")[::-1]):
        test = part(one_day, time="clock").test
        assert set(test.X["a"]) == set(NOISE["a"][140:])
        assert pd.Timestamp(test.times[0]).year == 1970  # and so the same tomorrow
    with pytest.raises(ValueError, match="row 26, column 'clock'.*order of the days"):
        part(log("1h"), time="clock")
    with pytest.raises(ValueError, match="order of the days"):
        SDAEClassifier().fit(NOISE, Y, times=log("1h")["clock"])


def test_one_day_may_be_sorted_by_class_and_have_rows_without_labels(part):
    log = NOISE.assign(clock=pd.date_range("08:00", periods=200, freq="min").strftime("%H:%M"))
    log = log.assign(label=np.array(["ok", "bad"])[Y]).sort_values("label", kind="stable")
    assert set(part(log, time="clock").test.X["a"]) == set(NOISE["a"][140:])

    log = log.assign(label=log["label"].mask(log.index % 4 == 1))
    for rows in (log, log.sort_index().sort_values("label", kind="stable")):
        unlabelled = set(part(rows, time="clock").unlabelled.X["a"])
        assert len(unlabelled) > 30 and unlabelled <= set(NOISE["a"][:142])


def test_rows_without_labels_that_pass_midnight_are_refused(part):
    clock = pd.date_range("21:00", periods=200, freq="min").strftime("%H:%M")
    log = NOISE.assign(clock=clock, label=np.where(ROW < 150, np.array(["ok", "bad"])[Y], None))
    with pytest.raises(ValueError, match="row 182, column 'clock'.*order of the days"):
        part(log, time="clock")
