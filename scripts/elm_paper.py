"""The experiments of Ling, Song and Han: what do swarms add to an ML-ELM?

python scripts/elm_paper.py [--sets wine segment] [--splits N] [--quick] [--out DIR]
"""

import argparse
import sys
import time
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.model_selection import train_test_split
from tqdm import tqdm

sys.path.insert(0, str(Path(__file__).parent.parent))

from lit_models import MLELMClassifier, PSOMLELMClassifier
from scripts.datasets import TRAIN_ROWS, load

WIDE = {
    "diabetes": (10, 10, 200),
    "wine": (20, 20, 200),
    "satimage": (50, 50, 500),
    "segment": (50, 50, 500),
    "vehicle": (50, 50, 200),  # not in the paper
}
NARROW = (10, 10, 20)
SURFACE = (5, 10, 20, 50, 100), (10, 20, 50, 100, 200, 500)  # N1 = N2, and N3


def split(name: str, data_dir: str | None, seed: int) -> list:
    """The official split if there is one; then only the models' seeds differ between runs."""
    X, y = load(name, data_dir)
    if name in TRAIN_ROWS:
        n = TRAIN_ROWS[name]
        return [X[:n], X[n:], y[:n], y[n:]]
    return train_test_split(X, y, test_size=0.3, stratify=y, random_state=seed)


def compare(data: list, sizes: tuple[int, ...], swarm: dict, **shared: int) -> list[dict]:
    X_train, X_test, y_train, y_test = data
    models = {
        "ELM": MLELMClassifier(sizes[-1:], autoencoders=False, **shared),
        "ML-ELM": MLELMClassifier(sizes, **shared),
        "PSO-ML-ELM": PSOMLELMClassifier(sizes, **swarm, **shared),
        "random search": PSOMLELMClassifier(sizes, search="random", **swarm, **shared),
    }
    rows = {}
    for name, model in models.items():
        began = time.process_time()
        model.fit(X_train, y_train)
        rows[name] = {
            "model": name,
            "cpu_seconds": time.process_time() - began,
            "accuracy": 100 * model.score(X_test, y_test),
            "sensitivity": model.sensitivity(X_test),
        }
    return [row | {"gain": row["accuracy"] - rows["ML-ELM"]["accuracy"]} for row in rows.values()]


def draw_surfaces(sets: dict[str, list], widths: tuple, path: Path) -> None:
    figure = Figure(figsize=(4.4 * len(sets), 4), layout="constrained")
    for i, (name, (X_train, X_test, y_train, y_test)) in enumerate(sets.items()):
        accuracies = [
            100
            * MLELMClassifier((n, n, top), random_state=0)
            .fit(X_train, y_train)
            .score(X_test, y_test)
            for n, top in tqdm(list(product(*widths)), f"Surface of {name}", leave=False)
        ]
        axes = figure.add_subplot(1, len(sets), i + 1, projection="3d", title=name)
        grid = np.indices([len(each) for each in widths])
        axes.plot_surface(*grid, np.reshape(accuracies, grid[0].shape), cmap="viridis")
        axes.set_xticks(range(len(widths[0])), widths[0])
        axes.set_yticks(range(len(widths[1])), widths[1])
        axes.set(xlabel="N1 = N2", ylabel="N3", zlabel="test accuracy (%)")
        axes.view_init(25, -130)
        axes.set_box_aspect(None, zoom=0.85)
    figure.savefig(path, dpi=120)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sets", nargs="+", choices=WIDE, default=list(WIDE))
    parser.add_argument("--networks", nargs="+", choices=("wide", "narrow"))
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--quick", action="store_true", help="Wine alone, with small swarms")
    parser.add_argument("--data-dir", help="a folder with NAME.csv, in place of OpenML")
    parser.add_argument("--out", type=Path, default=Path("runs/elm_paper"))
    parser.add_argument("--gpus", type=int, default=0)
    args = parser.parse_args(argv)
    args.out.mkdir(parents=True, exist_ok=True)
    swarm, widths = {}, SURFACE
    if args.quick:
        args.sets, args.splits = ["wine"], 2
        swarm, widths = (
            {"n_particles": 4, "n_iterations": 2, "final_iterations": 1},
            ((5, 20), (10, 50)),
        )

    rows = []
    runs = list(product(args.sets, args.networks or ("wide", "narrow"), range(args.splits)))
    for name, kind, seed in tqdm(runs, "Splits"):
        sizes = WIDE[name] if kind == "wide" else NARROW
        data = split(name, args.data_dir, seed)
        key = {"set": name, "network": "-".join(map(str, sizes)), "seed": seed}
        rows += [key | r for r in compare(data, sizes, swarm, random_state=seed, gpus=args.gpus)]
        pd.DataFrame(rows).to_csv(args.out / "results.csv", index=False)

    summary = (
        pd.DataFrame(rows)
        .groupby(["set", "network", "model"], sort=False)
        .agg(
            accuracy=("accuracy", "mean"),
            spread=("accuracy", "std"),
            gain=("gain", "mean"),
            gain_error=("gain", "sem"),
            sensitivity=("sensitivity", "mean"),
            cpu_seconds=("cpu_seconds", "mean"),
        )
    )
    print(summary.round(2).assign(sensitivity=summary["sensitivity"].round(4)).to_string())
    print("gain: points over ML-ELM on the same split; gain_error: its standard error.")
    first_splits = {name: split(name, args.data_dir, 0) for name in args.sets}
    draw_surfaces(first_splits, widths, args.out / "surface.png")


if __name__ == "__main__":
    main()
