"""A trial's handicap steers the swarm as that much of its value would."""

import optuna
import pytest

from psosampler import PSOSampler


@pytest.mark.parametrize(("direction", "sign"), [("minimize", 1), ("maximize", -1)])
def test_a_handicap_steers_like_a_worse_value_and_changes_none(direction, sign):
    def searched(handicapped):
        def objective(trial):
            x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
            if handicapped:
                trial.set_user_attr("pso_handicap", y)
                return sign * x
            return sign * (x + y)

        study = optuna.create_study(direction=direction, sampler=PSOSampler(seed=0))
        study.optimize(objective, n_trials=12)
        return study.trials

    steered, plain = searched(True), searched(False)
    assert [trial.params for trial in steered] == [trial.params for trial in plain]
    assert all(trial.value == sign * trial.params["x"] for trial in steered)
