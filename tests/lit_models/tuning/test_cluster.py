import os
import signal

import numpy as np
import pytest
from sklearn.datasets import load_iris

from lit_models import PSOSDAEClassifier
from lit_models.tuning import workers

distributed = pytest.importorskip("distributed")


def test_a_cluster_gives_the_same_result_even_if_a_worker_is_killed(monkeypatch):
    X, y = load_iris(return_X_y=True)
    options = {"n_trials": 8, "n_particles": 4, "cv": 2, "ensemble": 3, "random_state": 0}
    local = PSOSDAEClassifier(**options).fit(X, y)
    layout = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with distributed.LocalCluster(
        **layout, dashboard_address=None, worker_dashboard_address=None
    ) as cluster:
        victims, wait = [cluster.workers[0].pid], workers.wait

        def kill_then_wait(futures, *arguments):
            done, pending = wait(futures, *arguments)
            if done and pending and victims:
                os.kill(victims.pop(), signal.SIGKILL)
            return done, pending

        monkeypatch.setattr(workers, "wait", kill_then_wait)
        remote = PSOSDAEClassifier(**options, dask=cluster.scheduler_address).fit(X, y)
    assert not victims
    assert [(t.params, t.value) for t in remote.study_.trials] == [
        (t.params, t.value) for t in local.study_.trials
    ]
    np.testing.assert_array_equal(remote.predict_proba(X), local.predict_proba(X))
