"""The swarm's records in a study, and every private Optuna call that they need."""

from __future__ import annotations

import json
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from optuna import Study
from optuna.trial import FrozenTrial

PARTICLE = "pso_particle"
ITERATION = "pso_iteration"
HANDICAP = "pso_handicap"
# A release that changes the meaning of a state writes under another version. Trials without a
# state that it can read are still a warm start.
_STATE = "psosampler:v1:"
_CHUNK = 2000  # Optuna's own samplers keep an attribute under 2,046 characters.

_logger = logging.getLogger(__name__)


def all_trials(study: Study) -> list[FrozenTrial]:
    """Every trial, indexed by number; `study.get_trials` hides some under HyperbandPruner."""
    return study._storage.get_all_trials(study._study_id, deepcopy=False)


def write_label(study: Study, trial: FrozenTrial, particle: int, iteration: int) -> None:
    """User attributes, because optuna-dashboard shows no system attributes."""
    label = {PARTICLE: particle, ITERATION: iteration}
    for key, value in label.items():
        study._storage.set_trial_user_attr(trial._trial_id, key, value)
    trial.user_attrs = trial.user_attrs | label  # The live Trial reads this copy.


def write_state(study: Study, trial: FrozenTrial, state: dict[str, Any]) -> None:
    text = json.dumps({"trial": trial.number, **state}, separators=(",", ":"))
    # The first chunk goes last, so a reader who finds it finds them all.
    for start in reversed(range(0, len(text), _CHUNK)):
        study._storage.set_trial_system_attr(
            trial._trial_id, f"{_STATE}{start // _CHUNK}", text[start : start + _CHUNK]
        )


def read_state(trial: FrozenTrial) -> dict[str, Any]:
    """What `write_state` stored for this trial; empty for a retried or copied trial."""
    chunks: list[str] = []
    while (chunk := trial.system_attrs.get(f"{_STATE}{len(chunks)}")) is not None:
        chunks.append(chunk)
    if not chunks:
        return {}
    try:
        # raw_decode ignores chunks left over from a longer, earlier state.
        state, _ = json.JSONDecoder().raw_decode("".join(chunks))
    except ValueError:  # Another worker is rewriting it.
        return {}
    return state if state.get("trial") == trial.number else {}


def handicap(trial: FrozenTrial) -> float:
    """How much worse than its first objective the swarm is to take a trial."""
    given = trial.user_attrs.get(HANDICAP)
    if given is None:
        return 0.0
    try:
        return float(given)
    except (TypeError, ValueError, OverflowError):
        # A finished trial cannot be changed, so an error would end the study for good.
        _logger.warning(
            "The %s of trial %d is ignored: %r is not a float.", HANDICAP, trial.number, given
        )
        return 0.0


def enqueued_params(trial: FrozenTrial) -> dict[str, Any]:
    return trial.system_attrs.get("fixed_params", {})


@contextmanager
def stoppable(study: Study) -> Iterator[Callable[[], bool]]:
    """Allows `study.stop()`, as `study.optimize` does, and gives a way to see if it was called."""
    outer, study._stop_flag = study._thread_local.in_optimize_loop, False
    study._thread_local.in_optimize_loop = True
    try:
        yield lambda: study._stop_flag
    finally:
        study._thread_local.in_optimize_loop = outer
