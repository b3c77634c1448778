import numpy as np
import pandas as pd
import pytest

from lit_models.reading.recordings.read import read_recordings

HALVES = np.arange(400) // 200


def stretches(found):
    return {one.name: [stretch[:4] for stretch in one.stretches] for one in found.recordings}


def test_the_class_and_conditions_from_names(save, frame):
    paths = [save(name, frame()) for name in ("none_0.csv", "None_1.csv", "none_2.csv", "NA_0.csv")]
    found = read_recordings(paths, names="{class}_{load}", aside=["LOAD"])
    assert found.classes == {"NA": 400, "none": 1200}
    assert stretches(found)["None_1.csv"] == [(0, 400, "none", {"load": "1"})]
    with pytest.raises(ValueError, match=r"has no \{class\}"):
        read_recordings(paths, names="{fault}_{load}")
    assert list(read_recordings(paths, names="{fault}_{load}", label="load").classes) == list("012")


def test_the_class_from_folders_or_files(tmp_path, save, frame):
    for name in ("good/1.csv", "good/2.csv", "worn/1.csv"):
        save(f"nested/{name}", frame())
    assert read_recordings(tmp_path / "nested").classes == {"good": 800, "worn": 400}
    for name in ("good_1.dat", "good_2.dat", "worn_1.dat"):
        save(f"flat/{name}", frame())
    found = read_recordings(tmp_path / "flat")
    assert list(found.classes) == ["good_1", "good_2", "worn_1"]
    assert "give --names '{class}_{condition}'" in found.describe()


def test_folders_and_files_that_both_may_be_classes(tmp_path, save, frame):
    for name in ("low/good.csv", "low/worn.csv", "high/good.csv", "high/worn.csv"):
        save(name, frame())
    with pytest.raises(ValueError, match="could be the label: 'folder', 'file'"):
        read_recordings(tmp_path)
    assert list(read_recordings(tmp_path, label="file").classes) == ["good", "worn"]
    assert read_recordings(tmp_path, names="{load}/{class}").conditions == {"load": ["high", "low"]}


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["good", "", "Worn ", "worn", "worn"], ["good", None, "worn"]),
        (["0", "NaN", "2.0", "2", "2"], [0, None, 2]),
        (["007", "", "014", "014", "014"], ["007", None, "014"]),
    ],
)
def test_a_label_column_parts_a_file(save, frame, cells, labels):
    found = read_recordings(save("a.csv", frame(500, fault=np.repeat(cells, 100))))
    expected = zip([0, 100, 200], [100, 200, 500], labels, strict=True)
    assert [stretch[:3] for stretch in found.recordings[0].stretches] == list(expected)
    assert (found.channels, found.unlabelled) == (("a", "b"), 100)


def test_scalars_may_be_the_class_and_a_condition(save, wave, like):
    paths = [
        save(f"{i}.mat", {f"X10{i}_DE": wave(400, 1), "label": name, "load": i})
        for i, name in enumerate(["good", "worn"])
    ]
    found = read_recordings(paths, aside=["load"])
    assert stretches(found)["1.mat"] == [(0, 400, "worn", {"load": "1"})]
    assert found.channels == ("DE",)
    assert like(found, paths[0], True).classes == {"good": 400}


def test_a_label_without_a_telling_name(save, frame):
    cells = frame().assign(last=HALVES + 1)
    assert read_recordings(save("a.txt", cells, header=False)).classes == {"1": 200, "2": 200}
    cells = frame(pump=np.array(["good", "worn"])[HALVES], operator="Ann")
    found = read_recordings(save("b.csv", cells))
    assert (found.label, found.dropped) == ("pump", {"operator": "text"})


def test_columns_that_give_the_class_away_are_no_channels(save, frame):
    valve = np.arange(400) // 50 % 2
    paths = [
        save(
            f"{i}.csv",
            frame(label=HALVES, code=7 * HALVES, rpm=1700 + i, run_id=i, gain=2, valve=valve),
        )
        for i in range(2)
    ]
    found = read_recordings(paths)
    assert found.channels == ("valve", "a", "b")
    assert set(found.dropped) == {"code", "rpm", "run_id", "gain"}
    assert read_recordings(paths, keep="rpm").channels == ("rpm", "valve", "a", "b")


def test_a_set_point_is_not_taken_for_the_label_unasked(save, frame, wave):
    paths = [save(f"{name}.csv", frame(speed_target=wave()[:, 0])) for name in ("good", "worn")]
    with pytest.raises(ValueError, match="could be the label: 'speed_target', 'file'"):
        read_recordings(paths)
    assert "speed_target" in read_recordings(paths, label="file").channels
    assert "speed_target" in read_recordings(paths, needs_label=False).channels


