"""One classifier's scores on held-out rows, with 95% confidence intervals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lit_models.report.measures import (
    BaseScores,
    Doubt,
    Estimate,
    Measure,
    estimate_share,
    group_codes,
    share_of,
)
from lit_models.report.text import number, percent
from lit_models.tasks.decision import Decision


def interval(estimate: Estimate) -> str:
    """The interval of a share, such as "90.1-99.9"."""
    return f"{percent(estimate.low)[:-1]}-{percent(estimate.high)[:-1]}"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Scores(BaseScores):
    """What `score` returns. `truth` numbers the classes by their place in `classes`."""

    classes: list[str]
    accuracy: Estimate
    balanced_accuracy: Estimate
    macro_f1: Estimate
    confusion: np.ndarray  # (true class, predicted class)
    right: np.ndarray  # (rows,)
    proba: np.ndarray | None  # (rows, the classes that the model knows), which come first
    decision: Decision = Decision()  # by which `proba` gave the predictions

    TASK = "classes"
    MEASURES: ClassVar[dict[str, Measure]] = {
        "accuracy": Measure(
            "Accuracy", "accuracy", "The share of test rows that it got right.", percent, interval
        ),
        "balanced_accuracy": Measure(
            "Balanced accuracy",
            "balanced accuracy",
            "The same, with every class counting equally, however rare.",
            percent,
            interval,
        ),
        "macro_f1": Measure(
            "Macro F1",
            "macro F1",
            "Counts false alarms as well as misses, for every class equally.",
            percent,
            interval,
        ),
    }
    ROW_MEASURES = ("accuracy", "balanced_accuracy")
    SECOND_VIEW = "Counting every class equally"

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
    def healthy(self) -> str | None:
        """The class that was taken as healthy."""
        return None if self.decision.healthy is None else self.classes[self.decision.healthy]

    @property
    def imbalanced(self) -> bool:
        """Whether class sizes differ so much that accuracy alone would mislead."""
        present = self.support[self.support > 0]
        return bool(present.max() >= 2 * present.min())

    @property
    def labels(self) -> np.ndarray:
        return np.array(self.classes, dtype=object)[self.truth]

    @property
    def strata(self) -> np.ndarray:
        return self.truth

    @property
    def tested(self) -> tuple[str, ...]:
        return self.ROW_MEASURES if self.imbalanced else ("accuracy",)

    @property
    def probed(self) -> str:
        return "balanced_accuracy" if self.imbalanced else "accuracy"

    @property
    def expected(self) -> list[float | None]:
        """For each class, the sum of its probabilities, which estimates its test rows."""
        sums = [] if self.proba is None else self.proba.sum(axis=0).tolist()
        return sums + [None] * (len(self.classes) - len(sums))

    def merits(self, measure: str, rows: np.ndarray, predictions: ArrayLike) -> np.ndarray:
        """1 for a hit, and 0 for a miss."""
        true = np.array(self.classes, dtype=object)[self.truth[rows]]
        return (_names(predictions) == true).astype(float)

    def weights(self, measure: str, rows: np.ndarray) -> np.ndarray:
        truth = self.truth[rows]
        if measure == "balanced_accuracy":
            return balanced_weights(truth)
        # A sample may hold more than its share of a rare class.
        return self.support[truth] / np.bincount(truth)[truth] / len(self.truth)

    def from_merit(self, measure: str, merit: Any) -> Any:
        return merit

    def doubt(self, name: str) -> Doubt | None:
        present = np.count_nonzero(self.support)
        ours, guess = percent(self.accuracy.value), self.support.max() / len(self.truth)
        if present == 1:
            return Doubt(
                "The test rows hold only one class, so these scores say nothing of the rest."
            )
        if self.balanced_accuracy.high < 1 / present:
            return Doubt(
                f"{name} is clearly worse than guessing: it scores {ours}. The test rows follow "
                "another rule than the training rows. Has the process changed?",
                final=True,
            )
        if self.accuracy.low <= guess and self.balanced_accuracy.low <= 1 / present:
            return Doubt(
                f"{name} is not clearly better than guessing: it scores {ours}, and always "
                f"answering the commonest class scores {percent(guess)}."
            )
        return None

    def to_dict(self) -> dict[str, Any]:
        per_class = zip(self.classes, self.precision, self.recall, self.support, strict=True)
        return {
            **super().to_dict(),
            "classes": [
                {"name": name, "precision": precision, "recall": recall, "support": int(support)}
                for name, precision, recall, support in per_class
            ],
            "confusion": self.confusion.tolist(),
            **({} if self.healthy is None else {"healthy": self.healthy}),
        }


class Errors(NamedTuple):
    """A decision's wrong test rows, and their cost in false alarms."""

    missed: int  # faults that were called healthy
    false_alarms: int
    wrong_faults: int  # faults that were taken for another
    cost: float


