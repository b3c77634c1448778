"""What tells runs apart. Those that an earlier release began go on with the rows, the columns and
the split that they had."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lit_models.data.plan import SplitPlan
from lit_models.model.store import read_schema
from lit_models.reading.samples import Samples, without_unlabelled
from lit_models.run.contents import MODEL, read_record, scored_model
from lit_models.run.data import Data
from lit_models.run.folder import began_before_plans
from lit_models.run.options import Resources, Settings
from lit_models.run.rows import Parts, Unlabelled, joined
from lit_models.table import Table, fit_table
from lit_models.tuning.settings import differences, storage_url
from lit_models.utils.files import Damaged

NOTE = (
    "This run keeps the split of the release that began it. "
    "Choose another --out to score it by today's split plan."
)
BEGAN_WITHOUT = (
    "This run began without them, and goes on so. To learn from them, choose another --out, and "
    "another --study if you gave --storage."
)
UNLABELLED = "unlabelled rows"  # among the settings of a run, and of a study


def identified_parts(
    data: Data, samples: Samples, settings: Settings, resources: Resources, folder: Path
) -> tuple[Parts, dict[str, Any]]:
    """The parts for a run in `folder`, and what tells that run from others."""

    def identity(parts: Parts, earlier: bool = False) -> dict[str, Any]:
        digests = {
            "data": (parts.whole or parts.train).digest(signed_zeros=earlier),
            "test data": parts.test.digest(signed_zeros=earlier),
        }
        return digests | asdict(settings) | {"test_size": data.test_size} | _optional(parts)

    record = read_record(folder)
    labelled = without_unlabelled(samples, BEGAN_WITHOUT)
    if began_before_plans(record) and samples.task == "classes" and not data.held_out:
        assert record is not None
        parts = earlier_parts(data, labelled, settings.seed, folder)
        earlier = identity(parts, earlier=True)
        # The folder refuses another run's results. Without any, it starts afresh.
        if not differences(record.settings, earlier) or (folder / MODEL).exists():
            return parts, earlier

    if samples.unlabelled is not None:
        if record is not None and record.settings.get(UNLABELLED) is None:
            parts = data.part(labelled, settings.seed)
            if not differences(record.settings, identity(parts)):
                return parts, identity(parts)
        elif record is None and _study_began_without(settings, resources):
            parts = data.part(labelled, settings.seed)
            return parts, identity(parts)
    parts = data.part(samples, settings.seed)
    digest = None
    if samples.unlabelled is not None:
        digest = (parts.unlabelled or Unlabelled(parts.train.X.iloc[:0])).digest()
    return parts, identity(parts) | {UNLABELLED: digest}


def _optional(parts: Parts) -> dict[str, Any]:
    """What a stored run does not mention counts as None."""
    return {"held out": parts.held_out, UNLABELLED: None}


def _study_began_without(settings: Settings, resources: Resources) -> bool:
    """Whether a study outside the folder has begun, and has no unlabelled rows."""
    if not resources.storage:
        return False
    from lit_models.tuning.database import NoStudy
    from lit_models.tuning.study import stored_settings

    name = f"{resources.study}-coarse" if settings.coarse_trials else resources.study
    try:
        stored = stored_settings(storage_url(resources.storage), name, direction=None)
    except NoStudy:
        return False
    return bool(stored) and UNLABELLED not in stored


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
