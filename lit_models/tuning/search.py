"""The search: a generation of trials at a time, each generation trained as packs."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from optuna.trial import FrozenTrial, TrialState

from lit_models.tuning.fitness import Fitness
from lit_models.tuning.ledger import Ledger, Result
from lit_models.tuning.problem import Fit, Params, Space
from lit_models.tuning.workers import Workers

# With early dropping, a generation gets this share of its training, and its better half the whole.
SCREENING_EFFORT, PROMOTED_SHARE = 0.2, 0.5
# In a smaller table, a glance favours the networks that would go on to overfit.
DROPPING_ROWS = 10_000
_GENERATION, _FITS, _FITNESS = "generation", "n_fits", "fitness"


@dataclass
class Search:
    workers: Workers
    ledger: Ledger
    fitness: Fitness
    space: Space
    starts: Sequence[Params]
    size: int  # of a generation
    drop_early: bool = False
    cost_penalty: float = 0.0

    def run(
        self,
        n_trials: float,
        seconds_left: Callable[[], float],
        show: Callable[[Sequence[FrozenTrial]], None],
    ) -> None:
        """Go on until the study has `n_trials` trials, or the time for searching is gone."""
        pace = 1e-3  # seconds for one trial of the last generation
        while True:
            left = max(seconds_left(), 0.0)
            size = int(min(self.size, left / pace))
            began = time.monotonic()
            trials = self.ledger.ask(self.space, size, n_trials, self.starts)
            show(self.ledger.trials)
            if trials is None or not size:
                return
            if not trials:  # other workers hold the last ones
                time.sleep(0.5)
                continue
            self.ledger.tell(self._evaluate(trials, left))
            pace = (time.monotonic() - began) / len(trials)

    def _evaluate(self, trials: Sequence[FrozenTrial], seconds: float) -> list[Result]:
        known = {
            _key(trial.params): Result(trial.state, trial.value, trial.user_attrs)
            for trial in self.ledger.trials
            if trial.state.is_finished()
        }
        new = {key: t.params for t in trials if (key := _key(t.params)) not in known}
        known |= zip(new, self._train(list(new.values()), seconds), strict=True)
        results = []
        for trial in trials:
            key = _key(trial.params)
            state, value, notes = known[key]
            notes = {name: note for name, note in notes.items() if name in (_FITS, _FITNESS)}
            if new.pop(key, None) is None:  # a position is never trained twice
                notes[_FITS] = 0
            results.append(Result(state, value, notes | {_GENERATION: trial.number // self.size}))
        return results

    def _train(self, positions: list[Params], seconds: float) -> list[Result]:
        folds = len(self.workers.problem.folds)
        kept, glanced = list(range(len(positions))), 0
        results: dict[int, Result] = {}
        deadline = time.monotonic() + seconds
        if self.drop_early and len(positions) > 1:
            values = self._score(
                positions,
                SCREENING_EFFORT,
                seconds * SCREENING_EFFORT / (SCREENING_EFFORT + PROMOTED_SHARE),
            )
            losses = [
                self.fitness.sign * self._penalised(*v) for v in zip(values, positions, strict=True)
            ]
            order = np.argsort(losses, kind="stable")  # NaN goes last
            kept, glanced = sorted(order[: math.ceil(PROMOTED_SHARE * len(order))]), folds
            for i, value in enumerate(values):
                state = TrialState.FAIL if math.isnan(value) else TrialState.PRUNED
                results[i] = Result(state, None, {_FITS: folds})
        values = self._score([positions[i] for i in kept], 1.0, deadline - time.monotonic())
        for i, value in zip(kept, values, strict=True):
            notes: dict[str, float] = {_FITS: glanced + folds}
            if math.isnan(value):
                results[i] = Result(TrialState.FAIL, None, notes)
            else:
                notes |= {_FITNESS: value} if self.cost_penalty else {}
                results[i] = Result(
                    TrialState.COMPLETE, self._penalised(value, positions[i]), notes
                )
        return [results[i] for i in range(len(positions))]

    def _score(self, positions: Sequence[Params], effort: float, seconds: float) -> list[float]:
        folds = len(self.workers.problem.folds)
        fits = [Fit(params, fold, effort) for params in positions for fold in range(folds)]
        outcomes = self.workers.run(fits, seconds=seconds, tick=self.ledger.beat)
        held = [outcome.predictions for outcome in outcomes]
        return [self.fitness(held[i : i + folds]) for i in range(0, len(fits), folds)]

    def _penalised(self, value: float, params: Params) -> float:
        """`cost_penalty` is the fitness that a doubling of the training's operations must earn."""
        if not self.cost_penalty:
            return value
        problem, family = self.workers.problem, self.workers.family
        own, usual = (
            family.operations(problem, Fit(p, 0)) for p in (params, family.start(problem))
        )
        return value + self.fitness.sign * self.cost_penalty * math.log2(own / usual)


def ranked(trials: Sequence[FrozenTrial], fitness: Fitness) -> list[Params]:
    """The distinct positions that were scored, best first; of equals, the earliest first."""
    scored = [trial for trial in trials if trial.state == TrialState.COMPLETE]
    scored.sort(key=lambda trial: fitness.sign * (trial.value or 0.0))
    return list({_key(trial.params): trial.params for trial in scored}.values())


def count_fits(trials: Sequence[FrozenTrial]) -> int:
    """The networks that were really trained for `trials`."""
    return sum(trial.user_attrs.get(_FITS, 0) for trial in trials)


def history(trials: Sequence[FrozenTrial]) -> list[tuple[int, float | None, int]]:
    """Each finished trial's number, value and generation."""
    finished = [trial for trial in trials if _GENERATION in trial.user_attrs]
    return [(trial.number, trial.value, trial.user_attrs[_GENERATION]) for trial in finished]


def _key(params: Params) -> tuple[tuple[str, object], ...]:
    return tuple(sorted(params.items()))
