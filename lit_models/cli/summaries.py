"""What psotune predict says of each recording as a whole."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from lit_models.cli.csv_text import (
    Field,
    as_cells,
    beginning,
    header,
    lines,
    quantity_format,
    stored_header,
)
from lit_models.data.names import counted, listing
from lit_models.model import Model
from lit_models.model.blocks import Assessment
from lit_models.model.shift import allowed_share, beyond_chance
from lit_models.tasks import Classes, Healthy, Quantity

_FIRST_COLUMNS, _LAST_COLUMNS = ["file", "verdict", "windows"], ["unused_samples", "problem"]
_TASK_COLUMNS = {
    Classes.name: ["commonest", "agreement", "unknown_share"],
    Quantity.name: ["mean", "lowest", "highest", "unknown_share"],
    Healthy.name: ["flagged_share"],
}
_MOSTLY = 0.5  # of a recording's windows: with so many unknown, it is unknown as a whole
_OTHERS_NAMED = 3
_SPOKEN_DIGITS = 4  # of a quantity's spread


@dataclass
class _Tally:
    """Of one recording."""

    unused: int = 0
    """The samples that are in no window."""
    problem: str = ""
    """Why it has no windows."""
    windows: int = 0
    unknown: int = 0
    # For classes: the windows that name each, the known ones among them, and their probabilities.
    votes: Any = 0
    known_votes: Any = 0
    probabilities: Any = 0.0
    # For a quantity.
    total: float = 0.0
    ends: list[float] = field(default_factory=list)

    @property
    def is_unknown(self) -> bool:
        return self.unknown >= _MOSTLY * self.windows

    def unknown_text(self) -> str:
        return f"{self.unknown:,} of {counted(self.windows, 'window')}" + self.share(self.unknown)

    def share(self, count: int) -> str:
        """It is never rounded to all or none."""
        share = count / self.windows
        return f" ({np.clip(share, 0.01, 0.99) if 0 < share < 1 else share:.0%})"


class Summaries:
    """Each recording is first `expected` or `refused`, and then its windows are added."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._tallies: dict[str, _Tally] = {}

    def expected(self, name: str, unused: int) -> None:
        self._tallies[name] = _Tally(unused=unused)

    def refused(self, name: str, problem: str) -> None:
        self._tallies[name] = _Tally(problem=problem)

    def add(self, name: str, assessment: Assessment) -> None:
        block, outputs, novelty = assessment
        task, tally = self._model.task, self._tallies[name]
        is_unknown = np.zeros(len(block), bool) if novelty is None else novelty > 1
        tally.windows += len(block)
        tally.unknown += int(is_unknown.sum())
        if isinstance(task, Classes) and outputs is not None:
            chosen = task.decision.choose(outputs)
            tally.votes += np.bincount(chosen, minlength=task.outputs)
            tally.known_votes += np.bincount(chosen[~is_unknown], minlength=task.outputs)
            tally.probabilities += outputs.sum(axis=0)
        elif isinstance(task, Quantity) and outputs is not None:
            predicted = task.predictions(outputs)
            tally.total += predicted.sum()
            ends = [*tally.ends, predicted.min(), predicted.max()]
            tally.ends = [min(ends), max(ends)]

    def sentences(self) -> Iterator[str]:
        for name, tally in self._tallies.items():
            if tally.problem:
                yield f"{name}: not predicted: {tally.problem}"
                continue
            sentence, _ = self._verdict(tally)
            unused = f" In no window: {counted(tally.unused, 'sample')}." if tally.unused else ""
            yield f"{name}: {sentence}{unused}"

    def text(self) -> Iterator[str]:
        """As CSV, with a line for each recording."""
        rows = []
        for name, tally in self._tallies.items():
            row = {"file": name, "windows": str(tally.windows), "problem": tally.problem}
            if not tally.problem:
                row |= self._verdict(tally)[1] | {"unused_samples": str(tally.unused)}
            rows.append(row)
        names = [*_FIRST_COLUMNS, *_TASK_COLUMNS[self._model.task.name], *_LAST_COLUMNS]
        fields = [Field(name, as_cells([row.get(name, "") for row in rows])) for name in names]
        yield header(fields)
        yield from lines(fields)

    def _verdict(self, tally: _Tally) -> tuple[str, dict[str, str]]:
        """In words, and as cells."""
        task = self._model.task
        if isinstance(task, Classes):
            sentence, cells = _of_classes(task, tally)
        elif isinstance(task, Quantity):
            sentence, cells = _of_quantity(task, tally)
        else:
            return self._of_detector(tally)
        if self._model.known is None:
            return f"{sentence}.", cells
        cells["unknown_share"] = f"{tally.unknown / tally.windows:.7g}"
        if not tally.is_unknown:
            return f"{sentence}; {tally.unknown:,} unknown{tally.share(tally.unknown)}.", cells
        sentence = (
            f"unknown, as {tally.unknown_text()} are unlike the training data. "
            f"Not to be trusted: {sentence}."
        )
        return sentence, cells | {"verdict": "unknown"}

    def _of_detector(self, tally: _Tally) -> tuple[str, dict[str, str]]:
        known, usual = self._model.known, self._model.usual
        assert known is not None and usual is not None  # every detector has both
        # A fault may come and go, or begin late, so it need not fill half of the recording.
        counts = (tally.unknown, tally.windows, allowed_share(known, usual))
        if tally.is_unknown or beyond_chance(*counts):
            verdict = "fault"
        elif beyond_chance(*counts, slack=1):
            verdict = "doubtful"
        else:
            verdict = "healthy"
        cells = {"verdict": verdict, "flagged_share": f"{tally.unknown / tally.windows:.7g}"}
        return f"{verdict}, with {tally.unknown_text()} flagged.", cells


