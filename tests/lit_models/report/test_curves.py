import numpy as np
import pytest
from sklearn import metrics

from lit_models.report import History, curves, score


@pytest.mark.parametrize(
    ("rows", "digits", "slack"), [(90, 1, 1e-12), (90, 9, 1e-12), (9000, 9, 0.005)]
)
def test_roc_matches_scikit_learn(rows, digits, slack):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=rows)
    proba = (rng.dirichlet(np.ones(4), rows) + 0.3 * np.eye(4)[y]).round(digits)
    points, areas = curves.roc(score("m", y, proba.argmax(axis=1), proba, classes=range(4)))
    assert list(areas["Class"]) == ["0", "1", "2"]  # class 3 has no test rows
    for code, area in enumerate(areas["AUC"]):
        assert area == pytest.approx(metrics.roc_auc_score(y == code, proba[:, code]))
        curve = points.loc[points["No."] == code + 1, ["False alarm rate", "Detection rate"]]
        assert metrics.auc(*curve.to_numpy().T) == pytest.approx(area, abs=slack)
        exact = np.c_[metrics.roc_curve(y == code, proba[:, code], drop_intermediate=False)[:2]]
        assert set(map(tuple, curve.to_numpy().round(9))) <= set(map(tuple, exact.round(9)))


@pytest.mark.parametrize(
    ("direction", "best"),
    [("maximize", [np.nan, 0.5, 0.7, 0.7, 0.7]), ("minimize", [np.nan, 0.5, 0.5, 0.5, 0.2])],
)
def test_best_so_far_skips_failed_trials(direction, best):
    trials = [(4, 0.2, 1), (0, None, 0), (1, 0.5, 0), (2, 0.7, 0), (3, np.inf, 1)]
    table = curves.convergence(History(trials, direction=direction))
    np.testing.assert_array_equal(table["Best so far"], best)
    np.testing.assert_allclose(table["Median of generation"], [0.6, 0.6, 0.6, 0.2, 0.2])
