"""One SDAE with given settings, as a scikit-learn classifier and as a regressor."""

import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np

from lit_models import training
from lit_models.estimators.base import NetworkClassifier, NetworkEstimator, NetworkRegressor
from lit_models.estimators.weights import class_weights, decision_weights
from lit_models.model import Network
from lit_models.model.network import forward
from lit_models.novelty.threshold import FALSE_ALARMS
from lit_models.sdae.family import own_arguments
from lit_models.sdae.fitting import Schedule, train_networks
from lit_models.sdae.module import SDAE
from lit_models.sdae.recipes import default_schedule
from lit_models.sdae.settings import Member, Recipe
from lit_models.sdae.tables import checked_share, schedule_rows, training_table
from lit_models.training.clock import Clock
from lit_models.tuning.calibration import calibrated
from lit_models.tuning.ensemble import with_interval
from lit_models.tuning.problem import Problem
from lit_models.tuning.validation import calibration_folds, choose_folds
from lit_models.utils.arguments import whole

_THREADED_WORK = 2e7  # multiplications in a forward pass, from which more threads are faster
_ENOUGH_LABELS = (
    "Beside {:,} labels, the unlabelled rows are not used: they seldom help. Set unlabelled_share "
    "to use them, or let PSOSDAEClassifier decide."
)


def _warn_if_most_are_strange(used: int, rows: int) -> None:
    """One network has no notes in which to say so."""
    if used < rows / 2:
        warnings.warn(
            f"Unlabelled rows that are unlike any labelled row are left out: {rows - used:,} of "
            f"{rows:,}. Check that they have the units and the scaling of X.",
            stacklevel=3,
        )


@dataclass(eq=False, repr=False)
class _OneSDAE(NetworkEstimator):
    hidden_sizes: Sequence[int] = (128, 64)
    _: KW_ONLY
    lr: float = 0.01
    noise: float = 0.1
    sparsity: float = 0.0
    weight_decay: float = 0.1
    finetune_noise: float = 0.1
    dropout: float = 0.1
    mixup: float = 0.0
    activation: str = "silu"
    noise_kind: str = "mask"
    schedule: str = "cosine"
    sparsity_target: float = 0.05
    pretrain_epochs: int | None = None
    softmax_epochs: int | None = None
    finetune_epochs: int | None = None
    batch_size: int | str | None = "auto"
    scaling: str = "standard"
    false_alarms: float | None = FALSE_ALARMS
    module: type[SDAE] | None = None
    gpus: int = 0
    random_state: Any = None

    def _train(
        self, problem: Problem, folds: Sequence[int | None], device: str, class_weight: Any = None
    ) -> list[Network]:
        """A network on each of `folds`, where None is all the rows."""
        module = checked_module(self.module)
        if not folds or (module is not SDAE and len(folds) > 1):  # only a plain SDAE is packed
            return [self._train(problem, [fold], device, class_weight)[0] for fold in folds]
        scalers = [problem.scaled(fold, self.scaling).scaler for fold in folds]
        share = self._share(problem)
        tables = [training_table(problem, f, self.scaling, share, problem.seed) for f in folds]
        params = self.get_params(deep=False) | {
            "seed": problem.seed,
            "hidden_sizes": tuple(np.ravel(self.hidden_sizes).tolist()),
            "class_weight": class_weight,
        }
        member = Member(**{k: params[k] for k in Member.__dataclass_fields__})
        recipe = Recipe(**{k: params[k] for k in Recipe.__dataclass_fields__ if k in params})
        labelled = max(len(problem.scaled(fold, self.scaling).y) for fold in folds)
        usual = default_schedule(schedule_rows(problem, labelled), len(member.hidden_sizes))
        schedule = self._schedule(usual, max(len(table.y) for table in tables))
        widths = [tables[0].x.shape[1], *member.hidden_sizes, problem.task.outputs]
        small = schedule.batch_size * np.dot(widths[:-1], widths[1:]) < _THREADED_WORK
        own = {name: value for name, value in own_arguments(module).items() if name not in params}
        with training.one_thread() if small else nullcontext():
            trained = train_networks(
                module,
                problem.n_classes,
                [member] * len(tables),
                recipe,
                tables,
                schedule,
                own=own,
                device=device,
                clock=Clock(),
            )
        if not all(np.isfinite(layer.weight).all() for layers in trained for layer in layers):
            raise ValueError(f"Training diverged. Lower lr, which is {self.lr}.")
        return [Network(*parts) for parts in zip(scalers, trained, strict=True)]

    def _share(self, problem: Problem) -> float:
        """The unlabelled rows' share of the training."""
        return 0.0

    def _schedule(self, usual: Schedule, rows: int) -> Schedule:
        batch_size, depth = usual.batch_size, len(usual.steps) - 2
        if self.batch_size != "auto":
            wanted = rows if self.batch_size is None else self.batch_size
            batch_size = min(whole("batch_size", wanted, 1), rows)
        steps = list(usual.steps)
        for i, name in enumerate(
            [*["pretrain_epochs"] * depth, "softmax_epochs", "finetune_epochs"]
        ):
            if (epochs := getattr(self, name)) is not None:
                steps[i] = round(whole(name, epochs, 0) * rows / batch_size)
        return Schedule(tuple(steps), batch_size)


