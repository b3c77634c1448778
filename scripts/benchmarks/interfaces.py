"""Each interface on a small and a large table, and one SDAE beside plain Lightning."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import torch

import lit_models
from lit_models import training
from lit_models.sdae.settings import Member, Recipe
from scripts.benchmarks import plain
from scripts.benchmarks.measure import seconds, synthetic

SIZES = {"small": (900, 25), "large": (200_000, 50)}


def command(*arguments: object) -> None:
    words = [sys.executable, "-m", "lit_models.cli", *map(str, arguments)]
    subprocess.run(words, check=True, capture_output=True)


def timings(rows: int, features: int, folder: Path) -> Iterator[tuple[str, float]]:
    X, y = synthetic(rows, features)
    file, run = folder / "table.csv", folder / "run"
    pd.DataFrame(X).round(5).add_prefix("f").assign(label=y).to_csv(file, index=False)
    yield "psotune inspect", seconds(command, "inspect", file)
    yield "psotune fit", seconds(command, "fit", file, "--out", run)
    yield "psotune predict", seconds(command, "predict", run, file)
    yield "psotune export", seconds(command, "export", run, "--onnx", folder / "model.onnx")
    yield (
        "psotune fit --model elm",
        seconds(command, "fit", file, "--model", "elm", "--out", folder / "elm"),
    )
    for name in ("SDAEClassifier", "MLELMClassifier", "PSOMLELMClassifier", "PSOSDAEClassifier"):
        model = getattr(lit_models, name)(random_state=0)
        yield f"{name}.fit", seconds(model.fit, X, y)
    yield "PSOSDAEClassifier.predict", seconds(model.predict, X)


def beside_lightning(rows: int, features: int) -> tuple[float, float]:
    """The same network, batches and epochs through our module and through a plain one."""
    x, y = synthetic(rows, features)
    x, y = torch.from_numpy(x).float(), torch.from_numpy(y)
    size, epochs = (rows, 200) if rows < 1000 else (256, 1)
    member = Member(hidden_sizes=(64, 32), noise=0.1, sparsity=0.001)
    stages = dict.fromkeys(["pretrain_epochs", "softmax_epochs", "finetune_epochs"], epochs)

    def ours() -> None:
        module = lit_models.SDAE(features, 5, **vars(member), **stages)
        plain.trainer(4 * epochs).fit(module, plain.Ready(x, y, size))

    def theirs() -> None:
        net = plain.PlainSDAE(features, 5, member, Recipe())
        plain.lightning(net, x, y, (epochs,) * 4, size, ready=True)

    with training.one_thread():
        rounds = [(seconds(ours), seconds(theirs)) for _ in range(3)]
    return min(a for a, _ in rounds), min(b for _, b in rounds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--only-trainer", action="store_true")
    args = parser.parse_args()
    for shape in map(SIZES.get, args.sizes):
        print("{:,} rows of {} features".format(*shape))
        print(
            "  SDAE in a Trainer {:.2f} s; plain Lightning {:.2f} s".format(
                *beside_lightning(*shape)
            )
        )
        with tempfile.TemporaryDirectory() as temporary:
            for title, taken in () if args.only_trainer else timings(*shape, Path(temporary)):
                print(f"  {title:<28} {taken:6.2f} s", flush=True)
