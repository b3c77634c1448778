"""The scikit-learn contract, shared by every estimator."""

import os
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from lit_models.data.preprocess import Columns, as_frame
from lit_models.data.scaling import Scaler
from lit_models.model import Dense, Model, Network


class NetworkClassifier(ClassifierMixin, TransformerMixin, BaseEstimator):
    """A subclass has the parameters `scaling` and `random_state`, and implements `_train`."""

    scaling: str
    random_state: Any
    model_: Model

    def fit(self, X: Any, y: Any) -> Self:
        columns, matrix, codes = self._prepare(X, y)
        scaler = Scaler.fit(matrix, len(columns.measurements), self.scaling, y=codes)
        inputs = scaler.transform(matrix)
        del matrix
        network = Network(scaler, self._train(inputs, codes, self._seed()))
        self.model_ = Model(columns, [network], self.classes_)
        return self

    def _train(self, x: np.ndarray, y: np.ndarray, seed: int) -> list[Dense]:
        """Layers for scaled float32 rows `x` and their positions `y` in `classes_`."""
        raise NotImplementedError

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

    def _prepare(self, X: Any, y: Any) -> tuple[Columns, np.ndarray, np.ndarray]:
        """Check the training data and set `classes_`. Returns the encoded rows and labels."""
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
        frame = as_frame(X)
        columns = Columns.fit(frame)
        return columns, columns.encode(frame), codes

    def _check(self, X: Any) -> Any:
        check_is_fitted(self, "model_")
        X = _table(X)
        validate_data(self, X, reset=False, skip_check_array=True)
        return X


def _table(X: Any) -> Any:
    if isinstance(X, pd.DataFrame) and X.size:
        return X
    if hasattr(X, "to_pandas"):  # polars, pyarrow
        return X.to_pandas()
    # NumPy would turn every cell of a list of mixed rows into text, missing ones too.
    mixed = isinstance(X, list) and np.asarray(X).dtype.kind == "U"
    return check_array(X, dtype=object if mixed else None, ensure_all_finite="allow-nan")
