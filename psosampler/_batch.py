"""Evaluating a study's trials a batch at a time."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from optuna import Study, Trial, TrialPruned
from optuna.trial import FrozenTrial, TrialState

from psosampler import _storage
from psosampler._sampler import require_count


def optimize_batched(
    study: Study,
    objective: Callable[[list[Trial]], Iterable[Any]],
    n_trials: int = 400,
    batch_size: int = 20,
    *,
    timeout: float | None = None,
    catch: tuple[type[Exception], ...] = (),
    callbacks: Sequence[Callable[[Study, FrozenTrial], None]] = (),
) -> None:
    """Like `study.optimize`, for an objective that evaluates many trials together.

    Args:
        study: A study with any sampler.
        objective: Takes a list of trials and returns one result for each: a value (a sequence of
            values with several objectives), None or NaN for a failed trial, or an
            `optuna.TrialPruned()` for a pruned one.
        n_trials: How many trials to add to the study. The last batch may be smaller.
        batch_size: How many trials the objective gets at once.
        timeout: No batch starts after this many seconds.
        catch: Exceptions that fail their batch and let the search go on. Any other fails its
            batch and is raised.
        callbacks: Each is called with the study and every finished trial. After `study.stop()`,
            no batch starts.
    """
    n_trials = require_count("n_trials", n_trials, 0)
    batch_size = require_count("batch_size", batch_size, 1)
    started = time.monotonic()
    with _storage.stoppable(study) as stopped:
        for done in range(0, n_trials, batch_size):
            if stopped() or (timeout is not None and time.monotonic() - started >= timeout):
                return
            for trial in _run_batch(study, objective, min(batch_size, n_trials - done), catch):
                for callback in callbacks:
                    callback(study, trial)


def _run_batch(
    study: Study,
    objective: Callable[[list[Trial]], Iterable[Any]],
    size: int,
    catch: tuple[type[Exception], ...],
) -> list[FrozenTrial]:
    trials: list[Trial] = []
    finished: list[FrozenTrial] = []
    try:
        for _ in range(size):
            trials.append(study.ask())
        for trial, result in zip(trials, _evaluate(objective, trials, catch), strict=True):
            finished.append(_tell(study, trial, result))
    finally:  # As in study.optimize, an error leaves no trial running.
        for trial in trials[len(finished) :]:
            study.tell(trial, state=TrialState.FAIL, skip_if_finished=True)
    return finished


def _evaluate(
    objective: Callable[[list[Trial]], Iterable[Any]],
    trials: list[Trial],
    catch: tuple[type[Exception], ...],
) -> list[Any]:
    try:
        results = objective(list(trials))
    except TrialPruned as pruned:
        return [pruned] * len(trials)
    except catch:
        return [None] * len(trials)
    if not isinstance(results, Iterable):
        raise ValueError(f"The objective must return a list of values, not {results!r}.")
    results = list(results)
    if len(results) != len(trials):
        raise ValueError(f"The objective returned {len(results)} values for {len(trials)} trials.")
    return results


def _tell(study: Study, trial: Trial, result: Any) -> FrozenTrial:
    if result is None:
        return study.tell(trial, state=TrialState.FAIL)
    if isinstance(result, TrialPruned):
        return study.tell(trial, state=TrialState.PRUNED)
    # Optuna takes only Python sequences, and the rows of an array or tensor are not.
    return study.tell(trial, result.tolist() if hasattr(result, "tolist") else result)
