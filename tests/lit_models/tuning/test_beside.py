"""Work that is begun in a fork gives the same result or error, and leaves no process."""

import os
import subprocess
import sys
import time

import psutil
import pytest

from lit_models.tuning.processes import begun_beside, in_forks

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork")


def test_the_result_comes_from_another_process():
    with begun_beside(os.getpid) as result:
        assert result() != os.getpid()


def test_the_work_of_a_killed_process_is_done_here():
    here = os.getpid()
    with begun_beside(lambda: "done" if os.getpid() == here else os._exit(9)) as result:
        assert result() == "done"


def test_an_error_is_raised_here_and_not_printed_there(capfd):
    with begun_beside(lambda: 1 / 0) as result, pytest.raises(ZeroDivisionError):
        result()
    assert capfd.readouterr() == ("", "")


def test_unwanted_work_is_stopped():
    before = set(psutil.Process().children())
    with begun_beside(lambda: time.sleep(600)):
        (child,) = set(psutil.Process().children()) - before
    assert not child.is_running()


@pytest.mark.parametrize(("works", "jobs"), [(0, 2), (1, 2), (5, 1), (5, 2), (5, 3), (2, 8)])
def test_shared_works_answer_in_order_from_no_more_processes_than_jobs(works, jobs):
    found = in_forks([lambda i=i: (i, os.getpid()) for i in range(works)], jobs)
    assert [i for i, _ in found] == list(range(works))
    assert len({pid for _, pid in found}) == min(works, jobs)


def test_an_interrupt_stops_the_other_shares():
    def interrupt():
        raise KeyboardInterrupt

    before = set(psutil.Process().children())
    with pytest.raises(KeyboardInterrupt):
        in_forks([interrupt, lambda: time.sleep(600)], 2)
    assert set(psutil.Process().children()) == before


def test_the_work_is_done_here_if_no_fork_can_start(monkeypatch):
    def fail():
        raise OSError(12, "Cannot allocate memory")

    monkeypatch.setattr(os, "fork", fail)
    assert in_forks([os.getpid, os.getpid], 2) == [os.getpid()] * 2


INTERRUPTED_FORK = """
import os, signal
from sklearn.datasets import load_iris
from lit_models import PSOSDAEClassifier
from lit_models.tuning.processes import in_forks

signal.signal(signal.SIGINT, signal.default_int_handler)
os.register_at_fork(after_in_parent=lambda: signal.raise_signal(signal.SIGINT))
search = PSOSDAEClassifier(n_trials=1, n_jobs=2)
for work in (lambda: in_forks([int, int], 2), lambda: search.fit(*load_iris(return_X_y=True))):
    try:
        work()
    except KeyboardInterrupt:
        print(signal.getsignal(signal.SIGINT) is signal.default_int_handler)
"""


def test_ctrl_c_during_a_fork_is_not_lost():
    # In a process of its own, since a fork's hook cannot be taken back.
    ended = subprocess.run([sys.executable, "-c", INTERRUPTED_FORK], capture_output=True, text=True)
    assert (ended.stdout.split(), ended.stderr) == (["True", "True"], "")
