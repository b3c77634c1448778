"""What is independent of what among the windows: the units of the folds, and of the intervals.

Windows overlap only within a piece, and a piece has one unit. So no fold shares a sample with
another, whoever draws the folds.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from lit_models.data.groups import can_be_held_out
from lit_models.data.plan import SplitPlan
from lit_models.run.recordings.pieces import Piece, count_windows, gathered, in_blocks
from lit_models.run.recordings.stock import Stock

_BLOCKS = 5  # of a class's only recording: one for each fold
_BLOCK_WINDOWS = 3  # a shorter block would leave its windows little room to overlap
_LARGEST_CONDITION = 0.75  # of the windows; a fold without more would have too little to train on
# Test recordings that are counted in blocks have so many together, and each so many at least.
_TEST_BLOCKS, _FEWEST_TEST_BLOCKS = 10, 3


@dataclass(frozen=True, eq=False)
class Units:
    """Pieces, each with the number of its unit."""

    pieces: list[Piece]
    numbers: np.ndarray
    what: str
    """The units, in words."""
    key: Callable[[Piece], Hashable]
    """A piece's condition, group or recording."""

    @classmethod
    def for_folds(cls, stock: Stock, pieces: list[Piece], conditions: Sequence[str]) -> "Units":
        """Folds go across the first of `conditions` that allows it, and else across recordings
        or groups. A class that has only one of those is cut into blocks."""
        across = None
        if stock.read.group is None and pieces[0].stretch.times is None:
            across = next((name for name in conditions if _can_go_across(pieces, name)), None)

        def key(piece: Piece) -> Hashable:
            return piece.source if across is None else piece.stretch.conditions.get(across)

        whole, lone = [], []
        for own in gathered(pieces, lambda piece: piece.stratum).values():
            if len(set(map(key, own))) > 1:
                whole += own
            else:
                lone.append(own)
        parted, keys = list(whole), [key(piece) for piece in whole]
        # Across conditions, a block joins a condition, so that each fold has every class.
        hosts = [] if across is None else list(dict.fromkeys(keys))
        for own in lone:
            for place, block in enumerate(_parts_of(own)):
                parted += block
                keys += [hosts[place % len(hosts)] if hosts else object()] * len(block)

        what = stock.sources if across is None else f"groups of {across!r}"
        if lone:
            what = f"{what} (or stretches, where a class has only one)" if whole else "stretches"
        numbers = pd.factorize(pd.Series(keys, dtype=object))[0]
        if not can_be_held_out(numbers, _strata(parted)):
            raise ValueError(
                "Most classes have a single training window, so the search can hold none out. "
                "Give a smaller --window, or more recordings."
            )
        return cls(parted, numbers, what, key)

    def plan(self, owners: np.ndarray, y: np.ndarray, task: str) -> SplitPlan:
        """For windows, of which `owners` gives each one's place among the pieces."""
        plan = SplitPlan(pd.factorize(self.numbers[owners])[0], self.what, task=task)
        if any(piece.stretch.times is None for piece in self.pieces):  # a refit's may lack some
            return plan
        times = np.array([piece.time(piece.start) for piece in self.pieces])[owners]
        forward = replace(
            plan, position=SplitPlan.given(len(y), times=times).position, forward=True
        )
        # Recordings that all began together, or a class that came late, allow no forward folds.
        folds, classes = forward.validation(y), _strata(self.pieces)[owners]
        trains_all = all(len(set(classes[train])) == len(set(classes)) for train, _ in folds)
        return forward if folds and trains_all else plan

    def among(self, others: Sequence[Piece], owners: np.ndarray, plan: SplitPlan) -> np.ndarray:
        """The unit in `plan` of each of the `others`, or -1 where it has none, or several."""
        places, first = np.unique(owners, return_index=True)
        found: dict[Hashable, set[int]] = {}
        for place, unit in zip(places, plan.units[first], strict=True):
            found.setdefault(self.key(self.pieces[place]), set()).add(unit)
        units = {key: min(own) for key, own in found.items() if len(own) == 1}
        return np.array([units.get(self.key(piece), -1) for piece in others], int)


def observations(train: list[Piece], test: list[Piece]) -> tuple[list[Piece], np.ndarray]:
    """The test pieces, numbered so that an interval may count each number once.

    A recording or group is one observation, and a group that is the whole test has one for each
    recording. A recording that is the whole test, or also trains, can speak only of itself, and is
    counted in blocks.
    """
    trained = {piece.recording for piece in train}
    is_one_source = len({piece.source for piece in test}) == 1
    is_alone = len({piece.recording for piece in test}) == 1

    def key(piece: Piece) -> tuple[Hashable, str | None]:
        source = piece.recording if is_one_source else piece.source
        return source, piece.stratum if is_alone or piece.recording in trained else None

    members = gathered(test, key)
    in_parts = sum(stratum is not None for _, stratum in members)
    count = max(_FEWEST_TEST_BLOCKS, _TEST_BLOCKS // max(in_parts, 1))
    blocks = []
    for (_, stratum), own in members.items():
        blocks += [own] if stratum is None else in_blocks(own, count)
    numbered = [(piece, number) for number, block in enumerate(blocks) for piece in block]
    places = {recording: place for place, recording in enumerate(gathered(test, _recording))}
    numbered.sort(key=lambda pair: (places[pair[0].recording], pair[0].start))
    return [piece for piece, _ in numbered], np.array([number for _, number in numbered])


def _recording(piece: Piece) -> Hashable:
    return piece.recording


def _parts_of(pieces: list[Piece]) -> list[list[Piece]]:
    """The recordings of a class that has one group or condition, or the blocks of its only one."""
    recordings = gathered(pieces, _recording)
    if len(recordings) > 1:
        return list(recordings.values())
    return in_blocks(pieces, int(np.clip(count_windows(pieces) // _BLOCK_WINDOWS, 2, _BLOCKS)))


def _can_go_across(pieces: list[Piece], name: str) -> bool:
    values = pd.factorize(pd.Series([piece.stretch.conditions.get(name) for piece in pieces]))[0]
    if (values < 0).any():
        return False
    pairs = {(value, piece.recording) for value, piece in zip(values, pieces, strict=True)}
    numbers_the_recordings = len(pairs) == values.max() + 1 == len(gathered(pieces, _recording))
    sizes = np.bincount(values, [piece.windows for piece in pieces])
    is_even = sizes.max() <= _LARGEST_CONDITION * sizes.sum()
    return is_even and not numbers_the_recordings and can_be_held_out(values, _strata(pieces))


def _strata(pieces: Sequence[Piece]) -> np.ndarray:
    return pd.factorize(pd.Series([piece.stratum for piece in pieces], dtype=object))[0]
