import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lit_models.tasks.decision import Decision, clearly_healthy, healthy_class, says_healthy


@given(st.integers(2, 6), st.integers(0, 10**6), st.sampled_from([0.2, 1.0, 20.0]), st.booleans())
def test_the_named_class_has_the_least_expected_cost(classes, seed, miss_cost, weighted):
    rng = np.random.default_rng(seed)
    proba, healthy = rng.dirichlet([0.4] * classes, 30), int(rng.integers(classes))
    weights = rng.uniform(0.1, 9, classes) if weighted else np.ones(classes)
    decision = Decision(tuple(weights) if weighted else None, healthy, miss_cost)

    def cost(true, named):
        if true == named:
            return 0
        if miss_cost == 1:
            return weights[true]
        return miss_cost if named == healthy else 1

    costs = np.array([[cost(true, named) for named in range(classes)] for true in range(classes)])
    np.testing.assert_array_equal(decision.choose(proba), (proba @ costs).argmin(axis=1))
    stated = decision.costs(classes)
    np.testing.assert_allclose(1 - np.eye(classes) if stated is None else stated, costs)


@pytest.mark.parametrize(
    ("classes", "counts", "healthy"),
    [
        (["crack", "Healthy", "wear"], [9, 1, 9], 1),
        (["IR_007", "Normal_1"], [5, 5], 1),
        (["No Failure", "Power Failure"], [5, 5], 0),
        (["NOK", "OK"], [5, 5], 1),
        (["低温过热", "正常"], [9, 1], 1),
        (["fault", "running"], [4, 6], 1),
        (["inner race fault", "no alarm"], [8, 2], 1),
        ([-1, 1], [19, 1], 0),
        ([0, 1], [6, 4], 0),
        ([False, True], [6, 4], 0),
        ([0.0, 1.0, 2.0], [8, 1, 1], 0),
        (["a", "b", "c"], [1, 27, 2], 1),
        (["abnormal", "not normal", "wear"], [4, 4, 4], None),
        (["normal", "ok", "wear"], [9, 1, 1], None),
        ([0, 1], [1, 9], None),
        ([0, 1, 2], [4, 3, 3], None),
        (["a", "b"], [6, 4], None),
        (["a", "b", "fault"], [1, 1, 9], None),
        (["bearing_fault", "gear_fault"], [8, 2], None),
        (["Fault 1", "Fault 2", "Other faults"], [1, 1, 1], None),
        (["Fault 1", "Fault 2", "Other faults"], [1, 1, 30], None),
        (["Fault 1", "Fault 2", "misalignment"], [1, 1, 1], None),
        (["ball", "inner_race"], [99, 1], None),
        (["broken", "chipped"], [1, 9], None),
        (["failure", "warning"], [1, 9], None),
        ([1, 2, 3], [8, 1, 1], None),
    ],
)
def test_the_healthy_class_is_found_only_where_it_is_clear(classes, counts, healthy):
    assert clearly_healthy(classes, counts) == healthy
    if healthy is None:
        with pytest.raises(ValueError, match="Which class is healthy") as error:
            healthy_class(classes, counts)
        assert all(repr(name) in str(error.value) for name in classes)
    else:
        assert healthy_class(classes, counts) == healthy


@pytest.mark.parametrize(
    ("classes", "named"),
    [([3, 7], "7"), ([3.0, 7.0], "7"), (["3", "7"], 7), ([False, True], "true"), (["A", "a"], "a")],
)
def test_a_class_may_be_named_as_a_command_line_gives_it(classes, named):
    assert healthy_class(np.array(classes), [9, 1], named) == 1


def test_a_misspelt_class_is_refused_with_the_largest_classes():
    with pytest.raises(ValueError, match=r"'nromal' is none of the classes: 499, 498.* 488 more"):
        healthy_class(np.arange(500), np.arange(500), "nromal")
    assert says_healthy("fault-free") and not says_healthy("unhealthy")


@pytest.mark.parametrize(
    "decision",
    [Decision(miss_cost=5), Decision((1, -1)), Decision((1,)), Decision(None, 0, float("nan"))],
)
def test_a_damaged_decision_is_refused(decision):
    with pytest.raises(ValueError, match=r"weight|miss cost"):
        decision.check(2)


@given(st.integers(2, 6), st.integers(0, 10**6))
def test_a_higher_miss_cost_never_calls_another_row_healthy(classes, seed):
    rng = np.random.default_rng(seed)
    proba, weights = rng.dirichlet([0.4] * classes, 200), tuple(rng.uniform(1, 3, classes))
    lower, higher = (
        Decision(weights, 0, cost).choose(proba) == 0 for cost in np.sort(rng.lognormal(0, 2, 2))
    )
    assert not (higher & ~lower).any()
