"""The loss of each stage of training, and its gradients.

The gradients are written by hand: on networks this small, autograd's bookkeeping costs more than
the arithmetic. Entries outside a layer's mask get meaningless gradients, which nobody applies.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from lit_models.sdae.draws import Noise
from lit_models.sdae.network import ACTIVATIONS, PackedSDAE

Batch = tuple[Tensor, ...]
Product = Callable[[Tensor, Tensor], Tensor]
_SIGMOID = ACTIVATIONS["sigmoid"]
_ENTROPY_SLOPE = torch.ops.aten.binary_cross_entropy_backward.default
_EPSILON = 1e-6  # keeps the sparsity penalty finite


class Stage:
    """Trains `layers` on the output of the first `frozen` encoders."""

    def __init__(
        self, net: PackedSDAE, index: int, frozen: int, layers: list[Any], product: Product
    ) -> None:
        self.net, self.index, self.frozen = net, index, frozen
        self.layers, self.product = layers, product
        self.weights: list[Tensor] = [layer.weight.detach() for layer in layers]
        self.transposed = [weight.mT for weight in self.weights]
        self.activation = net.activation

    def prepare(self, x: Tensor, y: Tensor) -> Batch:
        """The part of a step that stays the same while the rows do.

        `x` is (members, 1 + features, rows); `y` is (members, rows), with -1 for padding rows.
        """
        raise NotImplementedError

    def gradients(
        self, batch: Batch, step: int, with_loss: bool = False
    ) -> tuple[list[Tensor], Tensor | None]:
        """The gradient for each of `weights`, and if asked each member's loss."""
        raise NotImplementedError

    def setting(self, name: str) -> Tensor:
        values = [getattr(member, name) for member in self.net.members]
        return self.weights[0].new_tensor(values).view(-1, 1, 1)

    def _used(self, name: str) -> bool:
        return any(getattr(member, name) for member in self.net.members)

    def _per_input(self, name: str, layer: int) -> Tensor:
        """A setting for each real input of a layer, and zero for the constant and the padding."""
        real = self.layers[layer].mask[:, 1, :, None].clone()
        real[:, 0] = 0
        return real * self.setting(name)

    def _noise(self, use: int, **kind: Any) -> Noise:
        return Noise(self.net.recipe.seed, self.index << 16 | use, **kind)


class Pretraining(Stage):
    """One denoising autoencoder: reconstruction error plus the sparsity penalty."""

    def __init__(self, net: PackedSDAE, index: int, product: Product) -> None:
        super().__init__(net, index, index, [net.layers[index], net.decoders[index]], product)
        recipe = net.recipe
        self.level = self._per_input("noise", 0) if self._used("noise") else None
        self.noise = self._noise(0, normal=recipe.noise_kind == "gaussian")
        sparsity = self._per_input("sparsity", 1)
        self.sparsity = sparsity if self._used("sparsity") else None
        self.target = torch.full_like(sparsity, recipe.sparsity_target)
        # A sigmoid cannot reproduce the unbounded outputs of the other activations.
        self.squash = recipe.decoder == "sigmoid" and (index == 0 or recipe.activation == "sigmoid")
        self.entropy = self.squash and recipe.reconstruction == "bce"
        self.outputs = self.layers[1].mask[:, :, :1]
        self.scale = (1 if self.entropy else 2) / self.outputs.sum(1, keepdim=True)

    def prepare(self, x: Tensor, y: Tensor) -> Batch:
        share = (y >= 0).to(x.dtype).unsqueeze(1)
        share /= share.sum(2, keepdim=True).clamp_(min=1)
        clean, scale = self.net.encode(x, self.frozen), share * self.scale
        # The decoder has no weights for the constant. With the rows' shares as its error, its
        # gradient is each unit's mean output, which the sparsity penalty needs.
        offset = clean * -scale
        offset[:, :1] = share
        return clean, share, scale, offset

    def gradients(
        self, batch: Batch, step: int, with_loss: bool = False
    ) -> tuple[list[Tensor], Tensor | None]:
        clean, share, scale, offset = batch
        product, (encoder, decoder) = self.product, self.weights
        x = clean
        if self.level is not None and self.noise.normal:
            x = torch.addcmul(clean, self.level, self.noise(step, x))
        elif self.level is not None:
            x = torch.ge(self.noise(step, x), self.level, out=torch.empty_like(x)).mul_(clean)
        z = product(encoder, x)
        # Activity must lie in (0, 1): it is the sigmoid of a unit's input, whatever the activation.
        active = z if self.sparsity is None or self.activation is _SIGMOID else z.sigmoid()
        h = self.activation.forward(z)
        out = product(decoder, h)
        loss = self._error(out, clean, scale) if with_loss else None

        if self.squash:
            error = torch.addcmul(offset, out.sigmoid_(), scale)
            out = error if self.entropy else _SIGMOID.backward(error, out)
            out[:, :1] = share
        else:
            torch.addcmul(offset, out, scale, out=out)
        decoder_gradient = product(out, h.mT)
        back = product(self.transposed[1], out)
        if self.sparsity is None:
            self.activation.backward(back, z)
        else:
            rate = decoder_gradient[:, :1] if active is h else product(share, active.mT)
            rate = rate.mT.clamp(_EPSILON, 1 - _EPSILON)
            # The divergence from the target has the slope of a cross-entropy.
            slope = _ENTROPY_SLOPE(self.sparsity, rate, self.target, None, 0)
            if active is h:
                _SIGMOID.backward(back.addcmul_(slope, share), h)
            else:
                self.activation.backward(back, z).add_(_SIGMOID.backward(slope * share, active))
            if loss is not None:
                on, off = self.target, 1 - self.target
                divergence = on * (on / rate).log() + off * (off / (1 - rate)).log()
                loss += (divergence * self.sparsity).sum((1, 2))
        return [product(back, x.mT), decoder_gradient], loss

    def _error(self, out: Tensor, clean: Tensor, scale: Tensor) -> Tensor:
        if self.entropy:
            cells = functional.binary_cross_entropy_with_logits(out, clean, reduction="none")
        else:
            cells = ((out.sigmoid() if self.squash else out) - clean).square_().mul_(0.5)
        return (torch.bmm(self.outputs.mT, cells) * scale).sum((1, 2))


