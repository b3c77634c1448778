"""The rows that a network trains on: the labelled ones, and unlabelled ones with guessed classes.

An unlabelled row stands several times, with classes in proportion to its guess. So every stage,
pack and subclass trains as on any table, and the loss is that of soft targets.
"""

import math
from numbers import Real
from typing import Any

import numpy as np
from optuna.distributions import FloatDistribution

from lit_models.sdae.feed import Rows
from lit_models.tuning.problem import Params, Problem, Space
from lit_models.tuning.unlabelled import HIGHEST_SHARE, SHARE, most_share

# Rows are repeated until the table has so many, or until each has stood about so many times.
_TABLE_ROWS, _MOST_REPEATS = 4_000, 10
_SCHEDULE_ROWS = 64  # training lasts at least as long as on so many labelled rows
_GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples spread evenly over [0, 1), however many they are


def training_table(
    problem: Problem, fold: int | None, scaling: str, share: float, seed: int
) -> Rows:
    """The unlabelled rows are `share` of it, if they are enough."""
    scaled = problem.scaled(fold, scaling)
    labelled, unlabelled = len(scaled.y), len(scaled.unlabelled)
    share = min(checked_share(share), most_share(labelled, unlabelled))
    if not share:
        return Rows(scaled.x, scaled.y, scaled.weights)
    size = min(_TABLE_ROWS, _MOST_REPEATS * (labelled + unlabelled))
    known = np.tile(np.arange(labelled), math.ceil((1 - share) * size / labelled))
    count = round(len(known) * share / (1 - share))
    guessed, classes = _drawn(problem.guesses(fold).probabilities, count, seed)
    weights = scaled.weights
    if weights is not None:
        weights = np.concatenate([weights[known], np.full(count, weights.mean())])
    x = np.vstack([scaled.x[known], scaled.unlabelled[guessed]])
    return Rows(x, np.concatenate([scaled.y[known], classes]), weights)


def schedule_rows(problem: Problem, labelled: int) -> int:
    """The size of table by which the training's length and its batches are chosen."""
    return labelled if problem.unlabelled is None else max(labelled, _SCHEDULE_ROWS)


def share_space(problem: Problem) -> Space:
    return {} if problem.unlabelled is None else {SHARE: FloatDistribution(0.0, HIGHEST_SHARE)}


def share_start(problem: Problem) -> Params:
    return {} if problem.unlabelled is None else {SHARE: problem.usual_share}


def checked_share(share: Any) -> float:
    if not isinstance(share, Real) or not 0 <= float(share) < 1:
        raise ValueError(f"unlabelled_share must be a number in [0, 1), got {share!r}.")
    return float(share)


def _drawn(probabilities: np.ndarray, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """`count` rows, all equally often, and a class for each."""
    rng = np.random.default_rng(seed)
    passes, places = np.divmod(np.arange(count), len(probabilities))
    rows = rng.permutation(len(probabilities))[places]
    bounds = np.cumsum(probabilities, axis=1)[rows]
    draws = (rng.random(len(probabilities))[rows] + passes * _GOLDEN) % 1
    return rows, (draws[:, None] >= bounds[:, :-1]).sum(axis=1)
