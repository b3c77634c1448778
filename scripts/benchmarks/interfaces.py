"""Each interface on a small and a large input, with the peers that show what the work needs.

python -m scripts.benchmarks.interfaces [ROW ...] [--sizes small large] [--keep FOLDER]

It prints a Markdown table of wall seconds, with CPU seconds in brackets.
A row is named by its first column, or by a pattern such as "predict*". With --keep, the inputs,
models and times last, and only the rows that have no time yet are run, unless --again is given.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import lit_models
from lit_models.utils.files import atomic, read_json, write_json
from scripts.benchmarks import long_recordings
from scripts.benchmarks.measure import synthetic

Action = Callable[[], object]
LABELLED_SHARE = 0.1  # of the table that has unlabelled rows
READ_AND_WRITE = """
import sys, pandas
table = pandas.read_csv(sys.argv[1])
table.iloc[:, :8].to_csv(sys.stdout)  # as many columns as predictions have
"""


class Size(NamedTuple):
    rows: int
    features: int
    megabytes: int  # of recordings


SIZES = {"small": Size(900, 25, 12), "large": Size(200_000, 50, 250)}


@dataclass
class Bench:
    """The inputs of one size, each made when a row first needs it, and the times so far."""

    size: Size
    folder: Path
    trials: int | None

    @cached_property
    def times(self) -> dict[str, list[float]]:
        file = self.folder / "times.json"
        return read_json(file) if file.exists() else {}

    def measure(self, row: str) -> None:
        """Wall and CPU seconds, those of child processes included."""
        action = ROWS[row](self)
        wall, cpu = time.perf_counter(), sum(os.times()[:4])
        action()
        self.times[row] = [time.perf_counter() - wall, sum(os.times()[:4]) - cpu]
        write_json(self.folder / "times.json", self.times)

    @cached_property
    def data(self) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
        """The features, and each kind of label."""
        values, y = synthetic(self.size.rows, self.size.features)
        rng = np.random.default_rng(0)
        labels = {
            "classes": y,
            "quantity": (y + np.sin(values[:, 0]) + rng.normal(0, 0.1, len(y))).round(4),
            "unlabelled": np.where(rng.random(len(y)) < LABELLED_SHARE, y, np.nan),
            "healthy": np.where(y == 0, "fault", "normal"),
        }
        return pd.DataFrame(values.round(5)).add_prefix("f"), labels

    def file(self, kind: str) -> Path:
        path = self.folder / (kind if kind == "recordings" else f"{kind}.csv")
        if path.exists():
            return path
        if kind == "recordings":
            self._write_recordings(path)
        else:
            _, labels = self.data
            targets = ["target", *pd.Series(labels[kind]).astype("string").fillna("")]
            lines = (f"{x},{y}\n" for x, y in zip(self._feature_lines, targets, strict=True))
            with atomic(path) as temporary:
                temporary.write_text("".join(lines))
        return path

    @cached_property
    def _feature_lines(self) -> list[str]:
        """Every table has the same features, and writing them as text takes seconds."""
        return self.data[0].to_csv(index=False).splitlines()

    def _write_recordings(self, path: Path) -> None:
        rng, partly = np.random.default_rng(0), path.with_suffix(".part")
        partly.mkdir(exist_ok=True)
        files = [(n, load) for n in long_recordings.TONES for load in range(long_recordings.LOADS)]
        for name, load in files:
            megabytes = self.size.megabytes / len(files)
            long_recordings.write(partly / f"{name}_{load}.wav", name, load, megabytes, rng)
        partly.rename(path)

    def made_by(self, row: str) -> Path:
        """The run or the model that another row leaves."""
        if row not in self.times:
            self.measure(row)
        return self.folder / row


def python(*arguments: object) -> Action:
    words = [sys.executable, *map(str, arguments)]

    def run() -> None:
        done = subprocess.run(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        if done.returncode:
            raise SystemExit(f"{' '.join(words)} failed:\n{done.stderr}")

    return run


def psotune(*arguments: object) -> Action:
    return python("-m", "lit_models.cli", *arguments)


def training(row: str, kind: str, *options: object) -> dict[str, Callable[[Bench], Action]]:
    """The row of a command that fills a folder. It is named by the command's first word."""

    def prepare(bench: Bench) -> Action:
        out = bench.folder / row
        shutil.rmtree(out, ignore_errors=True)
        searches = bench.trials and "--detect" not in options
        budget = ["--trials", bench.trials] if searches else []
        return psotune(row.split()[0], bench.file(kind), *options, *budget, "--out", out)

    return {row: prepare}


def predicting(run: str, kind: str, *options: object) -> Callable[[Bench], Action]:
    return lambda bench: psotune("predict", bench.made_by(run), bench.file(kind), *options)


def exporting(run: str) -> Callable[[Bench], Action]:
    def prepare(bench: Bench) -> Action:
        (bench.folder / "model.onnx").unlink(missing_ok=True)
        return psotune("export", bench.made_by(run), "--onnx", bench.folder / "model.onnx")

    return prepare


def fitting(name: str, kind: str = "classes") -> Callable[[Bench], Action]:
    def prepare(bench: Bench) -> Action:
        X, labels = bench.data
        estimator = getattr(lit_models, name)(random_state=0)
        if "n_trials" in estimator.get_params():
            estimator.set_params(n_trials=bench.trials)
        return partial(estimator.fit, X, labels[kind])

    return prepare


def calling(method: str) -> Callable[[Bench], Action]:
    def prepare(bench: Bench) -> Action:
        return partial(getattr(lit_models.load(bench.made_by("fit")), method), bench.data[0])

    return prepare


