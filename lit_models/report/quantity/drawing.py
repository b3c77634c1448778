"""Draws each chart for a quantity from its table alone."""

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from lit_models.report.lettering import Lettering
from lit_models.report.style import BLUE, GREY, INK, ORANGE, figure_of, legend, quantity_axis
from lit_models.tasks.quantity import COVERAGE

_MANY_DOTS = 500


def predicted(ax: Axes, words: Lettering, table: pd.DataFrame) -> None:
    figure_of(ax).set_figheight(4.2)
    dots = _dots(ax, table["True"], table["Predicted"], BLUE)
    values = table[["True", "Predicted"]].to_numpy()
    ends = [values.min(), values.max()]
    (diagonal,) = ax.plot(ends, ends, c=INK, lw=0.9)
    quantity_axis(ax.xaxis, "True value")
    quantity_axis(ax.yaxis, "Predicted value")
    ax.grid()
    legend(ax, [(dots, words.wording("Test row")), (diagonal, "Perfect prediction")])


def residuals(ax: Axes, words: Lettering, table: pd.DataFrame) -> None:
    figure_of(ax).set_figheight(4.2)
    table = table.sort_values("Predicted")
    x, y = table["Predicted"], table["Residual"]
    entries: list[tuple[Artist, str]] = []
    if "Interval low" in table:
        low, high = table["Interval low"], table["Interval high"]
        band = ax.fill_between(x, low, high, color=BLUE, alpha=0.12, lw=0)
        inside = y.between(low, high)
        entries.append((band, f"{COVERAGE:.0%} interval"))
        entries.append((_dots(ax, x, y.where(inside), BLUE), "Inside it"))
        entries.append((_dots(ax, x, y.mask(inside), ORANGE), "Outside it"))
    else:
        entries.append((_dots(ax, x, y, BLUE), words.wording("Test row")))
    ax.axhline(0, c=INK, lw=0.9)
    quantity_axis(ax.xaxis, "Predicted value")
    quantity_axis(ax.yaxis, "True less predicted")
    ax.grid()
    legend(ax, entries)


def coverage(ax: Axes, words: Lettering, table: pd.DataFrame) -> None:
    figure_of(ax).set_figheight(3.6)
    colours = np.where(table["High"] < COVERAGE, ORANGE, BLUE)
    aim = ax.axhline(COVERAGE, c=GREY, ls="--", lw=1)
    ax.hlines(table["Coverage"], table["From"], table["To"], color=colours, lw=2, clip_on=False)
    ax.vlines(table["Predicted"], table["Low"], table["High"], color=colours, lw=0.9)
    ax.scatter(table["Predicted"], table["Coverage"], s=22, c=colours, zorder=3, clip_on=False)
    ax.set(ylabel="True values inside the interval", ylim=(min(0.5, table["Low"].min()), 1))
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    quantity_axis(ax.xaxis, "Predicted value")
    ax.grid(axis="y")
    band = Line2D([], [], c=BLUE, marker="o", ms=4.5)
    legend(ax, [(band, words.wording("Band of test rows")), (aim, "Aim")])


def _dots(ax: Axes, x: pd.Series, y: pd.Series, colour: str) -> Line2D:
    size, alpha = (2.8, 0.5) if len(x) > _MANY_DOTS else (4, 0.7)
    return ax.plot(x, y, "o", ms=size, mew=0, c=colour, alpha=alpha)[0]
