"""The order of times, however they are written."""

import re
from typing import Any

import pandas as pd

from lit_models.data.columns import Column

_DIGITS = re.compile(r"\d+")
_YEAR_DIGITS = 4


def in_order(times: Any) -> pd.Series:
    """Values that sort as the times do. Text that gives no order is refused."""
    series = pd.Series(times)
    if series.dtype.kind in "biufMm" or getattr(series.dtype, "ordered", False):
        return series
    column = Column.of(series.astype(object), "times", None)
    if column.is_time or column.is_numeric:
        return pd.Series(column.sortable())
    # "day9" and "day10", or "2024-W07": the numbers alone differ, and the largest unit is first.
    codes, texts = column.spellings
    numbers = [_DIGITS.findall(text) for text in texts]
    one_form = len({_DIGITS.sub("0", text) for text in texts}) == 1
    if not one_form or not all(len(n) == 1 or (n and len(n[0]) == _YEAR_DIGITS) for n in numbers):
        raise ValueError(
            f"times such as {texts[0]!r} have no clear order. Give dates or numbers, "
            "or put the year first."
        )
    keys = [" ".join(digits.zfill(20) for digits in found) for found in numbers]
    return pd.Series([*keys, None]).take(codes)
