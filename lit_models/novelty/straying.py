"""How much further than in its training rows a slow sensor will stray.

A log holds few independent readings of the weather, so it shows too little of their spread.
"""

import numpy as np
import pandas as pd

from lit_models.data.scaling import Scaler

_BLOCKS, _BLOCK_ROWS = 20, 10
# A column is slow by the share of its variance that lies between the blocks, beyond what a quick
# one may show. One that only differs between them gets about four times its spread.
_QUICK, _ROOM = 0.15, 20.0
_ROWS_PER_COLUMN, _MOST_COLUMNS = 5, 256  # beyond these, the other columns explain any by chance
_RIDGE = 1e-6  # for columns that are constant or repeat others


def straying(sequence: np.ndarray, measurements: int) -> np.ndarray:
    """For each column of encoded rows in order, the variance to allow for, as a share of its own.

    Only what the other columns leave unexplained counts, so no tie between sensors is loosened.
    """
    rows, columns = sequence.shape
    shares = np.zeros(columns)
    if rows < max(_BLOCKS * _BLOCK_ROWS, _ROWS_PER_COLUMN * columns) or columns > _MOST_COLUMNS:
        return shares
    x = Scaler.fit(sequence, measurements, "standard").transform(sequence, np.float64)
    precision = np.linalg.inv(x.T @ x / rows + _RIDGE * np.eye(columns))
    unexplained = x @ precision / np.diag(precision)
    blocks = np.arange(rows) * _BLOCKS // rows
    between = pd.DataFrame(unexplained).groupby(blocks).mean().var(ddof=0).to_numpy()
    shares[:measurements] = _ROOM * (between[:measurements] - _QUICK).clip(0)
    return shares
