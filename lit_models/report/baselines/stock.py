"""scikit-learn's estimators with their default settings, and the tables that each can afford.

The limits count work from a table's shape, so that a run is repeatable. Each stands for a minute
or so of one core on noisy data.
"""

import math

import numpy as np
from sklearn import ensemble, linear_model, neural_network

from lit_models.report.baselines.common import Fitted, Shape, Training

FOREST_WORK = 1e7  # rows, times the depth of a tree, times the features tried at a split
FOREST_CELLS = 2e6  # rows times classes: every node holds a share for every class, in memory
BOOSTING_WORK = 1.5e10  # trees, times the cells that each one bins or their like
MLP_WORK = 2e7  # rows, times the weights of one hidden unit
LINEAR_WORK = 1e12  # multiplications

_ROUNDS, _MOST_LEAVES, _LEAF_ROWS = 100, 31, 20  # scikit-learn's defaults
_SPLIT_WORK = 400  # to search one column's histogram for a split, in cells
_TREE_OVERHEAD = 300_000  # what growing one boosted tree costs however few the rows, in cells
_ROW_OVERHEAD = 10  # and what each row costs however few the columns
_STEP_WORK = 1_500  # a row's way down one boosted tree, in multiplications
_DEFAULTS = "scikit-learn's default settings"


def can_afford_forest(shape: Shape) -> bool:
    tried = math.sqrt(shape.width) if shape.classes else shape.width
    work = shape.rows * math.log2(shape.rows) * tried
    return work <= FOREST_WORK and shape.rows * shape.classes <= FOREST_CELLS


def fit_forest(training: Training) -> Fitted:
    kind = (
        ensemble.RandomForestRegressor if training.is_quantity else ensemble.RandomForestClassifier
    )
    forest = kind(random_state=training.seed, n_jobs=training.threads)
    forest.fit(training.for_trees.x, training.targets)
    forest.set_params(n_jobs=None)  # threads would add the trees' votes in no fixed order
    return Fitted(
        training.for_trees,
        training.predictor(forest),
        f"{forest.n_estimators} trees with {_DEFAULTS}.",
    )


def can_afford_boosting(shape: Shape) -> bool:
    trees = _ROUNDS * (shape.classes if shape.classes > 2 else 1)
    leaves = min(_MOST_LEAVES, shape.rows / _LEAF_ROWS)
    binning = shape.rows * (shape.width + _ROW_OVERHEAD)
    splitting = leaves * shape.width * _SPLIT_WORK
    work = trees * (binning + splitting + _TREE_OVERHEAD)
    return work <= BOOSTING_WORK


def fit_boosting(training: Training) -> Fitted:
    settings = _DEFAULTS
    if training.is_quantity:
        boosting = ensemble.HistGradientBoostingRegressor(random_state=training.seed)
    else:
        boosting = ensemble.HistGradientBoostingClassifier(random_state=training.seed)
        if np.bincount(training.targets).min() < 2:
            # On a large table it would hold out a part of every class, and fail.
            boosting.set_params(early_stopping=False)
            settings += ", but no early stopping, since a class has only one row"
    boosting.fit(training.for_trees.x, training.targets)
    note = f"{boosting.n_iter_} rounds of {type(boosting).__name__} with {settings}."
    trees = boosting.n_iter_ * boosting.n_trees_per_iteration_
    return Fitted(training.for_trees, training.predictor(boosting), note, trees * _STEP_WORK)


def can_afford_mlp(shape: Shape) -> bool:
    return shape.rows * (shape.width + shape.classes + 100) <= MLP_WORK


def fit_mlp(training: Training) -> Fitted:
    kind = neural_network.MLPRegressor if training.is_quantity else neural_network.MLPClassifier
    mlp = kind(random_state=training.seed).fit(training.standardised.x, training.targets)
    note = f"100 ReLU units and {mlp.n_iter_} epochs of Adam: {_DEFAULTS}."
    return Fitted(training.standardised, training.predictor(mlp), note)


def can_afford_linear(shape: Shape) -> bool:
    # Ridge regression solves once; logistic regression takes up to 100 steps of two products.
    per_cell = 200 * shape.classes if shape.classes else min(shape.rows, shape.width)
    return shape.rows * shape.width * per_cell <= LINEAR_WORK


def fit_linear(training: Training) -> Fitted:
    linear = linear_model.Ridge() if training.is_quantity else linear_model.LogisticRegression()
    # Single precision cannot solve for columns that repeat each other.
    linear.fit(training.standardised.x.astype(float), training.targets)
    return Fitted(
        training.standardised,
        training.predictor(linear),
        f"{type(linear).__name__} with {_DEFAULTS}.",
    )
