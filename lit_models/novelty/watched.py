"""What a detector learns from: the columns whose values can come again, and their readings."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from lit_models.data import bookkeeping, frames
from lit_models.data.columns import Column
from lit_models.data.counters import counters_in, is_named_as_count
from lit_models.data.modes import find_modes
from lit_models.data.names import counted, listing, words
from lit_models.data.plan import SplitPlan
from lit_models.data.schema import Schema
from lit_models.data.times import in_order
from lit_models.model.novelty.codes import Codes
from lit_models.novelty.codes import find_codes, spared_rows
from lit_models.novelty.limits import DRIFT_RANGES
from lit_models.novelty.order import thinned

_DATES = "dates or times (to order the rows by them, pass them as times=)"
_NAMES = "identifiers or free text"
_COUNTERS = (
    "counters, whose later values would all be new (to watch a rate, give the differences; to "
    "watch the values, use --keep or keep=)"
)
_SEARCHED_CELLS, _FEWEST_SEARCHED = 2_000_000, 1000  # for codes, and the rows that they need
_NAMED_CODES = 10  # the most that a note lists


@dataclass(frozen=True, eq=False)
class Watched:
    schema: Schema
    """It ignores the columns that count, date or name the rows."""
    frame: pd.DataFrame
    """For finding the rows' order. The drifting columns are empty in it."""
    matrix: np.ndarray
    """Like `frame`, it has gaps for the bad-value codes."""
    codes: Codes
    drifting: np.ndarray
    """The places of the measurements that only rise or fall, and are not named as counters."""
    spared: np.ndarray
    """Marks the rows that are not learned, for their codes."""
    plan: SplitPlan
    notes: list[str]

    @classmethod
    def find(
        cls, X: Any, groups: Any, times: Any, schema: Schema | None, keep: Sequence[str] = ()
    ) -> Watched:
        """A `schema` comes from a file, whose reader has left out dates and identifiers."""
        table = frames.as_frame(X)
        if absent := [name for name in keep if name not in table]:
            raise ValueError(f"keep names no column of X: {listing(absent)}.")
        unwatched: dict[str, str] = {}
        if schema is None:
            found = _bookkeeping(table)
            unwatched = {name: why for name, why in found if why == _DATES or name not in keep}
            schema = Schema.fit(_blanked(X, table, unwatched))
        dates = [table[name] for name, why in unwatched.items() if why == _DATES]

        frame = schema.select(X)
        raw = schema.encode(frame)
        names, searched = schema.measurements, _spread_rows(raw)
        codes = find_codes(searched[:, : len(names)], searched[:, len(names) + len(schema.gaps) :])
        codes = codes.without(np.isin(names, keep))
        matrix = codes.as_gaps(raw)
        frame = frame.assign(**{names[column]: matrix[:, column] for column in codes.columns})

        plan = _plan(frame, groups, times, dates)
        one_way = [name for name in counters_in(frame, plan) if name not in keep]
        counters = [name for name in one_way if is_named_as_count(name)]
        drifting = [name for name in one_way if name not in counters]
        if one_way:
            unwatched |= dict.fromkeys(counters, _COUNTERS)
            schema = schema.ignoring(counters)
            matrix = schema.encode(frame)
            codes = codes.without(np.isin(names, counters))
            frame = schema.ignoring(drifting).select(frame)
            plan = _plan(frame, groups, times, dates)
        if unwatched and len(schema.ignored) == len(schema.features):
            raise ValueError(" ".join(["No column is left to watch.", *_on_columns(unwatched)]))
        cells = codes.cells(raw)
        notes = _on_columns(unwatched) + _on_drift(drifting)
        notes += _on_codes(names, codes, cells.sum(axis=0))
        places = np.flatnonzero(np.isin(names, drifting))
        return cls(schema, frame, matrix, codes, places, spared_rows(cells), plan, notes)


