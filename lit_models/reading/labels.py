"""Finding the label among the columns: by its name, or else by its contents and place."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lit_models.data import runs
from lit_models.data.bookkeeping import EVEN_STEPS
from lit_models.data.columns import Column
from lit_models.data.names import (
    CONDITION,
    MEASURED,
    OUTCOME,
    PLACE,
    PREDICTION,
    QUANTITY,
    REMAINING_LIFE,
    SOURCE,
    NotHere,
    label_rank,
    listing,
)
from lit_models.data.selection import restates
from lit_models.reading.candidates import (
    Candidate,
    could_be_label,
    countdowns,
    find_candidates,
    is_code,
    is_flag,
    is_whole_or_words,
    like_others,
    one_hot,
)
from lit_models.reading.classes import (
    FEW,
    NO_FAULTS,
    SEVERAL_FILES,
    is_pattern,
    objection,
    unfit,
)
from lit_models.reading.quantities import is_measured, is_named_as_classes

_LISTED = 40  # candidates in a question, beside the likely ones; an image has hundreds
_PIXEL_LEVELS = 10  # a scale with more steps is no rating, and so no set of classes
_EVERYDAY = ("class", "classe", "clase", "klasse")  # also of tickets, ships and insulation
HANDFUL = 20  # in fewer rows, any column of small whole numbers passes for classes


def stored_label(label: Column, features: list[Column]) -> Column:
    """The label that is stored apart, unless it is a vector of folds or of readings beside a
    labelled matrix."""
    if is_condition(label) or (is_measured(label) and not _says_label(label)):
        ends = features[:1] + features[1:][-1:]
        return choose([label, *(end for end in ends if _is_rival(end, features))])
    return label


def named_label(
    columns: Sequence[Column], useful: Sequence[Column], parts: list[Column], arff: bool
) -> tuple[Column, list[str]] | None:
    """The column whose name says most clearly that it is the label, if any does, and notes.

    `parts` name each row's sheet, file or folder.
    """
    in_block = one_hot(useful) + one_hot(useful[::-1])
    ranks = {column: name_rank(column, columns) for column in columns}
    # "fault_a" is one of several one-hot columns, but "class" beside its complement is not.
    named = [c for c in columns if ranks[c] == 3 or (ranks[c] == 2 and c not in in_block)]
    if fit := [column for column in named if objection(column) is None]:
        best = max(ranks[column] for column in fit)
        chosen = choose([column for column in fit if ranks[column] == best])
        rivals = [c for c in useful[-1:] if _is_rival(c, useful) and not _follows(c, chosen)]
        placed = chosen in useful[:1] and not (arff and OUTCOME.search(useful[-1].words))
        if chosen.words in _EVERYDAY and not placed:
            chosen = choose([chosen, *rivals])
        return chosen, passed_over(rivals)
    if measured := [column for column in named if is_measured(column)]:
        return _named_quantity(measured, columns, useful, parts)
    for column in named:
        # To take another column would answer another question. A "diagnosis" may be free text.
        if ranks[column] == 3 or column.is_numeric or len(column.sample.counts) <= FEW:
            raise NotHere(unfit(column))
    return None


def _named_quantity(
    measured: list[Column], columns: Sequence[Column], useful: Sequence[Column], parts: list[Column]
) -> tuple[Column, list[str]]:
    """A continuous "target" or "y" is the label, but only the last place puts it above classes."""
    best = max(name_rank(column, columns) for column in measured)
    named = [column for column in measured if name_rank(column, columns) == best]
    rivals = [column for column in useful if column not in named and _is_rival(column, useful)]
    is_last = named[-1] in (columns[-1], *useful[-1:])
    if not is_last:
        likely = _likely(find_candidates(useful), useful)
        rivals += [c.joined for c in likely if not set(c.parts) & {*named, *rivals}] + parts
    if len(named) > 1 or (not is_last and (best < 3 or rivals)):
        raise _question([Candidate([c], c) for c in named + rivals], [])
    if best < 3:
        return choose(named + rivals), []
    return named[0], passed_over(rivals)


def likely_label(
    columns: Sequence[Column],
    useful: Sequence[Column],
    parts: list[Column],
    ask: bool,
    quantities: list[Column],
) -> tuple[list[Column], list[str]]:
    """The label's columns where no name tells, by the rules in docs/files.md, and notes.

    `parts` name each row's sheet, file or folder, and give the label if no column is likely to.
    If one is, `ask` says that the parts remain its rivals. `quantities` is what `last_quantity`
    gives, or empty if only classes will do.
    """
    candidates = [c for c in find_candidates(useful) if c.joined not in quantities]
    likely = _likely(candidates, useful)
    names = [Candidate([part], part) for part in parts]
    if names and (ask or all(is_condition(c.joined) for c in likely)):
        if _only(names + likely) is None:
            raise _question(names + likely, candidates)
        return parts[:1], passed_over(quantities)
    measured = [Candidate([column], column) for column in quantities]
    is_outcome = any(QUANTITY.search(c.words) or REMAINING_LIFE.search(c.words) for c in quantities)
    if quantities and all(is_condition(c.joined) for c in candidates):
        # A site or a subject in the first column may be the class, and a strength its feature.
        first = [c for c in candidates if useful[0] in c.parts and not is_outcome]
        if first and not runs.is_series_within(useful[0], columns, quantities[0].numbers):
            raise _question(measured + first, candidates)
        return quantities, passed_over([c.joined for c in candidates])
    if not candidates:
        raise NotHere(_no_classes(columns[-1]))
    last = useful[-1]
    if is_outcome:
        raise _question(measured + likely, candidates)
    if QUANTITY.search(last.words) and objection(last):
        raise NotHere(unfit(last))
    chosen = _only(likely)
    if chosen is None or _is_doubtful(chosen, candidates, useful, columns[-1]):
        raise _question(measured + likely + names, candidates)
    if not _is_hinted(chosen, useful) and (lives := countdowns(chosen.joined, columns)):
        raise _question([chosen, *(Candidate([life], life) for life in lives)], candidates)
    others = [c.joined for c in candidates if not set(c.parts) & set(chosen.parts)]
    rivals = [c for c in others if c is last or _is_rival(c, useful)]
    return chosen.parts, passed_over(rivals + quantities)


def quantity_label(columns: Sequence[Column], useless: dict[str, str]) -> tuple[Column, str]:
    """The label where the user has asked for a quantity, and how it was recognised."""
    numeric = [column for column in columns if column.is_numeric and len(column.counts) > 1]
    named = [
        column
        for column in numeric
        if (name_rank(column, columns) == 3 or REMAINING_LIFE.search(column.words))
        and (is_measured(column) or not is_named_as_classes(column))
    ]
    if len(named) > 1:
        raise _question([Candidate([column], column) for column in named], [])
    if named:
        return named[0], "by its name"
    # A quantity may rise or fall as evenly as a clock.
    filled = [column for column in columns if useless.get(column.name, EVEN_STEPS) == EVEN_STEPS]
    if not filled or filled[-1] not in numeric:
        raise NotHere("its last column holds no quantity. Name the one to predict with --label.")
    return filled[-1], "the last column"


def last_quantity(columns: Sequence[Column], useful: Sequence[Column]) -> list[Column]:
    """The last column, if it is continuous and named as an outcome. Its place alone says nothing,
    since a table of features ends in such a column too."""
    # Remaining life is not among the useful columns where it falls as evenly as a clock.
    for column in (columns[-1], *useful[-1:]):
        named_so = any(kind.search(column.words) for kind in (QUANTITY, REMAINING_LIFE, MEASURED))
        if named_so and is_measured(column):
            return [column]
    return []


def named_as_label(columns: Sequence[Column]) -> list[str]:
    """The names of those that would be the label if they stood last."""
    return [c.name for c in columns if label_rank(c.name) > 1 or last_quantity([c], [])]


def _says_label(column: Column) -> bool:
    return label_rank(column.name) > 1 or column.words == "t"  # Matlab's users write P and T


def passed_over(rivals: list[Column]) -> list[str]:
    return on_rivals([rival.name for rival in rivals])


def on_rivals(names: Sequence[str]) -> list[str]:
    return [f"Could be the label too: {listing(names)} (see --label)."] if names else []


def ends_stand_out(columns: Sequence[Column]) -> bool:
    """Whether a label could be told at either end, if these may as well be a table's samples."""
    inner = columns[1:-1]
    possible = sum(map(could_be_label, inner))
    if possible and len(columns[0]) < min(HANDFUL, len(columns) / 3):
        return False
    # Measurements beside whole numbers are features of several kinds; samples would be alike.
    if 2 * possible <= len(inner) or not all(map(is_whole_or_words, inner)):
        return True
    sizes = np.array([len(column.sample.counts) for column in inner])
    for end in filter(could_be_label, (columns[0], columns[-1])):
        size = len(end.sample.counts)
        alike = abs(sizes - size) <= size / 4
        if end.is_numeric != inner[0].is_numeric or alike.mean() < 0.1:
            return True
    return False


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
    elif last and len(words) > 1 and is_flag(end):
        rivals = first  # Several columns of words are the features of a yes or no.
    # Codes in the first column must look the part.
    rivals = [c for c in rivals if not c.joined.is_numeric or is_code(c.joined, useful)]
    opening = [c for c in rivals if c in first]
    if like_others(end, useful):
        # Pixels in the last column are no rivals, nor are ratings if words stand first.
        if end.present.max() >= _PIXEL_LEVELS or any(c.is_words for c in opening):
            last = []
    elif opening and not is_whole_or_words(end):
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
    if PREDICTION.search(column.words) or is_condition(column):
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
    return like_others(column, useful) or (not column.is_whole and len(candidates) > 1)


