"""Where packs run. Cores, GPUs and a Dask cluster are each a `concurrent.futures.Executor`."""

import math
import multiprocessing
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import (
    FIRST_EXCEPTION,
    BrokenExecutor,
    Executor,
    Future,
    ThreadPoolExecutor,
    wait,
)
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import torch
from threadpoolctl import threadpool_limits

from lit_models import training
from lit_models.training.lightning import pl
from lit_models.training.quiet import ignore_warnings
from lit_models.tuning import processes
from lit_models.tuning.loads import busiest_load
from lit_models.tuning.problem import Family, Fit, Problem
from lit_models.tuning.work import JOBS, Job, Outcome, run_pack
from lit_models.utils import interrupts
from lit_models.utils.threads import OWN_THREAD

_TICK_SECONDS = 0.05
# Of the time allowed, what training keeps however long scaling takes: better late than untrained.
_TRAINING_SHARE = 0.25
_CALL_OFF_SECONDS = 5  # the wait for running packs to notice that they are called off
_KILLED = "A worker process was killed, perhaps for lack of memory."


class _Pool(NamedTuple):
    executor: Executor
    size: int  # the packs that it runs at a time
    stop: Any  # an Event that calls them off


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
    scalings: dict[str, float] = field(default_factory=dict)  # each one's seconds on all the rows

    def estimate(self, fits: Sequence[Fit]) -> float:
        """The seconds that `fits` would take; 0 before anything has been timed."""
        operations = sum(self.family.operations(self.problem, fit) for fit in fits)
        return operations * self.seconds / max(self.operations, 1.0) + self._scaling_seconds(fits)

    def _scaling_seconds(self, fits: Sequence[Fit]) -> float:
        """The most that a worker may spend on scaling all the rows. It has the folds' already."""
        finals = [self.family.scaling(fit.params) for fit in fits if fit.fold is None]
        dearest = sorted((self.scalings.get(name, 0.0) for name in set(finals)), reverse=True)
        return sum(dearest[: math.ceil(len(finals) / self.count)])

    def run(
        self,
        fits: Sequence[Fit],
        *,
        keep: bool = False,
        seconds: float = math.inf,
        tick: Callable[[], None] = lambda: None,
        only: set[int] | None = None,
    ) -> list[Outcome]:
        """Train `fits`, in a hurry if they would take over `seconds`.

        `tick` is called while they train; if it raises, they are called off. With `only`, the
        outcomes are those of these places in `fits`, and packs that hold none of them are skipped.
        """
        wanted = set(range(len(fits))) if only is None else only
        packs = self.family.packs(self.problem, fits, self.gpus)
        packs = [pack for pack in packs if not wanted.isdisjoint(pack)]
        costs = [sum(self.family.operations(self.problem, fits[i]) for i in p) for p in packs]
        busiest = busiest_load(costs, self.count)
        seconds = max(seconds - self._scaling_seconds(fits), _TRAINING_SHARE * seconds)
        began = time.monotonic()
        futures = {}
        try:
            # Largest first, so that the workers finish together.
            for cost, pack in sorted(zip(costs, packs, strict=True), reverse=True):
                allowed = seconds * cost / busiest
                members = [fits[i] for i in pack]
                futures[self.executor.submit(run_pack, self.key, members, keep, allowed)] = pack
            _wait_for(list(futures), tick)
        except BaseException as error:
            self._call_off(list(futures))
            if isinstance(error, BrokenExecutor):
                raise OSError(_KILLED) from error
            raise
        self.operations += sum(costs)
        self.seconds += time.monotonic() - began
        outcomes: dict[int, Outcome] = {}
        for future, pack in futures.items():
            outcomes.update(zip(pack, future.result(), strict=True))
        for i, outcome in outcomes.items():
            self.scalings[self.family.scaling(fits[i].params)] = outcome.scaling_seconds
        return [outcomes[i] for i in sorted(wanted)]

    def _call_off(self, futures: list[Future[Any]]) -> None:
        self.stop.set()
        running = [future for future in futures if not future.cancel()]
        wait(running, _CALL_OFF_SECONDS)
        self.stop.clear()


