"""Dates and times as seconds, quickly enough for a column with one for each sample."""

import re
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from lit_models.data.cells import YEAR_FIRST, is_time_of_day, text_of
from lit_models.data.columns import Column
from lit_models.data.days import DAY
from lit_models.data.times import every_time

_TIME_OF_DAY = re.compile(r"\d\d?:\d\d:\d\d(\.\d+)?")
_MINUTES = re.compile(r"\d\d?:\d\d[.,]\d+")  # mm:ss.0, as a spreadsheet shows fractions
_SECOND = np.timedelta64(1, "s")


def seconds_of(column: Column) -> np.ndarray:
    """Since 1970, or since midnight. NaN where a cell is no time."""
    if column.cells.dtype.kind in "Mm":
        return _seconds(column.cells)
    cells = pd.Series(column.cells, dtype=object)
    first = next((text for cell in column.cells if (text := text_of(cell))), "")
    if _MINUTES.fullmatch(first):
        times = "00:" + cells.map(text_of).str.replace(",", ".")
        return _seconds(pd.to_timedelta(times, errors="coerce").to_numpy())
    if _TIME_OF_DAY.fullmatch(first):
        with suppress(ValueError):
            return _seconds(pd.to_timedelta(cells).to_numpy())
    seconds = _since_1970(column, cells, first)
    # The parser makes up a day for a time that has none.
    return seconds % DAY if is_time_of_day(first) else seconds


def _since_1970(column: Column, cells: pd.Series, first: str) -> np.ndarray:
    readings = []
    for form in _formats(first):
        with suppress(ValueError):
            times = pd.to_datetime(cells, format=form, utc=True)
            readings.append(_seconds(times.dt.tz_convert(None).to_numpy()))
    if readings:
        # With day and month mistaken for each other, a night would last a month.
        return min(readings, key=lambda seconds: np.nanmax(seconds) - np.nanmin(seconds))
    times = np.asarray(column.sortable())
    return _seconds(times) if times.dtype.kind == "M" else np.full(len(column), np.nan)


def order_of(name: str, texts: list[str]) -> dict[str, float]:
    """A number for each of the texts that --time names, such as "2024-03-01", "17" or "day9"."""
    texts = list(dict.fromkeys(texts))
    column = Column(name, np.array(texts, object), pd.RangeIndex(1, len(texts) + 1), ".")
    times = every_time(column).to_numpy()
    numbers = _seconds(times) if times.dtype.kind == "M" else times.astype(float)
    counts = [re.findall(r"\d+", text) for text in texts]
    if times.dtype.kind != "M" and not column.is_numeric and max(map(len, counts)) <= 2:
        # Words were ranked among these texts, but a test set's must be comparable with them.
        numbers = np.array([int(own[0]) + sum(map(int, own[1:])) / 1e9 for own in counts])
    return dict(zip(texts, numbers.tolist(), strict=True))


def _formats(text: str) -> list[str]:
    """The formats that a date may have, the likelier first."""
    if YEAR_FIRST.match(text):
        return ["ISO8601"]
    day_first = [True] if re.match(r"\d\d?\.", text) else [False, True]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        guesses = [guess_datetime_format(text, dayfirst=first) for first in day_first]
    return list(dict.fromkeys(filter(None, guesses)))


def _seconds(times: np.ndarray) -> np.ndarray:
    since = times - np.datetime64(0, "s") if times.dtype.kind == "M" else times
    return np.asarray(since / _SECOND)
