"""Whether a label holds classes or a quantity, and the number of each row if it is a quantity."""

import numpy as np
import pandas as pd

from lit_models.data.columns import Column
from lit_models.data.names import EITHER_TASK, REMAINING_LIFE, NotHere, label_rank
from lit_models.data.remarks import Remarks
from lit_models.data.schema import Schema
from lit_models.reading import classes

_FEWEST_STEPS = 5  # fewer different numbers are classes, or lose nothing by being so
# Codes are seldom more than this, or more uneven than this. Counts thin out towards their ends.
_MOST_CODES, _MOST_UNEVEN = 50, 3


def is_measured(column: Column) -> bool:
    """Whether a column holds numbers that cannot be classes."""
    if not column.is_numeric:
        return False
    values = len(column.counts)
    if values <= classes.FEW:
        # A few numbers here and there are classes that were written once for each block of rows.
        return classes.is_continuous(column) and not classes.is_mostly_empty(column)
    if values > classes.MAX_CLASSES or REMAINING_LIFE.search(column.words):
        return True
    return classes.is_continuous(column)


def is_named_as_classes(column: Column) -> bool:
    """As "class" and "fault code" are, unlike "target", "quality" and "time to failure"."""
    if REMAINING_LIFE.search(column.words):
        return False
    return label_rank(column.words) > 0 and not EITHER_TASK.search(column.words)


def task_of(label: Column, asked: str | None) -> str:
    """The task for a label, "classes" or "quantity". A label that cannot serve it is refused."""
    if asked == "quantity":
        if not label.is_numeric or label.cells.dtype.kind == "c" or len(label.counts) < 2:
            raise NotHere(
                f"the label {label.name!r} is no quantity, which takes real numbers that differ. "
                "Choose another column with --label, or leave out --task."
            )
        return "quantity"
    if asked is None and is_measured(label):
        # Codes may be fractions too, such as 1.1 to 6.4, but then they repeat.
        may_be_codes = label.is_whole or 2 * len(label.counts) <= label.counts.sum()
        if may_be_codes and is_named_as_classes(label):
            raise NotHere(
                f"the label {label.name!r} is named as classes are, but has "
                f"{len(label.counts):,} different numbers in {len(label):,} rows. "
                "Give --task classes or --task quantity, or choose another column with --label."
            )
        return "quantity"
    if classes.objection(label, insist=asked is not None):
        raise NotHere(classes.unfit(label))
    return "classes"


def may_be_quantity(label: Column) -> bool:
    """Whether numbers that serve as classes look as much like a count, a rating or a dose."""
    counts = label.counts
    if not label.is_numeric or len(counts) < _FEWEST_STEPS or is_named_as_classes(label):
        return False
    even = counts.max() <= _MOST_UNEVEN * counts.min()
    return not (classes.is_dense(label) and even and len(counts) <= _MOST_CODES)


def labelled_numbers(label: Column, schema: Schema) -> classes.Labels:
    """The label as numbers in the unit of `schema`."""
    remarks = Remarks()
    numbers = schema.convert([label], remarks)[label.name].to_numpy()
    remarks.gaps.clear()  # they are told as rows without a label
    known = ~np.isnan(numbers)
    if not known.any():
        raise ValueError(f"the label {label.name!r} has no numbers.")
    labelled, left_out = classes.rows_with_label(label, known)
    codes, levels = pd.factorize(numbers[known])
    notes = remarks.notes() + left_out
    if label.bounded:
        notes.append(
            f"{label.name!r}: limits after < or > were read as the limit itself, "
            "although the true values lie beyond it."
        )
    return classes.Labels(codes, levels, labelled, notes)
