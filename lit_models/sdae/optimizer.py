"""AdamW with a learning rate and a weight decay for each member."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

from lit_models.sdae.stages import Stage


class PackAdam(torch.optim.Optimizer):
    """Updates the weights of one stage. The group's `lr` is a factor on each member's own rate."""

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        super().__init__(parameters, {"lr": 1.0})

    def enter(self, stage: Stage) -> None:
        """Turn to `stage`. Moments in `state`, as from a checkpoint, are carried on."""
        self._parameters = [layer.weight for layer in stage.layers]
        self._weights = stage.weights
        for weight in self._parameters:
            if not self.state[weight]:
                moments = {name: torch.zeros_like(weight) for name in ("exp_avg", "exp_avg_sq")}
                self.state[weight] = {"step": torch.zeros(()), **moments}
        states = [self.state[weight] for weight in self._parameters]
        # One counter, on the device, where the fused kernel wants it.
        self._count = states[0]["step"].to(stage.weights[0].device, torch.float32)
        self._one = torch.ones_like(self._count)  # quicker to add than a number
        for state in states:
            state["step"] = self._count
        self._moves = [torch.zeros_like(weight) for weight in stage.weights]
        self._arguments: tuple[Any, Any, Any, Any] = (
            [state["exp_avg"] for state in states],
            [state["exp_avg_sq"] for state in states],
            [],
            [self._count] * len(states),
        )
        self._rates = [layer.mask * stage.setting("lr") for layer in stage.layers]
        self._decays = []
        if any(member.weight_decay for member in stage.net.members):
            self._decays = [rate * stage.setting("weight_decay") for rate in self._rates]
            for decay in self._decays:
                decay[:, :, 0] = 0  # the biases

    def update(self, gradients: list[Tensor], factor: float) -> None:
        self._count.add_(self._one)
        # The fused kernel takes one rate for all. So it runs on scratch tensors, which a decay of
        # 1 at a rate of 1 wipes, and leaves there the move that each member then scales.
        torch._fused_adamw_(
            self._moves,
            gradients,
            *self._arguments,
            lr=1.0,
            weight_decay=1.0,
            beta1=0.9,
            beta2=0.999,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )
        if self._decays:
            torch._foreach_addcmul_(self._weights, self._weights, self._decays, -factor)
        torch._foreach_addcmul_(self._weights, self._moves, self._rates, factor)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        gradients = [weight.grad for weight in self._parameters]
        self.update(gradients, self.param_groups[0]["lr"])
        return loss
