"""Test rows as they would be after each sensor has been calibrated a little differently."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd


class Level(NamedTuple):
    """Standard deviations of the normal draws."""

    gain: float
    about_zero: bool  # or about the training mean, which spares columns with a large mean
    offset: float  # in training deviations


LEVELS = {"shifted": Level(0.05, False, 0.1), "harsh": Level(0.02, True, 0.1)}
DRAWS = 5
_FLAG_VALUES = 2  # a column with no more values than this is a switch, and has no gain


def shifted(X_train: Any, X_test: Any, level: str, seed: int) -> Any:
    """`DRAWS` copies of the test rows, one below the other. The draws depend on the seed alone."""
    train, test = pd.DataFrame(X_train), pd.DataFrame(X_test)
    numbers = train.select_dtypes("number")
    sensors = numbers.loc[:, numbers.nunique() > _FLAG_VALUES]
    gain, about_zero, offset = LEVELS[level]
    pivot = 0.0 if about_zero else sensors.mean().to_numpy()
    readings = test[sensors.columns].to_numpy(float)

    rng, copies = np.random.default_rng(seed), []
    for for_gain, for_offset in rng.standard_normal((DRAWS, 2, sensors.shape[1])):
        change = gain * for_gain * (readings - pivot)
        change += offset * for_offset * sensors.std().to_numpy()
        copy = test.copy()
        copy[sensors.columns] = readings + change
        copies.append(copy)
    whole = pd.concat(copies, ignore_index=True)
    return whole if isinstance(X_test, pd.DataFrame) else whole.to_numpy()
