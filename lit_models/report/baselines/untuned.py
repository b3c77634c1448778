"""A random forest and a backpropagation network, with scikit-learn's default settings."""

from functools import partial

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

from lit_models.report.baselines.common import Baseline, Training

POOL_ROWS = 200_000
TREE_WORK = 500_000  # rows times depth, at a width of 1
TREE_CELLS = 600_000  # rows times classes: every node holds a share for every class
MLP_ROWS = 20_000


def fit_forest(training: Training) -> Baseline:
    rows = training.sample(min(POOL_ROWS, 30_000_000 // training.width))
    draw = min(len(rows), _tree_rows(training))
    preprocessor, x = training.scaled(rows)
    sampled = draw < len(training.codes)
    cells = draw * (training.codes.max() + 1)
    forest = RandomForestClassifier(
        int(np.clip(60 * TREE_CELLS / cells, 10, 60 if sampled else 100)),
        max_samples=draw if draw < len(rows) else None,
        random_state=training.seed,
        n_jobs=-1,
    ).fit(x, training.codes[rows])
    note = f"{forest.n_estimators} trees with scikit-learn's default settings."
    if sampled:
        note += f" To bound its cost, each tree draws {training.share(draw)}"
        note += f", from a pool of {len(rows):,}." if len(rows) < len(training.codes) else "."
    return Baseline(preprocessor, partial(_forest_predict, forest), note, draw)


def _tree_rows(training: Training) -> int:
    """The rows that one tree can afford: many where a trial tree shows that it stays shallow."""
    rows = training.sample(3_000)
    tree = DecisionTreeClassifier(max_features="sqrt", random_state=training.seed)
    tree.fit(training.scaled(rows)[1], training.codes[rows])
    depth = tree.tree_.n_node_samples.sum() / len(rows)
    affordable = min(TREE_WORK / (depth * training.width**0.25), TREE_CELLS / tree.n_classes_)
    return int(max(3_000, affordable))


def _forest_predict(forest: RandomForestClassifier, x: np.ndarray) -> np.ndarray:
    # `forest.predict` resets the process's warning filters, so threads cannot share it.
    votes = np.zeros((len(x), forest.n_classes_))
    for tree in forest.estimators_:
        votes += tree.predict_proba(x, check_input=False)
    return forest.classes_[votes.argmax(axis=1)]


def fit_mlp(training: Training) -> Baseline:
    rows = training.sample(min(MLP_ROWS, 5_000_000 // training.width))
    preprocessor, x = training.scaled(rows)
    size = max(training.width + training.codes.max(), 50)
    epochs = int(np.clip(1e8 / (len(rows) * size), 20, 500))
    mlp = MLPClassifier(max_iter=epochs, random_state=training.seed).fit(x, training.codes[rows])
    note = (
        f"Backpropagation on standardised features: 100 ReLU units, {mlp.n_iter_} epochs of Adam."
    )
    if len(rows) < len(training.codes):
        note += f" Fitted on {training.share(len(rows))}, to bound its cost."
    return Baseline(preprocessor, mlp.predict, note, len(rows))