def _cost(value: float) -> str:
    return number(value, 3)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CostScores(Scores):
    """The scores of a decision with a miss cost. It gives up accuracy on purpose, so models are
    compared by their cost."""

    cost: Estimate  # of a row

    MEASURES: ClassVar[dict[str, Measure]] = {
        "cost": Measure(
            "Cost per row",
            "cost per row",
            "A missed fault counts as the miss cost, and any other mistake as 1. Lower is better.",
            _cost,
            lambda estimate: f"{_cost(estimate.low)}-{_cost(estimate.high)}",
            higher_is_better=False,
        ),
        "accuracy": Scores.MEASURES["accuracy"],
        "balanced_accuracy": Scores.MEASURES["balanced_accuracy"],
    }
    ROW_MEASURES = ("cost", "balanced_accuracy")

    @property
    def tested(self) -> tuple[str, ...]:
        return ("cost",)

    @property
    def errors(self) -> Errors:
        return self._errors(self.confusion)

    @property
    def default_errors(self) -> Errors | None:
        """Those of the same model without a miss cost, if its probabilities are known."""
        if self.proba is None:
            return None
        answer = replace(self.decision, miss_cost=1.0).choose(self.proba)
        return self._errors(_confusion(self.truth, answer, len(self.classes)))

    def merits(self, measure: str, rows: np.ndarray, predictions: ArrayLike) -> np.ndarray:
        hits = super().merits(measure, rows, predictions)
        if measure != "cost":
            return hits
        called_healthy = _names(predictions) == self.healthy
        return (hits - 1) * np.where(called_healthy, self.decision.miss_cost, 1)

    def from_merit(self, measure: str, merit: Any) -> Any:
        return -merit if measure == "cost" else merit

    def to_dict(self) -> dict[str, Any]:
        default = self.default_errors
        return {
            **super().to_dict(),
            "macro_f1": self.macro_f1.to_dict(),
            "miss_cost": self.decision.miss_cost,
            "errors": self.errors._asdict(),
            "default_errors": None if default is None else default._asdict(),
        }

    def _errors(self, confusion: np.ndarray) -> Errors:
        wrong, healthy = confusion - np.diag(confusion.diagonal()), self.decision.healthy
        missed, alarms, total = (int(x.sum()) for x in (wrong[:, healthy], wrong[healthy], wrong))
        cost = self.decision.miss_cost * missed + total - missed
        return Errors(missed, alarms, total - missed - alarms, cost)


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
    decision: Decision | None = None,
    f1_of_tested: bool = False,
) -> Scores:
    """Score one model's predictions for the test rows.

    Args:
        name: What tables and the verdict call the model.
        y_true: The true labels. They may lack some of `classes`, and hold others.
        y_pred: The predicted labels.
        proba: (rows, classes) probabilities, for the curves.
        classes: The model's `classes_`. By default, the sorted labels that occur.
        groups: Each row's group. Rows of one group do not count as independent evidence.
        note: How the model was set up.
        predict: From a data frame to labels. It gives the model a line in the noise figure.
        decision: A model's `task.decision`, which names the healthy one of `classes`. With a miss
            cost, the scores hold the cost too, and models are compared by it.
        f1_of_tested: Whether macro F1 is over the classes of `y_true` alone, which are the same
            for every model. By default any other class that is predicted counts too, as a 0.
    """
    true, predicted = np.ravel(y_true), np.ravel(y_pred)
    group = group_codes(groups, len(true), len(predicted))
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
    confusion = _confusion(truth, answer, k)
    right = truth == answer

    # Each score is a mean over classes of hits / size. A row's `influence` is the derivative
    # of the score by that row's weight, from which the score's variance follows.
    hits, support = confusion.diagonal(), confusion.sum(axis=1)
    recall, weight = hits / np.maximum(support, 1), balanced_weights(truth)
    balanced = estimate_share(
        recall[support > 0].mean(), (right - recall[truth]) * weight, weight, group
    )

    size = (support + confusion.sum(axis=0)) / 2
    averaged = (support if f1_of_tested else size) > 0
    f1, unit = hits / np.maximum(size, 0.5), 1 / np.maximum(size, 0.5) / averaged.sum()
    influence = right * unit[truth] - ((f1 * unit)[truth] + (f1 * unit)[answer]) / 2
    macro_f1 = estimate_share(f1[averaged].mean(), influence, unit[truth], group)

    decision = decision or Decision()
    scores = Scores(
        name=name,
        note=note,
        classes=[str(label) for label in labels],
        accuracy=share_of(right, group),
        balanced_accuracy=balanced,
        macro_f1=macro_f1,
        confusion=confusion,
        truth=truth,
        predictions=predicted,
        right=right,
        groups=group,
        proba=proba,
        predict=predict,
        decision=decision,
    )
    if decision.miss_cost == 1:
        return scores
    # As a share of the dearest mistake, a cost has the interval of any other share.
    dearest = max(decision.miss_cost, 1.0)
    costs = ~right * np.where(answer == decision.healthy, decision.miss_cost, 1)
    cost = Estimate(*(dearest * end for end in share_of(costs / dearest, group)))
    return CostScores(**vars(scores), cost=cost)


def per_class(scores: Sequence[Scores]) -> list[list[tuple[float | None, float | None]]]:
    """For each of the first model's classes, every model's precision and recall."""
    by_name = [
        dict(zip(s.classes, zip(s.precision, s.recall, strict=True), strict=True)) for s in scores
    ]
    return [[model.get(name, (None, None)) for model in by_name] for name in scores[0].classes]


def balanced_weights(truth: np.ndarray) -> np.ndarray:
    """Row weights that sum to 1 and give every class that occurs the same say."""
    support = np.bincount(truth)
    return 1 / (support[truth] * np.count_nonzero(support))


def _confusion(truth: np.ndarray, answer: np.ndarray, classes: int) -> np.ndarray:
    return np.bincount(truth * classes + answer, minlength=classes**2).reshape(classes, classes)


def _names(predictions: ArrayLike) -> np.ndarray:
    codes, answers = pd.factorize(np.ravel(predictions), use_na_sentinel=False)
    return np.array([str(answer) for answer in answers.tolist()], dtype=object)[codes]


def _shares(parts: np.ndarray, wholes: np.ndarray) -> list[float | None]:
    return [float(p / w) if w else None for p, w in zip(parts, wholes, strict=True)]