def holds_summaries(path: Path) -> bool:
    """Whether the file is empty, or begins as summaries do."""
    start = ",".join(_FIRST_COLUMNS)
    return beginning(path, len(start)) in ("", start)


def added_to_summaries(path: Path) -> list[str]:
    """The columns that a user has added to earlier summaries, and so would lose."""
    own = set(_FIRST_COLUMNS).union(_LAST_COLUMNS, *_TASK_COLUMNS.values())
    return [name for name in stored_header(path) if name not in own]


def _of_classes(task: Classes, tally: _Tally) -> tuple[str, dict[str, str]]:
    """An unknown window has no vote, unless most are unknown. Probabilities settle a tie."""
    votes = tally.votes if tally.is_unknown else tally.known_votes
    first, *others = np.lexsort((-tally.probabilities, -votes))
    names = [str(name) for name in task.classes]
    sentence = (
        f"{listing([names[first]])} in {votes[first]:,} of {counted(tally.windows, 'window')}"
        + tally.share(votes[first])
    )
    others = [other for other in others if votes[other]]
    for other in others[:_OTHERS_NAMED]:
        sentence += f", {listing([names[other]])} in {votes[other]:,}"
    if rest := others[_OTHERS_NAMED:]:
        sentence += f", other classes in {votes[rest].sum():,}"
    agreement = f"{votes[first] / tally.windows:.7g}"
    return sentence, {"verdict": names[first], "commonest": names[first], "agreement": agreement}


def _of_quantity(task: Quantity, tally: _Tally) -> tuple[str, dict[str, str]]:
    values = [tally.total / tally.windows, *tally.ends]
    mean, lowest, highest = (quantity_format(task, _SPOKEN_DIGITS) % value for value in values)
    sentence = f"a mean of {mean} in {counted(tally.windows, 'window')}, from {lowest} to {highest}"
    mean, lowest, highest = (quantity_format(task) % value for value in values)
    return sentence, {"verdict": mean, "mean": mean, "lowest": lowest, "highest": highest}
