"""What a signal itself tells: that it is one, a window for it, and its usual features."""

from collections.abc import Sequence

import numpy as np

from lit_models.signals.families import candidates
from lit_models.signals.windowing import Signal


def looks_like_signal(sample: np.ndarray) -> bool:
    """Whether these successive rows, (samples, channels), oscillate as a raw signal does."""
    if len(sample) < 1024:
        return False
    power = np.abs(np.fft.rfft(sample - sample.mean(axis=0), axis=0))[1:] ** 2 + 1e-300
    flatness = np.exp(np.log(power).mean(axis=0)) / power.mean(axis=0)
    return bool(np.median(flatness) < 0.4)


def suggest_window(signals: Sequence[Signal], rate: float | None) -> int:
    """A number of samples that leaves the shortest recording several windows."""
    shortest = min(len(signal) for signal in signals)
    return int(np.clip(2 ** int(np.log2(max(shortest // 16, 1))), 4, 2048))


def usual_family(signals: Sequence[Signal], length: int) -> str:
    """The family for a detector, which has no labels to judge by."""
    return candidates(length)[0]
