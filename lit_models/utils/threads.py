"""Tells the threads that a fit starts from those of the calling program."""

import threading

from tqdm import TMonitor

OWN_THREAD = "lit_models"  # begins the name of each


def is_only_thread() -> bool:
    """Whether the program has no thread but the one that called the fit."""
    programs = [
        thread
        for thread in threading.enumerate()
        if not thread.name.startswith(OWN_THREAD) and not isinstance(thread, TMonitor)
    ]
    return len(programs) == 1
