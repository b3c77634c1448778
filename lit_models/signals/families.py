"""The families of features. A stored model names its family, so none may change: add another."""

from dataclasses import dataclass

import numpy as np

from lit_models.signals.batch import Batch
from lit_models.signals.measures import Impacts, Measure, OwnSpread, Phases, Spectrum, Statistics

SHORTEST = 4  # samples of a window
SHORTEST_FOR_SPECTRA = 32  # a shorter window has hardly more bands than statistics
_SHORTEST_FOR_OCTAVES = 256  # in a shorter one, the equal bands are as fine


@dataclass(frozen=True)
class Family:
    about: str
    """What the features are, for a report."""
    measures: tuple[Measure, ...]
    shortest: int = SHORTEST_FOR_SPECTRA
    """The window from which a search tries it."""

    def __call__(self, windows: np.ndarray) -> np.ndarray:
        """(windows, channels, length) to (windows, features). A channel of gaps gives gaps."""
        batch = Batch(windows)
        parts = []
        for measure in self.measures:
            features = measure(batch)
            # A measure between neighbours has nothing for the first channel.
            is_empty = batch.is_empty[:, windows.shape[1] - features.shape[1] :]
            parts.append(np.where(is_empty, np.nan, features).reshape(len(windows), -1))
        return np.hstack(parts)


# The most robust first, since the first wins a tie: the less that a family sees of the gain, the
# speed and the sensors' mounting, the less a change of them can mislead it.
FAMILIES = {
    "shape": Family(
        "the shape of the spectrum beneath its tones, whatever the gain",
        (Spectrum(relative=True, background=True),),
    ),
    "tones": Family(
        "the power in equal bands of frequency, whatever the gain", (Spectrum(relative=True),)
    ),
    "bands": Family("the power in equal bands of frequency", (Spectrum(),)),
    "impacts": Family(
        "the spectrum, kurtosis and envelope spectrum, whatever the gain",
        (Spectrum(relative=True), Impacts()),
    ),
    "octaves": Family(
        "the power in bands of 1/24 octave, which are fine at low frequencies",
        (Spectrum(per_octave=24),),
        _SHORTEST_FOR_OCTAVES,
    ),
    "statistics": Family(
        "each channel's mean, trend, spread and roughness", (Statistics(), OwnSpread()), SHORTEST
    ),
    "all": Family(
        "the spectrum, impacts, phases between channels and statistics",
        (Spectrum(relative=True), Impacts(), Phases(), Statistics(), OwnSpread()),
    ),
}


def candidates(length: int) -> list[str]:
    """The families that suit windows of this length, the most robust first."""
    check_length(length)
    return [name for name, family in FAMILIES.items() if length >= family.shortest]


def check_length(length: int) -> None:
    if length < SHORTEST:
        raise ValueError(
            f"A window cannot have a length of {length}: it needs at least {SHORTEST} samples."
        )
