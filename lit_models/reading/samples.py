"""`read_samples`: from a file as its user saved it to labelled columns of cells."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from lit_models.data.bookkeeping import DATES, EVEN_STEPS, ROW_NUMBERS, useless_columns
from lit_models.data.columns import Column, take_rows
from lit_models.data.names import ColumnRef, NotHere, listing
from lit_models.data.schema import Schema
from lit_models.reading import classes, labels, quantities
from lit_models.reading.candidates import one_hot
from lit_models.reading.few_labels import add_empty_labels
from lit_models.reading.files import first_reading
from lit_models.reading.folders import Files, open_files
from lit_models.reading.folders import Paths as Paths
from lit_models.reading.grid import Options, Parts, check_bytes, prefixed
from lit_models.reading.layout import Layout
from lit_models.reading.places import Source
from lit_models.reading.roles import (
    Asked,
    Roles,
    check_conditions,
    check_orientation,
    check_upright,
    find_label,
    find_roles,
)
from lit_models.reading.stack import Stack
from lit_models.reading.unlabelled import UnlabelledCells
from lit_models.tasks import TASKS

Columns = ColumnRef | Iterable[ColumnRef]
FILES = "file names"
ONLY_SDAE = "Only an SDAE that predicts classes learns from rows without a label."
_COUNTING = (DATES, ROW_NUMBERS, EVEN_STEPS)
HELD = "tells the rows that are held out (--keep makes it a feature)"


@dataclass(eq=False, repr=False)
class Samples:
    """The rows of a file that have a label. No column has been judged by what the labels say."""

    columns: list[Column]
    """All but the label, and those that were dropped or set aside."""
    codes: np.ndarray
    """The place of each row's label in `levels`."""
    levels: np.ndarray
    """The different labels. A quantity is float64; classes are integers, or else text."""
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
    quantity: Schema | None = None
    """How the label's cells are read, if it is a quantity: its unit and decimal mark."""
    parts: np.ndarray | None = None
    """For a detector, the number of each row's file or sheet."""
    conditions: dict[str, Column] = field(default_factory=dict)
    """The columns of `--hold-out`, by what the user called them."""
    unlabelled: UnlabelledCells | None = None
    """The file's other rows, if it has any and the label holds classes."""
    bookkeeping: dict[str, str] = field(default_factory=dict)
    """The columns that count or date the rows, where too few have a label to show that."""

    @property
    def task(self) -> str:
        return "classes" if self.quantity is None else "quantity"

    @cached_property
    def y(self) -> np.ndarray:
        return self.levels[self.codes]

    @property
    def targets(self) -> np.ndarray:
        """The labels as numbers: the codes of classes, or the quantity itself."""
        return self.codes if self.quantity is None else self.y

    def take(self, rows: np.ndarray) -> "Samples":
        """Some of the samples, with nothing left that the others have decided."""
        columns, aside = take_rows(self.columns, rows), take_rows(self.aside, rows)
        useless = _useless(columns, self.source) | self.bookkeeping
        codes, present = pd.factorize(self.codes[rows])
        levels = self.levels[present]
        parts = None if self.parts is None else self.parts[rows]
        return replace(
            self,
            columns=columns,
            codes=codes,
            levels=levels,
            aside=aside,
            useless=useless,
            parts=parts,
            conditions={typed: column.take(rows) for typed, column in self.conditions.items()},
            unlabelled=None,
        )


def without_unlabelled(samples: Samples, why: str) -> Samples:
    """As if the file had only its labelled rows, but for a note that ends in `why`."""
    if (cells := samples.unlabelled) is None:
        return samples
    note = f"{classes.no_label_note(cells.rows[cells.places])} {why}"
    useless, notes = _useless(samples.columns, samples.source), [*samples.notes, note]
    return replace(samples, unlabelled=None, bookkeeping={}, useless=useless, notes=notes)


def _useless(columns: list[Column], source: Source) -> dict[str, str]:
    added = {column.name: FILES for column in columns if column.name in source.added}
    return useless_columns(columns, source.columns[0]) | added