def is_condition(column: Column) -> bool:
    named_so = any(kind.search(column.words) for kind in (CONDITION, SOURCE, PLACE))
    return bool(named_so) and not label_rank(column.name)


def _is_rival(column: Column, columns: Sequence[Column]) -> bool:
    """Whether a column holds words or codes, under a name that does not speak against it."""
    if not could_be_label(column) or is_condition(column) or PREDICTION.search(column.words):
        return False
    return not column.is_numeric or is_code(column, columns)


def _follows(column: Column, label: Column) -> bool:
    """Whether the class all but settles the column, as it does a coarser label."""
    rows = pd.crosstab(label.sample.codes, column.sample.codes).to_numpy()
    exceptions = rows.sum() - rows.max(axis=1).sum()
    return bool(exceptions <= 0.1 * (rows.sum() - rows.sum(axis=0).max()))


def choose(columns: list[Column]) -> Column:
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
        f"Name the column of classes, or the quantity to predict, with --label. {NO_FAULTS}"
    )


def _no_classes(last: Column) -> str:
    message = (
        "no column holds classes: each has one value, or too many different ones. "
        "Name the classes or the quantity to predict with --label, or give --task quantity "
        "to predict the last column. If there is a row of classes, give --transpose."
    )
    if len(last.counts) == 1:
        message = f"its last column holds a single class or a constant, so {message}"
    return f"{message} {NO_FAULTS} {SEVERAL_FILES}"


def name_rank(column: Column, columns: Sequence[Column]) -> int:
    if column.words == "y" and any(other.words in ("x", "z") for other in columns):
        return int(column is columns[-1])  # Probably a coordinate.
    return label_rank(column.name) if column.named else 0


def _is_hinted(candidate: Candidate, columns: Sequence[Column]) -> bool:
    hinted = any(name_rank(part, columns) for part in candidate.parts)
    return hinted and not is_pattern(candidate.parts)
