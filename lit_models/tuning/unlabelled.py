"""Rows without a label, and which of them a fold may train on."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lit_models.data.plan import Split, SplitPlan

# The parameter of a search that says how much they count: their share of the rows in training.
SHARE = "unlabelled_share"
HIGHEST_SHARE, FEW_LABELS_SHARE = 0.95, 0.9
_ENOUGH_LABELS = 250  # about here, a network learns as much from the labels as the guesses know


def most_share(labelled: int, unlabelled: int) -> float:
    """No unlabelled row counts for more than a labelled one."""
    return unlabelled / (labelled + unlabelled)


def usual_share(labelled: int, unlabelled: int) -> float:
    """`FEW_LABELS_SHARE` for a handful of labels among many rows, and 0 for a thousand."""
    share = FEW_LABELS_SHARE / (1 + (labelled / _ENOUGH_LABELS) ** 4)
    return min(round(share, 2), most_share(labelled, unlabelled))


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
