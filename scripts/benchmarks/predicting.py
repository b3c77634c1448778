"""The CPU time and peak memory of `psotune predict`, with a model's novelty and without it."""

import argparse
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import lit_models
from scripts.benchmarks.measure import synthetic
from scripts.benchmarks.reading import BLOCK, CLASSES, write

FEATURES, TRAINING_ROWS = 20, 2000
MODELS = ("SDAEClassifier", "PSOSDAEClassifier", "MLELMClassifier", "SDAERegressor", "SDAEDetector")
# Linux hands a parent's peak memory down to its child, so a small process stands between.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / (2**20 if sys.platform == "darwin" else 1024))
"""


def train(name: str, X: pd.DataFrame, y: np.ndarray, folder: Path) -> None:
    labels = y + X["f0"] if "Regressor" in name else np.append(CLASSES, "cage")[y]
    getattr(lit_models, name)(random_state=0).fit(X, labels).save(folder / "ours")
    model = lit_models.load(folder / "ours")
    if model.networks:
        replace(model, known=None, usual=None).save(folder / "bare")


def measure(model: Path, file: Path, *options: str) -> list[float]:
    """CPU seconds and MB, start-up included."""
    command = [sys.executable, "-m", "lit_models.cli", "predict", model, file, *options]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    output = subprocess.check_output([sys.executable, "-c", MEASURE, *command], env=environment)
    return [float(number) for number in output.split()]


def main(args: argparse.Namespace, scratch: Path) -> None:
    values, y = synthetic(TRAINING_ROWS + BLOCK, FEATURES)
    X = pd.DataFrame(values.round(5)).add_prefix("f")
    options = [] if args.explain is None else ["--explain", str(args.explain)]
    print("| Model | Rows | Time | Memory | With no novelty | Its memory | Ratio |")
    print("|---" * 7 + "|")
    for name in args.models:
        folder = (args.keep or scratch).resolve() / name
        if not folder.exists():
            train(name, X[:TRAINING_ROWS], y[:TRAINING_ROWS], folder)
        for rows in args.rows:
            file = write(scratch / "new.csv", X[TRAINING_ROWS:].head(rows), rows)
            commands = [(folder / "ours", file, *options)]
            if (folder / "bare").exists():
                commands.append((folder / "bare", file))
            turns = [[measure(*command) for command in commands] for _ in range(args.repeats)]
            best = np.min(turns, axis=0)
            cells = [f"{seconds:.1f} s | {memory:.0f} MB" for seconds, memory in best]
            cells.append(f"{best[0, 0] / best[1, 0]:.2f}" if len(best) > 1 else "| |")
            print(f"| `{name}` | {rows:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--rows", nargs="+", type=int, default=[1_000_000])
    parser.add_argument("--explain", type=int, help="ask for so many reasons")
    parser.add_argument("--repeats", type=int, default=2, help="the quickest counts")
    parser.add_argument("--keep", type=Path, help="a folder in which the models last")
    with tempfile.TemporaryDirectory() as temporary:
        main(parser.parse_args(), Path(temporary))
