"""Whether recordings are alike: their channels, whose names may carry a recording's number
(X105_DE_time, X118_DE_time), and their sample rates."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache

from lit_models.data.names import match_names
from lit_models.data.names import words as plain_words
from lit_models.data.units import unit_in_name

_WORD = re.compile(r"[^\W\d_]+\d*|\d+")
# Such a number tells the channels apart, and not the recordings.
_NUMBERED_CHANNEL = re.compile(
    r"(?<![a-z])(?:ch|chan|channel|sensor|axis|ai|通道)[ _]?\d+|\{\d+\}", re.I
)
_SERIAL = re.compile(r"\D*\d{2,}")
UNNAMED = "signal"  # a lone channel, of whose name the files share nothing
# A bare "rate" comes last: beside "sr" it is a shaft's.
_RATE_NAMES = [
    re.compile(
        r"(?:^| )(?:fs|sr|srate|samp(?:le|ling)? ?(?:rate|freq(?:uency)?))(?: (?:[km] ?)?hz)?$"
    ),
    re.compile("采样频?率"),
    re.compile("^rate$"),
]
_RATE_UNIT = re.compile(r"([kKM]?) ?(?i:hz|sps|(?:s|sa|samples?)(?:/| per )s(?:ec(?:ond)?)?)")
_PREFIXES = {"": 1.0, "k": 1e3, "K": 1e3, "M": 1e6}
_RATE_TOLERANCE = 0.01  # loggers' clocks differ by less, and the usual rates by more


def stated_rate(numbers: dict[str, float]) -> float | None:
    """The sample rate among named numbers, such as a Matlab file's scalars."""
    for pattern in _RATE_NAMES:
        for name, number in numbers.items():
            if pattern.search(plain_words(name)) and 0 < number < math.inf:
                suffix = re.search("[km]?hz$", name, re.I)
                if size := in_hertz(unit_in_name(name) or (suffix[0] if suffix else "Hz")):
                    return float(number) * size
    return None


def in_hertz(unit: str) -> float | None:
    """The size of a unit such as kS/s, or None if it is no unit of rate."""
    found = _RATE_UNIT.fullmatch(unit)
    return _PREFIXES[found[1]] if found else None


@lru_cache(maxsize=4096)
def is_rate_name(name: str) -> bool:
    return any(pattern.search(plain_words(name)) for pattern in _RATE_NAMES[:-1])


def same_rate(rate: float, usual: float) -> bool:
    return abs(rate / usual - 1) <= _RATE_TOLERANCE


def hertz(rate: float) -> str:
    """A sample rate for a message."""
    return f"{rate:,.7g} Hz" if rate >= 1 else f"a sample every {1 / rate:,.5g} s"


def find_channels(
    channels: Sequence[str], names: Sequence[str], tagged: bool, are_variables: bool
) -> dict[str, int]:
    """Where a model's channels stand. They may have tags only if they are `tagged`: named after
    variables. A column's number is its sensor's, so accel_102 is not accel_101."""
    if tagged and are_variables:
        return match_channels(channels, names)
    found = match_names(channels, names)
    if tagged and len(found) < len(channels):
        return match_names(channels, common_names([("", names)])[0]) | found
    return found


def match_channels(
    channels: Sequence[str], names: Sequence[str], loosely: bool = False
) -> dict[str, int]:
    """Where each channel stands among a file's variables, as far as that is beyond doubt.

    A channel that is not there by its name is the one variable that has its words and a tag:
    DE_time is X999_DE_time, and so is X105_DE_time. `loosely`, as a user types, any words may be
    added.
    """
    found = match_names(channels, names)
    free = {place: name for place, name in enumerate(names) if place not in found.values()}
    guesses = {}
    for channel in channels:
        if channel in found:
            continue
        for wanted in (channel, _without(channel, _serials(channel), letters_stay=False)):
            places = [place for place, name in free.items() if _has_words(name, wanted)]
            if len(places) == 1:
                guesses[channel] = places[0]
            if places:
                break
    tags = {c: frozenset(_words(names[place])) - set(_words(c)) for c, place in guesses.items()}
    # A word such as "setpoint" is no tag, unless it is all that there is, or every channel has it.
    is_alone = sum(not is_beside_signal(name) for name in names) == 1
    is_shared = len(tags) == len(channels) > 1 and len(set(tags.values())) == 1
    claims = Counter(guesses.values())
    for channel, place in guesses.items():
        # A recording's number changes in every channel. If in one alone, that is another sensor.
        if not (loosely or len(guesses) == len(channels) or _has_words(names[place], channel)):
            continue
        is_numbered = any(word[-1].isdigit() for word in tags[channel])
        if claims[place] == 1 and (loosely or is_alone or is_shared or is_numbered):
            found[channel] = place
    return found


