"""The numbers behind the figures of the search and of classes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_curve

from lit_models.report.measures import share_of
from lit_models.report.scores import Scores

_BINS, _BIN_ROWS = 10, 15  # of the reliability diagram; fewer rows would show only chance
_RARE = 0.25  # of the largest class's rows
_RARE_CURVES, _CURVE_POINTS = 5, 200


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


def reliability(scores: Scores) -> pd.DataFrame:
    """Test rows in bins of like probability, and how often what it was given for was true.

    Of two classes that is the rarer one. Of more it is the most probable one and, where a class
    is healthy, any fault. A curve that is of one class has its "No.".
    """
    assert scores.proba is not None
    proba, truth, healthy = scores.proba, scores.truth, scores.decision.healthy
    events: list[tuple[int | None, str, np.ndarray, np.ndarray]] = []
    if proba.shape[1] == 2:
        code = int(scores.support[1] <= scores.support[0]) if healthy is None else 1 - healthy
        events.append((code + 1, scores.classes[code], proba[:, code], truth == code))
    else:
        events.append((None, "Most probable class", proba.max(1), proba.argmax(1) == truth))
        if healthy is not None:
            events.append((None, "Any fault", 1 - proba[:, healthy], truth != healthy))
    points = []
    for number, name, given, happened in events:
        bins = _bins(given)
        for rows in (bins == i for i in np.unique(bins)):
            share = share_of(happened[rows], scores.groups[rows])
            points.append((number, name, int(rows.sum()), given[rows].mean(), *share))
    columns = ["No.", "Of", "Rows", "Probability", "Share true", "Low", "High"]
    return pd.DataFrame(points, columns=columns)


def _bins(probabilities: np.ndarray) -> np.ndarray:
    """Each row's bin. One that has too few rows takes in those below it."""
    tenths = (probabilities * _BINS).astype(int).clip(0, _BINS - 1)
    sizes, merged = np.bincount(tenths, minlength=_BINS), np.zeros(_BINS, int)
    current, rows = _BINS, 0
    for tenth in reversed(range(_BINS)):
        if rows >= _BIN_ROWS and sizes[: tenth + 1].sum() >= _BIN_ROWS:
            current, rows = tenth, 0
        merged[tenth] = current
        rows += sizes[tenth]
    return merged[tenths]


def rare_classes(scores: Scores) -> list[int]:
    """The model's classes that have few test rows, but some, and are not the healthy one."""
    assert scores.proba is not None
    support = scores.support[: scores.proba.shape[1]]
    rare = np.flatnonzero((support > 0) & (support <= _RARE * scores.support.max()))
    return [int(code) for code in rare if code != scores.decision.healthy]


def precision_recall(scores: Scores) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rarest classes, each against the rest: points on its curve; and its average precision,
    with the point at which the model decides."""
    assert scores.proba is not None
    rarest = sorted(rare_classes(scores), key=lambda code: scores.support[code])[:_RARE_CURVES]
    points, summary = [], []
    for code in sorted(rarest):
        own = code + 1, scores.classes[code]
        curve = precision_recall_curve(scores.truth == code, scores.proba[:, code])
        precision, recall, threshold = (values[::-1] for values in curve)
        found = np.flatnonzero(np.diff(recall))  # the thresholds at which a row of the class comes
        average = np.diff(recall)[found] @ precision[found + 1]
        shown = found[np.unique(np.linspace(0, len(found) - 1, _CURVE_POINTS).round().astype(int))]
        points += [(*own, threshold[i], recall[i + 1], precision[i + 1]) for i in shown]
        summary.append((*own, average, scores.recall[code], scores.precision[code]))
    return (
        pd.DataFrame(points, columns=["No.", "Class", "Threshold", "Recall", "Precision"]),
        pd.DataFrame(summary, columns=["No.", "Class", "Average precision", "Recall", "Precision"]),
    )
