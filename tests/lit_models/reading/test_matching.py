import numpy as np
import pandas as pd
import pytest
import scipy.io
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lit_models import read_table
from lit_models.reading import grid
from lit_models.reading.matching import read_like, stream_features
from lit_models.data.schema import Schema


def streamed(path, table, notes=None):
    tell = [].append if notes is None else notes.append
    return pd.concat(stream_features(path, table.schema, tell), ignore_index=True)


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
        assert read_like(path, table).y.tolist() == table.y[rows].tolist()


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
    test = read_like(saved(frame[40:].assign(H2=1.5, site="NORTH", label="worn")), table)
    assert (test.features, test.classes) == (table.features, {"Worn": 20})
    assert set(test.X.site) == {"North"} and test.aside.rig.tolist() == [1] * 20
    with pytest.raises(ValueError, match="needs its label"):
        read_like(saved(frame.drop(columns="label")), table)
    with pytest.raises(ValueError, match="not those of the training file"):
        read_like(saved(frame.assign(label=y)), table)


def test_a_spreadsheet_may_have_stripped_the_zeros_of_the_classes(read, saved, gases, y):
    table = read(gases.assign(label=[f"0{code}" for code in y]))
    assert read_like(saved(gases.assign(label=y)), table).y.tolist() == table.y.tolist()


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


def test_the_stored_layout_of_format_1_opens(tmp_path, read, gases, y):
    schema = read(gases.assign(id=range(60), label=y), decimal=".").schema
    own = (schema.features, schema.text, schema.classes, "label")
    schema.save(tmp_path)
    assert Schema.load(tmp_path, *own) == schema
    stored = (
        '{"format": 1, "labels": ["label"], "named": true, "transposed": false, "columns": '
        '["H2", "CH4", "C2H6", "C2H4", "C2H2", "id", "label"], "options": {"decimal": "."}}'
    )
    (tmp_path / "columns.json").write_text(stored)
    assert Schema.load(tmp_path, *own) == schema
    for text, message in [('{"format": 2}', "later release"), ("[", "damaged")]:
        (tmp_path / "columns.json").write_text(text)
        with pytest.raises(ValueError, match=message):
            Schema.load(tmp_path, *own)
