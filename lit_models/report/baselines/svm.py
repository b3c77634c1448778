"""A grid-searched RBF support vector machine."""

from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.svm import SVC

from lit_models.data.plan import Split
from lit_models.report.baselines.common import Baseline, Training, in_threads
from lit_models.report.sampling import sample_rows

C_GRID = (0.1, 1.0, 10.0, 100.0, 1000.0)
GAMMA_GRID = (0.001, 0.01, 0.1, 1.0)
SEARCH_ROWS, SEARCH_CLASSES = 2_000, 30
FEWEST_ROWS, MOST_ROWS, MOST_WIDE_ROWS = 3_000, 15_000, 6_000
TEST_KERNEL = 1.4e9  # test rows times support vectors


class Choice(NamedTuple):
    C: float
    gamma: float
    note: str
    error: float = 0.5  # in cross-validation
    vectors: float = 1.0  # the share of rows that became support vectors


def fit_svm(training: Training) -> Baseline:
    choice = search(training)
    # libsvm works out distances one at a time. On wide rows a matrix product is far quicker,
    # but then the whole kernel has to fit in memory.
    wide = training.width > 60
    limit = min(
        MOST_WIDE_ROWS if wide else MOST_ROWS,
        5_500 / np.sqrt(choice.error + 1e-3),  # a fit's time follows rows times mistakes
        TEST_KERNEL / (max(training.test_size, 1) * choice.vectors * (1 + training.width / 200)),
    )
    rows = training.sample(max(limit, FEWEST_ROWS))
    preprocessor, x = training.scaled(rows)
    x = x.astype(float)
    svm = SVC(
        C=choice.C,
        gamma=choice.gamma,
        kernel="precomputed" if wide else "rbf",
        cache_size=500,
        # The cap on steps is for each pair of classes, so it follows the size of a pair.
        max_iter=max(20_000, 20 * len(rows) // (training.codes.max() + 1)),
    )
    svm.fit(_kernel(*_factors(x, x, choice.gamma)) if wide else x, training.codes[rows])
    note = f"RBF kernel on standardised features; {choice.note}."
    if len(rows) < len(training.codes):
        note += f" Then fitted on {training.share(len(rows))}, to bound its cost."
    return Baseline(preprocessor, partial(predict, svm, x[svm.support_]), note, len(rows))


def search(training: Training) -> Choice:
    # An SVM is a model for each pair of classes, so a search over very many would not end.
    sizes = np.bincount(training.codes)
    largest = np.argsort(-sizes, kind="stable")[:SEARCH_CLASSES]
    rows = np.flatnonzero(np.isin(training.codes, largest))
    rows = rows[sample_rows(training.codes[rows], SEARCH_ROWS, training.seed)]
    k = 5 if len(rows) <= 1_000 else 3
    splits = [
        (rows[fit], rows[held])
        for fit, held in training.plan.take(rows).folds(training.codes[rows], k, training.seed)
        if np.ptp(training.codes[rows[fit]]) > 0
    ]
    if not splits:
        return Choice(1.0, 1 / training.width, "too few rows or groups to tune, so C = 1")
    # Distances grow with the number of features, so wide tables need the grid to reach lower.
    gammas = [g for g in (1e-5, 1e-4) if g * training.width > 0.05] + list(GAMMA_GRID)
    prepared = [_fold(training, split) for split in splits]
    jobs = [(gamma, *fold) for gamma in gammas for fold in prepared]
    results = np.reshape(
        in_threads(lambda job: _try_each_c(*job), jobs), (len(gammas), len(splits), -1, 2)
    )
    accuracy, vectors = results.mean(axis=1).T  # each (C, gamma)
    i, j = np.unravel_index(accuracy.argmax(), accuracy.shape)
    note = (
        f"C = {C_GRID[i]:g} and gamma = {gammas[j]:g}, the best of {accuracy.size} pairs over "
        f"{len(splits)} folds of {training.share(len(rows))}"
    )
    if len(largest) < len(sizes):
        note += f", from the {len(largest)} largest classes"
    return Choice(C_GRID[i], gammas[j], note, 1 - accuracy[i, j], vectors[i, j])


def _fold(training: Training, split: Split) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Squared distances from the fitted, then the held-out rows to the fitted; and their labels."""
    fit, held = split
    preprocessor, x = training.scaled(fit)
    both = np.vstack([x, preprocessor.transform(training.X.iloc[held])]).astype(float)
    distances = euclidean_distances(both, both[: len(fit)], squared=True)
    return distances, training.codes[fit], training.codes[held]


def _try_each_c(gamma: float, distances: np.ndarray, y: np.ndarray, held: np.ndarray) -> np.ndarray:
    """For each C, the held-out accuracy and the share of rows that are support vectors."""
    own, others = np.split(np.exp(np.maximum(-gamma * distances, -60)), [len(y)])
    results = np.zeros((len(C_GRID), 2))
    for i, C in enumerate(C_GRID):
        svm = SVC(C=C, kernel="precomputed", max_iter=20_000).fit(own, y)
        answers = _vote(svm, _pull(svm, others[:, svm.support_]))
        results[i:] = np.mean(answers == held), len(svm.support_) / len(y)
        if np.abs(svm.dual_coef_).max() < C:
            break  # no row is at the bound C, so a larger C gives the same model
    return results


def predict(svm: SVC, vectors: np.ndarray, x: np.ndarray) -> np.ndarray:
    """What `svm.predict` gives, by matrix products, which are many times quicker than libsvm.

    Large machines use single precision, which can flip a row that lies on a boundary.
    """
    dtype = np.float32 if len(vectors) > 1500 else np.float64
    left, right = (factor.astype(dtype) for factor in _factors(x, vectors, svm.gamma))

    def pull(block: np.ndarray) -> np.ndarray:
        kernel = _kernel(block, right)
        # A pair's coefficients sum to zero, so a shift changes nothing but the rounding error.
        kernel -= kernel[:, :: -(-len(vectors) // 16)].mean(axis=1, keepdims=True)
        return _pull(svm, kernel)

    answers = [
        _vote(svm, np.concatenate([pull(b) for b in _blocks(part, 2**19 // len(vectors))], axis=2))
        for part in _blocks(left, 2**22 // len(svm.classes_) ** 2)
    ]
    return np.concatenate(answers)


def _blocks(x: np.ndarray, rows: int) -> list[np.ndarray]:
    return np.array_split(x, 1 + len(x) // max(rows, 32))


def _factors(x: np.ndarray, vectors: np.ndarray, gamma: float) -> tuple[np.ndarray, np.ndarray]:
    """Two matrices whose product is -gamma times the squared distances."""
    left = np.c_[x, np.square(x, dtype=float).sum(axis=1), np.ones(len(x))]
    right = np.c_[2 * vectors, -np.ones(len(vectors)), -np.square(vectors).sum(axis=1)]
    return left, np.ascontiguousarray(gamma * right.T)


def _kernel(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    exponent = left @ right
    # The floor keeps clear of denormal numbers, which are very slow.
    return np.exp(np.clip(exponent, -60, 0, out=exponent), out=exponent)


def _pull(svm: SVC, kernel: np.ndarray) -> np.ndarray:
    """From the (rows, support vectors) kernel: (class, opponent among the other classes, rows)."""
    ends, weights = np.cumsum(svm.n_support_), svm.dual_coef_.astype(kernel.dtype)
    spans = zip(ends - svm.n_support_, ends, strict=True)
    return np.stack([weights[:, start:end] @ kernel[:, start:end].T for start, end in spans])


def _vote(svm: SVC, pull: np.ndarray) -> np.ndarray:
    """The class that wins most pairs."""
    k, _, rows = pull.shape
    votes = np.zeros((k, rows), np.int16)
    biases = np.split(svm.intercept_.astype(pull.dtype), np.cumsum(range(k - 1, 1, -1)))
    for i, bias in enumerate(biases):
        margin = pull[i, i:] + pull[i + 1 :, i] + bias[:, None]
        # scikit-learn flips the signs of a two-class model.
        wins = margin < 0 if k == 2 else margin > 0
        votes[i] += wins.sum(axis=0, dtype=np.int16)
        votes[i + 1 :] += ~wins
    return svm.classes_[votes.argmax(axis=0)]
