import json

import numpy as np
import pytest
from scipy import stats

from lit_models.report import comparison_json, comparison_table, score, verdict
from lit_models.report.comparison import duel
from lit_models.report.text import percent

TRUE = np.arange(200) % 2


def model(name, wrong, true=TRUE, **options):
    guess = true.copy()
    guess[wrong] = 1 - guess[wrong]
    return score(name, true, guess, **options)


@pytest.mark.parametrize(("ours", "theirs"), [(0, 5), (0, 6), (12, 3), (7, 7), (30, 55)])
def test_duel_is_mcnemars_exact_test(ours, theirs):
    result = duel(model("a", slice(0, ours + 10)), model("b", slice(ours, ours + theirs + 10)))
    assert result.p_value == pytest.approx(stats.binomtest(ours, ours + theirs).pvalue)
    assert result.lead == pytest.approx((ours - theirs) / 200)


def test_groups_are_flipped_whole():
    sizes = np.array([1, 2, 3, 4, 5, 6, 7, 8, 9, 10])
    favours_us = np.array([0, 1, 0, 1, 1, 1, 0, 1, 1, 1], bool)
    groups = np.repeat(np.arange(10), sizes)
    true, rows = np.arange(55) % 2, favours_us[groups]
    result = duel(model("a", ~rows, true, groups=groups), model("b", rows, true, groups=groups))
    gains = np.where(favours_us, -sizes, sizes)
    exact = stats.permutation_test([gains], np.sum, permutation_type="samples", n_resamples=np.inf)
    assert result.p_value == pytest.approx(exact.pvalue, abs=0.01)
    assert result.outcome == "ties"
    assert duel(model("a", ~rows, true), model("b", rows, true)).outcome == "loses"


def test_hundreds_of_group_sizes_give_the_normal_answer():
    sizes = np.arange(1, 301)
    favours_us = np.random.default_rng(0).random(300) < 0.58
    groups = np.repeat(np.arange(300), sizes)
    true, rows = np.arange(len(groups)) % 2, favours_us[groups]
    result = duel(model("a", ~rows, true, groups=groups), model("b", rows, true, groups=groups))
    z = np.where(favours_us, sizes, -sizes).sum() / np.sqrt(sizes @ sizes)
    assert result.p_value == pytest.approx(2 * stats.norm.sf(abs(z)), abs=0.01)


@pytest.mark.parametrize(
    ("mistakes", "headline", "detail"),
    [
        (2, "SVM beats Ours on this data.", "SVM wins: accuracy 99.0% against 90.0%"),
        (17, "SVM ties with Ours on this data.", "ahead, but within chance"),
        (20, "SVM ties with Ours on this data.", "90.0%, the same as Ours"),
        (50, "Ours beats every baseline on this data.", "SVM loses"),
    ],
)
def test_verdict(mistakes, headline, detail):
    scores = [model("Ours", slice(20)), model("SVM", slice(mistakes)), model("RF", slice(60))]
    lines = verdict(scores).splitlines()
    assert lines[0] == headline
    assert detail in lines[1]
    assert json.loads(json.dumps(comparison_json(scores)))["verdict"].splitlines() == lines


def test_verdict_owns_up_to_guessing():
    text = verdict([model("Ours", slice(96)), model("SVM", slice(100))])
    assert text.startswith("Ours is not clearly better than guessing")


def test_imbalance_is_judged_on_both_measures():
    true = (np.arange(1000) < 40).astype(int)
    text = verdict([model("Ours", slice(40, 140), true), model("SVM", slice(35), true)])
    assert "wins on one measure and loses on the other" in text
    assert "Counting every class equally, it loses" in text
    text = verdict([model("Ours", slice(40, 75), true), model("SVM", slice(35), true)])
    assert text.startswith("Ours wins on one measure and ties on the other with SVM.")


def test_models_must_share_their_test_rows():
    with pytest.raises(ValueError, match="same test rows"):
        verdict([model("a", []), model("b", [], 1 - TRUE)])


def test_table_matches_classes_by_name_and_stays_aligned():
    true = ["正常", "正常", "x\x1b[2J", "x\x1b[2J"]
    ours = score("Ours", true, true, classes=["正常", "x\x1b[2J"])
    table = comparison_table([ours, score("SVM", true, ["正常"] * 4)])
    assert table.splitlines()[-3:] == [
        "Class     Rows             Ours             SVM",
        "正常         2  100.0% / 100.0%  50.0% / 100.0%",
        "x\\x1b[2J     2  100.0% / 100.0%      - /   0.0%",
    ]


def test_only_a_perfect_score_reads_as_100():
    assert [percent(p) for p in (1, 0.9998, 0.5, None)] == ["100.0%", "99.98%", "50.0%", "-"]


def test_few_groups_give_a_wide_interval_and_no_verdict():
    y, groups = np.arange(400) % 2, np.arange(400) // 100
    ours, rival = (score(n, y, p, groups=groups) for n, p in (("A", y), ("B", 0 * y)))
    assert ours.accuracy.low < 0.5
    words = verdict([ours, rival])
    assert "too few independent groups (4)" in words and "beats" not in words


def test_a_model_that_is_nearly_always_wrong_beats_nobody():
    ours, rival = score("A", TRUE, np.r_[TRUE[:20], 1 - TRUE[20:]]), score("B", TRUE, 1 - TRUE)
    assert "worse than guessing" in verdict([ours, rival]) and "beats" not in verdict([ours, rival])
