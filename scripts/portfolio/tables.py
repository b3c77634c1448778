"""The training rows that portfolios are learned on: design tables, and made-up ones of the kinds
that those lack."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.model_selection import train_test_split

from scripts.benchmarks.measure import split
from scripts.datasets import design_tables

SEED = 100  # of the splits; the benchmarks use others
NAMES = ["diabetes", "sonar", "vehicle", "german_credit", "segment", "steel_plates"]
NAMES += ["satimage", "letter"]
MOST_ROWS = 8_000  # of a table, which bounds the time
LARGE_ROWS = 4_200  # of a made-up table that counts as large
Tables = Iterator[tuple[Any, np.ndarray]]


def of_classes(data_dir: str | None, names: Sequence[str] | None) -> Tables:
    for name in names or NAMES + design_tables(data_dir):
        X, _, y, _ = split(name, data_dir, SEED, MOST_ROWS)
        yield X, y
    if names:
        return
    rng = np.random.default_rng(SEED)
    # A fine boundary: many small clusters, such as a machine's states, each of one class.
    centres = rng.standard_normal((300, 6))
    classes = np.sin(centres[:, :3]).sum(axis=1) + rng.standard_normal(len(centres)) > 0.5
    cluster = rng.integers(len(centres), size=LARGE_ROWS)
    yield centres[cluster] + 0.35 * rng.standard_normal((LARGE_ROWS, 6)), classes[cluster]
    # A finer one: three or four rows of each cluster, some of them close together.
    centres = rng.standard_normal((1_200, 5))
    classes = np.sin(centres[:, :3]).sum(axis=1) + rng.standard_normal(len(centres)) > 0.7
    cluster = rng.integers(len(centres), size=LARGE_ROWS)
    spread = rng.choice([0.05, 0.15, 0.4], (LARGE_ROWS, 1))
    yield centres[cluster] + spread * rng.standard_normal((LARGE_ROWS, 5)), classes[cluster]
    # Wrong labels, heavy tails and useless columns.
    shape = {"n_informative": 7, "n_redundant": 5, "n_clusters_per_class": 12, "flip_y": 0.05}
    X, y = datasets.make_classification(LARGE_ROWS, 24, **shape, random_state=SEED)
    X[:, ::2] = np.exp(X[:, ::2] / X[:, ::2].std(axis=0))
    yield X, y
    # Classes that overlap widely, with a plain boundary.
    shape = {"n_informative": 10, "n_classes": 3, "n_clusters_per_class": 1, "flip_y": 0.2}
    yield datasets.make_classification(LARGE_ROWS, 30, **shape, class_sep=0.7, random_state=SEED)


def of_quantities(data_dir: str | None) -> Tables:
    public = [datasets.load_diabetes(return_X_y=True)]
    for name in design_tables(data_dir, "quantities"):
        table = pd.read_csv(Path(data_dir, "quantities", f"{name}.csv"))
        public.append((table.iloc[:, :-1], table.iloc[:, -1].to_numpy(float)))
    for X, y in public:
        X, _, y, _ = train_test_split(X, y, test_size=0.3, random_state=SEED)
        yield X, y
    # Smooth and nearly free of noise; with useless columns; and linear in many columns.
    yield datasets.make_friedman3(250, noise=0.005, random_state=SEED)
    yield datasets.make_friedman1(LARGE_ROWS, 15, noise=0.5, random_state=SEED)
    yield datasets.make_regression(300, 40, noise=60, random_state=SEED)
