"""The ML-ELM as a family of models to tune."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from lit_models import training
from lit_models.elm.module import MLELM
from lit_models.elm.readout import sample_size
from lit_models.elm.settings import Settings, default_sizes
from lit_models.model import Dense
from lit_models.training.clock import Clock
from lit_models.tuning.problem import Fit, Params, Problem, Space
from lit_models.tuning.spaces import useful_scalings

_PILOT_ROWS = 5000
# In multiplications: a unit's sigmoid, and starting a Trainer.
_UNIT_COST, _FIT_COST = 60, 3e8


@dataclass(frozen=True, kw_only=True)
class ELMFamily:
    """Parameters n1, n2, ... are widths, and `gain` is the last layer's.

    Each network chooses its own output ridge on held-out rows, unless the space has a `C`.
    """

    trial_rows: int = 6000  # the most that a trial trains on; the final networks see all

    def settings(self) -> dict[str, Any]:
        return {"model": "ELMFamily", "trial_rows": self.trial_rows}

    def space(self, problem: Problem) -> Space:
        start = self.start(problem)
        scalings = useful_scalings(problem)
        # Whitening lifts the directions of noise, which an ELM cannot learn to ignore.
        return {
            "scaling": CategoricalDistribution(sorted({*scalings, "minmax"} - {"whiten"})),
            "n1": IntDistribution(start["n1"] // 2, start["n1"] * 2, log=True),
            "n2": IntDistribution(start["n2"] // 4, start["n2"], log=True),
            "gain": FloatDistribution(0.3, 5.0, log=True),
            "autoencoder_C": FloatDistribution(1e-3, 1e3, log=True),
        }

    def start(self, problem: Problem) -> Params:
        # Narrower than a lone network: the search and at least two final ones share its time.
        most = 2000 if len(problem.y) > self.trial_rows else 1000
        widest = int(np.clip(math.sqrt(2.5e11 / len(problem.y)), 200, most))
        n1, n2 = default_sizes(len(problem.y), problem.inputs("quantile"), widest)
        scaling = "quantile" if problem.measurements else "standard"
        return {"scaling": scaling, "n1": n1, "n2": n2, "gain": 1.0, "autoencoder_C": 1.0}

    def portfolio(self, problem: Problem) -> list[Params]:
        return []

    def tie_weight(self, params: Params) -> float:
        return 1.0

    def less_regularised(self, problem: Problem, params: Params) -> Params:
        return {}

    def scaling(self, params: Params) -> str:
        return params.get("scaling", "quantile")

    def operations(self, problem: Problem, fit: Fit) -> float:
        held = 0 if fit.fold is None else len(problem.folds[fit.fold][1])
        scoring = 5 * held * sum(_settings(fit.params)["hidden_sizes"]) * _UNIT_COST
        return self._operations(problem, fit.params, self._rows(problem, fit)) + scoring

    def packs(self, problem: Problem, fits: Sequence[Fit], gpus: int) -> list[list[int]]:
        # One network's solves are large enough to fill a core.
        return [[i] for i in range(len(fits))]

    def train(
        self, problem: Problem, fits: Sequence[Fit], device: str, clock: Clock
    ) -> list[list[Dense]]:
        return [self._train(problem, fit, device, clock) for fit in fits]

    def _train(self, problem: Problem, fit: Fit, device: str, clock: Clock) -> list[Dense]:
        table = problem.scaled(fit.fold, self.scaling(fit.params))
        fold = 0 if fit.fold is None else 1 + fit.fold
        rng = np.random.default_rng([problem.seed, fold, fit.repeat])
        settings, seed = _settings(fit.params), int(rng.integers(2**31))
        order = rng.permutation(len(table.y))
        plan = problem.plan.take(table.rows)

        def track(items: Sequence[Any], label: str) -> Iterator[Any]:
            for item in items:
                clock()
                yield item

        def solve(rows: int) -> list[Dense]:
            taken = slice(None) if rows >= len(order) else order[:rows]
            module = MLELM(table.x.shape[1], problem.task.outputs, seed=seed, **settings)
            module.track = track  # type: ignore[method-assign]
            module.plan = plan.take(taken)
            batch = torch.from_numpy(table.x[taken]), torch.from_numpy(table.y[taken])
            training.fit(module, iter([batch]), device=device)
            return module.net.dense_layers()

        rows, before = self._rows(problem, fit), clock()
        if not before or rows <= self.trial_rows:
            return solve(rows)
        # A solve cannot be cut short. Against the clock, a small one shows what is affordable.
        layers, after = solve(_PILOT_ROWS), clock()
        pace = self._operations(problem, fit.params, _PILOT_ROWS) / max(after - before, 1e-12)
        while rows > _PILOT_ROWS:
            if self._operations(problem, fit.params, rows) <= pace * (1 - after):
                return solve(rows)
            rows, clock.hurried = rows * 3 // 4, True
        return layers

    def _rows(self, problem: Problem, fit: Fit) -> int:
        rows = problem.size(fit.fold)
        rows = rows if fit.fold is None else min(rows, self.trial_rows)
        return max(min(rows, 100), math.ceil(rows * fit.effort))

    def _operations(self, problem: Problem, params: Params, rows: int) -> float:
        """Scaled so that one takes as long as one of the SDAE's; large products run faster."""
        widths = [problem.inputs(self.scaling(params)), *_settings(params)["hidden_sizes"]]
        sampled, top = min(rows, Settings.autoencoder_rows or rows), widths[-1]
        total = rows * top * min(rows, top) / 3
        for inputs, units in pairwise(widths):
            total += (rows + 3 * sampled) * units * (inputs / 1.5 + _UNIT_COST)
            total += sampled * units * min(sampled, units) / 3
        # The eigendecomposition, and the held-out rows' scores at every ridge.
        size, held = min(rows, top), min(rows, sample_size(top))
        total += 3 * size**3 + held * size * (size + 25 * problem.task.outputs) / 1.5
        return _FIT_COST + 1.5 * total


def _settings(params: Params) -> dict[str, Any]:
    sizes = [params[name] for name in sorted(params) if name[0] == "n"]
    settings: Params = {name: params[name] for name in ("C", "autoencoder_C") if name in params}
    if "gain" in params and sizes:
        lower = Settings(hidden_sizes=sizes).layers()[:-1]
        settings["gain"] = [layer.gain for layer in lower] + [params["gain"]]
    return settings | {"hidden_sizes": sizes}
