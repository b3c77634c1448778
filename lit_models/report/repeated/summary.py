"""Each model's mean scores over the splits, and its paired tests against ours."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lit_models.data.names import counted
from lit_models.report import comparison
from lit_models.report.comparison import FEWEST_GROUPS, Duel
from lit_models.report.curves import History
from lit_models.report.measures import BaseScores, Estimate, Measure
from lit_models.report.repeated.statistics import Overlap, holm, spread

_ROUNDING = 1e-9  # of a difference: values that are this close count as equal
_RANGES = {"rmse": (0.0, math.inf), "mae": (0.0, math.inf), "r2": (-math.inf, 1.0)}
_SHARE = (0.0, 1.0)  # the range of every other measure


class Scored(NamedTuple):
    """One model on one split."""

    scores: BaseScores
    seconds: float
    cpu_seconds: float
    history: History | None = None


@dataclass(frozen=True, eq=False)
class Entry:
    """One model, on the splits where it was trained."""

    name: str
    note: str = ""
    splits: dict[int, Scored] = field(default_factory=dict)

    def values(self, measure: str, splits: Sequence[int]) -> np.ndarray:
        return np.array([getattr(self.splits[split].scores, measure).value for split in splits])

    @property
    def seconds(self) -> float:
        return float(np.mean([scored.seconds for scored in self.splits.values()]))

    @property
    def cpu_seconds(self) -> float:
        return float(np.mean([scored.cpu_seconds for scored in self.splits.values()]))


class PairedTest(NamedTuple):
    """One rival against our model, on the splits that both have."""

    rival: str
    measure: str
    splits: list[int]
    lead: Estimate
    """The rival's score less ours. Its interval is NaN where no spread over splits gives one."""
    p_value: float
    adjusted_p_value: float = math.nan
    outcome: str = "ties"

    @property
    def has_spread(self) -> bool:
        return not math.isnan(self.lead.low)

    @property
    def duel(self) -> Duel:
        return Duel(self.rival, self.measure, self.lead.value, self.adjusted_p_value, self.outcome)


