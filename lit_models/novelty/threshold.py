"""Where unknown begins."""

import math

import numpy as np

FALSE_ALARMS = 0.01
_TAIL_SCORES = 10  # the highest scores, whose spacing shows how fast the tail falls
# Scores that tie with the threshold must stay below it, however they are rounded.
_CLEARANCE = 1 + 1e-5


def threshold(held_out: np.ndarray, false_alarms: float) -> float:
    """The score that `false_alarms` of new known rows exceed, from those of held-out rows.

    Scores are finite and not negative. A new one exceeds the k-th highest of n with a chance of
    k / (n + 1), so the highest of 50 would still let 2% through. Smaller shares lie on an
    exponential tail beyond it.
    """
    rows = len(held_out)
    shortfall = 1 / ((rows + 1) * false_alarms)
    if shortfall <= 1:
        return float(np.quantile(held_out, 1 - false_alarms, method="weibull")) * _CLEARANCE
    tail = np.sort(held_out)[-1 - min(_TAIL_SCORES, math.ceil(rows / 2)) :]
    mean_excess = (tail[1:] - tail[0]).mean() if rows > 1 else tail[0]
    return float(tail[-1] + mean_excess * math.log(shortfall)) * _CLEARANCE
