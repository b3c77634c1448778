"""The rivals that a user would run: stock scikit-learn estimators on all the training rows."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController

from lit_models.data.names import counted
from lit_models.data.plan import SplitPlan
from lit_models.data.schema import Schema
from lit_models.report.baselines import stock, svm
from lit_models.report.baselines.common import Fitted, Shape, Training
from lit_models.report.quantity.scores import score_quantity
from lit_models.report.scores import score
from lit_models.tasks import Classes, Quantity, Task
from lit_models.tasks.decision import Decision, check_miss_cost, healthy_class
from lit_models.tuning.processes import cores
from lit_models.utils.interrupts import not_swallowed


class Baseline(NamedTuple):
    name: str
    fit: Callable[[Training], Fitted]
    can_afford: Callable[[Shape], bool]


BASELINES = {
    "linear": Baseline("Linear model", stock.fit_linear, stock.can_afford_linear),
    "svm": Baseline("SVM", svm.fit_svm, svm.can_afford_svm),
    "forest": Baseline("Random forest", stock.fit_forest, stock.can_afford_forest),
    "boosting": Baseline("Gradient boosting", stock.fit_boosting, stock.can_afford_boosting),
    "mlp": Baseline("MLP", stock.fit_mlp, stock.can_afford_mlp),
}
DEFAULT_MODELS = {
    "classes": ("svm", "forest", "boosting"),
    "quantity": ("linear", "svm", "forest", "boosting"),
}
_THREAD_POOLS = ThreadpoolController()  # found once, now that scikit-learn's are loaded


def score_baselines(
    X_train: Any,
    y_train: ArrayLike,
    X_test: Any,
    y_test: ArrayLike,
    *,
    models: Sequence[str] | None = None,
    task: str = "classes",
    train_groups: ArrayLike | SplitPlan | None = None,
    test_groups: ArrayLike | None = None,
    seed: int = 0,
    left_out: Callable[[str], object] = warnings.warn,
    miss_cost: float | str = 1.0,
    healthy: Any = None,
    n_jobs: int | None = None,
) -> list[Any]:
    """Fit each of `models` on all the training rows, and return its `Scores` or `QuantityScores`.

    Args:
        models: From "linear", "svm", "forest", "boosting" and "mlp". By default the SVM, the
            forest and boosting, and for a quantity the linear model too.
        task: "classes" or "quantity".
        train_groups: The groups or the split plan of the training rows, for the SVM's folds.
        test_groups: As `groups` in `score`.
        left_out: Called with a sentence for each model that would be too slow on a table of this
            shape, and so has no scores in the list. Pass `notes.append`; the default warns.
        miss_cost, healthy: As for the classifiers. Every model then decides by these costs.
        n_jobs: The cores that the SVM and the forest use; by default, those that a search would.
    """
    if task not in DEFAULT_MODELS:
        raise ValueError(f'task must be "classes" or "quantity", not {task!r}.')
    models = DEFAULT_MODELS[task] if models is None else models
    for model in models:
        if model not in BASELINES:
            raise ValueError(f"Unknown baseline {model!r}: choose from {', '.join(BASELINES)}.")
    schema = Schema.fit(X_train)
    frame = schema.select(X_train)
    fitted_task, targets = _targets(np.ravel(y_train), len(frame), task)
    classes = len(fitted_task.classes) if isinstance(fitted_task, Classes) else 0
    shape = Shape(len(frame), schema.encode(frame.iloc[:1]).shape[1], classes, len(X_test))
    plan = _plan(frame, targets, train_groups, task)
    decision = Decision()
    if isinstance(fitted_task, Classes) and check_miss_cost(miss_cost) != 1:
        position = healthy_class(fitted_task.classes, np.bincount(targets), healthy)
        decision = Decision(healthy=position, miss_cost=float(miss_cost))
    training = Training(frame, targets, plan, schema, shape, seed % 2**32, decision, cores(n_jobs))

    results = []
    for model in dict.fromkeys(models):
        baseline = BASELINES[model]
        if not baseline.can_afford(shape):
            left_out(_too_slow(baseline.name, shape))
            continue
        with _contained():
            fitted = baseline.fit(training)
        predict = partial(_predict, fitted, fitted_task)
        if isinstance(fitted_task, Classes):
            scorer: Any = partial(score, classes=fitted_task.classes, decision=decision)
        else:
            scorer = score_quantity
        scores = scorer(baseline.name, y_test, predict(X_test), groups=test_groups)
        results.append(
            replace(scores, note=fitted.note, predict=predict, predict_work=fitted.predict_work)
        )
    return results


def _targets(y: np.ndarray, rows: int, task: str) -> tuple[Task, np.ndarray]:
    if len(y) != rows:
        raise ValueError(f"There are {rows} training rows but {len(y)} labels.")
    if task == "quantity":
        return Quantity.fit(y)
    codes, classes = pd.factorize(y, sort=True)
    if (codes < 0).any():
        raise ValueError(f"Training row {codes.argmin() + 1} has no label.")
    if len(classes) < 2:
        raise ValueError("The training rows must hold at least two classes.")
    return Classes(classes), codes


def _plan(
    frame: pd.DataFrame, targets: np.ndarray, groups: ArrayLike | SplitPlan | None, task: str
) -> SplitPlan:
    if isinstance(groups, SplitPlan):
        return replace(groups, task=task).for_validation(targets)
    if groups is not None:
        groups = np.ravel(np.asarray(groups))
        if len(groups) != len(frame):
            raise ValueError(f"There are {len(frame)} training rows but {len(groups)} groups.")
    return SplitPlan.find(frame, targets, groups, task=task).for_validation(targets)


def _too_slow(name: str, shape: Shape) -> str:
    table = f"all {shape.rows:,} training rows of {counted(shape.width, 'input')}"
    if shape.classes:
        table += f" and {shape.classes:,} classes"
    return (
        f"{name} was left out of the baselines: it would be too slow on {table}, with "
        f"{counted(shape.test_rows, 'row')} to predict."
    )


def _predict(fitted: Fitted, task: Task, X: Any) -> np.ndarray:
    with _contained():
        return task.labels(fitted.predict(fitted.inputs.transform(X)))


@contextmanager
def _contained() -> Iterator[None]:
    """Without OpenMP's threads, which hang any process that is forked later, and without warnings
    that a user could do nothing about."""
    with _THREAD_POOLS.limit(limits=1), not_swallowed(), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        yield
