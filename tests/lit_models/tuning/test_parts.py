"""Fitness, spaces, folds and packs, each by itself."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from sklearn import metrics

from lit_models.data.plan import SplitPlan
from lit_models.sdae.recipes import DefaultSDAE
from lit_models.sdae.reference import ReferenceSDAE
from lit_models.tasks import Classes
from lit_models.tuning import spaces, validation
from lit_models.tuning.fitness import Fitness
from lit_models.tuning.problem import Fit, Problem

SPACE = {
    "n": IntDistribution(8, 64, step=8),
    "lr": FloatDistribution(1e-3, 1e-1, log=True),
    "kind": CategoricalDistribution(["a", "b"]),
}


def problem(rows=60, columns=4, cv=3, seed=0):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(rows, columns)), rng.permutation(np.arange(rows) % 4 % 3)
    plan = SplitPlan.given(len(y))
    return Problem(
        x,
        y,
        Classes(np.arange(3)),
        columns,
        plan,
        validation.choose_folds(y, cv, plan, seed)[0],
        seed,
    )


@given(st.integers(0, 1000))
def test_fitness_agrees_with_scikit_learn(seed):
    own = problem(seed=seed)
    held = [np.random.default_rng(seed).dirichlet([1] * 3, len(rows)) for _, rows in own.folds]
    y, p = np.concatenate([own.y[rows] for _, rows in own.folds]), np.concatenate(held)
    expected = {
        "accuracy": metrics.accuracy_score(y, p.argmax(1)),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, p.argmax(1)),
        "f1_macro": metrics.f1_score(y, p.argmax(1), average="macro"),
        "log_loss": metrics.log_loss(y, p),
        "roc_auc": metrics.roc_auc_score(y, p, multi_class="ovr"),
        "average_precision": metrics.average_precision_score(y, p),
        "brier": 3
        * metrics.mean_squared_error(np.eye(3)[y], p, sample_weight=np.bincount(y)[y] ** -0.5),
    }
    assert {name: Fitness(own, name)(held) for name in expected} == pytest.approx(expected)
    assert np.isnan(Fitness(own, "accuracy")([part * np.nan for part in held]))


def test_ranges_can_be_changed_fixed_added_and_removed():
    changes = {"lr": (0.01, 0.02), "n": 16, "kind": None, "extra": [1, 3]}
    assert spaces.override(SPACE, changes, ["extra"]) == {
        "n": IntDistribution(16, 16),
        "lr": FloatDistribution(0.01, 0.02, log=True),
        "extra": CategoricalDistribution([1, 3]),
    }
    for wrong, message in [({"rate": 1}, "no parameter 'rate'"), ({"lr": (2, 1)}, "cannot be")]:
        with pytest.raises(ValueError, match=message):
            spaces.override(SPACE, wrong, [])


@given(st.lists(st.tuples(st.integers(-9, 99), st.floats(0, 1)), min_size=1, max_size=4))
def test_narrowed_ranges_hold_the_best_and_lie_within_the_old(points):
    best = [spaces.inside({"n": n, "lr": lr}, SPACE) for n, lr in points]
    narrow = spaces.narrowed(SPACE, best)
    assert all(spaces.inside(params, narrow) == params for params in best)
    for name in ("n", "lr"):
        assert SPACE[name].low <= narrow[name].low < narrow[name].high <= SPACE[name].high


@pytest.mark.parametrize(("rows", "folds"), [(900, 5), (2000, 3), (5000, 1)])
def test_larger_tables_get_fewer_folds(rows, folds):
    assert len(problem(rows, cv=None).folds) == folds


def test_a_sample_of_a_large_table_keeps_rare_classes(monkeypatch):
    monkeypatch.setattr(validation, "SEARCH_ROWS", 1000)
    y = (np.arange(20_000) < 10).astype(int)
    [(train, held)], note = validation.choose_folds(y, None, SplitPlan.given(len(y)), 0)
    assert len(train) < 1200
    assert (y[train].sum(), y[held].sum()) == (8, 2)
    assert "a sample of" in note


def test_a_wrong_cv_is_named():
    with pytest.raises(ValueError, match="cv must be"):
        problem(cv=2.5)


@given(
    st.lists(st.tuples(st.integers(1, 300), st.integers(1, 300)), min_size=1, max_size=30),
    st.integers(0, 3),
)
def test_every_fit_is_in_one_pack_of_its_own_kind(widths, gpus):
    own = problem()
    positions = [{"n1": a, "n2": b, "scaling": ["standard", "bins"][a % 2]} for a, b in widths]
    fits = [Fit(params, fold) for params in positions for fold in (0, 1, None)]
    packs = ReferenceSDAE().packs(own, fits, gpus)
    assert sorted(i for pack in packs for i in pack) == list(range(len(fits)))
    assert all(
        len({(fits[i].params["scaling"], fits[i].fold is None) for i in p}) == 1 for p in packs
    )


def test_packs_are_split_where_that_saves_padding_or_fills_two_cores():
    def packed(widths):
        fits = [Fit({"n1": a, "n2": b}, 0) for a, b in widths]
        packs = ReferenceSDAE().packs(problem(120, 13), fits, gpus=0)
        return sorted([widths[i] for i in pack] for pack in packs)

    assert packed([(20, 10)] * 5) == [[(20, 10)] * 5]
    assert packed([(12, 6)] * 100) == [[(12, 6)] * 50] * 2
    mixed = packed([(8, 4)] * 12 + [(50, 30)])
    assert mixed == [[(8, 4)] * 12, [(50, 30)]]
    # The core that gets the wide networks gets fewer of the narrow ones.
    fewer, more, wide = packed([(8, 4)] * 95 + [(50, 30)] * 5)
    assert wide == [(50, 30)] * 5
    assert 0 < len(fewer) < len(more) / 2


def test_ranges_follow_the_tables_shape():
    small, long, wide = (
        DefaultSDAE().space(problem(*shape)) for shape in [(200, 9), (4000, 9), (60, 5000)]
    )
    assert "n3" in long and "n3" not in small
    assert wide["n1"].high < small["n1"].low
    assert wide["scaling"].choices == ("standard", "quantile", "steps")
