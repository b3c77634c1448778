"""Runs that release 0.2.0 or 0.1.0 began go on with the columns and the split that they had."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lit_models.data.plan import SplitPlan
from lit_models.model.store import read_schema
from lit_models.reading.samples import Samples
from lit_models.run.contents import MODEL, scored_model
from lit_models.run.data import Data
from lit_models.run.folder import settings_before_plans
from lit_models.run.options import Settings
from lit_models.run.rows import Parts, joined
from lit_models.table import Table, fit_table
from lit_models.tuning.settings import differences
from lit_models.utils.files import Damaged

NOTE = (
    "This run keeps the split of the release that began it. "
    "Choose another --out to score it by today's split plan."
)


def identified_parts(
    data: Data, samples: Samples, settings: Settings, folder: Path
) -> tuple[Parts, dict[str, Any]]:
    """The parts for a run in `folder`, and what tells that run from others."""

    def identity(parts: Parts, earlier: bool) -> dict[str, Any]:
        digests = {
            "data": (parts.whole or parts.train).digest(signed_zeros=earlier),
            "test data": parts.test.digest(signed_zeros=earlier),
        }
        return digests | asdict(settings) | {"test_size": data.test_size}

    stored = settings_before_plans(folder)
    if stored is not None and samples.task == "classes":
        parts = earlier_parts(data, samples, settings.seed, folder)
        earlier = identity(parts, earlier=True)
        # The folder refuses another run's results. Without any, it starts afresh.
        if not differences(stored, earlier) or (folder / MODEL).exists():
            return parts, earlier
    parts = data.part(samples, settings.seed)
    return parts, identity(parts, earlier=False)


def earlier_parts(data: Data, samples: Samples, seed: int, folder: Path) -> Parts:
    """Those releases chose the columns on all the rows, and knew only equal rows and groups."""
    try:
        schema = read_schema(scored_model(folder))
    except (FileNotFoundError, Damaged):  # the run will train its model again
        read = [fit_table(samples)]
    else:
        read = [Table.of(samples, schema, check_types=False)]
    whole = data.rows(read[0])
    if data.test is None:
        plan = SplitPlan.before_plans(whole.X, whole.groups, whole.times)
        train, test = map(whole.take, plan.holdout(whole.y, data.test_size, seed))
    else:
        read.append(data.read_test(read[0], list(read[0].aside)))
        train, test = whole, data.rows(read[1])
        grouped = train.groups is not None and test.groups is not None
        groups = np.concatenate([train.groups, test.groups]) if grouped else None
        units = SplitPlan.before_plans(pd.concat([train.X, test.X]), groups).units
        test = test.take(np.flatnonzero(~np.isin(units[len(train.y) :], units[: len(train.y)])))
    plan = SplitPlan.before_plans(train.X, train.groups, train.times)
    evidence = SplitPlan.before_plans(test.X, test.groups).units
    parts = Parts(train, test, plan, evidence, [NOTE], tables=read, whole=whole)
    if data.test is None:
        parts.every_row = lambda: (
            whole,
            SplitPlan.find(whole.X, whole.y, whole.groups, whole.times),
        )
    else:
        parts.every_row = partial(joined, train, plan, data.rows(read[1]))
    return parts
