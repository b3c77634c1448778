"""A table as a LightningDataModule."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lit_models.data.frames import to_pandas
from lit_models.data.plan import SplitPlan
from lit_models.data.preprocess import Preprocessor
from lit_models.tasks import TASKS, Quantity, Task
from lit_models.training.lightning import pl


class Batches:
    """Batches cut from whole tensors: many times faster than a DataLoader that collates rows."""

    def __init__(
        self, tensors: Sequence[Tensor], size: int | None, seed: int | None = None
    ) -> None:
        """With a `seed`, each epoch is shuffled."""
        self.tensors, self.rows, self.seed = list(tensors), len(tensors[0]), seed
        self.size = size or self.rows
        self.rank, self.world_size = 0, 1  # several devices each take their part of the rows
        # Lightning tells a loader's `sampler` the epoch, so a resumed run shuffles the same way.
        self.sampler, self.batch_sampler = None if seed is None else self, None
        self.epoch = 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return math.ceil(self._own_rows() / self.size)

    def __iter__(self) -> Iterator[tuple[Tensor, ...]]:
        if self.seed is None or (len(self) == 1 and self.world_size == 1):
            yield from zip(*(tensor.split(self.size) for tensor in self.tensors), strict=True)
            return
        order = np.random.default_rng([self.seed, self.epoch]).permutation(self.rows)
        # As in torch's DistributedSampler, a few rows serve twice to make the parts equal.
        order = np.resize(order, (self._own_rows(), self.world_size))[:, self.rank].copy()
        for rows in torch.from_numpy(order).to(self.tensors[0].device).split(self.size):
            yield tuple(tensor.index_select(0, rows) for tensor in self.tensors)

    def _own_rows(self) -> int:
        return math.ceil(self.rows / self.world_size)


class TabularDataModule(pl.LightningDataModule):
    """Splits a table, and scales it with statistics of the training rows alone.

    `X` may hold text and missing values, and `y` any labels: batches hold their positions in
    `classes`. With `task="quantity"` they hold `y` standardised, `n_classes` is None, and
    `task.labels` turns predictions back. `batch_size=None` is the full batch. The splits follow the
    split plan.
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        batch_size: int | None = None,
        val_size: float = 0.0,
        test_size: float = 0.0,
        scaling: str = "standard",
        groups: Any = None,
        times: Any = None,
        seed: int = 0,
        task: str = "classes",
    ) -> None:
        super().__init__()
        frame, labels = to_pandas(X), np.asarray(y).ravel()
        if len(frame) != len(labels) or not len(labels):
            raise ValueError(f"X has {len(frame)} rows and y has {len(labels)}.")
        if min(val_size, test_size) < 0 or val_size + test_size >= 1:
            raise ValueError("val_size and test_size are shares of the rows, below 1 together.")
        if batch_size is not None and batch_size < 1:
            raise ValueError(f"batch_size must be positive or None, got {batch_size}.")
        if task not in TASKS:
            raise ValueError(f"task must be one of {', '.join(TASKS)}; got {task!r}.")
        if (missing := pd.isna(labels)).any():
            raise ValueError(f"Row {missing.argmax() + 1} has no label.")
        self.task: Task
        self.task, targets = TASKS[task].fit(labels)
        self.rows = {"train": np.arange(len(targets))}
        if val_size or test_size:
            plan = SplitPlan.find(frame, targets, groups, times, task)
        for name, share in (("test", test_size), ("val", val_size / (1 - test_size))):
            if share:
                rest = self.rows["train"]
                train, held = plan.take(rest).holdout(targets[rest], share, seed)
                self.rows |= {"train": rest[train], name: rest[held]}
        train = self.rows["train"]
        self.n_classes: int | None = None
        if isinstance(self.task, Quantity):
            self.task = Quantity.fit(labels[train])[0]
            targets = self.task.targets(labels).astype(np.float32)
        else:
            self.classes, self.n_classes = self.task.classes, self.task.outputs
        self.preprocessor = Preprocessor.fit(frame.iloc[train], scaling, targets[train])
        self._batches = {}
        for name, rows in self.rows.items():
            if len(rows):
                arrays = self.preprocessor.transform(frame.iloc[rows]), targets[rows]
                tensors = [torch.from_numpy(array) for array in arrays]
                self._batches[name] = Batches(
                    tensors, batch_size, seed if name == "train" else None
                )
        self.n_features = self._batches["train"].tensors[0].shape[1]

    def train_dataloader(self) -> Any:
        return self._loader("train")

    def val_dataloader(self) -> Any:
        return self._loader("val")

    def test_dataloader(self) -> Any:
        return self._loader("test")

    def predict_dataloader(self) -> Any:
        return self._loader("test")

    def _loader(self, name: str) -> Any:
        batches = self._batches.get(name)
        if batches is None:
            return []
        if self.trainer is not None:
            device = self.trainer.strategy.root_device
            batches.tensors = [tensor.to(device) for tensor in batches.tensors]
            if name == "train":
                batches.rank, batches.world_size = self.trainer.global_rank, self.trainer.world_size
        return batches
