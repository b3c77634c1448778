"""Experiments on the fitted model: its learned features, what it relies on, how it bears noise.

Each works on a seeded sample of the test rows, sized by a budget of rows to predict.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from sklearn.manifold import TSNE
from sklearn.utils.extmath import randomized_svd
from threadpoolctl import threadpool_limits

from lit_models.model import Model
from lit_models.report.sampling import sample_rows
from lit_models.report.scores import Scores, balanced_weights

NOISE_LEVELS = (0.0, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75, 1.0)
MEASURED_FEATURES = 64  # more than this are screened first
_BATCH_CELLS = 12_000_000


def learned_features(
    model: Model, X: pd.DataFrame, scores: Scores, seed: int
) -> tuple[pd.DataFrame, str]:
    """Test rows placed in two dimensions by their last hidden layer, and the method used."""
    rows = sample_rows(scores.truth, 800, seed, floor=20)
    hidden = np.nan_to_num(np.asarray(model.transform(X.iloc[rows]), dtype=np.float32))
    hidden = hidden.astype(float) - hidden.mean(axis=0, dtype=float)
    hidden /= np.abs(hidden).max() or 1
    left, lengths, _ = randomized_svd(hidden, min(30, *hidden.shape), random_state=0)
    components = np.pad(left * lengths, [(0, 0), (0, 1)])
    places, method = components[:, :2], "PCA"
    # t-SNE needs enough distinct points to have neighbourhoods.
    if len(np.unique(components.round(6), axis=0)) >= 40:
        start = 1e-4 * places / places[:, 0].std()
        tsne = TSNE(perplexity=min(30, len(rows) / 5), init=start, max_iter=450, angle=0.7)
        with threadpool_limits(1):  # threads sum in no fixed order, and gain little here
            places, method = tsne.fit_transform(components), "t-SNE"
    table = {
        "Test row": rows + 1,
        "No.": scores.truth[rows] + 1,
        "Class": [scores.classes[code] for code in scores.truth[rows]],
        "Predicted right": scores.right[rows],
        "x": places[:, 0].astype(float),
        "y": places[:, 1].astype(float),
    }
    return pd.DataFrame(table), method


def importance(
    model: Model, X: pd.DataFrame, scores: Scores, seed: int
) -> tuple[pd.DataFrame, int]:
    """The fall in the score when each feature is shuffled, largest first, and the rows used.

    The score is accuracy, or balanced accuracy where the classes are imbalanced.
    """
    rng = np.random.default_rng(seed)
    columns = _screen(model, X, scores, seed)
    each = max(100, min(120_000, _affordable_rows(model)) // len(columns))
    rows = sample_rows(scores.truth, min(each, 5000), seed, floor=50)
    repeats = int(np.clip(min(each, 2000) // len(rows), 1, 10))
    truth = scores.truth[rows]
    weight = balanced_weights(truth) if scores.imbalanced else _weights(scores, rows)
    clean = model.predict_proba(X.iloc[rows]).argmax(axis=1) == truth

    donors = np.concatenate([rng.permutation(len(X))[: len(rows)] for _ in range(repeats)])
    changed = _shuffled(model, X, np.tile(rows, repeats), donors, [[c] for c in columns])
    # (features, rows): how much each row loses, on average over the repeats
    loss = np.array(
        [clean - (p.argmax(axis=1).reshape(repeats, -1) == truth).mean(axis=0) for p in changed]
    )
    fall = loss @ weight
    variance = [
        np.square(np.bincount(scores.groups[rows], d)).sum()
        for d in (loss - fall[:, None]) * weight
    ]
    margin = 1.96 * np.sqrt(variance)
    table = pd.DataFrame(
        {
            "No.": columns + 1,
            "Feature": X.columns[columns],
            "Fall": fall,
            "Low": fall - margin,
            "High": fall + margin,
        }
    )
    return table.sort_values("Fall", ascending=False, kind="stable", ignore_index=True), len(rows)


def _screen(model: Model, X: pd.DataFrame, scores: Scores, seed: int) -> np.ndarray:
    """The columns worth measuring one by one.

    Shuffle blocks of columns, keep the blocks that move the probabilities most, and repeat.
    Movement shows on far fewer rows than a fall in accuracy does.
    """
    columns = np.arange(X.shape[1])
    if len(columns) <= MEASURED_FEATURES:
        return columns
    rng = np.random.default_rng(seed)
    rows = sample_rows(scores.truth, int(np.clip(120_000 // len(columns), 10, 200)), seed)
    clean = model.predict_proba(X.iloc[rows])
    while len(columns) > MEASURED_FEATURES:
        # Once few are left, single columns make the last cut.
        last = len(columns) <= 2 * MEASURED_FEATURES
        blocks = np.array_split(columns, len(columns) if last else MEASURED_FEATURES)
        changed = _shuffled(model, X, rows, rng.permutation(rows), blocks)
        order = np.argsort([-np.abs(p - clean).mean() for p in changed], kind="stable")
        kept = order[: MEASURED_FEATURES // (1 if last else 2 if len(columns) < 2000 else 4)]
        columns = np.sort(np.concatenate([blocks[block] for block in kept]))
    return columns


def _shuffled(
    model: Model, X: pd.DataFrame, rows: np.ndarray, donors: np.ndarray, blocks: Iterable[Any]
) -> Iterator[np.ndarray]:
    """For each block of columns, the probabilities of `rows` with that block from `donors`."""
    # Text and numbers are kept apart, each in one array: frames with a block for every column
    # cost more to build than the predictions do.
    is_text = X.columns.isin(model.text_features)
    kinds = [
        (kind, X.iloc[rows, kind].to_numpy(dtype), X.iloc[donors, kind].to_numpy(dtype))
        for kind, dtype in ((np.flatnonzero(~is_text), float), (np.flatnonzero(is_text), object))
    ]
    remaining = iter(blocks)
    size = max(1, min(_BATCH_CELLS // X.shape[1], 20_000) // len(rows))
    while batch := list(islice(remaining, size)):
        parts = []
        for kind, own, other in kinds:
            swap = np.array([np.isin(kind, block) for block in batch])[:, None, :]
            values = np.where(swap, other, own).reshape(len(batch) * len(rows), len(kind))
            parts.append(pd.DataFrame(values, None, X.columns[kind], values.dtype, copy=False))
        frame = pd.concat(parts, axis=1)[X.columns]
        yield from np.split(model.predict_proba(frame), len(batch))


def noise(
    model: Model, X_train: pd.DataFrame, X: pd.DataFrame, scores: Sequence[Scores], seed: int
) -> tuple[pd.DataFrame, int]:
    """The scores of every model that can predict, at each level of noise, and the rows used.

    Numbers get Gaussian noise of `level` times their standard deviation in training. In a table
    of text alone, that share of the cells is replaced from random training rows.
    """
    ours, rng = scores[0], np.random.default_rng(seed)
    each = max(300, min(2000, 1_000_000 // X.shape[1], _affordable_rows(model) // 16))
    rows = sample_rows(ours.truth, each, seed, floor=50)
    repeats = int(np.clip(min(1000, each) // len(rows), 1, 10))
    clean = X.iloc[np.tile(rows, repeats)].reset_index(drop=True)
    truth = np.tile(ours.truth[rows], repeats)
    weights = np.tile(_weights(ours, rows), repeats) / repeats, balanced_weights(truth)

    text = list(model.text_features)
    numeric = X.columns.difference(text, sort=False)
    if len(numeric):
        spread = np.nan_to_num([X_train[name].astype(float).std(ddof=0) for name in numeric])
        numbers = clean[numeric].to_numpy(float)
        draws = rng.standard_normal(numbers.shape) * spread
    else:
        draws = rng.random(clean.shape)
        picks = rng.integers(len(X_train), size=clean.shape)
        others = np.transpose([X_train.iloc[p, j].to_numpy(object) for j, p in enumerate(picks.T)])

    names, results = np.array(ours.classes, dtype=object), []
    for level in NOISE_LEVELS:
        if len(numeric):
            noisy = pd.DataFrame(numbers + level * draws, columns=numeric)
            noisy = pd.concat([noisy, clean[text]], axis=1)[X.columns]
        else:
            noisy = clean.astype(object).mask(draws < level, others)
        right = {ours.name: model.predict_proba(noisy).argmax(axis=1) == truth}
        for rival in scores[1:]:
            if rival.predict:
                right[rival.name] = np.asarray(rival.predict(noisy)).astype(str) == names[truth]
        results += [(name, level, *(hit @ w for w in weights)) for name, hit in right.items()]
    table = pd.DataFrame(results, columns=["Model", "Noise", "Accuracy", "Balanced accuracy"])
    return table, len(rows)


def _affordable_rows(model: Model) -> int:
    """The rows that one experiment may predict: fewer for large networks and ensembles."""
    shapes = [layer.weight.shape for network in model.networks for layer in network.layers]
    # An activation, or scaling a cell, costs as much as some hundreds of multiplications.
    work = sum((inputs + 150) * units for inputs, units in shapes) + 400 * shapes[0][0]
    return int(2e10 // work)


def _weights(scores: Scores, rows: np.ndarray) -> np.ndarray:
    """Weights that give each class in a sample the share that it has of all the test rows."""
    truth = scores.truth[rows]
    return scores.support[truth] / np.bincount(truth)[truth] / len(scores.truth)
