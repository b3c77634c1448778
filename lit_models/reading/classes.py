"""From the label's column, or its flag columns, to the class of each row."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from lit_models.data.cells import MISSING, PADDED, class_key, is_number, text_of
from lit_models.data.columns import Column, factorize
from lit_models.data.names import counted, listing

MAX_CLASSES = 1000
FEW = 20  # different numbers; more are a quantity, unless they count up as codes do
SEVERAL_FILES = "If each class has a file of its own, give all the files, or their folder."
NO_FAULTS = "To learn from healthy rows alone, give --detect."
_UNFLAGGED_SHARE = 0.05  # one-hot columns may leave so many rows unlabelled; more are a class
_NO_CLASS = ("-", "--", "/", "—", "", "inf", "-inf")  # among numbers


class Labels(NamedTuple):
    codes: np.ndarray  # for each row that has a label, its place in `levels`
    levels: np.ndarray
    rows: np.ndarray | None  # the places of those rows; None for all
    notes: list[str]


def is_dense(column: Column) -> bool:
    """Whole numbers that count up from about zero with few gaps, as class codes do."""
    values = column.present
    if not column.is_whole or values.min() not in (-1, 0, 1):
        return False
    return bool(np.ptp(values) <= 1.25 * len(column.counts))


def is_continuous(column: Column) -> bool:
    """Whether numbers repeat too seldom to be taken for classes."""
    classes, rows = len(column.counts), int(column.counts.sum())
    if not column.is_numeric or not classes or (is_dense(column) and rows >= 3 * classes):
        return False
    crowded = classes > FEW and (not column.is_whole or rows < 10 * classes)
    return crowded or (2 * classes > rows and classes > 3)


def is_mostly_empty(column: Column) -> bool:
    rows = int(column.counts.sum())
    return rows <= 2 * len(column.counts) and 4 * rows < len(column)


def objection(column: Column, insist: bool = False) -> str | None:
    """Why a column cannot hold the classes. With `insist`, the user has said that it does."""
    classes, rows = len(column.counts), int(column.counts.sum())
    if classes == 0:
        return "has no values"
    if classes == 1:
        return f"holds a single class, {column.spellings[1][0]!r}, and a classifier needs two"
    if is_mostly_empty(column):
        return f"is filled in on only {rows} of {len(column):,} rows. Fill it in on every row"
    if not insist and is_continuous(column):
        return f"is continuous ({classes:,} different numbers in {rows:,} rows)"
    if classes > MAX_CLASSES or (2 * classes > rows and classes > 5):
        return f"has too many classes: {classes:,} in {rows:,} rows (the limit is {MAX_CLASSES:,})"
    return None


def unfit(column: Column) -> str:
    message = f"the label {column.name!r} {objection(column)}. Choose another column with --label."
    if is_continuous(column) and not is_mostly_empty(column):
        message += " To predict it as a number, give --task quantity."
    if not column.is_numeric and len(column.counts) == len(column):
        message += " If these name the features, and each column is a sample, give --transpose."
    return f"{message} {NO_FAULTS} {SEVERAL_FILES}" if len(column.counts) == 1 else message


def is_pattern(flags: Sequence[Column]) -> bool:
    """Whether the class is the pattern of several flags, such as "011", and not one-hot."""
    if len(flags) == 1:
        return False
    raised = np.column_stack([flag.numbers == 1 for flag in flags]).sum(axis=1)
    filled = ~np.isnan(flags[0].numbers)
    unflagged = np.count_nonzero((raised == 0) & filled)
    return bool((raised > 1).any() or unflagged > _UNFLAGGED_SHARE * filled.sum())


def join_flags(
    flags: Sequence[Column], name: str, pattern: bool | None = None, named: bool | None = None
) -> Column:
    """One column of classes. One-hot columns give their names, or else their numbers from 1.

    `pattern` and `named` are found from the flags, unless training has settled them.
    """
    first = flags[0]
    if len(flags) == 1:
        return first
    pattern = is_pattern(flags) if pattern is None else pattern
    named = first.named if named is None else named
    matrix = np.column_stack([flag.numbers for flag in flags])
    raised, gaps = matrix == 1, np.isnan(matrix)
    wrong = (~np.isin(matrix, (-1, 0, 1)) & ~gaps).any(axis=1)
    if not pattern:
        wrong |= raised.sum(axis=1) > 1
    if wrong.any():
        raise ValueError(
            f"columns {listing(flag.name for flag in flags)} are not one-hot in row "
            f"{first.rows[wrong.argmax()]}, nor flags that are 0 or 1."
        )
    if pattern:
        digits = np.ascontiguousarray(np.where(raised, "1", "0"))
        codes, classes = pd.factorize(digits.view(f"U{len(flags)}").ravel())
        codes[gaps.any(axis=1)] = -1
    else:
        classes = [flag.name if named else str(i) for i, flag in enumerate(flags, 1)]
        codes = np.where(raised.any(axis=1), raised.argmax(axis=1), -1)
    cells = np.array([*classes, None], dtype=object)[codes]
    return Column(name, cells, first.rows, None, declared=True)


def with_classes(label: Column, classes: Collection[str]) -> Column:
    """The column with `classes` as they stand, although they look like gaps or slips."""
    codes, cells = factorize(label.cells)
    kept = [
        text if text in classes or text not in MISSING else None for text in map(text_of, cells)
    ]
    return Column(
        label.name, np.array([*kept, None], object)[codes], label.rows, None, declared=True
    )


def na_is_a_class(label: Column) -> bool:
    """R writes NA for a gap. But if it is common, and among codes such as EU, it is a code."""
    if label.is_numeric or not all(re.fullmatch("[A-Z]{2,3}", c) for c in label.spellings[1]):
        return False
    gaps = [text_of(cell) for cell in label.cells[label.codes < 0]]
    return set(gaps) == {"NA"} and 2 * len(gaps) >= label.counts.min()


def labelled_rows(label: Column) -> tuple[np.ndarray, list[str], np.ndarray | None, list[str]]:
    """Class codes and names, the places of the rows that have a label (None for all), and notes."""
    codes, classes = class_names(label)
    labelled, left_out = rows_with_label(label, codes >= 0)
    return codes[codes >= 0], classes, labelled, label.merge_notes() + left_out


def rows_with_label(label: Column, known: np.ndarray) -> tuple[np.ndarray | None, list[str]]:
    """The places of the rows that are `known` (None for all), and a note on the others."""
    if known.all():
        return None, []
    return np.flatnonzero(known), [no_label_note(label.rows[~known])]


def no_label_note(rows: pd.Index) -> str:
    return f"Left out {counted(len(rows), 'row')} with no label: {listing(rows)}."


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
        if name in _NO_CLASS or level == ".":
            names.append(None)
        else:
            names.append(level if code or not is_number(level) or "%" in level else name)
    recode, unique = pd.factorize(np.array(names, dtype=object))
    return np.append(recode, -1)[codes], list(unique)


def class_array(names: Sequence[str]) -> np.ndarray:
    """Integers if every name is one, or else text."""
    whole = all(re.fullmatch("0|-?[1-9][0-9]{0,17}", name) for name in names)
    return np.array(names, dtype=str).astype(np.int64 if whole else str)
