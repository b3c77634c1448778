"""Lets Ctrl-C through scikit-learn's MLP, which would warn, and return a half-trained model."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def not_swallowed() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Training interrupted by user")
        try:
            yield
        except UserWarning as warning:
            if isinstance(warning.__context__, KeyboardInterrupt):
                raise warning.__context__ from None
            raise
