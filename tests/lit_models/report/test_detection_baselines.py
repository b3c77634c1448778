import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest
from sklearn.model_selection import KFold

from lit_models.report.detection.baselines import fit_baselines


def fitted(X, false_alarms=0.05):
    return fit_baselines(X, X.shape[1], list(KFold(2).split(X)), false_alarms)


def test_they_are_the_textbook_scores_with_held_out_thresholds():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 3)) @ rng.normal(size=(3, 8)) + 0.3 * rng.normal(size=(4000, 8))
    train, new = np.split((X - X[:2000].mean(axis=0)) / X[:2000].std(axis=0), 2)
    pca = PCA(0.9).fit(train)
    expected = {
        "PCA residual": np.linalg.norm(new - pca.inverse_transform(pca.transform(new)), axis=1),
        "Mahalanobis": cdist(new, [[0] * 8], "mahalanobis", VI=np.linalg.inv(np.cov(train.T)))[
            :, 0
        ],
        "Isolation forest": -IsolationForest(random_state=0).fit(train).score_samples(new),
    }
    baselines = fitted(X[:2000])
    assert [baseline.name for baseline in baselines] == list(expected)
    for baseline in baselines:
        scores = baseline(X[2000:])
        np.testing.assert_allclose(scores * baseline.threshold, expected[baseline.name], rtol=1e-3)
        assert 0.03 < np.mean(scores > 1) < 0.07


@pytest.mark.parametrize(
    "X",
    [np.ones((8, 2)), [[1.0], [2.0]], np.random.default_rng(0).normal(size=(6, 40))],
    ids=["constant", "two rows", "wide"],
)
def test_degenerate_tables_get_finite_scores(X):
    X = np.array(X)
    for baseline in fitted(X):
        assert np.isfinite(baseline(np.vstack([X + 1, X * np.nan]))).all()
        assert baseline(X[:0]).shape == (0,)
