"""Intervals and tests for scores on splits that share rows.

Such scores are correlated, so their spread understates the doubt about their mean. The correction
is that of Nadeau and Bengio.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit

from lit_models.report.measures import TAIL, Estimate

# Test sets that are drawn at random seldom overlap by this much more than their share of the rows.
_CHANCE_OVERLAP = 0.05


@dataclass(frozen=True, eq=False)
class Overlap:
    """How much some splits have in common. No two of them have the same test rows."""

    test_shares: np.ndarray
    """(splits,): test rows over training and test rows."""
    shared: np.ndarray
    """(splits, splits): the share of their test rows that two splits have in common."""

    @classmethod
    def of(cls, tested: Sequence[np.ndarray], test_shares: ArrayLike) -> "Overlap":
        """`tested` has the distinct numbers of each split's test rows."""
        shared = np.eye(len(tested))
        for i, one in enumerate(tested):
            for j, other in enumerate(tested[:i]):
                common = len(np.intersect1d(one, other, assume_unique=True))
                shared[i, j] = shared[j, i] = common / math.sqrt(len(one) * len(other))
        return cls(np.asarray(test_shares, float), shared)

    @classmethod
    def at_random(cls, splits: int, test_share: float) -> "Overlap":
        """Nadeau and Bengio's own case: the test rows are drawn afresh for each split."""
        shared = np.full((splits, splits), test_share)
        np.fill_diagonal(shared, 1.0)
        return cls(np.full(splits, test_share), shared)

    def take(self, splits: Sequence[int]) -> "Overlap":
        return Overlap(self.test_shares[list(splits)], self.shared[np.ix_(splits, splits)])

    @property
    def correlation(self) -> float:
        """Of two splits' scores. The paper takes the test's share of the rows, which is how far
        random test sets overlap. A plan that has to test the same rows more often has more."""
        usual = float(self.test_shares.mean())
        found = float(self.shared[np.triu_indices(len(self.shared), 1)].mean())
        return found if found > usual + _CHANCE_OVERLAP else usual

    @property
    def freedom(self) -> int:
        """The degrees of freedom of the scores' variance, by Satterthwaite's rule.

        That is one less than the splits if all pairs overlap alike. Splits that deal out the same
        few groups or blocks have fewer, however many they are.
        """
        centred = self.shared - self.shared.mean(axis=0)
        return max(1, round(np.trace(centred) ** 2 / np.trace(centred @ centred)))

    def standard_error(self, values: ArrayLike) -> float:
        """Of the mean of a score, or a difference, on each split."""
        correlation = self.correlation
        factor = 1 / len(self.shared) + correlation / (1 - correlation)
        return math.sqrt(factor) * spread(values)

    def interval(self, values: np.ndarray) -> Estimate:
        mean = float(np.mean(values))
        margin = float(stdtrit(self.freedom, 1 - TAIL)) * self.standard_error(values)
        return Estimate(mean, mean - margin, mean + margin)

    def p_value(self, differences: np.ndarray) -> float:
        """The two-sided corrected resampled t-test. The differences must not all be equal."""
        t = np.mean(differences) / self.standard_error(differences)
        return float(2 * stdtr(self.freedom, -abs(t)))


def spread(values: ArrayLike) -> float:
    """The sample standard deviation, also of units whose squares would overflow."""
    unit = float(np.abs(values).max()) or 1.0
    return unit * float(np.std(np.divide(values, unit), ddof=1))


def holm(p_values: ArrayLike) -> np.ndarray:
    """Holm's adjusted p-values: the chance of any false finding among all the tests."""
    p_values = np.asarray(p_values, float)
    order = np.argsort(p_values, kind="stable")
    remaining = np.arange(len(order), 0, -1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(remaining * p_values[order])
    return adjusted.clip(max=1.0)
