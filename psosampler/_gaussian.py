"""The formulas that the global and the local Gaussian process share.

"GPML" is Rasmussen and Williams, Gaussian Processes for Machine Learning (2006).
"""

from __future__ import annotations

import base64

import numpy as np
from scipy.linalg import lapack
from scipy.special import erfcx

TINY = 1e-100  # Keeps a zero out of a division or a logarithm, and can still be squared.
_JITTERS = (1e-12, 1e-9, 1e-6, 1e-3, 1.0)  # Added to a covariance's diagonal, one after another
_FARTHEST = 60  # exp(-r) is as good as 0 from here on, and denormal numbers are slow.
_LOWEST_Z = -1e3  # Below this, the two terms of the expected improvement cancel.
_HIGHEST_Z = 6  # Above this, the expected improvement is the gain itself.


def matern(r: np.ndarray, variance: float) -> tuple[np.ndarray, np.ndarray]:
    """The Matern 5/2 kernel k (GPML, eq. 4.17), and its slope -6 dk / d(r^2). Overwrites `r`.

    `r` is sqrt(5) times the distance in length scales. The steps are in place, because allocating
    these matrices costs as much as filling them.
    """
    slope = float(np.log(variance)) - np.minimum(r, _FARTHEST, out=r)
    np.exp(slope, out=slope)
    kernel = r * slope
    slope += kernel  # (1 + r) exp(-r)
    r /= 3
    kernel *= r
    kernel += slope  # (1 + r + r^2 / 3) exp(-r)
    return kernel, slope


def inverse_factor(covariance: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The inverse Cholesky factor, after the least jitter (relative to `sizes`) that allows one."""
    for jitter in _JITTERS:
        covariance.flat[:: len(sizes) + 1] += jitter * sizes
        factor, failed = lapack.dpotrf(covariance, lower=1)
        if not failed:
            return lapack.dtrtri(factor, lower=1, overwrite_c=1)[0]
    return np.diag(sizes**-0.5)


def log_expected_improvement(gain: np.ndarray, deviation: np.ndarray) -> np.ndarray:
    """log E[max(0, N(gain, deviation^2))] = log(deviation (phi(z) + z Phi(z))), z = gain/deviation.

    Taking exp(-z^2 / 2) out of both terms keeps it from underflowing (Ament et al., Unexpected
    improvements to expected improvement for Bayesian optimization, 2023).
    """
    z = np.maximum(gain / deviation, _LOWEST_Z)
    near = np.minimum(z, _HIGHEST_Z)
    scaled = (2 * np.pi) ** -0.5 + 0.5 * near * erfcx(-near / 2**0.5)
    return np.log(deviation * scaled * np.maximum(z / _HIGHEST_Z, 1)) - near * near / 2


def pack(hyperparameters: np.ndarray) -> str:
    """As they are stored in a trial's state."""
    return base64.b64encode(hyperparameters.astype("<f4").tobytes()).decode()


def unpack(text: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text), "<f4").astype(float)
