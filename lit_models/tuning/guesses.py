"""The probable class of each unlabelled row, from a few labelled ones.

No one notion of likeness suits every table, and a few labels cannot train one. So the unlabelled
rows shape several: their scale, their principal axes, and the paths through their nearest
neighbours. Each is the kernel of a Gaussian process on the labels, and counts by its evidence
(Rasmussen and Williams 2006, equations 2.25 and 2.30). A few labels can favour the wrong kernel, so
two plain models take part in the guesses, the more so the less sure the processes are.
"""

import math
import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import euclidean_distances
from sklearn.metrics.pairwise import manhattan_distances
from sklearn.utils.extmath import randomized_svd

from lit_models.data.scaling import Scaler

_MOST_ANCHORS = 250  # labelled rows that are consulted: each costs a walk through the graph
# A row is strange if it is this many times as far from the labelled rows as nine in ten of those
# are from each other. One column counts for so many deviations at most, as few rows set its scale.
_STRANGE, _USUAL_GAP, _MOST_DEVIATIONS = 2.0, 0.9, 10.0
_AXES = 64  # principal axes that are kept
_WHITEN_FLOOR = 0.05  # a variance; keeps axes that hold only noise from being blown up
_LENGTH, _HEIGHT = 1.4, 2.0  # of the exponential kernel; two random rows lie about so far apart
_NEIGHBOURS = 10
_BLOCK_ROWS = 500  # whose distances to all others are held at once
_WEAKEST_LINK = 1e-3  # so that a row far from all others still has neighbours
_WALKS = 30, 100, 1_000  # their lengths; the longest crosses a thin, winding class
_TERMS = 4  # times the root of a walk's length: what is left is less than rounding
_LABEL_NOISE = 0.3  # a variance, beside kernels of about 1
# Classes are no Gaussian values, so their evidence is overconfident. It is raised to this power,
# and to less with many classes, each of which adds to it.
_EVIDENCE_POWER, _CLASSES_POWER = 0.35, 0.75
# From the processes' means to logits. Each class adds a half, since it thins the means out.
_SHARPNESS, _MOST_SHARPNESS = 4.0, 12.0
_LEAST_DOUBT = 0.3  # even clear clusters leave about so much; the rest is each plain model's part
_MOST_SHIFT = 1.0  # of a class's logit for being rare: more costs its recall, and gains little
_RARITY_POWER = 0.5  # gives a rare class back what the processes' shrinkage takes from it
_SHARPENING = 1.5  # a last power of the guesses, which moves a boundary to where rows are few
_TINY = 1e-12


def anchors(y: np.ndarray, seed: int) -> np.ndarray:
    """The labelled rows to consult: all of a few, or a sample with every class at its share."""
    if len(y) <= _MOST_ANCHORS:
        return np.arange(len(y))
    order = np.random.default_rng(seed).permutation(len(y))
    rank = pd.Series(order).groupby(y[order]).cumcount().to_numpy()
    return order[rank < _MOST_ANCHORS / len(y) * np.bincount(y)[y[order]]]


def is_familiar(
    labelled: np.ndarray, y: np.ndarray, unlabelled: np.ndarray, measurements: int
) -> np.ndarray:
    """Marks the unlabelled rows that may be of a known class. The others would bend the scale and
    the axes towards themselves, and draw a class's share with them."""
    known, others = _on_labelled_scale(labelled, unlabelled, measurements)
    known, first = np.unique(known, axis=0, return_index=True)
    gaps = euclidean_distances(known)
    np.fill_diagonal(gaps, gaps.max())
    nearest = pd.Series(gaps.min(axis=1))
    # A rare fault may spread far wider than the healthy rows. One row alone shows no spread.
    by_class = nearest.groupby(y[first])
    own = by_class.transform("median").where(by_class.transform("size") > 1, 0).to_numpy()
    limits = _STRANGE * np.maximum(nearest.quantile(_USUAL_GAP), own)
    return (euclidean_distances(others, known) <= limits).any(axis=1)


