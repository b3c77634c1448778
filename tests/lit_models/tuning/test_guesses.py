"""The guessed classes of unlabelled rows, the folds that may see them, and the table they join."""

import numpy as np
import pytest
from sklearn.datasets import make_moons
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel

from lit_models.data.plan import SplitPlan
from lit_models.sdae.tables import training_table
from lit_models.tasks import Classes
from lit_models.tuning import guesses
from lit_models.tuning.problem import Problem
from lit_models.tuning.unlabelled import Shared, Unlabelled


def guess(labelled, y, unlabelled):
    return guesses.guess_classes(labelled, y, np.ones(len(y)), unlabelled, labelled.shape[1])


def problem_of(x, y, more, folds=(), weights=None):
    numbers = Shared(np.arange(len(x)), len(x) + np.arange(len(more)))
    task, plan = Classes(np.unique(y)), SplitPlan.given(len(y))
    unlabelled = Unlabelled(more, numbers)
    return Problem(x, y, task, x.shape[1], plan, list(folds), 0, None, weights, unlabelled)


def blobs(counts, seed, apart=4.0):
    y = np.repeat(np.arange(len(counts)), counts)
    return np.random.default_rng(seed).normal(size=(len(y), 4)) + apart * np.eye(4)[y], y


def test_a_process_has_the_mean_of_scikit_learns():
    x, y = blobs([4, 3, 5], 0)
    more, truth, noise = blobs([9, 9, 9], 1)[0], np.eye(3)[y], np.full(len(y), 0.3)
    means, _ = guesses._process(RBF(2.0)(np.vstack([x, more]), x), truth, noise)
    reference = GaussianProcessRegressor(RBF(2.0) + ConstantKernel(1.0), alpha=0.3, optimizer=None)
    shares = truth.mean(axis=0)
    np.testing.assert_allclose(means, reference.fit(x, truth - shares).predict(more) + shares)


def test_the_evidence_favours_the_kernel_that_knows_the_classes():
    x, y = blobs([5, 5], 0)
    evidence = [
        guesses._process(RBF(3.0)(columns), np.eye(2)[y], np.full(10, 0.3))[1]
        for columns in (x[:, :2], x[:, 2:])
    ]
    assert evidence[0] > evidence[1] + 2


def test_guesses_follow_the_shape_of_the_unlabelled_rows():
    x, y = make_moons(400, noise=0.05, random_state=3)
    labelled = np.concatenate([np.flatnonzero(y == c)[:4] for c in (0, 1)])
    nearest = np.linalg.norm(x[:, None] - x[labelled], axis=2).argmin(axis=1)
    assert np.mean(y[labelled][nearest] == y) < 0.93
    assert np.mean(guess(x[labelled], y[labelled], x).argmax(axis=1) == y) > 0.97


def test_equal_numbers_of_labels_do_not_make_the_classes_equal():
    more, truth = blobs([380, 10, 10], 1, apart=3.0)
    named = guess(*blobs([5, 5, 5], 0, apart=3.0), more).argmax(axis=1)
    assert np.mean(named[truth == 0] == 0) > 0.95
    assert np.mean(named[truth > 0] == truth[truth > 0]) > 0.6


def test_guessed_shares_never_rule_a_class_out():
    offsets = guesses._offsets(np.array([0.998, 0.001, 0.001]), np.full(3, 1 / 3))
    assert 0 < offsets[0] - offsets[1] < np.log(3)


def test_a_rare_class_that_spreads_widely_keeps_its_unlabelled_rows():
    rng = np.random.default_rng(0)
    x, more = (
        np.r_[rng.normal(size=(healthy, 5)), 6 + 5 * rng.normal(size=(faults, 5))]
        for healthy, faults in ((95, 5), (950, 50))
    )
    assert guesses.is_familiar(x, np.arange(100) >= 95, more, 5)[950:].mean() > 0.9


def test_clusters_that_are_not_the_classes_mislead_less_for_the_plain_models(monkeypatch):
    rng = np.random.default_rng(0)
    y = np.arange(300) % 2
    clusters = 4 * rng.normal(size=(30, 6))[rng.integers(30, size=300)]
    x = np.c_[clusters + rng.normal(size=(300, 6)), 3 * y + rng.normal(size=300)]

    def accuracy():
        draws = np.arange(60).reshape(6, 10)
        return np.mean([guess(x[rows], y[rows], x).argmax(axis=1) == y for rows in draws])

    hedged = accuracy()
    monkeypatch.setattr(guesses, "_LEAST_DOUBT", 1.0)
    assert hedged > accuracy()


