"""The rows on which a search trains and scores, chosen by the table's size."""

from typing import Any

import numpy as np

from lit_models.data.plan import VALIDATION_SHARE, Split, SplitPlan
from lit_models.tasks import TASKS
from lit_models.tuning.problem import Problem

SEARCH_ROWS, SCORED_ROWS = 50_000, 20_000  # the most that a trial trains and is scored on
_CLASS_ROWS = 200  # what a sample keeps of each class, however rare
_FEW_ROWS = 20  # among so few different rows, a plan cannot tell copies from chance


def is_splitter(cv: Any) -> bool:
    return not (cv is None or isinstance(cv, str | int | float | np.number))


class NoFolds(ValueError):
    """The groups or the times leave no rows to hold out."""


def choose_folds(y: np.ndarray, cv: Any, plan: SplitPlan, seed: int) -> tuple[list[Split], str]:
    """The folds, and words that describe them. `cv` is None, a count or a share."""
    count = isinstance(cv, int | np.integer)
    share = isinstance(cv, float | np.floating)
    if isinstance(cv, str) or (count and cv < 1) or (share and not 0 < cv < 1):
        raise ValueError(f"cv must be a number of folds, a share of the rows or a splitter: {cv!r}")
    plan = plan.for_validation(y)
    if cv is None:
        folds = plan.validation(y, seed)
    elif cv > 1:
        folds = plan.folds(y, int(cv), seed)
    else:
        folds = [plan.holdout(y, float(cv) if share else VALIDATION_SHARE, seed)]
    if not folds or not all(map(len, folds[0])):
        if plan.grouped_by or plan.forward:
            raise NoFolds(
                "No rows can be held out for the search: it needs two groups of some class, "
                "or two different times."
            )
        return [(np.arange(len(y)),) * 2], "the training rows, as too few differ to hold any out"
    rng = np.random.default_rng(seed)
    strata = TASKS[plan.task].strata(y)
    sampled = [
        (_sample(train, strata, SEARCH_ROWS, rng), _sample(held, strata, SCORED_ROWS, rng))
        for train, held in folds
    ]
    train, held = sampled[0]
    what = f"{len(folds)} folds" if len(folds) > 1 else f"{len(held):,} validation rows"
    if len(train) < len(folds[0][0]):
        what += f", after training on a sample of {len(train):,} rows"
    return sampled, f"{what}: {plan.describe()}"


def _usual_folds(y: np.ndarray, plan: SplitPlan, seed: int) -> list[Split]:
    """Where the plan allows none, they are drawn at random."""
    try:
        return choose_folds(y, None, plan, seed)[0]
    except NoFolds:
        return choose_folds(y, None, SplitPlan.given(len(y), task=plan.task), seed)[0]


def calibration_folds(problem: Problem) -> list[Split]:
    """The usual folds, drawn so that a copy of a row gives the same ones as a weight of 2."""
    if problem.distinct_rows <= _FEW_ROWS:
        return []
    if not problem.plan.only_copies:
        return _usual_folds(problem.y, problem.plan, problem.seed)
    order = problem.in_order(np.arange(len(problem.y)))
    folds = _usual_folds(problem.y[order], problem.plan.take(order), problem.seed)
    return [(order[train], order[held]) for train, held in folds]


def _sample(rows: np.ndarray, y: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    if len(rows) <= size:
        return rows
    counts = np.bincount(y[rows]).clip(1)
    chance = np.maximum(size / len(rows), _CLASS_ROWS / counts)
    return rows[rng.random(len(rows)) < chance[y[rows]]]
