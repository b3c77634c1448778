"""Run the GPU tests, then the speed benchmark on every GPU. Other arguments go to the benchmark."""

import subprocess
import sys
from pathlib import Path

import torch

from lit_models import training

ROOT = Path(__file__).parents[1]


def main() -> None:
    devices = training.devices(max(1, torch.cuda.device_count()))  # says why, if none works
    if devices == ["cpu"]:
        sys.exit("This needs a working CUDA device.")
    tests = ["pytest", "-m", "gpu"]
    benchmark = ["scripts.benchmarks.speed", "--gpus", str(len(devices)), *sys.argv[1:]]
    for module in (tests, benchmark):
        status = subprocess.call([sys.executable, "-m", *module], cwd=ROOT)
        if status != 0:
            sys.exit(status)


if __name__ == "__main__":
    main()
