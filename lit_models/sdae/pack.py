"""Training a pack on its members' own rows, as fast as Lightning allows."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor

from lit_models import training
from lit_models.sdae.network import PackedSDAE
from lit_models.sdae.optimizer import PackAdam
from lit_models.sdae.stages import Batch, Product, Stage, make_stage

# Lightning costs as much per step as a small pack's update, so each step makes many updates.
_UPDATES_PER_STEP = 50
_WORK_PER_STEP = 1_000_000_000  # multiplications; keeps a step short enough to interrupt
_USES = 5  # of a batch that is kept
_KEPT_BATCHES, _KEPT_CELLS = 130, 2_000_000  # for one member; of encodings, four times as many

Rows = tuple[np.ndarray, np.ndarray]  # scaled float32 features, and class numbers


def train_pack(
    net: PackedSDAE,
    tables: Sequence[Rows],
    *,
    steps: Sequence[int],
    batch_size: int,
    device: str = "cpu",
    clock: Callable[[], float] = lambda: 0.0,
) -> None:
    """Train member `m` on `tables[m]`, with `steps[s]` updates in stage `s`.

    A table of at most `batch_size` rows is one full batch. `clock` tells the share of the time
    allowed that is gone, and may raise to abandon the training. Updates are skipped to keep up
    with it, so a hurried training still passes through every stage and the whole schedule.
    """
    work = batch_size * sum(layer.weight.numel() for layer in net.layers)
    run = int(np.clip(_WORK_PER_STEP // work, 1, _UPDATES_PER_STEP))

    def plan() -> Iterator[tuple[int, int, int]]:
        done = 0
        for stage, count in enumerate(steps):
            for start in range(0, count, run):
                stop = min(start + run, count)
                done += stop - start
                if clock() <= done / sum(steps) or start == 0:
                    yield stage, start, stop

    with np.errstate(all="ignore"):  # a member may diverge
        training.fit(_PackTraining(net, tables, steps, batch_size), plan(), device=device)


class _Feed:
    """The members' rows, kept on the device, as batches that suit the weights `like`."""

    def __init__(
        self, tables: Sequence[Rows], batch_size: int, seeds: Sequence[int], like: Tensor
    ) -> None:
        distinct = {id(x): (x, y) for x, y in tables}
        sizes = [len(y) for _, y in distinct.values()]
        starts = dict(zip(distinct, itertools.accumulate(sizes, initial=1), strict=False))
        # Where each member's rows begin, how many they are, and the seed of their order.
        self.sources = [(starts[id(x)], len(y), s) for (x, y), s in zip(tables, seeds, strict=True)]
        # All tables end to end, after one row that pads the batches of the short ones.
        x = np.zeros((1 + sum(sizes), like.shape[2]), tables[0][0].dtype)
        x[:, 0] = 1
        y = np.full(len(x), -1)
        for start, (features, labels) in zip(starts.values(), distinct.values(), strict=True):
            x[start : start + len(labels), 1 : 1 + features.shape[1]] = features
            y[start : start + len(labels)] = labels
        self.x, self.y = torch.from_numpy(x).to(like), torch.from_numpy(y).to(like.device)
        self.batch_size = batch_size

    def batches(self, stage: Stage) -> Iterator[Batch]:
        count, served = self._round(stage)
        orders = {source: self._order(*source, count, stage.index) for source in self.sources}
        shape = len(self.sources), self.batch_size, -1

        def gather(rows: Tensor) -> Batch:
            x = self.x.index_select(0, rows).view(shape).mT.contiguous()
            return stage.prepare(x, self.y.index_select(0, rows).view(shape[:2]))

        while True:
            drawn = {source: next(order) for source, order in orders.items()}
            index = torch.from_numpy(np.stack([drawn[source] for source in self.sources], axis=1))
            batches = map(gather, index.to(self.x.device, non_blocking=True).flatten(1))
            # `cycle` holds on to its batches, so only those that serve again go through it.
            yield from itertools.islice(
                batches if served == count else itertools.cycle(batches), served
            )

    def _round(self, stage: Stage) -> tuple[int, int | None]:
        """The batches to gather at a time, and the steps that they serve; None is all of them."""
        largest = max(size for _, size, _ in self.sources)
        if largest <= self.batch_size:
            return 1, None
        # Gathering costs a tenth of a step, so a small table's batches are used again. They hold
        # two passes over it at least.
        kept = max(_UPDATES_PER_STEP, math.ceil(2 * largest / self.batch_size))
        width = max(self.x.shape[1], stage.weights[0].shape[2] // 4)  # later stages keep encodings
        if kept <= _KEPT_BATCHES and kept * self.batch_size * width <= _KEPT_CELLS:
            return kept, _USES * kept
        return _UPDATES_PER_STEP, _UPDATES_PER_STEP

    def _order(
        self, start: int, size: int, seed: int, count: int, stage: int
    ) -> Iterator[np.ndarray]:
        """One table's rows for `count` batches at a time, cut from shuffled passes over it."""
        rows = np.arange(start, start + size)
        if size <= self.batch_size:
            yield from itertools.repeat(
                np.tile(np.pad(rows, (0, self.batch_size - size)), (count, 1))
            )
        rng, wanted, left = np.random.default_rng([seed, stage]), count * self.batch_size, rows[:0]
        while True:
            if passes := max(0, -((len(left) - wanted) // size)):
                left = np.concatenate([left, *(rng.permutation(rows) for _ in range(passes))])
            yield left[:wanted].reshape(count, -1)
            left = left[wanted:]


class _PackTraining(pl.LightningModule):
    def __init__(
        self,
        net: PackedSDAE,
        tables: Sequence[Rows],
        steps: Sequence[int],
        batch_size: int,
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.net, self.tables, self.steps = net, tables, steps
        self.batch_size = batch_size

    def configure_optimizers(self) -> PackAdam:
        self.adam = PackAdam(self.parameters())
        return self.adam

    def on_train_start(self) -> None:
        like = self.net.layers[0].weight
        self.feed = _Feed(self.tables, self.batch_size, [m.seed for m in self.net.members], like)

    @torch.inference_mode()
    def training_step(self, batch: tuple[int, int, int], index: int) -> None:
        number, start, stop = batch
        if start == 0:
            self.stage = make_stage(self.net, number, _product_for(self.device))
            self.batches = self.feed.batches(self.stage)
            self.adam.state.clear()
            self.adam.enter(self.stage)
        total, rate = self.steps[number], self.net.recipe.rate
        gradients, update = self.stage.gradients, self.adam.update
        for step, rows in zip(range(start, stop), self.batches, strict=False):
            update(gradients(rows, step)[0], rate(step / total))


def _product_for(device: torch.device) -> Product:
    # With AVX-512, NumPy's BLAS has kernels for small matrices that are up to twice as fast as
    # torch's. On more than one thread, the two libraries' pools would fight.
    one_core = device.type == "cpu" and torch.get_num_threads() == 1
    wide = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return _numpy_product if one_core and wide else torch.bmm


def _numpy_product(a: Tensor, b: Tensor) -> Any:
    return torch.from_numpy(np.matmul(a.numpy(), b.numpy()))
