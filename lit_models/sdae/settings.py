"""What defines an SDAE: `Member` may differ within a pack, `Recipe` may not."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

# The cosine schedule first rises from a tenth of the rate, so that Adam's moments can settle.
_WARM_UP, _FIRST_RATE = 0.05, 0.1


@dataclass(frozen=True, kw_only=True)
class Member:
    hidden_sizes: tuple[int, ...]
    lr: float = 0.01
    noise: float = 0.0
    sparsity: float = 0.0
    weight_decay: float = 0.0
    finetune_noise: float = 0.0
    dropout: float = 0.0
    mixup: float = 0.0
    seed: int = 0  # of the initial weights and the order of the rows

    def __post_init__(self) -> None:
        sizes = self.hidden_sizes
        if not sizes or not all(isinstance(n, Integral) and n > 0 for n in sizes):
            raise ValueError(f"hidden_sizes must be positive whole numbers, got {sizes!r}.")
        for name in (
            "lr",
            "noise",
            "sparsity",
            "weight_decay",
            "finetune_noise",
            "dropout",
            "mixup",
        ):
            value, top = getattr(self, name), 1 if name in ("dropout", "mixup") else math.inf
            if not isinstance(value, Real) or not 0 <= float(value) < top:
                raise ValueError(f"{name} must be a number in [0, {top}), got {value!r}.")


@dataclass(frozen=True, kw_only=True)
class Recipe:
    activation: str = "sigmoid"
    noise_kind: str = "mask"
    decoder: str = "linear"
    reconstruction: str = "mse"
    schedule: str = "constant"
    init: str = "glorot"
    sparsity_target: float = 0.05
    class_weight: tuple[float, ...] | None = None
    seed: int = 0  # of the noise

    def __post_init__(self) -> None:
        choices = {
            "activation": ("sigmoid", "relu", "silu"),
            "noise_kind": ("mask", "gaussian"),
            "decoder": ("linear", "sigmoid"),
            "reconstruction": ("mse", "bce"),
            "schedule": ("constant", "cosine"),
            "init": ("glorot", "tied", "orthogonal"),
        }
        for name, allowed in choices.items():
            if getattr(self, name) not in allowed:
                raise ValueError(f"{name} must be one of {allowed}, got {getattr(self, name)!r}.")
        if self.reconstruction == "bce" and self.decoder != "sigmoid":
            raise ValueError("reconstruction='bce' needs decoder='sigmoid'.")
        if self.init != "glorot" and (self.activation, self.decoder) != ("sigmoid", "linear"):
            raise ValueError(f"init={self.init!r} needs activation='sigmoid' and decoder='linear'.")
        if not 0 < self.sparsity_target < 1:
            raise ValueError(f"sparsity_target must be in (0, 1), got {self.sparsity_target}.")
        if not all(0 <= weight < math.inf for weight in self.class_weight or ()):
            raise ValueError(f"class_weight must not be negative, got {self.class_weight}.")

    def rate(self, progress: float) -> float:
        """The learning rate's factor at `progress` through a stage, from 0 to 1."""
        if self.schedule == "constant":
            return 1.0
        progress = min(progress, 1.0)
        warm_up = min(1.0, _FIRST_RATE + (1 - _FIRST_RATE) / _WARM_UP * progress)
        return warm_up * (1 + math.cos(math.pi * progress)) / 2
