"""The stacked denoising autoencoder as a LightningModule."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torchmetrics import MeanSquaredError, Metric, R2Score
from torchmetrics.classification import MulticlassAccuracy, MulticlassF1Score

from lit_models.model import Dense
from lit_models.sdae.feed import Burst
from lit_models.sdae.network import Between, PackedSDAE, aligned, to_columns
from lit_models.sdae.optimizer import PackAdam
from lit_models.sdae.pretraining import Pretraining
from lit_models.sdae.progress import Progress, StageSchedule
from lit_models.sdae.settings import Member, Recipe
from lit_models.sdae.stages import Batch, Stage
from lit_models.sdae.supervised import Supervised
from lit_models.sdae.updates import StageUpdate, stage_update
from lit_models.training.lightning import LightningModule, pl
from lit_models.utils.arguments import plain

Setting = float | Sequence[float]
_CLIP_EPSILON = 1e-6  # as in torch's clip_grad_norm_
_SCALING_SLACK = 1e-4  # how far rounding may take a scaled feature out of [0, 1]


class SDAE(LightningModule):
    """Pretrains each layer, trains the output layer and fine-tunes, all in one `Trainer.fit`.

    Batches are `(x, y)` or `(x, y, weights)`: scaled features (rows, features), class numbers or
    a standardised quantity (rows,), and a weight for each row.

    A list in place of `hidden_sizes`, of `seed`, or of any argument from `lr` to `mixup`, makes a
    pack with one member for each entry. Its outputs gain a leading member axis. Its batches may
    have one too, so that each member has rows of its own. The label -1, or NaN for a quantity,
    then marks a padding row.

    Args:
        n_classes: None predicts a quantity.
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
        init: "glorot"; or, for sigmoid layers with linear decoders and long pretraining, "tied",
            or "orthogonal", which is "tied" unless the layers are two.
        class_weight: One weight for each class.
        pretrain_epochs: For each layer. By default the layers share 30% of `max_epochs`.
        softmax_epochs: By default 10% of `max_epochs`.
        finetune_epochs: By default the rest of `max_epochs`.
        seed: Of the initial weights and the noise.
        noise_seed: Of the noise alone, which a pack's members share. By default the first `seed`.
        padded: Widen the layers with idle units, where that makes their products faster.
    """

    def __init__(
        self,
        n_features: int,
        n_classes: int | None,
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
        init: str = "glorot",
        sparsity_target: float = 0.05,
        class_weight: Sequence[float] | None = None,
        pretrain_epochs: int | None = None,
        softmax_epochs: int | None = None,
        finetune_epochs: int | None = None,
        seed: int | Sequence[int] = 0,
        noise_seed: int | None = None,
        padded: bool = False,
    ) -> None:
        given = {k: plain(v) for k, v in locals().items() if k not in ("self", "__class__")}
        super().__init__()
        self.save_hyperparameters()
        self.hparams.update(given)  # as plain lists and numbers, which `weights_only=True` loads
        for name in ("pretrain_epochs", "softmax_epochs", "finetune_epochs"):
            if given[name] is not None and not (isinstance(given[name], int) and given[name] >= 0):
                raise ValueError(f"{name} must be a whole number or None, got {given[name]!r}.")
        members, self.is_pack = _members(given)
        if self.is_pack:  # it must stay one if `lr_find` replaces its list of rates
            self.hparams["seed"] = [member.seed for member in members]
        shared = {name: given[name] for name in Recipe.__dataclass_fields__}
        shared["seed"] = members[0].seed if noise_seed is None else given["noise_seed"]
        if class_weight is not None:
            shared["class_weight"] = tuple(given["class_weight"])
        pad = aligned if padded else int
        self.net = PackedSDAE(
            given["n_features"], given["n_classes"], members, Recipe(**shared), pad
        )
        self.progress = Progress()
        self._metrics = nn.ModuleDict()  # filled on first use: a search has none for them
        self._scheduled = False
        self._stage: Stage | None = None
        self._update: StageUpdate | None = None  # of a stage that trains in bursts
        self._between: Between | None = None  # set only during a training step

    @property
    def stage(self) -> str:
        """The stage reached: pretrain_1, pretrain_2, ..., softmax or finetune."""
        names = [f"pretrain_{i + 1}" for i in range(self.net.depth)] + ["softmax", "finetune"]
        return names[self.progress.stage or 0]

    def forward(self, x: Tensor) -> Tensor:
        """Logits, (rows, classes); or a standardised quantity, (rows, 1)."""
        return self._rows(self.net(self._columns(x), self._between))

    def encode(self, x: Tensor) -> Tensor:
        """The learned features, (rows, top width). A pack's narrower members end in zeros."""
        hidden = self.net.encode(self._columns(x), self.net.depth, self._between)
        width = max(member.hidden_sizes[-1] for member in self.net.members)
        return self._rows((hidden * self.net.layers[-2].mask[:, :, :1])[:, 1 : 1 + width])

    def dense_layers(self, member: int = 0) -> list[Dense]:
        """`forward` as NumPy layers, which a search scores and a saved model holds."""
        return self.net.dense_layers(member)

    def configure_optimizers(self) -> Any:
        # From `hparams`, where `lr_find` puts its suggestion.
        lrs = np.broadcast_to(self.hparams["lr"], len(self.net.members)).tolist()
        return PackAdam(self.parameters(), self.net, lrs)

    def configure_callbacks(self) -> list[pl.Callback]:
        self._scheduled = True
        if any(isinstance(callback, StageSchedule) for callback in self.trainer.callbacks):  # type: ignore[attr-defined]
            return []
        return [StageSchedule()]

    def configure_gradient_clipping(
        self,
        optimizer: torch.optim.Optimizer,
        gradient_clip_val: float | None = None,
        gradient_clip_algorithm: str | None = None,
    ) -> None:
        """Each member of a pack is clipped by its own norm."""
        if not self.is_pack or not gradient_clip_val or gradient_clip_algorithm == "value":
            self.clip_gradients(optimizer, gradient_clip_val, gradient_clip_algorithm)
            return
        packed = set(self.net.parameters())
        nn.utils.clip_grad_norm_(
            [p for p in self.parameters() if p not in packed], gradient_clip_val
        )
        if gradients := [p.grad for p in self.net.parameters() if p.grad is not None]:
            norms = torch.cat([gradient.flatten(1) for gradient in gradients], dim=1).norm(dim=1)
            factors = (gradient_clip_val / (norms + _CLIP_EPSILON)).clamp(max=1)
            for gradient in gradients:
                gradient *= factors.view(-1, 1, 1)

    def training_step(self, batch: Any, batch_idx: int = 0) -> Any:
        """The loss of the stage reached; for a pack, the sum of its members' losses."""
        if isinstance(batch, Burst):
            return self._train_burst(batch)
        if self._stage is None or self._stage.index != self._stage_index():
            self._check(*batch)
        with torch.autocast(self.device.type, enabled=False):
            losses = self._current_stage().loss(
                self._batch(*batch), self.progress.step, self._training_forward
            )
        self.progress.step += 1
        self.progress.losses.append(losses.detach())
        loss = losses.sum()
        # If the user has frozen all that this stage trains, there is nothing to do in it.
        return loss if loss.requires_grad else loss.requires_grad_()

    def validation_step(self, batch: Any, batch_idx: int, dataloader_idx: int = 0) -> None:
        self._score("val", dataloader_idx, *batch[:2])

    def test_step(self, batch: Any, batch_idx: int, dataloader_idx: int = 0) -> None:
        self._score("test", dataloader_idx, *batch[:2])

    def predict_step(self, batch: Any, batch_idx: int = 0, dataloader_idx: int = 0) -> Tensor:
        """The probability of each class, or the standardised quantity."""
        return self.net.loss.output(self(batch if isinstance(batch, Tensor) else batch[0]))

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        # The callback does this too, for a subclass's sake, but not for a file of weights alone.
        self.progress.save(checkpoint)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.progress.load(checkpoint, self.hparams)

    def drop_stage(self) -> None:
        """Let go of what was prepared for the stage, which is bound to the weights' device."""
        self._stage = self._update = None

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_stage": None, "_update": None}

    def _stage_index(self) -> int:
        if self._trainer is not None and not self._scheduled:
            raise ValueError(
                "configure_callbacks must also return those of super().configure_callbacks(), "
                "which run the stages."
            )
        # `lr_find` sets the callbacks aside, and so measures fine-tuning.
        return self.net.depth + 1 if self.progress.stage is None else self.progress.stage

    def _current_stage(self) -> Stage:
        index = self._stage_index()
        if self._stage is None or self._stage.index != index:
            kind = Pretraining if index < self.net.depth else Supervised
            self._stage, self._update = kind(self.net, index), None
        return self._stage

    @torch.inference_mode()
    def _train_burst(self, burst: Burst) -> None:
        """Many steps in one, with the stage's gradients in place of autograd's."""
        stage, rate = self._current_stage(), self.net.recipe.rate
        if self._update is None:
            optimizer: Any = self.trainer.optimizers[0]
            apply = optimizer.updater([layer.weight for layer in stage.layers])
            self._update = stage_update(stage, burst.feed, apply)
        for step in burst.steps:
            self._update(step, rate(step / burst.total))

    def _training_forward(self, columns: Tensor, between: Between) -> Tensor:
        """Through `forward`, which a subclass may have changed."""
        self._between = between
        try:
            raw = self(self._rows(columns[:, 1 : 1 + self.net.n_features]))
        finally:
            self._between = None
        return self._members_first(raw).mT

    def _score(self, kind: str, loader: int, x: Tensor, y: Tensor) -> None:
        loss, outputs = (
            self.net.loss,
            torch.arange(self.net.n_outputs).to(self.net.layers[0].weight),
        )
        for m, (raw, labels) in enumerate(
            zip(self._members_first(self(x)), self._labels(y), strict=True)
        ):
            real = ~loss.is_padding(labels)
            raw, labels, end = raw[real], labels[real], f"/{m}" if self.is_pack else ""
            if not len(labels):
                continue
            value = loss.value(raw.T[None], loss.truth(labels[None, None], outputs[:, None]))
            self.log(f"{kind}_loss{end}", value.mean(), batch_size=len(labels), sync_dist=True)
            key = f"{loader}_{m}"
            if key not in self._metrics:
                self._metrics[key] = nn.ModuleDict(self._new_metrics()).to(self.device)
            metrics: Any = self._metrics[key]
            for name, metric in metrics.items():
                metric.update(loss.output(raw), labels)
                path = f"_metrics.{key}.{name}"  # Lightning looks for metrics only once
                self.log(f"{kind}_{name}{end}", metric, not self.is_pack, metric_attribute=path)

    def _new_metrics(self) -> dict[str, Metric]:
        classes = self.net.n_classes
        if classes is None:
            return {"rmse": MeanSquaredError(squared=False), "r2": R2Score()}
        return {
            "accuracy": MulticlassAccuracy(classes, average="micro", validate_args=False),
            "f1": MulticlassF1Score(classes, validate_args=False),
        }

    def _batch(self, x: Tensor, y: Tensor, weights: Tensor | None = None) -> Batch:
        labels = self._labels(y)
        real = (~self.net.loss.is_padding(labels)).to(self.dtype)
        return Batch(self._columns(x), labels, real if weights is None else real * weights.to(real))

    def _columns(self, x: Tensor) -> Tensor:
        dimensions = (2, 3) if self.is_pack else (2,)
        if x.dim() not in dimensions or x.shape[-1] != self.net.n_features:
            raise ValueError(
                f"Expected rows of {self.net.n_features} features, got shape {tuple(x.shape)}."
            )
        rows = (x if x.dim() == 3 else x[None]).to(self.dtype)
        columns = to_columns(rows, self.net.layers[0].weight.shape[2])
        return columns.expand(len(self.net.members), -1, -1)

    def _labels(self, y: Tensor) -> Tensor:
        labels = y.to(self.dtype) if self.net.n_classes is None else y.long()
        return labels.expand(len(self.net.members), -1)

    def _rows(self, columns: Tensor) -> Tensor:
        return columns.mT if self.is_pack else columns[0].mT

    def _members_first(self, rows: Tensor) -> Tensor:
        return rows if self.is_pack else rows[None]

    def _check(self, x: Tensor, y: Tensor, weights: Tensor | None = None) -> None:
        """Catch the usual mistakes, once a stage: it makes a GPU wait."""
        classes, loss = self.net.n_classes, self.net.loss
        if classes is None:
            wanted, valid = "a finite number", y.isfinite()
        else:
            wanted = f"a number from 0 to {classes - 1}"
            valid = (y >= 0) & (y < classes) & (y == y.long())
        if self.is_pack:
            valid |= loss.is_padding(y)
        if y.shape != x.shape[:-1] or not valid.all():
            raise ValueError(f"Each row needs one label, {wanted}.")
        if weights is not None and (weights.shape != y.shape or not (weights >= 0).all()):
            raise ValueError("A batch's third item must be a weight of 0 or more for each row.")
        if not x.isfinite().all():
            raise ValueError("The features hold NaN or infinity. TabularDataModule fills gaps.")
        outside = (x < -_SCALING_SLACK) | (x > 1 + _SCALING_SLACK)
        if self.net.recipe.reconstruction == "bce" and outside.any():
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
