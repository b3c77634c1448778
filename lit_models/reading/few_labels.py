"""Finding a label that most rows, or whole files, do not have."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from lit_models.data.bookkeeping import useless_columns
from lit_models.data.columns import Column, take_rows
from lit_models.data.names import REMARK, NotHere, label_rank, locate, match_names
from lit_models.reading import labels


def sparse_label(columns: Sequence[Column]) -> list[Column]:
    """The column or flags at either end that most rows lack, if the table of the other rows
    would have them as its label."""
    if any(labels.name_rank(column, columns) > 1 for column in columns):
        return []  # a name decides, on however few rows
    for end in (columns[-1], columns[0]):
        if 2 * end.sample.counts.sum() >= len(end.sample) or REMARK.search(end.words):
            continue
        if len(end.counts) < 2:
            continue
        filled = take_rows(list(columns), np.flatnonzero(end.codes >= 0))
        useless = useless_columns(filled, columns[0].name)
        useful = [column for column in filled if column.name not in useless]
        with suppress(ValueError):  # no column stands out there either
            names = [flag.name for flag in labels.likely_label(filled, useful, [], False, [])[0]]
            if end.name in names:
                return [column for column in columns if column.name in names]
    return []


def add_empty_labels(tables: dict[str, list[Column]], asked: Any) -> list[str]:
    """Give the parts that lack nothing but the label an empty one, and return their names.

    `asked` is the user's label. Without it, one column's name must say that it is the label.
    """
    widest = max(tables.values(), key=len)
    names = [column.name for column in widest]
    if len(min(tables.values(), key=len)) == len(widest) or not widest[-1].named:
        return []
    try:
        places = locate(asked, names)
    except NotHere:  # the label is the files' names, or a mistake that is told later
        return []
    if not places:
        ranks = [label_rank(name) for name in names]
        if max(ranks) < 2 or ranks.count(max(ranks)) > 1:
            return []
        places = [ranks.index(max(ranks))]
    features = [name for place, name in enumerate(names) if place not in places]
    unlabelled = []
    for part, table in tables.items():
        found = match_names(features, [column.name for column in table])
        if len(found) == len(features) == len(table):
            unlabelled.append(part)
            for place in sorted(places):
                table.insert(place, _empty_like(widest[place], table[0]))
    return unlabelled


def _empty_like(label: Column, beside: Column) -> Column:
    cells = np.full(len(beside), np.nan)
    return Column(label.name, cells, beside.rows, label.decimal, declared=label.declared)
