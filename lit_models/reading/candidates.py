"""The columns whose contents could be classes, alone or together as flags."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
import pandas as pd

from lit_models.data.columns import Column
from lit_models.data.runs import counters_within
from lit_models.reading.classes import FEW, is_dense, join_flags

_ONE_WAY = 0.9  # the share of the steps that go in one direction, in a column that is in order


@dataclass(eq=False)
class Candidate:
    """A column that could be the label, or flag columns that could be it together."""

    parts: list[Column]
    joined: Column

    @property
    def is_words(self) -> bool:
        return len(self.parts) == 1 and not self.joined.is_numeric


def find_candidates(useful: Sequence[Column]) -> list[Candidate]:
    groups = [[column] for column in useful if could_be_label(column)]
    if useful and [useful[-1]] not in groups and _few_values(useful[-1].sample, FEW // 2):
        groups.append([useful[-1]])  # Sizes or loads such as 0.007, 0.014, 0.021.
    for inwards in (useful, useful[::-1]):
        block = one_hot(inwards)
        flags = sorted(block or takewhile(is_flag, inwards), key=useful.index)
        groups = [group for group in groups if len(group) > 1 or group[0] not in block]
        if len(flags) > 1 and flags not in groups:
            groups.append(flags)
    joined = [Candidate(g, join_flags(g, f"{g[0].name}..{g[-1].name}")) for g in groups]
    return [c for c in joined if len(c.parts) == 1 or could_be_label(c.joined)]


def _few_values(column: Column, most: int) -> bool:
    return 2 <= len(column.counts) <= min(most, column.counts.sum() / 5)


def could_be_label(column: Column) -> bool:
    """Whether the contents alone, with no name to go by, look like classes."""
    column = column.sample if len(column.sample.counts) > 1 else column
    if not is_whole_or_words(column):
        return False
    classes, rows = len(column.counts), column.counts.sum()
    if classes < 2 or 2 * rows < len(column):
        return False
    if not column.is_numeric:
        return classes <= min(200, rows / 2)
    if is_dense(column):
        return classes <= min(100, rows / (2 if classes <= 5 else 4))
    return _few_values(column, FEW) and np.median(column.counts) > 2


def is_code(column: Column, columns: Sequence[Column]) -> bool:
    """Whether a numeric column looks like class codes rather than like a count or a rating."""
    counts = column.sample.counts
    spread = counts.min() > 1 and counts.max() < 0.8 * counts.sum()
    tidy = len(counts) <= 5 or (is_dense(column.sample) and spread)
    return tidy and not like_others(column, columns)


def like_others(column: Column, columns: Sequence[Column]) -> bool:
    """Whether most columns have the range of this one, as pixels and ratings do."""
    if not column.is_numeric or len(columns) < 5 or len(column.sample.counts) < 3:
        return False
    top, others = column.sample.present.max(), columns[:: 1 + len(columns) // 50]
    alike = [
        c for c in others if c.is_whole and abs(c.sample.present.max(initial=0) - top) <= top / 8
    ]
    return 2 * len(alike) > len(others)


def countdowns(column: Column, columns: Sequence[Column]) -> list[Column]:
    """The columns that may be remaining life, if `column` names machines rather than classes.

    They go in even steps within its values: downwards, or in the last place and in no order.
    """
    found = []
    for counter in counters_within(column, [c for c in columns if c.is_numeric]):
        steps = pd.Series(counter.numbers).groupby(column.codes).diff().dropna()
        rising = (steps > 0).mean()
        if rising < 1 - _ONE_WAY or (counter is columns[-1] and rising < _ONE_WAY):
            found.append(counter)
    return found


def is_whole_or_words(column: Column) -> bool:
    return column.is_whole or not column.is_numeric


def is_flag(column: Column) -> bool:
    return column.is_whole and bool(np.isin(column.present, (0, 1)).all())


def one_hot(columns: Sequence[Column]) -> list[Column]:
    """The first columns, if in each row exactly one of them is 1 and the others are 0."""
    total: np.ndarray | int = 0
    for count, column in enumerate(takewhile(is_flag, columns), 1):
        total = total + column.numbers
        known = total[~np.isnan(total)]
        if count > 1 and len(known) and (known == 1).all():
            return list(columns[:count])
    return []
