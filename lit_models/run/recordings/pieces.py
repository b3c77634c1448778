"""Pieces of recordings. A split deals them out, and no window reaches beyond its own."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from lit_models.reading.recordings.recording import Recording, Stretch
from lit_models.signals.windowing import Signal

Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True, eq=False)
class Piece:
    """The samples from `start` to `stop` of one stretch."""

    recording: Recording
    stretch: Stretch
    start: int
    stop: int
    window: int
    label: Any
    """A class as text, or a quantity. None without one, or where each sample has its own."""
    source: Hashable
    """What a split holds out whole: the group if groups were given, and else the recording."""

    @property
    def windows(self) -> int:
        """Those that fit end to end."""
        return (self.stop - self.start) // self.window

    @property
    def is_labelled(self) -> bool:
        return self.label is not None or self.recording.quantity is not None

    @property
    def stratum(self) -> str:
        """The class. The pieces of a quantity are all of one."""
        return self.label if isinstance(self.label, str) else ""

    @property
    def signal(self) -> Signal:
        """Its own samples, which are read when they are asked for."""
        return _Samples(self)

    def time(self, sample: Any) -> Any:
        """With --time, that of a sample or of an array of them."""
        stretch = self.stretch
        assert stretch.times is not None
        return np.interp(sample, [stretch.start, stretch.stop - 1], stretch.times)

    def before(self, sample: int) -> "Piece":
        return replace(self, stop=int(np.clip(sample, self.start, self.stop)))

    def after(self, sample: int) -> "Piece":
        return replace(self, start=int(np.clip(sample, self.start, self.stop)))

    def sample_at(self, time: float) -> int:
        """The first sample of the stretch that is not earlier, or else its end."""
        stretch = self.stretch
        assert stretch.times is not None
        first, last = stretch.times
        if time <= first:
            return stretch.start
        if time > last:
            return stretch.stop
        return round(np.interp(time, stretch.times, [stretch.start, stretch.stop - 1]))


@dataclass(frozen=True)
class _Samples:
    piece: Piece

    def __len__(self) -> int:
        return self.piece.stop - self.piece.start

    def __getitem__(self, samples: slice, /) -> np.ndarray:
        own = range(self.piece.start, self.piece.stop)[samples]
        return self.piece.recording.signal[own.start : own.stop]


def count_windows(pieces: Iterable[Piece]) -> int:
    return sum(piece.windows for piece in pieces)


def usable(pieces: Iterable[Piece]) -> list[Piece]:
    """Those that hold a window."""
    return [piece for piece in pieces if piece.windows]


def gathered(pieces: Iterable[Piece], key: Callable[[Piece], Key]) -> dict[Key, list[Piece]]:
    """The pieces that share each key, in their order."""
    members = defaultdict(list)
    for piece in pieces:
        members[key(piece)].append(piece)
    return dict(members)


def recording_names(pieces: Iterable[Piece]) -> list[str]:
    return list(dict.fromkeys(piece.recording.name for piece in pieces))


def cut(pieces: Sequence[Piece], windows: int) -> tuple[list[Piece], list[Piece]]:
    """The pieces that hold the first so many windows, and the rest."""
    early, late = [], []
    for piece in pieces:
        if windows >= piece.windows:
            early.append(piece)
        elif windows <= 0:
            late.append(piece)
        else:
            sample = piece.start + windows * piece.window
            early.append(piece.before(sample))
            late.append(piece.after(sample))
        windows -= piece.windows
    return early, late


def in_blocks(pieces: Sequence[Piece], count: int) -> list[list[Piece]]:
    """So many runs of successive pieces, of like length; or fewer, if there are fewer windows."""
    blocks, rest = [], list(pieces)
    for left in range(min(count, count_windows(pieces)), 0, -1):
        block, rest = cut(rest, count_windows(rest) // left)
        blocks.append(block)
    return blocks
