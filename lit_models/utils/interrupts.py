"""Keeps Ctrl-C from being lost in code that would swallow it."""

import signal
import warnings
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def deferred() -> Iterator[None]:
    """Hold back Ctrl-C and SIGTERM, on the main thread. Python ignores an exception in the hooks
    that it runs around a fork, and a new fork has yet to set its own handlers."""
    received: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, frame: received.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
        if callable(signal.getsignal(number))
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])


@contextmanager
def not_swallowed() -> Iterator[None]:
    """scikit-learn's MLP would warn, and return a half-trained model."""
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Training interrupted by user")
        try:
            yield
        except UserWarning as warning:
            if isinstance(warning.__context__, KeyboardInterrupt):
                raise warning.__context__ from None
            raise
