"""Regret over the first 100 trials on LCBench, HPOBench, HPOLib and NAS-Bench-201.

Every finished study is added to a file in --results, and a later call goes on from there. The
tables and plots use all the studies in those files.
"""

from __future__ import annotations

import argparse
import json
import time
import zlib
from collections import defaultdict
from pathlib import Path

import numpy as np
import optuna
from matplotlib.figure import Figure

from psosampler import optimize_batched
from scripts.benchmarks.sampler.compare import SAMPLERS
from scripts.benchmarks.sampler.networks import FAMILIES, Task, tasks

N_TRIALS = 100
BUDGETS = (20, 30, 35, 60, 100)
RANDOM_TRIALS = 500  # Their median is a regret of 1.
RESAMPLES, COVERAGE = 1000, 0.9
FIRST_PLOTTED = 5

Studies = dict[str, list[dict]]  # By task


def search(task: Task, sampler: str, seed: int, batch: int, n_trials: int = N_TRIALS) -> dict:
    own_seed = seed + zlib.crc32(task.name.encode()) // 2  # Tasks do not share their first points.
    objective = task.objective(own_seed)
    study = optuna.create_study(sampler=SAMPLERS[sampler](seed=own_seed))
    began = time.process_time()
    optimize_batched(study, lambda trials: map(objective, trials), n_trials, batch)
    seconds = time.process_time() - began
    values = [trial.value for trial in study.trials]
    return {"task": task.name, "seed": seed, "seconds": seconds, "values": values}


def read(path: Path) -> Studies:
    studies = defaultdict(list)
    if path.exists():
        for study in map(json.loads, path.read_text().splitlines()):
            studies[study["task"]].append(study)
    return studies


def add_missing(path: Path, chosen: list[Task], sampler: str, n_seeds: int, batch: int) -> None:
    done = read(path)
    for seed in range(n_seeds):
        for task in chosen:
            if all(study["seed"] != seed for study in done[task.name]):
                line = json.dumps(search(task, sampler, seed, batch))
                with path.open("a") as file:
                    file.write(line + "\n")


def scales(folder: Path, chosen: list[Task]) -> dict[str, tuple[float, float]]:
    """For each task, the best value of any study in `folder` and the median of random trials."""
    path = folder / "medians.json"
    medians = json.loads(path.read_text()) if path.exists() else {}
    files = [read(file) for file in folder.glob("*.jsonl")]
    result = {}
    for task in chosen:
        if task.name not in medians:
            medians[task.name] = np.median(search(task, "random", 0, 1, RANDOM_TRIALS)["values"])
        seen = [min(study["values"]) for studies in files for study in studies[task.name]]
        result[task.name] = min(seen, default=np.nan), medians[task.name]
    path.write_text(json.dumps(medians))
    return result


class Curve:
    """One sampler's mean regret after each trial, over the tasks of one family."""

    def __init__(self, studies: Studies, scale: dict[str, tuple[float, float]]) -> None:
        regrets = []  # For each task, (seeds, trials)
        for name, (best, median) in scale.items():
            values = np.array([study["values"] for study in studies[name]])
            regrets.append((np.minimum.accumulate(values, axis=1) - best) / (median - best))
        self.mean = np.mean([regret.mean(axis=0) for regret in regrets], axis=0)
        self.seeds = sorted({len(regret) for regret in regrets})
        seconds = [study["seconds"] for name in scale for study in studies[name]]
        self.milliseconds = 1e3 * np.mean(seconds) / N_TRIALS

        # A bootstrap of the tasks, and of the seeds within each
        rng, n = np.random.default_rng(0), len(regrets)
        resampled = np.array(
            [rng.choice(regret, (RESAMPLES, len(regret))).mean(axis=1) for regret in regrets]
        )
        drawn = resampled[rng.integers(n, size=(n, RESAMPLES)), np.arange(RESAMPLES)].mean(axis=0)
        self.interval = np.quantile(drawn, [0.5 - COVERAGE / 2, 0.5 + COVERAGE / 2], axis=0)

    def trials_to(self, regret: float) -> str:
        reached = np.flatnonzero(self.mean <= regret)
        return str(reached[0] + 1) if reached.size else f"over {N_TRIALS}"


def print_table(curves: dict[str, dict[str, Curve]]) -> None:
    budgets = " | ".join(map(str, BUDGETS))
    print(f"| Tasks | Sampler | Seeds | {budgets} | Trials to TPE's 100 | ms a trial |")
    print("|---" * (len(BUDGETS) + 5) + "|")
    for title, family in curves.items():
        for sampler, curve in family.items():
            seeds = " or ".join(map(str, curve.seeds))
            regrets = " | ".join(f"{curve.mean[budget - 1]:#.2g}" for budget in BUDGETS)
            needed = curve.trials_to(family["TPE"].mean[-1]) if "TPE" in family else ""
            print(
                f"| {title} | {sampler} | {seeds} | {regrets} "
                f"| {needed} | {curve.milliseconds:.1f} |"
            )


def plot(curves: dict[str, dict[str, Curve]], path: Path) -> None:
    figure = Figure(figsize=(3 * len(curves), 3), layout="constrained")
    panels = figure.subplots(1, len(curves), squeeze=False)[0]
    trials = np.arange(FIRST_PLOTTED, N_TRIALS + 1)
    for axes, (title, family) in zip(panels, curves.items(), strict=True):
        for sampler, curve in family.items():
            (line,) = axes.plot(trials, curve.mean[trials - 1], label=sampler)
            low, high = curve.interval[:, trials - 1]
            axes.fill_between(trials, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
        axes.set(title=title, xlabel="Trials", yscale="log")
    panels[0].set_ylabel("Mean regret")
    panels[0].legend()
    figure.savefig(path, dpi=75)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--lcbench",
        type=Path,
        required=True,
        help="the folder lcbench of https://github.com/slds-lmu/yahpo_data",
    )
    parser.add_argument("--results", type=Path, default=Path("runs", "regret"))
    parser.add_argument(
        "--samplers",
        nargs="+",
        default=["PSO", "TPE", "GP"],
        help=f"any of {', '.join(SAMPLERS)}; another name is only read from its file",
    )
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=FAMILIES)
    parser.add_argument("--design", action="store_true", help="the third of the tasks designed on")
    parser.add_argument("--batch", type=int, default=1, help="trials asked before any is told")
    parser.add_argument("--seeds", type=int, default=1, help="0 only reports")
    parser.add_argument("--plot", type=Path, help="an image file for the curves")
    args = parser.parse_args(arguments)

    chosen = [t for t in tasks(args.lcbench) if t.family in args.families]
    chosen = [t for t in chosen if t.design == args.design]
    args.results.mkdir(parents=True, exist_ok=True)
    paths = {name: args.results / f"{name}-b{args.batch}.jsonl" for name in args.samplers}
    for sampler, path in paths.items():
        if sampler in SAMPLERS:
            add_missing(path, chosen, sampler, args.seeds, args.batch)

    studies = {sampler: read(path) for sampler, path in paths.items()}
    curves = {}
    for family in args.families:
        # Only the tasks that every sampler has run can be compared.
        common = [t for t in chosen if all(done[t.name] for done in studies.values())]
        common = [t for t in common if t.family == family]
        if common:
            scale = scales(args.results, common)
            title = f"{family} ({len(common)})"
            curves[title] = {sampler: Curve(done, scale) for sampler, done in studies.items()}
    print_table(curves)
    if args.plot:
        plot(curves, args.plot)


if __name__ == "__main__":
    main()
