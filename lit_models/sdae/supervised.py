"""Learning the labels: the output layer alone, or the whole stack."""

import torch
from torch import Tensor

from lit_models.sdae.network import PackedSDAE
from lit_models.sdae.stages import Batch, Forward, Stage, shares
from lit_models.sdae.steps import Step, rolled

_PARTNER_STRIDE = 7919  # a prime, so that each row meets every other of its batch in turn


class Supervised(Stage):
    """The task's loss. Fine-tuning adds mixup, noise on the inputs, and dropout."""

    def __init__(self, net: PackedSDAE, index: int) -> None:
        fine_tuning = index > net.depth
        frozen = 0 if fine_tuning else net.depth
        super().__init__(net, index, frozen, list(net.layers)[frozen:])
        like, class_weight = self.weights[0], net.recipe.class_weight
        self.class_weight = None if class_weight is None else like.new_tensor(class_weight)
        self.outputs = torch.arange(net.n_outputs, dtype=like.dtype, device=like.device)[:, None]
        self.noise_level = self._per_input("finetune_noise", 0) if fine_tuning else None
        self.noise = self._noise(0, normal=True)
        self.mixup = self._setting("mixup") if fine_tuning else None
        self.heights = like.shape[2], net.n_outputs, 1  # of the parts that mixup joins
        # Most rows move a little, and some up to `mixup`.
        self.mixup_draws = self._noise(len(self.layers), then=lambda u: u**3)
        self.dropout = []
        if (setting := self._setting("dropout")) is not None:
            # The folds of one position share their factors, which then stay in the cache.
            is_shared = len({member.dropout for member in net.members}) == 1
            dropped = setting[:1, 0] if is_shared else setting[:, 0]
            for i in range(1, len(self.layers)):
                self.dropout.append(self._noise(i, then=lambda u: (u >= dropped) / (1 - dropped)))

    def loss(self, batch: Batch, step: int, forward: Forward) -> Tensor:
        def between(layer: int, h: Tensor) -> Tensor:
            if self.frozen:
                return h.detach()
            kept = self._kept(layer, h, step)
            return h if kept is None else _with_constant(h * kept)

        share, *rows = self._rows(batch)
        x, truth = self._perturb(rows, step)
        return (self.net.loss.value(forward(x, between), truth) * share).sum((1, 2))

    def prepare(self, batch: Batch) -> tuple[Tensor, ...]:
        return self._rows(batch._replace(x=self.net.encode(batch.x, self.frozen)))

    def gradients(self, prepared: tuple[Tensor, ...], step: Step) -> list[Tensor]:
        share, *rows = prepared
        x, truth = self._perturb(rows, step)
        inputs, backwards = [x], []
        for i, weight in enumerate(self.weights[:-1]):
            z = self.product(weight, x)
            kept = self._kept(i, z, step)
            h, backward = self.activation.forward(z, kept)
            x = h if kept is None else _with_constant(h)
            inputs.append(x)
            backwards.append(backward)

        d_z = self.net.loss.gradient(self.product(self.weights[-1], x), truth).mul_(share)
        gradients = [self.product(d_z, inputs.pop().mT)]
        while backwards:
            d_h = self.product(self.transposed[len(backwards)], d_z)
            d_z = backwards.pop()(d_h)
            gradients.append(self.product(d_z, inputs.pop().mT))
        return gradients[::-1]

    def _rows(self, batch: Batch) -> tuple[Tensor, ...]:
        """Each row's share, its inputs and its wanted outputs.

        Mixup gets the last two as one tensor, which ends in how far others may move towards a row.
        """
        weights = batch.weights
        if self.class_weight is not None:
            weights = weights * self.class_weight[batch.y]
        share, truth = shares(weights), self.net.loss.truth(batch.y.unsqueeze(1), self.outputs)
        if self.mixup is None:
            return share, batch.x.contiguous(), truth
        return share, torch.cat([batch.x, truth, self.mixup * (share > 0)], 1)

    def _perturb(self, rows: list[Tensor], step: Step) -> tuple[Tensor, Tensor]:
        x, truth = rows if self.mixup is None else self._mixed(rows[0], step)
        if self.noise_level is not None:
            x = torch.addcmul(x, self.noise_level, self.noise(step, x))
        return x, truth

    def _mixed(self, rows: Tensor, step: Step) -> tuple[Tensor, Tensor]:
        """Each row moves towards another, label and all (Zhang et al. 2018)."""
        shift = 1 + step * _PARTNER_STRIDE % max(1, rows.shape[2] - 1)
        partners = rolled(rows, shift)
        reach = partners[:, -1:]
        mixed = rows.lerp(partners, reach * self.mixup_draws(step, reach))
        x, truth, _ = mixed.split_with_sizes(self.heights, 1)
        return x, truth

    def _kept(self, layer: int, like: Tensor, step: Step) -> Tensor | None:
        """Dropout's factors for an encoder's output."""
        return self.dropout[layer](step, like) if self.dropout else None


def _with_constant(h: Tensor) -> Tensor:
    """Put back the constant unit, which dropout has taken for any other."""
    h.select(1, 0).fill_(1)
    return h
