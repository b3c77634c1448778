"""Training a pack on its members' own rows, as fast as Lightning allows."""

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

    def plan() -> Iterator[tuple[int, range]]:
        done = 0
        for stage, count in enumerate(steps):
            for start in range(0, count, run):
                updates = range(start, min(start + run, count))
                done += len(updates)
                if clock() <= done / sum(steps) or start == 0:
                    yield stage, updates

    with np.errstate(all="ignore"):  # a member may diverge
        training.fit(_PackTraining(net, tables, steps, batch_size), plan(), device=device)


class _Feed:
    """The members' rows, kept on the device, as batches of one shape."""

    def __init__(self, tables: Sequence[Rows], batch_size: int, seed: int, like: Tensor) -> None:
        distinct = {id(x): (x, y) for x, y in tables}
        self.slots = [list(distinct).index(id(x)) for x, _ in tables]
        self.tables = [
            (torch.from_numpy(x).to(like), torch.from_numpy(y).to(like.device))
            for x, y in distinct.values()
        ]
        self.full = all(len(y) <= batch_size for _, y in tables)
        self.batch_size, self.seed = batch_size, seed

    def batches(self, stage: Stage) -> Iterator[Batch]:
        size = self.batch_size
        orders = [self._order(len(y), stage.index) for _, y in self.tables]
        while True:
            x = self.tables[0][0].new_ones(len(self.tables), 1 + stage.net.n_features, size)
            y = self.tables[0][1].new_full((len(self.tables), size), -1)
            for i, ((features, labels), order) in enumerate(zip(self.tables, orders, strict=True)):
                rows = next(order)
                x[i, 1:, : len(rows)] = features.index_select(0, rows).T
                y[i, : len(rows)] = labels.index_select(0, rows)
            if len(self.slots) > len(self.tables):
                x, y = x[self.slots], y[self.slots]
            batch = stage.prepare(x, y)
            yield batch
            while self.full:
                yield batch

    def _order(self, rows: int, stage: int) -> Iterator[Tensor]:
        device = self.tables[0][0].device
        rng = np.random.default_rng([self.seed, stage])
        count = -(-rows // self.batch_size)
        while True:
            order = rng.permutation(rows) if count > 1 else np.arange(rows)
            yield from torch.from_numpy(order).to(device).tensor_split(count)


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
        like = next(self.parameters())
        self.feed = _Feed(self.tables, self.batch_size, self.net.recipe.seed, like)

    @torch.no_grad()
    def training_step(self, batch: tuple[int, range], index: int) -> None:
        number, updates = batch
        if updates.start == 0:
            self.stage = make_stage(self.net, number, _product_for(self.device))
            self.batches = self.feed.batches(self.stage)
            self.adam.state.clear()
            self.adam.enter(self.stage)
        total, rate = self.steps[number], self.net.recipe.rate
        gradients, update = self.stage.gradients, self.adam.update
        for step, rows in zip(updates, self.batches, strict=False):
            update(gradients(rows, step)[0], rate(step / total))


def _product_for(device: torch.device) -> Product:
    # On one thread, NumPy's BLAS multiplies small matrices up to twice as fast as torch's.
    # With more, the two libraries' thread pools would fight.
    return _numpy_product if device.type == "cpu" and torch.get_num_threads() == 1 else torch.bmm


def _numpy_product(a: Tensor, b: Tensor) -> Any:
    return torch.from_numpy(np.matmul(a.numpy(), b.numpy()))
