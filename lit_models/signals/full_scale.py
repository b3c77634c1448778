"""The scale of a WAV file's samples, on which the largest that its integers can hold is 1."""

import numpy as np

CHECKED_SAMPLES = 1 << 14  # at the start of a signal
_HEADROOM = 4  # Filtering and resampling overshoot the full scale, but by less.


def to_full_scale(samples: np.ndarray) -> np.ndarray:
    """Of the types that SciPy decodes to: it puts 24 bits at the top of 32."""
    if samples.dtype.kind not in "iu":
        return samples
    full_scale = 2 ** (8 * samples.itemsize - 1)
    zero = full_scale if samples.dtype.kind == "u" else 0  # Only 8 bits come without a sign.
    return (samples.astype(np.result_type(np.float32, samples.dtype)) - zero) / full_scale


def check_full_scale(samples: np.ndarray) -> None:
    """Refuse a converter's counts, for a model that was trained on WAV files of integers."""
    peak = np.abs(samples[np.isfinite(samples)]).max(initial=0)
    if peak > _HEADROOM:
        raise ValueError(
            f"The samples reach {peak:,.6g}, but the model was trained on WAV files, whose full "
            "scale is 1. Divide them by theirs, which is 32768 for 16 bits."
        )
