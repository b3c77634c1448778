"""Files that once got a false score, and the promise that test rows decide nothing."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lit_models import PSOSDAEClassifier
from lit_models.data.plan import SplitPlan
from lit_models.run.data import Data
from lit_models.run.run import Resources, Run, Settings
from scripts.benchmarks.plants import PLANTS

pytestmark = pytest.mark.usefixtures("short_training")
ROW = np.arange(200)
NOISE = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)).round(3), columns=[*"abc"])
Y = np.random.default_rng(1).integers(2, size=200)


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


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=12)
@given(
    spoils=st.sets(st.sampled_from(list(SPOILS)), min_size=1),
    how=st.sampled_from(["random", "time", "file"]),
    seed=st.integers(0, 99),
)
def test_test_rows_change_neither_the_features_nor_the_model(part, saved, spoils, how, seed):
    table = NOISE.assign(line=ROW * 7 % 4, site=["north", "south"] * 100, rate=5.0, valve=Y)
    table = table.assign(day=ROW, label=Y)
    train, test = ROW[:140], ROW[140:]
    if how == "random":
        train, test = SplitPlan.given(200).holdout(Y)

    def fit(rows):
        frame = pd.concat([table.iloc[train], rows]).sort_index()
        if how == "file":
            parts = part(table.iloc[train], test=saved(rows.assign(line=1), "test.csv"))
        else:
            with pytest.MonkeyPatch.context() as patch:
                if how == "random":  # given the split
                    patch.setattr(SplitPlan, "holdout", lambda *args: (train, test))
                parts = part(frame, time="day" if how == "time" else None)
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


def test_a_measurement_that_the_table_is_sorted_by_stays(part):
    frame = NOISE.assign(a=NOISE["a"] + 10, label=NOISE["a"] > 0).sort_values("a")
    assert list(part(frame).train.X) == ["a", "b", "c"]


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
    class Undrawn(Run):
        def draw(self, *args):
            pass

    data = Data(files=saved(NOISE.assign(label=np.where(NOISE["b"] > 0, "holds", "slips"))))
    run = Undrawn.from_files(data, tmp_path / "run", Settings(folds=2), Resources(trials=4, jobs=1))
    results = run.results()
    without = results["possible_leaks"]["accuracy_without"]
    assert list(results["possible_leaks"]["columns"]) == ["b"]
    assert results["test_accuracy"] > 0.85 and without["low"] < 0.5 < without["high"]
    assert "'b' may give" in results["summary"] and f"{without['value']:.1%}" in results["summary"]
