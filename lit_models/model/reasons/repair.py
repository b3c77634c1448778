"""Which columns make a row strange: those whose repair lowers its novelty most.

A repair puts a usual value in a column's place. Several are tried, since the right one depends on
the other columns (reconstruction-based contributions; Alcala and Qin 2009). The best repair is kept
before the next is sought, or one wild reading would hide every other cause.
"""

import numpy as np

from lit_models.data.schema import Schema
from lit_models.model.encoding import matrix_of, values_of
from lit_models.model.novelty import HealthyRows, Novelty
from lit_models.model.usual import QUANTILES, Profile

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
        columns, left = [], []
        for done in range(count):
            novelties = self._probe(sequence, places, values, candidates)
            order = np.argsort(novelties.min(axis=2), axis=1, kind="stable")
            best, repaired = candidates[rows, order[:, 0]], novelties[rows, order[:, 0]]
            values[rows, best] = self._usual.quantiles[repaired.argmin(axis=1), best]
            columns.append(best)
            left.append(repaired.min(axis=1))
            rivals = order[:, 1 : count - done + _RIVALS]
            candidates = np.take_along_axis(candidates, rivals, axis=1)
        return np.stack(columns, axis=1), np.stack(left, axis=1)

    def _probe(
        self, sequence: np.ndarray, places: np.ndarray, values: np.ndarray, candidates: np.ndarray
    ) -> np.ndarray:
        """(rows, candidates, quantiles): the novelty with that one column at that quantile."""
        shape = (*candidates.shape, QUANTILES)
        probes = np.broadcast_to(values[:, None, None], (*shape, values.shape[1])).copy()
        rows, turns = np.indices(candidates.shape)
        probes[rows, turns, :, candidates] = self._usual.quantiles.T[candidates]
        matrix = matrix_of(self._schema, probes.reshape(-1, values.shape[1]))
        if isinstance(self._known, HealthyRows) and self._known.lags:
            stands = places.repeat(len(matrix) // len(places))
            return self._known.instead(sequence, stands, matrix).reshape(shape)  # type: ignore
        return self._known(matrix).reshape(shape)
