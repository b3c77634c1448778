"""The final model: the best positions, retrained on all the rows."""

import math
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from lit_models.model import Network
from lit_models.tasks import Quantity, Task
from lit_models.tuning.calibration import calibrated
from lit_models.tuning.fitness import Fitness
from lit_models.tuning.fold_networks import FoldNetworks, Validated
from lit_models.tuning.picks import pick
from lit_models.tuning.problem import Fit, Params, Problem, distinct
from lit_models.tuning.spaces import in_turns
from lit_models.tuning.unlabelled import SHARE
from lit_models.tuning.workers import Workers

_HURRY = 1.25  # with more work than this for the time, the candidates are not compared
_UNTIMED_SECONDS = 1.25  # assumed of the final training where the search has trained nothing
_DIVERGED = "Every network diverged. Lower the range of the learning rate."
_FEWEST_CANDIDATES = 8  # with more to pick from, an ensemble only fits the folds' chance
_RUNNERS_UP = 3  # that are tried if all the picks diverge on the full table


class Ensemble(NamedTuple):
    networks: list[Network]
    positions: list[Params]  # of each network
    task: Task  # a quantity now has its interval
    hurried: bool  # whether more time would have given other networks


@dataclass
class FinalTraining:
    """Trains up to `size` networks. `ranking` lists positions, best first."""

    on_folds: FoldNetworks
    size: int
    chosen: Collection[str] = ()  # the ranges that the user gave, which no network may leave
    calibrate: bool = False  # whether the networks give classes' logits that need it
    _cut_short: bool = field(init=False, default=False)  # whether the clock has cut any training

    @property
    def workers(self) -> Workers:
        return self.on_folds.workers

    @property
    def needs_folds(self) -> bool:
        """Whether the folds' networks are of use: to pick, to calibrate, or for residuals."""
        return self.size > 1 or self._needs_residuals

    def estimate(self, ranking: Sequence[Params], seconds: float = math.inf) -> float:
        """The seconds to set aside for `train`, if it can be given no more than `seconds`."""
        on_folds, mixed = self._expected_fits(ranking)
        # The picks may repeat a candidate, and most likely the best, which may be the dearest.
        finals = max(mixed, mixed[:1] * self.size, key=self.workers.estimate)
        needed = self.workers.estimate(on_folds + finals)
        return needed if needed <= _HURRY * seconds else self.workers.estimate(finals)

    def train(self, ranking: Sequence[Params], seconds: float) -> Ensemble:
        """In a hurry, the networks are fewer, and no folds calibrate them."""
        deadline, task = time.monotonic() + seconds, self.workers.problem.task
        on_folds, finals = self._expected_fits(ranking)
        needed = self.workers.estimate(on_folds + finals) or _UNTIMED_SECONDS
        hurried = needed > _HURRY * seconds
        candidates = list(ranking[:1]) if hurried else self.candidates(ranking)
        validated = []
        if isinstance(task, Quantity) or not hurried:
            validated = self._pick(self._validate(candidates, seconds / 2))
        picks = [position.params for position in validated] or candidates * self.size
        if isinstance(task, Quantity):
            task = self._with_interval(validated, ranking[1:], deadline)
        if hurried:
            picks = self._affordable(ranking, deadline - time.monotonic())
        if len(picks) > 1:
            picks = [self._less_regularised(params) for params in picks]
        for positions in (picks, *([params] for params in ranking[1 : 1 + _RUNNERS_UP])):
            networks, sound = self._networks(positions, deadline - time.monotonic())
            if networks:
                networks = self._calibrated(
                    networks, sound, validated if positions is picks else []
                )
                # A single network is the same however it is picked, but for its calibration.
                hurried = self._cut_short or (hurried and (self.size > 1 or self.calibrate))
                return Ensemble(networks, sound, task, hurried)
        raise ValueError(_DIVERGED)

    def retrain(self, positions: Sequence[Params], seconds: float) -> Ensemble:
        """One network at each of `positions`, which were chosen on other rows."""
        deadline, task = time.monotonic() + seconds, self.workers.problem.task
        networks, sound = self._networks(positions, seconds / 2)
        if not networks:
            raise ValueError(_DIVERGED)
        if self._needs_residuals:
            validated = self._validate(sound, deadline - time.monotonic())
            networks = self._calibrated(networks, sound, validated)
            if isinstance(task, Quantity):
                task = self._with_interval(validated, distinct(sound), deadline)
        return Ensemble(networks, sound, task, self._cut_short)

    def _affordable(self, ranking: Sequence[Params], seconds: float) -> list[Params]:
        """As many of the best as there is time for, and at least one for each worker."""
        lanes = self.workers.count
        best = list(ranking[: self.size])
        count = lanes
        while count < len(best):
            needed = self.workers.estimate([Fit(params, None) for params in best[: count + lanes]])
            if not 0 < needed <= seconds:  # 0 if nothing has been timed
                break
            count += lanes
        return best[:count]

    def _expected_fits(self, ranking: Sequence[Params]) -> tuple[list[Fit], list[Fit]]:
        """Those still missing on the folds, and final ones that take the candidates in turn."""
        candidates = self.candidates(ranking)
        missing = self.on_folds.missing_fits(candidates) if self.needs_folds else []
        return missing, [Fit(params, None) for params in (candidates * self.size)[: self.size]]

    @property
    def _needs_residuals(self) -> bool:
        """Even if there is nothing to choose: for the calibration, or a quantity's residuals."""
        return self.calibrate or isinstance(self.workers.problem.task, Quantity)

    def _networks(
        self, positions: Sequence[Params], seconds: float
    ) -> tuple[list[Network], list[Params]]:
        """Those that did not diverge on all the rows, and their positions."""
        fits = [Fit(params, None, repeat=i) for i, params in enumerate(positions)]
        outcomes = self.workers.run(fits, keep=True, seconds=seconds)
        self._cut_short |= not all(outcome.whole for outcome in outcomes)
        outcomes = list(map(self.on_folds.with_shared_scaler, fits, outcomes))
        sound = [(o.network, p) for o, p in zip(outcomes, positions, strict=True) if o.network]
        return [network for network, _ in sound], [params for _, params in sound]

    def _calibrated(
        self, networks: list[Network], positions: Sequence[Params], picks: Sequence[Validated]
    ) -> list[Network]:
        if not self.calibrate:
            return networks
        sound = [one.outcomes for one in picks if np.isfinite(one.predictions).all()]
        by_fold = [[o.network for o in fold if o.network] for fold in zip(*sound, strict=True)]
        share = float(np.mean([params.get(SHARE, 0.0) for params in positions]))
        return calibrated(self.workers.problem, networks, by_fold, share)

    def _with_interval(
        self, picks: Sequence[Validated], others: Sequence[Params], deadline: float
    ) -> Quantity:
        """From the picks' residuals or, if they diverge on a fold, those of one of `others`."""
        runners_up = list(others[:_RUNNERS_UP])
        while not all(np.isfinite(one.predictions).all() for one in picks):
            if not runners_up:
                raise ValueError(_DIVERGED)
            picks = self._validate([runners_up.pop(0)], (deadline - time.monotonic()) / 2)
        held_out = np.array([one.predictions for one in picks], np.float64).mean(axis=0)
        return with_interval(self.workers.problem, held_out)

    def _less_regularised(self, params: Params) -> Params:
        changes = self.workers.family.less_regularised(self.workers.problem, params)
        return params | {name: value for name, value in changes.items() if name not in self.chosen}

    def candidates(self, ranking: Sequence[Params]) -> list[Params]:
        """The best positions, no more than a third of them with one scaling if there are others."""
        if self.size == 1:
            return list(ranking[:1])
        count = max(self.size, _FEWEST_CANDIDATES)
        return in_turns(ranking, self.workers.family, math.ceil(count / 3))[:count]

    def _validate(self, candidates: Sequence[Params], seconds: float) -> list[Validated]:
        """Empty where the folds have nothing to tell."""
        if len(candidates) == 1 and not self._needs_residuals:
            return []
        validated = self.on_folds.validated(candidates, seconds)
        self._cut_short |= not all(position.whole for position in validated)
        return validated

    def _pick(self, candidates: Sequence[Validated]) -> list[Validated]:
        """One for each final network."""
        if len(candidates) < 2:
            return list(candidates) * self.size
        places = pick(self.workers.problem, self.workers.family, candidates, self.size)
        return [candidates[i] for i in places]


def with_interval(problem: Problem, held_out: np.ndarray) -> Quantity:
    """The problem's quantity, with the interval that these out-of-fold outputs call for."""
    assert isinstance(problem.task, Quantity)
    fitness = Fitness(problem, problem.task.default_scoring)
    units = problem.plan.evidence()[problem.held_out]
    return problem.task.with_interval(fitness.y, held_out, fitness.weights, units)
