"""The whole report of a run: figures, a workbook and one HTML page."""

import base64
import os
from collections.abc import Mapping, Sequence
from importlib import resources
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
from lit_models.report.scores import Scores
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
    scores: Sequence[Scores],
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
        scores: Of `model` first, with its probabilities, then of its rivals on the same rows.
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
    if ours.classes[: len(model.classes_)] != list(map(str, np.ravel(model.classes_).tolist())):
        raise ValueError("The first scores must be the model's, made with classes=model.classes_.")
    duels = comparison.duels(scores)

    importance = charts.importance(model, X_test, ours, seed)
    shown = [
        charts.confusion(ours),
        charts.roc(ours),
        importance,
        charts.learned_features(model, X_test, ours, seed),
        charts.noise(model, X_train, X_test, scores, seed),
        charts.convergence(history),
    ]
    top = importance.tables["Feature importance"].head(charts.SHOWN_FEATURES)
    features = dict(zip(top["No."] - 1, top["Feature"], strict=True))
    words = Lettering(ours.classes, features, [history.fitness, *(s.name for s in scores)])
    figures.save(folder / "figures", shown, words, ours)

    sizes = pd.Series(np.ravel(y_train)).value_counts()
    trained = {str(label): int(n) for label, n in sizes.items()}
    settings = {
        name: value if isinstance(value, Real) else str(value)
        for name, value in best_params.items()
    }
    sheets = _score_sheets(scores, duels, trained)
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
    page = _template().render(
        title=title,
        ours=ours,
        scores=scores,
        measures=comparison.MEASURES,
        findings=comparison.findings(scores, duels),
        outcomes={(d.rival, d.measure): d.outcome for d in duels},
        cautions=[*cautions, *_cautions(ours, trained)],
        classes=zip(ours.classes, ours.support, comparison.per_class(scores), strict=True),
        trained=trained,
        mistakes=_mistakes(ours),
        charts={chart.name: chart for chart in shown},
        images={name: base64.b64encode(svg).decode() for name, svg in drawn.items()},
        key=words.key,
        sizes={"training row": len(X_train), "test row": len(X_test), "feature": X_test.shape[1]},
        settings={name: _setting(value) for name, value in settings.items()},
        reading=reading.expandtabs().splitlines(),
        notes=notes,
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
    scores: Sequence[Scores], duels: Sequence[comparison.Duel], trained: dict[str, int]
) -> dict[str, pd.DataFrame]:
    ours = scores[0]
    overall = [
        (model.name, label, *getattr(model, measure))
        for model in scores
        for measure, label in comparison.MEASURES.items()
    ]
    tests = [(d.rival, comparison.MEASURES[d.measure], *d[2:]) for d in duels]
    rows = zip(ours.classes, ours.support, comparison.per_class(scores), strict=True)
    classes = [
        (i, name, trained.get(name, 0), support, *(value for pair in pairs for value in pair))
        for i, (name, support, pairs) in enumerate(rows, 1)
    ]
    heads = [f"{model.name} {what}" for model in scores for what in ("precision", "recall")]
    return {
        "Scores": pd.DataFrame(overall, columns=["Model", "Measure", "Score", "Low", "High"]),
        "Comparisons": pd.DataFrame(tests, columns=["Rival", "Measure", "Lead", "p", "Outcome"]),
        "Classes": pd.DataFrame(
            classes, columns=["No.", "Class", "Training rows", "Test rows", *heads]
        ),
    }


def _cautions(ours: Scores, trained: dict[str, int]) -> list[str]:
    """What limits the trust that the scores deserve."""

    def some(names: list[str]) -> str:
        more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
        return ", ".join(f"“{name}”" for name in names[:5]) + more

    sizes = list(zip(ours.classes, ours.support, ours.recall, strict=True))
    kinds = {
        "Not in the training rows, so counted as wrong for every model": [
            name for name, rows, _ in sizes if rows and name not in trained
        ],
        "Not in the test rows, so not checked at all": [name for name, n, _ in sizes if n == 0],
        "Never recognised in the test rows": [
            name for name, _, recall in sizes if recall == 0 and name in trained
        ],
        "Fewer than 10 test rows, so precision and recall are rough": [
            name for name, rows, _ in sizes if 0 < rows < 10
        ],
    }
    cautions = [f"{kind}: {some(names)}." for kind, names in kinds.items() if names]
    if (groups := int(ours.groups.max()) + 1) < len(ours.truth):
        cautions.append(
            f"The {len(ours.truth):,} test rows form {counted(groups, 'group')} of duplicate or "
            "related rows. The intervals and comparisons allow for that."
        )
    return cautions


def _mistakes(ours: Scores) -> list[tuple[str, str, int, float]]:
    """The commonest (true class, predicted class, rows, share of the true class)."""
    wrong = ours.confusion - np.diag(ours.confusion.diagonal())
    order = np.argsort(-wrong, axis=None, kind="stable")[: min(5, np.count_nonzero(wrong))]
    return [
        (ours.classes[i], ours.classes[j], wrong[i, j], wrong[i, j] / ours.support[i])
        for i, j in zip(*np.unravel_index(order, wrong.shape), strict=True)
    ]


def _setting(value: Any) -> str:
    return str(value) if isinstance(value, str | Integral) else f"{value:.4g}"


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True,
        finalize=lambda value: value if hasattr(value, "__html__") else printable(value),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": percent, "counted": counted, "thousands": "{:,}".format}
    source = resources.files("lit_models.report").joinpath("report.html")
    return environment.from_string(source.read_text(encoding="utf-8"))
