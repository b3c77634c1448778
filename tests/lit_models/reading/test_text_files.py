import lzma

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lit_models import read_table
from lit_models.reading import grid

reuses_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@settings(reuses_fixtures, max_examples=60)
@given(
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", "|.", " .", ",,"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "gbk", "utf-16"]),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([0, 1, 2]),
    title=st.sampled_from(["", "油中溶解气体\n\n", "# rig 2\n"]),
    tail=st.sampled_from(["", "\n\n"]),
    header=st.booleans(),
    first=st.booleans(),
    seed=st.integers(0, 99),
)
def test_any_saving_gives_the_same_table(
    read, holds, gases, faults, marks, encoding, end, quoting, title, tail, header, first, seed
):
    order = np.random.default_rng(seed).permutation(len(gases))
    frame = gases.copy()
    frame.insert(0 if first else 5, "故障类型", faults)
    text = frame.iloc[order].to_csv(
        index=False, header=header, sep=marks[0], decimal=marks[1], quoting=quoting
    )
    table = read((title + text + tail).replace("\n", end).encode(encoding))
    holds(table, gases.iloc[order], faults[order])
    assert not header or table.features == list(gases)


@pytest.mark.parametrize(
    ("encoding", "names", "words"),
    [
        ("gbk", "均方根 峰值 峭度 温度 转速 故障类型", "正常 内圈故障 外圈故障"),
        ("big5", "均方根 峰值 峭度 溫度 轉速 故障類型", "正常 內圈故障 外圈故障"),
        ("cp932", "実効値 ピーク 尖度 温度 回転数 故障の種類", "正常 内輪損傷 外輪損傷"),
        ("euc-kr", "수소 메탄 에탄 에틸렌 온도 분류", "과열 아크방전 부분방전"),
        ("cp1250", "vodík metan tlak otáčky příkon třída", "přehřátí výboj v_pořádku"),
        ("cp1252", "débit pression température durée °C défaut", "usé fissuré neuf"),
        ("utf-8", "°C Δp a b c d", "Feë −1✅ ok"),
        ("utf-16-le", "°C Δp a b c d", "new worn ok"),
    ],
)
def test_the_encoding_is_found(read, holds, gases, y, encoding, names, words):
    labels = np.array(words.split())[y - 1]
    frame = gases.assign(label=labels).set_axis(names.split(), axis=1)
    table = read(frame.to_csv(index=False).encode(encoding))
    holds(table, gases, labels)
    assert [*table.features, table.label] == names.split()


def test_the_first_word_that_is_not_ascii_may_stand_far_down(read, gases):
    text = pd.concat([gases] * 150).assign(label=["ok"] * 8990 + ["故障"] * 10).to_csv(index=False)
    assert read(text).classes == {"ok": 8990, "故障": 10}
    with pytest.raises(ValueError, match="not text in UTF-8.*--encoding"):
        read(text.encode("gbk"))


def test_a_named_encoding(read, gases, y):
    content = gases.assign(類別=np.where(y == 1, "優", "差")).to_csv(index=False).encode("big5")
    assert read(content, encoding="big5").classes == {"優": 20, "差": 40}
    with pytest.raises(ValueError, match="--encoding"):
        read(content, encoding="utf-8")
    with pytest.raises(ValueError, match="no encoding 'klingon'"):
        read(content, encoding="klingon")


@pytest.mark.parametrize("name", ["data.txt", "data.mat", "data.xls"])
@pytest.mark.parametrize("cell", ["{:16.7e}", "{: .7e}\t", "{:g},"])
def test_matlab_text_under_any_name(saved, holds, gases, y, name, cell):
    text = "".join("".join(map(cell.format, row)) + "\n" for row in np.c_[gases, y])
    holds(read_table(saved(text, name)), gases, y)


@pytest.mark.parametrize("style", ["{:>14}", "{:<14}"])
def test_aligned_text_with_spaces_in_its_words(read, holds, gases, y, style):
    labels = np.array(["normal", "inner race", "outer race"])[y - 1]
    rows = [[*gases, "fault type"], *gases.assign(label=labels).to_numpy()]
    table = read("".join("  ".join(map(style.format, row)) + "\n" for row in rows))
    holds(table, gases, labels)
    assert (table.features, table.label) == (list(gases), "fault type")


def test_arff(read, holds, gases, y):
    head = "".join(f"@attribute {name} real\n" for name in gases)
    body = gases.assign(y=y).to_csv(index=False, header=False)
    table = read(f"% gases\n@relation oil\n{head}@attribute class {{1,2,3}}\n\n@data\n{body}")
    holds(table, gases, y)
    assert table.features == list(gases)


def test_arff_keeps_declared_values_and_ends_with_its_class(read, gases, y):
    head = "@relation r\n@attribute site {Co,CO,NA}\n@attribute rig {1,2}\n@attribute a real\n"
    head += "@attribute size {mW,MW,kW}\n@data\n"
    sizes = np.array(["mW", "MW", "kW"])[y - 1]
    frame = pd.DataFrame({"s": ["Co", "CO", "NA", "?"] * 15, "r": [1, 2, 2] * 20, "a": gases.H2})
    table = read(head + frame.assign(y=sizes).to_csv(index=False, header=False))
    assert (table.label, table.y.tolist()) == ("size", list(sizes))
    assert table.schema.categories == {"site": ["CO", "Co", "NA"], "rig": ["1", "2"]}
    assert table.X.site.isna().sum() == 15


