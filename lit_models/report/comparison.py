"""Our model beside its rivals: paired tests, a verdict in words, and a plain-text table.

Every function takes the scores of all the models on the same rows, with ours first.
"""

import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import bdtr

from lit_models.data.names import counted
from lit_models.report.scores import Estimate, Scores, balanced_weights
from lit_models.report.text import align, percent, printable, shorten

MEASURES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "macro_f1": "Macro F1",
}

# With fewer, not even a model that wins in every group reaches p < 0.05.
FEWEST_GROUPS = 6


class Duel(NamedTuple):
    """How one rival did against our model on one measure."""

    rival: str
    measure: str
    lead: float  # the rival's score less ours
    p_value: float
    outcome: str  # the rival "wins", "ties" or "loses"


def duel(ours: Scores, rival: Scores, measure: str = "accuracy") -> Duel:
    """A two-sided paired test. On accuracy without groups, it is McNemar's exact test."""
    if not np.array_equal(*(np.array(s.classes, dtype=object)[s.truth] for s in (ours, rival))):
        raise ValueError(f"{ours.name} and {rival.name} were not scored on the same test rows.")
    weight = 1.0 if measure == "accuracy" else balanced_weights(ours.truth)
    gains = np.bincount(ours.groups, (rival.right.astype(float) - ours.right) * weight)
    p = _sign_flip_test(gains[np.abs(gains) > 1e-12])
    lead = getattr(rival, measure).value - getattr(ours, measure).value
    outcome = "ties" if p >= 0.05 else "wins" if lead > 0 else "loses"
    return Duel(rival.name, measure, lead, p, outcome)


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
    return float(1 + (np.abs(totals) >= abs(gains.sum()) - 1e-12).sum()) / (1 + len(totals))


def duels(scores: Sequence[Scores]) -> list[Duel]:
    """Each rival on accuracy, and on balanced accuracy too where the classes are imbalanced."""
    ours = scores[0]
    measures = ["accuracy", "balanced_accuracy"] if ours.imbalanced else ["accuracy"]
    return [duel(ours, rival, measure) for rival in scores[1:] for measure in measures]


def findings(scores: Sequence[Scores], results: Sequence[Duel]) -> list[str]:
    """The verdict: a headline, then a sentence or two on each rival."""
    ours, name = scores[0], printable(scores[0].name)
    lines = []
    present = np.count_nonzero(ours.support)
    guess = ours.support.max() / len(ours.truth)
    if present == 1:
        lines.append("The test rows hold only one class, so these scores say nothing of the rest.")
    elif ours.balanced_accuracy.high < 1 / present:
        return [
            f"{name} is clearly worse than guessing: it scores {percent(ours.accuracy.value)}. "
            "The test rows follow another rule than the training rows. Has the process changed?"
        ]
    elif ours.accuracy.low <= guess and ours.balanced_accuracy.low <= 1 / present:
        lines.append(
            f"{name} is not clearly better than guessing: it scores {percent(ours.accuracy.value)},"
            f" and always answering the commonest class scores {percent(guess)}."
        )
    groups = int(ours.groups.max()) + 1
    if groups < FEWEST_GROUPS:
        what = "rows" if groups == len(ours.truth) else "independent groups"
        low, high = percent(ours.accuracy.low), percent(ours.accuracy.high)
        lines.append(
            f"The test has too few {what} ({groups}) to tell any two models apart. "
            f"The accuracy of {name} on new data may be anywhere from {low} to {high}."
        )
        return lines
    if not results:
        return lines or [f"{name} scores {percent(ours.accuracy.value)} on the test rows."]

    outcomes = {result.rival: set[str]() for result in results}
    for result in results:
        outcomes[result.rival].add(result.outcome)
    better = [rival for rival, seen in outcomes.items() if "wins" in seen and "loses" not in seen]
    mixed = [rival for rival, seen in outcomes.items() if {"wins", "loses"} <= seen]
    level = [rival for rival, seen in outcomes.items() if seen == {"ties"}]
    partly = [rival for rival, seen in outcomes.items() if seen == {"ties", "loses"}]
    if better:
        lines.append(f"{_join(better)} beat{'s' * (len(better) == 1)} {name} on this data.")
    elif mixed:
        lines.append(f"{name} wins on one measure and loses on the other against {_join(mixed)}.")
    elif level:
        lines.append(f"{_join(level)} tie{'s' * (len(level) == 1)} with {name} on this data.")
    elif partly:
        lines.append(f"{name} wins on one measure and ties on the other with {_join(partly)}.")
    else:
        lines.append(f"{name} beats every baseline on this data.")

    for rival in scores[1:]:
        first, *rest = (result for result in results if result.rival == rival.name)
        line = f"{printable(rival.name)} {_account(ours, rival, first)}"
        for result in rest:
            if result.outcome != first.outcome:
                line += f" Counting every class equally, it {_account(ours, rival, result)}"
        if rival.sampled:
            line += " It learned from a sample of the training rows, and may do better on them all."
        lines.append(line)
    return lines


