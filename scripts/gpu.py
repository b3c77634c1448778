"""Run the GPU tests, then the speed benchmark on every GPU. Other arguments go to the benchmark."""

import subprocess
import sys
from pathlib import Path

import torch

if __name__ == "__main__":
    if not torch.cuda.is_available():
        sys.exit("This needs a CUDA device, and torch finds none.")
    benchmark = [
        "scripts.benchmarks.speed",
        "--gpus",
        str(torch.cuda.device_count()),
        *sys.argv[1:],
    ]
    for module in (["pytest", "-m", "gpu"], benchmark):
        if status := subprocess.call(
            [sys.executable, "-m", *module], cwd=Path(__file__).parents[1]
        ):
            sys.exit(status)
