"""A take is a recording as it was read: every column on the spool, and none judged yet."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lit_models.data.cells import text_of
from lit_models.data.remarks import Remarks
from lit_models.reading.recordings.part import Part
from lit_models.reading.recordings.spool import BLOCK_CELLS, Track

HEAD_SAMPLES = 2048  # by which a column is judged
STEADY_SAMPLES = 8  # for which a class, a condition or a setting lasts on average, at least
MAX_CHANGES = 1_000_000  # of a label or a condition in one recording


class Steps(NamedTuple):
    """Where a column takes a new value, from sample 0 on, and each value's text."""

    starts: np.ndarray
    values: list[str]

    def at(self, samples: np.ndarray) -> list[str]:
        places = np.searchsorted(self.starts, samples, side="right") - 1
        return [self.values[place] for place in places.tolist()]


@dataclass(eq=False)
class Contents:
    """What the takes of one part share. A column is known by its place."""

    part: Part
    called: dict[str, str]
    """As `Grid.called`."""
    fields: dict[str, str]
    """Of --names."""
    names: list[str]
    """The part's, until they are replaced by those that all the files share."""
    numeric: dict[int, int] = field(default_factory=dict)
    """For each column of numbers, its row in `Take.numbers`."""
    dates: list[int] = field(default_factory=list)
    levels: dict[int, dict[str, int]] = field(default_factory=dict)
    """For each column that may hold classes or conditions, a code for each text."""
    unusable: dict[int, str] = field(default_factory=dict)
    group: int | None = None
    remarks: Remarks = field(default_factory=Remarks)


@dataclass(eq=False)
class Take:
    name: str
    contents: Contents
    numbers: Track
    rows: Track
    others: dict[int, Track]
    """By place, the seconds of a column of dates, or else the codes of its `levels`."""
    copied: dict[int, Track]
    group: str = ""
    resumed: list[int] = field(default_factory=list)
    """The samples at which it goes on, after a block of another recording's rows."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def names(self) -> list[str]:
        return self.contents.names

    def place(self, name: str | None) -> int | None:
        return self.names.index(name) if name in self.names else None

    def reverse(self) -> None:
        for track in (self.numbers, self.rows, *self.others.values(), *self.copied.values()):
            track.backwards = True

    def values(self, place: int, start: int, stop: int) -> np.ndarray:
        """Of a column of numbers or dates."""
        if place in self.contents.numeric:
            return self.numbers.read([self.contents.numeric[place]], start, stop)[0]
        return self.others[place].read([0], start, stop)[0]

    def at(self, place: int, samples: np.ndarray) -> np.ndarray:
        """As `values`, at single samples."""
        if place in self.contents.numeric:
            return self.numbers.take(self.contents.numeric[place], samples).astype(float)
        return self.others[place].take(0, samples).astype(float)

    def blocks(self, place: int) -> Iterator[np.ndarray]:
        for start in range(0, len(self), BLOCK_CELLS):
            yield self.values(place, start, start + BLOCK_CELLS)

    def head(self) -> np.ndarray:
        """(columns of numbers, first samples)."""
        return self.numbers.read(range(len(self.contents.numeric)), 0, HEAD_SAMPLES)

    @cached_property
    def steady(self) -> set[int]:
        """The columns that seldom change in the first samples, unlike a signal."""
        steady = set()
        if self.contents.numeric:
            places = np.array(list(self.contents.numeric))
            steady.update(places[is_steady(self.head())].tolist())
        for place in self.contents.levels.keys() - self.contents.numeric.keys():
            # A class may be written only in every tenth row.
            if is_steady(self._first_codes(place)) or is_steady(self.filled_head(place)):
                steady.add(place)
        return steady

    def filled_head(self, place: int) -> np.ndarray:
        """A column's first codes of `levels`, or else numbers, without the empty cells."""
        if place in self.contents.levels:
            codes = self._first_codes(place)
            return np.asarray(codes[codes != self.contents.levels[place].get("", -1)])
        numbers = self.values(place, 0, HEAD_SAMPLES)
        return np.asarray(numbers[~np.isnan(numbers)])

    def _first_codes(self, place: int) -> np.ndarray:
        return np.asarray(self.others[place].read([0], 0, HEAD_SAMPLES)[0])

    def steps(self, place: int) -> Steps | None:
        """None if the column changes too often to be a label or a condition."""
        levels = self.contents.levels.get(place)
        blocks: Iterator[np.ndarray]
        if levels is not None:
            blocks = (block[0] for block in self.others[place].blocks([0]))
        elif place in self.contents.unusable:
            return None
        else:
            blocks = self.blocks(place)
        starts: list[int] = []
        values: list[float] = []
        done = 0
        for block in blocks:
            changed = _changes(np.concatenate([values[-1:] or block[:1], block]))
            changed[0] |= not done
            if len(starts) + changed.sum() > MAX_CHANGES:
                return None
            starts += (done + np.flatnonzero(changed)).tolist()
            values += block[changed].tolist()
            done += len(block)
        if levels is None:
            return Steps(np.array(starts), list(map(text_of, values)))
        texts = list(levels)
        return Steps(np.array(starts), [texts[int(code)] for code in values])


def constant(value: str) -> Steps:
    return Steps(np.zeros(1, int), [value])


def is_steady(columns: np.ndarray) -> np.ndarray:
    """For each row of (columns, samples)."""
    return np.asarray(STEADY_SAMPLES * _changes(columns).sum(axis=-1) <= columns.shape[-1])


def _changes(values: np.ndarray) -> np.ndarray:
    earlier, later = values[..., :-1], values[..., 1:]
    return np.asarray((earlier != later) & ~(np.isnan(earlier) & np.isnan(later)))
