"""The order of times, however they are written."""

import re
from typing import Any

import numpy as np
import pandas as pd

from lit_models.data.cells import is_time_of_day
from lit_models.data.columns import Column
from lit_models.data.days import REMEDIES, new_day

_DIGITS = re.compile(r"\d+")
_ZONE_NAME = re.compile(r":\d\d [A-Z]{3,5}$")
_YEAR_DIGITS = 4
# So many different unreadable times in succession are no slips, but another way of writing.
_STRETCH = 3


def in_order(times: Any) -> pd.Series:
    """Values that sort as the times do. Text that gives no order is refused."""
    column = as_written(times)
    return pd.Series(times) if column is None else read_times(column)


def check_one_day(times: Any, *blocks: np.ndarray) -> None:
    """Refuse times of day that begin again: split by them, later days would train.

    `blocks` are as for `new_day`.
    """
    column = times if isinstance(times, Column) else as_written(times)
    if column is None or not lacks_dates(column):
        return
    clock = pd.DatetimeIndex(column.sortable())
    # Not since midnight: times with an offset are in UTC, whose midnight is another.
    seconds = (clock - clock.min()).total_seconds().to_numpy()
    if (change := new_day(seconds, blocks)) is not None:
        before, after = (str(column.cells[place]) for place in change)
        raise ValueError(
            f"row {column.rows[change[1]]}, column {column.name!r}: {after!r} follows {before!r}, "
            f"and without dates the order of the days is unknown. {REMEDIES}"
        )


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
    """As `read_times`, where no row can do without its time."""
    times = read_times(column)
    if times.isna().any():
        raise _unreadable(column, times, times.isna().argmax())
    return times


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
