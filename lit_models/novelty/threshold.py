"""Where unknown begins."""

import numpy as np

FALSE_ALARMS = 0.01


def threshold(held_out: np.ndarray, false_alarms: float) -> float:
    """The score that `false_alarms` of new known rows exceed, from those of held-out rows."""
    return float(np.quantile(held_out, 1 - false_alarms))