@dataclass(frozen=True, eq=False)
class Summary:
    entries: Sequence[Entry]
    """The first is ours, against which the others are tested. Each has a split at least."""
    overlap: Overlap
    conditions: str = ""
    """What the times were measured on, if that is the same for all."""

    @property
    def first(self) -> BaseScores:
        """Ours, on its first split."""
        return next(iter(self.entries[0].splits.values())).scores

    @property
    def measures(self) -> dict[str, Measure]:
        return self.first.MEASURES

    @property
    def splits(self) -> list[int]:
        """Those on which any model was scored."""
        return sorted({split for entry in self.entries for split in entry.splits})

    @property
    def split_count(self) -> int:
        return len(self.splits)

    def estimate(self, entry: Entry, measure: str) -> Estimate:
        """The mean over the splits, with its 95% interval."""
        splits = _defined(entry, measure)
        if len(splits) < 2:
            return getattr(entry.splits[(splits or list(entry.splits))[0]].scores, measure)
        overlap = self.overlap.take(splits)
        mean, low, high = overlap.interval(entry.values(measure, splits))

        # Scores may agree by chance, or by being perfect. But all the splits together know no more
        # than one test of every row would, whose margins are a split's own, scaled by this root.
        each = np.array([getattr(entry.splits[split].scores, measure) for split in splits])
        each = each[np.isfinite(each).all(axis=1)]
        if len(each):
            value, lower, upper = each.mean(axis=0) * math.sqrt(overlap.correlation)
            low, high = min(low, mean + lower - value), max(high, mean + upper - value)
        least, most = _RANGES.get(measure, _SHARE)
        return Estimate(mean, float(max(low, least)), float(min(high, most)))

    def deviation(self, entry: Entry, measure: str) -> float:
        """The standard deviation over the splits; NaN for one."""
        splits = _defined(entry, measure)
        return spread(entry.values(measure, splits)) if len(splits) > 1 else math.nan

    @cached_property
    def tests(self) -> list[PairedTest]:
        """Holm's adjustment is for all of them together."""
        ours, *rivals = self.entries
        tests = [
            self._test(rival, measure)
            for rival in rivals
            if rival.splits.keys() & ours.splits.keys()
            for measure in self.first.tested
        ]
        decided = []
        for test, adjusted in zip(tests, holm([test.p_value for test in tests]), strict=True):
            is_ahead = (test.lead.value > 0) == self.measures[test.measure].higher_is_better
            outcome = comparison.outcome_of(adjusted, is_ahead)
            decided.append(test._replace(adjusted_p_value=float(adjusted), outcome=outcome))
        return decided

    def _test(self, rival: Entry, measure: str) -> PairedTest:
        ours = self.entries[0]
        splits = sorted(rival.splits.keys() & ours.splits.keys())
        leads = rival.values(measure, splits) - ours.values(measure, splits)
        if np.ptp(leads) > _ROUNDING * np.abs(leads).max():
            overlap = self.overlap.take(splits)
            mean, low, high = overlap.interval(leads)
            least, most = _RANGES.get(measure, _SHARE)
            lead = Estimate(mean, max(low, least - most), min(high, most - least))
            return PairedTest(rival.name, measure, splits, lead, overlap.p_value(leads))
        # One split, or the same lead on each: there is no spread to judge by, so the test rows
        # decide as in a single run, and the least convincing split counts.
        pairs = [(ours.splits[split].scores, rival.splits[split].scores) for split in splits]
        p_value = max(comparison.duel(*pair, measure).p_value for pair in pairs)
        lead = Estimate(float(leads.mean()), math.nan, math.nan)
        return PairedTest(rival.name, measure, splits, lead, p_value)

    def findings(self) -> list[str]:
        """The verdict: a headline, and a sentence on each test."""
        ours, first = self.entries[0], self.first
        if self.split_count == 1 and first.group_count < FEWEST_GROUPS:
            evidence = counted(first.group_count, "independent observation")
            return [f"The test has only {evidence}, too few to tell any two models apart."]
        if not self.tests:
            key, measure = next(iter(self.measures.items()))
            mean = measure.show(self.estimate(ours, key).value)
            return [f"The {measure.noun} of {ours.name} is {mean}."]
        lines = [" ".join(comparison.standings(ours.name, [test.duel for test in self.tests]))]
        for test in self.tests:
            mine = ours.values(test.measure, test.splits).mean()
            measure, theirs = self.measures[test.measure], mine + test.lead.value
            account = comparison.account(measure, ours.name, theirs, mine, test.duel)
            lines.append(f"{test.rival} {account}")
        return lines

    def method(self) -> str:
        """How the intervals and the tests were found, for a table's caption."""
        tests = f"Holm's method adjusts the p-values for {counted(len(self.tests), 'test')}."
        if self.split_count == 1:
            how = (
                "There is one split, so the 95% intervals and the paired tests rest on its test "
                "rows alone, and leave out the chance in training."
            )
        else:
            overlap = self.overlap.take(self.splits)
            t_tests = " and the paired t-tests" if any(t.has_spread for t in self.tests) else ""
            how = (
                f"Means over {self.split_count} splits. The 95% intervals{t_tests} have Nadeau and "
                "Bengio's correction for splits that overlap, with a correlation of "
                f"{overlap.correlation:.2f} and {counted(overlap.freedom, 'degree')} of freedom."
            )
        return f"{how} {tests}" if len(self.tests) > 1 else how

    def to_dict(self) -> dict[str, Any]:
        """As plain values for JSON. Splits are numbered from 1."""
        is_repeated, overlap = self.split_count > 1, self.overlap.take(self.splits)
        return {
            "splits": self.split_count,
            "correlation": overlap.correlation if is_repeated else None,
            "degrees_of_freedom": overlap.freedom if is_repeated else None,
            "models": [self._entry_dict(entry) for entry in self.entries],
            "comparisons": [
                test._asdict() | {"splits": len(test.splits), "lead": test.lead.to_dict()}
                for test in self.tests
            ],
            "verdict": "\n".join(self.findings()),
        }

    def _entry_dict(self, entry: Entry) -> dict[str, Any]:
        each = [
            {"split": split + 1, "seconds": scored.seconds}
            | {key: getattr(scored.scores, key).to_dict()["value"] for key in self.measures}
            for split, scored in entry.splits.items()
        ]
        return {
            "name": entry.name,
            "note": entry.note,
            **{key: self.estimate(entry, key).to_dict() for key in self.measures},
            "seconds": entry.seconds,
            "cpu_seconds": entry.cpu_seconds,
            "each_split": each,
        }


def _defined(entry: Entry, measure: str) -> list[int]:
    """R² is not, on a split whose test rows all have one value."""
    splits = list(entry.splits)
    values = entry.values(measure, splits)
    return [split for split, value in zip(splits, values, strict=True) if math.isfinite(value)]
