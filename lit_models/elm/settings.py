"""What defines an ML-ELM and its swarms, and the widths that suit a table."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from lit_models.utils.arguments import whole


class LayerSettings(NamedTuple):
    units: int
    ridge: float  # of the autoencoder: 1 / C
    gain: float


@dataclass(frozen=True, kw_only=True)
class Settings:
    """`lit_models.MLELM` describes the fields."""

    hidden_sizes: Any
    C: float | None = None
    autoencoder_C: Any = 1.0
    gain: Any = None
    autoencoders: bool = True
    orthogonal: bool = True
    autoencoder_rows: int | None = 20_000
    seed: int = 0

    def __post_init__(self) -> None:
        self.layers()
        if self.C is not None:
            _check_positive("C", self.C)
        if self.autoencoder_rows is not None:
            whole("autoencoder_rows", self.autoencoder_rows, 2)

    def layers(self) -> list[LayerSettings]:
        sizes = np.ravel(self.hidden_sizes).tolist()
        if not sizes or not all(isinstance(n, int) and n > 0 for n in sizes):
            raise ValueError(
                f"hidden_sizes must be positive whole numbers, got {self.hidden_sizes!r}."
            )
        gain = [0.5] * (len(sizes) - 1) + [1.0] if self.gain is None else self.gain
        ridges = [1 / C for C in _each("autoencoder_C", self.autoencoder_C, len(sizes))]
        return list(map(LayerSettings, sizes, ridges, _each("gain", gain, len(sizes))))


@dataclass(frozen=True, kw_only=True)
class SwarmSettings:
    """`lit_models.PSOMLELMClassifier` describes the fields."""

    n_particles: int = 20
    n_iterations: int = 10
    final_iterations: int = 10
    cv: int = 5
    tolerance: float = 0.002
    velocity_limit: float = 0.5
    target: float = 1.0
    search: str = "swarm"
    swarm_rows: int | None = 5000
    swarm_width: int | None = None

    def __post_init__(self) -> None:
        least = {"n_particles": 1, "n_iterations": 1, "final_iterations": 0, "cv": 2}
        least |= {k: 2 for k in ("swarm_rows", "swarm_width") if getattr(self, k) is not None}
        for name, bound in least.items():
            whole(name, getattr(self, name), bound)
        _check_positive("velocity_limit", self.velocity_limit)
        for name in ("tolerance", "target"):
            value = getattr(self, name)
            if not (isinstance(value, Real) and 0 <= float(value) <= 1):
                raise ValueError(f"{name} is an accuracy between 0 and 1, got {value!r}.")
        if self.search not in ("swarm", "random"):
            raise ValueError(f"search must be 'swarm' or 'random', got {self.search!r}.")


def default_sizes(rows: int, inputs: int, widest: int = 2000) -> tuple[int, int]:
    """A first layer that loses little of the input, and a top layer as wide as time allows."""
    top = min(widest, max(1000, rows), max(500, 100 * round(math.sqrt(1e12 / rows) / 100)))
    first = min(max(64, 2 * inputs), top // 2)
    return first + (first == inputs), top  # a layer as wide as its input would be linear


def _each(name: str, value: Any, depth: int) -> list[float]:
    values = [value] * depth if np.ndim(value) == 0 else list(value)
    if len(values) != depth:
        raise ValueError(f"{name} must be one number, or one for each of the {depth} layers.")
    for entry in values:
        _check_positive(name, entry)
    return [float(entry) for entry in values]


def _check_positive(name: str, value: Any) -> None:
    if not (isinstance(value, Real) and 1e-30 <= float(value) <= 1e30):
        raise ValueError(f"{name} must be a positive number (1e-30 to 1e30), got {value!r}.")
