"""Reading a detector's files, in which a label is optional and a single class is no fault.

A column is taken for the label only if its name, its values or the user say so. Rows without a
label stay, as the class `UNLABELLED`: they are other rows' predecessors.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lit_models.data.bookkeeping import useless_columns
from lit_models.data.columns import Column
from lit_models.data.names import (
    HEALTH,
    NotHere,
    label_rank,
    listing,
    locate,
    match_names,
    unique_names,
)
from lit_models.data.spellings import respell
from lit_models.reading import classes, labels
from lit_models.reading.fields import wanted_fields
from lit_models.reading.files import first_reading
from lit_models.reading.folders import Files, Paths, open_files
from lit_models.reading.grid import Options, Parts, check_bytes, prefixed
from lit_models.reading.health import holds_healthy, may_be_verdict
from lit_models.reading.matching import Match, find_matches
from lit_models.reading.places import Expected, Source
from lit_models.reading.roles import (
    Asked,
    Roles,
    check_conditions,
    check_orientation,
    class_parts,
    find_label,
    find_roles,
)
from lit_models.reading.samples import (
    FILES,
    Columns,
    Samples,
    dropped_columns,
    label_column,
    read_stack,
    source_of,
    used_names,
)
from lit_models.reading.stack import Stack

UNLABELLED = ""
BY_CLASS = "by its healthy class; --keep makes it a feature"
_NO_LABEL = "every row is taken as healthy"
Found = tuple[list[Column], str]  # the label's columns, if any, and how they were recognised


def read_training(
    path: Paths,
    *,
    healthy: str | None = None,
    label: Columns | None = None,
    drop: Columns = (),
    keep: Columns = (),
    aside: Columns = (),
    names: str | None = None,
    conditions: Sequence[str] = (),
    **options: Any,
) -> Samples:
    """As `read_samples`. `healthy` is the class that the user has named."""
    given, asked = Options(**options), Asked(label, drop, keep, aside, conditions, names)
    with open_files(path) as files:
        check_bytes(sum(file.stat().st_size for file in files.paths.values()))
        return first_reading(
            files, given, lambda parts: _to_samples(files, parts, given, asked, healthy), label
        )


def _to_samples(
    files: Files, parts: Parts, options: Options, asked: Asked, healthy: str | None
) -> Samples:
    stack = read_stack(parts, options)
    roles, added = find_roles(files, stack, asked)
    free = [column for column in stack.columns if column not in roles.drop + roles.aside]
    if len(stack.columns) == 1 and not stack.columns[0].is_numeric:
        raise NotHere("it has a single column of text. If there are more, give --separator.")
    if options.transpose is None:
        _check_upright(stack, roles)
    useless = useless_columns(free, stack.columns[0].name)
    unasked = [column for column in added if column not in roles.drop + roles.aside]
    flags, found = _find_label(
        stack, [c for c in free if c not in roles.keep], unasked, roles, healthy
    )
    notes = [] if flags else _doubts(stack, free, useless, unasked, roles, healthy)

    check_conditions(roles, flags)
    added = used_names(added, flags, roles)
    if flags:
        source = source_of(stack, flags, added, options)
        label = stack.as_spelled(label_column(stack, flags, source))
    else:
        source, label = _source_without_label(stack, added, options), None
    codes, levels = _classes(label, len(stack.rows))
    name = "" if label is None else label.name
    dropped = dropped_columns(free, name, roles)
    features = [c for c in free + added if c not in flags + roles.aside and c.name not in dropped]
    useless |= dict.fromkeys(source.added, FILES)
    return Samples(
        features,
        codes,
        levels,
        name,
        found,
        files.name,
        stack.origin(),
        source,
        files.notes + stack.notes() + notes + ([] if label is None else label.merge_notes()),
        roles.aside,
        [column.name for column in roles.keep],
        dropped,
        {column.name: useless[column.name] for column in features if column.name in useless},
        parts=stack.part_numbers(),
        conditions=roles.conditions,
    )


def _check_upright(stack: Stack, roles: Roles) -> None:
    """Without a label to look for, only names show which way a wide table lies."""
    grid = stack.first.grid
    if roles.label:
        check_orientation(stack, roles)
        return
    is_wide = grid.transposed or len(stack.rows) < len(stack.columns)
    if is_wide and grid.label is None and not any(column.named for column in stack.columns):
        raise NotHere(
            "it is wider than it is long, and has no names to show which way it lies. "
            "Give --transpose if each column is a sample, or else --no-transpose."
        )


def _find_label(
    stack: Stack, free: list[Column], added: list[Column], roles: Roles, healthy: str | None
) -> Found:
    if roles.label:
        return roles.label, "as asked"
    last = stack.columns[-1]
    # A sample rules out most measurements, which spares counting the values of all their rows.
    repeating = [column for column in free if len(column.sample.counts) <= classes.MAX_CLASSES]
    possible = [column for column in repeating if _objection(column) is None]
    if stack.first.grid.label is not None and last in possible:
        return [last], "stored apart from the features"
    ranks = {column: labels.name_rank(column, free) for column in possible}
    if (best := max(ranks.values(), default=0)) > 1:
        return [labels.choose([c for c in possible if ranks[c] == best])], "by its name"

    # A weaker name or an end of the table must be borne out by a healthy class.
    likely = [c for c in possible if ranks[c] or c is last or c is stack.columns[0]]
    if marked := [c for c in likely if holds_healthy(c.spellings[1], healthy)]:
        chosen = labels.choose(marked)
        # "Normal" is also a load or a speed, between "low" and "high".
        if healthy is None and chosen.named and not ranks[chosen] and len(chosen.counts) > 1:
            raise _question([chosen])
        return [chosen], BY_CLASS
    for part in class_parts(stack, [column.name for column in added]):
        if holds_healthy(part.spellings[1], healthy):
            return [c for c in added if c.name == part.name], "by a healthy class among the names"
    return [], _NO_LABEL


def _question(flags: list[Column], healthy: str | None = None) -> ValueError:
    names = ",".join(flag.name for flag in flags)
    if healthy and len(flags) == 1 and not holds_healthy(flags[0].spellings[1], healthy):
        return ValueError(
            f"the healthy class {healthy!r} is not in column {names!r}, which holds "
            f"{listing(flags[0].spellings[1])}. Give --healthy one of those, or --keep {names} if "
            "it is a measurement."
        )
    return ValueError(
        f"column {listing(flag.name for flag in flags)} may be the label, or a measurement. "
        f"Give --label {names} or --keep {names}."
    )


def _objection(column: Column) -> str | None:
    """Why a column cannot say which rows are healthy. One class will do, and so will few rows."""
    if len(column.counts) == 1 or (len(column.counts) and classes.is_mostly_empty(column)):
        return None
    return classes.objection(column)


def _doubts(
    stack: Stack,
    free: list[Column],
    useless: dict[str, str],
    added: list[Column],
    roles: Roles,
    healthy: str | None,
) -> list[str]:
    """Notes on what may be a label. One with no name, or a telling one, is asked about."""
    notes, last = [], stack.columns[-1]
    if parts := class_parts(stack, [column.name for column in added]):
        notes.append(
            f"All of {listing(parts[0].spellings[1])} count as healthy. If only one is, name it "
            "with --healthy."
        )
    flags: list[Column] = []
    with suppress(ValueError):  # no column stands out
        flags, _, _ = find_label(stack, free, useless, [], roles, "classes")
    flags = [flag for flag in flags if _objection(flag) is None and flag.name not in useless]
    if flags and (not flags[0].named or HEALTH.search(flags[0].words)):
        raise _question(flags, healthy)
    useful = [column for column in free if column.name not in useless]
    for column in reversed(useful):
        if column not in roles.keep and may_be_verdict(column, is_last=column is useful[-1]):
            raise _question([column], healthy)
    if not last.named and len(last.counts) == 1 and last in free and last not in roles.keep:
        flags = [last]
    if flags:
        notes.append(f"Not taken for the label: {listing(f.name for f in flags)} (see --label).")
    return notes


def _source_without_label(stack: Stack, added: list[Column], options: Options) -> Source:
    """It keeps a place, after the last column, where a later file may have a label."""
    source = source_of(stack, [], added, options)
    spare = unique_names([*source.columns, "label"])[-1]
    return replace(source, labels=[spare], columns=[*source.columns, spare])


def _classes(label: Column | None, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's code, and each code's name as text."""
    if label is None:
        return np.zeros(rows, int), np.array([UNLABELLED])
    if why := _objection(label):
        raise NotHere(
            f"the label {label.name!r} {why}. For --detect it must say which rows are healthy."
        )
    codes, names = classes.class_names(label)
    codes, present = pd.factorize(codes)
    return codes, np.array([*names, UNLABELLED])[present]


