"""A Dask cluster as an executor."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

try:
    from distributed import Client, WorkerPlugin
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "A cluster needs Dask: pip install distributed", name="distributed"
    ) from error

from lit_models import training
from lit_models.tuning.work import JOBS, Job


class _Deliver(WorkerPlugin):
    """Hands the data to each worker once, also to one that joins or restarts later."""

    def __init__(self, key: str, job: Job) -> None:
        self.name, self.job = key, job

    def setup(self, worker: Any) -> None:
        self.limits = ExitStack()
        self.limits.enter_context(training.one_thread())
        # The driver's device says only whether a GPU is wanted. A worker takes its own first one.
        gpus = 0 if self.job.device == "cpu" else 1
        JOBS[self.name] = self.job._replace(device=training.devices(gpus)[0])

    def teardown(self, worker: Any) -> None:
        JOBS.pop(self.name, None)
        self.limits.close()


@contextmanager
def connect(address: str, key: str, job: Job) -> Iterator[tuple[Executor, int]]:
    """The cluster's executor, and how many packs it runs at a time."""
    with Client(address, set_as_default=False, timeout=15) as client:
        client.register_plugin(_Deliver(key, job), name=key)
        try:
            yield client.get_executor(pure=False), max(1, sum(client.nthreads().values()))
        finally:
            with suppress(OSError):
                client.unregister_worker_plugin(key)
