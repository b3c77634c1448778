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

from lit_models.data.cells import YEAR_FIRST
from lit_models.data.columns import Column
from lit_models.data.times import as_written, lacks_dates, read_times

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_SET_BACK = pd.Timedelta(hours=1)  # the most by which a clock is put back, as in the autumn
# A date that repeats tells the time only if it has more values than dates of service would, and
# no more rows to each than a minute has seconds.
_FEW_DATES, _MOST_ROWS_AT_ONCE = 10, 60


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
    behind its machine's row above it. A machine whose rows never run backwards keeps its order.
    """
    if times is None:
        return np.argsort(machines, kind="stable")
    ranks, backwards = _course(machines, times)
    is_disordered = np.isin(machines, machines[backwards])
    return np.lexsort((np.where(is_disordered, ranks, 0), machines))


def series_of(machines: np.ndarray, times: Any = None) -> list[np.ndarray]:
    """As `in_sequence`, with one array for each machine."""
    places = in_sequence(machines, times)
    return np.split(places, np.flatnonzero(np.diff(machines[places])) + 1)


def runs_backwards(machines: np.ndarray, times: Any) -> np.ndarray:
    """Whether each row is earlier than its machine's row above it, but for a clock set back."""
    return _course(machines, times)[1]


def times_of(column: Column) -> Any:
    """Values that sort as the column's times do. They are equal where those give no order."""
    if not len(column.counts) or lacks_dates(column):
        return np.zeros(len(column))
    if column.is_time and (times := _in_one_form(column)) is not None:
        return times
    return read_times(column)


def find_time(dates: Sequence[Column], machines: np.ndarray | None) -> Column | None:
    """Of these columns of dates, the finest that orders each machine's rows, if any does."""
    for column in sorted(dates, key=lambda column: -len(column.counts)):
        codes = np.zeros(len(column), int) if machines is None else machines
        with suppress(ValueError):  # dates that are unclear give no order
            if not lacks_dates(column) and _tells_the_time(column, codes):
                return column
    return None


def _tells_the_time(column: Column, machines: np.ndarray) -> bool:
    ranks, backwards = _course(machines, times_of(column))
    repeats = pd.DataFrame({"machine": machines, "time": column.codes}).duplicated()
    if not repeats.any():
        return True
    # Dates that repeat may as well be those of a service or a delivery.
    if len(column.counts) <= _FEW_DATES or len(column) > _MOST_ROWS_AT_ONCE * (~repeats).sum():
        return False
    goes_forwards = (pd.Series(ranks).groupby(machines).diff() > 0).any()
    return bool(goes_forwards != backwards.any())


def _in_one_form(column: Column) -> pd.DatetimeIndex | None:
    """Dates that are all written alike and have one order are read ten times faster than any."""
    first = column.sample.spellings[1][0]
    if _ISO_DATE.match(first):
        forms = ["ISO8601"]
    else:
        ways = [False] if YEAR_FIRST.match(first) else [False, True]
        with warnings.catch_warnings(action="ignore"):  # where the day cannot be first, or must be
            guesses = [guess_datetime_format(first, day_first) for day_first in ways]
        forms = [form for form in dict.fromkeys(guesses) if form is not None]
    readings = []
    for form in forms:
        with suppress(ValueError):
            readings.append(pd.to_datetime(column.cells, format=form, utc=True).tz_localize(None))
    orders = {times.to_numpy().argsort(kind="stable").tobytes() for times in readings}
    return readings[0] if len(orders) == 1 else None


def _course(machines: np.ndarray, times: Any) -> tuple[np.ndarray, np.ndarray]:
    """The rank of each row's time, and whether the row runs backwards."""
    if (column := as_written(times)) is not None:
        times = times_of(column)
    codes, moments = pd.factorize(pd.Series(times), sort=True)
    ranks = pd.Series(codes).mask(codes < 0).groupby(machines).ffill().fillna(-1).astype(int)
    above = ranks.groupby(machines).shift(fill_value=-1)
    backwards = np.array(ranks < above)
    if isinstance(moments, pd.DatetimeIndex) and backwards.any():
        # A clock is set back from the latest time that it has shown. In a shuffled file, or one
        # with the newest first, steps back follow each other before that time is reached again.
        is_from_latest = (above == above.groupby(machines).cummax())[backwards].to_numpy()
        steps = moments[above[backwards]] - moments[ranks[backwards]]
        backwards[backwards.nonzero()] = ~(is_from_latest & (steps < _SET_BACK))
    return ranks.to_numpy(), backwards
