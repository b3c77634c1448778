"""`--names` on ordinary tables: the fields in the files' names, as columns."""

import os
from collections.abc import Collection
from pathlib import Path

from lit_models.data.columns import Column
from lit_models.data.names import match_names
from lit_models.data.selection import restates
from lit_models.reading.folders import Files
from lit_models.reading.patterns import NamePattern
from lit_models.reading.stack import Stack


def field_columns(files: Files, stack: Stack, names: str | None) -> dict[str, Column]:
    """A column for each field. Where the files have it as a column too, that one serves."""
    if names is None:
        return {}
    pattern = NamePattern(names)
    columns = _read(files, stack, pattern)
    for field, place in match_names(pattern.fields, [c.name for c in stack.columns]).items():
        own = stack.columns[place]
        if not restates(own.codes, columns[field].codes):
            raise ValueError(
                f"the files have a column {own.name!r}, which differs from {{{field}}} in their "
                "names. Call the field otherwise in --names, or write {} to ignore it."
            )
        columns[field] = own
    return columns


def wanted_fields(
    files: Files, stack: Stack, names: str | None, wanted: Collection[str]
) -> dict[str, Column]:
    """For a test set: those of the `wanted` columns that only the files' names can give."""
    if names is None:
        return {}
    pattern, own = NamePattern(names), {column.name for column in stack.columns}
    lacking = [field for field in pattern.fields if field in wanted and field not in own]
    if not lacking:
        return {}
    columns = _read(files, stack, pattern)
    return {field: columns[field] for field in lacking}


def _read(files: Files, stack: Stack, pattern: NamePattern) -> dict[str, Column]:
    top = Path(os.path.commonpath([path.parent for path in files.paths]))
    paths = stack.called("path")
    found, notes = pattern.read_all({path: top / path for path in paths})
    stack.own_notes += notes
    return {
        field: stack.part_column(field, [found[path][field] for path in paths])
        for field in pattern.fields
    }
