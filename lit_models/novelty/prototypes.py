"""Fitting the prototypes: a few means of neighbouring rows, in place of all the rows."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

from lit_models.data.scaling import Scaler
from lit_models.model.novelty.prototypes import Prototypes, stretch

_Stretch = tuple[np.ndarray, np.ndarray]  # axes, and the gain of each

# These bound the size of a model, and its time to score a row.
_MOST_FINE, _MOST_CELLS, _ENOUGH_FINE = 512, 1_000_000, 200
_FINE_PER_COARSE = 4
_PER_RARE = 4  # rare traits get one more prototype for so many
_MOST_RARE = 64  # the sets of rows that share those
_MOST_AXES = 64
# These bound the time of a fit.
_ROWS_FOR_AXES, _ROWS_PER_PROTOTYPE, _MEANS_ROUNDS = 2_000, 6, 2

_NOISE_EDGE = 2.0  # an axis with up to so many times the median variance holds only noise
_SIGNAL_WEIGHT = 10.0  # of pure signal in a squared distance, beyond the 1 that noise has
_SHRINKAGE = 0.02  # the share of the mean variance that every direction has at least
_NEIGHBOURS = 8  # whose mean distance is a prototype's radius
_RADIUS_CAP = 2.0  # of its class's median; a stray row must not vouch for all the space around it
_RADIUS_FLOOR = 0.1  # of the mean radius; a tight clump is no reason to suspect all around it
_LEAST_RADIUS = 1e-3  # in standard deviations; far above what rounding does to a distance


def fit_prototypes(
    matrix: np.ndarray,
    classes: np.ndarray,
    traits: np.ndarray,
    measurements: int,
    lively: int,
    seed: int,
) -> Prototypes:
    """`traits` number what is rare in each row, as in a `Sample`, and `lively` is the number of
    columns that often vary."""
    scaler = Scaler.fit(matrix, measurements, "standard")
    order = np.random.default_rng(seed).permutation(len(matrix))
    x, classes = scaler.transform(matrix)[order], classes[order]
    labels = np.unique(classes)
    members = [np.flatnonzero(classes == label) for label in labels]
    denoising = _denoising(x[:_ROWS_FOR_AXES].astype(np.float64), lively, seed)
    whitening = _whitening(x, members, seed)

    most = int(np.clip(_MOST_CELLS // x.shape[1], _ENOUGH_FINE, _MOST_FINE))
    # In a smaller table every other row starts a prototype, so no trait is overlooked.
    rare = _rare_members(classes, traits[order]) if len(x) > 2 * most else []

    def class_means(space: _Stretch, total: int) -> list[np.ndarray]:
        axes, gains = space
        stretched = stretch(x, axes, gains.astype(np.float32))
        means = _means(stretched, members, total)
        for rows, more in zip(rare, _means(stretched, rare, total // _PER_RARE), strict=True):
            owner = np.searchsorted(labels, classes[rows[0]])
            means[owner] = np.vstack([means[owner], more])
        return means

    coarse = class_means(denoising, most // _FINE_PER_COARSE)
    fine = class_means(whitening, most)
    owners = np.repeat(np.arange(len(fine)), [len(means) for means in fine])
    points = np.vstack(fine)
    radii = _radii(points, owners)
    no_discounts = np.ones(len(points)), np.zeros(len(points))
    return Prototypes(
        scaler, *denoising, np.vstack(coarse), *whitening, points, radii, owners, *no_discounts
    )


def _denoising(x: np.ndarray, lively: int, seed: int) -> _Stretch:
    """The principal axes, each weighted by the share of its variance that is not noise.

    Only `lively` axes tell the noise. Where half of the columns hardly vary, as with rare
    categories, a few rows would tip the median, and the folds would not stand for the final fit.
    """
    axes, variances, rest = _principal_axes(x, seed)
    spectrum = np.pad(variances, (0, len(axes) - len(variances)), constant_values=rest)
    noise = _NOISE_EDGE * np.median(np.sort(spectrum)[-lively:]) + _LEAST_RADIUS**2
    signal = 1 - noise / np.maximum(variances, noise)
    return axes, np.sqrt(1 + _SIGNAL_WEIGHT * signal)


def _whitening(x: np.ndarray, members: list[np.ndarray], seed: int) -> _Stretch:
    """The principal axes of the rows about their classes' means, and the gain of each."""
    residuals = x.astype(np.float64)
    for rows in members:
        residuals[rows] -= residuals[rows].mean(axis=0)
    residuals = residuals[:_ROWS_FOR_AXES]
    # Only directions count (the spatial sign covariance), so that wild rows do not set the axes.
    lengths = np.linalg.norm(residuals, axis=1, keepdims=True)
    axes, variances, rest = _principal_axes(residuals / lengths.clip(_LEAST_RADIUS), seed)
    floor = _SHRINKAGE / len(axes)  # the variances sum to 1
    return axes, np.sqrt((rest + floor) / (variances + floor))


