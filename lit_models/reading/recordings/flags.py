"""Columns of 0 and 1 that give the class together, by the rules for a table's."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lit_models.data.cells import text_of
from lit_models.data.columns import Column
from lit_models.data.names import is_equipment, listing
from lit_models.reading.candidates import find_candidates
from lit_models.reading.classes import is_pattern, join_flags
from lit_models.reading.recordings.takes import HEAD_SAMPLES, Steps, Take

_WEIGHED_ROWS = 20_000  # stand for all the samples


def find_flags(takes: Sequence[Take], steady: Sequence[str]) -> list[str]:
    """The most of the `steady` columns that could be the label together."""
    names = [name for name in steady if all(_may_be_flag(take, name) for take in takes)]
    if len(names) < 2:
        return []
    varying = [column for column in _weighed(takes, names) if len(column.counts) > 1]
    groups = [[part.name for part in found.parts] for found in find_candidates(varying)]
    return max((group for group in groups if len(group) > 1), key=len, default=[])


def are_pattern(takes: Sequence[Take], names: Sequence[str]) -> bool:
    """Whether the class is the pattern of the flags, and not the one that is raised."""
    having = [take for take in takes if set(names) <= set(take.names)]
    return is_pattern(_weighed(having, names))


def flag_steps(take: Take, names: Sequence[str], pattern: bool) -> Steps:
    starts, cells = _changes(take, names)
    rows = pd.Index(take.rows.take(0, starts))
    joined = join_flags(_columns(take, names, cells, rows), "", pattern)
    return Steps(starts, list(map(text_of, joined.cells)))


def _may_be_flag(take: Take, name: str) -> bool:
    place = take.place(name)
    if place is None or place not in take.contents.numeric or is_equipment(name):
        return False
    head = take.values(place, 0, HEAD_SAMPLES)
    return bool(np.isin(head[~np.isnan(head)], (0, 1)).all()) and take.steps(place) is not None


def _changes(take: Take, names: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The samples at which any of the flags changes, and there the flags: (flags, changes)."""
    places = [take.names.index(name) for name in names]
    steps = [take.steps(place) for place in places if place in take.contents.numeric]
    starts = [own.starts for own in steps if own is not None]
    if len(starts) < len(names):
        raise ValueError(f"in {take.name!r}, columns {listing(names)} are no flags of 0 and 1.")
    changes = np.unique(np.concatenate(starts))
    return changes, np.array([take.at(place, changes) for place in places])


def _weighed(takes: Sequence[Take], names: Sequence[str]) -> list[Column]:
    """As a table's columns, in which each stretch has about its share of the rows."""
    scale = min(1.0, _WEIGHED_ROWS / sum(map(len, takes)))
    blocks = []
    for take in takes:
        starts, cells = _changes(take, names)
        repeats = np.ceil(scale * np.diff(starts, append=len(take))).astype(int)
        blocks.append(cells.repeat(repeats, axis=1))
    cells = np.hstack(blocks)
    return _columns(takes[0], names, cells, pd.RangeIndex(1, cells.shape[1] + 1))


def _columns(take: Take, names: Sequence[str], cells: np.ndarray, rows: pd.Index) -> list[Column]:
    named = take.contents.part.named
    return [Column(name, own, rows, ".", named) for name, own in zip(names, cells, strict=True)]
