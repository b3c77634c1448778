"""scikit-learn's RBF support vector machine, grid-searched and then fitted on all the rows."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.svm import SVC, SVR

from lit_models.data.plan import Split
from lit_models.report.baselines.common import Fitted, Shape, Training, in_threads
from lit_models.report.sampling import sample_rows

C_GRID = (0.1, 1.0, 10.0, 100.0, 1000.0)
GAMMA_GRID = (0.001, 0.01, 0.1, 1.0)
SEARCH_ROWS, SEARCH_CLASSES = 2_000, 30
SVM_WORK = 5e10  # training rows, times all rows, times the cost of a kernel value

_KERNEL_OVERHEAD = 100  # what one kernel value costs however few the columns, in columns
_COLUMN_WORK = 8  # libsvm takes as long for a column as a matrix product does for this many
# With a large C on noisy rows libsvm may never converge, so its steps are capped.
_SEARCH_STEPS, _STEPS_A_ROW = 20_000, 100
_BLOCK_ROWS = 500  # that one thread predicts at a time


class Choice(NamedTuple):
    C: float
    gamma: float
    note: str


class Fold(NamedTuple):
    distances: np.ndarray  # squared, from the fitted and then the held-out rows to the fitted
    fitted: np.ndarray  # their targets
    held: np.ndarray


def can_afford_svm(shape: Shape) -> bool:
    return shape.rows * (shape.rows + shape.test_rows) * _kernel_cost(shape) <= SVM_WORK


def fit_svm(training: Training) -> Fitted:
    choice, kind = search(training), SVR if training.is_quantity else SVC
    steps = max(_SEARCH_STEPS, _STEPS_A_ROW * training.shape.rows)
    svm = training.fit(kind(C=choice.C, gamma=choice.gamma, cache_size=500, max_iter=steps))
    note = f"RBF kernel on standardised features; {choice.note}."
    if svm.fit_status_:
        note += f" It had not converged after {steps:,} steps."
    work = len(svm.support_) * _kernel_cost(training.shape) * _COLUMN_WORK
    return Fitted(partial(_predict_in_threads, svm), note, work)


def search(training: Training) -> Choice:
    targets, width = training.targets, training.shape.width
    rows = _search_rows(training)
    k = 5 if len(rows) <= 1_000 else 3
    splits = [
        (rows[fit], rows[held])
        for fit, held in training.plan.take(rows).folds(targets[rows], k, training.seed)
        if np.ptp(targets[rows[fit]]) > 0
    ]
    if not splits:
        return Choice(1.0, 1 / width, "too few rows or groups to tune, so C = 1")
    # Distances grow with the number of features, so wide tables need the grid to reach lower.
    gammas = [g for g in (1e-5, 1e-4) if g * width > 0.05] + list(GAMMA_GRID)
    folds = [_fold(training, split) for split in splits]
    jobs = [(gamma, fold) for gamma in gammas for fold in folds]
    results = in_threads(lambda job: _try_each_c(job[0], job[1], training.is_quantity), jobs)
    merit = np.reshape(results, (len(gammas), len(folds), -1)).mean(axis=1).T  # (C, gamma)
    i, j = np.unravel_index(merit.argmax(), merit.shape)
    note = f"C = {C_GRID[i]:g} and gamma = {gammas[j]:g}, the best of {merit.size} pairs over "
    if len(rows) == len(targets):
        note += f"{len(folds)} folds of the training rows"
    else:
        note += f"{len(folds)} folds of {len(rows):,} rows, then fitted on all {len(targets):,}"
    return Choice(C_GRID[i], gammas[j], note)


def _search_rows(training: Training) -> np.ndarray:
    if training.is_quantity:
        return sample_rows(np.zeros(training.shape.rows, int), SEARCH_ROWS, training.seed)
    # An SVM is a model for each pair of classes, so a search over very many would not end.
    largest = np.argsort(-np.bincount(training.targets), kind="stable")[:SEARCH_CLASSES]
    rows = np.flatnonzero(np.isin(training.targets, largest))
    return rows[sample_rows(training.targets[rows], SEARCH_ROWS, training.seed)]


def _fold(training: Training, split: Split) -> Fold:
    fit, held = split
    preprocessor, x = training.scaled(fit)
    both = np.vstack([x, preprocessor.transform(training.X.iloc[held])]).astype(float)
    distances = euclidean_distances(both, both[: len(fit)], squared=True)
    return Fold(distances, training.targets[fit], training.targets[held])


def _try_each_c(gamma: float, fold: Fold, is_quantity: bool) -> np.ndarray:
    """For each C, the held-out accuracy, or minus the mean squared error."""
    # The floor keeps clear of denormal numbers, which are very slow.
    kernel = np.exp(np.maximum(-gamma * fold.distances, -60))
    own, others = np.split(kernel, [len(fold.fitted)])
    kind, merits = SVR if is_quantity else SVC, np.zeros(len(C_GRID))
    for i, C in enumerate(C_GRID):
        with config_context(assume_finite=True, skip_parameter_validation=True):
            svm = kind(C=C, kernel="precomputed", max_iter=_SEARCH_STEPS).fit(own, fold.fitted)
            answers = svm.predict(others)
        if is_quantity:
            merits[i:] = -np.mean((answers - fold.held) ** 2)
        else:
            merits[i:] = np.mean(answers == fold.held)
        if np.abs(svm.dual_coef_).max(initial=0) < C:
            break  # no row is at the bound C, so a larger C gives the same model
    return merits


def _kernel_cost(shape: Shape) -> int:
    return shape.width + shape.classes + _KERNEL_OVERHEAD


def _predict_in_threads(svm: Any, x: np.ndarray) -> np.ndarray:
    return np.concatenate(in_threads(svm.predict, np.array_split(x, 1 + len(x) // _BLOCK_ROWS)))
