"""Draws each chart from its tables alone."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import PowerNorm
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator, PercentFormatter

from lit_models.report.charts import NAMED_CLASSES, SHOWN_FEATURES
from lit_models.report.lettering import Lettering
from lit_models.report.measures import Measure
from lit_models.report.style import (
    BLUE,
    COLOURS,
    GREY,
    INK,
    MARKERS,
    PALE,
    WIDTH,
    figure_of,
    legend,
    nothing,
    quantity_axis,
)
from lit_models.report.text import percent, shorten, width

# The shares above which a cell of the confusion matrix is too dark for dark figures.
_DARK_BLUE, _DARK_ORANGE = 0.38, 0.55


def convergence(
    ax: Axes, words: Lettering, table: pd.DataFrame, fitness: str, rising: bool
) -> None:
    figure_of(ax).set_figheight(3.9)
    scored = table.dropna(subset="Fitness")
    if scored.empty:
        return nothing(ax, "No trial gave a score")
    trial, value, many = scored["Trial"], scored["Fitness"], len(scored) > 2000
    (dots,) = ax.plot(trial, value, "o", ms=2 if many else 3.2, mew=0, c=GREY, alpha=0.55)
    dots.set_rasterized(many)
    (best,) = ax.step(table["Trial"], table["Best so far"], where="post", c=BLUE, lw=2, zorder=4)
    entries = [(dots, "Trial"), (best, "Best so far")]
    if 1 < scored["Generation"].nunique() < len(scored):
        middle = scored.groupby("Generation")[["Trial", "Median of generation"]].median()
        (line,) = ax.plot(*middle.to_numpy().T, c=COLOURS[1], lw=1.5)
        entries.append((line, "Median of generation"))

    # A few very bad trials would flatten the rest, so they are pinned to the edge.
    top, bulk = (value.max(), value.quantile(0.1)) if rising else (value.min(), value.quantile(0.9))
    edge = bulk + 0.75 * (bulk - top)
    beyond = value < edge if rising else value > edge
    if beyond.any() and bulk != top:
        ax.set(ylim=sorted([edge, top + 0.05 * (top - edge)]))
        marks, shape = np.full(beyond.sum(), edge), "v" if rising else "^"
        (pins,) = ax.plot(trial[beyond], marks, shape, ms=4, mew=0, c=GREY, clip_on=False)
        entries.append((pins, "Off scale"))
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    ax.set(xlabel="Trial")
    quantity_axis(ax.yaxis, f"Validation {shorten(words.text(fitness, 'score'), 28)}")
    ax.grid(axis="y")
    legend(ax, entries)


def confusion(ax: Axes, words: Lettering, counts: pd.DataFrame, shares: pd.DataFrame) -> None:
    k, share = len(counts), shares.fillna(0).to_numpy()
    # The root scale keeps a small share of mistakes visible.
    norm, right = PowerNorm(0.5, 0, 1), np.eye(k, dtype=bool)
    blues, oranges = (colormaps[name](0.9 * norm(share)) for name in ("Blues", "Oranges"))
    colours = np.where(right[..., None], blues, oranges)
    colours[share == 0] = (0.97, 0.975, 0.98, 1)
    edges = np.arange(k + 1) - 0.5
    if k <= 40:
        ax.pcolormesh(edges, edges, colours, edgecolors="white", linewidth=min(1.5, 12 / k))
    else:
        ax.imshow(colours, interpolation="none")
    ax.set(xlim=edges[[0, -1]], ylim=edges[[-1, 0]], aspect="equal")
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)

    side = float(np.clip(2.6 + 0.21 * k, WIDTH, 8))
    if k <= 40:
        longest, size = max(map(width, words.classes)), 9 if k <= 26 else 7.5
        flat = longest * 0.085 * k <= side - 0.6 - 0.075 * longest
        slant: dict[str, Any] = {"rotation": 45 if k <= 20 else 90, "rotation_mode": "anchor"}
        slant |= {"ha": "right", "va": "center"}
        ax.set_xticks(range(k), words.classes, size=size, **({} if flat else slant))
        ax.set_yticks(range(k), words.classes, size=size)
        height = min(side - 0.06 * longest, 2.6 + 0.55 * k) if flat else side
        figure_of(ax).set_size_inches(side, height)
        ax.set(xlabel="Predicted class", ylabel="True class")
    else:
        numbers = [int(n) for n in MaxNLocator(12, steps=[1, 2, 5, 10]).tick_values(1, k)]
        numbers = [1, *(n for n in numbers if 1 < n <= k)]
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_ticks([n - 1 for n in numbers], list(map(str, numbers)))
        figure_of(ax).set_size_inches(6, 5.6)
        ax.set(xlabel="Predicted class (number)", ylabel="True class (number)")

    if k <= 30:
        cell = 72 * (side - 0.6 - 0.075 * longest) / k
        for (i, j), rows in np.ndenumerate(counts.to_numpy()):
            if rows or k <= 6:
                text = f"{rows:,}"
                colour = INK if rows else GREY
                if share[i, j] > (_DARK_BLUE if i == j else _DARK_ORANGE):
                    colour = "white"
                fit = min(14, 0.55 * cell, 1.35 * cell / len(text))
                ax.text(j, i, text, ha="center", va="center", size=fit, c=colour, in_layout=False)
    else:
        scale = ScalarMappable(PowerNorm(0.5, 0, 1 / 0.81), "Oranges")
        bar = ax.figure.colorbar(scale, ax=ax, shrink=0.5, format=PercentFormatter(1, decimals=0))
        bar.set_ticks([0, 0.05, 0.25, 0.5, 1])
        bar.ax.set(ylim=(0, 1), ylabel="Mistakes, as a share of the true class")


def roc(ax: Axes, words: Lettering, points: pd.DataFrame, areas: pd.DataFrame) -> None:
    figure_of(ax).set_figheight(4.2)
    if areas.empty:
        return nothing(ax, "No class has a curve")
    many = len(areas) > NAMED_CLASSES
    named = areas.nsmallest(5, "AUC") if many else areas
    curves = {
        number: curve[["False alarm rate", "Detection rate"]].to_numpy()
        for number, curve in points.groupby("No.")
    }
    ax.plot([0, 1], [0, 1], ":", c=GREY, lw=1)
    entries = []
    for rank, (number, area) in enumerate(zip(named["No."], named["AUC"], strict=True)):
        colour = COLOURS[rank if len(words.classes) > NAMED_CLASSES else number - 1]
        (line,) = ax.plot(*curves.pop(number).T, c=colour, lw=1.6, zorder=3)
        entries.append((line, f"{words.classes[number - 1]}  (AUC {area:.3f})"))
    if many:
        rest = np.vstack([part for curve in curves.values() for part in (curve, [[np.nan] * 2])])
        entries.append((ax.plot(*rest.T, c=PALE, lw=0.7)[0], f"{len(curves)} other classes"))
    ax.set(xlim=(-0.02, 1), ylim=(0, 1.02))
    ax.set(xlabel="False alarm rate (false positives)", ylabel="Detection rate (true positives)")
    _shares_on_both_axes(ax)
    legend(ax, entries)


def reliability(ax: Axes, words: Lettering, table: pd.DataFrame) -> None:
    figure_of(ax).set_figheight(4.2)
    (diagonal,) = ax.plot([0, 1], [0, 1], ":", c=GREY, lw=1)
    entries = []
    for i, (name, bins) in enumerate(table.groupby("Of", sort=False)):
        number, given = bins["No."].iloc[0], bins["Probability"]
        ax.vlines(given, bins["Low"], bins["High"], color=COLOURS[i], lw=1, alpha=0.45)
        look: dict[str, Any] = {"c": COLOURS[i], "marker": MARKERS[i], "ms": 4.5, "lw": 1.4}
        (line,) = ax.plot(given, bins["Share true"], **look)
        entries.append((line, str(name) if pd.isna(number) else words.classes[number - 1]))
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    ax.set(
        xlabel="Probability given", ylabel=words.wording("Share of those rows where it was true")
    )
    _shares_on_both_axes(ax)
    legend(ax, [*entries, (diagonal, "Perfect")])


def precision_recall(
    ax: Axes, words: Lettering, points: pd.DataFrame, summary: pd.DataFrame
) -> None:
    figure_of(ax).set_figheight(4.2)
    entries = []
    for rank, (number, _, average, recall, precision) in enumerate(summary.to_numpy()):
        colour = COLOURS[rank if len(words.classes) > NAMED_CLASSES else number - 1]
        curve = points[points["No."] == number]
        x, y = [0, *curve["Recall"]], [curve["Precision"].iloc[0], *curve["Precision"]]
        (line,) = ax.step(x, y, where="pre", c=colour, lw=1.6)
        if pd.notna(precision):  # else the class is never named
            ax.plot(recall, precision, "o", c=colour, ms=7, mec="white", zorder=4)
        entries.append((line, f"{words.classes[number - 1]}  (AP {average:.3f})"))
    ax.set(xlim=(0, 1.02), ylim=(-0.02, 1.02))
    ax.set(xlabel=words.wording("Recall (rows found)"), ylabel="Precision (alarms that are right)")
    _shares_on_both_axes(ax)
    legend(ax, entries)


def _shares_on_both_axes(ax: Axes) -> None:
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    ax.grid()


def learned_features(ax: Axes, words: Lettering, table: pd.DataFrame, method: str) -> None:
    figure_of(ax).set_figheight(4.2)
    many, entries = table["No."].nunique() > NAMED_CLASSES, []
    placed: list[np.ndarray] = []
    span = np.ptp(table[["x", "y"]].to_numpy(), axis=0) + 1e-12
    for rank, (number, rows) in enumerate(table.groupby("No.")):
        xy, name = rows[["x", "y"]].to_numpy(), words.classes[number - 1]
        i = rank if len(words.classes) > NAMED_CLASSES else number - 1
        colour, marker = COLOURS[i % len(COLOURS)], MARKERS[i % len(MARKERS)]
        (dots,) = ax.plot(*xy.T, marker, ms=4.6, mew=0.3, mec="white", c=colour, alpha=0.85)
        if not many:
            entries.append((dots, name))
            continue
        # Too many for a legend: label each class at its most central row, where there is room.
        centre = xy[np.abs((xy - np.median(xy, axis=0)) / span).sum(axis=1).argmin()]
        if all((np.abs(centre - other) > span * (0.06, 0.04)).any() for other in placed):
            placed.append(centre)
            label = name if max(map(width, words.classes)) <= 3 else str(number)
            halo = [withStroke(linewidth=2.2, foreground="white")]
            x, y = centre
            ax.text(x, y, label, size=8.5, ha="center", va="center", path_effects=halo, zorder=4)
    wrong = table.loc[~table["Predicted right"], ["x", "y"]].to_numpy()
    if 0 < len(wrong) <= 100 and not many:  # more would bury the map
        (rings,) = ax.plot(*wrong.T, "o", ms=8, mfc="none", mec=INK, mew=0.6)
        entries.append((rings, "Predicted wrongly"))
    ax.set(xticks=[], yticks=[], xlabel=f"{method} 1", ylabel=f"{method} 2")
    legend(ax, entries)


def feature_importance(ax: Axes, words: Lettering, table: pd.DataFrame, measure: Measure) -> None:
    top = table.head(SHOWN_FEATURES)
    figure_of(ax).set_figheight(max(1.9, 1.1 + 0.2 * len(top)))
    places = np.arange(len(top))
    change = "Fall" if measure.higher_is_better else "Rise"
    ax.barh(places, top[change], height=0.68, color=np.where(top["Low"] > 0, BLUE, PALE))
    ax.hlines(places, top["Low"], top["High"], color=INK, lw=0.9)
    ax.axvline(0, c=GREY, lw=0.7)
    ax.set_yticks(places, [words.features[number - 1] for number in top["No."]])
    ax.set(ylim=(len(top) - 0.4, -0.6))
    ax.set_xlabel(f"{change} in {measure.noun} when shuffled", loc="right")
    if measure.show is percent:
        ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        ax.xaxis.set_major_formatter(lambda x, _: f"{100 * x:.3g}%")
    else:
        quantity_axis(ax.xaxis, ax.get_xlabel())
    ax.spines["left"].set_visible(False)
    ax.tick_params(axis="y", length=0)
    ax.grid(axis="x")


def noise(ax: Axes, words: Lettering, table: pd.DataFrame, measure: Measure, axis: str) -> None:
    figure_of(ax).set_figheight(3.9)
    entries = []
    for i, (name, rows) in enumerate(table.groupby("Model", sort=False)):
        look: dict[str, Any] = {"lw": 1.2, "ms": 3.5} if i else {"lw": 2.2, "ms": 5, "zorder": 3}
        look |= {"c": COLOURS[i % len(COLOURS)], "marker": MARKERS[i % len(MARKERS)]}
        (line,) = ax.plot(rows["Noise"], rows[measure.label], clip_on=False, **look)
        entries.append((line, shorten(words.text(name, f"Model #{i + 1}"), 28)))
    ax.set_xlabel(axis)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    if measure.show is percent:
        ax.set(ylabel=measure.label, ylim=(0, 1))
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    else:
        ax.set_ylim(bottom=0)
        quantity_axis(ax.yaxis, measure.label)
    ax.grid()
    legend(ax, entries)
