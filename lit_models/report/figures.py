"""Saves charts as 300 dpi PNG and SVG files."""

import os
from collections.abc import Sequence
from pathlib import Path

from matplotlib import style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from lit_models.report import charts
from lit_models.report.curves import History
from lit_models.report.drawing import DRAW, STYLE, WIDTH
from lit_models.report.lettering import Lettering
from lit_models.report.scores import Scores
from lit_models.report.text import printable
from lit_models.utils.files import atomic


def save_figures(folder: str | os.PathLike[str], scores: Scores, history: History) -> list[Path]:
    """Save the convergence, confusion and ROC figures in `folder`, and return their paths."""
    three = [charts.convergence(history), charts.confusion(scores), charts.roc(scores)]
    return save(Path(folder), three, Lettering(scores.classes, {}, [history.fitness]), scores)


def save(
    folder: Path, shown: Sequence[charts.Chart], words: Lettering, scores: Scores
) -> list[Path]:
    """Save each chart, and key.txt if the figures do not name everything in full."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    # "default" shuts out the user's own settings, such as LaTeX text or a missing font.
    with style.context(["default", STYLE, {"font.family": words.families}]):
        for chart in shown:
            figure = draw(chart, words)
            for suffix, metadata in ((".png", None), (".svg", {"Date": None})):
                paths.append(folder / f"{chart.name}{suffix}")
                with atomic(paths[-1]) as temporary:
                    figure.savefig(temporary, dpi=300, metadata=metadata)

    key = [f"{label}\t{name}" for label, name in words.key]
    if len(scores.classes) > charts.NAMED_CLASSES:
        key += [f"{i}\t{printable(name)}" for i, name in enumerate(scores.classes, 1)]
    if key:
        paths.append(folder / "key.txt")
        with atomic(paths[-1]) as temporary:
            temporary.write_text("\n".join(["In the figures\tName", *key, ""]), encoding="utf-8")
    else:
        (folder / "key.txt").unlink(missing_ok=True)  # it would explain earlier figures
    return paths


def draw(chart: charts.Chart, words: Lettering) -> Figure:
    figure = Figure(figsize=(WIDTH, WIDTH), dpi=300)
    FigureCanvasAgg(figure)
    figure.set_layout_engine("constrained", w_pad=0.08, h_pad=0.06)
    figure.suptitle(chart.title, x=0.015, ha="left", size=12)
    DRAW[chart.name](figure.add_subplot(), words, *chart.tables.values(), **chart.options)
    # Lay out once, not again for each file format.
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    figure.set_layout_engine(None)
    return figure
