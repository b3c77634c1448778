"""The report of probabilities and of a miss cost."""

import html
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.calibration import calibration_curve
from sklearn.metrics import average_precision_score, precision_score, recall_score

from lit_models import report
from lit_models.report import comparison, curves
from lit_models.tasks.decision import Decision

CAUTIOUS = Decision(healthy=0, miss_cost=20)


def scores_of(seed, rows, shares, decision=CAUTIOUS, name="Ours"):
    """Of probabilities that are true."""
    rng = np.random.default_rng(seed)
    proba = rng.dirichlet(shares, rows)
    y = (rng.random((rows, 1)) > proba.cumsum(axis=1)[:, :-1]).sum(axis=1)
    classes = np.arange(len(shares))
    return report.score(name, y, decision.choose(proba), proba, classes=classes, decision=decision)


def test_the_reliability_is_scikit_learns():
    scores = scores_of(0, 5000, [1.0, 0.6])
    true, given = calibration_curve(scores.truth, scores.proba[:, 1], n_bins=10)
    table = curves.reliability(scores)
    np.testing.assert_allclose(table[["Share true", "Probability"]], np.c_[true, given])
    assert table["Probability"].between(table["Low"], table["High"]).sum() >= 9


@given(st.integers(0, 10**6), st.integers(1, 400))
def test_every_row_is_in_one_bin_and_no_bin_is_tiny(seed, rows):
    table = curves.reliability(scores_of(seed, rows, [2, 0.2, 0.2]))
    assert table.groupby("Of")["Rows"].sum().to_dict() == {
        "Most probable class": rows,
        "Any fault": rows,
    }
    assert table["Rows"].min() >= min(rows, 15)


def test_rare_classes_have_scikit_learns_precision_and_recall():
    scores = scores_of(0, 6000, [2, 0.2, 1, 0.05])
    points, summary = curves.precision_recall(scores)
    assert summary["Class"].tolist() == ["1", "3"]
    for code, average in zip([1, 3], summary["Average precision"], strict=True):
        member, given = scores.truth == code, scores.proba[:, code]
        assert average == pytest.approx(average_precision_score(member, given))
        point = points[points["No."] == code + 1].iloc[40]
        alarms = given >= point["Threshold"]
        assert point["Precision"] == pytest.approx(precision_score(member, alarms))
        assert point["Recall"] == pytest.approx(recall_score(member, alarms))


@given(st.integers(0, 10**6), st.sampled_from([0.5, 20.0]))
def test_the_errors_are_counted_row_by_row(seed, miss_cost):
    scores = scores_of(seed, 200, [2, 0.3, 0.3], Decision(healthy=0, miss_cost=miss_cost))
    decisions = {scores.errors: scores.predictions, scores.default_errors: scores.proba.argmax(1)}
    for errors, named in decisions.items():
        pairs = [(true, n) for true, n in zip(scores.truth, named, strict=True) if true != n]
        missed, alarms = sum(n == 0 for _, n in pairs), sum(true == 0 for true, _ in pairs)
        wrong = len(pairs) - missed - alarms
        assert errors == (missed, alarms, wrong, miss_cost * missed + alarms + wrong)
    assert scores.cost.low <= scores.cost.value <= scores.cost.high
    assert scores.cost.value == pytest.approx(scores.errors.cost / 200)


def test_a_more_accurate_rival_loses_if_it_costs_more():
    ours = scores_of(0, 2000, [2, 0.2])
    rival = report.score(
        "Bold", ours.truth, ours.proba.argmax(1), classes=[0, 1], decision=CAUTIOUS
    )
    assert rival.accuracy.value > ours.accuracy.value
    assert [(d.measure, d.outcome) for d in comparison.duels([ours, rival])] == [("cost", "loses")]


def test_the_trade_and_the_healthy_class_are_in_the_page_the_workbook_and_the_text(
    linear_model, scored, tmp_path
):
    rng = np.random.default_rng(0)
    y = np.where(np.arange(39) % 6, "<b>fine", "worn")
    X = pd.DataFrame({"heat": rng.normal(1.5 * (y == "worn"))})
    model = linear_model(X, y)
    model = replace(model, task=replace(model.task, decision=CAUTIOUS))
    scores = [scored(model, X, y, decision=CAUTIOUS)]
    rows = {"X_train": X, "y_train": y, "X_test": X, "y_test": y}
    words = {
        "history": report.History([(0, 0.5, 0)]),
        "best_params": {},
        "reading": "",
        "notes": [],
    }
    page = report.write_report(tmp_path, model=model, scores=scores, **rows, **words).read_text()
    text, sentence = report.comparison_table(scores), "“<b>fine” is taken as healthy"
    assert sentence in text and html.escape(sentence) in page and "<b>fine" not in page
    sheets = pd.read_excel(tmp_path / "report.xlsx", sheet_name=None, engine="openpyxl")
    assert sheets["Classes"]["Healthy"].tolist() == [True, False]
    np.testing.assert_allclose(sheets["Classes"]["Expected test rows"], scores[0].proba.sum(axis=0))
    trade = sheets["Miss cost"].set_index("Decision")
    assert trade.to_numpy().tolist() == [[*scores[0].default_errors], [*scores[0].errors]]
    assert all(name in text and name in page for name in trade.index)
    assert {"reliability", "precision_recall"} <= {p.stem for p in tmp_path.glob("figures/*.png")}


@pytest.mark.parametrize("baseline", ["svm", "forest", "boosting", "linear"])
def test_baselines_decide_by_the_miss_cost_too(baseline):
    rng = np.random.default_rng(0)
    y = np.where(rng.random(2300) < 0.1, "worn", "ok")
    X = rng.normal(size=(2300, 3)) + 0.7 * (y == "worn")[:, None]
    (usual,), (cautious,) = (
        report.score_baselines(
            X[:300], y[:300], X[300:], y[300:], models=[baseline], miss_cost=cost
        )
        for cost in (1, 20)
    )
    missed, alarms = usual.confusion[1, 0], usual.confusion[0, 1]
    assert cautious.errors.cost < 0.8 * (20 * missed + alarms)


@pytest.mark.parametrize(("miss_cost", "said"), [(2, True), (5, False)])
def test_the_report_says_so_if_the_default_decision_misses_fewer_faults(miss_cost, said):
    scores = scores_of(0, 2000, [2, 0.2], Decision((1, 3), healthy=0, miss_cost=miss_cost))
    assert (scores.default_errors.missed < scores.errors.missed) == said
    assert ("default decision misses fewer faults" in report.comparison_table([scores])) == said
