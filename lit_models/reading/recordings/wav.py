"""WAV files. SciPy decodes them, a block at a time since it would load a whole file."""

import io
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd

from lit_models.reading.recordings.part import Block, Part, block_rows
from lit_models.signals.full_scale import to_full_scale

_OPEN_ENDED = (0, 0xFFFFFFFF)  # sizes that a recorder leaves while it writes, and RF64 always
_PCM, _EXTENSIBLE = 1, 0xFFFE  # format codes. The second has the real one 24 bytes on.


def wav_part(path: Path) -> Part:
    with path.open("rb") as file:
        form, size = _find_samples(file)
        offset = file.tell()
    code, channels, rate, _, frame_bytes, bits = struct.unpack_from("<HHIIHH", form)
    if code == _EXTENSIBLE:
        code = int.from_bytes(form[24:26], "little")
    if not channels or not frame_bytes:
        raise ValueError("the WAV file is damaged: its header names no channels.")
    left, notes = path.stat().st_size - offset, []
    if size in _OPEN_ENDED:
        size = left
    elif size > left:
        notes.append(f"The file was cut off after {left / size:.0%} of its samples.")
    samples = min(size, left) // frame_bytes

    def blocks() -> Iterator[Block]:
        with path.open("rb") as file:
            file.seek(offset)
            for first in range(0, samples, block_rows(channels)):
                count = min(block_rows(channels), samples - first)
                cells = _decode(form, file.read(count * frame_bytes)).reshape(count, channels)
                yield Block(pd.RangeIndex(first + 1, first + count + 1), list(cells.T))

    names = [f"ch{number}" for number in range(1, channels + 1)]
    return Part(
        names,
        False,
        f"WAV, {bits} bits",
        blocks(),
        samples,
        rate=rate or None,
        is_wav=True,
        is_pcm=code == _PCM,
        notes=notes.copy,
    )


def _find_samples(file: BinaryIO) -> tuple[bytes, int]:
    """The format chunk, and the bytes of the samples, at which the file is left."""
    file.seek(12)
    form, long_size = b"", 0
    while len(header := file.read(8)) == 8:
        kind, size = struct.unpack("<4sI", header)
        if kind == b"data" and len(form) >= 16:
            return form, long_size or size
        following = file.tell() + size + size % 2
        if kind == b"fmt ":
            form = file.read(min(size, 40))
        elif kind == b"ds64":
            long_size = int.from_bytes(file.read(16)[8:], "little")
        file.seek(following)
    raise ValueError("the WAV file is damaged: it has no format, or no samples.")


def _decode(form: bytes, samples: bytes) -> np.ndarray:
    """The samples on one scale, on which the largest that a format can hold is 1."""
    from scipy.io import wavfile

    body = b"WAVE" + _chunk(b"fmt ", form) + _chunk(b"data", samples)
    try:
        _, cells = wavfile.read(io.BytesIO(_chunk(b"RIFF", body)))
    except (ValueError, TypeError) as error:
        raise ValueError(f"only PCM and floating-point WAV files are read ({error}).") from error
    return to_full_scale(np.asarray(cells))


def _chunk(kind: bytes, content: bytes) -> bytes:
    return struct.pack("<4sI", kind, len(content)) + content + bytes(len(content) % 2)
