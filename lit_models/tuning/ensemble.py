"""The final model: the best positions, retrained on all the rows."""

import math
import time
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from lit_models.data.scaling import Scaler
from lit_models.model import Network
from lit_models.tasks import Quantity, Task
from lit_models.tuning.calibration import calibrated
from lit_models.tuning.fitness import Fitness
from lit_models.tuning.problem import Fit, Params, Problem
from lit_models.tuning.unlabelled import SHARE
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


class _Validated(NamedTuple):
    """A position, trained on every fold."""

    params: Params
    outcomes: Sequence[Outcome]

    @property
    def predictions(self) -> np.ndarray:
        return np.concatenate([outcome.predictions for outcome in self.outcomes])


@dataclass
class FinalTraining:
    """Trains up to `size` networks. `ranking` lists positions, best first."""

    workers: Workers
    size: int
    chosen: Collection[str] = ()  # the ranges that the user gave, which no network may leave
    calibrate: bool = False  # whether the networks give classes' logits that need it
    _cut_short: bool = field(init=False, default=False)  # whether the clock has cut any training

    def estimate(self, ranking: Sequence[Params], seconds: float = math.inf) -> float:
        """The seconds that `train` would take if it were given `seconds`."""
        candidates = self._candidates(ranking)
        finals = [Fit(params, None) for params in (candidates * self.size)[: self.size]]
        needed = self.workers.estimate(self._validation_fits(candidates) + finals)
        return needed if needed <= _HURRY * seconds else self.workers.estimate(finals)

    def train(self, ranking: Sequence[Params], seconds: float) -> Ensemble:
        """In a hurry, the networks are fewer, and no folds calibrate them."""
        deadline, task = time.monotonic() + seconds, self.workers.problem.task
        hurried = self.estimate(ranking) > _HURRY * seconds or seconds < 1
        candidates = list(ranking[:1]) if hurried else self._candidates(ranking)
        validated = []
        if isinstance(task, Quantity) or not hurried:
            validated = self._pick(self._validate(candidates, seconds / 2))
        picks = [pick.params for pick in validated] or candidates * self.size
        if isinstance(task, Quantity):
            task = self._with_interval(validated, ranking[1:], deadline)
        if hurried:
            each = self.workers.estimate([Fit(ranking[0], None)]) or math.inf
            lanes, left = self.workers.count, deadline - time.monotonic()
            picks = list(ranking[: min(self.size, max(1, int(left / each / lanes)) * lanes)])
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
        if self._needs_folds:
            distinct = [params for i, params in enumerate(sound) if params not in sound[:i]]
            once = self._validate(distinct, deadline - time.monotonic())
            validated = [once[distinct.index(params)] for params in sound]
            networks = self._calibrated(networks, sound, validated)
            if isinstance(task, Quantity):
                task = self._with_interval(validated, distinct, deadline)
        return Ensemble(networks, sound, task, self._cut_short)

    @property
    def _needs_folds(self) -> bool:
        """Even if there is nothing to choose: for the calibration, or a quantity's residuals."""
        return self.calibrate or isinstance(self.workers.problem.task, Quantity)

    def _networks(
        self, positions: Sequence[Params], seconds: float
    ) -> tuple[list[Network], list[Params]]:
        """Those that did not diverge on all the rows, and their positions."""
        fits = [Fit(params, None, repeat=i) for i, params in enumerate(positions)]
        outcomes = self._run(fits, seconds, keep=True)
        sound = [(o.network, p) for o, p in zip(outcomes, positions, strict=True) if o.network]
        return [network for network, _ in sound], [params for _, params in sound]

    def _run(self, fits: Sequence[Fit], seconds: float, keep: bool) -> list[Outcome]:
        outcomes = self.workers.run(fits, keep=keep, seconds=seconds)
        self._cut_short |= not all(outcome.whole for outcome in outcomes)
        # One scaler for each fold and scaling, so that predicting scales the rows once.
        scalers: dict[tuple[int | None, str], Scaler] = {}
        for i, (fit, outcome) in enumerate(zip(fits, outcomes, strict=True)):
            if network := outcome.network:
                key = fit.fold, self.workers.family.scaling(fit.params)
                scaler = scalers.setdefault(key, network.scaler)
                outcomes[i] = outcome._replace(network=replace(network, scaler=scaler))
        return outcomes

    def _calibrated(
        self, networks: list[Network], positions: Sequence[Params], picks: Sequence[_Validated]
    ) -> list[Network]:
        if not self.calibrate:
            return networks
        sound = [pick.outcomes for pick in picks if np.isfinite(pick.predictions).all()]
        by_fold = [[o.network for o in fold if o.network] for fold in zip(*sound, strict=True)]
        share = float(np.mean([params.get(SHARE, 0.0) for params in positions]))
        return calibrated(self.workers.problem, networks, by_fold, share)

    def _with_interval(
        self, picks: Sequence[_Validated], others: Sequence[Params], deadline: float
    ) -> Quantity:
        """From the picks' residuals or, if they diverge on a fold, those of one of `others`."""
        runners_up = list(others[:_RUNNERS_UP])
        while not all(np.isfinite(pick.predictions).all() for pick in picks):
            if not runners_up:
                raise ValueError(_DIVERGED)
            picks = self._validate([runners_up.pop(0)], (deadline - time.monotonic()) / 2)
        held_out = np.array([pick.predictions for pick in picks], np.float64).mean(axis=0)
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
        if len(candidates) == 1 and not self._needs_folds:
            return []
        # Fresh initial weights: a position that won by luck does not win twice.
        folds = range(len(self.workers.problem.folds))
        return [Fit(p, fold, repeat=1 + i) for i, p in enumerate(candidates) for fold in folds]

    def _validate(self, candidates: Sequence[Params], seconds: float) -> list[_Validated]:
        """Empty where the folds have nothing to tell."""
        fits, folds = self._validation_fits(candidates), len(self.workers.problem.folds)
        if not fits:
            return []
        outcomes = self._run(fits, seconds, keep=self.calibrate)
        return [
            _Validated(params, outcomes[i * folds : (i + 1) * folds])
            for i, params in enumerate(candidates)
        ]

    def _pick(self, candidates: Sequence[_Validated]) -> list[_Validated]:
        """One for each final network."""
        if len(candidates) < 2:
            return list(candidates) * self.size
        problem, predictions = self.workers.problem, [c.predictions for c in candidates]
        handicaps = np.array([problem.handicap(candidate.params) for candidate in candidates])
        loss = Fitness(problem, problem.task.default_scoring)
        picks = greedy(predictions, loss, self.size, handicaps)
        return [candidates[i] for i in picks]


def with_interval(problem: Problem, held_out: np.ndarray) -> Quantity:
    """The problem's quantity, with the interval that these out-of-fold outputs call for."""
    assert isinstance(problem.task, Quantity)
    fitness = Fitness(problem, problem.task.default_scoring)
    units = problem.plan.evidence()[problem.held_out]
    return problem.task.with_interval(fitness.y, held_out, fitness.weights, units)


def greedy(
    predictions: Sequence[np.ndarray], loss: Fitness, size: int, handicaps: np.ndarray | float = 0.0
) -> list[int]:
    """Add, `size` times, the candidate that improves the mean prediction most (Caruana 2004).

    The mean of the picks' `handicaps` is part of the loss.
    """
    picks: list[int] = []
    total = np.zeros(predictions[0].shape)
    for count in range(1, size + 1):
        losses = np.array([loss([(total + candidate) / count]) for candidate in predictions])
        losses += handicaps / count
        picks.append(int(np.argmin(np.nan_to_num(losses, nan=np.inf))))
        total += predictions[picks[-1]]
    return picks
