"""Whether the first times of a data frame run as those of training did."""

import re

import numpy as np
import pandas as pd

from lit_models.data.names import match_names
from lit_models.data.times import in_order
from lit_models.signals.channels import hertz, same_rate

_CHECKED_ROWS = 2048
_BREAK = 2.5  # times the usual step, as for a file
_FEWEST_STEPS = 3  # of which one may be a break
_HAS_DAY = re.compile(r"\d[-/.]\d+[-/.]\d")  # without one, 12:30 may be hours or minutes


def check_clock(frame: pd.DataFrame, name: str, unit: float | None, rate: float) -> None:
    """`name` is training's column of times, and `unit` the seconds in one of its numbers."""
    head = frame.iloc[:_CHECKED_ROWS]
    if found := match_names([name], [str(column) for column in head.columns]):
        times, unit = _as_numbers(head.iloc[:, found[name]], unit)
    elif name in head.index.names:
        times, unit = _as_numbers(pd.Series(head.index.get_level_values(name)), unit)
    else:
        return
    # A coarse clock stamps several samples alike, so only its moves count.
    known = np.flatnonzero(np.isfinite(times))
    moved = known[1:][np.diff(times[known]) != 0]
    steps, counts = np.diff(times[moved]), np.diff(moved)
    if len(steps) < _FEWEST_STEPS:
        return
    if np.median(steps) < 0:
        raise ValueError(
            f"The times in {name!r} fall, and a signal runs forwards. If the newest row is first, "
            "give X[::-1]."
        )
    regular = (steps > 0) & (steps <= _BREAK * np.median(steps))
    if unit is None or not regular.any():
        return
    steps, counts = steps[regular] * unit, counts[regular]
    own = counts.sum() / steps.sum()
    # Lost samples upset the mean, and rounded times the median.
    if same_rate(own, rate) or same_rate(np.median(counts / steps), rate):
        return
    jitter = np.ptp(steps) * (1 + np.count_nonzero(~regular))
    if abs(steps.sum() - counts.sum() / rate) > jitter:
        raise ValueError(
            f"By its times in {name!r} the signal has {hertz(own)}, but training had "
            f"{hertz(rate)}. Resample it, or leave that column out if it misleads."
        )


def _as_numbers(times: pd.Series, unit: float | None) -> tuple[np.ndarray, float | None]:
    """With the seconds in their unit, if that is known. Empty if they cannot be read."""
    if times.dtype.kind == "O" and _HAS_DAY.search(str(next(iter(times.dropna()), ""))):
        try:
            times = in_order(times)
        except ValueError:
            return np.empty(0), None
    if times.dtype.kind in "Mm":
        return (times - times.min()).dt.total_seconds().to_numpy(float, na_value=np.nan), 1.0
    if times.dtype.kind in "iuf":
        return times.to_numpy(float, na_value=np.nan), unit
    return np.empty(0), None
