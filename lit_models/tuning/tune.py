"""The one path from a problem to a tuned model: the search, then the final training."""

import math
import os
import sys
import time
from collections.abc import Collection, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

import optuna
from optuna.distributions import distribution_to_json, json_to_distribution
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial, TrialState
from tqdm import tqdm

from lit_models.tuning import spaces
from lit_models.tuning.ensemble import Ensemble, FinalTraining
from lit_models.tuning.fitness import Fitness
from lit_models.tuning.fold_networks import FoldNetworks
from lit_models.tuning.grids import dictated_values
from lit_models.tuning.problem import Family, Params, Problem, Space
from lit_models.tuning.samplers import copy_sampler
from lit_models.tuning.search import Search, count_fits, trained_batches
from lit_models.tuning.study import SharedStudy
from lit_models.tuning.unlabelled import SHARE
from lit_models.tuning.workers import Workers, start_workers
from psosampler import PSOSampler

COARSE_PARTICLES = 15
_COARSE_SHARE = 0.3  # of a timeout
_FINAL_SHARE = 0.5  # of a timeout: the most that is set aside for the final networks
# Their estimate is often a fifth too low, and the search's last generation overruns a little. Spare
# time costs a few late trials, which gain far less than a hurried final training loses.
_FINAL_MARGIN, _SPARE_SECONDS = 1.4, 0.5
_CLASSIC_ITERATIONS = 20  # over which inertia falls, when only a timeout ends the search
_RESCUE_SECONDS = 3.0  # for training the best position so far, after Ctrl-C


