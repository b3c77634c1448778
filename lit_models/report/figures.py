"""Saves charts as 300 dpi PNG and SVG files."""

import io
import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from matplotlib import style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from lit_models.report import charts, drawing
from lit_models.report.curves import History
from lit_models.report.detection import drawing as detection_drawing
from lit_models.report.lettering import Lettering
from lit_models.report.measures import BaseScores
from lit_models.report.quantity import drawing as quantity_drawing
from lit_models.report.repeated import drawing as repeated_drawing
from lit_models.report.sections import sections
from lit_models.report.style import STYLE, WIDTH
from lit_models.report.text import printable
from lit_models.tuning.processes import in_forks
from lit_models.utils.files import atomic

_FORMATS: dict[str, dict[str, Any]] = {
    "png": {"pil_kwargs": {"compress_level": 3}},  # nearly twice as quick as 6, and 25% larger
    "svg": {"metadata": {"Date": None}},  # the same figure gives the same file
}
_DRAW: dict[str, Callable[..., None]] = {
    "convergence": drawing.convergence,
    "confusion": drawing.confusion,
    "roc": drawing.roc,
    "reliability": drawing.reliability,
    "precision_recall": drawing.precision_recall,
    "learned_features": drawing.learned_features,
    "feature_importance": drawing.feature_importance,
    "noise": drawing.noise,
    "predicted": quantity_drawing.predicted,
    "residuals": quantity_drawing.residuals,
    "coverage": quantity_drawing.coverage,
    "novelty_over_time": detection_drawing.novelty_over_time,
    "trade_off": detection_drawing.trade_off,
    "mean_scores": repeated_drawing.mean_scores,
    "searches": repeated_drawing.searches,
}


def save_figures(
    folder: str | os.PathLike[str], scores: BaseScores, history: History, n_jobs: int | None = 1
) -> list[Path]:
    """Save the figures that need no model in `folder`, and return their paths.

    They are the convergence; then the confusion matrix and ROC curves, or for a quantity the
    predicted against the true values, the residuals and the coverage of any interval.
    """
    own = sections([scores])
    shown = [charts.convergence(history), *own.charts()]
    words = Lettering(own.classes, {}, [history.fitness])
    return save(Path(folder), shown, words, own.classes, n_jobs)


def remove(folder: Path, name: str) -> None:
    """The files of one chart, if there are any."""
    for suffix in _FORMATS:
        (folder / f"{name}.{suffix}").unlink(missing_ok=True)


def save(
    folder: Path,
    shown: Sequence[charts.Chart],
    words: Lettering,
    classes: Sequence[str],
    n_jobs: int | None = 1,
) -> list[Path]:
    """Save each chart, and key.txt if the figures do not name everything in full."""
    folder.mkdir(parents=True, exist_ok=True)
    # "default" shuts out the user's own settings, such as LaTeX text or a missing font.
    with style.context(["default", STYLE, {"font.family": words.families}]):
        drawn = in_forks([partial(_files, chart, words) for chart in shown], n_jobs)
    paths = []
    for files in drawn:
        for name, content in files.items():
            paths.append(folder / name)
            with atomic(paths[-1]) as temporary:
                temporary.write_bytes(content)

    key = [f"{label}\t{name}" for label, name in words.key]
    if len(classes) > charts.NAMED_CLASSES:
        key += [f"{i}\t{printable(name)}" for i, name in enumerate(classes, 1)]
    if key:
        paths.append(folder / "key.txt")
        with atomic(paths[-1]) as temporary:
            temporary.write_text("\n".join(["In the figures\tName", *key, ""]), encoding="utf-8")
    else:
        (folder / "key.txt").unlink(missing_ok=True)  # it would explain earlier figures
    return paths


def _files(chart: charts.Chart, words: Lettering) -> dict[str, bytes]:
    figure, files = draw(chart, words), {}
    for kind, options in _FORMATS.items():
        content = io.BytesIO()
        figure.savefig(content, format=kind, dpi=300, **options)
        files[f"{chart.name}.{kind}"] = content.getvalue()
    return files


def draw(chart: charts.Chart, words: Lettering) -> Figure:
    figure = Figure(figsize=(WIDTH, WIDTH), dpi=300)
    FigureCanvasAgg(figure)
    figure.set_layout_engine("constrained", w_pad=0.08, h_pad=0.06)
    figure.suptitle(chart.title, x=0.015, ha="left", size=12)
    _DRAW[chart.name](figure.add_subplot(), words, *chart.tables.values(), **chart.options)
    # Lay out once, not again for each file format.
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    figure.set_layout_engine(None)
    return figure
