"""Silence for one thread.

Log levels and `warnings.catch_warnings` belong to the whole process. They would silence the
program's other threads too, and undo what those had set in the meantime.
"""

import logging
import re
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from lit_models.utils.locks import ForkSafeLock


class _ThisThread(threading.local):
    ignores_warnings = False


_this_thread = _ThisThread()
_filters_lock = ForkSafeLock()


class _OnlyOnQuietThreads(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return _this_thread.ignores_warnings


class QuietThreadWarning(Warning, metaclass=_OnlyOnQuietThreads):
    """As a filter's category: every warning inside `ignore_warnings`, and none elsewhere."""


@contextmanager
def ignore_warnings(*, message: str = "", module: str = "") -> Iterator[None]:
    """Ignore this thread's warnings whose text and module begin with these patterns."""
    rule = ("ignore", re.compile(message), QuietThreadWarning, re.compile(module), 0)
    filters: Any = warnings.filters
    before = _this_thread.ignores_warnings
    _this_thread.ignores_warnings = True
    filters.insert(0, rule)
    try:
        yield
    finally:
        _this_thread.ignores_warnings = before
        _remove(rule, filters)
        if warnings.filters is not filters:  # another thread's `catch_warnings` made a copy
            _remove(rule, warnings.filters)


def _remove(rule: tuple[Any, ...], filters: Any) -> None:
    with suppress(ValueError):  # the program has reset its filters
        filters.remove(rule)


@contextmanager
def ignore_logs(names: Sequence[str]) -> Iterator[None]:
    """Drop what this thread logs, short of errors, to exactly these loggers."""
    thread = threading.get_ident()

    def passes(record: logging.LogRecord) -> bool:
        return record.levelno >= logging.ERROR or threading.get_ident() != thread

    loggers = [logging.getLogger(name) for name in names]
    # New lists, because another thread may be halfway through the old ones.
    with _filters_lock:
        for logger in loggers:
            logger.filters = [*logger.filters, passes]
    try:
        yield
    finally:
        with _filters_lock:
            for logger in loggers:
                logger.filters = [other for other in logger.filters if other is not passes]
