"""What a search works on: the training rows with their folds, and a family of models."""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from optuna.distributions import BaseDistribution

from lit_models.data.plan import Split, SplitPlan
from lit_models.data.scaling import Scaler
from lit_models.model import Dense
from lit_models.tasks import Classes, Task
from lit_models.tuning.guesses import anchors, guess_classes, is_familiar
from lit_models.tuning.unlabelled import SHARE, Guesses, Unlabelled, usual_share

if TYPE_CHECKING:
    from lit_models.training.clock import Clock

Params = dict[str, Any]
Space = dict[str, BaseDistribution]
PositionKey = tuple[tuple[str, Any], ...]
LENGTH = "training_length"  # a parameter that multiplies a position's updates
_BLOCK_CELLS = 1 << 20
# Ten held-out rows favour either side by chance. So a position that leaves the unlabelled rows out
# must win by about so many rows: much among ten, and nothing among hundreds.
_PRIOR_ROWS = 1.5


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
    weights: np.ndarray | None
    rows: np.ndarray  # those of the problem that `x` holds
    held: np.ndarray
    unlabelled: np.ndarray  # the rows of the fold's `Guesses`
    seconds_for_all: float  # about what this scaling would take on all the rows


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
    weights: np.ndarray | None = None  # of each row
    unlabelled: Unlabelled | None = None
    _scaled: dict[tuple[int | None, str], Scaled] = field(init=False, default_factory=dict)
    _guesses: dict[int | None, Guesses] = field(init=False, default_factory=dict)

    @property
    def n_classes(self) -> int | None:
        return self.task.outputs if isinstance(self.task, Classes) else None

    @property
    def n_unlabelled(self) -> int:
        """The unlabelled rows that a network on all the rows learns from."""
        return len(self.guesses(None).matrix)

    @property
    def usual_share(self) -> float:
        """The unlabelled rows' share of the training, unless the folds speak against it."""
        return usual_share(len(self.y), self.n_unlabelled)

    @property
    def class_sizes(self) -> np.ndarray:
        """Each class's weight. A few labels say less of the shares than the guesses do."""
        sizes = np.bincount(self.y, self.weights)
        if not self.usual_share:
            return sizes
        # Rounded, so that a stored study finds the same class weights on another machine.
        guessed = self.guesses(None).probabilities.mean(axis=0).round(2)
        return sizes + self.usual_share * (sizes.sum() * guessed - sizes)

    def handicap(self, params: Params) -> float:
        """What a position's loss is raised by, for a share that is less than usual."""
        if SHARE not in params:
            return 0.0
        return _PRIOR_ROWS * max(0.0, self.usual_share - params[SHARE]) / len(self.y)

    @property
    def held_out(self) -> np.ndarray:
        """The held-out rows of all the folds, end to end."""
        return np.concatenate([held for _, held in self.folds])

    def size(self, fold: int | None) -> int:
        """The number of training rows; every fold counts as large as the largest."""
        return len(self.y) if fold is None else max(len(train) for train, _ in self.folds)

    def inputs(self, scaling: str) -> int:
        width = Scaler.width(self.matrix.shape[1], self.measurements, scaling, self.n_classes)
        return min(width, self.pca or width)

    def scaled(self, fold: int | None, scaling: str) -> Scaled:
        if (fold, scaling) not in self._scaled:
            began = time.monotonic()
            train, held = self._split(fold)
            train = self.in_order(train)
            rows, y = self.matrix[train], self.y[train]
            unlabelled = self.guesses(fold).matrix
            # "steps" places its ramps by the labels.
            seen = np.vstack([rows, unlabelled]) if len(unlabelled) and scaling != "steps" else rows
            gathered = time.monotonic()
            scaler = Scaler.fit(seen, self.measurements, scaling, self.pca, y, self.n_classes)
            fitting = time.monotonic() - gathered  # on a sample, so it hardly grows with the rows
            weights = None if self.weights is None else self.weights[train]
            x, held_x, unlabelled_x = map(scaler.transform, (rows, self.matrix[held], unlabelled))
            growth = len(self.matrix) / (len(train) + len(held))
            seconds = fitting + growth * (time.monotonic() - began - fitting)
            self._scaled[fold, scaling] = Scaled(
                scaler, x, y, weights, train, held_x, unlabelled_x, seconds
            )
        return self._scaled[fold, scaling]

    def guesses(self, fold: int | None) -> Guesses:
        """From the fold's own labels, for the unlabelled rows that it may see."""
        if self.unlabelled is None:
            return Guesses(self.matrix[:0], np.zeros((0, self.task.outputs)))
        if fold not in self._guesses:
            from lit_models import training  # here, since the report takes a Problem without torch

            with training.one_thread():  # so that the driver and every worker guess alike
                self._guesses[fold] = self._guess(self.unlabelled, self._split(fold))
        return self._guesses[fold]

    def _guess(self, unlabelled: Unlabelled, fold: Split) -> Guesses:
        train = self.in_order(fold[0])
        train = train[anchors(self.y[train], self.seed)]
        labelled, y = self.matrix[train], self.y[train]
        weights = np.ones(len(y)) if self.weights is None else self.weights[train]
        matrix = unlabelled.matrix[unlabelled.open_to(fold, self.plan)]
        if len(matrix):
            matrix = matrix[is_familiar(labelled, y, matrix, self.measurements)]
        probabilities = np.zeros((len(matrix), self.task.outputs))
        if len(matrix):
            guessed = guess_classes(labelled, y, weights, matrix, self.measurements)
            probabilities[:, np.unique(y)] = guessed
        return Guesses(matrix, probabilities)

    def _split(self, fold: int | None) -> Split:
        return (np.arange(len(self.y)), np.arange(0)) if fold is None else self.folds[fold]

    def in_order(self, rows: np.ndarray) -> np.ndarray:
        """These rows in the order in which they train."""
        return rows[np.argsort(self._places[rows], kind="stable")]

    @cached_property
    def distinct_rows(self) -> int:
        return len(np.unique(self._content))

    @cached_property
    def _content(self) -> np.ndarray:
        """A number for each row, which is the same for equal rows."""
        direction = np.random.default_rng(0).normal(size=self.matrix.shape[1])
        blocks = np.array_split(self.matrix, 1 + self.matrix.size // _BLOCK_CELLS)
        return np.concatenate([np.nansum(block * direction, axis=1) for block in blocks]) + self.y

    @cached_property
    def _places(self) -> np.ndarray:
        """The order in which rows train. If any stands twice it follows their content, so that
        a copy, wherever it stands, trains the very same network as a weight of 2."""
        return self._content if self.distinct_rows < len(self.y) else np.zeros(len(self.y))

    def fingerprint(self) -> dict[str, Any]:
        """What a study must find unchanged to be continued."""
        data = [self.matrix, self.y if self.n_classes else self.task.labels(self.y)]
        if self.weights is not None:
            data.append(self.weights)
        more = {}
        if self.unlabelled is not None:
            data += self.unlabelled.arrays()
            more["unlabelled rows"] = len(self.unlabelled.matrix)
        return {
            "seed": self.seed,
            "data": _digest(*data),
            "folds": folds_digest(self.folds),
            "pca": self.pca,
            **more,
        }


def position_key(params: Params) -> PositionKey:
    return tuple(sorted(params.items()))


def distinct(positions: Sequence[Params]) -> list[Params]:
    return list({position_key(params): params for params in positions}.values())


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
    """A kind of model that can be tuned."""

    def settings(self) -> dict[str, Any]:
        """What a study must find unchanged to be continued."""

    def space(self, problem: Problem) -> Space:
        """The default ranges, which may follow the data's size."""

    def start(self, problem: Problem) -> Params:
        """A good position to try first, and to fall back on."""

    def portfolio(self, problem: Problem) -> list[Params]:
        """Positions that have served other tables well, to try in place of `start`; or none."""

    def less_regularised(self, problem: Problem, params: Params) -> Params:
        """The values to change for a network in an ensemble on all the rows."""

    def tie_weight(self, params: Params) -> float:
        """Of equally accurate positions, a steered swarm prefers those where this is low."""

    def scaling(self, params: Params) -> str: ...

    def operations(self, problem: Problem, fit: Fit) -> float:
        """The multiplications that training takes."""

    def packs(self, problem: Problem, fits: Sequence[Fit], gpus: int) -> list[list[int]]:
        """Positions in `fits`, grouped to train together. Depends on nothing but its arguments."""

    def train(
        self, problem: Problem, fits: Sequence[Fit], device: str, clock: "Clock"
    ) -> list[list[Dense]]:
        """Train one pack."""
