"""Reading a log whose rows must be judged machine by machine, in the order of time."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from lit_models.data.columns import Column
from lit_models.data.sequences import runs_backwards, times_of
from lit_models.data.spellings import spelling_of

MOST_SORTED_CELLS = 50_000_000  # of a file that is held in memory; as numbers, they are 400 MB


def machines_of(cells: pd.Series) -> np.ndarray:
    """Each row's machine, by a name that is the same in every chunk of a file."""
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    return np.array([spelling_of(cell) for cell in distinct], object)[codes]


def first_backwards(chunks: Iterable[tuple[np.ndarray | None, Column]]) -> str | None:
    """Why a file cannot be judged as it comes, if it cannot, from its chunks' machines and times.

    A chunk is read below its machines' latest and last times, which differ after a clock was set
    back. They are kept as they were written, since only dates that are read together are sure to
    have their days and months the same way round.
    """
    earlier: dict[Any, tuple[Any, Any]] = {}
    for groups, times in chunks:
        is_dated = pd.notna(times.cells)
        machines = (np.zeros(len(times), int) if groups is None else groups)[is_dated]
        known = [machine for machine in pd.unique(machines) if machine in earlier]
        cells = times.cells[is_dated]
        if known:
            machines = np.concatenate([np.array(known, machines.dtype).repeat(2), machines])
            above = pd.Series([cell for name in known for cell in earlier[name]])
            cells = np.concatenate([above.to_numpy(), cells])
        rows = pd.Index(np.append(np.zeros(2 * len(known), int), times.rows[is_dated]))
        try:
            values = times_of(Column(times.name, cells, rows, times.decimal))
        except ValueError as error:  # The whole file may still make them clear.
            return str(error).rstrip(".")
        codes = pd.factorize(machines)[0]
        if (backwards := runs_backwards(codes, values)).any():
            return f"{times.name!r} runs backwards in row {rows[backwards.argmax()]}"
        ranks = pd.Series(pd.factorize(values, sort=True)[0])
        dated = ranks[ranks >= 0]
        places = dated.index.to_series().groupby(codes[dated.index])
        latest, last = dated.groupby(codes[dated.index]).idxmax(), places.last()
        kept = zip(cells[latest].tolist(), cells[last].tolist(), strict=True)
        earlier.update(zip(machines[last].tolist(), kept, strict=True))
    return None


def check_size(cells: int, disorder: str) -> None:
    if cells > MOST_SORTED_CELLS:
        raise ValueError(
            f"{disorder}. The detector judges each row after those before it in time, and a file "
            f"of more than {MOST_SORTED_CELLS:,} cells is too large to sort in memory. Sort it by "
            "time, oldest first, or split it."
        )
