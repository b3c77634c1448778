"""The scikit-learn contract, shared by every estimator."""

import os
from dataclasses import replace
from numbers import Real
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from lit_models.data.schema import Schema
from lit_models.estimators.assembly import assemble
from lit_models.estimators.rows import TrainingRows
from lit_models.estimators.unlabelled import UnlabelledRows
from lit_models.model import Model, Network
from lit_models.tasks import Classes, Quantity, Task
from lit_models.tasks.decision import (
    EQUAL_COSTS,
    Decision,
    check_miss_cost,
    clearly_healthy,
    healthy_class,
)
from lit_models.tuning.problem import Problem


class ModelEstimator(BaseEstimator):
    """A subclass has the parameters `false_alarms` and `random_state`. Its `fit` sets `model_`."""

    learns_from_unlabelled: ClassVar[bool] = False
    _needs_novelty: ClassVar[bool] = True  # else `false_alarms` may be None
    false_alarms: Any
    random_state: Any
    model_: Model

    def predict(self, X: Any) -> np.ndarray:
        X = self._check(X)
        return self.model_.predict(X)

    def novelty(self, X: Any, *, groups: Any = None, times: Any = None) -> np.ndarray:
        """For each row, how strange it is. Above 1 is unknown.

        `groups` and `times` tell a detector with lags each row's machine and time.
        """
        X = self._check(X)
        return self.model_.novelty(X, groups=groups, times=times)

    def explain(self, X: Any, n: int = 3, *, groups: Any = None, times: Any = None) -> pd.DataFrame:
        """Each row's `n` most responsible columns, with their values and their usual values."""
        X = self._check(X)
        return self.model_.explain(X, n, groups=groups, times=times)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write a folder that `lit_models.load` opens."""
        check_is_fitted(self, "model_")
        self.model_.save(folder)

    def export_onnx(self, path: str | os.PathLike[str]) -> None:
        check_is_fitted(self, "model_")
        self.model_.export_onnx(path)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags

    def _seed(self) -> int:
        generator = check_random_state(self.random_state)
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)
        return int(generator.randint(2**31 - 1))

    def _check(self, X: Any) -> Any:
        check_is_fitted(self, "model_")
        X = _table(X)
        if not isinstance(X, pd.DataFrame):  # the model matches a frame's columns by name
            validate_data(self, X, reset=False, skip_check_array=True)
        return X

    def _training_table(self, X: Any, y: Any = "no_validation") -> Any:
        share = self.false_alarms
        left_out = share is None and not self._needs_novelty
        if not (left_out or (isinstance(share, Real) and 0 < float(share) < 1)):
            raise ValueError(f"false_alarms must be a share between 0 and 1, got {share!r}.")
        X = _table(X)
        validate_data(self, X, y, skip_check_array=True)
        return X


class NetworkEstimator(TransformerMixin, ModelEstimator):
    """One that learns from labels."""

    _needs_novelty = False
    _task: ClassVar[type[Classes] | type[Quantity]]

    def transform(self, X: Any) -> np.ndarray:
        """The learned features: the last hidden layer."""
        X = self._check(X)
        return self.model_.transform(X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self, "model_")
        units = len(self.model_.networks[0].layers[-1].weight)
        return np.array([f"{type(self).__name__.lower()}{i}" for i in range(units)], dtype=object)

    def _prepare(
        self, X: Any, y: Any, sample_weight: Any = None, schema: Schema | None = None
    ) -> TrainingRows:
        X = self._training_table(X, y)
        y = column_or_1d(y, warn=True)
        check_consistent_length(X, y)
        if (missing := pd.isna(y)).any():
            raise ValueError(f"Input y contains NaN: row {missing.argmax() + 1} has no label.")
        return TrainingRows.of(X, y, self._task, sample_weight, schema)

    def _unlabelled(self, X: Any, groups: Any, times: Any) -> UnlabelledRows:
        if X is not None and not self.learns_from_unlabelled:
            raise ValueError(
                f"{type(self).__name__} does not learn from unlabelled rows. "
                "PSOSDAEClassifier and SDAEClassifier do."
            )
        return UnlabelledRows(X, groups, times)

    def _assemble(
        self, schema: Schema, problem: Problem, networks: list[Network], task: Task
    ) -> Model:
        return assemble(schema, problem, networks, task, self.false_alarms)


class NetworkClassifier(ClassifierMixin, NetworkEstimator):
    """A subclass has the parameters `miss_cost` and `healthy` too."""

    _task = Classes
    miss_cost: float | str
    healthy: Any

    def predict_proba(self, X: Any) -> np.ndarray:
        X = self._check(X)
        return self.model_.predict_proba(X)

    def _prepare(
        self, X: Any, y: Any, sample_weight: Any = None, schema: Schema | None = None
    ) -> TrainingRows:
        rows = super()._prepare(X, y, sample_weight, schema)
        self.classes_ = rows.task.labels(np.arange(rows.task.outputs))
        # Text is always a class name, and scikit-learn's check would sort every row of it.
        if self.classes_.dtype.kind not in "OU":
            check_classification_targets(self.classes_[rows.y])
        self._healthy_class(rows.y)  # asks now, and not after the training
        return rows

    def _assemble(
        self, schema: Schema, problem: Problem, networks: list[Network], task: Task
    ) -> Model:
        assert isinstance(task, Classes)
        healthy, miss_cost = self._healthy_class(problem.y), check_miss_cost(self.miss_cost)
        weights = None if self.miss_cost == EQUAL_COSTS else self._decision_weights(problem)
        decision = Decision(weights, healthy, miss_cost)
        return super()._assemble(schema, problem, networks, replace(task, decision=decision))

    def _decision_weights(self, problem: Problem) -> tuple[float, ...] | None:
        """What an error on a row of each class counts for. The probabilities know nothing of it."""
        return None

    def _healthy_class(self, y: np.ndarray) -> int | None:
        """It may stay unknown if no decision depends on it."""
        if check_miss_cost(self.miss_cost) == 1 and self.healthy is None:
            return clearly_healthy(self.classes_, np.bincount(y))
        return healthy_class(self.classes_, np.bincount(y), self.healthy)


class NetworkRegressor(RegressorMixin, NetworkEstimator):
    _task = Quantity

    def predict_interval(self, X: Any) -> np.ndarray:
        """(rows, 2): the ends of the interval that holds the true value in 90% of the rows."""
        X = self._check(X)
        return self.model_.predict_interval(X)


def _table(X: Any) -> Any:
    if hasattr(X, "to_pandas"):  # polars, pyarrow
        X = X.to_pandas()
    if isinstance(X, pd.DataFrame) and X.size:
        return X
    # NumPy would turn every cell of a list of mixed rows into text, missing ones too.
    mixed = isinstance(X, list) and np.asarray(X).dtype.kind == "U"
    return check_array(X, dtype=object if mixed else None, ensure_all_finite="allow-nan")
