"""CUDA graphs, and when they are used."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from sklearn.datasets import load_wine

from lit_models import PSOSDAEClassifier, SDAEClassifier, SDAEDetector, SDAERegressor
from lit_models.sdae import updates

X, Y = load_wine(return_X_y=True)


def probabilities(seed, gpus=1):
    estimator = SDAEClassifier(batch_size=32, mixup=0.2, gpus=gpus, random_state=seed)
    return estimator.fit(X, Y).predict_proba(X)


@pytest.mark.gpu
def test_a_seed_gives_one_answer_which_is_near_the_cpus():
    first = probabilities(0)
    np.testing.assert_array_equal(probabilities(0), first)
    np.testing.assert_allclose(probabilities(0, gpus=0), first, atol=0.01)


@pytest.mark.gpu
def test_fits_on_several_threads_give_what_they_give_alone():
    alone = [probabilities(seed) for seed in range(8)]
    with ThreadPoolExecutor(4) as threads:
        together = list(threads.map(probabilities, range(8)))
    np.testing.assert_allclose(together, alone, rtol=1e-12)  # BLAS's threads move the last digit


@pytest.mark.gpu
def test_fits_keep_no_memory():
    probabilities(0)
    before = torch.cuda.memory_reserved()
    for seed in range(10):
        probabilities(seed)
    assert torch.cuda.memory_reserved() <= before


@pytest.mark.gpu
def test_the_program_may_record_graphs_of_its_own_afterwards():
    probabilities(0)
    graph, total = torch.cuda.CUDAGraph(), torch.zeros(3, device="cuda")
    with torch.cuda.graph(graph):
        total += 1 + torch.rand(3, device="cuda")
    graph.replay()
    assert (total >= 1).all()


@pytest.mark.parametrize("doing", ["draw", "synchronize"])
@pytest.mark.gpu
def test_another_thread_may_use_the_gpu_meanwhile(doing):
    expected, done = probabilities(0), threading.Event()

    def work():
        while not done.wait(0.0005):
            if doing == "draw":
                torch.rand(3, device="cuda").tolist()
            else:
                torch.cuda.synchronize()

    with ThreadPoolExecutor(1) as thread:
        working = thread.submit(work)
        try:
            np.testing.assert_array_equal(probabilities(0), expected)
        finally:
            done.set()
        working.result()


@pytest.mark.gpu
def test_a_search_records_a_graph_for_each_stage(monkeypatch):
    graphs, record = [], updates.Graph
    monkeypatch.setattr(updates, "Graph", lambda work: graphs.append(work) or record(work))
    PSOSDAEClassifier(recipe="reference", n_trials=2, gpus=1, verbose=True).fit(X, Y)
    assert graphs and len(graphs) % 4 == 0


@pytest.mark.gpu
@pytest.mark.parametrize("kind", [SDAEDetector, SDAERegressor])
def test_other_estimators_agree_with_the_cpu(kind):
    def answer(gpus):
        fitted = kind(gpus=gpus, random_state=0).fit(X[:, 1:], X[:, 0])
        return fitted.novelty(X[:, 1:]) if kind is SDAEDetector else fitted.predict(X[:, 1:])

    np.testing.assert_allclose(answer(1), answer(0), rtol=0.02)


ALONE = """
import threading
from tqdm import tqdm
from lit_models.utils.threads import OWN_THREAD, is_only_thread

def wait(name):
    threading.Thread(target=threading.Event().wait, name=name, daemon=True).start()
    print(is_only_thread())

with tqdm():
    wait(OWN_THREAD + "_0")
    wait("the program's")
"""


def test_only_the_programs_own_threads_count():
    printed = subprocess.run([sys.executable, "-c", ALONE], capture_output=True, text=True).stdout
    assert printed.split() == ["True", "False"]
