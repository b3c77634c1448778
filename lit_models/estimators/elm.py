"""The ML-ELM as scikit-learn classifiers: plain, with swarms over its weights, and tuned."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch

from lit_models import training
from lit_models.data.scaling import Scaler
from lit_models.data.schema import Schema
from lit_models.elm.family import ELMFamily
from lit_models.elm.module import MLELM
from lit_models.elm.settings import Settings, SwarmSettings, default_sizes
from lit_models.estimators.base import NetworkClassifier
from lit_models.estimators.search import SearchEstimator
from lit_models.estimators.weights import BALANCED_SCORINGS, decision_weights
from lit_models.model import Dense, Network
from lit_models.novelty.threshold import FALSE_ALARMS
from lit_models.tuning.problem import Family, Problem, Space


class _ELMClassifier(NetworkClassifier):
    hidden_sizes: Sequence[int] | None
    scaling: str
    gpus: int
    verbose: bool

    def fit(self, X: Any, y: Any, groups: Any = None, times: Any = None) -> Self:
        """`groups` and `times` shape the rows on which `C` is chosen, the probabilities are
        calibrated and the swarms are scored, as they do a search's folds."""
        rows, seed = self._prepare(X, y), self._seed()
        self.plan_ = rows.plan(groups, times)
        matrix = rows.matrix()
        scaler = Scaler.fit(matrix, len(rows.schema.measurements), self.scaling, y=rows.y)
        network = Network(scaler, self._train(scaler.transform(matrix), rows.y, seed))
        problem = rows.problem(matrix, self.plan_, [], seed)
        self.model_ = self._assemble(rows.schema, problem, [network], rows.task)
        return self

    def sensitivity(self, X: Any) -> float:
        """The mean of |d score / d scaled feature| over the rows of `X`, the classes and the
        features. Lower is more robust. The scores are the ridge's, before calibration."""
        X = self._check(X)
        x = self.model_.networks[0].scaler.transform(self.model_.schema.encode(X), np.float64)
        return self.network_.sensitivity(torch.from_numpy(x))

    def _train(self, x: np.ndarray, y: np.ndarray, seed: int) -> list[Dense]:
        """Layers for scaled float32 rows `x` and their positions `y` in `classes_`."""
        raise NotImplementedError

    def _solve(
        self, x: np.ndarray, y: np.ndarray, seed: int, widest: int, swarm: dict[str, Any] | None
    ) -> list[Dense]:
        params = self.get_params() | {"seed": seed}
        if self.hidden_sizes is None:
            params["hidden_sizes"] = default_sizes(len(x), x.shape[1], widest)
        settings = {k: params[k] for k in Settings.__dataclass_fields__ if k in params}
        module = MLELM(
            x.shape[1], len(self.classes_), swarm=swarm, verbose=self.verbose, **settings
        )
        module.plan = self.plan_
        batch = torch.from_numpy(x), torch.from_numpy(y)
        training.fit(module, iter([batch]), device=training.devices(self.gpus)[0])
        self.network_ = module.net.cpu()
        self.hidden_sizes_ = tuple(layer.units for layer in module.net.settings.layers())
        self.C_ = float(module.net.C)
        return module.net.dense_layers()