def test_y_is_an_axis_or_a_signal(save, wave):
    paths = [save(f"{n}.csv", pd.DataFrame(wave(400, 3), columns=list("xyz"))) for n in "ab"]
    assert read_recordings(paths).channels == ("x", "y", "z")
    paths = [save(f"{name}.mat", {"y": wave(400, 1), "Fs": 8192.0}) for name in "ab"]
    found = read_recordings(paths)
    assert (found.channels, found.rate, found.label) == (("y",), 8192, "file")


def test_a_quantity_in_a_column_or_a_name(save, frame):
    wear = np.linspace(0, 1, 400).round(4)
    found = read_recordings(save("a.csv", frame(wear=wear)), label="wear")
    assert (found.task, found.channels) == ("quantity", ("a", "b"))
    np.testing.assert_allclose(found.recordings[0].quantity, wear)
    assert "from 0 to 1" in found.describe()

    paths = [save(f"cut_{wear}.csv", frame(depth=wear)) for wear in (0.25, 1.5)]
    for asked in ({"names": "cut_{class}"}, {"label": "depth"}):
        found = read_recordings(paths, task="quantity", **asked)
        assert [one.stretches[0].label for one in found.recordings] == [0.25, 1.5]
    with pytest.raises(ValueError, match="no number in 'cut_0.25.csv'"):
        read_recordings(paths, task="quantity", names="{class}_{}")


@pytest.mark.parametrize("take_turns", [False, True])
@pytest.mark.parametrize("column", ["pump", "run"])
def test_a_long_table_holds_several_recordings(save, frame, take_turns, column):
    times = np.arange(400) / 100
    own = {name: frame(time=times, label=name.upper(), **{column: name}) for name in ("p", "q")}
    table = pd.concat(own.values())
    path = save("a.csv", table.sort_values("time", kind="stable") if take_turns else table)
    found = read_recordings(path, group="PUMP" if column == "pump" else None)
    assert (found.group, found.rate, found.channels) == (column, 100, ("a", "b"))
    assert stretches(found)[f"a.csv, {column} q"] == [(0, 400, "Q", {column: "q"})]
    np.testing.assert_allclose(found.recordings[1].signal[:], own["q"][["a", "b"]])
    assert found.recordings[1].rows(np.array([1])).tolist() == [5 if take_turns else 403]


def test_a_group_that_comes_back_has_paused(save, frame):
    path = save("a.csv", frame(pump=np.repeat(list("pqpq"), 100)))
    found = read_recordings(path, group="pump", needs_label=False)
    assert [stretch[:2] for stretch in found.recordings[0].stretches] == [(0, 100), (100, 200)]