class Supervised(Stage):
    """Cross-entropy on the labels: of the softmax layer alone, or of the whole stack."""

    def __init__(self, net: PackedSDAE, index: int, product: Product) -> None:
        frozen = net.depth if index == net.depth else 0
        super().__init__(net, index, frozen, list(net.layers)[frozen:], product)
        weights = net.recipe.class_weight or [1.0] * net.n_classes
        # The last entry is what the label -1 picks.
        self.class_weight = self.weights[0].new_tensor([*weights, 0.0])
        self.classes = torch.arange(net.n_classes, device=self.class_weight.device)[:, None]
        self.level = None
        if not frozen and self._used("finetune_noise"):
            self.level = self._per_input("finetune_noise", 0)
        self.noise = self._noise(0, normal=True)
        self.mixup = self.setting("mixup") if not frozen and self._used("mixup") else None
        self.blend = self._noise(len(self.layers), then=lambda u: u**3)
        self.dropout = []
        if self._used("dropout"):
            share = self.setting("dropout")[:, 0]
            for i in range(1, len(self.layers)):
                self.dropout.append(self._noise(i, then=lambda u: (u >= share) / (1 - share)))

    def prepare(self, x: Tensor, y: Tensor) -> Batch:
        y = y.unsqueeze(1)
        share = self.class_weight[y]
        share /= share.sum(2, keepdim=True).clamp_(min=1e-30)
        reach = share if self.mixup is None else self.mixup * (share > 0)
        return self.net.encode(x, self.frozen), (y == self.classes).to(x.dtype), share, reach

    def gradients(
        self, batch: Batch, step: int, with_loss: bool = False
    ) -> tuple[list[Tensor], Tensor | None]:
        x, truth, share, reach = batch
        product = self.product
        if self.mixup is not None:
            # Each row moves towards another, label and all: most rows a little, some up to `mixup`.
            shift = 1 + step * 7919 % max(1, x.shape[2] - 1)
            part = reach.roll(shift, 2).mul_(self.blend(step, share))
            x, truth = x.lerp(x.roll(shift, 2), part), truth.lerp(truth.roll(shift, 2), part)
        if self.level is not None:
            x = torch.addcmul(x, self.level, self.noise(step, x))
        inputs, saved = [x], []
        for i, weight in enumerate(self.weights[:-1]):
            z = product(weight, x)
            x, kept = self.activation.forward(z), None
            if self.dropout:
                kept = self.dropout[i](step, x)
                x = x * kept
                x.select(1, 0).fill_(1)  # the constant
            inputs.append(x)
            saved.append((z, kept))
        logits = product(self.weights[-1], x)
        loss = -(logits.log_softmax(1) * truth).mul_(share).sum((1, 2)) if with_loss else None

        back = logits.softmax(1).sub_(truth).mul_(share)
        gradients = [product(back, inputs.pop().mT)]
        while saved:
            back = product(self.transposed[len(saved)], back)
            z, kept = saved.pop()
            self.activation.backward(back if kept is None else back.mul_(kept), z)
            gradients.append(product(back, inputs.pop().mT))
        return gradients[::-1], loss


def make_stage(net: PackedSDAE, index: int, product: Product = torch.bmm) -> Stage:
    """Stages count from 0: one for each layer, then the softmax layer, then fine-tuning."""
    return (Pretraining if index < net.depth else Supervised)(net, index, product)
