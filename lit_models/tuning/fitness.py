"""How good a position is, from its predictions on held-out rows."""

import math
from collections.abc import Sequence

import numpy as np

from lit_models.tasks.scoring import Measure, Scoring
from lit_models.tuning.problem import Problem

_DIGITS = 10  # so that equal counts give equal values, whatever the order of their sum
_TINY = 1e-30  # keeps a logarithm and a quotient finite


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
        # The default score is continuous, and so is every score of a quantity.
        self._may_tie = problem.n_classes is not None and name != problem.task.default_scoring
        self.y = problem.y[problem.held_out]
        weights = np.concatenate([np.full(len(held), 1 / len(held)) for _, held in problem.folds])
        if problem.weights is not None:
            weights *= problem.weights[problem.held_out]
        self.weights = weights / weights.sum()

    def __call__(self, predictions: Sequence[np.ndarray]) -> float:
        """NaN if a network diverged."""
        return self._measured(self.measure, predictions)

    def tie_break(self, predictions: Sequence[np.ndarray]) -> float | None:
        """A loss that parts positions that get equally many rows right; None if none is needed."""
        return self._measured(margin_loss, predictions) if self._may_tie else None

    def _measured(self, measure: Measure, predictions: Sequence[np.ndarray]) -> float:
        outputs = np.concatenate(predictions, dtype=np.float64)
        if not np.isfinite(outputs).all():
            return float("nan")
        return float(f"{measure(self.y, outputs, self.weights):.{_DIGITS}g}")


def margin_loss(y: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> float:
    """The hinge loss of the rows' margins, in units of their mean size.

    A margin is the true class's logit less the best other one. Longer training inflates them all,
    which lowers the log loss and the Brier score but moves no boundary. It leaves this loss alone.
    """
    logits, rows = np.log(np.maximum(probabilities, _TINY)), np.arange(len(y))
    true = logits[rows, y]
    logits[rows, y] = -np.inf
    margins = true - logits.max(axis=1)
    unit = max(weights @ np.abs(margins), _TINY)
    return float(weights @ np.maximum(1 - margins / unit, 0))


def accuracy_step(problem: Problem) -> float:
    """Two mean accuracies over the folds are equal, or at least this far apart.

    With unequal folds that is less than a row, and with weighted rows it may be nothing.
    """
    if problem.weights is not None:
        return 0.0
    sizes = [len(held) for _, held in problem.folds]
    return 1 / (len(sizes) * math.lcm(*sizes))


def tie_handicap(step: float, margin_loss: float, weight: float) -> float:
    """Orders positions of equal accuracy by their margin loss times a `weight`, such as their size.

    It stays under half of the accuracy's `step`, so it never reverses two unequal accuracies.
    """
    cost = margin_loss * weight
    return step / 2 * cost / (1 + cost)
