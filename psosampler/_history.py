"""Reads a study into arrays, each finished trial only once.

This is a cache and nothing more: a new History of the same trials gives the same arrays.
"""

from __future__ import annotations

import bisect
import copy
import math
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from psosampler import _storage
from psosampler._space import Space
from psosampler._trials import COMPLETE, FAILED, PRUNED, RUNNING, Trials

# A parameter whose range changes is searched over the ranges of this many of its latest trials.
_RECENT = 12
# Keys of the table of outcomes; the objectives follow, from 0.
_STATUS, _STEP, _HANDICAP = -3, -2, -1
_SPARE_ROWS = 64  # A full table doubles and gains this many rows, so that it is seldom copied.


class _Table:
    """A matrix that grows in both directions, with its columns sorted by key."""

    def __init__(self) -> None:
        self.keys: list[Any] = []
        self.cells = np.empty((0, 0))

    def put(self, row: int, values: dict[Any, float]) -> None:
        if row >= len(self.cells):
            padding = (0, row + _SPARE_ROWS), (0, 0)
            self.cells = np.pad(self.cells, padding, constant_values=np.nan)
        for key in values.keys() - self.keys:
            column = bisect.bisect(self.keys, key)
            self.keys.insert(column, key)
            self.cells = np.insert(self.cells, column, np.nan, axis=1)
        self.cells[row] = [values.get(key, np.nan) for key in self.keys]

    def columns(self, keys: list[Any], n_rows: int) -> np.ndarray:
        """The columns `keys`, all NaN for an unknown key. It may be a view."""
        if keys == self.keys:
            return self.cells[:n_rows]
        result = np.full((n_rows, len(keys)), np.nan)
        index = {key: column for column, key in enumerate(self.keys)}
        for column, key in enumerate(keys):
            if key in index:
                result[:, column] = self.cells[:n_rows, index[key]]
        return result


