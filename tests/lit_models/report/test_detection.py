import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from lit_models.report import detection
from lit_models.report.detection import charts
from lit_models.report.detection.comparison import duels

CLASSES = np.array(["ok"] * 120 + ["10"] * 30 + ["2"] * 50)
FAULTY = CLASSES != "ok"


def rows(classes=CLASSES, groups=None, healthy="ok"):
    places = np.arange(len(classes))
    return detection.Tested(
        classes, healthy, places if groups is None else groups, places, None, 0.01
    )


@given(seed=st.integers(0, 99))
def test_the_rates_equal_scipys_and_scikit_learns(seed):
    novelty = (np.random.default_rng(seed).normal(0.6, 0.3, 200) + 0.4 * FAULTY).round(1)
    scores = detection.score("Ours", novelty, rows())
    assert scores.estimates["auroc"].value == pytest.approx(roc_auc_score(FAULTY, novelty))
    assert [fault.name for fault in scores.faults] == ["2", "10"]
    for found, chosen in [
        (scores.estimates["detection_rate"], FAULTY),
        (scores.estimates["false_alarm_rate"], ~FAULTY),
        (scores.faults[0].detection_rate, CLASSES == "2"),
    ]:
        exact = binomtest(int((novelty[chosen] > 1).sum()), int(chosen.sum()))
        assert found == pytest.approx((exact.statistic, *exact.proportion_ci()))


@pytest.mark.parametrize("block", [1, 10])
def test_equal_detectors_seldom_differ_and_the_interval_holds_the_true_area(block):
    rng, test = np.random.default_rng(0), rows(groups=np.arange(200) // block)
    outcomes, covered = [], []
    for _ in range(200):
        draws = np.repeat(rng.normal(size=(2, 200 // block)), block, axis=1) + FAULTY
        scores = [detection.score(name, x, test) for name, x in zip("ab", draws, strict=True)]
        outcomes.append(duels(scores)[0].outcome)
        area = scores[0].estimates["auroc"]
        covered.append(area.low < 0.760 < area.high)  # the normal distribution at 1 / sqrt(2)
    assert outcomes.count("ties") >= 184 and np.mean(covered) >= 0.93


def test_the_verdict_is_not_bought_with_false_alarms():
    noise = np.random.default_rng(0).normal(0, 0.1, 200)
    ours = detection.score("Ours", 0.4 + noise + 0.5 * FAULTY, rows())
    nervous = detection.score("Nervous", 2 + noise, rows())
    assert nervous.estimates["detection_rate"].value > ours.estimates["detection_rate"].value
    assert detection.findings([ours, nervous])[0] == "Ours beats Nervous on this data."
    assert "has changed" in detection.findings([nervous, ours])[-1]


@pytest.mark.parametrize(
    ("kind", "measure"), [("ok", "false_alarm_rate"), ("leak", "detection_rate"), ("", "flagged")]
)
def test_only_what_the_labels_allow_is_scored(kind, measure):
    scores = [
        detection.score(n, np.array([0.5, 1.0, 1.5, 2.0]), rows(np.full(4, kind))) for n in "ab"
    ]
    assert {key: e.value for key, e in scores[0].estimates.items()} == {measure: 0.5}
    assert detection.comparison_json(scores)["comparisons"] == []


def test_a_long_series_is_thinned_without_losing_its_peaks():
    novelty = np.full(50_000, 0.5)
    novelty[[7, 31_234]] = 9
    chart = charts.over_time(detection.score("Ours", novelty, rows(np.full(50_000, "ok"))))
    table = chart.tables["Novelty"]
    assert len(table) < 5000 and table["Row"][table["Novelty"] > 1].tolist() == [7, 31_234]
