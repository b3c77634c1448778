"""The ML-ELM as a LightningModule."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from lit_models import training
from lit_models.data.plan import SplitPlan
from lit_models.elm.network import ELMNetwork
from lit_models.elm.settings import Settings, SwarmSettings
from lit_models.training.lightning import LightningModule
from lit_models.utils.arguments import plain


class MLELM(LightningModule):
    """Stacked ELM autoencoders under a ridge classifier, solved without backpropagation.

    Batches are `(x, y)`: scaled features (rows, features) and class numbers (rows,). `Trainer.fit`
    gathers one epoch of them on the device, solves for every weight in its last step, and stops.

    Args:
        hidden_sizes: The width of each layer. One as wide as its input is a linear rotation.
        C: The inverse of the output weights' ridge. None chooses it on held-out rows.
        autoencoder_C: The inverse of the autoencoders' ridge: one number, or one for each layer.
        gain: The deviation of what enters a layer's sigmoids: one number, or one for each layer.
            Higher bends more sharply. By default 1 for the last layer and 0.5 for the others.
        autoencoders: False keeps the random weights. With one layer, that is the plain ELM.
        orthogonal: Whether the random weights are made orthogonal.
        autoencoder_rows: The autoencoders see a random sample of at most this many rows, or all
            if None. The output weights always see all.
        swarm: Makes it a PSO-ML-ELM: a dict, which may be empty, of `PSOMLELMClassifier`'s
            arguments from `n_particles` to `swarm_width`.
        verbose: Show the solves' progress on standard error.

    Attributes:
        plan: The `SplitPlan` of the rows, in the order of their batches, which the choice of `C`,
            the calibration and the swarms follow. If it is None, the rows are searched for one.
    """

    def __init__(
        self,
        n_features: int,
        n_classes: int,
        hidden_sizes: Sequence[int] = (64, 1000),
        *,
        C: float | None = None,
        autoencoder_C: float | Sequence[float] = 1.0,
        gain: float | Sequence[float] | None = None,
        autoencoders: bool = True,
        orthogonal: bool = True,
        autoencoder_rows: int | None = 20_000,
        swarm: Mapping[str, Any] | None = None,
        verbose: bool = False,
        seed: int = 0,
    ) -> None:
        given = {k: plain(v) for k, v in locals().items() if k not in ("self", "__class__")}
        super().__init__()
        self.save_hyperparameters()
        self.hparams.update(given)
        self.net = ELMNetwork(
            given["n_features"],
            given["n_classes"],
            Settings(**{name: given[name] for name in Settings.__dataclass_fields__}),
            None if swarm is None else SwarmSettings(**given["swarm"]),
        )
        self.automatic_optimization = False
        self.plan: SplitPlan | None = None
        self._batches: list[tuple[Tensor, Tensor]] = []

    def forward(self, x: Tensor) -> Tensor:
        """Logits, (rows, classes)."""
        return self.net(x)

    def encode(self, x: Tensor) -> Tensor:
        """The learned features, (rows, top width)."""
        return self.net.hidden(x)

    def track(self, items: Sequence[Any], label: str) -> Iterable[Any]:
        """Each long loop of the solve runs through this."""
        return tqdm(items, label, leave=False) if self.hparams["verbose"] else items

    def configure_optimizers(self) -> torch.optim.Optimizer:
        # It has nothing to move, but Lightning saves a checkpoint only after an optimizer's step.
        return torch.optim.SGD([{"params": []}], lr=0.0)

    def on_train_start(self) -> None:
        if self.trainer.world_size > 1:
            raise ValueError("MLELM solves on one device: give the Trainer devices=1.")
        self._batches = []

    def training_step(self, batch: Sequence[Tensor], batch_idx: int) -> None:
        x, y = batch[:2]
        if x.dim() != 2 or x.shape[1] != self.net.n_features or y.shape != x.shape[:1]:
            raise ValueError(
                f"Expected rows of {self.net.n_features} features and one label for each, "
                f"got shapes {tuple(x.shape)} and {tuple(y.shape)}."
            )
        self._batches.append((x.detach(), y))
        # Here, and not at the epoch's end, because validation runs in between.
        if self.trainer.is_last_batch or batch_idx + 1 == self.trainer.num_training_batches:
            self._solve()

    def on_train_epoch_end(self) -> None:
        if self._batches:  # the epoch was cut short
            self._solve()

    def validation_step(self, batch: Sequence[Tensor], batch_idx: int, loader: int = 0) -> None:
        self._score("val", *batch[:2])

    def test_step(self, batch: Sequence[Tensor], batch_idx: int, loader: int = 0) -> None:
        self._score("test", *batch[:2])

    def predict_step(self, batch: Any, batch_idx: int = 0, loader: int = 0) -> Tensor:
        """The probability of each class."""
        if self.net.C.isnan():
            raise ValueError("This MLELM has no weights yet: call Trainer.fit first.")
        return self(batch if isinstance(batch, Tensor) else batch[0]).softmax(-1)

    def _solve(self) -> None:
        x, y = (torch.cat(p) if len(p) > 1 else p[0] for p in zip(*self._batches, strict=True))
        self._batches = []
        if len(y) < 2 or y.min() < 0 or y.max() >= self.net.n_classes or (y != y.long()).any():
            raise ValueError(
                f"Training needs two or more rows, labelled from 0 to {self.net.n_classes - 1}."
            )
        if not torch.stack(x.aminmax()).isfinite().all():
            raise ValueError("The features hold NaN or infinity. TabularDataModule fills gaps.")
        # Starting and stopping threads costs more than a small solve.
        small = len(x) * len(self.net.output.weight) ** 2 < 1e9 and self.net.swarm is None
        threads = small and torch.get_num_threads() > 1
        with (
            torch.autocast(self.device.type, enabled=False),
            training.one_thread() if threads else nullcontext(),
        ):
            self.net.solve(x, y.long(), self.track, self.plan)
        self.optimizers().step()  # type: ignore[union-attr]
        self.trainer.should_stop = True

    def _score(self, kind: str, x: Tensor, y: Tensor) -> None:
        logits = self(x)
        loss = torch.nn.functional.cross_entropy(logits, y.long())
        accuracy = (logits.argmax(1) == y).double().mean()
        scores = {f"{kind}_loss": loss, f"{kind}_accuracy": accuracy}
        self.log_dict(scores, batch_size=len(y), prog_bar=True)
