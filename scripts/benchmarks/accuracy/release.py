"""The default of another checkout, in a process that imports it once for all its fits."""

import os
import pickle
import subprocess
import sys
from pathlib import Path
from typing import Any, Self

from lit_models.compare.fits import Fit, timed
from scripts.benchmarks.accuracy import worker


class Release:
    def __init__(self, checkout: Path) -> None:
        self._checkout = checkout.resolve()
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.communicate()
            self._process = None

    def fit(self, fit: Fit, X: Any, y: Any, tests: list[Any], seed: int, jobs: int) -> Any:
        """The `worker.answers`. `fit` gets the time of training."""
        try:
            if self._process is None:
                self._process = self._start(jobs)
                self._reply()  # its imports are no part of the time
            with timed(fit):
                self._ask((X, y, seed, jobs))
            return self._ask(tests)
        except (EOFError, BrokenPipeError):
            self.__exit__()  # the next fit gets a new process
            raise RuntimeError(f"The process in {self._checkout} has ended.") from None

    def _ask(self, request: Any) -> Any:
        assert self._process is not None and self._process.stdin is not None
        pickle.dump(request, self._process.stdin)
        self._process.stdin.flush()
        return self._reply()

    def _reply(self) -> Any:
        assert self._process is not None and self._process.stdout is not None
        return pickle.load(self._process.stdout)

    def _start(self, jobs: int) -> subprocess.Popen[bytes]:
        threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], str(jobs))
        return subprocess.Popen(
            [sys.executable, "-P", worker.__file__],  # -P keeps this folder off its path
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | threads | {"PYTHONPATH": str(self._checkout)},
        )
