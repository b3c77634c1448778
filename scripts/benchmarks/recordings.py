"""Accuracy of `psotune fit` on raw recordings, beside a forest and MiniRocket.

"cwru" needs --data-dir with cwru/FAULT_LOAD.mat. It trains on one load and tests on the others.
"tep" needs tep/train/ and tep/test/, each with d00.dat to d21.dat, one row a sample.
"noise" makes recordings that each have a colour of their own, and a class given at random.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.io import loadmat
from scipy.signal import lfilter
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import RidgeClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from lit_models import cut_windows

Row = dict[str, Any]
LOADS, CHANNELS, CWRU_WINDOW = range(4), ("DE", "FE"), 2048
TEP_WINDOW, FAULT_START = 20, 160
NOISE_RECORDINGS, NOISE_CLASSES, NOISE_SAMPLES, NOISE_WINDOW = 120, 3, 4096, 512


def psotune(folder: Path, seed: int, *arguments: object) -> Row:
    """One fit in a new process, as a user would run it."""
    out = folder / "run"
    command = [sys.executable, "-m", "lit_models.cli", "fit", *arguments]
    began = time.perf_counter()
    done = subprocess.run(
        [*map(str, command), "--out", out, "--seed", str(seed)], capture_output=True, text=True
    )
    seconds = time.perf_counter() - began
    if done.returncode:
        raise SystemExit(done.stderr)
    results = json.loads((out / "results.json").read_text(encoding="utf-8"))
    shutil.rmtree(out)
    return {
        "family": results["windows"]["family"],
        "step": results["windows"]["train"]["step"],
        "seconds": seconds,
        "psotune": 100 * results["test_accuracy"],
    }


def band_energies(windows: np.ndarray) -> np.ndarray:
    """The logarithm of the energy in 64 equal bands of each channel."""
    power = np.abs(np.fft.rfft(windows, axis=1)[:, 1:]) ** 2
    bands = power.reshape(len(windows), 64, -1, windows.shape[2]).sum(axis=2)
    return np.log(bands).reshape(len(windows), -1)


def statistics(windows: np.ndarray) -> np.ndarray:
    """Each channel's mean, log spread and log roughness."""
    spread, roughness = windows.std(axis=1), np.abs(np.diff(windows, axis=1)).mean(axis=1)
    return np.hstack([windows.mean(axis=1), np.log(spread + 1e-12), np.log(roughness + 1e-12)])


def forest(features: Callable[[np.ndarray], np.ndarray], seed: int) -> Any:
    trees = RandomForestClassifier(300, n_jobs=-1, random_state=seed)
    return make_pipeline(FunctionTransformer(features), trees)


def minirocket(seed: int) -> Any:
    """With the classifier that its authors use."""
    from aeon.transformations.collection.convolution_based import MiniRocket

    return make_pipeline(
        FunctionTransformer(lambda windows: windows.transpose(0, 2, 1).astype(np.float32)),
        MiniRocket(n_jobs=-1, random_state=seed),
        StandardScaler(with_mean=False),
        RidgeClassifierCV(np.logspace(-3, 3, 10)),
    )


def score_peers(
    peers: dict[str, Any],
    train: dict[Path, np.ndarray],
    test: dict[Path, np.ndarray],
    length: int,
    step: int,
) -> Row:
    """As in `psotune fit`, training windows begin every `step`, and test ones lie end to end."""

    def windows(signals: dict[Path, np.ndarray], step: int) -> Sequence[Any]:
        labels = [path.stem.split("_")[0] for path in signals]
        return cut_windows(signals.values(), labels, length=length, step=step)[:2]

    training, testing = windows(train, step), windows(test, length)
    return {name: 100 * peer.fit(*training).score(*testing) for name, peer in peers.items()}


