"""The task of telling healthy rows from all others, learned from healthy rows alone."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np


@dataclass(frozen=True)
class Healthy:
    """It has no target, and its output is the novelty."""

    name: ClassVar[str] = "healthy"

    @staticmethod
    def predictions(novelty: np.ndarray) -> np.ndarray:
        """As scikit-learn's outlier detectors give them: 1 is healthy, and -1 is not."""
        return np.where(novelty > 1, -1, 1)
