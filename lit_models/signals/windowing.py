"""How a model cuts a raw signal into windows, and what it computes from each."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from lit_models.signals.families import FAMILIES, check_length

_BATCH_CELLS = 1 << 17  # of the signal at a time, which bounds the memory and suits the cache


class Signal(Protocol):
    """(samples, channels): an array, or a recording on disk."""

    def __len__(self) -> int: ...

    def __getitem__(self, samples: slice, /) -> np.ndarray: ...


@dataclass(frozen=True)
class Windowing:
    channels: tuple[str, ...]
    length: int
    """The samples of a window."""
    family: str
    rate: float | None = None
    """Samples a second, where the recordings tell."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "channels", tuple(self.channels))
        check_length(self.length)
        if self.family not in FAMILIES:
            known = ", ".join(FAMILIES)
            raise ValueError(f"There is an unknown family, {self.family!r}. Choose from {known}.")
        if self.rate is not None and not 0 < self.rate < np.inf:
            raise ValueError(f"A signal cannot have a rate of {self.rate}.")
        if not self.channels:
            raise ValueError("A signal needs at least one channel.")
        if len(set(self.channels)) < len(self.channels):
            raise ValueError("A channel is listed twice.")

    @property
    def names(self) -> list[str]:
        """Of the features. Each begins with its channel's."""
        return _names(self).tolist()

    @property
    def batch_size(self) -> int:
        """The windows to measure at a time. Each also has a cell for each pair of channels."""
        channels = len(self.channels)
        return max(1, _BATCH_CELLS // (channels * max(self.length, channels)))

    def starts(self, samples: int, step: int | None = None) -> np.ndarray:
        """Where the whole windows of a signal begin. Without a `step` they lie end to end."""
        return np.arange(0, samples - self.length + 1, step or self.length)

    def features(self, signal: Signal, starts: np.ndarray) -> pd.DataFrame:
        """A row for the window at each of the rising `starts`."""
        rows = np.empty((len(starts), len(_names(self))))
        samples = self.batch_size * self.length
        first = 0
        while first < len(starts):
            within_reach = int(np.searchsorted(starts, starts[first] + samples))
            last = min(within_reach, first + self.batch_size)
            stretch = signal[starts[first] : starts[last - 1] + self.length]
            every = sliding_window_view(np.asarray(stretch, np.float64), self.length, axis=0)
            windows = every[starts[first:last] - starts[first]]
            rows[first:last] = FAMILIES[self.family](windows)
            first = last
        return pd.DataFrame(rows, columns=_names(self).copy(), copy=False)


@lru_cache(maxsize=len(FAMILIES))
def _names(windowing: Windowing) -> pd.Index:
    """Kept, since each of thousands of short recordings asks for them."""
    names = []
    for measure in FAMILIES[windowing.family].measures:
        names += measure.names(windowing.channels, windowing.length, windowing.rate)
    return pd.Index(names)
