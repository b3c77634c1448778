"""Reading a second file the way the training file was read: a test set, or rows to predict."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .columns import Column, respell, unreadable_note
from .files import first_reading, naming
from .grid import Grid, Options
from .labels import class_array, join_one_hot
from .layout import Layout
from .names import counted, listing
from .schema import Schema
from .table import Table, labelled_rows, missing_note


def read_like(path: str | os.PathLike[str], like: Table, **options: Any) -> Table:
    """Read a test set: the features, label and spellings of `like`, whatever this file suggests.

    The options are those of `read_table` from `sheet` on.
    """
    schema = like.schema
    with naming(path):
        layout, places = _match(path, schema, Options(**options))
        names = schema.labels[:1] if layout.grid.label is not None else schema.labels
        if missing := [name for name in names if name not in places]:
            raise ValueError(f"a test set needs its label, and {listing(missing)} is missing.")
        frame = layout.body([places[name] for name in (*schema.text, *names)])
        parts = [Column.of(frame[places[name]], name, layout.decimal) for name in names]
        one_hot_names = names if schema.named else [str(i + 1) for i in range(len(names))]
        codes, classes, labelled, notes = labelled_rows(join_one_hot(parts, one_hot_names))
        classes = respell(classes, schema.classes)
        new = [name for name in classes if name not in schema.classes]
        numbered = like.y.dtype.kind == "i"
        spelled = class_array(classes) if numbered else np.array(classes, dtype=str)
        if len(new) == len(classes) or spelled.dtype.kind != like.y.dtype.kind:
            raise ValueError(
                f"its classes ({listing(classes) or 'none'}) are not those of the training file "
                f"({listing(schema.classes)})."
            )
        if new:
            notes.append(f"Not in the training file, so never predicted: {listing(new)}.")
        X, columns = _features(
            frame if labelled is None else frame.iloc[labelled], layout, places, schema
        )
    used = set(places.values())
    unused = [n for p, n in enumerate(layout.names) if p not in used and not layout.blank(p)]
    return Table(
        X,
        spelled[codes],
        like.label,
        dict.fromkeys(unused, "not a feature in training"),
        pd.DataFrame(index=X.index),
        schema,
        f"{Path(path).name} ({layout.origin()})",
        "as in training",
        layout.notes()
        + notes
        + [n for column in columns for n in column.notes()]
        + missing_note(X),
    )


def stream_features(
    path: str | os.PathLike[str], schema: Schema, tell: Callable[[str], None], **options: Any
) -> Iterator[pd.DataFrame]:
    """The features of every sample row, in order and in chunks. `tell` receives the notes."""
    with naming(path):
        layout, places = _match(path, schema, Options(**options))
        rows = 0
        unreadable: Counter[str] = Counter()
        examples: dict[str, tuple[int, str]] = {}
        infinite = 0
        for frame in layout.frames([places[name] for name in schema.text], stream=True):
            X, columns = _features(frame, layout, places, schema, check=rows == 0)
            rows += len(X)
            for column in columns:
                infinite += column.infinite
                if column.unreadable:
                    unreadable[column.name] += len(column.unreadable)
                    examples.setdefault(column.name, column.unreadable[0])
            yield X
        if not rows:
            raise ValueError("it has a header but no rows of data.")
    for note in layout.notes():
        tell(note)
    for name, count in unreadable.items():
        tell(unreadable_note(name, count, *examples[name]))
    if infinite:
        tell(f"{counted(infinite, 'infinite value')} read as missing.")


def _match(
    path: str | os.PathLike[str], schema: Schema, options: Options
) -> tuple[Layout, dict[str, int]]:
    def match(grid: Grid) -> tuple[Layout, dict[str, int]]:
        layout = Layout(grid, options.header, schema.features)
        return layout, schema.locate(layout)

    return first_reading(path, options, match, label=schema.labels[0], transposed=schema.transposed)


def _features(
    frame: pd.DataFrame, layout: Layout, places: dict[str, int], schema: Schema, check: bool = True
) -> tuple[pd.DataFrame, list[Column]]:
    """Each feature with the type that it had in training."""
    columns = [Column.of(frame[places[name]], name, layout.decimal) for name in schema.features]
    values = {
        c.name: c.texts(schema.text[c.name]) if c.name in schema.text else c.numbers
        for c in columns
    }
    for column in columns:
        if check and len(column.unreadable) > len(column.present) and not column.is_numeric:
            row, text = column.unreadable[0]
            raise ValueError(
                f"column {column.name!r} held numbers in training, but here it holds text, "
                f"such as {listing([text])} in row {row}."
            )
    return pd.DataFrame(values, copy=False), columns
