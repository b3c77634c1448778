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
_SEARCH_STEPS, _FINAL_STEPS = 20_000, 1_000_000
_BLOCK_ROWS = 500  # that one thread predicts at a time
# A pair is clearly behind by this many standard errors, on at least this many held-out rows.
_CLEAR, _RACE_ROWS = 3, 50

Pair = tuple[float, float]  # C and gamma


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
    svm = kind(C=choice.C, gamma=choice.gamma, cache_size=500, max_iter=_FINAL_STEPS)
    weights = _miss_weights(training, training.targets)
    svm.fit(training.standardised.x, training.targets, weights)
    note = f"RBF kernel on standardised features; {choice.note}."
    if weights is not None:
        note += " It has no probabilities, so faults weigh the miss cost in its training."
    if svm.fit_status_:
        note += f" It had not converged after {_FINAL_STEPS:,} steps."
    work = len(svm.support_) * _kernel_cost(training.shape) * _COLUMN_WORK
    predict = partial(_predict_in_threads, svm, training.threads)
    return Fitted(training.standardised, predict, note, work)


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
    pairs = [(C, gamma) for C in C_GRID for gamma in gammas]
    C, gamma = _race(training, pairs, splits)
    note = f"C = {C:g} and gamma = {gamma:g}, the best of {len(pairs)} pairs over "
    if len(rows) == len(targets):
        note += f"{len(splits)} folds of the training rows"
    else:
        note += f"{len(splits)} folds of {len(rows):,} rows, then fitted on all {len(targets):,}"
    return Choice(C, gamma, note)


def _race(training: Training, pairs: list[Pair], splits: list[Split]) -> Pair:
    """The pair with the best mean over the folds. Those that fall clearly behind stop early."""
    by_fold: dict[Pair, list[np.ndarray]] = {pair: [] for pair in pairs}
    for split in splits:
        attempt = partial(_try_gamma, _fold(training, split), pairs, training)
        for results in in_threads(attempt, sorted({gamma for _, gamma in pairs}), training.threads):
            for pair, merits in results.items():
                by_fold[pair].append(merits)
        best = max(pairs, key=lambda pair: np.mean([fold.mean() for fold in by_fold[pair]]))
        gaps = {pair: np.hstack(by_fold[best]) - np.hstack(by_fold[pair]) for pair in pairs}
        pairs = [pair for pair in pairs if pair == best or not _is_clear(gaps[pair])]
    return best


def _is_clear(gaps: np.ndarray) -> bool:
    return len(gaps) >= _RACE_ROWS and gaps.mean() > _CLEAR * gaps.std() / np.sqrt(len(gaps))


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


def _try_gamma(
    fold: Fold, pairs: list[Pair], training: Training, gamma: float
) -> dict[Pair, np.ndarray]:
    """For those of `pairs` with this gamma, each held-out row's hit, or minus its squared error
    or its cost."""
    is_quantity, weights = training.is_quantity, _miss_weights(training, fold.fitted)
    costs = training.decision.costs(training.shape.classes)
    # The floor keeps clear of denormal numbers, which are very slow.
    kernel = np.exp(np.maximum(-gamma * fold.distances, -60))
    own, others = np.split(kernel, [len(fold.fitted)])
    kind, results, at_bound = SVR if is_quantity else SVC, {}, True
    for C in sorted(C for C, its_gamma in pairs if its_gamma == gamma):
        if at_bound:  # once no row is at the bound C, a larger C gives the same model
            with config_context(assume_finite=True, skip_parameter_validation=True):
                svm = kind(C=C, kernel="precomputed", max_iter=_SEARCH_STEPS)
                svm.fit(own, fold.fitted, weights)
                answers = svm.predict(others)
            bounds = C if weights is None else C * weights[svm.support_]
            at_bound = bool((np.abs(svm.dual_coef_) >= bounds).any())
        if is_quantity:
            results[C, gamma] = -np.square(answers - fold.held)
        elif costs is not None:
            results[C, gamma] = -costs[fold.held, answers]
        else:
            results[C, gamma] = (answers == fold.held).astype(float)
    return results


def _miss_weights(training: Training, targets: np.ndarray) -> np.ndarray | None:
    decision = training.decision
    if decision.miss_cost == 1:
        return None
    return np.where(targets == decision.healthy, 1.0, decision.miss_cost)


def _kernel_cost(shape: Shape) -> int:
    return shape.width + shape.classes + _KERNEL_OVERHEAD


def _predict_in_threads(svm: Any, threads: int, x: np.ndarray) -> np.ndarray:
    blocks = np.array_split(x, 1 + len(x) // _BLOCK_ROWS)
    return np.concatenate(in_threads(svm.predict, blocks, threads))
