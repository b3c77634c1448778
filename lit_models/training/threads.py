"""Computing on one core, which is faster for small matrices and the same on every run."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import torch
from threadpoolctl import ThreadpoolController

from lit_models.utils.locks import ForkSafeLock

_lock = ForkSafeLock()
_users = 0  # the threads that are inside `one_thread`
_limit: Any = None  # threadpoolctl's record of the counts before the first of them


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep this thread's torch, OpenMP and BLAS to one core.

    Threads that it starts are not covered: they call `use_one_thread`.
    """
    pools = ThreadpoolController()
    with _lock:
        before = torch.get_num_threads()
    try:
        use_one_thread()
        with _one_shared_thread(pools.select(threading_layer="pthreads")), pools.limit(limits=1):
            yield
    finally:
        _set_torch_threads(before)


def use_one_thread() -> None:
    """Keep torch to one core for the rest of this thread's life."""
    _set_torch_threads(1)


def _set_torch_threads(count: int) -> None:
    # Each thread has its own count, but setting it also sets the count that later threads begin
    # with. That one is read, and put back, from a thread that has no other purpose.
    with _lock:
        if torch.get_num_threads() == count:
            return
        for_later_threads = _on_a_new_thread(torch.get_num_threads)
        torch.set_num_threads(count)
        _on_a_new_thread(torch.set_num_threads, for_later_threads)


def _on_a_new_thread(function: Callable[..., Any], *arguments: Any) -> Any:
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(function, *arguments).result()


@contextmanager
def _one_shared_thread(pools: ThreadpoolController) -> Iterator[None]:
    # OpenBLAS has one count for the process: the first thread in lowers it, and the last one out
    # puts it back.
    global _users, _limit
    with _lock:
        if _users == 0:
            _limit = pools.limit(limits=1)
            _let_go(pools)
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if _users == 0:
                _limit.restore_original_limits()
                _let_go(pools)


def _let_go(pools: ThreadpoolController) -> None:
    """Once a thread has set a count, threadpoolctl ignores the others until it ends a block."""
    with pools.limit():
        pass
