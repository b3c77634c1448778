import numpy as np
import pandas as pd
import pytest
import scipy.io
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lit_models import read_table
from lit_models.reading import grid
from lit_models.reading.matching import read_like, stream_chunks
from lit_models.reading.places import Expected, Source
from lit_models.table import Table


def streamed(path, table, notes=None, **options):
    tell = [].append if notes is None else notes.append
    chunks = stream_chunks(path, table.expected(), tell, **options)
    return pd.concat([chunk.X for chunk in chunks], ignore_index=True)


def as_test_set(path, table, aside=()):
    return Table.of(read_like(path, table.expected(), aside), table.schema)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=80)
@given(
    rows=st.lists(st.integers(0, 59), min_size=1, max_size=12),
    names=st.sampled_from(["words", "numbers", None]),
    text=st.booleans(),
    counter=st.booleans(),
    label_first=st.booleans(),
    labelled=st.booleans(),
    marks=st.sampled_from([",.", ";,", "\t.", " ."]),
)
def test_any_rows_saved_like_the_training_file(
    saved, gases, y, faults, rows, names, text, counter, label_first, labelled, marks
):
    frame = gases.copy()
    frame.insert(0 if label_first else 5, "label", faults if text else y)
    if counter:
        frame.insert(0, "id", np.arange(60) + 1)
    part = frame.iloc[rows] if labelled else frame.iloc[rows].drop(columns="label")
    if names == "numbers":
        numbers = dict(zip(frame, range(99), strict=False))
        frame, part = frame.rename(columns=numbers), part.rename(columns=numbers)
    style = {"index": False, "header": bool(names), "sep": marks[0], "decimal": marks[1]}
    table = read_table(saved(frame.to_csv(**style)))
    path = saved(part.to_csv(**style), "new.csv")
    np.testing.assert_array_equal(streamed(path, table), gases.iloc[rows])
    if labelled:
        assert as_test_set(path, table).y.tolist() == table.y[rows].tolist()


def test_columns_are_matched_by_name(read, saved, gases, y):
    table = read(gases.assign(label=y))
    other = gases.assign(extra="x").iloc[:, ::-1].rename(columns=str.lower)
    pd.testing.assert_frame_equal(streamed(saved(other), table), gases)
    with pytest.raises(ValueError, match="2 columns .* missing: 'H2', 'C2H2'"):
        streamed(saved(gases.rename(columns={"H2": "a", "C2H2": "b"})), table)
    with pytest.raises(ValueError, match="3 columns with no names"):
        streamed(saved("1.5,2,3\n4,5.5,6\n"), table)
    with pytest.raises(ValueError, match="'H2' held numbers in training"):
        streamed(saved(gases.assign(H2=["high", "low"] * 30)), table)


def test_every_row_comes_in_order_across_chunks(read, saved, gases, y, monkeypatch):
    monkeypatch.setattr(grid, "_CHUNK_CELLS", 1)
    table = read(gases.assign(site=["007", "b"] * 30, label=y))
    new = pd.concat([gases] * 8, ignore_index=True).assign(site="007", label=np.nan).astype(object)
    new.loc[150, "H2"], new.loc[250, "CH4"], new.loc[479, "site"] = "broken", np.inf, "c"
    new.loc[[0, 99, 100, 300]] = "NaN"
    notes = []
    X = streamed(saved(new), table, notes)
    expected = new[list(gases)].apply(pd.to_numeric, errors="coerce").replace(np.inf, np.nan)
    np.testing.assert_array_equal(X[list(gases)], expected)
    assert X.site.value_counts().to_dict() == {"007": 475, "c": 1}
    for words in ("row 152", "1 infinite", "'c'", "26 missing cells"):
        assert words in " ".join(notes)


def test_a_test_set_keeps_the_training_files_choices(read, saved, gases, y):
    frame = gases.assign(
        site=["North", "South"] * 30, rig=y % 2, label=np.where(y > 1, "Worn", "ok")
    )
    table = read(frame, aside="rig")
    # Read alone, this file would lose its constant columns and be refused for its single class.
    test = as_test_set(saved(frame[40:].assign(H2=1.5, site="NORTH", label="worn")), table, ["rig"])
    assert (test.features, test.classes) == (table.features, {"Worn": 20})
    assert set(test.X.site) == {"North"} and test.aside.rig.tolist() == [1] * 20
    with pytest.raises(ValueError, match="needs its label"):
        as_test_set(saved(frame.drop(columns="label")), table)
    with pytest.raises(ValueError, match="not those of the training file"):
        as_test_set(saved(frame.assign(label=y)), table)


