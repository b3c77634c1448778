"""The numbers behind the convergence, confusion and ROC figures."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lit_models.report.scores import Scores


@dataclass(frozen=True)
class History:
    """A search: each trial's number, value (None where it failed) and generation."""

    trials: Sequence[tuple[int, float | None, int]]
    fitness: str = "accuracy"
    direction: str = "maximize"

    def __post_init__(self) -> None:
        if self.direction not in ("maximize", "minimize"):
            raise ValueError(f'direction must be "maximize" or "minimize", not {self.direction!r}.')


def convergence(history: History) -> pd.DataFrame:
    """A row for each trial."""
    table = pd.DataFrame(list(history.trials), columns=["Trial", "Fitness", "Generation"])
    table = table.astype(float).sort_values("Trial", ignore_index=True)
    fitness = table["Fitness"].where(np.isfinite(table["Fitness"]))
    best = fitness.cummax() if history.direction == "maximize" else fitness.cummin()
    return pd.DataFrame(
        {
            "Trial": table["Trial"],
            "Generation": table["Generation"],
            "Fitness": fitness,
            "Best so far": best.ffill(),
            "Median of generation": fitness.groupby(table["Generation"]).transform("median"),
        }
    )


def confusion(scores: Scores) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Counts, and their shares of each true class. Rows are true classes, columns predicted."""
    counts = pd.DataFrame(scores.confusion, index=scores.classes, columns=scores.classes)
    counts.index.name = "True class (down), predicted class (across)"
    return counts, counts / np.where(scores.support > 0, scores.support, np.nan)[:, None]


def roc(scores: Scores) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each class against the rest: points on its curve, and the exact area under it.

    A class has no curve if the model does not know it, or it has none or all of the test rows.
    """
    if scores.proba is None:
        raise ValueError(f"ROC curves need probabilities, and {scores.name} was scored without.")
    known = scores.proba.shape[1]
    corners = max(10, min(200, 2000 // known))
    points: list[tuple[int, str, float, float]] = []
    areas = []
    for code, name in enumerate(scores.classes[:known]):
        column, member = np.ascontiguousarray(scores.proba[:, code]), scores.truth == code
        inside, outside = np.sort(column[member]), np.sort(column[~member])
        if len(inside) == 0 or len(outside) == 0:
            continue
        levels, ties = np.unique(inside, return_counts=True)
        # The curve has a corner just before and just after each score of a row of the class.
        x, y = (
            1 - np.c_[rows.searchsorted(levels), rows.searchsorted(levels, "right")] / len(rows)
            for rows in (outside, inside)
        )
        areas.append((code + 1, name, np.average(1 - x.mean(axis=1), weights=ties)))
        if len(levels) > corners:  # keep corners that are evenly spaced along the curve
            along = -(x[:, 0] + y[:, 0])
            keep = np.unique(along.searchsorted(np.linspace(along[0], along[-1], corners)))
            x, y = x[keep], y[keep]
        path = [(0, 0), *zip(x.ravel()[::-1], y.ravel()[::-1], strict=True), (1, 1)]
        points += [(code + 1, name, *point) for point in dict.fromkeys(path)]
    return (
        pd.DataFrame(points, columns=["No.", "Class", "False alarm rate", "Detection rate"]),
        pd.DataFrame(areas, columns=["No.", "Class", "AUC"]),
    )
