"""The search: a generation of trials at a time, each generation trained as packs."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from optuna.trial import FrozenTrial, TrialState

from lit_models.tuning.ensemble import FinalTraining
from lit_models.tuning.fitness import Fitness, accuracy_step, tie_handicap
from lit_models.tuning.grids import tries_every_point
from lit_models.tuning.problem import (
    LENGTH,
    Fit,
    Params,
    PositionKey,
    Space,
    distinct,
    position_key,
)
from lit_models.tuning.study import Result, SharedStudy
from lit_models.tuning.unlabelled import SHARE
from lit_models.tuning.workers import Workers

# With early dropping, a generation gets this share of its training, and its better half the whole.
SCREENING_EFFORT, PROMOTED_SHARE = 0.2, 0.5
# In a smaller table, screening favours the networks that would go on to overfit.
DROPPING_ROWS = 10_000
_GENERATIONS_OF_STARTS = 1.5  # at most, so that a small swarm soon moves by itself
# Without a number of trials, a search ends after so many that only repeat. They train nothing.
_IDLE_GENERATIONS = 20
_FIRST_PACE = 1e-3  # seconds for a trial until one has been timed: any time is worth a first try
_POLL_SECONDS = 0.5  # while other workers hold the last trials
_GENERATION, _FITS, _FITNESS, _TIE_BREAK = "generation", "n_fits", "fitness", "tie_break"
_HANDICAP = "pso_handicap"  # the swarm adds it to a trial's loss
_RESULT_NOTES = _FITS, _FITNESS, _TIE_BREAK, _HANDICAP


class _Score(NamedTuple):
    fitness: float  # NaN if a network diverged
    whole: bool  # False if the clock cut any fold's training short
    tie_break: float | None


@dataclass
class Search:
    """A trial that the clock cut short gets no result. It waits until there is time for it."""

    final_training: FinalTraining  # which draws on the trials' networks
    study: SharedStudy
    fitness: Fitness
    space: Space
    starts: Sequence[Params]
    size: int  # of a generation
    drop_early: bool = False
    cost_penalty: float = 0.0
    steer_ties: bool = False  # whether the swarm is told which of two equal accuracies to prefer
    _hurried: list[Params] = field(init=False, default_factory=list)

    @property
    def workers(self) -> Workers:
        return self.final_training.workers

    def run(
        self,
        n_trials: float,
        seconds_left: Callable[[], float],
        show: Callable[[Sequence[FrozenTrial]], None],
    ) -> None:
        """Go on until the study has `n_trials` trials, or the time or the positions run out."""
        starts = self.starts[: int(_GENERATIONS_OF_STARTS * self.size)]
        pace = _FIRST_PACE  # seconds for one trial of the last generation
        earlier = len(self.study.trials)  # perhaps of a sampler that was told other values
        while True:
            left = max(seconds_left(), 0.0)
            size = int(min(self.size, left / pace))
            if left < math.inf and self._is_stalled():
                size = min(size, self.workers.count)
            if n_trials == math.inf and self._only_repeats(earlier):
                size = 0
            began = time.monotonic()
            trials = self.study.ask(self.space, size, n_trials, starts)
            show(self.study.trials)
            if trials is None or not size:
                return
            if not trials:
                time.sleep(_POLL_SECONDS)
                continue
            self.study.tell(self._evaluate(trials, left))
            if self.final_training.needs_folds:
                candidates = self.final_training.candidates(self.ranking())
                self.final_training.on_folds.keep_only(candidates)
            pace = (time.monotonic() - began) / len(trials) or _FIRST_PACE  # a coarse clock

    def ranking(self) -> list[Params]:
        """The positions of whole trials, best first. Hurried ones follow, for want of better."""
        trials = self.study.trials
        finished = {position_key(trial.params) for trial in trials if trial.state.is_finished()}
        fallbacks = [params for params in self._hurried if position_key(params) not in finished]
        return ranked(trials, self.fitness) + distinct(fallbacks)

    def _only_repeats(self, first: int) -> bool:
        """Whether the sampler has long had no new position. A grid says itself when it is done."""
        count = _IDLE_GENERATIONS * self.size
        repeats = [trial.user_attrs.get(_FITS) == 0 for trial in self.study.trials[first:][-count:]]
        return sum(repeats) == count and not tries_every_point(self.study.sampler)

    def _is_stalled(self) -> bool:
        """Whether trials were begun, but none was finished. Fewer at once may fit the time."""
        states = [trial.state for trial in self.study.trials]
        return bool(states) and not any(state.is_finished() for state in states)

    def _evaluate(self, trials: Sequence[FrozenTrial], seconds: float) -> list[Result | None]:
        known: dict[PositionKey, Result | None] = {
            position_key(trial.params): Result(trial.state, trial.value, trial.user_attrs)
            for trial in self.study.trials
            if trial.state.is_finished()
        }
        new = {key: t.params for t in trials if (key := position_key(t.params)) not in known}
        known |= zip(new, self._train(list(new.values()), seconds), strict=True)
        results: list[Result | None] = []
        for trial in trials:
            key = position_key(trial.params)
            result = known[key]
            if result is not None:
                notes = {k: v for k, v in result.notes.items() if k in _RESULT_NOTES}
                notes[_GENERATION] = trial.number // self.size
                if new.pop(key, None) is None:  # a position is never trained twice
                    notes[_FITS] = 0
                result = result._replace(notes=notes)
            results.append(result)
        return results

    def _train(self, positions: list[Params], seconds: float) -> list[Result | None]:
        folds = len(self.workers.problem.folds)
        deadline = time.monotonic() + seconds
        screened: list[_Score] = []
        promoted = list(range(len(positions)))
        if self.drop_early and len(positions) > 1:
            screening_share = SCREENING_EFFORT / (SCREENING_EFFORT + PROMOTED_SHARE)
            screened = self._score(positions, SCREENING_EFFORT, seconds * screening_share)
            promoted = _promoted(positions, self._best_first(positions, screened))

        finalists = [positions[i] for i in promoted]
        scores = self._score(finalists, 1.0, deadline - time.monotonic())
        for i in self._best_first(finalists, scores):
            if not scores[i].whole and not math.isnan(scores[i].fitness):
                self._hurried.append(finalists[i])

        results: list[Result | None] = [None for _ in positions]
        # A position is dropped only in favour of others that were compared fairly and finished.
        if all(score.whole for score in screened + scores):
            for i, score in enumerate(screened):
                state = TrialState.FAIL if math.isnan(score.fitness) else TrialState.PRUNED
                results[i] = Result(state, None, {_FITS: folds})
        n_fits = 2 * folds if screened else folds
        for i, score in zip(promoted, scores, strict=True):
            if score.whole:
                results[i] = self._result(score, positions[i], n_fits)
        return results

    def _score(self, positions: Sequence[Params], effort: float, seconds: float) -> list[_Score]:
        on_folds = self.final_training.on_folds
        keep = effort == 1 and self.final_training.needs_folds
        fits = on_folds.fits(positions, effort)
        outcomes = self.workers.run(fits, keep=keep, seconds=seconds, tick=self.study.heartbeat)
        scores = []
        for position in on_folds.by_position(positions, outcomes):
            predictions = [position.predictions]
            fitness, tie_break = self.fitness(predictions), self.fitness.tie_break(predictions)
            scores.append(_Score(fitness, position.whole, tie_break))
            if keep:
                on_folds.add(position)
        return scores

    def _best_first(self, positions: Sequence[Params], scores: Sequence[_Score]) -> list[int]:
        losses = [
            self.fitness.sign * self._penalised(score.fitness, params)
            for score, params in zip(scores, positions, strict=True)
        ]
        return np.argsort(losses, kind="stable").tolist()  # NaN goes last

    def _result(self, score: _Score, params: Params, n_fits: int) -> Result:
        fitness = score.fitness
        notes: dict[str, float] = {_FITS: n_fits}
        if math.isnan(fitness):
            return Result(TrialState.FAIL, None, notes)
        if self.cost_penalty or SHARE in params:
            notes[_FITNESS] = fitness
        if score.tie_break is not None:
            notes[_TIE_BREAK] = score.tie_break
            if self.steer_ties:
                step = accuracy_step(self.workers.problem)
                weight = self._size(params) * self.workers.family.tie_weight(params)
                notes[_HANDICAP] = tie_handicap(step, score.tie_break, weight)
        return Result(TrialState.COMPLETE, self._penalised(fitness, params), notes)

    def _penalised(self, value: float, params: Params) -> float:
        """`cost_penalty` is the fitness that a doubling of the training's operations must earn."""
        value += self.fitness.sign * self.workers.problem.handicap(params)
        if not self.cost_penalty:
            return value
        return value + self.fitness.sign * self.cost_penalty * math.log2(self._size(params))

    def _size(self, params: Params) -> float:
        """The training's operations, as a multiple of those of the family's start."""
        problem, family = self.workers.problem, self.workers.family
        own = family.operations(problem, Fit(params, 0))
        usual = family.operations(problem, Fit(family.start(problem), 0))
        return own / usual


