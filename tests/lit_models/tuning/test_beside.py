"""Work that is begun in a fork gives the same result or error, and leaves no process."""

import os
import sys
import time

import psutil
import pytest

from lit_models.tuning.processes import begun_beside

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
