"""The whole report of a detector: figures, a workbook and one HTML page."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from lit_models.report.detection import charts, comparison
from lit_models.report.detection.breakdown import breakdown
from lit_models.report.detection.scores import MEASURES, DetectorScores
from lit_models.report.lettering import Lettering
from lit_models.report.page import write_files


def write_report(
    folder: str | os.PathLike[str],
    *,
    scores: Sequence[DetectorScores],
    sizes: Mapping[str, int],
    settings: Mapping[str, Any],
    reading: str,
    notes: Sequence[str],
    cautions: Sequence[str],
    title: str,
) -> Path:
    """As `report.write_report`. `sizes` counts things for the heading, by their noun."""
    ours, duels = scores[0], comparison.duels(scores)
    shown = [charts.over_time(ours)]
    if "auroc" in ours.estimates:
        shown.append(charts.trade_off(scores))
    sheets = _sheets(scores, duels)
    if each := breakdown(ours):
        sheets |= each.sheets()
    return write_files(
        Path(folder),
        "detection.html",
        shown,
        Lettering([], {}, [model.name for model in scores], ours.test.wording),
        [],
        sheets | {"Cautions": pd.DataFrame({"Caution": cautions})},
        settings,
        reading,
        title=title,
        name=ours.name,
        subject="healthy rows only",
        sizes={**sizes, "test row": len(ours.novelty)},
        ours=ours,
        scores=scores,
        measures={key: MEASURES[key] for key in ours.estimates},
        test_rows=comparison.describe_rows(ours.test),
        matched_heading=comparison.matched_heading(ours.test),
        findings=comparison.findings(scores),
        outcomes={(duel.rival, duel.measure): duel.outcome for duel in duels},
        cautions=cautions,
        notes=notes,
        breakdown=each,
    )


def _sheets(
    scores: Sequence[DetectorScores], duels: Sequence[comparison.Duel]
) -> dict[str, pd.DataFrame]:
    overall: list[tuple[Any, ...]] = []
    for model in scores:
        overall += [(model.name, MEASURES[key].label, *e) for key, e in model.estimates.items()]
        if model.matched_detection is not None:
            heading = comparison.matched_heading(model.test)
            overall.append((model.name, heading, model.matched_detection, None, None))
    sheets = {"Scores": pd.DataFrame(overall, columns=["Model", "Measure", "Score", "Low", "High"])}
    if duels:
        tests = [(d.rival, MEASURES[d.measure].label, d.lead, d.p_value, d.outcome) for d in duels]
        columns = ["Rival", "Measure", "Lead", "p", "Outcome"]
        sheets["Comparisons"] = pd.DataFrame(tests, columns=columns)
    if faults := [(f.name, f.rows, s.name, *f.detection_rate) for s in scores for f in s.faults]:
        columns = ["Fault", "Rows", "Model", "Detection rate", "Low", "High"]
        sheets["Faults"] = pd.DataFrame(faults, columns=columns)
    return sheets
