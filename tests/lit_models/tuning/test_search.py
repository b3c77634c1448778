"""Whole searches: repeatable, resumable, and stored as Optuna would store them."""

import json
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
import urllib.request
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import optuna
import pytest
import torch
from optuna.trial import TrialState
from sklearn.datasets import load_iris, make_classification

from lit_models import PSOSDAEClassifier
from lit_models.sdae import family as sdae
from lit_models.tuning import study
from lit_models.tuning.search import Search

X, Y = load_iris(return_X_y=True)
pytestmark = pytest.mark.usefixtures("short_training")


def search(**options):
    tiny = {
        "n_trials": 12,
        "n_particles": 4,
        "cv": 2,
        "ensemble": 3,
        "n_jobs": 1,
        "random_state": 0,
    }
    return PSOSDAEClassifier(**tiny | options)


def account(searched):
    return [(t.number, t.state, t.params, t.value, t.user_attrs) for t in searched.trials]


def stored(url, name="psotune"):
    return optuna.load_study(study_name=name, storage=url)


def assert_same(one, other):
    assert account(one.study_) == account(other.study_)
    np.testing.assert_array_equal(one.predict_proba(X), other.predict_proba(X))


def before_call(monkeypatch, owner, name, number, action):
    """Run `action` before call `number` of a method."""
    method, calls = getattr(owner, name), iter(range(1, 10**6))

    def wrapped(*args, **kwargs):
        if next(calls) == number:
            action()
        return method(*args, **kwargs)

    monkeypatch.setattr(owner, name, wrapped)


def ctrl_c():
    raise KeyboardInterrupt


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path}/study.db"


@pytest.mark.parametrize("sampler", ["guided", "classic"])
def test_the_seed_alone_decides_the_result(sampler, url):
    alone = search(sampler=sampler).fit(X, Y)
    assert_same(alone, search(sampler=sampler, n_jobs=2, storage=url).fit(X, Y))
    assert account(stored(url)) == account(alone.study_)
    assert stored(url).best_params == alone.best_params_
    assert account(search(sampler=sampler, random_state=1).fit(X, Y).study_) != account(
        alone.study_
    )


def test_more_trials_extend_a_study(url):
    search(n_trials=8, storage=url).fit(X, Y)
    assert_same(search(storage=url).fit(X, Y), search().fit(X, Y))


def test_ctrl_c_leaves_a_model_and_loses_nothing(url, monkeypatch):
    straight, interrupted = search().fit(X, Y), search(storage=url)
    before_call(monkeypatch, Search, "_train", 2, ctrl_c)
    with pytest.raises(KeyboardInterrupt):
        interrupted.fit(X, Y)
    assert interrupted.score(X, Y) > 0.7
    assert [t.state for t in stored(url).trials] == [TrialState.COMPLETE] * 4 + [
        TrialState.WAITING
    ] * 4
    assert_same(search(storage=url).fit(X, Y), straight)


@pytest.mark.parametrize(
    ("change", "rows", "named"),
    [
        ({}, slice(1, None), "data"),
        ({"scoring": "accuracy"}, slice(None), "scoring"),
        ({"space": {"n1": 5}}, slice(None), "space"),
    ],
)
def test_a_study_refuses_other_data_and_settings(change, rows, named, url):
    before = account(search(n_trials=2, storage=url).fit(X, Y).study_)
    with pytest.raises(ValueError, match=f"cannot be continued.*{named}"):
        search(storage=url, **change).fit(X[rows], Y[rows])
    assert account(stored(url)) == before


def test_another_programs_study_is_left_alone(url):
    optuna.create_study(storage=url, study_name="psotune").optimize(lambda trial: 1.0, 1)
    with pytest.raises(ValueError, match="another program"):
        search(storage=url).fit(X, Y)
    assert stored(url).user_attrs == {}


def test_a_position_is_trained_once():
    fixed = {"n1": 8, "n2": 4, "lr": 0.01, "noise": 0.1, "sparsity": [0.0, 0.01]}
    model = search(recipe="reference", space=fixed, pretraining=0).fit(X, Y)
    assert [t.state for t in model.study_.trials] == [TrialState.COMPLETE] * 12
    assert model.n_fits_ == 2 * 2


