"""A file with several sheets or matrices: which to read, and which belong together."""

import re
from collections.abc import Collection

import pandas as pd

from lit_models.data.names import PART, NotHere, label_rank, listing, name_key
from lit_models.reading.grid import HEAD_ROWS, Grid, Options, Parts, numbered
from lit_models.reading.layout import Layout

_SMALL_SHARE = 0.2  # of the largest part's cells; a smaller one is a legend or a result
_TABLE_ROWS = 20  # unless it is a sheet with this many rows, and about as many columns


def choose(parts: Parts, option: str, options: Options, follows: bool) -> tuple[list[Parts], str]:
    """The parts to read as one table, the likeliest first, and advice in case none serves.

    `option` is the one that names parts. A file that `follows` the training file is searched
    for the model's columns.
    """
    if len(parts) == 1 or options.stack:
        return [parts], ""
    largest = max(parts, key=lambda name: parts[name].cells.size)
    if option == "sheet" and (grid := _beside(parts, largest, options)):
        return [{largest: grid}], ""
    if options.sheet is not None:
        return [parts], ""

    large = [name for name in parts if _is_large(parts[name], parts[largest], option)]
    split = {name: grid for name, grid in parts.items() if _stem(name) == _stem(largest)}
    if is_split(split) and set(large) <= set(split):
        if not follows:
            split[largest].notes.append(f"To keep this split, give --{option} and --test-{option}.")
        return [split], ""

    advice = (
        f" The file holds {listing(parts)}: choose with --{option}, "
        "or give --stack to read them as one table, their names being the classes."
    )
    if option == "variables" and len(large) > 1 and not follows:
        raise ValueError(f"several variables could hold the samples.{advice}")
    order = sorted(parts, key=lambda name: name not in large) if follows else large
    for name in order:
        others = listing(other for other in parts if other != name)
        parts[name].notes.append(f"Not read: {others} (see --{option}).")
    return [{name: parts[name]} for name in order], advice


def large_sheets(sheets: Parts) -> list[str]:
    largest = max(sheets.values(), key=lambda grid: grid.cells.size)
    return [name for name, grid in sheets.items() if _is_large(grid, largest, "sheet")]


def is_split(names: Collection[str]) -> bool:
    """Whether these name one table that was split in advance: train and test, or P and P_test."""
    if len(set(names)) < 2 or len(set(map(_stem, names))) > 1:
        return False
    # Beside P_train, a plain P is the whole table.
    trained = any("train" in name.casefold() or "训练" in name for name in names)
    return not trained or all(map(PART.search, names))


def class_kinds(called: dict[str, list[str]]) -> list[str]:
    """Which of the parts' names, by "folder", "file" or "source", could be their classes."""
    kinds = [kind for kind, names in called.items() if len(set(names)) > 1 and not is_split(names)]
    if kinds[:2] == ["folder", "file"]:
        # Files that are numbered or lettered are runs. Words that recur in the folders are not.
        files = called["file"]
        stems = {tuple(re.findall(r"[^\W\d_]{2,}", file)) for file in files}
        if len(stems) == 1 or len(set(files)) == len(files):
            return ["folder"]
    return kinds


def _stem(name: str) -> str:
    return name_key(PART.sub("", name))


def _is_large(grid: Grid, largest: Grid, option: str) -> bool:
    rows, columns = grid.shape()
    if option == "sheet" and rows >= _TABLE_ROWS and 2 * columns > largest.shape()[1]:
        return True
    return grid.cells.size >= _SMALL_SHARE * largest.cells.size


def _beside(parts: Parts, main: str, options: Options) -> Grid | None:
    """Features on one sheet and their labels on another, as xlsread's users keep them."""
    grids = {name: grid.turned() if options.transpose else grid for name, grid in parts.items()}
    rows, columns = grids[main].shape()
    for other, grid in grids.items():
        height, width = grid.shape()
        named = width == 1 or label_rank(other) > 0
        if not named or width >= columns or abs(height - rows) > min(HEAD_ROWS, rows // 4):
            continue
        try:
            left, right = Layout(grids[main], options.header), Layout(grid, options.header)
            features, labels = left.body(), right.body()
        except NotHere:
            continue
        if any(label_rank(name) > 1 for name in left.given):
            return None
        if len(features) != len(labels):
            raise ValueError(
                f"sheet {main!r} has {len(features):,} samples, but {other!r} has "
                f"{len(labels):,} labels. To read one sheet alone, name it with --sheet."
            )
        names = left.given + ([right.given[0] or other] if width == 1 else right.given)
        return Grid(
            numbered(pd.concat([features, labels.set_axis(features.index)], axis=1)),
            f"sheets {main!r} and {other!r}, side by side",
            names,
            label=len(names) - 1 if width == 1 else None,
            decimal=options.decimal,
        )
    return None
