"""Fitting the novelty of a detector. Every scale in it comes from held-out rows."""

import numpy as np

from lit_models.data.plan import Split
from lit_models.model.novelty import HealthyRows
from lit_models.model.novelty.window import Measured
from lit_models.novelty.distances import fit_distances
from lit_models.novelty.limits import fit_limits, glitches, loosened
from lit_models.novelty.order import Order
from lit_models.novelty.straying import straying
from lit_models.novelty.threshold import threshold
from lit_models.novelty.watched import Watched, without_drift
from lit_models.novelty.window import fit_windows, restless_sensors, scores_in_order

_MOST_ROWS, _MOST_CELLS = 50_000, 5_000_000
# The shares of the false alarms that glitches may take, and that the distances get at least.
_GLITCH_ALARMS, _LEAST_ALARMS = 0.3, 0.25
# Of `distances.PARTS`. The last is blind to a broken tie between sensors, so it counts half.
_SHARES = np.array([0.4, 0.4, 0.2])
_SCALE_LEVEL = 0.9  # each distance is measured against this quantile of its held-out values
_LEAST_SCALE = 0.01  # a squared distance; for tables whose held-out rows all have equals
_RANGE_POWER = 0.25  # a range grows less than a spread, since the limits have a margin already
_EQUAL = 1e-9  # a squared distance from the standardised neighbours
_CLEARANCE = 1 + 1e-4  # keeps a score that ties with the threshold below it, however rounded


def fit_healthy(
    watched: Watched, order: Order, false_alarms: float, seed: int, device: str
) -> HealthyRows:
    matrix = without_drift(watched.matrix, watched.drifting)
    schema, spared = watched.schema, watched.spared
    measurements = len(schema.measurements)
    restless = restless_sensors(
        matrix[:, :measurements], order.rows[~spared[order.rows]], order.lags
    )
    kept = _sample(matrix, order.folds, seed) & ~spared
    # A code or a glitch is left out, and its like will be flagged in new rows too.
    sampled = np.flatnonzero(kept)
    one_class = np.zeros(len(sampled), int)
    wild = glitches(matrix[sampled, :measurements], one_class, _GLITCH_ALARMS * false_alarms)
    kept[sampled[wild]] = False
    strays = np.zeros(matrix.shape[1])
    if order.lags:
        strays = straying(matrix[order.rows[kept[order.rows]]], measurements)
    matrix, folds = matrix[kept], _among(kept, order.folds)

    parts = [*(train for train, _ in folds), np.arange(len(matrix))]
    *of_folds, distances = fit_distances(matrix, measurements, parts, strays, seed, device)
    distances.scaler.gain[watched.drifting] = 0  # only their limits read them
    held_rows = [matrix[held] for _, held in folds]
    outputs = [fit(rows) for fit, rows in zip(of_folds, held_rows, strict=True)]
    scales = np.quantile(np.vstack([squares for _, squares in outputs]), _SCALE_LEVEL, axis=0)
    weights = _SHARES / scales.clip(_LEAST_SCALE)
    held_out = [
        Measured(rows, whitened, np.sqrt(squares @ weights))
        for rows, (whitened, squares) in zip(held_rows, outputs, strict=True)
    ]
    # Unlike a sample, the stretches keep rows beside their neighbours.
    stretches = np.concatenate([held for _, held in folds])
    series = [
        fit.whiten(matrix[stretches[np.isin(stretches, part)]])
        for fit, part in zip([*of_folds, distances], parts, strict=True)
    ]
    *windows, window = fit_windows(held_out, series, order.lags, restless)
    scores = np.concatenate(list(map(scores_in_order, windows, held_out)))

    room = (1 + strays[:measurements]) ** _RANGE_POWER
    limits, excess = fit_limits(matrix, schema, folds, false_alarms, room)
    limits = loosened(limits, watched.drifting, watched.matrix[:, watched.drifting])
    # The rows beyond the limits are false alarms already.
    within = excess == 0
    alarms_left = max(false_alarms - wild.mean() - (~within).mean(), _LEAST_ALARMS * false_alarms)
    cut = threshold(scores[within] if within.any() else scores, alarms_left)
    cut = max(cut, _common_score(distances(matrix[stretches])[1], weights, false_alarms))
    return HealthyRows(distances, weights, window, limits, cut or 1.0, false_alarms)


def _common_score(squares: np.ndarray, weights: np.ndarray, false_alarms: float) -> float:
    """What the final fit gives to rows that have equals. In a table of few different rows, it
    could by chance score a common one above all that the folds gave."""
    scores = np.where(squares[:, -1] < _EQUAL, np.sqrt(squares @ weights), 0)
    return _CLEARANCE * float(np.quantile(scores, 1 - false_alarms, method="lower"))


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
