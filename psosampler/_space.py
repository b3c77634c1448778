"""Optuna's distributions as a unit cube.

A "raw" point holds Optuna's internal values (a categorical is its index), with NaN for a
parameter that the trial lacks. In the cube, log scales are linear and discrete values are cells.
"""

from __future__ import annotations

import zlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution


def _describe(distribution: Any) -> tuple[float, float, float, bool, int]:
    if isinstance(distribution, CategoricalDistribution):
        n_choices = len(distribution.choices)
        return 0, n_choices - 1, 1, False, n_choices
    return distribution.low, distribution.high, distribution.step or 0, distribution.log, 0


def _alike(distributions: dict[str, BaseDistribution]) -> list[np.ndarray]:
    """The columns of each group of two or more categoricals that have the same choices."""
    groups: dict[str, list[int]] = {}
    for column, distribution in enumerate(distributions.values()):
        if isinstance(distribution, CategoricalDistribution):
            groups.setdefault(repr(distribution.choices), []).append(column)
    return [np.array(columns) for columns in groups.values() if len(columns) > 1]


def scramble(bits: np.ndarray) -> np.ndarray:
    """SplitMix64's mixing function, on an array of unsigned 64-bit integers."""
    bits = (bits ^ bits >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> 27) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> 31


def row_hashes(flags: np.ndarray) -> np.ndarray:
    """Equal for equal rows of a boolean matrix."""
    return flags @ scramble(np.arange(1, flags.shape[1] + 1, dtype=np.uint64))


def log_uniform(ends: tuple[float, float], n: int, rng: np.random.Generator) -> np.ndarray:
    """`n` random factors between the `ends`, shape (n, 1)."""
    return ends[0] * (ends[1] / ends[0]) ** rng.random((n, 1))


class Space:
    """Columns in the order of the parameters' names. Points have shape (..., dimensions)."""

    def __init__(self, distributions: dict[str, BaseDistribution]) -> None:
        self.distributions = dict(sorted(distributions.items()))
        self.names = list(self.distributions)
        keys = [zlib.crc32(name.encode(errors="replace")) for name in self.names]
        self.keys = scramble(np.array(keys, np.uint64) + 1).astype("<u8")
        table = np.array([_describe(d) for d in self.distributions.values()], float).reshape(-1, 5)
        self.low, self.high, self.step = table.T[:3].copy()
        self.n_choices = table[:, 4].astype(int)  # Zero for a number.
        self.categorical = self.n_choices > 0
        self.alike = _alike(self.distributions)
        self.discrete = self.step > 0
        self._log = np.flatnonzero(table[:, 3])
        self._unit_step = np.where(self.discrete, self.step, 1.0)
        self.n_values = np.where(
            self.discrete,
            np.round((self.high / 2 - self.low / 2) * self.discrete * 2 / self._unit_step) + 1,
            np.inf,
        )
        ends = self._linear(np.array([self.low - self.step / 2, self.high + self.step / 2]))
        # Halves, because the width of a range can overflow.
        self._start = ends[0] / 2
        self._width = np.maximum(ends[1] / 2 - self._start, np.finfo(float).tiny)

    def __len__(self) -> int:
        return len(self.names)

    def key(self, columns: np.ndarray) -> int:
        """Stands for these parameters in a stored state."""
        return zlib.crc32(self.keys[columns].tobytes() + self.categorical[columns].tobytes())

    def _linear(self, raw: np.ndarray) -> np.ndarray:
        if self._log.size:
            raw = raw.copy()
            raw[..., self._log] = np.log(np.maximum(raw[..., self._log], 5e-324))
        return raw

    def encode(self, raw: np.ndarray) -> np.ndarray:
        """Raw points in the cube; values from beyond the present ranges fall outside it."""
        return (self._linear(raw) / 2 - self._start) / self._width

    def decode(self, unit: np.ndarray) -> np.ndarray:
        """The nearest valid raw points. The faces of the cube give the exact bounds."""
        raw = 2 * (self._start + unit.clip(0, 1) * self._width)
        if self._log.size:
            raw[..., self._log] = np.exp(raw[..., self._log])
        if self.discrete.any():
            raw = np.where(self.discrete, self.low + self._index(raw) * self.step, raw)
        raw = raw.clip(self.low, self.high)
        return np.where(unit <= 0, self.low, np.where(unit >= 1, self.high, raw))

    def snap(self, unit: np.ndarray) -> np.ndarray:
        return self.encode(self.decode(unit)) if self.discrete.any() else unit.clip(0, 1)

    def row(self, values: dict[str, float]) -> np.ndarray:
        """A point from values by name, with NaN for the names that are missing."""
        return np.array([values.get(name, np.nan) for name in self.names], float)

    def internal(self, params: Mapping[str, Any]) -> dict[str, float]:
        """Raw values for the `params` that are in this space."""
        values = {}
        for name in params.keys() & self.distributions.keys() if params else ():
            with suppress(ValueError):  # Optuna reports a bad enqueued value in its own trial.
                values[name] = self.distributions[name].to_internal_repr(params[name])
        return values

    def named(self, row: np.ndarray) -> dict[str, float]:
        return dict(zip(self.names, row.tolist(), strict=True))

    def cells(self, raw: np.ndarray) -> np.ndarray:
        """Raw points with each discrete value as its index, so that 0.1 * 3 equals 0.3."""
        if not self.discrete.any():
            return raw
        return np.where(self.discrete, self._index(raw), raw)

    def _index(self, raw: np.ndarray) -> np.ndarray:
        return np.rint((raw - self.low * self.discrete) / self._unit_step)

    def uniform(self, n: int, *key: int) -> np.ndarray:
        """`n` random points, in which a parameter is the same whichever others are known yet."""
        draws = np.random.SeedSequence(key).generate_state(n, np.uint64)
        return (scramble(draws[:, None] ^ self.keys) >> 11) / 2.0**53
