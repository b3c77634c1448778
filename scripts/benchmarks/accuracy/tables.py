"""What the benchmark prints and draws, from a frame with a row for each fit."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from lit_models.data.names import counted
from lit_models.report.repeated.statistics import Overlap
from scripts.benchmarks.accuracy.models import RELEASE, is_budget, is_ours, title
from scripts.benchmarks.accuracy.shifts import LEVELS

_TEST_SHARE = 0.3
_SPLIT, _CONDITIONS = ["set", "seed"], ["cores", "code"]
_OURS, _PEER = "#c2410c", "#475569"
_LEGEND = """\
A score is missing where a model lacks a split that another has, so a row is always of the same
splits. A mean is over the tables. A difference is a model's accuracy less the first model's, on the
splits that both have. Its standard errors:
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
    common = shared(results)
    if 0 < len(common) < len(results):
        shown[f"Means on what all models have: {_extent(common)}"] = overall(common, models).round(
            4
        )
    if len(models) > 1:
        for measure in ("accuracy", *LEVELS):
            paired = differences(results, measure, models)
            shown[f"Difference from {models[0]}: {measure}"] = paired.round(2)
    parts = [f"{name}\n{table.to_string(na_rep='-')}" for name, table in shown.items()]
    return "\n\n".join([*parts, _LEGEND, _on_conditions(results)])


def shared(results: pd.DataFrame) -> pd.DataFrame:
    """The fits on those splits that every model has."""
    return results[results.groupby(_SPLIT)["model"].transform("size") == results["model"].nunique()]


def _extent(results: pd.DataFrame) -> str:
    splits = len(results.drop_duplicates(_SPLIT))
    return f"{counted(splits, 'split')} of {counted(results['set'].nunique(), 'table')}"


def _is_mixed(results: pd.DataFrame) -> bool:
    """Only the earlier release is meant to be other code than the rest."""
    versions = results.groupby(results["model"] == RELEASE)["code"].nunique()
    return results["cores"].nunique() > 1 or versions.max() > 1


def _on_conditions(results: pd.DataFrame) -> str:
    lines = [
        f"{counted(cores, 'core')}, {code}: {', '.join(fits['model'].unique())}"
        for (cores, code), fits in results.groupby(_CONDITIONS)
    ]
    if _is_mixed(results):
        lines.append("CAUTION: these fits are of different conditions. --again replaces a model's.")
    return "\n".join(["Conditions", *lines])


def per_table(results: pd.DataFrame, measure: str, models: list[str]) -> pd.DataFrame:
    """A row for each table and one for their mean, and a column for each model."""
    scores = results.pivot(index=_SPLIT, columns="model", values=measure)
    table = scores.groupby("set").agg(lambda splits: splits.mean(skipna=False))
    table = table.reindex(index=results["set"].unique(), columns=models)
    table.loc["mean"] = table.mean(skipna=False)
    return table.rename_axis(index=None, columns=None)


def overall(results: pd.DataFrame, models: list[str]) -> pd.DataFrame:
    measures = results.columns.drop(["model", *_SPLIT, *_CONDITIONS])
    means = pd.DataFrame({name: per_table(results, name, models).loc["mean"] for name in measures})
    return means.assign(fits=results["model"].value_counts())


def differences(results: pd.DataFrame, measure: str, models: list[str]) -> pd.DataFrame:
    scores = results.pivot(index=_SPLIT, columns="model", values=measure)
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
    """Accuracy against time, on the shared splits, with a line through the default's budgets."""
    results = shared(results)
    if results.empty:
        raise SystemExit("There is no figure, since no split has a fit of every model.")
    points = overall(results, models)[["CPU s", "accuracy"]].dropna().sort_values("CPU s")
    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    budgets = points.loc[[model == "default" or is_budget(model) for model in points.index]]
    axes.plot(budgets["CPU s"], budgets["accuracy"], color=_OURS, linewidth=1)
    for model, point in points.iterrows():
        colour = _OURS if is_ours(model) else _PEER
        axes.plot(*point, "o", color=colour)
        # A peer's name stands below its point, unless another's is there.
        lower = point["accuracy"] - points["accuracy"]
        near = np.abs(np.log(points["CPU s"] / point["CPU s"])) < 1
        is_crowded = (near & (lower > 0) & (lower < np.ptp(lower.to_numpy()) / 15)).any()
        # The budgets lie level with the default, whose name stands above them.
        is_above = not is_budget(model) and (is_ours(model) or is_crowded)
        beside = {
            "xytext": (0, 7 if is_above else -14),
            "textcoords": "offset points",
        }
        axes.annotate(title(model), tuple(point), ha="center", color=colour, size=9, **beside)
    axes.set(xscale="log", xlabel="CPU seconds to fit one table", ylabel="Mean test accuracy (%)")
    mixed = "; fits of different conditions" if _is_mixed(results) else ""
    axes.set_title(f"{_extent(results)}{mixed}", loc="right", size=9, color=_PEER)
    axes.margins(0.15, 0.14)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=150)