def test_a_column_has_its_own_decimal_mark(read, gases, y):
    frame = gases.assign(H2=[f"{value:g}".replace(".", ",") for value in gases.H2], label=y)
    np.testing.assert_array_equal(read(frame).X.H2, gases.H2)


def test_commas_that_may_be_thousands_are_not_guessed(read, y):
    text = "a\tlabel\n" + "".join(f"1,{100 + (37 * i * i) % 800}\t{c}\n" for i, c in enumerate(y))
    with pytest.raises(ValueError, match="row 2, column 'a'.*--decimal"):
        read(text)
    assert [read(text, decimal=mark).X.a[0] for mark in ",."] == [1.1, 1100]


@pytest.mark.parametrize(
    ("separator", "row", "message"),
    [
        (",", "1,2,3,4,5,6,7", "row 31 has more cells"),
        (",", "1,2,3,4,5,6,7,8,9", "row 31 has more cells"),
        (",", '1,2,3,4,5,"6', "quote"),
        (" ", "1 2 3 4 5", "row 31 has fewer cells"),
    ],
)
def test_a_damaged_row_is_named(read, gases, y, separator, row, message):
    lines = gases.assign(label=y).to_csv(index=False, sep=separator).splitlines()
    with pytest.raises(ValueError, match=message):
        read("\n".join([*lines[:30], row, *lines[30:]]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\n \n", "no rows"),
        (b"a,b,label\n", "no rows of data"),
        (b"1\n2\n3\n", "single column"),
        (lzma.compress(b"1,2\n"), "Unpack"),
        (b"PK\x03\x04" + bytes(99), "damaged"),
        (b"\x93NUMPY\x01\x00", "damaged"),
        (b"%PDF-1.7", "format is not read"),
        (b"<!DOCTYPE html>\n<html>", "HTML"),
        (b"1;10 1:0.5 2:0.1 3:-1\n", "LIBSVM"),
        (b"# Created by Octave 9.1\n", "save -v7"),
        (bytes(range(32)) * 9, "not text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_table_is_refused(read, content, message):
    with pytest.raises(ValueError, match=f"^data.csv: .*{message}"):
        read(content)


def test_size_limits(read, gases, y, monkeypatch):
    with pytest.raises(ValueError, match="too long"):
        read("1," * 3_000_000)
    with pytest.raises(ValueError, match="past the limit of 250,000,000 cells"):
        grid.check_size(10**7, 26)
    monkeypatch.setattr(grid, "MAX_BYTES", 1000)
    with pytest.raises(ValueError, match="past the limit"):
        read(gases.assign(label=y))


CELLS = ["", "1", "2", "2.5", "1,5", "a", "label", "NaN", "inf", '"', " ", "-", "id", "正常", "<1"]


@settings(reuses_fixtures, max_examples=150)
@given(
    rows=st.lists(st.lists(st.sampled_from(CELLS), max_size=5), max_size=8),
    separator=st.sampled_from(",; \t"),
    repeats=st.integers(1, 6),
)
def test_any_text_is_read_or_refused_by_name(read, rows, separator, repeats):
    try:
        table = read("\n".join(map(separator.join, rows[:1] + rows[1:] * repeats)))
    except ValueError as error:
        # Only our own messages end in a full stop; NumPy's and pandas' would say nothing useful.
        assert str(error).startswith("data.csv: ") and str(error).endswith(".")
    else:
        assert len(table.X) == len(table.y) and len(table.classes) > 1
        assert not np.isinf(table.X.select_dtypes("number")).any(axis=None)


def test_decimal_commas_with_units_are_not_split_on_spaces(read):
    rows = [f"{i % 7},56 mm/s;2{i % 9},6 C;{'ok' if i % 2 else 'bad'}" for i in range(40)]
    table = read("\n".join(["vib;temp;label", *rows]))
    assert table.classes == {"bad": 20, "ok": 20} and table.X.iloc[1].tolist() == [1.56, 21.6]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 qid:0 1:2.5 2:1\n0 qid:0 2:3\n", "qid: is for ranking"),
        ("@relation r\n@attribute a real\n@attribute c {x,y}\n@data\n{0 1,1 y}\n", "sparse ARFF"),
    ],
)
def test_dialects_that_are_not_read(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


@pytest.mark.parametrize("quote", ["", '"'])
def test_spaces_that_begin_after_the_first_rows_change_nothing(tmp_path, quote):
    rng = np.random.default_rng(0)
    rows = [
        [f"{a:.3f}", f"{b:.3f}", rng.choice(["north", "south"]), rng.choice(["0.5", "1.5"])]
        for a, b in rng.normal(size=(600, 2))
    ]
    rows[500][0], rows[510][1], rows[520][2] = "NaN", "", ""
    rows[530][2] = f"{quote}south{quote}"
    tables = []
    for late in (",", ", "):
        lines = ["a,b,site,fault", *map(",".join, rows[:400]), *map(late.join, rows[400:])]
        (tmp_path / "table.csv").write_text("\n".join(lines))
        tables.append(read_table(tmp_path / "table.csv"))
    pd.testing.assert_frame_equal(tables[0].X, tables[1].X, check_exact=True)
    assert list(tables[0].y) == list(tables[1].y) and tables[0].notes == tables[1].notes
