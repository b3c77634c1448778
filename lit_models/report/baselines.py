"""Standard classifiers as rivals, fitted on the training rows alone and at a bounded cost."""

import os
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from lit_models.data.preprocess import Columns, Preprocessor, Scaler, as_frame
from lit_models.data.splits import folds, row_groups
from lit_models.report.sampling import sample_rows
from lit_models.report.scores import Scores, score

C_GRID = (0.1, 1.0, 10.0, 100.0, 1000.0)
GAMMA_GRID = (0.001, 0.01, 0.1, 1.0)
SVM_SEARCH_ROWS, SVM_SEARCH_CLASSES = 2_000, 30
SVM_ROWS, WIDE_SVM_ROWS = 15_000, 6_000
FOREST_POOL_ROWS, TREE_ROWS = 200_000, 30_000
MLP_ROWS = 20_000

_Predict = Callable[[np.ndarray], np.ndarray]  # scaled rows to class codes


@dataclass(frozen=True)
class _Training:
    X: pd.DataFrame
    codes: np.ndarray
    groups: np.ndarray | None
    columns: Columns
    seed: int

    @property
    def width(self) -> int:
        return self.columns.encode(self.X.iloc[:1]).shape[1]

    def sample(self, limit: int) -> np.ndarray:
        return sample_rows(self.codes, limit, self.seed)

    def scaled(self, rows: np.ndarray) -> tuple[Preprocessor, np.ndarray]:
        matrix = self.columns.encode(self.X.iloc[rows])
        scaler = Scaler.fit(matrix, len(self.columns.measurements), "standard")
        return Preprocessor(self.columns, scaler), scaler.transform(matrix)

    def share(self, rows: int) -> str:
        return f"{rows:,} of the {len(self.codes):,} training rows"


def score_baselines(
    X_train: Any,
    y_train: ArrayLike,
    X_test: Any,
    y_test: ArrayLike,
    *,
    models: Sequence[str] = ("svm", "forest"),
    train_groups: ArrayLike | None = None,
    test_groups: ArrayLike | None = None,
    seed: int = 0,
) -> list[Scores]:
    """Fit each of `models` ("svm", "forest", "mlp") on the training rows, and score it.

    Each result's `note` gives its settings, and any subsample that bounded its cost. Duplicate
    rows, and rows of one of `train_groups`, stay together in the SVM's inner folds.
    """
    for model in models:
        if model not in _BASELINES:
            raise ValueError(f"Unknown baseline {model!r}: choose from {', '.join(_BASELINES)}.")
    frame = as_frame(X_train)
    classes, codes = np.unique(np.ravel(y_train), return_inverse=True)
    groups = None if train_groups is None else np.ravel(train_groups)
    for what, values in (("labels", codes), ("groups", groups)):
        if values is not None and len(values) != len(frame):
            raise ValueError(f"There are {len(frame)} training rows but {len(values)} {what}.")
    if len(classes) < 2:
        raise ValueError("The training rows must hold at least two classes.")
    training = _Training(frame, codes, groups, Columns.fit(frame), seed % 2**32)

    results = []
    for model in models:
        name, fit = _BASELINES[model]
        with warnings.catch_warnings():
            # Iterations are capped on purpose, and many classes on few rows are the user's data.
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "The number of unique classes")
            preprocessor, answer, note = fit(training)
        predict = partial(_predict, preprocessor, answer, classes)
        answers = predict(X_test)
        results.append(
            score(
                name,
                y_test,
                answers,
                classes=classes,
                groups=test_groups,
                note=note,
                predict=predict,
            )
        )
    return results


def _in_threads(function: Callable[[Any], Any], jobs: Sequence[Any]) -> list[Any]:
    if len(jobs) <= 1:
        return list(map(function, jobs))
    with threadpool_limits(1), ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        return list(pool.map(function, jobs))


