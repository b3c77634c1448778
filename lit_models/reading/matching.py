"""Reading a second file the way the training file was read: a test set, or rows to predict."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lit_models.data.columns import Column
from lit_models.data.names import NotHere, listing, match_names
from lit_models.data.remarks import Remarks
from lit_models.data.spellings import respell
from lit_models.reading.files import first_reading, naming
from lit_models.reading.grid import Grid, Options
from lit_models.reading.labels import class_array, join_one_hot
from lit_models.reading.layout import Layout
from lit_models.reading.places import Expected
from lit_models.reading.samples import Paths, Samples, labelled_rows

Places = dict[str, int]


def read_like(
    path: Paths, expected: Expected, aside: Sequence[str] = (), **options: Any
) -> Samples:
    """Read a test set: the features and label of training, whatever this file suggests.

    The options are those of `read_table` from `sheet` on. Of the columns in `aside`, those that
    the file has are set aside.
    """
    assert isinstance(path, str | os.PathLike)
    schema, source = expected.schema, expected.source
    with naming(path):
        layout, places = _match(path, expected, options, labelled=True)
        labels = [name for name in source.labels if name in places]
        frame = layout.body([places[name] for name in (*schema.categories, *labels)])
        parts = [Column.of(frame[places[name]], name, layout.decimal) for name in labels]
        one_hot_names = labels if source.named else [str(i + 1) for i in range(len(labels))]
        label = join_one_hot(parts, one_hot_names)
        codes, classes, labelled, notes = labelled_rows(label)
        classes = respell(classes, expected.classes)
        new = [name for name in classes if name not in expected.classes]
        whole = class_array(expected.classes).dtype.kind == "i"
        spelled = class_array(classes) if whole else np.array(classes, dtype=str)
        if len(new) == len(classes) or whole != (spelled.dtype.kind == "i"):
            raise ValueError(
                f"its classes ({listing(classes) or 'none'}) are not those of the training file "
                f"({listing(expected.classes)})."
            )
        if new:
            notes.append(f"Not in the training file, so never predicted: {listing(new)}.")
        frame = frame if labelled is None else frame.iloc[labelled]
        beside = match_names(aside, layout.given)
    used = {*places.values(), *beside.values()}
    unused = [n for p, n in enumerate(layout.names) if p not in used and not layout.blank(p)]
    return Samples(
        _features(frame, layout, places, expected),
        spelled[codes],
        label.name,
        "as in training",
        Path(path).name,
        layout.origin(),
        source,
        layout.notes() + notes,
        aside=[Column.of(frame[place], name, layout.decimal) for name, place in beside.items()],
        dropped=dict.fromkeys(unused, "not a feature in training"),
    )


def stream_features(
    path: str | os.PathLike[str], expected: Expected, tell: Callable[[str], None], **options: Any
) -> Iterator[pd.DataFrame]:
    """The features of every sample row, in order and in chunks. `tell` receives the notes."""
    schema, remarks, rows = expected.schema, Remarks(), 0
    with naming(path):
        layout, places = _match(path, expected, options, labelled=False)
        for frame in layout.frames([places[name] for name in schema.categories], stream=True):
            columns = _features(frame, layout, places, expected)
            yield schema.convert(columns, remarks, check_types=rows == 0)
            rows += len(frame)
        if not rows:
            raise ValueError("it has a header but no rows of data.")
    for note in layout.notes() + remarks.notes():
        tell(note)


def _match(
    path: str | os.PathLike[str], expected: Expected, options: dict[str, Any], labelled: bool
) -> tuple[Layout, Places]:
    """Try the options that the training file needed, and then only those given for this one."""
    given = {name: value for name, value in options.items() if value is not None}

    def match(grid: Grid) -> tuple[Layout, Places]:
        layout = Layout(grid, given.get("header"), expected.schema.features)
        places = expected.locate(layout)
        missing = [name for name in expected.source.labels if name not in places]
        if labelled and missing and grid.label is None:
            raise NotHere(f"a test set needs its label, and {listing(missing)} is missing.")
        return layout, places

    def attempt(chosen: Options) -> tuple[Layout, Places]:
        label, transposed = expected.source.labels[0], expected.source.transposed
        return first_reading(path, chosen, match, label=label, transposed=transposed)

    if expected.source.options:
        with suppress(ValueError):
            return attempt(Options(**expected.source.options | given))
    return attempt(Options(**given))


def _features(
    frame: pd.DataFrame, layout: Layout, places: Places, expected: Expected
) -> list[Column]:
    names = expected.schema.features
    return [Column.of(frame[places[name]], name, layout.decimal) for name in names]
