"""How packs share out among workers."""

from collections.abc import Sequence


def busiest_load(costs: Sequence[float], workers: int) -> float:
    """The most that one worker does, if each pack, largest first, goes to the least busy."""
    loads = [0.0] * workers
    for cost in sorted(costs, reverse=True):
        loads[loads.index(min(loads))] += cost
    return max(loads)
