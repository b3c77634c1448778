"""This tree's time beside that of another checkout, such as an earlier release, turn by turn."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from scripts.benchmarks.measure import seconds

ROOT = Path(__file__).resolve().parents[2]
ESTIMATOR = """
import sys, pandas
from lit_models import PSOSDAEClassifier
table = pandas.read_csv(sys.argv[1])
PSOSDAEClassifier(random_state=0).fit(table.iloc[:, :-1], table.iloc[:, -1])
"""


def run(tree: Path, job: str, file: Path | None) -> None:
    with tempfile.TemporaryDirectory() as out:
        arguments = {
            "wine.py": ["scripts/wine.py", "--out", out],
            "estimator": ["-c", ESTIMATOR, file],
            "psotune fit": ["-m", "lit_models.cli", "fit", file, "--out", out],
        }[job]
        environment = os.environ | {"PYTHONPATH": str(tree)}
        command = [sys.executable, *arguments]
        subprocess.run(command, cwd=tree, env=environment, check=True, capture_output=True)


def main(args: argparse.Namespace) -> None:
    trees = [args.other.resolve(), ROOT]
    jobs = [("wine.py", None)]
    jobs += [(job, file.resolve()) for file in args.files for job in ("estimator", "psotune fit")]
    for job, file in jobs:
        rounds = [[seconds(run, tree, job, file) for tree in trees] for _ in range(args.repeats)]
        other, ours = np.min(rounds, axis=0)
        name = job if file is None else f"{job}, {file.stem}"
        print(
            f"{name:<24} other {other:5.1f} s, ours {ours:5.1f} s: {ours / other:.2f}", flush=True
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the other checkout")
    parser.add_argument("files", nargs="*", type=Path, help="CSV files with the class last")
    parser.add_argument("--repeats", type=int, default=2, help="the quickest counts")
    main(parser.parse_args())