class History:
    def __init__(self) -> None:
        self._clear()

    def _clear(self) -> None:
        self._trials: list[FrozenTrial] = []
        self._unfinished: list[int] = []
        self._anchor: FrozenTrial | None = None
        self._signs: list[int] = []
        self._states: list[dict[str, Any]] = []
        self._points, self._outcomes, self._constraints = _Table(), _Table(), _Table()
        self._plans: dict[int, dict[str, float]] = {}
        self._front = np.empty(0, int)
        self._memo: dict[Any, Any] = {}
        self._space: Space | None = None
        self._changing: set[str] = set()
        self._recent: dict[str, dict[int, BaseDistribution]] = {}
        self.distributions: dict[str, BaseDistribution] = {}

    def update(self, study: Study) -> None:
        trials = _storage.all_trials(study)
        signs = [-1 if d == StudyDirection.MAXIMIZE else 1 for d in study.directions]
        if not self._continues(trials, signs):
            self._clear()
        known, self._trials, self._signs = self._trials, trials, signs
        self._states += [{}] * (len(trials) - len(known))
        numbers = [*self._unfinished, *range(len(known), len(trials))]
        for number in numbers:
            if number >= len(known) or trials[number] is not known[number]:
                self._read(number, trials[number])
        self._unfinished = [n for n in numbers if not trials[n].state.is_finished()]

    def _continues(self, trials: list[FrozenTrial], signs: list[int]) -> bool:
        """False if the sampler has been handed another study."""
        if signs != self._signs or len(trials) < len(self._trials) or not self._trials:
            return False
        if self._anchor is None:
            return trials[0].datetime_start == self._trials[0].datetime_start
        same = trials[self._anchor.number]
        return same is self._anchor or (
            (same.datetime_complete, same.params.keys(), same.state)
            == (self._anchor.datetime_complete, self._anchor.params.keys(), self._anchor.state)
        )

    def _read(self, number: int, trial: FrozenTrial) -> None:
        self._states[number] = state = _storage.read_state(trial)
        point = {}
        for name, distribution in trial.distributions.items():
            point[name] = distribution.to_internal_repr(trial.params[name])
            self._note(name, number, distribution)
        self._points.put(number, point)
        if trial.state.is_finished():
            self._anchor, self._memo = trial, {}
            self._plans.pop(number, None)
        else:  # It may not have asked for all its parameters yet.
            self._plans[number] = state.get("point", {}) | point
        self._constraints.put(number, trial.constraints)

        status, values, step = FAILED, trial.values, math.nan
        if not trial.state.is_finished():
            status = RUNNING
        elif trial.state == TrialState.COMPLETE:
            status = COMPLETE
        elif trial.state == TrialState.PRUNED and trial.last_step is not None:
            status, step = PRUNED, trial.last_step
            values = [trial.intermediate_values[trial.last_step]]
        outcome = {_STATUS: status, _STEP: step}
        if status in (COMPLETE, PRUNED):
            outcome |= self._objectives(values, _storage.handicap(trial))
        if status == PRUNED and trial.user_attrs.get(_storage.HANDICAP) is None:
            outcome[_HANDICAP] = math.nan  # It may have stopped before it could say.
        self._outcomes.put(number, outcome)
        if len(self._signs) > 1 and outcome[_STATUS] == COMPLETE:
            self._archive(number)

    def _objectives(self, values: list[float] | None, handicap: float) -> dict[int, float]:
        """The objectives, to be minimised, and the handicap; a failure unless all is finite."""
        if not values or len(values) != len(self._signs):
            return {_STATUS: FAILED}
        signed = [sign * value for sign, value in zip(self._signs, values, strict=True)]
        if not all(map(math.isfinite, [signed[0] + handicap, *signed[1:]])):
            return {_STATUS: FAILED}
        return {_HANDICAP: handicap, **dict(enumerate(signed))}

    def _outcome_columns(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Each trial's status, last step and handicap, and its objectives without the handicap."""
        keys = [_STATUS, _STEP, _HANDICAP, *range(len(self._signs))]
        outcomes = self._outcomes.columns(keys, len(self._trials))
        return outcomes[:, 0], outcomes[:, 1], outcomes[:, 2], outcomes[:, 3:]

    def _archive(self, number: int) -> None:
        if (self._constraints.cells[number] > 0).any():
            return
        _, _, handicaps, values = self._outcome_columns()
        rows = np.append(self._front, number)
        rivals = _handicapped(values[rows], handicaps[rows])
        old, new = rivals[:-1], rivals[-1]
        no_worse, no_better = (old <= new).all(axis=1), (old >= new).all(axis=1)
        if not (no_worse & ~no_better).any():
            self._front = np.sort(np.append(self._front[no_worse | ~no_better], number))

    def _note(self, name: str, number: int, distribution: BaseDistribution) -> None:
        recent = self._recent.setdefault(name, {})
        if number in recent:
            return
        recent[number] = distribution
        if len(recent) > _RECENT:
            del recent[min(recent)]
        if name in self._changing or distribution != self.distributions.get(name):
            latest = recent[max(recent)]
            others = [d for d in recent.values() if d != latest]
            self.distributions[name] = _hull(latest, others)
            if others:
                self._changing.add(name)
            else:
                self._changing.discard(name)

    def trials(self, space: Space) -> Trials:
        n = len(self._trials)
        if space is not self._space:
            self._space, self._memo = space, {}
        plans = [
            space.row(space.internal(_storage.enqueued_params(self._trials[number])) | plan)
            for number, plan in sorted(self._plans.items())
        ]
        status, steps, handicaps, values = self._outcome_columns()
        complete, of_best = np.flatnonzero(status == COMPLETE), 0.0
        if complete.size:
            best = complete[values[complete, 0].argmin()]
            values, of_best = self._with_estimates(values, status, steps, best), handicaps[best]
        handicaps = np.where(np.isnan(handicaps), of_best, handicaps)
        return Trials(
            points=self._points.columns(space.names, n),
            values=_handicapped(values, handicaps),
            unhandicapped=values,
            constraints=self._constraints.cells[:n],
            status=status,
            states=self._states,
            plans=np.array(plans).reshape(-1, len(space)),
            front=self._front,
            memo=self._memo,
        )

    def _with_estimates(
        self, objectives: np.ndarray, status: np.ndarray, steps: np.ndarray, best: int
    ) -> np.ndarray:
        """A pruned trial would have ended as far behind the best one as it was when it stopped."""
        pruned = np.flatnonzero(status == PRUNED)
        complete = np.flatnonzero(status == COMPLETE)
        if not pruned.size:
            return objectives
        objectives = objectives.copy()
        values = objectives[:, 0]
        curve = self._trials[best].intermediate_values
        known = sorted(item for item in curve.items() if math.isfinite(item[1]))
        usual = np.median(values[complete]) - values[best]
        if known:
            at, reported = np.transpose(known)
            reference = self._signs[0] * np.interp(steps[pruned], at, reported)
            gap = values[pruned] - reference
            values[pruned] = values[best] + np.where(gap > 0, gap, usual)
        else:
            values[pruned] = values[complete].max()
        return objectives


def _handicapped(values: np.ndarray, handicaps: np.ndarray) -> np.ndarray:
    """(trials, objectives), with each trial's handicap added to its first objective."""
    values = values.copy()
    values[:, 0] += handicaps
    return values


def _hull(latest: Any, others: list[Any]) -> BaseDistribution:
    """`latest`, widened on its own grid to cover the `others` of its kind."""
    if not others or isinstance(latest, CategoricalDistribution):
        return latest
    kind = type(latest), latest.log, latest.step
    alike = [d for d in (latest, *others) if type(d) is kind[0] and (d.log, d.step) == kind[1:]]
    hull = copy.copy(latest)
    hull.low, hull.high = min(d.low for d in alike), max(d.high for d in alike)
    if latest.step:
        hull.low = latest.low - (latest.low - hull.low) // latest.step * latest.step
        hull.high = latest.high + (hull.high - latest.high) // latest.step * latest.step
    return hull
