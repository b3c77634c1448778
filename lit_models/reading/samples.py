"""`read_samples`: from a file as its user saved it to labelled columns of cells."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lit_models.data.bookkeeping import no_feature
from lit_models.data.cells import PADDED
from lit_models.data.columns import Column, take_rows
from lit_models.data.names import ColumnRef, NotHere, counted, listing, locate
from lit_models.reading.files import first_reading, naming
from lit_models.reading.grid import Grid, Options
from lit_models.reading.labels import (
    check_label,
    class_array,
    class_names,
    find_label,
    join_one_hot,
    one_hot,
)
from lit_models.reading.layout import Layout
from lit_models.reading.places import Source

Columns = ColumnRef | Iterable[ColumnRef]
Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


@dataclass(eq=False, repr=False)
class Samples:
    """The rows of a file that have a label. No column has been judged by what the labels say."""

    columns: list[Column]
    """All but the label, and those that were dropped or set aside."""
    y: np.ndarray
    """The class of each row: integers where all are whole numbers, or else text."""
    label: str
    found: str
    """How the label was recognised."""
    name: str
    """Of the file or folder."""
    origin: str
    """The format, and the part of the file."""
    source: Source
    notes: list[str]
    aside: list[Column] = field(default_factory=list)
    keep: list[str] = field(default_factory=list)
    """The columns that the user wants as features, whatever they look like."""
    dropped: dict[str, str] = field(default_factory=dict)
    """The columns that are not in `columns`, and why."""
    useless: dict[str, str] = field(default_factory=dict)
    """Those of `columns` that `no_feature` objects to on all the rows, and why."""


def read_samples(
    path: Paths,
    *,
    label: Columns | None = None,
    drop: Columns = (),
    keep: Columns = (),
    aside: Columns = (),
    **options: Any,
) -> Samples:
    """The arguments are those of `lit_models.read_table`."""
    if not isinstance(path, str | os.PathLike):
        (path,) = path
    given = Options(**options)
    # An iterator would be spent on the first sheet that is tried.
    roles = [list(r) if isinstance(r, Iterator) else r for r in (label, drop, keep, aside)]

    def read(grid: Grid) -> Samples:
        return _to_samples(Path(path).name, Layout(grid, given.header), *roles)

    with naming(path):
        samples = first_reading(path, given, read, label=roles[0])
    samples.source = replace(samples.source, options=given.lasting())
    return samples


def _to_samples(file_name: str, layout: Layout, *roles: Any) -> Samples:
    columns = _read_columns(layout)
    order = [column.name for column in columns]
    labels, drop, keep, aside = ([columns[i] for i in locate(refs, order)] for refs in roles)
    if both := [c.name for c in columns if (c in labels) + (c in keep) + (c in drop + aside) > 1]:
        raise ValueError(f"column {listing(both)} was given two roles that exclude each other.")
    free = [column for column in columns if column not in drop + aside]
    useless = _useless(free, order[0])
    if labels:
        found = "as asked"
    elif layout.grid.label is not None and columns[-1] in free:
        labels, found = [columns[-1]], "stored apart from the features"
    else:
        labels, found = find_label([column for column in free if column not in keep], useless)
    label = join_one_hot(labels)
    check_label(label)

    dropped = dict.fromkeys((column.name for column in drop), "as asked")
    for block in (one_hot(free), one_hot(free[::-1])):
        if len(labels) == 1 and label in block:
            others = [c.name for c in block if c is not label and c not in keep]
            dropped.update(dict.fromkeys(others, "one-hot together with the label"))
    features = [c for c in free if c not in labels and c.name not in dropped]
    codes, classes, labelled, notes = labelled_rows(_as_spelled(label, layout))
    if lone := [classes[code] for code in np.flatnonzero(np.bincount(codes) == 1)]:
        notes.append(f"Only one row has the class {listing(lone)}. Is it mistyped?")
    if labelled is not None:
        features, aside = take_rows(features, labelled), take_rows(aside, labelled)
        useless = _useless(features, order[0])
    named = any(column.named for column in features)
    return Samples(
        features,
        class_array(classes)[codes],
        label.name,
        found,
        file_name,
        layout.origin(),
        Source([column.name for column in labels], order, named, layout.grid.transposed),
        layout.notes() + notes,
        aside,
        [column.name for column in keep],
        dropped,
        {column.name: useless[column.name] for column in features if column.name in useless},
    )


def _useless(columns: Sequence[Column], first: str) -> dict[str, str]:
    return {c.name: why for c in columns if (why := no_feature(c, first=c.name == first))}


def _read_columns(layout: Layout) -> list[Column]:
    def read(text: Sequence[int]) -> list[Column]:
        parts = zip(layout.body(text).items(), layout.names, layout.given, strict=True)
        return [
            Column.of(cells, name, layout.decimal, bool(given)) for (_, cells), name, given in parts
        ]

    columns = read(())
    # Text that begins with rows of digits has been parsed in part, and "007" has lost its zeros.
    if late := [i for i, c in enumerate(columns) if i in layout.numeric and not c.is_numeric]:
        columns = read(late)
    # Spare separators and a margin are not columns.
    for end in (-1, 0):
        while len(columns) > 1 and not columns[end].named and pd.isna(columns[end].cells).all():
            columns.pop(end)
    if len(columns) < 2:
        raise NotHere(
            "it has a single column, and a table needs features and a label (--label). "
            "If it is text with more, name the separator with --separator."
        )
    if not columns[0].named and columns[1].named:
        columns[0].words = "unnamed 0"  # The index that pandas and R write.
    return columns


def _as_spelled(label: Column, layout: Layout) -> Column:
    """The label, read again as text if parsing may have turned "007" into 7, or "1.10" into 1.1."""
    if label.cells.dtype == object:
        return label
    place = layout.names.index(label.name)
    if label.is_whole and not any(map(PADDED.fullmatch, layout.first_cells(place))):
        return label
    return Column.of(layout.body([place])[place].reindex(label.rows), label.name, layout.decimal)


def labelled_rows(label: Column) -> tuple[np.ndarray, list[str], np.ndarray | None, list[str]]:
    """Class codes and names, the places of the rows that have a label (None for all), and notes."""
    codes, classes = class_names(label)
    notes = label.merge_notes()
    if (codes >= 0).all():
        return codes, classes, None, notes
    without = label.rows[codes < 0]
    notes.append(f"Left out {counted(len(without), 'row')} with no label: {listing(without)}.")
    return codes[codes >= 0], classes, np.flatnonzero(codes >= 0), notes
