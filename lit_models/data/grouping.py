"""Which column holds the groups: that of machines that run to failure, or one of batches."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from lit_models.data import groups, runs, series
from lit_models.data.columns import Column


def group_column(
    columns: Sequence[Column], features: Callable[[], pd.DataFrame], y: np.ndarray, task: str
) -> Column | None:
    """The column that names recordings, batches or machines, if there is one.

    `y` is class codes or a quantity. `features` is called only if there is a column to try.
    """
    fleet = runs.find_fleet(columns, y, task)
    if fleet is not None:
        # Only larger groups can serve better, and a counter within the machines is none.
        most = len(fleet.machines.counts)
        columns = [c for c in columns if len(c.counts) < most and c not in fleet.counters]
    if task == "classes":
        candidates, find = groups.group_candidates(columns, y), groups.find_groups
    else:
        candidates, find = series.group_candidates(columns), series.find_groups
    found = find(candidates, features(), y) if candidates else None
    if fleet is None or (found is not None and fleet.lies_within(found)):
        return found
    return fleet.machines if list(features()) != [fleet.machines.name] else None
