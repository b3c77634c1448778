"""The estimator that tunes a family of models."""

import math
import os
import sys
import time
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from optuna.samplers import BaseSampler
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from lit_models import training
from lit_models.data.plan import SplitPlan
from lit_models.data.schema import Schema
from lit_models.estimators.base import NetworkClassifier
from lit_models.model import Model
from lit_models.tasks import Classes
from lit_models.tuning import spaces
from lit_models.tuning.fitness import DIRECTIONS, Fitness
from lit_models.tuning.ledger import stored_settings
from lit_models.tuning.problem import Family, Fit, Problem, Space, folds_digest
from lit_models.tuning.search import DROPPING_ROWS, PROMOTED_SHARE, SCREENING_EFFORT, history
from lit_models.tuning.tune import Tuning
from lit_models.tuning.validation import choose_folds

# The default budget, in multiplications: about half a minute on two cores for the search, and a
# quarter for the final networks.
SEARCH_WORK, FINAL_WORK = 8e11, 4e11


def _count(least: int) -> Interval:
    return Interval(Integral, least, None, closed="left")


class SearchClassifier(NetworkClassifier):
    """A subclass implements `_family`. The parameters are described in `PSOSDAEClassifier`."""

    _extra_names: ClassVar[tuple[str, ...]] = ()  # what `space` may add to the family's own
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "n_trials": [_count(1), None],
        "timeout": [Interval(Real, 0, None, closed="neither"), None],
        "scoring": [StrOptions(set(DIRECTIONS)), None],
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

    def __init__(
        self,
        *,
        n_trials: int | None = None,
        timeout: float | None = None,
        scoring: str | None = None,
        cv: Any = None,
        space: Mapping[str, Any] | None = None,
        ensemble: int | None = None,
        cost_penalty: float = 0.0,
        pca: int | None = None,
        coarse_trials: int = 0,
        coarse_pca: int | None = None,
        n_particles: int | None = None,
        sampler: str | BaseSampler = "guided",
        storage: str | os.PathLike[str] | None = None,
        study_name: str = "psotune",
        gpus: int = 0,
        n_jobs: int | None = None,
        dask: str | None = None,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.n_trials, self.timeout, self.scoring, self.cv = n_trials, timeout, scoring, cv
        self.space, self.ensemble, self.cost_penalty, self.pca = space, ensemble, cost_penalty, pca
        self.coarse_trials, self.coarse_pca = coarse_trials, coarse_pca
        self.n_particles, self.sampler = n_particles, sampler
        self.storage, self.study_name = storage, study_name
        self.gpus, self.n_jobs, self.dask = gpus, n_jobs, dask
        self.verbose, self.random_state = verbose, random_state

    def fit(
        self, X: Any, y: Any, groups: Any = None, times: Any = None, schema: Schema | None = None
    ) -> Self:
        """Search, then train the final model on all the rows.

        The folds follow the split plan, which is found from the rows. Rows of one of `groups` stay
        on one side of each fold. With `times`, each fold is scored on later rows than it trains
        on. After Ctrl-C the estimator holds the best model so far.

        A run gives its whole plan as `groups`, and the `schema` that it fitted on these rows.
        """
        began = time.monotonic()
        self._validate_params()
        rows = self._prepare(X, y, schema)
        self.plan_ = rows.plan(groups, times)
        matrix, codes = rows.schema.encode(rows.frame), rows.y
        # A stored study can be continued only with the same folds.
        seed = 0 if self.storage is not None and self.random_state is None else self._seed()
        settings = self._defaults() | {k: v for k, v in vars(self).items() if v is not None}
        cv = settings.get("cv")
        folds, scored_on = choose_folds(matrix, codes, cv, self.plan_, seed, groups)
        stored = self._stored_folds(settings["scoring"])
        if stored not in (None, folds_digest(folds)) and not isinstance(groups, SplitPlan):
            earlier = SplitPlan.before_plans(matrix, groups, times)
            old_folds, _ = choose_folds(matrix, codes, cv, earlier, seed, groups)
            if folds_digest(old_folds) == stored:
                folds, scored_on = old_folds, "the folds that release 0.2.0 drew for this study"
        pca = self.pca and int(self.pca)
        problem = Problem(
            matrix,
            codes,
            Classes(self.classes_),
            len(rows.schema.measurements),
            self.plan_,
            folds,
            seed,
            pca,
        )
        family = self._family(problem)
        space = spaces.override(family.space(problem), self.space or {}, self._extra_names)
        drop_early = settings.get("drop_early", len(codes) > DROPPING_ROWS)
        settings = self._budget(problem, family, space, drop_early) | settings
        tuning = Tuning(
            problem=problem,
            family=family,
            space=space,
            chosen=list(self.space or {}),
            fitness=Fitness(problem, settings["scoring"]),
            n_trials=math.inf if self.timeout and not self.n_trials else int(settings["n_trials"]),
            n_particles=int(settings["n_particles"]),
            sampler=self.sampler,
            warm=settings["warm"],
            drop_early=drop_early,
            cost_penalty=float(self.cost_penalty),
            coarse_trials=int(self.coarse_trials),
            coarse_pca=self.coarse_pca and int(self.coarse_pca),
            ensemble=int(settings["ensemble"]),
            deadline=began + (self.timeout or math.inf),
            storage=self.storage,
            study_name=self.study_name,
            devices=training.devices(int(self.gpus)),
            n_jobs=self.n_jobs,
            dask=self.dask,
            verbose=bool(self.verbose),
        )
        self.scoring_ = tuning.fitness.scoring
        self.device_ = ", ".join(tuning.devices)
        self.notes_ = [f"Trials are scored ({self.scoring_}) on {scored_on}."]
        self.notes_ += self._notes(problem, family)
        if drop_early:
            self.notes_.append("Only the better half of each generation is trained to the end.")
        if self.verbose:
            print(*self.notes_, sep="\n", file=sys.stderr)
        self.__dict__.pop("model_", None)
        try:
            tuning.run()
        finally:
            if tuning.networks:
                self.study_, self.best_params_ = tuning.study, tuning.ranking[0]
                self.ensemble_params_ = tuning.positions
                self.n_fits_, self.search_seconds_ = tuning.n_fits, tuning.search_seconds
                self.model_ = Model(rows.schema, tuning.networks, Classes(self.classes_))
        return self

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
        }

    def history(self) -> tuple[list[tuple[int, float | None, int]], str, str]:
        """Each trial's number, value and generation; the score's name; and its direction."""
        check_is_fitted(self, "model_")
        return history(self.study_.get_trials(False)), self.scoring_, DIRECTIONS[self.scoring_]

    def _stored_folds(self, scoring: str) -> str | None:
        """The digest of the folds of the study that `fit` would continue."""
        if self.storage is None:
            return None
        name = f"{self.study_name}-coarse" if self.coarse_trials else self.study_name
        return stored_settings(self.storage, name, DIRECTIONS[scoring]).get("folds")

    def _family(self, problem: Problem) -> Family:
        raise NotImplementedError

    def _defaults(self) -> dict[str, Any]:
        """Values for the parameters that are None."""
        return {"scoring": "brier", "n_particles": 8, "warm": True}

    def _notes(self, problem: Problem, family: Any) -> list[str]:
        return []

    def _budget(
        self, problem: Problem, family: Family, space: Space, drop_early: bool
    ) -> dict[str, int]:
        """Defaults that count work, not seconds, so that they are the same on every run."""
        starts = spaces.each_scaling(spaces.inside(family.start(problem), space), space)
        trial, final = (
            np.mean([family.operations(problem, Fit(start, fold)) for start in starts])
            for fold in (0, None)
        )
        trial *= len(problem.folds) * (SCREENING_EFFORT + PROMOTED_SHARE if drop_early else 1)
        return {
            "n_trials": 8 * int(np.clip(SEARCH_WORK / trial / 8, 2, 8)),
            "ensemble": 2 * int(np.clip(FINAL_WORK / final / 2, 1, 4)),
        }
