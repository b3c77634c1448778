"""From ridge scores to probabilities: one temperature, and an offset for each class."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from lit_models.elm.readout import Readout, Trained
from lit_models.tuning.logits import Sample, excess_of, fit_sums, trusted, with_totals

# With nothing to fit it to: near a score of one half, this softmax has the ridge's own slope.
_PLAIN_SLOPE = 2.0
_TINY = 1e-12  # in place of a share or a score of 0


def calibrate(readout: Readout) -> tuple[float, np.ndarray]:
    """The `slope` and `offsets` for which softmax(slope * scores + offsets) best predicts the
    held-out rows."""
    labels, weights, scores, shares = (
        t.cpu().numpy() for t in (readout.labels, readout.weights, readout.scores, readout.shares)
    )
    if len(np.unique(labels)) < 2:
        return _PLAIN_SLOPE, np.zeros(len(shares))
    if not readout.trained:
        return _on_held_out(labels, weights, scores, shares)
    # Stretches of time and groups have class shares of their own. Bring all to the table's.
    *folds, final = readout.trained
    scales = [_scale(fold, final) for fold in folds]
    scores = scores * np.repeat(scales, [fold.held for fold in folds], axis=0)
    held_rows = np.bincount(labels, weights, len(shares))
    weights = with_totals(labels, weights, shares * weights.sum())
    slope, offsets = _on_held_out(labels, weights, scores, shares)

    # The final model's own rows are to exceed their shares as the folds' own rows do theirs.
    centred = offsets + slope * shares  # the offsets for scores less their shares
    none, excesses = np.zeros(len(shares)), []
    for fold, scale in zip(folds, scales, strict=True):
        own_offsets = centred + np.log(_shares(fold) / _shares(final))
        excesses.append(excess_of(_sample(fold, slope * scale, own_offsets), 1.0, none))
    excess = np.average(excesses, axis=0, weights=[fold.weights.sum() for fold in folds])
    excess = trusted(excess, held_rows, shares * final.weights.sum())
    return slope, offsets + fit_sums(_sample(final, slope, centred), 1.0, none, excess)


def _on_held_out(
    labels: np.ndarray, weights: np.ndarray, scores: np.ndarray, shares: np.ndarray
) -> tuple[float, np.ndarray]:
    held, labels = np.unique(labels, return_inverse=True)
    slope, fitted = _fit(labels, weights, scores[:, held])
    fitted -= slope * shares[held]
    # A class that was never held out, as one with a single group, gets the others' usual offset.
    offsets = np.full(len(shares), fitted.mean())
    offsets[held] = fitted
    return slope, offsets


def _shares(own: Trained) -> np.ndarray:
    rows = np.bincount(own.labels, own.weights, own.scores.shape[1])
    return (rows / rows.sum()).clip(_TINY)


def _scale(fold: Trained, final: Trained) -> np.ndarray:
    """By how much each class's scores are larger in the final model than in the fold's.

    They grow with the class's share where it is hard to tell, and not at all where it is easy.
    """

    def own_score(own: Trained) -> np.ndarray:
        scores = own.scores[np.arange(len(own.labels)), own.labels]
        sums = np.bincount(own.labels, own.weights * scores, own.scores.shape[1])
        # As a share of the way from the class's share to 1.
        way = _shares(own) * own.weights.sum() * (1 - _shares(own)).clip(_TINY)
        return (sums / way).clip(_TINY)

    ours, theirs = (shares * (1 - shares) for shares in (_shares(final), _shares(fold)))
    most = np.divide(ours, theirs, out=np.ones(len(ours)), where=theirs > 2 * _TINY)
    return (own_score(final) / own_score(fold)).clip(np.minimum(most, 1), np.maximum(most, 1))


def _sample(own: Trained, slope: float | np.ndarray, offsets: np.ndarray) -> Sample:
    return Sample.of((slope * own.scores + offsets).T[None], own.labels, own.weights)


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
