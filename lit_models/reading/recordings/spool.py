"""Samples kept in one temporary file, so that memory does not grow with the recordings."""

import tempfile
import weakref
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

BLOCK_CELLS = 1 << 20  # read, parsed or compared at a time


class _Piece(NamedTuple):
    offset: int
    dtype: np.dtype
    shape: tuple[int, ...]


class Spool:
    """The file has no name, so it goes with the last of its tracks, or with the process."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._last_map: tuple[_Piece, np.ndarray] | None = None

    def write(self, array: np.ndarray) -> _Piece:
        offset = self._file.seek(0, 2)
        self._file.write(np.ascontiguousarray(array).view(np.uint8).data)
        self._file.flush()
        return _Piece(offset, array.dtype, array.shape)

    def map(self, piece: _Piece) -> np.ndarray:
        """Unlike a read after a seek, a map is safe in threads and forks.

        Mapping takes longer than reading a window, so the last map is kept. No others are, since
        pages count as resident while they are mapped.
        """
        last = self._last_map
        if last is None or last[0] is not piece:
            cells = np.memmap(self._file, piece.dtype, "r", piece.offset, piece.shape)
            last = self._last_map = piece, np.asarray(cells)
        return last[1]


class Track:
    """A (columns, samples) array on the spool, written piece by piece."""

    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._pieces: list[_Piece | range] = []
        self._bounds = [0]
        self.backwards = False
        """Whether the samples are read from the last one written to the first."""

    def __len__(self) -> int:
        return self._bounds[-1]

    def append(self, block: np.ndarray | range) -> None:
        """A `range` is a single column, and takes no room."""
        is_range = isinstance(block, range)
        self._bounds.append(len(self) + (len(block) if is_range else np.shape(block)[1]))
        self._pieces.append(block if isinstance(block, range) else self._spool.write(block))

    def read(self, columns: Sequence[int], start: int, stop: int) -> np.ndarray:
        """(columns, samples), as float64."""
        stop = max(start, min(stop, len(self)))
        if self.backwards:
            start, stop = len(self) - stop, len(self) - start
        block = np.empty((len(columns), stop - start))
        place, done = bisect_right(self._bounds, start) - 1, start
        while done < stop:
            first, end = self._bounds[place], min(stop, self._bounds[place + 1])
            cells = self._cells(place)[:, done - first : end - first]
            block[:, done - start : end - start] = cells[list(columns)]
            place, done = place + 1, end
        return block[:, ::-1] if self.backwards else block

    def blocks(self, columns: Sequence[int]) -> Iterator[np.ndarray]:
        step = max(1, BLOCK_CELLS // len(columns))
        for start in range(0, len(self), step):
            yield self.read(columns, start, start + step)

    def take(self, column: int, samples: np.ndarray) -> np.ndarray:
        """One column's cells at these samples, as objects of the types that were written."""
        samples = np.asarray(samples, np.int64)
        if self.backwards:
            samples = len(self) - 1 - samples
        places = np.searchsorted(self._bounds, samples, side="right") - 1
        cells = np.empty(len(samples), object)
        for place in np.unique(places).tolist():
            here = places == place
            cells[here] = list(self._cells(place)[column, samples[here] - self._bounds[place]])
        return cells

    def _cells(self, place: int) -> np.ndarray:
        piece = self._pieces[place]
        if isinstance(piece, range):
            return np.arange(piece.start, piece.stop)[None]
        return self._spool.map(piece)


class SpooledSignal:
    """Some columns of a track as a `Signal`: slices of (samples, channels), with NaN for gaps."""

    def __init__(self, track: Track, columns: Sequence[int], factors: Sequence[float]) -> None:
        self._track, self._columns = track, columns
        self._factors = None if set(factors) == {1.0} else np.array(factors)

    def __len__(self) -> int:
        return len(self._track)

    def __getitem__(self, samples: slice, /) -> np.ndarray:
        start, stop, step = samples.indices(len(self))
        if step != 1:
            raise ValueError("A recording is read in slices of successive samples.")
        block = self._track.read(self._columns, start, stop).T
        return block if self._factors is None else block * self._factors
