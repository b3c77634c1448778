"""The guided swarm on objectives whose optimum is known."""

import itertools
import math

import numpy as np
import optuna
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState, create_trial
from scipy.spatial.distance import pdist

from psosampler import PSOSampler, optimize_batched
from psosampler._global_move import GlobalGuide
from psosampler._storage import read_state

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
SPACE = {f"x{i}": FloatDistribution(-5, 5) for i in range(4)}
OPTIMUM = np.array([1.5, -2.0, 3.0, 0.5])


def point(trial):
    return np.array([trial.suggest_float(name, -5, 5) for name in SPACE])


def sphere(trial):
    return float(np.square(point(trial) - OPTIMUM).sum())


def search(objective, n_trials, batch=1, seed=0, **options):
    study = optuna.create_study(sampler=PSOSampler(seed=seed), **options)
    if batch == 1:
        study.optimize(objective, n_trials)
    else:
        optimize_batched(study, lambda trials: map(objective, trials), n_trials, batch)
    return study


def distinct(study):
    return len({tuple(sorted(trial.params.items())) for trial in study.trials})


@pytest.mark.parametrize("seed", [0, 3])
def test_a_batch_after_a_warm_start_holds_no_near_copies(seed):
    def objective(trial):
        x = np.array([trial.suggest_float(f"x{i}", 0, 1) for i in range(6)])
        choice = trial.suggest_categorical("c", range(4))
        return (x - 0.3) ** 2 @ [3, 1, 0.3, 0.1, 0, 0] + 0.2 * (choice != 0)

    study = optuna.create_study(sampler=PSOSampler(n_particles=8, seed=seed))
    for i, start in enumerate(np.random.default_rng(seed).random((8, 6))):
        study.enqueue_trial({f"x{j}": x for j, x in enumerate(start)} | {"c": i % 4})
    optimize_batched(study, lambda trials: map(objective, trials), 24, 8)
    assert pdist([list(trial.params.values()) for trial in study.trials]).min() > 1e-3


@pytest.mark.parametrize(("n_trials", "batch"), [(100, 1), (200, 20)])
def test_solves_a_rotated_and_badly_scaled_bowl(n_trials, batch):
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(4, 4)))[0]

    def bowl(trial):
        return np.square(rotation @ (point(trial) - OPTIMUM)) @ [1, 1e1, 1e3, 1e5]

    assert search(bowl, n_trials, batch).best_value < 1e-2


def test_maximising_mirrors_minimising():
    up = search(lambda trial: -sphere(trial), 25, direction="maximize")
    assert [t.params for t in up.trials] == [t.params for t in search(sphere, 25).trials]


def flown(study):
    return np.array([list(trial.params.values()) for trial in study.trials])


@pytest.mark.parametrize("n_objectives", [1, 2])
def test_the_scale_of_the_values_does_not_matter(n_objectives):
    def scaled(scale):  # Powers of two leave the rounding as it is.
        def objective(trial):
            return [scale * (1 + sphere(trial)), (9 + trial.params["x0"]) / scale][:n_objectives]

        return flown(search(objective, 35, directions=["minimize"] * n_objectives))

    plain = scaled(1.0)
    np.testing.assert_array_equal(scaled(2.0**1000), plain)
    np.testing.assert_array_equal(scaled(2.0**-1000), plain)


def test_the_offset_of_the_values_does_not_matter():
    def shifted(offset):  # Whole numbers, so that adding is exact
        return flown(search(lambda trial: offset + round(1e4 * sphere(trial)), 35))

    np.testing.assert_array_equal(shifted(-1e12), shifted(0))


def test_a_large_penalty_is_searched_like_a_failure():
    def regret(penalty):
        def objective(trial):
            value = sphere(trial)
            return penalty(trial.params["x0"]) if trial.params["x0"] > 0 else value

        return search(objective, 80).best_value - 1.5**2

    failing = regret(lambda x: math.inf)
    assert failing < 0.1
    for penalty in (lambda x: 1e9, lambda x: 1e3, lambda x: 1e300 * (1 + x)):
        assert regret(penalty) < 10 * failing


