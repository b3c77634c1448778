"""Naming where a study is stored, and how its settings differ. Quick to import."""

import json
import os
import re
from pathlib import Path
from typing import Any


def storage_url(storage: str | os.PathLike[str]) -> str:
    """A database URL. Anything without a scheme is the path of an SQLite file."""
    if isinstance(storage, str) and "://" in storage:
        return re.sub("^postgres(ql)?://", "postgresql+psycopg://", storage)
    return f"sqlite:///{Path(storage).as_posix().replace('%', '%25').replace('?', '%3F')}"


def without_password(url: str) -> str:
    url = re.sub(r"(?i)([?&]\w*(password|passwd|pwd)=)[^&]*", r"\1***", url)
    return re.sub(r"(?s)(://[^:/]*:).*@", r"\1***@", url)


def shown(storage: str | os.PathLike[str]) -> str:
    """`storage` as it may be printed."""
    return without_password(os.fspath(storage))


def differences(old: dict[str, Any], new: dict[str, Any]) -> str:
    """The settings that changed, in words; empty if none did."""
    new = json.loads(json.dumps(new))
    return ", ".join(
        key
        if key in ("data", "test data", "folds", "space")
        else f"{key} (was {old.get(key)}, now {value})"
        for key, value in new.items()
        if old.get(key) != value
    )
