"""Rows without a label obey the split plan, and a run says what became of them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import lit_models
from lit_models.cli import main
from lit_models.run.data import Data
from lit_models.run.run import Run
from lit_models.run.tasks import RUN_TASKS

ROWS = 1200
ROW = np.arange(ROWS)


def table_of(seed=0, share=0.1, classes=None, readings=None):
    """Column `a` tells the rows apart, so that each can be traced."""
    rng = np.random.default_rng(seed)
    classes = rng.integers(2, size=ROWS) if classes is None else classes
    if readings is None:
        readings = rng.normal(size=(ROWS, 3)) + 3 * classes[:, None]
    table = pd.DataFrame(readings.round(9), columns=[*"abc"])
    return table.assign(label=np.where(rng.random(ROWS) < share, classes, np.nan))


def smooth(seed, length=10):
    noise = np.random.default_rng(seed).normal(size=(ROWS + length, 3))
    return pd.DataFrame(noise).rolling(length).mean().to_numpy()[length:]


def places(table, rows):
    return table.index[table["a"].round(9).isin(rows.X["a"].round(9))].to_numpy()


@pytest.fixture
def part(saved):
    def part(frame, **options):
        data = Data(files=saved(frame), **options)
        return data.part(data.read(), seed=0)

    return part


@pytest.mark.parametrize("classes", [None, ROW // 300], ids=["shuffled", "sorted by class"])
def test_independent_rows_all_train_but_for_copies_of_test_rows(part, classes):
    table = table_of(classes=classes)
    alone = part(table.dropna())
    assert alone.unlabelled is None
    parts = part(pd.concat([table, alone.test.X[:4], alone.train.X[:2]]))
    pd.testing.assert_frame_equal(parts.test.X, alone.test.X)
    assert len(parts.unlabelled.X) == table["label"].isna().sum() + 2
    assert parts.notes[-1].endswith("left out: 4 that copy a test row.")
    assert len(parts.unlabelled_for_refit(parts.for_refit()[1]).X) == len(parts.unlabelled.X) + 4


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=8)
@given(seed=st.integers(0, 99), is_given=st.booleans(), share=st.sampled_from([0.02, 0.3]))
def test_none_is_of_a_test_group_and_each_has_its_groups_unit(part, seed, is_given, share):
    rng = np.random.default_rng(seed)
    batch = rng.permutation(ROW // 30)
    readings = rng.normal(size=(40, 3))[batch] + rng.normal(0, 0.2, (ROWS, 3))
    table = table_of(seed, share, batch % 2, readings)
    table.insert(0, "batch", batch)
    parts = part(table, group="batch" if is_given else None)
    sides = parts.train, parts.test, parts.unlabelled
    trained, tested, used = (batch[places(table, rows)] for rows in sides)
    assert not set(tested) & {*trained, *used} and set(trained) <= set(used)
    unit_of = dict(zip(trained, parts.plan.units, strict=True))
    assert parts.unlabelled.groups.tolist() == [unit_of.get(name, -1) for name in used]


@pytest.mark.parametrize("is_alike", [False, True])
def test_none_is_later_than_the_tests_start_or_in_its_gap(part, is_alike):
    table = table_of(share=0.03, readings=smooth(1) if is_alike else None)
    hours = pd.date_range("2024-01-01", periods=ROWS, freq="h").astype(str).to_series(index=ROW)
    table.insert(0, "when", hours.where(table["label"].notna() | (ROW % 100 > 0)))
    parts = part(table.sample(frac=1, random_state=0), time="when")
    start, used = places(table, parts.test).min(), places(table, parts.unlabelled)
    assert bool(parts.plan.reach) == is_alike and "with no time" in parts.notes[-1]
    assert start - (150 if is_alike else 4) < used.max() < start - 6 * is_alike
    # On the plan's scale, they fall among the labelled rows as they do in time.
    hour = table.set_index(table["a"].round(9))["when"]
    times = pd.concat([hour[rows.X["a"].round(9)] for rows in (parts.train, parts.unlabelled)])
    position = np.append(parts.plan.position, parts.unlabelled.times)
    assert times.iloc[np.argsort(position)].is_monotonic_increasing


@pytest.mark.parametrize("share", [0.03, 0.5])
@pytest.mark.parametrize("is_shuffled", [False, True])
def test_none_is_inside_or_beside_the_tests_blocks(part, share, is_shuffled):
    table = table_of(2, share, ROW // 400, smooth(2))
    table.insert(0, "id", ROW)
    parts = part(table.sample(frac=1, random_state=0) if is_shuffled else table)
    tested, used = places(table, parts.test), places(table, parts.unlabelled)
    assert np.abs(used[:, None] - tested).min() > 5
    for one_class in range(3):
        block = tested[tested // 400 == one_class]
        assert not ((used > block.min()) & (used < block.max())).any()
    assert len(used) > 0.4 * table["label"].isna().sum()


def test_none_is_of_the_held_out_condition_and_each_follows_its_own_into_the_folds(part):
    table = table_of()
    table.insert(0, "load", np.where(table["label"].isna() & (ROW < 20), np.nan, ROW % 4))
    parts = part(table, held_out=["load=3"])
    used = places(table, parts.unlabelled)
    assert used.tolist() == table.index[table["label"].isna() & (table["load"] < 3)].tolist()
    unit_of = dict(zip(places(table, parts.train) % 4, parts.plan.units, strict=True))
    assert parts.unlabelled.groups.tolist() == [unit_of[load] for load in used % 4]


@pytest.mark.parametrize("share", [0.03, 0.6])
def test_none_is_beside_a_condition_that_a_series_runs_on_into(part, share):
    table = table_of(share=share, readings=smooth(4)).assign(load=ROW // 300)
    parts = part(table, held_out=["load=1"])
    used = places(table, parts.unlabelled)
    assert parts.plan.grouped_by == "conditions of 'load'"
    assert np.abs(used[:, None] - places(table, parts.test)).min() > 5
    assert len(used) > 0.6 * table["label"].isna().sum()


def test_none_is_from_the_test_file_or_of_its_groups_or_its_time(part, saved):
    table = table_of().assign(pump=ROW // 100, day=ROW)
    table.loc[(ROW >= 700) & (ROW < 1000), "label"] = np.nan
    is_test = (ROW >= 1000) | ((ROW >= 900) & (ROW % 2 == 0))
    test = saved(table[is_test], "test.csv")
    table.loc[table["pump"] == 7, "pump"] = 11
    late = table_of(3, share=0)[:5].assign(pump=3, day=5000)
    parts = part(pd.concat([table[~is_test], late]), test=test, group="pump", time="day")
    wanted = table.index[table["label"].isna() & ~is_test & (table["pump"] != 11)]
    assert places(table, parts.unlabelled).tolist() == wanted.tolist()
    assert "100 of the test's groups; 5 from the test's start on" in parts.notes[-1]
    assert len(parts.unlabelled_for_refit(parts.for_refit()[1]).X) == len(wanted) + 105


def test_the_families_know_who_learns_from_them():
    for task in RUN_TASKS.values():
        for family in task.families.values():
            estimator = getattr(lit_models, family.search)
            assert family.takes_unlabelled == estimator.learns_from_unlabelled


@pytest.fixture
def fit(short_training, tmp_path, monkeypatch, capsys):
    """Runs the command without rivals or figures, and returns its results and what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Run, "draw", lambda *args: None)
    monkeypatch.setattr(Run, "_rivals", property(lambda run: ([run.untuned()], [])))
    monkeypatch.setattr("lit_models.run.rivals._MOST_CELLS_BESIDE", 0)

    def fit(options="", status=0, out="run"):
        command = f"fit data.csv --out {out} --folds 1 --ensemble 1 --jobs 1 --trials 1 {options}"
        assert main(command.split()) == status
        path = Path(out, "results.json")
        return json.loads(path.read_bytes()), "".join(capsys.readouterr())

    return fit


