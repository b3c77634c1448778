"""The Optuna adapter: reads the study, asks a flight rule for a point, and records its state."""

from __future__ import annotations

import functools
import math
import numbers
import secrets
import threading
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial
from threadpoolctl import ThreadpoolController

from psosampler import _storage
from psosampler._classic import Classic
from psosampler._guided import Guided
from psosampler._history import History
from psosampler._space import Space

# One lock for all samplers, because the BLAS thread limit belongs to the process.
_LOCK = threading.RLock()


@functools.cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def require_count(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


class PSOSampler(BaseSampler):
    """A particle swarm whose particles let Gaussian processes choose among their moves.

    Trial `t` is particle `t % n_particles` in iteration `t // n_particles`, recorded in the user
    attributes "pso_particle" and "pso_iteration". The swarm lives in the study's trials, so a study
    resumes exactly, and workers that share a storage form one swarm.

    Args:
        n_particles: The size of the swarm. It need not match the number of parallel trials.
        seed: With a seed, a proposal depends on nothing but the study's trials.
    """

    def __init__(self, *, n_particles: int = 16, seed: int | None = None) -> None:
        self._rule: Guided | Classic = Guided(require_count("n_particles", n_particles, 2))
        self._seed = secrets.randbits(63) if seed is None else require_count("seed", seed, 0)
        self._history = History()
        self._space = Space({})

    @classmethod
    def classic(
        cls,
        n_particles: int = 20,
        n_iterations: int = 20,
        seed: int | None = None,
        *,
        inertia: tuple[float, float] = (0.9, 0.4),
        c1: float = 1.5,
        c2: float = 1.5,
        velocity_limit: float | None = None,
    ) -> PSOSampler:
        """The textbook swarm: v = w v + c1 r1 (pbest - x) + c2 r2 (gbest - x), then x = x + v.

        Args:
            n_particles: The size of the swarm.
            n_iterations: The iterations over which w changes; later ones keep its last value.
            seed: As for `PSOSampler`.
            inertia: The first and last value of w.
            c1, c2: The pull of the personal and of the global best.
            velocity_limit: The largest move in one iteration, as a share of a parameter's range.
        """
        if len(inertia) != 2 or not all(0 <= x < math.inf for x in (*inertia, c1, c2)):
            raise ValueError("inertia (first, last), c1 and c2 must be finite and not negative.")
        if velocity_limit is not None and not velocity_limit > 0:
            raise ValueError(f"velocity_limit must be positive, not {velocity_limit!r}.")
        sampler = cls(n_particles=n_particles, seed=seed)
        n_iterations = require_count("n_iterations", n_iterations, 1)
        sampler._rule = Classic(sampler.n_particles, n_iterations, inertia, c1, c2, velocity_limit)
        return sampler

    @property
    def n_particles(self) -> int:
        return self._rule.n_particles

    def reseed_rng(self) -> None:
        """Does nothing: a trial draws from a stream of its own, made of the seed and its number.

        Optuna calls this before every trial under `n_jobs`, so that threads do not draw the same
        numbers. A new seed would only tear up the Latin hypercube that they share.
        """

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_history": History()}

    def before_trial(self, study: Study, trial: FrozenTrial) -> None:
        iteration, particle = divmod(trial.number, self.n_particles)
        _storage.write_label(study, trial, particle, iteration)

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        """Every parameter seen so far, whichever branch of the objective it belongs to."""
        if isinstance(self._rule, Classic) and len(study.directions) > 1:
            raise ValueError("The classic swarm has one objective: use PSOSampler() for several.")
        with _LOCK:
            self._history.update(study)
            return {n: d for n, d in self._history.distributions.items() if not d.single()}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        return self._propose(study, trial, search_space) if search_space else {}

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        """A new parameter, or one whose range has changed: plan again around those already set."""
        space = self.infer_relative_search_space(study, trial) | {param_name: param_distribution}
        return self._propose(study, trial, space)[param_name]

    def _propose(
        self, study: Study, trial: FrozenTrial, distributions: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        # Threads only slow matrices this small, and their number would change the rounding.
        with _LOCK, _blas().limit(limits=1), np.errstate(over="ignore", under="ignore"):
            self._history.update(study)
            if distributions != self._space.distributions:
                self._space = Space(distributions)
            space = self._space
            fixed = space.internal(_storage.enqueued_params(trial) | trial.params)
            point, state = self._rule.propose(
                space, self._history.trials(space), trial.number, space.row(fixed), self._seed
            )
            _storage.write_state(study, trial, state)
        return {n: distributions[n].to_external_repr(x) for n, x in space.named(point).items()}
