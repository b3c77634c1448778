"""Kill `psotune fit` at random moments, and compare its end with a run that was left alone."""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import optuna
from sklearn.datasets import load_wine


def start(folder: Path, trials: int) -> subprocess.Popen[str]:
    command = [sys.executable, "-m", "lit_models.cli", "fit", folder.with_name("wine.csv")]
    command += ["--out", folder, "--trials", str(trials), "--folds", "2"]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, start_new_session=True, **pipes)


def past_imports(process: subprocess.Popen[str]) -> float:
    """Wait for the search to begin. Nothing is stored before it."""
    next(line for line in process.stderr if line.startswith("Trials are scored"))
    return time.monotonic()


def finished(folder: Path) -> list[tuple[int, dict, float | None]]:
    storage = f"sqlite:///{folder}/study.db"
    if not (folder / "study.db").exists() or not optuna.get_all_study_names(storage):
        return []
    trials = optuna.load_study(study_name="psotune", storage=storage).trials
    return [(t.number, t.params, t.value) for t in trials if t.state.is_finished()]


def answer(folder: Path) -> object:
    results = json.loads((folder / "results.json").read_text())
    model = (folder / "model" / "model.json").read_text()  # it names the weights by their hash
    return finished(folder), results["test_accuracy"], results["n_fits"], model


def main(root: Path, args: argparse.Namespace) -> None:
    load_wine(as_frame=True).frame.to_csv(root / "wine.csv", index=False)
    straight = start(root / "straight", args.trials)
    began = past_imports(straight)
    straight.communicate()
    duration = time.monotonic() - began
    rng, folder, before, kills = random.Random(args.seed), root / "run0", [], 0
    while True:
        process = start(folder, args.trials)
        if kills < args.kills:
            past_imports(process)
            time.sleep(rng.uniform(0, duration / 3))
            if process.poll() is None:
                number = rng.choice([signal.SIGINT, signal.SIGTERM, signal.SIGKILL, signal.SIGKILL])
                (os.killpg if rng.random() < 0.5 else os.kill)(process.pid, number)
                kills += 1
        errors = process.communicate()[1]
        now = finished(folder)
        print(f"kills {kills}, status {process.returncode}, finished trials {len(now)}", flush=True)
        if now[: len(before)] != before or "Traceback" in errors:
            sys.exit(f"A finished trial was lost, or the command crashed:\n{errors}")
        before = now
        if json.loads((folder / "run.json").read_text())["budget"] is not None:
            if answer(folder) != answer(root / "straight"):
                sys.exit("The answer differs from the uninterrupted one.")
            print("The run ended in the uninterrupted answer.")
            if kills == args.kills:
                return
            folder, before = Path(tempfile.mkdtemp(dir=root)), []


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--trials", type=int, default=64)
    parser.add_argument("--seed", type=int, default=0)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # children inherit an ignored signal
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), parser.parse_args())
