"""CUDA graphs that leave the calling program alone."""

import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import torch

_RECORDING = threading.Lock()  # torch records one graph at a time in a process


class Graph:
    """Does `work` once, and records it for `replay`."""

    def __init__(self, work: Callable[[], None]) -> None:
        # A pool of its own gives its memory back at once. A graph's default one does so only when
        # the program empties torch's cache.
        self._graph, self._pool = torch.cuda.CUDAGraph(), torch.cuda.MemPool()
        own = torch.cuda.current_stream()
        with _RECORDING, torch.cuda.stream(stream := _recording_stream(own.device)):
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