@pytest.mark.parametrize("seed", range(12))
def test_any_small_table_gives_probabilities(seed):
    """With copies, constant columns, gaps, huge units and a single unlabelled row."""
    rng = np.random.default_rng(seed)
    labelled, unlabelled, columns = rng.integers(2, 9), rng.choice([1, 3, 40]), rng.integers(1, 6)
    x = rng.integers(rng.integers(1, 4), size=(labelled + unlabelled, columns)) * 10.0 ** (seed - 3)
    x[rng.random(x.shape) < 0.1] = np.nan
    y = np.arange(labelled) % rng.integers(2, labelled + 1)
    matrix, probabilities = problem_of(x[:labelled], y, x[labelled:]).guesses(None)
    assert probabilities.shape == (len(matrix), y.max() + 1)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


def test_many_labels_are_sampled_with_every_class():
    y = np.repeat([0, 1, 2], [9_000, 999, 1])
    assert np.bincount(y[guesses.anchors(y, 0)]).tolist() == [225, 25, 1]


def test_a_fold_guesses_from_its_own_labels_alone():
    x, y = blobs([4, 4, 4], 0)
    more, fold = blobs([20, 20, 20], 1)[0], (np.r_[0:3, 8:11], np.r_[3:8, 11])
    other_x, other_y = x.copy(), y.copy()
    other_x[fold[1]], other_y[fold[1]] = 50 * x[fold[1]], 1
    one, other = (problem_of(*rows, more, [fold]) for rows in ((x, y), (other_x, other_y)))
    np.testing.assert_array_equal(one.guesses(0).probabilities, other.guesses(0).probabilities)
    np.testing.assert_array_equal(one.scaled(0, "standard").x, other.scaled(0, "standard").x)
    assert not one.guesses(0).probabilities[:, 1].any()  # the fold has no row of that class


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("forward", [False, True])
def test_the_rows_open_to_a_fold_are_those_that_the_plan_allows(seed, forward):
    rng = np.random.default_rng(seed)
    copies, groups = (Shared(rng.integers(n, size=12), rng.integers(n, size=60)) for n in (40, 15))
    position, reach = rng.integers(-5, 130, size=60) / 2, seed % 3
    plan = SplitPlan(np.arange(12), position=5 * np.arange(12), reach=reach, forward=forward)
    train, held = np.split(np.arange(12) if forward else rng.permutation(12), [9])

    def is_open(row):
        for shared in (copies, groups):
            own = shared.unlabelled[row]
            if own in shared.labelled[held] and own not in shared.labelled[train]:
                return False
        ahead = plan.position[held] - position[row]
        return ((ahead if forward else abs(ahead)) > reach).all()

    unlabelled = Unlabelled(np.zeros((60, 1)), copies, groups, position)
    assert unlabelled.open_to((train, held), plan).tolist() == list(filter(is_open, range(60)))


def test_a_table_holds_each_row_with_its_guessed_classes_at_the_share_asked_for():
    (x, y), more = blobs([5, 5], 0, apart=1.0), blobs([50, 50], 1, apart=1.0)[0]
    problem = problem_of(x, y, more, weights=np.linspace(0.5, 1, 10))
    scaled, probabilities = problem.scaled(None, "standard"), problem.guesses(None).probabilities
    table = training_table(problem, None, "standard", 0.8, seed=0)
    origin = (table.x[:, None] == np.vstack([scaled.x, scaled.unlabelled])).all(axis=2).argmax(1)
    labelled = origin < 10
    assert table.weights[~labelled].sum() / table.weights.sum() == pytest.approx(0.8, abs=0.01)
    np.testing.assert_array_equal(table.y[labelled], y[origin[labelled]])
    np.testing.assert_array_equal(table.weights[labelled], problem.weights[origin[labelled]])
    drawn = np.bincount(origin, table.y)[10:] / np.bincount(origin)[10:]
    np.testing.assert_allclose(drawn, probabilities[:, 1], atol=0.2)
    assert training_table(problem, None, "standard", 0, seed=0).x is scaled.x


def test_an_unlabelled_row_never_counts_for_more_than_a_labelled_one():
    problem = problem_of(*blobs([20, 20], 0), blobs([1, 1], 1)[0])
    table = training_table(problem, None, "standard", 0.9, seed=0)
    assert len(set(np.unique(table.x, axis=0, return_counts=True)[1])) == 1
    assert problem.usual_share == pytest.approx(2 / 42)
