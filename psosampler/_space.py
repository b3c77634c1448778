"""Optuna's distributions as a unit cube.

A "raw" point holds Optuna's internal values (a categorical is its index), with NaN for a
parameter that the trial lacks. In the cube, log scales are linear and discrete values are cells.
"""

from __future__ import annotations

import zlib
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution


def _describe(distribution: Any) -> tuple[float, float, float, bool, int]:
    if isinstance(distribution, CategoricalDistribution):
        n_choices = len(distribution.choices)
        return 0, n_choices - 1, 1, False, n_choices
    return distribution.low, distribution.high, distribution.step or 0, distribution.log, 0


class Space:
    """Columns in the order of the parameters' names. Points have shape (..., dimensions)."""

    def __init__(self, distributions: dict[str, BaseDistribution]) -> None:
        self.distributions = dict(sorted(distributions.items()))
        self.names = list(self.distributions)
        table = np.array([_describe(d) for d in self.distributions.values()], float).reshape(-1, 5)
        self.low, self.high, self.step = table.T[:3].copy()
        self.n_choices = table[:, 4].astype(int)  # Zero for a number.
        self.categorical = self.n_choices > 0
        self.discrete = self.step > 0
        self._log = np.flatnonzero(table[:, 3])
        self._unit_step = np.where(self.discrete, self.step, 1.0)
        self.n_values = np.where(
            self.discrete,
            np.round(self.high / self._unit_step - self.low / self._unit_step) + 1,
            np.inf,
        )
        ends = self._linear(np.array([self.low - self.step / 2, self.high + self.step / 2]))
        # Halves, because the width of a range can overflow.
        self._start = ends[0] / 2
        self._width = np.maximum(ends[1] / 2 - self._start, np.finfo(float).tiny)

    def __len__(self) -> int:
        return len(self.names)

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
            cells = np.rint((raw - self.low) / self._unit_step)
            raw = np.where(self.discrete, self.low + cells * self._unit_step, raw)
        raw = raw.clip(self.low, self.high)
        return np.where(unit <= 0, self.low, np.where(unit >= 1, self.high, raw))

    def snap(self, unit: np.ndarray) -> np.ndarray:
        return self.encode(self.decode(unit)) if self.discrete.any() else unit.clip(0, 1)

    def row(self, values: dict[str, float]) -> np.ndarray:
        """A point from values by name, with NaN for the names that are missing."""
        return np.array([values.get(name, np.nan) for name in self.names], float)

    def named(self, row: np.ndarray) -> dict[str, float]:
        return dict(zip(self.names, row.tolist(), strict=True))

    def generator(self, column: int, *key: int) -> np.random.Generator:
        """Random numbers for one parameter, the same whichever others are known yet."""
        name = zlib.crc32(self.names[column].encode(errors="replace"))
        return np.random.default_rng([*key, name, 1])
