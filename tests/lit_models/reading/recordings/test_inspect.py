import json
import subprocess
import sys

import numpy as np
import pytest
from scipy.io import wavfile
from sklearn import datasets

from lit_models.cli import main
from lit_models.reading.recordings.read import read_recordings
from lit_models.reading.recordings.recognise import raw_signal


@pytest.fixture
def inspect(capsys):
    def run(*words):
        assert main(["inspect", *map(str, words), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def test_the_account(tmp_path, save, wave, inspect, capsys):
    lengths = {"ball_0.mat": 4096, "ball_1.mat": 100, "inner_0.mat": 5000}
    for number, (name, length) in enumerate(lengths.items(), 105):
        save(name, {f"X{number}_DE_time": wave(length, 1), "fs": 12_000})
    words = [tmp_path, "--names", "{class}_{load}", "--window", 1200]
    account = inspect(*words)
    assert account["lengths"] == lengths
    assert (account["channels"], account["rate"]) == (["DE_time"], 12_000)
    assert account["classes"] == {"ball": 4196, "inner": 5000}
    assert account["conditions"] == {"load": ["0", "1"]}
    assert "shorter than a window of 1,200 samples: 'ball_1.mat'" in account["notes"][-1]
    main(["inspect", *map(str, words)])
    shown = capsys.readouterr().out
    assert "3 of 100 to 5,000 samples" in shown
    assert "1,200 samples (0.1 s); 7 fit end to end" in shown
    assert main(["inspect", str(tmp_path), "--window", "6000"]) == 1
    assert "the longest recording has 5,000 samples" in capsys.readouterr().err


def test_the_account_is_bounded(tmp_path, wave):
    for number in range(200):
        np.save(tmp_path / f"c{number}_{number}.npy", wave(20 + number, 1))
    found = read_recordings(tmp_path, names="{class}_{run}")
    assert len(found.describe(200)) < 2500


def test_what_can_only_be_recordings(tmp_path, save, inspect):
    noise = np.random.default_rng(0).normal(size=(4096, 2))
    wavfile.write(tmp_path / "a.wav", 8000, noise)
    numbered = [
        save(f"{n}.mat", {f"X{n}_a": noise[:, 0], f"X{n}_b": noise[:, 1]}) for n in (10, 11)
    ]
    for paths in ([tmp_path / "a.wav"], [save("one.csv", noise[:, 0], header=False)], numbered):
        account = inspect(*paths)
        assert account["notes"][-1].endswith(f"with --window {account['window']}.")
    assert raw_signal(tmp_path / "one.csv", detect=True) is None


def test_waveforms_with_their_classes_in_their_names(save, frame, inspect):
    account = inspect(*[save(f"{name}.csv", frame(4096)) for name in ("good", "worn")])
    assert account["classes"] == {"good": 4096, "worn": 4096}
    assert "read as recordings" in account["notes"][-1]


def test_a_labelled_waveform_stays_a_table(save, frame, inspect):
    path = save("a.csv", frame(8000).assign(label=np.arange(8000) // 4000))
    account = inspect(path)
    assert account["rows"] == 8000
    assert "give --window" in account["notes"][-1]
    assert inspect(path, "--window", 64)["channels"] == ["a", "b"]


@pytest.mark.parametrize("load", [datasets.load_digits, datasets.load_breast_cancer])
def test_ordinary_tables_are_no_signal(save, load):
    table = load(as_frame=True).frame
    assert raw_signal(save("a.csv", table)) is None
    assert raw_signal(save("b.csv", table.sort_values("target"), header=False)) is None


@pytest.mark.parametrize("header", [True, False])
def test_classes_that_take_turns_are_no_wave(save, header):
    y = np.arange(3000) % 3
    X = np.random.default_rng(0).normal(size=(3000, 4)) + 3 * y[:, None]
    names = ["f1", "f2", "f3", "f4", "kind"] if header else False
    assert raw_signal(save("a.csv", np.column_stack([X, y]), header=names)) is None


def test_a_table_whose_variables_are_numbered_stays_one(save, inspect):
    rng = np.random.default_rng(0)
    parts = [{f"X{n}": rng.normal(size=(400, 5)), f"Y{n}": rng.integers(0, 3, 400)} for n in (1, 2)]
    account = inspect(*[save(f"part{n}.mat", part) for n, part in enumerate(parts, 1)])
    assert (account["rows"], account["notes"]) == (800, [])


def test_waveforms_are_a_table_if_the_user_says_so(save, frame, inspect):
    paths = [save(f"{name}.csv", frame(4096)) for name in ("good", "worn")]
    assert "--window 0" in inspect(*paths)["notes"][-1]
    assert inspect(*paths, "--window", 0)["rows"] == 8192
    assert inspect(*paths, "--label", "file")["rows"] == 8192


def test_slow_process_data_gets_a_hint_and_a_sorted_table_none(save, inspect):
    rng = np.random.default_rng(0)
    slow = [save(f"{n}.csv", rng.normal(size=(500, 6)).cumsum(0), header=False) for n in "ab"]
    assert "give --window" in inspect(*slow)["notes"][-1]
    alike = np.sort(rng.exponential(size=(500, 1)), axis=0) + rng.normal(0, 0.1, (500, 6)) * range(
        6
    )
    assert raw_signal([save(f"{n}.csv", alike, header=False) for n in "cd"]) is None


def test_groups_are_shown_without_the_libraries_of_training(tmp_path, save, frame):
    for machine in range(3):
        for name in ("good", "worn"):
            save(f"{name}_{machine}.csv", frame())
    words = ["inspect", str(tmp_path), "--window", "20", "--names", "{class}_{machine}"]
    program = (
        f"import sys; from lit_models.cli import main; main({words!r}); "
        "assert not {'torch', 'lightning', 'sklearn'} & set(sys.modules)"
    )
    shown = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert "Groups      3, by 'machine'" in shown


@pytest.mark.parametrize("digits", [0, 4])
def test_a_rounded_tone_beside_its_times_is_no_column_of_classes(save, digits):
    times = np.arange(4096) / 1000
    tone = (100 * np.sin(2 * np.pi * 125 * times + 0.3)).round(digits)
    assert raw_signal(save("a.csv", {"time": times, "x": tone})).is_series