def test_a_huge_penalty_beside_tiny_objectives():
    def objective(trial):
        x = point(trial)
        if x[0] > 2:
            return 1e300, 1e300
        return 1e-12 * np.square(x - 1).sum(), 1e-12 * np.square(x + 1).sum()

    study = search(objective, 60, directions=["minimize"] * 2)
    # On the front, the distances to the two centres add up to the 4 between those.
    detours = [np.sqrt(np.array(t.values) / 1e-12).sum() - 4 for t in study.best_trials]
    assert sum(detour < 0.1 for detour in detours) > 15


def test_few_trials_find_the_parameters_that_matter():
    """As in tuning: a cliff, a plateau, an optimum on a bound, and five idle parameters."""

    def objective(trial):
        rate, size, *_ = (trial.suggest_float(f"x{i}", 0, 1) for i in range(7))
        return 50 * rate if rate > 0.85 else 2 - size - math.exp(-(((rate - 0.7) / 0.15) ** 2))

    assert np.median([search(objective, 25, seed=seed).best_value for seed in range(5)]) < 0.03


def test_every_kind_of_parameter_is_optimised():
    def objective(trial):
        return (
            math.log10(trial.suggest_float("rate", 1e-9, 1, log=True) / 1e-7) ** 2
            + (trial.suggest_float("share", 0, 1, step=0.05) - 0.35) ** 2 * 30
            + math.log(trial.suggest_int("width", 1, 1024, log=True) / 6) ** 2
            + (trial.suggest_int("depth", 0, 90, step=3) - 63) ** 2 / 200
            + 2 * (trial.suggest_categorical("kind", ["a", None, 3, 4.5, True, "f"]) is not None)
        )

    best = search(objective, 100).best_params
    assert best.pop("rate") == pytest.approx(1e-7, rel=0.05)
    assert best == {"share": pytest.approx(0.35), "width": 6, "depth": 63, "kind": None}


def test_optima_on_and_near_bounds():
    def objective(trial):
        x = point(trial)
        return x[0] - x[1] + (x[2] - 4.99) ** 2 + (x[3] + 4.9) ** 2

    best = search(objective, 60).best_params
    assert (best["x0"], best["x1"]) == (-5, 5)
    assert [best["x2"], best["x3"]] == pytest.approx([4.99, -4.9], abs=3e-3)


def test_noise_is_averaged_out():
    rng = np.random.default_rng(0)
    study = search(lambda trial: sphere(trial) + rng.normal(0, 3), 140, batch=10)
    late = np.median([list(trial.params.values()) for trial in study.trials[-40:]], axis=0)
    assert np.square(late - OPTIMUM).sum() < 0.5  # A sixth of the noise


def test_each_branch_is_optimised():
    def objective(trial):
        branch = trial.suggest_categorical("branch", ["wide", "narrow", "poor"])
        x, y = (trial.suggest_float(f"{branch}_{name}", -5, 5) for name in "xy")
        slope, floor = {"wide": (0.1, 1), "narrow": (30, 0), "poor": (1, 2)}[branch]
        trial.set_user_attr("regret", slope * ((x - 2) ** 2 + (y + 3) ** 2))
        return floor + trial.user_attrs["regret"]

    study = search(objective, 150)
    assert study.best_value < 1e-3
    for branch in ("wide", "poor"):
        trials = [trial for trial in study.trials if trial.params["branch"] == branch]
        assert min(trial.user_attrs["regret"] for trial in trials) < 0.05


@pytest.mark.parametrize("conditional", [True, False])
def test_global_moves_end_early_only_in_a_conditional_space(conditional):
    def objective(trial):
        kind = trial.suggest_categorical("kind", ["a", "b"])
        if conditional:
            return sphere(trial) + trial.suggest_float(kind, 0, 1)
        added = trial.suggest_float("added", 0, 1) if trial.number >= 30 else 1
        return sphere(trial) + added

    made_global = ["global" in read_state(trial) for trial in search(objective, 80, batch=4).trials]
    assert any(made_global[:40])
    assert any(made_global[40:]) != conditional


def test_a_count_that_decides_the_parameters():
    def objective(trial):
        n = trial.suggest_int("layers", 1, 4)
        widths = [trial.suggest_float(f"width{i}", 0, 1) for i in range(n)]
        return 0.1 * abs(n - 3) + sum((w - 0.2 * (i + 1)) ** 2 for i, w in enumerate(widths))

    assert search(objective, 100).best_value < 1e-3


