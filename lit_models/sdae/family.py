"""The SDAE as a family of models to tune: the reference recipe, and the default one."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import psutil
import torch
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from lit_models.data.scaling import Scaler
from lit_models.model import Dense
from lit_models.sdae.network import PackedSDAE, aligned
from lit_models.sdae.pack import train_pack
from lit_models.sdae.settings import Member, Recipe
from lit_models.tuning.problem import Fit, Params, Problem, Space

# Multiplications in a forward pass, above which a pack is split on the CPU. Smaller packs spend
# their time in Python; larger ones pad more, fall out of the cache and leave cores idle.
_PACK_WORK = 10_000_000
_UNIT_COST = 16  # a unit's activation and its gradient, in multiplications
_ROWS_SEEN = 350_000  # in the fine-tuning on a table of 4,000 rows
_SMALL = 3_000  # rows; a larger table gets a third layer
_WIDE = 800  # columns
_MOST_COLUMNS, _MOST_CELLS = 500, 150_000_000  # for "whiten", and for "steps"


class Schedule(NamedTuple):
    steps: tuple[int, ...]  # the updates of each stage
    batch_size: int


@dataclass(frozen=True, kw_only=True)
class SDAEFamily:
    """What the recipes share. Parameters n1, n2, ... are widths; the others are `Member`'s."""

    class_weight: tuple[float, ...] | None = None
    pretraining: float = 0.1  # a layer's updates, as a share of those of fine-tuning

    def space(self, problem: Problem) -> Space:
        raise NotImplementedError

    def start(self, problem: Problem) -> Params:
        raise NotImplementedError

    def recipe(self, seed: int) -> Recipe:
        raise NotImplementedError

    def schedule(self, problem: Problem, fit: Fit) -> Schedule:
        raise NotImplementedError

    def scaling(self, params: Params) -> str:
        raise NotImplementedError

    def less_regularised(self, problem: Problem, params: Params) -> Params:
        return {}

    def operations(self, problem: Problem, fit: Fit) -> float:
        steps, batch_size = self.schedule(problem, fit)
        sizes = _layer_sizes(self._widths(problem, fit))
        # A layer costs three products a step, less one if nothing below it learns.
        stages = [5 * size for size in sizes[:-1]] + [2 * sizes[-1], 3 * sum(sizes) - sizes[0]]
        return float(batch_size * np.dot(steps, stages))

    def packs(self, problem: Problem, fits: Sequence[Fit], gpus: int) -> list[list[int]]:
        widths = [self._widths(problem, fit) for fit in fits]
        alike: dict[tuple[int, int, Schedule], list[int]] = defaultdict(list)
        for i, fit in enumerate(fits):
            alike[widths[i][0], len(widths[i]), self.schedule(problem, fit)].append(i)
        packs = []
        for (_, _, schedule), members in alike.items():
            work = _padded([widths[i] for i in members]) * schedule.batch_size
            limit = work / gpus * 1.01 if gpus else _PACK_WORK
            packs += _split(members, widths, limit / schedule.batch_size)
        return packs

    def train(
        self, problem: Problem, fits: Sequence[Fit], device: str, clock: Callable[[], float]
    ) -> list[list[Dense]]:
        steps, batch_size = self.schedule(problem, fits[0])
        widths = np.max([self._widths(problem, fit) for fit in fits], axis=0)
        # Weights with their masks, moments and rates; activations with their gradients.
        floats = 12 * sum(_layer_sizes(widths)) + 6 * batch_size * widths.sum()
        if len(fits) > 1 and 4 * floats * len(fits) > _free_bytes(device) / 2:
            raise MemoryError("The pack would not fit.")
        tables = [problem.scaled(fit.fold, self.scaling(fit.params)) for fit in fits]
        members = [self.member(problem, fit) for fit in fits]
        recipe = self.recipe(problem.seed)
        net = PackedSDAE(int(widths[0]), problem.n_classes, members, recipe, aligned)
        rows = [(table.x, table.y) for table in tables]
        train_pack(net, rows, steps=steps, batch_size=batch_size, device=device, clock=clock)
        return [net.dense_layers(m) for m in range(len(fits))]

    def member(self, problem: Problem, fit: Fit) -> Member:
        fold = 0 if fit.fold is None else 1 + fit.fold
        seed = int(np.random.SeedSequence([problem.seed, fold, fit.repeat]).generate_state(1)[0])
        settings = {k: v for k, v in fit.params.items() if k in Member.__dataclass_fields__}
        return Member(hidden_sizes=_hidden(fit.params), seed=seed, **settings)

    def _widths(self, problem: Problem, fit: Fit) -> tuple[int, ...]:
        return problem.inputs(self.scaling(fit.params)), *_hidden(fit.params), problem.n_classes


