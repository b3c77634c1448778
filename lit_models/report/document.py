"""The whole report of a run: figures, a workbook and one HTML page."""

import base64
import os
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lit_models.data.names import counted
from lit_models.model import Model
from lit_models.report import charts, comparison, figures
from lit_models.report.curves import History
from lit_models.report.lettering import Lettering
from lit_models.report.measures import BaseScores
from lit_models.report.sections import sections
from lit_models.report.text import percent, printable
from lit_models.report.workbook import write_workbook
from lit_models.utils.files import atomic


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

    importance = charts.importance(model, X_test, ours, seed)
    shown = [
        *own.charts(),
        importance,
        *own.model_charts(model, X_test, seed),
        charts.noise(model, X_train, X_test, scores, seed),
        charts.convergence(history),
    ]
    top = importance.tables["Feature importance"].head(charts.SHOWN_FEATURES)
    features = dict(zip(top["No."] - 1, top["Feature"], strict=True))
    words = Lettering(own.classes, features, [history.fitness, *(s.name for s in scores)])
    figures.save(folder / "figures", shown, words, own.classes)

    settings = {
        name: value if isinstance(value, Real) else str(value)
        for name, value in best_params.items()
    }
    sheets = _score_sheets(scores, duels) | own.sheets(y_train)
    for chart in shown:
        sheets |= chart.tables
    sheets["Settings"] = pd.DataFrame(
        list(settings.items()), columns=["Setting", "Value"], dtype=object
    )
    if words.key:
        sheets["Key"] = pd.DataFrame(words.key, columns=["In the figures", "Name"])
    about = [(sheet, chart.caption) for chart in shown for sheet in chart.tables]
    sheets["About"] = pd.DataFrame(about, columns=["Sheet", "Its figure"])
    write_workbook(folder / "report.xlsx", sheets)

    drawn = {c.name: (folder / "figures" / f"{c.name}.svg").read_bytes() for c in shown}
    page = _template(own.template).render(
        title=title,
        ours=ours,
        scores=scores,
        measures=ours.MEASURES,
        bars=_bars(scores),
        findings=comparison.findings(scores, duels),
        outcomes={(d.rival, d.measure): d.outcome for d in duels},
        cautions=[*cautions, *own.cautions(y_train), *_on_groups(ours)],
        charts={chart.name: chart for chart in shown},
        images={name: base64.b64encode(svg).decode() for name, svg in drawn.items()},
        key=words.key,
        sizes={"training row": len(X_train), "test row": len(X_test), "feature": X_test.shape[1]},
        settings={name: _setting(value) for name, value in settings.items()},
        reading=reading.expandtabs().splitlines(),
        notes=notes,
        **own.page(y_train),
    )
    with atomic(folder / "report.html") as temporary:
        temporary.write_text(page, encoding="utf-8")
    return folder / "report.html"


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
    return [
        f"The {len(ours.truth):,} test rows form {counted(ours.group_count, 'group')} of duplicate "
        "or related rows. The intervals and comparisons allow for that."
    ]


def _bars(scores: Sequence[BaseScores]) -> list[list[float]]:
    """Each model's headline score and its interval, as percentages of the width of a drawing."""
    estimates = np.array([getattr(model, scores[0].tested[0]) for model in scores])
    bounded = estimates[np.isfinite(estimates)]
    places = (estimates - bounded.min()) / (np.ptp(bounded) or 1.0)
    return (100 * places.clip(0, 1)).round(1).tolist()


def _setting(value: Any) -> str:
    return str(value) if isinstance(value, str | Integral) else f"{value:.4g}"


def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("lit_models.report", ""),
        autoescape=True,
        finalize=lambda value: value if hasattr(value, "__html__") else printable(value),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": percent,
        "counted": counted,
        "thousands": "{:,}".format,
    }
    return environment.get_template(name)
