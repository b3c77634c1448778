"""A measure of held-out predictions, by which a search compares positions."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

# From targets (rows,), outputs (rows, outputs) and row weights that sum to 1, to one number.
Measure = Callable[[np.ndarray, np.ndarray, np.ndarray], float]


class Scoring(NamedTuple):
    name: str
    direction: str  # "minimize" or "maximize", as in Optuna
    measure: Measure


def choose(
    wanted: str | Callable[..., float], known: dict[str, tuple[str, Measure]], task: str
) -> Scoring:
    if not isinstance(wanted, str) or wanted not in known:
        raise ValueError(f"For {task}, scoring must be one of {', '.join(known)}; got {wanted!r}.")
    return Scoring(wanted, *known[wanted])
