"""The networks, ranges and lengths of training that the default search uses."""

from dataclasses import dataclass

import numpy as np
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from lit_models.sdae.family import SDAEFamily, effort_of, hidden_sizes
from lit_models.sdae.fitting import Schedule
from lit_models.sdae.settings import Recipe
from lit_models.sdae.tables import schedule_rows, share_space, share_start
from lit_models.tuning.problem import Fit, Params, Problem, Space
from lit_models.tuning.spaces import useful_scalings

SMALL = 3_000  # rows; a larger table gets a third layer, and lighter regularisation
_WIDE = 800  # columns; a table that has more, and more than it has rows, is learned in fewer steps
_LEAST_STEPS = 0.25  # of the usual number, however wide the table
_FIRST_LAYER_WEIGHTS, _NARROWEST = 100_000, 24  # more would cost more than they are worth
_FULLY_REGULARISED = 500  # rows; more need less
_LEAST_REGULARISATION = 0.75  # of a trial's, in a final network
# Fine-tuning sees `_ROWS_SEEN` rows of a table of `_USUAL_ROWS`. For other tables that follows a
# power of their size, which is lower for large ones to bound the time.
_USUAL_ROWS, _ROWS_SEEN, _SMALL_POWER, _LARGE_POWER = 4_000, 350_000, 0.7, 0.35
_BATCH, _LARGE_BATCH, _LARGE = 128, 256, 8_000


@dataclass(frozen=True, kw_only=True)
class DefaultSDAE(SDAEFamily):
    """SiLU layers, a cosine schedule and short pretraining. The scaling and the noise of
    fine-tuning decide the most, so they are searched too."""

    def space(self, problem: Problem) -> Space:
        rows = len(problem.y)
        widths = {name: self._range(width) for name, width in self._usual_widths(problem).items()}
        space: Space = {
            "scaling": CategoricalDistribution(useful_scalings(problem)),
            **widths,
            "lr": FloatDistribution(0.005, 0.06, log=True),
            "noise": FloatDistribution(0.0, 0.5),
            "finetune_noise": FloatDistribution(0.01 if rows > SMALL else 0.025, 1.5, log=True),
            "dropout": FloatDistribution(0.0, 0.2 if rows > SMALL else 0.5),
            "weight_decay": FloatDistribution(0.003 if rows > SMALL else 0.015, 1.0, log=True),
        }
        if rows <= SMALL:
            space["mixup"] = FloatDistribution(0.0, 0.7)
        return space | share_space(problem)

    def start(self, problem: Problem) -> Params:
        strength = regularisation(problem)
        return {
            "scaling": "standard",
            **self._usual_widths(problem),
            "lr": 0.015,
            "noise": 0.2,
            "finetune_noise": round(0.4 * strength, 3),
            "dropout": round(0.15 * strength**2, 3),
            "weight_decay": round(0.25 * strength**2, 3),
            "mixup": 0.3 if len(problem.y) <= SMALL else 0.0,
            **share_start(problem),
        }

    def less_regularised(self, problem: Problem, params: Params) -> Params:
        # What suits one network on a fold holds back an average of networks on more rows.
        factor = max(_LEAST_REGULARISATION, (problem.size(0) / problem.size(None)) ** 0.5)
        names = "finetune_noise", "dropout", "weight_decay", "mixup"
        return {name: factor * params[name] for name in names if name in params}

    def _usual_widths(self, problem: Problem) -> dict[str, int]:
        widths = [128, 128, 96] if len(problem.y) > SMALL else [96, 64]
        affordable = _FIRST_LAYER_WEIGHTS // problem.inputs("standard") // 8 * 8
        widths[0] = int(np.clip(affordable, _NARROWEST, widths[0]))
        return {f"n{i + 1}": width for i, width in enumerate(widths)}

    def _range(self, width: int) -> IntDistribution:
        return IntDistribution(width // 2, width * 3 // 2, step=width // 8)

    def scaling(self, params: Params) -> str:
        return params.get("scaling", "standard")

    def recipe(self, seed: int) -> Recipe:
        return Recipe(
            activation="silu", schedule="cosine", class_weight=self.class_weight, seed=seed
        )

    def schedule(self, problem: Problem, fit: Fit) -> Schedule:
        rows, depth = schedule_rows(problem, problem.size(fit.fold)), len(hidden_sizes(fit.params))
        return default_schedule(rows, depth, self.pretraining, effort_of(fit) * self._need(problem))

    def _need(self, problem: Problem) -> float:
        """The share of the usual steps that a table of this width needs."""
        share = max(_WIDE, len(problem.y)) / problem.inputs("standard")
        return float(np.clip(share, _LEAST_STEPS, 1))


@dataclass(frozen=True, kw_only=True)
class FewLabelsSDAE(DefaultSDAE):
    """Beside unlabelled rows. Their guessed classes are smooth, and need little regularisation.
    A few held-out labels would choose by chance, so the ranges keep to what is sound."""

    def space(self, problem: Problem) -> Space:
        scalings = [name for name in useful_scalings(problem) if name != "steps"]
        return super().space(problem) | {
            "scaling": CategoricalDistribution(scalings),
            "lr": FloatDistribution(0.008, 0.03, log=True),
            "finetune_noise": FloatDistribution(0.04, 0.4, log=True),
            "dropout": FloatDistribution(0.0, 0.15),
            "weight_decay": FloatDistribution(0.015, 0.25, log=True),
            "mixup": FloatDistribution(0.0, 0.4),
        }

    def start(self, problem: Problem) -> Params:
        lighter = {"finetune_noise": 0.12, "dropout": 0.05, "weight_decay": 0.08, "mixup": 0.2}
        return super().start(problem) | lighter


def regularisation(problem: Problem) -> float:
    """From 1 for a small table, towards 0 for a huge one."""
    return min(1.0, (_FULLY_REGULARISED / len(problem.y)) ** 0.4)


def default_schedule(
    rows: int, depth: int, pretraining: float = 0.1, effort: float = 1.0, batch: int = _BATCH
) -> Schedule:
    """Fine-tuning makes about 260 passes over 100 rows, 90 over 4,000 and 2.4 over a million."""
    power = _SMALL_POWER if rows < _USUAL_ROWS else _LARGE_POWER
    seen = _ROWS_SEEN * (rows / _USUAL_ROWS) ** power
    batch_size = min(rows, batch if rows <= _LARGE else _LARGE_BATCH)
    steps = max(1, round(effort * seen / batch_size))
    short = round(steps * pretraining)
    return Schedule((*[short] * depth, short // 2, steps), batch_size)
