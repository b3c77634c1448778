"""Loading large libraries in a program of our own, such as the command."""

import gc
import sys
from importlib import import_module


def load(*modules: str) -> None:
    """Import them, out of the garbage collector's sight.

    torch and scikit-learn make a million objects that live as long as the program does. The
    collector would search them again and again as they load, and once more at exit, for seconds in
    all. So whatever exists by now is never collected, which a library may not do to its caller.
    """
    if all(name in sys.modules for name in modules):
        return
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        for name in modules:
            import_module(name)
    finally:
        gc.freeze()
        if was_enabled:
            gc.enable()
