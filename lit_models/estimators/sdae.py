"""The SDAE as scikit-learn classifiers: one with given settings, and one that tunes itself."""

import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
from optuna.samplers import BaseSampler
from sklearn.utils.class_weight import compute_class_weight

from lit_models import training
from lit_models.estimators.base import NetworkClassifier
from lit_models.estimators.search import SearchClassifier
from lit_models.model import Dense
from lit_models.sdae.family import DefaultSDAE, ReferenceSDAE, SDAEFamily, default_schedule
from lit_models.sdae.network import PackedSDAE, aligned
from lit_models.sdae.pack import train_pack
from lit_models.sdae.settings import Member, Recipe
from lit_models.tuning.problem import Fit, Problem
from lit_models.utils.arguments import whole


class SDAEClassifier(NetworkClassifier):
    """One SDAE, pretrained and fine-tuned with the settings given.

    Most parameters are those of `lit_models.SDAE`. The others:

    Args:
        pretrain_epochs, softmax_epochs, finetune_epochs: Passes over the rows in each stage. By
            default they follow the number of rows.
        batch_size: "auto", a number of rows, or None for the full batch.
        scaling: "standard", "minmax", "quantile", "bins", "steps" or "whiten".
        class_weight: "auto" lifts only very rare classes. Or "balanced", a dict, or None.
    """

    def __init__(
        self,
        hidden_sizes: Sequence[int] = (128, 64),
        *,
        lr: float = 0.01,
        noise: float = 0.1,
        sparsity: float = 0.0,
        weight_decay: float = 0.1,
        finetune_noise: float = 0.1,
        dropout: float = 0.1,
        mixup: float = 0.0,
        activation: str = "silu",
        noise_kind: str = "mask",
        schedule: str = "cosine",
        sparsity_target: float = 0.05,
        pretrain_epochs: int | None = None,
        softmax_epochs: int | None = None,
        finetune_epochs: int | None = None,
        batch_size: int | str | None = "auto",
        scaling: str = "standard",
        class_weight: Any = "auto",
        gpus: int = 0,
        random_state: Any = None,
    ) -> None:
        self.hidden_sizes, self.lr, self.noise, self.sparsity = hidden_sizes, lr, noise, sparsity
        self.weight_decay, self.finetune_noise, self.dropout = weight_decay, finetune_noise, dropout
        self.activation, self.noise_kind, self.schedule = activation, noise_kind, schedule
        self.sparsity_target, self.pretrain_epochs = sparsity_target, pretrain_epochs
        self.softmax_epochs, self.finetune_epochs = softmax_epochs, finetune_epochs
        self.batch_size, self.scaling, self.class_weight = batch_size, scaling, class_weight
        self.mixup, self.gpus, self.random_state = mixup, gpus, random_state

    def _train(self, x: np.ndarray, y: np.ndarray, seed: int) -> list[Dense]:
        params = self.get_params() | {
            "seed": seed,
            "hidden_sizes": tuple(np.ravel(self.hidden_sizes).tolist()),
            "class_weight": _class_weight(self.class_weight, self.classes_, y),
        }
        member = Member(**{k: params[k] for k in Member.__dataclass_fields__})
        recipe = Recipe(**{k: params[k] for k in Recipe.__dataclass_fields__ if k in params})
        depth = len(member.hidden_sizes)
        steps, batch_size = default_schedule(len(y), depth)
        if self.batch_size != "auto":
            wanted = len(y) if self.batch_size is None else self.batch_size
            batch_size = min(whole("batch_size", wanted, 1), len(y))
        names = ["pretrain_epochs"] * depth + ["softmax_epochs", "finetune_epochs"]
        per_epoch = len(y) / batch_size
        steps = tuple(
            count if params[name] is None else round(whole(name, params[name], 0) * per_epoch)
            for name, count in zip(names, steps, strict=True)
        )
        net = PackedSDAE(x.shape[1], len(self.classes_), [member], recipe, aligned)
        device = training.devices(self.gpus)[0]
        small = batch_size * sum(weight.numel() for weight in net.layers.parameters()) < 2e7
        with training.one_thread() if small else nullcontext():
            train_pack(net, [(x, y)], steps=steps, batch_size=batch_size, device=device)
        if not all(weight.isfinite().all() for weight in net.layers.parameters()):
            raise ValueError(f"Training diverged. Lower lr, which is {self.lr}.")
        return net.dense_layers(0)


