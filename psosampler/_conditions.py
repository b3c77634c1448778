"""Which parameters an objective asks for at a point, as far as its trials show."""

from __future__ import annotations

import numpy as np

from psosampler._space import Space


class Conditions:
    """Learned from the points `x` in the unit cube, which are NaN where a trial lacks a parameter.

    A parameter's parent is the discrete parameter with the fewest values that tells the trials
    without it from those with it.

    Attributes:
        explained: Whether each parameter has a parent.
    """

    def __init__(self, space: Space, x: np.ndarray) -> None:
        missing = np.isnan(x)
        self._never = missing.all(axis=0)
        self._rules: list[tuple[int, int, np.ndarray]] = []
        self.explained = np.zeros(len(space), bool)
        discrete = np.flatnonzero(space.discrete)
        parents = discrete[space.n_values[discrete].argsort(kind="stable")]
        sometimes = np.flatnonzero(missing.any(axis=0) & ~self._never)
        # A parent is missing less often than its child, so it gets its rule first.
        for child in sometimes[missing[:, sometimes].sum(axis=0).argsort(kind="stable")]:
            lacking = missing[:, child]
            for parent in parents[~missing[~lacking][:, parents].any(axis=0)]:
                excluding = np.unique(x[lacking & ~missing[:, parent], parent])
                if excluding.size and not (x[~lacking, parent, None] == excluding).any():
                    self._rules.append((child, parent, excluding))
                    self.explained[child] = True
                    break

    def absent(self, x: np.ndarray) -> np.ndarray:
        """Where a trial at each of these points would lack a parameter."""
        absent = np.isnan(x) | self._never
        for child, parent, excluding in self._rules:
            absent[:, child] |= absent[:, parent] | (x[:, parent, None] == excluding).any(axis=1)
        return absent
