"""Classes that look like numbers keep their spelling, and the file is parsed once."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lit_models import read_table
from lit_models.reading.spelled import parsed

CELLS = ["1", "007", "-3", "1.10", "1,5", "2e-3", "9007199254740993", "inf", "", "NaN", 'a "b"']


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(CELLS), min_size=1, max_size=5), st.sampled_from(".,"))
def test_kept_text_is_parsed_as_pandas_would_have(cells, decimal):
    text = pd.DataFrame({"row": 1, "cell": cells}).to_csv(sep=";", index=False)

    def read(**options):
        return pd.read_csv(io.StringIO(text), sep=";", keep_default_na=False, **options)["cell"]

    expected = read(decimal=decimal, na_values=["", "NaN"]).to_numpy()
    found = parsed(read(dtype=object, na_values=[""]), decimal, ["", "NaN"])
    pd.testing.assert_series_equal(pd.Series(found), pd.Series(expected), check_exact=True)


@pytest.mark.parametrize(
    ("classes", "name", "first"),
    [
        (["1.1", "1.10", "2.5"], "fault", False),
        (["007", "014", "021"], "class", True),
        (["0", "0.007", "0.014"], "size", False),
    ],
)
def test_a_sorted_table_is_parsed_once(tmp_path, monkeypatch, classes, name, first):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(1200, 3)), columns=list("abc"))
    frame.insert(0 if first else 3, name, np.repeat(classes, 400))
    frame.to_csv(tmp_path / "table.csv", index=False)
    sources, read_csv = [], pd.read_csv

    def counted(source, **options):
        sources.append(source)
        return read_csv(source, **options)

    monkeypatch.setattr(pd, "read_csv", counted)
    assert list(read_table(tmp_path / "table.csv").y) == list(frame[name])
    assert sources.count(tmp_path / "table.csv") == 1


@pytest.mark.parametrize("kept", [[], [512]])
def test_a_repeated_header_merges_no_classes(tmp_path, monkeypatch, kept):
    """pandas types a wide table in chunks of about a thousand rows, and only one holds the word."""
    monkeypatch.setattr("lit_models.reading.spelled.likely_classes", lambda *_: kept)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(9, size=(1100, 512))).add_prefix("p")
    frame["fault"] = rng.choice(["1.1", "1.10", "2.5"], len(frame))
    text = frame[:1090].to_csv(index=False) + frame[1090:].to_csv(index=False)
    (tmp_path / "table.csv").write_text(text)
    assert list(read_table(tmp_path / "table.csv").y) == list(frame["fault"])
