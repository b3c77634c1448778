"""What the scores of every task offer, so that one verdict and one page serve them all."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import betaincinv

from lit_models.report.wording import ROWS, TestedWindows, Wording

TAIL = 0.025  # the chance left beyond each end of a 95% interval


class Estimate(NamedTuple):
    """A score, and the ends of its 95% confidence interval."""

    value: float
    low: float
    high: float

    def to_dict(self) -> dict[str, float | None]:
        """For JSON: an undefined score or an unbounded end is None."""
        return {name: x if math.isfinite(x) else None for name, x in self._asdict().items()}


class Measure(NamedTuple):
    """A kind of score, and how to speak of it."""

    label: str  # as a heading
    noun: str  # within a sentence
    meaning: str
    show: Callable[[float], str]
    show_interval: Callable[[Estimate], str]
    higher_is_better: bool = True

    def cells(self, estimates: Sequence[Estimate]) -> list[str]:
        """A column of a plain-text table: each score with its interval."""
        spans = [f"({self.show_interval(estimate)})" for estimate in estimates]
        longest = max(map(len, spans))
        pairs = zip(estimates, spans, strict=True)
        return [f"{self.show(estimate.value)} {span:>{longest}}" for estimate, span in pairs]


class Doubt(NamedTuple):
    """A sentence that goes before any comparison."""

    text: str
    final: bool = False  # whether it makes comparisons pointless


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BaseScores(ABC):
    """One model's scores on the test rows. Each of `MEASURES` is an attribute, an `Estimate`.

    Each of `ROW_MEASURES` is `from_merit(weights @ merits)`: a function of a weighted mean over
    rows. That is what lets two models be compared group by group, and a probe use a sample.
    """

    name: str
    note: str
    truth: np.ndarray  # (rows,)
    predictions: np.ndarray  # (rows,)
    groups: np.ndarray  # (rows,), numbered from 0
    predict: Callable[[Any], Any] | None
    predict_work: float = 0.0  # multiplications or their like for one row, where they are many
    windows: TestedWindows | None = None

    TASK: ClassVar[str]
    MEASURES: ClassVar[dict[str, Measure]]  # the first is the headline
    ROW_MEASURES: ClassVar[tuple[str, str]]
    SECOND_VIEW: ClassVar[str]  # opens a sentence on the second of ROW_MEASURES

    def __repr__(self) -> str:
        key, measure = next(iter(self.MEASURES.items()))
        return f"<Scores of {self.name}: {measure.noun} {measure.show(getattr(self, key).value)}>"

    @property
    def group_count(self) -> int:
        return int(self.groups.max()) + 1

    @property
    def wording(self) -> Wording:
        return ROWS if self.windows is None else self.windows.wording

    @property
    def all_rows(self) -> np.ndarray:
        return np.arange(len(self.truth))

    def to_dict(self) -> dict[str, Any]:
        """The scores as plain values for JSON."""
        return {
            "name": self.name,
            "note": self.note,
            "rows": len(self.truth),
            "groups": self.group_count,
            **{key: getattr(self, key).to_dict() for key in self.MEASURES},
        }

    @property
    @abstractmethod
    def labels(self) -> np.ndarray:
        """The true labels, in a form that is the same for every model."""

    @property
    @abstractmethod
    def strata(self) -> np.ndarray:
        """A number for each row, such that a sample should hold rows of every number."""

    @property
    @abstractmethod
    def tested(self) -> tuple[str, ...]:
        """The measures on which to compare: the second too where the first alone would mislead."""

    @property
    @abstractmethod
    def probed(self) -> str:
        """The measure by which to show feature importance and noise."""

    @abstractmethod
    def merits(self, measure: str, rows: np.ndarray, predictions: ArrayLike) -> np.ndarray:
        """How good each of `predictions` is for its test row. Higher is better."""

    @abstractmethod
    def weights(self, measure: str, rows: np.ndarray) -> np.ndarray:
        """Weights that sum to 1, with which `rows` stand for all the test rows."""

    @abstractmethod
    def from_merit(self, measure: str, merit: Any) -> Any:
        """The score that a mean merit amounts to."""

    @abstractmethod
    def doubt(self, name: str) -> Doubt | None:
        """Any reason to think that the model has learned nothing, or that the test cannot tell."""

    def remarks(self, name: str) -> list[str]:
        """Sentences that close the verdict."""
        return []


def group_codes(groups: ArrayLike | None, rows: int, predictions: int) -> np.ndarray:
    """Each test row's group, numbered from 0, once the lengths are seen to agree."""
    members = np.arange(rows) if groups is None else np.ravel(groups)
    if rows == 0:
        raise ValueError("There are no test rows to score.")
    for what, count in (("predictions", predictions), ("groups", len(members))):
        if count != rows:
            raise ValueError(f"There are {rows} test labels but {count} {what}.")
    return pd.factorize(members, use_na_sentinel=False)[0]


def share_of(hits: np.ndarray, groups: np.ndarray) -> Estimate:
    """The share of rows that are hits."""
    share, weight = hits.mean(), np.full(len(hits), 1 / len(hits))
    return estimate_share(share, (hits - share) * weight, weight, groups)


def estimate_share(
    value: float, influence: np.ndarray, weight: np.ndarray, groups: np.ndarray
) -> Estimate:
    """The Clopper-Pearson interval, widened for groups and for rows of unequal weight.

    Its lower end is a quantile of the beta distribution with the score's mean and variance after
    one more miss; its upper end, after one more hit. Here that miss is a whole group, as heavy as
    those that dominate the variance. So a perfect score on a rare class or on a few groups still
    has a wide interval, which a bootstrap would not give it.
    """
    variance = np.square(np.bincount(groups, influence)).sum()
    mass = np.bincount(groups, weight)
    extra = (mass**3).sum() / (mass**2).sum()

    def lower(share: float) -> float:
        if share <= 0:
            return 0.0
        mean = share / (1 + extra)
        n = mean * (1 - mean) * (1 + extra) ** 2 / (variance + extra**2 * share * mean)
        return float(betaincinv(mean * n, (1 - mean) * n, TAIL))

    return Estimate(float(value), lower(value), 1 - lower(1 - value))
