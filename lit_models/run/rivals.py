"""A search's rivals, which train beside it where they can."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

from lit_models.run.rows import Parts

T = TypeVar("T")
Scored = tuple[list[Any], list[str]]  # the baselines' scores, and a sentence on each left out
_MOST_CELLS_BESIDE = 20_000_000  # in a larger table, a second process costs too much memory


def begun(
    work: Callable[[], T], parts: Parts, jobs: int | None
) -> AbstractContextManager[Callable[[], T]]:
    """Give `work` a core that the imports or the search leave idle. The function waits for it."""
    from lit_models.tuning import processes

    is_large = parts.train.X.size > _MOST_CELLS_BESIDE
    # The search takes all of `jobs`, so a fork beside it would use cores that were not given.
    is_limited = jobs is not None and processes.cores(jobs) < processes.cores(-1)
    if is_large or is_limited or processes.cores(jobs) == 1 or not processes.can_fork():
        return nullcontext(work)
    return processes.begun_beside(work)


def score_baselines(
    parts: Parts, models: Sequence[str] | None, seed: int, jobs: int | None, **decision: Any
) -> Scored:
    from lit_models import report

    left_out: list[str] = []
    scores = report.score_baselines(
        parts.train.X,
        parts.train.y,
        parts.test.X,
        parts.test.y,
        models=models,
        task=parts.plan.task,
        train_groups=parts.plan,
        test_groups=parts.evidence,
        seed=seed,
        n_jobs=jobs,
        left_out=left_out.append,
        **decision,
    )
    return scores, left_out
