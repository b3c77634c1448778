"""Which trials the models learn from, and as what."""

import optuna
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution
from optuna.trial import TrialState

from psosampler._global_move import GlobalGuide
from psosampler._history import History
from psosampler._memory import remember
from psosampler._space import Space

PRUNED = None
MET, BROKEN, UNCHECKED = -1.0, 1.0, None


def recalled(study):
    history = History()
    history.update(study)
    space = Space(history.distributions)
    return space, remember(space, history.trials(space), 0)


def study_of(outcomes):
    """One trial for each (value, constraint)."""
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    for value, constraint in outcomes:
        trial = study.ask({"x": FloatDistribution(0, 1)})
        if constraint is not UNCHECKED:
            trial.set_constraint("limit", constraint)
        if value is PRUNED:
            trial.report(0.5, 0)
            study.tell(trial, state=TrialState.PRUNED)
        else:
            study.tell(trial, value)
    return study


@pytest.mark.parametrize(
    ("usual", "others", "n_failures"),
    [
        (BROKEN, [(10, MET), (10, MET)], 0),
        (BROKEN, [(1e9, MET), (10, BROKEN)], 0),
        (BROKEN, [(10, BROKEN), (10, BROKEN)], 0),
        (BROKEN, [(1e9, UNCHECKED)], 1),
        (MET, [(1e9, MET)], 1),
        (MET, [(1e9, BROKEN)], 1),
        (UNCHECKED, [(10, UNCHECKED), (PRUNED, UNCHECKED)], 0),
        (UNCHECKED, [(1e9, UNCHECKED), (PRUNED, UNCHECKED)], 2),
    ],
)
def test_the_price_of_a_constraint_is_no_penalty(usual, others, n_failures):
    _, memory = recalled(study_of([(1, usual), (2, usual), (3, usual), *others]))
    assert len(memory.failed) == n_failures
    assert memory.numbers.tolist() == list(range(3 + len(others) - n_failures))


def test_a_trial_pruned_before_its_constraints_ranks_behind_the_nearly_feasible():
    outcomes = [(1, 3.0), (2, 2.0), (3, 0.1), (PRUNED, UNCHECKED)]
    model = GlobalGuide(*recalled(study_of(outcomes)))._model
    assert model._y.argmin() == 2


@pytest.mark.parametrize(("kind", "n_modelled"), [("new", 35), ("old", 30)])
def test_a_neglected_branch_stays_in_the_global_model_and_a_removed_one_does_not(kind, n_modelled):
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    kinds = CategoricalDistribution(["old", "new"])
    for chosen, name in [("old", "a")] * 5 + [(kind, "b")] * 30:
        study.enqueue_trial({"kind": chosen})
        trial = study.ask({"kind": kinds, name: FloatDistribution(0, 1)})
        study.tell(trial, trial.params[name])
    assert len(GlobalGuide(*recalled(study))._x) == n_modelled