def read_samples(
    path: Paths,
    *,
    label: Columns | None = None,
    drop: Columns = (),
    keep: Columns = (),
    aside: Columns = (),
    task: str | None = None,
    names: str | None = None,
    conditions: Sequence[str] = (),
    **options: Any,
) -> Samples:
    """The arguments are those of `lit_models.read_table`, and the columns of `--hold-out`."""
    if task is not None and task not in TASKS:
        raise ValueError(f"The task is one of {listing(TASKS)}, not {task!r}.")
    given = Options(**options)
    # An iterator would be spent on the first sheet that is tried.
    refs = [list(r) if isinstance(r, Iterator) else r for r in (label, drop, keep, aside)]
    asked = Asked._make([*refs, conditions, names])
    with open_files(path) as files:
        check_bytes(sum(file.stat().st_size for file in files.paths.values()))
        return first_reading(
            files,
            given,
            lambda parts: _to_samples(files, parts, given, asked, task),
            asked.label,
            # Nearly any sheet, turned either way, has a continuous column. Classes are evidence.
            is_last_resort=lambda samples: task is None and samples.task == "quantity",
        )


def _to_samples(
    files: Files, parts: Parts, options: Options, asked: Asked, task: str | None
) -> Samples:
    layouts, tables = _read_parts(parts, options)
    without_label = add_empty_labels(tables, asked.label)
    stack = Stack(layouts, tables)
    if without_label:
        stack.own_notes.append(f"Without the label's column: {listing(without_label)}.")
    if len(stack.columns) < 2 and len(parts) == 1:
        raise NotHere(
            "it has a single column, and a table needs features and a label (--label). "
            f"If it is text with more, name the separator with --separator. {classes.NO_FAULTS}"
        )
    roles, added = find_roles(files, stack, asked)
    free = [column for column in stack.columns if column not in roles.drop + roles.aside]
    useless = useless_columns(free, stack.columns[0].name)
    if options.transpose is None:
        check_orientation(stack, roles)
    try:
        flags, found, doubts = find_label(stack, free, useless, added, roles, task)
    except NotHere as complaint:
        if taken := labels.named_as_label(roles.aside):
            raise NotHere(
                f"{listing(taken)} looks like the label, but was given as the groups, times or "
                "weights. Give those another column, or name the label with --label."
            ) from complaint
        raise
    check_conditions(roles, flags)
    added = used_names(added, flags, roles)
    source = source_of(stack, flags, added, options)
    label, quantity = label_column(stack, flags, source), None
    if quantities.task_of(label, task) == "quantity":
        if options.transpose is None:
            check_upright(stack)
        quantity = Schema.fit_columns([label], {})
        codes, levels, labelled, notes = quantities.labelled_numbers(label, quantity)
        if labelled is not None:
            notes.append(ONLY_SDAE)
    else:
        codes, levels, labelled, notes = read_classes(stack, label)
        if task is None and quantities.may_be_quantity(label):
            notes.append("If the label's numbers measure or count something, give --task quantity.")
    notes = files.notes + stack.notes() + doubts + notes

    dropped = dropped_columns(free, label.name, roles)
    features = [c for c in free + added if c not in flags + roles.aside and c.name not in dropped]
    aside, conditions, unlabelled = roles.aside, roles.conditions, None
    bookkeeping = {}
    if labelled is not None:
        if quantity is None:
            whole = {c.name: c for c in stack.columns + added if c not in flags}
            unlabelled = UnlabelledCells.of(whole, labelled)
            if len(unlabelled.places) > len(labelled):
                counting = [c.name for c in features if useless.get(c.name) in _COUNTING]
                bookkeeping = {name: useless[name] for name in counting}
        features, aside = take_rows(features, labelled), take_rows(aside, labelled)
        conditions = {typed: column.take(labelled) for typed, column in conditions.items()}
        useless = useless_columns(features, source.columns[0]) | bookkeeping
    useless |= dict.fromkeys(source.added, FILES)
    return Samples(
        features,
        codes,
        levels,
        label.name,
        found,
        files.name,
        stack.origin(),
        source,
        notes,
        aside,
        [column.name for column in roles.keep],
        dropped,
        {column.name: useless[column.name] for column in features if column.name in useless},
        quantity,
        conditions=conditions,
        unlabelled=unlabelled,
        bookkeeping=bookkeeping,
    )