def read_test(
    path: Paths,
    expected: Expected,
    aside: Sequence[str] = (),
    healthy: str | None = None,
    label: str | None = None,
    names: str | None = None,
    **options: Any,
) -> Samples:
    """As `read_like`. `label` is the user's, if the training file does not have that column."""
    source = expected.source
    with open_files(path) as files:
        matches = find_matches(files, expected, options, labelled=False)
        tables = {}
        for match in matches:
            match.places = match_names(aside, match.layout.given) | match.places
            with prefixed(match.title):
                if (place := _own_label(match, source, healthy, label)) is not None:
                    match.places[source.labels[0]] = place
                ((tables[match.title], _),) = match.chunks(expected, stream=False)
        stack = Stack({match.title: match.layout for match in matches}, tables)
        columns = {column.name: column for column in stack.columns}
        columns |= wanted_fields(files, stack, names, [*source.labels, *aside])
        found, name = _test_label(stack, columns, matches[0], expected, healthy)
        codes, levels = _classes(found, len(stack.rows))
    if "file" in aside and "file" not in columns and "file" in source.added:
        columns["file"] = stack.name_column("path", "file")
    known = [level for level in expected.classes if level != UNLABELLED]
    recode, spelled = pd.factorize(np.array(respell(levels.tolist(), known)))
    layout, used = stack.first, set(matches[0].places.values())
    unused = [n for p, n in enumerate(layout.names) if p not in used and not layout.blank(p)]
    notes = files.notes + stack.notes()
    if found is None and len(matches) > 1:
        notes.append("If the names of its files are classes, name the healthy one with --healthy.")
    return Samples(
        [columns[feature] for feature in expected.schema.features],
        recode[codes],
        np.asarray(spelled, dtype=str),
        name,
        "it is not known which rows are healthy" if found is None else "of the test set",
        files.name,
        stack.origin(),
        source,
        notes,
        aside=[columns[column] for column in aside if column in columns],
        dropped=dict.fromkeys(unused, "not a feature in training"),
        parts=stack.part_numbers(),
    )


