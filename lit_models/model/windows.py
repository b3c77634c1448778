"""A signal's windows as tables of features, each of bounded size."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from lit_models.signals.windowing import Signal, Windowing

# A table has a cost for each call and column, so one of many features must not be too short.
_MOST_WINDOWS, _FEWEST_WINDOWS, _CELLS = 8192, 128, 1 << 19
_SECOND_DECIMALS = 9  # which tell windows apart at any rate


class Windows(NamedTuple):
    starts: np.ndarray
    features: pd.DataFrame
    """Its index counts the windows of all the tables."""
    series: np.ndarray
    """Windows that overlap belong to different series, as a detector's machines do. Among its lags
    it would otherwise meet the same samples again and again, and take them for a lasting fault."""


def window_starts(windowing: Windowing, first: int, stop: int, step: int | None) -> range:
    """Of the whole windows in the samples from `first` to `stop`."""
    return range(first, stop - windowing.length + 1, step or windowing.length)


def seconds_before(starts: np.ndarray, rate: float) -> np.ndarray:
    return np.round(starts / rate, _SECOND_DECIMALS)


def window_tables(windowing: Windowing, signal: Signal, starts: range) -> Iterator[Windows]:
    size = min(_MOST_WINDOWS, max(_FEWEST_WINDOWS, _CELLS // len(windowing.names)))
    overlapping = math.ceil(windowing.length / starts.step)
    for first in range(0, len(starts), size):
        numbers = np.arange(first, min(first + size, len(starts)))
        some = starts.start + starts.step * numbers
        features = windowing.features(signal, some)
        features.index = pd.RangeIndex(first, first + len(numbers))
        yield Windows(some, features, numbers % overlapping)
