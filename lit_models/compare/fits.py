"""One model on one split: it is timed, stored whole, and never trained twice."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from lit_models.utils.files import Damaged, checked, format_version, read_json, write_json

FORMAT_VERSION = 1


class Trials(msgspec.Struct):
    """What a search's `history()` gives."""

    trials: list[tuple[int, float | None, int]]
    fitness: str
    direction: str


class Fit(msgspec.Struct, kw_only=True):
    format_version: int = FORMAT_VERSION
    split: str
    """A digest of the training and test rows."""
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
    """Note in `fit` the time of the block. CPU time includes workers that end inside it."""
    began, cpu_began = time.perf_counter(), _cpu_seconds()
    yield
    fit.seconds, fit.cpu_seconds = time.perf_counter() - began, _cpu_seconds() - cpu_began


def _cpu_seconds() -> float:
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def kept(path: Path, split: str, train: Callable[[Fit], None]) -> Fit:
    """The fit that `path` holds. Without a sound one, `train` fills in a new one for it."""
    try:
        content = read_json(path)
        format_version(content, FORMAT_VERSION, path)
        fit = checked(content, Fit, path)
    except Damaged:  # or missing
        fit = Fit(split=split)
        try:
            train(fit)
        except Exception as error:
            raise Failed(" ".join(str(error).split()) or type(error).__name__) from error
        path.parent.mkdir(parents=True, exist_ok=True)
        write_json(path, msgspec.json.decode(msgspec.json.encode(fit)))  # NaN becomes null
    if fit.split != split:
        raise ValueError(f"{path} is of other rows than this split's. Choose another --out.")
    return fit
