"""Pieces that hold the same samples under different names, as an excerpt and its original do.

The samples themselves choose where fingerprints are taken, so two copies have theirs in the same
places however they were cut, and one pass finds them.
"""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from lit_models.run.recordings.pieces import Piece

_LENGTH = 32  # the samples of a fingerprint
_LEAST_CHANGES = 24  # among those; silence, steps and clipping are equal without being copies
_LEAST_SPACING, _MOST_PRINTS = 16, 2_000_000  # samples between two, on average; and in all
_SHARE = 0.1  # of a test piece. Less may be a start-up that every recording has.
_UNIQUE = 0.95  # of a piece's prints. With fewer, as in a rounded tone, they recur by chance.
_BLOCK_CELLS = 1 << 18
_WEIGHTS = np.random.default_rng(0).integers(1 << 63, size=_LENGTH, dtype=np.uint64) * 2 + 1


class _Prints(NamedTuple):
    values: np.ndarray
    owners: np.ndarray
    """The place of each one's piece."""
    classes: np.ndarray
    """A code for that piece's class, or 0 without one."""

    def where(self, is_kept: np.ndarray) -> "_Prints":
        return _Prints(*(column[is_kept] for column in self))

    def are_in(self, other: "_Prints") -> np.ndarray:
        """Made-up classes may share their noise, so a class is only compared with itself."""
        found = np.isin(self.values + self.classes, other.values + other.classes)
        found |= np.isin(self.values, other.values[other.classes == 0])
        found[self.classes == 0] = np.isin(self.values[self.classes == 0], other.values)
        return found


def repeated(test: Sequence[Piece], others: Sequence[Piece]) -> tuple[set[Piece], set[Piece]]:
    """The test pieces that are found among the `others`, and the others that hold them."""
    if not test or not others:
        return set(), set()
    samples = sum(piece.stop - piece.start for piece in (*test, *others))
    spacing = max(_LEAST_SPACING, samples // _MOST_PRINTS)
    strata = sorted({"", *(piece.stratum for piece in (*test, *others))})
    codes = {stratum: code for code, stratum in enumerate(strata)}
    tested, known = _of_pieces(test, spacing, codes), _of_pieces(others, spacing, codes)
    shared = np.bincount(tested.owners, tested.are_in(known), len(test))
    is_seen = shared > _SHARE * np.bincount(tested.owners, minlength=len(test))
    holders = np.unique(known.owners[known.are_in(tested.where(is_seen[tested.owners]))])
    return set(compress(test, is_seen)), {others[place] for place in holders.tolist()}


def _of_pieces(pieces: Sequence[Piece], spacing: int, codes: dict[str, int]) -> _Prints:
    prints = [_of_piece(piece, spacing) for piece in pieces]
    owners = np.repeat(np.arange(len(pieces)), list(map(len, prints)))
    classes = np.array([codes[piece.stratum] for piece in pieces], np.uint64)
    return _Prints(np.concatenate(prints), owners, classes[owners])


def _of_piece(piece: Piece, spacing: int) -> np.ndarray:
    """Those that occur once. What a signal repeats by itself is periodic, and no sign of a copy."""
    signal = piece.signal
    step = max(_BLOCK_CELLS // signal[:1].shape[1], _LENGTH)
    blocks = (signal[start : start + step + _LENGTH - 1] for start in range(0, len(signal), step))
    found = np.concatenate([_of_block(block, spacing) for block in blocks])
    prints, counts = np.unique(found, return_counts=True)
    unique = prints[counts == 1]
    return unique if len(unique) >= _UNIQUE * len(found) else unique[:0]


def _of_block(block: np.ndarray, spacing: int) -> np.ndarray:
    bits = np.asarray(np.nansum(block, axis=1), np.float64).view(np.uint64)
    bits ^= bits >> np.uint64(32)  # whole numbers differ only in their high bits
    count = max(len(bits) - _LENGTH + 1, 0)
    first, second = bits[:count], bits[1 : count + 1]
    is_chosen = first * _WEIGHTS[0] + second * _WEIGHTS[1] < np.uint64((1 << 64) // spacing)
    runs = bits[np.flatnonzero(is_chosen & (first != second))[:, None] + np.arange(_LENGTH)]
    is_lively = np.count_nonzero(np.diff(runs, axis=1), axis=1) >= _LEAST_CHANGES
    return runs[is_lively] @ _WEIGHTS
