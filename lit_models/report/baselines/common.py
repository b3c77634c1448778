"""What every baseline is given, and what it gives back."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lit_models.data.plan import SplitPlan
from lit_models.data.preprocess import Preprocessor
from lit_models.data.scaling import Scaler
from lit_models.data.schema import Schema
from lit_models.tasks.decision import Decision

_LARGEST = 1e25  # scikit-learn sums a table in float32 to check that it is finite


class Shape(NamedTuple):
    """All that decides whether a baseline is affordable."""

    rows: int
    width: int  # with a column for each category of text
    classes: int  # 0 for a quantity
    test_rows: int


class Inputs(NamedTuple):
    transform: Callable[[Any], np.ndarray]  # from a table
    x: np.ndarray  # the training rows, transformed


@dataclass(frozen=True)
class Training:
    X: pd.DataFrame
    targets: np.ndarray  # each row's class, numbered from 0, or its standardised quantity
    plan: SplitPlan
    schema: Schema
    shape: Shape
    seed: int
    decision: Decision = Decision()  # a miss cost holds for the baselines too
    threads: int = 1

    @property
    def is_quantity(self) -> bool:
        return self.shape.classes == 0

    @cached_property
    def standardised(self) -> Inputs:
        preprocessor, x = self.scaled(np.arange(self.shape.rows))
        return Inputs(preprocessor.transform, x)

    @cached_property
    def for_trees(self) -> Inputs:
        """Trees need no scaling, but they round to float32. Standardising would let one wild
        reading round all the others to the same number, so this goes by medians."""
        matrix = self.schema.encode(self.X)
        medians, spreads = np.array([_median_and_spread(column) for column in matrix.T]).T

        def scale(matrix: np.ndarray) -> np.ndarray:
            scaled = (matrix - medians) / spreads
            np.nan_to_num(scaled, copy=False)
            return scaled.clip(-_LARGEST, _LARGEST, out=scaled).astype(np.float32)

        return Inputs(lambda X: scale(self.schema.encode(X)), scale(matrix))

    def predictor(self, estimator: Any) -> Callable[[np.ndarray], np.ndarray]:
        """A fitted estimator's `predict` or, under a miss cost, our rule on its probabilities."""
        if self.decision.miss_cost == 1:
            return estimator.predict
        return partial(_decide, self.decision, estimator)

    def scaled(self, rows: np.ndarray) -> tuple[Preprocessor, np.ndarray]:
        matrix = self.schema.encode(self.X.iloc[rows])
        scaler = Scaler.fit(matrix, len(self.schema.measurements), "standard")
        return Preprocessor(self.schema, scaler), scaler.transform(matrix)


class Fitted(NamedTuple):
    inputs: Inputs
    predict: Callable[[np.ndarray], np.ndarray]  # from transformed rows to targets
    note: str
    predict_work: float = 0.0  # as in the scores


def _decide(decision: Decision, estimator: Any, x: np.ndarray) -> np.ndarray:
    return decision.choose(estimator.predict_proba(x))


def _median_and_spread(column: np.ndarray) -> tuple[float, float]:
    known = column[~np.isnan(column)]
    median = float(np.median(known)) if len(known) else 0.0
    distances = np.abs(known[known != median] - median)
    return median, float(np.median(distances)) if len(distances) else 1.0


def in_threads(function: Callable[[Any], Any], jobs: Sequence[Any], threads: int) -> list[Any]:
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, jobs))
