"""Which columns make a row strange: those whose repair lowers its novelty most.

A repair puts a usual value in a column's place. Several are tried, since the right one depends on
the other columns (reconstruction-based contributions; Alcala and Qin 2009). The best repair is kept
before the next is sought, or one wild reading would hide every other cause.
"""

import numpy as np

from lit_models.data.schema import Schema
from lit_models.model.encoding import matrix_of, values_of
from lit_models.model.novelty import Novelty
from lit_models.model.series import novelty_at
from lit_models.model.usual import QUANTILES, Profile

# Among columns whose repairs help about as much, one that is far off on its own comes first. Each
# deviation beyond `_FAR`, up to one, counts as so much novelty.
_FAR, _FAR_WORTH = 0.75, 0.25
_TRIED = 64  # columns; of a wider table, those that lie farthest from their usual values
_RIVALS = 6  # columns beyond those asked for that stay in the running after the first repair
_PROBE_CELLS = 1 << 20


class Repairs:
    def __init__(self, known: Novelty, schema: Schema, usual: Profile) -> None:
        self._known, self._schema, self._usual = known, schema, usual

    def best(
        self, sequence: np.ndarray, places: np.ndarray, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """For the rows at these `places` of an encoded `sequence`.

        Returns `count` columns for each row, the most responsible first, and the novelty that is
        left after each repair. Both are (rows, count).
        """
        tried = min(len(self._schema.features), max(_TRIED, count))
        step = max(1, _PROBE_CELLS // (tried * QUANTILES * sequence.shape[1]))
        columns, left = np.empty((len(places), count), int), np.empty((len(places), count))
        for start in range(0, len(places), step):
            some = slice(start, start + step)
            # Only these rows and their own past are scored.
            windows = places[some, None] - np.arange(self._known.lags + 1)
            needed = np.unique(windows.clip(0))
            own = np.searchsorted(needed, places[some])
            columns[some], left[some] = self._repair(sequence[needed], own, tried, count)
        return columns, left

    def _repair(
        self, sequence: np.ndarray, places: np.ndarray, tried: int, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        values, rows = values_of(self._schema, sequence[places]), np.arange(len(places))
        deviations = self._usual.deviations(values, len(self._schema.measurements))
        candidates = np.argsort(-deviations, axis=1, kind="stable")[:, :tried]
        head_starts = _FAR_WORTH * (deviations - _FAR).clip(0, 1)
        columns, left = [], []
        for done in range(count):
            repairs, novelties = self._best_values(sequence, places, values, candidates)
            merits = novelties - np.take_along_axis(head_starts, candidates, axis=1)
            order = np.argsort(merits, axis=1, kind="stable")
            best = (rows, order[:, 0])
            values[rows, candidates[best]] = repairs[best]
            columns.append(candidates[best])
            left.append(novelties[best])
            rivals = order[:, 1 : count - done + _RIVALS]
            candidates = np.take_along_axis(candidates, rivals, axis=1)
        return np.stack(columns, axis=1), np.stack(left, axis=1)

    def _best_values(
        self, sequence: np.ndarray, places: np.ndarray, values: np.ndarray, candidates: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each row's `candidates`: the value that lowers its novelty most, and that novelty."""
        tried = self._usual.quantiles.T[candidates]
        novelties = self._probe(sequence, places, values, candidates, tried)
        # A column that follows others closely has its right value between two quantiles.
        between = _vertex(tried, novelties**2)
        between = between.clip(self._usual.low[candidates], self._usual.high[candidates])
        is_number = (candidates < len(self._schema.measurements)) & ~np.isnan(between)
        between = np.where(is_number, between, tried[..., 0])[..., None]
        tried = np.dstack([tried, between])
        novelties = np.dstack(
            [novelties, self._probe(sequence, places, values, candidates, between)]
        )
        best = novelties.argmin(axis=2)[..., None]
        return np.take_along_axis(tried, best, axis=2)[..., 0], novelties.min(axis=2)

    def _probe(
        self,
        sequence: np.ndarray,
        places: np.ndarray,
        values: np.ndarray,
        candidates: np.ndarray,
        tried: np.ndarray,
    ) -> np.ndarray:
        """As `tried`, (rows, candidates, values): the novelty with one column at one value."""
        probes = np.broadcast_to(values[:, None, None], (*tried.shape, values.shape[1])).copy()
        rows, turns = np.indices(candidates.shape)
        probes[rows, turns, :, candidates] = tried
        matrix = matrix_of(self._schema, probes.reshape(-1, values.shape[1]))
        stands = places.repeat(len(matrix) // len(places))
        return novelty_at(self._known, sequence, stands, matrix).reshape(tried.shape)


def _vertex(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Along the last axis: where the parabola through the lowest point and its neighbours turns."""
    around = y.argmin(axis=-1).clip(1, y.shape[-1] - 2)[..., None] + np.arange(-1, 2)
    x, y = np.take_along_axis(x, around, axis=-1), np.take_along_axis(y, around, axis=-1)
    with np.errstate(all="ignore"):
        # A parabola's slope is a line, and equals each chord's slope midway along that chord.
        slopes, middles = np.diff(y) / np.diff(x), (x[..., 1:] + x[..., :-1]) / 2
        return middles[..., 0] - slopes[..., 0] * np.diff(middles)[..., 0] / np.diff(slopes)[..., 0]
