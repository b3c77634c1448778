import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from lit_models.report import comparison_json, comparison_table, score, score_quantity, verdict
from lit_models.report.comparison import duel
from lit_models.report.text import number

pytestmark = pytest.mark.filterwarnings("error")
TRUE = np.random.default_rng(0).normal(size=300)
values = st.integers(-1000, 1000).map(lambda n: n / 10)


def model(name, error, seed=1, unit=1.0, **options):
    guess = TRUE + error * np.random.default_rng(seed).normal(size=len(TRUE))
    return score_quantity(name, unit * TRUE, unit * guess, **options)


@given(st.lists(st.tuples(values, values, st.integers(0, 5)), min_size=2, max_size=30))
def test_scores_match_scikit_learn_and_lie_in_their_intervals(rows):
    true, guess, groups = np.transpose(rows)
    ours = score_quantity("m", true, guess, groups=groups)
    references = {"rmse": metrics.root_mean_squared_error, "mae": metrics.mean_absolute_error}
    if np.ptp(true):
        references["r2"] = metrics.r2_score
    for measure, reference in references.items():
        value, low, high = getattr(ours, measure)
        assert value == pytest.approx(reference(true, guess), abs=1e-9)
        assert low <= value <= high
    json.dumps(comparison_json([ours]), allow_nan=False)


@pytest.mark.parametrize(
    ("errors", "groups", "size", "least"),
    [
        (stats.norm(), 6, 1, 0.92),
        (stats.norm(), 500, 1, 0.93),
        (stats.norm(), 8, 25, 0.92),
        (stats.laplace(), 30, 4, 0.93),
        (stats.t(3), 100, 1, 0.92),
    ],
)
def test_intervals_cover_the_truth(errors, groups, size, least):
    rng, members = np.random.default_rng(0), np.repeat(np.arange(groups), size)
    variance = errors.var()
    truths = {"rmse": variance**0.5, "mae": errors.expect(abs), "r2": 4 / (4 + variance)}
    hits = []
    for error in errors.rvs((500, groups), random_state=rng):
        guess = 2 * rng.normal(size=groups)[members]
        ours = score_quantity("m", guess + error[members], guess, groups=members)
        ends = [(getattr(ours, measure), truth) for measure, truth in truths.items()]
        hits.append([estimate.low <= truth <= estimate.high for estimate, truth in ends])
    assert np.mean(hits, axis=0).min() >= least


def test_on_many_normal_errors_the_interval_is_nearly_the_exact_one():
    ours = score_quantity("m", np.random.default_rng(0).normal(size=20_000), np.zeros(20_000))
    low, high = ours.rmse.value * np.sqrt(20_000 / stats.chi2(20_000).isf([0.025, 0.975]))
    assert ours.rmse.high - ours.rmse.low == pytest.approx(high - low, rel=0.15)


def test_copies_of_a_row_do_not_narrow_an_interval():
    once, rows = model("m", 0.5), np.repeat(np.arange(300), 7)
    copied = score_quantity("m", TRUE[rows], once.predictions[rows], groups=rows)
    np.testing.assert_allclose([copied.rmse, copied.r2], [once.rmse, once.r2])
    assert (copied.to_dict()["rows"], copied.to_dict()["groups"]) == (2100, 300)


def test_one_group_bounds_nothing():
    ours = model("m", 0.5, groups=np.zeros(300))
    assert (ours.to_dict()["rmse"]["low"], ours.to_dict()["rmse"]["high"]) == (0, None)
    assert "too few independent groups (1)" in verdict([ours, model("b", 2)])


@pytest.mark.parametrize("unit", [1e-200, 1e-9, 1e200])
def test_the_unit_changes_nothing_else(unit):
    plain, scaled = ([model("a", 0.5, 1, u), model("b", 0.53, 2, u)] for u in (1, unit))
    np.testing.assert_allclose(np.divide(scaled[0].rmse, unit), plain[0].rmse)
    np.testing.assert_allclose(scaled[0].r2, plain[0].r2)
    assert duel(*scaled).p_value == pytest.approx(duel(*plain).p_value, abs=0.001)
    assert f"{scaled[0].rmse.value:.3e}" in comparison_table(scaled)
    assert "the same as" not in verdict(scaled)


