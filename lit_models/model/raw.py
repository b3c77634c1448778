"""A raw signal as a Python program holds it. It is read a stretch at a time, and never copied."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from lit_models.data import frames
from lit_models.data.names import counted, listing
from lit_models.model.windows import window_starts
from lit_models.signals.channels import UNNAMED, hertz, match_channels, same_rate, stated_rate
from lit_models.signals.windowing import Signal, Windowing
from lit_models.utils.arguments import whole

_FEATURES = (
    "This is a table of features, but the model computes its own from the raw signal. "
    "Give it the signal, or give the table to model.of_features()."
)


class _Channels:
    """A vector for each channel."""

    def __init__(self, vectors: Sequence[np.ndarray]) -> None:
        self._vectors = vectors

    def __len__(self) -> int:
        return len(self._vectors[0])

    def __getitem__(self, samples: slice, /) -> np.ndarray:
        return np.stack([_floats(vector[samples]) for vector in self._vectors], axis=1)


class _Stack:
    """(windows, length, channels), as the signal in which they lie end to end."""

    def __init__(self, windows: np.ndarray) -> None:
        self._windows = windows

    def __len__(self) -> int:
        return len(self._windows) * int(self._windows.shape[1])

    def __getitem__(self, samples: slice, /) -> np.ndarray:
        _, length, channels = self._windows.shape
        start, stop, _ = samples.indices(len(self))
        first, offset = divmod(start, length)
        touched = self._windows[first : (stop + length - 1) // length]
        return _floats(touched).reshape(-1, channels)[offset : offset + stop - start]


def raw_windows(X: Any, windowing: Windowing, step: int | None) -> tuple[Signal, range]:
    """`X` as a signal with the model's channels, and where its windows begin."""
    signal = _signal(X, windowing)
    if step is not None:
        step = whole("step", step, 1)
        if isinstance(signal, _Stack):
            raise ValueError("A stack is cut into windows already, so it takes no step.")
    if len(signal) < windowing.length:
        raise ValueError(
            f"The signal has {counted(len(signal), 'sample')}, "
            f"fewer than the model's window of {windowing.length:,}."
        )
    return signal, window_starts(windowing, 0, len(signal), step)


def _signal(X: Any, windowing: Windowing) -> Signal:
    if hasattr(X, "to_pandas"):  # polars, pyarrow
        X = X.to_pandas()
    if isinstance(X, pd.DataFrame):
        return _from_frame(X, windowing)
    if isinstance(X, Mapping):
        return _from_mapping(X, windowing)
    return _from_array(_numbers(X, "The signal"), windowing)


def _from_frame(frame: pd.DataFrame, windowing: Windowing) -> Signal:
    channels, columns = windowing.channels, frames.as_frame(frame)
    if not set(columns).isdisjoint(windowing.names):
        raise ValueError(_FEATURES)
    if frames.is_numbered(frame) or _goes_by_order(channels, list(columns)):
        _check_shape(frame.shape, windowing)
        columns = columns.set_axis(channels, axis=1)
    return _from_mapping(dict(columns.items()), windowing)


def _from_mapping(named: Mapping[Any, Any], windowing: Windowing) -> Signal:
    # Those with two underscores are the header that scipy.io.loadmat adds.
    values = {str(key): value for key, value in named.items() if not str(key).startswith("__")}
    names = list(values)
    _check_rate(values, windowing.rate)
    if _goes_by_order(windowing.channels, names):
        arrays = [value for value in values.values() if np.size(value) > 1]
        if len(arrays) == 1:
            return _from_array(_numbers(arrays[0], "The signal").squeeze(), windowing)
    places = match_channels(windowing.channels, names)
    if missing := [channel for channel in windowing.channels if channel not in places]:
        raise ValueError(
            f"The signal lacks {counted(len(missing), 'channel')} of the model: "
            f"{listing(missing, 50)}. It has {listing(names, 12) or 'nothing'}."
        )
    vectors = [_vector(values[names[places[channel]]], channel) for channel in windowing.channels]
    if len({len(vector) for vector in vectors}) > 1:
        lengths = [f"{c}: {len(v):,}" for c, v in zip(windowing.channels, vectors, strict=True)]
        raise ValueError(f"The channels differ in length: {listing(lengths)}.")
    return _Channels(vectors)


def _check_rate(values: dict[str, Any], trained: float | None) -> None:
    """A Matlab file may state its rate, in a scalar such as `fs`."""
    scalars = {name: np.asarray(value) for name, value in values.items() if np.size(value) == 1}
    rate = stated_rate({n: v.item() for n, v in scalars.items() if frames.holds_numbers(v.dtype)})
    if rate is not None and trained is not None and not same_rate(rate, trained):
        raise ValueError(
            f"The signal has a sample rate of {hertz(rate)}, but training had {hertz(trained)}."
        )


def _goes_by_order(channels: Sequence[str], names: Sequence[str]) -> bool:
    """Only a model that never saw names may take named channels by their order."""
    is_unnamed = list(channels) in (frames.default_names(len(channels)), [UNNAMED])
    return is_unnamed and set(names).isdisjoint(channels)


def _vector(values: Any, channel: str) -> np.ndarray:
    array = _numbers(values, f"Channel {channel!r}")
    if np.squeeze(array).ndim > 1:
        raise ValueError(f"Channel {channel!r} has the shape {array.shape}, and must be a vector.")
    return array.reshape(-1)  # Matlab has only matrices.


def _from_array(array: np.ndarray, windowing: Windowing) -> Signal:
    length, channels = windowing.length, len(windowing.channels)
    if channels == 1 and array.ndim == 1:
        return _Channels([array])
    if channels == 1 and array.shape[1:] == (length,) and length != len(windowing.names):
        return _Stack(array[:, :, None])
    if array.shape[1:] == (length, channels):
        return _Stack(array)
    _check_shape(array.shape, windowing)
    return _Channels(list(array.T))


def _check_shape(shape: tuple[int, ...], windowing: Windowing) -> None:
    """Refuse all but (samples, channels), and name the likely mistake."""
    length, channels = windowing.length, len(windowing.channels)
    if shape[1:] == (channels,):
        return
    if shape[1:] == (len(windowing.names),):
        raise ValueError(_FEATURES)
    advice = ""
    if len(shape) == 2 and shape[0] == channels:
        advice = " It seems to be transposed: give X.T."
    elif shape[1:] == (channels, length):
        advice = " It seems to be transposed: give X.transpose(0, 2, 1)."
    raise ValueError(
        f"The model takes a signal of shape (samples, {channels}) or a stack of shape (windows, "
        f"{length}, {channels}), for {listing(windowing.channels)}. Got {shape}.{advice}"
    )


def _numbers(values: Any, what: str) -> np.ndarray:
    if isinstance(values, pd.Series) and frames.holds_numbers(values.dtype):
        # Only pandas' own types, whose gaps NumPy does not know, need a copy.
        is_plain = isinstance(values.dtype, np.dtype)
        values = values.to_numpy() if is_plain else values.to_numpy(float, na_value=np.nan)
    array = np.asanyarray(values)
    if not frames.holds_numbers(array.dtype):
        raise ValueError(f"{what} must hold real numbers, but its type is {array.dtype}.")
    return array


def _floats(samples: np.ndarray) -> np.ndarray:
    """A masked sample is a gap."""
    return np.asarray(np.ma.filled(samples.astype(np.float64, copy=False), np.nan))