class PSOSDAEClassifier(SearchClassifier):
    """An SDAE tuned by a particle swarm. Whatever is None follows the data's size.

    Args:
        n_trials: The positions to try, those already in `storage` included.
        timeout: Seconds for the whole `fit`. Without `n_trials`, the search uses them up.
        scoring: "brier" (the default), "log_loss", "accuracy", "balanced_accuracy" or "f1_macro".
        cv: A number of folds, the share of the rows in one validation split, or a splitter.
        space: Changes to the ranges: `(low, high)`, a list of choices, a value, or None to leave
            a parameter out.
        ensemble: The number of final networks. 1 keeps the best position's network alone.
        recipe: "default", or "reference" for the textbook network, ranges and search.
        class_weight: "auto" lifts rare classes as far as `scoring` calls for. Or "balanced", a
            dict, or None.
        pretraining: Each layer's pretraining updates, as a share of those of fine-tuning.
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
        n_fits_: The networks that the search trained.
        search_seconds_: The time that it took.
    """

    _extra_names = (
        "scaling",
        "n3",
        "n4",
        "n5",
        "sparsity",
        "weight_decay",
        "finetune_noise",
        "dropout",
        "mixup",
    )

    def __init__(
        self,
        *,
        n_trials: int | None = None,
        timeout: float | None = None,
        scoring: str | None = None,
        cv: Any = None,
        space: Mapping[str, Any] | None = None,
        ensemble: int | None = None,
        recipe: str = "default",
        class_weight: Any = "auto",
        pretraining: float | None = None,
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
        super().__init__(
            n_trials=n_trials,
            timeout=timeout,
            scoring=scoring,
            cv=cv,
            space=space,
            ensemble=ensemble,
            cost_penalty=cost_penalty,
            pca=pca,
            coarse_trials=coarse_trials,
            coarse_pca=coarse_pca,
            n_particles=n_particles,
            sampler=sampler,
            storage=storage,
            study_name=study_name,
            gpus=gpus,
            n_jobs=n_jobs,
            dask=dask,
            verbose=verbose,
            random_state=random_state,
        )
        self.recipe, self.class_weight, self.pretraining = recipe, class_weight, pretraining

    def _defaults(self) -> dict[str, Any]:
        if self.recipe not in ("default", "reference"):
            raise ValueError(f"recipe must be 'default' or 'reference', got {self.recipe!r}.")
        if self.recipe == "default":
            return super()._defaults()
        protocol = {"n_trials": 400, "n_particles": 20, "scoring": "accuracy", "cv": 5}
        return protocol | {"ensemble": 1, "warm": False, "drop_early": False}

    def _family(self, problem: Problem) -> SDAEFamily:
        kind = ReferenceSDAE if self.recipe == "reference" else DefaultSDAE
        weights = _class_weight(self.class_weight, self.classes_, problem.y, self.scoring)
        if self.pretraining is None:
            return kind(class_weight=weights)
        if not 0 <= self.pretraining <= 100:
            raise ValueError(f"pretraining must be between 0 and 100, got {self.pretraining!r}.")
        return kind(class_weight=weights, pretraining=float(self.pretraining))

    def _notes(self, problem: Problem, family: SDAEFamily) -> list[str]:
        size = family.schedule(problem, Fit(family.start(problem), 0)).batch_size
        return [f"Networks train on mini-batches of {size} rows."] * (size < problem.size(0))


def _class_weight(
    wanted: Any, classes: np.ndarray, y: np.ndarray, scoring: str | None = None
) -> tuple[float, ...] | None:
    counts = np.bincount(y)
    if wanted != "auto":
        weights = compute_class_weight(wanted, classes=classes, y=classes[y])
    elif scoring in ("balanced_accuracy", "f1_macro"):
        weights = (counts.max() / counts) ** (1 if scoring == "balanced_accuracy" else 0.5)
    else:
        # A class this rare is otherwise hardly learned; the others keep true probabilities.
        weights = np.sqrt(counts.max() / 10 / counts).clip(1)
    return None if (weights == 1).all() else tuple(weights.round(6).tolist())