@dataclass(kw_only=True)
class Tuning:
    """`run` fills in the results. After Ctrl-C they hold the best model so far, if there is one."""

    problem: Problem
    family: Family
    space: Space
    chosen: Collection[str]  # the ranges that the user gave
    fitness: Fitness
    n_trials: float  # infinite: until the deadline
    n_particles: int
    sampler: str | BaseSampler
    warm: bool  # whether the family's own start is tried first
    drop_early: bool
    cost_penalty: float
    steer_ties: bool = False  # whether the guided swarm tells equal accuracies apart
    coarse_trials: int
    coarse_pca: int | None
    ensemble: int
    calibrate: bool  # whether the final networks' probabilities are calibrated on the folds
    deadline: float  # by `time.monotonic`
    storage: str | os.PathLike[str] | None
    study_name: str
    devices: Sequence[str]
    n_jobs: int | None
    dask: str | None
    verbose: bool

    study: optuna.Study = field(init=False)
    ranking: list[Params] = field(init=False, default_factory=list)
    result: Ensemble | None = field(init=False, default=None)
    n_fits: int = field(init=False, default=0)
    search_seconds: float = field(init=False, default=0.0)

    def run(self) -> None:
        self._began = time.monotonic()
        start = spaces.inside(self.family.start(self.problem), self.space)
        dictated = dictated_values(self.sampler)
        start |= {name: values[0] for name, values in dictated.items()}
        try:
            space, starts = self.space, []
            if self.warm and not dictated:  # or ours would be added to the user's positions
                starts = spaces.starts(self.family, self.problem, self.space)
                if start.get(SHARE):  # a swarm seldom lands on the very end of a range
                    starts.append(spaces.inside(start | {SHARE: 0.0}, self.space))
            if self.coarse_trials:
                coarse_problem = replace(self.problem, pca=self.coarse_pca or self.problem.pca)
                with self._workers(coarse_problem) as workers:
                    no_ensemble = FinalTraining(FoldNetworks(workers), 1)
                    self._search(no_ensemble, space, starts, coarse=True)
                best_tenth = self.ranking[: max(3, len(self.ranking) // 10)]
                space = spaces.narrowed(self.space, best_tenth)
                space |= {name: d for name, d in self.space.items() if name in dictated}
                if not dictated:
                    starts = [spaces.inside(params, space) for params in self.ranking[:1]]
            with self._workers(self.problem) as workers:
                final_training = self._final_training(workers, self.ensemble)
                self._search(final_training, space, starts, coarse=False)
                self.ranking = self.ranking or [start]
                self.result = final_training.train(self.ranking, self.deadline - time.monotonic())
        except KeyboardInterrupt:
            if self.ranking:
                # New workers, because the signal may have reached the old ones too.
                with start_workers(self.problem, self.family, self.devices[:1], n_jobs=1) as one:
                    rescued = self._final_training(one, 1).train(self.ranking, _RESCUE_SECONDS)
                    self.result = rescued._replace(hurried=True)
            raise

    def _workers(self, problem: Problem) -> Any:
        return start_workers(problem, self.family, self.devices, n_jobs=self.n_jobs, dask=self.dask)

    def _search(
        self, final_training: FinalTraining, space: Space, starts: list[Params], coarse: bool
    ) -> None:
        name, total, size = self.study_name, self.n_trials, self.n_particles
        if coarse:
            name, total, size = f"{name}-coarse", self.coarse_trials, COARSE_PARTICLES
        sampler = self._sampler(total, size)
        settings = self._settings(final_training.workers.problem)
        direction = self.fitness.direction
        shared = SharedStudy(
            self.storage, name, direction, sampler, settings, self._began, self.chosen
        )
        if (kept := shared.settings["space"]) != settings["space"]:
            self.space = space = {name: json_to_distribution(d) for name, d in kept.items()}
            starts = [spaces.inside(params, space) for params in starts]
        search = Search(
            final_training,
            shared,
            self.fitness,
            space,
            starts,
            size,
            self.drop_early,
            self.cost_penalty,
        )
        if self.sampler == "guided" and self.fitness.scoring == "accuracy":
            search.steer_ties = self.steer_ties
        budget = self.deadline - time.monotonic()

        def seconds_left() -> float:
            left = self.deadline - time.monotonic()
            if left == math.inf:
                return left
            if coarse:
                return left - (1 - _COARSE_SHARE) * budget
            most = _FINAL_SHARE * budget
            estimate = final_training.estimate(search.ranking(), most)
            if not estimate:  # nothing has been timed yet
                return left - most
            return left - min(most, _FINAL_MARGIN * estimate + _SPARE_SECONDS)

        bar = tqdm(
            desc="Coarse search" if coarse else "Search",
            total=None if total == math.inf else total,
            unit="trial",
            file=sys.stderr,
            disable=not self.verbose,
        )

        def show(trials: Sequence[FrozenTrial]) -> None:
            if self.verbose and any(trial.state == TrialState.COMPLETE for trial in trials):
                best = f"best {self.fitness.scoring} {shared.study.best_value:.4f}"
                bar.set_postfix_str(best, refresh=False)
                bar.update(sum(trial.state.is_finished() for trial in trials) - bar.n)

        try:
            with bar, closing(shared):
                search.run(total, seconds_left, show)
        finally:
            self.study = shared.for_user()
            self.ranking = search.ranking() or self.ranking
            final_training.on_folds.batches = trained_batches(shared.trials)
            self.n_fits += count_fits(shared.trials)
            self.search_seconds += shared.seconds
            self._began = time.monotonic()

    def _final_training(self, workers: Workers, size: int) -> FinalTraining:
        chosen = [*self.chosen, *dictated_values(self.sampler)]
        return FinalTraining(FoldNetworks(workers), size, chosen, self.calibrate)

    def _sampler(self, total: float, size: int) -> BaseSampler:
        if isinstance(self.sampler, BaseSampler):
            return copy_sampler(self.sampler)
        if self.sampler == "classic":
            iterations = _CLASSIC_ITERATIONS if total == math.inf else math.ceil(total / size)
            return PSOSampler.classic(size, iterations, self.problem.seed)
        return PSOSampler(n_particles=size, seed=self.problem.seed)

    def _settings(self, problem: Problem) -> dict[str, Any]:
        """Everything that decides a trial's score or its place in the swarm."""
        return {
            **problem.fingerprint(),
            **self.family.settings(),
            "space": {name: distribution_to_json(d) for name, d in self.space.items()},
            "scoring": self.fitness.scoring,
            "cost_penalty": self.cost_penalty,
            "n_particles": self.n_particles,
            "sampler": self.sampler
            if isinstance(self.sampler, str)
            else type(self.sampler).__name__,
            "coarse_trials": self.coarse_trials,
        }
