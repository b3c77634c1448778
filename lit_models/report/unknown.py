"""How well each class would have been caught, had it been left out of training."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.metrics import roc_auc_score

from lit_models.data.plan import SplitPlan
from lit_models.model import Model
from lit_models.novelty.known import fit_known
from lit_models.report.sampling import sample_rows
from lit_models.tasks import Classes
from lit_models.tuning.problem import Problem
from lit_models.tuning.processes import in_forks

_ROWS, _CLASS_ROWS = 1_500, 30  # of a sample of the training or the test rows
# The work is counted in cells of the training sample. All of it is about 2% of a default fit.
_MOST_WORK, _WORK_OF_A_FIT, _WORK_OF_A_CLASS = 1_600_000, 50_000, 2_000


class LeftOutClass(NamedTuple):
    name: str
    rows: int
    auroc: float  # of the novelty, between its rows and the test rows of the other classes
    caught: float  # the share of its rows that is called unknown
    false_alarms: float  # the same of the other classes' test rows


@dataclass(frozen=True)
class LeftOut:
    classes: list[LeftOutClass]
    untried: int  # the smaller classes, which would have cost too much
    sample: int | None  # the training rows that were used, if not all

    template = "unknown.html"

    def to_list(self) -> list[dict[str, Any]]:
        return [row._asdict() for row in self.classes]

    def sheets(self) -> dict[str, pd.DataFrame]:
        columns = ["Class", "Rows", "AUROC", "Caught", "False alarms"]
        return {"Left out": pd.DataFrame(self.classes, columns=columns)}


def leave_classes_out(
    model: Model,
    X_train: pd.DataFrame,
    y_train: ArrayLike,
    plan: SplitPlan,
    X_test: pd.DataFrame,
    y_test: ArrayLike,
    seed: int = 0,
    n_jobs: int | None = 1,
) -> LeftOut | None:
    """Fit the novelty and its threshold without each class in turn, which trains no network.

    `plan` is that of the training rows. None for a model without classes or a novelty, and for a
    table too wide for this to be cheap.
    """
    if model.known is None or not isinstance(model.task, Classes):
        return None
    names = pd.Index(model.task.classes)
    train_rows, y = _sample(names, y_train, seed)
    test_rows, truth = _sample(names, y_test, seed)
    columns = model.schema.encode(X_train.iloc[:1]).shape[1]
    work = _WORK_OF_A_FIT + _WORK_OF_A_CLASS * len(names) + len(y) * columns
    largest = np.argsort(-np.bincount(y), kind="stable")[: len(np.unique(y))]
    # A class is compared with the test rows of the others, so there must be some.
    possible = [label for label in largest if (truth != label).any() and (y != label).any()]
    tried = sorted(possible[: _MOST_WORK // work])
    if not tried:
        return None

    train = model.schema.encode(X_train.iloc[train_rows])
    test = model.schema.encode(X_test.iloc[test_rows])
    task, false_alarms = model.task, model.known.false_alarms
    measurements = len(model.schema.measurements)

    def without(label: int) -> LeftOutClass:
        kept = y != label
        kept_plan = plan.take(train_rows[kept])
        problem = Problem(train[kept], y[kept], task, measurements, kept_plan, [], seed)
        novelty = fit_known(problem, false_alarms, model.schema)
        own = novelty(np.vstack([train[~kept], test[truth == label]]))
        others = novelty(test[truth != label])
        is_own = np.repeat([True, False], [len(own), len(others)])
        auroc = roc_auc_score(is_own, np.concatenate([own, others]))
        shares = float((own > 1).mean()), float((others > 1).mean())
        return LeftOutClass(str(names[label]), len(own), float(auroc), *shares)

    found = in_forks([partial(without, label) for label in tried], n_jobs)
    return LeftOut(found, len(possible) - len(tried), len(y) if len(X_train) > _ROWS else None)


def _sample(names: pd.Index, labels: ArrayLike, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows of the classes that the model knows, and each one's place among `names`."""
    codes = names.get_indexer(pd.Index(np.ravel(labels)))
    known = np.flatnonzero(codes >= 0)
    rows = known[sample_rows(codes[known], _ROWS, seed, _CLASS_ROWS)]
    return rows, codes[rows]
