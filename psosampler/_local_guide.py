"""What the trials near a leader say about where to fly: a model around it, and a target."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.linalg import lapack
from scipy.special import log_ndtr

from psosampler._gaussian import TINY, log_expected_improvement
from psosampler._local_model import LARGEST, OUTER, LocalModel
from psosampler._memory import Memory
from psosampler._space import Space
from psosampler._values import typical

# The model fits this many trials for each coefficient of a quadratic, within these limits.
_ROWS_PER_COEFFICIENT, _FEWEST_ROWS, _MOST_ROWS = 3, 50, 160
_MOST_STEPS = 5  # Of tuning in one fit
_FEW_STEPS, _MANY_ROWS = 2, 100  # For fits that are slow and change little
_RISK_ROWS = 64  # Fitted by the model of failures

# Levenberg-Marquardt damping, as a share of the largest curvature
_DAMPING = np.concatenate([[1e-9], np.logspace(-5, 2, 22)])[:, None]
_TRUST_RADII = 1.5  # The longest Newton step, in usual steps
_WIDEST_STEP = 0.4  # The deviation of a random step along one parameter, as a share of its range

# Values count as noisy once a step has to be this long, in the metric, to show through the noise.
_NOISY_BLUR, _LARGEST_BLUR = 0.35, 2.0
_LUCK = 3  # A value may be ahead by this many deviations of the noise and be no better.
# A swarm has collapsed when its steps are this short, or when its values are this nearly exact and
# have not improved for this many trials.
_SHORTEST_STEP, _EXACT_BLUR, _PATIENCE, _PATIENCE_PER_PARAMETER = 1e-6, 0.15, 30, 12
_FRONT_MARGIN = 0.1  # Added to a Pareto front's extent, which is 0 for a single point
_RISK_WEIGHT = 1e9  # No expected improvement makes up for a likely failure.


class LocalGuide:
    """The same for every trial asked before the next one finishes. Points are in the unit cube.

    Args:
        leader: A row of `memory`.
        held: Columns that no move may change; None for the swarm's main leader.
        mix: The weight of each objective in the model's own step.
        close: Look only at the nearest few trials, and take their values at their word.

    Attributes:
        best: The best trial once noise is smoothed out; `target` is where the model sees better.
        radius, blur: The usual step, and the one whose effect is twice the noise, in the metric.
        state: What the next guide starts from. It is stored in the trials.
    """

    def __init__(
        self,
        space: Space,
        memory: Memory,
        leader: int,
        *,
        held: np.ndarray | None = None,
        mix: np.ndarray | None = None,
        close: bool = False,
    ) -> None:
        mix = np.ones(1) if mix is None else mix
        self.memory, self.n_objectives, self.close = memory, len(mix), close
        self.held = np.zeros(len(space), bool) if held is None else held
        missing = np.isnan(memory.x)
        self.active = active = ~missing[leader]
        self.numbers = np.flatnonzero(active & ~space.categorical)
        key = space.key(active)
        last = {} if close else memory.last_state("model", key)
        is_main = held is None and self.n_objectives == 1 and not close
        if is_main:
            leader = _steadier(memory, leader, last)

        centre = memory.completed(memory.x[leader])
        self.unknown = np.isnan(centre)  # The parameters that no complete trial has
        self.centre = np.where(self.unknown, 0.5, centre.clip(0, 1))
        self.x = np.where(missing, self.centre, memory.x)
        foreign = memory.branch != memory.branch[leader]
        # A trial of another branch says nothing here unless the two share a number.
        kin = np.flatnonzero(~foreign | ~missing[:, self.numbers].all(axis=1))
        d, newest = int(active.sum()), int(memory.numbers[-1])
        size, steps = _effort(d, len(kin), newest, last)
        if close:  # Just enough trials for a quadratic without cross terms, and no tuning
            size, steps = 2 * d + 3, 1
        self.model = model = LocalModel(
            self.x[kin][:, active],
            memory.y[kin],
            n_objectives=self.n_objectives,
            foreign=foreign[kin],
            centre=self.centre[active],
            categorical=space.categorical[active],
            tuning=last.get("tuning"),
            size=size,
            steps=steps,
        )

        rivals = memory.feasible & ~foreign & (self.x == self.centre)[:, self.held].all(axis=1)
        leader = self._set_incumbents(leader, kin[model.rows], rivals)
        self.best = self.x[leader].clip(0, 1)
        exhausted = self._set_steps()
        self._risk = self._model_risk(space, last.get("risk"))
        self.path = self._newton_path(leader, mix)
        self.target = self._best_on_path()

        since = last.get("since", newest)  # Another sampler's trials are no sign of a stall.
        waited = newest - max(memory.numbers[leader], since)
        self.stale = bool(waited > _PATIENCE + _PATIENCE_PER_PARAMETER * d)
        self.collapsed = is_main and (exhausted or (self.stale and self.blur < _EXACT_BLUR))
        self.state: dict[str, Any] = {
            "key": key,
            "tuning": model.tuning,
            "risk": None if self._risk is None else self._risk.tuning,
            "since": since,
            "newest": newest,
            "noisy": self.noisy,
            "noise": float(model.noise * model.scale[0] * memory.unit * 2),
            "leader": int(memory.numbers[leader]) if held is None else last.get("leader"),
        }

    def _set_incumbents(self, leader: int, rows: np.ndarray, rivals: np.ndarray) -> int:
        """Note what a new trial has to beat, in the model's units, and return the true leader."""
        model, m = self.model, self.n_objectives
        self._incumbents, self._units = np.empty((0, m)), np.ones(m)
        if self.memory.front.size:
            front = (self.memory.y[self.memory.front] - model.offset)[:, :m] / model.scale[:m]
            self._incumbents = front.clip(-LARGEST, LARGEST)
            self._units = np.ptp(self._incumbents, axis=0) + _FRONT_MARGIN
        elif rivals[rows].any():
            place = np.where(rivals[rows], model.smoothed[:, 0], np.inf).argmin()
            leader, self._incumbents = rows[place], model.smoothed[place : place + 1, :m]
        return leader

    def _set_steps(self) -> bool:
        """Size the steps, and return whether they have nothing left to find."""
        model, radii = self.model, self.model.radii()
        signal = typical(model.smoothed[:, 0] - model.smoothed[:, 0].min(), OUTER)
        self.blur = min(np.sqrt(2.0 * model.noise / signal), _LARGEST_BLUR)
        self.noisy = bool(self.blur > _NOISY_BLUR)
        radius = radii[min(2 * len(self.numbers), len(radii) // 2)] if radii.size else 1.0
        self.radius = max(radius, self.blur)
        self._unwhiten = np.linalg.inv(model.whiten)
        shrunk = radii.size > 0 and self.radius * np.abs(self._unwhiten).max() < _SHORTEST_STEP
        flat = len(model.rows) >= _FEWEST_ROWS and not np.ptp(model.targets, axis=0).any()
        return bool(shrunk or flat)

    def _model_risk(self, space: Space, tuning: str | None) -> LocalModel | None:
        """A second model, of 1 where trials failed and -1 where they gave a value."""
        failed = self.memory.failed
        if not len(failed):
            return None
        x = np.concatenate([np.where(np.isnan(failed), self.centre, failed), self.x])
        return LocalModel(
            x[:, self.active],
            np.where(np.arange(len(x)) < len(failed), 1.0, -1.0)[:, None],
            n_objectives=0,
            foreign=np.zeros(len(x), bool),
            centre=self.centre[self.active],
            categorical=space.categorical[self.active],
            tuning=tuning,
            size=_RISK_ROWS,
            steps=_FEW_STEPS if tuning else _MOST_STEPS,
        )

    def _newton_path(self, leader: int, mix: np.ndarray) -> np.ndarray:
        """Damped Newton steps on the model, -g / (|H| + damping), from the full step down to a
        short gradient step. With |H| they lead away from saddles (Dauphin et al., 2014)."""
        if not self.numbers.size:
            return self.best[None]
        violated = self.memory.y[leader, self.n_objectives :] > 0
        if violated.any():  # Feasibility comes first.
            mix = np.zeros_like(mix)
        weights = np.concatenate([mix / self._units, violated])
        gradient, hessian = self.model.expansion(weights)
        here = self.centre[self.numbers]
        free = ~((here <= 0) & (gradient > 0) | (here >= 1) & (gradient < 0))
        free &= ~self.held[self.numbers]
        if not free.any():
            return self.best[None]
        whiten = self.model.whiten[free]
        curvatures, axes, failed = lapack.dsygvd(hessian[free][:, free], whiten @ whiten.T)
        if failed:
            return self.best[None]
        slopes, curvatures = gradient[free] @ axes, np.abs(curvatures)
        largest = curvatures.max() + np.sqrt(slopes @ slopes) + TINY
        steps = -slopes / (curvatures + largest * _DAMPING)
        lengths = np.sqrt(np.vecdot(steps, steps))[:, None] + TINY
        steps *= np.minimum(1, _TRUST_RADII * self.radius / lengths)
        path = np.repeat(self.centre[None], len(steps), axis=0)
        path[:, self.numbers[free]] += steps @ axes.T
        return path.clip(0, 1)

    def _best_on_path(self) -> np.ndarray:
        path = np.concatenate([self.path, self.best[None]])
        mean = self.model.mean(path[:, self.active])
        violation = np.maximum(mean[:, self.n_objectives :], 0).sum(axis=1)
        gain = self._gain(mean, self._incumbents) if len(self._incumbents) else -violation
        return path[np.lexsort((-gain, violation, self._fails(path)))[0]]

    def _gain(self, mean: np.ndarray, incumbents: np.ndarray) -> np.ndarray:
        """How far each point is from being dominated: the maximin improvement (Svenson and
        Santner, 2016). With one objective, that is its improvement."""
        margin = (incumbents[:, 0] - mean[:, :1]) / self._units[0]
        for i in range(1, self.n_objectives):
            np.maximum(margin, (incumbents[:, i] - mean[:, i : i + 1]) / self._units[i], out=margin)
        return margin.min(axis=1)

    def _fails(self, x: np.ndarray) -> np.ndarray:
        """Above zero where a trial may well fail."""
        if self._risk is None:
            return np.zeros(len(x))
        x = x[:, self.active]
        mean, deviation = self._risk.predict(x, x[:0])
        return np.maximum(mean + deviation, 0)[:, 0]

    def score(self, x: np.ndarray, pending: np.ndarray, exploration: float) -> np.ndarray:
        """The logarithm of the expected improvement times the chance of being feasible (Gardner et
        al., 2014). `exploration` scales the deviation of the objectives."""
        mean, deviation = self.model.predict(x[:, self.active], pending[:, self.active])
        m, n = self.n_objectives, len(x)
        believed, mean, deviation = mean[n:], mean[:n], deviation[:n]
        score = -_RISK_WEIGHT * self._fails(x)
        if mean.shape[1] > m:
            score += log_ndtr(-mean[:, m:] / deviation[:, m:]).sum(axis=1)
            believed = believed[(believed[:, m:] <= 0).all(axis=1)]
        if len(self._incumbents):
            gain = self._gain(mean, np.concatenate([self._incumbents, believed[:, :m]]))
            spread = deviation[:, :m] @ (exploration / m / self._units)
            score += log_expected_improvement(gain, spread)
        return score

    def distance(self, offsets: np.ndarray) -> np.ndarray:
        z = offsets[..., self.numbers] @ self.model.whiten
        return np.sqrt(np.vecdot(z, z))

    def random_steps(self, rng: np.random.Generator, lengths: np.ndarray) -> np.ndarray:
        """Random steps along the numbers, shaped like the metric, about `lengths` long in it."""
        d = len(self.numbers)
        shape = self._unwhiten / np.sqrt(max(d, 1))
        # A parameter that does not matter would otherwise be thrown against its bounds.
        shape /= np.maximum(1, np.sqrt(np.vecdot(shape.T, shape.T)) * (self.radius / _WIDEST_STEP))
        return rng.standard_normal((len(lengths), d)) @ shape * lengths


def _effort(d: int, n_trials: int, newest: int, last: dict[str, Any]) -> tuple[int, int]:
    """How many trials to fit, and how many tuning steps catch up with the new ones."""
    n_coefficients = (d + 1) * (d + 2) // 2
    size = min(max(_ROWS_PER_COEFFICIENT * n_coefficients, _FEWEST_ROWS), _MOST_ROWS)
    if not last:
        return size, _MOST_STEPS
    steps = min(max(1 + (newest - last["newest"]) // 2, 1), _MOST_STEPS)
    if not last["noisy"]:
        return size, steps
    if n_trials > _MANY_ROWS:
        steps = min(steps, _FEW_STEPS)
    return _MOST_ROWS, steps  # More trials average more noise.


def _steadier(memory: Memory, leader: int, last: dict[str, Any]) -> int:
    """The last model's favourite, unless the best value beats it by more than luck would."""
    for row in np.flatnonzero(memory.numbers == last.get("leader")).tolist():
        alike = memory.feasible[row] and memory.branch[row] == memory.branch[leader]
        noise = last["noise"] / 2 / memory.unit
        if alike and 0 <= memory.y[row, 0] - memory.y[leader, 0] < _LUCK * noise:
            return row
    return leader
