"""The default searches, which begin with positions that complement each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from lit_models.sdae import starts
from lit_models.sdae.family import effort_of, hidden_sizes
from lit_models.sdae.fitting import Schedule
from lit_models.sdae.recipes import SMALL, DefaultSDAE, default_schedule, regularisation
from lit_models.sdae.starts import Start
from lit_models.tuning.problem import LENGTH, Fit, Params, Problem, Space

# Noisy labels are learned best briefly and with strong decay, and a fine boundary needs long.
# The lengths are few, because only networks of one length can share a pack.
BRIEFEST, BRIEF, USUAL, LONG = 0.16, 0.4, 1.0, 2.5
_LONG_ROWS = 20_000  # on more, a search with long trainings would take over a minute
_MOST_DECAY_IF_SMALL, _MOST_DECAY_IF_LARGE = 8.0, 2.0  # leave a network all but linear
_RANGES_EDITION = 2  # raise it when a `space` changes, so that stored studies keep their ranges
# A layer has a constant unit too, and products are quickest in blocks of this many.
_BLOCK = 16
# Up to `_MANY_ROWS`, classes are learned as well in this share of a quantity's training. A larger
# table gets few passes anyway, so its share grows by this power of its size, up to the whole.
_SHARE, _MANY_ROWS, _GROWTH = 0.4, 10_000, 0.25
_BATCH = 256  # learns as much from a row as 128 does, with half of the updates


@dataclass(frozen=True, kw_only=True)
class LearnedSDAE(DefaultSDAE):
    """Has a portfolio, and searches the length of training."""

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"ranges": _RANGES_EDITION}

    def space(self, problem: Problem) -> Space:
        space = super().space(problem)
        decay = space["weight_decay"]
        assert isinstance(decay, FloatDistribution)
        most_decay = _MOST_DECAY_IF_SMALL if len(problem.y) <= SMALL else _MOST_DECAY_IF_LARGE
        return space | {
            "weight_decay": FloatDistribution(decay.low, most_decay, log=True),
            LENGTH: CategoricalDistribution(self._lengths(problem)),
        }

    def portfolio(self, problem: Problem) -> list[Params]:
        return [self.position(problem, start) for start in self._starts(problem)]

    def position(self, problem: Problem, start: Start) -> Params:
        strength = regularisation(problem)
        lighter = {
            "finetune_noise": round(start.finetune_noise * strength, 3),
            "dropout": round(start.dropout * strength**2, 3),
            "weight_decay": round(start.weight_decay * strength**2, 3),
        }
        return self.start(problem) | start._asdict() | lighter

    def _starts(self, problem: Problem) -> Sequence[Start]:
        raise NotImplementedError

    def _lengths(self, problem: Problem) -> list[float]:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class PortfolioSDAE(LearnedSDAE):
    """For classes."""

    pretraining: float = 0.05

    def schedule(self, problem: Problem, fit: Fit) -> Schedule:
        share = min(1.0, _SHARE * max(1.0, len(problem.y) / _MANY_ROWS) ** _GROWTH)
        # A wide table's training is not shortened twice.
        effort = effort_of(fit) * min(share, self._need(problem))
        depth = len(hidden_sizes(fit.params))
        return default_schedule(problem.size(fit.fold), depth, self.pretraining, effort, _BATCH)

    def _starts(self, problem: Problem) -> Sequence[Start]:
        return starts.CLASSES_IF_SMALL if len(problem.y) <= SMALL else starts.CLASSES_IF_LARGE

    def _lengths(self, problem: Problem) -> list[float]:
        return [USUAL, BRIEF, LONG] if len(problem.y) <= _LONG_ROWS else [USUAL, BRIEF]

    def _range(self, width: int) -> IntDistribution:
        # Much wider layers seldom gain what they cost.
        return IntDistribution(max(width - 2 * _BLOCK, _BLOCK - 1), width + _BLOCK, step=_BLOCK)

    def _usual_widths(self, problem: Problem) -> dict[str, int]:
        usual = super()._usual_widths(problem)
        return {name: round(width / _BLOCK) * _BLOCK - 1 for name, width in usual.items()}


@dataclass(frozen=True, kw_only=True)
class QuantitySDAE(LearnedSDAE):
    """A quantity is often nearly free of noise, so its usual training is long, and the ranges
    reach down to lighter regularisation."""

    def space(self, problem: Problem) -> Space:
        return super().space(problem) | {
            "finetune_noise": FloatDistribution(0.003, 1.0, log=True),
            "dropout": FloatDistribution(0.0, 0.15),
        }

    def start(self, problem: Problem) -> Params:
        strength = regularisation(problem)
        return super().start(problem) | {
            "lr": 0.025,
            "finetune_noise": round(0.08 * strength, 3),
            "dropout": 0.0,
            "weight_decay": round(0.15 * strength, 3),
            "mixup": 0.0,
        }

    def _starts(self, problem: Problem) -> Sequence[Start]:
        return starts.QUANTITIES

    def _lengths(self, problem: Problem) -> list[float]:
        return [USUAL, BRIEF, BRIEFEST]
