"""The loss that parts positions of equal accuracy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.metrics import hinge_loss

from lit_models.tuning.fitness import margin_loss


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
