"""Where packs run. Cores, GPUs and a Dask cluster are each a `concurrent.futures.Executor`."""

import gc
import math
import multiprocessing
import os
import signal
import sys
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import (
    FIRST_EXCEPTION,
    BrokenExecutor,
    Executor,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
    wait,
)
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import joblib
import torch

from lit_models import training
from lit_models.tuning.problem import Family, Fit, Problem
from lit_models.tuning.work import JOBS, Job, Outcome, run_pack

_own = threading.local()  # `device`: the one that this worker thread computes on


@dataclass
class Workers:
    problem: Problem
    family: Family
    executor: Executor
    key: str
    count: int
    gpus: int
    stop: Any
    operations: float = 0.0  # done so far, in `seconds`
    seconds: float = 0.0

    def estimate(self, fits: Sequence[Fit]) -> float:
        """The seconds that `fits` would take; 0 before anything has been timed."""
        operations = sum(self.family.operations(self.problem, fit) for fit in fits)
        return operations * self.seconds / max(self.operations, 1.0)

    def run(
        self,
        fits: Sequence[Fit],
        *,
        keep: bool = False,
        seconds: float = math.inf,
        tick: Callable[[], None] = lambda: None,
    ) -> list[Outcome]:
        """Train `fits`, in a hurry if they would take over `seconds`.

        `tick` is called while they train; if it raises, they are called off.
        """
        packs = self.family.packs(self.problem, fits, self.gpus)
        costs = [sum(self.family.operations(self.problem, fits[i]) for i in p) for p in packs]
        loads = [0.0] * self.count
        for cost in sorted(costs, reverse=True):
            loads[loads.index(min(loads))] += cost
        began = time.monotonic()
        futures = {}
        try:
            # Largest first, so that the workers finish together.
            for cost, pack in sorted(zip(costs, packs, strict=True), reverse=True):
                allowed = seconds * cost / max(loads)
                arguments = self.key, [fits[i] for i in pack], bool(self.gpus), keep, allowed
                futures[self.executor.submit(_run, *arguments)] = pack
            while True:
                done, pending = wait(futures, 0.05, FIRST_EXCEPTION)
                results = {i: r for f in done for i, r in zip(futures[f], f.result(), strict=True)}
                if not pending:
                    self.operations += sum(costs)
                    self.seconds += time.monotonic() - began
                    return [results[i] for i in range(len(fits))]
                tick()
        except BaseException as error:
            self.stop.set()
            running = [future for future in futures if not future.cancel()]
            wait(running, 5)
            self.stop.clear()
            if isinstance(error, BrokenExecutor):
                raise OSError("A worker process was killed, perhaps for lack of memory.") from error
            raise


@contextmanager
def start_workers(
    problem: Problem,
    family: Family,
    devices: Sequence[str] = ("cpu",),
    *,
    n_jobs: int | None = None,
    dask: str | None = None,
) -> Iterator[Workers]:
    """Workers that hold the problem. Which ones run a pack does not change its result."""
    key, gpus = uuid.uuid4().hex, sum(device != "cpu" for device in devices)
    cores = joblib.cpu_count()
    count = gpus or max(
        1, min(cores, 32) if n_jobs is None else n_jobs + (cores + 1) * (n_jobs < 0)
    )
    stop: Any = threading.Event()
    with ExitStack() as stack:
        stack.enter_context(training.one_thread())
        stack.callback(JOBS.pop, key, None)
        if dask is not None:
            from lit_models.tuning.cluster import connect

            executor, count = stack.enter_context(connect(dask, key, Job(problem, family)))
        elif not gpus and count > 1 and _can_fork():
            stop = multiprocessing.get_context("fork").Event()
            JOBS[key] = Job(problem, family, stop)
            executor = _fork(count)
        else:
            JOBS[key] = Job(problem, family, stop)
            free = list(devices) * count
            executor = ThreadPoolExecutor(
                count, initializer=lambda: setattr(_own, "device", free.pop())
            )
        if dask is None:
            stack.callback(executor.shutdown, cancel_futures=True)
        stack.callback(stop.set)
        yield Workers(problem, family, executor, key, count, gpus, stop)


def _run(key: str, fits: list[Fit], gpu: bool, keep: bool, seconds: float) -> list[Outcome]:
    device = getattr(_own, "device", None) or training.devices(int(gpu))[0]
    return run_pack(key, fits, device, keep, seconds)


def _can_fork() -> bool:
    # Forked workers start at once with the imports and the data, and share no GIL: a third
    # faster than threads on small packs. Elsewhere they would take seconds to import torch.
    return (
        sys.platform == "linux"
        and multiprocessing.parent_process() is None
        and threading.current_thread() is threading.main_thread()
    )


def _fork(count: int) -> Executor:
    executor = ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _follow_parent)
    with warnings.catch_warnings():
        # Python warns of other threads. Those are idle thread pools, which workers never use.
        warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
        executor.submit(int).result()  # forks them all, before a database is opened
    return executor


def _follow_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    # Even on the CPU, Lightning reads CUDA's random state, which is an error after a fork.
    torch.cuda.is_available = lambda: False
    gc.freeze()  # a collection would copy every inherited page
    parent = multiprocessing.parent_process()

    def watch() -> None:
        while parent is not None and os.getppid() == parent.pid:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
