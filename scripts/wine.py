"""The reference experiment: an SDAE on the Wine data, tuned by a particle swarm.

20 particles fly for 20 iterations, and each position is scored on 5 folds of the training rows.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split

import lit_models
from lit_models.cli.options import say
from lit_models.run.options import Resources, Settings
from lit_models.run.rows import Parts, Rows
from lit_models.run.run import Run

HAND_SET = {"n1": 20, "n2": 10, "lr": 0.01, "noise": 0.3, "sparsity": 0.0}


class WineRun(Run):
    """The reference protocol: its own split, network and rivals, and three figures."""

    baselines = ("mlp", "svm")

    def __init__(self, args: argparse.Namespace, seed: int, out: Path) -> None:
        X, y = load_wine(return_X_y=True, as_frame=True)
        X_train, X_test, y_train, y_test = train_test_split(
            X, y.to_numpy(), test_size=0.3, stratify=y, random_state=seed
        )
        self.sampler = "classic" if args.classic else "guided"
        study = f"wine-classic-seed{seed}" if args.classic else f"wine-seed{seed}"
        super().__init__(
            Parts.ready(Rows(X_train, y_train), Rows(X_test, y_test)),
            out,
            Settings(seed=seed, scoring="accuracy"),
            Resources(trials=args.trials, gpus=args.gpus, storage=args.storage, study=study),
            identity={"data": "wine", "seed": seed, "classic": args.classic},
            say=say,
        )

    def estimator(self, **changes):
        return super().estimator(recipe="reference", sampler=self.sampler, **changes)

    def untuned(self):
        hand_set = lit_models.PSOSDAEClassifier(
            recipe="reference", space=HAND_SET, n_trials=1, random_state=self.settings.seed
        )
        hand_set.fit(self.parts.train.X, self.parts.train.y, groups=self.parts.plan)
        return self.score("Hand-set SDAE", hand_set.model_)

    def draw(self, estimator, scores, notes):
        from lit_models import report

        history = report.History(*estimator.history())
        report.save_figures(self.folder.path / "figures", scores[0], history, self.resources.jobs)


def main(args: argparse.Namespace) -> None:
    out = args.out or Path("runs", "wine-classic" if args.classic else "wine")
    accuracies: dict[str, list[float]] = {}
    for seed in range(args.seed, args.seed + args.repeats):
        folder = out if args.out and args.repeats == 1 else out / f"seed{seed}"
        run = WineRun(args, seed, folder)
        if not run.is_finished():
            say("\n".join(run.parts.notes))
        results = run.results()
        best = ", ".join(f"{name} {value:.4g}" for name, value in results["best_params"].items())
        dashboard = run.folder.dashboard_command()
        print(f"Results and figures: {folder}\nTo see the trials:   {dashboard}")
        print(f"Best position:       {best}\n\n{results['summary']}\n")
        for model in results["models"]:
            accuracies.setdefault(model["name"], []).append(100 * model["accuracy"]["value"])
    if args.repeats > 1:
        print(f"Test accuracy over {args.repeats} splits: mean and standard deviation")
        for name, values in accuracies.items():
            print(f"{name:<20} {np.mean(values):6.2f}% {np.std(values, ddof=1):5.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpus", type=int, default=0, help="CUDA devices to use")
    parser.add_argument("--seed", type=int, default=0, help="of the split and the search")
    parser.add_argument("--out", type=Path, help="the run's folder (default: under runs/)")
    parser.add_argument("--storage", help="an Optuna database URL (default: study.db in --out)")
    parser.add_argument("--classic", action="store_true", help="fly the textbook swarm")
    parser.add_argument("--trials", type=int, default=400, help="positions to try")
    parser.add_argument("--repeats", type=int, default=1, help="splits, with seeds from --seed on")
    arguments = parser.parse_args()
    if min(arguments.repeats, arguments.trials) < 1 or min(arguments.seed, arguments.gpus) < 0:
        parser.error("--repeats and --trials must be positive; --seed and --gpus, 0 or more")
    try:
        main(arguments)
    except (ValueError, OSError) as error:
        sys.exit(f"wine.py: {error}")
