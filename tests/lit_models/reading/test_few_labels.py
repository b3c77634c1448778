"""Files in which most rows have no label, and labels in the files' names."""

import numpy as np
import pandas as pd
import pytest

from lit_models import read_table
from lit_models.cli import main
from lit_models.run.data import Data

RNG = np.random.default_rng(0)
Y = RNG.integers(3, size=1500)
WORDS = np.array(["ok", "worn", "loose"])[Y]
X = pd.DataFrame((RNG.normal(size=(1500, 3)) + Y[:, None]).round(3), columns=[*"abc"])
KNOWN = np.arange(1500) % 50 == 49


@pytest.mark.parametrize("name", ["class", "state", "x4", None])
@pytest.mark.parametrize("labels", [Y, WORDS], ids=["numbers", "words"])
def test_the_label_is_found_in_a_fiftieth_of_the_rows(read, holds, name, labels):
    frame = X.assign(**{name or "last": pd.Series(labels, dtype=object).where(KNOWN)})
    table = read(frame.to_csv(index=False, header=name is not None))
    holds(table, X[KNOWN], labels[KNOWN])
    np.testing.assert_array_equal(table.unlabelled, X[~KNOWN])
    assert "1,470 more rows" in table.describe() and table.summary()["unlabelled_rows"] == 1470


def test_a_label_that_a_sample_of_the_rows_would_miss_is_read_as_words(read):
    frame = pd.DataFrame({"a": np.random.default_rng(0).normal(size=60_000).round(3)})
    frame.loc[range(1000, 1009), "class"] = ["ok", "worn", "loose"] * 3
    assert read(frame).classes == {"loose": 3, "ok": 3, "worn": 3}


def test_a_full_column_of_conditions_does_not_displace_the_label(read):
    twelve = pd.Series(np.array([*"ABCDEFGHIJKL"])[X.index // 10 % 12]).where(X.index % 10 == 0)
    frame = X.assign(state=twelve)
    sites = np.array(["north", "south"])[X.index % 7 // 4]
    assert read(frame).label == read(pd.DataFrame({"site": sites, **frame})).label == "state"


def test_unflagged_rows_are_a_class_however_many_rows_have_no_flags(read):
    flags = pd.DataFrame({"p": Y == 1, "q": Y == 2}).astype(int).where(pd.Series(KNOWN), axis=0)
    assert set(read(X.join(flags), label="p,q").classes) == {"00", "01", "10"}


@pytest.mark.parametrize(
    ("row", "why"),
    [
        ("Total,1,2,3,", "of totals"),
        ("x,1,broken,3,", "unreadable cell"),
        ("x,1,2 kg,3,", "unreadable cell"),
        ("x,,,3,", "few values or none"),
        (",,,,", "with no values"),
    ],
)
def test_a_row_that_is_no_sample_is_neither_unlabelled_nor_an_error(read, holds, row, why):
    frame = X.assign(label=pd.Series(WORDS).where(np.arange(1500) % 2 == 0))[:100]
    lines = frame.set_axis([f"s{n}" for n in range(100)]).to_csv().splitlines()
    table = read("\n".join([*lines[:60], row, *lines[60:]]))
    holds(table, X[:100:2], WORDS[:100:2])
    np.testing.assert_array_equal(table.unlabelled, X[1:100:2])
    assert any(why in note and "61" in note for note in table.notes)


def test_rows_without_a_quantity_are_left_out_and_said_to_be(read):
    table = read(X.assign(target=X.sum(axis=1).where(KNOWN)))
    assert len(table.y) == 30 and table.unlabelled.empty
    assert "Left out 1,470 rows with no label" in table.describe()


def test_a_file_without_the_label_among_labelled_ones_gives_unlabelled_rows(saved, holds):
    files = [saved(X[60:], "a.csv"), saved(X.assign(label=Y)[:60], "b.csv")]
    table = read_table(files)
    holds(table, X[:60], Y[:60])
    np.testing.assert_array_equal(table.unlabelled, X[60:])
    with pytest.raises(ValueError, match="different columns"):
        read_table([files[1], saved(X.assign(label=Y).drop(columns="b"), "c.csv")])


@pytest.fixture
def folder(tmp_path):
    """Writes a file for each class at each of the loads."""

    def write(name, loads, **columns):
        (tmp_path / name).mkdir()
        for load in loads:
            for word in ("ok", "worn", "loose"):
                rows = X[(word == WORDS) & (X.index % 4 == load)].assign(**columns)
                rows.to_csv(tmp_path / name / f"{word}_{load}hp.csv", index=False)
        return tmp_path / name

    return write


def test_the_fields_of_the_names_are_the_label_and_conditions(folder):
    path, names = folder("data", range(4)), "{class}_{load}hp"
    table = read_table(path, names=names, aside="load")
    assert table.features == [*"abc"] and table.label == "class"
    wanted = X.assign(y=WORDS, load=X.index % 4).sort_values([*"abc"])
    found = table.X.assign(y=table.y, load=table.aside["load"]).sort_values([*"abc"])
    assert found.to_numpy().tolist() == wanted.to_numpy().tolist()

    data = Data(files=path, names=names, held_out=["load=3"])
    parts = data.part(data.read(), seed=0)
    assert sorted(parts.test.X["a"]) == sorted(X["a"][3::4])
    assert list(parts.tables[0].dropped) == ["file", "load"]
    assert parts.plan.grouped_by == "conditions of 'load'"


def test_inspect_takes_the_names(folder, capsys):
    assert main(["inspect", str(folder("data", [0, 1])), "--names", "{class}_{load}hp"]) == 0
    assert "'class' (by --names)\nClasses   3: loose" in capsys.readouterr().out


def test_a_test_set_has_its_classes_in_its_names_too(folder):
    data = Data(files=folder("a", [0, 1]), test=folder("b", [2]), names="{class}_{load}hp")
    test = data.part(data.read(), seed=0).test
    assert sorted(zip(test.X["a"], test.y, strict=True)) == sorted(
        zip(X["a"][2::4], WORDS[2::4], strict=True)
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"names": "{class}_0hp"}, "does not match 3 files: 'loose_1hp.csv'"),
        ({"names": "{class}_{load}", "keep": "load"}, "--keep cannot make it a feature"),
        ({"names": "{class}_{speed}"}, "a column 'speed', which differs"),
    ],
)
def test_names_that_do_not_fit_are_refused(folder, options, message):
    with pytest.raises(ValueError, match=message):
        read_table(folder("data", [0, 1], speed=5), **options)
