"""Unlabelled rows in the estimators."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_moons

from lit_models import (
    SDAE,
    PSOSDAEClassifier,
    PSOSDAERegressor,
    SDAEClassifier,
    TunedMLELMClassifier,
)
from lit_models.data.plan import SplitPlan
from lit_models.estimators.rows import TrainingRows
from lit_models.estimators.unlabelled import UnlabelledRows
from lit_models.tasks import Classes

TINY = {"n_trials": 2, "cv": 2, "ensemble": 1, "n_jobs": 1, "random_state": 0}
QUICK = {"calibrate": False, "false_alarms": None, "random_state": 0}
MOONS, SIDES = make_moons(400, noise=0.05, random_state=3)
FEW = np.concatenate([np.flatnonzero(side == SIDES)[:4] for side in (0, 1)])


def blobs(counts, seed, apart=4.0):
    y = np.repeat(np.arange(len(counts)), counts)
    return np.random.default_rng(seed).normal(size=(len(y), 5)) + apart * np.eye(5)[y], y


def problem_of(X, y, more, groups=None, times=None, sample_weight=None):
    rows = TrainingRows.of(X, y, Classes, sample_weight)
    plan = rows.plan(groups, times)
    problem = rows.problem(rows.matrix(), plan, plan.folds(rows.y, 3), seed=0)
    return more.added_to(problem, rows, groups, times)


@pytest.fixture(scope="module")
def searched():
    return PSOSDAEClassifier(**TINY | {"ensemble": 3}).fit(MOONS[FEW], SIDES[FEW], unlabelled=MOONS)


def test_unlabelled_rows_teach_what_a_few_labels_cannot(searched):
    new = make_moons(400, noise=0.05, random_state=1)
    alone, taught = (
        SDAEClassifier(**QUICK).fit(MOONS[FEW], SIDES[FEW], unlabelled=more)
        for more in (None, MOONS)
    )
    assert (alone.n_unlabelled_, taught.n_unlabelled_, searched.n_unlabelled_) == (0, 400, 400)
    assert alone.score(*new) < 0.92
    assert min(taught.score(*new), searched.score(*new)) > 0.95
    assert "Training also has 400 unlabelled rows, with guessed classes." in searched.notes_


def test_a_refit_takes_them_and_does_without(searched, short_training):
    positions = searched.ensemble_params_[:1]
    for more, used in ((MOONS[:100], 100), (None, 0)):
        model = searched.refit(MOONS[FEW], SIDES[FEW], unlabelled=more, positions=positions)
        assert searched.refit_n_unlabelled_ == used
        assert model.score(MOONS[FEW], SIDES[FEW]) > 0.7


def test_a_refit_learns_from_them_though_the_search_had_none(searched, short_training):
    position = dict(searched.ensemble_params_[0])
    del position["unlabelled_share"]
    one, other = (
        searched.refit(MOONS[FEW], SIDES[FEW], unlabelled=MOONS, positions=[position | share])
        for share in ({}, {"unlabelled_share": 0.9})
    )
    np.testing.assert_array_equal(one.predict_proba(MOONS), other.predict_proba(MOONS))


def test_the_search_gives_misleading_rows_no_weight(short_training, monkeypatch):
    def wrong(labelled, y, weights, unlabelled, measurements):
        return np.eye(2)[(unlabelled[:, 0] > unlabelled[:, 1]).astype(int)]

    monkeypatch.setattr("lit_models.tuning.problem.guess_classes", wrong)
    model = PSOSDAEClassifier(**TINY | {"n_trials": 5, "ensemble": 3})
    model.fit(*blobs([10, 10], 0), unlabelled=blobs([100, 100], 1)[0])
    assert [params["unlabelled_share"] for params in model.ensemble_params_] == [0, 0, 0]
    assert "gave the guessed classes no weight" in model.notes_[-1]
    assert model.score(*blobs([100, 100], 2)) > 0.9


def test_a_lower_share_must_win_by_more_the_fewer_the_labels():
    more = UnlabelledRows(blobs([500, 500], 1)[0])
    few, many = (problem_of(*blobs([n, n], 0), more) for n in (5, 100))
    assert few.handicap({"unlabelled_share": 0}) > 0.1 > 10 * many.handicap({"unlabelled_share": 0})
    assert few.handicap({"unlabelled_share": 0.9}) == few.handicap({}) == 0


@pytest.mark.parametrize("apart", [4.0, 60.0])
def test_unknown_classes_spoil_nothing_and_stay_unknown(apart):
    labelled, test = blobs([5, 5, 5], 0), blobs([100, 100, 100], 2)
    known, strangers = blobs([60, 60, 60], 1)[0], blobs([0, 0, 0, 45, 45], 3, apart)[0]
    alone, mixed = (
        SDAEClassifier(calibrate=False, random_state=0).fit(*labelled, unlabelled=more)
        for more in (None, np.vstack([known, strangers]))
    )
    assert mixed.score(*test) >= max(0.97, alone.score(*test) - 0.01)
    np.testing.assert_array_equal(mixed.novelty(strangers), alone.novelty(strangers))
    if apart > 10:
        assert len(known) - 5 < mixed.n_unlabelled_ <= len(known)
        assert (mixed.novelty(strangers) > 1).all()


def test_probabilities_follow_the_unlabelled_rows_where_most_are_healthy():
    labelled, (X, y) = blobs([5, 5, 5], 0, 3.0), blobs([900, 50, 50], 2, 3.0)
    model = SDAEClassifier(random_state=0).fit(
        *labelled, unlabelled=blobs([450, 25, 25], 1, 3.0)[0]
    )
    probabilities, named = model.predict_proba(X), model.predict(X)
    assert 0.8 < probabilities[:, 0].mean() < 0.95
    assert np.mean(named == y) > 0.93
    assert np.mean(named[y > 0] == y[y > 0]) > 0.6
    assert -np.log(probabilities[np.arange(len(y)), y]).mean() < 0.25


def test_balanced_weights_and_a_miss_cost_lift_a_class_that_only_the_guesses_show_to_be_rare():
    labelled, (X, y) = blobs([5, 5], 0, 2.5), blobs([1900, 100], 2, 2.5)
    more = blobs([475, 25], 1, 2.5)[0]
    usual, *lifted = (
        SDAEClassifier(false_alarms=None, random_state=0, **options)
        .fit(*labelled, unlabelled=more)
        .predict(X)[y == 1]
        .mean()
        for options in ({}, {"class_weight": "balanced"}, {"miss_cost": 20, "healthy": 0})
    )
    assert min(lifted) > usual + 0.1


def test_one_network_says_when_most_of_them_are_strange(short_training):
    with pytest.warns(UserWarning, match="left out: 400 of 400. Check that they have the units"):
        SDAEClassifier(**QUICK).fit(MOONS[FEW], SIDES[FEW], unlabelled=MOONS + 100)


def test_no_rows_or_no_share_change_nothing(short_training):
    def answers(share=None, **more):
        model = SDAEClassifier(unlabelled_share=share, **QUICK).fit(MOONS[FEW], SIDES[FEW], **more)
        assert model.n_unlabelled_ == 0
        return model.predict_proba(MOONS)

    for changed in (
        answers(unlabelled=[]),
        answers(unlabelled=MOONS[:0]),
        answers(0, unlabelled=MOONS),
    ):
        np.testing.assert_array_equal(changed, answers())


def test_one_network_says_when_it_has_labels_enough(short_training):
    with pytest.warns(UserWarning, match="Beside 1,200 labels, the unlabelled rows are not used"):
        model = SDAEClassifier(**QUICK).fit(*blobs([600, 600], 0), unlabelled=blobs([9, 9], 1)[0])
    assert model.n_unlabelled_ == 0


def test_a_few_blank_labels_leave_the_search_its_usual_ranges(short_training):
    model = PSOSDAEClassifier(**TINY).fit(*blobs([10, 10], 0), unlabelled=blobs([1, 1], 1)[0])
    assert "steps" in model.study_.trials[0].distributions["scaling"].choices


def test_a_study_goes_on_with_the_same_rows_alone(tmp_path, short_training):
    def fit(more, **changes):
        options = TINY | {"storage": tmp_path / "study.db"} | changes
        return PSOSDAEClassifier(**options).fit(MOONS[FEW], SIDES[FEW], unlabelled=more)

    first, again = fit(MOONS[:50], n_jobs=2), fit(MOONS[:50])
    np.testing.assert_array_equal(first.predict_proba(MOONS), again.predict_proba(MOONS))
    for other in (MOONS[50:100], None):
        with pytest.raises(ValueError, match="data"):
            fit(other)
    plain = problem_of(MOONS[FEW], SIDES[FEW], UnlabelledRows())
    assert list(plain.fingerprint()) == ["seed", "data", "folds", "pca"]


class Own(SDAE):
    pass


@pytest.mark.parametrize("options", [{"recipe": "reference", "pretraining": 0}, {"module": Own}])
def test_any_recipe_or_module_learns_from_them(options, short_training):
    model = PSOSDAEClassifier(**TINY | {"n_trials": 1, "cv": 1}, **options)
    model.fit(*blobs([5, 5], 0), unlabelled=blobs([20, 20], 1)[0])
    assert model.best_params_["unlabelled_share"] > 0
    assert model.score(*blobs([50, 50], 2)) > 0.9


@pytest.mark.parametrize("weights", [None, np.tile([0, 1, 2], 8)])
def test_folds_see_no_unlabelled_row_of_a_held_out_group(weights):
    (X, y), more = blobs([12, 12], 0), blobs([20, 20], 1)[0]
    groups, own = np.array(list("abcdef") * 4), np.array(list("abcdefgh") * 5)
    problem = problem_of(X, y, UnlabelledRows(more, own), groups, sample_weight=weights)
    trained = groups if weights is None else np.repeat(groups, weights)
    for fold, (_, held) in enumerate(problem.folds):
        wanted = more[~np.isin(own, trained[held])]
        assert 0 < len(wanted) < len(more)
        np.testing.assert_array_equal(problem.guesses(fold).matrix, wanted)


@pytest.mark.parametrize("kind", [str, float])
def test_a_group_is_the_same_as_a_number_and_as_text(kind):
    (X, y), more, own = blobs([12, 12], 0), blobs([20, 20], 1)[0], np.arange(40) % 8
    groups = np.arange(24) % 6
    problem = problem_of(X, y, UnlabelledRows(more, own.astype(kind)), groups)
    for fold in problem.folds:
        wanted = np.flatnonzero(~np.isin(own, groups[fold[1]]))
        np.testing.assert_array_equal(problem.unlabelled.open_to(fold, problem.plan), wanted)


def test_groups_that_were_found_in_a_column_hold_for_unlabelled_rows():
    rng = np.random.default_rng(0)
    batch = rng.permutation(np.repeat(np.arange(20), 12))
    X = pd.DataFrame(3 * rng.normal(size=(20, 3))[batch] + rng.normal(size=(240, 3)) / 10)
    X = X.add_prefix("x").assign(batch=[f"B{number}" for number in batch])
    problem = problem_of(X[:200], batch[:200] % 2, UnlabelledRows(X[200:]))
    assert "batch" in problem.plan.grouped_by
    for fold in problem.folds:
        wanted = np.flatnonzero(~np.isin(batch[200:], batch[fold[1]]))
        np.testing.assert_array_equal(problem.unlabelled.open_to(fold, problem.plan), wanted)


@pytest.mark.parametrize("written", [lambda days: days, lambda days: days.strftime("%d.%m.%Y")])
def test_folds_see_no_unlabelled_row_from_their_start_on(written):
    rng, days = np.random.default_rng(0), pd.date_range("2024-01-20", periods=70)
    (X, y), more = blobs([15, 15], 0), blobs([35, 35], 1)[0]
    times = days[5 + 2 * rng.permutation(30)]
    problem = problem_of(X, y, UnlabelledRows(more, times=written(days)), times=written(times))
    assert len(problem.folds) == 3
    for fold in problem.folds:
        wanted = np.flatnonzero(days < times[fold[1]].min())
        np.testing.assert_array_equal(problem.unlabelled.open_to(fold, problem.plan), wanted)


def test_a_runs_plan_places_them_by_its_own_numbers():
    (X, y), more = blobs([6, 6], 0), blobs([2, 2], 1)[0]
    plan = SplitPlan.given(12, groups=np.arange(12) // 2, times=np.arange(12))
    problem = problem_of(X, y, UnlabelledRows(more, [5, -1, 0, -1], [0, 9.5, 1, 10.5]), plan)
    assert problem.unlabelled.open_to((np.arange(10), np.r_[10, 11]), plan).tolist() == [1, 2]


def test_folds_see_no_copy_of_a_held_out_row():
    X, y = blobs([6, 6], 0)
    problem = problem_of(X, y, UnlabelledRows(X))
    for train, held in problem.folds:
        np.testing.assert_array_equal(
            problem.unlabelled.open_to((train, held), problem.plan), train
        )


def test_they_are_read_by_the_schema_of_the_labelled_rows(messy):
    import polars

    X, y = messy
    more = X[30:].copy()
    more.loc[40, "site"], more.loc[41, "gas"] = "east", np.nan
    shuffled = more[more.columns[::-1]].assign(extra=1)
    matrices = [
        problem_of(X[:30], y[:30], UnlabelledRows(form)).unlabelled.matrix
        for form in (more, shuffled, polars.from_pandas(shuffled), more.to_numpy())
    ]
    for matrix in matrices:
        np.testing.assert_array_equal(matrix, matrices[0])
    assert not matrices[0][10, -2:].any()
    assert problem_of(X[:30], y[:30], UnlabelledRows(more)).n_unlabelled > 110


def test_a_million_rows_are_sampled():
    more = UnlabelledRows(np.random.default_rng(0).normal(size=(1_000_000, 2)))
    problem = problem_of(MOONS[FEW], SIDES[FEW], more)
    assert len(problem.unlabelled.matrix) == 3_000
    assert "A sample of 3,000 stands for all 1,000,000 unlabelled rows." in more.notes(problem)


FRAME = pd.DataFrame(MOONS[FEW], columns=["a", "b"])
EIGHT = np.arange(8)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"unlabelled": FRAME[["a"]]}, "unlabelled rows do not match X.*missing: 'b'"),
        ({"unlabelled": np.ones((3, 5))}, "unlabelled rows.*Expected 2 columns, got 5"),
        ({"unlabelled": [[1, 2], [3]]}, "unlabelled rows do not match X"),
        ({"unlabelled": np.ones(3)}, "unlabelled rows.*rows by columns"),
        ({"unlabelled": FRAME.assign(b="word")}, "unlabelled rows.*'b' held numbers"),
        ({"unlabelled": FRAME.assign(b=np.inf)}, "unlabelled rows.*'b' holds infinite"),
        ({"unlabelled_groups": EIGHT}, "need the unlabelled rows"),
        ({"unlabelled": FRAME, "unlabelled_groups": EIGHT}, "groups of the labelled rows"),
        ({"unlabelled": FRAME, "unlabelled_times": EIGHT}, "times of the labelled rows"),
        ({"unlabelled": FRAME, "groups": EIGHT, "unlabelled_groups": [1]}, "each of the 8"),
        (
            {"unlabelled": FRAME, "times": EIGHT, "unlabelled_times": [None] * 8},
            "no value in row 1",
        ),
        (
            {
                "unlabelled": FRAME,
                "times": EIGHT,
                "unlabelled_times": pd.date_range("2024", periods=8),
            },
            "unlabelled_times must be written as times is",
        ),
    ],
)
def test_bad_input_is_refused_by_name(given, message):
    with pytest.raises(ValueError, match=message):
        SDAEClassifier(**QUICK).fit(FRAME, SIDES[FEW], **given)


def test_a_share_is_below_one():
    with pytest.raises(ValueError, match=r"unlabelled_share must be a number in \[0, 1\)"):
        SDAEClassifier(unlabelled_share=1).fit(FRAME, SIDES[FEW], unlabelled=FRAME)


def test_other_estimators_say_that_they_do_not_learn_from_them():
    with pytest.raises(ValueError, match="PSOSDAERegressor does not learn from unlabelled rows"):
        PSOSDAERegressor().fit(FRAME, EIGHT, unlabelled=FRAME)
    with pytest.raises(ValueError, match="TunedMLELMClassifier does not learn"):
        TunedMLELMClassifier().refit(FRAME, SIDES[FEW], unlabelled=FRAME)
