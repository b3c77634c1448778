import numpy as np
import pandas as pd
import pytest

from lit_models import read_table


@pytest.fixture
def y():
    return np.repeat([1, 2, 3], 20)


@pytest.fixture
def faults(y):
    return np.array(["正常", "低温过热", "局部放电"])[y - 1]


@pytest.fixture
def gases(y):
    """Sixty samples of five features, sorted by class."""
    values = (np.random.default_rng(0).normal(size=(len(y), 5)) + y[:, None]).round(3)
    return pd.DataFrame(values, columns=["H2", "CH4", "C2H6", "C2H4", "C2H2"])


@pytest.fixture
def saved(tmp_path):
    """Write a frame, text or bytes to a file."""

    def save(content, name="data.csv"):
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.fixture
def read(saved):
    return lambda content, **options: read_table(saved(content), **options)


@pytest.fixture
def holds():
    """Assert that a table has exactly these features and labels."""

    def check(table, X, y):
        np.testing.assert_allclose(table.X.to_numpy(), np.asarray(X), rtol=1e-12)
        assert table.y.tolist() == list(y)

    return check
