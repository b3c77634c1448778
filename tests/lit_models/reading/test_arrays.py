import gzip
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

from lit_models import read_table
from lit_models.reading import grid
from lit_models.reading.matching import read_like, stream_chunks


def zipped(path, frame):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("rig/table.csv", frame.to_csv(index=False))
        archive.writestr("rig/README.txt", "About these data")


def libsvm(path, frame, zero_based=False):
    dump_svmlight_file(frame.iloc[:, :-1], frame.label, str(path), zero_based=zero_based)


FORMATS = {
    "t.parquet": lambda path, frame: frame.set_axis(frame.index**2).to_parquet(path),
    "t.csv.gz": lambda path, frame: frame.to_csv(path, index=False),
    "t.zip": zipped,
    "t.npy": lambda path, frame: np.save(path, frame.to_numpy()),
    "records.npy": lambda path, frame: np.save(path, frame.to_records(index=False)),
    "t.npz": lambda path, frame: np.savez_compressed(path, X=frame.iloc[:, :-1], y=frame.label),
    "t.libsvm": libsvm,
    "from_0.txt": lambda path, frame: libsvm(path, frame, zero_based=True),
}


def predicted(path, table):
    return pd.concat(chunk.X for chunk in stream_chunks(path, table.expected(), print))


@pytest.mark.parametrize("name", FORMATS)
def test_training_testing_and_predicting(tmp_path, holds, gases, y, name):
    path, frame = tmp_path / name, gases.assign(label=y)
    FORMATS[name](path, frame)
    holds(table := read_table(path), gases, y)
    FORMATS[name](path, frame[18:22])
    assert read_like(path, table.expected()).y.tolist() == [1, 1, 2, 2]
    np.testing.assert_allclose(predicted(path, table), gases[18:22])


@pytest.mark.parametrize("name", FORMATS)
def test_a_cut_file_is_refused_by_name(tmp_path, gases, y, name):
    FORMATS[name](path := tmp_path / name, gases.assign(label=y))
    content = path.read_bytes()
    path.write_bytes(content[: content.rfind(b":") + 1 if b" 2:" in content else 500])
    with pytest.raises(ValueError, match=f"^{name}: .*damaged"):
        read_table(path)


@pytest.mark.parametrize("name", ["t.csv.gz", "t.zip", "t.npz"])
def test_the_size_limit_is_on_the_unpacked_size(tmp_path, monkeypatch, gases, y, name):
    FORMATS[name](path := tmp_path / name, pd.concat([gases.assign(label=y)] * 100))
    monkeypatch.setattr(grid, "MAX_BYTES", 5 * path.stat().st_size)
    with pytest.raises(ValueError, match="past the limit"):
        read_table(path)


def test_images_in_a_split_with_text_labels(tmp_path, holds, faults):
    X, path = np.random.default_rng(0).random((60, 2, 3)), tmp_path / "t.npz"
    np.savez(path, x_train=X[:50], y_train=faults[:50], x_test=X[50:], y_test=faults[50:])
    holds(read_table(path), X.reshape(60, 6), faults)


def test_pickled_arrays_are_refused(tmp_path, gases, faults):
    np.savez(tmp_path / "t.npz", X=gases, y=faults.astype(object))
    with pytest.raises(ValueError, match="never unpickled"):
        read_table(tmp_path / "t.npz")


@pytest.mark.parametrize("first", [0, 1])
def test_a_sparse_file_leaves_out_columns_at_either_end(tmp_path, saved, gases, y, first):
    libsvm(tmp_path / "t.txt", gases.assign(label=y), zero_based=first == 0)
    table = read_table(saved(gzip.compress((tmp_path / "t.txt").read_bytes()), "t.gz"))
    X = predicted(saved(f"0\n0 {first + 1}:2.5\n"), table)
    assert X.values.tolist() == [[0, 0, 0, 0, 0], [0, 2.5, 0, 0, 0]]


def test_text_needs_no_other_formats_library(saved, gases, y):
    code = "import sys, lit_models; lit_models.read_table(sys.argv[1]); print(*sys.modules)"
    command = [sys.executable, "-c", code, saved(gases.assign(label=y))]
    loaded = set(subprocess.check_output(command, text=True).split())
    assert not loaded & {"sklearn", "torch", "matio", "python_calamine", "pyarrow.parquet"}


@pytest.mark.parametrize("zero_based", [False, True])
def test_sparse_files_that_count_differently(tmp_path, gases, y, zero_based):
    frame, train, test = gases.assign(label=y), tmp_path / "a.svm", tmp_path / "b.svm"
    libsvm(train, frame, zero_based)
    libsvm(test, frame, not zero_based)
    np.testing.assert_allclose(predicted(test, table := read_table(train)), gases)
    with pytest.raises(ValueError, match="from 0, and others"):
        read_table([train, test])
    libsvm(test, frame.assign(H2=0, C2H2=0), zero_based)
    assert f"count from {int(not zero_based)}" in read_like(test, table.expected()).notes[0]
    libsvm(test, gases.assign(more=1.5, label=y), zero_based)
    with pytest.raises(ValueError, match="6 columns, and training had 5"):
        predicted(test, table)


def test_a_sparse_file_with_or_without_the_dropped_columns(tmp_path, read, gases, y):
    frame = gases.assign(id=range(1, 61), label=y)[["id", *gases, "label"]]
    table = read(frame)
    for new in (frame, frame.drop(columns="id")):
        libsvm(tmp_path / "new.svm", new)
        np.testing.assert_allclose(predicted(tmp_path / "new.svm", table), gases)


def test_big_endian_numbers_byte_strings_and_durations(tmp_path, holds, gases, y):
    np.save(tmp_path / "t.npy", np.c_[gases, y].astype(">f8"))
    holds(read_table(tmp_path / "t.npy"), gases, y)
    frame = gases.assign(H2=pd.to_timedelta(gases.H2.round(), "s"), label=[b"new", b"worn"] * 30)
    frame.to_parquet(path := tmp_path / "t.parquet")
    holds(read_table(path), gases.assign(H2=gases.H2.round()), ["new", "worn"] * 30)


def test_byte_labels_are_text_and_a_vector_that_is_left_out_is_named(tmp_path, gases, faults):
    labels = np.char.encode(faults, "utf-8")
    np.savez(tmp_path / "d.npz", X=gases.to_numpy(), y=labels, groups=np.arange(60) // 5)
    table = read_table(tmp_path / "d.npz")
    assert table.y.tolist() == list(faults) and "Not read: 'groups'" in table.describe()
