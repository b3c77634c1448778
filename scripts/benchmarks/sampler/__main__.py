"""Compare PSOSampler with other Optuna samplers, all with their default arguments."""

from __future__ import annotations

import argparse
from functools import partial
from pathlib import Path

import numpy as np

from scripts.benchmarks.sampler import compare, synthetic


def problems_of(suite: str, instance: int) -> list[synthetic.Problem]:
    if suite == "tuning":
        from scripts.benchmarks.sampler import tuning

        return list(tuning.tasks(instance))
    if suite == "subset":
        return list(synthetic.bbob(instance, synthetic.SOME_BBOB, (5,)))
    if suite == "wide":
        return list(synthetic.bbob(instance, synthetic.SOME_BBOB, (2, 100)))
    return list(getattr(synthetic, suite)(instance))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "suite", choices=["bbob", "subset", "wide", "textbook", "noisy", "mixed", "tuning"]
    )
    parser.add_argument(
        "--samplers", nargs="+", choices=compare.SAMPLERS, default=["PSO", "TPE", "CMA-ES"]
    )
    parser.add_argument("--trials", nargs="+", type=int, default=[100, 400])
    parser.add_argument("--batch", type=int, default=1, help="trials asked before any is told")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--instance", type=int, default=11, help="1 to 5 were used for tuning")
    parser.add_argument("--only", default="", help="run the problems with this in their name")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the peers' runs")
    args = parser.parse_args()

    problems = [p for p in problems_of(args.suite, args.instance) if args.only in p.name]
    n_trials = max(args.trials)

    def run(problem: synthetic.Problem, sampler: str, seed: int) -> list[float]:
        key = f"{sampler}-{problem.name}-i{args.instance}-s{seed}-n{n_trials}-b{args.batch}"
        search = partial(compare.search, problem, sampler, seed, n_trials, args.batch)
        return compare.cached(None if sampler == "PSO" else args.cache, key, search)

    losses = {
        sampler: np.array([[run(p, sampler, seed) for seed in range(args.seeds)] for p in problems])
        for sampler in args.samplers
    }
    compare.report(problems, losses, args.trials)


if __name__ == "__main__":
    main()
