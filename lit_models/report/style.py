"""The look that all figures share. They are narrow, so that they read on a phone."""

import math
from collections.abc import Sequence
from typing import cast

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import Formatter, MaxNLocator

from lit_models.report.text import width

_PLAIN = (1e-2, 1e6)  # beyond these, ticks would be mostly zeros

WIDTH = 5.2  # inches
INK, GREY, PALE = "#1f2933", "#7b8794", "#c3cbd4"
# The first seven are Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ["#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#333333"]
COLOURS += ["#7b4fb5", "#8c6d31", "#a3b800"]
BLUE, ORANGE = COLOURS[0], COLOURS[3]
MARKERS = "os^DvP<>hp*"
STYLE = {
    "font.size": 9.5,
    "text.parse_math": False,  # "$x$" is a name
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "xtick.labelsize": 9,
    "ytick.labelsize": 9,
    "grid.color": "#e6eaee",
    "grid.linewidth": 0.7,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "legend.columnspacing": 1.2,
    "legend.handlelength": 1.5,
    "legend.handletextpad": 0.5,
    "svg.hashsalt": "psosampler",  # the same figure gives the same file
}


def legend(ax: Axes, entries: Sequence[tuple[Artist, str]]) -> None:
    """A legend below the plot, in as many columns as fit. The figure grows to hold it."""
    if not entries:
        return
    lengths = np.array([width(label) + 6 for _, label in entries])
    columns = max(
        n
        for n in range(1, len(entries) + 1)
        if n == 1 or sum(part.max() for part in np.array_split(lengths, n)) <= 70
    )
    # The labels go in afterwards, because older releases drop any that starts with "_".
    handles = [handle for handle, _ in entries]
    box = ax.figure.legend(handles, [" "] * len(entries), loc="outside lower center", ncols=columns)
    for text, (_, label) in zip(box.get_texts(), entries, strict=True):
        text.set_text(label)
    lines = math.ceil(len(entries) / columns)
    figure_of(ax).set_figheight(figure_of(ax).get_figheight() + 0.2 * lines)


def figure_of(ax: Axes) -> Figure:
    return cast(Figure, ax.figure)  # never a subfigure


def nothing(ax: Axes, reason: str) -> None:
    figure_of(ax).set_figheight(1.5)
    ax.text(0.5, 0.5, reason, ha="center", va="center", c=GREY)
    ax.set_axis_off()


def quantity_axis(axis: Axis, label: str) -> None:
    """Label an axis whose limits are set. Huge or tiny units move a power of ten to the label."""
    low, high = axis.get_view_interval()
    largest, power = max(abs(low), abs(high)), 0
    if not _PLAIN[0] <= largest < _PLAIN[1] and high - low > largest / 1000:
        power = 3 * math.floor(math.log10(largest / 2) / 3)  # so the ticks reach 2 to 2,000
        label += f" (\N{MULTIPLICATION SIGN} 1e{power})"

    def tick(value: float, _: float) -> str:
        return Formatter.fix_minus(f"{value / 10.0**power:,.12g}")

    # Values that differ only in late digits make long labels, so fewer fit.
    ticks = 6 if high - low > largest / 1000 else 3
    axis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(tick)
    axis.set_label_text(label)
