import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from lit_models import TabularDataModule
from lit_models.data.preprocess import Preprocessor
from lit_models.data.scaling import SCALINGS, Scaler

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 4)) @ RNG.normal(size=(4, 4)) + [0, 5, -50, 1e3]


@pytest.mark.parametrize(
    ("scaling", "reference"), [("standard", StandardScaler()), ("minmax", MinMaxScaler((-1, 1)))]
)
def test_scaling_agrees_with_scikit_learn(scaling, reference):
    ours = Scaler.fit(X[:300], 4, scaling).transform(X[300:])
    np.testing.assert_allclose(ours, reference.fit(X[:300]).transform(X[300:]), atol=1e-5)


@pytest.mark.parametrize("rows", [400, 3])
def test_pca_finds_scikit_learns_components(rows):
    ours = Scaler.fit(X[:rows], 4, "standard", pca=2).transform(X[:rows])
    theirs = PCA(2).fit_transform(StandardScaler().fit_transform(X[:rows]))
    np.testing.assert_allclose(abs(ours) / ours.std(), abs(theirs) / theirs.std(), atol=1e-4)


def test_whitening_removes_correlation():
    x = RNG.normal(size=(400, 3)) + 1.5 * RNG.normal(size=(400, 1))
    np.testing.assert_allclose(
        np.cov(Scaler.fit(x, 3, "whiten").transform(x).T), np.eye(3), atol=0.03
    )


def test_quantile_scaling_tames_heavy_tails_and_keeps_the_order():
    x = np.sort(np.exp(5 * RNG.normal(size=(2000, 1))), axis=0)
    z = Scaler.fit(x, 1, "quantile").transform(x)[:, 0]
    assert (np.diff(z) >= 0).all()
    assert np.quantile(z, [0.16, 0.5, 0.84]) == pytest.approx([-1, 0, 1], abs=0.1)


@given(
    st.sampled_from(SCALINGS),
    st.integers(-150, 150),
    st.integers(1, 30),
    st.sampled_from([None, 2, 9]),
)
def test_units_do_not_matter_and_the_width_is_known(scaling, exponent, rows, pca):
    x = X.copy()
    x[::7, 1], x[:, 2] = np.nan, 3.0
    plain, scaled = (
        Scaler.fit(v[:rows], 4, scaling, pca, np.arange(rows) % 3).transform(v[:rows])
        for v in (x, x * 10.0**exponent)
    )
    width = Scaler.width(4, 4, scaling)
    assert plain.shape == (rows, min(width, pca or width))
    np.testing.assert_allclose(plain @ plain.T, scaled @ scaled.T, atol=1e-3)


def test_columns_are_matched_by_name_and_unseen_text_is_neutral(messy):
    frame, _ = messy
    prepared = Preprocessor.fit(frame)
    shuffled = frame.iloc[:, ::-1].assign(extra=1)
    np.testing.assert_array_equal(prepared.transform(shuffled), prepared.transform(frame))
    unseen, absent = (prepared.transform(frame.assign(site=value)) for value in ("west", None))
    np.testing.assert_array_equal(unseen, absent)
    with pytest.raises(ValueError, match="missing: 'gas'"):
        prepared.transform(frame.drop(columns="gas"))
    with pytest.raises(ValueError, match="'gas' holds infinite"):
        prepared.transform(frame.assign(gas=np.inf))
    with pytest.raises(ValueError, match="'when' holds datetime"):
        Preprocessor.fit(frame.assign(when=pd.Timestamp(0)))


def test_the_data_module_scales_by_its_training_rows_alone():
    data = TabularDataModule(X, np.arange(400) % 2, val_size=0.2, test_size=0.3, batch_size=64)
    assert sorted(np.concatenate(list(data.rows.values()))) == list(range(400))
    assert {name: len(rows) for name, rows in data.rows.items()} == {
        "train": 200,
        "test": 120,
        "val": 80,
    }
    expected = StandardScaler().fit(X[data.rows["train"]]).transform(X[data.rows["test"]])
    np.testing.assert_allclose(
        np.vstack([x for x, _ in data.test_dataloader()]), expected, atol=1e-5
    )


@pytest.mark.parametrize(
    ("columns", "classes", "ramps"), [(60, 20, 64), (100, 3, 64), (100, 6, 84), (100, 20, 100)]
)
def test_only_a_wide_table_of_many_classes_gets_more_ramps(columns, classes, ramps):
    x = np.random.default_rng(0).normal(size=(40, columns))
    scaler = Scaler.fit(x, columns, "steps", y=np.arange(40) % classes, classes=classes)
    assert scaler.transform(x).shape[1] == columns + ramps
    assert Scaler.width(columns, columns, "steps", classes) == columns + ramps
