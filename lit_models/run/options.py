"""What a user asks of a run, beside its data."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from lit_models.run.contents import USUAL_DELIVERY, Delivery
from lit_models.run.tasks import RUN_TASKS


@dataclass(frozen=True, kw_only=True)
class Settings:
    """With the data, these make a run what it is. They are the options of `psotune fit`."""

    model: str = "sdae"
    seed: int = 0
    scoring: str | None = None  # the task's default
    folds: int | None = None
    ensemble: int | None = None
    cost_penalty: float = 0.0
    pca: int | None = None
    coarse_trials: int = 0
    coarse_pca: int | None = None

    def for_task(self, name: str, weighted: bool = False) -> "Settings":
        """With the task's default scoring. Settings that do not suit the task are refused."""
        task = RUN_TASKS[name]
        cause = f"The label is read as {task.what} (see --task)"
        if self.model not in task.families:
            models = " or ".join(task.families)
            raise ValueError(
                f"{cause}, which --model {self.model} cannot predict. Give --model {models}."
            )
        if weighted and not task.families[self.model].takes_weights:
            raise ValueError(f"--model {self.model} takes no --weight.")
        scoring = self.scoring or task.default_scoring
        if scoring not in task.scorings:
            raise ValueError(
                f"{cause}, so --scoring is one of {', '.join(task.scorings)}; not {scoring}."
            )
        return replace(self, scoring=scoring)


@dataclass(frozen=True, kw_only=True)
class Resources:
    """These change only how long or where a run goes."""

    trials: int | None = None
    timeout: float | None = None
    gpus: int = 0
    jobs: int | None = None
    dask: str | None = None
    storage: str | None = field(default=None, repr=False)  # it may hold a password
    study: str = "psotune"
    began: float = field(default_factory=time.monotonic)  # from when `timeout` counts


class RunOptions(NamedTuple):
    """All that any kind of run takes beside its data."""

    out: str | os.PathLike[str]
    settings: Settings
    resources: Resources
    say: Callable[[str], None] = lambda text: None  # hears of its progress
    delivery: Delivery = USUAL_DELIVERY
