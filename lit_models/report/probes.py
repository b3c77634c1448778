"""Experiments on the fitted model: its learned features, what it relies on, how it bears noise.

Each works on a seeded sample of the test rows, sized by a budget of rows to predict.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from sklearn.manifold import TSNE
from sklearn.utils.extmath import randomized_svd
from threadpoolctl import threadpool_limits

from lit_models.model import Model
from lit_models.report.measures import BaseScores
from lit_models.report.sampling import sample_rows
from lit_models.report.scores import Scores

NOISE_LEVELS = (0.0, 0.1, 0.2, 0.4, 0.7, 1.0)
MAPPED_ROWS = 700
MEASURED_FEATURES = 64  # more than this are screened first
_MANY_COLUMNS = 2000  # from here on, a round of screening keeps a quarter in place of half
# From a start at the principal axes, a mild exaggeration settles in few steps.
_QUICK_TSNE = {"early_exaggeration": 4, "max_iter": 320, "angle": 1.0}
_BATCH_CELLS = 12_000_000
# Multiplications or their like. A core does about 2e10 in a second.
_IMPORTANCE_WORK, _NOISE_WORK = 2e10, 1e10


def learned_features(
    model: Model, X: pd.DataFrame, scores: Scores, seed: int
) -> tuple[pd.DataFrame, str]:
    """Test rows placed in two dimensions by their last hidden layer, and the method used."""
    rows = sample_rows(scores.truth, MAPPED_ROWS, seed, floor=20)
    hidden = np.nan_to_num(np.asarray(model.transform(X.iloc[rows]), dtype=np.float32))
    hidden = hidden.astype(float) - hidden.mean(axis=0, dtype=float)
    hidden /= np.abs(hidden).max() or 1
    left, lengths, _ = randomized_svd(hidden, min(30, *hidden.shape), random_state=0)
    components = np.pad(left * lengths, [(0, 0), (0, 1)])
    places, method = components[:, :2], "PCA"
    # t-SNE needs enough distinct points to have neighbourhoods.
    if len(np.unique(components.round(6), axis=0)) >= 40:
        start = 1e-4 * places / places[:, 0].std()
        tsne = TSNE(perplexity=min(20, len(rows) / 5), init=start, **_QUICK_TSNE)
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
    model: Model, X: pd.DataFrame, scores: BaseScores, seed: int
) -> tuple[pd.DataFrame, int]:
    """How much worse `scores.probed` gets when each feature is shuffled, and the rows used.

    The largest comes first. The column is "Fall" for a score, and "Rise" for an error.
    """
    rng, measure = np.random.default_rng(seed), scores.probed
    columns = _screen(model, X, scores, seed)
    each = max(100, min(120_000, int(_IMPORTANCE_WORK / _work(model))) // len(columns))
    rows = sample_rows(scores.strata, min(each, 5000), seed, floor=50)
    repeats = int(np.clip(min(each, 2000) // len(rows), 1, 10))
    weight = scores.weights(measure, rows)
    clean = scores.merits(measure, rows, model.predict(X.iloc[rows]))

    repeated = np.tile(rows, repeats)
    donors = np.concatenate([rng.permutation(len(X))[: len(rows)] for _ in range(repeats)])
    changed = _shuffled(model, model.predict, X, repeated, donors, [[c] for c in columns])
    merits = np.array([scores.merits(measure, repeated, answers) for answers in changed])
    # (features, rows): how much each row loses, on average over the repeats
    losses = clean - merits.reshape(len(columns), repeats, -1).mean(axis=1)
    loss = losses @ weight
    influences = (losses - loss[:, None]) * weight
    variance = [np.square(np.bincount(scores.groups[rows], row)).sum() for row in influences]
    margin = 1.96 * np.sqrt(variance)

    before = clean @ weight
    heading, sign = ("Fall", 1) if scores.MEASURES[measure].higher_is_better else ("Rise", -1)
    table = pd.DataFrame({"No.": columns + 1, "Feature": X.columns[columns]})
    for name, lost in ((heading, loss), ("Low", loss - margin), ("High", loss + margin)):
        change = scores.from_merit(measure, before) - scores.from_merit(measure, before - lost)
        table[name] = sign * change
    return table.sort_values(heading, ascending=False, kind="stable", ignore_index=True), len(rows)


def _screen(model: Model, X: pd.DataFrame, scores: BaseScores, seed: int) -> np.ndarray:
    """The columns worth measuring one by one.

    Shuffle blocks of columns, keep the blocks that move the outputs most, and repeat.
    Movement shows on far fewer rows than a worse score does.
    """
    columns = np.arange(X.shape[1])
    if len(columns) <= MEASURED_FEATURES:
        return columns
    rng = np.random.default_rng(seed)
    rows = sample_rows(scores.strata, int(np.clip(120_000 // len(columns), 10, 200)), seed)
    outputs = model.predict_proba if model.task.name == "classes" else model.predict
    clean = outputs(X.iloc[rows])
    while len(columns) > MEASURED_FEATURES:
        # Once few are left, single columns make the last cut.
        last = len(columns) <= 2 * MEASURED_FEATURES
        blocks = np.array_split(columns, len(columns) if last else MEASURED_FEATURES)
        changed = _shuffled(model, outputs, X, rows, rng.permutation(rows), blocks)
        order = np.argsort([-np.abs(p - clean).mean() for p in changed], kind="stable")
        one_in = 2 if len(columns) < _MANY_COLUMNS else 4
        kept = order[: MEASURED_FEATURES if last else MEASURED_FEATURES // one_in]
        columns = np.sort(np.concatenate([blocks[block] for block in kept]))
    return columns


def _shuffled(
    model: Model,
    predict: Callable[[pd.DataFrame], np.ndarray],
    X: pd.DataFrame,
    rows: np.ndarray,
    donors: np.ndarray,
    blocks: Iterable[Any],
) -> Iterator[np.ndarray]:
    """For each block of columns, what `predict` gives for `rows` with that block from `donors`."""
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
        yield from np.split(predict(frame), len(batch))


def noise(
    model: Model, X_train: pd.DataFrame, X: pd.DataFrame, scores: Sequence[BaseScores], seed: int
) -> tuple[pd.DataFrame, int]:
    """The scores of every model that can predict, at each level of noise, and the rows used."""
    ours, levels = scores[0], NOISE_LEVELS[1:]  # the answers without noise are known
    work = _work(model) + sum(rival.predict_work for rival in scores[1:])
    affordable = int(_NOISE_WORK / work) // len(levels)
    each = max(300, min(2000, 1_000_000 // X.shape[1], affordable))
    sample = sample_rows(ours.strata, each, seed, floor=50)
    rows = np.tile(sample, np.clip(min(500, each) // len(sample), 1, 10))
    noisy = _with_noise(model, X_train, X.iloc[rows], levels, seed)

    weights = {measure: ours.weights(measure, rows) for measure in ours.ROW_MEASURES}
    results = []
    for scored in scores:
        predict = model.predict if scored is ours else scored.predict
        if predict is None:
            continue
        answers = [scored.predictions[rows], *np.split(np.ravel(predict(noisy)), len(levels))]
        for level, predictions in zip(NOISE_LEVELS, answers, strict=True):
            values = [
                ours.from_merit(measure, ours.merits(measure, rows, predictions) @ weight)
                for measure, weight in weights.items()
            ]
            results.append((scored.name, level, *values))
    headings = [ours.MEASURES[measure].label for measure in weights]
    return pd.DataFrame(results, columns=["Model", "Noise", *headings]), len(sample)


def _with_noise(
    model: Model, X_train: pd.DataFrame, X: pd.DataFrame, levels: Sequence[float], seed: int
) -> pd.DataFrame:
    """A copy of `X` for each of `levels`, one after another.

    Numbers get Gaussian noise of `level` times their standard deviation in training. In a table
    of text alone, that share of the cells is replaced from random training rows.
    """
    rng, clean = np.random.default_rng(seed), X.reset_index(drop=True)
    text = list(model.text_features)
    numeric = X.columns.difference(text, sort=False)
    if len(numeric):
        spread = np.nan_to_num([X_train[name].astype(float).std(ddof=0) for name in numeric])
        numbers = clean[numeric].to_numpy(float)
        draws = rng.standard_normal(numbers.shape) * spread
        noisy = [pd.DataFrame(numbers + level * draws, columns=numeric) for level in levels]
        copies = [pd.concat([part, clean[text]], axis=1)[X.columns] for part in noisy]
    else:
        draws = rng.random(clean.shape)
        picks = rng.integers(len(X_train), size=clean.shape)
        others = np.transpose([X_train.iloc[p, j].to_numpy(object) for j, p in enumerate(picks.T)])
        copies = [clean.astype(object).mask(draws < level, others) for level in levels]
    return pd.concat(copies, ignore_index=True)


def _work(model: Model) -> int:
    """What it costs to predict one row."""
    shapes = [layer.weight.shape for network in model.networks for layer in network.layers]
    # An activation, or scaling a cell, costs as much as some hundreds of multiplications.
    return sum((inputs + 150) * units for inputs, units in shapes) + 400 * shapes[0][0]
