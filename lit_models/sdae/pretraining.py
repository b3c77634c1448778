"""One layer as a denoising autoencoder (Vincent et al. 2010), with a sparsity penalty."""

import torch
from torch import Tensor
from torch.nn import functional

from lit_models.sdae.activations import ACTIVATIONS, through_sigmoid
from lit_models.sdae.network import PackedSDAE
from lit_models.sdae.stages import Batch, Forward, Stage, shares
from lit_models.sdae.steps import Step

_SIGMOID = ACTIVATIONS["sigmoid"]
_ENTROPY_SLOPE = torch.ops.aten.binary_cross_entropy_backward.default
_EPSILON = 1e-6  # keeps the sparsity penalty finite


class Pretraining(Stage):
    """loss = mean reconstruction error + sparsity * the sum over units of KL(target, activity).

    A unit's activity must lie in (0, 1), so it is the mean sigmoid of the unit's input, whatever
    the activation.
    """

    def __init__(self, net: PackedSDAE, index: int) -> None:
        super().__init__(net, index, index, [net.layers[index], net.decoders[index]])
        recipe = net.recipe
        self.noise_level = self._per_input("noise", 0)
        self.noise = self._noise(0, normal=recipe.noise_kind == "gaussian")
        sparsity = self._per_input("sparsity", 1)
        self.sparsity = None if sparsity is None else sparsity.mT  # (members, 1, units)
        self.target = torch.full_like(self.weights[1][:, :1], recipe.sparsity_target)
        # A sigmoid cannot reproduce the unbounded outputs of the other activations.
        self.squash = recipe.decoder == "sigmoid" and (index == 0 or recipe.activation == "sigmoid")
        self.entropy = self.squash and recipe.reconstruction == "bce"
        real = self.layers[1].mask[:, :, :1]
        self.real_outputs, self.n_outputs = real, real.sum(1, keepdim=True)

    def loss(self, batch: Batch, step: int, forward: Forward) -> Tensor:
        encoder, decoder = self.layers
        with torch.no_grad():
            clean, share = self.net.encode(batch.x, self.frozen), shares(batch.weights)
        z = encoder(self._corrupt(clean, step))
        if self.sparsity is None:
            return self._error(decoder(self.activation.apply(z)), clean, share)
        active = z.sigmoid()
        h = active if self.activation is _SIGMOID else self.activation.apply(z)
        activity = torch.bmm(share, active.mT).clamp(_EPSILON, 1 - _EPSILON)
        # KL(target, activity) is their cross-entropy, less the target's own entropy.
        divergence = functional.binary_cross_entropy(
            activity.nan_to_num(0.5), self.target, reduction="none"
        )
        divergence = divergence - functional.binary_cross_entropy(self.target, self.target)
        return self._error(decoder(h), clean, share) + (self.sparsity * divergence).sum((1, 2))

    def prepare(self, batch: Batch) -> tuple[Tensor, ...]:
        clean, share = self.net.encode(batch.x, self.frozen).contiguous(), shares(batch.weights)
        # The error's slope at the output is `offset` + `scale` * output.
        scale = share * ((1 if self.entropy else 2) / self.n_outputs)
        offset = clean * -scale
        # The decoder has no weights for the constant. With the rows' shares as the slope there,
        # its gradient is each unit's mean output, which saves the sparsity penalty a product.
        offset[:, :1] = share
        return clean, share, scale, offset

    def gradients(self, prepared: tuple[Tensor, ...], step: Step) -> list[Tensor]:
        clean, share, scale, offset = prepared
        encoder, decoder = self.weights
        x = self._corrupt(clean, step)
        z = self.product(encoder, x)
        # Before the activation, which overwrites z.
        active = None if self.sparsity is None or self.activation is _SIGMOID else z.sigmoid()
        h, backward = self.activation.forward(z, None)

        d_output = self._error_slope(self.product(decoder, h), share, scale, offset)
        d_decoder = self.product(d_output, h.mT)
        d_h = self.product(self.transposed[1], d_output)
        if self.sparsity is None:
            d_z = backward(d_h)
        elif active is None:  # h is itself the sigmoid
            d_activity = self._sparsity_slope(d_decoder[:, :1])
            d_z = backward(d_h.addcmul_(d_activity, share))
        else:
            d_activity = self._sparsity_slope(self.product(share, active.mT))
            d_z = backward(d_h)
            d_z += through_sigmoid(active, d_activity * share)
        return [self.product(d_z, x.mT), d_decoder]

    def _corrupt(self, clean: Tensor, step: Step) -> Tensor:
        if self.noise_level is None:
            return clean
        draws = self.noise(step, clean)
        if self.noise.normal:
            return torch.addcmul(clean, self.noise_level, draws)
        return torch.ge(draws, self.noise_level, out=torch.empty_like(clean)).mul_(clean)

    def _error(self, output: Tensor, clean: Tensor, share: Tensor) -> Tensor:
        if self.entropy:
            cells = functional.binary_cross_entropy_with_logits(output, clean, reduction="none")
        else:
            rebuilt = output.sigmoid() if self.squash else output
            cells = functional.mse_loss(rebuilt, clean, reduction="none")
        return (cells * (self.real_outputs / self.n_outputs * share)).sum((1, 2))

    def _error_slope(self, output: Tensor, share: Tensor, scale: Tensor, offset: Tensor) -> Tensor:
        """The gradient of `_error` at `output`, which it overwrites."""
        if not self.squash:
            return torch.addcmul(offset, output, scale, out=output)
        slope = torch.addcmul(offset, output.sigmoid_(), scale)
        if not self.entropy:  # where the sigmoid's slope does not cancel
            slope = through_sigmoid(output, slope)
        slope[:, :1] = share
        return slope

    def _sparsity_slope(self, activity: Tensor) -> Tensor:
        """From (members, 1, units) to the penalty's gradient, (members, units, 1)."""
        activity = activity.clamp(_EPSILON, 1 - _EPSILON)
        return _ENTROPY_SLOPE(self.sparsity, activity, self.target, None, 0).mT