def guess_classes(
    labelled: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    unlabelled: np.ndarray,
    measurements: int,
) -> np.ndarray:
    """Probabilities, (unlabelled rows, the classes in `y`, in order)."""
    truth = (y[:, None] == np.unique(y)).astype(float)
    classes = truth.shape[1]
    if classes == 1:
        return np.ones((len(unlabelled), 1))
    matrix = np.vstack([labelled, unlabelled])
    noise = _LABEL_NOISE * weights.mean() / weights
    fits = [_process(kernel, truth, noise) for kernel in _kernels(matrix, measurements, len(y))]
    means, evidence = map(np.array, zip(*fits, strict=True))
    counts_for = softmax(_EVIDENCE_POWER * evidence / (classes - 1) ** _CLASSES_POWER)
    sharpness = min(_SHARPNESS + classes / 2, _MOST_SHARPNESS)
    logits = sharpness * np.tensordot(counts_for, means, 1)
    plain_part = max(0.0, _doubt(softmax(logits, axis=1)) - _LEAST_DOUBT)
    by_ranks, _ = _process(_rank_kernel(matrix, measurements, len(y)), truth, noise)
    logits += plain_part * (sharpness * by_ranks - logits)
    guessed = softmax(logits, axis=1)
    alone = _from_labels_alone(labelled, y, weights, unlabelled, measurements)
    guessed += plain_part * (alone - guessed)
    shares = np.average(truth, axis=0, weights=weights)
    logits = np.log(guessed + _TINY) + _offsets(guessed.mean(axis=0), shares)
    return softmax(_SHARPENING * logits, axis=1)


def _doubt(probabilities: np.ndarray) -> float:
    """The mean Gini impurity: 0 if each row's class is certain, and 1 if all are as likely."""
    impurity = 1 - np.square(probabilities).sum(axis=1).mean()
    return impurity / (1 - 1 / probabilities.shape[1])


def _on_labelled_scale(
    labelled: np.ndarray, unlabelled: np.ndarray, measurements: int
) -> list[np.ndarray]:
    scaler = Scaler.fit(labelled, measurements, "standard")
    return [
        scaler.transform(rows, np.float64).clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
        for rows in (labelled, unlabelled)
    ]


def _from_labels_alone(
    labelled: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    unlabelled: np.ndarray,
    measurements: int,
) -> np.ndarray:
    """A logistic regression's probabilities, which the unlabelled rows cannot mislead."""
    known, others = _on_labelled_scale(labelled, unlabelled, measurements)
    with warnings.catch_warnings(action="ignore"):  # of classes with a row or two
        model = LogisticRegression().fit(known, y, weights / weights.mean())
    return model.predict_proba(others)


