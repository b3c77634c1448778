"""The time and peak memory of `psotune fit` and `predict` on made-up folders of growing size.

python -m scripts.benchmarks.long_recordings [--megabytes N ...] [--formats wav csv]

A folder has four classes at three loads, in two channels. `predict` reads one recording as large
as the whole folder.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import wave
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

RATE, WINDOW, LOADS = 12_000, 2048, 3
TONES = {"normal": 300, "inner": 1100, "outer": 2300, "ball": 3700}  # Hz
BLOCK = 250_001  # samples; no multiple of a window
BYTES_OF_A_SAMPLE = {"wav": 4, "csv": 10}  # of both channels, about
SECONDS_BETWEEN_LOOKS = 0.2


def block(name: str, load: int, rng: np.random.Generator) -> np.ndarray:
    """(samples, 2) of a tone in noise, as a 16-bit converter gives them."""
    tone = np.sin(2 * np.pi * TONES[name] * (1 - 0.01 * load) * np.arange(BLOCK) / RATE)
    return (2000 * (0.5 * tone[:, None] + rng.normal(size=(BLOCK, 2)))).astype("<i2")


def write(path: Path, name: str, load: int, megabytes: float, rng: np.random.Generator) -> None:
    """One block over and over, which is quick to write. Its windows still all differ."""
    count = max(1, round(megabytes * 1e6 / BYTES_OF_A_SAMPLE[path.suffix[1:]] / BLOCK))
    samples = block(name, load, rng)
    if path.suffix == ".wav":
        with wave.open(str(path), "wb") as sound:
            sound.setparams((2, 2, RATE, 0, "NONE", ""))
            for _ in range(count):
                sound.writeframes(samples.tobytes())
        return
    lines = pd.DataFrame(samples).to_csv(header=False, index=False)
    with path.open("w") as text:
        text.write("drive,fan\n")
        text.writelines([lines] * count)


def measure(*arguments: object) -> tuple[float, float, float]:
    """Seconds, CPU seconds and the peak GB of all processes. Pages that they share count once."""
    command = [sys.executable, "-m", "lit_models.cli", *map(str, arguments)]
    began, before, peak = time.perf_counter(), os.times(), 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                usage = [p.memory_full_info() for p in [process, *process.children(recursive=True)]]
                peak = max(peak, sum(getattr(used, "pss", used.rss) for used in usage))
            time.sleep(SECONDS_BETWEEN_LOOKS)
    if process.returncode:
        raise SystemExit(f"{' '.join(command)} failed.")
    after = os.times()
    cpu = after.children_user + after.children_system
    cpu -= before.children_user + before.children_system
    return time.perf_counter() - began, cpu, peak / 1e9


def line(scratch: Path, suffix: str, megabytes: float) -> str:
    rng, folder, run = np.random.default_rng(0), scratch / "recordings", scratch / "run"
    folder.mkdir()
    for name in TONES:
        for load in range(LOADS):
            write(
                folder / f"{name}_{load}.{suffix}", name, load, megabytes / LOADS / len(TONES), rng
            )
    size = sum(path.stat().st_size for path in folder.iterdir())
    options = ["--names", "{class}_{load}", "--window", WINDOW, "--hold-out", f"load={LOADS - 1}"]
    fitted = measure("fit", folder, *options, "--out", run)
    accuracy = json.loads((run / "results.json").read_text(encoding="utf-8"))["test_accuracy"]
    for path in folder.iterdir():
        path.unlink()
    write(scratch / f"new.{suffix}", "inner", 0, megabytes, rng)
    predicted = measure("predict", run, scratch / f"new.{suffix}")
    cells = [
        f"{wall:.0f} s | {cpu:.0f} s | {peak:.2f} GB" for wall, cpu, peak in (fitted, predicted)
    ]
    return f"| {suffix.upper()} | {size / 1e6:,.0f} MB | {accuracy:.1%} | {' | '.join(cells)} |"


def main(args: argparse.Namespace) -> None:
    print("| Format | Folder | Accuracy | `fit` | CPU | Memory | `predict` | CPU | Memory |")
    print("|---" * 9 + "|")
    for suffix in args.formats:
        for megabytes in args.megabytes:
            with tempfile.TemporaryDirectory(dir=args.scratch) as scratch:
                print(line(Path(scratch), suffix, megabytes), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", nargs="+", type=float, default=[60, 250, 1000])
    parser.add_argument("--formats", nargs="+", choices=["wav", "csv"], default=["wav", "csv"])
    parser.add_argument("--scratch", type=Path, help="where to write the folders")
    main(parser.parse_args())
