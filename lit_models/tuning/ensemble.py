"""The final model: the best positions, retrained on all the rows."""

import math
import time
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lit_models.model import Network
from lit_models.tuning.fitness import Fitness
from lit_models.tuning.problem import Fit, Params
from lit_models.tuning.workers import Workers

_HURRY = 1.25  # with more work than this for the time, the candidates are not compared


@dataclass
class FinalTraining:
    """Trains up to `size` networks. `ranking` lists positions, best first."""

    workers: Workers
    size: int
    chosen: Collection[str] = ()  # the ranges that the user gave, which no network may leave

    def estimate(self, ranking: Sequence[Params], seconds: float = math.inf) -> float:
        """The seconds that `train` would take if it were given `seconds`."""
        candidates = self._candidates(ranking)
        finals = [Fit(params, None) for params in (candidates * self.size)[: self.size]]
        needed = self.workers.estimate(self._auditions(candidates) + finals)
        return needed if needed <= _HURRY * seconds else self.workers.estimate(finals)

    def train(
        self, ranking: Sequence[Params], seconds: float
    ) -> tuple[list[Network], list[Params]]:
        """The networks, and the position of each. In a hurry, they are fewer."""
        deadline, needed = time.monotonic() + seconds, self.estimate(ranking)
        if needed > _HURRY * seconds or seconds < 1:
            each = self.workers.estimate([Fit(ranking[0], None)]) or math.inf
            lanes = self.workers.count
            picks = list(ranking[: min(self.size, max(1, int(seconds / each / lanes)) * lanes)])
        else:
            picks = self._pick(self._candidates(ranking), seconds / 2)
        if len(picks) > 1:
            picks = [self._eased(params) for params in picks]
        # Should all of them diverge on the full table, the runners-up get their turn.
        for positions in (picks, *([params] for params in ranking[1:4])):
            fits = [Fit(params, None, repeat=i) for i, params in enumerate(positions)]
            outcomes = self.workers.run(fits, keep=True, seconds=deadline - time.monotonic())
            if sound := [
                (o.network, p) for o, p in zip(outcomes, positions, strict=True) if o.network
            ]:
                # One scaler for each scaling, so that predicting scales the rows once.
                scaling = self.workers.family.scaling
                scalers = {scaling(params): network.scaler for network, params in sound}
                networks = [replace(n, scaler=scalers[scaling(params)]) for n, params in sound]
                return networks, [params for _, params in sound]
        raise ValueError("Every network diverged. Lower the range of the learning rate.")

    def _eased(self, params: Params) -> Params:
        eased = self.workers.family.less_regularised(self.workers.problem, params)
        return params | {name: value for name, value in eased.items() if name not in self.chosen}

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

    def _auditions(self, candidates: Sequence[Params]) -> list[Fit]:
        # Fresh initial weights: a position that won by luck does not win twice.
        folds = range(len(self.workers.problem.folds)) if len(candidates) > 1 else []
        return [Fit(p, fold, repeat=1 + i) for i, p in enumerate(candidates) for fold in folds]

    def _pick(self, candidates: Sequence[Params], seconds: float) -> list[Params]:
        if len(candidates) == 1:
            return list(candidates) * self.size
        outcomes = self.workers.run(self._auditions(candidates), seconds=seconds)
        held = np.concatenate([outcome.predictions for outcome in outcomes])
        predictions = np.split(held, len(candidates))
        brier = Fitness(self.workers.problem, "brier")
        return [candidates[i] for i in greedy(predictions, brier, self.size)]


def greedy(predictions: Sequence[np.ndarray], loss: Fitness, size: int) -> list[int]:
    """Add, `size` times, the candidate that improves the mean prediction most (Caruana 2004)."""
    picks: list[int] = []
    total = np.zeros(predictions[0].shape)
    for count in range(1, size + 1):
        losses = [loss([(total + candidate) / count]) for candidate in predictions]
        picks.append(int(np.argmin(np.nan_to_num(losses, nan=np.inf))))
        total += predictions[picks[-1]]
    return picks
