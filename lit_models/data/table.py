"""`read_table`: from a file as its user saved it to features and classes."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .cells import PADDED
from .columns import Column
from .features import leaks, no_feature
from .files import first_reading, naming
from .grid import Grid, Options
from .labels import check_label, class_array, class_names, find_label, join_one_hot, one_hot
from .layout import Layout
from .names import ColumnRef, NotHere, counted, listing, locate
from .schema import Schema

Columns = ColumnRef | Iterable[ColumnRef]


@dataclass(eq=False, repr=False)
class Table:
    """A file's samples, and an account of how it was read."""

    X: pd.DataFrame
    """The features: float64 columns with NaN for missing values, or text columns."""
    y: np.ndarray
    """The class of each row: integers where all are whole numbers, or else text."""
    label: str
    dropped: dict[str, str]
    """Why each column that is not a feature was left out."""
    aside: pd.DataFrame
    """The columns that were set aside, in the order asked for."""
    schema: Schema
    source: str
    found: str
    """How the label was recognised."""
    notes: list[str]

    @property
    def features(self) -> list[str]:
        return list(self.X.columns)

    @property
    def classes(self) -> dict[str, int]:
        """The rows of each class."""
        counts = pd.Series(self.y).value_counts().sort_index()
        return {str(name): int(count) for name, count in counts.items()}

    def summary(self) -> dict[str, Any]:
        """The account that `describe` gives, as plain values for JSON."""
        return {
            "file": self.source,
            "rows": len(self.y),
            "features": self.features,
            "text_features": list(self.schema.text),
            "label": self.label,
            "classes": self.classes,
            "dropped": self.dropped,
            "notes": self.notes,
        }

    def describe(self) -> str:
        """How the file was read: rows, label, classes, and each column dropped and why."""
        text, classes = list(self.schema.text), self.classes
        shown = [f"{name} ({count:,})" for name, count in classes.items()]
        entries = {
            "File": [self.source],
            "Rows": [f"{len(self.y):,}"],
            "Features": [f"{len(self.features):,}: {listing(self.features, 12)}"],
            "Text": [f"{len(text):,}: {listing(text, 12)}"] if text else [],
            "Label": [f"{self.label!r} ({self.found})"],
            "Classes": [f"{len(shown)}: {', '.join(shown[:40])}{', ...' * (len(shown) > 40)}"],
            "Aside": [listing(self.aside.columns)] if self.aside.shape[1] else [],
            "Dropped": [
                f"{', '.join(repr(n) for n in self.dropped if self.dropped[n] == why)}: {why}"
                for why in dict.fromkeys(self.dropped.values())
            ],
            "Notes": self.notes,
        }
        return "\n".join(
            f"{'' if place else title:<9} {line}"
            for title, lines in entries.items()
            for place, line in enumerate(lines)
        )

    def __repr__(self) -> str:
        return self.describe()


def read_table(
    path: str | os.PathLike[str],
    *,
    label: Columns | None = None,
    drop: Columns = (),
    keep: Columns = (),
    aside: Columns = (),
    sheet: str | int | Sequence[str | int] | None = None,
    variables: str | Sequence[str] | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    transpose: bool | None = None,
    stack: bool = False,
) -> Table:
    """Read a table of samples from a text, Excel or Matlab file.

    Columns and sheets are given by name, or by position from 1. Whatever is None is found from
    the file; where the file leaves it open, a ValueError says what to give.

    Args:
        label: The column of classes, or several one-hot columns.
        drop: Columns to leave out.
        keep: Columns to use although they look like row numbers, times or the label restated.
        aside: Columns that go to `Table.aside` and are no features, such as groups or times.
        sheet: The sheet of a workbook. Several are stacked.
        variables: The Matlab variables to put side by side, the labels last.
        encoding: The encoding of a text file.
        separator: One character, "tab" or "space".
        decimal: "." or ",".
        header: The number of the row of names, or 0 for none.
        transpose: Whether each sample is a column of the file.
        stack: Read all sheets or matrices as one table; their names serve as classes if they
            hold none.
    """
    options = Options(
        sheet=sheet,
        variables=variables,
        encoding=encoding,
        separator=separator,
        decimal=decimal,
        header=header,
        transpose=transpose,
        stack=stack,
    )
    # An iterator would be spent on the first sheet that is tried.
    roles = [list(r) if isinstance(r, Iterator) else r for r in (label, drop, keep, aside)]

    def read(grid: Grid) -> Table:
        return _to_table(Path(path).name, Layout(grid, header), *roles)

    with naming(path):
        table = first_reading(path, options, read, label=roles[0])
    table.schema.options = options.lasting()
    return table


def _to_table(file_name: str, layout: Layout, *roles: Any) -> Table:
    """The one way from a grid of cells to a table."""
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
        kept = {column.name for column in keep}
        rows = label.rows[labelled]
        features, aside = ([c.take(labelled, rows) for c in group] for group in (features, aside))
        keep = [column for column in features if column.name in kept]
        useless = _useless(features, order[0])
    dropped |= {c.name: useless[c.name] for c in features if c.name in useless and c not in keep}
    suspects = [c for c in features if c not in keep and c.name not in dropped]
    dropped |= leaks(suspects, codes, classes, later=set(order[order.index(labels[-1].name) :]))
    features = [column for column in features if column.name not in dropped]
    if not features:
        reasons = "".join(f" {name!r}: {why}." for name, why in list(dropped.items())[:8])
        raise NotHere(f"no column is left as a feature.{reasons} --keep overrides a drop.")

    X = pd.DataFrame({column.name: column.values() for column in features}, copy=False)
    text = {c.name: c.spellings[1] for c in features if not c.is_numeric}
    for column in features:
        notes += column.notes() if column.is_numeric else column.merge_notes()
    named = any(column.named for column in features)
    names = class_array(classes)
    schema = Schema(
        list(X.columns),
        text,
        [str(name) for name in names],
        [column.name for column in labels],
        order,
        named,
        layout.grid.transposed,
    )
    return Table(
        X,
        names[codes],
        label.name,
        {name: dropped[name] for name in order if name in dropped},
        pd.DataFrame({column.name: column.sortable() for column in aside}, index=X.index),
        schema,
        f"{file_name} ({layout.origin()})",
        found,
        layout.notes() + notes + missing_note(count_gaps(features, text)),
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
        columns[0].said = "unnamed 0"  # The index that pandas and R write.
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


def count_gaps(columns: Sequence[Column], text: Collection[str]) -> Counter[str]:
    """The missing cells of the columns that have any. Their values must have been read."""
    gaps = {c.name: int((c.spellings[0] < 0).sum()) if c.name in text else c.gaps for c in columns}
    return +Counter(gaps)


def missing_note(gaps: Counter[str]) -> list[str]:
    return [f"{counted(gaps.total(), 'missing cell')}, in {listing(gaps)}."] if gaps else []
