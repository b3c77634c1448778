"""The loss that parts positions of equal accuracy."""

from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.metrics import hinge_loss

from lit_models.data.plan import SplitPlan
from lit_models.tasks import Classes
from lit_models.tuning.fitness import Fitness, accuracy_step, margin_loss, tie_handicap
from lit_models.tuning.problem import Problem


@given(st.integers(0, 100), st.floats(0.1, 5))
def test_it_is_the_hinge_loss_at_a_mean_margin_of_one_however_confident(seed, confidence):
    rng = np.random.default_rng(seed)
    y, weights = np.arange(12) % 3, rng.dirichlet(np.ones(12))
    logits = np.eye(3)[y] + rng.normal(size=(12, 3))
    margins = [
        row[label] - np.delete(row, label).max() for row, label in zip(logits, y, strict=True)
    ]
    expected = hinge_loss(y, logits / (weights @ np.abs(margins)), sample_weight=weights)
    assert margin_loss(y, softmax(confidence * logits, axis=1), weights) == pytest.approx(expected)


def test_certain_and_undecided_networks_have_finite_losses():
    y, weights = np.arange(2), np.full(2, 0.5)
    assert margin_loss(y, np.eye(2), weights) == 0
    assert margin_loss(y, np.full((2, 2), 0.5), weights) == 1


def problem_with(fold_sizes, weights=None):
    rows = np.arange(sum(fold_sizes))
    held_out = np.split(rows, np.cumsum(fold_sizes)[:-1])
    folds = [(np.setdiff1d(rows, held), held) for held in held_out]
    task, plan = Classes(np.arange(2)), SplitPlan.given(len(rows))
    return Problem(np.zeros((len(rows), 1)), rows % 2, task, 1, plan, folds, 0, weights=weights)


@given(st.lists(st.integers(1, 3), min_size=2, max_size=3), st.booleans(), st.floats(0, 1e9))
def test_a_handicap_never_reverses_two_accuracies(fold_sizes, weighted, size):
    rows = sum(fold_sizes)
    weights = np.random.default_rng(rows).lognormal(size=rows) if weighted else None
    problem = problem_with(fold_sizes, weights)
    accuracy = Fitness(problem, "accuracy")
    every_answer = product(np.eye(2), repeat=rows)
    accuracies = sorted({accuracy([np.array(answers)]) for answers in every_answer})
    step = accuracy_step(problem)
    for worse, better in pairwise(accuracies):
        assert better - tie_handicap(step, 2.0, size) > worse - tie_handicap(step, 0.0, 0.0)


def test_of_equal_accuracies_wide_margins_and_small_networks_come_first():
    step = accuracy_step(problem_with([25, 25, 25, 25, 24]))
    assert step == pytest.approx(1 / 120 - 1 / 125)
    assert (
        tie_handicap(step, 0.1, 1.0) < tie_handicap(step, 0.2, 1.0) < tie_handicap(step, 0.2, 2.0)
    )
