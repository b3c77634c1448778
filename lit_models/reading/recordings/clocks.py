"""Columns that time or count the samples, and what they tell: the rate, and the breaks."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lit_models.data.bookkeeping import DATES, EVEN_STEPS, ROW_NUMBERS
from lit_models.data.days import DAY
from lit_models.data.names import CLOCK, COUNTER, DATE, IDENTIFIER, words
from lit_models.data.units import unit_in_name
from lit_models.reading.recordings.outcomes import is_remaining_life
from lit_models.reading.recordings.takes import HEAD_SAMPLES, STEADY_SAMPLES, Take
from lit_models.signals.channels import is_rate_name, same_rate, stated_rate

_MOSTLY = 0.9
_EXACT = 1e-7  # the relative error of a rate from times without jitter
_BREAK = 2.5  # times the usual step. Jitter, rounding and one lost sample stay below it.
_SNAPSHOT_SAMPLES = 64  # that share a time, if times are seconds apart, were stamped together
_WRAPS = (256, 65_536)  # of a packet counter
_SECONDS = {
    "ns|nanoseconds?": 1e-9,
    "[uμ]s|usec|microseconds?": 1e-6,
    "ms|msec|millis|milliseconds?": 1e-3,
    "s|secs?|seconds?|秒": 1.0,
    "mins?|minutes?": 60.0,
    "h|hrs?|hours?": 3600.0,
    "d|days?": DAY,
}
_DIALS = (3600, DAY)  # after which mm:ss, and a time of day, begin again
_LABVIEW_TIME = "x value"
_FEWEST_TICKS = 200  # a measurement may follow a straight line for fewer
_FEWEST_COUNTS = 4  # fewer values, one after the other, may be a switch's
_SEGMENT = re.compile(
    r"(?<![a-z])(?:seg|segment|block|chunk|frame|packet|burst|snapshot|window|cycle|step|seq"
    r"|sequence|count|counter|index|number)(?![a-z])|段号|计数"
)
_UNIX_TIMES = (0.9e9, 2.5e9)  # from 1998 to 2049, in seconds
_SERIAL_DAYS = [(36_500, 51_000), (730_000, 745_000)]  # Excel's and Matlab's, from 2000 on


class Timing(NamedTuple):
    breaks: list[int]
    """The samples that do not follow the one before."""
    rate: float | None
    clock: tuple[str, float | None] | None = None
    """The column of times that gives the rate and, unless it holds dates, its unit in seconds."""
    overridden: float | None = None
    """The rate that the file states, if its times give another."""


def clock_kinds(take: Take, spared: Collection[int] = ()) -> dict[int, str]:
    """The columns that look like DATES, ROW_NUMBERS or EVEN_STEPS in the first samples."""
    contents = take.contents
    kinds = dict.fromkeys(contents.dates, DATES)
    if contents.numeric and len(take) > 2:
        head = take.head()
        steps = np.diff(head)
        rises, falls = (steps > 0).sum(axis=1), (steps < 0).sum(axis=1)
        one_way = (np.maximum(rises, falls) >= _MOSTLY * (rises + falls)).tolist()
        ramps = {place: head[row] for place, row in contents.numeric.items() if one_way[row]}
        for place, values in ramps.items():
            if kind := _kind(take.names[place] if contents.part.named else "", place, values):
                kinds[place] = kind
        # Beside a clock, what rises nearly evenly is a measurement, such as a temperature.
        if not {DATES, ROW_NUMBERS} & set(kinds.values()):
            kinds |= {place: EVEN_STEPS for place, values in ramps.items() if _is_ticking(values)}
    return {place: kind for place, kind in kinds.items() if place not in spared}


def clock_columns(takes: Sequence[Take], spared: Collection[str]) -> dict[str, str]:
    """The columns that time or count the samples in most of the recordings, and which they do."""
    votes: dict[str, Counter[str]] = {}
    telling: Counter[str] = Counter()
    for take in [take for take in takes if len(take) >= STEADY_SAMPLES] or takes:
        telling.update(take.names)
        for place, kind in clock_kinds(take).items():
            votes.setdefault(take.names[place], Counter())[kind] += 1
    return {
        name: kinds.most_common(1)[0][0]
        for name, kinds in votes.items()
        if name not in spared
        # A measurement may be a ramp in many recordings, as a speed is in run-ups.
        and kinds.total() >= telling[name] * (0.5 if _is_named_as_time(name) else _MOSTLY)
    }


def timing(take: Take, kinds: dict[int, str]) -> Timing:
    """By the finest column of times, or else by one of row numbers. A take that lists its newest
    sample first is turned round."""
    rate = take.contents.part.rate or _rate_column(take)
    times = [place for place, kind in kinds.items() if kind == DATES]
    counters = [place for place, kind in kinds.items() if kind == ROW_NUMBERS]
    heads = {place: take.values(place, 0, HEAD_SAMPLES) for place in times + counters}
    breaks = [] if heads else list(take.resumed)
    clock = overridden = None
    if times:
        place = max(times, key=lambda place: np.count_nonzero(np.diff(heads[place])))
        steps = np.diff(heads[place])
        if (steps < 0).sum() > max((steps > 0).sum(), 1):
            take.reverse()
        breaks, own_rate, *_ = _follow_times(take, place, {p: heads[p] for p in times})
        # A stated rate is the more exact, and tells the times' unit where they do not.
        rates = [own_rate / unit for unit in _SECONDS.values()] if own_rate else []
        if not (rate and any(same_rate(own, rate) for own in rates)):
            overridden = rate if own_rate else None
            rate = own_rate or rate
        if own_rate and rate and take.contents.part.named:
            unit = _unit(take, place, heads[place]) * own_rate / rate
            clock = take.names[place], None if place in take.contents.dates else unit
    if counters:
        blocks = take.blocks(counters[0])
        sign = -1 if take.rows.backwards and np.nanmedian(np.diff(heads[counters[0]])) > 0 else 1
        breaks = sorted({*breaks, *follow((sign * block for block in blocks), _WRAPS).breaks})
    return Timing(breaks, rate, clock, overridden)


def counts_up(name: str, levels: Sequence[np.ndarray]) -> bool:
    """Whether a column that seldom changes numbers or stamps the segments. `levels` are the
    values that it takes in turn in each recording, and `name` is empty if it has none."""
    steps, values = np.concatenate(list(map(np.diff, levels))), np.concatenate(levels)
    if not (steps > 0).all():
        return False
    if (_is_named_as_time(name) and len(name) > 1) or _unix_unit(values[0]):
        return True
    if name and not any(kind.search(words(name)) for kind in (COUNTER, IDENTIFIER, _SEGMENT)):
        return False  # A temperature in whole degrees rises by ones too.
    return bool((steps == 1).mean() >= _MOSTLY) and len(np.unique(values)) >= _FEWEST_COUNTS


def _follow_times(take: Take, place: int, heads: dict[int, np.ndarray]) -> Timing:
    """`heads` are the first samples of every column of times."""
    dates = take.contents.dates
    if place not in dates or (heads[place] >= DAY).any():
        unit = _unit(take, place, heads[place])
        return follow(block * unit for block in take.blocks(place))
    for other, head in heads.items():
        if other in dates and (head > DAY).any() and not (head % DAY > 0).any():
            # The day has a column of its own.
            return follow(map(np.add, take.blocks(other), take.blocks(place)))
    return follow(take.blocks(place), _DIALS)


def _unix_unit(time: float) -> float | None:
    """The seconds in a unit, if the number could be a Unix time."""
    low, high = _UNIX_TIMES
    return next((unit for unit in (1.0, 1e-3, 1e-6, 1e-9) if low < time * unit < high), None)


@lru_cache(maxsize=4096)
def _is_named_as_time(name: str) -> bool:
    if is_remaining_life(name):
        return False  # A "time to failure" falls while the samples run forwards.
    if words(name) == _LABVIEW_TIME:
        return True
    is_unit = any(re.fullmatch(unit, words(name)) for unit in _SECONDS) and len(name) > 1
    return is_unit or any(kind.search(words(name)) for kind in (CLOCK, DATE)) or name[:2] == "t_"


def _kind(name: str, place: int, values: np.ndarray) -> str | None:
    """Of a column that mostly moves one way."""
    steps = np.diff(values)
    steps = steps[np.isfinite(steps)]
    moves = steps[steps != 0]
    if not len(moves):
        return None
    usual = np.median(moves)
    is_lively = 2 * len(moves) > len(steps)
    # T is a temperature as often.
    if _is_named_as_time(name) and (is_lively or len(name) > 1):
        counts = usual == 1 and is_lively and values[0] < _UNIX_TIMES[0] and not _stated_unit(name)
        return ROW_NUMBERS if counts else DATES
    if len(steps) < STEADY_SAMPLES - 1:
        return None
    unit = _unix_unit(np.nanmin(values))
    if unit and abs(usual) * unit <= DAY:
        return DATES
    if (steps == 1).mean() >= _MOSTLY:
        return ROW_NUMBERS
    # Times are rounded when they are written, so their steps may differ by a last digit.
    if place == 0 and not name and is_lively and usual > 0 and _is_straight(values):
        return DATES
    is_even = np.mean(np.abs(steps - usual) <= 0.01 * abs(usual)) >= _MOSTLY
    return EVEN_STEPS if is_even else None


def _is_ticking(values: np.ndarray) -> bool:
    """A clock under another name may jitter, or be rounded."""
    steps = np.diff(values)
    moves = int(np.count_nonzero(steps[np.isfinite(steps)]))
    return moves >= _FEWEST_TICKS and _is_straight(values)


def _is_straight(values: np.ndarray) -> bool:
    """Whether most stretches advance alike, as a clock's do and a slow wave's do not."""
    span = max(1, len(values) // 32)
    advances = values[span:] - values[:-span]
    usual = np.nanmedian(advances)
    return bool(np.mean(np.abs(advances - usual) < 0.05 * abs(usual)) > 0.75)


@lru_cache(maxsize=4096)
def _stated_unit(text: str) -> float | None:
    unit = (unit_in_name(text) or words(text).rpartition(" ")[2]).casefold().replace("µ", "μ")
    return next((size for names, size in _SECONDS.items() if re.fullmatch(names, unit)), None)


def _unit(take: Take, place: int, head: np.ndarray) -> float:
    """The seconds in one unit of a column of times."""
    part = take.contents.part
    name = part.names[place]
    if place in take.contents.dates:
        return 1.0
    if stated := _stated_unit(part.units.get(name, "")) or _stated_unit(name):
        return stated
    if any(low < head[0] < high for low, high in _SERIAL_DAYS) and _steps_by_days(head):
        return DAY
    return _unix_unit(head[0]) or 1.0


def _steps_by_days(head: np.ndarray) -> bool:
    """Whether a step, as a part of a day, is whole seconds, and no round fraction such as 0.01."""
    step = abs(np.nanmedian(np.diff(head)))
    if not 0.5 / DAY < step < 1:
        return False
    seconds = round(step * DAY)
    return bool(abs(step * DAY / seconds - 1) < 0.01 and DAY % (3 * seconds) == 0)


def _rate_column(take: Take) -> float | None:
    """The rate as a column such as "fs" states it."""
    named = [place for place in take.contents.numeric if is_rate_name(take.names[place])]
    named = [place for place in named if place in take.steady]
    return stated_rate({take.names[place]: take.values(place, 0, 1)[0] for place in named})


def follow(blocks: Iterable[np.ndarray], wraps: Sequence[int] = ()) -> Timing:
    """Looks only at the samples where the time moves, since a coarse clock stamps several alike."""
    breaks: list[int] = []
    samples = seconds = jitter = 0.0
    usual: tuple[float, float] | None = None  # of a move: its seconds, and its samples
    last_time, last_sample, done = np.nan, 0, 0
    for block in blocks:
        known = np.flatnonzero(~np.isnan(block))
        moved = known[np.diff(block[known], prepend=last_time) != 0]
        times, places = np.append(last_time, block[moved]), np.append(last_sample, done + moved)
        if np.isnan(last_time):
            times, places = times[1:], places[1:]
        done += len(block)
        if len(times):
            last_time, last_sample = times[-1], places[-1]
        steps, counts = np.diff(times), np.diff(places)
        for wrap in wraps:
            steps[(-wrap < steps) & (steps < -_MOSTLY * wrap)] += wrap
        is_break = steps < 0
        if usual is None and (steps > 0).any():
            first = np.flatnonzero(steps > 0)[:HEAD_SAMPLES]
            usual = np.median(steps[first]), np.median(counts[first])
        if usual is not None:
            step, count = usual
            is_break |= (steps > _BREAK * step) & (steps / counts > _BREAK * step / count)
            is_break |= count > _SNAPSHOT_SAMPLES and step > 1
            # A stretch may begin in the middle of a coarse clock's step.
            follows_break = np.append(count > 1, is_break[:-1] & (count > 1))
            regular = ~is_break & ~follows_break[: len(steps)]
            exact = regular & (np.abs(steps - step) <= 1e-3 * step)
            if exact.sum() >= _MOSTLY * regular.sum():
                regular = exact  # Lost samples then do not lower the rate.
            if regular.any():
                samples, seconds = samples + counts[regular].sum(), seconds + steps[regular].sum()
                is_rounded = np.ptp(counts[regular]) > 0
                jitter = max(jitter, step if is_rounded else np.ptp(steps[regular]))
        breaks += places[1:][is_break].tolist()
    if not seconds:
        return Timing(breaks, None)
    return Timing(breaks, _rounded(samples / seconds, jitter * (len(breaks) + 1) / seconds))


def _rounded(rate: float, error: float) -> float:
    """With the fewest digits that its relative error allows: 12000, and not 12000.07. It may be
    the period that is round, as a minute is."""
    allowed = min(max(error, _EXACT), 2e-3)
    for digits in range(2, 10):
        by_period = 1 / float(f"{1 / rate:.{digits}g}")
        short = float(f"{rate:.{digits}g}")
        if abs(short / rate - 1) <= allowed:
            return short
        # Fast signals are set by their rate, so there a round period may be chance.
        if abs(by_period / rate - 1) <= (allowed if rate < 1 else _EXACT):
            return by_period
    return rate
