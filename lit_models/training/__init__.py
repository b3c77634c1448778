"""A Lightning Trainer that prints nothing and writes nothing, and the choice of device."""

import logging
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins.environments import LightningEnvironment
from threadpoolctl import threadpool_limits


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
    signals = _OwnSignals()
    with _quiet():
        trainer = pl.Trainer(
            accelerator=kind,
            devices=[int(index)] if index else 1,
            max_epochs=max_epochs,
            barebones=True,
            limit_val_batches=0,
            callbacks=[signals, *callbacks],
            # Inside a SLURM or MPI job, Lightning would take this for one rank of many.
            plugins=[LightningEnvironment()],
        )
        try:
            trainer.fit(module, data)
        except SystemExit:
            if trainer.interrupted:  # Lightning's answer to Ctrl-C
                raise KeyboardInterrupt from None
            raise
        finally:
            signals.restore()
    module.trainer = None  # type: ignore[assignment]


class _OwnSignals(pl.Callback):
    """Keeps the program's handlers. Lightning's exit with status 0 on SIGTERM, and go deaf to
    Ctrl-C after the first."""

    def __init__(self) -> None:
        main = threading.current_thread() is threading.main_thread()
        self.handlers = {s: signal.getsignal(s) for s in (signal.SIGINT, signal.SIGTERM) if main}

    def on_train_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self.restore()

    def restore(self) -> None:
        for number, handler in self.handlers.items():
            if handler is not None:
                signal.signal(number, handler)


@contextmanager
def one_thread() -> Iterator[None]:
    """Compute on one core, which is faster for small matrices and the same on every run."""
    threads = torch.get_num_threads()
    with threadpool_limits(1):
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)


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
