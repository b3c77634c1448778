"""Whatever the space and whatever comes back, proposals are valid and new."""

import math

import numpy as np
import optuna
import pytest
from hypothesis import given
from hypothesis import strategies as st
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from psosampler import PSOSampler
from psosampler._history import History
from psosampler._local_model import LocalModel, Tuning
from psosampler._space import Space

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
DISTRIBUTIONS = st.sampled_from(
    [
        FloatDistribution(-1, 1),
        FloatDistribution(-1e308, 1e308),
        FloatDistribution(1e9, 1e9 + 1),
        FloatDistribution(0, 1e-300),
        FloatDistribution(1e-300, 1e300, log=True),
        FloatDistribution(-0.5, 0.25, step=0.25),
        FloatDistribution(2, 2),
        IntDistribution(0, 1),
        IntDistribution(-(10**12), 10**12),
        IntDistribution(1, 9, log=True),
        IntDistribution(3, 33, step=5),
        CategoricalDistribution([None, "a", 2.5]),
        CategoricalDistribution(range(300)),
    ]
)
SPACES = st.dictionaries(st.sampled_from(["a", "b", "ü", "$x$", ""]), DISTRIBUTIONS, min_size=1)
ODD = [0.0, 1.0, -1.7e308, 1.7e308, 5e-324, math.inf, -math.inf, "fail", "prune", "never"]


@pytest.mark.parametrize("kind", ["guided", "classic", "two objectives", "constrained"])
@given(space=SPACES, seed=st.integers(0, 99), odd=st.lists(st.sampled_from(ODD), max_size=4))
def test_proposals_are_valid_and_new(kind, space, seed, odd):
    rng, m = np.random.default_rng(seed), 1 + (kind == "two objectives")
    sampler = PSOSampler.classic(4, seed=seed) if kind == "classic" else PSOSampler(seed=seed)
    study = optuna.create_study(directions=["minimize"] * m, sampler=sampler)
    for _ in range(18):
        trial = study.ask(space)
        outcome = odd[rng.integers(len(odd))] if odd and rng.random() < 0.6 else rng.normal()
        if outcome == "fail":
            study.tell(trial, state=TrialState.FAIL)
        elif outcome == "prune":
            if m == 1:
                trial.report(rng.choice([math.nan, 1.7e308, -3.0]), 0)
            study.tell(trial, state=TrialState.PRUNED)
        elif outcome != "never":
            if kind == "constrained":
                trial.set_constraint("c", rng.choice([outcome, -1.0, 0.0]))
            study.tell(trial, [outcome, -outcome][:m])
        for name, distribution in space.items():
            assert distribution._contains(distribution.to_internal_repr(trial.params[name]))
    if kind != "classic":
        size = math.prod(1 if d.single() else Space({"": d}).n_values[0] for d in space.values())
        assert len({tuple(trial.params.values()) for trial in study.trials}) == min(size, 18)


@given(SPACES, st.integers(0, 99))
def test_decoding_inverts_encoding(distributions, seed):
    space = Space(distributions)
    raw = space.decode(space.uniform(20, seed))
    np.testing.assert_allclose(space.decode(space.encode(raw)), raw, rtol=1e-9)


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5), st.booleans()), min_size=1))
def test_the_archive_is_optunas_pareto_front(outcomes):
    study, history = optuna.create_study(directions=["minimize", "maximize"]), History()
    for trial, (a, b, bad) in reversed([(study.ask(), outcome) for outcome in outcomes]):
        trial.set_constraint("c", float(bad))
        study.tell(trial, [a, b])
        history.update(study)
    front = history.trials(Space({"x": FloatDistribution(0, 1)})).front
    assert front.tolist() == [trial.number for trial in study.best_trials]


def fit(seed, tuning=None, steps=8):
    rng, categorical = np.random.default_rng(seed), np.array([False, True, False, False])
    x = rng.random((40, 4))
    x[:, 1] = rng.integers(3, size=40)
    y = np.sin(3 * x[:, :1]) + x[:, 2:3] * x[:, 3:] + (x[:, 1:2] == 1)
    options = {"centre": x[0], "categorical": categorical, "foreign": np.zeros(40, bool)}
    return x, LocalModel(x, y, n_objectives=1, tuning=tuning, size=40, steps=steps, **options)


@given(st.integers(0, 99))
def test_the_models_derivatives_match_finite_differences(seed):
    x, model = fit(seed)
    gradient, hessian = model.expansion(np.ones(1))
    steps = 1e-3 * np.eye(4)[[0, 2, 3]]

    def slopes(at):
        return (model.mean(at + steps) - model.mean(at - steps))[:, 0] / 2e-3

    np.testing.assert_allclose(slopes(x[0]), gradient, atol=1e-3)
    bends = [(slopes(x[0] + step) - slopes(x[0] - step)) / 2e-3 for step in steps]
    np.testing.assert_allclose(bends, hessian, atol=0.02 * np.abs(hessian).max())


@given(st.integers(0, 99))
def test_a_pending_point_removes_doubt_and_leaves_the_mean(seed):
    x, model = fit(seed, steps=1)
    new = x[:5] + [0.2, 0, -0.2, 0.1]
    mean, deviation = model.predict(new, new[:0])
    mean_after, deviation_after = model.predict(new, new[:1])
    np.testing.assert_allclose(mean_after[:5], mean)
    assert (deviation_after[:5] <= deviation + 1e-9).all()
    assert deviation_after[0] < 0.9 * deviation[0]
    assert Tuning.unpack(model.tuning, np.array([False, True, False, False])).pack() == model.tuning
