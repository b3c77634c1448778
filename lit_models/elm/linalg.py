"""Products, Gram matrices and ridge solves. Leading axes are particles, solved in one batch.

Only the lower triangle of a Gram matrix is ever read, and only it need be filled.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch
from scipy.linalg import get_blas_funcs, get_lapack_funcs
from torch import Tensor

# Like `tqdm(items, label)`. It may show progress, or raise to call the work off.
Track = Callable[[Sequence[Any], str], Iterable[Any]]

BLOCK_ROWS = 4096
_LARGE_PRODUCT = 1e9  # multiplications
LARGE_GRAM = 1e10  # multiplications; below this, single precision saves too little to try


def untracked(items: Sequence[Any], label: str) -> Iterable[Any]:
    return items


def _numpy_is_faster(a: Tensor, work: float) -> bool:
    # On some processors NumPy's BLAS is twice as fast as torch's, and it halves the work of a
    # Gram matrix. But on small products the two libraries' thread pools would fight.
    return a.device.type == "cpu" and (work > _LARGE_PRODUCT or torch.get_num_threads() == 1)


def product(a: Tensor, b: Tensor) -> Tensor:
    if _numpy_is_faster(a, a.numel() * b.shape[-1]):
        return torch.from_numpy(np.matmul(a.numpy(), b.numpy()))
    return a @ b


def add_gram(total: Tensor, h: Tensor) -> None:
    """Add h'h to the lower triangle of one contiguous matrix, in place."""
    if _numpy_is_faster(h, h.numel() * h.shape[1]):
        # Transposed, both are in the column order that BLAS takes without a copy.
        rows = h.contiguous().numpy().T
        get_blas_funcs("syrk", [rows])(1.0, rows, beta=1.0, c=total.numpy().T, overwrite_c=True)
    else:
        total.addmm_(h.T, h)


def least_ridge(dtype: torch.dtype, size: int, diagonal: Any) -> Any:
    """The smallest ridge that stands well clear of a Gram matrix's rounding errors."""
    return 100 * torch.finfo(dtype).eps * math.sqrt(size) * diagonal


def precision(ridge: float, rows: int, units: int, mean_square: float) -> torch.dtype:
    """Single precision where it is accurate, for features of this mean square."""
    least = least_ridge(torch.float32, min(rows, units), max(rows, units) * mean_square)
    return torch.float32 if ridge >= least else torch.float64


def factor(gram: Tensor, ridge: float | Tensor) -> Tensor:
    """The lower Cholesky factor of `gram` + `ridge` I. It may overwrite `gram`.

    A ridge that rounding would swallow is raised to `least_ridge`.
    """
    size, diagonal = gram.shape[-1], gram.diagonal(dim1=-2, dim2=-1)
    least = least_ridge(gram.dtype, size, diagonal.amax(-1, keepdim=True))
    diagonal += least.clamp(min=ridge)
    if gram.dim() > 2 or not _numpy_is_faster(gram, size**3 / 6):
        return torch.linalg.cholesky(gram)
    # In place: a copy of a wide layer's Gram matrix takes gigabytes.
    matrix = gram.numpy().T
    upper, failed = get_lapack_funcs("potrf", [matrix])(matrix, overwrite_a=True, clean=False)
    if failed:
        raise torch.linalg.LinAlgError(f"The Gram matrix is not positive definite at {failed}.")
    return torch.from_numpy(upper.T)


def half_solve(lower: Tensor, b: Tensor) -> Tensor:
    return torch.linalg.solve_triangular(lower, b, upper=False)


def solve(lower: Tensor, b: Tensor) -> Tensor:
    # torch.cholesky_solve would copy the factor.
    return torch.linalg.solve_triangular(lower.mT, half_solve(lower, b), upper=True)


def ridge_solve(h: Tensor, targets: Tensor, ridge: float) -> Tensor:
    """(ridge I + h'h)^-1 h' targets, in the dual form where there are fewer rows than units."""
    rows, units = h.shape[-2:]
    if rows < units:
        return product(h.mT, solve(factor(product(h, h.mT), ridge), targets))
    return solve(factor(product(h.mT, h), ridge), product(h.mT, targets))


def accumulate(
    blocks: Iterable[tuple[Tensor, Tensor]], units: int, outputs: int, like: Tensor
) -> tuple[Tensor, Tensor]:
    """h'h and h'targets, summed over blocks of rows, so that h is never whole in memory."""
    gram, moment = like.new_zeros(units, units), like.new_zeros(units, outputs)
    for h, targets in blocks:
        add_gram(gram, h)
        moment += product(h.T, targets)
    return gram, moment
