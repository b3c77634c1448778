"""The orders in which a file's rows may have neighbours, those without a label included."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd

from lit_models import table as tables
from lit_models.data import partly_labelled
from lit_models.data.bookkeeping import DATES, ROW_NUMBERS
from lit_models.data.columns import Column, take_rows
from lit_models.data.frames import frame_of
from lit_models.data.plan import SplitPlan
from lit_models.reading.samples import Samples
from lit_models.reading.unlabelled import UnlabelledCells


def hidden_orders(samples: Samples) -> Iterator[Column]:
    """The times and row numbers of a table that has been shuffled or sorted since."""
    for column in samples.columns:
        if samples.useless.get(column.name) in (DATES, ROW_NUMBERS):
            with suppress(ValueError):  # dates that are unclear give no order
                if not pd.Series(column.sample.sortable()).dropna().is_monotonic_increasing:
                    yield column


def other_orders(samples: Samples) -> Iterator[np.ndarray]:
    for column in hidden_orders(samples):
        with suppress(ValueError):
            yield np.asarray(column.sortable())


def every_order(samples: Samples, cells: UnlabelledCells, time: str | None) -> Iterator[np.ndarray]:
    """Ranks of all the file's rows: by `time` alone, or as they stand and by any hidden order."""
    if time is None:
        yield np.arange(len(cells.rows), dtype=float)
    for name in [time] if time is not None else (c.name for c in hidden_orders(samples)):
        yield cells.times(name).rank(method="min").to_numpy(float)


def with_unlabelled(plan: SplitPlan, samples: Samples, time: str | None) -> SplitPlan:
    """With any likeness of neighbours that only the rows without a label show."""
    cells = samples.unlabelled
    if cells is None or plan.reach or plan.grouped_by:
        return plan
    places, y = cells.with_labelled(samples.columns[0], samples.codes)
    columns = [cells.whole[column.name] for column in tables.informative(samples)]
    try:
        frame = frame_of(take_rows(columns, places))
    except ValueError:  # those rows cannot be read, and so will not train
        return plan
    if frame.empty:
        return plan
    orders = (order[places] for order in every_order(samples, cells, time))
    return partly_labelled.with_likeness(plan, frame, y, orders)
