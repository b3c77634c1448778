"""The task of naming each row's class."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from lit_models.tasks.decision import Decision
from lit_models.tasks.losses import CrossEntropy, Loss
from lit_models.tasks.scoring import Scoring

_LEAST_PROBABILITY = 1e-15  # keeps the log loss finite


@dataclass(frozen=True, eq=False)
class Classes:
    """Targets are positions in `classes`, and outputs are probabilities."""

    classes: np.ndarray
    decision: Decision = Decision()

    name: ClassVar[str] = "classes"
    loss: ClassVar[Loss] = CrossEntropy
    default_scoring: ClassVar[str] = "brier"

    @classmethod
    def fit(cls, y: np.ndarray, weights: np.ndarray | None = None) -> tuple[Classes, np.ndarray]:
        """The task, and the targets of the labels `y`."""
        if y.dtype == object:
            typed = pd.Series(y).infer_objects()
            y = typed.to_numpy() if typed.dtype.kind in "biuf" else y
            if y.dtype == object and not all(isinstance(c, str) for c in pd.unique(y)):
                raise ValueError("Unknown label type: labels must be all numbers or all text.")
        codes, classes = pd.factorize(y, sort=True)
        if len(classes) < 2:
            raise ValueError(f"Training needs two classes, but y has one class: {classes[0]}.")
        return cls(np.asarray(classes, dtype=y.dtype)), codes

    @property
    def outputs(self) -> int:
        return len(self.classes)

    @staticmethod
    def strata(y: np.ndarray) -> np.ndarray:
        """A number for each row, such that a split should hold its share of each number."""
        return pd.factorize(y)[0]

    @staticmethod
    def output(raw: np.ndarray) -> np.ndarray:
        """From a network's last layer to what an ensemble averages."""
        odds = np.exp(raw - raw.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def predictions(self, outputs: np.ndarray) -> np.ndarray:
        return self.classes[self.decision.choose(outputs)]

    @staticmethod
    def score(y: Any, predictions: np.ndarray) -> float:
        """Accuracy, as scikit-learn's classifiers give it."""
        return float(np.mean(predictions == np.asarray(y).ravel()))

    @staticmethod
    def scorings() -> dict[str, Scoring]:
        return {
            "brier": Scoring("minimize", _brier),
            "log_loss": Scoring("minimize", _log_loss),
            "accuracy": Scoring("maximize", _accuracy),
            "balanced_accuracy": Scoring("maximize", _balanced_accuracy),
            "f1_macro": Scoring("maximize", _f1_macro),
            "roc_auc": Scoring("maximize", _roc_auc),
            "average_precision": Scoring("maximize", _average_precision),
        }

    def labels(self, targets: np.ndarray) -> np.ndarray:
        return self.classes[targets]


def _brier(y: np.ndarray, p: np.ndarray, weights: np.ndarray) -> float:
    # Halfway to balance: rare classes count, but their few rows do not decide alone.
    weights = weights / np.sqrt(np.bincount(y)[y])
    return weights @ ((p * p).sum(axis=1) - 2 * p[np.arange(len(y)), y] + 1) / weights.sum()


def _log_loss(y: np.ndarray, p: np.ndarray, weights: np.ndarray) -> float:
    return -weights @ np.log(np.maximum(p[np.arange(len(y)), y], _LEAST_PROBABILITY))


def _accuracy(y: np.ndarray, p: np.ndarray, weights: np.ndarray) -> float:
    return weights @ (p.argmax(axis=1) == y)


def _balanced_accuracy(y: np.ndarray, p: np.ndarray, weights: np.ndarray) -> float:
    hits, true, _ = _tallies(y, p, weights)
    return (hits[true > 0] / true[true > 0]).mean()


def _f1_macro(y: np.ndarray, p: np.ndarray, weights: np.ndarray) -> float:
    hits, true, predicted = _tallies(y, p, weights)
    size = (true + predicted) / 2
    return (hits[size > 0] / size[size > 0]).mean()


def _tallies(y: np.ndarray, p: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each class, the weight of its hits, of its rows, and of the rows predicted as it."""
    guess, classes = p.argmax(axis=1), p.shape[1]
    hits = np.bincount(y, weights * (guess == y), classes)
    return hits, np.bincount(y, weights, classes), np.bincount(guess, weights, classes)


def _roc_auc(y: np.ndarray, p: np.ndarray, weights: np.ndarray) -> float:
    from sklearn.metrics import roc_auc_score  # predicting needs no scikit-learn

    classes = _held_out_classes(y)
    return float(np.mean([roc_auc_score(y == c, p[:, c], sample_weight=weights) for c in classes]))


def _average_precision(y: np.ndarray, p: np.ndarray, weights: np.ndarray) -> float:
    from sklearn.metrics import average_precision_score as precision

    classes = _held_out_classes(y)
    if len(classes) == 2:
        # The rarer class is the one to be found, however the two are spelled.
        classes = classes[1:] if weights @ (y == classes[1]) <= 0.5 else classes[:1]
    return float(np.mean([precision(y == c, p[:, c], sample_weight=weights) for c in classes]))


def _held_out_classes(y: np.ndarray) -> np.ndarray:
    classes = np.unique(y)
    if len(classes) < 2:
        raise ValueError("This scoring ranks one class against others, but one alone is held out.")
    return classes
