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
from lit_models import report
from lit_models.runs import RunFolder

HAND_SET = {"n1": 20, "n2": 10, "lr": 0.01, "noise": 0.3, "sparsity": 0.0}


def experiment(args: argparse.Namespace, seed: int, run: RunFolder) -> dict:
    X, y = load_wine(return_X_y=True, as_frame=True)
    X_train, X_test, y_train, y_test = train_test_split(
        X, y, test_size=0.3, stratify=y, random_state=seed
    )
    tuned = lit_models.PSOSDAEClassifier(
        recipe="reference",
        n_trials=args.trials,
        sampler="classic" if args.classic else "guided",
        storage=run.storage,
        study_name=f"wine{'-classic' * args.classic}-seed{seed}",
        gpus=args.gpus,
        verbose=True,
        random_state=seed,
    )
    try:
        tuned.fit(X_train, y_train)
    finally:  # after Ctrl-C, this is the best model so far
        if hasattr(tuned, "model_") and run.results() is None:
            tuned.save(run.path / "model")
    hand_set = lit_models.PSOSDAEClassifier(
        recipe="reference", space=HAND_SET, n_trials=1, random_state=seed
    ).fit(X_train, y_train)

    # Only now are the test rows used.
    ours, untuned = (
        report.score(name, y_test, m.predict(X_test), m.predict_proba(X_test), classes=m.classes_)
        for name, m in (("PSO-SDAE", tuned), ("Hand-set SDAE", hand_set))
    )
    rivals = report.score_baselines(
        X_train, y_train, X_test, y_test, models=("mlp", "svm"), seed=seed
    )
    scores = [ours, *rivals, untuned]
    results = {
        "test_accuracy": ours.accuracy.value,
        **tuned.summary(),
        **report.comparison_json(scores),
        "summary": report.comparison_table(scores),
    }
    with run.finishing(results, {"trials": args.trials}):
        tuned.save(run.path / "model")
        report.save_figures(run.path / "figures", ours, report.History(*tuned.history()))
    return results


def main(args: argparse.Namespace) -> None:
    out = args.out or Path("runs", "wine" + "-classic" * args.classic)
    accuracies: dict[str, list[float]] = {}
    for seed in range(args.seed, args.seed + args.repeats):
        folder = out if args.out and args.repeats == 1 else out / f"seed{seed}"
        run = RunFolder(
            folder, {"data": "wine", "seed": seed, "classic": args.classic}, args.storage
        )
        results = run.results()
        if results is None or results["n_trials"] < args.trials:
            with run.interruptible():
                results = experiment(args, seed, run)
        best = ", ".join(f"{name} {value:.4g}" for name, value in results["best_params"].items())
        print(f"Results and figures: {folder}\nTo see the trials:   {run.dashboard_command()}")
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
