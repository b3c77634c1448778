"""Times of day without dates: whether they are those of one day, and so give an order."""

import math
from collections.abc import Iterable

import numpy as np
import pandas as pd

DAY = 86_400  # seconds
REMEDIES = (
    "Give dates with the times, as in 2024-12-31 23:59. Or, if all are of one day, sort the rows "
    "by time."
)
# A clock that goes back over fewer different times has slipped, as when rows arrive late.
_SLIP = 10
# In n shuffled rows, rises outnumber falls by this many times √n in one table of 100,000.
_CHANCE = 2.5
_BLOCK_ROWS = 3  # on average; with fewer, nearly every row would begin a block


def new_day(seconds: np.ndarray, blocks: Iterable[np.ndarray] = ()) -> tuple[int, int] | None:
    """The places of the first two rows between which the day changes, if it does.

    `seconds` are of the clock, with NaN for a gap. `blocks` are codes, such as the classes, by
    which the rows of one day may have been sorted; -1 is unknown.
    """
    places = np.flatnonzero(~np.isnan(seconds))
    times = -seconds[places] if _is_newest_first(seconds[places]) else seconds[places]
    restarts = _restarts(times)
    if not len(restarts):
        return None
    first = restarts[0]
    # No sorting explains a night's rows, where all from the restart on are far earlier.
    is_night = times[:first].min() - times[first:].max() > DAY / 2
    if _is_shuffled(times, restarts):
        restarts = _falls_across_a_pause(times)
    elif not is_night:
        for codes in blocks:
            restarts = np.setdiff1d(restarts, _block_starts(codes[places], restarts))
    if not len(restarts):
        return None
    return int(places[restarts[0] - 1]), int(places[restarts[0]])


def blocks_of(classes: np.ndarray | None, groups: np.ndarray | None) -> list[np.ndarray]:
    """The `blocks` for rows that have such codes: each kind alone, and both together."""
    if classes is None or groups is None:
        return [codes for codes in (classes, groups) if codes is not None]
    both = np.where((classes < 0) | (groups < 0), -1, classes * (groups.max() + 1) + groups)
    return [classes, groups, both]


def _is_newest_first(times: np.ndarray) -> bool:
    """A fall of over half a day is rather a step forwards, across midnight."""
    steps = np.diff(times)
    return bool(((steps < 0) & (steps > -DAY / 2)).sum() > (steps > 0).sum())


def _restarts(times: np.ndarray) -> np.ndarray:
    """The rows at which the times go far back, and go on from there."""
    levels, ranks = np.unique(times, return_inverse=True)
    at = np.flatnonzero(-np.diff(ranks) >= min(_SLIP, len(levels) / 2)) + 1
    before, after = np.maximum(at - 2, 0), np.minimum(at + 1, len(times) - 1)
    is_stray = (times[at] > times[before]) | (times[after] > times[at - 1])
    return at[~is_stray]


def _is_shuffled(times: np.ndarray, restarts: np.ndarray) -> bool:
    steps = np.diff(times)
    rises, falls = (steps > 0).sum(), (steps < 0).sum()
    # Days of two or three readings fall as often as shuffled rows do, but like clockwork.
    is_regular = falls == len(restarts) and len(np.unique(np.diff(restarts))) <= 1
    return not is_regular and bool(rises - falls < _CHANCE * math.sqrt(rises + falls))


def _falls_across_a_pause(times: np.ndarray) -> np.ndarray:
    """All that shuffled rows can show: a pause of over half a day is rather the day between a
    morning and the evening before it."""
    levels = np.unique(times)
    pauses = np.diff(levels)
    if pauses.max() <= DAY / 2:
        return np.empty(0, int)
    is_evening = times > levels[pauses.argmax()]
    return np.flatnonzero(is_evening[:-1] & ~is_evening[1:]) + 1


def _block_starts(codes: np.ndarray, restarts: np.ndarray) -> np.ndarray:
    """Those of the restarts at which a block begins, if the rows are sorted by the codes."""
    known = pd.Series(codes).where(codes >= 0)
    count = known.nunique()
    is_sorted = np.count_nonzero(np.diff(known.dropna())) == count - 1
    if not is_sorted or count * _BLOCK_ROWS > len(codes):
        return restarts[:0]
    ended, begun = known.ffill().to_numpy()[restarts - 1], known.bfill().to_numpy()[restarts]
    is_start = np.abs(begun - ended) > 0
    return restarts[is_start][np.unique(begun[is_start], return_index=True)[1]]
