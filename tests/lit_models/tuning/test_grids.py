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
        ({"rate": [0.1]}, {}, "sampler names 'rate'"),
    ],
)
def test_a_grid_that_cannot_be_honoured_is_refused(grid, space, message):
    with pytest.raises(ValueError, match=message):
        search(space=ONE_POSITION | space, sampler=GridSampler(grid))


@pytest.mark.parametrize("kind", ["guided", "classic", "fixed"])
def test_a_timeout_is_not_spent_on_repeats_of_a_few_positions(kind):
    sampler = PartialFixedSampler({"n2": 7}, RandomSampler(0)) if kind == "fixed" else kind
    space = ONE_POSITION | {"n1": {15, 31}, "n2": (7, 8), "training_length": 1}
    trials = search(space=space, sampler=sampler, timeout=1e6).study_.trials
    assert {trial.params["n1"] for trial in trials} == {15, 31}
    assert len(trials) < 200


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


def test_brute_force_may_be_wrapped():
    space = ONE_POSITION | {"n1": [4, 8, 12, 16, 20], "mixup": [0.0, 0.1, 0.2]}
    sampler = PartialFixedSampler({"mixup": 0.1}, BruteForceSampler(seed=0))
    trials = search(space=space, sampler=sampler).study_.trials
    tried = sorted((trial.params["n1"], trial.params["mixup"]) for trial in trials)
    assert tried == [(n1, 0.1) for n1 in space["n1"]]


@pytest.mark.parametrize("options", [{}, {"coarse_trials": 2}, {"timeout": 1e-6}], ids=str)
def test_every_delivered_network_has_the_fixed_values(options):
    fixed = {"n1": 20, "dropout": 0.2, "weight_decay": 0.5}
    sampler = PartialFixedSampler(fixed, RandomSampler(0))
    model = search(sampler=sampler, n_trials=3, ensemble=2, **options)
    for params in (model.best_params_, *model.ensemble_params_):
        assert {name: params[name] for name in fixed} == fixed


def test_a_coarse_search_does_not_narrow_a_grid():
    space = {name: value for name, value in ONE_POSITION.items() if name != "n1"}
    model = search(space=space, sampler=GridSampler({"n1": [63, 111]}), coarse_trials=1)
    assert sorted(trial.params["n1"] for trial in model.study_.trials) == [63, 111]


def test_a_stored_study_goes_on_with_a_longer_grid_but_not_with_another_parameter(tmp_path):
    stored = {"space": ONE_POSITION | {"lr": (0.001, 0.1)}, "storage": tmp_path / "study.db"}
    rates = [0.01, 0.02, 0.03, 0.04, 0.005, 0.015]
    search(sampler=GridSampler({"lr": rates[:4]}), **stored)
    trials = search(sampler=GridSampler({"lr": rates}), **stored).study_.trials
    assert {trial.params["lr"] for trial in trials} == set(rates)
    assert len(search(sampler=GridSampler({"lr": rates}), **stored).study_.trials) == len(trials)
    with pytest.raises(ValueError, match="cannot be continued"):
        search(sampler=GridSampler({"lr": rates, "n3": [4]}), **stored)


def test_a_study_that_ended_on_repeats_goes_on_with_another_fixed_value(tmp_path):
    space = ONE_POSITION | {"n2": (7, 8), "training_length": 1}
    for n2 in (7, 8):
        sampler = PartialFixedSampler({"n2": n2}, RandomSampler(0))
        model = search(space=space, sampler=sampler, timeout=1e6, storage=tmp_path / "study.db")
        assert model.study_.trials[-1].params["n2"] == n2


@pytest.mark.parametrize("is_of_0_2_0", [False, True])
def test_a_wrapped_brute_force_resumes(is_of_0_2_0, tmp_path, monkeypatch):
    space = ONE_POSITION | {"n1": [4, 8, 12], "mixup": [0.0, 0.1], "training_length": 1}
    sampler = PartialFixedSampler({"mixup": 0.1}, BruteForceSampler(seed=0))
    stored = {"space": space, "sampler": sampler, "storage": tmp_path / "study.db"}
    with monkeypatch.context() as patch:
        if is_of_0_2_0:  # which stored both choices
            patch.setattr("lit_models.tuning.grids.dictated_values", lambda sampler: {})
        first = search(n_trials=1, **stored).study_.trials
    trials = search(n_trials=3, **stored).study_.trials
    assert trials[0].value == first[0].value
    assert {trial.params["mixup"] for trial in trials} == {0.1}
