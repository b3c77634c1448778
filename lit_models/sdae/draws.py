"""Random numbers that depend on a seed and a place, not on the pack that asks for them.

Drawing afresh would cost more than a small network's step, so each draw is a window on one pool.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from lit_models.sdae.steps import Step, window

_WINDOWS = 65_521  # a prime, so that the stride below visits every window
_STRIDE = 40_503
_LARGEST_KEPT = 1 << 18  # numbers. A larger pool costs little beside the training that needs it


def _pool(seed: int, normal: bool, size: int) -> np.ndarray:
    # A longer pool begins with the shorter one, so padding changes no member's numbers.
    rng = np.random.default_rng([seed, normal])
    return rng.standard_normal(size, np.float32) if normal else rng.random(size, np.float32)


_kept_pool = lru_cache(maxsize=16)(_pool)


def _covering(seed: int, normal: bool, count: int) -> np.ndarray:
    size = 1 << (_WINDOWS + count).bit_length()
    return (_kept_pool if size <= _LARGEST_KEPT else _pool)(seed, normal, size)


@lru_cache(maxsize=256)
def _starts(seed: int, key: int, count: int) -> np.ndarray:
    return np.random.default_rng([seed, key]).integers(_WINDOWS, size=count)


@lru_cache(maxsize=256)
def _windows(width: int) -> np.ndarray:
    return sliding_window_view(_covering(0, False, width), width)


def glorot(seed: int, key: int, units: int, inputs: int) -> np.ndarray:
    """Glorot-uniform (units, inputs). A wider layer starts from a narrower one's numbers."""
    uniform = _windows(inputs)[_starts(seed, key, 1 << int(units).bit_length())[:units]]
    return (2 * uniform - 1) * (6 / (units + inputs)) ** 0.5


class Noise:
    """Uniform or normal numbers for each step of one use in one stage.

    `then` maps the whole pool once, and may give each member a row of its own.
    """

    def __init__(
        self,
        seed: int,
        key: int,
        *,
        normal: bool = False,
        then: Callable[[Tensor], Tensor] = lambda pool: pool,
    ) -> None:
        self.seed, self.normal, self.then = seed, normal, then
        self.start = int(np.random.default_rng([seed, key]).integers(_WINDOWS))
        self.pool = torch.empty(0)
        self.capacity = 0

    def __call__(self, step: Step, like: Tensor) -> Tensor:
        """Numbers for `like`, which is (members, units, rows)."""
        _, units, rows = like.shape
        if units * rows > self.capacity:
            self.capacity = units * rows
            pool = _covering(self.seed, self.normal, self.capacity)[: _WINDOWS + self.capacity]
            self.pool = self.then(torch.from_numpy(pool).to(like)[None])
        return window(self.pool, (self.start + step * _STRIDE) % _WINDOWS, units, rows)
