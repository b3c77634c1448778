"""Learn the positions that the default search tries first, for lit_models/sdae/portfolio.py.

Candidates from a Latin hypercube are cross-validated on the training rows of the design tables.
The portfolio then grows by the one that helps their ensembles most, as in TabRepo (Salinas and
Erickson, 2024).
"""

import argparse
from collections.abc import Sequence

import numpy as np
from scipy.stats import qmc

from lit_models.estimators.rows import TrainingRows
from lit_models.sdae.portfolio import PortfolioSDAE, Start
from lit_models.tasks import Classes
from lit_models.tuning import spaces
from lit_models.tuning.fitness import Fitness
from lit_models.tuning.fold_networks import FoldNetworks
from lit_models.tuning.picks import greedy
from lit_models.tuning.validation import choose_folds
from lit_models.tuning.workers import start_workers
from scripts.benchmarks.measure import split
from scripts.datasets import design_tables

TABLES = ["diabetes", "sonar", "vehicle", "german_credit", "segment", "steel_plates", "satimage"]
SEED = 100  # of the splits; the benchmarks use others
SCALINGS = ["standard", "quantile", "whiten", "steps"]
RANGES = {  # drawn on a log scale
    "lr": (0.008, 0.05),
    "noise": (0.05, 0.4),
    "finetune_noise": (0.05, 1.2),
    "dropout": (0.02, 0.45),
    "weight_decay": (0.04, 1.5),
    "mixup": (0.05, 0.65),
}
SIZE = 8  # of the portfolio, which is one generation, and of an ensemble
FLOOR = 0.02  # added to a Brier score, so that a table that is nearly solved does not decide alone


def candidates(per_scaling: int) -> list[Start]:
    low, high = np.log(list(RANGES.values())).T
    starts = []
    for seed, scaling in enumerate(SCALINGS):
        cube = qmc.LatinHypercube(len(RANGES), optimization="random-cd", rng=seed)
        for values in np.exp(qmc.scale(cube.random(per_scaling), low, high)):
            starts.append(Start(scaling, *(float(f"{value:.2g}") for value in values)))
    return starts


def cross_validated(
    name: str, starts: Sequence[Start], args: argparse.Namespace
) -> tuple[Fitness, np.ndarray]:
    """The table's loss, and each candidate's predictions for the held-out rows."""
    X, _, y, _ = split(name, args.data_dir, SEED)
    rows = TrainingRows.of(X, y, Classes)
    plan, family = rows.plan(None, None), PortfolioSDAE()
    problem = rows.problem(rows.matrix(), plan, choose_folds(rows.y, None, plan, SEED)[0], SEED)
    space = family.space(problem)
    positions = [spaces.inside(family.position(problem, start), space) for start in starts]
    with start_workers(problem, family, n_jobs=args.jobs) as workers:
        validated = FoldNetworks(workers).validated(positions, np.inf)
    return Fitness(problem, "brier"), np.array([position.predictions for position in validated])


def ensemble_loss(loss: Fitness, predictions: np.ndarray, portfolio: Sequence[int]) -> float:
    own = predictions[list(portfolio)]
    members = greedy(own, lambda _, mean: loss([mean]), SIZE)
    return np.log(FLOOR + loss([own[members].mean(axis=0)]))


def main(args: argparse.Namespace) -> None:
    starts = candidates(args.per_scaling)
    design = design_tables(args.data_dir)
    tables = [cross_validated(name, starts, args) for name in args.sets or TABLES + design]
    portfolio: list[int] = []
    for _ in range(min(SIZE, len(starts))):
        losses = {
            i: np.mean([ensemble_loss(*table, [*portfolio, i]) for table in tables])
            for i in range(len(starts))
            if i not in portfolio
        }
        portfolio.append(min(losses, key=losses.get))
        print(f"Start{tuple(starts[portfolio[-1]])},  # {np.exp(losses[portfolio[-1]]):.4f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", help="a folder of CSV files, with more in classes/")
    parser.add_argument("--sets", nargs="+", help="other tables than the design tables")
    parser.add_argument("--per-scaling", type=int, default=9, help="candidates for each scaling")
    parser.add_argument("--jobs", type=int, help="cores to use (default: all)")
    main(parser.parse_args())
