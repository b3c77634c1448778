"""What a signal itself tells: that it is one, a window for it, and its usual features."""

from collections.abc import Sequence

import numpy as np

from lit_models.signals.batch import FLOOR, Batch, squared
from lit_models.signals.families import SHORTEST, SHORTEST_FOR_SPECTRA, check_length
from lit_models.signals.windowing import Signal

_RECORDINGS, _CELLS = 8, 1 << 18  # that are looked at, and the most of each

_FEWEST_SAMPLES, _FEWEST_VALUES = 1024, 32  # a column with fewer values is a code or a setting
_SEGMENT = 128  # samples of each spectrum that is averaged
_RISE = 15  # of the averaged spectrum, which white noise does not reach by chance
_SWING, _LONGEST_LAG = -0.5, 1 / 8  # a correlation, within a share of the sample: no trend has it

_FAST_WINDOW, _FAST_SECONDS = 2048, 0.17  # several turns of a usual shaft
_SLOW_WINDOW, _SLOW_RATE = 32, 10  # samples, and the rate in Hz below which a process is slow
_LONGEST_WINDOW = 65_536
_PERIODS = 16  # of the strongest tone, so that its sidebands stand apart from it
_PER_RECORDING, _IN_ALL = 16, 300  # windows: either number is enough to learn from
_STUB = 1 / 8  # of the usual length: a shorter recording was broken off, and does not decide
_WANDERING = 0.25  # the share of a slow channel's variance that lies between its windows


def looks_like_signal(sample: np.ndarray) -> bool:
    """Whether these successive rows, (samples, channels), oscillate as a raw signal does.

    A sorted table or a slow process has a spectrum that only falls, and does not count.
    """
    if len(sample) < _FEWEST_SAMPLES:
        return False
    channels = np.asarray(sample, np.float64).reshape(len(sample), -1).T
    values = np.array([len(np.unique(channel[np.isfinite(channel)])) for channel in channels])
    if not (values >= _FEWEST_VALUES).any():
        return False
    waves = Batch(channels[None]).waves[0]
    oscillates = (_spectrum_rises(waves) | _swings(waves)) & (values >= _FEWEST_VALUES)
    return bool(oscillates[values > 1].mean() >= 0.5)


def suggest_window(signals: Sequence[Signal], rate: float | None) -> int:
    """A power of two that suits the signal, and leaves enough windows."""
    usual_length = np.quantile([len(signal) for signal in signals], 0.5, method="higher")
    signals = [signal for signal in signals if len(signal) >= _STUB * usual_length]
    heads = _heads(signals)
    oscillating = [head for head in heads if looks_like_signal(head)]
    if 2 * len(oscillating) >= len(heads):
        period = np.median([_strongest_period(head) for head in oscillating])
        usual = rate * _FAST_SECONDS if rate else _FAST_WINDOW
        wanted = max(usual, _PERIODS * period, 2 * _SEGMENT)
    elif (rate and rate < _SLOW_RATE) or _wanders(heads, 2 * _SEGMENT):
        wanted = _SLOW_WINDOW
    else:
        wanted = max(rate * _FAST_SECONDS if rate else _FAST_WINDOW, _SLOW_WINDOW)
    lengths = np.array([len(signal) for signal in signals])
    short = np.quantile(lengths, 0.1, method="lower")
    most = min(short, max(np.median(lengths) / _PER_RECORDING, lengths.sum() / _IN_ALL))
    exponent = min(np.round(np.log2(wanted)), np.floor(np.log2(max(most, 1))))
    return int(np.clip(2**exponent, SHORTEST, _LONGEST_WINDOW))


def usual_family(signals: Sequence[Signal], length: int) -> str:
    """The family for a detector, which has no labels to judge by. Each of them sees the gain."""
    check_length(length)
    heads = _heads(signals)
    if length < 2 * SHORTEST_FOR_SPECTRA or _wanders(heads, length):
        return "statistics"
    # A channel far from zero is a pressure or the like, whose fault may be a shift of its mean.
    if not any(map(_has_offset, heads)):
        return "bands"
    return "all" if any(map(looks_like_signal, heads)) else "statistics"


def _heads(signals: Sequence[Signal]) -> list[np.ndarray]:
    """The first samples of a few recordings from all over the list."""
    signals = [signal for signal in signals if len(signal)]
    if not signals:
        raise ValueError("The recordings hold no samples.")
    places = np.unique(np.linspace(0, len(signals) - 1, _RECORDINGS).astype(int))
    samples = max(_FEWEST_SAMPLES, _CELLS // signals[0][:1].shape[1])
    return [np.asarray(signals[place][:samples], np.float64) for place in places]


def _spectrum_rises(waves: np.ndarray) -> np.ndarray:
    """For each channel, whether some frequency is far stronger than a lower one."""
    count = waves.shape[1] // _SEGMENT
    segments = waves[:, : count * _SEGMENT].reshape(len(waves), count, _SEGMENT)
    batch = Batch(segments)
    varies = batch.waves.any(axis=-1, keepdims=True)
    # The median, since one wild value or one step would rule the mean.
    power = np.median(batch.power * varies * batch.scale**2, axis=1) + FLOOR
    power = (power[:, 1:] + power[:, :-1]) / 2
    return (power > _RISE * np.minimum.accumulate(power, axis=1)).any(axis=1)


def _swings(waves: np.ndarray) -> np.ndarray:
    """For each channel, whether it is the opposite of itself a while later, as a slow tone is."""
    samples = waves.shape[1]
    covariances = np.fft.irfft(squared(np.fft.rfft(waves, 2 * samples)))
    lowest = covariances[:, : int(samples * _LONGEST_LAG)].min(axis=1)
    return lowest < _SWING * covariances[:, 0]


def _strongest_period(head: np.ndarray) -> float:
    """In samples, of the usual channel that varies."""
    power = Batch(head.T[None]).power[0]
    return float(np.median(len(head) / (power[power.any(axis=1)].argmax(axis=1) + 1)))


def _has_offset(head: np.ndarray) -> bool:
    batch = Batch(head.T[None])
    spread = batch.waves.std(axis=-1, keepdims=True) * batch.scale
    return bool(((np.abs(batch.mean) > spread) & (spread > 0)).any())


def _wanders(heads: Sequence[np.ndarray], length: int) -> bool:
    """Whether half the channels drift from window to window, as a slow process does."""
    shares = []
    for head in heads:
        count = len(head) // length
        if count > 1:
            waves = Batch(head[: count * length].T[None]).waves[0]
            waves = waves[waves.any(axis=1)]
            means = waves.reshape(len(waves), count, length).mean(axis=-1)
            shares += (means.var(axis=1) / waves.var(axis=1)).tolist()
    return bool(shares) and bool(np.median(shares) >= _WANDERING)
