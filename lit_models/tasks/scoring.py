"""The measures of held-out predictions by which a search compares positions."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

# From targets (rows,), outputs (rows, outputs) and row weights that sum to 1, to one number.
Measure = Callable[[np.ndarray, np.ndarray, np.ndarray], float]


class Scoring(NamedTuple):
    direction: str  # "minimize" or "maximize", as in Optuna
    measure: Measure
