"""Keeping the spelling of classes that look like numbers, such as "007" and "1.10".

The label is not known until a text file is parsed, and parsing it again would take as long. So the
columns that may turn out to need it are read as text, which is cheap with few values.
"""

import csv
import io
import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from lit_models.data.columns import factorize
from lit_models.data.names import label_rank

_PLAIN = re.compile(r"0|-?[1-9]\d*")
_MOST_COLUMNS = 2  # each costs up to a tenth of a narrow file's time
_ROWS_OF_A_VALUE = 3  # at least, on average


def likely_classes(rows: dict[int, list[str]], start: int, numeric: Collection[int]) -> list[int]:
    """Of the `numeric` columns, by the first `rows`. The samples begin with row `start`."""
    data = [row for number, row in rows.items() if number >= start]
    above = [row for number, row in rows.items() if number < start]
    last, found = max(numeric, default=0), []
    for place in numeric:
        values = {row[place] for row in data if place < len(row)} - {""}
        if _ROWS_OF_A_VALUE * len(values) > len(data):
            continue
        is_plain = all(_PLAIN.fullmatch(value) for value in values)
        if is_plain and len(values) > 1:
            continue
        is_named = any(label_rank(row[place]) for row in above if place < len(row))
        # A table that is sorted by its class shows only the first one, which is often 0.
        if not is_plain or is_named or place == last:
            found.append((is_named, place))
    return [place for _, place in sorted(found)[-_MOST_COLUMNS:]]


def parsed(texts: pd.Series, decimal: str, missing: Sequence[str]) -> np.ndarray:
    """What pandas' parser would have made of a column. Each different cell is parsed once."""
    codes, cells = factorize(texts.to_numpy())
    lines = io.StringIO()
    csv.writer(lines, quoting=csv.QUOTE_ALL).writerows([cell] for cell in cells)
    if (codes < 0).any() or not len(cells):
        lines.write('""\n')  # last, for the code -1
    lines.seek(0)
    table = pd.read_csv(
        lines,
        sep="\t",
        header=None,
        decimal=decimal,
        keep_default_na=False,
        na_values=missing,
        skip_blank_lines=False,
        low_memory=False,
    )
    return table[0].to_numpy()[codes]
