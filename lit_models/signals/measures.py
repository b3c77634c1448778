"""What is measured in a window. A family of features is a few of these, side by side.

A stored model names its family and its features, so no formula or name here may change.
model/signals.py has the ONNX form of each.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol

import numpy as np

from lit_models.signals.bands import Bands
from lit_models.signals.batch import (
    FLOOR,
    SILENCE,
    Batch,
    decibels,
    smoothed_samples,
    spectrum,
    squared,
)

OWN_FLOOR = 1e-6  # the share of its variance that even a copy of another channel keeps as its own
_ENVELOPE_PER_OCTAVE = 6  # bands of 12% part a bearing's faults, and bear some change of speed
_ENVELOPE_SHARE = 4  # impacts repeat far more slowly than they ring: in this part of the lines


class Measure(Protocol):
    def names(self, channels: Sequence[str], length: int, rate: float | None) -> list[str]: ...

    def __call__(self, batch: Batch) -> np.ndarray:
        """(windows, channels, features), in the order of the names."""


@dataclass(frozen=True)
class Spectrum:
    """The level of each band of frequency."""

    relative: bool = False
    """Against the mean of all the bands' levels, which takes out the gain."""
    background: bool = False
    """The mean of the lines' levels, which a few tones hardly move, in place of their power."""
    per_octave: int | None = None
    """Without it, the bands are equal."""

    def bands(self, length: int) -> Bands:
        if self.per_octave is None:
            return Bands.equal(length)
        return Bands.octaves(length, self.per_octave, length // 2)

    def names(self, channels: Sequence[str], length: int, rate: float | None) -> list[str]:
        unit = "relative dB" if self.relative else "dB"
        return _of_each(channels, [f"{band} ({unit})" for band in self.bands(length).names(rate)])

    def __call__(self, batch: Batch) -> np.ndarray:
        bands = self.bands(batch.length)
        if self.background:
            levels = bands.means(batch.level(batch.power))
        else:
            levels = batch.level(bands.means(batch.power))
        if self.relative:
            # A dead sensor has no shape, and must not pass for white noise.
            return np.where(batch.varies, levels - _mean(levels), SILENCE)
        return levels


class Impacts:
    """How spiky the ripple is, and at which rates its envelope swells. Neither follows the gain."""

    @staticmethod
    def bands(length: int) -> Bands:
        samples = length - smoothed_samples(length) + 1
        lines = max(1, samples // 2 // _ENVELOPE_SHARE)
        return Bands.octaves(samples, _ENVELOPE_PER_OCTAVE, lines)

    def names(self, channels: Sequence[str], length: int, rate: float | None) -> list[str]:
        rates = [f"envelope {band} (relative dB)" for band in self.bands(length).names(rate)]
        return _of_each(channels, ["kurtosis (dB)", *rates])

    def __call__(self, batch: Batch) -> np.ndarray:
        envelope = np.abs(batch.ripple)
        envelope /= np.sqrt(_mean(envelope**2) + FLOOR)
        kurtosis = _mean(np.square(envelope**2))
        swells = self.bands(batch.length).means(squared(spectrum(envelope - _mean(envelope))))
        return decibels(np.concatenate([kurtosis, swells], axis=-1))


class Phases:
    """Each channel's coherency with the one before it, by octave: its real and imaginary part."""

    @staticmethod
    def bands(length: int) -> Bands:
        return Bands.octaves(length, 1, length // 2)

    def names(self, channels: Sequence[str], length: int, rate: float | None) -> list[str]:
        bands = self.bands(length).names(rate)
        return [
            f"{channel}: {band} {relation} {before}"
            for before, channel in pairwise(channels)
            for relation in ("in phase with", "ahead of")
            for band in bands
        ]

    def __call__(self, batch: Batch) -> np.ndarray:
        bands = self.bands(batch.length)
        cross = bands.means(batch.spectrum[:, 1:] * batch.spectrum[:, :-1].conj())
        size = np.sqrt(bands.means(batch.power) + FLOOR)
        coherency = cross / (size[:, 1:] * size[:, :-1])
        features = np.concatenate([coherency.real, coherency.imag], axis=-1)
        return np.where(batch.is_empty[:, :-1], np.nan, features)


class Statistics:
    """Where a slow channel stands and heads, how far it wanders, and how much it jumps."""

    @staticmethod
    def trend_weights(length: int) -> np.ndarray:
        """Times a window, they give the rise of its least-squares line from end to end."""
        time = np.linspace(-0.5, 0.5, length)[:, None]
        return time / np.square(time).sum()

    def names(self, channels: Sequence[str], length: int, rate: float | None) -> list[str]:
        return _of_each(channels, ["mean", "trend", "spread (dB)", "roughness (dB)"])

    def __call__(self, batch: Batch) -> np.ndarray:
        trend = batch.waves @ self.trend_weights(batch.length) * batch.scale
        spread = batch.level(_mean(batch.waves**2))
        roughness = batch.level(_mean(np.abs(np.diff(batch.waves))) ** 2)
        return np.concatenate([batch.mean, trend, spread, roughness], axis=-1)


class OwnSpread:
    """The spread that is left when the best of the other channels has explained what it can.

    It shows a broken tie between two channels, such as a valve and its flow.
    """

    def names(self, channels: Sequence[str], length: int, rate: float | None) -> list[str]:
        return _of_each(channels, ["own spread (dB)"] if len(channels) > 1 else [])

    def __call__(self, batch: Batch) -> np.ndarray:
        channels = batch.waves.shape[1]
        if channels == 1:
            return batch.waves[..., :0]
        variance = _mean(batch.waves**2)
        units = batch.waves / np.sqrt((variance + FLOOR) * batch.length)
        correlations = units @ units.transpose(0, 2, 1) * (1 - np.eye(channels))
        explained = np.square(correlations).max(axis=-1, keepdims=True)
        return batch.level(variance * (1 + OWN_FLOOR - explained))


def _mean(x: np.ndarray) -> np.ndarray:
    return x.mean(axis=-1, keepdims=True)


def _of_each(channels: Sequence[str], names: Sequence[str]) -> list[str]:
    return [f"{channel}: {name}" for channel in channels for name in names]
