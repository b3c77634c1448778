import numpy as np
import pandas as pd
import pytest
from scipy.io import wavfile

from lit_models.reading.recordings.read import read_recordings
from lit_models.signals.channels import common_names, match_channels


def read(path, **options):
    return read_recordings(path, needs_label=False, **options)


@pytest.fixture
def rig(save, wave):
    """A Matlab file whose variables carry its number, and its drive end's and fan end's signal."""

    def write(number, ends=("DE", "FE")):
        x = wave(channels=len(ends))
        variables = {f"X{number}_{end}_time": x[:, [i]] for i, end in enumerate(ends)}
        return save(f"{number}.mat", variables | {f"X{number}RPM": 1797}), x

    return write


@pytest.mark.parametrize(
    ("files", "shared"),
    [
        ({"a": "X105_DE_time X105_FE_time"}, "DE_time FE_time"),
        ({"a": "X105_DE_time", "b": "X097_DE_time"}, "DE_time"),
        ({"a": "DE105 FE105", "b": "DE106 FE106"}, "DE FE"),
        ({"a": "data1", "b": "data2"}, "data"),
        ({"a": "run_a.x run_a.z", "b": "run_b.x run_b.z"}, "run_x run_z"),
        ({"inner": "inner_vib", "outer": "outer_vib"}, "vib"),
        ({"a": "healthy", "b": "broken"}, "signal"),
        ({"a": "ch1 ch2", "b": "ch1 ch2"}, "ch1 ch2"),
        ({"a": "ch10 ch11"}, "ch10 ch11"),
        ({"a": "TT101 TT102"}, "TT101 TT102"),
    ],
)
def test_what_names_have_in_common(files, shared):
    found = common_names([(path, names.split()) for path, names in files.items()])
    assert found == [shared.split()] * len(files)
    for names in files.values():
        if shared != "signal":
            places = match_channels(shared.split(), names.split())
            assert list(places.values()) == list(range(len(names.split())))


@pytest.mark.parametrize(
    ("one", "other"),
    [("ch1", "ch2"), ("ch1", "ch12"), ("X105_DE_time", "X118_FE_time"), ("TT101 PT7", "TT102 PT7")],
)
def test_other_channels_are_not_matched(one, other):
    first, second = common_names([("a", one.split()), ("b", other.split())])
    assert first != second
    assert len(match_channels(one.split(), other.split())) < len(one.split())


def test_a_channel_is_not_found_in_a_longer_name_of_another():
    assert match_channels(["temp"], ["temp_setpoint", "flow"]) == {}
    assert match_channels(["DE_time"], ["X098_DE_time", "X099_DE_time"]) == {}


def test_variables_are_matched_across_files(rig, like):
    (first, _), (second, x) = rig("105"), rig("118", ("FE", "DE"))
    found = read([first, second])
    assert found.channels == ("DE_time", "FE_time")
    assert found.dropped == {"X105RPM": "a single value"}
    np.testing.assert_array_equal(found.recordings[1].signal[:], x[:, ::-1])
    new, x = rig("097", ("BA", "DE", "FE"))
    for training in (found, read(first)):
        predicted = like(training, new)
        np.testing.assert_array_equal(predicted.recordings[0].signal[:], x[:, 1:])
        assert "not used: 'X097_BA_time'" in predicted.describe()


@pytest.mark.parametrize(
    "asked",
    [
        {"variables": "DE_time"},
        {"variables": "X105_DE_time"},
        {"variables": "de"},
        {"drop": "FE_time,BA_time"},
        {"drop": ["X105_FE_time", "BA", "RPM"]},
    ],
)
def test_one_channel_alone(rig, like, asked):
    (first, x), (second, _) = rig("105"), rig("118", ("BA", "DE", "FE"))
    found = read([first, second], **asked)
    assert found.channels == ("DE_time",)
    np.testing.assert_array_equal(found.recordings[0].signal[:], x[:, :1])
    new, x = rig("999", ("FE", "DE"))
    np.testing.assert_array_equal(like(found, new).recordings[0].signal[:], x[:, 1:])


def test_a_file_with_other_channels_is_named(rig, like):
    paths = [
        rig("101", ("DE",))[0],
        rig("102")[0],
        rig("103")[0],
        rig("104", ("DE", "FE", "BA"))[0],
    ]
    with pytest.raises(ValueError, match="'101.mat' lacks 'FE_time'; '104.mat' has 'BA_time'"):
        read(paths)
    training = read(paths[1:3])
    with pytest.raises(ValueError, match="101.mat: it has no numbers for .* 'FE_time'"):
        like(training, paths)
    found = like(training, paths, lenient=True)
    assert (list(found.refused), len(found.recordings)) == (["101.mat"], 3)


def test_vectors_of_another_length_and_times_beside_the_channels(save, wave):
    variables = {"acc": wave(400, 2), "t": np.arange(400) / 500, "tacho": wave(40, 1)}
    found = read(save("a.mat", variables), variables="acc")
    assert (found.channels, found.rate) == (("acc_1", "acc_2"), 500)
    assert found.dropped["tacho"] == "not as long as the channels"


