"""What every baseline is given, and what it gives back."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from lit_models.data.plan import SplitPlan
from lit_models.data.preprocess import Preprocessor
from lit_models.data.scaling import Scaler
from lit_models.data.schema import Schema
from lit_models.report.sampling import sample_rows


@dataclass(frozen=True)
class Training:
    X: pd.DataFrame
    codes: np.ndarray  # each row's class, numbered from 0
    plan: SplitPlan
    schema: Schema
    seed: int
    test_size: int  # all that a baseline learns of the test rows: how many it must predict

    @cached_property
    def width(self) -> int:
        return self.schema.encode(self.X.iloc[:1]).shape[1]

    def sample(self, limit: float) -> np.ndarray:
        return sample_rows(self.codes, int(limit), self.seed)

    def scaled(self, rows: np.ndarray) -> tuple[Preprocessor, np.ndarray]:
        matrix = self.schema.encode(self.X.iloc[rows])
        scaler = Scaler.fit(matrix, len(self.schema.measurements), "standard")
        return Preprocessor(self.schema, scaler), scaler.transform(matrix)

    def share(self, rows: int) -> str:
        if rows == len(self.codes):
            return "the training rows"
        return f"{rows:,} of the {len(self.codes):,} training rows"


@dataclass(frozen=True)
class Baseline:
    preprocessor: Preprocessor
    answer: Callable[[np.ndarray], np.ndarray]  # from scaled rows to class codes
    note: str
    rows: int  # that it was fitted on

    def predict(self, X: Any) -> np.ndarray:
        frame = self.preprocessor.schema.select(X)
        step = int(np.clip(len(frame) // 8, 1500, 20_000))
        blocks = [frame.iloc[start : start + step] for start in range(0, len(frame), step)]
        codes = in_threads(lambda block: self.answer(self.preprocessor.transform(block)), blocks)
        return np.concatenate([np.empty(0, int), *codes])


def in_threads(function: Callable[[Any], Any], jobs: Sequence[Any]) -> list[Any]:
    if len(jobs) <= 1:
        return list(map(function, jobs))
    with threadpool_limits(1), ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        return list(pool.map(function, jobs))
