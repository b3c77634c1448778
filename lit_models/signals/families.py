"""The families of features. Each turns one channel's window into a few numbers."""

from typing import Protocol

import numpy as np

_FLOOR = 1e-30  # keeps the logarithm of a silent channel finite


class Family(Protocol):
    def names(self, length: int, rate: float | None) -> list[str]:
        """Of one channel's features."""

    def __call__(self, windows: np.ndarray) -> np.ndarray:
        """(windows, channels, length) to (windows, channels, features)."""


class Statistics:
    """Where a slow channel stands, how far it wanders, and how much it jumps."""

    def names(self, length: int, rate: float | None) -> list[str]:
        return ["mean", "log spread", "log roughness"]

    def __call__(self, windows: np.ndarray) -> np.ndarray:
        spread = np.log(windows.std(axis=-1) + _FLOOR)
        roughness = np.log(np.abs(np.diff(windows)).mean(axis=-1) + _FLOOR)
        return np.stack([windows.mean(axis=-1), spread, roughness], axis=-1)


class Bands:
    """The log power in equal bands of frequency."""

    def edges(self, length: int) -> np.ndarray:
        lines = length // 2
        return np.linspace(0, lines, min(lines, 64) + 1).astype(int) + 1

    def names(self, length: int, rate: float | None) -> list[str]:
        edges = (self.edges(length) - 1) / length * (rate or 1)
        unit = "Hz" if rate else "cycles/sample"
        return [f"{a:.4g}-{b:.4g} {unit}" for a, b in zip(edges[:-1], edges[1:], strict=True)]

    def __call__(self, windows: np.ndarray) -> np.ndarray:
        power = np.abs(np.fft.rfft(windows)) ** 2
        starts = self.edges(windows.shape[-1])[:-1]
        return np.log(np.add.reduceat(power, starts, axis=-1) + _FLOOR)


FAMILIES: dict[str, Family] = {"statistics": Statistics(), "bands": Bands()}


def candidates(length: int) -> list[str]:
    """The families that suit windows of this length, the most robust first."""
    return ["bands", "statistics"] if length >= 64 else ["statistics"]
