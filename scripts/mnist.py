"""ML-ELM and PSO-ML-ELM on MNIST, beside networks trained by backpropagation.

python scripts/mnist.py [--models ML-ELM SDAE] [--quick] [--gpus N] [--out DIR]
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure

sys.path.insert(0, str(Path(__file__).parent.parent))

from lit_models import MLELM, SDAEClassifier, training
from scripts.datasets import TRAIN_ROWS, load

PUBLISHED = {"ML-ELM": 99.03, "DBN": 98.87, "DBM": 99.05}  # G.-B. Huang's ELM slides
# Chosen on held-out training images, with narrower top layers.
ELM = {
    "hidden_sizes": (700, 700, 15000),
    "C": 1e5,
    "autoencoder_C": (4e-5, 1.0, 1e-3),
    "gain": (0.5, 1.0, 0.35),
    "autoencoder_rows": 10_000,
}
SWARM = {"swarm_rows": 3000, "swarm_width": 700, "final_iterations": 3}
BACKPROPAGATION = {
    "SDAE": {"noise": 0.25, "pretrain_epochs": 2, "softmax_epochs": 1},
    "SAE": {"noise": 0.0, "pretrain_epochs": 2, "softmax_epochs": 1},
    "MLP": {"pretrain_epochs": 0, "softmax_epochs": 0},
}
MODELS = ["ML-ELM", "PSO-ML-ELM", *BACKPROPAGATION]


def standardise(images: np.ndarray) -> np.ndarray:
    """Each image by its own mean and deviation, as Kasun does."""
    images = (images - images.mean(1, keepdims=True)) / images.std(1, keepdims=True)
    return images.astype(np.float32, copy=False)


def fit_elm(x: np.ndarray, y: np.ndarray, device: str = "cpu", **settings: object) -> MLELM:
    model = MLELM(x.shape[1], 10, **ELM | settings)
    training.fit(model, iter([(torch.from_numpy(x), torch.from_numpy(y))]), device=device)
    return model


def predict_elm(model: MLELM, x: np.ndarray) -> np.ndarray:
    return torch.cat([model(rows).argmax(1) for rows in torch.from_numpy(x).split(1000)]).numpy()


def draw_filters(weight: np.ndarray, path: Path) -> None:
    """One tile for each unit of a (pixels, units) layer, each at its own contrast."""
    side, columns = round(len(weight) ** 0.5), int(np.ceil(weight.shape[1] ** 0.5))
    tiles = (weight / np.abs(weight).max(0)).T.reshape(-1, side, side)
    tiles = np.pad(tiles, ((0, -len(tiles) % columns), (0, 1), (0, 1)), constant_values=np.nan)
    figure = Figure(figsize=(9, 9), layout="constrained")
    axes = figure.add_subplot(title=f"The first layer's {weight.shape[1]} filters")
    axes.imshow(
        np.block([list(row) for row in tiles.reshape(-1, columns, *tiles.shape[1:])]), "gray"
    )
    axes.set_axis_off()
    figure.savefig(path, dpi=120)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--quick", action="store_true", help="small models on 8x8 digits")
    parser.add_argument("--data-dir", help="a folder with mnist.npz, in place of OpenML")
    parser.add_argument("--out", type=Path, default=Path("runs/mnist"))
    parser.add_argument("--gpus", type=int, default=0)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args(argv)
    args.out.mkdir(parents=True, exist_ok=True)

    X, y = load("digits" if args.quick else "mnist", args.data_dir)
    train = 1200 if args.quick else TRAIN_ROWS["mnist"]
    elm, swarm, sizes = {}, SWARM, (500, 300)
    if args.quick:
        elm = {"hidden_sizes": (49, 49, 400), "C": None, "autoencoder_C": 0.01}
        swarm, sizes = (
            {"n_particles": 4, "n_iterations": 2, "final_iterations": 1, "swarm_width": 49},
            (64, 32),
        )

    rows = []
    for name in args.models:
        print(f"Training {name}", file=sys.stderr)
        wall, cpu = time.perf_counter(), time.process_time()
        if name in BACKPROPAGATION:
            model = SDAEClassifier(
                sizes,
                lr=0.02 if args.quick else 0.002,
                finetune_epochs=10,
                scaling="minmax",
                calibrate=False,
                false_alarms=None,
                gpus=args.gpus,
                random_state=args.seed,
                **BACKPROPAGATION[name],
            )
            predicted = model.fit(X[:train], y[:train]).predict(X[train:])
        else:
            model = fit_elm(
                standardise(X[:train]),
                y[:train],
                training.devices(args.gpus)[0],
                swarm=swarm if name == "PSO-ML-ELM" else None,
                verbose=True,
                seed=args.seed,
                **elm,
            )
            predicted = predict_elm(model, standardise(X[train:]))
            draw_filters(model.net.hidden[0].weight.numpy(), args.out / f"filters-{name}.png")
        accuracy = 100 * np.mean(predicted == y[train:])
        rows.append((name, accuracy, time.perf_counter() - wall, time.process_time() - cpu))
        table = pd.DataFrame(rows, columns=["model", "accuracy", "seconds", "cpu_seconds"])
        table.to_csv(args.out / "results.csv", index=False)  # after each, as they take minutes
        print(f"{name}: {accuracy:.2f}%", file=sys.stderr)

    print(table.round(2).to_string(index=False))
    quoted = ", ".join(f"{name} {accuracy}%" for name, accuracy in PUBLISHED.items())
    print(f"Published for MNIST, and not run here: {quoted}.")


if __name__ == "__main__":
    main()
