"""The stacked denoising autoencoder as a LightningModule."""

import math
import warnings
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor, nn
from torchmetrics.classification import MulticlassAccuracy, MulticlassF1Score

from lit_models.sdae.network import PackedSDAE, to_columns
from lit_models.sdae.optimizer import PackAdam
from lit_models.sdae.settings import Member, Recipe
from lit_models.sdae.stages import Batch, Stage, make_stage
from lit_models.utils.arguments import plain

Setting = float | Sequence[float]


class _StageLoss(torch.autograd.Function):
    """Hands a stage's own gradients to autograd, so that clipping, accumulation and hooks
    work as with any module."""

    @staticmethod
    def forward(ctx: Any, stage: Stage, batch: Batch, step: int, *weights: Tensor) -> Any:
        gradients, losses = stage.gradients(stage.prepare(*batch), step, with_loss=True)
        ctx.gradients = gradients
        torch._foreach_mul_(gradients, [layer.mask for layer in stage.layers])
        assert losses is not None
        return losses.sum()

    @staticmethod
    def backward(ctx: Any, scale: Any) -> Any:
        return None, None, None, *torch._foreach_mul(ctx.gradients, scale)


class SDAE(pl.LightningModule):
    """Pretrains each layer, trains the softmax layer and fine-tunes, all in one `Trainer.fit`.

    Batches are `(x, y)`: scaled features (rows, features) and class numbers (rows,).

    A list in place of `hidden_sizes`, or of any argument from `lr` to `mixup`, makes a pack
    with one member for each entry. Its outputs gain a leading member axis. Its batches may have
    one too, so that each member has rows of its own; the label -1 then marks a padding row.

    Args:
        hidden_sizes: The width of each layer.
        lr: Adam's learning rate.
        noise: In pretraining, the share of inputs that is zeroed, or the Gaussian's deviation.
        sparsity: The weight of the penalty on units whose activity is off `sparsity_target`.
        weight_decay: Decoupled, as in AdamW.
        finetune_noise: The deviation of Gaussian noise on the inputs in fine-tuning.
        dropout: Of the hidden units, in fine-tuning.
        mixup: How far, at most, fine-tuning moves a row and its label towards another row.
        activation: "sigmoid", "relu" or "silu".
        noise_kind: "mask" or "gaussian".
        decoder: "linear" or "sigmoid".
        reconstruction: "mse", or "bce" for inputs in [0, 1] and a sigmoid decoder.
        schedule: "constant", or "cosine" within each stage.
        class_weight: One weight for each class.
        pretrain_epochs: For each layer. By default the layers share 30% of `max_epochs`.
        softmax_epochs: By default 10% of `max_epochs`.
        finetune_epochs: By default the rest of `max_epochs`.
        seed: Of the initial weights and the noise.
    """

    def __init__(
        self,
        n_features: int,
        n_classes: int,
        hidden_sizes: Sequence[int] | Sequence[Sequence[int]] = (64, 32),
        *,
        lr: Setting = 0.01,
        noise: Setting = 0.1,
        sparsity: Setting = 0.0,
        weight_decay: Setting = 0.0,
        finetune_noise: Setting = 0.0,
        dropout: Setting = 0.0,
        mixup: Setting = 0.0,
        activation: str = "sigmoid",
        noise_kind: str = "mask",
        decoder: str = "linear",
        reconstruction: str = "mse",
        schedule: str = "constant",
        sparsity_target: float = 0.05,
        class_weight: Sequence[float] | None = None,
        pretrain_epochs: int | None = None,
        softmax_epochs: int | None = None,
        finetune_epochs: int | None = None,
        seed: int = 0,
    ) -> None:
        given = {k: plain(v) for k, v in locals().items() if k not in ("self", "__class__")}
        super().__init__()
        self.save_hyperparameters()
        self.hparams.update(given)  # as plain lists and numbers, which `weights_only=True` loads
        members, self.is_pack = _members(given)
        shared = {name: given[name] for name in Recipe.__dataclass_fields__}
        shared["class_weight"] = class_weight if class_weight is None else (*given["class_weight"],)
        self.net = PackedSDAE(given["n_features"], given["n_classes"], members, Recipe(**shared))
        for name in ("pretrain_epochs", "softmax_epochs", "finetune_epochs"):
            if given[name] is not None and not (isinstance(given[name], int) and given[name] >= 0):
                raise ValueError(f"{name} must be a whole number or None, got {given[name]!r}.")
        classes = self.net.n_classes
        self.accuracy = nn.ModuleList(
            MulticlassAccuracy(classes, average="micro", validate_args=False) for _ in members
        )
        self.f1 = nn.ModuleList(MulticlassF1Score(classes, validate_args=False) for _ in members)
        # The epoch at which each stage begins, the stage reached, and the batches it has seen.
        self._starts: list[int] = []
        self._index, self._step = -1, 0
        self._stage: Stage | None = None
        self._losses: list[Tensor] = []

    @property
    def stage(self) -> str:
        """The stage reached: pretrain_1, pretrain_2, ..., softmax or finetune."""
        names = [f"pretrain_{i + 1}" for i in range(self.net.depth)] + ["softmax", "finetune"]
        return names[max(self._index, 0)]

    def forward(self, x: Tensor) -> Tensor:
        """Logits, (rows, classes)."""
        return self._rows(self.net(self._columns(x)))

    def encode(self, x: Tensor) -> Tensor:
        """The learned features, (rows, top width). A pack's narrower members end in zeros."""
        hidden = self.net.encode(self._columns(x), self.net.depth)
        return self._rows((hidden * self.net.layers[-2].mask[:, :, :1])[:, 1:])

    def configure_optimizers(self) -> PackAdam:
        return PackAdam(self.parameters())

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["sdae_progress"] = [self._starts, self._index, self._step]

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self._starts, self._index, self._step = checkpoint["sdae_progress"]

    def on_train_start(self) -> None:
        trainer, options = self.trainer, self.hparams
        total = math.inf if trainer.max_epochs in (None, -1) else trainer.max_epochs or 0
        if trainer.max_steps != -1 and trainer.num_training_batches < math.inf:
            updates = math.ceil(trainer.num_training_batches / trainer.accumulate_grad_batches)
            total = min(total, math.ceil(trainer.max_steps / updates))
        if not self.global_step or not self._starts:  # else a resumed run keeps its plan
            planned, depth = 1000 if total == math.inf else total, self.net.depth
            pretrain, softmax = options["pretrain_epochs"], options["softmax_epochs"]
            pretrain = int(0.3 * planned / depth + 0.4) if pretrain is None else pretrain
            softmax = int(0.1 * planned + 0.4) if softmax is None else softmax
            self._starts, self._index = list(accumulate([0, *[pretrain] * depth, softmax])), -1
        finetune = options["finetune_epochs"]
        self._end = total if finetune is None else self._starts[-1] + finetune
        self._stage = None
        if total <= self._starts[-1] and finetune != 0:
            warnings.warn(
                f"Fine-tuning begins after {self._starts[-1]} epochs, but the Trainer stops "
                f"after {total}.",
                stacklevel=1,
            )

    def on_train_batch_start(self, batch: Sequence[Tensor], batch_idx: int) -> None:
        index = bisect_right(self._starts, self.current_epoch) - 1
        entering = index != self._index
        # Scores stall in pretraining, and its losses are of another kind: only fine-tuning counts.
        if entering or index <= self.net.depth:
            for stopper in self.trainer.early_stopping_callbacks:
                stopper.wait_count = 0 if index > self.net.depth else -(2**30)
                stopper.best_score = torch.tensor(math.inf if stopper.mode == "min" else -math.inf)
        if entering or self._stage is None:
            self._check(*batch[:2])
            optimizer: Any = self.trainer.optimizers[0]
            if entering:
                self._index, self._step = index, 0
                optimizer.state.clear()
            self._stage = make_stage(self.net, index)
            optimizer.enter(self._stage)

    def training_step(self, batch: Sequence[Tensor], batch_idx: int) -> Tensor:
        stage = self._stage
        assert stage is not None
        if self.net.recipe.schedule != "constant":
            start, end = [*self._starts, self._end][self._index : self._index + 2]
            epoch = self.current_epoch + batch_idx / self.trainer.num_training_batches
            rate = self.net.recipe.rate((epoch - start) / max(end - start, 1))
            self.trainer.optimizers[0].param_groups[0]["lr"] = rate
        with torch.autocast(self.device.type, enabled=False):
            rows = self._columns(batch[0]), self._labels(batch[1])
            loss = _StageLoss.apply(stage, rows, self._step, *(x.weight for x in stage.layers))
        self._step += 1
        self._losses.append(loss.detach())
        return loss

    def on_train_epoch_end(self) -> None:
        # Logging each step would cost as much as the step.
        if self._losses and not self.trainer.barebones:
            loss = torch.stack(self._losses).mean() / len(self.net.members)
            self.log("train_loss", loss, prog_bar=True)
        self._losses.clear()
        if self.current_epoch + 1 >= self._end:
            self.trainer.should_stop = True

    def on_train_end(self) -> None:
        self._stage = None

    def validation_step(self, batch: Sequence[Tensor], batch_idx: int, loader: int = 0) -> None:
        self._score("val", *batch[:2])

    def test_step(self, batch: Sequence[Tensor], batch_idx: int, loader: int = 0) -> None:
        self._score("test", *batch[:2])

    def predict_step(self, batch: Any, batch_idx: int = 0, loader: int = 0) -> Tensor:
        """The probability of each class."""
        return self(batch if isinstance(batch, Tensor) else batch[0]).softmax(-1)

    def _score(self, kind: str, x: Tensor, y: Tensor) -> None:
        every = zip(self.net(self._columns(x)).mT, self._labels(y), strict=True)
        for m, (logits, labels) in enumerate(every):
            real = labels >= 0
            logits, labels, end = logits[real], labels[real], f"/{m}" * self.is_pack
            if not len(labels):
                continue
            loss = nn.functional.cross_entropy(logits, labels)
            self.log(f"{kind}_loss{end}", loss, batch_size=len(labels))
            for name, metric in (("accuracy", self.accuracy[m]), ("f1", self.f1[m])):
                metric.update(logits, labels)  # type: ignore[operator]
                self.log(f"{kind}_{name}{end}", metric, prog_bar=not self.is_pack)  # type: ignore[arg-type]

    def _columns(self, x: Tensor) -> Tensor:
        if x.dim() not in (2, 2 + self.is_pack) or x.shape[-1] != self.net.n_features:
            raise ValueError(
                f"Expected rows of {self.net.n_features} features, got shape {tuple(x.shape)}."
            )
        columns = to_columns((x if x.dim() == 3 else x[None]).to(self.dtype))
        return columns.expand(len(self.net.members), -1, -1)

    def _labels(self, y: Tensor) -> Tensor:
        return y.long().expand(len(self.net.members), -1)

    def _rows(self, columns: Tensor) -> Tensor:
        return columns.mT if self.is_pack else columns[0].mT

    def _check(self, x: Tensor, y: Tensor) -> None:
        """Catch the usual mistakes, once a stage: it makes a GPU wait."""
        if y.shape != x.shape[:-1] or y.min() < -self.is_pack or y.max() >= self.net.n_classes:
            raise ValueError(
                f"Each row needs one label, a number from 0 to {self.net.n_classes - 1}."
            )
        if not x.isfinite().all():
            raise ValueError("The features hold NaN or infinity. TabularDataModule fills gaps.")
        if self.net.recipe.reconstruction == "bce" and (x.min() < -1e-4 or x.max() > 1.0001):
            raise ValueError("reconstruction='bce' needs features between 0 and 1.")


def _members(given: dict[str, Any]) -> tuple[list[Member], bool]:
    """The members that the arguments describe, and whether they were given as a pack."""
    own = {name: given[name] for name in Member.__dataclass_fields__}
    if not isinstance(own["hidden_sizes"], list):
        raise ValueError(f"hidden_sizes must list the layers' widths, got {own['hidden_sizes']!r}.")
    sizes = own["hidden_sizes"]
    nested = bool(sizes) and isinstance(sizes[0], list)
    own["hidden_sizes"] = [tuple(entry) for entry in sizes] if nested else tuple(sizes)
    lists = {name: value for name, value in own.items() if isinstance(value, list)}
    if len({len(value) for value in lists.values()}) > 1:
        raise ValueError(f"These must have one entry for each member: {', '.join(lists)}.")
    entries = list(zip(*lists.values(), strict=True)) if lists else [()]
    return [Member(**own | dict(zip(lists, entry, strict=True))) for entry in entries], bool(lists)
