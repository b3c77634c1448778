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


FAMILIES: dict[str, Family] = {"statistics": Statistics()}
