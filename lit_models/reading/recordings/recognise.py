"""Whether files that came without --window are recordings, from the first samples of a few."""

from dataclasses import fields, replace
from typing import Any, NamedTuple

import numpy as np

from lit_models.reading.files import format_of
from lit_models.reading.folders import Files, Paths, open_files
from lit_models.reading.grid import Options
from lit_models.reading.patterns import NamePattern
from lit_models.reading.recordings.clocks import clock_kinds, timing
from lit_models.reading.recordings.request import Request, as_list, is_label
from lit_models.reading.recordings.scanning import Scanner, named_files
from lit_models.reading.recordings.spool import SpooledSignal
from lit_models.reading.recordings.takes import Take
from lit_models.signals.channels import common_names
from lit_models.signals.suggest import looks_like_signal, suggest_window

_FILES = 5  # that are looked at
_SAMPLES = 1 << 15  # of each
_JUDGED_SAMPLES = 4096
_FEWEST_SAMPLES = 64  # of a single column, for it to be a recording and not a list of labels
_WORKBOOK_BYTES = 1 << 21  # a larger one takes too long to load twice


class RawSignal(NamedTuple):
    window: int
    is_certain: bool
    """Whether the files are no table, and so are read as recordings unasked."""


class WindowChoice(NamedTuple):
    window: int | None
    """None for a table."""
    note: str


def choose_window(
    paths: Paths, window: int | None, names: str | None = None, **options: Any
) -> WindowChoice:
    """Whether to read the files as recordings, and what to tell the user. The options are those
    of `read_table`."""
    if window is not None:
        return WindowChoice(window, "")
    signal = raw_signal(paths, names=names, **options)
    if signal is None:
        return WindowChoice(None, "")
    if signal.is_certain:
        return WindowChoice(
            signal.window,
            f"This is a raw signal, so it is read as recordings, with --window {signal.window}.",
        )
    return WindowChoice(
        None,
        "The rows look like successive samples of a raw signal. To learn from its windows, and "
        f"not from single rows, give --window {signal.window}.",
    )


def raw_signal(paths: Paths, *, names: str | None = None, **options: Any) -> RawSignal | None:
    """None also for files that cannot be read. Their reader will say why."""
    request = Request(
        pattern=None if names is None else NamePattern(names),
        label=next(iter(as_list(options.get("label"))), None),
        drop=as_list(options.get("drop")),
    )
    known = {field.name for field in fields(Options)}
    given = Options(**{name: value for name, value in options.items() if name in known})
    try:
        with open_files(paths) as files:
            return _judge(files, request, given)
    except (ValueError, OSError):
        return None


def _judge(files: Files, request: Request, options: Options) -> RawSignal | None:
    named = named_files(files, replace(request, pattern=None))
    chosen = [named[i] for i in np.unique(np.linspace(0, len(named) - 1, _FILES).astype(int))]
    formats = [format_of(path) for path, _, _ in chosen]
    if "workbook" in formats and any(
        path.stat().st_size > _WORKBOOK_BYTES for path, _, _ in chosen
    ):
        return None
    scanner = Scanner(request, options, most_samples=_SAMPLES)
    takes = [scanner.file(*file)[0] for file in chosen]
    signals = [_signal(take, request) for take in takes]
    if not all(signals):
        return None
    usable = [signal for signal in signals if signal is not None]
    is_no_table = "wav" in formats or _are_no_table(takes)
    waves = sum(looks_like_signal(signal[:_JUDGED_SAMPLES]) for signal in usable)
    if not is_no_table and 2 * waves <= len(takes):
        return None
    has_label = any(_has_label(take, request) for take in takes)
    is_named_by_class = len(takes) > 1 and not has_label
    rate = timing(takes[0], clock_kinds(takes[0])).rate
    return RawSignal(suggest_window(usable, rate), is_no_table or is_named_by_class)


def _signal(take: Take, request: Request) -> SpooledSignal | None:
    """The columns that may be channels."""
    spared = request.places([request.label, *request.drop], take.names)
    unused = {*clock_kinds(take), *take.steady, *spared} if len(take.names) > 1 else set()
    rows = [row for place, row in take.contents.numeric.items() if place not in unused]
    if take.contents.part.origin.startswith("WAV"):
        rows = list(take.contents.numeric.values())
    return SpooledSignal(take.numbers, rows, [1.0]) if rows else None


def _are_no_table(takes: list[Take]) -> bool:
    """A table has more than one column, and the same in each file."""
    if max(map(len, takes)) < _FEWEST_SAMPLES:
        return False
    if all(len(take.names) == 1 and not take.steady for take in takes):
        return True
    if not all(take.contents.part.has_variables for take in takes):
        return False
    own = {frozenset(take.names) for take in takes}
    shared = common_names([(take.contents.called["path"], take.names) for take in takes])
    return len(own) > 1 and bool(set.intersection(*map(set, shared)) - frozenset.intersection(*own))


def _has_label(take: Take, request: Request) -> bool:
    asked = request.places([request.label], take.names)
    named = [name for name in take.names if is_label(name) and name.casefold() != "y"]
    is_text = take.contents.levels.keys() - take.contents.numeric.keys()
    return bool(asked or named or is_text or len(take.names) - 1 in take.steady)
