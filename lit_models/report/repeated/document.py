"""Writes a comparison's page, workbook, figures, and Markdown and LaTeX tables."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from lit_models.report import charts, curves, figures
from lit_models.report.charts import Chart
from lit_models.report.lettering import Lettering
from lit_models.report.page import write_files
from lit_models.report.repeated import tables
from lit_models.report.repeated.latex import latex
from lit_models.report.repeated.summary import Summary
from lit_models.report.wording import ROWS, Wording
from lit_models.utils.files import atomic

TABLES = {"tables.md": tables.markdown, "tables.tex": latex}
_SEARCHES = "searches"


def write_report(
    folder: Path,
    summary: Summary,
    splits: pd.DataFrame,
    *,
    title: str,
    reading: str,
    settings: Mapping[str, Any],
    design: str,
    notes: Sequence[str],
    cautions: Sequence[str],
    wording: Wording = ROWS,
    n_jobs: int | None = 1,
) -> None:
    """`splits` has a row on each split, for the workbook. `design` tells plan and budget."""
    shown = tables.text_tables(summary, title)
    # In a paper, a table stands without the page around it.
    alone = [
        table._replace(caption=wording(f"{table.caption} {design}"), cautions=cautions)
        for table in shown
    ]
    for name, written in TABLES.items():
        with atomic(folder / name) as temporary:
            temporary.write_text(written(alone), encoding="utf-8")
    searches = _searches(summary)
    if not searches:
        figures.remove(folder / "figures", _SEARCHES)  # an earlier command's
    write_files(
        folder,
        "repeated.html",
        [_mean_scores(summary), *searches],
        Lettering([], {}, [], wording),
        [],
        _sheets(summary) | {"Splits": splits},
        settings,
        reading,
        n_jobs=n_jobs,
        title=title,
        name="Comparison",
        subject=summary.first.TASK,
        sizes={"model": len(summary.entries), "split": summary.split_count},
        tables=shown,
        entries=summary.entries,
        findings=summary.findings(),
        cautions=cautions,
        notes=notes,
    )


def _mean_scores(summary: Summary) -> Chart:
    key, measure = next(iter(summary.measures.items()))
    rows = [(entry.name, *summary.estimate(entry, key)) for entry in summary.entries]
    means = pd.DataFrame(rows, columns=["Model", "Mean", "Low", "High"])
    each = pd.DataFrame(index=pd.Index(summary.splits, name="Split") + 1)
    for entry in summary.entries:
        splits = list(entry.splits)
        each[entry.name] = pd.Series(entry.values(key, splits), pd.Index(splits) + 1)
    caption = (
        f"Each model's mean {measure.noun} with its 95% interval, and a tick for each split. "
        "Intervals may overlap although one model wins on every split: the paired tests decide."
    )
    options = {"label": f"Test {measure.noun}", "shares": summary.first.TASK == "classes"}
    sheets = {"Means": means, "Means, by split": each}
    return Chart("mean_scores", "Test scores", caption, sheets, options)


def _searches(summary: Summary) -> list[Chart]:
    """The convergence of the searches, on the splits that all of them have."""
    histories = {}
    for entry in summary.entries:
        own = {split: scored.history for split, scored in entry.splits.items() if scored.history}
        if own:
            histories[entry.name] = own
    splits = sorted(set.intersection(*map(set, histories.values()))) if histories else []
    if not splits:
        return []
    means = {}
    for name, own in histories.items():
        best = pd.concat([curves.convergence(own[s])["Best so far"] for s in splits], axis=1)
        # A search that has ended keeps its best.
        means[name] = best.ffill().mean(axis=1, skipna=False)
    table = pd.DataFrame(means)
    table.index = pd.RangeIndex(1, len(table) + 1, name="Trials")
    first_search = next(iter(histories.values()))
    words = charts.convergence(first_search[splits[0]]).options
    caption = (
        f"The best {words['fitness']} so far on each search's validation rows, as a mean over the "
        f"splits ({'higher' if words['rising'] else 'lower'} is better). The best of many tries "
        "flatters, so a lead here need not reach the test rows."
    )
    options = {"fitness": words["fitness"]}
    return [Chart(_SEARCHES, "Convergence", caption, {"Convergence": table}, options)]


def _sheets(summary: Summary) -> dict[str, pd.DataFrame]:
    measures = summary.measures
    scores, times, each = [], [], []
    for entry in summary.entries:
        for key, measure in measures.items():
            estimate, deviation = summary.estimate(entry, key), summary.deviation(entry, key)
            scores.append((entry.name, measure.label, *estimate, deviation, len(entry.splits)))
        times.append((entry.name, entry.seconds, entry.cpu_seconds))
        for split, scored in entry.splits.items():
            values = [getattr(scored.scores, key).value for key in measures]
            each.append((entry.name, split + 1, *values, scored.seconds, scored.cpu_seconds))
    tests = [
        (t.rival, measures[t.measure].label, *t.lead, t.p_value, t.adjusted_p_value, t.outcome)
        for t in summary.tests
    ]
    labels, seconds = [measure.label for measure in measures.values()], ["Seconds", "CPU seconds"]
    return {
        "Scores": pd.DataFrame(
            scores, columns=["Model", "Measure", "Mean", "Low", "High", "Deviation", "Splits"]
        ),
        "Comparisons": pd.DataFrame(
            tests, columns=["Rival", "Measure", "Lead", "Low", "High", "p", "Adjusted p", "Outcome"]
        ),
        "Times": pd.DataFrame(times, columns=["Model", *seconds]),
        "Every fit": pd.DataFrame(each, columns=["Model", "Split", *labels, *seconds]),
    }