def _predict(
    preprocessor: Preprocessor, answer: _Predict, classes: np.ndarray, X: Any
) -> np.ndarray:
    frame = preprocessor.columns.select(X)
    blocks = [frame.iloc[start : start + 10_000] for start in range(0, len(frame), 10_000)]
    codes = _in_threads(lambda block: answer(preprocessor.transform(block)), blocks)
    return classes[np.concatenate([np.empty(0, int), *codes])]


def _svm(training: _Training) -> tuple[Preprocessor, _Predict, str]:
    C, gamma, note = _search_svm(training)
    # libsvm works out distances one at a time. On wide rows a matrix product is far quicker,
    # but then the whole kernel has to fit in memory.
    wide = training.width > 60
    rows = training.sample(WIDE_SVM_ROWS if wide else SVM_ROWS)
    preprocessor, x = training.scaled(rows)
    # The cap on steps is for each pair of classes, so it follows the size of a pair.
    steps = max(20_000, 20 * len(rows) // len(np.unique(training.codes)))
    svm = SVC(
        C=C, gamma=gamma, kernel="precomputed" if wide else "rbf", cache_size=500, max_iter=steps
    )
    svm.fit(_kernel(x.astype(float), x.astype(float), gamma) if wide else x, training.codes[rows])
    if len(rows) < len(training.codes):
        note += f" Then fitted on {training.share(len(rows))}, to bound its cost."
    return preprocessor, partial(_svm_predict, svm, x[svm.support_].astype(float)), note


def _search_svm(training: _Training) -> tuple[float, float, str]:
    # An SVM is a model for each pair of classes, so a search over very many would not end.
    sizes = np.bincount(training.codes)
    largest = np.argsort(-sizes, kind="stable")[:SVM_SEARCH_CLASSES]
    rows = np.flatnonzero(np.isin(training.codes, largest))
    rows = rows[sample_rows(training.codes[rows], SVM_SEARCH_ROWS, training.seed)]
    given = None if training.groups is None else training.groups[rows]
    groups = row_groups(training.X.iloc[rows], given)
    splits = [
        (rows[fit], rows[held])
        for fit, held in folds(training.codes[rows], groups, 5, seed=training.seed)
        if np.ptp(training.codes[rows[fit]]) > 0
    ]
    if not splits:
        note = "RBF kernel on standardised features; too few rows or groups to tune, so C = 1."
        return 1.0, 1 / training.width, note
    # Distances grow with the number of features, so wide tables need the grid to reach lower.
    gammas = [g for g in (1e-5, 1e-4) if g * training.width > 0.05] + list(GAMMA_GRID)

    def accuracies(split: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        fit, held = split
        preprocessor, x = training.scaled(fit)
        both = np.vstack([x, preprocessor.transform(training.X.iloc[held])]).astype(float)
        distances = euclidean_distances(both, both[: len(fit)], squared=True)
        grid = np.zeros((len(C_GRID), len(gammas)))
        for j, gamma in enumerate(gammas):
            own, others = np.split(np.exp(-gamma * distances), [len(fit)])
            for i, C in enumerate(C_GRID):
                svm = SVC(C=C, kernel="precomputed", max_iter=20_000).fit(own, training.codes[fit])
                grid[i:, j] = np.mean(_vote(svm, others[:, svm.support_]) == training.codes[held])
                if np.abs(svm.dual_coef_).max() < C:
                    break  # no row is at the bound C, so a larger C gives the same model
        return grid

    grid = np.mean(_in_threads(accuracies, splits), axis=0)
    i, j = np.unravel_index(grid.argmax(), grid.shape)
    where = "the training rows" if len(rows) == len(training.codes) else training.share(len(rows))
    if len(largest) < len(sizes):
        where += f", from the {len(largest)} largest classes"
    note = (
        f"RBF kernel on standardised features; C = {C_GRID[i]:g} and gamma = {gammas[j]:g}, the "
        f"best of {grid.size} pairs over {len(splits)} folds of {where}."
    )
    return C_GRID[i], gammas[j], note


def _kernel(x: np.ndarray, vectors: np.ndarray, gamma: float) -> np.ndarray:
    exponent = x @ (2 * gamma * vectors.T)
    exponent -= gamma * np.square(x).sum(axis=1)[:, None]
    exponent -= gamma * np.square(vectors).sum(axis=1)
    # The floor keeps clear of denormal numbers, which are very slow.
    return np.exp(np.clip(exponent, -60, 0, out=exponent), out=exponent)


def _svm_predict(svm: SVC, vectors: np.ndarray, x: np.ndarray) -> np.ndarray:
    """What `svm.predict` gives, by matrix products, which are many times quicker than libsvm."""
    step = max(32, 2**19 // max(len(vectors), len(svm.classes_) ** 2))
    blocks = np.split(x.astype(float), range(step, len(x), step))
    return np.concatenate([_vote(svm, _kernel(block, vectors, svm.gamma)) for block in blocks])


def _vote(svm: SVC, kernel: np.ndarray) -> np.ndarray:
    """The class that wins most pairs, from the (rows, support vectors) kernel."""
    k, ends = len(svm.classes_), np.cumsum(svm.n_support_)
    # (class, its opponent among the other k - 1 classes, rows)
    pull = np.empty((k, k - 1, len(kernel)))
    for i, (start, end) in enumerate(zip(ends - svm.n_support_, ends, strict=True)):
        np.matmul(svm.dual_coef_[:, start:end], kernel[:, start:end].T, out=pull[i])
    votes = np.zeros((k, len(kernel)), np.int16)
    for i, bias in enumerate(np.split(svm.intercept_, np.cumsum(range(k - 1, 1, -1)))):
        margin = pull[i, i:] + pull[i + 1 :, i] + bias[:, None]
        # scikit-learn flips the signs of a two-class model.
        wins = margin < 0 if k == 2 else margin > 0
        votes[i] += wins.sum(axis=0, dtype=np.int16)
        votes[i + 1 :] += ~wins
    return svm.classes_[votes.argmax(axis=0)]


def _forest(training: _Training) -> tuple[Preprocessor, _Predict, str]:
    width, n_classes = training.width, training.codes.max() + 1
    rows = training.sample(min(FOREST_POOL_ROWS, 30_000_000 // width))
    # A tree's time grows with the root of the width, and its memory with the classes.
    draw = int(min(len(rows), TREE_ROWS, 300_000 / np.sqrt(width), 600_000 / n_classes))
    preprocessor, x = training.scaled(rows)
    forest = RandomForestClassifier(
        max_samples=draw if draw < len(rows) else None, random_state=training.seed, n_jobs=-1
    )
    # Threads would add up the trees' votes in no fixed order.
    forest.fit(x, training.codes[rows]).set_params(n_jobs=1)
    note = f"{forest.n_estimators} trees with scikit-learn's default settings."
    if draw < len(training.codes):
        note += f" To bound its cost, each tree draws {training.share(draw)}"
        note += f", from a pool of {len(rows):,}." if len(rows) < len(training.codes) else "."
    return preprocessor, forest.predict, note


def _mlp(training: _Training) -> tuple[Preprocessor, _Predict, str]:
    rows = training.sample(min(MLP_ROWS, 5_000_000 // training.width))
    preprocessor, x = training.scaled(rows)
    epochs = int(np.clip(1e8 / (len(rows) * max(training.width, 50)), 20, 500))
    mlp = MLPClassifier(max_iter=epochs, random_state=training.seed).fit(x, training.codes[rows])
    note = (
        f"Backpropagation on standardised features: 100 ReLU units, {mlp.n_iter_} epochs of Adam."
    )
    if len(rows) < len(training.codes):
        note += f" Fitted on {training.share(len(rows))}, to bound its cost."
    return preprocessor, mlp.predict, note


_BASELINES = {"svm": ("SVM", _svm), "forest": ("Random forest", _forest), "mlp": ("MLP", _mlp)}
