"""Designed experiments, which hold all settings but one still while that one is swept.

Their neighbouring rows are alike, but their order is a plan's and not time's. The last rows are
a corner of the design, so the honest test is whole sweeps from all over it.
"""

import numpy as np
import pandas as pd

from lit_models.data.copies import equal_rows

_FEWEST_COLUMNS, _MOST_COLUMNS = 4, 30  # fewer are equal by chance; nobody sets more by hand
_FEWEST_SWEEPS, _FEWEST_STEPS = 12, 3
_ROWS_PER_STEP = 10  # the sweeps of a design share their steps
# Rounded readings stand still too, but each creeps on. Some setting of a design jumps about.
_CREEPING = 0.5


def find_sweeps(frame: pd.DataFrame) -> tuple[str, np.ndarray] | None:
    """The swept column, and a number for each row's sweep."""
    if not _FEWEST_COLUMNS <= frame.shape[1] <= _MOST_COLUMNS:
        return None
    values = frame.nunique()
    if values.max() > len(frame) / 2:
        return None
    distinct = np.unique(equal_rows(frame), return_index=True)[1]
    found = []
    for name in frame.columns[values.between(_FEWEST_STEPS, len(frame) / _ROWS_PER_STEP)]:
        settings = frame.drop(columns=name)
        sweeps = equal_rows(settings)
        is_sweep = np.bincount(sweeps[distinct]) >= _FEWEST_STEPS
        enough = is_sweep.sum() >= _FEWEST_SWEEPS and is_sweep[sweeps].mean() >= 0.5
        if enough and _jumps(settings.iloc[np.unique(sweeps, return_index=True)[1]]):
            found.append((name, sweeps))
    # In a full grid any column could be the swept one. It is that whose sweeps stand together.
    return min(found, key=lambda pair: np.count_nonzero(np.diff(pair[1])), default=None)


def _jumps(settings: pd.DataFrame) -> bool:
    """Whether some setting is all but unrelated to that of the sweep before."""
    ranks = settings.loc[:, settings.nunique() > 1].select_dtypes("number").rank()
    centred = ranks - ranks.mean()
    autocorrelations = (centred * centred.shift()).sum() / (centred**2).sum()
    return bool((autocorrelations < _CREEPING).any())
