"""What each column of a stacked table is for, and whether the table lies the right way."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from lit_models.data.columns import Column
from lit_models.data.names import NotHere, listing, locate, match_names
from lit_models.reading import labels
from lit_models.reading.few_labels import sparse_label
from lit_models.reading.fields import field_columns
from lit_models.reading.folders import Files
from lit_models.reading.parts import class_kinds
from lit_models.reading.patterns import CLASS
from lit_models.reading.stack import Stack

_PARTS = {"source": "sheets or matrices", "file": "files", "folder": "folders"}
_BY_FILLED_ROWS = "by its contents and place, in the rows that have it"


class Roles(NamedTuple):
    """The columns that the user has named."""

    label: list[Column]
    drop: list[Column]
    keep: list[Column]
    aside: list[Column]
    conditions: dict[str, Column]
    """Those of `--hold-out`, by what the user called them."""
    fields: list[Column]
    """Those that `--names` adds."""

    @property
    def held(self) -> list[Column]:
        """The conditions that are no features."""
        return [column for column in self.conditions.values() if column not in self.keep]


class Asked(NamedTuple):
    """As `Roles`, in the user's words."""

    label: Any
    drop: Any
    keep: Any
    aside: Any
    conditions: Sequence[str]
    names: str | None


def name_columns(stack: Stack, fields: Iterable[str]) -> list[Column]:
    """Columns that name each row's folder, file or sheet, where these differ."""
    kinds = {"folder": "folder", "file": "path"}
    if len(set(stack.called("path"))) == 1:
        kinds = {"source": "source"}
    taken = match_names(list(kinds), [*(column.name for column in stack.columns), *fields])
    return [
        stack.name_column(kind, name)
        for name, kind in kinds.items()
        if len(set(stack.called(kind))) > 1 and name not in taken
    ]


def find_roles(files: Files, stack: Stack, asked: Asked) -> tuple[Roles, list[Column]]:
    """The roles, and the columns that `name_columns` adds."""
    in_names = field_columns(files, stack, asked.names)
    fields = [column for column in in_names.values() if column not in stack.columns]
    added = name_columns(stack, in_names)
    every = stack.columns + added + fields
    names, extra = [c.name for c in stack.columns], [c.name for c in added + fields]

    def find(ref: Any) -> list[Column]:
        return [every[place] for place in locate(ref, names, extra=extra)]

    label, drop, keep, aside = map(find, asked[:4])
    if not label and CLASS in in_names:
        label = [in_names[CLASS]]
    conditions = {}
    for typed in asked.conditions:
        conditions[typed], *others = find(typed)
        if others:
            raise ValueError(f"{typed!r} is several columns. Give each a --hold-out of its own.")
    roles = Roles(label, drop, keep, aside, conditions, fields)
    check_conditions(roles, label)
    groups = (label, keep, drop + aside)
    if both := [column.name for column in every if sum(column in group for group in groups) > 1]:
        raise ValueError(f"column {listing(both)} was given two roles that exclude each other.")
    if kept := [column.name for column in fields if column in keep]:
        raise ValueError(
            f"{listing(kept)} is in the files' names, which a model does not read, so --keep "
            "cannot make it a feature. Add it to the files as a column."
        )
    return roles, added


def check_conditions(roles: Roles, label: list[Column]) -> None:
    for column in roles.conditions.values():
        if column in label:
            raise held_label(column.name)


def held_label(name: str) -> ValueError:
    return ValueError(
        f"{name!r} is the label, and --hold-out takes a condition, such as a load or a "
        "machine: no model can name a class that it has never seen. If another column is the "
        "label, name it with --label."
    )


def check_orientation(stack: Stack, roles: Roles) -> None:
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


def check_upright(stack: Stack) -> None:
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


def find_label(
    stack: Stack,
    free: list[Column],
    useless: dict[str, str],
    added: list[Column],
    roles: Roles,
    task: str | None,
) -> tuple[list[Column], str, list[str]]:
    """The label's column or its flag columns, how it was recognised, and notes."""
    if roles.label:
        return roles.label, "by --names" if roles.label[0] in roles.fields else "as asked", []
    free = [column for column in free if column not in roles.keep]
    free = [c for c in free if c not in roles.held or _may_be_label(c, free)]
    if not free:
        raise NotHere("no column is left for the label. Name it with --label.")
    sparse = [] if task == "quantity" else sparse_label(free)
    try:
        flags, found, notes = _label_of_all_rows(stack, free, useless, added, roles, task)
    except ValueError:
        if not sparse:
            raise
        return sparse, _BY_FILLED_ROWS, []
    if not sparse or sparse == flags:
        return flags, found, notes
    if flags[0] in free and labels.is_condition(flags[0]):
        return sparse, _BY_FILLED_ROWS, labels.passed_over(flags)
    return flags, found, list(dict.fromkeys(notes + labels.passed_over(sparse)))


def _may_be_label(held: Column, columns: list[Column]) -> bool:
    """A column of --hold-out must not pass for the label. But if it is the label, no other column
    may be taken in its place."""
    is_last = held is columns[-1] and not labels.is_condition(held)
    return labels.name_rank(held, columns) > 1 or is_last


def _label_of_all_rows(
    stack: Stack,
    free: list[Column],
    useless: dict[str, str],
    added: list[Column],
    roles: Roles,
    task: str | None,
) -> tuple[list[Column], str, list[str]]:
    grid, last = stack.first.grid, stack.columns[-1]
    if grid.label is not None and last in free:
        return [labels.stored_label(last, free[:-1])], "stored apart from the features", []
    if task == "quantity":
        column, found = labels.quantity_label(free, useless)
        return [column], found, []
    useful = [column for column in free if column.name not in useless]
    arff = len(stack.columns) - 1 in grid.nominal and last in useful
    parts = class_parts(stack, [c.name for c in added if c not in roles.drop + roles.aside])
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


def class_parts(stack: Stack, kinds: list[str]) -> list[Column]:
    """The names of the folders, files or sheets, as far as they could be classes."""
    called = {kind: stack.called(kind) for kind in kinds}
    return [stack.name_column(kind) for kind in class_kinds(called)]
