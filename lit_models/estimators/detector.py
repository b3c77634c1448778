"""An outlier detector that learns from healthy rows alone."""

import os
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from lit_models import training
from lit_models.data.plan import SplitPlan
from lit_models.data.schema import Schema
from lit_models.estimators.base import _table
from lit_models.model import Model
from lit_models.model.usual import Usual
from lit_models.novelty.healthy import fit_healthy
from lit_models.novelty.threshold import FALSE_ALARMS
from lit_models.tasks import Healthy


@dataclass(eq=False, repr=False)
class SDAEDetector(OutlierMixin, BaseEstimator):
    false_alarms: float = FALSE_ALARMS
    lags: int | str = "auto"
    gpus: int = 0
    random_state: Any = None

    def fit(
        self,
        X: Any,
        y: Any = None,
        groups: Any = None,
        times: Any = None,
        schema: Schema | None = None,
    ) -> Self:
        X = _table(X)
        validate_data(self, X, skip_check_array=True)
        schema = schema or Schema.fit(X)
        frame = schema.select(X)
        matrix, one_class = schema.encode(frame), np.zeros(len(frame), int)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        if isinstance(groups, SplitPlan):
            self.plan_ = groups
        else:
            self.plan_ = SplitPlan.find(frame, one_class, groups, times)
        self.folds_ = self.plan_.folds(one_class, 5, seed)
        if not self.folds_:
            raise ValueError("A threshold needs rows to hold out, so more than 1 sample.")
        self.device_ = training.devices(self.gpus)[0]
        with training.one_thread():
            known = fit_healthy(
                matrix, len(schema.measurements), self.folds_, self.false_alarms, seed, self.device_
            )
        self.notes_ = [f"The threshold comes from held-out rows: {self.plan_.describe()}."]
        self.offset_ = -1.0
        usual = Usual.fit(schema, matrix, None, Healthy())
        self.model_ = Model(schema, [], Healthy(), known=known, usual=usual)
        return self

    def novelty(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "model_")
        X = _table(X)
        if not isinstance(X, pd.DataFrame):
            validate_data(self, X, reset=False, skip_check_array=True)
        return self.model_.novelty(X)

    def predict(self, X: Any) -> np.ndarray:
        return Healthy.predictions(self.novelty(X))

    def score_samples(self, X: Any) -> np.ndarray:
        return -self.novelty(X)

    def decision_function(self, X: Any) -> np.ndarray:
        return self.score_samples(X) - self.offset_

    def save(self, folder: str | os.PathLike[str]) -> None:
        check_is_fitted(self, "model_")
        self.model_.save(folder)

    def export_onnx(self, path: str | os.PathLike[str]) -> None:
        check_is_fitted(self, "model_")
        self.model_.export_onnx(path)
