"""`read_table`, and the step from a file's columns to features, which follows a run's split."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from lit_models.data import grouping, runs
from lit_models.data.columns import Column, take_rows
from lit_models.data.echoes import copies_of_label
from lit_models.data.frames import frame_of
from lit_models.data.groups import (
    can_be_held_out,
    has_alike_rows,
    is_named,
    is_serial,
    looks_like_batches,
)
from lit_models.data.names import counted, listing
from lit_models.data.remarks import Remarks
from lit_models.data.schema import Schema
from lit_models.data.selection import leaks
from lit_models.data.spellings import merge_note
from lit_models.reading.files import naming
from lit_models.reading.places import Expected, Source
from lit_models.reading.samples import Columns, Paths, Samples, read_samples
from lit_models.reading.unlabelled import UnlabelledCells, readable

GROUPS = "names the groups, which no split parts (--keep makes it a feature)"
_SHOWN_CLASSES = 40


@dataclass(eq=False, repr=False)
class Table:
    """A file's samples, and an account of how it was read."""

    X: pd.DataFrame
    """The features: float64 columns with NaN for missing values, or text columns."""
    y: np.ndarray
    """A quantity as float64, or classes: integers where all are whole numbers, or else text."""
    label: str
    """Empty for a detector's file that has none."""
    dropped: dict[str, str]
    """Why each column that is not a feature was left out."""
    aside: pd.DataFrame
    """The columns that were set aside, in the order asked for."""
    groups: np.ndarray | None
    """Each row's recording or batch as a number, if a column names them."""
    schema: Schema
    source: Source
    name: str
    origin: str
    found: str
    """How the label was recognised."""
    notes: list[str]
    quantity: Schema | None = None
    """How the label's cells are read, if it is a quantity: its unit and decimal mark."""
    unlabelled: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The features of the rows whose class is empty, for `fit(..., unlabelled=...)`."""
    unlabelled_cells: UnlabelledCells | None = None
    """Where those rows stand in the file, with their other columns."""

    @classmethod
    def of(
        cls,
        samples: Samples,
        schema: Schema,
        groups: Column | None = None,
        check_types: bool = True,
    ) -> "Table":
        """The samples, read by a fitted schema."""
        remarks, wanted = Remarks(), set(schema.features)
        columns = [column for column in samples.columns if column.name in wanted]
        with naming(samples.name):
            X = schema.convert(columns, remarks, check_types)
            aside = {column.name: column.sortable() for column in samples.aside}
        merges = [merge_note(name, merged) for name, merged in schema.spellings.items()]
        unlabelled, cells, left_out = readable(samples.unlabelled, schema, X)
        return cls(
            X,
            samples.y,
            samples.label,
            samples.dropped,
            pd.DataFrame(aside, index=X.index),
            None if groups is None else groups.codes,
            schema,
            samples.source,
            samples.name,
            samples.origin,
            samples.found,
            samples.notes + merges + remarks.notes() + left_out,
            samples.quantity,
            unlabelled,
            cells,
        )

    @property
    def _file(self) -> str:
        return f"{self.name} ({self.origin})"

    @property
    def task(self) -> str:
        """What the label holds: "classes" or "quantity"."""
        return "classes" if self.quantity is None else "quantity"

    @property
    def unit(self) -> str:
        """Of a quantity, if its cells or a row of units state one."""
        units = self.quantity.units if self.quantity else None
        return (units or {}).get(self.label, "")

    @property
    def features(self) -> list[str]:
        return list(self.X.columns)

    @property
    def classes(self) -> dict[str, int]:
        """The rows of each class. A quantity has none."""
        if self.quantity is not None:
            return {}
        counts = pd.Series(self.y).value_counts().sort_index()
        return {str(name): int(count) for name, count in counts.items()}

    def expected(self) -> Expected:
        """What a test set or a file to predict must hold."""
        if self.quantity is None:
            return Expected(self.schema, list(self.classes), self.source)
        spread = float(self.y.mean()), float(self.y.std())
        return Expected(self.schema, [], self.source, self.quantity, spread)

    def summary(self) -> dict[str, Any]:
        """The account that `describe` gives, as plain values for JSON."""
        return {
            "file": self._file,
            "rows": len(self.y),
            "unlabelled_rows": len(self.unlabelled),
            "features": self.features,
            "text_features": list(self.schema.categories),
            "label": self.label,
            "task": self.task,
            "classes": self.classes if self.label else {},
            "dropped": self.dropped,
            "notes": self.notes,
        }

    def describe(self) -> str:
        """How the file was read: rows, label, classes, and each column dropped and why."""
        text = list(self.schema.categories)
        entries = {
            "File": [self._file],
            "Rows": [f"{len(self.y):,}"],
            "Features": [f"{len(self.features):,}: {listing(self.features, 12)}"],
            "Text": [f"{len(text):,}: {listing(text, 12)}"] if text else [],
            "Label": [f"{self.label!r} ({self.found})" if self.label else f"none: {self.found}"],
            self.task.capitalize(): [self._describe_labels()] if self.label else [],
            "No label": self._describe_unlabelled(),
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

    def _describe_labels(self) -> str:
        if self.quantity is not None:
            low, middle, high = np.quantile(self.y, [0, 0.5, 1], method="nearest")
            unit = f" {self.unit}" if self.unit else ""
            return f"from {low:,.10g} to {high:,.10g}{unit}, median {middle:,.10g}"
        classes = [f"{name or 'no label'} ({count:,})" for name, count in self.classes.items()]
        shown = classes[:_SHOWN_CLASSES]
        if len(classes) > len(shown):
            shown.append("...")
        return f"{len(classes)}: {', '.join(shown)}"

    def _describe_unlabelled(self) -> list[str]:
        if (cells := self.unlabelled_cells) is None:
            return []
        return [f"{counted(len(cells.places), 'more row')}: {listing(cells.rows[cells.places])}"]

    def __repr__(self) -> str:
        return self.describe()


def read_table(
    path: Paths,
    *,
    label: Columns | None = None,
    task: str | None = None,
    drop: Columns = (),
    keep: Columns = (),
    aside: Columns = (),
    names: str | None = None,
    sheet: str | int | Sequence[str | int] | None = None,
    variables: str | Sequence[str] | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    transpose: bool | None = None,
    stack: bool = False,
) -> Table:
    """Read a table of samples from a file, several files or a folder.

    Columns and sheets are given by name, or by position from 1. Whatever is None is found from
    the file; where the file leaves it open, a ValueError says what to give.

    Args:
        label: The column to predict, or several flag columns whose pattern is the class.
        task: "classes" or "quantity". Numbers that could be either are classes without it.
        drop: Columns to leave out.
        keep: Columns to use although they look like row numbers, times or the label restated.
        aside: Columns that go to `Table.aside` and are no features, such as groups or times.
        names: The fields in each file's name, as in "{class}_{load}". `class` is the label, and
            the others can be set aside.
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
    samples = read_samples(
        path,
        label=label,
        task=task,
        drop=drop,
        keep=keep,
        aside=aside,
        names=names,
        sheet=sheet,
        variables=variables,
        encoding=encoding,
        separator=separator,
        decimal=decimal,
        header=header,
        transpose=transpose,
        stack=stack,
    )
    return fit_table(samples, groups=group_column(samples))