def cwru(args: argparse.Namespace, folder: Path, seed: int) -> Iterator[Row]:
    signals = {}
    for path in sorted((args.data_dir / "cwru").glob("*.mat")):
        variables = {name.partition("_")[2]: value for name, value in loadmat(path).items()}
        signals[path] = np.hstack([variables[f"{channel}_time"] for channel in args.channels])
    dropped = [f"--drop={channel}_time" for channel in CHANNELS if channel not in args.channels]
    for trained in args.loads:
        train = {path: x for path, x in signals.items() if path.stem.endswith(f"_{trained}")}
        test = {path: x for path, x in signals.items() if path not in train}
        others = ",".join(str(load) for load in LOADS if load != trained)
        options = ["--names", "{class}_{load}", "--window", CWRU_WINDOW, *dropped]
        options += ["--hold-out", f"load={others}"]
        peers = {}
        if "forest" in args.peers:
            peers["forest"] = forest(band_energies, seed)
        if "minirocket" in args.peers:
            peers["minirocket"] = minirocket(seed)
        ours = psotune(folder, seed, args.data_dir / "cwru", *options)
        theirs = score_peers(peers, train, test, CWRU_WINDOW, ours["step"])
        yield {"load": str(trained)} | ours | theirs


def tep(args: argparse.Namespace, folder: Path, seed: int) -> Iterator[Row]:
    source = args.data_dir / "tep"
    train = {path: np.loadtxt(path) for path in sorted(source.glob("train/d*.dat"))}
    test = {path: np.loadtxt(path)[FAULT_START:] for path in sorted(source.glob("test/d*.dat"))}
    for path, signal in test.items():
        np.savetxt(folder / path.name, signal)
    options = ["--names", "{class}", "--window", TEP_WINDOW, "--test", folder]
    ours = psotune(folder.parent, seed, source / "train", *options)
    peers = {"forest": forest(statistics, seed)} if "forest" in args.peers else {}
    yield ours | score_peers(peers, train, test, TEP_WINDOW, ours["step"])


def noise(args: argparse.Namespace, folder: Path, seed: int) -> Iterator[Row]:
    rng = np.random.default_rng(seed)
    for number, label in enumerate(rng.permutation(NOISE_RECORDINGS) % NOISE_CLASSES):
        pole = rng.uniform(0.5, 0.95) * np.exp(1j * rng.uniform(0, np.pi))
        white = rng.normal(size=(NOISE_SAMPLES, 1))
        signal = lfilter([1], np.poly([pole, pole.conjugate()]).real, white, axis=0)
        np.save(folder / f"class{label}_{number}.npy", signal)
    options = ["--names", "{class}_{number}", "--window", NOISE_WINDOW]
    yield psotune(folder.parent, seed, folder, *options) | {"chance": 100 / NOISE_CLASSES}


if __name__ == "__main__":
    benchmarks = {"cwru": cwru, "tep": tep, "noise": noise}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmarks", nargs="+", choices=benchmarks)
    parser.add_argument("--data-dir", type=Path)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--loads", nargs="+", type=int, choices=LOADS, default=LOADS)
    parser.add_argument("--channels", nargs="+", choices=CHANNELS, default=CHANNELS)
    known_peers = ["forest", "minirocket"]
    parser.add_argument("--peers", nargs="*", choices=known_peers, default=known_peers)
    arguments = parser.parse_args()
    if arguments.data_dir is None and set(arguments.benchmarks) != {"noise"}:
        parser.error("cwru and tep need --data-dir")
    for name in arguments.benchmarks:
        rows = []
        for seed in arguments.seeds:
            with tempfile.TemporaryDirectory() as scratch:
                signals_folder = Path(scratch, "signals")
                signals_folder.mkdir()
                for row in benchmarks[name](arguments, signals_folder, seed):
                    rows.append(row)
                    print(name, f"seed {seed}", pd.DataFrame([row]).round(2).to_dict("records")[0])
                    sys.stdout.flush()
        means = pd.DataFrame(rows).drop(columns="step").mean(numeric_only=True)
        print(name, "mean", means.round(2).to_dict(), flush=True)
