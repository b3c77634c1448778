"""Which columns are the channels, and where each recording has them."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from lit_models.data.bookkeeping import CONSTANT, DATES
from lit_models.data.names import counted, listing, name_key, words
from lit_models.data.units import conversion
from lit_models.reading.places import Source
from lit_models.reading.recordings.clocks import clock_kinds, counts_up
from lit_models.reading.recordings.request import holds_units, is_label, names_runs
from lit_models.reading.recordings.scanning import TEXT
from lit_models.reading.recordings.takes import HEAD_SAMPLES, STEADY_SAMPLES, Take, is_steady
from lit_models.signals.channels import UNNAMED, common_names, find_channels, hertz, same_rate

_NAMES_CHANNELS = re.compile("(?:axis|ch|chan|channel|sensor|通道)(?: (?:no|number|index))?")
_MOSTLY = 0.75  # of the rows keep their turn, although a lost one upsets some


def share_variable_names(takes: Sequence[Take]) -> list[str]:
    """Call the variables by what their names have in common. Returns notes."""
    parts = list(dict.fromkeys(t.contents for t in takes if t.contents.part.has_variables))
    if not parts:
        return []
    files = [(contents.called["path"], contents.names) for contents in parts]
    renamed: dict[str, str] = {}
    for contents, common in zip(parts, common_names(files), strict=True):
        renamed |= {old: new for old, new in zip(contents.names, common, strict=True) if old != new}
        contents.names = common
    pairs = [f"{old!r} as {new!r}" for old, new in list(renamed.items())[:2]]
    return [f"Variables go by what their names share: {', '.join(pairs)}."] if pairs else []


def share_spellings(takes: Sequence[Take]) -> None:
    """Spell each column's name as the first file that has it does."""
    usual: dict[str, str] = {}
    respelled: dict[tuple[str, ...], list[str]] = {}
    for contents in dict.fromkeys(take.contents for take in takes):
        names = tuple(contents.names)
        if names not in respelled:
            shared = [usual.setdefault(name_key(name), name) for name in names]
            respelled[names] = shared if len(set(shared)) == len(names) else list(names)
        contents.names = respelled[names]


def no_channels(
    takes: Sequence[Take], cuts: Sequence[np.ndarray], settled: Collection[str], watch: bool
) -> dict[str, str]:
    """Why columns that are not `settled` are no signals. `cuts` begin each take's stretches.

    With `watch`, a constant stays, for a detector to see it change.
    """
    having: dict[str, list[tuple[Take, int, np.ndarray]]] = {}
    for take, starts in zip(takes, cuts, strict=True):
        for place, name in enumerate(take.names):
            if name not in settled:
                having.setdefault(name, []).append((take, place, starts))
    reasons = {name: _objection(name, columns, watch) for name, columns in having.items()}
    return {name: why for name, why in reasons.items() if why}


def _objection(name: str, columns: list[tuple[Take, int, np.ndarray]], watch: bool) -> str | None:
    take, place, _ = columns[0]
    part = take.contents.part
    if part.names[place] in part.unwanted:
        return "not in --variables"
    numeric = [
        (take, place, cuts) for take, place, cuts in columns if place in take.contents.numeric
    ]
    if not all(place in take.steady for take, place, _ in numeric):
        return None
    if not numeric:
        return DATES if place in take.contents.dates else take.contents.unusable.get(place, TEXT)
    values, within_stretches, within_takes = set(), False, False
    levels = []
    for take, place, cuts in numeric:
        if (steps := take.steps(place)) is None:
            return None
        values.update(steps.values)
        levels.append(take.at(place, steps.starts))
        within_takes |= len(steps.starts) > 1
        within_stretches |= not np.isin(steps.starts, cuts).all()
    if values == {""}:
        return "empty" if len(numeric) == len(columns) else TEXT
    if part.named and (is_label(name) or names_runs(name)) and name.casefold() != "y":
        return "names the class or the run"
    if len(values - {""}) == 1:
        return None if watch else CONSTANT
    if within_stretches:
        return "counts up" if counts_up(name if part.named else "", levels) else None
    return "changes only between stretches" if within_takes else "constant in each recording"


def check_turns(take: Take, spared: Collection[str]) -> None:
    """Refuse a long table, in which the rows of several channels take turns."""
    contents = take.contents
    for place, name in enumerate(take.names):
        if name in spared or place in take.steady:
            continue
        numbers_channels = place in contents.numeric and _NAMES_CHANNELS.fullmatch(words(name))
        if place not in contents.levels and not numbers_channels:
            continue
        head = take.filled_head(place)
        turn = len(np.unique(head))
        recur = 1 < turn <= len(head) / STEADY_SAMPLES and not is_steady(head)
        if (
            recur
            and np.mean(head[turn:] == head[:-turn]) > _MOSTLY
            and _may_name_channels(take, place)
        ):
            raise ValueError(
                f"the {turn} values of column {name!r} take turns, so the rows are several signals "
                "and not one. Give each channel a column of its own. If they are machines, name "
                "the column with --group."
            )


