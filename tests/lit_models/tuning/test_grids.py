"""Searches whose positions the user has listed, in a sampler or in `space`."""

import pytest
from optuna.samplers import BruteForceSampler, GridSampler, PartialFixedSampler, RandomSampler
from sklearn.datasets import load_iris

from lit_models import PSOSDAEClassifier

X, Y = load_iris(return_X_y=True)
ONE_POSITION = {"scaling": "standard", "n1": 15, "n2": 15} | dict.fromkeys(
    ["lr", "noise", "finetune_noise", "dropout", "weight_decay", "mixup"], 0.02
)
pytestmark = [
    pytest.mark.usefixtures("short_training"),
    pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning"),
]


def search(**options):
    tiny = {"n_particles": 4, "cv": 2, "ensemble": 1, "n_jobs": 1}
    return PSOSDAEClassifier(**tiny | options, random_state=0).fit(X, Y)


@pytest.mark.parametrize("kind", ["grid", "brute force", "wrapped"])
def test_every_point_is_tried_once_whatever_the_default_budget(kind):
    rates = [0.005 + 0.001 * i for i in range(26)]
    samplers = {
        "grid": lambda: GridSampler({"lr": rates}),
        "brute force": BruteForceSampler,
        "wrapped": lambda: PartialFixedSampler({"noise": 0.02}, GridSampler({"lr": rates})),
    }
    trials = search(space=ONE_POSITION | {"lr": rates}, sampler=samplers[kind]()).study_.trials
    assert sorted(trial.params["lr"] for trial in trials) == rates


@pytest.mark.parametrize(
    "grid, space, message",
    [
        ({"n1": [15, 31]}, {}, r"n1 = \[15, 31\], which space rules out"),
        ({"n1": [15, 31]}, {"n1": [15, 47]}, "n1 = .* rules out"),
        ({"mixup": [0.1]}, {"mixup": None}, "mixup = .* rules out"),
        ({"rate": [0.1]}, {}, "no parameter 'rate'"),
    ],
)
def test_a_grid_that_cannot_be_honoured_is_refused(grid, space, message):
    with pytest.raises(ValueError, match=message):
        search(space=ONE_POSITION | space, sampler=GridSampler(grid))


def test_a_timeout_is_not_spent_on_repeats_of_a_few_positions():
    space = ONE_POSITION | {"n1": {15, 31}, "n2": (7, 8), "training_length": 1}
    trials = search(space=space, timeout=1e6).study_.trials
    tried = {(trial.params["n1"], trial.params["n2"]) for trial in trials}
    assert tried == {(15, 7), (15, 8), (31, 7), (31, 8)}


@pytest.mark.parametrize("recipe", ["default", "reference"])
@pytest.mark.parametrize(
    "name, values",
    [
        ("training_length", [0.4, 1.0]),
        ("training_length", [0.5, 2]),
        ("n3", [4, 8]),
        ("scaling", ["minmax", "standard"]),
    ],
)
def test_a_grid_may_name_what_a_space_could(tmp_path, recipe, name, values):
    space = {key: value for key, value in ONE_POSITION.items() if key != name} | {"sparsity": 0.0}
    settings = {"space": space, "recipe": recipe, "storage": tmp_path / "study.db"}
    for n_trials in (1, 2):
        model = search(sampler=GridSampler({name: values}), n_trials=n_trials, **settings)
    assert sorted(trial.params[name] for trial in model.study_.trials) == values
    assert model.n_fits_ == 2 * model.cv


def test_a_grid_may_be_wrapped():
    space = ONE_POSITION | {"lr": [0.01, 0.02], "noise": (0.05, 0.3)}
    sampler = PartialFixedSampler({"noise": 0.1}, GridSampler({"lr": [0.01, 0.02]}))
    trials = search(space=space, sampler=sampler).study_.trials
    assert {(t.params["lr"], t.params["noise"]) for t in trials} == {(0.01, 0.1), (0.02, 0.1)}


def test_a_fixed_length_need_not_be_one_of_the_usual():
    sampler = PartialFixedSampler({"training_length": 2}, RandomSampler(0))
    assert search(sampler=sampler, n_trials=1).best_params_["training_length"] == 2


def test_a_stored_study_goes_on_without_a_parameter_that_it_lacks(tmp_path, monkeypatch):
    grid = GridSampler({"lr": [0.01, 0.02], "n3": [4]})
    space = ONE_POSITION | {"lr": [0.01, 0.02]}
    settings = {"space": space, "sampler": grid, "storage": tmp_path / "study.db"}
    with monkeypatch.context() as patch:  # release 0.2.0 ignored a grid's other parameters
        patch.setattr("lit_models.estimators.search.dictated_values", lambda sampler: {})
        search(n_trials=1, **settings)
    trials = search(n_trials=2, **settings).study_.trials
    assert [("n3" in trial.params) for trial in trials] == [False, False]
