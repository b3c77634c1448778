import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn import metrics

from lit_models.report import score

labels = st.sampled_from(["a", "b", "正常", "=1"])


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.lists(st.tuples(labels, labels), min_size=1, max_size=40))
def test_scores_match_scikit_learn(pairs):
    true, guess = map(list, zip(*pairs, strict=True))
    ours = score("m", true, guess)
    assert ours.accuracy.value == pytest.approx(metrics.accuracy_score(true, guess))
    balanced = metrics.balanced_accuracy_score(true, guess)
    assert ours.balanced_accuracy.value == pytest.approx(balanced)
    assert ours.macro_f1.value == pytest.approx(metrics.f1_score(true, guess, average="macro"))
    assert (ours.confusion == metrics.confusion_matrix(true, guess)).all()
    expected = metrics.precision_recall_fscore_support(true, guess, zero_division=np.nan)
    np.testing.assert_allclose(np.array([ours.precision, ours.recall], float), expected[:2])
    for value, low, high in (ours.accuracy, ours.balanced_accuracy, ours.macro_f1):
        assert 0 <= low <= value <= high <= 1
    json.dumps(ours.to_dict(), allow_nan=False)


@pytest.mark.parametrize(("right", "rows"), [(0, 9), (1, 1), (53, 54), (54, 54), (700, 2000)])
@pytest.mark.parametrize("copies", [1, 5])
def test_accuracy_interval_is_clopper_pearson_and_copies_do_not_narrow_it(right, rows, copies):
    groups = np.repeat(np.arange(rows), copies)
    ours = score("m", np.ones(len(groups), int), (groups < right).astype(int), groups=groups)
    assert ours.accuracy[1:] == pytest.approx(tuple(binomtest(right, rows).proportion_ci()))


def test_intervals_cover_the_truth_with_a_rare_class_and_related_rows():
    rng = np.random.default_rng(0)
    joint = np.array([[0.66, 0.03, 0.01], [0.04, 0.19, 0.01], [0.01, 0.005, 0.045]])
    recall = joint.diagonal() / joint.sum(axis=1)
    f1 = 2 * joint.diagonal() / (joint.sum(axis=0) + joint.sum(axis=1))
    truth = {"accuracy": joint.trace(), "balanced_accuracy": recall.mean(), "macro_f1": f1.mean()}
    covered = []
    for _ in range(300):
        groups = np.repeat(np.arange(150), rng.integers(1, 5, 150))
        true, guess = np.divmod(rng.choice(9, 150, p=joint.ravel())[groups], 3)
        ours = score("m", true, guess, groups=groups)
        covered.append(
            [getattr(ours, m).low <= v <= getattr(ours, m).high for m, v in truth.items()]
        )
    assert (np.mean(covered, axis=0) >= 0.94).all()


def test_large_sample_intervals_agree_with_the_bootstrap():
    rng = np.random.default_rng(0)
    true = rng.choice(3, 6000, p=[0.6, 0.3, 0.1])
    ours = score("m", true, np.where(rng.random(6000) < 0.7, true, rng.integers(3, size=6000)))
    draws = rng.multinomial(6000, ours.confusion.ravel() / 6000, 4000).reshape(-1, 3, 3)
    hits = draws.diagonal(axis1=1, axis2=2)
    for estimate, values in [
        (ours.balanced_accuracy, hits / draws.sum(axis=2)),
        (ours.macro_f1, 2 * hits / (draws.sum(axis=1) + draws.sum(axis=2))),
    ]:
        expected = np.quantile(values.mean(axis=1), [0.025, 0.975])
        assert estimate[1:] == pytest.approx(expected, abs=0.0015)


def test_classes_missing_from_either_side():
    ours = score("m", ["b", "b", "new"], ["b", "a", "b"], classes=["b", "a", "unused"])
    assert ours.classes == ["b", "a", "unused", "new"]
    assert ours.recall == [0.5, None, None, 0.0]
    assert ours.precision == [0.5, 0.0, None, None]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([], []), "no test rows"),
        (([1, 2], [1]), "2 test labels but 1 predictions"),
        (([1, np.nan], [1, 1]), "missing"),
        (([1, 2], [1, 2], np.ones((2, 3))), "shape"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        score("m", *arguments)
