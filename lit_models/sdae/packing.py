"""Which networks train together: those of like widths, since a pack pads to its widest."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lit_models.tuning.loads import busiest_load

_UNIT_COST = 16  # a unit's activation and its gradient, in multiplications
_MEMBER_COST = 250  # what BLAS spends on each member's products however small, in the same unit


class _Cut(NamedTuple):
    ordered: list[int]  # the members
    place: int  # how many of them go to the first pack
    before: int  # the padded cost of the first pack
    after: int

    def parts(self) -> tuple[list[int], list[int]]:
        return self.ordered[: self.place], self.ordered[self.place :]


def padded_cost(widths: Sequence[Sequence[int]]) -> int:
    """The multiplications for one row in a pack of networks with these layer widths."""
    return int(_running_cost(np.array(widths))[-1])


def split(
    members: list[int], widths: Sequence[Sequence[int]], limit: float, overhead: float = math.inf
) -> list[list[int]]:
    """Halve a pack while it costs over `limit`, or while that saves over a pack's `overhead`."""
    if len(members) == 1:
        return [members]
    halves = _halves(members, widths)
    whole, *parts = (padded_cost([widths[i] for i in pack]) for pack in (members, *halves))
    if whole <= limit and whole - sum(parts) <= overhead:
        return [members]
    return [pack for half in halves for pack in split(half, widths, limit, overhead)]


def for_two_cores(
    members: list[int], widths: Sequence[Sequence[int]], limit: float, overhead: float
) -> list[list[int]]:
    """Packs with little padding, the largest of them cut so that two cores finish together."""

    def with_overheads(padded: int, count: int) -> float:
        return padded + _MEMBER_COST * count + overhead

    def cost(pack: list[int]) -> float:
        return with_overheads(padded_cost([widths[i] for i in pack]), len(pack))

    tight = _tight(members, widths, overhead)
    packs = sorted((part for pack in tight for part in split(pack, widths, limit)), key=cost)
    *smaller, largest = packs
    *costs, largest_cost = map(cost, packs)
    if largest_cost <= 2 * overhead:  # a cut would add more work than it moves
        return packs
    least = busiest_load([*costs, largest_cost], 2)
    for cut in _cuts(largest, widths):
        before = with_overheads(cut.before, cut.place)
        after = with_overheads(cut.after, len(largest) - cut.place)
        load = busiest_load([*costs, before, after], 2)
        if load < least:
            least, packs = load, [*smaller, *cut.parts()]
    return packs


def _tight(members: list[int], widths: Sequence[Sequence[int]], overhead: float) -> list[list[int]]:
    """Cut where that saves the most padding, while it saves over a pack's `overhead`."""
    if len(members) == 1:
        return [members]
    cut = min(_cuts(members, widths), key=lambda cut: cut.before + cut.after)
    if padded_cost([widths[i] for i in members]) - cut.before - cut.after <= overhead:
        return [members]
    return [pack for part in cut.parts() for pack in _tight(part, widths, overhead)]


def _halves(members: list[int], widths: Sequence[Sequence[int]]) -> tuple[list[int], list[int]]:
    """Two packs of like cost, cut across the layer that pads least."""
    cuts = _cuts(members, widths)
    return min(cuts, key=lambda cut: (max(cut.before, cut.after), cut.place, cut.ordered)).parts()


def _cuts(members: list[int], widths: Sequence[Sequence[int]]) -> Iterator[_Cut]:
    """Each way to part the narrower members from the wider, by any one hidden layer."""
    table = np.array([widths[i] for i in members])
    for layer in range(1, table.shape[1] - 1):
        order = np.argsort(table[:, layer], kind="stable")
        ordered = [members[i] for i in order]
        before = _running_cost(table[order]).tolist()
        after = np.flip(_running_cost(table[np.flip(order)])).tolist()
        for place in range(1, len(members)):
            yield _Cut(ordered, place, before[place - 1], after[place])


def _running_cost(table: np.ndarray) -> np.ndarray:
    """The cost of a row for a pack of the first member, of the first two, and so on."""
    widest = np.maximum.accumulate(table)
    each = ((_UNIT_COST + widest[:, :-1]) * widest[:, 1:]).sum(axis=1)
    return each * np.arange(1, len(table) + 1)
