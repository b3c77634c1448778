"""How often `explain(X, 2)` names both columns that cause a fault, on made-up tables.

python -m scripts.benchmarks.reasons [--models NAME ...]
"""

import argparse
import itertools
from collections.abc import Callable

import numpy as np
import pandas as pd

import lit_models
from lit_models.model import Model

COLUMNS, CAUSES = 12, (3, 7)
TRAINING_ROWS, TESTED_FAULTS = 4000, 300
UNKNOWN = "unknown"  # a classifier that has never seen the fault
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


def named(model: Model, X: pd.DataFrame) -> float:
    """The share of the rows whose two reasons are the two causes."""
    reasons = model.explain(X, 2)[["reason_1", "reason_2"]]
    return float(reasons.isin([f"s{place}" for place in CAUSES]).all(axis=1).mean())


def by_z_score(healthy: pd.DataFrame, X: pd.DataFrame) -> float:
    """The same for the two columns that lie farthest from their healthy means."""
    scores = ((X - healthy.mean()) / healthy.std()).abs().to_numpy()
    return float(np.isin(np.argsort(-scores)[:, :2], CAUSES).all(axis=1).mean())


def trial(name: str, kind: str, share: float, correlated: bool) -> tuple[float, float]:
    X, y = table(kind, share, correlated, TRAINING_ROWS, seed=0)
    healthy = X[y == "normal"]
    new, truth = table(kind, share, correlated, round(TESTED_FAULTS / share), seed=1)
    if name == "SDAEDetector":
        estimator = lit_models.SDAEDetector(random_state=0).fit(healthy)
    elif name == UNKNOWN:
        estimator = lit_models.SDAEClassifier(random_state=0)
        estimator.fit(healthy, healthy["s0"] > healthy["s0"].median())
    else:
        estimator = getattr(lit_models, name)(random_state=0).fit(X, y)
    faulty = new[truth == "fault"]
    if name == UNKNOWN:  # The other rows are explained for a class that has no bearing on this.
        faulty = faulty[estimator.novelty(faulty) > 1]
    return named(estimator.model_, faulty), by_z_score(healthy, faulty)


def main(names: list[str]) -> None:
    """Each cell is the mean, and the worst, over rare and common faults and both tables."""
    print(f"| Model | {' | '.join(KINDS)} |\n" + "|---" * (len(KINDS) + 1) + "|")
    peers = {}
    for name in names:
        cells = dict.fromkeys(KINDS, "")
        # Without labels, only a fault that leaves the healthy range can be known.
        unlabelled = name in ("SDAEDetector", UNKNOWN)
        for kind in ("shift", "either sign") if unlabelled else KINDS:
            cases = itertools.product((0.02,) if unlabelled else (0.02, 0.5), (False, True))
            ours, peer = np.array([trial(name, kind, *case) for case in cases]).T
            cells[kind] = f"{ours.mean():.0%} ({ours.min():.0%})"
            peers.setdefault(kind, f"{peer.mean():.0%} ({peer.min():.0%})")
        print(f"| {name} | {' | '.join(cells.values())} |", flush=True)
    print(f"| The largest z-scores | {' | '.join(peers.get(kind, '') for kind in KINDS)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    default = ["SDAEClassifier", "MLELMClassifier", "SDAEDetector", UNKNOWN]
    parser.add_argument("--models", nargs="+", default=default, help="the estimators' names")
    main(parser.parse_args().models)
