"""`read_samples`: from a file as its user saved it to labelled columns of cells."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lit_models.data.bookkeeping import no_feature
from lit_models.data.columns import Column, take_rows
from lit_models.data.names import ColumnRef, NotHere, listing, locate, match_names
from lit_models.data.schema import Schema
from lit_models.reading import classes, labels, quantities
from lit_models.reading.candidates import one_hot
from lit_models.reading.files import first_reading
from lit_models.reading.folders import Files, open_files
from lit_models.reading.folders import Paths as Paths
from lit_models.reading.grid import Options, Parts, check_bytes, prefixed
from lit_models.reading.layout import Layout
from lit_models.reading.parts import is_split
from lit_models.reading.places import Source
from lit_models.reading.stack import Stack
from lit_models.tasks import TASKS

Columns = ColumnRef | Iterable[ColumnRef]
_FILES = "file names"
_PARTS = {"source": "sheets or matrices", "file": "files", "folder": "folders"}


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
        useless = _useless(columns, self.source.columns[0])
        useless |= dict.fromkeys(self.source.added, _FILES)
        codes, present = pd.factorize(self.codes[rows])
        levels = self.levels[present]
        return replace(
            self, columns=columns, codes=codes, levels=levels, aside=aside, useless=useless
        )


class Roles(NamedTuple):
    """The columns that the user has named."""

    label: list[Column]
    drop: list[Column]
    keep: list[Column]
    aside: list[Column]


def read_samples(
    path: Paths,
    *,
    label: Columns | None = None,
    drop: Columns = (),
    keep: Columns = (),
    aside: Columns = (),
    task: str | None = None,
    **options: Any,
) -> Samples:
    """The arguments are those of `lit_models.read_table`."""
    if task is not None and task not in TASKS:
        raise ValueError(f"The task is one of {listing(TASKS)}, not {task!r}.")
    given = Options(**options)
    # An iterator would be spent on the first sheet that is tried.
    refs = [list(r) if isinstance(r, Iterator) else r for r in (label, drop, keep, aside)]
    with open_files(path) as files:
        check_bytes(sum(file.stat().st_size for file in files.paths.values()))
        return first_reading(
            files,
            given,
            lambda parts: _to_samples(files, parts, given, refs, task),
            refs[0],
            # Nearly any sheet, turned either way, has a continuous column. Classes are evidence.
            is_last_resort=lambda samples: task is None and samples.task == "quantity",
        )


def _to_samples(
    files: Files, parts: Parts, options: Options, refs: Sequence[Any], task: str | None
) -> Samples:
    stack = _read_stack(parts, options)
    added = _name_columns(stack)
    roles = _roles(stack.columns, added, refs)
    free = [column for column in stack.columns if column not in roles.drop + roles.aside]
    useless = _useless(free, stack.columns[0].name)
    if options.transpose is None:
        _check_orientation(stack, roles)
    try:
        flags, found, doubts = _find_label(stack, free, useless, added, roles, task)
    except NotHere as complaint:
        if taken := labels.named_as_label(roles.aside):
            raise NotHere(
                f"{listing(taken)} looks like the label, but was given as the groups, times or "
                "weights. Give those another column, or name the label with --label."
            ) from complaint
        raise
    # Of the added columns, only the files' names are of use unasked: they are the rows' groups.
    added = [c for c in added if c.name == "file" or c in flags + roles.aside]
    source = _source(stack, flags, added, options)
    label, quantity = _label_column(stack, flags, source), None
    if quantities.task_of(label, task) == "quantity":
        if options.transpose is None:
            _check_upright(stack)
        quantity = Schema.fit_columns([label], {})
        codes, levels, labelled, notes = quantities.labelled_numbers(label, quantity)
    else:
        codes, levels, labelled, notes = _read_classes(stack, label)
        if task is None and quantities.may_be_quantity(label):
            notes.append("If the label's numbers measure or count something, give --task quantity.")
    notes = files.notes + stack.notes() + doubts + notes

    dropped = _dropped(free, label, roles)
    features = [c for c in free + added if c not in flags + roles.aside and c.name not in dropped]
    aside = roles.aside
    if labelled is not None:
        features, aside = take_rows(features, labelled), take_rows(aside, labelled)
        useless = _useless(features, source.columns[0])
    useless |= dict.fromkeys(source.added, _FILES)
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
    )


def _source(stack: Stack, flags: list[Column], added: list[Column], options: Options) -> Source:
    grid = stack.first.grid
    return Source(
        labels=[flag.name for flag in flags],
        columns=[column.name for column in stack.columns + added],
        named=any(column.named for column in stack.columns if column not in flags),
        transposed=grid.transposed,
        options=options.lasting(grid.encoding),
        added=[column.name for column in added],
        pattern=classes.is_pattern(flags),
        first_index=grid.first_index,
        order=grid.order,
    )


def _read_stack(parts: Parts, options: Options) -> Stack:
    layouts, tables = {}, {}
    for name, grid in parts.items():
        with prefixed(name if len(parts) > 1 else ""):
            layouts[name] = Layout(grid, options.header)
            tables[name] = _read_columns(layouts[name])
    stack = Stack(layouts, tables)
    if len(stack.columns) < 2 and len(parts) == 1:
        raise NotHere(
            "it has a single column, and a table needs features and a label (--label). "
            "If it is text with more, name the separator with --separator."
        )
    return stack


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


def _name_columns(stack: Stack) -> list[Column]:
    """Columns that name each row's folder, file or sheet, where these differ."""
    kinds = {"folder": "folder", "file": "path"}
    if len(set(stack.called("path"))) == 1:
        kinds = {"source": "source"}
    taken = match_names(list(kinds), [column.name for column in stack.columns])
    return [
        stack.name_column(kind, name)
        for name, kind in kinds.items()
        if len(set(stack.called(kind))) > 1 and name not in taken
    ]