def test_a_spreadsheet_may_have_stripped_the_zeros_of_the_classes(read, saved, gases, y):
    table = read(gases.assign(label=[f"0{code}" for code in y]))
    assert as_test_set(saved(gases.assign(label=y)), table).y.tolist() == table.y.tolist()


def test_the_training_files_encoding_serves_unless_the_next_is_unicode(read, saved, gases, y):
    text = gases.assign(site=["優", "差"] * 30, label=y).to_csv(index=False)
    table = read(text.encode("big5"), encoding="big5")
    for encoding in ("big5", "utf-8"):
        pd.testing.assert_frame_equal(streamed(saved(text.encode(encoding)), table), table.X)


def test_the_training_files_sheet_serves_if_it_is_there(tmp_path, gases, y):
    with pd.ExcelWriter(path := tmp_path / "data.xlsx") as writer:
        gases.assign(y=y).to_excel(writer, sheet_name="raw", index=False)
        (gases / 2).assign(y=y).to_excel(writer, sheet_name="scaled", index=False)
    table = read_table(path, sheet="scaled")
    np.testing.assert_array_equal(streamed(path, table), gases / 2)
    gases.to_excel(path, index=False)
    np.testing.assert_array_equal(streamed(path, table), gases)


@pytest.mark.parametrize("rows", [1, 2, 5, 60])
@pytest.mark.parametrize("turn", [np.asarray, np.transpose])
def test_matlab_samples_lie_as_in_training(tmp_path, gases, y, rows, turn):
    X, path = gases.to_numpy(), tmp_path / "data.mat"
    scipy.io.savemat(path, {"P": turn(X), "T": y})
    table = read_table(path)
    for variables in ({"new": turn(X[:rows])}, {"P": turn(X[:rows]), "T": y[:rows]}):
        scipy.io.savemat(path, variables)
        np.testing.assert_array_equal(streamed(path, table), X[:rows])


def test_a_source_that_an_earlier_release_stored(read, saved, gases, y):
    table = read(gases.assign(site=["優", "差"] * 30, label=y))
    options = {"decimal": ".", "usual_encoding": "big5"}
    source = Source(["label"], [*table.features, "label"], True, False, options)
    path = saved(table.X.to_csv(index=False).encode("big5"))
    X = next(stream_chunks(path, Expected(table.schema, ["1", "2", "3"], source), print)).X
    pd.testing.assert_frame_equal(X, table.X)


def test_a_few_rows_need_not_tell_their_encoding(read, saved, gases, faults):
    frame = gases.rename(columns={"H2": "氢气"})
    table = read(frame.assign(故障类型=faults).to_csv(index=False).encode("gbk"))
    X = streamed(saved(frame[:1].to_csv(index=False).encode("gbk")), table)
    np.testing.assert_array_equal(X, gases[:1])


@pytest.mark.parametrize("flags", [[[0, 0, 0], [0, 1, 1], [1, 0, 0]], np.eye(3, dtype=int)])
@pytest.mark.parametrize("header", [True, False])
def test_flag_columns_are_read_as_in_training(read, saved, gases, y, flags, header):
    frame = pd.concat([pd.DataFrame(np.array(flags)[y - 1], columns=list("abc")), gases], axis=1)
    table = read(frame.to_csv(index=False, header=header), label="1-3")
    # These rows alone would pass for one-hot.
    path = saved(frame[40:].to_csv(index=False, header=header))
    assert as_test_set(path, table).y.tolist() == table.y[40:].tolist()
    np.testing.assert_array_equal(streamed(path, table), gases[40:])


def test_a_test_set_keeps_the_class_na(read, saved, gases):
    frame = gases.assign(label=["EU", "AS", "NA"] * 20)
    assert as_test_set(saved(frame[2:3], "test.csv"), read(frame)).y.tolist() == ["NA"]


