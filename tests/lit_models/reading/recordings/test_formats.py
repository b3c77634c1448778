import gzip
import shutil
import tracemalloc
import wave as wave_module

import numpy as np
import pandas as pd
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import wavfile

from lit_models.reading import grid
from lit_models.reading.recordings import assembly, part, takes
from lit_models.reading.recordings.read import read_recordings
from lit_models.reading.recordings.spool import Spool, SpooledSignal, Track


def read(path, **options):
    return read_recordings(path, needs_label=False, **options)


def samples(path, **options):
    (recording,) = read(path, **options).recordings
    return recording.signal[:]


def text(x, above="", **style):
    return above + pd.DataFrame(x).to_csv(index=False, header=False, **style)


WRITERS = {
    "plain.csv": lambda path, x: path.write_text(text(x)),
    "german.csv": lambda path, x: path.write_text(text(x, sep=";", decimal=",")),
    "rows.txt": lambda path, x: np.savetxt(path, x.T),
    "packed.gz": lambda path, x: path.write_bytes(gzip.compress(text(x).encode())),
    "sheet.xlsx": lambda path, x: pd.DataFrame(x).to_excel(path, index=False, header=False),
    "frame.parquet": lambda path, x: pd.DataFrame(x).add_prefix("c").to_parquet(path),
    "columns.npy": lambda path, x: np.save(path, x.squeeze().astype(">f8")),
    "rows.npy": lambda path, x: np.save(path, x.T),
    "arrays.npz": lambda path, x: np.savez(path, data=x, gain=2.0),
    "columns.mat": lambda path, x: scipy.io.savemat(path, {"data": x, "note": "a test"}),
    "rows.mat": lambda path, x: scipy.io.savemat(path, {"rig": {"data": x.T}}),
    "float.wav": lambda path, x: wavfile.write(path, 8000, x),
}


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_samples(tmp_path, wave, name, channels):
    x = wave(120, channels)
    WRITERS[name](tmp_path / name, x)
    np.testing.assert_allclose(samples(tmp_path / name), x, atol=1e-12)


@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_wav_files_have_one_scale(tmp_path, wave, monkeypatch, width):
    monkeypatch.setattr(part, "BLOCK_CELLS", 100)
    x, full = wave(333, 3), 2 ** (8 * width - 1)
    whole = np.round(x * full).astype("<i8") + (full if width == 1 else 0)
    with wave_module.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((3, width, 25_600, 0, "NONE", ""))
        file.writeframes(whole.view(np.uint8).reshape(-1, 8)[:, :width].tobytes())
    found = read(tmp_path / "a.wav")
    assert (found.channels, found.rate) == (("ch1", "ch2", "ch3"), 25_600)
    np.testing.assert_allclose(found.recordings[0].signal[:], x, atol=0.51 / full)


def test_damaged_wav_files(tmp_path, wave):
    path = tmp_path / "a.wav"
    wavfile.write(path, 8000, (wave(1000, 1) * 30_000).astype(np.int16))
    whole = path.read_bytes()
    path.write_bytes(whole[:-1001])
    assert len(samples(path)) == 499
    assert "cut off after 50%" in read(path).describe()
    path.write_bytes(whole[:20] + b"\x07" + whole[21:])
    with pytest.raises(ValueError, match="a.wav: only PCM and floating-point"):
        read(path)
    path.write_bytes(whole[:30])
    with pytest.raises(ValueError, match="a.wav: the WAV file is damaged"):
        read(path)


@pytest.mark.parametrize(
    ("above", "channels"),
    [
        ("Pump 3 at full load\nSample rate: 25.6 kHz\n\na,b\ng,g\n", ("a", "b")),
        ("Device,NI 9234\nSample Rate,25600\nSamples,400\na,b\n", ("a", "b")),
        ("Sampling frequency (Hz) = 25600\na\n", ("a",)),
        ("Sampling frequency (Hz) = 25600\na\nm/s2\n", ("a",)),
    ],
)
def test_notes_above_the_header_may_state_the_rate(save, wave, above, channels):
    x = wave(channels=len(channels))
    found = read(save("a.csv", text(x, above)))
    assert (found.channels, found.rate) == (channels, 25_600)
    np.testing.assert_allclose(found.recordings[0].signal[:], x)


def test_one_column_after_the_index_of_pandas(save, frame):
    assert read(save("a.csv", frame()[["a"]].to_csv())).channels == ("a",)


def test_one_column_of_decimal_commas_is_not_two(save, wave):
    x = wave(channels=1)
    np.testing.assert_allclose(samples(save("a.csv", text(x, "acc\n", sep=";", decimal=","))), x)
    pairs = np.abs(wave() * 1000).round()
    np.testing.assert_array_equal(samples(save("b.csv", text(pairs.astype(int)))), pairs)


def test_a_file_reads_alike_alone_and_after_a_plain_one(save, frame):
    """The second file of a folder may get the first one's layout."""
    clean = frame(60)
    lines = clean.to_csv(index=False).splitlines(keepends=True)
    others = [
        lines,
        [*lines[:9], "\n", lines[0], *lines[9:], "Total,1.5\n"],
        ["A title\n", *lines],
        [lines[0], "V,V\n", *lines[1:]],
        [*lines[:9], "NaN,broken\n", "inf,\n", *lines[9:]],
        [*lines[:9], ",0.5\n", *lines[9:], "```\n"],
        [*lines[:9], "NaN,0.5\n", *lines[9:]],
        [clean[["b", "a"]].to_csv(index=False)],
        [clean.to_csv(index=False, sep=";", decimal=",")],
    ]
    for other in others:
        paths = [save("1.csv", clean), save("2.csv", "".join(other))]
        alone, second = read(paths[1]), read(paths).recordings[1]
        order = [alone.channels.index(name) for name in "ab"]
        np.testing.assert_array_equal(second.signal[:], alone.recordings[0].signal[:][:, order])
        places = np.arange(len(second.signal))
        np.testing.assert_array_equal(second.rows(places), alone.recordings[0].rows(places))


