"""Finding the label among the columns: by its name, or else by its contents and place."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from lit_models.data.columns import Column
from lit_models.data.names import PREDICTION, QUANTITY, NotHere, label_rank
from lit_models.data.selection import restates
from lit_models.reading.classes import (
    FEW,
    SEVERAL_FILES,
    is_dense,
    is_pattern,
    join_flags,
    objection,
    unfit,
)

_LISTED = 40  # candidates in a question, beside the likely ones; an image has hundreds
_PIXEL_LEVELS = 10  # a scale with more steps is no rating, and so no set of classes


@dataclass(eq=False)
class Candidate:
    """A column that could be the label, or flag columns that could be it together."""

    parts: list[Column]
    joined: Column

    @property
    def is_words(self) -> bool:
        return len(self.parts) == 1 and not self.joined.is_numeric


def named_label(columns: Sequence[Column], useful: Sequence[Column]) -> Column | None:
    """The column whose name says most clearly that it is the label, if any does."""
    in_block = one_hot(useful) + one_hot(useful[::-1])
    ranks = {column: _rank(column, columns) for column in columns}
    # "fault_a" is one of several one-hot columns, but "class" beside its complement is not.
    named = [c for c in columns if ranks[c] == 3 or (ranks[c] == 2 and c not in in_block)]
    if fit := [column for column in named if objection(column) is None]:
        best = max(ranks[column] for column in fit)
        rivals = [Candidate([column], column) for column in fit if ranks[column] == best]
        if chosen := _only(rivals):
            return chosen.joined
        raise _question(rivals, [])
    for column in named:
        # To take another column would answer another question. A "diagnosis" may be free text.
        if ranks[column] == 3 or column.is_numeric or len(column.sample.counts) <= FEW:
            raise NotHere(unfit(column))
    return None


def likely_label(
    columns: Sequence[Column], useful: Sequence[Column], parts: Column | None, ask: bool
) -> list[Column]:
    """The label's columns where no name tells, by the rules in docs/files.md.

    `parts` names each row's sheet or file, and is the label if no column is likely to be. If one
    is, `ask` says that the parts remain its rival.
    """
    candidates = _candidates(useful)
    likely = _likely(candidates, useful)
    if parts is not None and (ask or not likely):
        likely.insert(0, Candidate([parts], parts))
        if _only(likely):
            return [parts]
    if not candidates:
        raise NotHere(_no_classes(columns[-1]))
    last = useful[-1]
    if QUANTITY.search(last.words) and objection(last):
        raise NotHere(unfit(last))
    chosen = _only(likely)
    if chosen is None or _is_doubtful(chosen, candidates, useful, columns[-1]):
        if parts is not None and not ask:
            likely.append(Candidate([parts], parts))
        raise _question(likely, candidates)
    return chosen.parts


def _candidates(useful: Sequence[Column]) -> list[Candidate]:
    groups = [[column] for column in useful if could_be_label(column)]
    if useful and [useful[-1]] not in groups and _few_values(useful[-1].sample, FEW // 2):
        groups.append([useful[-1]])  # Sizes or loads such as 0.007, 0.014, 0.021.
    for inwards in (useful, useful[::-1]):
        block = one_hot(inwards)
        flags = sorted(block or takewhile(_is_flag, inwards), key=useful.index)
        groups = [group for group in groups if len(group) > 1 or group[0] not in block]
        if len(flags) > 1 and flags not in groups:
            groups.append(flags)
    joined = [Candidate(g, join_flags(g, f"{g[0].name}..{g[-1].name}")) for g in groups]
    return [c for c in joined if len(c.parts) == 1 or could_be_label(c.joined)]


def _likely(candidates: list[Candidate], useful: Sequence[Column]) -> list[Candidate]:
    """The candidates that their place, their name or their words speak for."""
    if not candidates:
        return []
    last = [c for c in candidates if useful[-1] in c.parts]
    first = [c for c in candidates if useful[0] in c.parts]
    words = [c for c in candidates if c.is_words]
    hinted = [c for c in candidates if _is_hinted(c, useful)]
    if hinted_last := [c for c in last if c in hinted]:
        return hinted_last[:1]
    rivals = words + first
    if last and last[0].is_words:
        # Words in the last column outweigh other words inside the table, or numbers in the first.
        rivals = [] if words == last else first
    # Codes in the first column must look the part, and pixels in the last are no rivals.
    rivals = [c for c in rivals if not c.joined.is_numeric or _is_code(c.joined, useful)]
    if _like_others(useful[-1], useful) and useful[-1].present.max() >= _PIXEL_LEVELS:
        last = []
    return [c for c in candidates if c in rivals + hinted + last]


def _is_doubtful(
    chosen: Candidate, candidates: list[Candidate], useful: Sequence[Column], final: Column
) -> bool:
    """Whether the one likely column may as well be a feature of a table with no label."""
    column = chosen.joined
    if _is_hinted(chosen, useful):
        return False
    if useful[0] not in chosen.parts and useful[-1] not in chosen.parts:
        return True
    if PREDICTION.search(column.words):
        return len(candidates) > 1
    if not column.is_numeric:
        return False
    if not final.named and len(final.counts) == 1 and final.numbers.any():
        return True  # The file of one class, with its number last.
    return _like_others(column, useful) or (not column.is_whole and len(candidates) > 1)


def _only(rivals: list[Candidate]) -> Candidate | None:
    """The one candidate, or the most readable of several that divide the rows alike."""
    codes = [rival.joined.sample.codes for rival in rivals]
    if not rivals or not all(restates(codes[0], other) for other in codes[1:]):
        return None
    return max(reversed(rivals), key=lambda rival: rival.is_words)


def _question(likely: list[Candidate], candidates: list[Candidate]) -> ValueError:
    others = [candidate for candidate in candidates if candidate not in likely]
    listed = likely + others[:_LISTED]
    shown = ", ".join(f"{c.joined.name!r} ({len(c.joined.counts)} values)" for c in listed)
    if len(others) > _LISTED:
        shown += f" and {len(others) - _LISTED:,} more"
    if len(listed) > 1:
        return ValueError(
            f"several columns could be the label: {shown}. "
            "Choose one with --label, by name or by position from 1."
        )
    return NotHere(
        f"no column is clearly the label: {shown} could be, but may as well be a measurement. "
        "Name the column of classes with --label. "
        "This tool classifies; it does not predict quantities."
    )


def _no_classes(last: Column) -> str:
    message = (
        "no column holds classes: each has one value, or too many different ones. "
        "This tool classifies; it does not predict quantities. "
        "If there is a column of classes, name it with --label."
    )
    if len(last.counts) == 1:
        message = f"its last column holds a single class or a constant, so {message}"
    return f"{message} {SEVERAL_FILES}"


def _rank(column: Column, columns: Sequence[Column]) -> int:
    if column.words == "y" and any(other.words in ("x", "z") for other in columns):
        return int(column is columns[-1])  # Probably a coordinate.
    return label_rank(column.name) if column.named else 0


def _is_hinted(candidate: Candidate, columns: Sequence[Column]) -> bool:
    hinted = any(_rank(part, columns) for part in candidate.parts)
    return hinted and not is_pattern(candidate.parts)


def _few_values(column: Column, most: int) -> bool:
    return 2 <= len(column.counts) <= min(most, column.counts.sum() / 5)


def could_be_label(column: Column) -> bool:
    """Whether the contents alone, with no name to go by, look like classes."""
    column = column.sample if len(column.sample.counts) > 1 else column
    if column.is_numeric and not column.is_whole:
        return False
    classes, rows = len(column.counts), column.counts.sum()
    if classes < 2 or 2 * rows < len(column):
        return False
    if not column.is_numeric:
        return classes <= min(200, rows / 2)
    if is_dense(column):
        return classes <= min(100, rows / (2 if classes <= 5 else 4))
    return _few_values(column, FEW) and np.median(column.counts) > 2


def _is_code(column: Column, columns: Sequence[Column]) -> bool:
    """Whether a numeric column looks like class codes rather than like a count or a rating."""
    counts = column.sample.counts
    spread = counts.min() > 1 and counts.max() < 0.8 * counts.sum()
    tidy = len(counts) <= 5 or (is_dense(column.sample) and spread)
    return tidy and not _like_others(column, columns)


def _like_others(column: Column, columns: Sequence[Column]) -> bool:
    """Whether most columns have the range of this one, as pixels and ratings do."""
    if not column.is_numeric or len(columns) < 5 or len(column.sample.counts) < 3:
        return False
    top, others = column.sample.present.max(), columns[:: 1 + len(columns) // 50]
    alike = [
        c for c in others if c.is_whole and abs(c.sample.present.max(initial=0) - top) <= top / 8
    ]
    return 2 * len(alike) > len(others)


def _is_flag(column: Column) -> bool:
    return column.is_whole and bool(np.isin(column.present, (0, 1)).all())


def one_hot(columns: Sequence[Column]) -> list[Column]:
    """The first columns, if in each row exactly one of them is 1 and the others are 0."""
    total: np.ndarray | int = 0
    for count, column in enumerate(takewhile(_is_flag, columns), 1):
        total = total + column.numbers
        known = total[~np.isnan(total)]
        if count > 1 and len(known) and (known == 1).all():
            return list(columns[:count])
    return []
