import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lit_models.data.cells import class_key, number_of, parse_times, text_of
from lit_models.data.names import locate, unique_names


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1,234.5", 1234.5),
        ("1.234,5", 1234.5),
        ("1 234,5", 1234.5),
        ("1'234.5", 1234.5),
        ("0,125", 0.125),
        ("−1.5", -1.5),
        ("(1.5)", -1.5),
        ("１２．５", 12.5),
        ("1.5D+03", 1500),
        ("45%", 0.45),
        ("$12.50", 12.5),
    ],
)
def test_spellings_of_numbers(text, value):
    assert number_of(text, None) == (value, "")


@pytest.mark.parametrize("text", ["1.2.3", "2024-01-01", "1_000", "12:30", "D1", "1,2,3"])
def test_text_is_no_number(text):
    assert number_of(text) is None


@pytest.mark.parametrize("unit", ["ppm", "°C", "m/s2", "m3/h", "N·m", "1/min", "dB(A)", "min^-1"])
def test_a_unit_may_follow(unit):
    assert number_of(f"1500.5 {unit}") == (1500.5, unit)


def test_an_unclear_comma_is_not_guessed():
    assert (number_of("1,234", ","), number_of("1,234", ".")) == ((1.234, ""), (1234, ""))
    with pytest.raises(ValueError, match="--decimal"):
        number_of("1,234", None)


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_a_number_survives_both_decimal_marks(value):
    assert number_of(text_of(value)) == (value, "")
    assert number_of(text_of(value).replace(".", ","), ",") == (value, "")


def test_long_class_codes_stay_apart():
    assert class_key("02") == class_key("2.0") == "2"
    assert class_key("90071992547409931") != class_key("90071992547409932")


@pytest.mark.parametrize(
    "later", ["2024-12-01 10:00:00", "2024/12/01 10:00", "2024年12月1日 10:00"]
)
def test_a_date_that_begins_with_the_year_is_never_day_first(later):
    times = parse_times([later, "30/11/2024 10:00", "02/12/2024 10:00"])
    assert times.strftime("%b %d").tolist() == ["Dec 01", "Nov 30", "Dec 02"]


@pytest.mark.parametrize("odd", ["0000-00-00 00:00:00", "2024-11-30 24:00:00", "99/99/9999", "now"])
def test_an_unreadable_time_is_a_gap_and_changes_no_other(odd):
    times = parse_times(["01/02/2024", odd, "13/02/2024"])
    assert times.tolist() == [pd.Timestamp("2024-02-01"), pd.NaT, pd.Timestamp("2024-02-13")]


def test_dates_are_read_the_only_way_that_fits():
    assert parse_times(["01/02/2024", "13/02/2024"])[0] == pd.Timestamp("2024-02-01")
    assert parse_times(["2024年2月1日"])[0] == pd.Timestamp("2024-02-01")
    with pytest.raises(ValueError, match="day first or month first"):
        parse_times(["01/02/2024", "03/01/2024", "02/03/2024"])


@given(st.lists(st.sampled_from(["", "a", "a_2", "x1", "x2", "b"]), max_size=8))
def test_names_become_unique_and_first_ones_stay(names):
    result = unique_names(names)
    assert len(set(result)) == len(names)
    assert all(result[names.index(name)] == name for name in set(names) - {""})


def test_columns_by_name_position_range_and_list():
    names = ["RMS value", "3", "a,b", "d"]
    assert locate("rms_value", names) == [0]
    assert (locate("3", names), locate(3, names)) == ([1], [2])
    assert (locate("a,b", names), locate("2-4", names)) == ([2], [1, 2, 3])
    assert (locate("3..d", names), locate("a...b.", ["a.", "c", "b."])) == ([1, 2, 3], [0, 1, 2])
    assert locate("d，-4", names) == [3, 0]
    with pytest.raises(ValueError, match="no column '0'.*from 1 to 4"):
        locate("0", names)
