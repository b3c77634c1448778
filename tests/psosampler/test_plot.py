import io

import numpy as np
import optuna
import pytest

from psosampler import PSOSampler, plot_swarm


@pytest.fixture(scope="module")
def study():
    def objective(trial):
        x, rate = trial.suggest_float("x", 0, 10), trial.suggest_float("rate", 1e-4, 1, log=True)
        return (x - 3) ** 2 + rate + (trial.suggest_categorical(r"$\kind$", [r"$\a$", "b"]) == "b")

    study = optuna.create_study(sampler=PSOSampler(n_particles=8, seed=0))
    study.optimize(objective, 40)
    return study


def test_shows_the_tracks_the_best_and_the_spread(study):
    moves, spread, _ = plot_swarm(study).axes
    points = np.array([[t.params["x"], t.params["rate"]] for t in study.trials])
    np.testing.assert_allclose(moves.collections[0].get_segments()[2], points[2::8])
    np.testing.assert_allclose(moves.lines[0].get_xydata()[0], points[study.best_trial.number])
    assert moves.get_yscale() == "log"
    first = [points[:8, 0].std() / 10, np.log10(points[:8, 1]).std() / 4, 0.5]
    assert spread.lines[0].get_ydata()[0] == pytest.approx(np.mean(first), abs=0.05)


def test_one_categorical_whose_names_stay_text(study):
    figure = plot_swarm(study, [r"$\kind$"])
    figure.savefig(io.BytesIO())
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == [r"$\a$", "b"]


def test_refusals(study):
    with pytest.raises(ValueError, match="one or two of"):
        plot_swarm(study, ["y"])
    with pytest.raises(ValueError, match="no trials"):
        plot_swarm(optuna.create_study())


@pytest.mark.parametrize("params", [None, ["a", "b"], ["b", "a"], ["a", "added"], ["added"]])
def test_log_scales_that_never_share_a_trial(params):
    def objective(trial):
        return trial.suggest_float("ab"[trial.number % 2], 1e-4, 1, log=True)

    study = optuna.create_study(sampler=PSOSampler(seed=0))
    study.optimize(objective, 6)
    added = {"added": optuna.distributions.FloatDistribution(1e-4, 1, log=True)}
    study.add_trial(optuna.create_trial(params={"added": 0.1}, distributions=added, value=1))
    figure = plot_swarm(study, params)
    figure.savefig(io.BytesIO(), dpi=20)
    moves = figure.axes[0]
    low, high = moves.get_ylim()
    assert 1e-5 < low <= 1e-4 and 1 <= high < 10
    assert len(moves.texts) == (params is not None)  # By default there are dots to show.
    assert len(figure.axes) == (3 if params is None else 2)  # No colour bar without dots
    assert params is None or moves.get_legend() is None