def test_follows_a_space_that_changes():
    study = search(lambda t: t.suggest_float("x", 0, 1) + t.suggest_float("gone", 0, 1) - 9, 30)

    def later(trial):
        return (trial.suggest_float("x", 2, 9) - 7) ** 2 + (trial.suggest_float("y", 0, 9) - 2) ** 2

    study.optimize(later, 80)
    assert min(trial.value for trial in study.trials[30:]) < 1e-3


def test_a_range_that_depends_on_another_parameter():
    def objective(trial):
        high = trial.suggest_float("high", 0, 10)
        return (high - 6) ** 2 + (trial.suggest_float("x", 0, high) - 4) ** 2

    assert search(objective, 60).best_value < 1e-2


def test_a_long_chain_of_ranges_needs_few_models(monkeypatch):
    fitted = []

    def counted(*arguments):
        fitted.append(GlobalGuide(*arguments))
        return fitted[-1]

    def objective(trial):
        chain = [0.0]
        for i in range(30):
            chain.append(trial.suggest_float(f"x{i}", chain[-1], chain[-1] + 1))
        steps = np.diff(chain)
        assert np.abs(steps - 0.5).max() < 0.5 + 1e-9
        return np.square(steps - 0.3).sum()

    monkeypatch.setattr("psosampler._guided.GlobalGuide", counted)
    study = search(objective, 15)
    assert 10 < len(fitted) < 60  # Ten global moves, which would otherwise take over a hundred
    assert distinct(study) == 15


def prune():
    raise optuna.TrialPruned


@pytest.mark.parametrize("bad", [lambda: math.nan, lambda: math.inf, lambda: -math.inf, prune])
def test_leaves_a_region_that_fails(bad):
    def objective(trial):
        value = sphere(trial)
        return bad() if trial.params["x0"] > 0 else value  # It hides the sphere's centre.

    trials = search(objective, 100).trials
    assert min(t.value for t in trials if t.params["x0"] <= 0) < 1.5**2 + 1
    assert sum(trial.params["x0"] > 0 for trial in trials[40:]) < 30


def test_random_failures_do_little_harm():
    rng = np.random.default_rng(0)
    study = search(lambda t: sphere(t) + (math.nan if rng.random() < 0.2 else 0), 70)
    assert study.best_value < 1e-4


