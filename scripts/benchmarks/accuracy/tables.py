"""What the benchmark prints and draws, from a frame with a row for each fit."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from lit_models.report.repeated.statistics import Overlap
from scripts.benchmarks.accuracy.models import is_budget, is_ours, title
from scripts.benchmarks.accuracy.shifts import LEVELS

_TEST_SHARE = 0.3
_OURS, _PEER = "#c2410c", "#475569"
_LEGEND = """\
A mean is over the tables, and is missing for a model that lacks one. A difference is a model's
accuracy less the first model's, on the splits that both have. Its standard errors:
  splits     as if the splits were independent, which flatters
  corrected  for these tables, allowing for overlapping splits (Nadeau and Bengio)
  tables     between the tables: the one that speaks of other tables"""


def text(results: pd.DataFrame, models: list[str]) -> str:
    models = [model for model in models if model in set(results["model"])]
    losses = {f"loss, {level}": results["accuracy"] - results[level] for level in LEVELS}
    results = results.assign(**losses)
    shown = {"Accuracy (%)": per_table(results, "accuracy", models).round(2)}
    for level in LEVELS:
        shown[f"Accuracy, {level} (%)"] = per_table(results, level, models).round(2)
        shown[f"Points lost, {level}"] = per_table(results, f"loss, {level}", models).round(2)
    shown["CPU seconds"] = per_table(results, "CPU s", models).round(2)
    shown["Means"] = overall(results, models).round(4)
    if len(models) > 1:
        for measure in ("accuracy", *LEVELS):
            paired = differences(results, measure, models)
            shown[f"Difference from {models[0]}: {measure}"] = paired.round(2)
    parts = [f"{name}\n{table.to_string(na_rep='-')}" for name, table in shown.items()]
    return "\n\n".join([*parts, _LEGEND])


def per_table(results: pd.DataFrame, measure: str, models: list[str]) -> pd.DataFrame:
    """A row for each table and one for their mean, and a column for each model."""
    table = results.groupby(["set", "model"])[measure].mean().unstack()
    table = table.reindex(index=results["set"].unique(), columns=models)
    table.loc["mean"] = table.mean(skipna=False)
    return table.rename_axis(index=None, columns=None)


def overall(results: pd.DataFrame, models: list[str]) -> pd.DataFrame:
    measures = results.columns.drop(["model", "set", "seed"])
    means = pd.DataFrame({name: per_table(results, name, models).loc["mean"] for name in measures})
    return means.assign(fits=results["model"].value_counts())


def differences(results: pd.DataFrame, measure: str, models: list[str]) -> pd.DataFrame:
    scores = results.pivot(index=["set", "seed"], columns="model", values=measure)
    rows = {}
    for model in models[1:]:
        by_table = (scores[model] - scores[models[0]]).dropna().groupby("set")
        means = by_table.mean()
        if means.empty:
            continue
        rows[model] = {
            "difference": means.mean(),
            "± splits": _of_mean(by_table.sem()),
            "± corrected": _of_mean(by_table.apply(_corrected)),
            "± tables": means.sem(),
            "tables ahead": f"{(means > 0).sum()} of {len(means)}",
            "most ahead": f"{means.max():+.1f} ({means.idxmax()})",
            "most behind": f"{means.min():+.1f} ({means.idxmin()})",
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def _corrected(leads: pd.Series) -> float:
    if len(leads) < 2:
        return math.nan
    return Overlap.at_random(len(leads), _TEST_SHARE).standard_error(leads.to_numpy())


def _of_mean(errors: pd.Series) -> float:
    """The standard error of the mean of independent tables, from each one's own."""
    return float(np.linalg.norm(errors) / len(errors))


def draw(results: pd.DataFrame, models: list[str], path: Path) -> None:
    """Accuracy against time, with a line through the budgets of the default."""
    points = overall(results, models)[["CPU s", "accuracy"]].dropna().sort_values("CPU s")
    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    budgets = points.loc[[model == "default" or is_budget(model) for model in points.index]]
    axes.plot(budgets["CPU s"], budgets["accuracy"], color=_OURS, linewidth=1)
    for model, point in points.iterrows():
        colour = _OURS if is_ours(model) else _PEER
        axes.plot(*point, "o", color=colour)
        beside = {"xytext": (0, 7 if is_ours(model) else -14), "textcoords": "offset points"}
        axes.annotate(title(model), tuple(point), ha="center", color=colour, size=9, **beside)
    axes.set(xscale="log", xlabel="CPU seconds to fit one table", ylabel="Mean test accuracy (%)")
    axes.margins(0.15, 0.14)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=150)
