"""One update of a stage in a burst: run as it stands on the CPU, and replayed on a GPU."""

from collections.abc import Callable

import torch

from lit_models.sdae.feed import Feed
from lit_models.sdae.optimizer import Update
from lit_models.sdae.stages import Stage
from lit_models.training.graphs import Graph
from lit_models.utils.threads import is_only_thread

# Trains on the next batch, given the step's number and the factor of the learning rate.
StageUpdate = Callable[[int, float], None]


def stage_update(stage: Stage, feed: Feed, apply: Update) -> StageUpdate:
    if stage.weights[0].is_cuda and is_only_thread():
        return replayed(stage, feed, apply)
    return direct(stage, feed, apply)


def direct(stage: Stage, feed: Feed, apply: Update) -> StageUpdate:
    batches = feed.batches(stage)

    def update(step: int, factor: float) -> None:
        apply(stage.gradients(next(batches), step), factor)

    return update


def replayed(stage: Stage, feed: Feed, apply: Update) -> StageUpdate:
    """An update is dozens of small kernels, and launching one from Python takes longer than it
    runs. A graph launches them all at once, on inputs that stay in place."""
    like, indices = stage.weights[0], feed.indices(stage)
    step_input, factor_input = like.new_zeros((), dtype=torch.int64), like.new_zeros(())
    index_input = next(indices).clone()
    full_batch = feed.gather(stage, index_input) if feed.is_full_batch else None
    graph: Graph | None = None

    def work() -> None:
        prepared = full_batch or feed.gather(stage, index_input)
        apply(stage.gradients(prepared, step_input), factor_input)

    def update(step: int, factor: float) -> None:
        nonlocal graph
        step_input.fill_(step)
        factor_input.fill_(factor)
        if graph is None:
            graph = Graph(work)
            return
        if full_batch is None:
            index_input.copy_(next(indices))
        graph.replay()

    return update
