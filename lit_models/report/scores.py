"""One model's scores on held-out rows, with 95% confidence intervals."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import betaincinv


class Estimate(NamedTuple):
    """A score between 0 and 1, and the ends of its 95% confidence interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True, eq=False, repr=False)
class Scores:
    """What `score` returns. Classes are numbered by their place in `classes`."""

    name: str
    note: str
    classes: list[str]
    accuracy: Estimate
    balanced_accuracy: Estimate
    macro_f1: Estimate
    confusion: np.ndarray  # (true class, predicted class)
    truth: np.ndarray  # (rows,)
    right: np.ndarray  # (rows,)
    groups: np.ndarray  # (rows,), numbered from 0
    proba: np.ndarray | None  # (rows, the classes that the model knows), which come first
    predict: Callable[[Any], Any] | None
    sampled: bool = False  # fitted on only some of the training rows

    def __repr__(self) -> str:
        return f"<Scores of {self.name}: accuracy {self.accuracy.value:.4f}>"

    @property
    def support(self) -> np.ndarray:
        """The test rows of each class."""
        return self.confusion.sum(axis=1)

    @property
    def precision(self) -> list[float | None]:
        """For each class; None where it was never predicted."""
        return _shares(self.confusion.diagonal(), self.confusion.sum(axis=0))

    @property
    def recall(self) -> list[float | None]:
        """For each class; None where it has no test rows."""
        return _shares(self.confusion.diagonal(), self.support)

    @property
    def imbalanced(self) -> bool:
        """Whether class sizes differ so much that accuracy alone would mislead."""
        present = self.support[self.support > 0]
        return bool(present.max() >= 2 * present.min())

    def to_dict(self) -> dict[str, Any]:
        """The scores as plain values for JSON."""
        per_class = zip(self.classes, self.precision, self.recall, self.support, strict=True)
        return {
            "name": self.name,
            "note": self.note,
            "rows": len(self.truth),
            "groups": int(self.groups.max()) + 1,
            "accuracy": self.accuracy._asdict(),
            "balanced_accuracy": self.balanced_accuracy._asdict(),
            "macro_f1": self.macro_f1._asdict(),
            "classes": [
                {"name": name, "precision": precision, "recall": recall, "support": int(support)}
                for name, precision, recall, support in per_class
            ],
            "confusion": self.confusion.tolist(),
        }


def score(
    name: str,
    y_true: ArrayLike,
    y_pred: ArrayLike,
    proba: ArrayLike | None = None,
    *,
    classes: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    note: str = "",
    predict: Callable[[Any], Any] | None = None,
) -> Scores:
    """Score one model's predictions for the test rows.

    Args:
        name: What tables and the verdict call the model.
        y_true: The true labels. They may lack some of `classes`, and hold others.
        y_pred: The predicted labels.
        proba: (rows, classes) probabilities, for ROC curves.
        classes: The model's `classes_`. By default, the sorted labels that occur.
        groups: Each row's group. Rows of one group do not count as independent evidence.
        note: How the model was set up.
        predict: From a data frame to labels. It gives the model a line in the noise figure.
    """
    true, predicted = np.ravel(y_true), np.ravel(y_pred)
    members = np.arange(len(true)) if groups is None else np.ravel(groups)
    if len(true) == 0:
        raise ValueError("There are no test rows to score.")
    for what, values in (("predictions", predicted), ("groups", members)):
        if len(values) != len(true):
            raise ValueError(f"There are {len(true)} test labels but {len(values)} {what}.")
    if pd.isna(true).any() or pd.isna(predicted).any():
        raise ValueError("Some test labels or predictions are missing.")

    known = [] if classes is None else np.ravel(classes).tolist()
    others = {*pd.unique(true).tolist(), *pd.unique(predicted).tolist()}.difference(known)
    labels = known + sorted(others, key=lambda label: (isinstance(label, str), label))
    if proba is not None:
        proba, shape = np.asarray(proba), (len(true), len(known or labels))
        if proba.shape != shape:
            raise ValueError(f"The probabilities have shape {proba.shape}, not {shape}.")

    index, k = pd.Index(labels, dtype=object), len(labels)
    truth, answer = (index.get_indexer(pd.Index(y, dtype=object)) for y in (true, predicted))
    confusion = np.bincount(truth * k + answer, minlength=k * k).reshape(k, k)
    right, group = truth == answer, pd.factorize(members, use_na_sentinel=False)[0]

    # Each score is a mean over classes of hits / size. A row's `influence` is the derivative
    # of the score by that row's weight, from which the score's variance follows.
    hits, support = confusion.diagonal(), confusion.sum(axis=1)
    accuracy, weight = right.mean(), np.full(len(truth), 1 / len(truth))
    plain = _estimate(accuracy, (right - accuracy) * weight, weight, group)

    recall, weight = hits / np.maximum(support, 1), balanced_weights(truth)
    balanced = _estimate(
        recall[support > 0].mean(), (right - recall[truth]) * weight, weight, group
    )

    size = (support + confusion.sum(axis=0)) / 2
    f1, unit = hits / np.maximum(size, 0.5), 1 / np.maximum(size, 0.5) / np.count_nonzero(size)
    influence = right * unit[truth] - ((f1 * unit)[truth] + (f1 * unit)[answer]) / 2
    macro_f1 = _estimate(f1[size > 0].mean(), influence, unit[truth], group)

    return Scores(
        name=name,
        note=note,
        classes=[str(label) for label in labels],
        accuracy=plain,
        balanced_accuracy=balanced,
        macro_f1=macro_f1,
        confusion=confusion,
        truth=truth,
        right=right,
        groups=group,
        proba=proba,
        predict=predict,
    )


def balanced_weights(truth: np.ndarray) -> np.ndarray:
    """Row weights that sum to 1 and give every class that occurs the same say."""
    support = np.bincount(truth)
    return 1 / (support[truth] * np.count_nonzero(support))


def _estimate(
    value: float, influence: np.ndarray, weight: np.ndarray, groups: np.ndarray
) -> Estimate:
    """The Clopper-Pearson interval, widened for groups and for rows of unequal weight.

    Its lower end is a quantile of the beta distribution with the score's mean and variance after
    one more miss; its upper end, after one more hit. Here that miss is a whole group, as heavy as
    those that dominate the variance. So a perfect score on a rare class or on a few groups still
    has a wide interval, which a bootstrap would not give it.
    """
    variance = np.square(np.bincount(groups, influence)).sum()
    mass = np.bincount(groups, weight)
    extra = (mass**3).sum() / (mass**2).sum()

    def lower(share: float) -> float:
        if share <= 0:
            return 0.0
        mean = share / (1 + extra)
        n = mean * (1 - mean) * (1 + extra) ** 2 / (variance + extra**2 * share * mean)
        return float(betaincinv(mean * n, (1 - mean) * n, 0.025))

    return Estimate(float(value), lower(value), 1 - lower(1 - value))


def _shares(parts: np.ndarray, wholes: np.ndarray) -> list[float | None]:
    return [float(p / w) if w else None for p, w in zip(parts, wholes, strict=True)]
