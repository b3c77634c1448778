"""Finding the label among the columns, and reading its classes."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from lit_models.data.cells import PADDED, class_key, is_number
from lit_models.data.columns import Column
from lit_models.data.selection import restates
from lit_models.data.names import PREDICTION, QUANTITY, NotHere, label_rank, listing

MAX_CLASSES = 1000
_FEW = 20


def find_label(columns: Sequence[Column], useless: Collection[str]) -> tuple[list[Column], str]:
    """The label's column (or its one-hot columns), and how it was recognised."""
    ranks = {c.name: _rank(c, columns) for c in columns}
    named = [c for c in columns if ranks[c.name] >= 2 and _objection(c) is None]
    useful = [c for c in columns if c.name not in useless and not PREDICTION.search(c.words)]
    blocks = [block for block in (one_hot(useful[::-1])[::-1], one_hot(useful)) if block]
    in_block = [c for block in blocks for c in block]

    # "fault_a" is one of several one-hot columns, but "class" beside its complement is not.
    if named := [c for c in named if c not in in_block or ranks[c.name] == 3]:
        best = max(ranks[c.name] for c in named)
        return [_only([c for c in named if ranks[c.name] == best])], "by its name"
    for block in blocks:
        if any(ranks[c.name] for c in block):
            return block, "one-hot"
    for column in columns:
        # Named as the label but unfit for it: to take another column would answer another question.
        free_text = not column.is_numeric and len(column.sample.counts) > _FEW
        if ranks[column.name] >= 2 + free_text and _objection(column):
            raise NotHere(_unfit(column))

    options = {c.name: [c] for c in useful if c not in in_block and _could_be_label(c)}
    candidates = [group[0] for group in options.values()]
    ends = [useful[0], useful[-1]] if useful else []
    for block in blocks:
        joined = join_one_hot(block)
        options[joined.name] = block
        candidates.append(joined)
        ends = [joined if end in block else end for end in ends]
    if not candidates:
        # Sizes or loads such as 0.007, 0.014, 0.021.
        candidates = [c for c in ends[1:] if _few_values(c.sample, 10)]
        options = {c.name: [c] for c in candidates}
    if not candidates:
        raise NotHere(
            "no column holds classes: each has one value, or too many different ones. "
            "This tool classifies; it does not predict quantities. "
            "If there is a column of classes, name it with --label."
        )
    chosen, how = _by_contents(candidates, ends, useful, ranks)
    if not ranks.get(chosen.name) and len(options[chosen.name]) == 1:
        _doubt(chosen, useful)
    return options[chosen.name], "one-hot" if len(options[chosen.name]) > 1 else how


def _doubt(chosen: Column, columns: list[Column]) -> None:
    """Refuse a column that is only the least bad, as in a table that has no classes at all."""
    last = columns[-1]
    if chosen is not last and QUANTITY.search(last.words) and _objection(last):
        raise NotHere(_unfit(last))
    codes = chosen.sample.codes
    if not chosen.is_numeric or np.count_nonzero(np.diff(codes)) < 2 * codes.max():
        return  # Text, or the rows are in its order.
    if chosen is last:
        sure = not (chosen.named and _like_others(chosen, columns))
    else:
        sure = chosen is columns[0] and _is_code(chosen, columns)
    if not sure:
        raise NotHere(
            f"no column is clearly the label: {chosen.name!r} ({len(chosen.counts)} values) could "
            "be, but may as well be a measurement. Name the column of classes with --label. "
            "This tool classifies; it does not predict quantities."
        )


def _by_contents(
    candidates: list[Column], ends: list[Column], columns: list[Column], ranks: dict[str, int]
) -> tuple[Column, str]:
    if len(candidates) == 1:
        return candidates[0], "the only column that can hold classes"
    first, last = ends
    hinted = [c for c in candidates if ranks.get(c.name)]
    if last in hinted:
        return _only([last, *(c for c in candidates if _same(c, last))]), "by its name and place"
    clear = [c for c in candidates if not c.is_numeric or _is_code(c, columns)]
    texts = [c for c in candidates if not c.is_numeric]
    rivals = list(hinted)
    if last in candidates and (last in clear or not (first in clear or texts)):
        rivals.append(last)
        # A numeric code does not rival the only text, standing where a label usually does.
        if first in clear and texts != [last]:
            rivals.append(first)
        if last.is_numeric and len(texts) == 1:
            rivals += texts
    elif not hinted:
        rivals += clear if first in clear or len(texts) == 1 else candidates
        if last in candidates and not _like_others(last, columns):
            rivals.append(last)
        elif len(texts) == 1 and first is texts[0]:
            rivals = texts
    elif first in texts:
        rivals.append(first)
    return _only([c for c in candidates if c in rivals]), "by its contents and place"


def _only(rivals: list[Column]) -> Column:
    """The one candidate, or the most readable of several that say the same."""
    if all(_same(rivals[0], other) for other in rivals[1:]):
        return min(reversed(rivals), key=lambda column: column.is_numeric)
    shown = ", ".join(f"{c.name!r} ({len(c.counts)} values)" for c in rivals[:12])
    raise ValueError(
        f"several columns could be the label: {shown}{', ...' * (len(rivals) > 12)}. "
        "Choose one with --label, by name or by position from 1."
    )


def _same(one: Column, other: Column) -> bool:
    return one is other or restates(one.sample.codes, other.sample.codes)


def _rank(column: Column, columns: Sequence[Column]) -> int:
    if column.words == "y" and any(other.words in ("x", "z") for other in columns):
        return int(column is columns[-1])  # Probably a coordinate.
    return label_rank(column.name) if column.named else 0


def _few_values(column: Column, most: int) -> bool:
    return 2 <= len(column.counts) <= min(most, column.counts.sum() / 5)


