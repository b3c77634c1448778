"""Cutting recordings that are in memory into windows, with the groups that keep a split honest."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from lit_models.data.names import listing
from lit_models.utils.arguments import whole


class Windows(NamedTuple):
    X: np.ndarray
    """(windows, length, channels)."""
    y: np.ndarray | None
    groups: np.ndarray
    """Windows of different groups share no sample."""


def cut_windows(
    recordings: Iterable[Any],
    labels: Iterable[Any] | None = None,
    *,
    length: int,
    step: int | None = None,
    parts: int = 1,
) -> Windows:
    """Each recording's whole windows, with its label, and a group to split by.

    Args:
        recordings: Arrays or data frames of (samples, channels), or of one channel's samples.
            Frames are put in the first one's order of columns.
        labels: One for each recording.
        step: The samples from one window's start to the next. By default they lie end to end.
        parts: First cut each recording into so many stretches, each a group of its own. That is
            for a class with one recording, which could not be tested otherwise.
    """
    length, parts = whole("length", length, 1), whole("parts", parts, 1)
    step = length if step is None else whole("step", step, 1)
    signals = _signals(recordings)
    windows = []
    for number, signal in enumerate(signals):
        if len(signal) < parts * length:
            needed = "a window" if parts == 1 else f"{parts} windows"
            raise ValueError(
                f"recordings[{number}] has {len(signal):,} samples, too few for {needed} of "
                f"{length:,}. A recording's shape is (samples, channels)."
            )
        for stretch in np.array_split(signal, parts):
            windows.append(sliding_window_view(stretch, length, axis=0)[::step].swapaxes(1, 2))
    groups = np.repeat(np.arange(len(windows)), [len(own) for own in windows])
    if labels is None:
        return Windows(np.concatenate(windows), None, groups)
    y = np.asarray(list(labels))
    if y.shape != (len(signals),):
        raise ValueError(f"labels must hold one value for each of the {len(signals)} recordings.")
    return Windows(np.concatenate(windows), y[groups // parts], groups)


def _signals(recordings: Iterable[Any]) -> list[np.ndarray]:
    """As (samples, channels), all with the same channels."""
    if isinstance(recordings, pd.DataFrame | pd.Series):
        raise ValueError("recordings must be a list. For a single one, give [recording].")
    signals: list[np.ndarray] = []
    columns = None
    for number, recording in enumerate(recordings):
        if isinstance(recording, pd.DataFrame):
            columns = recording.columns if columns is None else columns
            if set(recording.columns) != set(columns):
                raise ValueError(
                    f"recordings[{number}] has the channels {listing(recording.columns)}, "
                    f"but an earlier one has {listing(columns)}."
                )
            recording = recording[columns].to_numpy(float, na_value=np.nan)
        signal = np.asarray(recording)
        if signal.ndim not in (1, 2) or signal.dtype.kind not in "biuf":
            raise ValueError(
                f"recordings[{number}] must be numbers of shape (samples, channels) or (samples,). "
                "For a single recording, give [recording]."
            )
        signals.append(signal[:, None] if signal.ndim == 1 else signal)
        if signals[-1].shape[1] != signals[0].shape[1]:
            raise ValueError(
                f"recordings[{number}] has {signals[-1].shape[1]} channels, but the first has "
                f"{signals[0].shape[1]}."
            )
    if not signals:
        raise ValueError("recordings is empty.")
    return signals
