"""Matlab, NumPy and Parquet files as parts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from lit_models.data.names import NotHere, listing, unique_names
from lit_models.reading import arrays
from lit_models.reading.grid import Grid, numbered
from lit_models.reading.recordings.part import (
    Block,
    Part,
    Wanted,
    block_rows,
    check_channels,
    frame_block,
    lies_turned,
)
from lit_models.reading.recordings.text import grid_part
from lit_models.reading.variables import Variable, column_names
from lit_models.signals.channels import is_beside_signal, match_channels, stated_rate

_SPARE_SAMPLES = 4  # as 0:dt:T has one more than the signal, and a difference one fewer
_FEWEST_EVENED = 100  # samples. Shorter vectors differ because they are different things.


def npy_part(path: Path, wanted: Wanted) -> Part:
    def mapped() -> np.ndarray:
        """Afresh for each block, so that the pages of the blocks before are let go."""
        with arrays.loading_numpy():
            return np.atleast_1d(np.load(path, mmap_mode="r", allow_pickle=False).squeeze())

    whole = mapped()
    arrays.check_axes("the array", whole)
    fields = whole.dtype.names
    turned = whole.ndim == 2 and lies_turned(len(whole), whole.shape[1], wanted)
    if whole.ndim == 1 and len(whole) == len(wanted.channels) > 1 and not fields:
        raise ValueError("it holds a single sample.")
    samples, width = (
        whole.shape[turned],
        len(fields or ()) or whole.size // max(whole.shape[turned], 1),
    )
    check_channels(width)

    def blocks() -> Iterator[Block]:
        for first in range(0, samples, block_rows(width)):
            array = mapped().T if turned else mapped()
            rows = np.array(array[first : first + block_rows(width)])
            cells = [rows[name] for name in fields] if fields else rows.reshape(len(rows), -1).T
            yield Block(pd.RangeIndex(first + 1, first + len(rows) + 1), list(cells))

    origin = "NumPy, a channel in each row" if turned else "NumPy"
    return Part(unique_names(fields or [""] * width), bool(fields), origin, blocks(), samples)


def parquet_part(path: Path) -> Part:
    import pyarrow.parquet

    with arrays.loading_parquet():
        metadata = pyarrow.parquet.read_metadata(path)
        names = arrays.parquet_names(metadata.schema.to_arrow_schema())
    check_channels(len(names))

    def blocks() -> Iterator[Block]:
        first = 1
        # Without a buffer, a row group is read whole, and a file may be a single one.
        settings = {"buffer_size": 1 << 16, "pre_buffer": False}
        with arrays.loading_parquet(), pyarrow.parquet.ParquetFile(path, **settings) as file:
            for batch in file.iter_batches(block_rows(len(names)), columns=names):
                yield frame_block(numbered(batch.to_pandas(ignore_metadata=True), first))
                first += len(batch)

    return Part(unique_names(names), True, "Parquet", blocks(), metadata.num_rows)


def variable_parts(variables: dict[str, Variable], origin: str, wanted: Wanted) -> list[Part]:
    """The variables side by side, or with --stack each as a recording."""
    scalars = {
        name: value.item()
        for name, value in variables.items()
        if isinstance(value, np.ndarray) and value.size == 1
    }
    long = {name: value for name, value in variables.items() if name not in scalars}
    if not long:
        raise NotHere("it holds no matrix, vector or table.")
    chosen = _chosen(list(long), wanted.options.variables)
    # A scalar may be the file's class, or a condition that the user has named.
    constants = dict(list(scalars.items())[place] for place in wanted.spelled(list(scalars)))
    if wanted.options.stack:
        parts = [_side_by_side({"": long[name]}, [], {}, origin, wanted) for name in chosen or long]
        for part, name in zip(parts, chosen or long, strict=True):
            part.title = name
    else:
        parts = [_side_by_side(long, chosen, constants, origin, wanted)]
    rate = stated_rate({n: v for n, v in scalars.items() if isinstance(v, int | float)})
    for part in parts:
        part.rate = rate
        part.dropped |= {name: "a single value" for name in scalars if name not in part.names}
    return parts


def _chosen(names: list[str], refs: str | Sequence[str] | None) -> list[str]:
    """The variables of --variables, by their own names or by those that the files share."""
    if not refs:
        return []
    asked = [ref.strip() for ref in (refs.split(",") if isinstance(refs, str) else refs)]
    found = match_channels(asked, names, loosely=True)
    if missing := [ref for ref in asked if ref not in found]:
        raise NotHere(f"no one variable is {listing(missing)}. It has {listing(names, 30)}.")
    return [names[found[ref]] for ref in asked]


def _side_by_side(
    variables: dict[str, Variable],
    chosen: list[str],
    constants: dict[str, object],
    origin: str,
    wanted: Wanted,
) -> Part:
    upright, notes = _evened({name: _upright(value, wanted) for name, value in variables.items()})
    names = list(upright)
    known = [names[place] for place in match_channels(wanted.channels, names).values()]
    cells_by_length: Counter[int] = Counter()
    for name in chosen or known or [n for n in names if not is_beside_signal(n)] or names:
        cells_by_length[len(upright[name])] += upright[name].size
    samples = cells_by_length.most_common(1)[0][0]
    if chosen and len(cells_by_length) > 1:
        lengths = ", ".join(f"{name} has {len(upright[name]):,}" for name in chosen)
        raise ValueError(f"the variables differ in their number of samples: {lengths}.")
    fitting = {name: value for name, value in upright.items() if len(value) == samples}
    dropped = dict.fromkeys(upright.keys() - fitting.keys(), "not as long as the channels")

    name, first = next(iter(fitting.items()))
    if len(fitting) == 1 and isinstance(first, np.ndarray) and first.dtype == object:
        # A cell array may have its names in the first row, as a sheet does.
        return grid_part(Grid(numbered(pd.DataFrame(first)), origin), wanted)
    given: list[str] = []
    columns: list[np.ndarray] = []
    unwanted: set[str] = set()
    for name, value in fitting.items():
        if isinstance(value, pd.DataFrame):
            own, cells = list(map(str, value.columns)), frame_block(value).cells
        else:
            alone = len(fitting) == 1 and value.shape[1] > 1
            own, cells = column_names(name, value.shape[1], variables, alone), list(value.T)
        check_channels(len(own))
        given += own
        columns += cells
        if chosen and name not in chosen:
            unwanted.update(own)
    for name, cell in constants.items():
        given.append(name)
        columns.append(
            np.broadcast_to(np.array(cell, object if isinstance(cell, str) else None), samples)
        )

    def blocks() -> Iterator[Block]:
        for start in range(0, samples, block_rows(len(columns))):
            rows = pd.RangeIndex(start + 1, min(start + block_rows(len(columns)), samples) + 1)
            yield Block(rows, [column[start : start + len(rows)] for column in columns])

    return Part(
        unique_names(given),
        any(given),
        origin,
        blocks(),
        samples,
        has_variables=any(given),
        unwanted=unwanted,
        dropped=dict(sorted(dropped.items())),
        notes=notes.copy,
    )


def _evened(variables: dict[str, Variable]) -> tuple[dict[str, Variable], list[str]]:
    """Those that are a few samples longer than another, cut to its length. And notes."""
    lengths = {len(value) for value in variables.values() if len(value) >= _FEWEST_EVENED}
    evened, cut = {}, []
    for name, value in variables.items():
        shorter = [length for length in lengths if 0 < len(value) - length <= _SPARE_SAMPLES]
        evened[name] = value[: min(shorter)] if shorter else value
        if shorter:
            cut.append(name)
    note = f"Left out the last samples of {listing(cut)}, which the other variables lack."
    return evened, [note] if cut else []


def _upright(value: Variable, wanted: Wanted) -> Variable:
    """With its samples in rows."""
    if isinstance(value, pd.DataFrame) or value.shape[1] == 1:
        return value
    return value.T if len(value) == 1 or lies_turned(len(value), value.shape[1], wanted) else value
