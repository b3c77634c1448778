"""From ridge scores to probabilities: one temperature, and an offset for each class."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from lit_models.elm.readout import Readout

# With nothing to fit it to: near a score of one half, this softmax has the ridge's own slope.
_PLAIN_SLOPE = 2.0


def calibrate(readout: Readout) -> tuple[float, np.ndarray]:
    """The `slope` and `offsets` for which softmax(slope * scores + offsets) best predicts the
    held-out rows."""
    labels, weights, scores, shares = (
        t.cpu().numpy() for t in (readout.labels, readout.weights, readout.scores, readout.shares)
    )
    held, labels = np.unique(labels, return_inverse=True)
    if len(held) < 2:
        return _PLAIN_SLOPE, np.zeros(len(shares))
    slope, fitted = _fit(labels, weights, scores[:, held])
    fitted -= slope * shares[held]
    # A class that was never held out, as one with a single group, gets the others' usual offset.
    offsets = np.full(len(shares), fitted.mean())
    offsets[held] = fitted
    return slope, offsets


def _fit(labels: np.ndarray, weights: np.ndarray, scores: np.ndarray) -> tuple[float, np.ndarray]:
    n_classes = scores.shape[1]
    counts = np.bincount(labels, weights, n_classes)
    # Platt's targets: n rows without an error are no proof of certainty.
    doubt = 1 / (counts[labels] + 2)
    targets = np.outer(doubt, counts + 0.5)
    targets[np.arange(len(labels)), labels] = 0
    targets *= (doubt / targets.sum(1))[:, None]
    targets[np.arange(len(labels)), labels] = 1 - doubt
    targets *= (weights / weights.sum())[:, None]
    mass = targets.sum(1, keepdims=True)
    # Not the deviation: one far-off row can have any score.
    spread = float(np.abs(scores).clip(max=1).mean())
    if spread < 1e-12:  # only rounding, which may well differ by class
        spread = np.inf
    scores = scores.clip(-2, 2) / spread
    # In these units each offset bends the loss about equally, however rare its class.
    shares = targets.sum(0)
    units = 1 / np.sqrt(shares)

    def loss(p: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(p[0] * scores + p[1:] * units, axis=1)
        errors = np.exp(logs) * mass - targets
        return -(targets * logs).sum(), np.r_[(errors * scores).sum(), errors.sum(0) * units]

    start = np.r_[0.1, np.log(shares) / units]
    bounds = [(1e-6, None)] + [(None, None)] * n_classes
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return best[0] / spread, best[1:] * units
