"""Which networks train together: those of like widths, since a pack pads to its widest."""

import math
from collections.abc import Sequence

import numpy as np

_UNIT_COST = 16  # a unit's activation and its gradient, in multiplications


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


def _halves(members: list[int], widths: Sequence[Sequence[int]]) -> tuple[list[int], list[int]]:
    """Two packs of like cost, cut across the layer that pads least."""
    table = np.array([widths[i] for i in members])
    cuts = []
    for layer in range(1, table.shape[1] - 1):
        order = np.argsort(table[:, layer], kind="stable")
        # For a cut after the first member, after the second and so on: the cost of each side.
        before = _running_cost(table[order])[:-1]
        after = np.flip(_running_cost(table[np.flip(order)])[:-1])
        larger = np.maximum(before, after)
        cuts.append((larger.min(), 1 + int(larger.argmin()), [members[i] for i in order]))
    _, cut, ordered = min(cuts)
    return ordered[:cut], ordered[cut:]


def _running_cost(table: np.ndarray) -> np.ndarray:
    """The cost of a row for a pack of the first member, of the first two, and so on."""
    widest = np.maximum.accumulate(table)
    each = ((_UNIT_COST + widest[:, :-1]) * widest[:, 1:]).sum(axis=1)
    return each * np.arange(1, len(table) + 1)