def test_a_condition_in_a_column(save, frame):
    path = save("a.csv", frame(label=HALVES, load=np.arange(400) // 100 % 2))
    found = read_recordings(path, aside=["load"])
    assert [stretch.conditions["load"] for stretch in found.recordings[0].stretches] == list("0101")
    assert found.channels == ("a", "b")
    with pytest.raises(ValueError, match="'a' changes too often"):
        read_recordings(path, aside=["a"])
    with pytest.raises(ValueError, match="there is no column 'lode'"):
        read_recordings(path, aside=["lode"])


def test_a_detector_needs_no_label(save, frame):
    days = [save(f"day{i}.csv", frame()) for i in range(2)]
    assert read_recordings(days, needs_label=False).label == ""
    assert read_recordings(days, needs_label=False, healthy="day0").label == "file"
    assert read_recordings([*days, save("normal.csv", frame())], needs_label=False).label == "file"
    with pytest.raises(ValueError, match="no column holds classes.*--detect"):
        read_recordings(days[0])


def test_a_test_set_has_its_classes_anywhere(save, frame, like):
    training = read_recordings([save(f"train/{name}.csv", frame()) for name in ("good", "worn")])
    by_folder = save("test/WORN/1.csv", frame())
    by_column = save("log.csv", frame(label=np.array(["Good", "bent"])[HALVES]))
    assert like(training, by_folder, True).classes == {"worn": 400}
    assert like(training, save("good.csv", frame()), True).classes == {"good": 400}
    assert like(training, by_column, True).classes == {"bent": 200, "good": 200}
    assert "never predicted: 'bent'" in like(training, by_column, True).describe()
    assert stretches(like(training, by_column)) == {"log.csv": [(0, 400, None, {})]}
    other = save("other.csv", frame())
    with pytest.raises(ValueError, match="are not those of training"):
        like(training, other, True)
    assert like(training, other, None).label == ""


@pytest.mark.parametrize("label", [None, "normal..outer_fault"])
def test_one_hot_columns_are_the_label_and_no_channels(save, frame, like, label):
    names = ["normal", "inner_fault", "outer_fault"]
    flags = {name: (np.arange(600) // 200 == i).astype(int) for i, name in enumerate(names)}
    cells = frame(600).assign(**flags)
    found = read_recordings(save("a.csv", cells), label=label)
    assert (found.channels, found.classes) == (("a", "b"), dict.fromkeys(names, 200))
    test = like(found, save("b.csv", cells.iloc[300:, ::-1]), labelled=True)
    assert test.classes == {"inner_fault": 100, "outer_fault": 200}


def test_a_pattern_of_flags_stays_one_in_the_test_set(save, frame, like):
    third = np.arange(600) // 200
    cells = frame(600).assign(inner=1 * (third == 1), outer=1 * (third == 2))
    found = read_recordings(save("a.csv", cells))
    assert (found.channels, set(found.classes)) == (("a", "b"), {"00", "10", "01"})
    assert set(like(found, save("b.csv", cells[200:]), labelled=True).classes) == {"10", "01"}


@pytest.mark.parametrize("task", [None, "quantity"])
@pytest.mark.parametrize("name", ["RUL", "time to failure"])
@pytest.mark.parametrize("most", [125, 400])
def test_remaining_life_is_the_label_of_numbered_files(save, frame, name, task, most):
    life = np.minimum(np.arange(400)[::-1], most)
    paths = [save(f"engine{n}.csv", frame().assign(**{name: life})) for n in range(3)]
    found = read_recordings(paths, task=task)
    assert (found.label, found.task, found.channels) == (name, "quantity", ("a", "b"))
    assert not found.dropped
    np.testing.assert_array_equal(found.recordings[0].quantity, life)


def test_other_outcomes_and_other_names_are_not_settled_in_silence(save, frame):
    def files(names, **columns):
        return [save(f"{name}.csv", frame().assign(**columns)) for name in names]

    found = read_recordings(files(["good", "worn"], RUL=np.arange(400)[::-1]))
    assert (found.label, found.channels) == ("file", ("a", "b"))
    assert "Could be the label too: 'RUL' (see --label)." in found.notes
    for column in ({"wear": frame()["a"]}, {"k": HALVES}):
        with pytest.raises(ValueError, match="several columns or names could be the label"):
            read_recordings(files(["tool1", "tool2"], **column))


@pytest.mark.parametrize(("name", "classes"), [("state", ["ok", "leak"]), ("class", [0, 1])])
def test_a_label_in_every_tenth_row(save, frame, name, classes):
    labels = pd.Series(np.array(classes)[HALVES]).where(np.arange(400) % 10 == 0)
    found = read_recordings(save("a.csv", frame().assign(**{name: labels})))
    short = "labelled stretches are all shorter than a window: the longest has 1 sample"
    assert short in found.describe(8)
    with pytest.raises(ValueError, match=short):
        found.check_window(20)


def test_numbered_files_that_are_called_classes_are_classes(save, frame):
    paths = [save(f"class{n}.csv", frame().rename(columns={"b": "output"})) for n in range(2)]
    found = read_recordings(paths)
    assert (list(found.classes), found.channels) == (["class0", "class1"], ("a", "output"))


def test_times_without_dates_order_only_the_recordings_of_one_day(save, frame):
    def read(*starts, **options):
        paths = []
        for name, start in zip(["normal_1", "fault_1", "normal_2"], starts, strict=True):
            clock = pd.date_range(f"2024-01-01 {start}", periods=400, freq="1s")
            unit = {"unit": f"m{name[-1]}"} if options else {}
            rows = frame(time=clock.strftime("%H:%M:%S"), label=name[:-2], **unit)
            paths.append(save(f"{name}.csv", rows))
        return read_recordings(sorted(paths), time="time", label="label", **options).recordings

    hours = [own.stretches[0].times[0] / 3600 for own in read("08:00", "09:00", "10:00")]
    assert hours == [9, 8, 10]
    assert len(read("08:00", "08:00", "08:00", group="unit")) == 3
    for starts, cause in [
        (("08:00", "09:00", "23:58"), "begin again"),
        (("08:00", "09:00", "08:02"), "the same times of day"),
        (("23:00", "00:10", "01:00"), "a midnight may lie"),
    ]:
        with pytest.raises(ValueError, match=f"{cause}.*order of the days"):
            read(*starts)
