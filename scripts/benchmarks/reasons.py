"""How often `explain(X, 2)` names both columns that cause a fault, on made-up tables.

Run: python -m scripts.benchmarks.reasons
"""

import argparse
from collections.abc import Callable

import numpy as np
import pandas as pd

import lit_models

COLUMNS, CAUSES = 12, (3, 7)
Table = tuple[np.ndarray, np.ndarray]  # readings, and whether each row has the fault


def shift(X: np.ndarray, share: float, rng: np.random.Generator) -> Table:
    faulty = rng.random(len(X)) < share
    X[np.ix_(faulty, CAUSES)] += 4
    return X, faulty


def either_sign(X: np.ndarray, share: float, rng: np.random.Generator) -> Table:
    faulty = rng.random(len(X)) < share
    X[np.ix_(faulty, CAUSES)] += rng.choice([-4, 4], (faulty.sum(), 2))
    return X, faulty


def rule(combine: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Callable[..., Table]:
    def cause(X: np.ndarray, share: float, rng: np.random.Generator) -> Table:
        load = combine(*X[:, CAUSES].T)
        return X, load > np.quantile(load, 1 - share)

    return cause


KINDS = {
    "shift": shift,
    "either sign": either_sign,
    "sum": rule(np.add),
    "product": rule(np.multiply),
    "both high": rule(np.minimum),
}


def readings(rows: int, correlated: bool, rng: np.random.Generator) -> np.ndarray:
    """Correlated readings follow three sources, at 0.8 with each other."""
    noise = rng.normal(size=(rows, COLUMNS))
    if not correlated:
        return noise
    sources = rng.normal(size=(rows, 3))[:, np.arange(COLUMNS) % 3]
    return np.sqrt(0.8) * sources + np.sqrt(0.2) * noise


def table(
    kind: str, share: float, correlated: bool, rows: int, seed: int
) -> tuple[pd.DataFrame, np.ndarray]:
    """Each column has a unit and an offset of its own."""
    rng = np.random.default_rng(seed)
    X, faulty = KINDS[kind](readings(rows, correlated, rng), share, rng)
    X = X * np.logspace(-2, 3, COLUMNS) + 10 * np.arange(COLUMNS)
    frame = pd.DataFrame(X, columns=[f"s{place}" for place in range(COLUMNS)])
    return frame, np.where(faulty, "fault", "normal")


def named(model: lit_models.model.Model, X: pd.DataFrame) -> float:
    """The share of the rows whose two reasons are the two causes."""
    reasons = model.explain(X, 2)[["reason_1", "reason_2"]]
    return float(reasons.isin([f"s{place}" for place in CAUSES]).all(axis=1).mean())
