"""The default search for classes: short trainings, from positions that complement each other."""

from dataclasses import dataclass
from typing import NamedTuple

from optuna.distributions import IntDistribution

from lit_models.sdae.family import effort_of, hidden_sizes
from lit_models.sdae.fitting import Schedule
from lit_models.sdae.recipes import DefaultSDAE, default_schedule, regularisation
from lit_models.tuning.problem import Fit, Params, Problem


class Start(NamedTuple):
    """A position for a small table. A larger one gets less regularisation."""

    scaling: str
    lr: float
    noise: float
    finetune_noise: float
    dropout: float
    weight_decay: float
    mixup: float


# Learned by scripts/portfolio.py. Each adds the most to an ensemble of those before it.
PORTFOLIO = (
    Start("steps", 0.025, 0.37, 0.33, 0.43, 0.15, 0.33),
    Start("standard", 0.025, 0.36, 0.066, 0.075, 0.11, 0.098),
    Start("quantile", 0.012, 0.17, 0.96, 0.042, 0.071, 0.093),
    Start("steps", 0.044, 0.24, 0.053, 0.03, 0.24, 0.22),
    Start("whiten", 0.011, 0.084, 0.22, 0.034, 0.13, 0.075),
    Start("steps", 0.031, 0.19, 1.0, 0.059, 0.066, 0.08),
    Start("whiten", 0.043, 0.15, 0.58, 0.12, 0.51, 0.061),
    Start("steps", 0.034, 0.07, 0.1, 0.24, 0.55, 0.13),
)
# A layer has a constant unit too, and products are quickest in blocks of this many.
_BLOCK = 16
# Up to `_MANY_ROWS`, classes are learned as well in this share of the usual training. A larger
# table gets few passes anyway, so its share grows by this power of its size, up to the whole.
_SHORT, _MANY_ROWS, _GROWTH = 0.4, 10_000, 0.25
_BATCH = 256  # learns as much from a row as 128 does, with half of the updates


@dataclass(frozen=True, kw_only=True)
class PortfolioSDAE(DefaultSDAE):
    pretraining: float = 0.05

    def portfolio(self, problem: Problem) -> list[Params]:
        return [self.position(problem, start) for start in PORTFOLIO]

    def position(self, problem: Problem, start: Start) -> Params:
        strength = regularisation(problem)
        lighter = {
            "finetune_noise": round(start.finetune_noise * strength, 3),
            "dropout": round(start.dropout * strength**2, 3),
            "weight_decay": round(start.weight_decay * strength**2, 3),
        }
        return self.start(problem) | start._asdict() | lighter

    def _range(self, width: int) -> IntDistribution:
        # Much wider layers seldom gain what they cost.
        return IntDistribution(max(width - 2 * _BLOCK, _BLOCK - 1), width + _BLOCK, step=_BLOCK)

    def _usual_widths(self, problem: Problem) -> dict[str, int]:
        usual = super()._usual_widths(problem)
        return {name: round(width / _BLOCK) * _BLOCK - 1 for name, width in usual.items()}

    def schedule(self, problem: Problem, fit: Fit) -> Schedule:
        share = min(1.0, _SHORT * max(1.0, len(problem.y) / _MANY_ROWS) ** _GROWTH)
        # A wide table's training is not shortened twice.
        effort = effort_of(fit) * min(share, self._need(problem))
        depth = len(hidden_sizes(fit.params))
        return default_schedule(problem.size(fit.fold), depth, self.pretraining, effort, _BATCH)
