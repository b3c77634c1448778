"""Held-out stretches of rows that have an order, and the gaps that keep training clear of them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

Split = tuple[np.ndarray, np.ndarray]  # training rows, held-out rows

_MOST_GAP = 0.3  # the share of a class's training rows that a gap may take
_LAST_STRETCH = 0.7  # where in the table the test rows begin, at their usual share
_MIXED = (0.1, 0.6)  # of each class in the last stretch, if that is to serve them all
_TRAINING_WEIGHT = 0.7  # against the test's rows, where a group that spans a cut must take a side


@dataclass(frozen=True, eq=False)
class Timeline:
    """The fields are those of a `SplitPlan`, and the class of each row."""

    units: np.ndarray
    position: np.ndarray
    classes: np.ndarray
    reach: int

    def progress(self) -> np.ndarray:
        """How far through the table each row is, from 0 to 1; or through its class, if the classes
        have their own parts of the table."""
        first = np.unique(self.units, return_index=True)[1]
        position, classes = pd.Series(self.position[first]), self.classes[first]
        progress = (position.rank().to_numpy() - 0.5) / len(first)
        late = pd.Series(progress >= _LAST_STRETCH).groupby(classes).mean()
        if not late.between(*_MIXED).all():
            ranks = position.groupby(classes).rank().to_numpy()
            progress = (ranks - 0.5) / np.bincount(classes)[classes]
        return progress[self.units]

    def apart(self, held: np.ndarray) -> Split:
        """Hold out the rows that are marked, and train on those beyond the gap."""
        train, test = np.flatnonzero(~held), np.flatnonzero(held)
        return self._clear_of(train, test), test

    def later(self, start: float, end: float) -> Split:
        """Train before the share `start` of the time, and hold out from there to `end`."""
        # Equal times get one share, so they are never parted.
        ranks = pd.Series(self.position).rank(method="min").to_numpy()
        share = (ranks - 0.5) / len(ranks)
        early, late = share < start, (share >= start) & (share < end)
        count = self.units.max() + 1
        before, after = (np.bincount(self.units[side], minlength=count) for side in (early, late))
        # A unit that spans the cut serves one side, and its rows on the other side go unused.
        # The latest such units are held out: as many as keeps most of both sides.
        spanning = np.flatnonzero((before > 0) & (after > 0))
        spanning = spanning[np.argsort(before[spanning] / after[spanning], kind="stable")]
        trained = before.sum() - np.append(0, np.cumsum(before[spanning]))
        scored = after[before == 0].sum() + np.append(0, np.cumsum(after[spanning]))
        worth = trained**_TRAINING_WEIGHT * scored ** (1 - _TRAINING_WEIGHT)
        held = before == 0
        held[spanning[: np.argmax(worth)]] = True
        train = np.flatnonzero(early & ~held[self.units])
        test = np.flatnonzero(late & held[self.units])
        return self._clear_of(train, test), test

    def before_gap(self) -> np.ndarray:
        """The rows that are clear of whatever comes after the last of them."""
        distance = self.position.max() + 1 - self.position
        return np.flatnonzero(self._is_clear(distance, self.classes))

    def _clear_of(self, train: np.ndarray, held: np.ndarray) -> np.ndarray:
        """`train` without the gap: its rows within reach of a held-out row of their class."""
        if not self.reach or not len(held):
            return train
        # On one line, with the classes far apart.
        place = self.position + self.classes * (self.position.max() + 2 * self.reach + 1)
        others, own = np.sort(place[held]), place[train]
        after = np.searchsorted(others, own).clip(max=len(others) - 1)
        distance = np.minimum(abs(others[after] - own), abs(others[(after - 1).clip(0)] - own))
        return train[self._is_clear(distance, self.classes[train])]

    def _is_clear(self, distance: np.ndarray, classes: np.ndarray) -> np.ndarray:
        nearness = pd.Series(distance).groupby(classes).rank(method="max", pct=True).to_numpy()
        return (distance > self.reach) | (nearness > _MOST_GAP)