def _offsets(guessed: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    """From the labelled rows' class shares towards the unlabelled rows' (Saerens et al. 2002).

    Equal numbers of labels were chosen to be equal, and say nothing of the shares. The less equal
    they are, the more they are believed. This is one step of EM: more let a chance majority take
    over.
    """
    step = (labelled.min() / labelled.max()) ** 2
    shifts = step * np.log(guessed / labelled + _TINY)
    return np.maximum(shifts - shifts.max(), -_MOST_SHIFT) - _RARITY_POWER * np.log(labelled)


def _process(kernel: np.ndarray, truth: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, float]:
    """The mean at each unlabelled row, and the log evidence for the differences between labels."""
    labelled, classes = truth.shape
    shares = np.average(truth, axis=0, weights=1 / noise)
    kernel, centred = kernel + 1, truth - shares  # the 1 is a bias
    covariance = kernel[:labelled] + np.diag(noise)
    inverse = np.linalg.inv(covariance)
    coefficients = inverse @ centred
    # The mean level and the kernel's height say nothing of likeness, so they are integrated out.
    level = inverse.sum()
    misfit = np.vdot(centred, coefficients) - np.square(coefficients.sum(axis=0)).sum() / level
    volume = np.linalg.slogdet(covariance)[1] + np.log(level)
    evidence = -(classes - 1) / 2 * ((labelled - 1) * np.log(misfit) + volume)
    return kernel[labelled:] @ coefficients + shares, evidence


def _kernels(matrix: np.ndarray, measurements: int, labelled: int) -> Iterator[np.ndarray]:
    """Each is (rows, labelled rows)."""
    for scaling in ("standard", "quantile"):
        x = Scaler.fit(matrix, measurements, scaling).transform(matrix, np.float64)
        x -= x.mean(axis=0)
        axes, lengths, _ = randomized_svd(x, min(_AXES, *x.shape), random_state=0)
        plain, variances = axes * lengths, lengths**2 / len(x)
        whitened, leading = plain / np.sqrt(variances + _WHITEN_FLOOR), plain * variances**0.25
        for view in (plain, whitened, leading):
            view = view / np.sqrt(np.square(view).sum(axis=1).mean() + _TINY)
            yield view @ view[:labelled].T
            yield _HEIGHT * np.exp(-euclidean_distances(view, view[:labelled]) / _LENGTH)
        yield from _walks(_graph(plain), labelled)


def _rank_kernel(matrix: np.ndarray, measurements: int, labelled: int) -> np.ndarray:
    """By the sum of the columns' differences in rank, which no one wild column can rule."""
    x = Scaler.fit(matrix, measurements, "quantile").transform(matrix, np.float64)
    distances = manhattan_distances(x, x[:labelled])
    return _HEIGHT * np.exp(-distances / (distances.mean() + _TINY))


def _graph(x: np.ndarray) -> sparse.csr_array:
    """Links between near neighbours, by the density around both (Zelnik-Manor and Perona 2004)."""
    count = min(_NEIGHBOURS, len(x) - 1)
    distances, neighbours = np.empty((len(x), count)), np.empty((len(x), count), int)
    for start in range(0, len(x), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        squares = euclidean_distances(x[block], x, squared=True)
        np.fill_diagonal(squares[:, block], np.inf)
        neighbours[block] = np.argpartition(squares, count - 1, axis=1)[:, :count]
        distances[block] = np.sqrt(np.take_along_axis(squares, neighbours[block], axis=1))
    reach = distances.max(axis=1)
    strength = np.exp(-2 * distances**2 / (reach[:, None] * reach[neighbours] + _TINY))
    starts = np.arange(0, strength.size + 1, count)
    links = sparse.csr_array(
        (strength.ravel() + _WEAKEST_LINK, neighbours.ravel(), starts), shape=(len(x), len(x))
    )
    return links + links.T


def _walks(links: sparse.csr_array, labelled: int) -> Iterator[np.ndarray]:
    """How much likelier than by chance a random walk from each row ends at a labelled one.

    The t-th power of a step is a sum of its Chebyshev polynomials with binomial weights, of which
    only the first few times the root of t matter (Sachdeva and Vishnoi 2014).
    """
    degrees = links.sum(axis=1)
    step = sparse.csr_array(links.multiply(1 / degrees[:, None]), dtype=np.float32)
    # A walker stays put half of the time, or else a step's powers would be no true kernels.
    ends = {length: np.zeros((len(degrees), labelled), np.float32) for length in _WALKS}
    term = np.eye(len(degrees), labelled, dtype=np.float32)
    before = step @ term
    for k in range(round(_TERMS * max(_WALKS) ** 0.5)):
        for length, arrived in ends.items():
            if k <= min(length, _TERMS * length**0.5):
                arrived += (2 if k else 1) * math.comb(2 * length, length + k) / 4**length * term
        before, term = term, 2 * (step @ term) - before
    for arrived in ends.values():
        kernel = arrived / degrees[:labelled] * degrees.sum() - 1
        # Two clusters that no walk leaves give 1. Below that, the walk is forgetting its start.
        yield kernel / max(kernel.diagonal().mean(), 1.0)
