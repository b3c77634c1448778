import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lit_models import cut_windows


@given(
    st.lists(st.integers(40, 90), min_size=1, max_size=4),
    st.integers(1, 10),
    st.integers(1, 12),
    st.integers(1, 4),
)
def test_windows_are_successive_samples_and_groups_share_none(lengths, length, step, parts):
    recordings = [1000 * i + np.arange(samples) for i, samples in enumerate(lengths)]
    X, y, groups = cut_windows(
        recordings, range(len(lengths)), length=length, step=step, parts=parts
    )
    assert X.shape[1:] == (length, 1) and (np.diff(X, axis=1) == 1).all()
    np.testing.assert_array_equal(X[:, 0, 0] // 1000, y)
    samples = [np.unique(X[groups == group]) for group in range(parts * len(lengths))]
    assert sum(map(len, samples)) == len(np.unique(X))
    assert set(np.diff(X[groups == 0, 0, 0])) <= {step}


def test_frames_are_matched_by_their_columns_and_windows_lie_end_to_end():
    frame = pd.DataFrame({"a": np.arange(11), "b": -np.arange(11)})
    X, y, _ = cut_windows([frame, frame[["b", "a"]]], length=5)
    np.testing.assert_array_equal(X, np.tile(frame[:10].to_numpy().reshape(2, 5, 2), (2, 1, 1)))
    assert y is None


@pytest.mark.parametrize(
    ("recordings", "labels", "reason"),
    [
        ([np.ones(20), np.ones(3)], None, r"recordings\[1\] has 3 samples"),
        ([np.ones((20, 2)), np.ones(20)], None, "has 1 channels, but the first has 2"),
        ([pd.DataFrame({"a": range(9)}), pd.DataFrame({"b": range(9)})], None, "channels 'b'"),
        ([np.ones(20)], ["a", "b"], "one value for each of the 1 recordings"),
        (np.ones(20), None, r"give \[recording\]"),
        (pd.DataFrame({"a": range(9)}), None, r"give \[recording\]"),
        ([], None, "empty"),
    ],
)
def test_what_cannot_be_cut_is_named(recordings, labels, reason):
    with pytest.raises(ValueError, match=reason):
        cut_windows(recordings, labels, length=5)
