"""What one cell holds: a number, a time, text or nothing, in the spellings that people use."""

import math
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
import pandas as pd

_ERRORS = "#N/A #DIV/0! #VALUE! #REF! #NAME? #NUM! #NULL! #SPILL! #CALC!"
_NOTHING = "? ？ NA N/A n/a NaN nan NAN NaT NULL null <NA> <missing> <undefined>"
# Among text these may be real values: the fault "None", the class "-".
_NO_NUMBER = (
    "- -- --- — —— – / \\ . na None none Null -nan ND nd N.D. n.d. n.a. missing 无 空 缺失 未检出"
)
MISSING = frozenset(["", *_ERRORS.split(), *_NOTHING.split()])
MISSING_NUMBER = MISSING | frozenset(_NO_NUMBER.split())

PADDED = re.compile(r"0\d+")
_UNPRINTABLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f-\x9f\u200b\ufeff]")
_PLAIN = re.compile(r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf(?:inity)?)", re.I)
_LETTER = r"[^\W\d_]"
_SIMPLE_UNIT = rf"(?:{_LETTER}|[%°€$£])(?:{_LETTER}|/|(?<=[ms])[23]$){{0,7}}"
# As in m3/h, N·m, 1/min and dB(A). Only after a space, since "2m3" may well be a code.
_COMPOUND_UNIT = rf"(?:1/|°)?{_LETTER}(?:{_LETTER}|[/·⋅*]|\^?-?[1-4]|\({_LETTER}\)){{0,11}}"
_WRITTEN = re.compile(
    r"(?P<open>\()?(?P<sign>[-+])?[$€£¥]? ?(?P<late_sign>-)?"
    r"(?P<digits>\d{1,3}(?:[ ']\d{3})+(?:[.,]\d+)?|\d*(?:[.,]\d+)+|\d+)(?:[ed](?P<power>[-+]?\d+))?"
    rf"(?P<minus>-)? ?(?P<unit>{_SIMPLE_UNIT}|(?<= ){_COMPOUND_UNIT})?(?(open)\))",
    re.I,
)
_GROUPED = {mark: re.compile(rf"[1-9]\d{{0,2}}(?:\{mark}\d{{3}})+") for mark in ".,"}
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"\d{1,2}:\d\d(?::\d\d)?(?:[.,]\d+)?(?: ?[ap]m)?(?: ?(?:z|utc|gmt|[-+]\d\d:?\d\d))?"
_TIME = re.compile(
    rf"(?:\d{{4}}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2\d\d(?:\d\d)?|\d{{4}}年\d\d?月(?:\d\d?日)?"
    rf"|\d\d?[- ]{_MONTH}[- ,]+\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}|\d{{4}}[-/](?:0[1-9]|1[0-2]))"
    rf"(?:[t ,]*{_CLOCK})?|{_CLOCK}",
    re.I,
)
_NO_DATE = re.compile(r"\d\d?:\d\d")
_ANY_DAY = "1970-01-01"  # for a time of day, to which pandas would give today's date
YEAR_FIRST = re.compile(r"\d{4}")
_LONGEST_NUMBER = 64


def text_of(cell: object) -> str:
    """The cell as a person would read it; "" if it is empty. 3.0 is "3" in every format."""
    if isinstance(cell, str):
        if not (cell.isascii() and cell.isprintable()):
            cell = unicodedata.normalize("NFC", _UNPRINTABLE.sub("", cell))
        return " ".join(cell.split())
    if isinstance(cell, float | np.floating):
        return "" if math.isnan(cell) else str(cell + 0).removesuffix(".0")
    return "" if cell is None or cell is pd.NaT or cell is pd.NA else str(cell)


