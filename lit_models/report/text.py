"""Users' names and our numbers as text that is safe to show."""

import math
import re
from collections.abc import Sequence

from wcwidth import wcswidth

# Characters that drive a terminal, reverse the text after them, or are illegal in XML or UTF-8.
_UNSAFE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]",
)


def printable(name: object) -> str:
    """`name` on one line, with control characters spelt out as escapes."""
    line = re.sub("[\t\r\n]+", " ", str(name))
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], line)


def width(text: str) -> int:
    """The terminal columns that printable `text` takes: two for a Chinese character."""
    return max(wcswidth(text), 0)


def shorten(text: str, limit: int) -> str:
    """`text` within `limit` columns. The middle goes, as names often differ only at the end."""
    if width(text) <= limit:
        return text
    head, tail = text[: limit * 3 // 5], text[-(limit * 2 // 5) :]
    while width(short := f"{head}…{tail}") > limit:
        head, tail = (head[:-1], tail) if width(head) > 1.5 * width(tail) else (head, tail[1:])
    return short


def percent(share: float | None) -> str:
    """A share as a percentage. Only a perfect score reads 100.0%; an undefined one is a dash."""
    if share is None or share != share:
        return "-"
    digits = next((d for d in range(1, 5) if share >= 1 - 1e-12 or round(100 * share, d) < 100), 5)
    return f"{share:.{digits}%}"


def number(value: float, digits: int = 4) -> str:
    """A quantity in any unit, to at least `digits` significant digits; a dash if undefined."""
    if math.isnan(value):
        return "-"
    if value == 0:
        return "0"
    if not 1e-3 <= abs(value) < 1e9:
        return f"{value:.{digits - 1}e}"
    decimals = digits - 1 - math.floor(math.log10(abs(value)))
    return f"{value:,.{max(decimals, 0)}f}"


def align(rows: Sequence[Sequence[str]]) -> str:
    """A plain-text table: the first column to the left, the others to the right."""
    widths = [max(map(width, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        pads = [" " * (size - width(cell)) for cell, size in zip(row, widths, strict=True)]
        rest = [pad + cell for pad, cell in zip(pads[1:], row[1:], strict=True)]
        lines.append("  ".join([row[0] + pads[0], *rest]).rstrip())
    return "\n".join(lines)