def used_names(added: list[Column], flags: list[Column], roles: Roles) -> list[Column]:
    """Of the added columns, only the files' names and their fields are of use unasked: they may
    be the rows' groups."""
    asked = [*flags, *roles.aside, *roles.conditions.values()]
    return [c for c in added if c.name == "file" or c in asked] + roles.fields


def source_of(stack: Stack, flags: list[Column], added: list[Column], options: Options) -> Source:
    grid = stack.first.grid
    return Source(
        labels=[flag.name for flag in flags],
        columns=[column.name for column in stack.columns + added],
        named=any(column.named for column in stack.columns if column not in flags),
        transposed=grid.transposed,
        options=options.lasting(grid.encoding),
        added=[column.name for column in added],
        pattern=len(flags) > 1 and classes.is_pattern(flags),
        first_index=grid.first_index,
        order=grid.order,
    )


def read_stack(parts: Parts, options: Options) -> Stack:
    return Stack(*_read_parts(parts, options))


def _read_parts(
    parts: Parts, options: Options
) -> tuple[dict[str, Layout], dict[str, list[Column]]]:
    layouts, tables = {}, {}
    for name, grid in parts.items():
        with prefixed(name if len(parts) > 1 else ""):
            layouts[name] = Layout(grid, options.header)
            tables[name] = _read_columns(layouts[name])
    return layouts, tables


def _read_columns(layout: Layout) -> list[Column]:
    def read(text: Sequence[int]) -> list[Column]:
        body = layout.body(text)
        return [layout.column(body, i, name, layout.decimal) for i, name in enumerate(layout.names)]

    columns = read(())
    # Text that begins with rows of digits has been parsed in part, and "007" has lost its zeros.
    if late := [i for i, c in enumerate(columns) if i in layout.numeric and not c.is_numeric]:
        columns = read(late)
    # Spare separators and a margin are not columns.
    for end in (-1, 0):
        while len(columns) > 1 and not columns[end].named and pd.isna(columns[end].cells).all():
            columns.pop(end)
    if len(columns) > 1 and not columns[0].named and columns[1].named:
        columns[0].words = "unnamed 0"  # The index that pandas and R write.
    return columns


def label_column(stack: Stack, flags: list[Column], source: Source) -> Column:
    if flags[0].name in source.added and flags[0].declared:  # a field of the name is not
        return stack.name_column(flags[0].name)
    return classes.join_flags(flags, source.label_name(), source.pattern)


def read_classes(stack: Stack, label: Column) -> classes.Labels:
    notes = []
    if classes.na_is_a_class(label):
        notes = ["'NA' was read as a class, like the other codes. If it is a gap, empty its cells."]
        label = classes.with_classes(label, ["NA"])
    else:
        label = stack.as_spelled(label)
    codes, names = classes.class_names(label)
    labelled = None if (codes >= 0).all() else np.flatnonzero(codes >= 0)
    codes = codes[codes >= 0]
    notes += label.merge_notes()
    if lone := [names[code] for code in np.flatnonzero(np.bincount(codes) == 1)]:
        notes.append(f"Only one row has the class {listing(lone)}. Is it mistyped?")
    return classes.Labels(codes, classes.class_array(names), labelled, notes)


def dropped_columns(free: list[Column], label: str, roles: Roles) -> dict[str, str]:
    dropped = {column.name: HELD for column in roles.held if column not in roles.aside}
    dropped |= {column.name: "as asked" for column in roles.drop}
    for block in (one_hot(free), one_hot(free[::-1])):
        if label in [column.name for column in block]:
            others = [c.name for c in block if c.name != label and c not in roles.keep]
            dropped.update(dict.fromkeys(others, "one-hot together with the label"))
    return dropped
