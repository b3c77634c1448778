"""Windows made ready for measuring: without gaps, offsets or units."""

from functools import cached_property

import numpy as np

# A power of -120 dB beside the window's peak. Below it lies rounding, which no feature may follow.
FLOOR = 1e-12
SILENCE = 10 * np.log10(FLOOR)
_SMOOTHED_SAMPLES = 15  # their mean holds the shaft's tones, and not the resonances of impacts


class Batch:
    """Of `windows`, (windows, channels, length). Every array keeps those three axes."""

    def __init__(self, windows: np.ndarray) -> None:
        known = np.isfinite(windows)
        self.is_empty = ~known.any(axis=-1, keepdims=True)
        if not known.all():
            windows = _bridged(windows, known)
        self.length = windows.shape[-1]
        # Taking off a sample first leaves a flat window exactly zero, whatever its offset.
        first = windows[..., :1]
        waves = np.subtract(windows, first, order="C")
        offset = waves.mean(axis=-1, keepdims=True)
        waves -= offset
        self.mean = first + offset
        # A flat window is measured against its value, or else against 1.
        peak = np.abs(waves).max(axis=-1, keepdims=True)
        self.varies = peak > 0
        self.scale = np.where(self.varies, peak, np.where(first != 0, np.abs(first), 1.0))
        waves /= self.scale
        self.waves = waves
        """Their mean is 0 and their peak 1, so squares of huge or tiny units stay finite."""

    def level(self, power: np.ndarray) -> np.ndarray:
        """A power of the `waves`, in decibels of the signal's own unit."""
        return decibels(power) + 20 * np.log10(self.scale)

    @cached_property
    def spectrum(self) -> np.ndarray:
        return spectrum(self.waves)

    @cached_property
    def power(self) -> np.ndarray:
        return squared(self.spectrum)

    @cached_property
    def ripple(self) -> np.ndarray:
        """The waves less their moving mean. It is shorter by the samples that have none."""
        width = smoothed_samples(self.length)
        sums = np.cumsum(self.waves, axis=-1)
        moving = sums[..., width - 1 :].copy()
        moving[..., 1:] -= sums[..., :-width]
        return self.waves[..., width // 2 : -(width // 2)] - moving / width


def smoothed_samples(length: int) -> int:
    """An odd number, which leaves at least half of a window."""
    return min(_SMOOTHED_SAMPLES, 2 * (length // 4) + 1)


def taper(length: int) -> np.ndarray:
    """Hann's window, scaled so that each line of white noise has the noise's variance."""
    hann = np.hanning(length + 1)[:-1]
    return hann / np.sqrt(hann @ hann)


def spectrum(waves: np.ndarray) -> np.ndarray:
    """Lines 1 to length // 2. Line k is at k / length cycles a sample."""
    return np.fft.rfft(waves * taper(waves.shape[-1]))[..., 1:]


def squared(lines: np.ndarray) -> np.ndarray:
    return lines.real**2 + lines.imag**2


def decibels(power: np.ndarray) -> np.ndarray:
    return 10 * np.log10(power + FLOOR)


def _bridged(windows: np.ndarray, known: np.ndarray) -> np.ndarray:
    """A gap takes the last sample before it in its window, or else the window's first one."""
    places = np.where(known, np.arange(windows.shape[-1]), known.argmax(axis=-1, keepdims=True))
    latest = np.maximum.accumulate(places, axis=-1)
    return np.take_along_axis(np.where(known, windows, 0.0), latest, axis=-1)
