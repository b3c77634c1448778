"""Draws the charts of repeated splits from their tables alone."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from lit_models.report.lettering import Lettering
from lit_models.report.style import BLUE, COLOURS, GREY, INK, figure_of, legend, quantity_axis

_LINES = ("-", "--", ":")  # searches begin alike, and one solid line would hide the others


def mean_scores(
    ax: Axes, words: Lettering, means: pd.DataFrame, each: pd.DataFrame, label: str, shares: bool
) -> None:
    figure_of(ax).set_figheight(1.2 + 0.33 * len(means))
    for place, (name, mean, low, high) in enumerate(means.itertuples(index=False)):
        colour = INK if place else BLUE
        values = each[name].dropna()
        ax.plot(values, np.full(len(values), place + 0.22), "|", ms=5, c=GREY)
        ax.plot([low, high], [place, place], c=colour, lw=1.5)
        ax.plot(mean, place, "o", ms=5, c=colour)
    ax.set_yticks(range(len(means)), list(means["Model"]))
    ax.set(ylim=(len(means) - 0.4, -0.6))
    if shares:
        ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        ax.xaxis.set_major_formatter(PercentFormatter(1))
        ax.set(xlabel=label)
    else:
        quantity_axis(ax.xaxis, label)
    ax.grid(axis="x")


def searches(ax: Axes, words: Lettering, table: pd.DataFrame, fitness: str) -> None:
    figure_of(ax).set_figheight(3.6)
    entries = []
    for place, name in enumerate(table):
        colour, dashes = COLOURS[place], _LINES[place % len(_LINES)]
        (line,) = ax.step(table.index, table[name], where="post", c=colour, ls=dashes, lw=1.8)
        entries.append((line, str(name)))
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    ax.set(xlabel="Trials")
    quantity_axis(ax.yaxis, f"Best validation {fitness}")
    ax.grid(axis="y")
    legend(ax, entries)
