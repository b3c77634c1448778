"""The models of a comparison. Each is trained as `psotune fit` trains it."""

import hashlib
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

import lit_models
from lit_models.compare.fits import Fit, Trials, timed
from lit_models.report.baselines import BASELINES, DEFAULT_MODELS
from lit_models.run import rivals
from lit_models.run.run import Run
from lit_models.utils import imports

SEARCHES = ("default", "classic", "random")  # which differ only in their samplers


class Contender(NamedTuple):
    name: str
    train: Callable[[Run, Fit], None]
    """Fills in the fit, from a split's run."""
    note: str = ""
    """Without one, the fit has its own."""
    is_elm: bool = False


def labels(values: Any, task: str) -> list[str | float]:
    """As a `Fit` holds them."""
    return list(map(str if task == "classes" else float, np.ravel(values).tolist()))


def search_changes(key: str, seed: int) -> dict[str, Any]:
    """The parameters in which one of `SEARCHES` differs from the default search."""
    from optuna.samplers import RandomSampler

    if key == "random":
        return {"sampler": RandomSampler(seed)}
    return {"sampler": "classic"} if key == "classic" else {}


def _search(key: str, run: Run, fit: Fit) -> None:
    imports.load("lit_models.estimators.tuned_sdae")
    # No stored study: a fit that was killed starts again, so that its time is a whole fit's.
    changes = search_changes(key, run.settings.seed)
    estimator = run.estimator(storage=None, false_alarms=None, verbose=False, **changes)
    _train(estimator, run, fit, run.train_search)
    tried = [sorted(trial.params.items()) for trial in estimator.study_.get_trials(False)]
    positions = hashlib.sha256(repr(tried).encode()).hexdigest()[:16]
    trials, fitness, direction = estimator.history()
    fit.search = Trials(trials, fitness, direction, positions)


def _untuned(run: Run, fit: Fit) -> None:
    imports.load("lit_models.estimators.sdae")  # loading torch is no part of its time
    with threadpool_limits(run.resources.jobs), timed(fit):
        scores = run.untuned()
    fit.predictions, fit.note = labels(scores.predictions, run.parts.plan.task), scores.note


def _elm(name: str, run: Run, fit: Fit) -> None:
    imports.load("lit_models.estimators.elm")  # only now, since torch takes seconds
    kind = getattr(lit_models, name)
    estimator = kind(gpus=run.gpus, random_state=run.settings.seed, false_alarms=None)
    train, plan = run.parts.train, run.parts.plan
    with threadpool_limits(run.resources.jobs):
        _train(estimator, run, fit, lambda elm: elm.fit(train.X, train.y, groups=plan))


def _train(estimator: Any, run: Run, fit: Fit, train: Callable[[Any], Any]) -> None:
    parts = run.parts
    with timed(fit):
        train(estimator)
        predictions = estimator.model_.predict(parts.test.X)
    if parts.plan.task == "quantity" and not np.isfinite(predictions).all():
        raise ValueError("Some predictions are missing or infinite.")
    fit.predictions = labels(predictions, parts.plan.task)


def _baseline(key: str, run: Run, fit: Fit) -> None:
    """One that would be too slow gives no predictions, and says so in its note."""
    seed, jobs = run.settings.seed, run.resources.jobs
    with timed(fit):
        scores, left_out = rivals.score_baselines(run.parts, [key], seed, jobs)
    if left_out:
        fit.note = left_out[0]
    else:
        fit.predictions = labels(scores[0].predictions, run.parts.plan.task)
        fit.note = scores[0].note


_SAME_SEARCH = "The budget, the starts, the folds and the ensemble are those of PSO-SDAE."
_OWN = {
    "default": Contender("PSO-SDAE", partial(_search, "default"), "The search of psotune fit."),
    "untuned": Contender("Untuned SDAE", _untuned),
    "classic": Contender(
        "Classic swarm",
        partial(_search, "classic"),
        f"The SDAE, tuned by the textbook particle swarm. {_SAME_SEARCH}",
    ),
    "random": Contender(
        "Random search",
        partial(_search, "random"),
        f"The SDAE, tuned by positions that are drawn at random. {_SAME_SEARCH}",
    ),
    "elm": Contender(
        "ML-ELM",
        partial(_elm, "MLELMClassifier"),
        "MLELMClassifier with its defaults.",
        is_elm=True,
    ),
    "pso-elm": Contender(
        "PSO-ML-ELM",
        partial(_elm, "PSOMLELMClassifier"),
        "PSOMLELMClassifier with its defaults.",
        is_elm=True,
    ),
}
CONTENDERS = _OWN | {
    key: Contender(baseline.name, partial(_baseline, key)) for key, baseline in BASELINES.items()
}


def choose(asked: list[str] | None, task: str, weighted: bool) -> tuple[list[str], list[str]]:
    """The keys of the models that apply, and a sentence on any that do not."""
    keys = list(dict.fromkeys(asked or [*_OWN, *DEFAULT_MODELS[task]]))
    elms = [key for key in keys if CONTENDERS[key].is_elm]
    if not elms or (task == "classes" and not weighted):
        return keys, []
    names = " and ".join(CONTENDERS[key].name for key in elms)
    why = "take no --weight" if task == "classes" else "predict only classes"
    sentence = f"Left out: {names}, since the ELMs {why}."
    if keys == elms:
        raise ValueError(f"{sentence} Give other --models.")
    return [key for key in keys if key not in elms], [sentence]