def _promoted(positions: Sequence[Params], best_first: Sequence[int]) -> list[int]:
    """The better half of the positions of each length, to within a factor of two.

    A screening favours long trainings, since it ends before they overfit.
    """
    by_length = defaultdict(list)
    for i in best_first:
        by_length[round(math.log2(positions[i].get(LENGTH, 1.0)))].append(i)
    halves = [rivals[: math.ceil(PROMOTED_SHARE * len(rivals))] for rivals in by_length.values()]
    return sorted(i for half in halves for i in half)


def ranked(trials: Sequence[FrozenTrial], fitness: Fitness) -> list[Params]:
    """The distinct positions that were scored, best first.

    Of equals, the lowest tie-break comes first, then those that have none, then the earliest.
    """
    scored = [trial for trial in trials if trial.state == TrialState.COMPLETE]
    scored.sort(key=lambda trial: trial.user_attrs.get(_TIE_BREAK, math.inf))
    scored.sort(key=lambda trial: fitness.sign * (trial.value or 0.0))
    return distinct([trial.params for trial in scored])


def trained_batches(trials: Sequence[FrozenTrial]) -> list[list[Params]]:
    """The positions that were trained together."""
    batches = defaultdict(list)
    for trial in trials:
        # After a screening, the positions that went on have more fits than the others.
        if n_fits := trial.user_attrs.get(_FITS):
            batches[trial.user_attrs.get(_GENERATION), n_fits].append(trial.params)
    return list(batches.values())


def count_fits(trials: Sequence[FrozenTrial]) -> int:
    """The networks that were really trained for `trials`."""
    return sum(trial.user_attrs.get(_FITS, 0) for trial in trials)


def history(trials: Sequence[FrozenTrial]) -> list[tuple[int, float | None, int]]:
    """Each finished trial's number, value and generation."""
    finished = [trial for trial in trials if _GENERATION in trial.user_attrs]
    return [(trial.number, trial.value, trial.user_attrs[_GENERATION]) for trial in finished]
