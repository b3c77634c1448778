"""What must not reach both sides of a split of recordings, from the files on."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import wavfile

from lit_models.run.data import Data
from lit_models.run.recordings import detecting, parts
from lit_models.run.recordings.stock import read_training

WINDOW = 32


@pytest.fixture(autouse=True)
def first_family(monkeypatch):
    """Choosing one would train, and has no say in the split."""
    monkeypatch.setattr(
        "lit_models.estimators.windows.choose_family", lambda tried, *_: (next(iter(tried)), "")
    )


@pytest.fixture
def write(tmp_path):
    rng = np.random.default_rng(0)

    def write(name, signal=None, **columns):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        signal = rng.normal(size=400).astype(np.float32) if signal is None else signal
        if path.suffix == ".wav":
            wavfile.write(path, 8_000, signal)
        else:
            pd.DataFrame({"acc": signal, **columns}).to_csv(path, index=False)
        return signal

    return write


@pytest.fixture
def part(tmp_path):
    def part(test=None, detect=False, **options):
        test = test and [tmp_path / test]
        data = Data(files=[tmp_path / "d"], test=test, window=WINDOW, **options)
        if detect:
            return detecting.part(data, None, 0)
        return parts.part(data, read_training(data), 0)

    return part


def said(found):
    return " ".join(found[0].notes + found[1].cautions)


def sides(windowed):
    return set(windowed.train.recordings()), set(windowed.test.recordings())


@pytest.mark.parametrize(
    ("path", "names", "is_pure", "detect"),
    [
        ("{c}_@{m}@_{t}", "{class}_{anything}_{take}", True, False),
        ("{c}_@{m}@_{t}", "{class}_{machine}_{take}", False, False),
        ("{c}/@{m}@/{t}", None, True, False),
        ("@{m}@/{c}_{t}", "{class}_{take}", False, False),
        ("@{m}@_{c}{t}", "{pump}_{take}", False, True),
        ("@{m}@/{c}{t}", None, False, True),
    ],
)
def test_machines_in_names_or_folders_serve_one_side(write, part, path, names, is_pure, detect):
    for machine in range(6):
        for c in "xy"[machine % 2] if is_pure else "xy":
            for take in range(3):
                write(f"d/{path.format(c=c, m=machine, t=take)}.wav")
    found, windowed = part(names=names, detect=detect)
    trained, tested = ({name.split("@")[1] for name in side} for side in sides(windowed))
    assert len(tested) == len(set(found.evidence)) == 2 and not trained & tested
    machines = pd.Series([name.split("@")[1] for name in windowed.train.recordings()])
    assert machines.groupby(found.plan.units).nunique().tolist() == [1] * 4


@pytest.mark.parametrize("names", [None, "{class}/{load}_{run}", "{class}/{}_{}"])
def test_classes_conditions_and_takes_are_no_groups(tmp_path, write, names):
    for c in "wxyz":
        for load in range(4):
            for run in range(4):
                write(f"d/{c}/{load}_{run}.wav")
    data = Data(files=[tmp_path / "d"], window=WINDOW, names=names)
    assert read_training(data).read.group is None


def test_one_machine_for_each_class_is_doubted(write, part):
    for c in "xy":
        for take in range(4):
            write(f"d/{c}_m{c}_{take}.wav")
    assert "flatters" in said(part(names="{class}_{machine}_{take}"))


@pytest.fixture
def fleet(write):
    for i in range(8):
        label = ["normal", "worn"][i % 2]
        write(f"d/r{i}.csv", label=label, site=f"s{i // 2}", date=f"2024-03-{i + 1:02}")


def test_one_tested_group_counts_its_recordings_and_is_doubted(fleet, part):
    found = part(group="site", reading={"drop": ["date"]})
    assert len(set(found[0].evidence)) == 2 and "of one group" in said(found)


@pytest.mark.parametrize("detect", [False, True])
def test_a_test_set_needs_neither_groups_nor_times(fleet, write, part, detect):
    for label in ("normal", "worn"):
        write(f"t/{label}.csv", label=label)
    found = part("t", detect, time="date", group="site")
    assert "the score is flattered" in said(found)
    assert len(found[1].every_row()[0].y) > len(found[0].train.y)


def test_a_test_set_has_its_groups_and_times_in_its_names_too(write, part):
    for c in "xy":
        for machine in range(3):
            write(f"d/{c}_m{machine}_day{machine + 7}.wav")
        write(f"t/{c}_m0_day8.wav")
        write(f"later/{c}_m0_day10.wav")
    with pytest.raises(ValueError, match="groups of 'site' that train"):
        part("t", names="{class}_{site}_{day}", group="site")
    with pytest.raises(ValueError, match="begins before"):
        part("t", names="{class}_{site}_{day}", time="day")
    assert len(part("later", names="{class}_{site}_{day}", time="day")[0].test.y) == 24


@pytest.mark.parametrize("options", [{"group": "site"}, {"time": "date"}])
def test_only_unlabelled_files_may_lack_their_group_or_time(fleet, write, part, options):
    write("d/placed.csv", label=None, site="s9", date="2024-03-01")
    write("d/lacking.csv", label=None, site=None, date=None)
    found, _ = part(**options)
    assert "12 windows without a label" in " ".join(found.notes)
    assert len(found.unlabelled.X) >= 12
    assert found.unlabelled_for_refit(found.for_refit()[1]) is not None
    write("d/lacking.csv", label="worn", site=None, date=None)
    with pytest.raises(ValueError, match=r"lacking\.csv"):
        part(**options)


def test_the_label_and_a_condition_with_its_own_classes_are_not_held_out(tmp_path, write, part):
    for name in ("x_0", "y_0", "x_1", "y_1", "z_2"):
        write(f"d/{name}.csv", label=name[0])
    with pytest.raises(ValueError, match="all that there are of class 'z'"):
        part(names="{class}_{load}", held_out=["load=2"])
    with pytest.raises(ValueError, match="'class' is the label"):
        part(names="{class}_{load}", held_out=["class=z"])
    with pytest.raises(ValueError, match="'label' is the label"):
        part(held_out=["label=z"])


def test_excerpts_of_training_files_are_not_scored(write, part):
    for c in "xy":
        write(f"d/{c}_0.wav")
        write(f"t/{c}_cut.wav", write(f"d/{c}_1.wav")[37:333])
    with pytest.raises(ValueError, match="share samples"):
        part("t", names="{class}_{take}")
    write("t/x_new.wav")
    found = part("t", names="{class}_{take}")
    assert sides(found[1])[1] == {"x_new.wav"} and "'x_cut.wav', 'y_cut.wav'" in said(found)


def test_a_master_recording_that_holds_the_test_clips_does_not_train(write, part):
    clips = [write(f"d/{i}.csv", label="xy"[i % 2]) for i in range(6)]
    write("d/master.csv", np.concatenate(clips), label=None)
    assert part()[0].unlabelled is None


@pytest.mark.parametrize("period", [1, 2, 50])
def test_signals_that_repeat_themselves_are_no_excerpts(write, part, period):
    cycle = np.random.default_rng(0).normal(size=period).astype(np.float32)
    for i in range(6):
        write(f"d/{'xy'[i % 2]}_{i}.wav", np.append(np.resize(cycle, 400 + i), np.float32(i)))
    assert "share samples" not in said(part(names="{class}_{take}"))


def test_classes_that_share_their_noise_are_no_excerpts(write, part):
    for take, folder in enumerate("ddt"):
        noise = write(f"{folder}/x_{take}.wav")
        write(f"{'tdd'[take]}/y_{take}.wav", noise + np.float32(3) * (np.arange(400) == 200))
    found = part("t", names="{class}_{take}")
    assert sides(found[1])[1] == {"x_2.wav", "y_0.wav"}


def test_rounded_tones_with_their_own_noise_are_no_excerpts(write, part):
    rng = np.random.default_rng(0)
    for c, period in {"x": 20, "y": 25 / 3}.items():
        for take in range(4):
            tone = np.sin(2 * np.pi * np.arange(4096) / period) + rng.normal(0, 0.01, 4096)
            write(f"d/{c}/{take}.wav", np.round(2048 + 10 * tone).astype(np.int16))
    assert "share samples" not in said(part())


@pytest.mark.parametrize("machines", [[""], ["a/", "b/"]])
def test_the_folders_of_a_split_are_no_groups(tmp_path, write, machines):
    for folder in ("train/x", "train/y", "test/x", "test/y"):
        for machine in machines:
            for take in range(2):
                write(f"d/{folder}/{machine}{take}.wav")
    stock = read_training(Data(files=[tmp_path / "d"], window=WINDOW))
    groups = {piece.source for piece in stock.pieces if isinstance(piece.source, str)}
    assert groups == ({"x/a", "x/b", "y/a", "y/b"} if machines[0] else set())
    assert "--test" in stock.read.notes[-1]
