import io
import json

import numpy as np
import optuna
import pandas as pd
import pytest

from lit_models import load, report
from lit_models.cli import fit as fit_options
from lit_models.cli import main
from lit_models.report.baselines import BASELINES
from lit_models.run.tasks import RUN_TASKS

pytestmark = pytest.mark.usefixtures("short_training")


@pytest.fixture
def table(messy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = messy[0].assign(fault=messy[1])
    frame.to_csv("data.csv", index=False)
    return frame


@pytest.fixture
def no_report(monkeypatch):
    """Drawing takes longer than these searches. The first test does draw."""
    monkeypatch.setattr(report, "write_report", lambda *args, **kwargs: None)


def fit(*options, file="data.csv", out="run"):
    small = ["--trials", "4", "--folds", "2", "--ensemble", "2", "--jobs", "1"]
    return main(["fit", file, "--out", out, *small, *options])


def results(out="run"):
    with open(f"{out}/results.json", encoding="utf-8") as file:
        return json.load(file)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def trials(out):
    study = optuna.load_study(study_name="psotune", storage=f"sqlite:///{out}/study.db")
    return [(trial.params, trial.value) for trial in study.trials]


@pytest.mark.parametrize("family", ["sdae", "elm"])
def test_from_a_file_to_a_report_and_predictions(family, table, tmp_path, capsys):
    (tmp_path / "run").mkdir()
    assert fit("--gpus", "99", "--model", family) == 0
    out, err = capsys.readouterr()
    assert err.startswith("File") and err.count("99 asked for") == 1
    assert all(name in out for name in ("SVM", "Random forest", "Untuned", "optuna-dashboard"))
    made = {path.name for path in (tmp_path / "run").iterdir()}
    assert made == {
        "run.json",
        "study.db",
        "results.json",
        "model",
        "figures",
        "report.html",
        "report.xlsx",
    }
    assert {path.name for path in tmp_path.iterdir()} == {"run", "data.csv"}
    found = results()
    assert (found["n_trials"], found["n_fits"], found["test_rows"]) == (4, 8, 45)
    assert found["test_accuracy"] > 0.9
    page = (tmp_path / "run/report.html").read_text("utf-8")
    assert f"calls {found['test_unknown']:.1%} of the test rows unknown" in page
    assert {left["name"] for left in found["unknown"]["left_out"]} == set(table["fault"])
    assert "Class left out" in page

    assert main(["predict", "run", "data.csv"]) == 0
    predicted = pd.read_csv(io.StringIO(capsys.readouterr().out))["prediction"].str.lstrip("'")
    assert predicted.tolist() == load("run").predict(table).tolist()


def test_a_finished_run_is_repeated_or_extended_but_never_overwritten(
    table, tmp_path, capsys, no_report
):
    fit()
    first, before = capsys.readouterr().out, contents(tmp_path)
    assert fit() == fit("--trials", "2") == 0
    assert capsys.readouterr().out == first * 2
    assert fit("--seed", "1") == fit("--drop", "noise") == fit("--scoring", "accuracy") == 1
    assert capsys.readouterr().err.count("holds another run") == 3
    assert contents(tmp_path) == before
    earlier = trials("run")
    assert fit("--trials", "6") == 0
    assert results()["n_trials"] == 6 and trials("run")[:4] == earlier


def test_a_folder_with_other_peoples_files_is_refused(table, tmp_path, capsys):
    (tmp_path / "report.html").write_text("mine")
    assert fit(out=".") == fit(out="data.csv") == 1
    assert "no run's" in capsys.readouterr().err
    assert (tmp_path / "report.html").read_text() == "mine"


def test_test_rows_change_nothing_but_the_score(table, no_report):
    table[:100].to_csv("train.csv", index=False)
    table[100:].to_csv("a.csv", index=False)
    pd.concat([table[100:].assign(gas=1e6, fault="wear"), table[:7]]).to_csv("b.csv", index=False)
    assert [fit("--test", f"{name}.csv", file="train.csv", out=name) for name in "ab"] == [0, 0]
    assert trials("a") == trials("b")
    np.testing.assert_array_equal(load("a").predict_proba(table), load("b").predict_proba(table))
    assert results("a")["test_rows"] == results("b")["test_rows"] == 50
    assert "Left out of the test score: 7" in " ".join(results("b")["notes"])
    assert fit("--test", "train.csv", file="train.csv", out="c") == 1


@pytest.mark.parametrize("copies", [1, 3])
def test_shuffled_labels_score_at_chance_even_with_duplicate_rows(copies, table, no_report):
    rng = np.random.default_rng(0)
    noise = (
        pd.DataFrame(rng.normal(size=(300, 30)))
        .add_prefix("f")
        .assign(label=rng.permutation(300) % 2)
    )
    pd.concat([noise] * copies).to_csv("noise.csv", index=False)
    assert fit(file="noise.csv") == 0
    assert results()["test_accuracy"] == pytest.approx(0.5, abs=0.13)


def test_groups_and_times_decide_the_split(table, no_report):
    days = pd.date_range("2024-01-01", periods=150)[::-1]
    table.assign(day=days, unit=np.arange(150) // 15).to_csv("data.csv", index=False)
    assert fit("--time", "day", "--drop", "unit", out="ordered") == fit("--group", "unit") == 0
    latest = table[:45]
    assert results("ordered")["test_accuracy"] == load("ordered").score(latest, latest["fault"])
    assert results()["test_rows"] % 15 == 0 and "unit" not in load("run").features


def test_a_class_of_one_row_trains_and_is_said_to_be_unscored(table, no_report, capsys):
    table.assign(fault=["rare", *table["fault"][1:]]).to_csv("data.csv", index=False)
    assert fit() == 0
    assert "lack of test rows: class 'rare'" in capsys.readouterr().err
    assert "rare" in load("run").classes_


def test_the_command_offers_every_scoring():
    assert {name: tuple(task.scorings) for name, task in RUN_TASKS.items()} == fit_options.SCORINGS


def test_a_run_without_a_whole_trial_is_not_called_tuned(table, no_report, capsys):
    assert fit("--timeout", "0.01") == 0
    found, out = results(), capsys.readouterr().out
    assert (found["n_trials"], found["models"][0]["name"]) == (0, "Default SDAE")
    assert "PSO-SDAE" not in out + found["verdict"] and "Run the command again" in out


def test_a_baseline_that_is_left_out_is_named(table, no_report, capsys, monkeypatch):
    monkeypatch.setitem(BASELINES, "svm", BASELINES["svm"]._replace(can_afford=lambda shape: False))
    assert fit("--model", "elm") == 0
    assert "SVM was left out" in results()["notes"][-1]
    assert results()["notes"][-1] in capsys.readouterr().out


@pytest.fixture
def wear(tmp_path, monkeypatch):
    """A quantity that varies only in its tenth digit, with noise of 0.1."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(200, 3)).round(3), columns=[*"abc"])
    frame["wear"] = (4e8 + frame["a"] - frame["b"] + rng.normal(0, 0.1, 200)).round(3)
    frame.to_csv("data.csv", index=False)
    return frame


def test_from_a_quantity_to_a_report_and_intervals(wear, tmp_path, capsys):
    wear[:140].to_csv("train.csv", index=False)
    wear[140:].to_csv("test.csv", index=False)
    assert fit("--test", "test.csv", file="train.csv") == 0
    out, found = capsys.readouterr().out, results()
    assert all(name in out for name in ("RMSE", "Linear model", "Gradient boosting", "Untuned"))
    assert (found["task"], found["scoring"]) == ("quantity", "rmse")
    assert "test_accuracy" not in found and "RMSE" in (tmp_path / "run/report.html").read_text()

    for _ in range(2):  # the second time replaces the first's file
        assert main(["predict", "run", "test.csv", "--out", "new.csv"]) == 0
    written, truth = pd.read_csv("new.csv"), wear["wear"][140:].to_numpy()
    assert list(written)[:3] == ["prediction", "low", "high"]
    intervals = load("run").predict_interval(wear[140:])
    np.testing.assert_allclose(written[["low", "high"]], intervals, rtol=0, atol=1e-6)
    errors = written["prediction"] - truth
    assert found["test_rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)), abs=1e-6)
    assert found["test_mae"] == pytest.approx(errors.abs().mean(), abs=1e-6)
    assert found["test_r2"] > 0.9
    assert ((written["low"] <= truth) & (truth <= written["high"])).mean() > 0.75


def test_options_that_do_not_suit_the_task_are_refused_at_once(wear, tmp_path, capsys):
    wear.assign(label=np.arange(200) % 2, w=1).to_csv("classes.csv", index=False)
    for options, file, message in [
        (["--model", "elm"], "data.csv", "--model elm cannot predict"),
        (["--scoring", "roc_auc"], "data.csv", "one of rmse, mae, r2"),
        (["--scoring", "mae"], "classes.csv", "one of brier"),
        (["--weight", "a"], "data.csv", "from 0 up in every row"),
        (["--weight", "w", "--model", "elm"], "classes.csv", "takes no --weight"),
    ]:
        assert fit(*options, file=file) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert message in line and not (tmp_path / "run").exists()


def test_rows_of_no_weight_teach_nothing(wear, no_report):
    trusted = np.arange(200) % 2
    spoiled = wear.assign(wear=wear["wear"] + 5 * (1 - trusted), trust=trusted, day=range(200))
    spoiled.to_csv("data.csv", index=False)
    assert fit("--label", "wear", "--weight", "trust", "--time", "day") == 0
    assert load("run").features == [*"abc"] and load("run").score(wear, wear["wear"]) > 0.8


def test_a_monotone_copy_of_a_quantity_is_named_with_the_error_without_it(wear, no_report):
    wear.assign(cost=np.exp(wear["wear"] - 4e8)).to_csv("data.csv", index=False)
    assert fit("--label", "wear") == 0
    leaks = results()["possible_leaks"]
    assert list(leaks["columns"]) == ["cost"] and 0.05 < leaks["rmse_without"]["value"] < 0.5
    assert "'cost'" in results()["summary"]