def fold(text: str) -> str:
    """What two spellings of one value share: no case, full-width forms or closing full stop."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return folded.rstrip(".。") or folded


def _written(text: str) -> re.Match[str] | None:
    return _WRITTEN.fullmatch(_narrow(text)) if len(text) <= _LONGEST_NUMBER else None


def _narrow(text: str) -> str:
    if text.isascii():
        return text
    return unicodedata.normalize("NFKC", text).replace("−", "-").replace("–", "-").replace("’", "'")


def _marks(digits: str) -> list[str]:
    """The decimal marks under which `digits` is a number. "1,234" is one under both."""
    marks = []
    for mark, other in (".,", ",."):
        whole, _, fraction = digits.partition(mark)
        if (not fraction or fraction.isdigit()) and (
            other not in whole or _GROUPED[other].fullmatch(whole)
        ):
            marks.append(mark)
    return marks


def decimal_mark(cells: Iterable[object]) -> str | None:
    """The decimal mark that most of the telling cells use; None where no cell tells."""
    votes = {".": 0, ",": 0}
    for cell in cells:
        if isinstance(cell, str) and not cell.isdigit() and (match := _written(text_of(cell))):
            marks = _marks(match["digits"])
            if len(marks) == 1:
                votes[marks[0]] += 1
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def number_of(text: str, decimal: str | None = ".") -> tuple[float, str] | None:
    """The number in a cell's text and the unit after it, or None.

    `decimal` settles "1,234" and "1.234". Without it the first is refused.
    """
    if decimal != "," or "." not in text:
        narrow = _narrow(text)
        if len(text) <= _LONGEST_NUMBER and _PLAIN.fullmatch(narrow):
            return float(narrow), ""
    if (match := _written(text)) is None:
        return None
    digits = match["digits"].replace(" ", "").replace("'", "")
    marks = _marks(digits)
    if not marks:
        return None
    if len(marks) > 1 and decimal is None and "," in digits:
        raise ValueError(
            f"the comma in {text!r} may mark decimals or thousands. "
            "Say which mark is the decimal one: --decimal , or --decimal ."
        )
    mark = marks[0] if len(marks) == 1 else decimal or "."
    digits = digits.replace("," if mark == "." else ".", "").replace(",", ".")
    value = float(f"{digits}e{match['power'] or 0}")
    if match["open"] or match["minus"] or match["late_sign"] or match["sign"] == "-":
        value = -value
    # A spreadsheet holds 45% as 0.45, and its CSV export must give the same table.
    return (value / 100, "") if match["unit"] == "%" else (value, match["unit"] or "")


@lru_cache(maxsize=4096)
def is_number(text: str) -> bool:
    """Whether the text is a number with no unit."""
    number = number_of(text)
    return number is not None and not number[1]


def class_key(text: str) -> str:
    """What all spellings of one class share: "02", "2.0" and "2" are "2"."""
    if re.fullmatch("[0-9]+", text):
        return text.lstrip("0") or "0"
    number = number_of(text, "," if "," in text else ".")
    return text_of(number[0]) if number and not number[1] else fold(text)


def is_time(text: str) -> bool:
    return len(text) <= _LONGEST_NUMBER and _TIME.fullmatch(_narrow(text)) is not None


def is_time_of_day(text: str) -> bool:
    """Whether a time has no date."""
    return _NO_DATE.match(_narrow(text)) is not None


def parse_times(texts: list[str]) -> pd.DatetimeIndex:
    """Dates and times, given in the order of the file, as values that sort. Others are NaT."""
    texts = [re.sub("[年月]", "-", _narrow(t)).replace("日", " ").strip("- ") for t in texts]
    texts = [f"{_ANY_DAY} {text}" if is_time_of_day(text) else text for text in texts]
    # pandas would read "now" and "today" from this computer's clock.
    cells = pd.Series([text if re.search(r"\d", text) else None for text in texts], dtype=object)
    is_year_first = np.array([YEAR_FIRST.match(text) is not None for text in texts], bool)
    short = [m for text in texts if (m := re.match(r"(\d\d?)([-/.])(\d\d?)\2", text))]
    # A placeholder such as 99/99/9999 says nothing about the others.
    short = [m for m in short if 1 <= min(int(m[1]), int(m[3])) <= 12]

    def read(some: pd.Series, day_first: bool) -> pd.Series:
        return pd.to_datetime(some, format="mixed", dayfirst=day_first, utc=True, errors="coerce")

    def parse(day_first: bool) -> pd.DatetimeIndex:
        # Told that the day is first, pandas would take 2024-12-01 for 12 January.
        parts = [read(cells[is_year_first], False), read(cells[~is_year_first], day_first)]
        times = pd.concat([part for part in parts if len(part)] or parts).sort_index()
        return pd.DatetimeIndex(times).tz_localize(None)

    if not short or any(int(m[3]) > 12 for m in short):
        return parse(False)
    if any(int(m[1]) > 12 or m[2] == "." for m in short):
        return parse(True)
    month_first, day_first = parse(False), parse(True)
    if np.array_equal(month_first.argsort(), day_first.argsort()):
        return month_first
    for times in (month_first, day_first):
        if times.dropna().is_monotonic_increasing:
            return times
    raise ValueError(
        f"{short[0].string!r} may be day first or month first. Write dates as 2024-12-31."
    )
