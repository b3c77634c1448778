"""From the paths that a user gave to plain files: folders are listed, and archives unpacked."""

import gzip
import os
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath

from lit_models.data.names import counted, listing
from lit_models.reading.grid import check_bytes, prefixed

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

# What is published beside data. Any other file is read or refused, so that no class gets lost.
_NO_TABLE = re.compile(
    r"(^|/)(\.|~\$|__MACOSX|(read_?me|licen[cs]e)(?![a-z])|(index|_SUCCESS)$)"
    r"|\.(md|pdf|docx?|html?|json|ya?ml|png|jpe?g|py|m|ipynb|names|ini|db)$",
    re.I,
)
_EXTENSION = re.compile(r"(\.[a-z]\w*)?(\.gz)?$", re.I)  # not the ".007" of "ball_0.007"
_WORKBOOK_MEMBERS = {"[Content_Types].xml", "mimetype"}
_BLOCK = 1 << 20


@dataclass(frozen=True)
class Files:
    name: str
    """What to call them all."""
    paths: dict[Path, Path]
    """Where each file's bytes are, by its path as the user knows it, in natural order."""
    notes: list[str]


@contextmanager
def open_files(paths: Paths) -> Iterator[Files]:
    """The files, which last until the block ends. Complaints in it begin with their name."""
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    roots = [Path(os.path.abspath(path)) for path in given]
    if not roots:
        raise ValueError("No file was given.")
    name = roots[0].name if len(roots) == 1 else f"{roots[0].name} and {len(roots) - 1} more"
    with prefixed(name), ExitStack() as scratch:
        found, skipped = {}, []
        try:
            for root in roots:
                folder = root if root.is_dir() else _unzipped(root, scratch)
                if folder is None:
                    found[root] = _gunzipped(root, scratch)
                    continue
                for file in sorted(filter(Path.is_file, folder.rglob("*"))):
                    inner = file.relative_to(folder).as_posix()
                    if _NO_TABLE.search(inner):
                        skipped.append(inner)
                    else:
                        found[root / inner] = _gunzipped(file, scratch)
        except (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
            raise ValueError(f"the archive is damaged, or has a password ({error}).") from error
        if not found:
            raise ValueError("it holds no table.")
        note = f"Skipped {counted(len(skipped), 'file')} with no table: {listing(skipped, 30)}."
        ordered = {path: found[path] for path in sorted(found, key=_natural)}
        yield Files(name, ordered, [note] if skipped else [])


def magic_of(path: Path) -> bytes:
    """The first bytes, which tell the format."""
    if path.exists() and not path.is_file():
        raise ValueError("this is a pipe or a device, not a file.")
    with path.open("rb") as file:
        return file.read(12)


def stem_of(path: PurePath) -> str:
    """The file's name without its extension."""
    return _EXTENSION.sub("", path.name)


def _natural(path: Path) -> list[str]:
    """Puts day2 before day10."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), part) for part in path.parts]


def is_npz(path: Path) -> bool:
    members = _members(path)
    return bool(members) and all(name.endswith(".npy") for name in members)


def _members(path: Path) -> list[str]:
    """The files in a zip file, if it is a sound one. One that would unpack too large is refused."""
    if not magic_of(path).startswith(b"PK"):
        return []
    try:
        with zipfile.ZipFile(path) as archive:
            check_bytes(sum(member.file_size for member in archive.infolist()))
            return archive.namelist()
    except zipfile.BadZipFile:
        return []


def _unzipped(path: Path, scratch: ExitStack) -> Path | None:
    """A folder with the archive's files. Workbooks and .npz files are left to their libraries."""
    members = _members(path)
    if not members or _WORKBOOK_MEMBERS & set(members) or is_npz(path):
        return None
    folder = Path(scratch.enter_context(tempfile.TemporaryDirectory()))
    with zipfile.ZipFile(path) as archive:
        archive.extractall(folder)
    return folder


def _gunzipped(path: Path, scratch: ExitStack) -> Path:
    if not magic_of(path).startswith(b"\x1f\x8b"):
        return path
    plain = Path(scratch.enter_context(tempfile.TemporaryDirectory()), path.stem)
    with gzip.open(path) as packed, plain.open("wb") as file:
        while block := packed.read(_BLOCK):
            check_bytes(file.tell() + len(block))
            file.write(block)
    return plain
