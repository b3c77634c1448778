"""The estimator that tunes a family of models."""

import copy
import math
import os
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from optuna.samplers import BaseSampler
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from lit_models import training
from lit_models.data.plan import Split, SplitPlan
from lit_models.data.schema import Schema
from lit_models.estimators.base import NetworkEstimator
from lit_models.estimators.scorers import fitness_for
from lit_models.estimators.unlabelled import UnlabelledRows
from lit_models.model import Model
from lit_models.novelty.threshold import FALSE_ALARMS
from lit_models.tasks import Quantity
from lit_models.tuning import spaces
from lit_models.tuning.ensemble import Ensemble, FinalTraining
from lit_models.tuning.fitness import Fitness
from lit_models.tuning.fold_networks import FoldNetworks
from lit_models.tuning.grids import search_space, tries_every_point
from lit_models.tuning.problem import Family, Fit, Params, Problem, Space, folds_digest
from lit_models.tuning.samplers import copy_sampler
from lit_models.tuning.search import DROPPING_ROWS, PROMOTED_SHARE, SCREENING_EFFORT, history
from lit_models.tuning.settings import shown
from lit_models.tuning.study import stored_settings
from lit_models.tuning.tune import Tuning
from lit_models.tuning.unlabelled import SHARE
from lit_models.tuning.validation import choose_folds, is_splitter
from lit_models.tuning.workers import start_workers

# The default budget, in multiplications: about half a minute on two cores for the search, and a
# quarter for the final networks.
SEARCH_WORK, FINAL_WORK = 8e11, 4e11


def _count(least: int) -> Interval:
    return Interval(Integral, least, None, closed="left")


class _SecretURL(str):
    """scikit-learn prints every parameter: alone, in a pipeline, and in a notebook."""

    def __repr__(self) -> str:
        return repr(shown(self))