def _is_dense(column: Column) -> bool:
    """Whole numbers that count up from about zero with few gaps, as class codes do."""
    values = column.present
    return (
        column.is_whole
        and values.min() in (-1, 0, 1)
        and np.ptp(values) <= 1.25 * len(column.counts)
    )


def _could_be_label(column: Column) -> bool:
    """Whether the contents alone, with no name to go by, look like classes."""
    column = column.sample if len(column.sample.counts) > 1 else column
    if column.is_numeric and not column.is_whole:
        return False
    classes, rows = len(column.counts), column.counts.sum()
    if classes < 2 or 2 * rows < len(column):
        return False
    if not column.is_numeric:
        return classes <= min(200, rows / 2)
    if _is_dense(column):
        return classes <= min(100, rows / (2 if classes <= 5 else 4))
    return _few_values(column, _FEW) and np.median(column.counts) > 2


def _is_code(column: Column, columns: list[Column]) -> bool:
    """Whether a numeric column looks like class codes rather than like a count or a rating."""
    counts = column.sample.counts
    spread = counts.min() > 1 and counts.max() < 0.8 * counts.sum()
    tidy = len(counts) <= 5 or (_is_dense(column.sample) and spread)
    return tidy and counts.max() < 0.995 * counts.sum() and not _like_others(column, columns)


def _like_others(column: Column, columns: list[Column]) -> bool:
    """Whether most columns have the range of this one, as pixels and ratings do."""
    if not column.is_numeric or len(columns) < 5 or len(column.sample.counts) < 3:
        return False
    top, others = column.sample.present.max(), columns[:: 1 + len(columns) // 50]
    alike = [
        c for c in others if c.is_whole and abs(c.sample.present.max(initial=0) - top) <= top / 8
    ]
    return 2 * len(alike) > len(others)


def one_hot(columns: Sequence[Column]) -> list[Column]:
    """The first columns, if in each row exactly one of them is 1 and the others are 0."""
    total: np.ndarray | int = 0
    for count, column in enumerate(columns, 1):
        if not column.is_whole or not np.isin(column.sample.present, (0, 1)).all():
            break
        total = total + column.numbers
        known = total[~np.isnan(total)]
        if count > 1 and len(known) and (known == 1).all():
            return list(columns[:count])
    return []


def join_one_hot(columns: Sequence[Column], names: Sequence[str] = ()) -> Column:
    """One column of class names: the columns' own names, or else their numbers from 1."""
    first = columns[0]
    if len(columns) == 1:
        return first
    matrix = np.column_stack([column.numbers for column in columns])
    hot = matrix == 1
    wrong = (hot.sum(axis=1) > 1) | (~np.isin(matrix, (-1, 0, 1)) & ~np.isnan(matrix)).any(axis=1)
    if wrong.any():
        raise ValueError(
            f"columns {listing(c.name for c in columns)} are not one-hot in row "
            f"{first.rows[wrong.argmax()]}: one must be 1 and the others 0."
        )
    names = names or [c.name if first.named else str(i) for i, c in enumerate(columns, 1)]
    cells = np.array([*names, None], dtype=object)[
        np.where(hot.any(axis=1), hot.argmax(axis=1), -1)
    ]
    return Column(f"{first.name}..{columns[-1].name}", cells, first.rows, ".")


def _objection(column: Column) -> str | None:
    """Why a column that was named as the label cannot be one."""
    classes, rows = len(column.counts), int(column.counts.sum())
    if classes == 0:
        return "has no values"
    if classes == 1:
        return f"holds a single class, {column.spellings[1][0]!r}, and a classifier needs two"
    if rows <= 2 * classes and 4 * rows < len(column):
        return f"is filled in on only {rows} of {len(column):,} rows. Fill it in on every row"
    quantity = column.is_numeric and not (_is_dense(column) and rows >= 3 * classes)
    crowded = classes > _FEW and (not column.is_whole or rows < 10 * classes)
    if quantity and (crowded or (2 * classes > rows and classes > 3)):
        return (
            f"is continuous ({classes:,} different numbers in {rows:,} rows). "
            "This tool classifies; it does not predict quantities"
        )
    if classes > MAX_CLASSES or (2 * classes > rows and classes > 5):
        return f"has too many classes: {classes:,} in {rows:,} rows (the limit is {MAX_CLASSES:,})"
    return None


def _unfit(column: Column) -> str:
    return f"the label {column.name!r} {_objection(column)}. Choose another column with --label."


def check_label(column: Column) -> None:
    if _objection(column):
        raise NotHere(_unfit(column))


def class_names(column: Column) -> tuple[np.ndarray, list[str]]:
    """A code for each row (-1 for no label), and each code's name.

    Numbers are named as a spreadsheet shows them ("2.0" is "2"), but codes such as "007" and
    "1.10" beside "1.1" keep their spelling.
    """
    codes, levels = column.spellings
    if not column.is_numeric:
        return codes, levels
    plain = [class_key(level) for level in levels]
    names: list[str | None] = []
    for level, name in zip(levels, plain, strict=True):
        alone = plain.count(name) == 1
        code = alone if PADDED.fullmatch(level) else not alone and "." in name
        if name in ("-", "--", "/", "—", "", "inf", "-inf") or level == ".":
            names.append(None)
        else:
            names.append(level if code or not is_number(level) or "%" in level else name)
    recode, unique = pd.factorize(np.array(names, dtype=object))
    return np.append(recode, -1)[codes], list(unique)


def class_array(names: Sequence[str]) -> np.ndarray:
    """Integers if every name is one, or else text."""
    whole = all(re.fullmatch("0|-?[1-9][0-9]{0,17}", name) for name in names)
    return np.array(names, dtype=str).astype(np.int64 if whole else str)