def _may_name_channels(take: Take, place: int) -> bool:
    """Or else the column is itself a signal with few values, such as a rounded tone."""
    numeric = take.contents.numeric
    if not numeric.keys() - {place, *take.steady, *clock_kinds(take)}:
        return False
    if place not in numeric:
        return True
    numbers = take.values(place, 0, HEAD_SAMPLES)
    return not ((numbers < 0) | (numbers % 1 > 0)).any()


def usual_channels(
    takes: Sequence[Take], unused: Collection[str]
) -> tuple[list[str], list[list[int]]]:
    """The channels of most recordings, and each take's places of them. Others are refused."""
    own = [
        [name for p, name in enumerate(t.names) if p in t.contents.numeric and name not in unused]
        for t in takes
    ]
    commonest = Counter(map(frozenset, own)).most_common(1)[0][0]
    first = next(i for i, names in enumerate(own) if set(names) == commonest)
    channels, places, odd = own[first], [], []
    for take, names in zip(takes, own, strict=True):
        has_names = take.contents.part.named and takes[first].contents.part.named
        if set(names) == commonest:
            names = channels
        elif has_names or len(names) != len(channels):
            odd.append(f"{take.name!r} {_difference(names, channels, has_names)}")
        place_of = {name: place for place, name in enumerate(take.names)}
        places.append([place_of[name] for name in names])
    if odd:
        raise ValueError(
            f"the recordings differ in their channels. {takes[first].name!r} has "
            f"{listing(channels, 12) or 'none'}, but {some(odd)}. Leave out a channel with "
            "--drop, or name the files to read."
        )
    return channels, places


def model_channels(take: Take, channels: Sequence[str], source: Source) -> list[int]:
    """Where a take has a model's channels."""
    part, numeric = take.contents.part, take.contents.numeric
    tagged = source.options.get("from_variables", False)
    found = find_channels(channels, part.names, tagged, part.has_variables)
    by_name = [found[name] for name in channels if name in found and found[name] in numeric]
    # A WAV file numbers its channels. A table without names may have any column first.
    if len(by_name) == len(channels) and (part.named or part.is_wav):
        return by_name
    clocks = clock_kinds(take)
    free = [p for p in numeric if p not in clocks and not (part.named and is_label(part.names[p]))]
    has_names = part.named and source.named and list(channels) != [UNNAMED]
    if not has_names:
        if len(free) == len(channels):
            return free
        columns = [name for name in source.columns if name not in source.added]
        for order in (columns, [name for name in columns if name not in source.labels]):
            if len(order) == len(part.names) and not part.named:
                places = [order.index(name) for name in channels if name in order]
                if len(places) == len(channels) and all(place in numeric for place in places):
                    return places
    if has_names:
        missing = [name for name in channels if found.get(name) not in numeric]
        raise ValueError(
            f"it has no numbers for the model's {'channel' if len(missing) == 1 else 'channels'} "
            f"{listing(missing, 30)}. It has {listing(part.names, 12)}."
        )
    raise ValueError(
        f"it has {counted(len(free), 'channel')}, and no names to match. The model takes "
        f"{len(channels)}: {listing(channels, 12)}."
    )


def unit_factors(
    take: Take, places: Sequence[int], units: dict[str, str], channels: Sequence[str]
) -> list[float]:
    """What turns each channel into its unit in `units`, which gains those that it lacks."""
    part, factors = take.contents.part, []
    for place, texts in take.contents.levels.items():
        name = part.names[place]
        if holds_units(name, texts):
            usual = units.setdefault(name, next(filter(None, texts)))
            if other := [text for text in texts if text and conversion(text, usual) != 1]:
                raise ValueError(
                    f"column {name!r} says {other[0]}, and not {usual}. Convert the samples to "
                    "one unit."
                )
    for channel, place in zip(channels, places, strict=True):
        unit = part.units.get(part.names[place])
        factor = conversion(unit, units.setdefault(channel, unit)) if unit else 1.0
        if factor is None:
            raise ValueError(f"the channel {channel!r} is in {unit}, and not in {units[channel]}.")
        factors.append(factor)
    return factors


def usual_rate(names: Sequence[str], rates: Sequence[float | None]) -> float | None:
    """The rate of most recordings. Those that have another are refused."""
    known = sorted(rate for rate in rates if rate)
    if not known:
        return None
    usual = known[(len(known) - 1) // 2]
    odd = [
        f"{n!r} has {hertz(r)}"
        for n, r in zip(names, rates, strict=True)
        if r and not same_rate(r, usual)
    ]
    if odd:
        raise ValueError(
            f"the recordings differ in their sample rate. {names[list(rates).index(usual)]!r} has "
            f"{hertz(usual)}, but {some(odd)}. Resample them to one rate, or name the files "
            "to read."
        )
    return usual


def some(sentences: Sequence[str], most: int = 8) -> str:
    more = f"; and so do {len(sentences) - most:,} more" if len(sentences) > most else ""
    return "; ".join(sentences[:most]) + more


def _difference(names: Sequence[str], channels: Sequence[str], has_names: bool) -> str:
    if not has_names:
        return f"has {counted(len(names), 'channel')}"
    missing = [name for name in channels if name not in names]
    extra = [name for name in names if name not in channels]
    sides = [f"{verb} {listing(odd)}" for verb, odd in (("lacks", missing), ("has", extra)) if odd]
    return " and ".join(sides)
