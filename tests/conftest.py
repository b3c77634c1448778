import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest
from hypothesis import settings

# Tests run side by side, and thread pools that share cores slow each other a hundredfold.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs CUDA")


def unused_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture
def free_port():
    return unused_port()


@pytest.fixture
def messy():
    """A frame with gaps, text and a constant, and three classes that follow from it."""
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(0)
    y = np.array(["正常", "wear", "=crack"])[np.arange(150) % 3]
    X = pd.DataFrame(
        {
            "gas": np.exp(rng.normal(3 * (y == "wear"), 0.5)),
            "温度": rng.normal(60 + 20 * (y == "正常"), 3),
            "noise": rng.normal(size=150),
            "site": rng.choice(["north", "south"], 150),
            "constant": 1.0,
        }
    )
    X.loc[::11, "noise"], X.loc[::13, "site"] = np.nan, None
    return X, y


class Postgres:
    """A real server in a temporary folder, on a loopback port of its own."""

    password = "hunter-two"

    def __init__(self, programs, folder):
        self.programs, self.data, self.port = programs, Path(folder, "data"), unused_port()
        # The server refuses to run as root.
        self.user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
        self.folder, secret = folder, Path(folder, "password")
        secret.write_text(self.password)
        if self.user:
            shutil.chown(folder, self.user)
        self.run("initdb", "-U", "tester", "-A", "scram-sha-256", "--pwfile", secret, "--no-sync")

    def run(self, program, *arguments):
        command = [self.programs / program, "-D", self.data, *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, capture_output=True)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder}"
        self.run("pg_ctl", "-o", options, "-l", self.data / "log", "-w", "start")

    def stop(self):
        self.run("pg_ctl", "-m", "immediate", "-w", "stop")

    def new_database(self):
        import psycopg

        name, url = f"t{uuid.uuid4().hex}", f"://tester:{self.password}@127.0.0.1:{self.port}/"
        with psycopg.connect(f"postgresql{url}postgres", autocommit=True) as connection:
            connection.execute(f"create database {name}")
        return f"postgresql+psycopg{url}{name}"


@pytest.fixture(scope="session")
def postgres():
    pytest.importorskip("psycopg")
    found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))]
    if not any(found):
        pytest.skip("needs a PostgreSQL server: install Debian's or conda-forge's postgresql")
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(Path(next(filter(None, found))).resolve().parent, folder)
        server.start()
        yield server
        server.stop()


@pytest.fixture
def postgres_url(postgres):
    return postgres.new_database()


@pytest.fixture
def short_training(monkeypatch):
    """A tenth of the default updates: enough to learn an easy table."""
    monkeypatch.setattr("lit_models.sdae.recipes._ROWS_SEEN", 40_000)
