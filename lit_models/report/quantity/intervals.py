"""95% confidence intervals for an error and for R², with each group as one observation.

Both are ratios of two sums over groups: a loss, to the rows or to the spread of the true values.
"""

import numpy as np
from scipy.special import stdtrit

from lit_models.report.measures import TAIL, Estimate

_UNSEEN = 2  # how much larger an error may be than any that the test rows show


def ratio(losses: np.ndarray, sizes: np.ndarray, groups: np.ndarray, power: int) -> Estimate:
    """`losses.sum() / sizes.sum()`, where the losses are absolute errors to some `power`.

    The interval is Student's on the logarithm, with the jackknife's variance. Where a few groups
    dominate that variance it has as few degrees of freedom (Satterthwaite's rule). A sample of a
    heavy tail usually lacks its worst cases, so the upper end is for one more group, with errors
    twice those of the worst.
    """
    losses, sizes = np.bincount(groups, losses), np.bincount(groups, sizes)
    value = float(losses.sum() / sizes.sum())
    if len(losses) == 1:
        return Estimate(value, 0.0, np.inf)
    if value == 0:
        return Estimate(0.0, 0.0, 0.0)
    worst = np.argmax(losses - value * sizes)
    worse = (losses.sum() + losses[worst] * _UNSEEN**power) / (sizes.sum() + sizes[worst])
    with np.errstate(over="ignore"):  # an end may be unbounded
        factor = np.exp(_log_margin(losses / losses.sum(), sizes / sizes.sum()))
        return Estimate(value, float(value / factor), float(worse * factor))


def _log_margin(losses: np.ndarray, sizes: np.ndarray) -> float:
    """From each group's share of the two sums."""
    count = len(losses)
    if sizes.max() == 1:
        return np.inf
    # The relative change in the ratio when each group is left out.
    changes = (sizes - losses) / (1 - sizes)
    squares = np.square(changes - changes.mean())
    if not squares.any():
        return 0.0
    variance = squares.sum() * (count - 1) / count
    # For normal changes this is about `count`.
    freedom = min(count - 1, 3 / np.square(squares / squares.sum()).sum())
    return float(stdtrit(freedom, 1 - TAIL) * np.sqrt(variance))
