"""What changes from one update to the next, as a number or as a tensor on the device.

A CUDA graph freezes every Python number, so a recorded update gets tensors. On the CPU a number is
quicker: it makes a view where a tensor needs a copy.
"""

import torch
from torch import Tensor

Step = int | Tensor
Factor = float | Tensor


def window(pool: Tensor, offset: Step, units: int, rows: int) -> Tensor:
    """From (members, length) to the (members, units, rows) that begin at `offset`."""
    members, length = pool.shape
    if isinstance(offset, Tensor):
        places = torch.arange(units * rows, device=pool.device) + offset
        return pool.index_select(1, places).view(members, units, rows)
    return pool.as_strided((members, units, rows), (length, rows, 1), offset)


def rolled(columns: Tensor, shift: Step) -> Tensor:
    """A copy of (members, units, rows), with its rows moved on by `shift`."""
    if isinstance(shift, Tensor):
        rows = columns.shape[2]
        return columns.index_select(2, (torch.arange(rows, device=shift.device) - shift) % rows)
    return columns.roll(shift, 2)


def add_products(
    targets: list[Tensor], left: list[Tensor], right: list[Tensor], factor: Factor
) -> None:
    """target += factor * left * right, for each of the three lists' entries."""
    # A GPU rounds in the same way with a graph and without.
    if isinstance(factor, Tensor) or targets[0].is_cuda:
        torch._foreach_addcmul_(targets, left, torch._foreach_mul(right, factor))
    else:
        torch._foreach_addcmul_(targets, left, right, factor)
