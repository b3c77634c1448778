"""The scalings: from an encoded matrix to a network's input."""

from __future__ import annotations

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

SCALINGS = ("standard", "minmax", "quantile", "bins", "steps", "whiten")
KNOTS = 65
_STEP_HEIGHT = 1.4
# The ramps of "steps". In a wide table each of many classes has columns of its own to be told by.
_USUAL_STEPS, _STEPS_OF_A_CLASS, _MOST_STEPS = 64, 14, 320
# Scaled values are cut off here, so that one wild reading cannot overflow a network.
LIMIT = 100.0
_WHITEN_FLOOR = 0.01  # a variance; keeps directions that hold only noise from being blown up
_SAMPLE_ROWS = 100_000
_BLOCK_CELLS = 1 << 20


@dataclass(frozen=True)
class Scaler:
    """Fills gaps and scales an encoded matrix, with statistics of the rows given to `fit`.

    A column that is constant in those rows comes out as zero, so a category seen only outside a
    fold has no effect inside it.
    """

    fill: np.ndarray  # (columns,)
    center: np.ndarray  # (columns,)
    gain: np.ndarray  # (columns,)
    knots: np.ndarray | None = None  # (measurements, KNOTS): quantiles, ties included
    scores: np.ndarray | None = None  # (measurements, KNOTS): what each knot maps to
    edges: np.ndarray | None = None
    stepped: np.ndarray | None = None  # (steps,): the column that each step reads
    steps: np.ndarray | None = None  # (4, steps): each one's low, high, center and gain
    mean: np.ndarray | None = None  # PCA and whitening
    components: np.ndarray | None = None  # (inputs, kept)

    @classmethod
    def fit(
        cls,
        matrix: np.ndarray,
        measurements: int,
        scaling: str,
        pca: int | None = None,
        y: np.ndarray | None = None,
        classes: int | None = None,
    ) -> Scaler:
        """Only "steps" reads `y`, the rows' targets, and the number of `classes` in all folds."""
        if scaling not in SCALINGS:
            raise ValueError(f"scaling must be one of {SCALINGS}, got {scaling!r}.")
        ranked = scaling in ("quantile", "bins", "steps")
        step = max(1, _BLOCK_CELLS // len(matrix))
        blocks = (_Summary.of(matrix[:, j : j + step]) for j in range(0, matrix.shape[1], step))
        low, high, mean, spread, fill, knots = map(np.concatenate, zip(*blocks, strict=True))
        varies, flag = low < high, np.arange(len(low)) >= measurements
        scores = np.zeros((measurements, KNOTS))
        if ranked:
            center, spread = np.zeros_like(mean), np.ones_like(spread)
            for j in np.flatnonzero(varies & ~flag):
                scores[j] = _normal_scores(knots[j])
        elif scaling == "minmax":
            center, spread = (low + high) / 2, (high - low) / 2
        else:
            center = mean
        center, spread = np.where(flag, mean, center), np.where(flag, 0.5, spread)
        gain = np.divide(1, spread, np.zeros_like(spread), where=varies)
        fill, center = np.where(varies, fill, 0.0), np.where(varies, center, 0.0)
        knots = np.where(varies[:, None], knots, 0.0)[:measurements]
        parts: dict[str, Any] = {"fill": fill, "center": center, "gain": gain}
        if ranked and measurements:
            parts |= {"knots": knots, "scores": scores}
            parts["edges"] = _bin_edges(measurements) if scaling == "bins" else None
        if scaling == "steps":
            assert y is not None
            count = _step_count(matrix.shape[1], classes)
            parts["stepped"], parts["steps"], weights = _steps(matrix, fill, y, count)
            parts["gain"] = gain * weights
        if pca is not None or scaling == "whiten":
            inputs = cls(**parts).transform(_sample(matrix), np.float64)
            parts["mean"] = inputs.mean(axis=0)
            inputs -= parts["mean"]
            variances, axes = _principal_axes(inputs)
            # Every fold must come out equally wide, so axes that its rows do not span are zero.
            width = min(inputs.shape[1], pca or len(variances))
            variances = np.pad(variances, (0, max(0, width - len(variances))))[:width]
            axes = np.pad(axes, ((0, 0), (0, max(0, width - axes.shape[1]))))[:, :width]
            gains = (variances + _WHITEN_FLOOR) ** (-0.5 if scaling == "whiten" else 0)
            axes_out = axes * gains / (np.sqrt((variances * gains**2).mean()) or 1.0)
            # Turned back, each input is still mostly one feature, which is what masking assumes.
            parts["components"] = axes_out @ axes.T if pca is None else axes_out
        return cls(**parts)

    @staticmethod
    def width(columns: int, measurements: int, scaling: str, classes: int | None = None) -> int:
        """How many numbers a row becomes, before any PCA."""
        if scaling == "bins":
            return columns + measurements * (len(_bin_edges(measurements)) - 1)
        if scaling == "steps":
            return columns + _step_count(columns, classes)
        return columns

    def transform(self, matrix: np.ndarray, dtype: type = np.float32) -> np.ndarray:
        out: np.ndarray = np.empty((len(matrix), self._scale(matrix[:0]).shape[1]), dtype)
        step = max(256, _BLOCK_CELLS // out.shape[1])
        for start in range(0, len(matrix), step):
            out[start : start + step] = self._scale(matrix[start : start + step])
        return out

    def _scale(self, block: np.ndarray) -> np.ndarray:
        z = np.where(np.isnan(block), self.fill, block)
        stepped = None if self.stepped is None else z[:, self.stepped]
        if self.knots is not None and self.scores is not None:
            for j, (knots, scores) in enumerate(zip(self.knots, self.scores, strict=True)):
                z[:, j] = np.interp(z[:, j], knots, scores)
        z -= self.center
        z *= self.gain
        np.clip(z, -LIMIT, LIMIT, out=z)
        if self.knots is not None and self.edges is not None:
            n = len(self.knots)
            ramps = [
                np.clip((2 * z[:, :n] - low - high) / (high - low), -1, 1) * self.gain[:n]
                for low, high in zip(self.edges[:-1], self.edges[1:], strict=True)
            ]
            z = np.hstack([z, *ramps])
        if stepped is not None and self.steps is not None:
            low, high, center, gain = self.steps
            z = np.hstack([z, (stepped.clip(low, high) - center) * gain])
        if self.components is not None:
            z = (z - self.mean) @ self.components
        return z


def _step_count(columns: int, classes: int | None) -> int:
    wanted = min(columns, _STEPS_OF_A_CLASS * (classes or 0))
    return int(np.clip(wanted, _USUAL_STEPS, _MOST_STEPS))


def _steps(
    matrix: np.ndarray, fill: np.ndarray, y: np.ndarray, count: int
) -> tuple[np.ndarray, ...]:
    """A short ramp across each threshold, and a weight for each column.

    What the trees value comes out larger, so the noise of training drowns the rest first.
    """
    from lit_models.data.thresholds import find_thresholds  # predicting needs no scikit-learn

    def relative(values: np.ndarray) -> np.ndarray:
        return values / (np.sqrt(np.square(values).mean()) or 1.0)

    columns, low, high, worth, importance = find_thresholds(matrix, fill, y, count)
    values = _sample(matrix)[:, columns]
    center = np.where(np.isnan(values), fill[columns], values).clip(low, high).mean(axis=0)
    height = _STEP_HEIGHT * relative(worth**0.25)
    gain = np.divide(height, high - low, np.zeros_like(height), where=high > low)
    weights = relative(np.sqrt(relative(importance) + 1e-3))
    return columns, np.array([low, high, center, gain]), weights


def _principal_axes(centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Variances, largest first, and their axes as columns."""
    rows, columns = centred.shape
    if rows >= columns:
        variances, axes = np.linalg.eigh(centred.T @ centred / rows)
        return variances[::-1].clip(0), axes[:, ::-1]
    _, lengths, axes = np.linalg.svd(centred, full_matrices=False)
    return lengths**2 / rows, axes.T


def _sample(rows: np.ndarray) -> np.ndarray:
    if len(rows) <= _SAMPLE_ROWS:
        return rows
    return rows[np.random.default_rng(0).integers(len(rows), size=_SAMPLE_ROWS)]


_SCORES = np.linspace(-2.5, 2.5, KNOTS)
_LEVELS = np.array([NormalDist().cdf(score) for score in _SCORES])


def _bin_edges(measurements: int) -> np.ndarray:
    """The scores between which "bins" adds a ramp for each feature: fewer in a wide table."""
    count = int(np.clip(400 // max(measurements, 1), 3, 20))
    inner = [NormalDist(sigma=1.25).inv_cdf(i / count) for i in range(1, count)]
    return np.array([_SCORES[0], *inner, _SCORES[-1]])


def _normal_scores(knots: np.ndarray) -> np.ndarray:
    # Tied knots share one score, which keeps the map continuous.
    tie = np.cumsum(np.diff(knots, prepend=knots[0]) > 0)
    scores = (np.bincount(tie, _SCORES) / np.bincount(tie))[tie]
    return scores - np.average(scores, weights=np.gradient(_LEVELS))


class _Summary(NamedTuple):
    """Statistics of each column, gaps left out. They are NaN for a column of nothing else."""

    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray
    spread: np.ndarray
    median: np.ndarray
    knots: np.ndarray

    @classmethod
    def of(cls, block: np.ndarray) -> _Summary:
        x = np.ascontiguousarray(block.T)
        known = ~np.isnan(x)
        low, high, count = np.fmin.reduce(x, 1), np.fmax.reduce(x, 1), known.sum(1)
        with np.errstate(all="ignore"):
            mean = np.where(known, x, 0).sum(1) / count
            # Dividing by the range first keeps the squares of huge or tiny units finite.
            offsets = np.where(known, (x - mean[:, None]) / (high - low)[:, None], 0)
            spread = np.sqrt(np.einsum("ij,ij->i", offsets, offsets) / count) * (high - low)
        ordered = np.sort(_sample(x.T).T)  # gaps go last
        last = (~np.isnan(ordered)).sum(1, keepdims=True).clip(1) - 1
        knots = np.take_along_axis(ordered, np.rint(last * _LEVELS).astype(int), 1)
        knots = np.where(np.isnan(knots), mean[:, None], knots)  # the sample held only gaps
        knots[:, 0], knots[:, -1] = low, high
        return cls(low, high, mean, spread, knots[:, KNOTS // 2], knots)
