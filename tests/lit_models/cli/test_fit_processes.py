"""`psotune fit` as real processes, which are killed, and which share a study."""

import json
import os
import random
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress

import optuna
import pytest
from optuna.trial import TrialState

from lit_models import load

pytestmark = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")


@pytest.fixture
def start(messy, tmp_path):
    messy[0].assign(fault=messy[1]).to_csv(tmp_path / "data.csv", index=False)
    started = []

    def start(out, *options):
        command = [sys.executable, "-m", "lit_models.cli", "fit", "data.csv", "--out", out]
        command += ["--trials", "40", "--folds", "1", "--ensemble", "2", *options]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
        # A test runner in the background ignores Ctrl-C, and its children would too.
        earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
        started.append(subprocess.Popen(command, cwd=tmp_path, start_new_session=True, **pipes))
        signal.signal(signal.SIGINT, earlier)
        return started[-1]

    yield start
    for process in started:
        process.kill()


def finished(folder):
    with (
        suppress(sqlite3.Error),
        closing(sqlite3.connect(f"file:{folder}/study.db?mode=rw", uri=True)) as db,
    ):
        return db.execute("select count(*) from trials where state = 'COMPLETE'").fetchone()[0]
    return 0


def answer(folder):
    study = optuna.load_study(study_name="psotune", storage=f"sqlite:///{folder}/study.db")
    results = json.loads((folder / "results.json").read_text(encoding="utf-8"))
    weights = [path.name for path in (folder / "model").glob("weights-*")]
    return [(t.state, t.params, t.value) for t in study.trials], results["n_fits"], weights


def test_kills_lose_nothing_and_end_in_the_uninterrupted_answer(start, tmp_path):
    straight, folder, rng = start("straight"), tmp_path / "killed", random.Random(0)
    for number in (signal.SIGINT, signal.SIGKILL, signal.SIGTERM):
        before, process = finished(folder), start("killed")
        while finished(folder) == before and process.poll() is None:
            time.sleep(0.01)
        time.sleep(rng.uniform(0.02, 0.2))
        before = finished(folder)
        os.killpg(process.pid, number)
        output = process.communicate()[0]
        assert finished(folder) >= before and "Traceback" not in output
        if number != signal.SIGKILL:
            assert process.returncode == 128 + number and "same command" in output
            assert len(load(folder).classes_) == 3
    for process in (straight, start("killed")):
        output = process.communicate()[0]
        assert process.returncode == 0, output
    assert answer(folder) == answer(tmp_path / "straight")


def test_workers_share_a_study_and_take_over_from_a_dead_one(
    start, tmp_path, postgres, postgres_url
):
    storage, shared = (
        optuna.storages.RDBStorage(postgres_url),
        ["--storage", postgres_url, "--jobs", "1"],
    )

    def trials():
        return [
            t
            for study in storage.get_all_studies()
            for t in storage.get_all_trials(study._study_id)
        ]

    victim, *others = (start(name, *shared) for name in ("victim", "a", "b"))
    while victim.poll() is None and not any(
        t.system_attrs.get("psotune:worker", [0, 0])[1] == victim.pid for t in trials()
    ):
        time.sleep(0.02)
    victim.kill()
    outputs = [process.communicate()[0] for process in others]
    assert [process.returncode for process in others] == [0, 0], outputs
    assert [t.state for t in trials()] == [TrialState.COMPLETE] * 40
    assert len({tuple(sorted(t.params.items())) for t in trials()}) == 40
    written = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(
        postgres.password.encode() in text for text in [*written, *map(str.encode, outputs)]
    )
