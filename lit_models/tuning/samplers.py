"""What any Optuna sampler needs to serve a search that is resumed, shared or stopped."""

import copy
import random
import threading
import types
from collections.abc import Iterator
from typing import Any

import numpy as np
import optuna
from optuna.samplers import BaseSampler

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
