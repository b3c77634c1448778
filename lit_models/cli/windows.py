"""The recordings that psotune predict is given, as chunks of their windows' features."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from lit_models.cli.summaries import Summaries
from lit_models.data.names import counted
from lit_models.model.windows import seconds_before, window_starts, window_tables
from lit_models.reading.folders import Paths
from lit_models.reading.matching import Chunk
from lit_models.reading.places import Source
from lit_models.reading.recordings.channels import some
from lit_models.reading.recordings.read import recordings_like
from lit_models.reading.recordings.recording import Recording
from lit_models.signals.windowing import Windowing


def window_chunks(
    path: Paths,
    windowing: Windowing,
    source: Source,
    summaries: Summaries,
    tell: Callable[[str], None],
    copy: Sequence[str] = (),
    step: int | None = None,
    **options: Any,
) -> Iterator[Chunk]:
    """As `stream_chunks`. The `summaries` learn of every recording, even one without a window."""
    channels, rate = windowing.channels, windowing.rate
    found = recordings_like(
        path, channels, rate, source, labelled=False, lenient=True, copy=copy, **options
    )
    problems = found.refused | _too_short(found.recordings, windowing.length)
    usable = [recording for recording in found.recordings if recording.name not in problems]
    if not usable:
        raise ValueError(
            some([f"{name}: {why.rstrip('.')}" for name, why in problems.items()]) + "."
        )
    for recording in usable:
        stretches = [window_starts(windowing, s.start, s.stop, step) for s in recording.stretches]
        used = sum(_samples_in(starts, windowing.length) for starts in stretches)
        summaries.expected(recording.name, unused=len(recording.signal) - used)
        for stretch, starts in enumerate(stretches):
            for firsts, features, series in window_tables(windowing, recording.signal, starts):
                yield Chunk(
                    features,
                    recording.rows(firsts),
                    recording.name,
                    {column: recording.cells(column, firsts) for column in found.copied},
                    groups=series,
                    positions=_positions(firsts, windowing.length, rate or recording.rate),
                    stretch=stretch,
                )
    for name, problem in sorted(problems.items()):
        summaries.refused(name, problem)
    for note in found.notes:
        tell(note)


def _positions(starts: np.ndarray, length: int, rate: float | None) -> dict[str, np.ndarray]:
    """Samples count from 1, as rows do."""
    positions = {"first_sample": starts + 1, "last_sample": starts + length}
    if rate is not None:
        positions["seconds"] = seconds_before(starts, rate)
    return positions


def _samples_in(starts: range, length: int) -> int:
    """Those that lie in at least one of these windows."""
    return length + (len(starts) - 1) * min(starts.step, length) if starts else 0


def _too_short(recordings: Sequence[Recording], length: int) -> dict[str, str]:
    """Those that hold no window, each with the reason."""
    problems = {}
    for recording in recordings:
        longest = max((stretch.stop - stretch.start for stretch in recording.stretches), default=0)
        if longest < length:
            what = "its longest stretch without a break" if len(recording.stretches) > 1 else "it"
            problems[recording.name] = (
                f"{what} has {counted(longest, 'sample')}, fewer than the window of {length:,}."
            )
    return problems
