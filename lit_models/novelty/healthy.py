"""Fitting the novelty of a detector. Every scale in it comes from held-out rows."""

from dataclasses import replace

import numpy as np

from lit_models.data.schema import Schema
from lit_models.model.novelty import HealthyRows
from lit_models.model.novelty.window import Window, same
from lit_models.novelty.distances import fit_distances
from lit_models.novelty.order import Order
from lit_models.novelty.threshold import threshold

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
    parts = [*(train for train, _ in order.folds), order.rows]
    *of_folds, distances = fit_distances(matrix, measurements, parts, seed, device)
    squares = [fit(matrix[held]) for fit, (_, held) in zip(of_folds, order.folds, strict=True)]
    scales = np.quantile(np.vstack(squares), _SCALE_LEVEL, axis=0)
    weights = _SHARES / scales.clip(_LEAST_SCALE)
    sequences = [np.sqrt(fold @ weights) for fold in squares]

    window = _fit_window(sequences, order.lags, _restless(matrix, measurements, order))
    held_out = np.concatenate([window.scores(s, np.arange(len(s)), s) for s in sequences])
    limit = threshold(held_out, false_alarms) or 1.0
    return HealthyRows(distances, weights, window, limit, false_alarms)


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
