"""Draws a detector's charts from their tables alone."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.lines import Line2D
from matplotlib.ticker import NullFormatter, PercentFormatter

from lit_models.report.detection.charts import FAULT, HEALTHY, UNLABELLED
from lit_models.report.lettering import Lettering
from lit_models.report.style import (
    BLUE,
    COLOURS,
    GREY,
    INK,
    MARKERS,
    ORANGE,
    WIDTH,
    figure_of,
    legend,
    quantity_axis,
)

_STATES = {UNLABELLED: GREY, FAULT: ORANGE, HEALTHY: BLUE}  # the last is drawn on top
_RANGE = (1e-2, 1e4)  # of the novelty; a wilder one is pinned to the edge
_MANY_DOTS = 1500
_LINEAR_BELOW = 0.01  # false-alarm rates, so that 0 has a place on a logarithmic axis


def novelty_over_time(ax: Axes, words: Lettering, table: pd.DataFrame) -> None:
    figure_of(ax).set_size_inches(2 * WIDTH, 3.7)
    axis = "Time" if "Time" in table else "Row"
    is_dated = table[axis].dtype.kind not in "iuf"
    x = pd.to_datetime(table[axis], format="ISO8601") if is_dated else table[axis]
    novelty, many = table["Novelty"].clip(*_RANGE), len(table) > _MANY_DOTS
    entries: list[tuple[Artist, str]] = []
    for state, colour in _STATES.items():
        if (rows := table["State"] == state).any():
            size = 2 if many else 3.2
            ax.plot(
                x[rows], novelty[rows], "o", ms=size, mew=0, c=colour, alpha=0.7, rasterized=many
            )
            entries.insert(0, (Line2D([], [], ls="", marker="o", ms=5, mew=0, c=colour), state))
    entries.append((ax.axhline(1, c=INK, lw=1, ls="--"), "Threshold"))

    low, high = min(novelty.min(), 0.5), max(novelty.max(), 2)
    pinned = f" ({_RANGE[1]:,.0f} or more at the top)" if high == _RANGE[1] else ""
    ax.set(yscale="log", ylim=(low / 1.15, high * 1.15), ylabel=f"Novelty{pinned}")
    steps = (1, 2, 5) if high / low < 300 else (1,)
    ticks = np.outer(10.0 ** np.arange(-2, 5), steps).ravel()
    ticks = ticks[(low <= ticks) & (ticks <= high)]
    ax.set_yticks(ticks, [f"{tick:,g}" for tick in ticks])
    ax.yaxis.set_minor_formatter(NullFormatter())
    if is_dated:
        ax.xaxis.set_major_locator(locator := AutoDateLocator())
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    else:
        quantity_axis(ax.xaxis, words.wording(axis))
    ax.grid(axis="y")
    legend(ax, entries)


def trade_off(ax: Axes, words: Lettering, curves: pd.DataFrame, own: pd.DataFrame) -> None:
    figure_of(ax).set_figheight(3.9)
    entries: list[tuple[Artist, str]] = []
    for i, (name, alarms, found) in enumerate(own.itertuples(index=False)):
        curve = curves[curves["Model"] == name]
        look: dict[str, Any] = {"c": COLOURS[i], "lw": 1.3 if i else 2.2, "zorder": 3 if i else 4}
        ax.step(curve["False alarm rate"], curve["Detection rate"], where="post", **look)
        (mark,) = ax.plot(
            alarms, found, marker=MARKERS[i], mec="white", ms=7, clip_on=False, **look
        )
        entries.append((mark, name))
    ax.set_xscale("symlog", linthresh=_LINEAR_BELOW, linscale=0.5)
    ax.set(xlim=(0, 1), ylim=(0, 1.02), xlabel="False alarms", ylabel="Detection rate")
    ax.set_xticks([0, 0.01, 0.03, 0.1, 0.3, 1])
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.grid()
    legend(ax, entries)