def informative(samples: Samples) -> list[Column]:
    """The columns that may be features, as far as that can be told without the labels."""
    return [c for c in samples.columns if c.name in samples.keep or c.name not in samples.useless]


def group_column(samples: Samples) -> Column | None:
    """The column that names recordings or batches, if there is one."""
    free = [column for column in samples.columns if column.name not in samples.keep]
    with naming(samples.name):
        found = grouping.group_column(
            free, lambda: frame_of(informative(samples)), samples.targets, samples.task
        )
    if found is None and samples.unlabelled is not None:
        with suppress(ValueError):  # those rows cannot be read, and so will not train
            return _group_column_of_all_rows(samples, samples.unlabelled, free)
    return found


def _group_column_of_all_rows(
    samples: Samples, cells: UnlabelledCells, free: list[Column]
) -> Column | None:
    """With a label or two in each batch, only the other rows show that a batch's rows are alike."""
    named = [c for c in free if is_named(c) or is_serial(c)]
    # A sample spares reading a million time stamps that are all different.
    named = [c for c in named if cells.whole[c.name].sample.counts.max(initial=0) > 1]
    # A single group of each class could not be held out, and the labelled rows have said so.
    named = [c for c in named if can_be_held_out(c.codes + 1, samples.codes)]
    if not named:
        return None
    places, y = cells.with_labelled(samples.columns[0], samples.codes)
    whole = take_rows([cells.whole[column.name] for column in named], places)
    features = frame_of(take_rows([cells.whole[c.name] for c in informative(samples)], places))
    candidates = sorted(filter(looks_like_batches, whole), key=lambda c: len(c.counts))
    for column in candidates:
        if list(features) != [column.name] and has_alike_rows(column, features, y + 1):
            return named[whole.index(column)]
    return None


def fit_table(
    samples: Samples,
    training: Samples | None = None,
    groups: Column | None = None,
    given_groups: Column | None = None,
) -> Table:
    """All of `samples`, with the features and the schema that `training` (by default all) gives.

    `groups` is the column that was found to name groups, and `given_groups` the user's.
    """
    training = training or samples
    with naming(samples.name):
        wanted = samples.keep + _ages(training, groups if given_groups is None else given_groups)
        useless = {name: why for name, why in training.useless.items() if name not in wanted}
        settled = {*samples.dropped, *useless, *samples.keep}
        if groups is not None:
            settled.add(groups.name)
        leaking = _leaks([c for c in training.columns if c.name not in settled], training)
    return without(samples, training, useless | leaking, groups)


def without(
    samples: Samples, training: Samples, unwanted: dict[str, str], groups: Column | None
) -> Table:
    """All of `samples`, less the `unwanted` columns and that of `groups`, typed on `training`."""
    dropped = samples.dropped | unwanted
    if groups is not None:
        dropped[groups.name] = GROUPS
    dropped = {name: dropped[name] for name in samples.source.columns if name in dropped}
    features = [column for column in training.columns if column.name not in dropped]
    with naming(samples.name):
        if not features:
            reasons = "".join(f" {name!r}: {why}." for name, why in list(dropped.items())[:8])
            raise ValueError(f"no column is left as a feature.{reasons} --keep overrides a drop.")
        schema = Schema.fit_columns(features, dropped)
    return Table.of(replace(samples, dropped=dropped), schema, groups, check_types=False)


def _ages(training: Samples, groups: Column | None) -> list[str]:
    """A machine's age looks like row numbers, but is known when its remaining life is predicted."""
    if groups is None or training.task != "quantity":
        return []
    machines = next(c for c in training.columns + training.aside if c.name == groups.name)
    return runs.ages(machines, [c for c in training.columns if c is not machines], training.y)


def _leaks(suspects: list[Column], training: Samples) -> dict[str, str]:
    """The columns that give the label away, and how."""
    if training.task == "quantity":
        return copies_of_label(suspects, training.y)
    order = training.source.columns
    later = set(order[order.index(training.source.labels[-1]) :])
    return leaks(suspects, training.codes, list(map(str, training.levels)), later)
