"""The swarm lives in the study: it resumes, is shared, and depends on nothing else."""

import base64
import gzip
import json
import multiprocessing
import pickle
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import optuna
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import TrialState, create_trial

from psosampler import PSOSampler

SAMPLERS = pytest.mark.parametrize("make", [PSOSampler, PSOSampler.classic])
SPACE = {
    "x": FloatDistribution(-5, 5),
    "rate": FloatDistribution(1e-4, 1, log=True),
    "n": IntDistribution(1, 30),
    "kind": CategoricalDistribution(["a", "b", "c"]),
}
PROGRAM = """
import sys, optuna, psosampler

def objective(trial):
    x, n = trial.suggest_float("x", -5, 5), trial.suggest_int("n", 1, 30, log=True)
    branch = trial.suggest_categorical("branch", ["a", "b"])
    return float("nan") if x > 3 else (x - 1) ** 2 + n / 9 + trial.suggest_float(branch, 0, 1)

def run(storage, n_trials):
    for name in ("guided", "classic"):
        make = psosampler.PSOSampler.classic if name == "classic" else psosampler.PSOSampler
        study = optuna.create_study(
            study_name=name, storage=storage, sampler=make(seed=5), load_if_exists=True
        )
        study.optimize(objective, n_trials)
        yield [(trial.params, trial.user_attrs) for trial in study.trials]

if __name__ == "__main__":
    list(run(sys.argv[1], 30))
    assert not {"torch", "matplotlib", "lit_models"} & sys.modules.keys()
"""


def value(params):
    return (params["x"] - 1) ** 2 + params["rate"] + params["n"] / 9 + (params["kind"] == "a")


def advance(study, n_trials):
    for _ in range(n_trials):
        trial = study.ask(SPACE)
        study.tell(trial, value(trial.params))
    return [trial.params for trial in study.trials]


def test_thirty_trials_in_another_process_and_thirty_more_equal_sixty(tmp_path):
    url = f"sqlite:///{tmp_path}/study.db"
    subprocess.run([sys.executable, "-c", PROGRAM, url], check=True, capture_output=True)
    program = {"__name__": "program"}
    exec(PROGRAM, program)
    assert list(program["run"](url, 30)) == list(program["run"](None, 60))


@SAMPLERS
@pytest.mark.parametrize("n_objectives", [1, 2])
def test_a_study_rebuilt_from_its_trials_gets_the_same_proposals(make, n_objectives):
    n_objectives = n_objectives if make is PSOSampler else 1
    rng = random.Random(0)

    def new_study():
        return optuna.create_study(directions=["maximize"] * n_objectives, sampler=make(seed=1))

    study, running = new_study(), []
    study.enqueue_trial({"x": 0.5, "n": 3})
    for _ in range(8):
        running += [study.ask(SPACE) for _ in range(4)]
        copy = new_study()
        copy.add_trials(study.trials)
        for _ in range(4):
            running.append(study.ask(SPACE))
            assert copy.ask(SPACE).params == running[-1].params
        rng.shuffle(running)
        while len(running) > 3:
            trial = running.pop()
            if rng.random() < 0.2:
                study.tell(trial, state=rng.choice([TrialState.FAIL, TrialState.PRUNED]))
            else:
                values = [round(-value(trial.params), 1), trial.params["x"]]
                study.tell(trial, values[:n_objectives])


@SAMPLERS
def test_seeds_pickles_and_global_state(make):
    states = random.getstate(), pickle.dumps(np.random.get_state())  # noqa: NPY002
    study = optuna.create_study(sampler=make(seed=0))
    advance(study, 22)
    twin, reseeded = pickle.loads(pickle.dumps(study)), pickle.loads(pickle.dumps(study))
    reseeded.sampler.reseed_rng()
    flown = advance(study, 6)
    assert advance(twin, 6) == flown == advance(reseeded, 6)
    # The same sampler, handed another study
    assert advance(optuna.create_study(sampler=study.sampler), 28) == flown
    assert advance(optuna.create_study(sampler=make(seed=1)), 1) != flown[:1]
    assert states == (random.getstate(), pickle.dumps(np.random.get_state()))  # noqa: NPY002


def test_trials_record_their_particle_and_iteration():
    study = optuna.create_study(sampler=PSOSampler(n_particles=3))
    advance(study, 5)
    labels = [(t.user_attrs["pso_iteration"], t.user_attrs["pso_particle"]) for t in study.trials]
    assert labels == [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1)]


def test_reads_the_first_stored_format():
    tuning = np.array([0, 0, 0, 0, -1, -6, -6, 0.5, 0], "<f4")
    model = {"tuning": base64.b64encode(tuning.tobytes()).decode(), "risk": None, "newest": 124}
    model |= {"key": 2277484494, "since": 120, "noisy": False, "noise": 0.0, "leader": 12}
    space, study = {"x": FloatDistribution(0, 40)}, optuna.create_study(sampler=PSOSampler(seed=0))
    for number in range(126):  # So many that the next move is a local one
        x = number % 21
        state = {"trial": number, "start": 5, "model": model, "point": {"x": x}}
        attrs = {"psosampler:v1:0": json.dumps(state)}
        loss = (x - 12.5) ** 2 if number >= 5 else -1  # The swarm before trial 5 has collapsed.
        study.add_trial(
            create_trial(params={"x": x}, distributions=space, value=loss, system_attrs=attrs)
        )
    assert study.ask(space).params["x"] == pytest.approx(12.5, abs=2)
    written = json.loads(study.trials[-1].system_attrs["psosampler:v1:0"])
    assert written.keys() == state.keys() and written["model"].keys() == model.keys()
    assert (written["start"], written["model"]["key"]) == (5, model["key"])
    length = np.frombuffer(base64.b64decode(written["model"]["tuning"]), "<f4")[7]
    assert length == pytest.approx(0.5, abs=0.2)


