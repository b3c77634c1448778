"""The whole report of a run: figures, a workbook and one HTML page."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lit_models.data.names import counted
from lit_models.model import Model
from lit_models.report import charts, comparison
from lit_models.report.breakdown import breakdown
from lit_models.report.curves import History
from lit_models.report.lettering import Lettering
from lit_models.report.measures import BaseScores
from lit_models.report.novelty import NoveltyScores
from lit_models.report.page import write_files
from lit_models.report.sections import sections
from lit_models.tuning.processes import in_forks


def write_report(
    folder: str | os.PathLike[str],
    *,
    model: Model,
    X_train: Any,
    y_train: ArrayLike,
    X_test: Any,
    y_test: ArrayLike,
    scores: Sequence[BaseScores],
    history: History,
    best_params: Mapping[str, Any],
    reading: str,
    notes: Sequence[str],
    cautions: Sequence[str] = (),
    title: str = "",
    seed: int = 0,
    novelty: NoveltyScores | None = None,
    n_jobs: int | None = 1,
) -> Path:
    """Write figures/, report.xlsx and report.html in `folder`, and return the page's path.

    Args:
        model: The fitted model.
        scores: Of `model` first, with its probabilities or its interval, then of its rivals on
            the same rows.
        history: The search that chose `best_params`.
        reading: The account of how the data file was read.
        notes: Sentences on how the run was done.
        cautions: Sentences to show beside the verdict.
        title: What the data is called, such as its file's name.
        novelty: What `score_novelty` found on the test rows.
        n_jobs: The cores to use, on Linux; None is all. The report is the same with any number.
    """
    folder, ours, seed = Path(folder), scores[0], seed % 2**32
    X_train, X_test = (_frame(model, X) for X in (X_train, X_test))
    if not len(X_test) == len(np.ravel(y_test)) == len(ours.truth):
        raise ValueError("The test rows, their labels and the scores differ in length.")
    if model.task.name != ours.TASK:
        raise ValueError(f"The model's task is {model.task.name}, but the scores' is {ours.TASK}.")
    own = sections(scores)
    own.check(model)
    duels = comparison.duels(scores)

    probes: list[Callable[[], Any]] = [
        partial(own.model_charts, model, X_test, seed),
        partial(charts.importance, model, X_test, ours, seed),  # as long as the other two
        partial(charts.noise, model, X_train, X_test, scores, seed),
    ]
    of_model, importance, noise = in_forks(probes, n_jobs)
    shown = [*own.charts(), importance, *of_model, noise, charts.convergence(history)]
    top = importance.tables["Feature importance"].head(charts.SHOWN_FEATURES)
    features = dict(zip(top["No."] - 1, top["Feature"], strict=True))
    others = [history.fitness, *(model.name for model in scores)]
    words = Lettering(own.classes, features, others, ours.wording)
    sheets = _score_sheets(scores, duels) | own.sheets(y_train)
    if each := breakdown(ours):
        sheets |= each.sheets()
    if novelty is not None:
        sheets |= novelty.sheets()
    if cautions:
        sheets["Cautions"] = pd.DataFrame({"Caution": cautions})
    return write_files(
        folder,
        own.template,
        shown,
        words,
        own.classes,
        sheets,
        best_params,
        reading,
        n_jobs=n_jobs,
        title=title,
        name=ours.name,
        ours=ours,
        scores=scores,
        measures=ours.MEASURES,
        bars=_bars(scores),
        findings=comparison.findings(scores, duels),
        outcomes={(d.rival, d.measure): d.outcome for d in duels},
        cautions=[*cautions, *own.cautions(y_train), *_on_groups(ours)],
        sizes={"training row": len(X_train), "test row": len(X_test), "feature": X_test.shape[1]},
        notes=notes,
        novelty=novelty,
        breakdown=each,
        **own.page(y_train),
    )


def _frame(model: Model, X: Any) -> pd.DataFrame:
    """The model's columns of `X`, with those that it reads as numbers in a numeric type."""
    frame = model.schema.select(X).copy(deep=False)
    for name, dtype in frame.dtypes[model.schema.measurements].items():
        if not isinstance(dtype, np.dtype):
            frame[name] = frame[name].to_numpy(float, na_value=np.nan)
    return frame


def _score_sheets(
    scores: Sequence[BaseScores], duels: Sequence[comparison.Duel]
) -> dict[str, pd.DataFrame]:
    measures = scores[0].MEASURES
    overall = [
        (model.name, measure.label, *getattr(model, key))
        for model in scores
        for key, measure in measures.items()
    ]
    tests = [(d.rival, measures[d.measure].label, d.lead, d.p_value, d.outcome) for d in duels]
    return {
        "Scores": pd.DataFrame(overall, columns=["Model", "Measure", "Score", "Low", "High"]),
        "Comparisons": pd.DataFrame(tests, columns=["Rival", "Measure", "Lead", "p", "Outcome"]),
    }


def _on_groups(ours: BaseScores) -> list[str]:
    if ours.group_count == len(ours.truth):
        return []
    members = "duplicate or related rows" if ours.windows is None else "one recording or block each"
    return [
        f"The {len(ours.truth):,} test rows form {counted(ours.group_count, 'group')} of "
        f"{members}. The intervals and comparisons allow for that."
    ]


def _bars(scores: Sequence[BaseScores]) -> list[list[float]]:
    """Each model's headline score and its interval, as percentages of the width of a drawing."""
    estimates = np.array([getattr(model, scores[0].tested[0]) for model in scores])
    bounded = estimates[np.isfinite(estimates)]
    places = (estimates - bounded.min()) / (np.ptp(bounded) or 1.0)
    return (100 * places.clip(0, 1)).round(1).tolist()
