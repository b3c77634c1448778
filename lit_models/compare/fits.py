"""One model on one split: it is timed, stored whole, and never trained twice."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path

import msgspec
import psutil

from lit_models.data.names import counted
from lit_models.utils.files import Damaged, checked, format_version, read_json, write_json

FORMAT_VERSION = 1


class Trials(msgspec.Struct):
    """What a search's `history()` gives, and a digest of the positions that it tried."""

    trials: list[tuple[int, float | None, int]]
    fitness: str
    direction: str
    positions: str


class Conditions(msgspec.Struct, frozen=True):
    """What a fit's time depends on, beside the model and the rows."""

    cores: int
    gpus: int = 0
    on_cluster: bool = False
    code: str = f"psosampler {version('psosampler')}"

    def __str__(self) -> str:
        gpus = f" and {counted(self.gpus, 'GPU')}" if self.gpus else ""
        cluster = ", with the searches on a cluster" if self.on_cluster else ""
        return f"{counted(self.cores, 'core')}{gpus}{cluster} ({self.code})"


class Fit(msgspec.Struct, kw_only=True):
    format_version: int = FORMAT_VERSION
    split: str
    """A digest of the training and test rows."""
    conditions: Conditions
    predictions: list[str | float] = []
    """For each test row: a class as text, or a quantity."""
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    note: str = ""
    search: Trials | None = None
    measures: dict[str, float] = {}
    """What else a benchmark has measured."""


class Failed(Exception):
    """A model could not be trained. That is not stored, so the next command tries again."""


@contextmanager
def timed(fit: Fit) -> Iterator[None]:
    """Note in `fit` the time of the block. CPU time includes the workers on this machine."""
    workers_began = _workers_seconds()
    began, cpu_began = time.perf_counter(), time.process_time()
    yield
    fit.seconds, fit.cpu_seconds = time.perf_counter() - began, time.process_time() - cpu_began
    fit.cpu_seconds += _workers_seconds() - workers_began


def _workers_seconds() -> float:
    """The system counts only those that have ended, but a pool keeps its own alive."""
    times = os.times()
    seconds = times.children_user + times.children_system
    for worker in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            used = worker.cpu_times()
            seconds += used.user + used.system + used.children_user + used.children_system
    return seconds


def stored(path: Path) -> Fit | None:
    """The fit that `path` holds, unless it is missing or damaged."""
    try:
        content = read_json(path)
        format_version(content, FORMAT_VERSION, path)
        return checked(content, Fit, path)
    except Damaged:
        return None


def kept(path: Path, split: str, conditions: Conditions, train: Callable[[Fit], None]) -> Fit:
    """The fit that `path` holds. Without a sound one, `train` fills in a new one for it."""
    fit = stored(path)
    if fit is None:
        fit = Fit(split=split, conditions=conditions)
        try:
            train(fit)
        except Exception as error:
            raise Failed(" ".join(str(error).split()) or type(error).__name__) from error
        path.parent.mkdir(parents=True, exist_ok=True)
        write_json(path, msgspec.json.decode(msgspec.json.encode(fit)))  # NaN becomes null
    if fit.split != split:
        raise ValueError(f"{path} is of other rows than this split's. Choose another --out.")
    return fit
