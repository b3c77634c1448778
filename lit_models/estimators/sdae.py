"""One SDAE with given settings, as a scikit-learn classifier and as a regressor."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils.class_weight import compute_class_weight

from lit_models import training
from lit_models.estimators.base import NetworkClassifier, NetworkEstimator, NetworkRegressor
from lit_models.model import Network
from lit_models.model.network import forward
from lit_models.novelty.threshold import FALSE_ALARMS
from lit_models.sdae.family import own_arguments
from lit_models.sdae.feed import Rows
from lit_models.sdae.fitting import Schedule, train_networks
from lit_models.sdae.module import SDAE
from lit_models.sdae.recipes import default_schedule
from lit_models.sdae.settings import Member, Recipe
from lit_models.training.clock import Clock
from lit_models.tuning.ensemble import with_interval
from lit_models.tuning.problem import Problem
from lit_models.tuning.validation import choose_folds, usual_folds
from lit_models.utils.arguments import whole

_THREADED_WORK = 2e7  # multiplications in a forward pass, from which more threads are faster
_RARE = 0.1  # of the largest class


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
    false_alarms: float = FALSE_ALARMS
    module: type[SDAE] | None = None
    gpus: int = 0
    random_state: Any = None

    def _train(
        self, problem: Problem, fold: int | None, device: str, class_weight: Any = None
    ) -> Network:
        table = problem.scaled(fold, self.scaling)
        params = self.get_params(deep=False) | {
            "seed": problem.seed,
            "hidden_sizes": tuple(np.ravel(self.hidden_sizes).tolist()),
            "class_weight": class_weight,
        }
        member = Member(**{k: params[k] for k in Member.__dataclass_fields__})
        recipe = Recipe(**{k: params[k] for k in Recipe.__dataclass_fields__ if k in params})
        schedule = self._schedule(len(table.y), len(member.hidden_sizes))
        widths = [table.x.shape[1], *member.hidden_sizes, problem.task.outputs]
        small = schedule.batch_size * np.dot(widths[:-1], widths[1:]) < _THREADED_WORK
        module = checked_module(self.module)
        own = {name: value for name, value in own_arguments(module).items() if name not in params}
        with training.one_thread() if small else nullcontext():
            (layers,) = train_networks(
                module,
                problem.n_classes,
                [member],
                recipe,
                [Rows(table.x, table.y, table.weights)],
                schedule,
                own=own,
                device=device,
                clock=Clock(),
            )
        if not all(np.isfinite(layer.weight).all() for layer in layers):
            raise ValueError(f"Training diverged. Lower lr, which is {self.lr}.")
        return Network(table.scaler, layers)

    def _schedule(self, rows: int, depth: int) -> Schedule:
        usual, batch_size = default_schedule(rows, depth)
        if self.batch_size != "auto":
            wanted = rows if self.batch_size is None else self.batch_size
            batch_size = min(whole("batch_size", wanted, 1), rows)
        steps = list(usual)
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
        module: A subclass of `SDAE` to train in its place.
    """

    class_weight: Any = "auto"
    miss_cost: float = 1.0
    healthy: Any = None

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, times: Any = None
    ) -> Self:
        """`groups` and `times` shape the held-out rows, as they do a search's folds."""
        rows, seed = self._prepare(X, y, sample_weight), self._seed()
        self.plan_ = rows.plan(groups, times)
        folds = usual_folds(rows.y, self.plan_, seed)
        problem = rows.problem(rows.matrix(), self.plan_, folds, seed)
        device, weights = training.devices(self.gpus)[0], class_weights(self.class_weight, problem)
        network = self._train(problem, None, device, weights)
        self.model_ = self._assemble(rows.schema, problem, [network], rows.task)
        return self


@dataclass(eq=False, repr=False, kw_only=True)
class SDAERegressor(NetworkRegressor, _OneSDAE):
    """One SDAE for a quantity, with a 90% interval for each prediction.

    Its parameters are those of `SDAEClassifier`, less `class_weight`, `miss_cost` and `healthy`.
    Some defaults differ.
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
            forward(self._train(problem, i, device).layers, problem.scaled(i, self.scaling).held)
            for i in range(len(folds))
        ]
        task = with_interval(problem, np.vstack(held_out, dtype=float))
        self.model_ = self._assemble(
            rows.schema, problem, [self._train(problem, None, device)], task
        )
        return self


def checked_module(module: Any) -> type[SDAE]:
    if module is None:
        return SDAE
    if not (isinstance(module, type) and issubclass(module, SDAE)):
        raise ValueError(f"module must be a subclass of SDAE, the class itself; got {module!r}.")
    return module


def class_weights(wanted: Any, problem: Problem, scoring: Any = None) -> tuple[float, ...] | None:
    sizes = np.bincount(problem.y, problem.weights)
    if wanted == "balanced":
        weights = sizes.mean() / sizes
    elif wanted != "auto":
        classes = problem.task.labels(np.arange(len(sizes)))
        weights = compute_class_weight(wanted, classes=classes, y=classes[problem.y])
    elif scoring == "balanced_accuracy":
        weights = sizes.max() / sizes
    elif scoring == "f1_macro":
        weights = np.sqrt(sizes.max() / sizes)
    else:
        # A class this rare is otherwise hardly learned; the others keep true probabilities.
        # By rows, since a class that the user has weighted down must stay so.
        counts = np.bincount(problem.y)
        weights = np.sqrt(_RARE * counts.max() / counts).clip(1)
    return None if (weights == 1).all() else tuple(weights.round(6).tolist())