def without_drift(matrix: np.ndarray, drifting: np.ndarray) -> np.ndarray:
    """With these columns at 0, so that they add nothing to a distance. A gap stays one."""
    if len(drifting):
        matrix = matrix.copy()
        matrix[:, drifting] *= 0
    return matrix


def _bookkeeping(table: pd.DataFrame) -> Iterator[tuple[str, str]]:
    """The columns that date or name the rows, in whatever order those are."""
    for name, dtype in table.dtypes.items():
        if dtype.kind == "M":
            yield name, _DATES
        elif not frames.holds_numbers(dtype) or bookkeeping.is_named_as_key(words(name)):
            column = frames.column_of(table, name)
            why = bookkeeping.no_feature(column)
            if why == bookkeeping.DATES:
                yield name, _DATES
            elif why in bookkeeping.KEYS:
                yield name, _NAMES


def _blanked(X: Any, table: pd.DataFrame, unwatched: dict[str, str]) -> Any:
    """`X` with these columns empty, so that a schema ignores them."""
    if not unwatched:
        return X
    blanked = table.assign(**dict.fromkeys(unwatched, np.nan))
    return blanked.set_axis(X.columns, axis=1) if isinstance(X, pd.DataFrame) else blanked


def _spread_rows(matrix: np.ndarray) -> np.ndarray:
    rows = max(_SEARCHED_CELLS // matrix.shape[1], _FEWEST_SEARCHED)
    if len(matrix) <= rows:
        return matrix
    # In stretches, which show whether a value lasts.
    return matrix[thinned(np.arange(len(matrix)), rows)]


def _plan(frame: pd.DataFrame, groups: Any, times: Any, dates: list[pd.Series]) -> SplitPlan:
    if isinstance(groups, SplitPlan):
        if len(groups.units) != len(frame) or times is not None:
            raise ValueError(
                f"A split plan must be of these {len(frame)} rows, and replaces times."
            )
        return groups
    one_class = np.zeros(len(frame), int)
    plan = SplitPlan.find(frame, one_class, groups, times)
    if plan.reach and not plan.grouped_by and not plan.forward:
        # A fold that held out a whole mode would lift the threshold above most faults.
        modes = find_modes(frames.columns_of(frame.select_dtypes("number")))
        if modes is not None:
            column = Column("mode", modes, np.arange(len(modes)), ".")
            plan = SplitPlan.given(len(frame)).with_groups(column)
            return replace(plan, grouped_by="operating modes").completed(frame, one_class)
    if dates and plan.only_copies:
        # The rows may be a series that was shuffled. Dates of no clear order cannot show that.
        with suppress(ValueError):
            orders = [in_order(column).rank().to_numpy() for column in dates]
            return SplitPlan.given(len(frame)).completed(frame, one_class, orders)
    return plan


def _on_columns(unwatched: dict[str, str]) -> list[str]:
    return [
        f"Not watched, as {why}: {listing([name for name in unwatched if unwatched[name] == why])}."
        for why in dict.fromkeys(unwatched.values())
    ]


def _on_drift(drifting: list[str]) -> list[str]:
    if not drifting:
        return []
    return [
        f"Watched loosely, as columns that only rise or only fall: {listing(drifting)}. A value is "
        f"flagged beyond {DRIFT_RANGES} times the range seen. Drop a counter, and name a "
        "measurement with --keep or keep= to watch it closely."
    ]


def _on_codes(names: list[str], codes: Codes, counts: np.ndarray) -> list[str]:
    if not codes:
        return []
    found = [
        f"{value:.10g} in {names[column]!r} ({counted(int(rows), 'row')})"
        for column, value, rows in zip(codes.columns, codes.values, counts, strict=True)
    ][:_NAMED_CODES]
    if len(codes) > _NAMED_CODES:
        found.append(f"and {len(codes) - _NAMED_CODES:,} more")
    return [
        f"Taken as bad-value codes, and not learned: {', '.join(found)}. New rows that hold one "
        "are flagged, on top of the false alarms. To let them pass, make such cells empty. "
        "If they are real values, name the column with --keep or keep=."
    ]
