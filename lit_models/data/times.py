"""The order of times, however they are written."""

import re
from typing import Any

import numpy as np
import pandas as pd

from lit_models.data.cells import is_time_of_day
from lit_models.data.columns import Column

_DIGITS = re.compile(r"\d+")
_ZONE_NAME = re.compile(r":\d\d [A-Z]{3,5}$")
_YEAR_DIGITS = 4
# So many different unreadable times in succession are no slips, but another way of writing.
_STRETCH = 3


def in_order(times: Any) -> pd.Series:
    """Values that sort as the times do. Text that gives no order is refused."""
    column = as_written(times)
    return pd.Series(times) if column is None else read_times(column)


def for_splitting(times: Any) -> pd.Series:
    """As `in_order`, where a wrong order would train on later rows than it scores."""
    column = as_written(times)
    return pd.Series(times) if column is None else _within_a_day(column, read_times(column))


def lacks_dates(column: Column) -> bool:
    """Whether it holds times of day, so that sorting by it would shuffle the days."""
    some = column.sample.spellings[1][:50] if column.is_time else []
    return 2 * sum(map(is_time_of_day, some)) > len(some)


def as_written(times: Any) -> Column | None:
    """The times as a column of cells, unless they sort as they are."""
    series = pd.Series(times)
    if series.dtype.kind in "biufMm" or getattr(series.dtype, "ordered", False):
        return None
    name = series.name if isinstance(series.name, str) else "times"
    return Column.of(series.astype(object), name, None)


def read_times(column: Column) -> pd.Series:
    """As `in_order`. An isolated time that cannot be read is a gap."""
    if column.is_numeric:
        return pd.Series(column.sortable())
    times = pd.Series(column.sortable()) if column.is_time else _by_numbers(column)
    written = np.flatnonzero(column.codes >= 0)
    is_unread = times.isna().to_numpy()[written]
    unread = written[is_unread]
    stretches = np.cumsum(~is_unread)[is_unread]
    spellings = pd.Series(column.codes[unread]).groupby(stretches).transform("nunique").to_numpy()
    if (spellings >= _STRETCH).any() or 2 * len(unread) > len(written):
        raise _unreadable(column, times, unread[np.argmax(spellings >= _STRETCH)])
    return times


def every_time(column: Column) -> pd.Series:
    """As `for_splitting`, where no row can do without its time."""
    times = read_times(column)
    if times.isna().any():
        raise _unreadable(column, times, times.isna().argmax())
    return _within_a_day(column, times)


def _within_a_day(column: Column, times: pd.Series) -> pd.Series:
    """Times without dates give an order only while they go one way, as those of one day do."""
    known = times.dropna()
    if not lacks_dates(column) or known.is_monotonic_increasing or known.is_monotonic_decreasing:
        return times
    step = int(np.argmax(np.diff(known.to_numpy()) < np.timedelta64(0)))
    before, after = known.index[step : step + 2]
    raise ValueError(
        f"row {column.rows[after]}, column {column.name!r}: {str(column.cells[after])!r} follows "
        f"{str(column.cells[before])!r}, and without dates the order of the days is unknown. Give "
        "dates with the times, as in 2024-12-31 23:59, or numbers that count the rows in order."
    )


def _by_numbers(column: Column) -> pd.Series:
    """Of "day9" or "2024-W07": the numbers alone differ, and the largest unit is first."""
    codes, texts = column.spellings
    if not texts:
        return pd.Series(np.full(len(column), np.nan))
    forms = pd.factorize(pd.Series([_DIGITS.sub("0", text) for text in texts]))[0]
    is_usual = forms == np.bincount(forms, column.counts).argmax()
    keys: list[str | None] = [None] * len(texts)
    for code in np.flatnonzero(is_usual):
        numbers = _DIGITS.findall(texts[code])
        if not numbers or (len(numbers) > 1 and len(numbers[0]) != _YEAR_DIGITS):
            raise ValueError(
                f"in column {column.name!r}, times such as {texts[code]!r} have no clear order "
                f"(row {column.rows[np.argmax(codes == code)]}). Give numbers, or dates such as "
                "2024-12-31 23:59:59."
            )
        keys[code] = " ".join(digits.zfill(20) for digits in numbers)
    ranks = pd.Series([*keys, None]).rank(method="dense")
    return pd.Series(ranks.to_numpy()[codes])


def _unreadable(column: Column, times: pd.Series, place: int) -> ValueError:
    text = str(column.cells[place]).strip()
    cause = "cannot be read as a time"
    if times.notna().any():
        cause += f" like {str(column.cells[times.notna().argmax()])!r}"
    advice = ""
    if _ZONE_NAME.search(text):
        advice = " The names of time zones are not read. Write offsets, such as +01:00."
    return ValueError(
        f"row {column.rows[place]}, column {column.name!r}: {text!r} {cause}.{advice}"
    )
