"""What each column of a stacked table is for, and whether the table lies the right way."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from lit_models.data.columns import Column
from lit_models.data.names import NotHere, listing, locate, match_names
from lit_models.reading import labels
from lit_models.reading.parts import is_split
from lit_models.reading.stack import Stack

_PARTS = {"source": "sheets or matrices", "file": "files", "folder": "folders"}


class Roles(NamedTuple):
    """The columns that the user has named."""

    label: list[Column]
    drop: list[Column]
    keep: list[Column]
    aside: list[Column]


def name_columns(stack: Stack) -> list[Column]:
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


def find_roles(columns: list[Column], added: list[Column], refs: Sequence[Any]) -> Roles:
    names, extra, every = [c.name for c in columns], [c.name for c in added], columns + added
    roles = Roles(*([every[i] for i in locate(ref, names, extra=extra)] for ref in refs))
    groups = (roles.label, roles.keep, roles.drop + roles.aside)
    if both := [column.name for column in every if sum(column in group for group in groups) > 1]:
        raise ValueError(f"column {listing(both)} was given two roles that exclude each other.")
    return roles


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
    kinds = [k for k in kinds if len(set(stack.called(k))) > 1 and not is_split(stack.called(k))]
    if kinds == ["folder", "file"]:
        # Files that are numbered or lettered are runs. Words that recur in the folders are not.
        files = stack.called("file")
        stems = {tuple(re.findall(r"[^\W\d_]{2,}", file)) for file in files}
        if len(stems) == 1 or len(set(files)) == len(files):
            kinds = ["folder"]
    return [stack.name_column(kind) for kind in kinds]
