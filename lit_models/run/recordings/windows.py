"""Where the windows of some pieces lie, however long the signal, and what is computed from them."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from lit_models.data.names import counted, listing
from lit_models.run.recordings.pieces import Piece, count_windows, gathered, recording_names
from lit_models.run.recordings.stock import NAMED
from lit_models.signals.windowing import Windowing

# Windows overlap only until there are enough: so many for each class, within these bounds. Up to
# the second the search keeps its folds and its strong regularisation, which are right for the
# little signal that the windows then come from.
_ENOUGH_OF_A_CLASS, _LEAST_ENOUGH, ENOUGH = 140, 1_200, 3_000
# The windows that a sample is in. More tell little more, but a short window's features change with
# each sample.
_MOST_OVERLAP, _SHORT_OVERLAP, _SHORT_WINDOW = 4, 8, 64
MOST_WINDOWS, MOST_CELLS = 20_000, 3_000_000  # of a table of features, which bound the memory
_BATCH_CELLS = 1 << 20  # of the signal at a time, from however many recordings
_FEWEST = 300  # windows, however wide the table
_CLASS_SHARE = 0.25  # of an equal share: what a sample keeps of a class, however rare


@dataclass(frozen=True, eq=False)
class Windows:
    pieces: Sequence[Piece]
    owners: np.ndarray
    """Each window's place among the pieces. They rise."""
    starts: np.ndarray
    """Each window's first sample in its recording."""
    step: int
    is_sample: bool = False
    """Whether the signal holds more windows, end to end, than are taken."""

    @classmethod
    def of(cls, pieces: Sequence[Piece], most: int, overlap: int = 1) -> "Windows":
        """About `most` windows at most. Each sample is in up to `overlap`, if there are few."""
        length = pieces[0].window
        if count_windows(pieces) > most:
            return cls._spread(pieces, most)
        room = np.array([piece.stop - piece.start - length for piece in pieces])
        steps = range(math.ceil(length / overlap), length)
        classes = len({piece.stratum for piece in pieces})
        wanted = min(most, np.clip(_ENOUGH_OF_A_CLASS * classes, _LEAST_ENOUGH, ENOUGH))
        first = bisect_left(steps, True, key=lambda step: (room // step + 1).sum() <= wanted)
        step = steps.start + first
        starts = [np.arange(piece.start, piece.stop - length + 1, step) for piece in pieces]
        owners = np.repeat(np.arange(len(pieces)), room // step + 1)
        return cls(pieces, owners, np.concatenate(starts), step)

    @classmethod
    def _spread(cls, pieces: Sequence[Piece], most: int) -> "Windows":
        """Evenly over each class's signal, of which no list of all windows is ever made."""
        length, total = pieces[0].window, count_windows(pieces)
        places = {piece: place for place, piece in enumerate(pieces)}
        classes = gathered(pieces, lambda piece: piece.stratum)
        least = max(2, int(_CLASS_SHARE * most / len(classes)))
        owners, numbers = [], []
        for own in classes.values():
            edges = np.cumsum([0, *(piece.windows for piece in own)])
            count = min(edges[-1], max(least, most * edges[-1] // total))
            chosen = (2 * np.arange(count) + 1) * edges[-1] // (2 * count)
            within = np.searchsorted(edges, chosen, "right") - 1
            owners.append(np.array([places[piece] for piece in own])[within])
            numbers.append(chosen - edges[within])
        owner, number = np.concatenate(owners), np.concatenate(numbers)
        order = np.lexsort((number, owner))
        starts = np.array([piece.start for piece in pieces])[owner] + number * length
        return cls(pieces, owner[order], starts[order], length, is_sample=True)

    def __len__(self) -> int:
        return len(self.starts)

    def take(self, rows: np.ndarray | slice) -> "Windows":
        return replace(self, owners=self.owners[rows], starts=self.starts[rows])

    def each(self, values: Sequence[object]) -> np.ndarray:
        """For each window, the value of its piece."""
        return pd.Series(values, dtype=object).to_numpy()[self.owners]

    def features(self, windowing: Windowing) -> pd.DataFrame:
        matrix = np.empty((len(self), len(windowing.names)))
        size = max(1, _BATCH_CELLS // windowing.length // len(windowing.channels))
        for first in range(0, len(self), size):
            batch = slice(first, first + size)
            signal = self.take(batch)._end_to_end()
            matrix[batch] = windowing.features(signal, windowing.starts(len(signal)))
        return pd.DataFrame(matrix, columns=windowing.names, copy=False)

    def quantities(self) -> np.ndarray:
        """Each window's label: that of its recording, or the mean of its samples' labels."""
        means = np.empty(len(self))
        for piece, rows in self._by_piece():
            labels = piece.recording.quantity
            if labels is None:
                means[rows] = piece.label
            else:
                means[rows] = [_mean(labels[at : at + piece.window]) for at in self.starts[rows]]
        return means

    def conditions(self) -> pd.DataFrame:
        """A column for each condition."""
        table = pd.DataFrame([piece.stretch.conditions for piece in self.pieces], dtype=object)
        return table.iloc[self.owners].reset_index(drop=True)

    def recordings(self) -> np.ndarray:
        """The name of each window's."""
        return self.each([piece.recording.name for piece in self.pieces])

    def summary(self) -> dict[str, Any]:
        """As plain values for JSON."""
        return {
            "windows": len(self),
            "end_to_end": count_windows(self.pieces),
            "step": None if self.is_sample else self.step,
            "recordings": recording_names(self.pieces),
        }

    def describe(self, side: str) -> list[str]:
        """How they lie, unless it is end to end. `side` is "training" or the like."""
        total, length = count_windows(self.pieces), self.pieces[0].window
        if self.is_sample:
            return [
                f"Not all of the signal was used: the {len(self):,} {side} windows are spread "
                f"evenly over the {total:,} that it holds, which bounds the time and the memory."
            ]
        if self.step < length:
            return [
                f"The {side} windows overlap: one begins every {counted(self.step, 'sample')}. "
                f"End to end there would be {total:,}."
            ]
        return []

    def on_left_out(self, rows: np.ndarray, why: str) -> list[str]:
        if not rows.any():
            return []
        names = listing(pd.unique(self.recordings()[rows]), NAMED)
        return [f"Left out, for lack of {why}: {counted(int(rows.sum()), 'window')} of {names}."]

    def _end_to_end(self) -> np.ndarray:
        """The windows' samples as one signal. Those between far windows are never read."""
        windows = [
            piece.recording.signal[start : start + piece.window]
            for piece, rows in self._by_piece()
            for start in self.starts[rows].tolist()
        ]
        return np.concatenate(windows)

    def _by_piece(self) -> list[tuple[Piece, slice]]:
        places, firsts = np.unique(self.owners, return_index=True)
        spans = map(slice, firsts, [*firsts[1:], len(self)])
        return [(self.pieces[place], rows) for place, rows in zip(places, spans, strict=True)]


def most_overlap(length: int) -> int:
    """For a search's training windows."""
    return _SHORT_OVERLAP if length < _SHORT_WINDOW else _MOST_OVERLAP


def most_windows(features: int) -> int:
    """The windows that a table of this width may have."""
    return int(np.clip(MOST_CELLS // features, _FEWEST, MOST_WINDOWS))


def _mean(labels: np.ndarray) -> float:
    known = labels[~np.isnan(labels)]
    return float(known.mean()) if len(known) else np.nan