def in_a_trainer(ours: bool, bench: Bench) -> Action:
    """The same network, batches and epochs through our module or through a plain one."""
    import torch

    from lit_models.sdae.settings import Member, Recipe
    from lit_models.training import one_thread
    from scripts.benchmarks import plain

    (X, labels), (rows, features, _) = bench.data, bench.size
    x, y = torch.tensor(X.to_numpy(), dtype=torch.float32), torch.tensor(labels["classes"])
    size, epochs = (rows, 200) if rows < 1000 else (256, 1)
    member = Member(hidden_sizes=(64, 32), noise=0.1, sparsity=0.001)
    stages = dict.fromkeys(["pretrain_epochs", "softmax_epochs", "finetune_epochs"], epochs)
    module = lit_models.SDAE(features, 5, **vars(member), **stages)
    net = plain.PlainSDAE(features, 5, member, Recipe())

    @one_thread()
    def fit() -> None:
        if ours:
            plain.trainer(4 * epochs).fit(module, plain.Ready(x.contiguous(), y, size))
        else:
            plain.lightning(net, x.contiguous(), y, (epochs,) * 4, size, ready=True)

    return fit


def gram_matrix(bench: Bench) -> Action:
    """The one product that an ELM of the default width cannot do without."""
    from lit_models.elm.settings import default_sizes

    rows, features, _ = bench.size
    block = np.random.default_rng(0).random((min(rows, 4000), default_sizes(rows, features)[-1]))
    return lambda: sum(block.T @ block for _ in range(rows // len(block)))


WINDOWS = ["--names", "{class}_{load}", "--window", long_recordings.WINDOW]
QUICK_COMPARISON = ["--repeats", 2, "--models", "untuned,linear"]
# Each row makes its inputs, and returns what is to be timed.
ROWS: dict[str, Callable[[Bench], Action]] = {
    "inspect": lambda bench: psotune("inspect", bench.file("classes")),
    "inspect recordings": lambda bench: psotune("inspect", bench.file("recordings"), *WINDOWS),
    **training("fit", "classes"),
    **training("fit --refit", "classes", "--refit"),
    **training("fit --model elm", "classes", "--model", "elm"),
    **training("fit quantity", "quantity"),
    **training("fit unlabelled", "unlabelled"),
    **training("fit --detect", "healthy", "--detect"),
    **training("fit recordings", "recordings", *WINDOWS),
    # With all its models, it would take as long as all the other rows together.
    **training("compare (untuned and linear)", "classes", *QUICK_COMPARISON),
    "predict": predicting("fit", "classes"),
    "predict --explain 3": predicting("fit", "classes", "--explain", 3),
    "predict quantity": predicting("fit quantity", "quantity"),
    "predict detector": predicting("fit --detect", "healthy"),
    "predict recordings": predicting("fit recordings", "recordings"),
    "pandas, read and write": lambda bench: python("-c", READ_AND_WRITE, bench.file("classes")),
    "export": exporting("fit"),
    "export recordings": exporting("fit recordings"),
    "PSOSDAEClassifier.fit": fitting("PSOSDAEClassifier"),
    "PSOSDAERegressor.fit": fitting("PSOSDAERegressor", "quantity"),
    "SDAEClassifier.fit": fitting("SDAEClassifier"),
    "SDAERegressor.fit": fitting("SDAERegressor", "quantity"),
    "SDAEDetector.fit": fitting("SDAEDetector"),
    "PSOMLELMClassifier.fit": fitting("PSOMLELMClassifier"),
    "MLELMClassifier.fit": fitting("MLELMClassifier"),
    "NumPy, its Gram matrix": gram_matrix,
    "Model.predict": calling("predict"),
    "Model.novelty": calling("novelty"),
    "SDAE in a Trainer": partial(in_a_trainer, True),
    "Plain Lightning": partial(in_a_trainer, False),
}
# These searches are long, and other rows or benchmarks time them. They run only if asked for.
ON_REQUEST = ("PSOSDAEClassifier.fit", "PSOSDAERegressor.fit", "PSOMLELMClassifier.fit")


def shown(seconds: float) -> str:
    """No more digits than another run would repeat."""
    if seconds >= 10:
        return f"{seconds:.0f}"
    return f"{seconds:.1f}" if seconds >= 1 else f"{seconds:.2f}"


def main(args: argparse.Namespace, folder: Path) -> None:
    if unknown := [p for p in args.rows if not any(fnmatchcase(row, p) for row in ROWS)]:
        raise SystemExit(f"No row matches {unknown[0]!r}. The rows are: {'; '.join(ROWS)}.")
    # Times with another budget are of other work.
    budget = f"-{args.trials}-trials" if args.trials else ""
    benches = [Bench(SIZES[name], folder / f"{name}{budget}", args.trials) for name in args.sizes]
    shapes = [f"{bench.size.rows:,} × {bench.size.features}" for bench in benches]
    print(f"| Interface | {' | '.join(shapes)} |")
    print("|---" * (1 + len(benches)) + "|")
    for row in ROWS:
        if not any(fnmatchcase(row, pattern) for pattern in args.rows):
            continue
        for bench in benches:
            bench.folder.mkdir(parents=True, exist_ok=True)
            if args.again or row not in bench.times:
                bench.measure(row)
        cells = ["{} ({})".format(*map(shown, bench.times[row])) for bench in benches]
        print(f"| {row} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    usual_rows = [row for row in ROWS if row not in ON_REQUEST]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=usual_rows, metavar="ROW")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--trials", type=int, help="of each search (default: its own)")
    parser.add_argument("--keep", type=Path, help="a folder in which the work lasts")
    parser.add_argument("--again", action="store_true", help="time these rows afresh")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(arguments, arguments.keep or Path(scratch))
