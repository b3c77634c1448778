"""Fitting the novelty of a classifier or a regressor."""

from dataclasses import replace

import numpy as np

from lit_models.data.scaling import Scaler
from lit_models.data.schema import Schema
from lit_models.model.novelty import KnownRows
from lit_models.novelty.threshold import threshold
from lit_models.tuning.problem import Problem


def fit_known(problem: Problem, false_alarms: float, schema: Schema | None = None) -> KnownRows:
    def fitted(rows: np.ndarray) -> KnownRows:
        return KnownRows(Scaler.fit(rows, problem.measurements, "standard"), 1.0, false_alarms)

    matrix = problem.matrix
    scores = np.concatenate([fitted(matrix[train])(matrix[held]) for train, held in problem.folds])
    return replace(fitted(matrix), threshold=threshold(scores, false_alarms) or 1.0)
