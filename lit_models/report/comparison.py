"""Our model beside its rivals: paired tests, a verdict in words, and a plain-text table.

Every function takes the scores of all the models on the same rows, with ours first.
"""

import math
import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import bdtr

from lit_models.data.names import counted
from lit_models.report.breakdown import breakdown
from lit_models.report.measures import BaseScores, Measure
from lit_models.report.sections import sections
from lit_models.report.text import align, printable

_LEVEL = 0.05  # of significance; the pages state it
_ROUNDING = 1e-12  # of the largest gain that one row could bring
# With fewer, not even a model that wins in every group reaches p < 0.05.
FEWEST_GROUPS = 6


class Duel(NamedTuple):
    """How one rival did against our model on one measure."""

    rival: str
    measure: str
    lead: float  # the rival's score less ours
    p_value: float
    outcome: str  # the rival "wins", "ties" or "loses"


def duel(ours: BaseScores, rival: BaseScores, measure: str | None = None) -> Duel:
    """A two-sided paired test, by default on the headline measure.

    On accuracy without groups, it is McNemar's exact test.
    """
    if type(ours) is not type(rival) or not np.array_equal(ours.labels, rival.labels):
        raise ValueError(f"{ours.name} and {rival.name} were not scored on the same test rows.")
    measure, rows = measure or ours.tested[0], ours.all_rows
    merits = np.array([ours.merits(measure, rows, model.predictions) for model in (ours, rival)])
    merits *= ours.weights(measure, rows)
    merits /= np.abs(merits).max() or 1.0  # so that rounding means the same in every unit
    gains = np.bincount(ours.groups, merits[1] - merits[0])
    p = _sign_flip_test(gains[np.abs(gains) > _ROUNDING])
    lead = getattr(rival, measure).value - getattr(ours, measure).value
    return Duel(rival.name, measure, lead, p, outcome_of(p, is_ahead=gains.sum() > 0))


def outcome_of(p_value: float, is_ahead: bool) -> str:
    """For the rival, in every kind of report."""
    if p_value >= _LEVEL:
        return "ties"
    return "wins" if is_ahead else "loses"


def _sign_flip_test(gains: np.ndarray) -> float:
    """The chance of a total so far from 0, if each group were as likely to favour either model."""
    sizes, counts = np.unique(np.abs(gains), return_counts=True)
    if len(sizes) <= 1:
        fewer = min((gains > 0).sum(), (gains < 0).sum())
        return min(1.0, 2 * float(bdtr(fewer, len(gains), 0.5)))
    rng, totals = np.random.default_rng(0), np.zeros(19_999)
    for size, n in zip(sizes[-100:], counts[-100:], strict=True):
        totals += size * (2 * rng.binomial(n, 0.5, len(totals)) - n)
    # Beside those, the sum of any smaller gains is as good as normal.
    totals += rng.normal(0, np.sqrt(counts[:-100] @ sizes[:-100] ** 2), len(totals))
    return float(1 + (np.abs(totals) >= abs(gains.sum()) - _ROUNDING).sum()) / (1 + len(totals))


def duels(scores: Sequence[BaseScores]) -> list[Duel]:
    """Each rival on each measure that is tested."""
    ours = scores[0]
    return [duel(ours, rival, measure) for rival in scores[1:] for measure in ours.tested]


def findings(scores: Sequence[BaseScores], results: Sequence[Duel]) -> list[str]:
    """The verdict: a headline, then a sentence or two on each rival, then any remarks."""
    return list(map(scores[0].wording, _findings(scores, results)))


def _findings(scores: Sequence[BaseScores], results: Sequence[Duel]) -> list[str]:
    ours, name = scores[0], printable(scores[0].name)
    doubt = ours.doubt(name)
    lines = [doubt.text] if doubt else []
    if doubt and doubt.final:
        return lines + ours.remarks(name)

    measure, estimate = ours.MEASURES[ours.tested[0]], getattr(ours, ours.tested[0])
    if ours.group_count < FEWEST_GROUPS:
        what = "rows" if ours.group_count == len(ours.truth) else "independent groups"
        lines.append(
            f"The test has too few {what} ({ours.group_count}) to tell any two models apart. "
            f"The {measure.noun} of {name} on new data may be anywhere from "
            f"{measure.show(estimate.low)} to {measure.show(estimate.high)}."
        )
    elif results:
        lines.append(headline(name, results))
        lines += [_on_rival(ours, rival, results) for rival in scores[1:]]
    elif not doubt:
        lines.append(
            f"The {measure.noun} of {name} on the test rows is {measure.show(estimate.value)}."
        )
    return lines + ours.remarks(name)


def headline(name: str, results: Sequence[Duel]) -> str:
    return standings(name, results)[0]


