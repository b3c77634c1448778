"""Keeps the guided swarm off the points that the study already holds."""

from __future__ import annotations

import math

import numpy as np

from psosampler._space import Space, row_hashes, scramble
from psosampler._trials import COMPLETE, PRUNED, RUNNING, Trials

_FIRST_CANDIDATES = 4  # Checked before the rest, since one of them is nearly always new
_RANDOM_POINTS, _SPARE_POINTS = 128, 4096
# A walk keeps to this many of a parameter's values, so that they fit an int64.
_LONGEST_AXIS = 2**40


def untried(
    space: Space,
    trials: Trials,
    number: int,
    candidates: np.ndarray,
    fixed: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """The first untried of these points in the cube, as a raw point; else any untried one."""
    first = np.where(np.isnan(fixed), space.decode(candidates[0]), fixed)
    # Mostly one float settles it: every finished trial has it, and none has this value.
    for column in np.flatnonzero(~space.discrete)[:2]:
        taken = trials.points[:, column]
        if (trials.status[np.isnan(taken)] == RUNNING).all() and not (
            (taken == first[column]).any() or (trials.plans[:, column] == first[column]).any()
        ):
            return first
    return _Tried(space, trials, number).first_new(candidates, fixed, rng)


class _Tried:
    """Every other trial's point as a hash: the sum of one term for each parameter that it has."""

    def __init__(self, space: Space, trials: Trials, number: int) -> None:
        self._space = space
        running = np.flatnonzero(trials.status == RUNNING)
        points = trials.points.copy()
        points[running] = trials.plans
        points[number] = np.nan
        self._hashes = self._terms(points).sum(axis=1)
        self._branches = np.ones((1, len(space)), bool)
        present = ~np.isnan(trials.points)
        present[number] = True
        if not present.all():
            # Parameters that a branch never asks for do not make a point new. Only a trial that
            # ran to its value shows what a branch asks for; at first, the running ones must do.
            whole = (trials.status == COMPLETE) | (trials.status == PRUNED)
            branches = present[whole] if whole.any() else present
            branches = branches[np.unique(row_hashes(branches), return_index=True)[1]]
            self._branches = np.concatenate([self._branches, branches[branches.any(axis=1)]])
            so_far = self._terms(trials.points[running[running != number]]).sum(axis=1)
            self._hashes = np.concatenate([self._hashes, so_far])
        self._hashes.sort()

    def _terms(self, raw: np.ndarray) -> np.ndarray:
        bits = (self._space.cells(raw) + 0.0).view(np.uint64)  # Adding zero turns -0.0 into 0.0.
        return scramble(bits ^ self._space.keys) * ~np.isnan(raw)

    def _repeats(self, raw: np.ndarray) -> np.ndarray:
        """0 for a new point, 1 if a trial with fewer parameters agrees with it, 2 for a repeat."""
        hashes = self._terms(raw) @ self._branches.T
        found = self._hashes.take(self._hashes.searchsorted(hashes), mode="clip") == hashes
        return found[:, 0].astype(int) + found.any(axis=1)

    def first_new(
        self, candidates: np.ndarray, fixed: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        space, free = self._space, np.isnan(fixed)
        draws = (
            lambda: space.decode(candidates[:_FIRST_CANDIDATES]),
            lambda: space.decode(candidates),
            lambda: space.decode(rng.random((_RANDOM_POINTS, len(space)))),
            lambda: self._walk(free, rng),
        )
        choice, least = fixed, math.inf
        for draw in draws:
            raw = np.where(free, draw(), fixed)
            repeats = self._repeats(raw)
            if repeats.min() < least:
                choice, least = raw[repeats.argmin()], repeats.min()
            if not least:
                break
        return choice

    def _walk(self, free: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """More consecutive points of the grid than there are trials, so one of them is new."""
        space = self._space
        columns = np.flatnonzero(free & space.discrete)
        sizes = [int(size) for size in space.n_values[columns].clip(max=_LONGEST_AXIS)]
        carry = np.arange(min(math.prod(sizes), len(self._hashes) + _SPARE_POINTS))
        raw = space.decode(rng.random((len(carry), len(space))))
        for column, size in zip(columns, sizes, strict=True):
            carry, cell = np.divmod(carry + rng.integers(size), size)
            raw[:, column] = space.low[column] + cell * space.step[column]
        return raw.clip(space.low, space.high)