@dataclass(kw_only=True, eq=False, repr=False)
class SearchEstimator(NetworkEstimator):
    """A subclass implements `fit` and `_family`. `PSOSDAEClassifier` describes the parameters."""

    n_trials: int | None = None
    timeout: float | None = None
    scoring: str | Callable[..., float] | None = None
    cv: Any = None
    space: Mapping[str, Any] | None = None
    ensemble: int | None = None
    false_alarms: float | None = FALSE_ALARMS
    cost_penalty: float = 0.0
    pca: int | None = None
    coarse_trials: int = 0
    coarse_pca: int | None = None
    n_particles: int | None = None
    sampler: str | BaseSampler = "guided"
    storage: str | os.PathLike[str] | None = None
    study_name: str = "psotune"
    gpus: int = 0
    n_jobs: int | None = None
    dask: str | None = None
    verbose: bool = False
    random_state: Any = None

    _begun_with = None  # the settings of the study, which a resumed search and `refit` keep to
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "n_trials": [_count(1), None],
        "timeout": [Interval(Real, 0, None, closed="neither"), None],
        "scoring": [str, callable, None],
        "space": [Mapping, None],
        "ensemble": [_count(1), None],
        "cost_penalty": [Interval(Real, 0, None, closed="left")],
        "pca": [_count(1), None],
        "coarse_trials": [_count(0)],
        "coarse_pca": [_count(1), None],
        "n_particles": [_count(2), None],
        "sampler": [StrOptions({"guided", "classic"}), BaseSampler],
        "storage": [str, os.PathLike, None],
        "study_name": [str],
        "gpus": [_count(0)],
        "n_jobs": [Integral, None],
        "dask": [str, None],
    }

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "storage" and (type(value) is str or isinstance(value, os.PathLike)):
            text = os.fsdecode(value)
            if shown(text) != text:
                value = _SecretURL(text)
        super().__setattr__(name, value)

    def __sklearn_clone__(self) -> Self:
        if not isinstance(self.sampler, BaseSampler):
            return super().__sklearn_clone__()
        # scikit-learn's deep copy fails on some samplers.
        plain = copy.copy(self).set_params(sampler="guided")
        return plain.__sklearn_clone__().set_params(sampler=copy_sampler(self.sampler))

    def _search(
        self,
        X: Any,
        y: Any,
        groups: Any,
        times: Any,
        schema: Schema | None,
        sample_weight: Any = None,
        more: UnlabelledRows | None = None,
    ) -> Self:
        began = time.monotonic()
        self._validate_params()
        rows = self._prepare(X, y, sample_weight, schema)
        self.plan_ = rows.plan(groups, times)
        # A stored study can be continued only with the same folds.
        seed = 0 if self.storage is not None and self.random_state is None else self._seed()
        settings = self._defaults() | {k: v for k, v in vars(self).items() if v is not None}
        if is_splitter(cv := settings.get("cv")):
            folds, scored_on = rows.given_folds(cv, groups), "the folds given"
        else:
            folds, scored_on = choose_folds(rows.y, cv, self.plan_, seed)
        problem = rows.problem(rows.matrix(), self.plan_, folds, seed, self.pca and int(self.pca))
        more = more or UnlabelledRows()
        problem = more.added_to(problem, rows, groups, times)
        self.n_unlabelled_ = problem.n_unlabelled

        def fitness_on(problem: Problem) -> Fitness:
            return fitness_for(settings["scoring"], problem, lambda: rows.of_user(problem.held_out))

        fitness = fitness_on(problem)
        stored = self._stored_settings(fitness.direction)
        self._begun_with = stored
        drawn = not is_splitter(cv) and not isinstance(groups, SplitPlan) and sample_weight is None
        if drawn and (earlier := self._earlier_folds(problem, stored, cv, groups, times)):
            problem = replace(problem, folds=earlier)
            fitness = fitness_on(problem)
            scored_on = "the folds that release 0.2.0 drew for this study"
        family = self._family(problem)
        self._begun_with = stored or family.settings()
        space = search_space(
            self.sampler,
            family.space(problem),
            self.space or {},
            self._extra_names(),
            stored.get("space", {}),
        )
        drop_early = settings.get("drop_early", len(rows.y) > DROPPING_ROWS)
        settings = self._budget(problem, family, space, drop_early) | settings
        is_open_ended = not self.n_trials and (self.timeout or tries_every_point(self.sampler))
        tuning = Tuning(
            problem=problem,
            family=family,
            space=space,
            chosen=list(self.space or {}),
            fitness=fitness,
            n_trials=math.inf if is_open_ended else int(settings["n_trials"]),
            n_particles=int(settings["n_particles"]),
            sampler=self.sampler,
            warm=settings["warm"],
            drop_early=drop_early,
            cost_penalty=float(self.cost_penalty),
            steer_ties=self._steers_ties(family),
            coarse_trials=int(self.coarse_trials),
            coarse_pca=self.coarse_pca and int(self.coarse_pca),
            ensemble=int(settings["ensemble"]),
            calibrate=self._calibrates(),
            deadline=began + (self.timeout or math.inf),
            storage=self.storage,
            study_name=self.study_name,
            devices=training.devices(int(self.gpus)),
            n_jobs=self.n_jobs,
            dask=self.dask,
            verbose=bool(self.verbose),
        )
        self.scoring_ = fitness.scoring
        self.device_ = ", ".join(tuning.devices)
        self.notes_ = [f"Trials are scored ({self.scoring_}) on {scored_on}."]
        self.notes_ += self._notes(problem, family) + more.notes(problem)
        if drop_early:
            self.notes_.append("About the better half of each generation is trained to the end.")
        if self.verbose:
            print(*self.notes_, sep="\n", file=sys.stderr)
        self.__dict__.pop("model_", None)
        # First all that needs no network, so that neither a timeout nor Ctrl-C waits for it.
        outline = self._assemble(rows.schema, problem, [], rows.task)
        try:
            tuning.run()
        finally:
            if tuning.result is not None:
                self.study_, self.best_params_ = tuning.study, tuning.ranking[0]
                self.ensemble_params_ = tuning.result.positions
                self.hurried_ = tuning.result.hurried
                self.n_fits_, self.search_seconds_ = tuning.n_fits, tuning.search_seconds
                self.model_ = self._completed(outline, tuning.result, family)
        return self

    def refit(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        times: Any = None,
        schema: Schema | None = None,
        sample_weight: Any = None,
        *,
        unlabelled: Any = None,
        unlabelled_groups: Any = None,
        unlabelled_times: Any = None,
        positions: Sequence[Params] | None = None,
        timeout: float | None = None,
    ) -> Model:
        """A new model of the chosen positions, trained on these rows without a search.

        Its calibration, interval and novelty come from folds of these rows, which may hold new
        classes. The estimator keeps its `model_`. With `positions`, such as an earlier search's
        `ensemble_params_`, it need not be fitted. `refit_hurried_` then says whether `timeout`, in
        seconds, cut the training short.
        """
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        self._validate_params()
        more = self._unlabelled(unlabelled, unlabelled_groups, unlabelled_times)
        if positions is None:
            check_is_fitted(self, "model_")
            positions = self.ensemble_params_
        twin = copy.copy(self)  # preparing rows sets the classes and the features' names
        rows, seed = twin._prepare(X, y, sample_weight, schema), self._seed()
        plan = rows.plan(groups, times)
        # A splitter may hold the numbers of other rows.
        folds, _ = choose_folds(rows.y, None if is_splitter(self.cv) else self.cv, plan, seed)
        problem = rows.problem(rows.matrix(), plan, folds, seed, self.pca and int(self.pca))
        problem = more.added_to(problem, rows, groups, times)
        self.refit_n_unlabelled_ = problem.n_unlabelled
        if problem.unlabelled is not None and SHARE not in (self.space or {}):
            # The search may have had no such rows.
            positions = [{SHARE: problem.usual_share} | params for params in positions]
        family, devices = self._family(problem), training.devices(int(self.gpus))
        outline = twin._assemble(rows.schema, problem, [], rows.task)
        with start_workers(problem, family, devices, n_jobs=self.n_jobs, dask=self.dask) as workers:
            final_training = FinalTraining(
                FoldNetworks(workers), len(positions), calibrate=self._calibrates()
            )
            result = final_training.retrain(positions, deadline - time.monotonic())
        self.refit_hurried_ = result.hurried
        return self._completed(outline, result, family)

    def summary(self) -> dict[str, Any]:
        """What the search did and found, as plain values for JSON."""
        check_is_fitted(self, "model_")
        trials = [trial for trial in self.study_.get_trials(False) if trial.state.is_finished()]
        scored = any(trial.value is not None for trial in trials)
        return {
            "best_params": self.best_params_,
            "scoring": self.scoring_,
            "best_value": self.study_.best_value if scored else None,
            "n_trials": len(trials),
            "n_fits": self.n_fits_,
            "search_seconds": round(self.search_seconds_, 3),
            "device": self.device_,
            "ensemble_params": self.ensemble_params_,
            "hurried": self.hurried_,
        }

    def history(self) -> tuple[list[tuple[int, float | None, int]], str, str]:
        """Each trial's number, value and generation; the score's name; and its direction."""
        check_is_fitted(self, "model_")
        direction = self.study_.direction.name.lower()
        return history(self.study_.get_trials(False)), self.scoring_, direction

    def _completed(self, outline: Model, trained: Ensemble, family: Any) -> Model:
        """With its networks and, for a quantity, its interval."""
        task = trained.task if isinstance(trained.task, Quantity) else outline.task
        return replace(outline, networks=trained.networks, task=task)

    def _stored_settings(self, direction: str) -> dict[str, Any]:
        """Those of the study to continue; empty if there is none."""
        if self.storage is None:
            return {}
        name = f"{self.study_name}-coarse" if self.coarse_trials else self.study_name
        return stored_settings(self.storage, name, direction)

    def _earlier_folds(
        self, problem: Problem, stored: dict[str, Any], cv: Any, groups: Any, times: Any
    ) -> list[Split] | None:
        """The folds of the study to continue, if it began before there were split plans."""
        digest = stored.get("folds")
        if problem.n_classes is None or digest in (None, folds_digest(problem.folds)):
            return None
        plan = SplitPlan.before_plans(problem.matrix, groups, times)
        folds, _ = choose_folds(problem.y, cv, plan, problem.seed)
        return folds if folds_digest(folds) == digest else None

    def _extra_names(self) -> list[str]:
        """What `space` may add to the family's own."""
        return []

    def _family(self, problem: Problem) -> Family:
        raise NotImplementedError

    def _calibrates(self) -> bool:
        """Whether the final networks are calibrated on the folds."""
        return False

    def _steers_ties(self, family: Family) -> bool:
        """Whether the guided swarm tells equal accuracies apart."""
        return False

    def _defaults(self) -> dict[str, Any]:
        """Values for the parameters that are None."""
        return {"scoring": self._task.default_scoring, "n_particles": 8, "warm": True}

    def _notes(self, problem: Problem, family: Any) -> list[str]:
        return []

    def _budget(
        self, problem: Problem, family: Family, space: Space, drop_early: bool
    ) -> dict[str, int]:
        """Defaults that count work, not seconds, so that they are the same on every run."""
        starts = spaces.starts(family, problem, space)
        trial, final = (
            np.mean([family.operations(problem, Fit(start, fold)) for start in starts])
            for fold in (0, None)
        )
        trial *= len(problem.folds) * (SCREENING_EFFORT + PROMOTED_SHARE if drop_early else 1)
        return {
            "n_trials": 8 * int(np.clip(SEARCH_WORK / trial / 8, 2, 8)),
            "ensemble": 2 * int(np.clip(FINAL_WORK / final / 2, 1, 4)),
        }
