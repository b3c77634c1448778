"""One detector's rates on the test rows, with 95% confidence intervals."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lit_models.report.measures import Estimate, Measure, estimate_share, share_of
from lit_models.report.scores import interval
from lit_models.report.text import percent
from lit_models.report.wording import ROWS, TestedWindows, Wording

# Each is there only if the test has the rows for it.
MEASURES = {
    "detection_rate": Measure(
        "Detection rate", "detection rate", "The share of faulty rows flagged.", percent, interval
    ),
    "false_alarm_rate": Measure(
        "False alarms",
        "false-alarm rate",
        "The share of healthy rows flagged.",
        percent,
        interval,
        higher_is_better=False,
    ),
    "auroc": Measure(
        "AUROC",
        "AUROC",
        "How often a faulty row scores above a healthy one. Guessing gives 50%.",
        percent,
        interval,
    ),
    "flagged": Measure(
        "Flagged", "flagged share", "The share of rows without a label flagged.", percent, interval
    ),
}


@dataclass(frozen=True, eq=False)
class Tested:
    """The test rows. Each array has an entry for each of them."""

    classes: np.ndarray  # as text, which is empty where a row has no label
    healthy: str | None  # the healthy class, if one is known
    groups: np.ndarray  # rows that share a number are one observation
    numbers: np.ndarray  # in the file
    times: np.ndarray | None
    false_alarms: float  # that every threshold allows for
    windows: TestedWindows | None = None
    reasons: np.ndarray | None = None  # of windows: our detector's first, for some that it flags

    @property
    def wording(self) -> Wording:
        return ROWS if self.windows is None else self.windows.wording

    @cached_property
    def is_healthy(self) -> np.ndarray:
        return self.classes == self.healthy

    @cached_property
    def is_unlabelled(self) -> np.ndarray:
        return ~self.is_healthy & (self.classes == "")

    @cached_property
    def is_fault(self) -> np.ndarray:
        return ~self.is_healthy & ~self.is_unlabelled

    @cached_property
    def faults(self) -> dict[str, np.ndarray]:
        """The places of each fault's rows."""
        places = np.flatnonzero(self.is_fault)
        members = pd.Series(places).groupby(self.classes[places]).indices
        # Shorter numbers first, so that 2 comes before 10.
        names = sorted(map(str, members), key=lambda n: (len(n) if n.isdecimal() else np.inf, n))
        return {name: places[members[name]] for name in names}

    def observations(self, rows: np.ndarray) -> int:
        return len(np.unique(self.groups[rows]))


class Fault(NamedTuple):
    name: str
    rows: int
    detection_rate: Estimate


@dataclass(frozen=True, eq=False)
class DetectorScores:
    name: str
    test: Tested
    novelty: np.ndarray  # above 1 is flagged
    estimates: dict[str, Estimate]  # those of `MEASURES` that the labels allow
    faults: list[Fault]
    influence: np.ndarray | None  # of each row on the AUROC
    matched_detection: float | None
    """The detection rate, had the threshold been set on the healthy test rows."""

    def to_dict(self) -> dict[str, Any]:
        faults = [
            {"name": name, "rows": rows, "detection_rate": rate.to_dict()}
            for name, rows, rate in self.faults
        ]
        return {
            "name": self.name,
            **{key: estimate.to_dict() for key, estimate in self.estimates.items()},
            "detection_at_equal_false_alarms": self.matched_detection,
            "faults": faults,
        }


def score(name: str, novelty: np.ndarray, test: Tested) -> DetectorScores:
    flagged = novelty > 1

    def rate(rows: np.ndarray) -> Estimate:
        return share_of(flagged[rows], pd.factorize(test.groups[rows])[0])

    kinds = {
        "detection_rate": test.is_fault,
        "false_alarm_rate": test.is_healthy,
        "flagged": test.is_unlabelled,
    }
    found = {key: rate(rows) for key, rows in kinds.items() if rows.any()}
    influence = matched = None
    if test.is_fault.any() and test.is_healthy.any():
        found["auroc"], influence = _auroc(novelty, test)
        limit = np.quantile(novelty[test.is_healthy], 1 - test.false_alarms, method="higher")
        matched = float((novelty[test.is_fault] > limit).mean())
    estimates = {key: found[key] for key in MEASURES if key in found}
    faults = [Fault(fault, len(rows), rate(rows)) for fault, rows in test.faults.items()]
    return DetectorScores(name, test, novelty, estimates, faults, influence, matched)


def _auroc(novelty: np.ndarray, test: Tested) -> tuple[Estimate, np.ndarray]:
    """The area, with the variance of DeLong et al. (1988), summed by group."""
    healthy, faulty = novelty[test.is_healthy], novelty[test.is_fault]
    beaten, beating = _share_below(faulty, healthy), 1 - _share_below(healthy, faulty)
    area = beaten.mean()
    influence, weight = np.zeros(len(novelty)), np.zeros(len(novelty))
    for rows, placements in ((test.is_fault, beaten), (test.is_healthy, beating)):
        influence[rows] = (placements - area) / len(placements)
        weight[rows] = 1 / len(placements)
    return estimate_share(area, influence, weight, test.groups), influence


def _share_below(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each value, the share of `others` that it exceeds. A tie counts half."""
    others = np.sort(others)
    return (others.searchsorted(values) + others.searchsorted(values, "right")) / (2 * len(others))
