"""A search's baselines, which train beside it where they can."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from lit_models.run.rows import Parts

Scored = tuple[list[Any], list[str]]  # their scores, and a sentence on each that is left out
_MOST_CELLS_BESIDE = 20_000_000  # in a larger table, a second process costs too much memory


@contextmanager
def begun(
    parts: Parts, models: Sequence[str] | None, seed: int, jobs: int | None, **decision: Any
) -> Iterator[Callable[[], Scored]]:
    """Give them the cores that the imports and the search leave idle. The function waits."""
    from lit_models.tuning import processes

    work = partial(_score, parts, models, seed, **decision)
    if parts.train.X.size > _MOST_CELLS_BESIDE or jobs == 1 or not processes.can_fork():
        yield work
        return
    with processes.begun_beside(work) as result:
        yield result


def _score(parts: Parts, models: Sequence[str] | None, seed: int, **decision: Any) -> Scored:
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
        left_out=left_out.append,
        **decision,
    )
    return scores, left_out
