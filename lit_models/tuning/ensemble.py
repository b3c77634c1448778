"""The final model: the best positions, retrained on all the rows."""

import math
import time
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from lit_models.model import Network
from lit_models.tasks import Quantity, Task
from lit_models.tuning.fitness import Fitness
from lit_models.tuning.problem import Fit, Params, Problem
from lit_models.tuning.work import Outcome
from lit_models.tuning.workers import Workers

_HURRY = 1.25  # with more work than this for the time, the candidates are not compared
_DIVERGED = "Every network diverged. Lower the range of the learning rate."
_RUNNERS_UP = 3  # that are tried if all the picks diverge on the full table


class Ensemble(NamedTuple):
    networks: list[Network]
    positions: list[Params]  # of each network
    task: Task  # a quantity now has its interval
    hurried: bool  # whether more time would have given other networks


@dataclass
class FinalTraining:
    """Trains up to `size` networks. `ranking` lists positions, best first."""

    workers: Workers
    size: int
    chosen: Collection[str] = ()  # the ranges that the user gave, which no network may leave
    _cut_short: bool = field(init=False, default=False)  # whether the clock has cut any training

    def estimate(self, ranking: Sequence[Params], seconds: float = math.inf) -> float:
        """The seconds that `train` would take if it were given `seconds`."""
        candidates = self._candidates(ranking)
        finals = [Fit(params, None) for params in (candidates * self.size)[: self.size]]
        needed = self.workers.estimate(self._validation_fits(candidates) + finals)
        return needed if needed <= _HURRY * seconds else self.workers.estimate(finals)

    def train(self, ranking: Sequence[Params], seconds: float) -> Ensemble:
        """In a hurry, the networks are fewer."""
        deadline, task = time.monotonic() + seconds, self.workers.problem.task
        hurried = self.estimate(ranking) > _HURRY * seconds or seconds < 1
        candidates = list(ranking[:1]) if hurried else self._candidates(ranking)
        picks, held_out = self._pick(candidates, seconds / 2)
        if isinstance(task, Quantity):
            task = self._with_interval(held_out, ranking, deadline)
        if hurried:
            each = self.workers.estimate([Fit(ranking[0], None)]) or math.inf
            lanes, left = self.workers.count, deadline - time.monotonic()
            picks = list(ranking[: min(self.size, max(1, int(left / each / lanes)) * lanes)])
        if len(picks) > 1:
            picks = [self._less_regularised(params) for params in picks]
        for positions in (picks, *([params] for params in ranking[1 : 1 + _RUNNERS_UP])):
            networks, sound = self._networks(positions, deadline - time.monotonic())
            if networks:
                # A single network is the same however it is picked.
                hurried = self._cut_short or (hurried and self.size > 1)
                return Ensemble(networks, sound, task, hurried)
        raise ValueError(_DIVERGED)

    def retrain(self, positions: Sequence[Params]) -> Ensemble:
        """One network at each of `positions`, which were chosen on other rows."""
        task = self.workers.problem.task
        networks, sound = self._networks(positions, math.inf)
        if not networks:
            raise ValueError(_DIVERGED)
        if isinstance(task, Quantity):
            task = self._with_interval(self._pick(sound, math.inf)[1], sound, math.inf)
        return Ensemble(networks, sound, task, hurried=False)

    def _networks(
        self, positions: Sequence[Params], seconds: float
    ) -> tuple[list[Network], list[Params]]:
        """Those that did not diverge on all the rows, and their positions."""
        fits = [Fit(params, None, repeat=i) for i, params in enumerate(positions)]
        outcomes = self._run(fits, seconds, keep=True)
        sound = [(o.network, p) for o, p in zip(outcomes, positions, strict=True) if o.network]
        # One scaler for each scaling, so that predicting scales the rows once.
        scaling = self.workers.family.scaling
        scalers = {scaling(params): network.scaler for network, params in sound}
        networks = [replace(network, scaler=scalers[scaling(params)]) for network, params in sound]
        return networks, [params for _, params in sound]

    def _run(self, fits: Sequence[Fit], seconds: float, keep: bool = False) -> list[Outcome]:
        outcomes = self.workers.run(fits, keep=keep, seconds=seconds)
        self._cut_short |= not all(outcome.whole for outcome in outcomes)
        return outcomes

    def _with_interval(
        self, held_out: np.ndarray, ranking: Sequence[Params], deadline: float
    ) -> Quantity:
        runners_up = list(ranking[1 : 1 + _RUNNERS_UP])
        while not np.isfinite(held_out).all():
            if not runners_up:
                raise ValueError(_DIVERGED)
            _, held_out = self._pick([runners_up.pop(0)], (deadline - time.monotonic()) / 2)
        return with_interval(self.workers.problem, held_out)

    def _less_regularised(self, params: Params) -> Params:
        changes = self.workers.family.less_regularised(self.workers.problem, params)
        return params | {name: value for name, value in changes.items() if name not in self.chosen}

    def _candidates(self, ranking: Sequence[Params]) -> list[Params]:
        """The best positions, no more than a third of them with one scaling if there are others."""
        if self.size <= 2:  # choosing would cost as much as the networks
            return list(ranking[:1])
        scaling = self.workers.family.scaling
        seen: Counter[str] = Counter()
        rounds = []
        for params in ranking:
            rounds.append(seen[scaling(params)] // math.ceil(self.size / 3))
            seen[scaling(params)] += 1
        return [ranking[i] for i in np.argsort(rounds, kind="stable")[: self.size]]

    def _validation_fits(self, candidates: Sequence[Params]) -> list[Fit]:
        """Those that choose among the candidates, and give a quantity's residuals."""
        problem = self.workers.problem
        if len(candidates) == 1 and not isinstance(problem.task, Quantity):
            return []
        # Fresh initial weights: a position that won by luck does not win twice.
        folds = range(len(problem.folds))
        return [Fit(p, fold, repeat=1 + i) for i, p in enumerate(candidates) for fold in folds]

    def _pick(
        self, candidates: Sequence[Params], seconds: float
    ) -> tuple[list[Params], np.ndarray]:
        """The final networks' positions, and their mean prediction for the held-out rows."""
        problem, fits = self.workers.problem, self._validation_fits(candidates)
        if not fits:
            return list(candidates) * self.size, np.empty(0)
        outcomes = self._run(fits, seconds)
        held_out = np.concatenate([outcome.predictions for outcome in outcomes])
        predictions = np.split(held_out, len(candidates))
        picks = greedy(predictions, Fitness(problem, problem.task.default_scoring), self.size)
        mean = np.array(predictions, np.float64)[picks].mean(axis=0)
        return [candidates[i] for i in picks], mean


def with_interval(problem: Problem, held_out: np.ndarray) -> Quantity:
    """The problem's quantity, with the interval that these out-of-fold outputs call for."""
    assert isinstance(problem.task, Quantity)
    fitness = Fitness(problem, problem.task.default_scoring)
    units = problem.plan.evidence()[problem.held_out]
    return problem.task.with_interval(fitness.y, held_out, fitness.weights, units)


def greedy(predictions: Sequence[np.ndarray], loss: Fitness, size: int) -> list[int]:
    """Add, `size` times, the candidate that improves the mean prediction most (Caruana 2004)."""
    picks: list[int] = []
    total = np.zeros(predictions[0].shape)
    for count in range(1, size + 1):
        losses = [loss([(total + candidate) / count]) for candidate in predictions]
        picks.append(int(np.argmin(np.nan_to_num(losses, nan=np.inf))))
        total += predictions[picks[-1]]
    return picks