def standings(name: str, results: Sequence[Duel]) -> list[str]:
    """A sentence for each kind of outcome, with the worst for our model `name` first."""
    outcomes = {result.rival: set[str]() for result in results}
    for result in results:
        outcomes[result.rival].add(result.outcome)
    better = [rival for rival, seen in outcomes.items() if "wins" in seen and "loses" not in seen]
    mixed = [rival for rival, seen in outcomes.items() if {"wins", "loses"} <= seen]
    level = [rival for rival, seen in outcomes.items() if seen == {"ties"}]
    partly = [rival for rival, seen in outcomes.items() if seen == {"ties", "loses"}]
    beaten = [rival for rival, seen in outcomes.items() if seen == {"loses"}]
    if len(beaten) == len(outcomes) > 1:  # a single one is named: the others may have been left out
        return [f"{name} beats every baseline on this data."]
    lines = []
    if better:
        verb = "beats" if len(better) == 1 else "beat"
        lines.append(f"{_join(better)} {verb} {name} on this data.")
    if mixed:
        lines.append(f"{name} wins on one measure and loses on the other against {_join(mixed)}.")
    if level:
        verb = "ties" if len(level) == 1 else "tie"
        lines.append(f"{_join(level)} {verb} with {name} on this data.")
    if partly:
        lines.append(f"{name} wins on one measure and ties on the other with {_join(partly)}.")
    if beaten:
        lines.append(f"{name} beats {_join(beaten)} on this data.")
    return lines


def _on_rival(ours: BaseScores, rival: BaseScores, results: Sequence[Duel]) -> str:
    first, *rest = (result for result in results if result.rival == rival.name)
    line = f"{printable(rival.name)} {_account(ours, rival, first)}"
    for result in rest:
        if result.outcome != first.outcome:
            line += f" {ours.SECOND_VIEW}, it {_account(ours, rival, result)}"
    return line


def _account(ours: BaseScores, rival: BaseScores, result: Duel) -> str:
    measure, name = ours.MEASURES[result.measure], printable(ours.name)
    theirs, mine = (getattr(model, result.measure).value for model in (rival, ours))
    return account(measure, name, theirs, mine, result)


def account(measure: Measure, name: str, theirs: float, mine: float, result: Duel) -> str:
    """How a rival did against our model `name`, as the end of a sentence."""
    opening = f"{result.outcome}: {measure.noun} {measure.show(theirs)}"
    if math.isclose(theirs, mine, rel_tol=_ROUNDING):
        return f"{opening}, the same as {name}."
    p = "p < 0.001" if result.p_value < 0.001 else f"p = {result.p_value:.2g}"
    side = "ahead" if (theirs > mine) == measure.higher_is_better else "behind"
    gap = f"{side}, but within chance" if result.outcome == "ties" else f"clearly {side}"
    return f"{opening} against {measure.show(mine)} for {name}; {gap} ({p})."


def _join(names: Sequence[str]) -> str:
    *others, last = map(printable, names)
    return f"{', '.join(others)} and {last}" if others else last


def verdict(scores: Sequence[BaseScores]) -> str:
    """Whether each rival wins, ties or loses, in plain words: a headline, then a line for each."""
    return "\n".join(findings(scores, duels(scores)))


def comparison_json(scores: Sequence[BaseScores]) -> dict[str, Any]:
    """Every model's scores, the paired tests and the verdict, as plain values for JSON."""
    results, each = duels(scores), breakdown(scores[0])
    return {
        **(each.to_dict() if each else {}),
        "models": [model.to_dict() for model in scores],
        "comparisons": [result._asdict() for result in results],
        "verdict": "\n".join(findings(scores, results)),
    }


def comparison_table(scores: Sequence[BaseScores]) -> str:
    """The scores of every model; then each class's precision and recall, or the coverage."""
    ours, names = scores[0], [printable(model.name) for model in scores]
    columns = [["Model", *names]]
    for key, measure in ours.MEASURES.items():
        estimates = [getattr(model, key) for model in scores]
        columns.append([ours.wording(measure.label), *measure.cells(estimates)])
    notes = [
        textwrap.fill(f"{name}: {printable(ours.wording(model.note))}", 100, subsequent_indent="  ")
        for name, model in zip(names, scores, strict=True)
        if model.note
    ]
    each = breakdown(ours)
    evidence = counted(len(ours.truth), ours.wording("test row"))
    if ours.group_count < len(ours.truth):
        evidence += f" in {counted(ours.group_count, 'independent group')}"
    parts = [
        f"Scores on {evidence} (95% confidence intervals)",
        align(list(zip(*columns, strict=True))),
        *sections(scores).text(),
        *(each.text() if each else []),
        "\n".join(notes),
    ]
    return "\n\n".join(filter(None, parts))
