"""The time that one training may take."""

import math
import time
from collections.abc import Callable

_SHORTEST_SECONDS = 1e-3  # stands in for a deadline that has already passed


class CalledOff(Exception):
    """The driver no longer wants this training."""


class Clock:
    """Calling it tells the share of `seconds` that is gone, or raises `CalledOff`.

    A training that skips updates or rows to keep up with it sets `hurried`.
    """

    def __init__(
        self, seconds: float = math.inf, called_off: Callable[[], bool] | None = None
    ) -> None:
        self.hurried = False
        self.is_limited = seconds < math.inf
        self._seconds = max(seconds, _SHORTEST_SECONDS)
        self._called_off = called_off
        self._began = time.monotonic()

    def __call__(self) -> float:
        if self._called_off is not None and self._called_off():
            raise CalledOff
        return (time.monotonic() - self._began) / self._seconds
