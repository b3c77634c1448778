"""What the benchmarks share: timing, memory, and the data sets' splits."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import psutil
from sklearn.datasets import make_classification
from sklearn.model_selection import train_test_split

from lit_models.report.sampling import sample_rows
from lit_models.utils.threads import OWN_THREAD
from scripts.datasets import load


def seconds(action: Callable[..., Any], *arguments: Any) -> float:
    began = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - began


def split(name: str, data_dir: str | None, seed: int, most_rows: int | None = None) -> list[Any]:
    """X_train, X_test, y_train, y_test. A table of more than `most_rows` is sampled first."""
    X, y = load(name, data_dir)
    if most_rows is not None and len(y) > most_rows:
        # The same sample for every seed, and with two rows at least of a class, to part it.
        rows = sample_rows(np.unique(y, return_inverse=True)[1], most_rows, seed=0)
        X, y = X.take(rows, axis=0), y[rows]
    return train_test_split(X, y, test_size=0.3, stratify=y, random_state=seed)


@contextmanager
def memory_watch() -> Iterator[list[float]]:
    """Samples, in GB, of this process and its children. Pages that they share count once."""
    samples: list[float] = []
    done = threading.Event()

    def watch() -> None:
        while True:
            with suppress(psutil.Error):
                family = [psutil.Process(), *psutil.Process().children(recursive=True)]
                usage = [process.memory_full_info() for process in family]
                samples.append(sum(getattr(u, "pss", u.rss) for u in usage) / 1e9)
            if done.wait(1.0):
                return

    thread = threading.Thread(target=watch, name=f"{OWN_THREAD}_memory")  # allows CUDA graphs
    thread.start()
    try:
        yield samples
    finally:
        done.set()
        thread.join()


def synthetic(rows: int, features: int = 50) -> tuple[np.ndarray, np.ndarray]:
    """Five classes of several clusters each, with features that say nothing among the others."""
    shape = {"n_informative": features // 3, "n_classes": 5, "n_clusters_per_class": 4}
    return make_classification(rows, features, **shape, random_state=0)
