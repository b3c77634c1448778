"""`psotune fit` on folders of made-up recordings."""

import json
import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy.io import wavfile
from scipy.signal import lfilter

from lit_models import load, report
from lit_models.cli import main
from lit_models.report.detection import document
from lit_models.run.data import Data
from lit_models.run.recordings.parts import part
from lit_models.run.recordings.stock import read_training
from lit_models.run.run import Run

RATE, WINDOW = 8000, 64
TONES = {"normal": 500, "outer row": 1500, "=ball": 3000}
NAMES = ["--names", "{class}_{load}"]
SMALL = ["--trials", "2", "--ensemble", "1", "--jobs", "1"]


def tone(hertz, seed, windows=12, height=2.0):
    seconds = np.arange(windows * WINDOW) / RATE
    noise = np.random.default_rng(seed).normal(size=len(seconds))
    return (height * np.sin(2 * np.pi * hertz * seconds) + noise).astype(np.float32)


def write(path, signal):
    Path(path).parent.mkdir(exist_ok=True)
    wavfile.write(path, RATE, signal)


def write_rig(folder="rig", loads=range(3)):
    for i, (name, hertz) in enumerate(TONES.items()):
        for level in loads:
            write(f"{folder}/{name}_{level}.wav", tone(hertz, seed=10 * level + i))


def fit(*options, files="rig", out="run"):
    small = [] if "--detect" in options else SMALL
    return main(["fit", files, "--window", str(WINDOW), "--out", out, *small, *options])


def results(out="run"):
    return json.loads(Path(out, "results.json").read_text(encoding="utf-8"))


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty folder, with brief training and no figures or baselines, which cost the most."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("lit_models.sdae.recipes._ROWS_SEEN", 50_000)
    monkeypatch.setattr(Run, "baselines", [])
    monkeypatch.setattr(report, "write_report", lambda *args, **kwargs: None)
    monkeypatch.setattr(document, "write_report", lambda *args, **kwargs: None)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """The folder of a whole run with a condition held out, beside its recordings."""
    folder = tmp_path_factory.mktemp("recordings")
    with chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.setattr("lit_models.sdae.recipes._ROWS_SEEN", 50_000)
        patch.setattr(Run, "baselines", ["linear"])
        patch.setattr("lit_models.report.figures.draw", blank_figure)
        write_rig()
        write("rig/normal_7.wav", tone(500, seed=1)[: WINDOW - 1])
        assert fit(*NAMES, "--hold-out", "load=2", "--refit") == 0
    return folder


def blank_figure(chart, words):
    from matplotlib.figure import Figure

    return Figure(figsize=(0.1, 0.1))


def test_a_held_out_condition_is_scored_recording_by_recording(finished):
    found = results(finished / "run")
    assert found["test_accuracy"] > 0.95 and found["models"][0]["groups"] == 3
    windows = found["windows"]
    assert (windows["length"], windows["rate"], windows["train"]["step"]) == (WINDOW, RATE, 16)
    assert sorted(windows["test"]["recordings"]) == sorted(f"{name}_2.wav" for name in TONES)
    assert found["train_rows"] == 6 * 45 and found["test_rows"] == 3 * 12
    assert any("groups of 'load'" in note and "2 folds" in note for note in found["notes"])
    assert any(windows["family"] in note for note in found["notes"])
    assert "normal_7.wav" in json.dumps(found["table"])
    assert "possible_leaks" not in found and "another machine" not in found["summary"]

    scored = load(finished / "run/scored-model")
    for line in found["test_recordings"]:
        signal = wavfile.read(finished / "rig" / line["recording"])[1]
        assert line["accuracy"] == np.mean(scored.predict(signal[:, None]) == line["class"])
    (condition,) = found["test_conditions"]
    assert condition == {
        "condition": "load",
        "value": "2",
        "windows": 36,
        "accuracy": found["test_accuracy"],
    }


def test_the_report_speaks_of_windows_and_leaves_the_users_words(finished):
    found = results(finished / "run")
    page = (finished / "run/report.html").read_text(encoding="utf-8")
    for text in (found["summary"], page):
        assert "test windows" in text and "test row" not in text
        assert "outer row_2.wav" in text and "outer window" not in text
    book = openpyxl.load_workbook(finished / "run/report.xlsx")
    assert {line[1] for line in book["Recordings"].values} == {"Class", *TONES}
    assert not any(cell.data_type == "f" for line in book["Recordings"] for cell in line)


def test_the_refitted_model_has_every_load_and_takes_the_raw_signal(finished):
    assert results(finished / "run")["delivered_rows"] == 9 * 45
    model = load(finished / "run")
    assert model.windowing.length == WINDOW and model.source["labels"] == ["class"]
    assert list(model.predict(tone(3000, seed=99)[:, None])) == ["=ball"] * 12


def test_a_run_is_rebuilt_as_it_was_and_refuses_other_data(finished, here, capsys):
    shutil.copytree(finished, ".", dirs_exist_ok=True)
    options, before = [*NAMES, "--hold-out", "LOAD=2.0", "--refit"], results()
    Path("run/results.json").unlink()
    assert fit(*options) == 0 and "Rebuilding" in capsys.readouterr().err
    for key in ("test_accuracy", "test_recordings", "windows", "notes"):
        assert results()[key] == before[key]

    assert fit(*options, "--window", "32") == 1
    assert "window (was 64, now 32)" in capsys.readouterr().err
    assert fit(*NAMES, "--hold-out", "load=1") == 1 and "held out" in capsys.readouterr().err
    write("rig/normal_0.wav", tone(500, seed=77))
    assert fit(*options) == 1 and "These differ: data" in capsys.readouterr().err


