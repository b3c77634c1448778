"""How good a position is, from its predictions on held-out rows."""

from collections.abc import Sequence

import numpy as np

from lit_models.tasks.scoring import Measure, Scoring
from lit_models.tuning.problem import Problem

_DIGITS = 10  # so that equal counts give equal values, whatever the order of their sum


class Fitness:
    """Scores the folds' predictions together, each fold counting the same but for the
    rows' own weights.

    Pooling keeps the scores by class defined where a fold lacks a rare class.
    """

    def __init__(self, problem: Problem, name: str, scoring: Scoring | None = None) -> None:
        """Without `scoring`, `name` is one of the task's own."""
        self.scoring = name
        self.direction, self.measure = scoring or problem.task.scorings()[name]
        self.sign = 1 if self.direction == "minimize" else -1  # turns a value into a loss
        default = problem.task.default_scoring
        self._default = None if name == default else problem.task.scorings()[default].measure
        self.y = problem.y[problem.held_out]
        weights = np.concatenate([np.full(len(held), 1 / len(held)) for _, held in problem.folds])
        if problem.weights is not None:
            weights *= problem.weights[problem.held_out]
        self.weights = weights / weights.sum()

    def __call__(self, predictions: Sequence[np.ndarray]) -> float:
        """NaN if a network diverged."""
        return self._measured(self.measure, predictions)

    def tie_break(self, predictions: Sequence[np.ndarray]) -> float | None:
        """The task's default loss, which parts positions that get equally many rows right.

        None if that loss is the fitness itself.
        """
        return None if self._default is None else self._measured(self._default, predictions)

    def _measured(self, measure: Measure, predictions: Sequence[np.ndarray]) -> float:
        outputs = np.concatenate(predictions, dtype=np.float64)
        if not np.isfinite(outputs).all():
            return float("nan")
        return float(f"{measure(self.y, outputs, self.weights):.{_DIGITS}g}")
