"""The baselines: one SDAE written the usual way, in plain PyTorch and in Lightning."""

import logging
import warnings
from collections.abc import Callable, Iterator
from itertools import pairwise

import pytorch_lightning as pl
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader, TensorDataset

from lit_models.sdae.settings import Member, Recipe

ACTIVATIONS = {"sigmoid": torch.sigmoid, "relu": torch.relu, "silu": functional.silu}
Loss = Callable[[Tensor, Tensor], Tensor]


class PlainSDAE(nn.Module):
    def __init__(self, n_features: int, n_classes: int, member: Member, recipe: Recipe) -> None:
        super().__init__()
        shapes = list(pairwise([n_features, *member.hidden_sizes]))
        self.encoders = nn.ModuleList(nn.Linear(d, n) for d, n in shapes)
        self.decoders = nn.ModuleList(nn.Linear(n, d) for d, n in shapes)
        self.head = nn.Linear(shapes[-1][1], n_classes)
        self.member, self.recipe, self.activation = member, recipe, ACTIVATIONS[recipe.activation]

    def stages(self, x: Tensor) -> Iterator[tuple[Tensor, list[nn.Parameter], Loss]]:
        """Each stage's input, which is encoded once, its parameters and its loss."""
        h = x
        for i, (encoder, decoder) in enumerate(zip(self.encoders, self.decoders, strict=True)):
            parameters = [*encoder.parameters(), *decoder.parameters()]
            yield h, parameters, lambda clean, _, i=i: self.denoising_loss(i, clean)
            h = self.activation(encoder(h)).detach()
        yield h, [*self.head.parameters()], lambda h, y: functional.cross_entropy(self.head(h), y)
        yield x, [*self.encoders.parameters(), *self.head.parameters()], self.finetuning_loss

    def denoising_loss(self, i: int, clean: Tensor) -> Tensor:
        h = self.activation(self.encoders[i](clean * (torch.rand_like(clean) >= self.member.noise)))
        loss = functional.mse_loss(self.decoders[i](h), clean)
        if self.member.sparsity:
            rate, target = h.mean(0).clamp(1e-6, 1 - 1e-6), self.recipe.sparsity_target
            kl = target * (target / rate).log() + (1 - target) * ((1 - target) / (1 - rate)).log()
            loss = loss + self.member.sparsity * kl.sum()
        return loss

    def finetuning_loss(self, x: Tensor, y: Tensor) -> Tensor:
        if self.member.mixup:
            part, y = (
                self.member.mixup * torch.rand_like(x[:, :1]) ** 3,
                functional.one_hot(y, self.head.out_features),
            )
            x, y = (v.lerp(v.roll(1, 0), part) for v in (x, y.float()))
        if self.member.finetune_noise:
            x = x + self.member.finetune_noise * torch.randn_like(x)
        for encoder in self.encoders:
            x = functional.dropout(self.activation(encoder(x)), self.member.dropout)
        return functional.cross_entropy(self.head(x), y)

    def adam(self, parameters: list[nn.Parameter]) -> torch.optim.Optimizer:
        decay = self.member.weight_decay
        return torch.optim.AdamW(parameters, self.member.lr, weight_decay=decay, fused=True)


def loop(net: PlainSDAE, x: Tensor, y: Tensor, steps: tuple[int, ...], batch_size: int) -> None:
    """A plain training loop with fused Adam, and no DataLoader."""
    for (inputs, parameters, loss), count in zip(net.stages(x), steps, strict=True):
        adam, batch = net.adam(parameters), (inputs, y)
        for step in range(count):
            if batch_size < len(y):
                rows = torch.randint(len(y), (batch_size,), device=x.device)
                batch = inputs[rows], y[rows]
            adam.param_groups[0]["lr"] = net.member.lr * net.recipe.rate(step / count)
            adam.zero_grad()
            loss(*batch).backward()
            adam.step()


class _Stage(pl.LightningModule):
    def __init__(self, net: PlainSDAE, parameters: list[nn.Parameter], loss: Loss) -> None:
        super().__init__()
        self.net, self.trained, self.loss = net, parameters, loss

    def training_step(self, batch: tuple[Tensor, Tensor], index: int) -> Tensor:
        return self.loss(*batch)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.net.adam(self.trained)


def trainer(epochs: int, device: str = "cpu") -> pl.Trainer:
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="pytorch_lightning")
    kind = torch.device(device).type
    return pl.Trainer(accelerator=kind, devices=1, max_epochs=epochs, barebones=True)


def lightning(
    net: PlainSDAE, x: Tensor, y: Tensor, epochs: tuple[int, ...], size: int, ready: bool = False
) -> None:
    """A barebones Trainer for each stage, on a DataLoader or on batches made beforehand."""
    for (inputs, parameters, loss), count in zip(net.stages(x), epochs, strict=True):
        batches = Ready(inputs, y, size) if ready else DataLoader(TensorDataset(inputs, y), size)
        trainer(count, str(x.device)).fit(_Stage(net, parameters, loss), batches)
        net.to(x.device)


class Ready:
    """Batches that Lightning takes for one loader; a list would be taken for several."""

    def __init__(self, x: Tensor, y: Tensor, size: int) -> None:
        self.batches = list(zip(x.split(size), y.split(size), strict=True))

    def __len__(self) -> int:
        return len(self.batches)

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        return iter(self.batches)
