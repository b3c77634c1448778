"""AdamW with a learning rate and a weight decay for each member of a pack."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from lit_models.sdae.network import PackedSDAE
from lit_models.sdae.steps import Factor, add_products

# Applies gradients, at a factor of the rates that the optimiser began with.
Update = Callable[[list[Tensor], Factor], None]
BETAS = 0.9, 0.999  # torch's defaults
_FIXED: dict[str, Any] = {"eps": 1e-8, "amsgrad": False, "maximize": False}


class _Rates(NamedTuple):
    """For each entry of a parameter."""

    rate: Tensor
    decay: Tensor | None  # the share that an update takes off


class PackAdam(torch.optim.Optimizer):
    """A group's `lr` is that of the fastest member, and the others keep their ratios to it.

    Parameters that are not `net`'s move at that rate, without decay.
    """

    def __init__(self, parameters: Iterable[Tensor], net: PackedSDAE, lrs: Sequence[float]) -> None:
        self._first_lr = max(lrs)
        super().__init__(parameters, {"lr": self._first_lr, "betas": BETAS})
        self._lrs, self._weight_decays = lrs, [member.weight_decay for member in net.members]
        self._layers = {layer.weight: layer for layer in (*net.layers, *net.decoders)}
        self._rates: dict[Tensor, _Rates] = {}

    def restart(self) -> None:
        """Forget the moments of the network's weights, as each stage does."""
        for weight in self._layers:
            self.state.pop(weight, None)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None
        if closure is not None:
            with torch.enable_grad():
                loss = closure()
        for group in self.param_groups:
            if parameters := [p for p in group["params"] if p.grad is not None]:
                factor = group["lr"] / (self._first_lr or 1.0)
                self.updater(parameters, group["betas"])([p.grad for p in parameters], factor)
        return loss

    def updater(self, parameters: Sequence[Tensor], betas: Sequence[float] = BETAS) -> Update:
        """The update of `parameters`, with all that can be looked up beforehand."""
        weights = [parameter.detach() for parameter in parameters]
        states = [self._state(parameter) for parameter in parameters]
        means, squares = ([state[key] for state in states] for key in ("exp_avg", "exp_avg_sq"))
        # The counts become views of one tensor, so that one call moves them all on.
        all_counts = torch.stack([state["step"] for state in states])
        counts, one = list(all_counts), torch.ones_like(all_counts)
        for state, count in zip(states, counts, strict=True):
            state["step"] = count
        own = [self._rates_of(parameter) for parameter in parameters]
        rates, decays = [r.rate for r in own], [r.decay for r in own if r.decay is not None]
        decaying = [w for w, r in zip(weights, own, strict=True) if r.decay is not None]
        moves = [torch.zeros_like(weight) for weight in weights]
        options: dict[str, Any] = _FIXED | {"beta1": betas[0], "beta2": betas[1]}

        def update(gradients: list[Tensor], factor: Factor) -> None:
            all_counts.add_(one)
            # The fused kernel takes one rate for all. So it runs on scratch tensors, which a decay
            # of 1 at a rate of 1 wipes, and leaves there the move that each member then scales.
            torch._fused_adamw_(
                moves, gradients, means, squares, [], counts, lr=1.0, weight_decay=1.0, **options
            )
            if decays:
                add_products(decaying, decaying, decays, -factor)
            add_products(weights, moves, rates, factor)

        return update

    def _state(self, parameter: Tensor) -> dict[str, Tensor]:
        state = self.state[parameter]
        if not state:
            state["step"] = parameter.new_zeros((), dtype=torch.float32)
            state["exp_avg"] = torch.zeros_like(parameter)
            state["exp_avg_sq"] = torch.zeros_like(parameter)
        # The fused kernel wants the count on the device, and a checkpoint leaves it on the CPU.
        state["step"] = state["step"].to(parameter.device)
        return state

    def _rates_of(self, parameter: Tensor) -> _Rates:
        if parameter not in self._layers:
            return _Rates(torch.full_like(parameter, self._first_lr), None)
        if parameter not in self._rates:
            mask = self._layers[parameter].mask
            rate, decay = mask * mask.new_tensor(self._lrs).view(-1, 1, 1), None
            if any(self._weight_decays):
                decay = rate * mask.new_tensor(self._weight_decays).view(-1, 1, 1)
                decay[:, :, 0] = 0  # the biases
            self._rates[parameter] = _Rates(rate, decay)
        return self._rates[parameter]
