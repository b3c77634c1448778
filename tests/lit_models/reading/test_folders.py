import shutil

import numpy as np
import pandas as pd
import pytest

from lit_models import read_table
from lit_models.reading.matching import read_like, stream_chunks
from lit_models.reading.samples import read_samples


@pytest.fixture
def folder(tmp_path):
    """Cut a frame into equal parts, and save each under a name."""

    def save(frame, names, top="data", **style):
        for name, rows in zip(names, np.array_split(frame.index, len(names)), strict=True):
            (path := tmp_path / top / name).parent.mkdir(parents=True, exist_ok=True)
            frame.loc[rows].to_csv(path, index=False, **style)
        return tmp_path / top

    return save


@pytest.mark.parametrize("style", [{}, {"header": False, "sep": " "}])
def test_a_file_for_each_class(folder, holds, gases, style):
    names, classes = ["d1.dat", "d2.csv.gz", "d10.dat"], np.repeat(["d1", "d2", "d10"], 20)
    path = folder(gases, names, **style)
    holds(read_table(sorted(path.iterdir())), gases, classes)
    (path / "README.md").write_text("About these data")
    holds(table := read_table(path), gases, classes)
    assert "Skipped 1 file with no table: 'README.md'." in table.notes
    holds(read_table(shutil.make_archive(path, "zip", path.parent, "data")), gases, classes)

    test = folder(gases[:4], names[1:], "test", **style)
    assert read_like(test, table.expected()).y.tolist() == ["d2", "d2", "d10", "d10"]
    assert read_like(test / names[2], table.expected()).y.tolist() == ["d10", "d10"]
    X = pd.concat(chunk.X for chunk in stream_chunks(test, table.expected(), print))
    np.testing.assert_array_equal(X, gases[:4])


def test_a_folder_for_each_class(folder, gases):
    names = ["new/a.csv", "new/b.csv", "worn/a.csv", "worn/b.csv"]
    samples = read_samples(path := folder(gases, names))
    assert samples.y.tolist() == ["new"] * 30 + ["worn"] * 30
    assert samples.columns[-1].name == "file"
    assert samples.columns[-1].cells.tolist() == np.repeat(names, 15).tolist()
    assert read_like(path / "worn", read_table(path).expected()).y.tolist() == ["worn"] * 30
    assert read_table(path, label="file").classes == {"a": 30, "b": 30}


def test_files_with_labels_are_matched_by_name(folder, saved, holds, gases):
    frame = gases.assign(label=["007", "014"] * 30)
    folder(frame[:30], ["day2.csv"])
    path = folder(frame.iloc[30:, ::-1], ["day10.csv"], sep=";", decimal=",")
    holds(table := read_table(path), gases, frame.label)
    assert read_table(path, aside="file").aside.file.tolist()[29:31] == ["day2.csv", "day10.csv"]
    for new in (gases.to_csv(index=False), frame.to_csv(index=False, header=False)):
        X = next(stream_chunks(saved(new), table.expected(), print)).X
        np.testing.assert_array_equal(X, gases)


def test_a_feature_is_not_taken_for_the_label_of_several_files(folder, gases):
    path = folder(gases.assign(valve=[0, 1] * 30), ["new.csv", "worn.csv"])
    with pytest.raises(ValueError, match="'file' .*'valve' .*--label"):
        read_table(path)
    assert read_table(path, label="file").classes == {"new": 30, "worn": 30}
    assert read_table(path, label=-1).classes == {"0": 30, "1": 30}


def test_the_parts_of_a_split_are_no_classes(folder, gases):
    with pytest.raises(ValueError, match="no column holds classes"):
        read_table(folder(gases, ["train.csv", "test.csv"]))
    names = ["train/new.csv", "train/worn.csv", "test/new.csv", "test/worn.csv"]
    assert read_table(folder(gases, names, "nested")).classes == {"new": 30, "worn": 30}


def test_a_file_that_does_not_fit_is_named(folder, gases):
    path = folder(gases, ["a.csv", "b.csv"])
    folder(gases.drop(columns="H2"), ["c.csv"])
    with pytest.raises(ValueError, match=r"'a.csv' and 'c.csv' have different columns \('H2'\)"):
        read_table(path)
    (path / "c.csv").write_text("")
    with pytest.raises(ValueError, match="^data: c.csv: the file is empty"):
        read_table(path)


def test_train_and_test_in_the_names_of_files(folder, gases):
    names = ["new_train.csv", "new_test.csv", "train-worn.csv", "test-worn.csv"]
    assert read_table(folder(gases, names)).classes == {"new": 30, "worn": 30}
    path = folder(gases.assign(a=["x", "y"] * 30), ["pen.tra", "pen.tes"], "uci")
    (path / "Index").write_text("Index of pen\n02 Dec 1996 105 Index\n")
    (path / "_SUCCESS").touch()
    assert read_table(path).classes == {"x": 30, "y": 30}


def test_words_that_recur_in_the_folders_may_be_the_classes(folder, gases):
    path = folder(gases, ["0hp/new.csv", "0hp/worn.csv", "1hp/new.csv", "1hp/worn.csv"])
    with pytest.raises(ValueError, match="'folder' .*'file' .*--label"):
        read_table(path)
    assert read_table(path, label="file").classes == {"new": 30, "worn": 30}


def test_a_test_set_may_mark_its_classes_in_another_way(folder, saved, gases):
    expected = read_table(folder(gases, ["new.csv", "worn.csv"])).expected()
    classes = ["new", "new", "worn", "worn"]
    for test in (
        saved(gases[:4].assign(label=classes), "test.csv"),
        folder(gases[:4], ["new/a.csv", "worn/a.csv"], "test"),
    ):
        assert read_like(test, expected).y.tolist() == classes


def test_labels_in_a_file_of_their_own(folder, gases, y):
    folder(gases, ["X.csv"])
    with pytest.raises(ValueError, match="If one holds the labels, join it"):
        read_table(folder(pd.DataFrame({"label": y}), ["y.csv"]))


@pytest.mark.parametrize(
    ("names", "classes"),
    [
        (["invalid/a.csv", "valid/a.csv", "valid/b.csv"], {"invalid": 20, "valid": 40}),
        (["ball_0.007", "ball_0.014"], {"ball_0.007": 30, "ball_0.014": 30}),
        (["licensed.csv", "pirated.csv"], {"licensed": 30, "pirated": 30}),
    ],
)
def test_classes_whose_names_look_like_something_else(folder, gases, names, classes):
    assert read_table(folder(gases, names)).classes == classes
