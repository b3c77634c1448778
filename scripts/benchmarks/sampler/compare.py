"""Runs samplers on problems, and prints the ratios of their losses."""

from __future__ import annotations

import json
import warnings
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
import optuna

from psosampler import PSOSampler, optimize_batched

SAMPLERS: dict[str, Callable[..., optuna.samplers.BaseSampler]] = {
    "PSO": PSOSampler,
    "classic": PSOSampler.classic,
    "TPE": optuna.samplers.TPESampler,
    "CMA-ES": lambda seed: optuna.samplers.CmaEsSampler(seed=seed, warn_independent_sampling=False),
    "GP": optuna.samplers.GPSampler,
    "NSGA-II": optuna.samplers.NSGAIISampler,
    "random": optuna.samplers.RandomSampler,
}
optuna.logging.set_verbosity(optuna.logging.ERROR)
warnings.filterwarnings("ignore", category=optuna.exceptions.ExperimentalWarning)


def cached(folder: Path | None, key: str, compute: Callable[[], list[float]]) -> list[float]:
    if folder is None:
        return compute()
    path = folder / f"{key}.json"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(compute()))
    return json.loads(path.read_text())


def search(problem, sampler: str, seed: int, n_trials: int, batch: int) -> list[float]:
    """After each trial, the true loss of the trial that the study calls its best."""
    seed += zlib.crc32(problem.name.encode()) // 2  # Problems do not share their first points.
    rng = np.random.default_rng(seed)
    best, losses = (np.inf, np.inf), []

    def objective(trials):
        nonlocal best
        results = [problem.evaluate(trial, rng) for trial in trials]
        for result in results:
            best = result if result[0] < best[0] else best
            losses.append(float(best[1]))
        return [told for told, _ in results]

    study = optuna.create_study(sampler=SAMPLERS[sampler](seed=seed))
    optimize_batched(study, objective, n_trials, batch)
    return losses


def report(problems, losses: dict[str, np.ndarray], budgets: list[int]) -> None:
    """`losses[sampler]` has shape (problems, seeds, trials); the first sampler is the subject."""
    subject, *peers = losses
    groups = sorted({group for problem in problems for group in problem.group.split(",")})
    print(f"| Problems | Trials | Peer | {subject} / peer | Median | Won | Lost | Worst |")
    print("|---|---|---|---|---|---|---|---|")
    for group in ["all", *groups]:
        rows = [i for i, p in enumerate(problems) if group in ("all", *p.group.split(","))]
        for budget in budgets:
            for peer in peers:
                ours, theirs = (losses[name][rows, :, budget - 1] for name in (subject, peer))
                logs = np.log(ours / theirs)
                worst = logs.mean(axis=1).argmax()
                print(
                    f"| {group} | {budget} | {peer} | {np.exp(logs.mean()):.3f} "
                    f"| {np.exp(np.median(logs)):.3f} | {(logs < 0).sum()} | {(logs > 0).sum()} "
                    f"| {np.exp(logs[worst].mean()):.2f} ({problems[rows[worst]].name}) |"
                )
