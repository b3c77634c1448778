import numpy as np
import pandas as pd
import pytest

from scripts.datasets import load


def test_wine_needs_no_folder():
    X, y = load("wine")
    assert X.shape == (178, 13)
    assert np.bincount(y).tolist() == [59, 71, 48]


def test_numeric_tables_become_arrays_and_text_stays_a_frame(tmp_path):
    (tmp_path / "sonar.csv").write_text("a,b,class\n1,2.5,M\n3,4,R\n")
    (tmp_path / "german_credit.csv").write_text("a,b,class\n<0,2,good\nnone,4,bad\n")
    X, y = load("sonar", tmp_path)
    assert X.tolist() == [[1, 2.5], [3, 4]]
    assert y.tolist() == ["M", "R"]
    X, y = load("german_credit", tmp_path)
    assert isinstance(X, pd.DataFrame)
    assert X["a"].tolist() == ["<0", "none"]


def test_mnist_keeps_training_rows_first(tmp_path):
    ones = np.ones((3, 784), np.uint8)
    np.savez(
        tmp_path / "mnist.npz", x_train=ones, y_train=[1, 2, 3], x_test=0 * ones, y_test=[7] * 3
    )
    X, y = load("mnist", tmp_path)
    assert X[:, 0].tolist() == [1, 1, 1, 0, 0, 0]
    assert y.tolist() == [1, 2, 3, 7, 7, 7]


@pytest.mark.parametrize(("name", "cause"), [("wein", "Unknown"), ("cwru_time", "--data-dir")])
def test_refusals_name_the_cause(name, cause):
    with pytest.raises(ValueError, match=cause):
        load(name)
