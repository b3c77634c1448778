import numpy as np
import pytest
from scipy import stats

from lit_models.novelty.threshold import threshold


@pytest.mark.parametrize("rows", [20, 60, 100, 1000])
@pytest.mark.parametrize("scores", [stats.expon(), stats.chi(5), stats.lognorm(0.5)])
def test_new_scores_exceed_it_as_often_as_asked(rows, scores):
    samples = scores.rvs((1000, rows), random_state=0)
    exceeding = scores.sf([threshold(sample, 0.01) for sample in samples])
    assert 0.006 < exceeding.mean() < 0.016


def test_fewer_false_alarms_never_lower_it():
    scores = np.random.default_rng(0).exponential(size=50)
    limits = [threshold(scores, share) for share in np.geomspace(0.9, 1e-6, 200)]
    assert (np.diff(limits) > 0).all()


@pytest.mark.parametrize("rows", [1, 2, 500])
def test_tied_scores_stay_below_it(rows):
    assert 3.0 < threshold(np.full(rows, 3.0), 0.01) < np.inf
