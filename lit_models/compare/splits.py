"""The splits of a comparison. Each follows the split plan, and no two have the same test rows."""

import hashlib
import itertools
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from lit_models.reading.samples import Samples
from lit_models.run.data import Data, HeldOut
from lit_models.run.options import Resources, Settings
from lit_models.run.recordings import parts as windows
from lit_models.run.recordings import split as recordings
from lit_models.run.recordings.run import RecordingRun
from lit_models.run.recordings.stock import read_training
from lit_models.run.rows import Parts
from lit_models.run.run import Run

# After so many draws in a row that repeat a split, the plan is taken to have no other.
_PATIENCE = 50
# Steps of the golden ratio spread any number of blocks evenly over a table.
_BLOCK_STEP = (math.sqrt(5) - 1) / 2
_BLOCK_JITTER = 0.05  # of the table, so that another seed has other blocks
_WINDOW_BITS = 40  # of a window's number, for its place in its recording


class Split(NamedTuple):
    draw: int
    """Its number among the draws, from 0. A draw that repeats another gives no split."""
    seed: int
    tested: np.ndarray
    """A number for each test row, which is that row's in every split."""


class Source(Protocol):
    """Files that have been read once, and can be parted many times."""

    task: str

    def tested(self, seed: int, draw: int) -> np.ndarray:
        """As in `Split`, and cheaply: nothing is fitted."""

    def run(self, draw: int, folder: Path, settings: Settings, resources: Resources) -> Run:
        """The run of `psotune fit` on that split. It is never finished, so it writes nothing."""


def source_of(data: Data) -> Source:
    return _Table(data) if data.window is None else _Recordings(data)


def only_split(data: Data) -> str | None:
    """The option that leaves no choice of the test rows, if any does."""
    given = {"--test": data.test, "--hold-out": data.held_out, "--time": data.time}
    return next((option for option, value in given.items() if value), None)


def draw_splits(source: Source, data: Data, seed: int, repeats: int) -> list[Split]:
    """Up to `repeats`. The first is that of `psotune fit`, and more repeats begin with the same."""
    if only_split(data):
        return [Split(0, seed, np.empty(0, int))]
    splits: list[Split] = []
    seen: set[bytes] = set()
    for draw in itertools.count():
        own_seed = _seed_of(seed, draw)
        tested = np.unique(source.tested(own_seed, draw))
        key = hashlib.sha256(tested.tobytes()).digest()
        if key not in seen and len(tested):
            seen.add(key)
            splits.append(Split(draw, own_seed, tested))
        if len(splits) == repeats or draw - splits[-1].draw == _PATIENCE:
            break
    return splits


def _seed_of(seed: int, draw: int) -> int:
    """The first is that of `psotune fit`. A sum would let two seeds share the others."""
    return int(np.random.default_rng([seed, draw]).integers(2**31)) if draw else seed


def _shift_of(seed: int, draw: int) -> float:
    """How much earlier than the table's end a block of test rows lies."""
    if not draw:
        return 0.0
    return (draw * _BLOCK_STEP + np.random.default_rng(seed).uniform(-1, 1) * _BLOCK_JITTER) % 1


def digests(parts: Parts) -> dict[str, str | None]:
    """What tells the rows of one split from any others."""
    return {
        "data": parts.train.digest(),
        "test data": parts.test.digest(),
        "unlabelled rows": None if parts.unlabelled is None else parts.unlabelled.digest(),
    }


@dataclass(frozen=True, kw_only=True)
class _Drawn(Data):
    """Files whose test rows have been drawn."""

    held: HeldOut

    def hold_out(self, samples: Samples, seed: int) -> HeldOut:
        return self.held


class _Table:
    def __init__(self, data: Data) -> None:
        self._data, self._samples = data, data.read()
        self.task = self._samples.task
        self._first: HeldOut | None = None

    def tested(self, seed: int, draw: int) -> np.ndarray:
        return self._held(seed, draw).test

    def run(self, draw: int, folder: Path, settings: Settings, resources: Resources) -> Run:
        data = self._data
        if not only_split(data):
            data = _Drawn(**vars(data), held=self._held(settings.seed, draw))
        return Run(data.part(self._samples, settings.seed), folder, settings, resources, {})

    def _held(self, seed: int, draw: int) -> HeldOut:
        if self._first is None:  # finding the plan takes time, and it is the same for every seed
            self._first = self._data.hold_out(self._samples, seed)
        plan, shift = self._first.whole_plan, _shift_of(seed, draw)
        train, test = plan.holdout(self._samples.targets, self._data.test_size, seed, shift)
        return self._first._replace(train=train, test=test, plan=plan.take(train))


class _Recordings:
    def __init__(self, data: Data) -> None:
        self._data, self._stock = data, read_training(data)
        self.task = self._stock.read.task

    def tested(self, seed: int, draw: int) -> np.ndarray:
        stock = self._stock
        labelled = windows.labelled_pieces(stock)
        stock.check_placed(labelled, self._data)
        numbers: dict[Any, int] = {piece.recording: i for i, piece in enumerate(stock.pieces)}
        tested = []
        for piece in recordings.hold_out(stock, labelled, self._data, seed).test:
            first = (numbers[piece.recording] << _WINDOW_BITS) + piece.start // piece.window
            tested.append(first + np.arange(piece.windows))
        return np.concatenate(tested)

    def run(self, draw: int, folder: Path, settings: Settings, resources: Resources) -> Run:
        parts, windowed = windows.part(self._data, self._stock, settings.seed)
        run = RecordingRun(parts, folder, settings, resources, {})
        run.windowed = windowed
        return run
