"""The detectors that a plant would try first, with thresholds from held-out rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest

from lit_models.data.plan import Split
from lit_models.data.scaling import Scaler
from lit_models.model.novelty.codes import Codes
from lit_models.novelty.codes import find_codes, spared_rows
from lit_models.novelty.distances import fit_scaler
from lit_models.novelty.order import thinned
from lit_models.novelty.threshold import threshold

Score = Callable[[np.ndarray], np.ndarray]  # of standardised rows; higher is stranger
_PCA_VARIANCE = 0.9  # the share that the components keep
_SINGULAR = 1e-6  # added to each variance, for columns that are constant or repeat others
_MOST_CELLS = 5_000_000  # of the rows that a baseline is fitted on
_MOST_AXES = 1000  # bounds the time on a wide table, whose other directions are pooled
_BLOCK_CELLS = 1 << 20


def _principal_axes(x: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Variances, largest first, and their axes as columns."""
    if not x.any():
        return np.zeros(0), np.zeros((x.shape[1], 0))
    pca = PCA(min(*x.shape, _MOST_AXES), random_state=seed).fit(x)
    return pca.explained_variance_, pca.components_.T


def _total_variance(centred: np.ndarray) -> float:
    return float(np.square(centred).sum()) / max(len(centred) - 1, 1)


def pca_residual(x: np.ndarray, seed: int) -> Score:
    """The distance from the leading principal components: the root of the Q statistic."""
    variances, axes = _principal_axes(x, seed)
    enough = 1 + np.searchsorted(variances.cumsum(), _PCA_VARIANCE * _total_variance(x))
    kept = axes[:, : min(enough, x.shape[1] - 1)]  # some direction must be left to measure in
    return lambda rows: np.linalg.norm(rows - rows @ kept @ kept.T, axis=1)


def mahalanobis(x: np.ndarray, seed: int) -> Score:
    """The root of Hotelling's T²."""
    variances, axes = _principal_axes(x, seed)
    left_over = max(_total_variance(x) - variances.sum(), 0)
    pooled = left_over / max(x.shape[1] - len(variances), 1)

    def score(rows: np.ndarray) -> np.ndarray:
        along = np.square(rows @ axes)
        across = (np.square(rows).sum(axis=1) - along.sum(axis=1)).clip(0)
        return np.sqrt(along @ (1 / (variances + _SINGULAR)) + across / (pooled + _SINGULAR))

    return score


def isolation_forest(x: np.ndarray, seed: int) -> Score:
    forest = IsolationForest(random_state=seed).fit(x)
    return lambda rows: -forest.score_samples(rows)


METHODS: dict[str, Callable[[np.ndarray, int], Score]] = {
    "PCA residual": pca_residual,
    "Mahalanobis": mahalanobis,
    "Isolation forest": isolation_forest,
}


@dataclass(frozen=True, eq=False)
class Baseline:
    name: str
    scaler: Scaler
    score: Score
    threshold: float = 1.0

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        """From rows as `Schema.encode` gives them to (rows,). Above 1 is flagged."""
        scores = np.empty(len(matrix))
        step = max(1, _BLOCK_CELLS // matrix.shape[1])
        for start in range(0, len(matrix), step):
            rows = slice(start, start + step)
            scores[rows] = self.score(self.scaler.transform(matrix[rows], np.float64))
        return scores / self.threshold


def fit_baselines(
    matrix: np.ndarray,
    measurements: int,
    folds: Sequence[Split],
    false_alarms: float,
    seed: int = 0,
    codes: Codes | None = None,
) -> list[Baseline]:
    """`matrix` holds the healthy training rows, and `folds` and `codes` are the detector's."""
    most_rows = max(_MOST_AXES, _MOST_CELLS // matrix.shape[1])
    # Bad-value codes are kept from them as from the detector, which they would otherwise flatter.
    if codes is None:
        codes = find_codes(matrix[thinned(np.arange(len(matrix)), most_rows), :measurements])
    sound = ~spared_rows(codes.cells(matrix))
    matrix = codes.as_gaps(matrix)
    folds = [(train[sound[train]], held[sound[held]]) for train, held in folds]
    folds = [(train, held) for train, held in folds if len(train) and len(held)]

    def fitted(rows: np.ndarray) -> list[Baseline]:
        if len(rows) > most_rows:
            rows = np.random.default_rng(seed).choice(rows, most_rows, replace=False)
        scaler = fit_scaler(matrix[rows], measurements)
        x = scaler.transform(matrix[rows], float)
        return [Baseline(name, scaler, method(x, seed)) for name, method in METHODS.items()]

    # (methods, held-out rows)
    held_out = np.hstack([[own(matrix[held]) for own in fitted(train)] for train, held in folds])
    return [
        replace(baseline, threshold=threshold(scores, false_alarms) or 1.0)
        for baseline, scores in zip(fitted(np.flatnonzero(sound)), held_out, strict=True)
    ]
