"""Worker processes: forked ones for cores, and a fresh one for each of several GPUs.

A fresh process imports this file first. It loads no torch, so that the process ignores Ctrl-C from
the start, and so that the driver need not wait for one's imports before it starts the next.
"""

import gc
import importlib
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

import cloudpickle
import joblib
import psutil
from joblib.externals.loky.backend import get_context
from threadpoolctl import threadpool_limits

from lit_models.utils import interrupts
from lit_models.utils.threads import OWN_THREAD

_MOST_CORES = 32  # by default; a generation has too few packs for more
_WATCH_SECONDS = 0.2  # how long a worker may outlive its driver
T = TypeVar("T")


class StopFlag:
    """An Event between processes that has no lock, which a killed worker would never release."""

    def __init__(self) -> None:
        self._reader, self._writer = multiprocessing.Pipe(duplex=False)

    def is_set(self) -> bool:
        return self._reader.poll()

    def set(self) -> None:
        self._writer.send_bytes(b"stop")

    def clear(self) -> None:
        while self.is_set():
            self._reader.recv_bytes()


def cores(n_jobs: int | None) -> int:
    available = joblib.cpu_count()
    if n_jobs is None:
        return min(available, _MOST_CORES)
    if n_jobs < 0:  # as in scikit-learn: -1 is all of them, and -2 all but one
        return max(1, available + 1 + n_jobs)
    return max(1, n_jobs)


def can_fork() -> bool:
    return (
        sys.platform == "linux"
        and multiprocessing.parent_process() is None
        and threading.current_thread() is threading.main_thread()
    )


@contextmanager
def begun_beside(work: Callable[[], T]) -> Iterator[Callable[[], T]]:
    """Begin `work` in a fork, and give a function that waits for its result.

    If the fork fails or is killed, that function does the work itself, and so raises its error.
    """
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def serve(driver: int) -> None:
        _begin_forked(driver)
        with suppress(Exception):
            sender.send_bytes(cloudpickle.dumps(work()))

    def result() -> T:
        try:
            return pickle.loads(receiver.recv_bytes())
        except (EOFError, OSError):
            pass
        return work()

    process = multiprocessing.get_context("fork").Process(target=serve, args=(os.getpid(),))
    with receiver, ExitStack() as ending:
        # Python warns of other threads. Those are idle thread pools, which the fork never uses.
        with interrupts.deferred(), sender, warnings.catch_warnings(), suppress(OSError):
            warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
            process.start()
            ending.callback(process.join)
            ending.callback(process.kill)
        yield result


def in_forks(works: Sequence[Callable[[], T]], n_jobs: int | None) -> list[T]:
    """The result of each, on one thread. They are dealt in turn to this process and to its forks.

    What a work does other than return is lost, or done twice.
    """
    count = max(1, min(cores(n_jobs), len(works))) if can_fork() else 1

    def share(first: int) -> list[T]:
        return [work() for work in works[first::count]]

    with threadpool_limits(1), ExitStack() as forks:
        others = [forks.enter_context(begun_beside(partial(share, i))) for i in range(1, count)]
        shares = [share(0), *(result() for result in others)]
    return [shares[i % count][i // count] for i in range(len(works))]


def fork(count: int) -> Executor:
    """Copies of this process, which have its imports and its data. The first task forks them."""
    context = multiprocessing.get_context("fork")
    return ProcessPoolExecutor(count, context, _begin_forked, (os.getpid(),))


def spawn(
    devices: Sequence[str], imports: Sequence[str], begin: Callable[..., None], stop: StopFlag
) -> Executor:
    """A new interpreter for each device, which loads `imports` and calls `begin(stop, device)`.

    `begin` is sent once, and may hold classes from `__main__`. A task starts one process, until
    all are running.
    """
    # CUDA does not survive a fork, and multiprocessing's "spawn" runs the user's script again.
    # Loky's processes do neither. Its executor is not used: it restarts a worker that has grown
    # by 300 MB, as one does when CUDA loads its kernels.
    context = get_context("loky")
    free = context.SimpleQueue()
    for device in devices:
        free.put(device)
    arguments = (os.getpid(), imports, cloudpickle.dumps(begin), stop, free)
    return ProcessPoolExecutor(len(devices), context, _begin_spawned, arguments)


def _begin_forked(driver: int) -> None:
    _follow(driver)
    os.environ["CUDA_VISIBLE_DEVICES"] = ""  # or autograd would start a thread for each GPU
    gc.freeze()  # a collection would copy every inherited page


def _begin_spawned(
    driver: int, imports: Sequence[str], begin: bytes, stop: StopFlag, free: Any
) -> None:
    _follow(driver)
    for name in imports:
        importlib.import_module(name)
    pickle.loads(begin)(stop, free.get())


def _follow(driver: int) -> None:
    """Leave Ctrl-C to the driver, and end when it does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(
        name=f"{OWN_THREAD}_watch", target=_exit_after, args=(driver,), daemon=True
    ).start()


def _exit_after(driver: int) -> None:
    with suppress(psutil.NoSuchProcess):
        while psutil.Process(driver).status() != psutil.STATUS_ZOMBIE:
            time.sleep(_WATCH_SECONDS)
    os._exit(1)
