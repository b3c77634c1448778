"""A Lightning Trainer that prints nothing and writes nothing, and the choice of device."""

import logging
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins.environments import LightningEnvironment


def devices(gpus: int) -> list[str]:
    """Up to `gpus` CUDA devices, or else the CPU. Says so where there are fewer than asked for."""
    if not isinstance(gpus, int) or gpus < 0:
        raise ValueError(f"gpus must be a whole number, 0 or more, got {gpus!r}.")
    found = min(gpus, torch.cuda.device_count()) if gpus else 0
    if found < gpus:
        where = "them" if found > 1 else "it" if found else "the CPU"
        print(f"GPUs: {gpus} asked for, {found} found; running on {where}.", file=sys.stderr)
    return [f"cuda:{i}" for i in range(found)] or ["cpu"]


def fit(
    module: pl.LightningModule,
    data: Any,
    *,
    device: str = "cpu",
    max_epochs: int = 1,
    callbacks: Sequence[pl.Callback] = (),
) -> None:
    """`Trainer.fit` on an iterable of batches or a DataModule. Threads may call it at once."""
    kind, _, index = device.partition(":")
    with _quiet():
        trainer = pl.Trainer(
            accelerator=kind,
            devices=[int(index)] if index else 1,
            max_epochs=max_epochs,
            barebones=True,
            limit_val_batches=0,
            callbacks=list(callbacks),
            # Inside a SLURM or MPI job, Lightning would take this for one rank of many.
            plugins=[LightningEnvironment()],
        )
        try:
            trainer.fit(module, data)
        except SystemExit:
            if trainer.interrupted:  # Lightning's answer to Ctrl-C
                raise KeyboardInterrupt from None
            raise
    module.trainer = None  # type: ignore[assignment]


_lock = threading.Lock()
_users = 0
_restore = ExitStack()


@contextmanager
def _quiet() -> Iterator[None]:
    # Log levels and warning filters are global: the first thread in sets them, the last one out
    # puts them back.
    global _users
    with _lock:
        _users += 1
        if _users == 1:
            _restore.enter_context(warnings.catch_warnings())
            warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
            for name in ("pytorch_lightning", "lightning_fabric"):
                logger = logging.getLogger(name)
                _restore.callback(logger.setLevel, logger.level)
                logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _restore.close()
