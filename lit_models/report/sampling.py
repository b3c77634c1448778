"""Seeded subsamples that keep every class."""

import numpy as np


def sample_rows(codes: np.ndarray, limit: int, seed: int, floor: int = 10) -> np.ndarray:
    """About `limit` rows, in order, with classes in proportion but for `floor` rows of rare ones.

    `codes` numbers each row's class from 0. The floors add at most half of `limit`, unless there
    are more classes than that.
    """
    if len(codes) <= limit:
        return np.arange(len(codes))
    sizes = np.bincount(codes)
    floor = max(1, min(floor, limit // (2 * int(np.count_nonzero(sizes)))))
    quotas = np.maximum(np.rint(sizes * limit / len(codes)), floor)
    shuffled = np.random.default_rng(seed).permutation(len(codes))
    by_class = shuffled[np.argsort(codes[shuffled], kind="stable")]
    rank = np.arange(len(codes)) - np.repeat(sizes.cumsum() - sizes, sizes)
    return np.sort(by_class[rank < np.repeat(quotas, sizes)])
