"""A Lightning Trainer that prints nothing, writes nothing and leaves nothing behind.

A stock Trainer takes the process for its own. What it does to the process has no switch, so a few
private methods are overridden here; tests/lit_models/training checks the effect of each.
"""

import pickle
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache
from importlib import import_module
from typing import Any

import torch

from lit_models.training.lightning import pl
from lit_models.training.quiet import ignore_logs, ignore_warnings

_LIGHTNING_MODULES = r"(pytorch_lightning|lightning_fabric|lightning)\."
_LIGHTNING_LOGGERS = [
    # Announcements go to the logger of whichever package was imported last.
    "pytorch_lightning.utilities.rank_zero",
    "lightning.pytorch.utilities.rank_zero",
    "lightning_fabric.utilities.rank_zero",
    "lightning.fabric.utilities.rank_zero",
    # These name the plugins that are installed.
    "lightning_fabric.utilities.registry",
    "lightning.fabric.utilities.registry",
]
# Before each step, torch's optimisers ask CUDA whether it is recording a graph, which starts it.
# The method's name depends on torch's version.
_GRAPH_CHECKS = ("_accelerator_graph_capture_health_check", "_cuda_graph_capture_health_check")


def fit(
    module: pl.LightningModule,
    data: Any,
    *,
    device: str = "cpu",
    max_epochs: int = 1,
    callbacks: Sequence[pl.Callback] = (),
    barebones: bool = True,
) -> None:
    """`Trainer.fit` on an iterable of batches or a DataModule. Threads may call it at once.

    Unless it is `barebones`, callbacks and schedulers can monitor what the module logs. However it
    ends, the Trainer is left with no reference to what it was given.
    """
    on_gpu = torch.device(device).type == "cuda"
    with _quiet(), torch.cuda.device(device) if on_gpu else nullcontext():
        trainer = pickle.loads(_blank_trainer(device, barebones))
        trainer.fit_loop.max_epochs = max_epochs
        trainer.callbacks = list(callbacks)
        try:
            trainer.fit(module, data)
        except _Interrupted as interrupt:
            raise KeyboardInterrupt(*interrupt.args) from None
        finally:
            _dismantle(trainer, module)


class _Interrupted(BaseException):
    """Carries Ctrl-C past Lightning, which would go deaf to the next one and exit."""


class _Trainer(pl.Trainer):
    def _fit_impl(self, *args: Any, **kwargs: Any) -> None:
        # Lightning's handler of SIGTERM would exit with status 0.
        self._signal_connector.register_signal_handlers = _do_nothing  # type: ignore[method-assign]
        try:
            super()._fit_impl(*args, **kwargs)
        except KeyboardInterrupt as interrupt:
            raise _Interrupted(*interrupt.args) from None

    def _run_stage(self) -> None:
        # Lightning's version saves and restores every random generator around a sanity check
        # that is switched off here. That starts CUDA, and takes back other threads' draws.
        for optimizer in self.optimizers:
            for check in _GRAPH_CHECKS:
                setattr(optimizer, check, _do_nothing)
        self.lightning_module.zero_grad()
        self.fit_loop.run()


class _AnyDevice(pl.accelerators.CPUAccelerator):
    """Leaves the device to the strategy. Lightning's CUDA accelerator would change the
    environment and the current device, and free the cuBLAS workspaces of every thread."""

    def setup_device(self, device: torch.device) -> None:
        pass


def _do_nothing() -> None:
    pass


@cache
def _blank_trainer(device: str, barebones: bool) -> bytes:
    """A pickle, because a new Trainer reads every installed package's metadata for plugins."""
    environments = import_module(f"{pl.__name__}.plugins.environments")
    # It also counts the GPUs, only to announce them, and torch warns if their driver is old.
    with ignore_warnings(module=r"torch\.cuda"):
        trainer: Any = _Trainer(
            accelerator=_AnyDevice(),
            strategy=pl.strategies.SingleDeviceStrategy(device),
            devices=1,
            max_epochs=1,
            barebones=barebones,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            limit_val_batches=0,
            # Inside a SLURM or MPI job, Lightning would take this for one rank of many.
            plugins=[environments.LightningEnvironment()],
        )
    trainer.callbacks.clear()  # those of the plugins
    return pickle.dumps(trainer)


@contextmanager
def _quiet() -> Iterator[None]:
    with ignore_warnings(module=_LIGHTNING_MODULES), ignore_logs(_LIGHTNING_LOGGERS):
        yield


def _dismantle(trainer: Any, module: pl.LightningModule) -> None:
    """Break Lightning's reference cycles, which would keep the module and its data in memory
    until the garbage collector's next full pass."""
    module.trainer = None  # type: ignore[assignment]
    if trainer.datamodule is not None:
        trainer.datamodule.trainer = None
    for callback in trainer.callbacks:
        for method in ("log", "log_dict"):  # bound to the module
            vars(callback).pop(method, None)
    vars(trainer.strategy).clear()  # each logged value is a cycle that holds it
    vars(trainer).clear()  # its loops and connectors all point back at it
