"""How far a row lies from prototypes of the training rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from lit_models.data.scaling import Scaler
from lit_models.model.arrays import Arrays
from lit_models.model.widths import expect, scaled_width

if TYPE_CHECKING:
    from lit_models.model.graph import Graph

# The distance to a set of points is (Σ d⁻ᵖ)^(-1/p). The nearest few decide it, as with k nearest
# neighbours, but it is smooth and needs no sorting. Each p is a power of 2.
_COARSE_POWER, _FINE_POWER = 8, 16
_RIVAL_WEIGHT = 0.75
_SOFTENING = 0.05  # of the mean radius; a row on a prototype still has this distance from it
_BLOCK_ROWS = 128  # keeps a block's distances in cache
_CHUNK_CELLS = 1 << 18  # of the rows' sums for each class, of which there may be thousands


@dataclass(frozen=True, eq=False)
class Prototypes:
    """A row's strangeness is the product of three things:

    - the root of its distance from the coarse prototypes, in which noise counts for less;
    - the root of its distance from the fine ones, whitened, and in each one's own radius;
    - its distance from the nearest class over that from the second nearest, to `_RIVAL_WEIGHT`.
      That is small inside a class, and near 1 between the classes or far from all.

    It is then multiplied by the discounts of the fine prototypes that are nearest in radii. They
    fade where the row is beyond the reach of them all.
    """

    scaler: Scaler  # standardises
    coarse_axes: np.ndarray  # (columns, axes): those along which the rows vary most
    coarse_gains: np.ndarray  # (axes,): they stretch those that stand out from the noise
    coarse: np.ndarray  # (coarse prototypes, columns), stretched
    fine_axes: np.ndarray  # (columns, axes): those along which rows vary most within a class
    fine_gains: np.ndarray  # (axes,): they whiten
    fine: np.ndarray  # (fine prototypes, columns), whitened
    radii: np.ndarray  # (fine prototypes,): each one's distance from its neighbours
    classes: np.ndarray  # (fine prototypes,): numbered from 0, in order. A quantity has one
    discounts: np.ndarray  # (fine prototypes,): below 1 in a class whose own rows look strange
    reaches: np.ndarray  # (fine prototypes,): how far such a class's own rows go; 0 in any other

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        """From encoded rows to (rows,)."""
        return np.concatenate([self._scores(matrix[rows]) for rows in self._chunks(len(matrix))])

    def class_distances(self, matrix: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Each row's distance from the fine prototypes of its class, as `reaches` measure it."""
        own = []
        for rows in self._chunks(len(matrix)):
            x = stretch(self._standardised(matrix[rows]), self.fine_axes, self.fine_gains)
            own.append(self._fine_sums(x)[np.arange(len(x)), 3 + classes[rows]])
        return np.concatenate(own) ** (-1 / _FINE_POWER)

    def _chunks(self, rows: int) -> list[slice]:
        step = max(_BLOCK_ROWS, _CHUNK_CELLS // (self.classes[-1] + 1))
        return [slice(start, start + step) for start in range(0, max(rows, 1), step)]

    def _standardised(self, matrix: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):  # the scaler clips what overflows
            return self.scaler.transform(matrix, np.float64)

    def _scores(self, matrix: np.ndarray) -> np.ndarray:
        x = self._standardised(matrix)
        coarse = self._coarse_sums(stretch(x, self.coarse_axes, self.coarse_gains))
        fine = self._fine_sums(stretch(x, self.fine_axes, self.fine_gains))
        in_radii, discounted, in_reach = fine[:, :3].T
        score = coarse[:, 0] ** (-0.5 / _COARSE_POWER) * in_radii ** (-0.5 / _FINE_POWER)
        if not self.classes.any():
            return score
        second, nearest = np.partition(fine[:, 3:], -2, axis=1)[:, -2:].T
        rivalry = (second / nearest) ** (_RIVAL_WEIGHT / _FINE_POWER)
        discount = (1 + discounted / in_radii * in_reach) / (1 + in_reach)
        return score * rivalry * discount

    def graph(self, g: Graph, encoded: str) -> str:
        """The same as ONNX nodes."""

        def power(sums: str, column: int, exponent: float) -> str:
            return g.op("Pow", g.op("Gather", sums, column, axis=1), np.float64(exponent))

        def stretched(x: str, axes: np.ndarray, gains: np.ndarray) -> str:
            along = g.op("MatMul", x, axes.astype(np.float64))
            return g.op("Add", x, g.op("MatMul", along, (axes * (gains - 1)).T))

        x = g.scaled(encoded, self.scaler)
        coarse = self._coarse_sums.graph(g, stretched(x, self.coarse_axes, self.coarse_gains))
        fine = self._fine_sums.graph(g, stretched(x, self.fine_axes, self.fine_gains))
        score = g.op(
            "Mul", power(coarse, 0, -0.5 / _COARSE_POWER), power(fine, 0, -0.5 / _FINE_POWER)
        )
        if not self.classes.any():
            return score
        two = g.largest(g.op("Slice", fine, [3], [self.classes.max() + 4], [1]), 2)
        exponent = _RIVAL_WEIGHT / _FINE_POWER
        rivalry = g.op("Div", power(two, 1, exponent), power(two, 0, exponent))
        in_radii, discounted, in_reach = (g.op("Gather", fine, n, axis=1) for n in range(3))
        within = g.op("Mul", g.op("Div", discounted, in_radii), in_reach)
        one = np.float64(1)
        discount = g.op("Div", g.op("Add", one, within), g.op("Add", one, in_reach))
        return g.op("Mul", g.op("Mul", score, rivalry), discount)

    def store(self, arrays: Arrays, prefix: str) -> None:
        arrays.put_scaler(f"{prefix}.scaler", self.scaler)
        arrays.put(prefix, **{field.name: getattr(self, field.name) for field in fields(self)[1:]})

    @classmethod
    def restore(
        cls, arrays: Arrays, prefix: str, columns: int, measurements: int, coarse: int
    ) -> Prototypes:
        own = cls(arrays.take_scaler(f"{prefix}.scaler"), **arrays.take(prefix))
        width = scaled_width(own.scaler, columns, measurements)
        shapes = {
            "coarse": (coarse, width),
            "coarse_axes": (width, own.coarse_gains.size),
            "coarse_gains": (own.coarse_gains.size,),
            "fine_axes": (width, own.fine_gains.size),
            "fine_gains": (own.fine_gains.size,),
            "fine": (own.radii.size, width),
            "radii": (own.radii.size,),
            "classes": (own.radii.size,),
            "discounts": (own.radii.size,),
            "reaches": (own.radii.size,),
        }
        for name, shape in shapes.items():
            array = getattr(own, name)
            expect(f"the prototypes' {name}", array, shape)
            if not (array.size and np.isfinite(array).all()):
                raise ValueError(f"the prototypes' {name} are missing, or not finite")
        if not ((own.radii > 0) & (own.discounts > 0)).all():
            raise ValueError("a prototype's radius or discount is not above 0")
        steps = np.diff(own.classes)
        if own.classes.dtype.kind != "i" or own.classes[0] or not np.isin(steps, (0, 1)).all():
            raise ValueError("the prototypes' classes are not numbered from 0, in order")
        return own

    @cached_property
    def _coarse_sums(self) -> _PowerSums:
        weights = np.ones((len(self.coarse), 1))
        return _PowerSums(self.coarse, weights, _SOFTENING * self.radii.mean(), _COARSE_POWER)

    @cached_property
    def _fine_sums(self) -> _PowerSums:
        """The sum in radii, the same with the discounts, the sum in reaches, and then the plain
        sum of each class."""
        in_radii = self.radii**_FINE_POWER
        weights = np.column_stack([in_radii, in_radii * self.discounts, self.reaches**_FINE_POWER])
        starts = np.unique(self.classes, return_index=True)[1].tolist()
        return _PowerSums(self.fine, weights, _SOFTENING * self.radii.mean(), _FINE_POWER, starts)


def stretch(x: np.ndarray, axes: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Multiply each axis by its gain. A wide table has further directions, which stay."""
    return x + (x @ axes * (gains - 1)) @ axes.T


class _PowerSums:
    """Σ weight · distance^-power over the points, for each column of `weights`. Then the plain sum
    over each run of points, if the runs' `starts` are given.

    In double precision, which makes a row's answer independent of the rows beside it.
    """

    def __init__(
        self,
        points: np.ndarray,
        weights: np.ndarray,
        softening: float,
        power: int,
        starts: Sequence[int] = (),
    ):
        points = points.astype(np.float64)
        constant = np.square(points).sum(axis=1) + softening**2
        # (x, |x|², 1) times this is |x - point|² + softening².
        self._planes = np.vstack([-2 * points.T, np.ones(len(points)), constant])
        self._weights, self._starts = weights, np.array(starts, int)
        self._squarings = power.bit_length() - 2  # from 1 / d²

    def __call__(self, x: np.ndarray) -> np.ndarray:
        lifted = np.column_stack([x, np.einsum("ij,ij->i", x, x), np.ones(len(x))])
        weighted = self._weights.shape[1]
        sums = np.empty((len(x), weighted + len(self._starts)))
        for start in range(0, len(x), _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            terms = lifted[rows] @ self._planes
            np.divide(1, terms, out=terms)
            for _ in range(self._squarings):
                np.square(terms, out=terms)
            sums[rows, :weighted] = terms @ self._weights
            sums[rows, weighted:] = np.add.reduceat(terms, self._starts, axis=1)
        return sums

    def graph(self, g: Graph, x: str) -> str:
        lifted = g.op("Concat", x, g.op("ReduceSumSquare", x, [1]), axis=1)
        squares = g.op("Add", g.op("MatMul", lifted, self._planes[:-1]), self._planes[-1])
        terms = g.op("Div", np.float64(1), squares)
        for _ in range(self._squarings):
            terms = g.op("Mul", terms, terms)
        runs = np.searchsorted(self._starts, np.arange(len(self._weights)), "right") - 1
        members = runs[:, None] == np.arange(len(self._starts))
        return g.op("MatMul", terms, np.hstack([self._weights, members]))
