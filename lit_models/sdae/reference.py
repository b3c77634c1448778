"""The textbook network, ranges and length of training: `recipe="reference"`."""

from dataclasses import dataclass
from typing import Any

from optuna.distributions import FloatDistribution, IntDistribution

from lit_models.sdae.family import SDAEFamily, effort_of, hidden_sizes
from lit_models.sdae.fitting import Schedule
from lit_models.sdae.module import SDAE
from lit_models.sdae.settings import Recipe
from lit_models.sdae.tables import schedule_rows, share_space, share_start
from lit_models.tuning.problem import Fit, Params, Problem, Space

_EPOCHS = 200
# The tied weights are sized for a first layer that is about as wide as its input. On wider tables
# they do harm.
_TIED_COLUMNS = 20


@dataclass(frozen=True, kw_only=True)
class ReferenceSDAE(SDAEFamily):
    """Two sigmoid layers with masking noise, trained on the full batch for 200 epochs a stage."""

    least_packs = 2  # a generation of narrow networks would fit in one

    pretraining: float = 1.0
    init: str | None = None  # None is Glorot's, in a study whose settings name none

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"init": self.init}

    def space(self, problem: Problem) -> Space:
        return {
            "n1": IntDistribution(8, 50),
            "n2": IntDistribution(4, 30),
            "lr": FloatDistribution(0.001, 0.01),
            "noise": FloatDistribution(0.0, 0.3),
            "sparsity": FloatDistribution(0.0, 0.01),
            **share_space(problem),
        }

    def start(self, problem: Problem) -> Params:
        start = {"n1": 20, "n2": 10, "lr": 0.01, "noise": 0.3, "sparsity": 0.0}
        return start | share_start(problem)

    def scaling(self, params: Params) -> str:
        return params.get("scaling", "minmax")

    def recipe(self, seed: int) -> Recipe:
        return Recipe(init=self.init or "glorot", class_weight=self.class_weight, seed=seed)

    def schedule(self, problem: Problem, fit: Fit) -> Schedule:
        epochs = max(1, round(_EPOCHS * effort_of(fit)))
        layers = [round(epochs * self.pretraining)] * len(hidden_sizes(fit.params))
        return Schedule((*layers, epochs, epochs), schedule_rows(problem, problem.size(fit.fold)))


def suitable_init(problem: Problem, module: type[SDAE], scaling: Any) -> str:
    """The initial weights for a new study. `scaling` is what the user's space says of it."""
    if module is not SDAE:  # it may have another activation, or an optimiser that they upset
        return "glorot"
    is_narrow = problem.matrix.shape[1] <= _TIED_COLUMNS
    return "tied" if is_narrow and scaling in (None, "minmax") else "glorot"
