"""What every baseline is given, and what it gives back."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lit_models.data.plan import SplitPlan
from lit_models.data.preprocess import Preprocessor
from lit_models.data.scaling import Scaler
from lit_models.data.schema import Schema


class Shape(NamedTuple):
    """All that decides whether a baseline is affordable."""

    rows: int
    width: int  # with a column for each category of text
    classes: int  # 0 for a quantity
    test_rows: int


@dataclass(frozen=True)
class Training:
    X: pd.DataFrame
    targets: np.ndarray  # each row's class, numbered from 0, or its standardised quantity
    plan: SplitPlan
    schema: Schema
    shape: Shape
    seed: int

    @property
    def is_quantity(self) -> bool:
        return self.shape.classes == 0

    @cached_property
    def whole(self) -> tuple[Preprocessor, np.ndarray]:
        return self.scaled(np.arange(self.shape.rows))

    def scaled(self, rows: np.ndarray) -> tuple[Preprocessor, np.ndarray]:
        matrix = self.schema.encode(self.X.iloc[rows])
        scaler = Scaler.fit(matrix, len(self.schema.measurements), "standard")
        return Preprocessor(self.schema, scaler), scaler.transform(matrix)

    def fit(self, estimator: Any) -> Any:
        """`estimator`, fitted on all the rows."""
        return estimator.fit(self.whole[1], self.targets)


class Fitted(NamedTuple):
    predict: Callable[[np.ndarray], np.ndarray]  # from scaled rows to targets
    note: str
    predict_work: float = 0.0  # as in the scores


def in_threads(function: Callable[[Any], Any], jobs: Sequence[Any]) -> list[Any]:
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        return list(pool.map(function, jobs))
