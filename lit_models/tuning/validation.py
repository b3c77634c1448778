"""The rows on which a search trains and scores, chosen by the table's size."""

from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from lit_models.data import splits
from lit_models.data.splits import Split

FIVE_FOLDS, THREE_FOLDS = 1_000, 3_000  # the most rows for each; above, one validation split
SEARCH_ROWS, SCORED_ROWS = 50_000, 20_000  # the most that a trial trains and is scored on
_CLASS_ROWS = 200  # what a sample keeps of each class, however rare


def choose_folds(
    matrix: np.ndarray, y: np.ndarray, cv: Any, groups: Any, times: Any, seed: int
) -> tuple[list[Split], str]:
    """The folds, and a sentence that describes them. Duplicate rows stay on one side."""
    if cv is None:
        cv = 5 if len(y) <= FIVE_FOLDS else 3 if len(y) <= THREE_FOLDS else 0.2
    count = isinstance(cv, int | np.integer)
    share = isinstance(cv, float | np.floating)
    if isinstance(cv, str) or (count and cv < 1) or (share and not 0 < cv < 1):
        raise ValueError(f"cv must be a number of folds, a share of the rows or a splitter: {cv!r}")
    if not (count or share):
        given = check_cv(cv).split(matrix, y, groups)
        rows = np.arange(len(y))
        return [(rows[train], rows[held]) for train, held in given], "the folds given"
    together = splits.row_groups(matrix, groups)
    if cv > 1:
        folds = splits.folds(y, together, int(cv), seed=seed, times=times)
    else:
        fraction = float(cv) if share else 0.2
        folds = [splits.holdout(y, together, fraction=fraction, seed=seed, times=times)]
    if not folds or not all(map(len, folds[0])):
        if groups is not None or times is not None:
            raise ValueError(
                "No rows can be held out for the search: it needs two groups of some class, "
                "or two different times."
            )
        return [(np.arange(len(y)),) * 2], "the training rows, as too few differ to hold any out"
    rng = np.random.default_rng(seed)
    sampled = [(_sample(t, y, SEARCH_ROWS, rng), _sample(h, y, SCORED_ROWS, rng)) for t, h in folds]
    train, held = sampled[0]
    what = f"{len(folds)} folds" if len(folds) > 1 else f"{len(held):,} validation rows"
    what += " in time order" * (times is not None) + " of whole groups" * (groups is not None)
    if len(train) < len(folds[0][0]):
        what += f", after training on a sample of {len(train):,} rows"
    return sampled, what


def _sample(rows: np.ndarray, y: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    if len(rows) <= size:
        return rows
    counts = np.bincount(y[rows]).clip(1)
    chance = np.maximum(size / len(rows), _CLASS_ROWS / counts)
    return rows[rng.random(len(rows)) < chance[y[rows]]]
