"""Bands of frequency: which lines of a spectrum each one holds, and its name."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

_EQUAL_BANDS = 64
_FEWEST_LINES = 2  # of an equal band, since the taper blurs a tone over so many


@dataclass(frozen=True)
class Bands:
    length: int
    """Of the window."""
    edges: tuple[int, ...]
    """A band holds the lines after one edge, up to and with the next."""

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

    @property
    def widths(self) -> np.ndarray:
        return np.diff(self.edges)

    def means(self, lines: np.ndarray) -> np.ndarray:
        """(..., lines) to (..., bands)."""
        sums = np.add.reduceat(lines[..., : self.edges[-1]], self.edges[:-1], axis=-1)
        return sums / self.widths

    def names(self, rate: float | None) -> list[str]:
        # A line reaches halfway to its neighbours.
        cycles = np.minimum((np.array(self.edges) + 0.5) / self.length, 0.5)
        unit = "Hz" if rate else "cycles/sample"
        limits = [
            np.format_float_positional(limit, precision=4, fractional=False, trim="-")
            for limit in cycles * (rate or 1)
        ]
        return [f"{low}-{high} {unit}" for low, high in pairwise(limits)]
