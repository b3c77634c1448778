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


def rounding(dtype: torch.dtype, size: int, diagonal: Any) -> Any:
    """About the norm of a Gram matrix's rounding errors. A ridge must stand clear of it."""
    return torch.finfo(dtype).eps * math.sqrt(size) * diagonal


def least_ridge(gram: Tensor) -> Tensor:
    """(..., 1). Double precision can afford a wide margin."""
    largest = gram.diagonal(dim1=-2, dim2=-1).amax(-1, keepdim=True)
    margin = 100 if gram.dtype == torch.float64 else 10
    return margin * rounding(gram.dtype, gram.shape[-1], largest)


def factor(gram: Tensor, ridge: float) -> Tensor:
    """The lower Cholesky factor of `gram` + `ridge` I. It may overwrite `gram`.

    A ridge that rounding would swallow is raised until it is not.
    """
    diagonal, added = gram.diagonal(dim1=-2, dim2=-1), least_ridge(gram).clamp(min=ridge)
    diagonal += added
    if gram.dim() == 2 and _numpy_is_faster(gram, len(gram) ** 3 / 6):
        # In place: a copy of a wide layer's Gram matrix takes gigabytes.
        matrix = gram.numpy().T
        upper, failed = get_lapack_funcs("potrf", [matrix])(matrix, overwrite_a=True, clean=False)
        if failed:
            raise torch.linalg.LinAlgError(f"The Gram matrix is not positive definite at {failed}.")
        return torch.from_numpy(upper.T)
    for _ in range(3):
        lower, failed = torch.linalg.cholesky_ex(gram)
        if not failed.any():
            return lower
        added *= 10
        diagonal += added * (failed > 0).unsqueeze(-1)
    return torch.linalg.cholesky(gram)


def eigen(gram: Tensor) -> tuple[Tensor, Tensor]:
    """The eigenvalues of one matrix, in rising order, and its eigenvectors as columns."""
    if _numpy_is_faster(gram, len(gram) ** 3):
        values, vectors = np.linalg.eigh(gram.numpy())
        return torch.from_numpy(values), torch.from_numpy(vectors)
    return torch.linalg.eigh(gram)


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


def accumulate(blocks: Iterable[tuple[Tensor, Tensor]], total: Tensor) -> tuple[Tensor, Tensor]:
    """h'h and h'targets, summed over blocks of rows, so that h is never whole in memory.

    `total` is zeros of the second result's shape, and of the precision of the sums.
    """
    gram, part = total.new_zeros(len(total), len(total)), None
    for h, targets in blocks:
        total += product(h.T, targets)
        if h.dtype == gram.dtype:
            add_gram(gram, h)
            continue
        part = h.new_zeros(gram.shape) if part is None else part.zero_()
        add_gram(part, h)
        # In bands: torch would first copy the whole of `part` to double precision.
        for end in range(64, len(gram) + 64, 64):
            gram[end - 64 : end, :end] += part[end - 64 : end, :end]
    return gram, total
