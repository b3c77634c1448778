"""scikit-learn's scorers as a search's fitness."""

import hashlib
import inspect
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names

from lit_models.tasks import Classes, Task
from lit_models.tasks.scoring import Scoring
from lit_models.tuning.fitness import Fitness
from lit_models.tuning.problem import Problem


def fitness_for(scoring: Any, problem: Problem, X_held_out: Callable[[], Any]) -> Fitness:
    """`scoring` is one of the task's names, one of scikit-learn's, or `scorer(estimator, X, y)`.

    `X_held_out()` gives the user's rows at `problem.held_out`.
    """
    task = problem.task
    if isinstance(scoring, str) and scoring in task.scorings():
        return Fitness(problem, scoring)
    if isinstance(scoring, str) and scoring not in get_scorer_names():
        raise ValueError(
            f"For {task.name}, scoring must be one of {', '.join(task.scorings())}, or a "
            f"scikit-learn scorer; got {scoring!r}."
        )
    scorer, name, X = get_scorer(scoring), _name(scoring), X_held_out()
    weighted = {}
    if problem.weights is not None:
        weighted["sample_weight"] = problem.weights[problem.held_out]
    try:
        inspect.signature(scorer).bind("estimator", "X", "y", **weighted)
    except TypeError:
        arguments = ", ".join(["estimator", "X", "y", *weighted])
        raise ValueError(
            f"scoring must take ({arguments}), and give more for better. Wrap a metric of labels "
            "and predictions in sklearn.metrics.make_scorer."
        ) from None
    kind = _HeldOutClasses if isinstance(task, Classes) else _HeldOutQuantity

    def measure(y: np.ndarray, outputs: np.ndarray, weights: np.ndarray) -> float:
        return float(scorer(kind(task, X, outputs), X, task.labels(y), **weighted))

    fitness = Fitness(problem, name, Scoring("maximize", measure))
    # A scorer that does not suit the labels fails now, and not after a generation's training.
    hardly_trained = np.random.default_rng(0).normal(0, 0.01, (len(fitness.y), task.outputs))
    if not np.isfinite(fitness([task.output(hardly_trained)])):
        raise ValueError(f"The scoring {name} gives no finite number for these labels.")
    return fitness


def _name(scoring: Any) -> str:
    """The same on every run, since a study goes on only with the scoring that it began with."""
    if isinstance(scoring, str):
        return scoring
    if not inspect.isfunction(scoring):
        return re.sub(" at 0x[0-9a-fA-F]+", "", repr(scoring))
    if scoring.__name__.isidentifier():
        return scoring.__name__
    code = scoring.__code__  # all lambdas have one name
    constants = [constant for constant in code.co_consts if not inspect.iscode(constant)]
    body = repr([code.co_code, code.co_names, constants]).encode()
    return f"lambda-{hashlib.sha256(body).hexdigest()[:6]}"


class _HeldOut(BaseEstimator):
    """Answers for each row with the network that did not train on it."""

    def __init__(self, task: Task, X: Any, outputs: np.ndarray) -> None:
        self.task, self.X, self.outputs = task, X, outputs

    def predict(self, X: Any) -> np.ndarray:
        return self.task.predictions(self._outputs(X))

    def _outputs(self, X: Any) -> np.ndarray:
        if X is not self.X:
            raise ValueError("In a search, a scorer can predict only the X that it is given.")
        return self.outputs


class _HeldOutClasses(ClassifierMixin, _HeldOut):
    @property
    def classes_(self) -> np.ndarray:
        return self.task.labels(np.arange(self.task.outputs))

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._outputs(X)


class _HeldOutQuantity(RegressorMixin, _HeldOut):
    pass
