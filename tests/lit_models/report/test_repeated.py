import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import f1_score

from lit_models import SplitPlan, report
from lit_models.compare.remarks import on_guessing
from lit_models.report.repeated import tables
from lit_models.report.repeated.latex import latex
from lit_models.report.repeated.statistics import Overlap, holm
from lit_models.report.repeated.summary import Entry, Scored, Summary

ROWS = 240


def test_the_correction_is_that_of_nadeau_and_bengio():
    leads = np.array([0.03, -0.01, 0.02, 0.04, 0.0, 0.02, 0.05, 0.01])
    # Their variance is the plain one times 1 + splits * test rows / training rows.
    t = stats.ttest_1samp(leads, 0).statistic / math.sqrt(1 + 8 * 30 / 70)
    rng = np.random.default_rng(0)
    drawn = Overlap.of([rng.permutation(1000)[:300] for _ in leads], [0.3] * 8)
    for overlap in (Overlap.at_random(8, 0.3), drawn):
        assert overlap.p_value(leads) == pytest.approx(2 * stats.t.sf(t, 7))
        ends = stats.t.interval(0.95, 7, leads.mean(), leads.mean() / t)
        assert overlap.interval(leads)[1:] == pytest.approx(ends)
        assert overlap.p_value(leads * 1e200) == pytest.approx(overlap.p_value(leads))


@given(st.lists(st.floats(0, 1), min_size=1, max_size=6))
def test_holm_is_the_closed_test_of_bonferroni(p):
    places = range(len(p))
    subsets = [s for size in places for s in itertools.combinations(places, size + 1)]
    bonferroni = {s: min(1, len(s) * min(p[i] for i in s)) for s in subsets}
    assert holm(p) == pytest.approx([max(bonferroni[s] for s in subsets if i in s) for i in places])


