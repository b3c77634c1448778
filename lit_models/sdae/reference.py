"""The textbook network, ranges and length of training: `recipe="reference"`."""

from dataclasses import dataclass
from typing import Any

from optuna.distributions import FloatDistribution, IntDistribution

from lit_models.sdae.family import SDAEFamily, effort_of, hidden_sizes
from lit_models.sdae.fitting import Schedule
from lit_models.sdae.module import SDAE
from lit_models.sdae.settings import Member, Recipe
from lit_models.sdae.tables import schedule_rows, share_space, share_start
from lit_models.tuning.problem import Fit, Params, Problem, Space

_EPOCHS, _HIGHEST_RATE = 200, 0.01
# Tied and orthogonal weights are sized for a first layer that is about as wide as its input. On
# wider tables they do harm.
_FEW_COLUMNS = 20
# Orthogonal weights hold a network back, which helps on few rows and underfits more.
_FEW_ROWS = 200


@dataclass(frozen=True, kw_only=True)
class ReferenceSDAE(SDAEFamily):
    """Two sigmoid layers with masking noise, trained on the full batch for 200 epochs a stage."""

    packs_for_two_cores = True  # a generation of narrow networks would fit in one

    pretraining: float = 1.0
    init: str | None = None  # None is Glorot's, in a study whose settings name none

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"init": self.init}

    def space(self, problem: Problem) -> Space:
        return {
            "n1": IntDistribution(8, 50),
            "n2": IntDistribution(4, 30),
            "lr": FloatDistribution(0.001, _HIGHEST_RATE),
            "noise": FloatDistribution(0.0, 0.3),
            "sparsity": FloatDistribution(0.0, 0.01),
            **share_space(problem),
        }

    def start(self, problem: Problem) -> Params:
        start = {"n1": 20, "n2": 10, "lr": 0.01, "noise": 0.3, "sparsity": 0.0}
        return start | share_start(problem)

    def tie_weight(self, params: Params) -> float:
        """The epochs are fixed, so the rate decides how far training goes. Held-out margins go on
        widening with it after the accuracy on new rows has begun to fall, so alone they would lead
        the swarm too far."""
        if self.init != "orthogonal":  # a stored study's trials must all be weighed alike
            return 1.0
        return (params.get("lr", Member.lr) / _HIGHEST_RATE) ** 0.5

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
    rows, columns = problem.matrix.shape
    if columns > _FEW_COLUMNS or scaling not in (None, "minmax"):
        return "glorot"
    return "orthogonal" if rows <= _FEW_ROWS else "tied"
