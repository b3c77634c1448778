"""Stored files: written so that a crash never leaves half of one, and checked when read."""

import codecs
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

T = TypeVar("T")


class Damaged(ValueError):
    """Something stored is missing, or is not what we wrote."""

    def __init__(self, where: object, reason: object) -> None:
        self.where, self.reason = str(where), str(reason)
        super().__init__(self.where, self.reason)

    def __str__(self) -> str:
        return f"{self.where} is damaged: {self.reason}."


class _Versioned(msgspec.Struct):
    format_version: Annotated[int, msgspec.Meta(ge=1)]


@contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which replaces `path` once it is whole."""
    path = Path(path)
    temporary = path.with_name(f".{path.stem}.{os.getpid()}.part{path.suffix}")
    try:
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_json(path: str | os.PathLike[str], content: Any) -> None:
    text = json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False)
    with atomic(path) as temporary:
        temporary.write_text(text + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    """The content of a file that we stored. `checked` then tells whether it has its shape."""
    try:
        # Notepad adds a byte-order mark.
        return msgspec.json.decode(path.read_bytes().removeprefix(codecs.BOM_UTF8))
    except FileNotFoundError:
        raise Damaged(path, "it is missing") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Damaged(path, error) from None


def checked(content: Any, shape: type[T], where: object) -> T:
    """`content`, which was read from `where`, as an instance of `shape`."""
    try:
        return msgspec.convert(content, shape)
    except msgspec.ValidationError as error:
        raise Damaged(where, error) from None


def format_version(content: Any, latest: int, where: object) -> int:
    """Ask this before the shape is checked, since a later version may have any shape."""
    version = checked(content, _Versioned, where).format_version
    if version > latest:
        raise ValueError(
            f"{where} was made by a later release: it has format version {version}, and this "
            f"release reads up to {latest}. Upgrade psosampler."
        )
    return version