@dataclass(frozen=True, kw_only=True)
class ReferenceSDAE(SDAEFamily):
    """Two sigmoid layers with masking noise, trained on the full batch for 200 epochs a stage."""

    pretraining: float = 1.0

    def space(self, problem: Problem) -> Space:
        return {
            "n1": IntDistribution(8, 50),
            "n2": IntDistribution(4, 30),
            "lr": FloatDistribution(0.001, 0.01),
            "noise": FloatDistribution(0.0, 0.3),
            "sparsity": FloatDistribution(0.0, 0.01),
        }

    def start(self, problem: Problem) -> Params:
        return {"n1": 20, "n2": 10, "lr": 0.01, "noise": 0.3, "sparsity": 0.0}

    def scaling(self, params: Params) -> str:
        return params.get("scaling", "minmax")

    def recipe(self, seed: int) -> Recipe:
        return Recipe(class_weight=self.class_weight, seed=seed)

    def schedule(self, problem: Problem, fit: Fit) -> Schedule:
        epochs = max(1, round(200 * fit.effort))
        layers = [round(epochs * self.pretraining)] * len(_hidden(fit.params))
        return Schedule((*layers, epochs, epochs), problem.size(fit.fold))


@dataclass(frozen=True, kw_only=True)
class DefaultSDAE(SDAEFamily):
    """SiLU layers, a cosine schedule and short pretraining. The scaling and the noise of
    fine-tuning decide the most, so they are searched too."""

    def space(self, problem: Problem) -> Space:
        rows, columns = problem.matrix.shape
        scalings = ["standard"] + ["quantile"] * (problem.measurements > 0)
        if 1 < columns <= min(_MOST_COLUMNS, rows / 3):
            scalings.append("whiten")
        stepped = Scaler.width(columns, problem.measurements, "steps")
        if problem.measurements and rows * stepped <= _MOST_CELLS:
            scalings.append("steps")
        widths = {
            name: IntDistribution(width // 2, width * 3 // 2, step=width // 8)
            for name, width in self._usual_widths(problem).items()
        }
        return {
            "scaling": CategoricalDistribution(scalings),
            **widths,
            "lr": FloatDistribution(0.005, 0.06, log=True),
            "noise": FloatDistribution(0.0, 0.5),
            "finetune_noise": FloatDistribution(0.01 if rows > _SMALL else 0.025, 1.5, log=True),
            "dropout": FloatDistribution(0.0, 0.2 if rows > _SMALL else 0.5),
            "weight_decay": FloatDistribution(0.003 if rows > _SMALL else 0.015, 1.0, log=True),
            **({} if rows > _SMALL else {"mixup": FloatDistribution(0.0, 0.7)}),
        }

    def start(self, problem: Problem) -> Params:
        # Fewer rows need more regularisation.
        strength = min(1.0, (500 / len(problem.y)) ** 0.4)
        return {
            "scaling": "standard",
            **self._usual_widths(problem),
            "lr": 0.015,
            "noise": 0.2,
            "finetune_noise": round(0.4 * strength, 3),
            "dropout": round(0.15 * strength**2, 3),
            "weight_decay": round(0.25 * strength**2, 3),
            "mixup": 0.3 * (len(problem.y) <= _SMALL),
        }

    def less_regularised(self, problem: Problem, params: Params) -> Params:
        # What suits one network on a fold holds back an average of networks on more rows.
        factor = max(0.75, (problem.size(0) / problem.size(None)) ** 0.5)
        names = "finetune_noise", "dropout", "weight_decay", "mixup"
        return {name: factor * params[name] for name in names if name in params}

    def _usual_widths(self, problem: Problem) -> dict[str, int]:
        widths = [128, 128, 96] if len(problem.y) > _SMALL else [96, 64]
        # In a very wide table, the first layer would cost more than it is worth.
        widths[0] = int(np.clip(100_000 // problem.inputs("standard") // 8 * 8, 24, widths[0]))
        return {f"n{i + 1}": width for i, width in enumerate(widths)}

    def scaling(self, params: Params) -> str:
        return params.get("scaling", "standard")

    def recipe(self, seed: int) -> Recipe:
        return Recipe(
            activation="silu", schedule="cosine", class_weight=self.class_weight, seed=seed
        )

    def schedule(self, problem: Problem, fit: Fit) -> Schedule:
        rows, depth = problem.size(fit.fold), len(_hidden(fit.params))
        # A table much wider than it is long is learned in fewer steps, and each costs more.
        need = np.clip(max(_WIDE, len(problem.y)) / problem.inputs("standard"), 0.25, 1)
        return default_schedule(rows, depth, self.pretraining, fit.effort * float(need))


def default_schedule(
    rows: int, depth: int, pretraining: float = 0.1, effort: float = 1.0
) -> Schedule:
    """Fine-tuning makes about 260 passes over 100 rows, 90 over 4,000 and 2.4 over a million."""
    seen = _ROWS_SEEN * (rows / 4000) ** (0.7 if rows < 4000 else 0.35)
    batch_size = min(rows, 128 if rows <= 8000 else 256)
    steps = max(1, round(effort * seen / batch_size))
    short = round(steps * pretraining)
    return Schedule((*[short] * depth, short // 2, steps), batch_size)


def _hidden(params: Params) -> tuple[int, ...]:
    sizes: list[int] = []
    while f"n{len(sizes) + 1}" in params:
        sizes.append(params[f"n{len(sizes) + 1}"])
    return tuple(sizes)


def _layer_sizes(widths: Sequence[int]) -> list[int]:
    return [(1 + inputs) * units for inputs, units in pairwise(widths)]


def _padded(widths: Sequence[Sequence[int]]) -> int:
    return int(_running_cost(np.array(widths))[-1])


def _split(members: list[int], widths: Sequence[Sequence[int]], limit: float) -> list[list[int]]:
    """Halve a pack until it is within `limit`, each time across the layer that pads least."""
    if len(members) == 1 or _padded([widths[i] for i in members]) <= limit:
        return [members]
    table = np.array([widths[i] for i in members])
    cuts = []
    for layer in range(1, table.shape[1] - 1):
        order = np.argsort(table[:, layer], kind="stable")
        # The padded cost of the members before each cut, and of those after it.
        before, after = (_running_cost(table[order[::way]])[-2::-1][::-way] for way in (1, -1))
        cut = int(np.maximum(before, after).argmin())
        cuts.append((max(before[cut], after[cut]), cut + 1, [members[i] for i in order]))
    _, cut, ordered = min(cuts)
    return _split(ordered[:cut], widths, limit) + _split(ordered[cut:], widths, limit)


def _running_cost(table: np.ndarray) -> np.ndarray:
    """The cost of a row for a pack of the first member, of the first two, and so on."""
    widest = np.maximum.accumulate(table)
    each = ((_UNIT_COST + widest[:, :-1]) * widest[:, 1:]).sum(axis=1)
    return each * np.arange(1, len(table) + 1)


def _free_bytes(device: str) -> int:
    if device == "cpu":
        return psutil.virtual_memory().available
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + cached