def _wait_for(futures: list[Future[Any]], tick: Callable[[], None]) -> None:
    """Call `tick` until all are done, or raise the first error."""
    while True:
        done, pending = wait(futures, _TICK_SECONDS, FIRST_EXCEPTION)
        for future in done:
            future.result()
        if not pending:
            return
        tick()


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
    key = uuid.uuid4().hex
    job = Job(problem, family, devices[0])
    gpus = sum(device != "cpu" for device in devices)
    cores = processes.cores(n_jobs)
    place: AbstractContextManager[_Pool]
    if dask is not None:
        place = _on_a_cluster(key, job, dask)
    elif gpus > 1 and not multiprocessing.current_process().daemon:  # a daemon has no children
        place = _on_gpus(key, job, devices)
    elif gpus:
        # A new process would take longer to import torch than a small search takes.
        place = _on_threads(key, job, 1)
    elif cores > 1 and processes.can_fork():
        # Forked workers start at once with the imports and the data, and share no GIL: a third
        # faster than threads on small packs. New ones would take seconds to import torch.
        place = _on_forks(key, job, cores)
    else:
        place = _on_threads(key, job, cores)
    try:
        with training.one_thread(), place as pool:
            yield Workers(problem, family, pool.executor, key, pool.size, gpus, pool.stop)
    finally:
        JOBS.pop(key, None)


def _on_threads(key: str, job: Job, count: int) -> AbstractContextManager[_Pool]:
    stop = threading.Event()
    JOBS[key] = job._replace(stop=stop)
    return _closing(_Pool(ThreadPoolExecutor(count, OWN_THREAD), count, stop))


@contextmanager
def _on_forks(key: str, job: Job, count: int) -> Iterator[_Pool]:
    stop = processes.StopFlag()
    JOBS[key] = job._replace(stop=stop)
    with _closing(_Pool(processes.fork(count), count, stop)) as pool:
        # Python warns of other threads. Those are idle thread pools, which workers never use.
        with interrupts.deferred(), ignore_warnings(message=".*fork"):
            check = pool.executor.submit(_autograd_works)  # forks, before a database is opened
        if check.result():
            yield pool
            return
    with _on_threads(key, job, count) as pool:
        yield pool


def _autograd_works() -> bool:
    """On a machine with a GPU, torch refuses it to the forks of a process that has used it."""
    try:
        with ignore_warnings(message="CUDA initialization"), torch.enable_grad():
            torch.zeros((), requires_grad=True).backward()
    except RuntimeError:
        return False
    return True


@contextmanager
def _on_gpus(key: str, job: Job, devices: Sequence[str]) -> Iterator[_Pool]:
    stop = processes.StopFlag()
    # A worker must build on the same one of Lightning's two packages as the driver.
    executor = processes.spawn(devices, [pl.__name__], partial(_take_job, key, job), stop)
    with _closing(_Pool(executor, len(devices), stop)) as pool:
        # Start them all now, so that their imports are not timed as training.
        for started in [executor.submit(int) for _ in devices]:
            started.result()
        yield pool


def _take_job(key: str, job: Job, stop: processes.StopFlag, device: str) -> None:
    threadpool_limits(1)
    JOBS[key] = job._replace(device=device, stop=stop)


@contextmanager
def _on_a_cluster(key: str, job: Job, address: str) -> Iterator[_Pool]:
    from lit_models.tuning.cluster import connect

    with connect(address, key, job) as (executor, count):
        yield _Pool(executor, count, threading.Event())


@contextmanager
def _closing(pool: _Pool) -> Iterator[_Pool]:
    try:
        yield pool
    except BrokenExecutor as error:
        raise OSError(_KILLED) from error
    finally:
        pool.stop.set()
        pool.executor.shutdown(cancel_futures=True)
