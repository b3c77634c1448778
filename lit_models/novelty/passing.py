"""Columns whose values pass and never return, such as run hours and lot numbers.

Every later row has a new value there, which is no reason to call it unknown.
"""

import numpy as np
import pandas as pd

from lit_models.data.counters import counters_in, is_named_as_count
from lit_models.data.names import SOURCE, words
from lit_models.data.schema import Schema
from lit_models.model.encoding import column_names, values_of
from lit_models.tuning.problem import Problem

# A lot lasts for such a share of the table at most, and nearly all rows are of one that does.
_LOT_SPAN, _IN_LOTS = 1 / 8, 0.9
_LOT_ROWS = 3  # on average; with fewer, a number is a reading that seldom repeats
_ALIKE = 0.8  # neighbours' labels differ so much less than those of any two rows


def passing_columns(problem: Problem, schema: Schema) -> tuple[np.ndarray, np.ndarray]:
    """Marks the counters and the lots among the `column_names`, and gives the places of those
    counters that may as well be drifting measurements.

    A table that was sorted by its label, or by a cause of that, has columns that look the same. So
    where the labels follow the order of the rows, it takes times or a telling name as well.
    """
    names, plan = column_names(schema), problem.plan
    order = np.arange(len(problem.y))
    if plan.position is not None:
        order = np.argsort(plan.position, kind="stable")
    is_log = plan.forward or not _labels_follow(problem.y[order], bool(problem.n_classes))

    values = values_of(schema, problem.matrix) if schema.categories else problem.matrix
    frame = pd.DataFrame(values[:, : len(names)], columns=names, copy=False)
    passing = [
        name
        for name in names
        if (SOURCE.search(words(name)) or (is_log and name in schema.categories))
        and _comes_in_lots(frame[name].to_numpy()[order])
    ]
    may_count = {name for name in schema.measurements if is_log or is_named_as_count(name)}
    one_way: set[str] = set()
    if may_count and len(order) > 1:
        with_texts = frame.astype(dict.fromkeys(schema.categories, "category"))
        one_way = may_count.intersection(counters_in(with_texts, plan))
    drifting = [name for name in one_way if not is_named_as_count(name) and name not in passing]
    return np.isin(names, [*passing, *one_way]), np.flatnonzero(np.isin(names, drifting))


def _labels_follow(y: np.ndarray, are_classes: bool) -> bool:
    if are_classes:
        by_chance = 1 - np.square(np.bincount(y) / len(y)).sum()
        return bool(np.count_nonzero(np.diff(y)) < _ALIKE * by_chance * len(y))
    return bool(np.square(np.diff(y)).sum() < _ALIKE * 2 * y.var() * len(y))


def _comes_in_lots(values: np.ndarray) -> bool:
    """Whether each value is soon over. Lots may overlap, as those of two lines do."""
    lots = pd.Series(np.arange(len(values))).groupby(values).agg(["min", "max", "size"])
    rows = lots["size"].sum()
    is_brief = lots["max"] - lots["min"] < _LOT_SPAN * len(values)
    return bool(rows >= _LOT_ROWS * len(lots) and lots["size"][is_brief].sum() > _IN_LOTS * rows)
