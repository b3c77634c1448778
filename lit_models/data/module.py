"""A table as a LightningDataModule."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pytorch_lightning as pl
import torch
from torch import Tensor

from lit_models.data.frames import to_pandas
from lit_models.data.plan import SplitPlan
from lit_models.data.preprocess import Preprocessor


class Batches:
    """Batches cut from whole tensors: many times faster than a DataLoader that collates rows."""

    def __init__(self, x: Tensor, y: Tensor, size: int | None, seed: int | None = None) -> None:
        self.x, self.y, self.size, self.seed = x, y, size or len(x), seed
        # Lightning tells a loader's `sampler` the epoch, so a resumed run shuffles the same way.
        self.sampler, self.batch_sampler = None if seed is None else self, None
        self.epoch = 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return -(-len(self.x) // self.size)

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        if self.seed is None or len(self) == 1:
            yield from zip(self.x.split(self.size), self.y.split(self.size), strict=True)
            return
        order = np.random.default_rng([self.seed, self.epoch]).permutation(len(self.x))
        for rows in torch.from_numpy(order).to(self.x.device).split(self.size):
            yield self.x.index_select(0, rows), self.y.index_select(0, rows)


class TabularDataModule(pl.LightningDataModule):
    """Splits a table, and scales it with statistics of the training rows alone.

    `X` may hold text and missing values, and `y` any labels: batches hold their positions in
    `classes`. `batch_size=None` is the full batch. The splits follow the split plan.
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
    ) -> None:
        super().__init__()
        frame, labels = to_pandas(X), np.asarray(y).ravel()
        if len(frame) != len(labels) or not len(labels):
            raise ValueError(f"X has {len(frame)} rows and y has {len(labels)}.")
        if min(val_size, test_size) < 0 or val_size + test_size >= 1:
            raise ValueError("val_size and test_size are shares of the rows, below 1 together.")
        if batch_size is not None and batch_size < 1:
            raise ValueError(f"batch_size must be positive or None, got {batch_size}.")
        codes, self.classes = pd.factorize(labels, sort=True)
        if (codes < 0).any():
            raise ValueError(f"Row {np.argmax(codes < 0) + 1} has no label.")
        self.rows = {"train": np.arange(len(codes))}
        plan = SplitPlan.find(frame, codes, groups, times)
        for name, share in (("test", test_size), ("val", val_size / (1 - test_size))):
            if share:
                rest = self.rows["train"]
                train, held = plan.take(rest).holdout(codes[rest], share, seed)
                self.rows |= {"train": rest[train], name: rest[held]}
        train = self.rows["train"]
        self.preprocessor = Preprocessor.fit(frame.iloc[train], scaling, codes[train])
        self._batches = {
            name: Batches(
                torch.from_numpy(self.preprocessor.transform(frame.iloc[rows])),
                torch.from_numpy(codes[rows]),
                batch_size,
                seed if name == "train" else None,
            )
            for name, rows in self.rows.items()
            if len(rows)
        }
        self.n_features = self._batches["train"].x.shape[1]
        self.n_classes = len(self.classes)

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
            batches.x, batches.y = batches.x.to(device), batches.y.to(device)
        return batches
