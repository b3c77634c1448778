"""Keeps the libraries that start threads of their own within --jobs."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_THREADS = "OMP_NUM_THREADS"  # torch and each BLAS read it as they load


@contextmanager
def at_most(jobs: int | None) -> Iterator[None]:
    """A number of threads that the user has set for the libraries is left as it is."""
    with ExitStack() as undo:
        if jobs is not None:
            if _THREADS not in os.environ:
                os.environ[_THREADS] = str(jobs)
                undo.callback(os.environ.pop, _THREADS)
            import pandas as pd  # only now, since it loads a BLAS

            if hasattr(pd.options.mode, "max_threads"):  # before 3.1, it parses on one thread
                undo.enter_context(pd.option_context("mode.max_threads", jobs))
        yield
