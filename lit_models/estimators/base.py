"""The scikit-learn contract, shared by every estimator."""

import os
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from lit_models.data.plan import SplitPlan
from lit_models.data.scaling import Scaler
from lit_models.data.schema import Schema
from lit_models.model import Dense, Model, Network
from lit_models.tasks import Classes


class TrainingRows(NamedTuple):
    schema: Schema
    frame: pd.DataFrame  # as `Schema.select` gives it
    y: np.ndarray  # positions in `classes_`

    def plan(self, groups: Any, times: Any) -> SplitPlan:
        """`groups` may be a whole plan, as when a run has made one."""
        if not isinstance(groups, SplitPlan):
            return SplitPlan.find(self.frame, self.y, groups, times)
        if len(groups.units) != len(self.y) or times is not None:
            raise ValueError(
                f"A split plan must be of these {len(self.y)} rows, and replaces times."
            )
        return groups


class NetworkClassifier(ClassifierMixin, TransformerMixin, BaseEstimator):
    """A subclass has the parameters `scaling` and `random_state`, and implements `_train`."""

    scaling: str
    random_state: Any
    model_: Model

    def fit(self, X: Any, y: Any) -> Self:
        return self._fit_one(self._prepare(X, y))

    def _train(self, x: np.ndarray, y: np.ndarray, seed: int) -> list[Dense]:
        """Layers for scaled float32 rows `x` and their positions `y` in `classes_`."""
        raise NotImplementedError

    def _fit_one(self, rows: TrainingRows) -> Self:
        matrix = rows.schema.encode(rows.frame)
        scaler = Scaler.fit(matrix, len(rows.schema.measurements), self.scaling, y=rows.y)
        inputs = scaler.transform(matrix)
        del matrix
        network = Network(scaler, self._train(inputs, rows.y, self._seed()))
        self.model_ = Model(rows.schema, [network], Classes(self.classes_))
        return self

    def predict(self, X: Any) -> np.ndarray:
        X = self._check(X)
        return self.model_.predict(X)

    def predict_proba(self, X: Any) -> np.ndarray:
        X = self._check(X)
        return self.model_.predict_proba(X)

    def transform(self, X: Any) -> np.ndarray:
        """The learned features: the last hidden layer."""
        X = self._check(X)
        return self.model_.transform(X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self, "model_")
        units = len(self.model_.networks[0].layers[-1].weight)
        return np.array([f"{type(self).__name__.lower()}{i}" for i in range(units)], dtype=object)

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

    def _prepare(self, X: Any, y: Any, schema: Schema | None = None) -> TrainingRows:
        """Check the training data and set `classes_`."""
        X = _table(X)
        validate_data(self, X, y, skip_check_array=True)
        y = column_or_1d(y, warn=True)
        check_consistent_length(X, y)
        if (missing := pd.isna(y)).any():
            raise ValueError(f"Input y contains NaN: row {missing.argmax() + 1} has no label.")
        if y.dtype == object:
            typed = pd.Series(y).infer_objects()
            y = typed.to_numpy() if typed.dtype.kind in "biuf" else y
            if y.dtype == object and not all(isinstance(c, str) for c in pd.unique(y)):
                raise ValueError("Unknown label type: labels must be all numbers or all text.")
        codes, classes = pd.factorize(y, sort=True)
        # Text is always a class name, and scikit-learn's check would sort every row of it.
        if y.dtype.kind not in "OU":
            check_classification_targets(y)
        if len(classes) < 2:
            raise ValueError(f"Training needs two classes, but y has one class: {classes[0]}.")
        self.classes_ = np.asarray(classes, dtype=y.dtype)
        schema = schema or Schema.fit(X)
        return TrainingRows(schema, schema.select(X), codes)

    def _check(self, X: Any) -> Any:
        check_is_fitted(self, "model_")
        X = _table(X)
        if not isinstance(X, pd.DataFrame):  # the model matches a frame's columns by name
            validate_data(self, X, reset=False, skip_check_array=True)
        return X


def _table(X: Any) -> Any:
    if hasattr(X, "to_pandas"):  # polars, pyarrow
        X = X.to_pandas()
    if isinstance(X, pd.DataFrame) and X.size:
        return X
    # NumPy would turn every cell of a list of mixed rows into text, missing ones too.
    mixed = isinstance(X, list) and np.asarray(X).dtype.kind == "U"
    return check_array(X, dtype=object if mixed else None, ensure_all_finite="allow-nan")