def test_a_run_counts_them_and_they_and_its_condition_are_its_identity(fit):
    table = table_of(share=0.3)[:300].assign(load=ROW[:300] % 3)
    table.to_csv("data.csv", index=False)
    permitted = (table["label"].isna() & (table["load"] < 2)).sum()
    results, _ = fit("--hold-out load=2 --refit")
    assert 0.9 * permitted < results["unlabelled_rows"] <= permitted
    assert any(f"{results['unlabelled_rows']} " in note for note in results["notes"])
    assert results["held_out"] == {"load": ["2"]}
    assert len(lit_models.load("run/model").predict(table[[*"abc"]])) == 300

    Path("run/results.json").unlink()
    assert fit("--hold-out LOAD=2.0 --refit")[0] == results
    assert "held out (was" in fit("--hold-out load=1", status=1)[1]
    table.dropna().to_csv("data.csv", index=False)
    assert "unlabelled rows (was" in fit("--hold-out load=2", status=1)[1]

    table.to_csv("data.csv", index=False)
    results, printed = fit("--model elm", out="elm")
    assert results["unlabelled_rows"] == 0 and "Only an SDAE that predicts classes" in printed


def test_a_run_or_a_study_that_began_without_them_goes_on_so(fit):
    table = table_of(share=0.05, readings=smooth(1))  # all its rows would give another split
    table.dropna().to_csv("data.csv", index=False)
    before, _ = fit()
    record = json.loads(Path("run/run.json").read_bytes())
    del record["settings"]["unlabelled rows"], record["settings"]["held out"]
    del record["search"]["unlabelled_rows"]
    Path("run/run.json").write_text(json.dumps(record))
    shutil.copy("run/study.db", "shared.db")
    table.to_csv("data.csv", index=False)
    results, printed = fit()
    assert results == before and "is finished" in printed and "began without them" in printed
    for out, options in {"run": "", "other": "--storage shared.db"}.items():
        results, _ = fit(f"--trials 2 {options}", out=out)
        assert (results["n_trials"], results["unlabelled_rows"]) == (2, 0)
        assert results["train_rows"] == before["train_rows"]
