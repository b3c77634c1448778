"""Fitting the novelty of a detector. Every scale in it comes from held-out rows."""

from dataclasses import replace

import numpy as np

from lit_models.data.plan import Split
from lit_models.data.schema import Schema
from lit_models.model.novelty import HealthyRows
from lit_models.model.novelty.window import Window, same
from lit_models.novelty.distances import fit_distances
from lit_models.novelty.limits import fit_limits, glitches
from lit_models.novelty.order import Order
from lit_models.novelty.threshold import threshold

_MOST_ROWS, _MOST_CELLS = 50_000, 5_000_000
# The shares of the false alarms that glitches may take, and that the distances get at least.
_GLITCH_ALARMS, _LEAST_ALARMS = 0.3, 0.25
# Of `distances.PARTS`. The last is blind to a broken tie between sensors, so it counts half.
_SHARES = np.array([0.4, 0.4, 0.2])
_SCALE_LEVEL = 0.9  # each distance is measured against this quantile of its held-out values
_LEAST_SCALE = 0.01  # a squared distance; for tables whose held-out rows all have equals
_TAIL_LEVEL = 0.98  # where single scores and windows' means are matched; rarer ones are too few
# A sensor is watched if, in training, it so rarely kept its value for half a window, and if its
# single repeats would so rarely fill a whole one by chance.
_HALF_STUCK, _CHANCE_STUCK = 1e-3, 1e-4
_FEWEST_STUCK_LAGS = 4  # a shorter repeat is a logger's hiccup


def fit_healthy(
    matrix: np.ndarray, schema: Schema, order: Order, false_alarms: float, seed: int, device: str
) -> HealthyRows:
    measurements = len(schema.measurements)
    restless = _restless(matrix, measurements, order)
    kept = _sample(matrix, order.folds, seed)
    # A glitch is left out, and its like will be flagged in new rows too.
    sampled = np.flatnonzero(kept)
    one_class = np.zeros(len(sampled), int)
    wild = glitches(matrix[sampled, :measurements], one_class, _GLITCH_ALARMS * false_alarms)
    kept[sampled[wild]] = False
    matrix, folds = matrix[kept], _among(kept, order.folds)

    parts = [*(train for train, _ in folds), np.arange(len(matrix))]
    *of_folds, distances = fit_distances(matrix, measurements, parts, seed, device)
    squares = [fit(matrix[held]) for fit, (_, held) in zip(of_folds, folds, strict=True)]
    scales = np.quantile(np.vstack(squares), _SCALE_LEVEL, axis=0)
    weights = _SHARES / scales.clip(_LEAST_SCALE)
    sequences = [np.sqrt(fold @ weights) for fold in squares]
    window = _fit_window(sequences, order.lags, restless)
    scores = np.concatenate([window.scores(s, np.arange(len(s)), s) for s in sequences])

    limits, excess = fit_limits(matrix, schema, folds, false_alarms)
    # The rows beyond the limits are false alarms already.
    within = excess == 0
    alarms_left = max(false_alarms - wild.mean() - (~within).mean(), _LEAST_ALARMS * false_alarms)
    cut = threshold(scores[within] if within.any() else scores, alarms_left) or 1.0
    return HealthyRows(distances, weights, window, limits, cut, false_alarms)


def _sample(matrix: np.ndarray, folds: list[Split], seed: int) -> np.ndarray:
    """Marks the held-out rows, and as many others as are worth their time."""
    size = min(_MOST_ROWS, _MOST_CELLS / matrix.shape[1])
    kept = np.random.default_rng(seed).random(len(matrix)) < size / len(matrix)
    for _, held in folds:
        kept[held] = True
    return kept


def _among(kept: np.ndarray, folds: list[Split]) -> list[Split]:
    """The folds of the rows that are marked, by their numbers among those."""
    numbers = np.cumsum(kept) - 1
    narrowed = [(numbers[train[kept[train]]], numbers[held[kept[held]]]) for train, held in folds]
    return [(train, held) for train, held in narrowed if len(train) and len(held)]


def _fit_window(sequences: list[np.ndarray], lags: int, restless: np.ndarray) -> Window:
    """With the gain at which a window's mean raises as many false alarms as a single score."""
    scores = np.concatenate(sequences)
    window = Window(lags, float(np.median(scores)), 1.0, restless)
    means = np.concatenate([window.means(s, np.arange(len(s)), s) for s in sequences])
    single, mean = np.quantile([scores, means], _TAIL_LEVEL, axis=1)
    return replace(window, gain=float(single / mean)) if single > mean else window


def _restless(matrix: np.ndarray, measurements: int, order: Order) -> np.ndarray:
    """The measurements that would be stuck if they kept one value for a whole window."""
    watched: list[int] = []
    if order.lags < _FEWEST_STUCK_LAGS or len(matrix) <= order.lags:
        return np.array(watched, np.int64)
    half = (order.lags + 1) // 2
    for column in range(measurements):
        values = matrix[order.rows, column]
        repeats = same(values[1:], values[:-1])
        half_stuck = np.convolve(repeats, np.ones(half), "valid") == half
        if half_stuck.mean() <= _HALF_STUCK and repeats.mean() ** order.lags <= _CHANCE_STUCK:
            watched.append(column)
    return np.array(watched, np.int64)
