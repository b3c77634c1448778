"""The first stage of a search on recordings: which family of features to use.

A linear probe judges them, since networks on every family and fold would cost a second search.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from lit_models.data.names import listing
from lit_models.data.plan import Split, SplitPlan
from lit_models.data.scaling import Scaler
from lit_models.signals.families import FAMILIES
from lit_models.tasks import Quantity
from lit_models.training import one_thread

_FOLDS = 4
_MOST_CONDITIONS = 3  # columns whose values are held out in turn
_MOST_WINDOWS, _MOST_CELLS = 3_000, 3_000_000  # that the probe looks at, of the widest family
_MOST_FEATURES = 256  # that the probe keeps: those that tell the most by themselves
_SHRINKAGE = 0.1  # of the features' correlations, towards none
_LEAST_VARIANCE = 1e-6  # of a standardised feature within a class, so that none is divided by zero
_TIE = 0.002  # a difference of losses that means nothing, even where there are many windows


def choose_family(
    features: Mapping[str, pd.DataFrame],
    y: Any,
    plan: SplitPlan,
    conditions: pd.DataFrame | None,
    task: str,
    seed: int,
) -> tuple[str, str]:
    """The family to use, and a sentence that says why.

    It is the first whose loss is within a standard error of the least.

    Args:
        features: Each candidate's features of the same training windows, the most robust first.
        conditions: A row for each window and a column for each condition, or None.
        task: "classes" or "quantity".
    """
    names = list(features)
    if len(names) == 1:
        return names[0], f"{_described(names[0])}. No other family suits so short a window."
    is_classes = task == "classes"
    strata = _strata(y, task)
    targets = strata if is_classes else Quantity.fit(np.asarray(y))[1]
    rows = sample_windows(y, task, max(table.shape[1] for table in features.values()), seed)
    folds, how = _across_conditions(conditions, rows, strata[rows])
    if not folds:
        folds = plan.for_validation(y).folds(y, _FOLDS, seed)
        folds = _scorable([(np.isin(rows, a), np.isin(rows, b)) for a, b in folds], strata[rows])
        how = "on held-out training windows"
    if not folds:
        return names[0], f"{_described(names[0])}. There are too few windows to compare families."

    with one_thread():
        losses = {
            name: _losses(table.iloc[rows].to_numpy(float), targets[rows], folds, is_classes)
            for name, table in features.items()
        }
    # Each class counts the same, however few its windows.
    held = strata[rows][np.concatenate([held for _, held in folds])]
    weights = 1 / np.bincount(held)[held]
    weights /= weights.sum()
    means = {name: float(weights @ loss) for name, loss in losses.items()}
    best = min(means, key=means.__getitem__)

    def ties(name: str) -> bool:
        # Of the difference: a perfect score has no standard error of its own.
        behind = means[name] - means[best]
        standard_error = np.linalg.norm(weights * (losses[name] - losses[best] - behind))
        return bool(behind <= standard_error + _TIE)

    chosen = next(filter(ties, names))

    if is_classes:
        measure, scores = "accuracy", [f"{name} {1 - loss:.1%}" for name, loss in means.items()]
    else:
        measure = "mean error, as a share of the label's spread,"
        scores = [f"{name} {loss:.1%}" for name, loss in means.items()]
    return chosen, (
        f"{_described(chosen)}. A linear model's {measure} {how} was: {', '.join(scores)}. Of "
        "those that tie for the best, the first is taken, as the most robust."
    )


def sample_windows(y: Any, task: str, features: int, seed: int) -> np.ndarray:
    """Enough rows to choose by, rising. Classes take turns, so that a rare one keeps its own."""
    strata = _strata(y, task)
    affordable = min(_MOST_WINDOWS, _MOST_CELLS // features)
    needed = min(_MOST_WINDOWS, 2 * _FOLDS * (strata.max() + 1))
    shuffled = np.random.default_rng(seed).permutation(len(strata))
    turns = pd.Series(shuffled).groupby(strata[shuffled]).cumcount().to_numpy()
    return np.sort(shuffled[np.argsort(turns, kind="stable")[: max(affordable, needed)]])


def _strata(y: Any, task: str) -> np.ndarray:
    """Each row's class. Those of a quantity are all of one."""
    return pd.factorize(np.asarray(y))[0] if task == "classes" else np.zeros(len(y), int)


def _described(name: str) -> str:
    return f"The features are the family {name!r}: {FAMILIES[name].about}"


def _across_conditions(
    conditions: pd.DataFrame | None, rows: np.ndarray, strata: np.ndarray
) -> tuple[list[Split], str]:
    """Folds that each hold out values of one condition, and the same in words."""
    folds: list[Split] = []
    used: list[str] = []
    for name, values in [] if conditions is None else conditions.iloc[rows].items():
        fold = pd.factorize(values, use_na_sentinel=False)[0] % _FOLDS
        own = _scorable([(fold != i, fold == i) for i in range(_FOLDS)], strata)
        # A condition that goes with the class leaves some classes unjudged.
        judged = {stratum for _, held in own for stratum in strata[held]}
        if judged == set(strata) and len(used) < _MOST_CONDITIONS:
            folds += own
            used.append(str(name))
    return folds, f"on values of {listing(used)} that it had not seen" if used else ""


def _scorable(masks: list[Split], strata: np.ndarray) -> list[Split]:
    """The folds' rows, without held-out ones of a class that does not train."""
    folds = [
        (np.flatnonzero(train), np.flatnonzero(held & np.isin(strata, strata[train])))
        for train, held in masks
    ]
    return [(train, held) for train, held in folds if len(held)]


def _losses(matrix: np.ndarray, y: np.ndarray, folds: list[Split], is_classes: bool) -> np.ndarray:
    """Of each held-out row, fold after fold: 1 for a wrong class, or a quantity's error."""
    x = Scaler.fit(matrix, matrix.shape[1], "standard").transform(matrix, np.float64)
    losses = []
    for train, held in folds:
        if is_classes:
            losses.append(_discriminant(x[train], y[train], x[held]) != y[held])
        else:
            losses.append(np.abs(_ridge(x[train], y[train], x[held]) - y[held]))
    return np.concatenate(losses, dtype=float)


def _discriminant(x: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    """The classes of `new` rows by linear discriminant analysis, with equal priors."""
    classes, y = np.unique(y, return_inverse=True)
    means = pd.DataFrame(x).groupby(y).mean().to_numpy()
    within = x - means[y]
    spread = np.sqrt(within.var(axis=0) + _LEAST_VARIANCE)
    kept = _most_telling(means.std(axis=0) / spread)
    within, means, new = (part[:, kept] / spread[kept] for part in (within, means, new))
    weights = np.linalg.solve(_shrunk_covariance(within), means.T)
    return classes[np.argmax(new @ weights - (means.T * weights).sum(axis=0) / 2, axis=1)]


def _ridge(x: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    center = x.mean(axis=0)
    x = x - center
    covariances = (y - y.mean()) @ x / len(x)
    kept = _most_telling(np.abs(covariances))
    weights = np.linalg.solve(_shrunk_covariance(x[:, kept]), covariances[kept])
    return (new - center)[:, kept] @ weights + y.mean()


def _most_telling(worth: np.ndarray) -> np.ndarray:
    return np.argsort(-worth, kind="stable")[:_MOST_FEATURES]


def _shrunk_covariance(centred: np.ndarray) -> np.ndarray:
    covariance = centred.T @ centred / len(centred)
    return (1 - _SHRINKAGE) * covariance + _SHRINKAGE * np.eye(len(covariance))
