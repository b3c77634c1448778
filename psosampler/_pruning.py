"""Pruning for `pytorch_lightning`; Optuna's own callback needs the `lightning` package."""

from __future__ import annotations

import optuna
from pytorch_lightning import Callback, LightningModule, Trainer


class PruningCallback(Callback):
    """Reports a logged metric to `trial`, and raises `optuna.TrialPruned` when the pruner says so.

    It reports at the end of each training epoch; with validation, of each epoch that validated.
    Steps count the epochs from 0, and go on counting if the callback is used in another `fit`.

    Args:
        trial: The trial that is being trained.
        monitor: The name given to `LightningModule.log`.
    """

    def __init__(self, trial: optuna.Trial, monitor: str) -> None:
        self.trial, self.monitor = trial, monitor
        self._epoch = -1
        self._validated = False

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if trainer.world_size > 1:
            raise ValueError("PruningCallback needs a trial to train in one process.")

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._epoch += 1
        self._validated = False

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._validated = True

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.enable_validation and not self._validated:
            return
        metrics = trainer.callback_metrics
        if self.monitor not in metrics:
            raise ValueError(f"{self.monitor!r} is not among the logged metrics {sorted(metrics)}.")
        self.trial.report(float(metrics[self.monitor]), self._epoch)
        if self.trial.should_prune():
            raise optuna.TrialPruned(f"Pruned after epoch {self._epoch}.")
