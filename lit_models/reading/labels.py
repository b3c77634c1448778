"""Finding the label among the columns: by its name, or else by its contents and place."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
import pandas as pd

from lit_models.data.columns import Column
from lit_models.data.names import (
    CONDITION,
    OUTCOME,
    PLACE,
    PREDICTION,
    QUANTITY,
    SOURCE,
    NotHere,
    label_rank,
    listing,
)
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
_EVERYDAY = ("class", "classe", "clase", "klasse")  # also of tickets, ships and insulation
_HANDFUL = 20  # in fewer rows, any column of small whole numbers passes for classes


@dataclass(eq=False)
class Candidate:
    """A column that could be the label, or flag columns that could be it together."""

    parts: list[Column]
    joined: Column

    @property
    def is_words(self) -> bool:
        return len(self.parts) == 1 and not self.joined.is_numeric


def stored_label(label: Column, features: list[Column]) -> Column:
    """The label that is stored apart, unless it is a vector of folds beside a labelled matrix."""
    if _is_condition(label):
        ends = features[:1] + features[1:][-1:]
        return _choose([label, *(end for end in ends if _is_rival(end, features))])
    return label


def named_label(
    columns: Sequence[Column], useful: Sequence[Column], arff: bool
) -> tuple[Column, list[str]] | None:
    """The column whose name says most clearly that it is the label, if any does, and notes."""
    in_block = one_hot(useful) + one_hot(useful[::-1])
    ranks = {column: _rank(column, columns) for column in columns}
    # "fault_a" is one of several one-hot columns, but "class" beside its complement is not.
    named = [c for c in columns if ranks[c] == 3 or (ranks[c] == 2 and c not in in_block)]
    if fit := [column for column in named if objection(column) is None]:
        best = max(ranks[column] for column in fit)
        chosen = _choose([column for column in fit if ranks[column] == best])
        rivals = [c for c in useful[-1:] if _is_rival(c, useful) and not _follows(c, chosen)]
        placed = chosen in useful[:1] and not (arff and OUTCOME.search(useful[-1].words))
        if chosen.words in _EVERYDAY and not placed:
            chosen = _choose([chosen, *rivals])
        return chosen, _passed_over(rivals)
    for column in named:
        # To take another column would answer another question. A "diagnosis" may be free text.
        if ranks[column] == 3 or column.is_numeric or len(column.sample.counts) <= FEW:
            raise NotHere(unfit(column))
    return None


def likely_label(
    columns: Sequence[Column], useful: Sequence[Column], parts: list[Column], ask: bool
) -> tuple[list[Column], list[str]]:
    """The label's columns where no name tells, by the rules in docs/files.md, and notes.

    `parts` name each row's sheet, file or folder, and give the label if no column is likely to.
    If one is, `ask` says that the parts remain its rivals.
    """
    candidates = _candidates(useful)
    likely = _likely(candidates, useful)
    names = [Candidate([part], part) for part in parts]
    if names and (ask or all(_is_condition(c.joined) for c in likely)):
        if _only(names + likely) is None:
            raise _question(names + likely, candidates)
        return parts[:1], []
    if not candidates:
        raise NotHere(_no_classes(columns[-1]))
    last = useful[-1]
    if QUANTITY.search(last.words) and objection(last):
        raise NotHere(unfit(last))
    chosen = _only(likely)
    if chosen is None or _is_doubtful(chosen, candidates, useful, columns[-1]):
        raise _question(likely + names, candidates)
    others = [c.joined for c in candidates if not set(c.parts) & set(chosen.parts)]
    return chosen.parts, _passed_over([c for c in others if c is last or _is_rival(c, useful)])


def _passed_over(rivals: list[Column]) -> list[str]:
    names = listing(rival.name for rival in rivals)
    return [f"Could be the label too: {names} (see --label)."] if rivals else []


def ends_stand_out(columns: Sequence[Column]) -> bool:
    """Whether a label could be told at either end, if these may as well be a table's samples."""
    inner = columns[1:-1]
    possible = sum(map(could_be_label, inner))
    if possible and len(columns[0]) < min(_HANDFUL, len(columns) / 3):
        return False
    # Measurements beside whole numbers are features of several kinds; samples would be alike.
    if 2 * possible <= len(inner) or not all(map(_is_whole_or_words, inner)):
        return True
    sizes = np.array([len(column.sample.counts) for column in inner])
    for end in filter(could_be_label, (columns[0], columns[-1])):
        size = len(end.sample.counts)
        alike = abs(sizes - size) <= size / 4
        if end.is_numeric != inner[0].is_numeric or alike.mean() < 0.1:
            return True
    return False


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
    outcomes = [c for c in candidates if len(c.parts) == 1 and OUTCOME.search(c.joined.words)]
    if hinted_last := [c for c in last if c in hinted]:
        return [c for c in outcomes if c not in last] + hinted_last[:1]
    end = useful[-1]
    rivals = words + first
    if last and last[0].is_words:
        # Words in the last column outweigh other words inside the table, or numbers in the first.
        rivals = [] if words == last else first
    elif last and len(words) > 1 and _is_flag(end):
        rivals = first  # Several columns of words are the features of a yes or no.
    # Codes in the first column must look the part.
    rivals = [c for c in rivals if not c.joined.is_numeric or _is_code(c.joined, useful)]
    opening = [c for c in rivals if c in first]
    if _like_others(end, useful):
        # Pixels in the last column are no rivals, nor are ratings if words stand first.
        if end.present.max() >= _PIXEL_LEVELS or any(c.is_words for c in opening):
            last = []
    elif opening and not _is_whole_or_words(end):
        last = []
    return [c for c in candidates if c in rivals + hinted + outcomes + last]