def plans():
    """Each with labels, and how to draw the chance differences between two equal models."""
    rows = np.arange(ROWS)
    y, groups = rows % 2, rows // 30

    def by_group(rng):
        return rng.normal(size=8)[groups] + rng.normal(size=ROWS)

    def drifting(rng):
        return np.convolve(rng.normal(size=ROWS + 9), np.ones(10), "valid")

    return {
        "rows": (SplitPlan.given(ROWS), y, lambda rng: rng.normal(size=ROWS)),
        "eight groups": (SplitPlan.given(ROWS, groups), y, by_group),
        "two groups of each class": (SplitPlan.given(ROWS, groups), groups // 2, by_group),
        "blocks": (SplitPlan(rows, position=rows, reach=10), y, drifting),
    }


@pytest.mark.parametrize("case", plans())
def test_equal_models_are_seldom_told_apart(case):
    plan, y, chance = plans()[case]
    drawn = (plan.holdout(y, 0.3, seed, seed * 0.618 % 1) for seed in range(12))
    splits = list({test.tobytes(): (train, test) for train, test in drawn}.values())
    shares = [len(test) / (len(train) + len(test)) for train, test in splits]
    overlap = Overlap.of([test for _, test in splits], shares)
    rng = np.random.default_rng(0)
    differences = np.array([chance(rng) for _ in range(1200)])
    leads = np.column_stack([differences[:, test].mean(axis=1) for _, test in splits])

    p = np.array([overlap.p_value(each) for each in leads])
    assert 0.015 < np.mean(p < 0.05) < 0.065
    assert np.mean([holm(six).min() < 0.05 for six in p.reshape(-1, 6)]) < 0.08
    assert np.mean(stats.ttest_1samp(leads, 0, axis=1).pvalue < 0.05) > 0.2  # without correction
    better = leads[:100] + 4 * differences.mean(axis=1).std()
    assert np.mean([overlap.p_value(each) < 0.05 for each in better]) > 0.5


def summary_of(**mistakes):
    """From each model's wrong rows, of 100, on each split. None is a split that it lacks."""
    truth, entries = np.arange(100) % 2, []
    for name, counts in mistakes.items():
        entries.append(Entry(name))
        for split, count in enumerate(counts):
            if count is not None:
                scores = report.score(
                    name, truth, np.where(np.arange(100) < count, 1 - truth, truth)
                )
                entries[-1].splits[split] = Scored(scores, 1.0, 1.0)
    return Summary(entries, Overlap.at_random(len(counts), 0.3))


def test_one_split_has_the_interval_and_the_test_of_its_rows():
    summary = summary_of(ours=[10], near=[16], far=[30])
    exact = stats.binomtest(90, 100).proportion_ci()
    assert summary.estimate(summary.entries[0], "accuracy")[1:] == pytest.approx(exact)
    near, far = summary.tests
    assert near.p_value == pytest.approx(stats.binomtest(0, 6).pvalue)  # McNemar's
    assert far.adjusted_p_value == pytest.approx(2 * far.p_value) and far.outcome == "loses"


def test_scores_that_agree_on_every_split_prove_no_certainty():
    summary = summary_of(perfect=[0] * 10, twin=[0] * 10, one_wrong=[1] * 10)
    value, low, high = summary.estimate(summary.entries[0], "accuracy")
    assert value == high == 1 and 0.96 < low < stats.binomtest(333, 333).proportion_ci().low
    assert [(test.p_value, test.outcome) for test in summary.tests] == [(1, "ties")] * 2


def test_a_test_pairs_the_splits_that_both_models_have():
    summary = summary_of(ours=[20, 50, 22, 21, 20], rival=[10, None, 11, 12, 9])
    (test,) = summary.tests
    assert test.splits == [0, 2, 3, 4] and test.lead.value == pytest.approx(0.1025)
    assert test.outcome == "wins" and summary.findings()[0] == "rival beats ours on this data."


def test_two_splits_give_wide_intervals_within_what_is_possible():
    summary = summary_of(ours=[10, 40], rival=[40, 20])
    assert summary.estimate(summary.entries[0], "accuracy")[1:] == (0, 1)
    assert summary.tests[0].lead[1:] == (-1, 1)


def test_a_smaller_error_wins():
    rng = np.random.default_rng(0)
    entries = [Entry("ours"), Entry("rival")]
    for split, truth in enumerate(rng.normal(size=(5, 50))):
        for entry, noise in zip(entries, (0.1, 1), strict=True):
            scores = report.score_quantity(entry.name, truth, rng.normal(truth, noise))
            entry.splits[split] = Scored(scores, 1.0, 1.0)
    test = Summary(entries, Overlap.at_random(5, 0.3)).tests[0]
    assert test.measure == "rmse" and test.lead.low > 0 and test.outcome == "loses"


def test_a_title_stays_text_in_markdown_and_latex():
    title = "a|b_[c](www.d)<i>\n\\input{e}%$&#^~"
    shown = tables.text_tables(summary_of(ours=[10, 12], rival=[20, 25]), title)
    assert r"a\|b\_\[c\](www\.d)\<i\> \\input{e}%\$\&\#^\~" in tables.markdown(shown)
    tex = latex(shown)
    assert r"\textless{}i\textgreater{} \textbackslash{}input\{e\}\%\$\&\#\textasciicircum" in tex
    assert r"ours & 89.0\% & " in tex and "$-$11.5 & " in tex and "\n & (" in tex


def test_latex_has_labels_powers_and_only_letters_that_pdflatex_can_set():
    rows = [["Model", "RMSE"], ["ours", "4.845e-06 (-1.0e+10 to 2)"]]
    tex = latex(
        [tables.TextTable(name, f"Größe--{name}", rows, ["Mind & care."]) for name in "轴д"]
    )
    assert r"]{Größe-{}-\psotext{轴}{[U+8F74]}}" in tex and r"Mind \& care." in tex
    assert r"4.845${}\times10^{-6}$" in tex and r"($-$1.0${}\times10^{10}$ to 2)" in tex
    labels = {line for line in tex.splitlines() if line.startswith(r"\label{tab:")}
    assert len(labels) == 2 and all(label.isascii() for label in labels)


def test_a_split_that_was_left_out_is_not_counted():
    summary = summary_of(ours=[10, None, 14, 11], rival=[20, None, 25, 20])
    assert "over 3 splits" in summary.method() and "2 degrees" in summary.method()
    assert summary.to_dict()["splits"] == 3
    assert "one split" in summary_of(ours=[10, None]).method()


def test_the_verdict_names_every_rival_and_a_constant_lead_is_explained():
    summary = summary_of(ours=[10, 12, 11], twin=[10, 12, 11], weak=[40, 42, 41])
    verdict = "twin ties with ours on this data. ours beats weak on this data."
    assert summary.findings()[0] == verdict
    scores, tests = tables.text_tables(summary, "data")
    assert "t-test" not in scores.caption and "has no interval and no t-test" in tests.caption


def test_guessing_is_suspected_only_if_the_mean_leaves_room_for_it():
    assert "4 of the 4 splits" in on_guessing(summary_of(ours=[48, 52, 47, 50]))[0]
    assert not on_guessing(summary_of(ours=[41, 42] * 5))  # though no single split is clear


def test_macro_f1_can_be_over_the_same_classes_for_every_model():
    truth, predicted = list("aaabbb"), list("aacbba")
    found = report.score("ours", truth, predicted, f1_of_tested=True).macro_f1.value
    assert found == pytest.approx(f1_score(truth, predicted, labels=["a", "b"], average="macro"))
