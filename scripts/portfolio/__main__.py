"""Learn the positions that the default searches try first, for lit_models/sdae/starts.py.

Candidates from Latin hypercubes are cross-validated on the training rows of the design tables.
A portfolio then grows by the one that helps their ensembles most for its cost, as in TabRepo
(Salinas and Erickson, 2024).
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import qmc

from lit_models.estimators.rows import TrainingRows
from lit_models.sdae.portfolio import BRIEF, BRIEFEST, LONG, USUAL, PortfolioSDAE, QuantitySDAE
from lit_models.sdae.recipes import SMALL
from lit_models.sdae.starts import Start
from lit_models.tasks import Classes, Quantity
from lit_models.tuning import spaces
from lit_models.tuning.fitness import Fitness
from lit_models.tuning.fold_networks import FoldNetworks
from lit_models.tuning.picks import greedy
from lit_models.tuning.validation import choose_folds
from lit_models.tuning.workers import start_workers
from scripts.portfolio import tables

SCALINGS = ["standard", "quantile", "whiten", "steps"]
RANGES = {  # drawn on a log scale
    "lr": (0.008, 0.05),
    "noise": (0.05, 0.4),
    "finetune_noise": (0.05, 1.2),
    "dropout": (0.02, 0.45),
    "weight_decay": (0.04, 1.5),
    "mixup": (0.05, 0.65),
}
STRONG_DECAY = {"weight_decay": (1.0, 8.0)}
LIGHT = {"finetune_noise": (0.008, 0.25), "dropout": (0.0001, 0.02), "mixup": (0.001, 0.2)}
NEARLY_NONE = {"finetune_noise": (0.03, 0.25), "dropout": (0.01, 0.1), "weight_decay": (0.02, 0.1)}
# A length of training, its candidates of one scaling, and the ranges that differ.
Kinds = list[tuple[float, int, dict[str, tuple[float, float]]]]
FOR_CLASSES: Kinds = [
    (USUAL, 9, {}),
    (BRIEF, 4, STRONG_DECAY),
    (LONG, 3, {"lr": (0.01, 0.03), "finetune_noise": (0.1, 0.7), "dropout": (0.02, 0.2)}),
    (LONG, 2, NEARLY_NONE | {"lr": (0.012, 0.025)}),
]
FOR_QUANTITIES: Kinds = [
    (USUAL, 4, LIGHT | {"lr": (0.012, 0.04)}),
    (BRIEF, 3, LIGHT | {"finetune_noise": (0.03, 0.5), "weight_decay": (0.1, 3.0)}),
    (BRIEFEST, 3, LIGHT | STRONG_DECAY | {"finetune_noise": (0.05, 0.6)}),
]
SIZE, ENSEMBLE = 12, 8
FLOOR = 0.02  # added to a Brier score, so that a table that is nearly solved does not decide alone


class Table(NamedTuple):
    is_small: bool
    loss: Callable[[np.ndarray], float]
    predictions: np.ndarray  # each candidate's, for the held-out rows


def candidates(scalings: Sequence[str], kinds: Kinds, most: int | None) -> list[Start]:
    starts = []
    for length, count, own in kinds:
        low, high = np.log(list((RANGES | own).values())).T
        for seed, scaling in enumerate(scalings):
            cube = qmc.LatinHypercube(len(RANGES), optimization="random-cd", rng=seed)
            for values in np.exp(qmc.scale(cube.random(count)[:most], low, high)):
                starts.append(Start(scaling, length, *(float(f"{v:.2g}") for v in values)))
    return starts


def cross_validated(X: Any, y: Any, task: type, starts: Sequence[Start], jobs: int | None) -> Table:
    rows = TrainingRows.of(X, y, task)
    family, floor = (PortfolioSDAE(), FLOOR) if task is Classes else (QuantitySDAE(), 0.0)
    plan = rows.plan(None, None)
    folds, _ = choose_folds(rows.y, None, plan, tables.SEED)
    problem = rows.problem(rows.matrix(), plan, folds, tables.SEED)
    space = family.space(problem)
    positions = [spaces.inside(family.position(problem, start), space) for start in starts]
    with start_workers(problem, family, n_jobs=jobs) as workers:
        validated = FoldNetworks(workers).validated(positions, np.inf)
    predictions = np.array([position.predictions for position in validated])
    fitness = Fitness(problem, problem.task.default_scoring)
    return Table(len(y) <= SMALL, lambda mean: np.log(floor + fitness([mean])), predictions)


def ensemble_loss(table: Table, portfolio: Sequence[int]) -> float:
    own = table.predictions[list(portfolio)]
    members = greedy(own, lambda _, mean: table.loss(mean), ENSEMBLE)
    return table.loss(own[members].mean(axis=0))


def learned(scored: Sequence[Table], starts: Sequence[Start], size: int) -> Iterator[Start]:
    portfolio: list[int] = []
    reached = np.inf
    for _ in range(min(size, len(starts))):
        others = [i for i in range(len(starts)) if i not in portfolio]
        losses = np.array(
            [np.mean([ensemble_loss(table, [*portfolio, i]) for table in scored]) for i in others]
        )
        if portfolio:
            # Only the picks are trained again, so the cost grows more slowly than the length.
            costs = np.sqrt([starts[i].training_length for i in others])
            best = int(np.argmax((reached - losses) / costs))
        else:
            best = int(np.argmin(losses))
        portfolio.append(others[best])
        reached = losses[best]
        yield starts[others[best]]


def show(name: str, scored: Sequence[Table], starts: Sequence[Start]) -> None:
    if scored:
        print(f"{name} = (  # from {len(scored)} tables")
        for start in learned(scored, starts, SIZE):
            print(f"    Start{tuple(start)},")
        print(")")


def main(args: argparse.Namespace) -> None:
    if args.quantities:
        starts = candidates([*SCALINGS, "bins"], FOR_QUANTITIES, args.per_scaling)
        rows = tables.of_quantities(args.data_dir)
        scored = [cross_validated(X, y, Quantity, starts, args.jobs) for X, y in rows]
        show("QUANTITIES", scored, starts)
        return
    starts = candidates(SCALINGS, FOR_CLASSES, args.per_scaling)
    rows = tables.of_classes(args.data_dir, args.sets)
    scored = [cross_validated(X, y, Classes, starts, args.jobs) for X, y in rows]
    show("CLASSES_IF_SMALL", [t for t in scored if t.is_small], starts)
    show("CLASSES_IF_LARGE", [t for t in scored if not t.is_small], starts)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data-dir", help="a folder of CSV files, with more in classes/ and quantities/")
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--quantities", action="store_true", help="in place of classes")
    which.add_argument("--sets", nargs="+", help="other tables of classes than the design tables")
    add("--per-scaling", type=int, help="at most so many candidates of a scaling and a kind")
    add("--jobs", type=int, help="cores to use (default: all)")
    main(parser.parse_args())
