"""Fitting each column's limits, as tight as held-out rows allow."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import pandas as pd

from lit_models.data.plan import Split
from lit_models.data.schema import Schema
from lit_models.model.novelty.limits import Limits
from lit_models.novelty.threshold import threshold

# The shares of the false alarms that may go to values out of range, and to rare events.
_RANGE_ALARMS, _EVENT_ALARMS = 0.25, 0.75
_MARKING_SHARE, _MARKING_ROWS = 0.1, 3  # of a class, that have a gap which marks it
_POOLED = 3  # the kinds of event that are of no single column
# In reaches. With 1,000 normal rows the least puts a limit near 5 standard deviations. The most
# keeps a few erratic columns from hiding a failure in the calm ones.
_LEAST_MARGIN, _MOST_MARGIN = 0.5, 4.0
_UNIT = 0.25  # of the margin
_DECILE = 0.1
# A column whose end lies further beyond its decile than that of normal rows has a heavy tail.
# New rows will outrun it by far more, so its reach grows with a power of that ratio.
_TAIL_SLACK, _TAIL_POWER, _HEAVIEST_TAIL = 1.15, 3, 30.0
# A column that moves one way may be wear, or a counter. It may go on by so many times its range.
DRIFT_RANGES = 5
_DRIFT_UNIT = 0.1  # of the range
_FEWEST_ROWS = 10  # with fewer, the deciles are the ends
_GLITCH = 30.0  # a value so many times further from the median than both deciles
_CLASS_GLITCHES = 0.02  # more wild rows in a class are what that class is like
_ROUNDING = 1e-6  # of a constant's size; float32 keeps it to a tenth of that
_TINY = 1e-30  # the unit of a column that was always 0


def fit_limits(
    matrix: np.ndarray,
    schema: Schema,
    folds: Sequence[Split],
    false_alarms: float,
    room: np.ndarray | float = 1.0,
    by_chance: np.ndarray | None = None,
    classes: np.ndarray | None = None,
) -> tuple[Limits, np.ndarray]:
    """The limits of all the rows, and the folds' held-out scores, end to end.

    A constant that moves, a gap and a new category are forbidden, unless held-out rows show that
    this table is full of such things. The ranges are taken as `room` times as wide. Only
    the rows that were sampled `by_chance` tell how common a thing is, but a gap that marks one of
    the `classes` is allowed too.
    """
    flags = category_flags(schema)
    fitted = [
        (_Columns.of(matrix[train], flags).widened(room), matrix[held]) for train, held in folds
    ]
    overshoots = np.concatenate([columns.overshoot(held) for columns, held in fitted])
    margin = threshold(overshoots, _RANGE_ALARMS * false_alarms)
    margin = min(max(margin, _LEAST_MARGIN), _MOST_MARGIN)

    events = np.vstack([columns.events(held) for columns, held in fitted])
    if by_chance is not None:
        events = events[np.concatenate([by_chance[held] for _, held in folds])]
    drawn = matrix if by_chance is None else matrix[by_chance]
    whole = _Columns.of(matrix, flags).widened(room)
    # Folds in time never hold out the earliest rows, and a gap that was common there is known.
    forbidden = _rarest(events, false_alarms)
    forbidden &= whole.events(drawn).sum(axis=0) <= _most_events(len(drawn), false_alarms)
    if classes is not None:
        gaps = np.hstack([np.isnan(matrix[:, : len(whole.low)]), whole.uncategorised(matrix)])
        forbidden[_POOLED:] &= ~_marks_a_class(gaps, classes)

    scores = [columns.limits(margin, forbidden)(held) for columns, held in fitted]
    return whole.limits(margin, forbidden), np.concatenate(scores)


def glitches(values: np.ndarray, classes: np.ndarray, most_share: float) -> np.ndarray:
    """Marks the rows with the wildest values, such as -9999, up to `most_share` of them or one.

    One such row would stretch its column's range and spread until no fault shows in it.
    """
    _, lower, median, upper, _ = _quantiles(values)
    spread = np.maximum(upper - median, median - lower)
    wildness = np.abs(values - median) / np.where(spread > 0, spread, np.inf)
    wildness = np.fmax.reduce(wildness, axis=1, initial=0)
    wild = np.flatnonzero(wildness > _GLITCH)
    wild = wild[np.argsort(-wildness[wild], kind="stable")]
    rank = pd.Series(wild).groupby(classes[wild]).cumcount().to_numpy() + 1
    wild = wild[rank <= _CLASS_GLITCHES * np.bincount(classes)[classes[wild]]]
    marked = np.zeros(len(values), bool)
    marked[wild[: max(1, int(most_share * len(values)))]] = True
    return marked


class _Columns(NamedTuple):
    """What some rows show of each column."""

    low: np.ndarray
    high: np.ndarray
    reach_down: np.ndarray  # the scale on which new values may pass `low`; 0 for a constant
    reach_up: np.ndarray
    complete: np.ndarray  # whether a measurement had no gap
    categories: np.ndarray  # (flags, text columns): the categories that occurred

    @classmethod
    def of(cls, matrix: np.ndarray, text_flags: np.ndarray) -> _Columns:
        values, flags = np.hsplit(matrix, [matrix.shape[1] - len(text_flags)])
        low, lower, median, upper, high = _quantiles(values)
        down = _reach(median - low, median - lower, len(values))
        up = _reach(high - median, upper - median, len(values))
        # A column that rests at one end of its range has no scale of its own on that side.
        down, up = np.where(down > 0, down, high - low), np.where(up > 0, up, high - low)
        complete = ~np.isnan(values).any(axis=0)
        categories = text_flags & flags.any(axis=0, keepdims=True).T
        return cls(low, high, down, up, complete, categories)

    def widened(self, room: np.ndarray | float) -> _Columns:
        """With each range so many times as wide."""
        more = (room - 1) * (self.high - self.low) / 2
        return self._replace(low=self.low - more, high=self.high + more)

    def overshoot(self, matrix: np.ndarray) -> np.ndarray:
        """How many reaches each row passes a range by, at most."""
        varies = self.low < self.high
        values = matrix[:, : len(varies)][:, varies]
        below = (self.low[varies] - values) / self.reach_down[varies]
        above = (values - self.high[varies]) / self.reach_up[varies]
        return np.fmax.reduce(np.maximum(below, above), axis=1, initial=0)

    def events(self, matrix: np.ndarray) -> np.ndarray:
        """(rows, kinds): whether a column of zeros moves, another constant does, a measurement has
        its first gap, each measurement has any gap, and each text column has no known category."""
        values = matrix[:, : len(self.low)]
        moved = (self.low == self.high) & (np.abs(values - self.low) > 0)
        zeros, gaps = self.low == 0, np.isnan(values)
        first_gap = (gaps & self.complete).any(axis=1, keepdims=True)
        constants = [(moved & zeros).any(axis=1), (moved & ~zeros).any(axis=1)]
        # A blank cell looks like a new category. So where first gaps are common, both must pass.
        texts = self.uncategorised(matrix) | first_gap
        return np.column_stack([*constants, first_gap, gaps, texts])

    def uncategorised(self, matrix: np.ndarray) -> np.ndarray:
        return matrix[:, len(self.low) :] @ self.categories == 0

    def limits(self, margin: float, forbidden: np.ndarray) -> Limits:
        """`forbidden` has the kinds of `events`."""
        zeros_stay, constants_stay, no_first_gap = forbidden[:_POOLED]
        no_gap, closed = np.split(forbidden[_POOLED:], [len(self.low)])
        varies, size = self.low < self.high, np.abs(self.low)
        # A constant that may move is given the room of a column with the heaviest tail.
        usual_range = np.median((self.high - self.low)[varies]) if varies.any() else 1.0
        loose = margin * _HEAVIEST_TAIL * np.maximum(size, usual_range)
        stays = np.where(size == 0, zeros_stay, constants_stay)
        room = np.where(stays, _ROUNDING * size, loose)
        down = np.where(varies, margin * self.reach_down, room)
        up = np.where(varies, margin * self.reach_up, room)
        unit = _UNIT * np.minimum(down, up)
        return Limits(
            low=self.low - down,
            high=self.high + up,
            unit=np.where(unit > 0, unit, _TINY),
            complete=np.where(self.complete, no_first_gap, no_gap),
            closed=self.categories[:, closed],
        )


def _most_events(rows: int, false_alarms: float) -> float:
    """A single row never makes a thing common, if it is within the false alarms."""
    alarms = false_alarms * rows
    return max(_EVENT_ALARMS * alarms, min(alarms, 1))


def _rarest(events: np.ndarray, false_alarms: float) -> np.ndarray:
    """Marks the rarest kinds of event, as many as fit into their share of the false alarms. A row
    with several, as when a logger drops out, counts once."""
    order = np.argsort(events.sum(axis=0), kind="stable")
    rows_so_far = np.logical_or.accumulate(events[:, order], axis=1).sum(axis=0)
    marked = np.zeros(len(order), bool)
    marked[order] = rows_so_far <= _most_events(len(events), false_alarms)
    return marked


def _marks_a_class(gaps: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """For each column, whether its gaps are usual in some class."""
    rows = gaps.any(axis=1)
    counts = pd.DataFrame(gaps[rows]).groupby(classes[rows]).sum()
    least = np.maximum(_MARKING_SHARE * np.bincount(classes)[counts.index], _MARKING_ROWS)
    return (counts.to_numpy() >= least[:, None]).any(axis=0)


def _reach(to_end: np.ndarray, to_decile: np.ndarray, rows: int) -> np.ndarray:
    """The distance from the median to one end of the range, and more for a heavy tail."""
    quantile = NormalDist().inv_cdf
    normal_ratio = quantile(0.5 / max(rows, _FEWEST_ROWS)) / quantile(_DECILE)
    normal_end = np.maximum(_TAIL_SLACK * normal_ratio * to_decile, to_end / _HEAVIEST_TAIL)
    tail = np.divide(to_end, normal_end, np.ones_like(to_end), where=normal_end > 0)
    return to_end * (tail**_TAIL_POWER).clip(1, _HEAVIEST_TAIL)


def _quantiles(values: np.ndarray) -> np.ndarray:
    """(5, columns): the ends, the outer deciles and the median, in order, with gaps left out."""
    ordered = np.sort(np.ascontiguousarray(values.T))  # gaps go last
    last = (~np.isnan(ordered)).sum(axis=1, keepdims=True).clip(1) - 1
    places = np.rint(last * [0, _DECILE, 0.5, 1 - _DECILE, 1]).astype(int)
    return np.nan_to_num(np.take_along_axis(ordered, places, axis=1)).T


def category_flags(schema: Schema) -> np.ndarray:
    """(flags, text columns): which of an encoded row's flags belong to each text column."""
    sizes = [len(schema.gaps), *map(len, schema.categories.values())]
    owners = np.repeat(np.arange(len(sizes)), sizes)
    return owners[:, None] == np.arange(1, len(sizes))


def loosened(limits: Limits, columns: np.ndarray, values: np.ndarray) -> Limits:
    """With room for these drifting `columns` to go on from their `values`, (rows, columns)."""
    least, most = np.fmin.reduce(values), np.fmax.reduce(values)
    low, high, unit = limits.low.copy(), limits.high.copy(), limits.unit.copy()
    low[columns] = least - DRIFT_RANGES * (most - least)
    high[columns] = most + DRIFT_RANGES * (most - least)
    unit[columns] = _DRIFT_UNIT * (most - least)
    return replace(limits, low=low, high=high, unit=unit)