class MLELMClassifier(_ELMClassifier):
    """Stacked ELM autoencoders under a ridge classifier, with calibrated probabilities.

    Most parameters are those of `lit_models.MLELM`. The others:

    Args:
        hidden_sizes: By default two layers, whose widths follow the table's size.
        scaling: "standard", "minmax", "quantile", "bins", "steps" or "whiten".
        false_alarms, miss_cost, healthy: As in `PSOSDAEClassifier`.
        gpus: 1 solves on a CUDA device, if there is one.

    Attributes:
        hidden_sizes_: The widths used.
        C_: The inverse of the output weights' ridge, as given or chosen.
        network_: The `torch.nn.Module`, which takes scaled features.
    """

    def __init__(
        self,
        hidden_sizes: Sequence[int] | None = None,
        *,
        C: float | None = None,
        autoencoder_C: float | Sequence[float] = 1.0,
        gain: float | Sequence[float] | None = None,
        autoencoders: bool = True,
        orthogonal: bool = True,
        autoencoder_rows: int | None = 20_000,
        scaling: str = "quantile",
        false_alarms: float | None = FALSE_ALARMS,
        miss_cost: float | str = 1.0,
        healthy: Any = None,
        gpus: int = 0,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.hidden_sizes, self.C, self.autoencoder_C = hidden_sizes, C, autoencoder_C
        self.gain, self.autoencoders, self.orthogonal = gain, autoencoders, orthogonal
        self.autoencoder_rows, self.scaling, self.gpus = autoencoder_rows, scaling, gpus
        self.false_alarms, self.miss_cost, self.healthy = false_alarms, miss_cost, healthy
        self.verbose, self.random_state = verbose, random_state

    def _train(self, x: np.ndarray, y: np.ndarray, seed: int) -> list[Dense]:
        return self._solve(x, y, seed, 2000, None)


class PSOMLELMClassifier(_ELMClassifier):
    """An ML-ELM whose autoencoders' random weights are chosen by particle swarms.

    A particle's fitness is the cross-validated accuracy of a ridge classifier on its layer's
    output. It has the parameters and attributes of `MLELMClassifier`, and these:

    Args:
        n_particles, n_iterations: Of each layer's swarm.
        final_iterations: Of the last swarm, which moves all layers together. 0 leaves it out.
        cv: The number of folds.
        tolerance: Of two accuracies this close, the less sensitive autoencoder wins.
        velocity_limit: The largest move of a weight, which starts between about -1 and 1.
        target: A swarm stops when its best particle reaches this accuracy.
        search: "swarm", or "random" to draw every position afresh, at the same budget.
        swarm_rows: The swarms see a random sample of at most this many rows, or all if None.
        swarm_width: A layer wider than this, and those above it, get no swarm.

    Attributes:
        history_: For each swarm, its best particle's accuracy after each iteration.
    """

    def __init__(
        self,
        hidden_sizes: Sequence[int] | None = None,
        *,
        n_particles: int = 20,
        n_iterations: int = 10,
        final_iterations: int = 10,
        cv: int = 5,
        tolerance: float = 0.002,
        velocity_limit: float = 0.5,
        target: float = 1.0,
        search: str = "swarm",
        swarm_rows: int | None = 5000,
        swarm_width: int | None = None,
        C: float | None = None,
        autoencoder_C: float | Sequence[float] = 1.0,
        gain: float | Sequence[float] | None = None,
        orthogonal: bool = True,
        autoencoder_rows: int | None = 20_000,
        scaling: str = "quantile",
        false_alarms: float | None = FALSE_ALARMS,
        miss_cost: float | str = 1.0,
        healthy: Any = None,
        gpus: int = 0,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.hidden_sizes, self.n_particles = hidden_sizes, n_particles
        self.n_iterations, self.final_iterations, self.cv = n_iterations, final_iterations, cv
        self.tolerance, self.velocity_limit, self.target = tolerance, velocity_limit, target
        self.search, self.swarm_rows, self.swarm_width = search, swarm_rows, swarm_width
        self.C, self.autoencoder_C, self.gain, self.orthogonal = C, autoencoder_C, gain, orthogonal
        self.autoencoder_rows, self.scaling, self.gpus = autoencoder_rows, scaling, gpus
        self.false_alarms, self.miss_cost, self.healthy = false_alarms, miss_cost, healthy
        self.verbose, self.random_state = verbose, random_state

    def _train(self, x: np.ndarray, y: np.ndarray, seed: int) -> list[Dense]:
        swarm = {name: getattr(self, name) for name in SwarmSettings.__dataclass_fields__}
        layers = self._solve(x, y, seed, 500, swarm)
        self.history_ = self.network_.history
        return layers


@dataclass(kw_only=True, eq=False, repr=False)
class TunedMLELMClassifier(NetworkClassifier, SearchEstimator):
    """ML-ELMs whose widths, gain, ridges and scaling are tuned by `PSOSampler`.

    Its parameters and attributes are those of `PSOSDAEClassifier`, less `recipe`, `class_weight`,
    `pretraining` and `module`. `space` may add the widths n3 to n5, and the output weights' `C`.
    """

    miss_cost: float | str = 1.0
    healthy: Any = None

    def fit(
        self, X: Any, y: Any, groups: Any = None, times: Any = None, schema: Schema | None = None
    ) -> Self:
        """As `PSOSDAEClassifier.fit`, without weights."""
        return self._search(X, y, groups, times, schema)

    def _extra_names(self) -> list[str]:
        return ["n3", "n4", "n5", "C"]

    def _family(self, problem: Problem) -> ELMFamily:
        return ELMFamily()

    def _decision_weights(self, problem: Problem) -> tuple[float, ...] | None:
        balanced = self.scoring in BALANCED_SCORINGS
        return decision_weights("auto", problem, self.scoring) if balanced else None

    def _notes(self, problem: Problem, family: ELMFamily) -> list[str]:
        note = f"Each trial trains on {family.trial_rows:,} of its rows; the final networks on all."
        return [note] if problem.size(0) > family.trial_rows else []

    def _budget(
        self, problem: Problem, family: Family, space: Space, drop_early: bool
    ) -> dict[str, int]:
        # Few settings matter, and a large table's time is better spent on the final networks.
        most = {"n_trials": 16, "ensemble": 2} if drop_early else {"n_trials": 32, "ensemble": 4}
        usual = super()._budget(problem, family, space, drop_early)
        return {name: min(count, most[name]) for name, count in usual.items()}
