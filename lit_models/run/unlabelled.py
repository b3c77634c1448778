"""Which of a table's rows without a label the split lets training see, and where they stand."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from lit_models.data.copies import equal_rows
from lit_models.data.names import counted
from lit_models.data.plan import SplitPlan
from lit_models.reading.samples import Samples
from lit_models.reading.unlabelled import UnlabelledCells
from lit_models.run import orders, unseen
from lit_models.run.held_out import among_unlabelled
from lit_models.run.rows import Rows, Unlabelled

Reason = tuple[str, np.ndarray]  # the end of a sentence, and a mark on each row that it is about


class Tested(NamedTuple):
    """The test rows, before any is left out of the score."""

    rows: Rows
    places: np.ndarray | None = None
    """Among the labelled rows of the training file, if they are from there."""
    groups: np.ndarray | None = None
    """The names of their groups, as text."""
    neighbours: SplitPlan | None = None
    """Of the training rows: how far their likeness reaches, if the folds' plan does not say."""


@dataclass(frozen=True, eq=False)
class Pool:
    """The rows without a label. Arrays with a value for each row of the file are called whole."""

    X: pd.DataFrame
    cells: UnlabelledCells
    samples: Samples
    """All the labelled rows."""
    group: str | None
    time: str | None
    held_out: Sequence[str]

    def for_training(
        self, train: np.ndarray, plan: SplitPlan, tested: Tested, X_train: pd.DataFrame
    ) -> tuple[Unlabelled | None, list[str]]:
        """Those that may train beside the labelled rows `train`, and a note on the others."""
        position = self._position(train, plan)
        reasons = [
            *self._of_conditions(),
            *self._of_groups(train, tested),
            *self._of_times(train, plan, position, tested),
            *self._of_neighbours(train, tested.neighbours or plan, tested),
            ("that copy a test row", self._copies(tested.rows.X, X_train)),
        ]
        is_open, counts = np.ones(len(self.X), bool), []
        for why, marked in reasons:
            if count := np.count_nonzero(marked & is_open):
                counts.append(f"{count:,} {why}")
            is_open &= ~marked
        total = counted(len(self.X), "row")
        notes = [f"Of the {total} without a label, left out: {'; '.join(counts)}."]
        return self._placed(is_open, train, plan, position), notes if counts else []

    def for_refit(self, plan: SplitPlan) -> Unlabelled | None:
        """With no test to keep clear of, all serve that have a place among the folds. The
        `plan` begins with the labelled rows of the training file."""
        rows = np.arange(len(self.cells.labelled))
        position = self._position(rows, plan)
        is_open = np.ones(len(self.X), bool)
        if position is not None:
            is_open = ~np.isnan(position[self.cells.places])
        return self._placed(is_open, rows, plan, position)

    def _placed(
        self, is_open: np.ndarray, rows: np.ndarray, plan: SplitPlan, position: np.ndarray | None
    ) -> Unlabelled | None:
        if not is_open.any():
            return None
        places = self.cells.places[is_open]
        units = self._units(rows, plan)[places] if plan.grouped_by else None
        X = self.X if is_open.all() else self.X[is_open].reset_index(drop=True)
        return Unlabelled(X, units, None if position is None else position[places])

    def _spread(self, rows: np.ndarray, values: np.ndarray | float) -> pd.Series:
        """Whole: the `values` of some labelled `rows`, and NaN elsewhere."""
        whole = np.full(len(self.cells.rows), np.nan)
        whole[self.cells.labelled[rows]] = values
        return pd.Series(whole)

    @cached_property
    def _groups(self) -> tuple[np.ndarray, np.ndarray]:
        """Whole: each row's group as a code, or -1; and each code's name."""
        assert self.group is not None
        return self.cells.names(self.group)

    def _of_neighbour_in_group(self, values: pd.Series) -> pd.Series:
        """Each gap gets the value before it in its group, or else that after it. A group that
        was cut into stretches has several."""
        by_group = values.groupby(self._groups[0])
        return by_group.ffill().fillna(by_group.bfill())

    def _units(self, rows: np.ndarray, plan: SplitPlan) -> np.ndarray:
        """Whole: each row's unit in the `plan` of the labelled `rows`, or -1."""
        known = self._spread(rows, plan.units[: len(rows)])
        units = known if self.group is None else self._of_neighbour_in_group(known)
        if self.held_out:
            # Where the folds go across conditions, most rows of each are of one unit.
            keys = [self.cells.names(c.name)[0] for c in self.samples.conditions.values()]
            usual = known.groupby(keys).transform("median")
            agree = (known == usual).groupby(keys).transform("sum")
            units = units.fillna(usual.where(2 * agree > known.groupby(keys).transform("count")))
        return units.fillna(-1).to_numpy(int)

    def _position(self, rows: np.ndarray, plan: SplitPlan) -> np.ndarray | None:
        """Whole: each row's place on the scale of the `plan` of the labelled `rows`."""
        if plan.position is None:
            return None
        position, places = pd.Series(plan.position[: len(rows)]), self.cells.labelled[rows]
        every = orders.every_order(self.samples, self.cells, self.time if plan.forward else None)
        order = max(every, key=lambda order: _agreement(order[places], position))
        own = pd.Series(order[places])
        if not plan.forward:  # a unit stands where its first row does
            if self.group is not None:
                order = pd.Series(order).groupby(self._groups[0]).transform("min").to_numpy()
            own = pd.Series(order[places]).groupby(plan.units[: len(rows)]).transform("min")
        anchors = position.groupby(own).min()
        return _along(order, anchors.index.to_numpy(float), anchors.to_numpy(float))

    def _of_conditions(self) -> Iterator[Reason]:
        if self.held_out:
            held, unknown = among_unlabelled(self.held_out, self.samples, self.cells)
            yield "of the held-out condition", held
            yield "whose condition is not known", unknown

    def _of_groups(self, train: np.ndarray, tested: Tested) -> Iterator[Reason]:
        if self.group is None:
            return
        (codes, names), places = self._groups, self.cells.places
        yield f"with no {self.group!r}", codes[places] < 0
        if tested.groups is not None:
            is_tested = np.append(np.isin(names, tested.groups), False)
            is_tested[codes[self.cells.labelled[train]]] = False
            yield "of the test's groups", is_tested[codes[places]]
        elif tested.places is not None:
            side = self._spread(train, 0).fillna(self._spread(tested.places, 1)).groupby(codes)
            is_beside = (side.ffill() == 1) | (side.bfill() == 1)
            yield "of the test's groups", is_beside.to_numpy()[places]

    def _of_times(
        self, train: np.ndarray, plan: SplitPlan, position: np.ndarray | None, tested: Tested
    ) -> Iterator[Reason]:
        if self.time is None or position is None:
            return
        times, places = self.cells.times(self.time), self.cells.places
        own, last = times.iloc[places], times.iloc[self.cells.labelled[train]].max()
        yield "with no time", own.isna().to_numpy()
        if tested.places is not None:
            start = times.iloc[self.cells.labelled[tested.places]].min()
        else:
            start = unseen.first_time(tested.rows.times, otherwise=last)
        yield "from the test's start on", (own >= start).to_numpy()
        if plan.reach:
            begins = np.nanmax(position[(times <= start).to_numpy()])
            is_near = position[places] >= begins - plan.reach
            if tested.places is not None:  # the labelled rows in between were the gap
                is_near |= (own > last).to_numpy()
            yield "in the gap before the test", is_near

    def _of_neighbours(
        self, train: np.ndarray, plan: SplitPlan, tested: Tested
    ) -> Iterator[Reason]:
        if plan.forward or tested.places is None:
            return
        if (position := self._position(train, plan)) is None:
            return
        own = position[self.cells.places]
        yield "with no place in the order of the rows", np.isnan(own)
        trained, held = (position[self.cells.labelled[rows]] for rows in (train, tested.places))
        yield "inside or beside the test's blocks", in_blocks(own, trained, held, plan.reach)

    def _copies(self, X_test: pd.DataFrame, X_train: pd.DataFrame) -> np.ndarray:
        """A row that training has too is equal by chance, or else is not in the test's score."""
        equal = equal_rows(pd.concat([X_train, X_test, self.X], ignore_index=True))
        trained, tested, own = np.split(equal, np.cumsum([len(X_train), len(X_test)]))
        return np.isin(own, np.setdiff1d(tested, trained))


