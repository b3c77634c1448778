"""The choice of devices."""

import sys

import torch

from lit_models.training.quiet import ignore_warnings


def devices(gpus: int) -> list[str]:
    """Up to `gpus` CUDA devices, or else the CPU. Says why, where there are fewer than asked."""
    if not isinstance(gpus, int) or gpus < 0:
        raise ValueError(f"gpus must be a whole number, 0 or more, got {gpus!r}.")
    if gpus == 0:
        return ["cpu"]
    found, obstacle = _working_gpus()
    if found == 0:
        print(f"GPUs: {gpus} asked for, 0 found; running on the CPU. {obstacle}", file=sys.stderr)
        return ["cpu"]
    if found < gpus:
        where = "it" if found == 1 else "them"
        print(f"GPUs: {gpus} asked for, {found} found; running on {where}.", file=sys.stderr)
    return [f"cuda:{index}" for index in range(min(gpus, found))]


def _working_gpus() -> tuple[int, str]:
    """How many there are and, if none, why."""
    if not torch.backends.cuda.is_built():
        return 0, f"This build of torch, {torch.__version__}, has no CUDA."
    # Until CUDA has started, torch counts the cards that are plugged in, even under a driver
    # that it cannot use. Only starting it tells, and the error names the cause.
    try:
        with ignore_warnings(message="CUDA initialization|Can't initialize NVML"):
            torch.cuda.init()
    except (RuntimeError, AssertionError, torch.cuda.DeferredCudaCallError) as error:
        return 0, f"CUDA did not start: {error}"
    return torch.cuda.device_count(), "CUDA shows no device."
