"""A pack's rows, kept on the device and served many updates at a time."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from lit_models.sdae.network import PackedSDAE
from lit_models.sdae.stages import Batch, Stage

_GATHERED = 50  # batches at a time
_USES = 5  # of a batch that is kept
_KEPT_BATCHES, _KEPT_CELLS = 130, 2_000_000  # for one member; of encodings, four times as many
T = TypeVar("T")


class Rows(NamedTuple):
    x: np.ndarray  # scaled features
    y: np.ndarray  # the task's targets
    weights: np.ndarray | None = None


class Feed:
    """Member `m` of `net` trains on `tables[m]`. Up to `batch_size` rows are one full batch."""

    def __init__(self, net: PackedSDAE, tables: Sequence[Rows], batch_size: int) -> None:
        distinct = {id(table.x): table for table in tables}
        # All tables lie end to end, after one row that pads the batches of the short ones.
        ends = list(itertools.accumulate((len(t.y) for t in distinct.values()), initial=1))
        starts = dict(zip(distinct, ends, strict=False))
        # Where each member's rows begin, how many they are, and the seed of their order.
        self.sources = [
            (starts[id(table.x)], len(table.y), member.seed)
            for table, member in zip(tables, net.members, strict=True)
        ]
        x = np.zeros((ends[-1], net.layers[0].weight.shape[2]), tables[0].x.dtype)
        x[:, 0] = 1
        y, weights = np.zeros(len(x), tables[0].y.dtype), np.zeros(len(x))
        for key, table in distinct.items():
            rows = slice(starts[key], starts[key] + len(table.y))
            x[rows, 1 : 1 + table.x.shape[1]] = table.x
            y[rows] = table.y
            weights[rows] = 1 if table.weights is None else table.weights
        self.x, self.y, self.weights = map(torch.from_numpy, (x, y, weights))
        self.batch_size = batch_size
        self.longest = max(size for _, size, _ in self.sources)
        self.is_full_batch = self.longest <= batch_size

    def batches(self, stage: Stage) -> Iterator[tuple[Tensor, ...]]:
        """The stage's prepared batches, without end."""
        return self._serve(stage, partial(self.gather, stage))

    def indices(self, stage: Stage) -> Iterator[Tensor]:
        """The rows of those batches, for `gather`."""
        return self._serve(stage, lambda index: index)

    def gather(self, stage: Stage, index: Tensor) -> tuple[Tensor, ...]:
        shape = len(self.sources), self.batch_size
        x = self.x.index_select(0, index).view(*shape, -1).mT
        y, weights = self.y.index_select(0, index), self.weights.index_select(0, index)
        return stage.prepare(Batch(x, y.view(shape), weights.view(shape)))

    def _serve(self, stage: Stage, make: Callable[[Tensor], T]) -> Iterator[T]:
        like, size = stage.weights[0], self.batch_size
        self.x, self.weights, self.y = (
            self.x.to(like),
            self.weights.to(like),
            self.y.to(like.device),
        )
        width = max(self.x.shape[1], like.shape[2] // 4)  # later stages keep encodings
        count, served = _round(self.longest, size, width)
        orders = {source: _order(*source, size, count, stage.index) for source in self.sources}
        while True:
            drawn = {source: next(order) for source, order in orders.items()}
            index = torch.from_numpy(np.stack([drawn[source] for source in self.sources], axis=1))
            batches = map(make, index.to(like.device, non_blocking=True).flatten(1))
            if served == count:
                yield from batches
            else:  # `cycle` holds on to them
                yield from itertools.islice(itertools.cycle(batches), served)


class Burst:
    """Updates `steps` of a stage's `total`, as one batch for the Trainer.

    Lightning's work for a batch costs as much as a small pack's update.
    """

    def __init__(self, feed: Feed, steps: range, total: int) -> None:
        self.feed, self.steps, self.total = feed, steps, total


def _round(rows: int, batch_size: int, width: int) -> tuple[int, int | None]:
    """The batches to gather at a time, and the updates that they serve; None is all of them."""
    if rows <= batch_size:
        return 1, None
    # Gathering costs a tenth of an update, so a small table's batches are used again. They hold
    # two passes over it at least.
    kept = max(_GATHERED, math.ceil(2 * rows / batch_size))
    if kept <= _KEPT_BATCHES and kept * batch_size * width <= _KEPT_CELLS:
        return kept, _USES * kept
    return _GATHERED, _GATHERED


def _order(
    start: int, size: int, seed: int, batch_size: int, count: int, stage: int
) -> Iterator[np.ndarray]:
    """One table's rows for `count` batches at a time, cut from shuffled passes over it."""
    rows = np.arange(start, start + size)
    if size <= batch_size:
        yield from itertools.repeat(np.tile(np.pad(rows, (0, batch_size - size)), (count, 1)))
    rng, wanted, left = np.random.default_rng([seed, stage]), count * batch_size, rows[:0]
    while True:
        if len(left) < wanted:
            passes = math.ceil((wanted - len(left)) / size)
            left = np.concatenate([left, *(rng.permutation(rows) for _ in range(passes))])
        yield left[:wanted].reshape(count, -1)
        left = left[wanted:]
