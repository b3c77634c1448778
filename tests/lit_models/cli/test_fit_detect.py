import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from lit_models import SDAEDetector, load
from lit_models.cli import main
from lit_models.run.detection.run import DetectionRun

WEAR = "=<b>wear"


@pytest.fixture
def log(tmp_path, monkeypatch):
    """A series with one stretch of each of two faults."""
    monkeypatch.chdir(tmp_path)
    values = lfilter([0.6], [1, -0.8], np.random.default_rng(0).normal(size=(500, 3)), axis=0)
    frame = pd.DataFrame(values.round(3), columns=["heat", "flow", "noise"])
    frame = frame.assign(day=pd.date_range("2024-01-01", periods=500), state="normal")
    frame.loc[100:129, ["flow", "state"]] = -9, "leak"
    frame.loc[420:449, ["heat", "state"]] = 9, WEAR
    frame.to_csv("data.csv", index=False)
    return frame


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr(DetectionRun, "_draw", lambda *args: None)


def fit(*options, file="data.csv"):
    return main(["fit", file, "--detect", "--out", "run", *options])


def results():
    return json.loads(Path("run/results.json").read_bytes())


def test_from_a_log_to_a_report_that_is_rebuilt_as_it_was(log, capsys):
    assert fit("--time", "day", "--refit") == 0
    out, found = capsys.readouterr().out, results()
    page = Path("run/report.html").read_text("utf-8")
    names = ["SDAE detector", "PCA residual", "Mahalanobis", "Isolation forest"]
    assert [model["name"] for model in found["models"]] == names
    for text in [*names, "leak", "was taken as healthy", "scored-model/", "refitted on 440 rows"]:
        assert text in out and text in page
    assert "&lt;b&gt;wear" in page and WEAR not in page
    assert (found["task"], found["healthy_class"]) == ("healthy", "normal")
    assert found["test_detection_rate"] > 0.95 and found["test_false_alarm_rate"] < 0.1

    # Each row's score is the one that it has in the whole log, under the model that did not see it.
    sheets = pd.read_excel("run/report.xlsx", sheet_name=None, engine="openpyxl")
    drawn = sheets["Novelty"]
    novelty = load("run/scored-model").novelty(log)[drawn["Row"] - 2]
    np.testing.assert_allclose(drawn["Novelty"], novelty)
    assert not np.allclose(novelty, load("run").novelty(log)[drawn["Row"] - 2])
    assert found["test_false_alarm_rate"] == np.mean(novelty[drawn["State"] == "Healthy"] > 1)
    assert set(sheets["Faults"]["Fault"]) == {"leak", WEAR}

    Path("run/figures/novelty_over_time.png").write_bytes(b"")
    assert fit("--time", "day", "--refit") == 0
    assert "Rebuilding" in capsys.readouterr().err and results() == found
    assert Path("run/report.html").read_text("utf-8") == page


def test_a_bare_file_is_learned_and_predicted(log, capsys, no_report):
    log[:100].iloc[:, :3].to_csv("bare.dat", sep=" ", index=False, header=False)
    log.iloc[:, :3].to_csv("later.dat", sep=" ", index=False, header=False)
    assert fit("--test", "later.dat", "--refit", file="bare.dat") == 0
    found = results()
    assert "no test row to add" in found["summary"] and "among them" not in found["summary"]
    assert "test_false_alarm_rate" not in found and load("run").label is None
    assert main(["predict", "run", "later.dat", "--out", "new.csv"]) == 0
    assert found["test_flagged"] == np.mean(pd.read_csv("new.csv")["novelty"] > 1) > 0.1


def test_a_finished_folder_follows_the_options_of_the_model_and_no_others(
    log, capsys, no_report, monkeypatch
):
    assert fit() == 0
    with monkeypatch.context() as patch:
        patch.delattr(SDAEDetector, "fit")
        assert fit() == fit("--false-alarms", "0.01") == 0
        assert fit("--seed", "1") == fit("--drop", "noise") == 1
        assert main(["fit", "data.csv", "--out", "run"]) == 1
    assert capsys.readouterr().err.count("holds another run") == 3
    assert fit("--false-alarms", "0.2") == 0
    assert results()["false_alarms"] == load("run").known.false_alarms == 0.2
    assert fit("--healthy", "leak") == 0
    assert results()["healthy_class"] == "leak" and results()["train_rows"] < 30