def _is_doubtful(
    chosen: Candidate, candidates: list[Candidate], useful: Sequence[Column], final: Column
) -> bool:
    """Whether the one likely column may as well be a feature of a table with no label."""
    column = chosen.joined
    if _is_hinted(chosen, useful):
        return False
    if useful[0] not in chosen.parts and useful[-1] not in chosen.parts:
        return True
    if PREDICTION.search(column.words) or _is_condition(column):
        return len(candidates) > 1
    # Whoever names the columns need not put the label last, so there the place is weak evidence.
    rivals = [c for c in useful if c not in chosen.parts and c.named and _is_rival(c, useful)]
    if len(chosen.parts) > 1 and rivals:
        return True  # A feature is written as one-hot columns too.
    if column.is_numeric and column is useful[-1] and rivals and rivals == useful[-2:-1]:
        return not _follows(rivals[0], column)  # Measurements, and then two columns of codes.
    if not column.is_numeric:
        return False
    if not final.named and len(final.counts) == 1 and final.numbers.any():
        return True  # The file of one class, with its number last.
    return _like_others(column, useful) or (not column.is_whole and len(candidates) > 1)


def _is_condition(column: Column) -> bool:
    named_so = any(kind.search(column.words) for kind in (CONDITION, SOURCE, PLACE))
    return bool(named_so) and not label_rank(column.name)


def _is_rival(column: Column, columns: Sequence[Column]) -> bool:
    """Whether a column holds words or codes, under a name that does not speak against it."""
    if not could_be_label(column) or _is_condition(column) or PREDICTION.search(column.words):
        return False
    return not column.is_numeric or _is_code(column, columns)


def _follows(column: Column, label: Column) -> bool:
    """Whether the class all but settles the column, as it does a coarser label."""
    rows = pd.crosstab(label.sample.codes, column.sample.codes).to_numpy()
    exceptions = rows.sum() - rows.max(axis=1).sum()
    return bool(exceptions <= 0.1 * (rows.sum() - rows.sum(axis=0).max()))


def _choose(columns: list[Column]) -> Column:
    rivals = [Candidate([column], column) for column in columns]
    if chosen := _only(rivals):
        return chosen.joined
    raise _question(rivals, [])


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
        "If there is a column of classes, name it with --label; "
        "if there is a row of them, give --transpose."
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
    if not _is_whole_or_words(column):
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


def _is_whole_or_words(column: Column) -> bool:
    return column.is_whole or not column.is_numeric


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
