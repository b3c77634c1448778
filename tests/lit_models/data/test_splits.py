import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lit_models.data.splits import folds, holdout, row_groups

ROWS = st.lists(
    st.tuples(st.integers(0, 25), st.integers(0, 3), st.integers(0, 30)), min_size=2, max_size=80
)


@given(ROWS, st.booleans(), st.integers(0, 9))
def test_duplicates_and_groups_stay_on_one_side_and_every_class_trains(rows, grouped, seed):
    x, y, unit = np.array(rows).T
    together = row_groups(x[:, None], unit if grouped else None)
    train, held = holdout(y, together, seed=seed)
    assert sorted([*train, *held]) == list(range(len(y)))
    assert set(y[train]) == set(y)
    for fitted, scored in [(train, held), *folds(y, together, 3, seed=seed)]:
        assert not set(x[fitted]) & set(x[scored])
        assert not grouped or not set(unit[fitted]) & set(unit[scored])


@given(st.lists(st.integers(0, 50), min_size=2, max_size=80))
def test_ordered_splits_never_train_on_the_future(times):
    times, rows = np.array(times), np.arange(len(times))
    for train, held in [
        holdout(rows % 2, rows, times=times),
        *folds(rows % 2, rows, 3, times=times),
    ]:
        assert (times[train][:, None] < times[held]).all()


def test_classes_keep_their_shares():
    y = np.repeat([0, 1, 2], [100, 50, 10])
    assert np.bincount(y[holdout(y, np.arange(160))[1]]).tolist() == [30, 15, 3]
    assert [np.bincount(y[held]).tolist() for _, held in folds(y, np.arange(160), 5)] == [
        [20, 10, 2]
    ] * 5


def test_a_gap_in_the_groups_is_named():
    with pytest.raises(ValueError, match="groups has no value in row 2"):
        row_groups(np.eye(3), ["a", None, "b"])
