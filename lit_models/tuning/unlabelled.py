"""Rows without a label, and which of them a fold may train on."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lit_models.data.plan import Split, SplitPlan

# The parameter of a search that says how much they count: their share of the rows in training.
SHARE = "unlabelled_share"
MOST_SHARE, _USUAL_SHARE = 0.95, 0.9
_ENOUGH_LABELS = 250  # about here, a network learns as much from the labels as the guesses know
# Ten held-out rows favour either side by chance. So a position that leaves the unlabelled rows out
# must win by about so many rows: much among ten, and nothing among hundreds.
_PRIOR_ROWS = 1.5


def scarcity(labels: int) -> float:
    """From 1 for a handful of labels, towards 0 for thousands."""
    return 1 / (1 + (labels / _ENOUGH_LABELS) ** 4)


def usual_share(labels: int) -> float:
    return round(_USUAL_SHARE * scarcity(labels), 2)


def handicap(params: Mapping[str, Any], labels: int) -> float:
    """What a position's loss is raised by, for a share that is less than usual."""
    if SHARE not in params:
        return 0.0
    return _PRIOR_ROWS * max(0.0, usual_share(labels) - params[SHARE]) / labels


class Guesses(NamedTuple):
    matrix: np.ndarray  # the unlabelled rows that a fold learns from
    probabilities: np.ndarray  # (rows, classes)


class Shared(NamedTuple):
    """Numbers that are equal where two rows have something in common."""

    labelled: np.ndarray
    unlabelled: np.ndarray

    def only_with(self, held: np.ndarray, train: np.ndarray) -> np.ndarray:
        """Marks the unlabelled rows that share it with one of `held`, and with none of `train`."""
        return np.isin(self.unlabelled, np.setdiff1d(self.labelled[held], self.labelled[train]))


@dataclass(frozen=True, eq=False)
class Unlabelled:
    matrix: np.ndarray  # as `Schema.encode` gives it
    copies: Shared
    groups: Shared | None = None
    position: np.ndarray | None = None  # on the scale of the plan's

    def open_to(self, fold: Split, plan: SplitPlan) -> np.ndarray:
        """The rows that show a fold nothing of its held-out rows that the plan hides from it."""
        train, held = fold
        closed = self.copies.only_with(held, train)
        if self.groups is not None:
            closed |= self.groups.only_with(held, train)
        if self.position is not None and plan.position is not None and len(held):
            places = np.sort(plan.position[held])
            first_near = np.searchsorted(places, self.position - plan.reach, side="left")
            past_near = np.searchsorted(places, self.position + plan.reach, side="right")
            closed |= past_near > (0 if plan.forward else first_near)
        return np.flatnonzero(~closed)

    def arrays(self) -> list[np.ndarray]:
        """All that decides what a fold learns from them."""
        optional = [*(self.groups or ()), self.position]
        return [self.matrix, *(array for array in optional if array is not None)]