def test_noise_with_a_colour_for_each_recording_scores_at_chance(here):
    rng = np.random.default_rng(0)
    for number, name in enumerate(rng.permutation(["a", "b"] * 40)):
        colour = rng.normal(size=12)
        signal = lfilter(colour, 1, rng.normal(size=6 * WINDOW))
        write(f"noise/{name}_{number}.wav", signal.astype(np.float32))
    assert fit("--names", "{class}_{take}", "--folds", "2", files="noise") == 0
    ours = results()["models"][0]
    assert ours["groups"] == 24 and ours["accuracy"]["low"] < 0.5 < ours["accuracy"]["high"]
    assert ours["accuracy"]["value"] < 0.7
    assert "not clearly better than guessing" in results()["summary"]


def test_one_recording_for_each_class_is_said_to_prove_little(here):
    write_rig(loads=[0])
    assert fit(*NAMES, "--model", "elm") == 0
    assert "one recording cannot show how the model does on another machine" in results()["summary"]


def test_a_label_column_gives_a_quantity_and_a_test_folder_its_score(here):
    def log(path, seed):
        level = np.repeat(np.random.default_rng(seed).uniform(1, 5, 20), WINDOW)
        wear = level + np.linspace(0, 0.01, len(level))
        Path(path).parent.mkdir(exist_ok=True)
        pd.DataFrame({"x": level * tone(900, seed, 20), "wear": wear}).to_csv(path, index=False)
        return wear.reshape(-1, WINDOW).mean(axis=1)

    for seed in range(3):
        log(f"logs/{seed}.csv", seed)
    means = log("later/new.csv", 9)
    log("later/copy.csv", 0)
    assert fit("--label", "wear", "--task", "quantity", "--test", "later", files="logs") == 0
    found = results()
    (line,) = found["test_recordings"]
    assert line["recording"] == "new.csv" and line["mean_label"] == pytest.approx(means.mean())
    assert found["test_r2"] > 0.6 and any("'copy.csv'" in note for note in found["notes"])


def test_test_recordings_touch_neither_the_family_nor_the_training_windows(here):
    def parts():
        data = Data(files="rig", names="{class}_{load}", window=WINDOW, held_out=["load=2"])
        return part(data, read_training(data), seed=0)[0]

    write_rig()
    before = parts()
    for seed, name in enumerate(TONES):
        write(f"rig/{name}_2.wav", 1000 * tone(2000, 50 + seed))
    after = parts()
    assert after.windowing == before.windowing and after.notes == before.notes
    pd.testing.assert_frame_equal(after.train.X, before.train.X)


def test_windows_without_a_label_train_unless_they_follow_the_test(here):
    pieces = [(None, 500), ("a", 500), ("b", 3000), (None, 3000)]
    frames = [
        pd.DataFrame({"x": tone(hertz, seed, 16), "class": name})
        for seed, (name, hertz) in enumerate(pieces)
    ]
    pd.concat(frames).to_csv("log.csv", index=False)
    assert fit("--folds", "2", files="log.csv") == 0
    assert results()["unlabelled_rows"] == 61  # the first stretch, at a quarter of a window apart
    assert any("16 windows without a label" in note for note in results()["notes"])


def test_a_detector_keeps_its_false_alarms_and_names_the_band(here):
    for take in range(6):
        write(f"rig/normal_{take}.wav", tone(500, take, windows=60))
    write("rig/whistle_0.wav", tone(500, 9) + tone(3000, 10, height=4) - tone(0, 10))
    assert fit("--names", "{class}_{take}", "--detect", "--false-alarms", "0.02") == 0
    found, model = results(), load("run")
    assert found["test_detection_rate"] == 1 and found["lags"] == 0 == model.lags
    assert found["test_healthy_rows"] == 120 and len(found["windows"]["train"]["recordings"]) == 4
    assert np.mean(model.novelty(tone(500, 99, windows=1000)[:, None]) > 1) < 0.05

    (fault,) = (line for line in found["test_recordings"] if line["state"] == "fault")
    reason = fault["reasons"].split("; ")[0]
    features = model.windowing.features
    rise = features(tone(3000, 1, height=9)[:, None], np.array([0])).iloc[0]
    rise -= features(tone(0, 1)[:, None], np.array([0])).iloc[0]
    assert reason in rise.nlargest(3).index and reason in found["summary"]


def test_a_detector_needs_no_classes_and_takes_faults_from_a_test_set(here):
    for take in range(3):
        write(f"sound/pump{take}.wav", tone(500, take, windows=30))
    assert fit("--detect", files="sound") == 0
    assert "all its windows were taken as healthy" in results()["summary"]
    assert results()["test_rows"] == 30 and "are of one recording" in results()["summary"]

    write_rig("sound_rig", loads=[4])
    for name in ("outer row", "=ball"):
        Path(f"sound_rig/{name}_4.wav").unlink()
    write_rig(loads=[5])
    assert fit(*NAMES, "--detect", "--test", "rig", "--refit", files="sound_rig", out="b") == 0
    assert (results("b")["test_healthy_rows"], results("b")["test_faulty_rows"]) == (12, 24)
    assert results("b")["delivered_rows"] == 2 * 23


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--weight", "load"], "--weight is for the rows of a table"),
        (["--hold-out", "load=9"], "'9'"),
        (["--hold-out", "speed=1"], "'speed'"),
        (["--hold-out", "load=1", "--test", "rig"], "--hold-out and --test"),
        (["--test", "rig"], "copies of recordings that train"),
        (["--window", "100000"], "a window takes 100,000 samples"),
        (["--window", "2"], "window"),
    ],
)
def test_what_cannot_work_is_refused(options, cause, here, capsys):
    write_rig()
    assert fit(*NAMES, *options) == 1
    assert cause in capsys.readouterr().err.splitlines()[-1] and not Path("run").exists()
