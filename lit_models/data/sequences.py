"""Which rows precede which: a log's rows, machine by machine and in the order of time.

A run's report, `psotune predict` and a loaded detector all take their order from here.
"""

import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from lit_models.data.columns import Column
from lit_models.data.times import in_order

_TIME_OF_DAY = re.compile(r"\d\d?:\d\d")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass(frozen=True)
class SeriesColumns:
    """The names of the columns that tell each row's machine and time, if there are any."""

    group: str | None = None
    time: str | None = None

    @property
    def names(self) -> list[str]:
        return [name for name in (self.group, self.time) if name is not None]

    def notice(self, missing: Sequence[str]) -> str:
        """What follows for a table that lacks some of these columns."""
        if self.group not in missing:
            how = "in the order given"
        elif self.time is None or self.time in missing:
            how = "as one sequence, in the order given"
        else:
            how = "as one sequence, in the order of time"
        return f"There is no column {' or '.join(map(repr, missing))}, so the rows are taken {how}."


def in_sequence(machines: np.ndarray, times: Any = None) -> np.ndarray:
    """The places of the rows, machine by machine, and each machine's in the order of time.

    `machines` are whole numbers. Equal times keep their order, and a row without a time stays
    behind its machine's row above it.
    """
    if times is None:
        return np.argsort(machines, kind="stable")
    return np.lexsort((_ranks(machines, times), machines))


def series_of(machines: np.ndarray, times: Any = None) -> list[np.ndarray]:
    """As `in_sequence`, with one array for each machine."""
    places = in_sequence(machines, times)
    return np.split(places, np.flatnonzero(np.diff(machines[places])) + 1)


def runs_backwards(machines: np.ndarray, times: Any) -> np.ndarray:
    """Whether each row is earlier than its machine's row above it."""
    return _steps(machines, times) < 0


def times_of(column: Column) -> Any:
    """Values that sort as the column's times do."""
    if column.is_time and (times := _in_one_form(column)) is not None:
        return times
    try:
        return in_order(column.sortable()) if len(column.counts) else np.zeros(len(column))
    except ValueError as error:
        if repr(column.name) in str(error):
            raise
        raise ValueError(f"in column {column.name!r}, {error}") from error


def find_time(dates: Sequence[Column], machines: np.ndarray | None) -> Column | None:
    """Of these columns of dates, the finest that orders each machine's rows, if any does."""
    for column in sorted(dates, key=lambda column: -len(column.counts)):
        # A time of day alone would shuffle the days of a longer file.
        if column.is_time and _TIME_OF_DAY.match(column.sample.spellings[1][0]):
            continue
        codes = np.zeros(len(column), int) if machines is None else machines
        with suppress(ValueError):  # dates that are unclear give no order
            steps = _steps(codes, times_of(column))
            is_sorted = (steps > 0).any() != (steps < 0).any()
            # Unsorted dates that repeat may as well be those of a service or a delivery.
            repeats = pd.DataFrame({"machine": codes, "time": column.codes}).duplicated().any()
            if is_sorted or not repeats:
                return column
    return None


def _in_one_form(column: Column) -> pd.DatetimeIndex | None:
    """Dates that are all written alike and have one order are read ten times faster than any."""
    first = column.sample.spellings[1][0]
    if _ISO_DATE.match(first):
        forms = ["ISO8601"]
    else:
        with warnings.catch_warnings(action="ignore"):  # where the day cannot be first, or must be
            guesses = [guess_datetime_format(first, day_first) for day_first in (False, True)]
        forms = [form for form in dict.fromkeys(guesses) if form is not None]
    readings = []
    for form in forms:
        with suppress(ValueError):
            readings.append(pd.to_datetime(column.cells, format=form, utc=True).tz_localize(None))
    orders = {times.to_numpy().argsort(kind="stable").tobytes() for times in readings}
    return readings[0] if len(orders) == 1 else None


def _steps(machines: np.ndarray, times: Any) -> np.ndarray:
    """From the time of each machine's row above, in ranks. A machine's first row has NaN."""
    return pd.Series(_ranks(machines, times)).groupby(machines).diff().to_numpy()


def _ranks(machines: np.ndarray, times: Any) -> np.ndarray:
    if pd.isna(times).all():
        return np.zeros(len(machines))
    ranks = pd.Series(pd.factorize(in_order(times), sort=True)[0])
    return ranks.mask(ranks < 0).groupby(machines).ffill().fillna(-1).to_numpy()
