"""Run the GPU tests, then time the GPU beside the CPU. Arguments go to the benchmark."""

import subprocess
import sys
from pathlib import Path

from lit_models import training

ROOT = Path(__file__).parents[1]


def main() -> None:
    if training.devices(1) == ["cpu"]:  # which says why
        sys.exit("This needs a working CUDA device.")
    tests = ["pytest", "-m", "gpu"]
    benchmark = ["scripts.benchmarks.devices", *sys.argv[1:]]
    for module in (tests, benchmark):
        status = subprocess.call([sys.executable, "-m", *module], cwd=ROOT)
        if status != 0:
            sys.exit(status)


if __name__ == "__main__":
    main()
