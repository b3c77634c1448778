"""Checking and tidying the arguments that users give."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any


def whole(name: str, value: Any, least: int) -> int:
    if not (isinstance(value, Integral) and int(value) >= least):
        raise ValueError(f"{name} must be a whole number of at least {least}, got {value!r}.")
    return int(value)


def plain(value: Any) -> Any:
    """Lists and numbers without NumPy's types, which `weights_only=True` would not load."""
    if isinstance(value, Mapping):
        return {name: plain(entry) for name, entry in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(entry) for entry in value]
    return value.tolist() if hasattr(value, "tolist") else value