@dataclass(eq=False, repr=False, kw_only=True)
class SDAEClassifier(NetworkClassifier, _OneSDAE):
    """One SDAE, pretrained and fine-tuned with the settings given.

    Most parameters are those of `lit_models.SDAE`. The others:

    Args:
        pretrain_epochs, softmax_epochs, finetune_epochs: Passes over the rows in each stage. By
            default they follow the number of rows.
        batch_size: "auto", a number of rows, or None for the full batch.
        scaling: "standard", "minmax", "quantile", "bins", "steps" or "whiten".
        class_weight: "auto" lifts only very rare classes. Or "balanced", a dict, or None.
        false_alarms, miss_cost, healthy: As in `PSOSDAEClassifier`.
        calibrate: False trains no networks on folds, and leaves the probabilities as they come.
        unlabelled_share: How much `unlabelled` rows count: their share of the training, from 0 to
            below 1. By default it is 0.9 beside a few labels, and 0 from about 900 on.
        module: A subclass of `SDAE` to train in its place.
    """

    learns_from_unlabelled = True

    class_weight: Any = "auto"
    miss_cost: float | str = 1.0
    healthy: Any = None
    calibrate: bool = True
    unlabelled_share: float | None = None

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        times: Any = None,
        unlabelled: Any = None,
        unlabelled_groups: Any = None,
        unlabelled_times: Any = None,
    ) -> Self:
        """The calibration comes from the same network trained on folds of the split plan, which
        `groups` and `times` shape as they do a search's. The unlabelled rows are as in
        `PSOSDAEClassifier.fit`."""
        rows, seed = self._prepare(X, y, sample_weight), self._seed()
        self.plan_ = rows.plan(groups, times)
        problem = rows.problem(rows.matrix(), self.plan_, [], seed)
        if self.calibrate:
            problem = replace(problem, folds=calibration_folds(problem))
        more = self._unlabelled(unlabelled, unlabelled_groups, unlabelled_times)
        problem = more.added_to(problem, rows, groups, times)
        if problem.unlabelled is not None:
            _warn_if_most_are_strange(problem.n_unlabelled, len(problem.unlabelled.matrix))
        if not self._share(problem):
            if problem.n_unlabelled and self.unlabelled_share is None:
                warnings.warn(_ENOUGH_LABELS.format(len(rows.y)), stacklevel=2)
            problem = replace(problem, unlabelled=None)
        self.n_unlabelled_ = problem.n_unlabelled
        device, weights = training.devices(self.gpus)[0], class_weights(self.class_weight, problem)
        networks = self._train(problem, [None], device, weights)
        if self.calibrate:
            on_folds = self._train(problem, range(len(problem.folds)), device, weights)
            with training.one_thread():
                by_fold = [[network] for network in on_folds]
                networks = calibrated(problem, networks, by_fold, self._share(problem))
        self.model_ = self._assemble(rows.schema, problem, networks, rows.task)
        return self

    def _share(self, problem: Problem) -> float:
        if self.unlabelled_share is None:
            return problem.usual_share
        return checked_share(self.unlabelled_share)

    def _decision_weights(self, problem: Problem) -> tuple[float, ...] | None:
        # Without calibration, the weights are still in the logits.
        return decision_weights(self.class_weight, problem) if self.calibrate else None


@dataclass(eq=False, repr=False, kw_only=True)
class SDAERegressor(NetworkRegressor, _OneSDAE):
    """One SDAE for a quantity, with a 90% interval for each prediction.

    Its parameters are those of `SDAEClassifier`, less `class_weight`, `miss_cost`, `healthy`,
    `calibrate` and `unlabelled_share`. Some defaults differ.
    """

    # Ramps keep a sharp dependence visible under as much noise as a noisy table needs.
    scaling: str = "bins"
    finetune_noise: float = 0.2
    weight_decay: float = 0.2

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, times: Any = None
    ) -> Self:
        """The interval comes from the same network trained on each fold of the split plan, which
        `groups` and `times` shape as they do a search's."""
        rows, seed = self._prepare(X, y, sample_weight), self._seed()
        self.plan_ = rows.plan(groups, times)
        folds, _ = choose_folds(rows.y, None, self.plan_, seed)
        problem = rows.problem(rows.matrix(), self.plan_, folds, seed)
        device = training.devices(self.gpus)[0]
        held_out = [
            forward(network.layers, problem.scaled(i, self.scaling).held)
            for i, network in enumerate(self._train(problem, range(len(folds)), device))
        ]
        task = with_interval(problem, np.vstack(held_out, dtype=float))
        self.model_ = self._assemble(
            rows.schema, problem, self._train(problem, [None], device), task
        )
        return self


def checked_module(module: Any) -> type[SDAE]:
    if module is None:
        return SDAE
    if not (isinstance(module, type) and issubclass(module, SDAE)):
        raise ValueError(f"module must be a subclass of SDAE, the class itself; got {module!r}.")
    return module
