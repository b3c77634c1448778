"""What any Optuna sampler needs to serve a search that is resumed, shared or out of positions."""

import copy
import random
import threading
import types
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import optuna
from optuna.distributions import FloatDistribution
from optuna.samplers import BaseSampler, BruteForceSampler, GridSampler, PartialFixedSampler
from optuna.trial import FrozenTrial

from lit_models.tuning.problem import Space

_LOCK_FACTORIES = {type(make()): make for make in (threading.Lock, threading.RLock)}
_SHARED = (type, types.FunctionType, types.ModuleType)  # by a deep copy and its original


def copy_sampler(sampler: BaseSampler) -> BaseSampler:
    """A deep copy with locks of its own. The genetic samplers hold one, which cannot be copied."""
    copies = {
        id(part): _LOCK_FACTORIES[type(part)]()
        for part in _parts(sampler, set())
        if type(part) in _LOCK_FACTORIES
    }
    return copy.deepcopy(sampler, copies)


class Reseeder:
    """Makes a seeded sampler's random numbers depend on its seed and the trial's number alone.

    Otherwise each resumed search, and each worker of a shared one, would draw the same numbers
    from the start. Optuna's `reseed_rng` would mend that too, but not repeatably.
    """

    def __init__(self, sampler: BaseSampler) -> None:
        kinds = np.random.RandomState | np.random.Generator | random.Random
        self._generators = [part for part in _parts(sampler, set()) if isinstance(part, kinds)]
        self._seeds = [int(generator.random() * 2**32) for generator in self._generators]

    def reseed(self, trial_number: int) -> None:
        for place, generator in enumerate(self._generators):
            seed = [self._seeds[place], place, trial_number]
            if isinstance(generator, np.random.Generator):
                generator.bit_generator.state = type(generator.bit_generator)(seed).state
            elif isinstance(generator, np.random.RandomState):
                generator.seed(seed)
            else:
                generator.seed(str(seed))


class StoppableStudy(optuna.Study):
    """A sampler may call `stop`, which Optuna's own study allows only inside `optimize`."""

    stopped = False

    def stop(self) -> None:
        self.stopped = True


def dictates_positions(sampler: object) -> bool:
    """Whether the user has said which positions may be tried, so that ours must not be added."""
    return isinstance(sampler, GridSampler | PartialFixedSampler)


def dictated_values(sampler: object) -> dict[str, list[Any]]:
    """The values that the user has told the sampler to try, for each parameter that it names."""
    if isinstance(sampler, PartialFixedSampler):
        fixed = {name: [value] for name, value in sampler._fixed_params.items()}
        return dictated_values(sampler._base_sampler) | fixed
    if isinstance(sampler, GridSampler):
        return {name: list(values) for name, values in sampler._search_space.items()}
    return {}


def tries_every_point(sampler: object) -> bool:
    """Whether the user has counted the positions, so that no parameter may be added to them."""
    if isinstance(sampler, PartialFixedSampler):
        return tries_every_point(sampler._base_sampler)
    return isinstance(sampler, GridSampler | BruteForceSampler)


def space_for(sampler: BaseSampler, space: Space) -> Space:
    """Brute force wants a step for every range of floats, even one that holds a single value."""
    space = dict(space)
    if isinstance(sampler, BruteForceSampler):
        for name, distribution in space.items():
            if isinstance(distribution, FloatDistribution) and distribution.single():
                space[name] = FloatDistribution(distribution.low, distribution.low, step=1.0)
    return space


def has_run_out(sampler: BaseSampler, trials: Sequence[FrozenTrial]) -> bool:
    """Whether a sampler that goes through all positions has repeated one in the last trial."""
    if not tries_every_point(sampler):
        return False
    *earlier, last = trials
    if "fixed_params" in last.system_attrs:  # it was enqueued, not sampled
        return False
    cell = last.system_attrs.get("grid_id")
    return any(
        trial.params == last.params and trial.system_attrs.get("grid_id") == cell
        for trial in earlier
    )


def _parts(whole: Any, seen: set[int]) -> Iterator[Any]:
    """`whole` and all that it holds, such as the samplers that a sampler wraps."""
    if id(whole) in seen:
        return
    seen.add(id(whole))
    yield whole
    held: Any
    if isinstance(whole, dict):
        held = whole.values()
    elif isinstance(whole, list | tuple):
        held = whole
    elif isinstance(whole, _SHARED):
        held = ()
    else:
        held = getattr(whole, "__dict__", {}).values()
    for part in held:
        yield from _parts(part, seen)
