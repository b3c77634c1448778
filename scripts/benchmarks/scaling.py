"""How the search grows: with rows, with trials, with Dask workers, and under a time budget."""

import argparse
import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from lit_models import PSOSDAEClassifier
from scripts.benchmarks.measure import memory_watch, seconds, split, synthetic


def one_size(count: int) -> str:
    X, y = synthetic(count + 10_000)
    model = PSOSDAEClassifier(random_state=0)
    with memory_watch() as memory:
        total = seconds(model.fit, X[:count], y[:count])
    trials = len(model.study_.trials)
    return (
        f"{count:>9,} rows: {trials} trials, {model.search_seconds_ / trials:.2f} s a trial, "
        f"{total:.0f} s in all, {max(memory):.2f} GB, "
        f"accuracy {model.score(X[count:], y[count:]):.4f}"
    )


def rows() -> None:
    for count in (10_000, 100_000, 1_000_000):
        # A new process each time, so that one size's memory is not counted for the next.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            print(fresh.submit(one_size, count).result(), flush=True)


def trials() -> None:
    X, _, y, _ = split("wine", None, 0)
    with tempfile.TemporaryDirectory() as folder, memory_watch() as memory:
        options = {"recipe": "reference", "cv": 1, "scoring": "brier", "random_state": 0}
        PSOSDAEClassifier(n_trials=2000, storage=Path(folder, "study.db"), **options).fit(X, y)
    print(
        "GB in each fifth of 2,000 trials:", *(f"{max(p):.3f}" for p in np.array_split(memory, 5))
    )


def dask() -> None:
    from distributed import LocalCluster

    X, _, y, _ = split("wine", None, 0)
    times = []
    for count in (1, 2):
        with LocalCluster(n_workers=count, threads_per_worker=1, dashboard_address=None) as cluster:
            model = PSOSDAEClassifier(
                recipe="reference", dask=cluster.scheduler_address, random_state=0
            )
            model.set_params(n_trials=20).fit(X, y)  # the workers import torch
            times.append(model.set_params(n_trials=200).fit(X, y).search_seconds_)
        print(f"{count} worker(s): {times[-1]:.1f} s, best {model.study_.best_value:.4f}")
    print(f"Two workers are {times[0] / times[1]:.2f} times as fast as one.")


def budget() -> None:
    for count, allowed in ((600, 10), (20_000, 20), (1_000_000, 30)):
        X, y = synthetic(count + 10_000)
        model = PSOSDAEClassifier(timeout=allowed, random_state=0)
        taken = seconds(model.fit, X[:count], y[:count])
        print(
            f"{count:>9,} rows: {taken:.1f} s of {allowed}, {len(model.study_.trials)} trials, "
            f"accuracy {model.score(X[count:], y[count:]):.4f}"
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (rows, trials, dask, budget)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()
