"""The hypervolume that PSOSampler and NSGA-II reach on ZDT and DTLZ problems."""

from __future__ import annotations

import argparse

import numpy as np
import optuna

from psosampler import optimize_batched
from scripts.benchmarks.sampler.compare import SAMPLERS


def zdt(which: int, x: np.ndarray) -> list[float]:
    f, g = x[0], 1 + 9 * x[1:].mean()
    if which == 4:
        z = 10 * x[1:] - 5
        g = 1 + np.sum(10 + z**2 - 10 * np.cos(4 * np.pi * z))
    if which == 6:
        f, g = 1 - np.exp(-4 * f) * np.sin(6 * np.pi * f) ** 6, 1 + 9 * x[1:].mean() ** 0.25
    shape = (f / g) ** 2 if which in (2, 6) else np.sqrt(f / g)
    return [f, g * (1 - shape - (which == 3) * f / g * np.sin(10 * np.pi * f))]


def dtlz(which: int, x: np.ndarray) -> list[float]:
    (a, b), z = x[:2], x[2:] - 0.5
    g = 100 * np.sum(1 + z**2 - np.cos(20 * np.pi * z)) if which in (1, 3) else z @ z
    if which == 1:
        return list(0.5 * (1 + g) * np.array([a * b, a * (1 - b), 1 - a]))
    if which == 7:
        g = 2 + 9 * x[2:].mean()
        return [a, b, 3 * g - np.sum(x[:2] * (1 + np.sin(3 * np.pi * x[:2])))]
    a, b = np.pi / 2 * x[:2] ** (100 if which == 4 else 1)
    return list((1 + g) * np.array([np.cos(a) * np.cos(b), np.cos(a) * np.sin(b), np.sin(a)]))


# The usual numbers of variables, and reference points that both samplers get inside.
PROBLEMS = [
    (zdt, 1, 30, [1.1, 5]),
    (zdt, 2, 30, [1.1, 5]),
    (zdt, 3, 30, [1.1, 5]),
    (zdt, 4, 10, [1.1, 120]),
    (zdt, 6, 10, [1.1, 9]),
    (dtlz, 1, 7, [150] * 3),
    (dtlz, 2, 12, [1.5] * 3),
    (dtlz, 3, 12, [800] * 3),
    (dtlz, 4, 12, [1.5] * 3),
    (dtlz, 7, 22, [1.1, 1.1, 20]),
]


def hypervolume(points: np.ndarray) -> float:
    """The volume that the points dominate below (1, 1, ...), slice by slice."""
    points = points[(points < 1).all(axis=1)]
    points = points[points[:, -1].argsort()]
    heights = np.diff(points[:, -1], append=1)
    if points.shape[1] == 2:
        return heights @ (1 - np.minimum.accumulate(points[:, 0]))
    return sum(height * hypervolume(points[: i + 1, :-1]) for i, height in enumerate(heights))


def search(problem, sampler: str, seed: int, n_trials: int, batch: int) -> float:
    family, which, d, reference = problem
    # Where the optimum is the centre of the box, it is moved: the swarm would start on it.
    shift = np.zeros(d)
    if (family, which) == (zdt, 4) or (family is dtlz and which != 7):
        shift = np.random.default_rng(seed).uniform(-0.3, 0.3, d)
        shift[: len(reference) - 1] = 0

    def objective(trial):
        x = np.array([trial.suggest_float(f"x{i:02}", 0, 1) for i in range(d)])
        return family(which, x + shift)

    directions = ["minimize"] * len(reference)
    study = optuna.create_study(directions=directions, sampler=SAMPLERS[sampler](seed=seed))
    optimize_batched(study, lambda trials: map(objective, trials), n_trials, batch)
    return hypervolume(np.array([trial.values for trial in study.trials]) / reference)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=400)
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--seeds", type=int, default=2)
    args = parser.parse_args()
    print("| Problem | Variables | PSO | NSGA-II |\n|---|---|---|---|")
    for problem in PROBLEMS:
        ours, theirs = (
            np.mean([search(problem, name, s, args.trials, args.batch) for s in range(args.seeds)])
            for name in ("PSO", "NSGA-II")
        )
        family, which, d, _ = problem
        print(f"| {family.__name__.upper()}{which} | {d} | {ours:.3f} | {theirs:.3f} |", flush=True)


if __name__ == "__main__":
    main()
