"""CPU time for each trial of an in-memory study, Optuna's own share included."""

from __future__ import annotations

import time

import numpy as np
import optuna

from psosampler import optimize_batched
from scripts.benchmarks.sampler.compare import SAMPLERS


class Search:
    """Rosenbrock's function of five parameters."""

    def __init__(self, sampler: str, noise: float) -> None:
        self.study = optuna.create_study(sampler=SAMPLERS[sampler](seed=0))
        self.rng, self.noise = np.random.default_rng(0), noise

    def objective(self, trial: optuna.Trial) -> float:
        x = np.array([trial.suggest_float(f"x{i}", -2, 2) for i in range(5)])
        value = np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (x[:-1] - 1) ** 2)
        return value + self.noise * self.rng.normal()

    def run(self, n_trials: int, batch: int = 1) -> float:
        """Milliseconds for each of `n_trials` more trials."""
        began = time.process_time()
        optimize_batched(self.study, lambda trials: map(self.objective, trials), n_trials, batch)
        return (time.process_time() - began) / n_trials * 1e3


def main() -> None:
    print("| Values | TPE at 1,000 | PSO at 1,000 | PSO at 10,000 | PSO, 400 in batches of 20 |")
    print("|---|---|---|---|---|")
    for name, noise in (("exact", 0.0), ("noisy", 10.0)):
        tpe, short, long = Search("TPE", noise), Search("PSO", noise), Search("PSO", noise)
        tpe.run(900, batch=20)
        short.run(900)
        long.run(9900, batch=20)
        # Taking turns spreads the machine's other load evenly.
        times = np.mean([[s.run(20) for s in (tpe, short, long)] for _ in range(10)], axis=0)
        batched = Search("PSO", noise).run(400, batch=20)
        print(f"| {name} | " + " | ".join(f"{t:.2f} ms" for t in (*times, batched)) + " |")


if __name__ == "__main__":
    main()
