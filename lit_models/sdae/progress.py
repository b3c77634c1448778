"""The way of a fit through the stages: when each begins, and the learning rate within it."""

import math
import warnings
from bisect import bisect_right
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lit_models.sdae.optimizer import BETAS, PackAdam
from lit_models.training.lightning import pl

# Of a Trainer's epochs, unless the module says otherwise. Fine-tuning gets the rest.
_PRETRAINING_SHARE, _SOFTMAX_SHARE = 0.3, 0.1
_ROUNDING = 0.4  # a half is rounded down, in favour of fine-tuning
_ENDLESS_EPOCHS = 1000  # what the shares are taken of where the Trainer has no limit
_NEVER = -(2**30)  # a count of bad epochs from which no patience runs out


@dataclass
class Progress:
    starts: list[int] = field(default_factory=list)  # the epoch at which each stage begins
    stage: int | None = None
    step: int = 0  # the updates of this stage so far
    losses: list[Tensor] = field(default_factory=list)  # of this epoch, each (members,)

    def save(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["sdae_stages"] = [self.starts, self.stage, self.step]

    def load(self, checkpoint: dict[str, Any], options: Any) -> None:
        if "sdae_progress" in checkpoint:
            _upgrade(checkpoint, float(np.max(options["lr"])))
        self.starts, self.stage, self.step = checkpoint.get("sdae_stages", ([], None, 0))


class StageSchedule(pl.Callback):
    """Moves an SDAE's `progress` on. As a callback, it leaves the module's hooks to subclasses."""

    def setup(self, trainer: pl.Trainer, module: Any, stage: str) -> None:
        # Each stage trains only some parameters, and a module has no public way to tell DDP.
        if isinstance(trainer.strategy, pl.strategies.DDPStrategy):
            trainer.strategy._ddp_kwargs.setdefault("find_unused_parameters", True)

    def on_save_checkpoint(self, trainer: pl.Trainer, module: Any, checkpoint: Any) -> None:
        module.progress.save(checkpoint)

    def on_load_checkpoint(self, trainer: pl.Trainer, module: Any, checkpoint: Any) -> None:
        module.progress.load(checkpoint, module.hparams)

    def on_train_start(self, trainer: pl.Trainer, module: Any) -> None:
        progress, options, epochs = module.progress, module.hparams, _epochs(trainer)
        if not trainer.global_step or not progress.starts:  # else a resumed run keeps its plan
            progress.starts, progress.stage = _starts(options, module.net.depth, epochs), None
        progress.losses.clear()
        module.drop_stage()
        finetune = options["finetune_epochs"]
        self.end = epochs if finetune is None else progress.starts[-1] + finetune
        self._set_rate(trainer, module, trainer.current_epoch)

    def on_train_batch_start(self, trainer: pl.Trainer, module: Any, batch: Any, i: int) -> None:
        progress = module.progress
        stage = bisect_right(progress.starts, trainer.current_epoch) - 1
        entering, fine_tuning = stage != progress.stage, stage > module.net.depth
        if entering or not fine_tuning:
            _forget_scores(trainer, patient=not fine_tuning)
        if entering:
            progress.stage, progress.step = stage, 0
            for optimizer in trainer.optimizers:
                if isinstance(optimizer, PackAdam):
                    optimizer.restart()
        self._set_rate(trainer, module, trainer.current_epoch + i / trainer.num_training_batches)

    def on_train_batch_end(
        self, trainer: pl.Trainer, module: Any, outputs: Any, batch: Any, i: int
    ) -> None:
        # Ahead of the next batch too, since a LearningRateMonitor looks before this is called.
        done = (i + 1) / trainer.num_training_batches
        self._set_rate(trainer, module, trainer.current_epoch + done)

    def on_train_epoch_end(self, trainer: pl.Trainer, module: Any) -> None:
        # Logging each step would cost as much as the step.
        losses = module.progress.losses
        if losses and not trainer.barebones:
            module.log("train_loss", torch.stack(losses).nanmean(), prog_bar=True, sync_dist=True)
        losses.clear()
        if trainer.current_epoch + 1 >= self.end:
            trainer.should_stop = True

    def on_train_end(self, trainer: pl.Trainer, module: Any) -> None:
        module.drop_stage()
        if module.stage != "finetune" and module.hparams["finetune_epochs"] != 0:
            warnings.warn(
                f"Fine-tuning begins after {module.progress.starts[-1]} epochs, but the Trainer "
                f"stopped after {trainer.current_epoch}. Lower pretrain_epochs and softmax_epochs.",
                stacklevel=1,
            )

    def _set_rate(self, trainer: pl.Trainer, module: Any, epoch: float) -> None:
        """The module's `schedule` serves any optimiser that has no scheduler of its own."""
        recipe, starts = module.net.recipe, module.progress.starts
        if recipe.schedule == "constant" or trainer.lr_scheduler_configs:
            return
        stage = bisect_right(starts, epoch) - 1
        start, end = [*starts, self.end][stage : stage + 2]
        factor = recipe.rate((epoch - start) / max(end - start, 1))
        for optimizer in trainer.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = factor * group.setdefault("initial_lr", group["lr"])


def _forget_scores(trainer: pl.Trainer, patient: bool) -> None:
    """Scores stall in pretraining, and its losses are of another kind. So whatever watches a score
    starts afresh, and if `patient` it does not act."""
    bad_epochs = _NEVER if patient else 0
    for stopper in trainer.early_stopping_callbacks:
        stopper.best_score, stopper.wait_count = _worst(stopper.mode), bad_epochs
    for config in trainer.lr_scheduler_configs:
        if isinstance(scheduler := config.scheduler, torch.optim.lr_scheduler.ReduceLROnPlateau):
            scheduler.best, scheduler.num_bad_epochs = scheduler.mode_worse, bad_epochs
    for saver in trainer.checkpoint_callbacks:
        if isinstance(saver, pl.callbacks.ModelCheckpoint):
            saver.best_k_models = dict.fromkeys(saver.best_k_models, _worst(saver.mode))


def _worst(mode: str) -> Tensor:
    return torch.tensor(math.inf if mode == "min" else -math.inf)


def _upgrade(checkpoint: dict[str, Any], lr: float) -> None:
    """Up to release 0.2.0 the optimiser's `lr` was a factor, and its weights shared one count."""
    starts, stage, step = checkpoint.pop("sdae_progress")
    checkpoint["sdae_stages"] = [starts, None if stage < 0 else stage, step]
    for optimizer in checkpoint.get("optimizer_states", ()):
        for group in optimizer["param_groups"]:
            group.update(lr=lr, betas=BETAS)
        for state in optimizer["state"].values():
            state["step"] = state["step"].clone()


def _epochs(trainer: pl.Trainer) -> float:
    """Those that the Trainer will run, which may be infinite."""
    epochs = math.inf if trainer.max_epochs in (None, -1) else trainer.max_epochs or 0
    if trainer.max_steps != -1 and trainer.num_training_batches < math.inf:
        updates = math.ceil(trainer.num_training_batches / trainer.accumulate_grad_batches)
        epochs = min(epochs, math.ceil(trainer.max_steps / updates))
    return epochs


def _starts(options: Any, depth: int, epochs: float) -> list[int]:
    epochs = _ENDLESS_EPOCHS if epochs == math.inf else epochs
    pretrain, softmax = options["pretrain_epochs"], options["softmax_epochs"]
    if pretrain is None:
        pretrain = int(_PRETRAINING_SHARE * epochs / depth + _ROUNDING)
    if softmax is None:
        softmax = int(_SOFTMAX_SHARE * epochs + _ROUNDING)
    return list(accumulate([0, *[pretrain] * depth, softmax]))
