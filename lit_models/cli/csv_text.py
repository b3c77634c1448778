"""Columns as CSV text that is safe to open in a spreadsheet."""

import csv
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lit_models.tasks import Quantity

# A spreadsheet would run these as formulas. It leaves "-1" and a lone "+" as they are.
_FORMULA = re.compile(r"(?![-+]+$|[-+]\d+([.,]\d+)?([eE][-+]?\d+)?$)\s*[-+=@＝＋－＠]")
_NEEDS_QUOTES = re.compile('[,;\t"\r\n]')
_MAY_BE_FORMULA = re.compile(r"\0\s*[-+=@＝＋－＠]")  # among cells that each follow a NUL
_BLOCK_CELLS = 200_000  # formatted at once, which is several times faster than DataFrame.to_csv
# A quantity gets so many digits of its spread, but never more in all than a float has.
_SPREAD_DIGITS, _FLOAT_DIGITS = 10, 17


class Field(NamedTuple):
    """One column of the output. Text has been through `as_cells`."""

    name: str
    values: np.ndarray
    format: str = "%s"


def header(fields: Sequence[Field]) -> str:
    return ",".join(as_cells([field.name for field in fields])) + "\n"


def stored_header(path: Path) -> list[str]:
    """The names in the first line of earlier output."""
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        return next(csv.reader(file), [])


def beginning(path: Path, characters: int) -> str:
    """Of a file that may hold anything."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(characters)


def lines(fields: Sequence[Field]) -> Iterator[str]:
    line = ",".join(field.format for field in fields) + "\n"
    step = max(1, _BLOCK_CELLS // len(fields))
    for start in range(0, len(fields[0].values), step):
        table = np.stack([f.values[start : start + step] for f in fields], axis=1, dtype=object)
        yield (line * len(table)) % tuple(table.ravel().tolist())


def quantity_format(task: Quantity, spread_digits: int = _SPREAD_DIGITS) -> str:
    """A label that varies little beside its size, as a frequency does, needs the more digits."""
    spreads = abs(task.center) / task.scale if task.scale else math.inf
    return f"%.{math.ceil(min(spread_digits + math.log10(1 + spreads), _FLOAT_DIGITS))}g"


def as_cells(texts: Sequence[str]) -> np.ndarray:
    """Quoted where CSV needs it, and after an apostrophe where a spreadsheet would run them."""
    if first_formula(texts):
        texts = [f"'{text}" if _FORMULA.match(text) else text for text in texts]
    if _NEEDS_QUOTES.search("".join(texts)):
        texts = [_quoted(text) if _NEEDS_QUOTES.search(text) else text for text in texts]
    return np.array(list(texts), dtype=object)


def first_formula(texts: Sequence[str]) -> str | None:
    # Most columns hold none, and one search of all their cells is quicker than one of each.
    if not _MAY_BE_FORMULA.search("\0" + "\0".join(texts)):
        return None
    return next(filter(_FORMULA.match, texts), None)


def _quoted(text: str) -> str:
    return '"{}"'.format(text.replace('"', '""'))
