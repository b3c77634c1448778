"""A study's trials as arrays: all that a flight rule may look at."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

RUNNING, COMPLETE, PRUNED, FAILED = range(4)


@dataclass
class Trials:
    """Row i is trial number i. Every objective is minimised."""

    points: np.ndarray  # (trials, dimensions), raw
    values: np.ndarray  # (trials, objectives); estimates for pruned trials, NaN without a value
    unhandicapped: np.ndarray  # `values` before the handicaps were added to the first objective
    constraints: np.ndarray  # (trials, constraints); feasible up to zero, NaN where not reported
    status: np.ndarray  # (trials,); a trial with an infinite value or handicap counts as FAILED
    states: Sequence[dict[str, Any]]  # What the rule stored with each trial
    plans: np.ndarray  # (running trials, dimensions), raw: also what they have yet to ask for
    front: np.ndarray  # With several objectives, the feasible trials that no other dominates
    memo: dict[Any, Any]  # The rule's cache, emptied when a trial finishes or the space changes

    def violation(self, rows: np.ndarray) -> np.ndarray:
        if not self.constraints.size:
            return np.zeros(len(rows))
        return np.fmax(self.constraints[rows], 0).sum(axis=1)
