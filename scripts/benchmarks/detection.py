"""Detection of faults after training on healthy rows alone, beside the usual detectors.

"tep" needs --data-dir with tep/train/d00.dat and tep/test/d00.dat to d21.dat, one row a sample.
"tables" trains on the largest class of scikit-learn's tables, and of each CSV file in --data-dir
and its folder classes/, with the label last. "scale" times made-up rows.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.neighbors import NearestNeighbors

from lit_models import SDAEDetector
from lit_models.model.novelty.distances import PARTS
from lit_models.novelty.distances import fit_scaler
from lit_models.report.detection.baselines import fit_baselines
from scripts.datasets import BUNDLED

Scorer = Callable[[np.ndarray], np.ndarray]  # of encoded rows; higher is stranger
FAULTS, FAULT_START = range(1, 22), 160  # in Tennessee Eastman's test runs
MOST_TEST_ROWS = 5000  # of each side


def scorers(detector: SDAEDetector, matrix: np.ndarray, seed: int) -> dict[str, Scorer]:
    """The detector and its baselines. Above 1 is flagged."""
    measurements = len(detector.model_.schema.measurements)
    baselines = fit_baselines(matrix, measurements, detector.folds_, detector.false_alarms, seed)
    return {"SDAEDetector": detector.model_.known, **{b.name: b for b in baselines}}


def ablations(detector: SDAEDetector) -> dict[str, Scorer]:
    """Parts of the detector. They have no threshold."""
    known = detector.model_.known
    parts = {
        f"- {name} alone": lambda rows, i=i: known.distances(rows)[1][:, i]
        for i, name in enumerate(PARTS)
    }
    parts["- the three distances"] = lambda rows: known.distances(rows)[1] @ known.weights
    if known.lags:
        unwatched = replace(known.window, restless=known.window.restless[:0])
        parts["- all but stuck sensors"] = replace(known, window=unwatched)
    return parts


def tep(args: argparse.Namespace) -> None:
    folder = args.data_dir / "tep"
    train, healthy = (np.loadtxt(folder / side / "d00.dat") for side in ("train", "test"))
    runs = [np.loadtxt(folder / "test" / f"d{fault:02}.dat") for fault in FAULTS]
    rows = []
    for seed in args.seeds:
        detector = SDAEDetector(random_state=seed).fit(train)
        whole = scorers(detector, train, seed)
        for name, score in (whole | ablations(detector)).items():
            usual, faulty = score(healthy), np.array([score(run)[FAULT_START:] for run in runs])
            row = {"method": name, "found at 1%": np.mean(faulty > np.quantile(usual, 0.99))}
            if name in whole:
                row["found, own threshold"] = np.mean(faulty > 1)
                row["false alarms"] = np.mean(usual > 1)
            rows.append(row)
    results = 100 * pd.DataFrame(rows).groupby("method", sort=False).mean()
    print(results.round(1).to_string(na_rep=""))


def labelled_tables(data_dir: Path | None) -> Iterator[tuple[str, pd.DataFrame, pd.Series]]:
    for name, load in BUNDLED.items():
        yield name, *load(return_X_y=True, as_frame=True)
    for pattern in ("*.csv", "classes/*.csv") if data_dir else ():
        for path in sorted(data_dir.glob(pattern)):
            table = pd.read_csv(path)
            yield path.stem, table.iloc[:, :-1], table.iloc[:, -1]


def nearest_neighbours(matrix: np.ndarray, measurements: int) -> Scorer:
    scaler = fit_scaler(matrix, measurements)
    index = NearestNeighbors(n_neighbors=3).fit(scaler.transform(matrix))
    return lambda rows: index.kneighbors(scaler.transform(rows))[0].mean(axis=1)


def measure_table(X: pd.DataFrame, y: pd.Series, seed: int) -> Iterator[dict[str, object]]:
    largest = y == y.mode()[0]
    train, healthy = train_test_split(X[largest], test_size=0.3, random_state=seed)
    others = X[~largest].sample(frac=1, random_state=seed)
    detector = SDAEDetector(random_state=seed).fit(train)
    schema = detector.model_.schema
    matrix = schema.encode(train)
    sides = [schema.encode(side[:MOST_TEST_ROWS]) for side in (healthy, others)]
    whole = scorers(detector, matrix, seed)
    peer = {"Nearest neighbours": nearest_neighbours(matrix, len(schema.measurements))}
    for name, score in (whole | peer | ablations(detector)).items():
        usual, faulty = map(score, sides)
        truth = np.repeat([0, 1], [len(usual), len(faulty)])
        row = {"method": name, "AUROC": roc_auc_score(truth, np.append(usual, faulty))}
        if name in whole:
            row |= {"found": np.mean(faulty > 1), "false alarms": np.mean(usual > 1)}
        yield row


def tables(args: argparse.Namespace) -> None:
    rows = [
        {"set": name, **row}
        for name, X, y in labelled_tables(args.data_dir)
        if name in (args.sets or [name])
        for seed in args.seeds
        for row in measure_table(X, y, seed)
    ]
    means = 100 * pd.DataFrame(rows).groupby(["method", "set"], sort=False).mean()
    peers = means["AUROC"].unstack(0, sort=False).filter(regex="^[^-]")
    print(peers.join(means.loc["SDAEDetector", "false alarms"]).round(1).to_string())
    print(means.groupby("method", sort=False).mean().round(1).to_string(na_rep=""))


def scale(args: argparse.Namespace) -> None:
    rng = np.random.default_rng(0)
    for rows, columns in [(1000, 20), (1_000_000, 20), (5000, 5000)]:
        X = rng.normal(size=(rows, 5)) @ rng.normal(size=(5, columns))
        X += rng.normal(size=X.shape)
        began = time.process_time()
        detector = SDAEDetector(random_state=0).fit(X)
        fitted = time.process_time()
        detector.predict(X)
        seconds = f"fit {fitted - began:.1f}, predict {time.process_time() - fitted:.2f}"
        print(f"{rows:,} rows of {columns:,} columns, CPU seconds: {seconds}", flush=True)


if __name__ == "__main__":
    benchmarks = {"tep": tep, "tables": tables, "scale": scale}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("--data-dir", type=Path)
    parser.add_argument("--sets", nargs="+", help="the tables' names (default: all)")
    parser.add_argument("--seeds", nargs="+", type=int, default=range(3))
    arguments = parser.parse_args()
    if arguments.benchmark == "tep" and arguments.data_dir is None:
        parser.error("tep needs --data-dir")
    benchmarks[arguments.benchmark](arguments)
