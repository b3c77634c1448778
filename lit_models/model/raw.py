"""A raw signal as a Python program holds it. It is read a stretch at a time, and never copied."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from lit_models.data import frames
from lit_models.data.names import counted, listing
from lit_models.model.clock import check_clock
from lit_models.model.windows import window_starts
from lit_models.signals.channels import UNNAMED, find_channels, hertz, same_rate, stated_rate
from lit_models.signals.full_scale import CHECKED_SAMPLES, check_full_scale, to_full_scale
from lit_models.signals.windowing import Signal, Windowing
from lit_models.utils.arguments import whole

_WAV_INTEGERS = ("uint8", "int16", "int32")
_FEATURES = (
    "This is a table of features, but the model computes its own from the raw signal. "
    "Give it the signal, or give the table to model.of_features()."
)


class _Channels:
    """A vector for each channel."""

    def __init__(self, vectors: Sequence[np.ndarray]) -> None:
        self._vectors = vectors
        self.is_wav = False

    def __len__(self) -> int:
        return len(self._vectors[0])

    def __getitem__(self, samples: slice, /) -> np.ndarray:
        return np.stack([_floats(v[samples], self.is_wav) for v in self._vectors], axis=1)


class _Stack:
    """(windows, length, channels), as the signal in which they lie end to end."""

    def __init__(self, windows: np.ndarray) -> None:
        self._windows = windows
        self.is_wav = False

    def __len__(self) -> int:
        return len(self._windows) * int(self._windows.shape[1])

    def __getitem__(self, samples: slice, /) -> np.ndarray:
        _, length, channels = self._windows.shape
        start, stop, _ = samples.indices(len(self))
        first, offset = divmod(start, length)
        touched = self._windows[first : (stop + length - 1) // length]
        return _floats(touched, self.is_wav).reshape(-1, channels)[offset : offset + stop - start]


def raw_windows(
    X: Any, windowing: Windowing, step: int | None, reading: Mapping[str, Any]
) -> tuple[Signal, range]:
    """`X` as a signal with the model's channels, and where its windows begin.

    `reading` is `ModelParts.reading`: the signal is taken as the reader would take its file.
    """
    if hasattr(X, "to_pandas"):  # polars, pyarrow
        X = X.to_pandas()
    signal = _signal(X, windowing, reading.get("from_variables", False))
    if isinstance(X, pd.DataFrame) and "clock" in reading and windowing.rate is not None:
        name, unit = reading["clock"]
        check_clock(X, name, unit, windowing.rate)
    signal.is_wav = "wav" in reading
    if step is not None:
        step = whole("step", step, 1)
        if isinstance(signal, _Stack):
            raise ValueError("A stack is cut into windows already, so it takes no step.")
    if len(signal) < windowing.length:
        raise ValueError(
            f"The signal has {counted(len(signal), 'sample')}, "
            f"fewer than the model's window of {windowing.length:,}."
        )
    if reading.get("wav") == "pcm":
        check_full_scale(signal[:CHECKED_SAMPLES])
    return signal, window_starts(windowing, 0, len(signal), step)


def _signal(X: Any, windowing: Windowing, tagged: bool) -> _Channels | _Stack:
    if isinstance(X, pd.DataFrame):
        return _from_frame(X, windowing, tagged)
    if isinstance(X, Mapping):
        return _from_mapping(X, windowing, tagged, are_variables=True)
    return _from_array(_numbers(X, "The signal"), windowing)


def _from_frame(frame: pd.DataFrame, windowing: Windowing, tagged: bool) -> _Channels | _Stack:
    channels, columns = windowing.channels, frames.as_frame(frame)
    if not set(columns).isdisjoint(windowing.names):
        raise ValueError(_FEATURES)
    if frames.is_numbered(frame) or _goes_by_order(channels, list(columns)):
        _check_shape(frame.shape, windowing)
        columns = columns.set_axis(channels, axis=1)
    return _from_mapping(dict(columns.items()), windowing, tagged, are_variables=False)


def _from_mapping(
    named: Mapping[Any, Any], windowing: Windowing, tagged: bool, are_variables: bool
) -> _Channels | _Stack:
    # Those with two underscores are the header that scipy.io.loadmat adds.
    values = {str(key): value for key, value in named.items() if not str(key).startswith("__")}
    names = list(values)
    _check_rate(values, windowing.rate)
    if _goes_by_order(windowing.channels, names):
        arrays = [value for value in values.values() if np.size(value) > 1]
        if len(arrays) == 1:
            return _from_array(_numbers(arrays[0], "The signal").squeeze(), windowing)
    places = find_channels(windowing.channels, names, tagged, are_variables)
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


def _from_array(array: np.ndarray, windowing: Windowing) -> _Channels | _Stack:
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


def _floats(samples: np.ndarray, is_wav: bool) -> np.ndarray:
    """A masked sample is a gap."""
    if is_wav and samples.dtype.kind in "iu":
        if samples.dtype.name not in _WAV_INTEGERS:
            raise ValueError(
                f"The model was trained on WAV files, whose full scale is 1, and {samples.dtype} "
                f"does not tell the signal's. Give floats, or one of {listing(_WAV_INTEGERS)}."
            )
        samples = to_full_scale(samples)
    return np.asarray(np.ma.filled(samples.astype(np.float64, copy=False), np.nan))
