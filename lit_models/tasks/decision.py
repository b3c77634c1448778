"""From a row's probabilities to the class that is named."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Decision:
    """The class with the least expected cost. By default that is the most probable one."""

    class_weight: tuple[float, ...] | None = None  # of an error on a row of each class
    healthy: int | None = None  # the healthy class's position, where it is known
    miss_cost: float = 1.0  # of calling a fault healthy, in false alarms

    def costs(self, classes: int) -> np.ndarray | None:
        """(true class, named class), or None where all errors cost the same."""
        if self.class_weight is None and self.miss_cost == 1:
            return None
        costs = 1 - np.eye(classes)
        if self.healthy is not None:
            costs[:, self.healthy] *= self.miss_cost
        if self.class_weight is not None:
            costs *= np.array(self.class_weight)[:, None]
        return costs

    def choose(self, probabilities: np.ndarray) -> np.ndarray:
        """Each row's position among the classes."""
        costs = self.costs(probabilities.shape[1])
        if costs is None:
            return probabilities.argmax(axis=1)
        return (probabilities @ costs).argmin(axis=1)

    def check(self, classes: int) -> None:
        """Raise a ValueError if it cannot be for so many classes."""
        if self.healthy is not None and not 0 <= self.healthy < classes:
            raise ValueError("the healthy class is none of the classes")
        if self.class_weight is not None and len(self.class_weight) != classes:
            raise ValueError("the decision does not have one weight for each class")
