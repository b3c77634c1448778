"""Whether files that came without --window are recordings, from the first samples of a few."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from lit_models.data.names import MEASURED, QUANTITY, REMAINING_LIFE, label_rank, words
from lit_models.reading.classes import FEW
from lit_models.reading.files import format_of
from lit_models.reading.folders import Files, Paths, open_files
from lit_models.reading.grid import Options
from lit_models.reading.patterns import CLASS, NamePattern
from lit_models.reading.recordings.clocks import clock_kinds, timing
from lit_models.reading.recordings.request import Request, as_list, is_label
from lit_models.reading.recordings.scanning import Scanner, named_files
from lit_models.reading.recordings.takes import Take
from lit_models.signals.channels import common_names
from lit_models.signals.suggest import looks_like_signal, suggest_window

_FILES = 5  # that are looked at
_SAMPLES = 1 << 13  # of each
_FEWEST_SAMPLES = 256  # fewer in a single column may as well be a table's
_SURE_SAMPLES, _SURE_RATE = 2048, 10  # a shorter or slower wave may be a day's or a batch's cycle
_SMOOTH = 1.0  # the steps' variance over the values'. Rows in no order have 2.
_FEWEST_FOLLOWING = 3  # columns
_WORKBOOK_BYTES = 1 << 21  # a larger one takes too long to load twice


class RawSignal(NamedTuple):
    window: int
    is_certain: bool
    """Whether the files are no table, and so are read as recordings unasked."""
    is_likely: bool
    """Whether they are read so if they cannot be read as a table."""
    is_series: bool
    """Whether the window is worth a note if they can."""
    may_be_table: bool
    """Whether --window 0 is worth a note if they are read as recordings."""


class WindowChoice(NamedTuple):
    window: int | None
    """None for a table."""
    note: str


class _Head:
    """A `Signal` of which only the first samples have been read."""

    def __init__(self, samples: np.ndarray, length: int) -> None:
        self.samples, self._length = samples, length

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, samples: slice, /) -> np.ndarray:
        return self.samples[samples]


def choose_window(
    paths: Paths,
    window: int | None,
    names: str | None = None,
    detect: bool = False,
    is_table: Callable[[], bool] = lambda: False,
    **options: Any,
) -> WindowChoice:
    """Whether to read the files as recordings, and what to tell the user. The options are those
    of `read_table`, and `is_table` tries it. A `window` of 0 asks for a table."""
    if window is not None:
        return WindowChoice(window or None, "")
    signal = raw_signal(paths, names=names, detect=detect, **options)
    if signal is None:
        return WindowChoice(None, "")
    if signal.is_certain or (signal.is_likely and not is_table()):
        note = f"This is a raw signal, so it is read as recordings, with --window {signal.window}."
        if signal.may_be_table:
            note += " To read it as a table, give --window 0."
        return WindowChoice(signal.window, note)
    if not signal.is_series:
        return WindowChoice(None, "")
    return WindowChoice(
        None,
        "The rows look like successive samples of a raw signal. To learn from its windows, and "
        f"not from single rows, give --window {signal.window}.",
    )


def raw_signal(
    paths: Paths, *, names: str | None = None, detect: bool = False, **options: Any
) -> RawSignal | None:
    """None also for files that cannot be read. Their reader will say why."""
    request = Request(
        pattern=None if names is None else NamePattern(names),
        label=next(iter(as_list(options.get("label"))), None),
        task=options.get("task"),
        drop=as_list(options.get("drop")),
    )
    known = {field.name for field in fields(Options)}
    given = Options(**{name: value for name, value in options.items() if name in known})
    with suppress(ValueError, OSError), open_files(paths) as files, np.errstate(all="ignore"):
        takes = _first_samples(files, request, given)
        return _judge(takes, len(files.paths), request, detect) if takes else None
    return None


def _first_samples(files: Files, request: Request, options: Options) -> list[Take]:
    """Of a few files from all over the folder."""
    named, _ = named_files(files, None)
    scanner, takes = Scanner(request, options, most_samples=_SAMPLES), []
    for place in np.unique(np.linspace(0, len(named) - 1, _FILES).astype(int)):
        path = named[place].path
        with suppress(ValueError):
            if format_of(path) != "workbook" or path.stat().st_size <= _WORKBOOK_BYTES:
                takes.append(max(scanner.scan(named[place]), key=len))
    return takes


def _judge(takes: list[Take], files: int, request: Request, detect: bool) -> RawSignal | None:
    heads = [head for take in takes if (head := _head(take, request)) is not None]
    if not heads:
        return None
    # A detector of rows takes a single column too.
    is_one_signal = not detect and all(map(_is_one_signal, takes))
    is_no_table = any(take.contents.part.is_wav for take in takes) or (is_one_signal and files == 1)
    is_likely = is_one_signal or _have_tags(takes)
    is_wave = 2 * sum(looks_like_signal(head.samples) for head in heads) > len(takes)
    is_process = files > 1 and 2 * sum(map(_is_process, heads)) > len(takes)
    is_process &= not any(map(_names_label, takes))
    # A rounded tone has too few values to pass for a wave, but it is all that the times time.
    is_timed = not detect and all(map(_is_one_timed_signal, takes))
    if not (is_no_table or is_likely or is_wave or is_process or is_timed):
        return None
    rate = timing(takes[0], clock_kinds(takes[0])).rate
    is_unmistakable = max(map(len, heads)) >= _SURE_SAMPLES and (rate or _SURE_RATE) >= _SURE_RATE
    if detect and files == 1:
        is_unmistakable &= len(takes[0].names) == 1
    is_labelled = any(_may_have_label(take, request) for take in takes)
    is_labelled |= request.label is not None and not request.field(request.label)
    is_signal = is_wave and (is_likely or is_unmistakable)
    is_signal |= is_likely and request.pattern is not None
    is_certain = is_no_table or (is_signal and not is_labelled)
    window = suggest_window(heads * max(1, files // len(heads)), rate)
    is_series = is_wave or is_process or is_one_signal or is_timed
    return RawSignal(window, is_certain, is_likely, is_series, not (is_no_table or is_likely))


def _head(take: Take, request: Request) -> _Head | None:
    """The columns that may be channels, for as long as no class changes."""
    contents = take.contents
    asked = request.places([request.label], take.names)
    classes = [
        *asked,
        *(p for p in contents.levels if p not in contents.numeric or _is_label(take, p)),
    ]
    unused = {*clock_kinds(take), *take.steady, *classes, *request.places(request.drop, take.names)}
    # Classes that take turns make a wave of a table's features.
    ends = {0, len(take.names) - 1} & contents.numeric.keys()
    codes = {place for place in ends if _are_codes(take.values(place, 0, _SAMPLES))}
    if contents.numeric.keys() <= unused | codes:
        codes &= unused  # The only signal may have few values too.
    classes += codes
    unused |= codes
    if contents.part.is_wav or len(take.names) == 1:
        unused, classes = set(), []
    rows = [row for place, row in contents.numeric.items() if place not in unused]
    if not rows:
        return None
    cuts = [0, len(take)]
    for place in classes if request.task != "quantity" else []:
        if steps := take.steps(place):
            cuts += steps.starts.tolist()
    start, stop = max(pairwise(sorted(cuts)), key=lambda ends: ends[1] - ends[0])
    length = contents.part.samples if stop - start == _SAMPLES else stop - start
    return _Head(take.numbers.read(rows, start, stop).T, length)


def _are_codes(values: np.ndarray) -> bool:
    return len(np.unique(values)) <= FEW and not (values % 1 > 0).any()


def _is_one_signal(take: Take) -> bool:
    return len(take.names) == 1 and not take.steady and len(take) >= _FEWEST_SAMPLES


def _is_one_timed_signal(take: Take) -> bool:
    if len(take.names) != 2 or take.steady or len(take) < _FEWEST_SAMPLES:
        return False
    clocks = clock_kinds(take)
    return len(clocks) == 1 and (timing(take, clocks).rate or 0) >= _SURE_RATE


def _is_process(head: _Head) -> bool:
    """Whether many columns follow on from row to row, and not because one has been sorted."""
    if len(head.samples) < _FEWEST_SAMPLES:
        return False
    steps = np.diff(head.samples, axis=0)
    if ((steps >= 0).all(axis=0) != (steps <= 0).all(axis=0)).any():
        return False
    # A load in blocks mostly stands still, and whole numbers may be neighbouring pixels.
    moves = (steps != np.round(steps)).mean(axis=0) > 0.5
    follows = moves & (steps.var(axis=0) < _SMOOTH * head.samples.var(axis=0))
    return bool(follows.sum() >= max(_FEWEST_FOLLOWING, len(follows) / 5))


def _names_label(take: Take) -> bool:
    return any(_is_label(take, place) for place in range(len(take.names)))


def _have_tags(takes: list[Take]) -> bool:
    """Whether the same variables have other names in each file."""
    if not all(take.contents.part.has_variables and len(take) >= _FEWEST_SAMPLES for take in takes):
        return False
    # X_train and X_test are a table's.
    if any(map(_names_label, takes)):
        return False
    own = [set(take.names) for take in takes]
    shared = common_names([(take.contents.called["path"], take.names) for take in takes])
    return len(takes) > 1 and bool(set.intersection(*map(set, shared)) - set.intersection(*own))


def _is_label(take: Take, place: int) -> bool:
    name = take.names[place]
    return is_label(name) and (words(name) != "y" or place in take.steady)


def _may_have_label(take: Take, request: Request) -> bool:
    """Whether the reader of tables might find a label among the columns."""
    contents = take.contents
    if request.places([request.label], take.names):
        return True
    if request.field(request.label or CLASS) or len(take.names) == 1:
        return False
    if request.task == "quantity" or contents.levels.keys() - contents.numeric.keys():
        return True
    names = set(map(words, take.names)) if contents.part.named else set()
    if names & {"x", "z"}:
        names.discard("y")
    hints = (QUANTITY, REMAINING_LIFE, MEASURED)
    if any(label_rank(name) or any(hint.search(name) for hint in hints) for name in names):
        return True
    return bool(take.steady) or any(len(np.unique(column)) <= FEW for column in take.head())