def test_ties_go_to_the_widest_margin_even_beside_trials_without_one(url):
    options = {"recipe": "reference", "space": {"lr": (0.05, 0.1)}, "ensemble": 1, "storage": url}
    search(n_trials=4, **options).fit(X, Y)
    with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as database, database:
        database.execute(
            "DELETE FROM trial_user_attributes WHERE key IN ('tie_break', 'pso_handicap')"
        )
    model = search(**options).fit(X, Y)
    trials = stored(url).trials
    assert ["tie_break" in t.user_attrs for t in trials] == [False] * 4 + [True] * 8
    best = min(trials, key=lambda t: (-t.value, t.user_attrs.get("tie_break", np.inf)))
    assert sum(t.value == best.value for t in trials) > 1
    assert model.best_params_ == best.params


def test_the_guided_reference_swarm_is_steered_only_among_ties():
    options = {"recipe": "reference", "space": {"n1": [8, 400], "n2": 4}, "n_trials": 4}
    trials = search(ensemble=1, **options).fit(X, Y).study_.trials
    handicaps = {t.params["n1"]: t.user_attrs["pso_handicap"] for t in trials}
    assert 0 < handicaps[8] < handicaps[400] < 0.5 / len(Y)
    # The values are still accuracies, and the textbook swarm sees nothing else.
    textbook = search(ensemble=1, sampler="classic", **options).fit(X, Y).study_.trials
    assert not any("pso_handicap" in t.user_attrs for t in textbook)
    assert not any("fitness" in t.user_attrs for t in trials)


def test_a_diverging_position_fails_alone():
    model = search(space={"lr": [0.01, 1e30]}, sampler=optuna.samplers.RandomSampler(0)).fit(X, Y)
    states = {(t.params["lr"], t.state) for t in model.study_.trials}
    assert states == {(0.01, TrialState.COMPLETE), (1e30, TrialState.FAIL)}
    with pytest.raises(ValueError, match="diverged"):
        search(space={"lr": 1e30}, n_trials=2).fit(X, Y)


def test_the_cost_penalty_charges_for_each_doubling():
    space = {"scaling": "standard", "n1": [96, 192], "n2": None, "training_length": 1}
    trials = search(space=space, cost_penalty=0.5).fit(X, Y).study_.trials
    charges = {t.params["n1"]: t.value - t.user_attrs["fitness"] for t in trials}
    assert charges[192] - charges[96] == pytest.approx(0.5, abs=0.01)


def test_a_coarse_search_narrows_the_fine_one(url):
    model = search(coarse_trials=15, coarse_pca=2, n_trials=4, storage=url).fit(X, Y)
    coarse, fine = stored(url, "psotune-coarse"), model.study_.trials[0]
    assert fine.params == coarse.best_params
    assert fine.distributions != coarse.best_trial.distributions
    assert model.n_fits_ == 2 * (15 + 4)
    assert model.model_.networks[0].scaler.transform(X).shape[1] >= 4


def test_a_large_table_drops_hopeless_particles_and_says_so():
    big = make_classification(10_100, 6, random_state=0)
    model = search(cv=None, n_trials=6, n_particles=6, space={"training_length": 0.4}).fit(*big)
    states = [t.state for t in model.study_.trials]
    assert (states.count(TrialState.COMPLETE), states.count(TrialState.PRUNED)) == (3, 3)
    assert model.n_fits_ == 6 + 3
    assert all(
        words in " ".join(model.notes_) for words in ("validation rows", "mini-batches", "half")
    )


def test_even_no_time_gives_a_model():
    model = search(n_trials=None, timeout=1e-6).fit(X, Y)
    assert model.summary()["n_trials"] == 0
    assert model.predict_proba(X).shape == (150, 3)


