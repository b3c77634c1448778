"""Standard classifiers as rivals, fitted on the training rows alone and at a bounded cost."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from lit_models.data.plan import SplitPlan
from lit_models.data.schema import Schema
from lit_models.report.baselines.common import Training
from lit_models.report.baselines.svm import fit_svm
from lit_models.report.baselines.untuned import fit_forest, fit_mlp
from lit_models.report.scores import Scores, score

_MODELS = {
    "svm": ("SVM", fit_svm),
    "forest": ("Random forest", fit_forest),
    "mlp": ("MLP", fit_mlp),
}
# An SVM holds a vote for each pair of classes and each row that it predicts.
_MOST_VOTES = 2e9


def score_baselines(
    X_train: Any,
    y_train: ArrayLike,
    X_test: Any,
    y_test: ArrayLike,
    *,
    models: Sequence[str] = ("svm", "forest"),
    train_groups: ArrayLike | SplitPlan | None = None,
    test_groups: ArrayLike | None = None,
    seed: int = 0,
) -> list[Scores]:
    """Fit each of `models` ("svm", "forest", "mlp") on the training rows, and score it.

    Each result's `note` gives its settings, and any subsample that bounded its cost. The SVM's
    inner folds follow the split plan of the training rows, with their `train_groups`. With too
    many classes for an SVM, the MLP takes its place.
    """
    for model in models:
        if model not in _MODELS:
            raise ValueError(f"Unknown baseline {model!r}: choose from {', '.join(_MODELS)}.")
    schema = Schema.fit(X_train)
    frame = schema.select(X_train)
    codes, classes = pd.factorize(np.ravel(y_train), sort=True)
    plan = train_groups if isinstance(train_groups, SplitPlan) else None
    groups = None if plan or train_groups is None else np.ravel(np.asarray(train_groups))
    for what, values in (("labels", codes), ("groups", groups)):
        if values is not None and len(values) != len(frame):
            raise ValueError(f"There are {len(frame)} training rows but {len(values)} {what}.")
    if (codes < 0).any():
        raise ValueError(f"Training row {codes.argmin() + 1} has no label.")
    if len(classes) < 2:
        raise ValueError("The training rows must hold at least two classes.")
    plan = plan or SplitPlan.find(frame, codes, groups)
    training = Training(frame, codes, plan.for_validation(codes), schema, seed % 2**32, len(X_test))

    pairs, remarks = math.comb(len(classes), 2), {}
    if "svm" in models and pairs * max(len(X_test), 100_000) > _MOST_VOTES:
        models = ["mlp" if model == "svm" else model for model in models]
        remarks["mlp"] = f" It replaces the SVM, which would need {pairs:,} two-class models."

    def scored(model: str) -> Scores:
        name, fit = _MODELS[model]
        with warnings.catch_warnings():
            # Iterations are capped on purpose, and many classes on few rows are the user's data.
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "The number of unique classes")
            baseline = fit(training)

        def predict(X: Any) -> np.ndarray:
            return classes[baseline.predict(X)]

        scores = score(name, y_test, predict(X_test), classes=classes, groups=test_groups)
        note = baseline.note + remarks.get(model, "")
        return replace(scores, note=note, predict=predict, sampled=baseline.rows < len(codes))

    return list(map(scored, dict.fromkeys(models)))
