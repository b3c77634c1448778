"""Bands of frequency: which lines of a spectrum each one holds, and its name."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

_EQUAL_BANDS = 64
_FEWEST_LINES = 2  # of an equal band, since the taper blurs a tone over so many


class Slopes(NamedTuple):
    """Each line is shared by the two bands between whose centres it lies."""

    counts: np.ndarray
    """Of the lines from each band's centre up to the next one's."""
    falling: np.ndarray
    """Each line's weight in the mean of the lower band."""
    rising: np.ndarray
    """And in that of the upper band."""


@dataclass(frozen=True)
class Bands:
    """Triangles that overlap, so that a tone which moves with the speed leaves a band gradually."""

    length: int
    """Of the window."""
    edges: tuple[int, ...]
    """A band is centred on the lines after one edge, up to and with the next."""

    @classmethod
    def equal(cls, length: int) -> "Bands":
        lines = length // 2
        count = min(_EQUAL_BANDS, max(1, lines // _FEWEST_LINES))
        return cls(length, tuple(i * lines // count for i in range(count + 1)))

    @classmethod
    def octaves(cls, length: int, per_octave: int, lines: int) -> "Bands":
        """Over the lowest `lines`. Where a band would be narrower than a line, it is one."""
        steps = range(per_octave * lines.bit_length())
        edges = {int(lines / 2 ** (step / per_octave)) for step in steps}
        return cls(length, tuple(sorted(edges | {0})))

    @cached_property
    def slopes(self) -> Slopes:
        edges = np.array(self.edges)
        centres = (edges[:-1] + edges[1:] - 1) / 2
        place = np.interp(np.arange(edges[-1]), centres, np.arange(len(centres)))
        lower = place.astype(int)
        rising = place - lower
        falling = 1 - rising
        totals = np.bincount(lower, falling) + np.bincount(lower + 1, rising)[:-1]
        upper = np.minimum(lower + 1, len(centres) - 1)
        return Slopes(np.bincount(lower), falling / totals[lower], rising / totals[upper])

    def means(self, lines: np.ndarray) -> np.ndarray:
        """(..., lines) to (..., bands)."""
        counts, falling, rising = self.slopes
        lines, starts = lines[..., : self.edges[-1]], np.cumsum(counts) - counts
        means = np.add.reduceat(lines * falling, starts, axis=-1)
        means[..., 1:] += np.add.reduceat(lines * rising, starts, axis=-1)[..., :-1]
        return means

    def names(self, rate: float | None) -> list[str]:
        # A line reaches halfway to its neighbours.
        cycles = np.minimum((np.array(self.edges) + 0.5) / self.length, 0.5)
        unit = "Hz" if rate else "cycles/sample"
        limits = [
            np.format_float_positional(limit, precision=4, fractional=False, trim="-")
            for limit in cycles * (rate or 1)
        ]
        return [f"{low}-{high} {unit}" for low, high in pairwise(limits)]
