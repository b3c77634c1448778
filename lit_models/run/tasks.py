"""All that a run does differently for classes and for a quantity."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np

from lit_models.model import Model
from lit_models.run.contents import Delivery
from lit_models.run.rows import Rows
from lit_models.tasks import Classes, Quantity
from lit_models.tasks.decision import EQUAL_COSTS, check_miss_cost, healthy_class


class Family(NamedTuple):
    """A choice of `--model`. The estimators go by name, since loading them takes seconds."""

    name: str
    tuned_name: str
    search: str
    single: str
    takes_weights: bool
    takes_unlabelled: bool = False


class RunTask(NamedTuple):
    what: str  # is predicted, within a sentence
    label_noun: str
    when_predicted: str
    families: dict[str, Family]
    scorings: Collection[str]
    default_scoring: str
    measures: tuple[str, ...]  # results.json has each as test_...; the first is the headline
    score: Callable[..., Any]  # from a name, a model, the test rows and keywords of the report's
    decision: Callable[[Rows, Delivery], dict[str, Any]]  # the estimator's keywords, once checked


def _score_classes(name: str, model: Model, test: Rows, **keywords: Any) -> Any:
    from lit_models import report

    task, proba = model.task, model.predict_proba(test.X)
    assert isinstance(task, Classes)
    keywords |= {"classes": task.classes, "decision": task.decision}
    return report.score(name, test.y, task.predictions(proba), proba, **keywords)


def _score_quantity(name: str, model: Model, test: Rows, **keywords: Any) -> Any:
    from lit_models import report

    predicted, interval = model.predict(test.X), model.predict_interval(test.X)
    return report.score_quantity(name, test.y, predicted, interval, **keywords)


def _decide_classes(train: Rows, delivery: Delivery) -> dict[str, Any]:
    miss_cost = EQUAL_COSTS if delivery.equal_costs else delivery.miss_cost
    if check_miss_cost(miss_cost) == 1 and delivery.healthy is None:
        return {"miss_cost": miss_cost}
    classes, counts = np.unique(train.y, return_counts=True)
    # By name, since a refit's rows may have other sizes and classes.
    healthy = classes[healthy_class(classes, counts, delivery.healthy)]
    return {"miss_cost": miss_cost, "healthy": healthy}


def _decide_quantity(train: Rows, delivery: Delivery) -> dict[str, Any]:
    given = {"--miss-cost": delivery.has_costs, "--healthy": delivery.healthy is not None}
    for option, is_given in given.items():
        if is_given:
            raise ValueError(
                f"The label is read as a quantity (see --task), so {option} has no use."
            )
    return {}


RUN_TASKS = {
    "classes": RunTask(
        what="classes",
        label_noun="class",
        when_predicted="the diagnosis",
        families={
            "sdae": Family(
                "SDAE",
                "PSO-SDAE",
                "PSOSDAEClassifier",
                "SDAEClassifier",
                takes_weights=True,
                takes_unlabelled=True,
            ),
            "elm": Family(
                "ML-ELM",
                "Tuned ML-ELM",
                "TunedMLELMClassifier",
                "MLELMClassifier",
                takes_weights=False,
            ),
        },
        scorings=list(Classes.scorings()),
        default_scoring=Classes.default_scoring,
        measures=("accuracy",),
        score=_score_classes,
        decision=_decide_classes,
    ),
    "quantity": RunTask(
        what="a quantity",
        label_noun="label",
        when_predicted="the prediction",
        families={
            "sdae": Family(
                "SDAE",
                "PSO-SDAE",
                "PSOSDAERegressor",
                "SDAERegressor",
                takes_weights=True,
            ),
        },
        scorings=list(Quantity(center=0.0, scale=1.0).scorings()),
        default_scoring=Quantity.default_scoring,
        measures=("rmse", "mae", "r2"),
        score=_score_quantity,
        decision=_decide_quantity,
    ),
}