def _roles(columns: list[Column], added: list[Column], refs: Sequence[Any]) -> Roles:
    names, extra, every = [c.name for c in columns], [c.name for c in added], columns + added
    roles = Roles(*([every[i] for i in locate(ref, names, extra=extra)] for ref in refs))
    groups = (roles.label, roles.keep, roles.drop + roles.aside)
    if both := [column.name for column in every if sum(column in group for group in groups) > 1]:
        raise ValueError(f"column {listing(both)} was given two roles that exclude each other.")
    return roles


def _check_orientation(stack: Stack, roles: Roles) -> None:
    """Either way round, a wide table without names may have a sample that passes for classes."""
    columns, grid = stack.columns, stack.first.grid
    if not _is_bare(stack):
        return
    in_doubt = grid.transposed or (len(stack.rows) < len(columns) and not roles.label)
    if in_doubt and not labels.ends_stand_out(columns):
        raise NotHere(
            "no column stands out as the label. Name it with --label, "
            "or give --transpose if each column is a sample."
        )


def _check_upright(stack: Stack) -> None:
    """A row of numbers passes for a quantity as well as a column does."""
    few_and_wide = len(stack.rows) < min(len(stack.columns), labels.HANDFUL)
    if _is_bare(stack) and (stack.first.grid.transposed or few_and_wide):
        raise NotHere(
            "it is wider than it is long, and a quantity does not show which way it lies. "
            "Give --transpose if each column is a sample, or else --no-transpose."
        )


def _is_bare(stack: Stack) -> bool:
    """Whether nothing but its contents tells which way a table lies."""
    named = any(column.named for column in stack.columns)
    return stack.first.grid.label is None and not named and len(stack.columns) > 3


def _find_label(
    stack: Stack,
    free: list[Column],
    useless: dict[str, str],
    added: list[Column],
    roles: Roles,
    task: str | None,
) -> tuple[list[Column], str, list[str]]:
    """The label's column or its flag columns, how it was recognised, and notes."""
    if roles.label:
        return roles.label, "as asked", []
    free = [column for column in free if column not in roles.keep]
    if not free:
        raise NotHere("no column is left for the label. Name it with --label.")
    grid, last = stack.first.grid, stack.columns[-1]
    if grid.label is not None and last in free:
        return [labels.stored_label(last, free[:-1])], "stored apart from the features", []
    if task == "quantity":
        column, found = labels.quantity_label(free, useless)
        return [column], found, []
    useful = [column for column in free if column.name not in useless]
    arff = len(stack.columns) - 1 in grid.nominal and last in useful
    parts = _class_parts(stack, [c.name for c in added if c not in roles.drop + roles.aside])
    if named := labels.named_label(free, useful, parts, arff):
        return [named[0]], "by its name", named[1]
    if arff:
        return [last], "the last attribute, by ARFF's convention", []
    # Sheets are stacked only when asked for, but any folder may hold a file for each class.
    ask = len(set(stack.called("path"))) > 1
    measured = labels.last_quantity(free, useful) if task is None else []
    flags, notes = labels.likely_label(free, useful, parts, ask, measured)
    if flags == measured:
        return flags, "by its name and place", notes
    if flags[0] in parts:
        chosen = [column for column in added if column.name == flags[0].name]
        return chosen, f"the names of the {_PARTS[flags[0].name]}", notes
    return flags, "by its contents and place", notes


def _class_parts(stack: Stack, kinds: list[str]) -> list[Column]:
    """The names of the folders, files or sheets, as far as they could be classes."""
    kinds = [k for k in kinds if len(set(stack.called(k))) > 1 and not is_split(stack.called(k))]
    if kinds == ["folder", "file"]:
        # Files that are numbered or lettered are runs. Words that recur in the folders are not.
        files = stack.called("file")
        stems = {tuple(re.findall(r"[^\W\d_]{2,}", file)) for file in files}
        if len(stems) == 1 or len(set(files)) == len(files):
            kinds = ["folder"]
    return [stack.name_column(kind) for kind in kinds]


def _label_column(stack: Stack, flags: list[Column], source: Source) -> Column:
    if flags[0].name in source.added:
        return stack.name_column(flags[0].name)
    return classes.join_flags(flags, source.label_name(), source.pattern)


def _read_classes(stack: Stack, label: Column) -> classes.Labels:
    notes = []
    if classes.na_is_a_class(label):
        notes = ["'NA' was read as a class, like the other codes. If it is a gap, empty its cells."]
        label = classes.with_classes(label, ["NA"])
    else:
        label = stack.as_spelled(label)
    codes, names, labelled, left_out = classes.labelled_rows(label)
    notes += left_out
    if lone := [names[code] for code in np.flatnonzero(np.bincount(codes) == 1)]:
        notes.append(f"Only one row has the class {listing(lone)}. Is it mistyped?")
    return classes.Labels(codes, classes.class_array(names), labelled, notes)


def _dropped(free: list[Column], label: Column, roles: Roles) -> dict[str, str]:
    dropped = {column.name: "as asked" for column in roles.drop}
    for block in (one_hot(free), one_hot(free[::-1])):
        if label.name in [column.name for column in block]:
            others = [c.name for c in block if c.name != label.name and c not in roles.keep]
            dropped.update(dict.fromkeys(others, "one-hot together with the label"))
    return dropped


def _useless(columns: Sequence[Column], first: str) -> dict[str, str]:
    return {c.name: why for c in columns if (why := no_feature(c, first=c.name == first))}
