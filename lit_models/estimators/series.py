"""The columns that told a detector's training rows' machines and times, for new rows to have."""

from typing import Any

import pandas as pd

from lit_models.data import frames
from lit_models.data.plan import SplitPlan
from lit_models.data.schema import Schema
from lit_models.data.sequences import SeriesColumns, find_time


def series_columns(
    X: Any, groups: Any, times: Any, schema: Schema, plan: SplitPlan
) -> SeriesColumns:
    """Those that were given as named pandas series, or else found in `X`."""
    if isinstance(groups, SplitPlan):
        return SeriesColumns()  # A run names them itself.
    group, time = _name(groups), _name(times)
    if groups is None:
        group = group_column(schema, plan)
    if times is None:
        unwatched = frames.columns_of(frames.as_frame(X)[schema.ignored])
        dates = [column for column in unwatched if column.is_time]
        clock = find_time(dates, plan.units if plan.grouped_by else None)
        time = None if clock is None else clock.name
    return SeriesColumns(group, time)


def group_column(schema: Schema, plan: SplitPlan) -> str | None:
    """The feature in which the plan found its groups."""
    found = (n for n in schema.features if plan.grouped_by.startswith(f"groups of {n!r}"))
    return next(found, None)


def _name(values: Any) -> str | None:
    is_named = isinstance(values, pd.Series | pd.Index) and isinstance(values.name, str)
    return values.name if is_named else None
