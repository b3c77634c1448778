"""What each class counts for, in training and in the decision."""

from typing import Any

import numpy as np
from sklearn.utils.class_weight import compute_class_weight

from lit_models.tuning.problem import Problem

BALANCED_SCORINGS = ("balanced_accuracy", "f1_macro")  # for which every class counts the same
_RARE = 0.1  # of the largest class
# F1 is best at a threshold of half of itself, so at 0.25 to 0.5 for a class that is worth naming.
# This power of a class's rarity puts it there, and no weight may take it lower.
_F1_POWER, _MOST_LIFT = 0.3, 3.0


def class_weights(wanted: Any, problem: Problem, scoring: Any = None) -> tuple[float, ...] | None:
    sizes = problem.class_sizes
    if wanted == "balanced":
        weights = sizes.mean() / sizes
    elif wanted != "auto":
        classes = problem.task.labels(np.arange(len(sizes)))
        weights = compute_class_weight(wanted, classes=classes, y=classes[problem.y])
    elif scoring == "balanced_accuracy":
        weights = sizes.max() / sizes
    elif scoring == "f1_macro":
        weights = np.sqrt(sizes.max() / sizes)
    else:
        # A class this rare is otherwise hardly learned, and hardly ever named.
        # By rows, since a class that the user has weighted down must stay so.
        counts = np.bincount(problem.y)
        weights = np.sqrt(_RARE * counts.max() / counts).clip(1)
    return _plain(weights)


def decision_weights(
    wanted: Any, problem: Problem, scoring: Any = None
) -> tuple[float, ...] | None:
    """For true probabilities. On those, training's weights would raise too many false alarms,
    unless they are just what the user or the scoring asks for."""
    trained = class_weights(wanted, problem, scoring)
    if trained is None or wanted != "auto" or scoring == "balanced_accuracy":
        return trained
    if scoring == "accuracy":
        return None
    if scoring == "f1_macro":
        sizes = problem.class_sizes
        return _plain(np.minimum((sizes.max() / sizes) ** _F1_POWER, _MOST_LIFT))
    return _plain(np.minimum(trained, _MOST_LIFT))


def _plain(weights: np.ndarray) -> tuple[float, ...] | None:
    return None if (weights == 1).all() else tuple(weights.round(6).tolist())
