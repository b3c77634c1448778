"""What a reader of a comparison must be told beside its numbers."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from lit_models.compare import splits
from lit_models.compare.fits import Conditions
from lit_models.data.names import counted, listing
from lit_models.report.repeated.summary import Entry, Summary
from lit_models.run.data import Data

EACH_SPLIT = (
    "Every model has the same splits. Columns, scaling and settings are chosen on each split's "
    "training rows alone. What follows is of the first split; the workbook has the others."
)


def on_few_splits(data: Data, found: int, repeats: int) -> list[str]:
    if found == repeats:
        return []
    cause = splits.only_split(data) or "The split plan"
    return [
        f"{cause} allows only {counted(found, 'split')}, in place of {repeats}. Scoring the same "
        "test rows again would add no evidence."
    ]


def note_of(notes: Mapping[int, str]) -> str:
    """One note for those of all splits: the first, which says so if the others differ."""
    split, note = next(iter(notes.items()))
    return note if len(set(notes.values())) == 1 else f"On split {split + 1}: {note}"


def on_left_out(reasons: Mapping[int, str], split_count: int) -> str:
    """`reasons` has, for each split that lacks one model, the sentence that says why."""
    if len(reasons) == split_count:
        return note_of(reasons)
    return f"{note_of(reasons)} It is missing from {len(reasons)} of the {split_count} splits."


def on_freedom(summary: Summary) -> list[str]:
    """With one degree of freedom, a lead must be nearly 13 standard errors to count."""
    if summary.split_count == 1 or summary.overlap.take(summary.splits).freedom > 1:
        return []
    return [
        "These splits give only 1 degree of freedom, so the intervals are very wide, and even a "
        "large difference may count as a tie."
    ]


def on_failures(failures: Sequence[dict[str, Any]]) -> list[str]:
    where: dict[tuple[str, str], list[str]] = {}
    for failure in failures:
        where.setdefault((failure["model"], failure["error"]), []).append(str(failure["split"]))
    lines = [
        f"{model} failed on {'split' if len(numbers) == 1 else 'splits'} {', '.join(numbers)}: "
        f"{error}"
        for (model, error), numbers in where.items()
    ]
    advice = (
        "A model's mean is over the splits that it has, and a test over those that both models "
        "have. Run the command again to retry what failed."
    )
    return [*lines, advice] if lines else []


def on_leaks(doubted: Collection[str]) -> list[str]:
    if not doubted:
        return []
    return [
        f"{listing(doubted)} may give the label away, and would then flatter every model. "
        "Give --drop, or else --keep."
    ]


def on_classes(tested: Mapping[str, int], split_count: int) -> list[str]:
    """`tested` has, for each class, the number of splits with a test row of it."""
    never = sorted(name for name, count in tested.items() if count == 0)
    seldom = sorted(name for name, count in tested.items() if 0 < count < split_count)
    lines = []
    if never:
        lines.append(f"Scored on no split, for lack of test rows: class {listing(never)}.")
    if seldom:
        lines.append(
            f"Scored on only some splits: class {listing(seldom)}. A split's balanced accuracy and "
            "macro F1 are over the classes of its test rows."
        )
    return lines


def on_guessing(summary: Summary) -> list[str]:
    """One split may fall short by chance, so a doubt must be grave, or hold for most of them and
    for their mean."""
    ours = summary.entries[0]
    found = {split: scored.scores.doubt(ours.name) for split, scored in ours.splits.items()}
    doubts = {split: doubt for split, doubt in found.items() if doubt}
    grave = [split for split, doubt in doubts.items() if doubt.final]
    means: dict[str, Any] = {key: summary.estimate(ours, key) for key in summary.measures}
    is_usual = 2 * len(doubts) > len(found) and replace(summary.first, **means).doubt(ours.name)
    if not grave and not is_usual:
        return []
    split = min(grave or doubts)
    line = f"On split {split + 1}: {doubts[split].text}"
    if len(doubts) > 1:
        line += f" There is such a doubt on {len(doubts)} of the {len(found)} splits."
    return [line]


def on_components(pca: int | None, searches: Sequence[Entry]) -> list[str]:
    if pca is None or not searches:
        return []
    return [
        f"Trained on at most {counted(pca, 'principal component')} (--pca): {_names(searches)}. "
        "Any other model has all the features."
    ]


def on_repeated_search(repeated: Sequence[Entry], original: Entry) -> str:
    return (
        f"Left out, for trying the very positions that {original.name} tried: {_names(repeated)}. "
        "The searches begin with the same starts, and need more --trials to differ."
    )


def on_conditions(conditions: Counter[Conditions]) -> list[str]:
    if len(conditions) < 2:
        return []
    each = "; ".join(f"{counted(count, 'fit')} on {which}" for which, count in conditions.items())
    return [
        f"The fits are of different conditions, so their times do not compare: {each}. "
        "Another --out trains them all alike."
    ]


def trials(searches: Sequence[Entry]) -> list[str]:
    counts = [
        len(scored.history.trials)
        for entry in searches
        for scored in entry.splits.values()
        if scored.history
    ]
    if not counts:
        return []
    fewest = "" if min(counts) == max(counts) else f"{min(counts)} to "
    return [f"A search has {fewest}{counted(max(counts), 'trial')}."]


def _names(entries: Sequence[Entry]) -> str:
    return ", ".join(entry.name for entry in entries)