def test_a_pruned_value_steers_but_never_leads():
    def objective(trial):
        value = sphere(trial)
        if trial.params["x0"] < -1:
            trial.report(-1e3, 0)
            raise optuna.TrialPruned
        for step in range(3):
            trial.report(value + 10 - 5 * step, step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return value

    # The study's name decides which trial is in which bracket.
    study = search(
        objective, 80, pruner=optuna.pruners.HyperbandPruner(1, 3), study_name="brackets"
    )
    assert study.get_trials(states=[TrialState.PRUNED])
    assert study.best_value < 0.05


@pytest.mark.parametrize("source", ["enqueued", "added", "another sampler"])
def test_warm_start(source):
    def well(x):  # Too narrow to find by chance
        return -math.exp(-np.square(x - OPTIMUM).sum() / 0.1)

    hints = OPTIMUM + np.random.default_rng(0).normal(0, 0.2, (5, 4))

    def best(seed):
        study = optuna.create_study(sampler=PSOSampler(seed=seed))
        for hint in hints:
            params = dict(zip(SPACE, hint.tolist(), strict=True))
            if source == "enqueued":
                study.enqueue_trial(params)
            elif source == "added":
                study.add_trial(create_trial(params=params, distributions=SPACE, value=well(hint)))
            else:
                study.sampler = optuna.samplers.RandomSampler(seed=seed)
                study.enqueue_trial(params)
                study.optimize(lambda trial: well(point(trial)), 3)
                study.sampler = PSOSampler(seed=seed)
        study.optimize(lambda trial: well(point(trial)), 70)
        return study.best_value

    # About one seed in three takes the well for noise for a while.
    assert np.median([best(seed) for seed in range(5)]) < -0.98


def test_a_partly_enqueued_trial_gets_the_best_of_the_rest():
    study = search(sphere, 40)
    study.enqueue_trial({"x0": -4.0})
    study.optimize(sphere, 1)
    assert study.trials[-1].params["x0"] == -4
    assert study.trials[-1].value < 5.5**2 + 5


@pytest.mark.parametrize("batch", [1, 7, 60])
def test_a_small_space_is_exhausted_before_any_repeat(batch):
    def objective(trial):
        a, b = trial.suggest_int("a", 1, 5, log=True), trial.suggest_float("b", 0, 0.3, step=0.1)
        return a * b + trial.suggest_categorical("c", [2, 0, 1])

    study = search(objective, 60, batch)
    assert distinct(study) == 60
    study.optimize(objective, 3)
    assert study.trials[-1].state == TrialState.COMPLETE


@pytest.mark.parametrize("batch", [1, 4])
def test_a_small_conditional_space_is_exhausted_before_any_repeat(batch):
    def objective(trial):
        branch = trial.suggest_categorical("branch", "abc")
        return trial.suggest_int(branch, 0, 7)

    assert distinct(search(objective, 24, batch)) == 24


def test_avoids_enqueued_and_running_points():
    space = {"a": IntDistribution(0, 3), "b": CategoricalDistribution("xyz")}
    study = optuna.create_study(sampler=PSOSampler(seed=0))
    *taken, left = (dict(zip(space, p, strict=True)) for p in itertools.product(range(4), "xyz"))
    for params in taken:
        study.enqueue_trial(params)
    study.tell(study.ask(space), 1.0)
    for _ in taken[1:]:
        study.ask()
    assert study.ask(space).params == left


def test_a_corner_is_tried_once():
    assert distinct(search(lambda trial: point(trial).sum(), 60, batch=10)) == 60


def test_restarts_after_collapsing():
    def two_wells(trial):
        x = trial.suggest_float("x", 0, 1)
        return min((x - 0.4) ** 2, 3000 * (x - 0.95) ** 2 - 1)

    study = optuna.create_study(sampler=PSOSampler(seed=0))
    for x in np.linspace(0.3, 0.5, 120):  # So many that no global move finds the second well
        study.enqueue_trial({"x": x})
    study.optimize(two_wells, 400)
    assert study.best_value == pytest.approx(-1, abs=1e-3)


def test_keeps_exploring_a_plateau():
    study = search(lambda trial: float(point(trial)[:2].min() < 3.5), 120)
    assert study.best_value == 0


def test_finds_the_optimum_on_a_constraint():
    def objective(trial):
        x = point(trial)
        trial.set_constraint("ball", np.square(x - OPTIMUM).sum() - 1)  # 0.05% of the space
        return x.sum()

    study = search(objective, 100)
    assert study.best_value == pytest.approx(OPTIMUM.sum() - 2, abs=0.05)


@pytest.mark.parametrize("constrained", [False, True])
def test_spreads_along_a_pareto_front(constrained):
    def objective(trial):
        x = [trial.suggest_float(f"x{i}", 0, 1) for i in range(4)]
        if constrained:
            trial.set_constraint("half", 0.5 - x[0])
        return x[0], 100 * (math.sqrt(x[0]) - sum((v - 0.3) ** 2 for v in x[1:]))

    study = search(objective, 100, directions=["minimize", "maximize"])
    good = [t.values[0] for t in study.best_trials if t.values[1] > 100 * t.values[0] ** 0.5 - 2]
    low = 0.5 * constrained
    assert len(good) > 30
    assert np.diff([low, *sorted(good), 1]).max() < 0.15


def test_many_parameters():
    def objective(trial):
        return sum((trial.suggest_float(f"x{i}", 0, 1) - 0.8) ** 2 for i in range(40))

    assert search(objective, 100, batch=5).best_value < 0.25 * 40 * 0.3**2


def test_a_long_study_remembers_its_early_best():
    rng, study = np.random.default_rng(0), optuna.create_study(sampler=PSOSampler(seed=0))
    for x in np.concatenate([rng.normal(OPTIMUM, 0.3, (30, 4)), rng.uniform(-5, -3, (700, 4))]):
        params, value = dict(zip(SPACE, x.tolist(), strict=True)), np.abs(x - OPTIMUM).sum()
        study.add_trial(create_trial(params=params, distributions=SPACE, value=value))
    assert min(sphere(study.ask()) for _ in range(4)) < 0.3
