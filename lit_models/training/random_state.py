"""The global random generators, lent to code that takes no generator of its own."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from lit_models.utils.locks import ForkSafeLock

_NUMPY_SEEDS = 2**32  # its global generator takes no larger seed

_lock = ForkSafeLock()


@contextmanager
def own_random_state(seed: int, device: str = "cpu") -> Iterator[None]:
    """Seed Python's, NumPy's and torch's global generators, and put them back afterwards.

    A process has one of each, so threads take turns in here.
    """
    seed = int(seed)
    generators = _torch_generators(torch.device(device))
    with _lock:
        python_state = random.getstate()
        numpy_state = np.random.get_state(legacy=False)  # noqa: NPY002
        torch_states = [generator.get_state() for generator in generators]
        try:
            random.seed(seed)
            np.random.seed(seed % _NUMPY_SEEDS)  # noqa: NPY002
            for generator in generators:
                generator.manual_seed(seed)
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)  # noqa: NPY002
            for generator, state in zip(generators, torch_states, strict=True):
                generator.set_state(state)


def _torch_generators(device: torch.device) -> list[torch.Generator]:
    # `torch.manual_seed` would seed every GPU as well, even those that start later.
    if device.type != "cuda":
        return [torch.default_generator]
    torch.cuda.init()
    index = torch.cuda.current_device() if device.index is None else device.index
    return [torch.default_generator, torch.cuda.default_generators[index]]
