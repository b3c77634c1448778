"""Reading a second file the way the training file was read: a test set, or rows to predict."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .columns import Column, respell, unreadable_note
from .files import first_reading, naming
from .grid import Grid, Options
from .labels import class_array, join_one_hot
from .layout import Layout
from .names import NotHere, counted, listing, match_names
from .schema import Schema
from .table import Table, count_gaps, labelled_rows, missing_note

Places = dict[str, int]


def read_like(path: str | os.PathLike[str], like: Table, **options: Any) -> Table:
    """Read a test set: the features, label and spellings of `like`, whatever this file suggests.

    The options are those of `read_table` from `sheet` on. The columns that `like` set aside are
    set aside here too, if the file has them.
    """
    schema = like.schema
    with naming(path):
        layout, places = _match(path, schema, options, labelled=True)
        labels = [name for name in schema.labels if name in places]
        frame = layout.body([places[name] for name in (*schema.text, *labels)])
        parts = [Column.of(frame[places[name]], name, layout.decimal) for name in labels]
        one_hot_names = labels if schema.named else [str(i + 1) for i in range(len(labels))]
        codes, classes, labelled, notes = labelled_rows(join_one_hot(parts, one_hot_names))
        classes = respell(classes, schema.classes)
        new = [name for name in classes if name not in schema.classes]
        spelled = class_array(classes) if like.y.dtype.kind == "i" else np.array(classes, dtype=str)
        if len(new) == len(classes) or spelled.dtype.kind != like.y.dtype.kind:
            raise ValueError(
                f"its classes ({listing(classes) or 'none'}) are not those of the training file "
                f"({listing(schema.classes)})."
            )
        if new:
            notes.append(f"Not in the training file, so never predicted: {listing(new)}.")
        frame = frame if labelled is None else frame.iloc[labelled]
        X, columns = _features(frame, layout, places, schema)
        beside = match_names(list(like.aside), layout.given)
        aside = {
            name: Column.of(frame[beside[name]], name, layout.decimal).sortable()
            for name in (like.aside if len(beside) == like.aside.shape[1] else ())
        }
    used = {*places.values(), *beside.values()}
    unused = [n for p, n in enumerate(layout.names) if p not in used and not layout.blank(p)]
    notes += [note for column in columns for note in column.notes()]
    return Table(
        X,
        spelled[codes],
        like.label,
        dict.fromkeys(unused, "not a feature in training"),
        pd.DataFrame(aside, index=X.index),
        schema,
        f"{Path(path).name} ({layout.origin()})",
        "as in training",
        layout.notes() + notes + missing_note(count_gaps(columns, schema.text)),
    )


def stream_features(
    path: str | os.PathLike[str], schema: Schema, tell: Callable[[str], None], **options: Any
) -> Iterator[pd.DataFrame]:
    """The features of every sample row, in order and in chunks. `tell` receives the notes."""
    rows = infinite = 0
    gaps: Counter[str] = Counter()
    unreadable: Counter[str] = Counter()
    examples: dict[str, tuple[int, str]] = {}
    unknown: dict[str, str] = {}
    with naming(path):
        layout, places = _match(path, schema, options, labelled=False)
        for frame in layout.frames([places[name] for name in schema.text], stream=True):
            X, columns = _features(frame, layout, places, schema, check=rows == 0)
            rows += len(X)
            gaps += count_gaps(columns, schema.text)
            for column in columns:
                infinite += column.infinite
                if column.unreadable:
                    unreadable[column.name] += len(column.unreadable)
                    examples.setdefault(column.name, column.unreadable[0])
            for name, known in schema.text.items():
                if name not in unknown and (new := set(X[name].dropna().unique()) - set(known)):
                    unknown[name] = min(new)
            yield X
        if not rows:
            raise ValueError("it has a header but no rows of data.")
    for note in layout.notes() + missing_note(gaps):
        tell(note)
    for name, count in unreadable.items():
        tell(unreadable_note(name, count, *examples[name]))
    for name, value in unknown.items():
        tell(f"{name!r} has values that the model does not know, such as {listing([value])}.")
    if infinite:
        tell(f"{counted(infinite, 'infinite value')} read as missing.")


def _match(
    path: str | os.PathLike[str], schema: Schema, options: dict[str, Any], labelled: bool
) -> tuple[Layout, Places]:
    """Try the options that the training file needed, and then only those given for this one."""
    given = {name: value for name, value in options.items() if value is not None}

    def match(grid: Grid) -> tuple[Layout, Places]:
        layout = Layout(grid, given.get("header"), schema.features)
        places = schema.locate(layout)
        missing = [name for name in schema.labels if name not in places]
        if labelled and missing and grid.label is None:
            raise NotHere(f"a test set needs its label, and {listing(missing)} is missing.")
        return layout, places

    def attempt(chosen: Options) -> tuple[Layout, Places]:
        label, transposed = schema.labels[0], schema.transposed
        return first_reading(path, chosen, match, label=label, transposed=transposed)

    if schema.options:
        with suppress(ValueError):
            return attempt(Options(**schema.options | given))
    return attempt(Options(**given))


def _features(
    frame: pd.DataFrame, layout: Layout, places: Places, schema: Schema, check: bool = True
) -> tuple[pd.DataFrame, list[Column]]:
    """Each feature with the type that it had in training."""
    columns = [Column.of(frame[places[name]], name, layout.decimal) for name in schema.features]
    values = {
        c.name: c.texts(schema.text[c.name]) if c.name in schema.text else c.numbers
        for c in columns
    }
    for column in columns:
        mostly_text = column.unreadable and len(column.unreadable) > len(column.present)
        if check and mostly_text and not column.is_numeric:
            row, text = column.unreadable[0]
            raise ValueError(
                f"column {column.name!r} held numbers in training, but here it holds text, "
                f"such as {listing([text])} in row {row}."
            )
    return pd.DataFrame(values, copy=False), columns