def test_a_constant_that_restates_the_label_is_asked_about_and_then_named(log, capsys, no_report):
    log.assign(ticket=(log["state"] != "normal") * 3).to_csv("data.csv", index=False)
    assert fit() == main(["inspect", "data.csv", "--detect"]) == 1
    assert capsys.readouterr().err.count('--drop "ticket"') == 2
    assert fit("--keep", "ticket") == 0
    assert "'ticket' keeps one value" in results()["summary"]


@pytest.mark.parametrize("by_class", [False, True])
def test_faults_are_found_in_each_of_several_modes(by_class, log, no_report):
    rng, mode = np.random.default_rng(0), np.append(np.arange(400) // 100, np.arange(40) % 4)
    values = rng.normal(size=(440, 4)) + rng.normal(0, 8, (4, 4))[mode]
    values[400:, :2] += [7, -7]
    names = np.array([*"ABCD"])[mode]
    label = np.where(np.arange(440) < 400, names if by_class else "normal", "fault")
    table = pd.DataFrame(values.round(3), columns=[*"pqrs"]).assign(machine=names, label=label)
    table.to_csv("data.csv", index=False)
    options = ["--drop", "machine", "--healthy", "A,B,C", "--healthy", "D"] if by_class else []
    assert fit(*options) == 0
    found = results()
    assert found["test_faulty_rows"] == 40
    assert found["test_detection_rate"] > 0.8 and found["test_false_alarm_rate"] < 0.06


def test_many_false_alarms_name_the_column_that_moved(log, no_report):
    log[:400].to_csv("data.csv", index=False)
    log[450:].assign(noise=log["noise"] + 20).to_csv("later.csv", index=False)
    assert fit("--test", "later.csv") == 0
    (caution,) = [
        line for line in results()["summary"].splitlines() if "columns that moved" in line
    ]
    assert "'noise': usually" in caution and "'heat'" not in caution


@pytest.mark.parametrize(
    "option",
    ["--trials 4", "--miss-cost 9", "--model elm", "--scoring brier", "--task classes", "--pca 2"],
)
def test_options_of_a_search_are_refused_by_name(option, log, capsys):
    assert fit(*option.split()) == 1
    assert f"takes no {option.split()[0]}" in capsys.readouterr().err and not Path("run").exists()


@pytest.mark.parametrize("command", ["fit", "inspect"])
@pytest.mark.parametrize("label", [{}, {"state": "normal"}, {"label": 0}])
def test_a_file_of_one_class_points_to_detect(command, label, log, capsys):
    log.iloc[:, :3].assign(**label).to_csv("data.csv", index=False)
    assert main([command, "data.csv"]) == 1
    assert "give --detect" in capsys.readouterr().err


def test_inspect_shows_a_detectors_reading_without_the_heavy_libraries(log):
    code = """if True:
        import sys
        from lit_models.cli import main
        assert main(["inspect", "data.csv", "--detect"]) == 0
        assert not {"torch", "sklearn"} & set(sys.modules)
    """
    out = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True)
    assert "'normal' was taken as healthy: 440 rows" in out.stdout


def test_a_counter_is_named_and_raises_no_alarm(log, capsys, no_report):
    hours = 1000.5 + np.random.default_rng(0).uniform(20, 24, len(log)).cumsum()
    log.assign(run_hours=hours).to_csv("data.csv", index=False)
    assert fit("--time", "day") == 0
    assert "'run_hours'" in capsys.readouterr().out
    assert results()["test_false_alarm_rate"] < 0.1


@pytest.mark.parametrize("kept", [False, True])
def test_keep_overrides_drift_and_codes(log, no_report, kept):
    log["wear"] = np.random.default_rng(0).uniform(0.5, 1, len(log)).cumsum().round(2)
    log.loc[::25, "noise"] = -999
    log.to_csv("data.csv", index=False)
    assert fit("--time", "day", *(["--keep", "wear", "--keep", "noise"] if kept else [])) == 0
    notes = " ".join(results()["notes"])
    assert ("loosely" in notes) == ("bad-value" in notes) == (not kept)
    worn = log[201:220].assign(wear=1000)
    assert (np.median(load("run/model").novelty(worn)) > 1) == kept
