"""What a search works on: the training rows with their folds, and a family of models."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
from optuna.distributions import BaseDistribution

from lit_models.data.plan import Split, SplitPlan
from lit_models.data.scaling import Scaler
from lit_models.model import Dense
from lit_models.tasks import Task

Params = dict[str, Any]
Space = dict[str, BaseDistribution]


class Fit(NamedTuple):
    """One network to train."""

    params: Params
    fold: int | None  # None: all the rows
    effort: float = 1.0  # the share of a full training
    repeat: int = 0  # tells apart networks that differ only in their initial weights


class Scaled(NamedTuple):
    """A fold, scaled with statistics of its own training rows."""

    scaler: Scaler
    x: np.ndarray
    y: np.ndarray
    held: np.ndarray


@dataclass(eq=False)
class Problem:
    matrix: np.ndarray  # as `Schema.encode` gives it
    y: np.ndarray  # the task's targets
    task: Task
    measurements: int
    plan: SplitPlan
    folds: list[Split]
    seed: int
    pca: int | None = None
    _scaled: dict[tuple[int | None, str], Scaled] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        self.n_classes = self.task.outputs

    def size(self, fold: int | None) -> int:
        """The number of training rows; every fold counts as large as the largest."""
        return len(self.y) if fold is None else max(len(train) for train, _ in self.folds)

    def inputs(self, scaling: str) -> int:
        width = Scaler.width(self.matrix.shape[1], self.measurements, scaling)
        return min(width, self.pca or width)

    def scaled(self, fold: int | None, scaling: str) -> Scaled:
        if (fold, scaling) not in self._scaled:
            train, held = (slice(None), slice(0)) if fold is None else self.folds[fold]
            rows, y = self.matrix[train], self.y[train]
            scaler = Scaler.fit(rows, self.measurements, scaling, self.pca, y)
            self._scaled[fold, scaling] = Scaled(
                scaler, scaler.transform(rows), y, scaler.transform(self.matrix[held])
            )
        return self._scaled[fold, scaling]

    def fingerprint(self) -> dict[str, Any]:
        """What a study must find unchanged to be continued."""
        return {
            "seed": self.seed,
            "data": _digest(self.matrix, self.y),
            "folds": folds_digest(self.folds),
            "pca": self.pca,
        }


def folds_digest(folds: Sequence[Split]) -> str:
    return _digest(*(rows for fold in folds for rows in fold))


def _digest(*arrays: np.ndarray) -> str:
    total = hashlib.sha256()
    for array in arrays:
        total.update(str(array.shape).encode())
        for start in range(0, len(array), 10_000):
            block = array[start : start + 10_000].astype("<f8")
            total.update(np.where(np.isnan(block), np.inf, block).tobytes())
    return total.hexdigest()[:16]


class Family(Protocol):
    """A kind of model that can be tuned. Implementations are frozen dataclasses, whose fields
    are the settings that a study remembers."""

    def space(self, problem: Problem) -> Space:
        """The default ranges, which may follow the data's size."""

    def start(self, problem: Problem) -> Params:
        """A good position to try first, and to fall back on."""

    def less_regularised(self, problem: Problem, params: Params) -> Params:
        """The values to change for a network in an ensemble on all the rows."""

    def scaling(self, params: Params) -> str: ...

    def operations(self, problem: Problem, fit: Fit) -> float:
        """The multiplications that training takes."""

    def packs(self, problem: Problem, fits: Sequence[Fit], gpus: int) -> list[list[int]]:
        """Positions in `fits`, grouped to train together. Depends on nothing but its arguments."""

    def train(
        self, problem: Problem, fits: Sequence[Fit], device: str, clock: Callable[[], float]
    ) -> list[list[Dense]]:
        """Train one pack. `clock` tells the share of the time allowed that is gone, and raises
        when the work is called off."""