def test_numbers_print_in_any_unit():
    shown = [number(x) for x in (0, 0.012345, -3.14159, 1234567.8, 2.5e-7, 6.02e23, np.nan)]
    assert shown == ["0", "0.01235", "-3.142", "1,234,568", "2.500e-07", "6.020e+23", "-"]


def test_the_paired_test_flips_groups_of_squared_errors():
    groups = np.arange(300) // 25
    ours, rival = model("a", 0.5, 1, groups=groups), model("b", 0.55, 2, groups=groups)
    gains = np.bincount(groups, ours.residuals**2 - rival.residuals**2)
    exact = stats.permutation_test([gains], np.sum, permutation_type="samples", n_resamples=np.inf)
    assert duel(ours, rival).p_value == pytest.approx(exact.pvalue, abs=0.01)


@pytest.mark.parametrize(
    ("error", "headline", "detail"),
    [
        (0.2, "SVM beats Ours on this data.", "clearly ahead"),
        (0.5, "SVM ties with Ours on this data.", "within chance"),
        (0.9, "Ours beats SVM on this data.", "clearly behind"),
    ],
)
def test_the_smaller_error_wins(error, headline, detail):
    lines = verdict([model("Ours", 0.5), model("SVM", error, seed=2)]).splitlines()
    assert lines[0] == headline
    assert "RMSE" in lines[1] and detail in lines[1]


def test_a_few_wild_errors_bring_in_the_mae():
    guess = model("", 0.05).predictions.copy()
    guess[:2] += 4
    text = verdict([score_quantity("Ours", TRUE, guess), model("SVM", 0.3, seed=2)])
    assert "SVM ties: RMSE" in text
    assert "With less weight on the largest errors, it loses: MAE" in text


def test_the_verdict_owns_up_to_the_mean():
    text = verdict([score_quantity("Ours", TRUE, 0 * TRUE), model("SVM", 3)])
    assert text.startswith("Ours is not clearly better than the test rows' own mean")
    assert f"the mean's is {number(TRUE.std())}" in text
    text = verdict([model("Ours", 2), model("SVM", 9)])
    assert "clearly worse than the test rows' own mean" in text.splitlines()[0]


@pytest.mark.parametrize(("margin", "is_narrow"), [(1.0, True), (1.5, False), (4.0, False)])
def test_the_coverage_is_measured_and_judged(margin, is_narrow):
    guess = model("", 0.5).predictions
    ours = model("Ours", 0.5, interval=guess[:, None] + [-margin / 2, margin / 2])
    inside = int((np.abs(TRUE - guess) <= margin / 2).sum())
    exact = stats.binomtest(inside, 300).proportion_ci()
    assert ours.interval_coverage == pytest.approx((inside / 300, *exact))
    assert ours.to_dict()["interval_coverage"]["value"] == inside / 300
    assert ours.interval_width == pytest.approx(margin)
    assert ("too narrow" in verdict([ours])) == is_narrow
    assert f"covers {inside / 300:.1%}" in comparison_table([ours])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([], []), "no test rows"),
        (([1, 2], [1]), "2 test labels but 1 predictions"),
        (([1, "worn"], [1, 2]), "row 2 is 'worn'"),
        (([1, 2], [1, np.nan]), "missing or infinite"),
        (([1, 2], [1, 2], [0, 3]), r"not \(2, 2\)"),
        (([1, 2], [1, 2], [[0, 3], [3, 0]]), "lower first"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        score_quantity("m", *arguments)


def test_tasks_do_not_mix():
    with pytest.raises(ValueError, match="same test rows"):
        verdict([score_quantity("a", [0, 1], [0, 1]), score("b", [0, 1], [0, 1])])
