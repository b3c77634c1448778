"""The scikit-learn estimators that tune an SDAE."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from lit_models.data.schema import Schema
from lit_models.estimators.base import NetworkClassifier, NetworkRegressor
from lit_models.estimators.sdae import checked_module
from lit_models.estimators.search import SearchEstimator
from lit_models.estimators.weights import class_weights, decision_weights
from lit_models.model import Model
from lit_models.sdae.family import SDAEFamily, own_arguments
from lit_models.sdae.module import SDAE
from lit_models.sdae.portfolio import LearnedSDAE, PortfolioSDAE, QuantitySDAE
from lit_models.sdae.recipes import DefaultSDAE, FewLabelsSDAE
from lit_models.sdae.reference import ReferenceSDAE, suitable_init
from lit_models.sdae.settings import Member
from lit_models.tuning.calibration import rescaled
from lit_models.tuning.ensemble import Ensemble
from lit_models.tuning.problem import LENGTH, Family, Fit, Problem, Space
from lit_models.tuning.unlabelled import SHARE

_MOST_PRETRAINING = 100
_NO_SHARE = "The search gave the guessed classes no weight: those rows only set the scaling."
# With up to so many labels, in all and for a class, the folds say little. More trials than these
# would fit their chance.
_FEW_LABELS, _FEW_FOR_A_CLASS, _FEW_LABELS_TRIALS = 200, 15, 16
# After the portfolio, more trials than these gain little. A large table's are the dearest.
_TRIALS_ON_FOLDS, _TRIALS_ON_ONE_SPLIT = 24, 20


@dataclass(kw_only=True, eq=False, repr=False)
class _TunedSDAE(SearchEstimator):
    recipe: str = "default"
    pretraining: float | None = None
    module: type[SDAE] | None = None

    def fit(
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
    ) -> Self:
        """Search, then train the final model on all the rows.

        The folds follow the split plan, which is found from the rows. Rows of one of `groups` stay
        on one side of each fold. With `times`, each fold is scored on later rows than it trains
        on. `sample_weight` counts in training and in the trials' scores. After Ctrl-C the
        estimator holds the best model so far.

        A classifier also learns from the `unlabelled` rows, which have the columns of `X`. Their
        `unlabelled_groups` and `unlabelled_times` keep them from the folds that must not see them.

        A run gives its whole plan as `groups`, and the `schema` that it fitted on these rows.
        """
        more = self._unlabelled(unlabelled, unlabelled_groups, unlabelled_times)
        self._search(X, y, groups, times, schema, sample_weight, more)
        if self.n_unlabelled_ and not any(params.get(SHARE) for params in self.ensemble_params_):
            self.notes_.append(_NO_SHARE)
        return self

    def _extra_names(self) -> list[str]:
        settings = [n for n in Member.__dataclass_fields__ if n not in ("hidden_sizes", "seed")]
        own = own_arguments(checked_module(self.module))
        return ["scaling", "n3", "n4", "n5", LENGTH, *settings, *own]

    def _defaults(self) -> dict[str, Any]:
        if self.recipe not in ("default", "reference"):
            raise ValueError(f"recipe must be 'default' or 'reference', got {self.recipe!r}.")
        if self.recipe == "default":
            return super()._defaults()
        protocol = {"n_trials": 400, "n_particles": 20, "cv": 5, "ensemble": 1}
        ours = {"warm": False, "drop_early": False}
        return super()._defaults() | protocol | ours

    def _steers_ties(self, family: Family) -> bool:
        # A study without an init has trials without a handicap, which would win every tie.
        return isinstance(family, ReferenceSDAE) and family.init is not None

    def _recipe(self, problem: Problem, default: type[SDAEFamily], **settings: Any) -> SDAEFamily:
        if self.pretraining is not None:
            if not 0 <= self.pretraining <= _MOST_PRETRAINING:
                raise ValueError(
                    f"pretraining must be between 0 and {_MOST_PRETRAINING}, "
                    f"got {self.pretraining!r}."
                )
            settings["pretraining"] = float(self.pretraining)
        module = checked_module(self.module)
        if self.recipe != "reference":
            return default(module=module, **settings)
        if self._begun_with:  # a study's trials must all train alike
            init = self._begun_with.get("init")
        else:
            init = suitable_init(problem, module, (self.space or {}).get("scaling"))
        return ReferenceSDAE(module=module, init=init, **settings)

    def _budget(
        self, problem: Problem, family: Family, space: Space, drop_early: bool
    ) -> dict[str, int]:
        usual = super()._budget(problem, family, space, drop_early)
        if not isinstance(family, LearnedSDAE):
            return usual
        most = _TRIALS_ON_FOLDS if len(problem.folds) > 1 else _TRIALS_ON_ONE_SPLIT
        return usual | {"n_trials": min(usual["n_trials"], most)}

    def _notes(self, problem: Problem, family: SDAEFamily) -> list[str]:
        size = family.schedule(problem, Fit(family.start(problem), 0)).batch_size
        return [f"Networks train on mini-batches of {size} rows."] if size < problem.size(0) else []


@dataclass(kw_only=True, eq=False, repr=False)
class PSOSDAEClassifier(NetworkClassifier, _TunedSDAE):
    """An SDAE tuned by a particle swarm. Whatever is None follows the data's size.

    Args:
        n_trials: The positions to try, those already in `storage` included.
        timeout: Seconds for the whole `fit`. Without `n_trials`, the search takes most of them.
        scoring: "brier" (the default), "log_loss", "accuracy", "balanced_accuracy", "f1_macro",
            "roc_auc", "average_precision", or a scikit-learn scorer.
        cv: A number of folds, the share of the rows in one validation split, or a splitter.
        space: Changes to the ranges: `(low, high)`, a list of choices, a value, or None to leave
            a parameter out.
        ensemble: The number of final networks. 1 keeps the best position's network alone.
        recipe: "default", or "reference" for the textbook network, ranges and search.
        class_weight: "auto" lifts rare classes as far as `scoring` calls for. Or "balanced", a
            dict, or None. It counts in training and in `predict`, and not in the probabilities.
        miss_cost: What calling a fault healthy costs, in false alarms. It moves `predict` alone.
            "equal" names the most probable class.
            Any other than 1 takes the place of the class weights, which lift rare classes.
        healthy: The healthy class's label, where `miss_cost` needs it and it is not clear.
        false_alarms: The share of known rows whose `novelty` may be above 1. None leaves the
            novelty out.
        pretraining: Each layer's pretraining updates, as a share of those of fine-tuning.
        module: A subclass of `SDAE` to tune. `space` may name the arguments that it adds.
        cost_penalty: The fitness that a doubling of the training's operations must earn.
        pca: The number of principal components that the networks get in place of the features.
        coarse_trials: The trials of a first search, whose best narrow the ranges of the second.
        coarse_pca: As `pca`, for the first search alone.
        n_particles: The trials in a generation.
        sampler: "guided", "classic", or any Optuna sampler.
        storage: A database URL or the path of an SQLite file. Fitting again continues its study.
        study_name: The study's name in `storage`.
        gpus: The CUDA devices to use; where there are fewer, those that exist.
        n_jobs: The cores to use; by default all.
        dask: The address of a Dask scheduler, whose workers then do the training.
        verbose: Show the plan and a progress bar on standard error.

    Attributes:
        study_: The Optuna study, as a copy in memory.
        best_params_: The best position.
        ensemble_params_: The position of each final network.
        n_unlabelled_: The unlabelled rows that were used.
        n_fits_: The networks that the search trained.
        search_seconds_: The time that it took.
    """

    learns_from_unlabelled = True

    class_weight: Any = "auto"
    miss_cost: float | str = 1.0
    healthy: Any = None

    def _defaults(self) -> dict[str, Any]:
        defaults = super()._defaults()
        return defaults | {"scoring": "accuracy"} if self.recipe == "reference" else defaults

    def _family(self, problem: Problem) -> SDAEFamily:
        weights = class_weights(self.class_weight, problem, self.scoring)
        default: type[SDAEFamily] = PortfolioSDAE
        if _has_few_labels(problem):
            default = FewLabelsSDAE
        elif problem.unlabelled is not None:  # guessed classes make the table longer than it seems
            default = DefaultSDAE
        elif self._begun_with and str(self._begun_with.get("model")).startswith(
            DefaultSDAE.__name__
        ):
            default = DefaultSDAE  # a study's trials must all train alike
        return self._recipe(problem, default, class_weight=weights)

    def _budget(
        self, problem: Problem, family: Family, space: Space, drop_early: bool
    ) -> dict[str, int]:
        usual = super()._budget(problem, family, space, drop_early)
        return usual | {"n_trials": _FEW_LABELS_TRIALS} if _has_few_labels(problem) else usual

    def _calibrates(self) -> bool:
        return self.recipe != "reference"

    def _decision_weights(self, problem: Problem) -> tuple[float, ...] | None:
        weights = decision_weights if self._calibrates() else class_weights
        return weights(self.class_weight, problem, self.scoring)

    def _completed(self, outline: Model, trained: Ensemble, family: SDAEFamily) -> Model:
        weights = family.class_weight
        if weights is not None and not self._calibrates():
            # The weights move from the logits to the decision, which so stays the protocol's.
            offsets = -np.log(np.where(np.array(weights) > 0, weights, 1))
            networks = [rescaled(network, 1.0, offsets) for network in trained.networks]
            trained = trained._replace(networks=networks)
        return super()._completed(outline, trained, family)


class PSOSDAERegressor(NetworkRegressor, _TunedSDAE):
    """An SDAE for a quantity, tuned by a particle swarm, with a 90% interval for each prediction.

    Its parameters and attributes are those of `PSOSDAEClassifier`, less `class_weight`. `scoring`
    is "rmse" (the default), "mae", "r2", or a scikit-learn scorer.
    """

    def _family(self, problem: Problem) -> SDAEFamily:
        return self._recipe(problem, QuantitySDAE)


def _has_few_labels(problem: Problem) -> bool:
    """Beside at least as many unlabelled rows."""
    most = min(_FEW_LABELS, _FEW_FOR_A_CLASS * problem.task.outputs, problem.n_unlabelled)
    return len(problem.y) <= most