def is_beside_signal(name: str) -> bool:
    """Whether a variable is named as the times, the rate or a file's header."""
    return name.startswith("__") or plain_words(name) in ("t", "time") or is_rate_name(name)


def common_names(files: Sequence[tuple[str, Sequence[str]]]) -> list[list[str]]:
    """For each file's path and variables, the variables' names less what is that file's own."""
    vocabularies = [{word for name in names for word in _words(name)} for _, names in files]
    everywhere = set.intersection(*vocabularies)
    result = []
    for path, names in files:
        own = _own_words(names, set(_words(path)), everywhere, len(files) > 1)
        common = [_without(name, own) for name in names]
        result.append(common if len(set(common)) == len(names) else list(names))
    # A lone variable is often named after what was recorded: normal, inner, outer.
    lone = {n[0].casefold() for n in result if len(n) == 1 and not _NUMBERED_CHANNEL.search(n[0])}
    if len(lone) == len(files) > 1 and not everywhere:
        return [[UNNAMED] for _ in files]
    return result


def _own_words(
    names: Sequence[str], in_path: set[str], everywhere: set[str], has_others: bool
) -> set[str]:
    """The words that tell a file's variables from other files', and not from each other."""
    if not has_others:
        # Nothing to compare with, but a long number in every name is the recording's.
        serials = [serials for name in names if (serials := _serials(name))]
        return set.intersection(*serials) if serials else set()
    spare = [words for name in names if (words := set(_free_words(name)) - everywhere)]
    if len(spare) > 1 and (shared := set.intersection(*spare)):
        return shared
    numbered = {word for words in spare for word in words if word[-1].isdigit()}
    numbers = {re.sub(r"\D", "", word) for word in numbered}
    if len(numbers) == 1 and len(numbered) > 1:
        return numbered  # DE105 and FE105
    if sum(not is_beside_signal(name) for name in names) > 1:
        # Beside other channels, TT101 and TT102 are two sensors.
        numbered = set(filter(_SERIAL.fullmatch, numbered)) - set(map(str.casefold, names))
    return numbered | {word for words in spare for word in words & in_path}


def _words(name: str) -> list[str]:
    return [word.casefold() for word in _WORD.findall(name)]


def _free_words(name: str) -> list[str]:
    return _words(_NUMBERED_CHANNEL.sub(" ", name))


def _serials(name: str) -> set[str]:
    return set(filter(_SERIAL.fullmatch, _free_words(name)))


def _without(name: str, words: Collection[str], letters_stay: bool = True) -> str:
    """The name less those words. Where that would leave nothing, their letters may stay."""
    if not any(word in words for word in _words(name)):
        return name
    rest = _WORD.sub(lambda word: "" if word[0].casefold() in words else word[0], name)
    if letters_stay and not _WORD.search(rest):
        rest = re.sub(r"\d+", "", name) if re.fullmatch(r"\D+\d+", name) else UNNAMED
    return re.sub(r"([\W_])[_. ]+", r"\1", rest).strip("_. -")


def _has_words(name: str, wanted: str) -> bool:
    """Whether a name has the wanted words in order. DE is in DE105, but ch1 is not in ch12."""
    words = iter(_words(name))
    return bool(_words(wanted)) and all(
        any(word == other or word == other.rstrip("0123456789") for other in words)
        for word in _words(wanted)
    )
