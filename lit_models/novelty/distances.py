"""Fitting a detector's distances: the principal axes, the reference rows and the autoencoder."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.utils.extmath import randomized_svd

from lit_models.data.scaling import Scaler
from lit_models.model.novelty.distances import NEIGHBOURS, Distances
from lit_models.sdae.fitting import train_autoencoders
from lit_models.sdae.settings import Member, Recipe

# These bound the time of a fit, and the size and the time of the model.
_MOST_ROWS, _MOST_CELLS, _ENOUGH_ROWS = 20_000, 4_000_000, 1_000
_MOST_AXES = 256
_REFERENCES = 2000
# The variance that is added to each axis before whitening. Sensors that are tied closely show a
# fault first, so it is small; but few rows for their columns give small variances by chance.
_LEAST_FLOOR, _SQUARE_FLOOR, _FLOOR_POWER = 1e-5, 0.05, 3
# The same for flags and constants. Their ties are exact, until a rare category breaks them.
# One that is raised in a single row gets more, or its next row would lie far out.
_FLAG_FLOOR, _RARE_FLOOR = 0.02, 0.2
_NOISE = 1.0  # as large as the whitened rows' own spread; with less, the network only copies
_FEWEST_UNITS, _WEIGHT_DECAY = 64, 0.05
_STEPS, _BATCH = 400, 128


def fit_distances(
    matrix: np.ndarray,
    measurements: int,
    parts: Sequence[np.ndarray],
    straying: np.ndarray,
    seed: int,
    device: str,
) -> list[Distances]:
    """One for each of `parts`, which are row numbers. Their autoencoders train as one pack."""
    rng = np.random.default_rng(seed)
    most_rows = np.clip(_MOST_CELLS // matrix.shape[1], _ENOUGH_ROWS, _MOST_ROWS)
    rows = min(max(map(len, parts)), most_rows)
    width = matrix.shape[1] if matrix.shape[1] <= _MOST_AXES else min(rows, _MOST_AXES)
    spaces, tables = [], []
    for part in parts:
        sample = matrix[rng.permutation(part)[:rows]]
        space, whitened = _fit_space(sample, straying, measurements, width, seed)
        spaces.append(space)
        tables.append(whitened)
    member = Member(
        hidden_sizes=(max(_FEWEST_UNITS, width),),
        noise=_NOISE,
        weight_decay=_WEIGHT_DECAY,
        seed=seed,
    )
    recipe = Recipe(activation="silu", noise_kind="gaussian", schedule="cosine", seed=seed)
    trained = train_autoencoders(member, recipe, tables, _STEPS, min(rows, _BATCH), device)
    return [replace(s, autoencoder=layers) for s, layers in zip(spaces, trained, strict=True)]


def _fit_space(
    shuffled: np.ndarray, straying: np.ndarray, measurements: int, width: int, seed: int
) -> tuple[Distances, np.ndarray]:
    """All but the autoencoder, and the whitened rows on which that is to train."""
    scaler = fit_scaler(shuffled, measurements)
    # A slow sensor is standardised, and whitened, by the spread that it will come to have.
    scaler.gain[:] /= np.sqrt(1 + straying)
    x = scaler.transform(shuffled, np.float64)
    rows, columns = x.shape
    floors = _floors(x) + straying / (1 + straying)
    axes = _principal_axes(x, floors, width, seed)
    along = x @ axes
    variances = np.square(along).mean(axis=0) + floors @ np.square(axes)
    left_over = (np.square(x).mean(axis=0) + floors).sum() - variances.sum()
    variances = np.append(variances, left_over / max(columns - width, 1))
    gains = variances.clip(floors.min()) ** -0.5

    # Rows are repeated where there are too few for the neighbours.
    count = np.clip(rows, NEIGHBOURS + 1, _REFERENCES)
    references = np.resize(along, (count, width)).astype(np.float32)
    whitened = (along * gains[:-1]).astype(np.float32)
    return Distances(scaler, axes, gains, references, []), whitened


def _floors(x: np.ndarray) -> np.ndarray:
    """The variance to add to each standardised column."""
    rows, columns = x.shape
    lowest, highest = x == x.min(axis=0), x == x.max(axis=0)
    is_flag = (lowest | highest).all(axis=0)
    rarer = np.minimum(lowest.sum(axis=0), highest.sum(axis=0))
    of_all = _LEAST_FLOOR + _SQUARE_FLOOR * min(columns / rows, 1) ** _FLOOR_POWER
    return of_all + is_flag * (_FLAG_FLOOR + _RARE_FLOOR / rarer)


def fit_scaler(rows: np.ndarray, measurements: int) -> Scaler:
    """Standardises. A constant is measured in its own size, or in the other columns' range."""
    scaler = Scaler.fit(rows, measurements, "standard")
    low, high = np.fmin.reduce(rows[:, :measurements]), np.fmax.reduce(rows[:, :measurements])
    constants, varies = np.flatnonzero(low == high), low < high
    usual_range = np.median((high - low)[varies]) if varies.any() else 1.0
    scaler.fill[constants] = scaler.center[constants] = low[constants]
    scaler.gain[constants] = 1 / np.maximum(np.abs(low[constants]), usual_range)
    return scaler


def _principal_axes(x: np.ndarray, floors: np.ndarray, width: int, seed: int) -> np.ndarray:
    """(columns, width). Those that the rows are too few for are zero."""
    if width == x.shape[1]:
        return np.linalg.eigh(x.T @ x / len(x) + np.diag(floors))[1]
    axes = randomized_svd(x, min(width, len(x)), n_iter=2, random_state=seed)[2].T
    return np.pad(axes, ((0, 0), (0, width - axes.shape[1])))
