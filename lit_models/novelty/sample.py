"""The rows on which a novelty is fitted: some by chance, and some for what is rare in them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from lit_models.data.schema import Schema
from lit_models.model.encoding import owners
from lit_models.novelty.limits import category_flags

# A larger table is sampled: 10,000 rows, or more if fewer than 50 of them would be false alarms.
_USUAL_ROWS, _MOST_ROWS, _ALARM_ROWS = 10_000, 200_000, 50
_MOST_CELLS, _ENOUGH_ROWS = 2_000_000, 1_000
_CLASS_ROWS, _TRAIT_ROWS = 100, 30  # what a sample keeps of each, however rare
_TRAITS_SHARE = 0.2  # of a sample, that all the rare traits together may add to it
_RARE = 0.01  # of the rows
_BLOCK_CELLS = 1 << 20


class Sample(NamedTuple):
    rows: np.ndarray
    by_chance: np.ndarray  # whether each was drawn by chance, and not for being rare
    traits: np.ndarray  # the number of each one's rarest trait, or 0 if it has no rare one

    @classmethod
    def draw(
        cls,
        matrix: np.ndarray,
        classes: np.ndarray,
        schema: Schema,
        passing: np.ndarray,
        false_alarms: float,
        seed: int,
    ) -> Sample:
        """It has every class, category and kind of gap, and no constant that the table lacks."""
        wanted = max(_USUAL_ROWS, _ALARM_ROWS / false_alarms)
        size = min(wanted, _MOST_ROWS, max(_MOST_CELLS / matrix.shape[1], _ENOUGH_ROWS))
        draws = np.random.default_rng(seed).random(len(classes))
        by_chance = draws < size / len(classes)
        traits = _rare_traits(matrix, matrix[by_chance], schema, passing)
        kept = by_chance | _some_of_each(classes, draws, _CLASS_ROWS, size)
        if traits.any():
            rare = traits > 0
            kept[rare] |= _some_of_each(
                traits[rare], draws[rare], _TRAIT_ROWS, _TRAITS_SHARE * size
            )
        return cls(np.flatnonzero(kept), by_chance[kept], traits[kept])

    def without(self, marked: np.ndarray) -> Sample:
        return Sample(*(values[~marked] for values in self))


def lively_columns(matrix: np.ndarray) -> int:
    """The number of columns that leave their usual value more than rarely, and at least 1."""
    varies = _departs(matrix, _usual(matrix)).mean(axis=0) >= _RARE
    return max(int(varies.sum()), 1)


def _usual(matrix: np.ndarray) -> np.ndarray:
    """The value of each column that most rows have, if there is one."""
    return np.sort(matrix, axis=0)[len(matrix) // 2]


def _departs(matrix: np.ndarray, usual: np.ndarray) -> np.ndarray:
    # A gap has a flag of its own, and a reading stands out where gaps are usual.
    return (matrix != usual) & ~np.isnan(matrix)


def _some_of_each(kinds: np.ndarray, draws: np.ndarray, each: int, total: float) -> np.ndarray:
    """Marks about `each` rows of every kind, or fewer to keep within `total`, but at least one."""
    _, firsts, kinds, counts = np.unique(
        kinds, return_index=True, return_inverse=True, return_counts=True
    )
    kept = draws < min(each, total / len(counts)) / counts[kinds]
    kept[firsts] = True
    return kept


def _rare_traits(
    matrix: np.ndarray, sample: np.ndarray, schema: Schema, passing: np.ndarray
) -> np.ndarray:
    """Each row's rarest trait, numbered from 1. A trait is a category, a gap, a text column
    without a category, or another value in a column that nearly always has the same. The `passing`
    columns have none."""
    flags = category_flags(schema).astype(float)
    usual = _usual(sample)

    def traits_of(rows: np.ndarray) -> np.ndarray:
        no_category = rows[:, len(usual) - len(flags) :] @ flags == 0
        return np.hstack([_departs(rows, usual), no_category])

    is_passing = np.concatenate([passing[owners(schema)], passing[len(schema.measurements) :]])
    rare = np.flatnonzero((traits_of(sample).mean(axis=0) < _RARE) & ~is_passing)
    blocks = np.array_split(matrix, 1 + matrix.size // _BLOCK_CELLS)
    counts = sum((traits_of(block)[:, rare].sum(axis=0) for block in blocks), np.zeros(len(rare)))
    order = np.argsort(counts, kind="stable")
    rarest = rare[order[counts[order] > 0]]
    if not len(rarest):
        return np.zeros(len(matrix), int)
    found = (traits_of(block)[:, rarest] for block in blocks)
    return np.concatenate([np.where(has.any(axis=1), 1 + has.argmax(axis=1), 0) for has in found])
