"""A detector beside its baselines. Every function takes all their scores, with ours first.

Detection rates at different false-alarm rates cannot be compared, so the verdict rests on AUROC.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import stdtr

from lit_models.data.names import counted
from lit_models.report.comparison import FEWEST_GROUPS, Duel, account, headline, outcome_of
from lit_models.report.detection.breakdown import breakdown
from lit_models.report.detection.scores import MEASURES, DetectorScores, Tested
from lit_models.report.text import align, percent, printable, shorten

_ROUNDING = 1e-12
_FEW_FOUND = 0.5  # a fault with a lower detection rate is named
_NAMED_FAULTS = 5


def duel(ours: DetectorScores, rival: DetectorScores) -> Duel:
    """DeLong's paired test, by group, with Student's t on the groups of the scarcer kind of row."""
    assert ours.influence is not None and rival.influence is not None
    lead = rival.estimates["auroc"].value - ours.estimates["auroc"].value
    groups = _fewest_observations(ours.test)
    variance = np.square(np.bincount(ours.test.groups, rival.influence - ours.influence)).sum()
    error = np.sqrt(variance * groups / (groups - 1))
    p = 1.0 if abs(lead) < _ROUNDING else 2 * stdtr(groups - 1, -abs(lead) / max(error, _ROUNDING))
    return Duel(rival.name, "auroc", lead, float(p), outcome_of(p, is_ahead=lead > 0))


def duels(scores: Sequence[DetectorScores]) -> list[Duel]:
    """None, unless there are enough healthy and faulty rows to tell two detectors apart."""
    if _fewest_observations(scores[0].test) < FEWEST_GROUPS:
        return []
    return [duel(scores[0], rival) for rival in scores[1:]]


def _fewest_observations(test: Tested) -> int:
    return min(test.observations(test.is_healthy), test.observations(test.is_fault))


def findings(scores: Sequence[DetectorScores]) -> list[str]:
    """The verdict: a headline, then a sentence on each baseline, then remarks."""
    ours, results = scores[0], duels(scores)
    lines, auroc = [], ours.estimates.get("auroc")
    if auroc is not None and auroc.high < 0.5:
        lines.append(
            "The faults look more usual than the healthy rows. Is the right class healthy?"
        )
    elif auroc is not None and auroc.low <= 0.5 and results:
        lines.append(f"{ours.name} does not clearly tell these faults from healthy rows.")
    if results:
        lines.append(headline(ours.name, results))
        for rival, result in zip(scores[1:], results, strict=True):
            values = rival.estimates["auroc"].value, ours.estimates["auroc"].value
            lines.append(f"{rival.name} {account(MEASURES['auroc'], ours.name, *values, result)}")
    else:
        lines.append(_why_no_comparison(ours.test))
    return list(map(ours.test.wording, lines + _on_alarms(ours) + _on_faults(ours)))


def _why_no_comparison(test: Tested) -> str:
    if not test.is_fault.any():
        return "No test row is labelled as a fault, so it is not known which detector finds most."
    if not test.is_healthy.any():
        return "No test row is healthy, so the false alarms behind these rates are not known."
    return (
        f"The test has too few independent healthy or faulty rows ({_fewest_observations(test)}) "
        "to tell any two detectors apart."
    )


def _on_alarms(ours: DetectorScores) -> list[str]:
    lines, allowed = [], ours.test.false_alarms
    kinds = {
        "false_alarm_rate": (
            "healthy test rows",
            "The process has changed, or too few rows trained.",
        ),
        "flagged": ("rows without a label", "Some of them are faulty, or the process has changed."),
    }
    for key, (rows, cause) in kinds.items():
        if (rate := ours.estimates.get(key)) is not None:
            line = (
                f"{ours.name} flags {percent(rate.value)} of the {rows} ({percent(rate.low)} to "
                f"{percent(rate.high)}), and its threshold allows for {100 * allowed:g}%."
            )
            lines.append(f"{line} {cause}" if rate.low > allowed else line)
    return lines


def _on_faults(ours: DetectorScores) -> list[str]:
    missed = [fault for fault in ours.faults if fault.detection_rate.value < _FEW_FOUND]
    if not missed:
        return []
    missed.sort(key=lambda fault: fault.detection_rate.value)
    named = [f"{printable(f.name)} ({percent(f.detection_rate.value)})" for f in missed]
    more = f" and {len(named) - _NAMED_FAULTS:,} more" if len(named) > _NAMED_FAULTS else ""
    return [f"It finds under half of the rows of: {', '.join(named[:_NAMED_FAULTS])}{more}."]


def comparison_json(scores: Sequence[DetectorScores]) -> dict[str, Any]:
    test, each = scores[0].test, breakdown(scores[0])
    return {
        **(each.to_dict() if each else {}),
        "test_healthy_rows": int(test.is_healthy.sum()),
        "test_faulty_rows": int(test.is_fault.sum()),
        "models": [model.to_dict() for model in scores],
        "comparisons": [result._asdict() for result in duels(scores)],
        "verdict": "\n".join(findings(scores)),
    }


def describe_rows(test: Tested) -> str:
    """Such as "300 healthy rows in 12 independent groups, and 40 faulty rows"."""
    kinds = {"healthy": test.is_healthy, "faulty": test.is_fault, "unlabelled": test.is_unlabelled}
    parts = []
    for kind, rows in kinds.items():
        if count := int(rows.sum()):
            groups = test.observations(rows)
            within = f" in {counted(groups, 'independent group')}" if groups < count else ""
            parts.append(counted(count, test.wording(f"{kind} row")) + within)
    return ", and ".join(parts)


def matched_heading(test: Tested) -> str:
    return f"Detection at {100 * test.false_alarms:g}% false alarms"


def comparison_table(scores: Sequence[DetectorScores]) -> str:
    """The rates of every detector, and then those for each fault."""
    ours = scores[0]
    columns = [["Model", *(model.name for model in scores)]]
    for key in ours.estimates:
        measure, estimates = MEASURES[key], [model.estimates[key] for model in scores]
        columns.append([measure.label, *measure.cells(estimates)])
    if ours.matched_detection is not None:
        matched = [percent(model.matched_detection) for model in scores]
        columns.append([matched_heading(ours.test), *matched])
    parts = [
        f"Scores on {describe_rows(ours.test)} (95% confidence intervals)",
        align(list(zip(*columns, strict=True))),
    ]
    if len(ours.faults) > 1:
        columns = [
            ["Fault", *(shorten(printable(fault.name), 40) for fault in ours.faults)],
            [ours.test.wording("Rows"), *(f"{fault.rows:,}" for fault in ours.faults)],
        ]
        for model in scores:
            rates = [fault.detection_rate for fault in model.faults]
            columns.append([model.name, *MEASURES["detection_rate"].cells(rates)])
        parts += ["Detection rate for each fault", align(list(zip(*columns, strict=True)))]
    if each := breakdown(ours):
        parts += each.text()
    return "\n\n".join(parts)