def _principal_axes(x: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray, float]:
    """The axes as columns, their variances, and the mean variance of the directions that they do
    not cover. Where they cover all, that is the least variance."""
    rows, columns = x.shape
    if columns <= _MOST_AXES:
        variances, axes = np.linalg.eigh(x.T @ x / rows)
        return axes.astype(np.float32), variances, variances.min()
    _, lengths, turned = randomized_svd(x, min(_MOST_AXES, rows), n_iter=1, random_state=seed)
    variances = lengths**2 / rows
    left_over = max(np.vdot(x, x) / rows - variances.sum(), 0)
    return turned.T.astype(np.float32), variances, left_over / (columns - len(variances))


def _rare_members(classes: np.ndarray, traits: np.ndarray) -> list[np.ndarray]:
    """The rows of each rare trait in each class, which k-means on the class would pass over. Of
    too many such sets, the largest."""
    rows = np.flatnonzero(traits)
    pairs = classes[rows] * (traits.max() + 1) + traits[rows]
    distinct, counts = np.unique(pairs, return_counts=True)
    largest = distinct[np.argsort(-counts, kind="stable")[:_MOST_RARE]]
    return [rows[pairs == pair] for pair in largest]


def _means(x: np.ndarray, members: list[np.ndarray], total: int) -> list[np.ndarray]:
    """About `total` prototypes. Small sets get more than their share, and each at least one."""
    roots = np.sqrt([len(rows) for rows in members])
    prototypes = []
    for rows, share in zip(members, roots / roots.sum(), strict=True):
        count = max(1, min(int(total * share), (len(rows) + 1) // 2))
        prototypes.append(_k_means(x[rows[: max(_ROWS_PER_PROTOTYPE * count, 50)]], count))
    return prototypes


def _k_means(shuffled: np.ndarray, count: int) -> np.ndarray:
    """A few of Lloyd's rounds. scikit-learn's KMeans takes longer to set up than these to run,
    and its threads sum in an order that varies."""
    means = shuffled[:count]
    for _ in range(_MEANS_ROUNDS):
        nearest = (np.square(means).sum(axis=1) / 2 - shuffled @ means.T).argmin(axis=1)
        order = np.argsort(nearest, kind="stable")
        _, starts, sizes = np.unique(nearest[order], return_index=True, return_counts=True)
        means = np.add.reduceat(shuffled[order], starts) / sizes[:, None].astype(np.float32)
    return means


def _radii(points: np.ndarray, owners: np.ndarray) -> np.ndarray:
    points = points.astype(np.float64)
    lengths = np.square(points).sum(axis=1)
    squares = lengths[:, None] + lengths - 2 * points @ points.T
    neighbours = min(_NEIGHBOURS, len(points) - 1)
    # The nearest is the prototype itself.
    nearest = np.partition(squares, neighbours, axis=1)[:, : neighbours + 1]
    radii = np.sqrt(nearest.clip(0)).sum(axis=1) / max(neighbours, 1)
    medians = np.array([np.median(radii[owners == owner]) for owner in range(owners.max() + 1)])
    radii = np.minimum(radii, _RADIUS_CAP * medians[owners])
    return radii + max(_RADIUS_FLOOR * radii.mean(), _LEAST_RADIUS)
