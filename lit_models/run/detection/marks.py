"""Columns that are constant in the healthy rows and move in faults.

Such a column is a valve that must be watched, or the label again, which would find every fault in
the test and none in use. Faults may not choose the columns, so the user does.
"""

from collections import Counter

import numpy as np
import pandas as pd

from lit_models.data import names
from lit_models.data.names import listing
from lit_models.reading.samples import Samples

_STILL = 0.99  # of the healthy rows have the usual value, since labels have their slips
_LOOKED_AT = 100  # rows, to find that value
_MOST_CODES = 20  # different values; more are readings
_NEARLY_ALL = 0.9  # of the faulty rows: a sensor seldom shows every fault
_WORTH_SAYING = 0.1  # of the faulty rows


def check(trained: pd.DataFrame, faults: pd.DataFrame, samples: Samples) -> None:
    """Ask about the flags and codes that look like a part of the label of `samples`."""
    marks = _marks(trained, faults)
    doubted = [
        name
        for name, moved in marks.items()
        if name not in samples.keep
        and _are_codes(faults[name][moved])
        and not names.is_equipment(name)
    ]
    if _share(marks, doubted) < _NEARLY_ALL:
        order = samples.source.columns
        after_label = order[order.index(samples.source.labels[-1]) :]
        doubted = [n for n in doubted if n in after_label or names.VERDICT.search(names.words(n))]
    if doubted:
        given = ",".join(doubted)
        raise ValueError(
            f"{_describe(marks, doubted)} What only restates the label would flatter the scores: "
            f'give --drop "{given}". To watch what the machine itself reports, give --keep.'
        )


def cautions(trained: pd.DataFrame, faults: pd.DataFrame) -> list[str]:
    marks = _marks(trained, faults)
    if _share(marks, list(marks)) < _WORTH_SAYING:
        return []
    return [
        f"{_describe(marks, list(marks))} If that only restates the label, the scores are "
        "flattered: give --drop."
    ]


def _marks(trained: pd.DataFrame, faults: pd.DataFrame) -> dict[str, np.ndarray]:
    """For each such column, which of the faulty rows it marks."""
    marks = {}
    for name, values in trained.items():
        present = values.dropna().to_numpy()
        if not len(present) or not len(faults):
            continue
        usual, _ = Counter(present[:_LOOKED_AT].tolist()).most_common(1)[0]
        if (present == usual).mean() >= _STILL:
            moved = (faults[name].notna() & (faults[name] != usual)).to_numpy(bool)
            if moved.any():
                marks[str(name)] = moved
    return marks


def _are_codes(values: pd.Series) -> bool:
    is_reading = values.dtype.kind == "f" and (values % 1 != 0).any()
    return not is_reading and values.nunique() <= _MOST_CODES


def _share(marks: dict[str, np.ndarray], columns: list[str]) -> float:
    return float(np.any([marks[name] for name in columns], axis=0).mean())


def _describe(marks: dict[str, np.ndarray], columns: list[str]) -> str:
    verb = "keeps" if len(columns) == 1 else "keep"
    return (
        f"{listing(columns)} {verb} one value in the healthy rows, and another in "
        f"{_share(marks, columns):.0%} of the faulty ones."
    )
