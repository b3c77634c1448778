import math

import numpy as np
import optuna
import pytest

from psosampler import optimize_batched


def states(study):
    return [trial.state.name for trial in study.trials]


def test_batches_and_callbacks():
    sizes, seen = [], []

    def objective(trials):
        sizes.append(len(trials))
        return np.array([[trial.number, -trial.number] for trial in trials])

    study = optuna.create_study(directions=["minimize"] * 2)
    optimize_batched(study, objective, 7, 3, callbacks=[lambda _, trial: seen.append(trial.values)])
    assert sizes == [3, 3, 1]
    assert seen == [[n, -n] for n in range(7)]


@pytest.mark.filterwarnings("ignore:The value nan")
def test_each_trial_has_its_own_outcome():
    study = optuna.create_study()
    optimize_batched(study, lambda _: [1.0, None, math.nan, optuna.TrialPruned()], 4, 4)
    assert states(study) == ["COMPLETE", "FAIL", "FAIL", "PRUNED"]


@pytest.mark.parametrize(
    ("objective", "error"),
    [(lambda _: 1 / 0, ZeroDivisionError), (lambda _: [1], ValueError), (lambda _: 1, ValueError)],
)
def test_an_error_leaves_no_trial_running(objective, error):
    study = optuna.create_study()
    with pytest.raises(error):
        optimize_batched(study, objective, 6, 2)
    assert states(study) == ["FAIL"] * 2


def test_catch_and_timeout():
    study = optuna.create_study()
    optimize_batched(study, lambda _: 1 / 0, 4, 2, catch=(ZeroDivisionError,))
    optimize_batched(study, lambda _: [1, 1], 4, 2, timeout=0)
    assert states(study) == ["FAIL"] * 4


def test_a_callback_can_stop_the_study():
    study = optuna.create_study()
    optimize_batched(study, lambda _: [1, 1], 20, 2, callbacks=[optuna.study.MaxTrialsCallback(3)])
    assert states(study) == ["COMPLETE"] * 4
