"""The SDAE as a family of models to tune."""

import inspect
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from numbers import Real
from typing import Any, ClassVar

import numpy as np
import psutil
import torch

from lit_models.model import Dense
from lit_models.sdae import packing
from lit_models.sdae.fitting import Schedule, train_networks
from lit_models.sdae.module import SDAE
from lit_models.sdae.settings import Member, Recipe
from lit_models.sdae.tables import training_table
from lit_models.training.clock import Clock
from lit_models.tuning.problem import LENGTH, Fit, Params, Problem, Space
from lit_models.tuning.unlabelled import SHARE

_LONGEST = 1000  # training, as a multiple of the recipe's
# Multiplications in a forward pass, above which a pack is split on the CPU. Smaller packs spend
# their time in Python; larger ones pad more, fall out of the cache and leave cores idle.
_PACK_WORK = 10_000_000
_PACK_OVERHEAD = 1_200_000  # the multiplications that take as long as a pack's Python
_SLACK = 1.01  # so that rounding does not make one pack more than is wanted
# Floats for a weight with its mask, moments and rates, and for an activation with its gradient.
_WEIGHT_FLOATS, _ACTIVATION_FLOATS = 12, 6


@dataclass(frozen=True, kw_only=True)
class SDAEFamily:
    """What the recipes share. Parameters n1, n2, ... are widths; the others are `module`'s."""

    # Whether fits of one kind are laid out for two cores. The machine's own number is not used,
    # since no result may depend on it.
    packs_for_two_cores: ClassVar[bool] = False

    class_weight: tuple[float, ...] | None = None
    pretraining: float = 0.1  # a layer's updates, as a share of those of fine-tuning
    module: type[SDAE] = SDAE

    def settings(self) -> dict[str, Any]:
        settings = {
            "model": type(self).__name__,
            "class_weight": self.class_weight,
            "pretraining": self.pretraining,
        }
        if self.module is not SDAE:
            settings["model"] = f"{settings['model']} of {self.module.__name__}"
        return settings

    def space(self, problem: Problem) -> Space:
        raise NotImplementedError

    def start(self, problem: Problem) -> Params:
        raise NotImplementedError

    def portfolio(self, problem: Problem) -> list[Params]:
        return []

    def recipe(self, seed: int) -> Recipe:
        raise NotImplementedError

    def schedule(self, problem: Problem, fit: Fit) -> Schedule:
        raise NotImplementedError

    def scaling(self, params: Params) -> str:
        raise NotImplementedError

    def tie_weight(self, params: Params) -> float:
        return 1.0

    def less_regularised(self, problem: Problem, params: Params) -> Params:
        return {}

    def operations(self, problem: Problem, fit: Fit) -> float:
        steps, batch_size = self.schedule(problem, fit)
        sizes = _layer_sizes(self._widths(problem, fit))
        # A layer costs three products a step, less one if nothing below it learns.
        stages = [5 * size for size in sizes[:-1]] + [2 * sizes[-1], 3 * sum(sizes) - sizes[0]]
        return float(batch_size * np.dot(steps, stages))

    def packs(self, problem: Problem, fits: Sequence[Fit], gpus: int) -> list[list[int]]:
        if self.module is not SDAE:  # members would share whatever a subclass adds
            return [[i] for i in range(len(fits))]
        widths = [self._widths(problem, fit) for fit in fits]
        alike: dict[tuple[int, int, Schedule], list[int]] = defaultdict(list)
        for i, fit in enumerate(fits):
            alike[widths[i][0], len(widths[i]), self.schedule(problem, fit)].append(i)
        packs = []
        for (_, _, schedule), members in alike.items():
            cost, rows = packing.padded_cost([widths[i] for i in members]), schedule.batch_size
            if gpus:
                packs += packing.split(members, widths, cost / gpus * _SLACK)
            else:
                divide = packing.for_two_cores if self.packs_for_two_cores else packing.split
                packs += divide(members, widths, _PACK_WORK / rows, _PACK_OVERHEAD / rows)
        return packs

    def train(
        self, problem: Problem, fits: Sequence[Fit], device: str, clock: Clock
    ) -> list[list[Dense]]:
        schedule = self.schedule(problem, fits[0])
        widths = np.max([self._widths(problem, fit) for fit in fits], axis=0)
        floats = _WEIGHT_FLOATS * sum(_layer_sizes(widths))
        floats += _ACTIVATION_FLOATS * schedule.batch_size * widths.sum()
        if len(fits) > 1 and 4 * floats * len(fits) > _free_bytes(device) / 2:
            raise MemoryError("The pack would not fit.")
        members = [self.member(problem, fit) for fit in fits]
        tables = [
            training_table(
                problem, fit.fold, self.scaling(fit.params), fit.params.get(SHARE, 0), member.seed
            )
            for fit, member in zip(fits, members, strict=True)
        ]
        own = {k: fits[0].params.get(k, v) for k, v in own_arguments(self.module).items()}
        return train_networks(
            self.module,
            problem.n_classes,
            members,
            self.recipe(problem.seed),
            tables,
            schedule,
            own=own,
            device=device,
            clock=clock,
        )

    def member(self, problem: Problem, fit: Fit) -> Member:
        fold = 0 if fit.fold is None else 1 + fit.fold
        seed = int(np.random.SeedSequence([problem.seed, fold, fit.repeat]).generate_state(1)[0])
        settings = {k: v for k, v in fit.params.items() if k in Member.__dataclass_fields__}
        return Member(hidden_sizes=hidden_sizes(fit.params), seed=seed, **settings)

    def _widths(self, problem: Problem, fit: Fit) -> tuple[int, ...]:
        inputs = problem.inputs(self.scaling(fit.params))
        return inputs, *hidden_sizes(fit.params), problem.task.outputs


def own_arguments(module: type[SDAE]) -> dict[str, Any]:
    """The arguments that a subclass names in its `__init__`, with their defaults, less those that
    the rows and the position decide."""
    decided = {"n_features", "n_classes", "class_weight", *Member.__dataclass_fields__}
    return {
        name: argument.default
        for kind in reversed(module.__mro__[: module.__mro__.index(SDAE)])
        if "__init__" in vars(kind)
        for name, argument in inspect.signature(kind).parameters.items()
        if name not in decided and argument.default is not argument.empty
    }


def effort_of(fit: Fit) -> float:
    """The fit's updates, as a multiple of the recipe's."""
    length = fit.params.get(LENGTH, 1.0)
    if not isinstance(length, Real) or not 0 < float(length) <= _LONGEST:
        raise ValueError(f"{LENGTH} must be a number in (0, {_LONGEST}], got {length!r}.")
    return fit.effort * float(length)


def hidden_sizes(params: Params) -> tuple[int, ...]:
    sizes: list[int] = []
    while f"n{len(sizes) + 1}" in params:
        name = f"n{len(sizes) + 1}"
        if not isinstance(params[name], Real):
            raise ValueError(f"{name} must be a number of units, got {params[name]!r}.")
        sizes.append(params[name])
    if not sizes:
        raise ValueError("space cannot leave out n1: a network needs its first hidden layer.")
    return tuple(sizes)


def _layer_sizes(widths: Sequence[int]) -> list[int]:
    return [(1 + inputs) * units for inputs, units in pairwise(widths)]


def _free_bytes(device: str) -> int:
    if device == "cpu":
        return psutil.virtual_memory().available
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + cached
