"""Reading beside pandas, and the time and peak memory of `psotune predict`.

python -m scripts.benchmarks.reading [read] [predict]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from lit_models import read_table
from lit_models.data.preprocess import Preprocessor
from lit_models.model import Dense, Model, Network

CLASSES = np.array(["normal", "inner race", "outer race", "ball"])
BLOCK = 20_000
# Linux hands a parent's peak memory down to its child, so a small process stands between.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / (2**20 if sys.platform == "darwin" else 1024))
"""


def samples(rows: int, features: int, text: int = 0) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    values = rng.normal(size=(rows, features)).round(5)
    frame = pd.DataFrame(values, columns=[f"f{i}" for i in range(features)])
    for i in range(text):
        frame[f"site{i}"] = rng.choice(["north", "south", "east"], rows)
        frame.loc[rng.random(rows) < 0.02, f"f{i}"] = np.nan
    return frame.assign(fault=rng.choice(CLASSES, rows))


def write(path: Path, frame: pd.DataFrame, rows: int | None = None, **style: str) -> Path:
    """Repeat the frame's rows until there are `rows`, or else 100 MB."""
    encoding = style.pop("encoding", "utf-8")
    header, body = frame.to_csv(index=False, **style).encode(encoding).split(b"\n", 1)
    with path.open("wb") as file:
        file.write(header + b"\n")
        for _ in range(rows // len(frame) if rows else round(1e8 / len(body))):
            file.write(body)
    return path


def compare(name: str, path: Path, theirs: Callable[[Path], pd.DataFrame], repeats: int) -> None:
    seconds = np.zeros((repeats, 2))
    for repeat, side in np.ndindex(seconds.shape):
        start = time.process_time()
        result = (theirs, read_table)[side](path)
        seconds[repeat, side] = time.process_time() - start
        shape = result.X.shape if side else None
        del result
    peer, ours = seconds.min(axis=0)
    size = path.stat().st_size / 1e6
    print(f"| {name} | {size:.0f} MB, {shape} | {peer:.2f} s | {ours:.2f} s | {ours / peer:.2f} |")


def reading(folder: Path, repeats: int) -> None:
    print("| File | Size | pandas | read_table | Ratio |\n|---|---|---|---|---|")
    chinese = samples(BLOCK, 12).rename(columns={"fault": "故障类型"}).replace("normal", "正常")
    pixels = np.random.default_rng(0).integers(256, size=(500, 784))
    cases = {
        "Numbers": (samples(BLOCK, 12), {}),
        "Text columns and gaps": (samples(BLOCK, 12, text=3), {}),
        "Decimal commas": (samples(BLOCK, 12), {"sep": ";", "decimal": ","}),
        "GBK": (chinese, {"encoding": "gbk"}),
        "Wide": (pd.DataFrame(pixels).add_prefix("p").assign(label=np.arange(500) % 10), {}),
    }
    for name, (frame, style) in cases.items():
        path = write(folder / "large.csv", frame, **style)
        compare(name, path, partial(pd.read_csv, **style), repeats)
    samples(BLOCK, 25).to_excel(folder / "book.xlsx", index=False)
    compare("Workbook", folder / "book.xlsx", partial(pd.read_excel, engine="calamine"), repeats)


def predicting(folder: Path) -> None:
    """The weights are random: time and memory depend only on their shapes."""
    frame, rng = samples(BLOCK, 20), np.random.default_rng(0)
    fitted = Preprocessor.fit(frame.drop(columns="fault"))
    layers = [
        Dense(rng.normal(size=shape).astype("f4") / 8, np.zeros(shape[1], "f4"), activation)
        for shape, activation in [((20, 64), "silu"), ((64, 32), "silu"), ((32, 4), "linear")]
    ]
    Model(fitted.schema, [Network(fitted.scaler, layers)], CLASSES, "fault").save(folder)
    print("| Rows | File | CPU time | Peak memory |\n|---|---|---|---|")
    for rows in (1000, 100_000, 1_000_000, 3_000_000):
        path = write(folder / "new.csv", frame.head(rows), rows)
        command = [sys.executable, "-m", "lit_models.cli", "predict", folder, path]
        output = subprocess.check_output(
            [sys.executable, "-c", MEASURE, *command], env=os.environ | {"OMP_NUM_THREADS": "1"}
        )
        seconds, memory = map(float, output.split())
        size = path.stat().st_size / 1e6
        print(f"| {rows:,} | {size:.1f} MB | {seconds:.1f} s | {memory:.0f} MB |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["read", "predict"])
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if "read" in args.parts:
            reading(Path(folder), args.repeats)
        if "predict" in args.parts:
            predicting(Path(folder))


if __name__ == "__main__":
    main()
