"""How good a position is, from its predictions on held-out rows."""

from collections.abc import Sequence

import numpy as np

from lit_models.tuning.problem import Problem

DIRECTIONS = {
    "brier": "minimize",
    "log_loss": "minimize",
    "accuracy": "maximize",
    "balanced_accuracy": "maximize",
    "f1_macro": "maximize",
}


class Fitness:
    """Scores the folds' predictions together, each fold counting the same.

    Pooling keeps the scores by class defined where a fold lacks a rare class.
    """

    def __init__(self, problem: Problem, scoring: str) -> None:
        if scoring not in DIRECTIONS:
            raise ValueError(f"scoring must be one of {', '.join(DIRECTIONS)}; got {scoring!r}.")
        self.scoring, self.direction = scoring, DIRECTIONS[scoring]
        self.sign = 1 if self.direction == "minimize" else -1  # turns a value into a loss
        self.n_classes = problem.n_classes
        self.y = np.concatenate([problem.y[held] for _, held in problem.folds])
        weights = np.concatenate([np.full(len(held), 1 / len(held)) for _, held in problem.folds])
        if scoring == "brier":
            # Halfway to balance: rare classes count, but their few rows do not decide alone.
            weights /= np.sqrt(np.bincount(self.y)[self.y])
        self.weights = weights / weights.sum()

    def __call__(self, probabilities: Sequence[np.ndarray]) -> float:
        """NaN if a network diverged. Rounded, so that equal counts give equal values."""
        p = np.concatenate(probabilities, dtype=np.float64)
        return round(float(self._score(p)), 10) if np.isfinite(p).all() else float("nan")

    def _score(self, p: np.ndarray) -> float:
        y, weights = self.y, self.weights
        true = p[np.arange(len(y)), y]
        if self.scoring == "brier":
            return weights @ ((p * p).sum(axis=1) - 2 * true + 1)
        if self.scoring == "log_loss":
            return -weights @ np.log(np.maximum(true, 1e-15))
        guess = p.argmax(axis=1)
        hits = np.bincount(y, weights * (guess == y), self.n_classes)
        if self.scoring == "accuracy":
            return hits.sum()
        total = np.bincount(y, weights, self.n_classes)
        if self.scoring == "f1_macro":
            total = (total + np.bincount(guess, weights, self.n_classes)) / 2
        return (hits[total > 0] / total[total > 0]).mean()
