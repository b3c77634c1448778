"""How soon a sampler that knew every network's mean value would reach TPE's regret on HPOBench.

A trial draws one of a network's trainings, so even that sampler has to wait for a lucky one. It
tries each network once, from the best mean on, after some random trials in which it learns them.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np

from scripts.benchmarks.sampler import regret
from scripts.benchmarks.sampler.networks import tasks, trainings

SEEDS = 200
RANDOM_TRIALS = (0, 10, 20, 30)


def search(losses: np.ndarray, n_random: int, rng: np.random.Generator) -> dict:
    """`losses` has shape (networks, trainings), the best mean first."""
    blind = rng.integers(len(losses), size=n_random)
    networks = np.concatenate([blind, np.arange(regret.N_TRIALS - n_random)])
    values = losses[networks, rng.integers(losses.shape[1], size=len(networks))]
    return {"seconds": 0, "values": values}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lcbench", type=Path, required=True, help="as for sampler.regret")
    parser.add_argument(
        "--results", type=Path, default=Path("runs", "regret"), help="as sampler.regret left them"
    )
    args = parser.parse_args()

    chosen = [t for t in tasks(args.lcbench) if t.family == "HPOBench" and not t.design]
    scale = regret.scales(args.results, chosen)
    curves = {"TPE": regret.Curve(regret.read(args.results / "TPE-b1.jsonl"), scale)}
    tables = {task.name: trainings(task) for task in chosen}
    rng = np.random.default_rng(0)
    for n_random in RANDOM_TRIALS:
        studies = {}
        for name, losses in tables.items():
            ordered = losses[losses.mean(axis=1).argsort()]
            studies[name] = [search(ordered, n_random, rng) for _ in range(SEEDS)]
        curves[f"Oracle after {n_random}"] = regret.Curve(studies, scale)
    regret.print_table({"HPOBench": curves})


if __name__ == "__main__":
    main()
