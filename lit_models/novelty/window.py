"""Fitting what a detector makes of the rows before a row."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lit_models.model.novelty.window import Measured, Window, earlier_sums, same

_TAIL_LEVEL = 0.98  # where the kinds of evidence are matched; rarer scores are too few
_SHARED_SHIFT = 2.0  # in standard deviations: what 2% of healthy rows reach in any one direction
# A sensor is watched if, in training, it so rarely kept its value for half a window, and if its
# single repeats would so rarely fill a whole one by chance.
_HALF_STUCK, _CHANCE_STUCK = 1e-3, 1e-4
_FEWEST_STUCK_LAGS = 4  # a shorter repeat is a logger's hiccup


def fit_windows(
    held_out: Sequence[Measured], series: Sequence[np.ndarray], lags: int, restless: np.ndarray
) -> list[Window]:
    """One for each fold, and last for the final fit. They share the scales of the folds'
    `held_out` rows. `series` has each fit's own training rows, whitened and in order."""
    scores = np.concatenate([rows.scores for rows in held_out])
    high_score = np.quantile(scores, _TAIL_LEVEL)
    gains = [_shift_gains(whitened, lags) for whitened in series]
    window = Window(
        lags=lags,
        usual=float(np.median(scores)),
        mean_gain=1.0,
        shift_gains=gains[-1],
        along_gain=float(high_score / _SHARED_SHIFT),
        restless=restless,
    )

    def gain_for(evidence: list[np.ndarray]) -> float:
        high = np.quantile(np.concatenate(evidence), _TAIL_LEVEL)
        return float(high_score / high) if min(high, high_score) > 0 else 1.0

    means = [window.means(rows, np.arange(len(rows.scores)), rows) for rows in held_out]
    shifts = [
        np.linalg.norm(earlier_sums(rows.whitened, lags) * own, axis=1)
        for rows, own in zip(held_out, gains[:-1], strict=True)
    ]
    mean_gain, shift_gain = gain_for(means), gain_for(shifts)
    return [replace(window, mean_gain=mean_gain, shift_gains=shift_gain * own) for own in gains]


def scores_in_order(window: Window, rows: Measured) -> np.ndarray:
    return window.scores(rows, np.arange(len(rows.scores)), rows)


def _shift_gains(whitened: np.ndarray, lags: int) -> np.ndarray:
    """Slow axes wander far in health, so they count little. None counts more than it would among
    independent rows, which keeps shuffled rows within the threshold."""
    variances = np.square(earlier_sums(whitened, lags)).sum(axis=0) / max(len(whitened), 1)
    return variances.clip(max(lags, 1)) ** -0.5


def restless_sensors(values: np.ndarray, rows: np.ndarray, lags: int) -> np.ndarray:
    """The columns of `values` that would be stuck if they kept one value for a whole window."""
    watched: list[int] = []
    if lags < _FEWEST_STUCK_LAGS or len(rows) <= lags:
        return np.array(watched, np.int64)
    half = (lags + 1) // 2
    for column in range(values.shape[1]):
        series = values[rows, column]
        repeats = same(series[1:], series[:-1])
        half_stuck = np.convolve(repeats, np.ones(half), "valid") == half
        if half_stuck.mean() <= _HALF_STUCK and repeats.mean() ** lags <= _CHANCE_STUCK:
            watched.append(column)
    return np.array(watched, np.int64)
