"""Stored trials: what we keep with them, and how to tell that one is damaged."""

import math
from collections.abc import Collection
from typing import Annotated

import msgspec
from optuna.trial import FrozenTrial, TrialState

from lit_models.tuning.database import Database

OWNER = "psotune:worker"
_Count = Annotated[int, msgspec.Meta(ge=0)]


class _Attributes(msgspec.Struct):
    """Those that are read back."""

    generation: _Count = 0
    n_fits: _Count = 0
    tie_break: float = 0.0
    pso_handicap: float = 0.0
    # A digest of the host's name, the process, its start, and the search within it.
    owner: tuple[str, _Count, float, str] | None = msgspec.field(default=None, name=OWNER)


def read_trials(database: Database, parameters: Collection[str] = ()) -> list[FrozenTrial]:
    """The study's trials. Each that has a position must have all of `parameters`."""
    trials = database.trials()
    for number, trial in enumerate(trials):
        try:
            _check(trial, number, parameters)
        except (ValueError, msgspec.ValidationError) as error:
            raise database.damaged(f"trial {number}: {error}") from None
    return trials


def _check(trial: FrozenTrial, number: int, parameters: Collection[str]) -> None:
    if trial.number != number:
        raise ValueError("it is missing")
    attributes = msgspec.convert(trial.user_attrs | trial.system_attrs, _Attributes)
    is_complete = trial.state == TrialState.COMPLETE
    if is_complete:
        (value,) = msgspec.convert(trial.values or [None], tuple[float | None])
        if value is None or math.isnan(value):
            raise ValueError("it is complete, but has no value")
    is_requeued = trial.state == TrialState.WAITING and bool(trial.params)
    if is_complete or is_requeued or attributes.owner:
        for name in parameters:
            if name not in trial.params:
                raise ValueError(f"it has no {name}")
