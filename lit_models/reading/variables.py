"""Matlab's or NumPy's arrays as grids: which variables hold the samples and the labels."""

import re
from collections import Counter
from typing import TypeAlias

import numpy as np
import pandas as pd

from lit_models.data.names import PART, label_rank, listing, locate, words
from lit_models.reading.grid import Grid, Options, Parts, numbered

Variable: TypeAlias = np.ndarray | pd.DataFrame
"""A table, or an array of two dimensions."""


def variable_grids(variables: dict[str, Variable], options: Options, label: object) -> Parts:
    """A grid for each matrix or table of samples, with the labels that belong to it."""
    names = list(variables)
    if not names:
        raise ValueError("it holds no matrix, vector or table.")
    chosen = [names[place] for place in locate(options.variables, names, "variable")]
    if chosen and not options.stack:
        last = chosen[-1] if len(chosen) > 1 and _is_label(chosen[-1], variables) else None
        if last is None and label in names and label not in chosen:
            last = str(label)
        return {chosen[0]: _join(variables, [n for n in chosen if n != last], last, options)}
    variables = {name: variables[name] for name in chosen or names}

    labels = {n: _classes(v) for n, v in variables.items() if _is_label(n, variables, label)}
    blocks = [n for n, value in variables.items() if n not in labels and not _is_vector(value)]
    if not blocks:
        # A variable for each feature; or a single sample, to predict.
        lengths = Counter(max(value.shape) for value in variables.values())
        length = max(lengths, key=lambda size: (lengths[size], size))
        same = [name for name, value in variables.items() if max(value.shape) == length]
        return {same[0]: _join(variables, same, None, options)}
    owners = {}
    for block in blocks:
        fitting = [name for name in labels if len(labels[name]) in _lengths(variables[block])]
        if fitting:
            owners[block] = _own_label(block, fitting, label)
    # Labels that fit no matrix are a mistake to report, not a reason to look for other labels.
    astray = [name for name in labels if _rank(name) > 1 and _repeats(labels[name])]
    if astray and not owners:
        owners[blocks[0]] = astray[0]
    grids = {name: _join(variables, [name], owners.get(name), options) for name in owners or blocks}
    used = {*grids, *owners.values()}
    for grid in grids.values():
        # Other matrices, and vectors such as "groups" that have a value for each sample.
        beside = [name for name in variables if max(variables[name].shape) == len(grid.cells)]
        if unread := [name for name in dict.fromkeys(blocks + beside) if name not in used]:
            grid.notes.append(f"Not read: {listing(unread)} (see --variables).")
    return grids


def _is_vector(value: Variable) -> bool:
    return isinstance(value, np.ndarray) and min(value.shape) == 1


def _lengths(value: Variable) -> tuple[int, ...]:
    """The numbers of samples that a variable may hold."""
    return value.shape if isinstance(value, np.ndarray) else (len(value),)


def _rank(name: str) -> int:
    stem = PART.sub("", name.rpartition(".")[2])
    return 2 if re.fullmatch("t|gnd|outputs?", words(stem)) else label_rank(stem)


def _repeats(vector: np.ndarray) -> bool:
    return 2 * len(pd.unique(vector)) <= max(len(vector), 4)


def _is_label(name: str, variables: dict[str, Variable], asked: object = None) -> bool:
    """A one-hot matrix, or a vector that has repeats or is named as labels."""
    value = variables[name]
    if isinstance(value, pd.DataFrame):
        return False
    if not _is_vector(value):
        return _one_hot(value) is not None
    # A lower-case t is a time.
    return name == asked or _repeats(value.ravel()) or (_rank(name) > 1 and name != "t")


def _one_hot(value: np.ndarray) -> np.ndarray | None:
    """The classes of a one-hot matrix, numbered from 1 as by vec2ind."""
    if value.dtype.kind in "iuf" and np.isin(value[:2], (-1, 0, 1)).all():
        for matrix in sorted((value, value.T), key=len, reverse=True):
            hot = matrix == 1
            if (hot.sum(axis=1) == 1).all() and np.isin(matrix, (-1, 0, 1)).all():
                return hot.argmax(axis=1) + 1
    return None


def _classes(value: Variable) -> np.ndarray:
    array = np.asarray(value)
    classes = array.ravel() if _is_vector(array) else _one_hot(array)
    if classes is None:
        raise ValueError("the labels must be a vector or a one-hot matrix.")
    return classes


def _own_label(block: str, fitting: list[str], asked: object) -> str:
    """Which of the label variables of the right length belongs to a block."""
    if asked in fitting:
        return str(asked)
    part = PART.findall(block.casefold())
    fitting = [name for name in fitting if PART.findall(name.casefold()) == part] or fitting
    best = [name for name in fitting if _rank(name) == max(map(_rank, fitting))]
    if len(best) > 1:
        raise ValueError(
            f"several variables could hold the labels of {block!r}: {listing(best)}. "
            f"Choose one with --label, or as in --variables {block},{best[0]}"
        )
    return best[0]


def _join(
    variables: dict[str, Variable], blocks: list[str], label: str | None, options: Options
) -> Grid:
    """Variables side by side, each turned so that its samples are rows."""
    used = [*blocks, label] if label else blocks
    origin = f"variables {listing(used)}" if len(used) > 1 else f"variable {used[0]!r}"
    first = variables[blocks[0]]
    if len(used) == 1 and isinstance(first, np.ndarray):
        # A cell array may have its names in the first row, as a sheet does.
        no_names = None if first.dtype == object else [""] * first.shape[1]
        return Grid(numbered(pd.DataFrame(first)), origin, no_names, decimal=options.decimal)

    classes = _classes(variables[label]) if label else None
    lengths = [len(classes)] if classes is not None else list(_lengths(first))
    lengths = [n for n in lengths if all(n in _lengths(variables[block]) for block in blocks)]
    if not lengths:
        shapes = ", ".join("{} is {}x{}".format(name, *variables[name].shape) for name in used)
        raise ValueError(
            f"the variables differ in their number of samples: {shapes}. Choose with --variables."
        )
    length = max(lengths)
    parts, names, transposed = [], [], False
    for block in blocks:
        value = variables[block]
        if isinstance(value, pd.DataFrame):
            names += [str(name) for name in value.columns]
        else:
            if len(value) != length or (options.transpose and value.shape[1] == length):
                transposed |= not _is_vector(value)
                value = value.T
            names += column_names(block, value.shape[1], variables, alone=len(blocks) == 1)
        parts.append(pd.DataFrame(value).reset_index(drop=True))
    if label:
        parts.append(pd.DataFrame(classes))
        names.append(label)
    return Grid(
        numbered(pd.concat(parts, axis=1)),
        origin + (", a sample in each column" if transposed else ""),
        names,
        label=len(names) - 1 if label else None,
        decimal=options.decimal,
        transposed=transposed,
    )


def column_names(block: str, width: int, variables: dict[str, Variable], alone: bool) -> list[str]:
    """Of a matrix's columns. One that stands `alone` has none, unless a vector lists them."""
    if not alone:
        return [block] if width == 1 else [f"{block}_{place + 1}" for place in range(width)]
    for name, value in variables.items():
        if (
            _is_vector(value)
            and value.size == width
            and re.search("feat|var|col|header|attr", words(name))
            and all(isinstance(cell, str) for cell in np.ravel(value))
        ):
            return [cell.strip() for cell in np.ravel(value)]
    return [""] * width
