"""Judging the rows of many machines at once, each after its own machine's earlier rows.

Their series stand one below the other in one matrix, since a call for each machine would cost more
than its rows. Blank rows take the place of the predecessors that a series' first rows lack.
"""

import numpy as np

from lit_models.model.novelty import HealthyRows, Novelty
from lit_models.model.novelty.window import Measured

BLANK = np.inf  # every cell of a blank row; no encoded row holds it


def novelty_at(
    known: Novelty, sequence: np.ndarray, places: np.ndarray, rows: np.ndarray | None = None
) -> np.ndarray:
    """Of the rows at these `places` of an encoded `sequence`, or of other `rows` in their stead."""
    if not (isinstance(known, HealthyRows) and known.lags):
        return known(sequence[places] if rows is None else rows)
    measured = _with_blanks(known, sequence)
    if rows is None:
        return known.judge(measured, places, Measured(*(part[places] for part in measured)))
    return known.judge(measured, places, known.measure(rows))


def _with_blanks(known: HealthyRows, sequence: np.ndarray) -> Measured:
    """A blank row shows what a window assumes before a series starts: nothing unusual."""
    is_row = sequence[:, 0] != BLANK
    rows = known.measure(sequence[is_row])
    whitened = np.zeros((len(sequence), rows.whitened.shape[1]), rows.whitened.dtype)
    scores = np.full(len(sequence), known.window.usual)
    whitened[is_row], scores[is_row] = rows.whitened, rows.scores
    return Measured(sequence, whitened, scores)
