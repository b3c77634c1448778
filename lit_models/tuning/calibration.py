"""Probabilities that can be taken at their word, and that sum to each class's count.

1. The folds' networks get the slope and the class offsets for their logits that best predict the
   held-out rows. Stretches of time and groups have class shares of their own, so each fold's
   networks and the held-out rows are first brought to those of the table.
2. The final networks get that slope. No rows are held out from them, and their offsets would be
   off by chance. So these are moved until the probabilities of the training rows exceed the shares
   as those of the folds' networks do on their own training rows, which flatter both alike.
3. A few labels cannot tell the classes' shares. Beside unlabelled rows, the offsets are rather
   those with which these rows' probabilities sum as their guessed classes do.

All become part of each network's last layer.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lit_models.model import Network
from lit_models.model.network import forward, slices
from lit_models.tuning.logits import Sample, excess_of, fit_held_out, fit_sums, trusted, with_totals
from lit_models.tuning.problem import Problem
from lit_models.tuning.unlabelled import FEW_LABELS_SHARE

# A sample of rows has at most so many logits, so many cells and so many rows,
_MOST_LOGITS, _MOST_CELLS, _MOST_ROWS = 500_000, 3_000_000, 50_000
_CLASS_ROWS = 10  # but so many of every class that has them.


def calibrated(
    problem: Problem,
    networks: Sequence[Network],
    by_fold: Sequence[Sequence[Network]],
    share: float = 0.0,
) -> list[Network]:
    """`networks` were trained on all the rows, and `by_fold[i]` in the same way on fold i.

    Without the folds' networks, the training rows' probabilities sum to the classes' counts.
    `share` is that of the unlabelled rows in the networks' training.
    """
    y, outputs = problem.y, problem.task.outputs
    slope, offsets, excess = 1.0, np.zeros(outputs), np.zeros(outputs)
    folds = problem.folds if by_fold else []
    held = [_unseen(problem, train, rows) for train, rows in folds]
    # A class without held-out rows takes no part: nothing would hold up its offset.
    tested = np.unique(y[np.concatenate(held)]) if folds else np.arange(0)
    if len(tested) > 1:
        trained = [train[np.isin(y[train], tested)] for train, _ in folds]
        slope, offsets[tested] = _on_held_out(problem, by_fold, trained, held, tested)
        own_rows, _ = _sample(problem, by_fold, trained, tested)
        excess[tested] = excess_of(own_rows, slope, offsets[tested])
        excess *= np.average(np.isin(y, tested), weights=problem.weights)
        held_rows = np.bincount(y[np.unique(np.concatenate(held))], minlength=outputs)
        excess = trusted(excess, held_rows, np.bincount(y, minlength=outputs))
    everything, _ = _sample(problem, [networks], [np.arange(len(y))], np.arange(outputs))
    offsets = fit_sums(everything, slope, offsets, excess)
    if trust := min(share, problem.usual_share) / FEW_LABELS_SHARE:
        offsets += trust * (_as_guessed(problem, networks, slope) - offsets)
    return [rescaled(network, slope, offsets) for network in networks]


def rescaled(network: Network, slope: float, offsets: np.ndarray) -> Network:
    """The network whose logits are `slope` times this one's, plus `offsets`."""
    *hidden, last = network.layers
    bias = (slope * last.bias + offsets).astype(last.bias.dtype)
    return replace(network, layers=[*hidden, replace(last, weight=slope * last.weight, bias=bias)])


def _as_guessed(problem: Problem, networks: Sequence[Network], slope: float) -> np.ndarray:
    matrix, guesses = problem.guesses(None)
    classes = np.arange(problem.task.outputs)
    y = guesses.argmax(axis=1)
    sample = Sample.of(_logits(networks, matrix, classes), y, np.ones(len(y)))
    wanted = guesses**slope
    wanted = (wanted / wanted.sum(axis=1, keepdims=True)).mean(axis=0)
    excess = wanted - np.bincount(y, minlength=len(classes)) / len(y)
    return fit_sums(sample, slope, np.zeros(len(classes)), excess)


def _unseen(problem: Problem, train: np.ndarray, held: np.ndarray) -> np.ndarray:
    """A fold says nothing of rows that it was trained on, or of a class that it was not."""
    return held[~np.isin(held, train) & np.isin(problem.y[held], problem.y[train])]