def _own_label(match: Match, source: Source, healthy: str | None, asked: str | None) -> int | None:
    """The place of a label that the training file did not have, or had under another name."""
    layout = match.layout
    if asked is not None:
        place, *others = locate(asked, layout.names)
        role = {at: name for name, at in match.places.items()}.get(place, source.labels[0])
        if others or role != source.labels[0]:
            raise ValueError(
                f"--label {asked} must be one column, and none of the training file's."
            )
        return place
    if source.labels[0] in match.places:
        return None
    known = {*match.places.values(), *match_names(source.columns, layout.given).values()}
    ranks = {}
    for place, name in enumerate(layout.given):
        if name and place not in known:
            rank = label_rank(name) + holds_healthy(layout.first_cells(place), healthy)
            ranks[place] = rank
    best = [place for place, rank in ranks.items() if rank == max(ranks.values()) > 0]
    if len(best) > 1:
        names = listing(layout.names[place] for place in best)
        raise ValueError(f"several columns could be the label: {names}. Choose one with --label.")
    return best[0] if best else None


def _test_label(
    stack: Stack, columns: dict[str, Column], first: Match, expected: Expected, healthy: str | None
) -> tuple[Column | None, str]:
    """The label, and what the test set calls it."""
    source = expected.source
    flags = [columns[name] for name in source.labels if name in columns]
    if len(flags) == len(source.labels) and any(len(flag.counts) for flag in flags):
        label = classes.join_flags(flags, source.label_name(), source.pattern, source.named)
        if not label.is_numeric:
            label = classes.with_classes(label, expected.classes)
        if flags[0].name not in first.places:  # it is a field of the files' names
            return label, label.name
        return label, ",".join(first.layout.names[first.places[flag.name]] for flag in flags)
    for kind in ("folder", "file", "source"):
        names = set(stack.called(kind)) - {""}
        is_class = source.labels[0] in source.added and names & set(expected.classes)
        if is_class or ((len(names) > 1 or healthy) and holds_healthy(names, healthy)):
            return stack.name_column(kind), kind
    return None, ""