def test_columns_in_another_order_and_case(save, frame, like):
    cells = frame()
    paths = [save("1.csv", cells), save("2.csv", cells[["b", "a"]].rename(columns=str.upper))]
    first, second = read(paths).recordings
    assert first.digest == second.digest == like(read(paths[0]), paths[1]).recordings[0].digest


def test_files_without_names_are_matched_by_order(tmp_path, save, frame, like):
    cells = frame(time=np.arange(400) / 8000)
    x = cells[["a", "b"]].to_numpy()
    wavfile.write(tmp_path / "a.wav", 8000, x)
    paths = [save("named.csv", cells), save("bare.csv", cells, header=False), tmp_path / "a.wav"]
    paths += [save("short.csv", x, header=False), save("turned.csv", x.T, header=False)]
    for training in map(read, paths[:3]):
        for recording in like(training, paths).recordings:
            np.testing.assert_allclose(recording.signal[:], x)
    with pytest.raises(ValueError, match="it has 1 channel, and no names to match"):
        like(read(paths[0]), save("one.csv", x[:, :1], header=False))
    assert len({one.digest for one in read([paths[0], *paths[2:]]).recordings}) == 1


def test_a_short_recording_of_many_channels_is_not_turned(save, wave, like):
    training = read(save("a.dat", wave(100, 52), header=False, sep=" "))
    x = wave(10, 52)
    found = like(training, save("b.dat", x, header=False, sep=" "))
    np.testing.assert_allclose(found.recordings[0].signal[:], x)


def test_cells_are_copied_as_they_are_written(save, frame, like):
    stamps = [f"{i / 100:.3f}" for i in range(400)]
    path = save("b.csv", frame(time=stamps, tag=[f"é{i:04}" for i in range(400)]))
    found = like(read(save("a.csv", frame())), path, copy=["TIME", "tag"])
    (recording,), places = found.recordings, np.array([0, 250])
    assert (found.copied, recording.rate) == (["time", "tag"], 100)
    assert recording.cells("time", places) == ["0.000", "2.500"]
    assert recording.cells("tag", places) == ["é0000", "é0250"]


def test_variables_a_sample_apart_are_cut_to_one_length(save, wave):
    found = read(save("a.mat", {"t": np.arange(401) / 500, "a": wave(400, 1), "b": wave(399, 1)}))
    assert (found.channels, found.rate, len(found.recordings[0].signal)) == (("a", "b"), 500, 399)
    assert "last samples of 't', 'a'" in found.describe()
    assert read(save("b.mat", {"t": np.arange(900) / 500, "a": wave(400, 1)})).channels == ("a",)


@pytest.mark.parametrize("axes", [["x", "y", "z"], [0, 1, 2]])
def test_channels_that_take_turns_in_one_column_are_refused(save, wave, axes):
    cells = pd.DataFrame({"time": np.arange(600) // 3 / 100, "axis": axes * 200})
    path = save("a.csv", cells.assign(value=wave(600, 1)))
    with pytest.raises(ValueError, match="3 values of column 'axis' take turns"):
        read(path)
    assert len(read(path, group="axis").recordings) == 3


def test_a_column_of_units_names_no_machine_and_must_agree(save, frame, like):
    training, other = read(save("a.csv", frame(unit="g"))), save("b.csv", frame(unit="mg"))
    assert training.group is None
    with pytest.raises(ValueError, match="says mg, and not g"):
        like(training, other)


def test_another_sensor_is_not_taken_for_a_column(save, frame, wave, like):
    training = read(save("a.csv", frame().set_axis(["accel_101", "current"], axis=1)))
    with pytest.raises(ValueError, match="channel 'accel_101'"):
        like(training, save("b.mat", {"accel_102": wave(400, 1), "current": wave(400, 1)}))
    assert list(match_channels(training.channels, ["accel_102", "current"])) == ["current"]


@pytest.mark.parametrize("gaps", [[50], range(5, 395, 10), range(100, 200)])
def test_empty_rows_of_a_single_column_are_gaps(save, frame, gaps):
    cells = frame()[["a"]]
    cells.loc[gaps] = np.nan
    np.testing.assert_array_equal(read(save("a.csv", cells)).recordings[0].signal[:], cells)


def test_stray_empty_lines_are_no_gaps(save, frame):
    text = frame()[["a"]].to_csv(index=False)
    forms = [text, text.replace("\n", "\n\n"), text.replace("\n", "\n\n", 3) + "\n" * 9]
    assert len({read(save("a.csv", form)).recordings[0].digest for form in forms}) == 1


@pytest.mark.parametrize(
    ("cycle", "others"), [([0, 1, 2], []), ([0, 9, -9], ["a"]), ([0, 0.5, 1, 0.7], ["a"])]
)
def test_a_sensor_with_few_values_is_no_long_table(save, frame, cycle, others):
    cells = frame(time=np.arange(400) / 100, sensor=np.resize(cycle, 400))
    found = read(save("a.csv", cells[["time", "sensor", *others]]))
    assert found.channels == ("sensor", *others)
