"""What it costs to store the Wine search: our SQL, against Optuna's public storage calls.

The search keeps every core busy, so a thread that stored trials during the training would take
its CPU time from the training. CPU seconds are therefore what is compared.
"""

import argparse
import copy
import os
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import optuna
from optuna.trial import FrozenTrial, TrialState
from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split

from lit_models import PSOSDAEClassifier
from lit_models.tuning.database import Database

PARTICLES = 20
RESULT_ATTRIBUTES = ("generation", "n_fits")  # known only once a trial has been trained


def search(n_trials: int) -> tuple[list[FrozenTrial], float]:
    """The trials of the search without a database, and its CPU seconds, workers included."""
    X, y = load_wine(return_X_y=True)
    X, _, y, _ = train_test_split(X, y, test_size=0.3, stratify=y, random_state=0)
    model = PSOSDAEClassifier(recipe="reference", n_trials=n_trials, random_state=0)
    before = sum(os.times()[:4])
    model.fit(X, y)
    return model.study_.trials, sum(os.times()[:4]) - before


def as_running(trial: FrozenTrial) -> FrozenTrial:
    running = copy.deepcopy(trial)
    running.state, running.values, running.datetime_complete = TrialState.RUNNING, None, None
    for name in RESULT_ATTRIBUTES:
        del running.user_attrs[name]
    return running


def our_sql(database: Database, running: Sequence[FrozenTrial], done: Sequence[FrozenTrial]):
    for trials in (running, done):
        database.transaction(partial(database.write, trials=trials))


def public_calls(database: Database, running: Sequence[FrozenTrial], done: Sequence[FrozenTrial]):
    """The fewest calls that show other workers a trial before it is trained."""
    storage = database.storage
    ids = [storage.create_new_trial(database.id, template_trial=trial) for trial in running]
    for trial_id, trial in zip(ids, done, strict=True):
        for name in RESULT_ATTRIBUTES:
            storage.set_trial_user_attr(trial_id, name, trial.user_attrs[name])
        storage.set_trial_state_values(trial_id, trial.state, trial.values)


def public_calls_once(database: Database, _: Sequence[FrozenTrial], done: Sequence[FrozenTrial]):
    """A lower bound: workers cannot share a study whose trials appear only when they are done."""
    for trial in done:
        database.storage.create_new_trial(database.id, template_trial=trial)


def cpu_seconds(write, trials: Sequence[FrozenTrial]) -> float:
    running = [as_running(trial) for trial in trials]
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Database(Path(folder, "study.db"), "wine", "maximize")) as database,
    ):
        before = time.process_time()
        for first in range(0, len(trials), PARTICLES):
            generation = slice(first, first + PARTICLES)
            write(database, running[generation], trials[generation])
        return time.process_time() - before


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=400)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    wine_trials, searching = search(parser.parse_args().trials)
    print(f"{'the search':<18} {searching:6.2f} CPU seconds")
    for way in (our_sql, public_calls, public_calls_once):
        storing = min(cpu_seconds(way, wine_trials) for _ in range(3))
        print(f"{way.__name__:<18} {storing:6.2f} CPU seconds, {storing / searching:.1%}")
