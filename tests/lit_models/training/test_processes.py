"""Worker processes. Those for GPUs run here with CPUs for devices."""

import json
import multiprocessing
import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.datasets import load_iris

import lit_models
from lit_models import PSOSDAEClassifier, training
from lit_models.tuning import workers

X, Y = load_iris(return_X_y=True)
WAIT = 120
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and POSIX signals")


def answer(**options):
    tiny = {"n_trials": 2, "n_particles": 2, "cv": 2, "ensemble": 1, "random_state": 0}
    model = PSOSDAEClassifier(**tiny, **options).fit(X, Y)
    return [trial.value for trial in model.study_.trials], model.predict_proba(X).tolist()


def run(arguments, folder):
    """Workers hold a program's output open, so this returns only once they have all ended."""
    return subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(Path(lit_models.__file__).parents[1])},
        capture_output=True,
        text=True,
        timeout=WAIT,
    )


@pytest.mark.parametrize(
    ("devices", "indexes", "times_sent"), [(["cpu"], [0, 0], 0), (["cpu:0", "cpu:1"], [0, 1], 1)]
)
def test_the_life_of_the_workers(devices, indexes, times_sent, tmp_path):
    ended = run([Path(__file__).with_name("unguarded_program.py"), *devices], tmp_path)
    assert ended.stdout, ended.stderr
    seen = json.loads(ended.stdout)
    pids, found = zip(*seen["first"], strict=True)
    assert len({*pids, seen["driver"], seen["orphan"]}) == 4
    assert sorted(found) == indexes
    assert seen["after"] == seen["first"]  # after Ctrl-C, and after being called off
    assert seen["times_sent"] == times_sent
    assert seen["error"] == "A worker process was killed, perhaps for lack of memory."
    assert "KeyboardInterrupt" not in ended.stderr


def test_threads_forks_and_new_processes_give_one_answer(monkeypatch):
    on_threads = answer(n_jobs=1)
    monkeypatch.setattr("lit_models.tuning.processes.can_fork", lambda: True)
    assert answer(n_jobs=2) == on_threads
    monkeypatch.setattr(
        workers, "_on_forks", lambda key, job, count: workers._on_gpus(key, job, ["cpu"])
    )
    assert answer(n_jobs=2) == on_threads


# As in a notebook, `__main__` has no file.
CELL = """
import lightning.pytorch, torch
from sklearn.datasets import load_iris
from lit_models import SDAE, PSOSDAEClassifier
from lit_models.tuning import workers

class Noisy(SDAE):
    def training_step(self, batch, index):
        assert isinstance(self.trainer, lightning.pytorch.Trainer)
        self.trainer.should_stop = self.global_step > 20
        x, *rest = batch
        return super().training_step((x + torch.randn_like(x), *rest), index)

def answer():
    X, y = load_iris(return_X_y=True)
    options = dict(n_trials=1, cv=2, ensemble=1, pretraining=0, n_jobs=1, random_state=0)
    print(PSOSDAEClassifier(module=Noisy, **options).fit(X, y).predict_proba(X[:1]).tolist())

answer()
workers._on_threads = lambda key, job, count: workers._on_gpus(key, job, ["cpu"])
answer()
"""


def test_a_notebooks_subclass_on_the_other_lightning_package(tmp_path):
    ended = run(["-c", CELL], tmp_path)
    assert ended.stderr == ""
    on_threads, in_a_new_process = ended.stdout.splitlines()
    assert on_threads == in_a_new_process


def test_threads_step_in_where_forks_may_not_use_autograd(monkeypatch, short_training):
    backward, fit, trained_in = torch.autograd.backward, training.fit, []
    driver = os.getpid()

    def refuse_in_forks(*arguments, **options):
        if os.getpid() != driver:
            raise RuntimeError("Unable to handle autograd's threading in combination with fork")
        backward(*arguments, **options)

    def watched(*arguments, **options):
        trained_in.append(os.getpid())
        fit(*arguments, **options)

    monkeypatch.setattr("lit_models.tuning.processes.can_fork", lambda: True)
    monkeypatch.setattr(training, "fit", watched)
    on_forks = answer(n_jobs=2)
    assert not trained_in
    monkeypatch.setattr(torch.autograd, "backward", refuse_in_forks)
    assert answer(n_jobs=2) == on_forks
    assert set(trained_in) == {driver}


def test_a_fork_does_not_wait_for_a_thread_that_it_left_behind():
    inside, forked = threading.Event(), threading.Event()

    def hold():
        with training.own_random_state(0):
            inside.set()
            forked.wait(WAIT)

    def enter():
        with training.own_random_state(1):
            pass

    holder = threading.Thread(target=hold)
    holder.start()
    inside.wait(WAIT)
    child = multiprocessing.get_context("fork").Process(target=enter, daemon=True)
    child.start()
    forked.set()
    holder.join()
    child.join(WAIT)
    assert child.exitcode == 0


@pytest.mark.gpu
def test_a_process_for_each_gpu_after_the_program_has_used_cuda(monkeypatch):
    on_one = answer(gpus=1)
    last = f"cuda:{torch.cuda.device_count() - 1}"  # with one card, both workers share it
    monkeypatch.setattr(training, "devices", lambda gpus: ["cuda:0", last])
    for several, one in zip(answer(gpus=2), on_one, strict=True):
        np.testing.assert_allclose(several, one, atol=0.01)
