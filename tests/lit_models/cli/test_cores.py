"""--jobs limits the libraries' threads and the rivals too."""

import os
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from lit_models.cli import fit, main
from lit_models.run import rivals


@pytest.mark.parametrize(("options", "threads"), [([], None), (["--jobs", "3"], 3)])
def test_the_libraries_are_limited_while_the_command_runs(monkeypatch, options, threads):
    def limits():
        return os.environ.get("OMP_NUM_THREADS"), getattr(pd.options.mode, "max_threads", None)

    seen = []
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(fit, "run", lambda args: seen.append(limits()))
    main(["fit", "data.csv", *options])
    parsing = threads if hasattr(pd.options.mode, "max_threads") else None
    assert seen == [(threads and str(threads), parsing)]
    assert limits() == (None, None)


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.parametrize(("jobs", "is_beside"), [(None, True), (8, True), (4, False), (1, False)])
def test_rivals_train_beside_the_search_only_with_all_the_cores(monkeypatch, jobs, is_beside):
    monkeypatch.setattr("joblib.cpu_count", lambda: 8)
    parts = SimpleNamespace(train=SimpleNamespace(X=np.eye(2)))
    with rivals.begun(os.getpid, parts, jobs) as result:
        assert (result() != os.getpid()) == is_beside