def _account(ours: Scores, rival: Scores, result: Duel) -> str:
    theirs, mine = (percent(getattr(s, result.measure).value) for s in (rival, ours))
    opening = f"{result.outcome}: {MEASURES[result.measure].lower()} {theirs}"
    if abs(result.lead) < 1e-12:
        return f"{opening}, the same as {printable(ours.name)}."
    p = "p < 0.001" if result.p_value < 0.001 else f"p = {result.p_value:.2g}"
    side = "ahead" if result.lead > 0 else "behind"
    gap = f"{side}, but within chance" if result.outcome == "ties" else f"clearly {side}"
    return f"{opening} against {mine} for {printable(ours.name)}; {gap} ({p})."


def _join(names: Sequence[str]) -> str:
    *others, last = map(printable, names)
    return f"{', '.join(others)} and {last}" if others else last


def verdict(scores: Sequence[Scores]) -> str:
    """Whether each rival wins, ties or loses, in plain words: a headline, then a line for each."""
    return "\n".join(findings(scores, duels(scores)))


def comparison_json(scores: Sequence[Scores]) -> dict[str, Any]:
    """Every model's scores, the paired tests and the verdict, as plain values for JSON."""
    results = duels(scores)
    return {
        "models": [model.to_dict() for model in scores],
        "comparisons": [result._asdict() for result in results],
        "verdict": "\n".join(findings(scores, results)),
    }


def per_class(scores: Sequence[Scores]) -> list[list[tuple[float | None, float | None]]]:
    """For each of our model's classes, every model's precision and recall."""
    by_name = [
        dict(zip(s.classes, zip(s.precision, s.recall, strict=True), strict=True)) for s in scores
    ]
    return [[model.get(name, (None, None)) for model in by_name] for name in scores[0].classes]


def interval(estimate: Estimate) -> str:
    """Such as "90.1-99.9"."""
    return f"{percent(estimate.low)[:-1]}-{percent(estimate.high)[:-1]}"


def comparison_table(scores: Sequence[Scores]) -> str:
    """The scores of every model, and their precision and recall for each class."""
    ours, names = scores[0], [printable(model.name) for model in scores]
    overall = [["Model", *MEASURES.values()]]
    for name, model in zip(names, scores, strict=True):
        estimates = [getattr(model, measure) for measure in MEASURES]
        overall.append([name, *(f"{percent(e.value)} {f'({interval(e)})':>12}" for e in estimates)])
    classes = [["Class", "Rows", *names]]
    for name, rows, pairs in zip(ours.classes, ours.support, per_class(scores), strict=True):
        cells = [f"{percent(precision)} / {percent(recall):>6}" for precision, recall in pairs]
        classes.append([shorten(printable(name), 40), f"{rows:,}", *cells])
    notes = [
        textwrap.fill(f"{name}: {printable(model.note)}", 100, subsequent_indent="  ")
        for name, model in zip(names, scores, strict=True)
        if model.note
    ]
    evidence, groups = counted(len(ours.truth), "test row"), int(ours.groups.max()) + 1
    if groups < len(ours.truth):
        evidence += f" in {counted(groups, 'independent group')}"
    parts = [
        f"Scores on {evidence} (95% confidence intervals)",
        align(overall),
        "Precision / recall for each class",
        align(classes),
        "\n".join(notes),
    ]
    return "\n\n".join(filter(None, parts))
