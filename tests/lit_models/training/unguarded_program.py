"""A user's script, with no `__main__` guard and a class of its own. It prints what it saw of its
workers, and ends by `kill -9`. The arguments are the devices."""

import json
import os
import signal
import sys
import time
from pathlib import Path

import numpy as np
import torch

from lit_models.data.plan import SplitPlan
from lit_models.model import Dense
from lit_models.tasks import Classes
from lit_models.tuning.problem import Fit, Problem
from lit_models.tuning.workers import start_workers


class OwnFamily:
    """Its networks hold the process and the device that made them."""

    times_sent = 0

    def __getstate__(self):
        OwnFamily.times_sent += 1
        return {}

    def scaling(self, params):
        return "standard"

    def operations(self, problem, fit):
        return 1.0

    def packs(self, problem, fits, gpus):
        return [[i] for i in range(len(fits))]

    def train(self, problem, fits, device, clock):
        Path(f"{fits[0].params['meeting']}-{os.getpid()}").touch()
        while len(arrived(fits[0].params["meeting"])) < fits[0].params["awaited"]:
            clock()
            time.sleep(0.01)
        bias = np.array([os.getpid(), torch.device(device).index or 0], np.float32)
        return [[Dense(np.zeros((2, 2), np.float32), bias, "relu")]]


def arrived(meeting):
    return list(Path().glob(f"{meeting}-*"))


def meet(workers, meeting, awaited=2, **options):
    """The process and the device of two packs that wait until `awaited` are running."""
    fits = [Fit({"meeting": meeting, "awaited": awaited}, 0)] * 2
    outcomes = workers.run(fits, keep=True, **options)
    return sorted(outcome.network.layers[0].bias.astype(int).tolist() for outcome in outcomes)


def give_up():
    if len(arrived("endless")) == 2:
        raise TimeoutError


y = np.arange(8) % 2
folds = [(np.arange(4), np.arange(4, 8))]
problem = Problem(np.eye(8)[:, :2], y, Classes(y[:2]), 2, SplitPlan.given(8), folds, seed=0)
seen = {"driver": os.getpid()}

with start_workers(problem, OwnFamily(), sys.argv[1:], n_jobs=2) as workers:
    seen["first"] = meet(workers, "first")
    for pid, _ in seen["first"]:
        os.kill(pid, signal.SIGINT)
    try:
        meet(workers, "endless", awaited=3, tick=give_up)
    except TimeoutError:
        seen["after"] = meet(workers, "after")
    seen["times_sent"] = OwnFamily.times_sent
    os.kill(seen["first"][0][0], signal.SIGKILL)
    try:
        meet(workers, "broken", awaited=3)
    except OSError as error:
        seen["error"] = str(error)

with start_workers(problem, OwnFamily(), sys.argv[1:], n_jobs=2) as workers:
    seen["orphan"] = meet(workers, "last", awaited=1)[0][0]
    print(json.dumps(seen), flush=True)
    os.kill(os.getpid(), signal.SIGKILL)