def test_a_pack_that_does_not_fit_in_memory_is_split(monkeypatch):
    whole, train, sizes = search(n_trials=4).fit(X, Y), sdae.train_networks, []

    def cramped(kind, classes, members, *arguments, **options):
        if len(members) > 2:
            raise torch.OutOfMemoryError
        sizes.append(len(members))
        return train(kind, classes, members, *arguments, **options)

    monkeypatch.setattr(sdae, "train_networks", cramped)
    values = [t.value for t in search(n_trials=4).fit(X, Y).study_.trials]
    assert values == pytest.approx([t.value for t in whole.study_.trials], abs=1e-4)
    monkeypatch.setattr(sdae, "_free_bytes", lambda device: 0)
    sizes.clear()
    search(n_trials=4).fit(X, Y)
    assert set(sizes) == {1}


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only on Linux")
def test_forked_workers_leave_cuda_alone(monkeypatch):
    monkeypatch.setattr("lit_models.tuning.processes.can_fork", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_rng_state_all", lambda: 1 / 0)
    assert search(n_trials=2, n_jobs=2).fit(X, Y).score(X, Y) > 0.7


@pytest.mark.gpu
def test_gpus_agree_with_the_cpu():
    on_gpu = search(n_trials=4, gpus=1).fit(X, Y)
    assert on_gpu.device_.startswith("cuda:0")
    expected = [t.value for t in search(n_trials=4).fit(X, Y).study_.trials]
    assert [t.value for t in on_gpu.study_.trials] == pytest.approx(expected, abs=0.01)


def test_the_dashboard_shows_the_trials_while_the_search_writes(url, free_port):
    search(n_trials=4, storage=url).fit(X, Y)
    program = shutil.which("optuna-dashboard", path=Path(sys.executable).parent)
    address, seen, done = f"http://127.0.0.1:{free_port}/api/studies/1", [], threading.Event()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def poll():
        while not done.wait(0.05):
            with suppress(OSError), opener.open(address) as reply:
                seen.append(json.load(reply)["trials"])

    def wait_for(count):
        for _ in range(1200):
            if seen and sum(t["state"] == "Complete" for t in seen[-1]) == count:
                return
            time.sleep(0.05)

    with subprocess.Popen([program, url, "--port", str(free_port), "--quiet"]) as server:
        poller = threading.Thread(target=poll)
        poller.start()
        try:
            wait_for(4)
            model = search(storage=url).fit(X, Y)
            wait_for(12)
        finally:
            done.set()
            poller.join()
            server.terminate()
    assert [t["values"][0] for t in seen[-1]] == [t.value for t in model.study_.trials]
    assert {"pso_particle", "pso_iteration"} <= {a["key"] for a in seen[-1][-1]["user_attrs"]}


def test_a_database_restart_loses_no_trial(postgres, postgres_url, monkeypatch):
    straight, restart = search().fit(X, Y), threading.Timer(1.0, postgres.start)
    before_call(
        monkeypatch, study.SharedStudy, "tell", 2, lambda: (postgres.stop(), restart.start())
    )
    assert_same(search(storage=postgres_url).fit(X, Y), straight)
    restart.join()
    assert account(stored(postgres_url)) == account(straight.study_)


def test_a_silent_worker_on_another_machine_is_taken_over(postgres_url, monkeypatch):
    straight = search().fit(X, Y)
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr(study, "_host", lambda: "elsewhere")
        elsewhere.setattr(study.SharedStudy, "close", lambda self: self.database.close())
        before_call(elsewhere, Search, "_train", 3, ctrl_c)
        with pytest.raises(KeyboardInterrupt):
            search(storage=postgres_url).fit(X, Y)
    assert stored(postgres_url).trials[-1].state == TrialState.RUNNING
    monkeypatch.setattr(study, "GRACE_SECONDS", 1.0)
    assert_same(search(storage=postgres_url).fit(X, Y), straight)


def test_a_wrong_password_is_not_shown(postgres, postgres_url):
    with pytest.raises(OSError, match="authentication failed") as failure:
        search(storage=postgres_url.replace(postgres.password, "s3cret")).fit(X, Y)
    assert "s3cret" not in str(failure.value)