def test_a_long_state_is_split():
    study = optuna.create_study(sampler=PSOSampler.classic(2, seed=0))
    space = {f"parameter{i}": FloatDistribution(0, 1) for i in range(60)}
    for _ in range(3):
        study.tell(study.ask(space), 1.0)
    chunks = [chunk for _, chunk in sorted(study.trials[-1].system_attrs.items())]
    assert len(chunks) > 1 and max(map(len, chunks)) < 2046
    assert json.loads("".join(chunks))["velocity"].keys() == space.keys()


@pytest.mark.parametrize("seed", [3, None])
def test_threads_share_the_latin_hypercube(seed):
    def objective(trial):
        return trial.suggest_float("x", 0, 1) + trial.suggest_categorical("kind", range(10))

    sampler = PSOSampler(seed=seed)
    threaded, alone = optuna.create_study(sampler=sampler), optuna.create_study(sampler=sampler)
    alone.optimize(objective, 10)
    threaded.optimize(objective, 10, n_jobs=2)
    assert sorted(trial.params["kind"] for trial in threaded.trials) == list(range(10))
    assert [t.params for t in threaded.trials] == [t.params for t in alone.trials]


@SAMPLERS
def test_the_seed_outlasts_threads(make):
    study = optuna.create_study(sampler=make(seed=3))
    study.optimize(lambda trial: trial.suggest_float("x", -5, 5), 6, n_jobs=2)
    copy = optuna.create_study(sampler=make(seed=3))
    copy.add_trials(study.trials)
    assert advance(study, 3) == advance(copy, 3)


def test_a_study_of_release_0_2_0_goes_on(tmp_path):
    """Release 0.2.0 stored 40 trials of `advance` with PSOSampler(seed=0) in this journal."""
    stored = Path(__file__).with_name("study-0.2.0.log.gz").read_bytes()
    (tmp_path / "study.log").write_bytes(gzip.decompress(stored))
    storage = JournalStorage(JournalFileBackend(str(tmp_path / "study.log")))
    study = optuna.load_study(study_name="stored", storage=storage, sampler=PSOSampler(seed=0))
    before, best = study.trials, study.best_value
    advance(study, 25)
    assert study.trials[:40] == before
    assert study.best_value <= best
    assert study.best_value == pytest.approx(1e-4 + 1 / 9, abs=1e-6)
    states = [json.loads(trial.system_attrs["psosampler:v1:0"]) for trial in study.trials]
    resumed = next(state["model"] for state in states[40:] if "model" in state)
    assert resumed["since"] == states[10]["model"]["since"]  # It went on from the stored model.


def test_threads_form_one_swarm():
    study = optuna.create_study(sampler=PSOSampler(seed=0))
    study.optimize(
        lambda t: sum((t.suggest_float(x, -5, 5) - 1) ** 2 for x in "abcd"), 70, n_jobs=4
    )
    assert study.best_value < 1e-3
    assert len({tuple(trial.params.values()) for trial in study.trials}) == 70


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_sixteen_processes_lose_no_trial_and_repeat_no_point(database, request, tmp_path):
    if "fork" not in multiprocessing.get_all_start_methods():
        pytest.skip("needs fork")
    sqlite = f"sqlite:///{tmp_path}/study.db?timeout=120"
    url = sqlite if database == "sqlite" else request.getfixturevalue("postgres_url")
    optuna.create_study(study_name="shared", storage=url)
    subprocess.run([sys.executable, "-c", WORKERS, url], check=True, timeout=600)
    trials = optuna.load_study(study_name="shared", storage=url).trials
    assert [(t.number, t.state) for t in trials] == [(n, TrialState.COMPLETE) for n in range(64)]
    assert len({(t.params["x"], t.params["y"]) for t in trials}) == 64
    assert min(trial.value for trial in trials) < 1e-6


# The optimum is a corner, where every worker's step would land. Forking imports only once.
WORKERS = """
import multiprocessing, sys, optuna, psosampler
optuna.logging.set_verbosity(optuna.logging.ERROR)
optuna.storages.RDBStorage(sys.argv[1]).engine.dispose()
context = multiprocessing.get_context("fork")
barrier = context.Barrier(16)

def work():
    sampler = psosampler.PSOSampler(seed=0)
    study = optuna.load_study(study_name="shared", storage=sys.argv[1], sampler=sampler)
    barrier.wait(300)
    study.optimize(lambda t: t.suggest_float("x", 0, 1) + t.suggest_float("y", 0, 1), 4)

workers = [context.Process(target=work) for _ in range(16)]
for worker in workers:
    worker.start()
for worker in workers:
    worker.join()
sys.exit(any(worker.exitcode for worker in workers))
"""


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: PSOSampler(n_particles=1), "n_particles"),
        (lambda: PSOSampler(n_particles=2.5), "n_particles"),
        (lambda: PSOSampler(seed=-1), "seed"),
        (lambda: PSOSampler.classic(n_iterations=0), "n_iterations"),
        (lambda: PSOSampler.classic(c1=float("nan")), "c1"),
        (lambda: PSOSampler.classic(velocity_limit=0), "velocity_limit"),
    ],
)
def test_bad_arguments_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