def test_gaps_stay_in_place_and_are_told(save, frame):
    cells = frame().astype(object)
    cells.loc[[3, 5, 7], "a"] = [None, "overload", np.inf]
    found = read([save("1.csv", frame()), save("2.csv", cells)])
    assert np.argwhere(np.isnan(found.recordings[1].signal[:])).tolist() == [[3, 0], [5, 0], [7, 0]]
    for told in ("3 missing cells, in 'a'", "'overload' in row 7", "1 infinite", "are in '2.csv'"):
        assert told in found.describe()


def test_units_are_converted_or_refused(save, wave, like):
    x = wave()
    paths = [save("1.csv", text(x, "a,b\nV,V\n")), save("2.csv", text(x * 1000, "a,b\nmV,mV\n"))]
    np.testing.assert_allclose(read(paths).recordings[1].signal[:], x)
    np.testing.assert_allclose(like(read(paths[0]), paths[1]).recordings[0].signal[:], x)
    with pytest.raises(ValueError, match="3.csv: the channel 'a' is in g, and not in V"):
        read([paths[0], save("3.csv", text(x, "a,b\ng,g\n"))])


def test_a_copy_has_the_digest_of_its_original(tmp_path, wave):
    x = wave()
    for name, array in {"a": x, "b": x.T, "c": x + 1e-9}.items():
        np.save(tmp_path / f"{name}.npy", array)
    a, b, c = (recording.digest for recording in read(tmp_path).recordings)
    assert a == b != c


def test_sheets_and_stacked_variables_are_recordings(tmp_path, save, frame, wave):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        for name in ("good", "worn"):
            frame(50).to_excel(book, sheet_name=name, index=False)
        pd.DataFrame({"by": ["Ann"]}).to_excel(book, sheet_name="legend")
    found = read_recordings(tmp_path / "a.xlsx")
    assert found.classes == {"good": 50, "worn": 50}
    assert "Not read: 'legend'" in found.describe()
    path = save("a.mat", {"good": wave(70, 1), "worn": wave(90, 1), "fs": 100})
    found = read_recordings(path, stack=True)
    assert (found.classes, found.rate) == ({"good": 70, "worn": 90}, 100)


def test_recordings_outlast_their_archive(tmp_path, save, frame):
    frames = {name: frame() for name in ("good", "worn")}
    for name, cells in frames.items():
        save(f"data/{name}/1.csv", cells)
    found = read_recordings(shutil.make_archive(tmp_path / "all", "zip", tmp_path / "data"))
    assert list(found.classes) == list(frames)
    np.testing.assert_allclose(found.recordings[1].signal[10:20], frames["worn"][10:20])


@pytest.mark.parametrize(
    ("array", "why"),
    [
        (np.ones((4, 50, 2)), "is 4x50x2, but a recording has only samples and channels"),
        (np.ones((0, 2)), "no samples"),
        (np.ones(50, complex), "complex numbers"),
        (np.ones((600, 2001), np.int8), "limit of 2,000 channels"),
        (np.array([{}, {}]), "never unpickled"),
    ],
)
def test_arrays_that_are_no_recording(tmp_path, array, why):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(ValueError, match=f"a.npy: .*{why}"):
        read(tmp_path / "a.npy")


@pytest.mark.parametrize("name", ["plain.csv", "frame.parquet", "columns.npy", "float.wav"])
def test_memory_does_not_follow_the_length(tmp_path, wave, monkeypatch, name):
    for module in (part, takes, assembly):
        monkeypatch.setattr(module, "BLOCK_CELLS", 2000)
    monkeypatch.setattr("lit_models.reading.recordings.text._SMALL_BYTES", 0)
    monkeypatch.setattr(grid, "_CHUNK_CELLS", 4000)
    monkeypatch.setattr(grid, "MAX_BYTES", 1000)  # which is for tables
    peaks = []
    for length in (100, 30_000, 90_000):  # The first loads the libraries.
        WRITERS[name](tmp_path / name, x := wave(length, 1))
        tracemalloc.start()
        found = read(tmp_path / name)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < x.nbytes / 5
    np.testing.assert_allclose(found.recordings[0].signal[:], x)


@given(st.lists(st.integers(1, 9), min_size=1), st.slices(40), st.booleans())
def test_a_track_reads_as_the_array_that_was_written(lengths, cut, backwards):
    whole = np.arange(3.0 * sum(lengths)).reshape(3, -1)
    track = Track(Spool())
    for place, piece in enumerate(np.split(whole, np.cumsum(lengths)[:-1], axis=1)):
        track.append(piece.astype(["f4", "f8", "i2"][place % 3]))
    track.backwards = backwards
    expected = whole.T[::-1] if backwards else whole.T
    cut = slice(cut.start, cut.stop)
    signal = SpooledSignal(track, [2, 0], [1.0, 1.0])
    np.testing.assert_array_equal(signal[cut], expected[cut][:, [2, 0]])
    places = np.arange(len(track))[::-2]
    assert track.take(1, places).tolist() == expected[places, 1].tolist()
