import pytest

from lit_models.training import clock as clocks
from lit_models.training.clock import CalledOff, Clock


def test_the_clock_tells_the_share_that_is_gone(monkeypatch):
    monkeypatch.setattr(clocks.time, "monotonic", lambda: 100.0)
    limited, unlimited, late = Clock(8), Clock(), Clock(-1)
    monkeypatch.setattr(clocks.time, "monotonic", lambda: 102.0)
    assert limited() == 0.25
    assert unlimited() == 0
    assert late() > 1
    assert not late.hurried


def test_the_clock_raises_once_the_work_is_called_off():
    clock = Clock(called_off=iter([False, True]).__next__)
    assert clock() == 0
    with pytest.raises(CalledOff):
        clock()