def test_a_row_of_units_is_converted_or_refused(read, saved, gases, y):
    header, *rows = gases[["H2", "CH4"]].assign(label=y).to_csv(index=False).splitlines()
    table = read("\n".join([header, "g,[kPa],", *rows]))
    assert set(table.schema.units) == {"H2", "CH4"}
    assert streamed(saved("H2,CH4\nkg,kPa\n0.5,2\n"), table).values.tolist() == [[500, 2]]
    test = as_test_set(saved(f"{header}\nkg,kPa,\n0.5,2,1\n0.25,3,2\n"), table)
    assert test.X.H2.tolist() == [500, 250]
    with pytest.raises(ValueError, match="'H2' is in lb"):
        streamed(saved("H2,CH4\nlb,kPa\n0.5,2\n"), table)


@pytest.mark.parametrize(
    ("trained", "text", "options", "value"),
    [
        (",", "H2\tCH4\n1,234\t2\n", {}, 1.234),
        (",", 'H2,CH4\n"1,234",2\n', {}, 1.234),
        (",", "H2;CH4\n1.234;2\n", {}, 1234),
        (",", "H2;CH4\n1.234;2.5\n", {}, 1.234),
        (",", "H2;CH4\n1.234;2\n", {"decimal": "."}, 1.234),
        (",", "H2;CH4\n1.234;2\n0.5;2\n", {"decimal": ","}, 1.234),
        (".", "H2\tCH4\n1,234\t2\n", {}, 1234),
        (".", "H2;CH4\n1,234;2,5\n", {}, 1.234),
        (".", "H2;CH4\n1,234;2\n", {}, None),
        (",", "H2,CH4\n1.234,2\n", {}, None),
    ],
)
def test_a_number_that_may_have_thousands(read, saved, gases, y, trained, text, options, value):
    frame = gases[["H2", "CH4"]].assign(label=y)
    table = read(frame.to_csv(index=False, sep=";", decimal=trained))
    if value is None:
        with pytest.raises(ValueError, match="'H2'.*--decimal"):
            streamed(saved(text), table)
    else:
        assert streamed(saved(text), table, **options).H2[0] == value


@pytest.mark.parametrize("label_first", [False, True])
def test_a_model_without_names_is_not_shifted_by_a_named_file(read, saved, gases, y, label_first):
    orders = [[*gases, "label"], ["label", *gases]]
    frame = gases.assign(label=y)
    table = read(frame[orders[label_first]].to_csv(index=False, header=False))
    for order in orders:
        np.testing.assert_array_equal(streamed(saved(frame[order]), table), gases)
        assert as_test_set(saved(frame[order]), table).y.tolist() == list(y)
    unknown = frame.assign(label=0)[orders[label_first]].to_csv(index=False, header=False)
    np.testing.assert_array_equal(streamed(saved(unknown), table), gases)
    for text in (gases.to_csv(), frame[orders[not label_first]].to_csv(index=False, header=False)):
        with pytest.raises(ValueError, match="does not hold the classes"):
            streamed(saved(text), table)
    with pytest.raises(ValueError, match="has 4 columns"):
        streamed(saved(frame.drop(columns="H2")), table)


def test_small_text_after_a_matrix_with_samples_in_columns(tmp_path, saved, gases, y):
    scipy.io.savemat(path := tmp_path / "data.mat", {"P": gases.to_numpy().T, "T": y})
    table = read_table(path)
    six, five = (gases[:rows].to_csv(index=False, header=False) for rows in (6, 5))
    np.testing.assert_array_equal(streamed(saved(six), table), gases[:6])
    np.testing.assert_array_equal(streamed(saved(five), table, transpose=False), gases[:5])
    with pytest.raises(ValueError, match="square.*--no-transpose"):
        streamed(saved(five), table)


def test_images_are_unrolled_as_in_training(tmp_path, y):
    arrays = {"X": np.random.default_rng(0).random((60, 2, 3)), "y": y}
    np.savez(npz := tmp_path / "data.npz", **arrays)
    scipy.io.savemat(mat := tmp_path / "data.mat", arrays)
    for trained, new, order in ((npz, mat, "C"), (mat, npz, "F")):
        X = streamed(new, read_table(trained))
        np.testing.assert_array_equal(X, arrays["X"].reshape(60, 6, order=order))
