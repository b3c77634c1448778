"""The script that learns the portfolios."""

import numpy as np
from sklearn.datasets import load_iris

from lit_models.sdae import starts
from lit_models.tasks import Classes
from scripts.portfolio import __main__ as portfolio


def test_a_portfolio_takes_a_complement_before_a_copy_and_the_cheaper_of_equals():
    errors = np.array([[1.0, 0.5], [1.0, 0.51], [-1.0, 0.6], [-1.0, 0.6]])
    table = portfolio.Table(True, lambda mean: float(mean @ mean), errors)
    usual = starts.CLASSES_IF_SMALL[0]
    offered = [usual._replace(lr=i, training_length=n) for i, n in enumerate([1, 1, 2.5, 0.4])]
    assert [start.lr for start in portfolio.learned([table], offered, 2)] == [0, 3]


def test_candidates_are_scored_on_held_out_rows(short_training):
    usual = starts.CLASSES_IF_SMALL[2]
    offered = [usual._replace(finetune_noise=1.5, weight_decay=8, lr=0.005), usual]
    table = portfolio.cross_validated(*load_iris(return_X_y=True), Classes, offered, jobs=1)
    assert table.predictions.shape == (2, 150, 3)
    assert list(portfolio.learned([table], offered, 1)) == [usual]
