"""What the finished trials say about where to fly: a leader, a model around it, and a target."""

from __future__ import annotations

import zlib
from typing import Any

import numpy as np
from scipy.linalg import lapack
from scipy.special import erfcx, log_ndtr

from psosampler._memory import Memory
from psosampler._local_model import OUTER, Model, typical
from psosampler._space import Space
from psosampler._trials import FAILED, Trials

STEADY = 3
_DAMPING = np.concatenate([[1e-9], np.logspace(-5, 2, 22)])[:, None]
_FEWEST_ROWS, _MOST_ROWS = 50, 160


class Guide:
    """The same for every trial asked before the next one finishes. Points are in the unit cube.

    Args:
        leader: A row of `memory`.
        held: Columns that no move may change; None for the swarm's main leader.
        front: The rows of the Pareto front, with several objectives.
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
        trials: Trials,
        memory: Memory,
        leader: int,
        *,
        held: np.ndarray | None = None,
        front: np.ndarray | None = None,
        mix: np.ndarray | None = None,
        close: bool = False,
    ) -> None:
        self.memory, self.front, self.close = memory, front, close
        self._m = trials.values.shape[1]
        self.held = np.zeros(len(space), bool) if held is None else held
        missing = np.isnan(memory.x)
        self.active = active = ~missing[leader]
        self.numbers = np.flatnonzero(active & ~space.categorical)
        categorical = space.categorical[active]
        key = zlib.crc32(space.keys[active].tobytes() + categorical.tobytes())
        latest = memory.numbers[:-65:-1].tolist()
        earlier = (trials.states[number].get("model", {}) for number in latest)
        last: dict[str, Any] = next((s for s in earlier if s.get("key") == key and not close), {})
        if held is None and self._m == 1:
            leader = _steadier(memory, leader, last)

        self.centre, self.unknown = _complete(memory, leader)
        self.x = np.where(missing, self.centre, memory.x)
        foreign = memory.branch != memory.branch[leader]
        # A trial of another branch says nothing here unless the two share a number.
        kin = np.flatnonzero(~foreign | ~missing[:, self.numbers].all(axis=1))
        d, newest = int(active.sum()), latest[0]
        size, steps = (2 * d + 3, 1) if close else _effort(d, len(kin), newest, last)
        self.model = model = Model(
            self.x[kin][:, active],
            memory.y[kin],
            n_objectives=self._m,
            foreign=foreign[kin],
            centre=self.centre[active],
            categorical=categorical,
            tuning=last.get("tuning"),
            size=size,
            steps=steps,
        )

        rivals = memory.feasible & ~foreign & (self.x == self.centre)[:, self.held].all(axis=1)
        leader = self._set_record(leader, kin[model.rows], rivals)
        self.best = self.x[leader].clip(0, 1)
        exhausted = self._set_steps()
        self._risk = self._model_risk(space, trials, last.get("risk"))
        self.path = self._newton_path(leader, np.ones(1) if mix is None else mix)
        self.target = self._best_on_path()

        since = last.get("since", newest)  # Another sampler's trials are no sign of a stall.
        self.stale = bool(newest - max(memory.numbers[leader], since) > 30 + 12 * d)
        exhausted |= self.stale and self.blur < 0.15
        self.collapsed = exhausted and held is None and self._m == 1 and not close
        self.state: dict[str, Any] = {
            "key": key,
            "tuning": model.tuning,
            "risk": self._risk and self._risk.tuning,
            "since": since,
            "newest": newest,
            "noisy": self.noisy,
            "noise": float(model.noise * model.scale[0] * memory.unit * 2),
            "leader": int(memory.numbers[leader]) if held is None else last.get("leader"),
        }

    def _set_record(self, leader: int, rows: np.ndarray, rivals: np.ndarray) -> int:
        """Note what a new trial has to beat, in the model's units, and return the true leader."""
        model, m = self.model, self._m
        self._record, self._units = np.empty((0, m)), np.ones(m)
        if self.front is not None:
            self._record = (self.memory.y[self.front] - model.offset)[:, :m] / model.scale[:m]
            self._units = np.ptp(self._record, axis=0) + 0.1
        elif rivals[rows].any():
            place = np.where(rivals[rows], model.smoothed[:, 0], np.inf).argmin()
            leader, self._record = rows[place], model.smoothed[place : place + 1, :m]
        return leader

    def _set_steps(self) -> bool:
        """Size the steps, and return whether they have nothing left to find."""
        model, radii = self.model, self.model.radii()
        signal = typical(model.smoothed[:, 0] - model.smoothed[:, 0].min(), OUTER)
        self.blur = min(np.sqrt(2.0 * model.noise / signal), 2.0)
        self.noisy = bool(self.blur > 0.35)
        radius = radii[min(2 * len(self.numbers), len(radii) // 2)] if radii.size else 1.0
        self.radius = max(radius, self.blur)
        self._unwhiten = np.linalg.inv(model.whiten)
        shrunk = radii.size > 0 and self.radius * np.abs(self._unwhiten).max() < 1e-6
        flat = len(model.rows) >= _FEWEST_ROWS and not np.ptp(model.targets, axis=0).any()
        return bool(shrunk or flat)

    def _model_risk(self, space: Space, trials: Trials, tuning: str | None) -> Model | None:
        """A second model, of 1 where trials failed and -1 where they gave a value."""
        failed = self.memory.failed
        if not len(failed):
            return None
        x = np.concatenate([np.where(np.isnan(failed), self.centre, failed), self.x])
        return Model(
            x[:, self.active],
            np.where(np.arange(len(x)) < len(failed), 1.0, -1.0)[:, None],
            n_objectives=0,
            foreign=np.zeros(len(x), bool),
            centre=self.centre[self.active],
            categorical=space.categorical[self.active],
            tuning=tuning,
            size=64,
            steps=2 if tuning else 5,
        )

    def _newton_path(self, leader: int, mix: np.ndarray) -> np.ndarray:
        """Damped Newton steps on the model, from the full step down to a short gradient step."""
        if not self.numbers.size:
            return self.best[None]
        violated = self.memory.y[leader, self._m :] > 0
        weights = np.concatenate([mix / self._units * (not violated.any()), violated])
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
        largest = curvatures.max() + np.sqrt(slopes @ slopes) + 1e-100
        steps = -slopes / (curvatures + largest * _DAMPING)
        steps = np.concatenate([steps, steps[:1] * 1.5, steps[:1] * 0.7])
        lengths = np.sqrt(np.vecdot(steps, steps))[:, None] + 1e-100
        steps *= np.minimum(1, 1.5 * self.radius / lengths)
        path = np.repeat(self.centre[None], len(steps), axis=0)
        path[:, self.numbers[free]] += steps @ axes.T
        return path.clip(0, 1)

    def _best_on_path(self) -> np.ndarray:
        path = np.concatenate([self.path, self.best[None]])
        mean = self.model.mean(path[:, self.active])
        violation = np.maximum(mean[:, self._m :], 0).sum(axis=1)
        gain = self._gain(mean, self._record) if len(self._record) else -violation
        return path[np.lexsort((-gain, violation, self._fails(path)))[0]]

    def _gain(self, mean: np.ndarray, record: np.ndarray) -> np.ndarray:
        """How far each point is from being dominated; with one objective, its improvement."""
        margin = (record[:, 0] - mean[:, :1]) / self._units[0]
        for i in range(1, self._m):
            np.maximum(margin, (record[:, i] - mean[:, i : i + 1]) / self._units[i], out=margin)
        return margin.min(axis=1)

    def _fails(self, x: np.ndarray) -> np.ndarray:
        """Above zero where a trial may well fail."""
        if self._risk is None:
            return np.zeros(len(x))
        x = x[:, self.active]
        mean, deviation = self._risk.predict(x, x[:0])
        return np.maximum(mean + deviation, 0)[:, 0]

    def score(self, x: np.ndarray, pending: np.ndarray, daring: float) -> np.ndarray:
        """The logarithm of the expected feasible improvement; `daring` scales the uncertainty."""
        mean, deviation = self.model.predict(x[:, self.active], pending[:, self.active])
        m, n = self._m, len(x)
        believed, mean, deviation = mean[n:], mean[:n], deviation[:n]
        score = -1e9 * self._fails(x)
        if mean.shape[1] > m:
            score += log_ndtr(-mean[:, m:] / deviation[:, m:]).sum(axis=1)
            believed = believed[(believed[:, m:] <= 0).all(axis=1)]
        if len(self._record):
            gain = self._gain(mean, np.concatenate([self._record, believed[:, :m]]))
            score += _log_improvement(gain, deviation[:, :m] @ (daring / m / self._units))
        return score

    def distance(self, offsets: np.ndarray) -> np.ndarray:
        z = offsets[..., self.numbers] @ self.model.whiten
        return np.sqrt(np.vecdot(z, z))

    def noise(self, rng: np.random.Generator, lengths: np.ndarray) -> np.ndarray:
        """Random steps along the numbers, shaped like the metric, about `lengths` long in it."""
        d = len(self.numbers)
        shape = self._unwhiten / np.sqrt(max(d, 1))
        # A parameter that does not matter would otherwise be thrown against its bounds.
        shape /= np.maximum(1, np.sqrt(np.vecdot(shape.T, shape.T)) * (self.radius / 0.4))
        return rng.standard_normal((len(lengths), d)) @ shape * lengths


def _complete(memory: Memory, leader: int) -> tuple[np.ndarray, np.ndarray]:
    """The leader's point, where a parameter that it lacks has its value from the best trial that
    has it; and the parameters that no trial has."""
    x = memory.x[np.concatenate([[leader], memory.ranked])]
    point = x[np.isnan(x).argmin(axis=0), np.arange(x.shape[1])]
    return np.where(np.isnan(point), 0.5, point.clip(0, 1)), np.isnan(point)


def _effort(d: int, n_trials: int, newest: int, last: dict[str, Any]) -> tuple[int, int]:
    """How many trials to fit, and how many tuning steps catch up with the new ones."""
    size = min(max(3 * (d + 1) * (d + 2) // 2, _FEWEST_ROWS), _MOST_ROWS)
    if not last:
        return size, 5
    steps = min(max(1 + (newest - last["newest"]) // 2, 1), 5)
    if last["noisy"]:  # More trials average more noise; such fits are slow and change little.
        return _MOST_ROWS, min(steps, 2) if n_trials > 100 else steps
    return size, steps


def _steadier(memory: Memory, leader: int, last: dict[str, Any]) -> int:
    """The last model's favourite, unless the best value beats it by more than luck would."""
    for row in np.flatnonzero(memory.numbers == last.get("leader")).tolist():
        alike = memory.feasible[row] and memory.branch[row] == memory.branch[leader]
        if alike and 0 <= memory.y[row, 0] - memory.y[leader, 0] < STEADY * last["noise"] / memory.unit / 2:
            return row
    return leader


def _log_improvement(gain: np.ndarray, deviation: np.ndarray) -> np.ndarray:
    """log E[max(0, N(gain, deviation^2))], in a form that does not underflow."""
    t = np.maximum(gain / deviation, -1e3)
    near = np.minimum(t, 6)
    scaled = (2 * np.pi) ** -0.5 + 0.5 * near * erfcx(near * -(0.5**0.5))
    return np.log(deviation * scaled * np.maximum(t / 6, 1)) - near * near / 2
