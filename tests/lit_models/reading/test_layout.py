import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def lines(gases, y):
    return gases.assign(label=y).to_csv(index=False).splitlines()


@pytest.mark.parametrize(
    ("place", "extra"),
    [
        (0, "Rig 2,,,,,\n,,,,,"),
        (0, "Operator:,Li\nRate:,12000"),
        (0, "sep=,"),
        (0, "Gases,,,,,Result"),
        (1, "μL/L,μL/L,μL/L,μL/L,μL/L,"),
        (30, ",,,,,\n"),
        (30, "H2,CH4,C2H6,C2H4,C2H2,label"),
        (30, "Second day,,,,,"),
        (61, "Total,1,2,3,4,5"),
        (61, "\n平均值,1,2,3,4,\n标准差,1,2,3,4,"),
        (61, "\x1a"),
    ],
)
def test_rows_that_are_no_samples(read, holds, lines, gases, y, place, extra):
    table = read("\n".join([*lines[:place], extra, *lines[place:]]))
    holds(table, gases, y)
    assert (table.features, table.label) == (list(gases), "label")


def test_a_header_of_two_rows(read, lines):
    table = read("\n".join(["x,,y,,,", "rms,peak,rms,peak,temp,label", *lines[1:]]))
    assert table.features == ["x rms", "x peak", "y rms", "y peak", "temp"]


@pytest.mark.parametrize("first", ["?", "", "error"])
def test_a_gap_does_not_make_the_first_row_a_header(read, gases, y, first):
    frame = gases.assign(y=y).astype(object)
    frame.iloc[0, 0] = first
    table = read(frame.to_csv(index=False, header=False))
    assert table.y.tolist() == list(y) and np.isnan(table.X.x1[0])


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("index", [False, True])
def test_the_header_and_index_that_pandas_invents(read, holds, gases, y, whole, index):
    X = (gases * 10).astype(int) if whole else gases
    frame = pd.DataFrame(np.c_[X, y], index=np.arange(60) ** 2 % 997)
    holds(read(frame.to_csv(index=index)), X, y)


def test_wavelengths_are_names(read, holds, faults):
    spectra = pd.DataFrame(
        np.random.default_rng(0).random((60, 30)), columns=np.arange(900, 960, 2)
    )
    table = read(spectra.assign(品种=faults).round(4))
    holds(table, spectra.round(4), faults)
    assert table.features[:2] == ["900", "902"]


def test_a_sample_in_each_column(read, holds, gases, y, faults):
    holds(read(gases.assign(y=y).T.to_csv(index=False, header=False)), gases, y)
    table = read(gases.assign(label=faults).T.to_csv(header=False))
    holds(table, gases, faults)
    assert table.features == list(gases)


def test_more_features_than_samples(read, holds, y):
    X = np.random.default_rng(0).normal(size=(60, 100)).round(3)
    holds(read(pd.DataFrame(X).assign(y=y).to_csv(index=False, header=False)), X, y)


def test_a_table_of_text_alone(read, faults):
    frame = pd.DataFrame({"oil": ["new", "old"] * 30, "site": list("abc") * 20, "fault": faults})
    assert read(frame).X.to_dict("list") == frame[["oil", "site"]].to_dict("list")
    assert len(read(frame.to_csv(index=False, header=False), label=3).y) == 60


def test_a_given_header_row(read, lines):
    text = "\n".join(["a,b,c,d,e,label", *lines])
    assert read(text, header=2).features[0] == "H2"
    assert read(text, header=1).features[0] == "a"


def test_stray_cells_in_a_numeric_column(read, gases, y):
    cells = ["?", "#DIV/0!", "-", "inf", "sensor off", "<0.01", "1 234.5"]
    table = read(gases.assign(H2=[*cells, *gases.H2[7:]], label=y))
    np.testing.assert_array_equal(table.X.H2, [*[np.nan] * 5, 0.01, 1234.5, *gases.H2[7:]])
    assert "1 infinite value" in table.describe() and "'sensor off' in row 6" in table.describe()


@pytest.mark.parametrize(("mark", "value"), [("未检出", np.nan), ("trace", np.nan), ("<0.1", 0.1)])
def test_a_gas_that_is_mostly_below_detection_stays_numeric(read, gases, y, mark, value):
    low = np.arange(60) % 3 > 0
    table = read(gases.assign(C2H2=np.where(low, mark, gases.C2H2.astype(str)), label=y))
    np.testing.assert_array_equal(table.X.C2H2, np.where(low, value, gases.C2H2))


def test_units_truth_and_categories(read, gases, y):
    frame = gases.assign(
        H2=[f"{value} ppm" for value in gases.H2],
        on=["TRUE", "false"] * 30,
        age=["<5", "5", ">10"] * 20,
        site=["North", "north ", "North", "South"] * 15,
        label=y,
    )
    X = read(frame).X
    np.testing.assert_array_equal(X.H2, gases.H2)
    assert X.on.tolist() == [1, 0] * 30 and X.age.tolist() == frame.age.tolist()
    assert X.site.tolist() == ["North", "North", "North", "South"] * 15


def test_a_table_over_the_column_limit_is_not_turned_unasked(read, monkeypatch, holds, gases, y):
    monkeypatch.setattr("lit_models.reading.grid.MAX_COLUMNS", 50)
    monkeypatch.setattr("lit_models.reading.files.MAX_COLUMNS", 50)
    text = gases.assign(y=y).T.to_csv(index=False, header=False)
    with pytest.raises(ValueError, match="60 columns are past the limit.*--transpose"):
        read(text)
    holds(read(text, transpose=True), gases, y)


def test_a_last_sample_that_is_like_the_others_is_no_label(read):
    counts = np.random.default_rng(0).integers(12, size=(4, 200)) + np.arange(4)[:, None] * 100
    with pytest.raises(ValueError, match="no column holds classes"):
        read(pd.DataFrame(counts).to_csv(index=False, header=False))


@pytest.mark.parametrize("note", ["a note", "note", "gain,3", "rig 2; day 3"])
def test_a_header_past_the_limit(read, lines, note):
    with pytest.raises(ValueError, match="limit for the header is row 300"):
        read("\n".join([note] * 400 + lines))


def test_refusals_of_a_table_that_lies_on_its_side_name_the_option(read, gases, faults):
    genes = pd.DataFrame(np.random.default_rng(0).random((100, 60)), columns=faults).round(3)
    for text in (genes.rename("g{}".format).to_csv(index_label="class"), gases.T.to_csv()):
        with pytest.raises(ValueError, match="--transpose"):
            read(text)
