"""All that a run does differently for classes and for a quantity."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from lit_models.model import Model
from lit_models.run.rows import Rows
from lit_models.tasks import Classes, Quantity


class Family(NamedTuple):
    """A choice of `--model`. The estimators go by name, since loading them takes seconds."""

    name: str
    tuned_name: str
    search: str
    single: str
    single_takes_plan: bool  # whether it holds rows out, as for a ridge or an interval
    takes_weights: bool


class RunTask(NamedTuple):
    what: str  # is predicted, within a sentence
    label_noun: str
    when_predicted: str
    families: dict[str, Family]
    scorings: Collection[str]
    default_scoring: str
    measures: tuple[str, ...]  # results.json has each as test_...; the first is the headline
    score: Callable[..., Any]  # from a name, a model, the test rows and keywords of the report's


def _score_classes(name: str, model: Model, test: Rows, **keywords: Any) -> Any:
    from lit_models import report

    proba = model.predict_proba(test.X)
    predicted = model.task.predictions(proba)
    return report.score(name, test.y, predicted, proba, classes=model.classes_, **keywords)


def _score_quantity(name: str, model: Model, test: Rows, **keywords: Any) -> Any:
    from lit_models import report

    predicted, interval = model.predict(test.X), model.predict_interval(test.X)
    return report.score_quantity(name, test.y, predicted, interval, **keywords)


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
                single_takes_plan=False,
                takes_weights=True,
            ),
            "elm": Family(
                "ML-ELM",
                "Tuned ML-ELM",
                "TunedMLELMClassifier",
                "MLELMClassifier",
                single_takes_plan=True,
                takes_weights=False,
            ),
        },
        scorings=list(Classes.scorings()),
        default_scoring=Classes.default_scoring,
        measures=("accuracy",),
        score=_score_classes,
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
                single_takes_plan=True,
                takes_weights=True,
            ),
        },
        scorings=list(Quantity(center=0.0, scale=1.0).scorings()),
        default_scoring=Quantity.default_scoring,
        measures=("rmse", "mae", "r2"),
        score=_score_quantity,
    ),
}
