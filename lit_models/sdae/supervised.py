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
        # Most rows move a little, and some up to `mixup`.
        self.mixup_draws = self._noise(len(self.layers), then=lambda u: u**3)
        self.dropout = []
        if (setting := self._setting("dropout")) is not None:
            dropped = setting[:, 0]
            for i in range(1, len(self.layers)):
                self.dropout.append(self._noise(i, then=lambda u: (u >= dropped) / (1 - dropped)))

    def loss(self, batch: Batch, step: int, forward: Forward) -> Tensor:
        def between(layer: int, h: Tensor) -> Tensor:
            return h.detach() if self.frozen else self._drop(layer, h, step)[0]

        truth, share, reach = self._targets(batch)
        x, truth = self._perturb(batch.x, truth, reach, step)
        return (self.net.loss.value(forward(x, between), truth) * share).sum((1, 2))

    def prepare(self, batch: Batch) -> tuple[Tensor, ...]:
        return self.net.encode(batch.x, self.frozen), *self._targets(batch)

    def gradients(self, prepared: tuple[Tensor, ...], step: Step) -> list[Tensor]:
        x, truth, share, reach = prepared
        x, truth = self._perturb(x, truth, reach, step)
        inputs, saved = [x], []
        for i, weight in enumerate(self.weights[:-1]):
            z = self.product(weight, x)
            x, kept = self._drop(i, self.activation.forward(z), step)
            inputs.append(x)
            saved.append((z, kept))

        d_z = self.net.loss.gradient(self.product(self.weights[-1], x), truth).mul_(share)
        gradients = [self.product(d_z, inputs.pop().mT)]
        while saved:
            d_h = self.product(self.transposed[len(saved)], d_z)
            z, kept = saved.pop()
            d_z = self.activation.backward(d_h if kept is None else d_h.mul_(kept), z)
            gradients.append(self.product(d_z, inputs.pop().mT))
        return gradients[::-1]

    def _targets(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """The wanted outputs; each row's share; and how far others may move towards it."""
        weights = batch.weights
        if self.class_weight is not None:
            weights = weights * self.class_weight[batch.y]
        share = shares(weights)
        reach = share if self.mixup is None else self.mixup * (share > 0)
        return self.net.loss.truth(batch.y.unsqueeze(1), self.outputs), share, reach

    def _perturb(
        self, x: Tensor, truth: Tensor, reach: Tensor, step: Step
    ) -> tuple[Tensor, Tensor]:
        if self.mixup is not None:
            # Each row moves towards another, label and all (Zhang et al. 2018).
            shift = 1 + step * _PARTNER_STRIDE % max(1, x.shape[2] - 1)
            other_x, other_truth, part = rolled([x, truth, reach], shift)
            part.mul_(self.mixup_draws(step, reach))
            x, truth = x.lerp(other_x, part), truth.lerp(other_truth, part)
        if self.noise_level is not None:
            x = torch.addcmul(x, self.noise_level, self.noise(step, x))
        return x, truth

    def _drop(self, layer: int, h: Tensor, step: Step) -> tuple[Tensor, Tensor | None]:
        """An encoder's output after dropout, and the factors that made it so."""
        if not self.dropout:
            return h, None
        kept = self.dropout[layer](step, h)
        h = h * kept
        h.select(1, 0).fill_(1)  # the constant
        return h, kept
