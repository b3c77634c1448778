"""CUDA graphs that leave the calling program alone."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch


class Graph:
    """Does `work` once, and records it for `replay`.

    No other thread may use the GPU meanwhile. One that draws random numbers there gets an error,
    and one that waits for the device spoils the recording.
    """

    def __init__(self, work: Callable[[], None]) -> None:
        # A pool of its own gives its memory back at once. A graph's default one does so only when
        # the program empties torch's cache.
        self._graph, self._pool = torch.cuda.CUDAGraph(), torch.cuda.MemPool()
        own = torch.cuda.current_stream()
        with torch.cuda.stream(stream := _recording_stream(own.device)):
            stream.wait_stream(own)
            work()  # which also makes what is kept between calls, outside the graph's memory
            own.wait_stream(stream)
            # `torch.cuda.graph` would empty the cache. And torch keeps tensors from the first
            # recording for all later ones, which the program may make outside inference mode.
            with torch.inference_mode(False):
                pool: Any = self._pool.id
                self._graph.capture_begin(pool, capture_error_mode="thread_local")
            try:
                work()
            finally:
                self._graph.capture_end()

    def replay(self) -> None:
        self._graph.replay()


@cache
def _recording_stream(device: torch.device) -> torch.cuda.Stream:
    """One for all graphs, since cuBLAS keeps a workspace for each stream."""
    return torch.cuda.Stream(device)
