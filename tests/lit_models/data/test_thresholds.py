import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from lit_models import SDAEClassifier, TabularDataModule
from lit_models.data.thresholds import find_thresholds


@settings(max_examples=10)
@given(st.integers(0, 4), st.floats(-0.8, 0.8), st.sampled_from([0, 1e12]))
def test_a_planted_threshold_comes_first(column, at, offset):
    x = np.random.default_rng(0).normal(size=(400, 5)) + offset
    found = find_thresholds(x, np.zeros(5), (x[:, column] > at + offset).astype(int), 8)
    assert found.columns[0] == column == found.importance.argmax()
    assert at - 0.5 < found.low[0] - offset <= at + 1e-3
    assert at - 1e-3 <= found.high[0] - offset < at + 0.5


def test_a_wide_table_is_covered_and_gaps_are_filled():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 150))
    y = (x[:, 140] > 0.5).astype(int)
    x[(y == 1) & (rng.random(3000) < 0.5), 140] = np.nan
    found = find_thresholds(x, np.full(150, 2.0), y, 4)
    assert found.columns[0] == 140 and found.low[0] < 0.5 < found.high[0]


def test_constant_columns_have_no_thresholds():
    found = find_thresholds(np.ones((50, 2)), np.ones(2), np.arange(50) % 2, 3)
    assert not found.worth.any() and not found.importance.any()


def test_steps_find_a_rare_class_in_a_narrow_band():
    x = np.random.default_rng(0).standard_cauchy((12_000, 4))
    y = (abs(x[:, 2] - 0.3) < 0.02).astype(int)
    model = SDAEClassifier((32,), scaling="steps", finetune_epochs=10, random_state=0)
    guess = model.fit(x[:6000], y[:6000]).predict(x[6000:])
    assert (guess != y[6000:]).sum() < y[6000:].sum() / 2


def test_held_out_labels_place_no_step():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(200, 3)), np.arange(200) % 2
    data = TabularDataModule(x, y, test_size=0.5, scaling="steps")
    train = data.rows["train"]
    alone = TabularDataModule(x[train], y[train], scaling="steps")
    np.testing.assert_array_equal(data.preprocessor.transform(x), alone.preprocessor.transform(x))
