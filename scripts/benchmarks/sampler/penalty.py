"""Median regret after 100 trials where half of the space is marked as bad, in several ways."""

from __future__ import annotations

import math

import numpy as np
import optuna

from scripts.benchmarks.sampler.compare import SAMPLERS

SEEDS = 10
OPTIMUM = 1  # On the edge of the bad half, which hides the sphere's centre


def regret(penalty: float, seed: int) -> float:
    def objective(trial: optuna.Trial) -> float:
        x = np.array([trial.suggest_float(f"x{i}", -5, 5) for i in range(5)])
        return penalty if x[0] > 0 else np.square(x - 1).sum()

    study = optuna.create_study(sampler=SAMPLERS["PSO"](seed=seed))
    study.optimize(objective, 100)
    return study.best_value - OPTIMUM


def main() -> None:
    print("| Penalty | Median regret |\n|---|---|")
    for penalty in (math.inf, 1e9, 1e3):
        print(f"| {penalty:g} | {np.median([regret(penalty, s) for s in range(SEEDS)]):.2g} |")


if __name__ == "__main__":
    main()