def _on_held_out(
    problem: Problem,
    by_fold: Sequence[Sequence[Network]],
    trained: Sequence[np.ndarray],
    held: Sequence[np.ndarray],
    classes: np.ndarray,
) -> tuple[float, np.ndarray]:
    """The slope, and the offsets for a network that answers for the shares it was trained on."""
    table = _totals(problem, np.arange(len(problem.y)))[classes]
    sample, sizes = _sample(problem, by_fold, held, classes)
    cuts = np.cumsum(sizes)[:-1]
    parts = zip(np.split(sample.y, cuts), np.split(sample.weights, cuts), strict=True)
    weights = np.concatenate([_evened(y, own, table) for y, own in parts if len(y)])
    sample = Sample.of(sample.logits, sample.y, with_totals(sample.y, weights, table))
    shifts = []
    for rows in trained:
        own = _totals(problem, rows)[classes]
        own *= table.sum() / (own.sum() or 1)
        # Bayes' rule, from the fold's shares to the table's. A class that it lacks stays as it is.
        shifts.append(np.log(table / np.where(own > 0, own, table)))
    return fit_held_out(sample, np.repeat(shifts, sizes, axis=0).T)


def _evened(y: np.ndarray, weights: np.ndarray, table: np.ndarray) -> np.ndarray:
    """A fold's weights with the table's shares, and less in all the more it lacks of a class.

    Otherwise one fold could give the faults and another the healthy rows, and whatever tells
    their networks apart would seem to tell the classes apart.
    """
    # One more row of the rarest class, and others in proportion, for a fold that has none of it.
    spare = weights.mean() * table / table.min()
    wanted = table / (np.bincount(y, weights, len(table)) + spare)
    return weights * wanted[y] / wanted.mean()


def _totals(problem: Problem, rows: np.ndarray) -> np.ndarray:
    """Each class's weight among these rows."""
    return np.bincount(problem.y[rows], _weights(problem, rows), problem.task.outputs).astype(float)


def _weights(problem: Problem, rows: np.ndarray) -> np.ndarray:
    return np.ones(len(rows)) if problem.weights is None else problem.weights[rows]


def _sample(
    problem: Problem,
    ensembles: Sequence[Sequence[Network]],
    parts: Sequence[np.ndarray],
    classes: np.ndarray,
) -> tuple[Sample, list[int]]:
    """Each ensemble's logits of `classes` for its part of the rows, or for a sample that keeps the
    part's shares by its weights. With the number of rows from each part."""
    width, each = max(1, problem.matrix.shape[1]), len(ensembles[0]) * len(classes)
    size = min(_MOST_ROWS, _MOST_CELLS // width, _MOST_LOGITS // each) // len(parts)
    rng = np.random.default_rng(problem.seed)
    taken = [_some(problem.in_order(part), problem.y, size, rng) for part in parts]
    logits, weights = [], []
    for ensemble, part, rows in zip(ensembles, parts, taken, strict=True):
        if len(rows):
            logits.append(_logits(ensemble, problem.matrix[rows], classes))
            totals = _totals(problem, part)
            weights.append(with_totals(problem.y[rows], _weights(problem, rows), totals))
    y = classes.searchsorted(problem.y[np.concatenate(taken)])
    sample = Sample.of(np.concatenate(logits, axis=2), y, np.concatenate(weights))
    return sample, [len(rows) for rows in taken]


def _some(rows: np.ndarray, y: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """About `size` rows, or up to half as many more so that rare classes keep theirs."""
    if len(rows) <= size:
        return rows
    counts = np.bincount(y[rows]).clip(1)
    chance = np.maximum(size / len(rows), max(_CLASS_ROWS, size / 2 / len(counts)) / counts)
    return rows[rng.random(len(rows)) < chance[y[rows]]]


def _logits(networks: Sequence[Network], matrix: np.ndarray, classes: np.ndarray) -> np.ndarray:
    scalers = {id(network.scaler): network.scaler for network in networks}
    inputs = {key: scaler.transform(matrix) for key, scaler in scalers.items()}
    logits = np.empty((len(networks), len(classes), len(matrix)))
    for own, network in zip(logits, networks, strict=True):
        for rows in slices(network, len(matrix)):
            own[:, rows] = forward(network.layers, inputs[id(network.scaler)][rows]).T[classes]
    return logits