def in_blocks(places: np.ndarray, train: np.ndarray, test: np.ndarray, reach: float) -> np.ndarray:
    """Marks the `places` within `reach` of one of `test`, or between two with none of `train`."""
    train, test = np.sort(train), np.sort(test[~np.isnan(test)])
    bounds = np.concatenate([[-np.inf], test, [np.inf]])
    following = np.searchsorted(bounds, places).clip(1, len(bounds) - 1)
    before, after = bounds[following - 1], bounds[following]
    is_near = np.minimum(places - before, after - places) <= reach
    none_trains = np.searchsorted(train, before) == np.searchsorted(train, after)
    return is_near | (none_trains & np.isfinite(after - before))


def _agreement(order: np.ndarray, position: pd.Series) -> float:
    """The share of the steps in `order` at which `position` does not fall."""
    steps = np.diff(position.to_numpy()[np.argsort(order, kind="stable")])
    return np.count_nonzero(steps >= 0) / max(len(steps), 1)


def _along(values: np.ndarray, known: np.ndarray, places: np.ndarray) -> np.ndarray:
    """As `np.interp`, but it goes on at the mean pace beyond both ends."""
    pace = np.ptp(places) / np.ptp(known) if len(known) > 1 else 1.0
    return np.interp(values, known, places) + pace * (values - values.clip(known[0], known[-1]))
