"""How a model cuts a raw signal into windows, and what it computes from each."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from lit_models.signals.families import FAMILIES

_BATCH_CELLS = 1 << 19  # of the signal at a time, which bounds the memory and suits the cache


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

    @property
    def names(self) -> list[str]:
        """Of the features, channel by channel."""
        own = FAMILIES[self.family].names(self.length, self.rate)
        return [f"{channel}: {name}" for channel in self.channels for name in own]

    def starts(self, samples: int, step: int | None = None) -> np.ndarray:
        """Where the whole windows of a signal begin. Without a `step` they lie end to end."""
        return np.arange(0, samples - self.length + 1, step or self.length)

    def features(self, signal: Signal, starts: np.ndarray) -> pd.DataFrame:
        """A row for the window at each of the rising `starts`."""
        rows = np.empty((len(starts), len(self.names)))
        samples = max(self.length, _BATCH_CELLS // len(self.channels))
        first = 0
        while first < len(starts):
            within_reach = int(np.searchsorted(starts, starts[first] + samples))
            last = min(within_reach, first + samples // self.length)
            stretch = signal[starts[first] : starts[last - 1] + self.length]
            every = sliding_window_view(np.asarray(stretch, np.float64), self.length, axis=0)
            windows = every[starts[first:last] - starts[first]]
            rows[first:last] = FAMILIES[self.family](windows).reshape(last - first, -1)
            first = last
        return pd.DataFrame(rows, columns=self.names, copy=False)
