"""Three distances of a single row from the healthy rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from lit_models.data.scaling import Scaler
from lit_models.model.arrays import Arrays
from lit_models.model.network import Dense, forward
from lit_models.model.widths import expect, output_width, scaled_width

if TYPE_CHECKING:
    from lit_models.model.graph import Graph

PARTS = ("autoencoder", "whitened neighbours", "standardised neighbours")
_BLOCK_CELLS, _SEARCH_ROWS = 1 << 16, 64  # these keep a block, and its distances, in cache
NEIGHBOURS = 2  # more rank no better, and take longer
# A reference whose squared distance is so many times below the others' is the row itself. The
# change is gradual, so that rounding a row does not change its score.
_SAME_ROW = 1000.0


@dataclass(frozen=True, eq=False)
class Distances:
    """All are measured along the healthy rows' principal axes. A wide table has directions that
    no axis covers; what a row has in those adds to each distance."""

    scaler: Scaler  # standardises
    axes: np.ndarray  # (columns, axes)
    gains: np.ndarray  # (axes + 1,): what whitens each axis, and last the other directions
    references: np.ndarray  # (rows, axes): a sample of the healthy rows
    autoencoder: list[Dense]  # from whitened coordinates to their reconstruction

    def __call__(self, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Encoded rows' whitened coordinates, and (rows, 3): the square of each of `PARTS`."""
        whitened = np.empty((len(matrix), self.axes.shape[1]))
        squares = np.empty((len(matrix), len(PARTS)))
        step = max(_SEARCH_ROWS, _BLOCK_CELLS // max(len(self.axes), _SEARCH_ROWS))
        for start in range(0, len(matrix), step):
            rows = slice(start, start + step)
            with np.errstate(over="ignore"):  # the scaler clips what overflows
                x = self.scaler.transform(matrix[rows], np.float64)
            whitened[rows], squares[rows] = self._measure(x)
        return whitened, squares

    def whiten(self, matrix: np.ndarray) -> np.ndarray:
        """The whitened coordinates alone."""
        return self.scaler.transform(matrix, np.float64) @ self.axes * self.gains[:-1]

    def _measure(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        along = x @ self.axes
        across = _squared_lengths(x - along @ self.axes.T)
        whitened = along * self.gains[:-1]
        squares = [
            _squared_lengths(whitened - forward(self.autoencoder, whitened)),
            _to_neighbours(whitened, self._searched[0]),
            _to_neighbours(along, self._searched[1]),
        ]
        return whitened, np.column_stack(squares) + across[:, None] * self._across_weights

    def graph(self, g: Graph, encoded: str) -> tuple[str, str]:
        """The same as ONNX nodes."""
        x = g.scaled(encoded, self.scaler)
        along = g.op("MatMul", x, self.axes)
        across = g.op("ReduceSumSquare", g.op("Sub", x, g.op("MatMul", along, self.axes.T)), [1])
        whitened = g.op("Mul", along, self.gains[:-1])
        rebuilt = g.cast(g.forward(whitened, self.autoencoder), np.float64)
        squares = [
            g.op("ReduceSumSquare", g.op("Sub", whitened, rebuilt), [1]),
            _neighbour_nodes(g, whitened, self._searched[0]),
            _neighbour_nodes(g, along, self._searched[1]),
        ]
        across = g.op("Mul", across, self._across_weights)
        return whitened, g.op("Add", g.op("Concat", *squares, axis=1), across)

    @property
    def _across_weights(self) -> np.ndarray:
        return np.array([self.gains[-1], self.gains[-1], 1.0]) ** 2

    @cached_property
    def _searched(self) -> tuple[_References, _References]:
        """Whitened, and not."""
        points = self.references.astype(np.float64)
        return _References(points * self.gains[:-1]), _References(points)

    def store(self, arrays: Arrays, prefix: str) -> list[str]:
        """Returns the autoencoder's activations, for the description."""
        arrays.put_scaler(f"{prefix}.scaler", self.scaler)
        arrays.put(f"{prefix}.space", axes=self.axes, gains=self.gains, references=self.references)
        return arrays.put_layers(f"{prefix}.autoencoder", self.autoencoder)

    @classmethod
    def restore(
        cls, arrays: Arrays, prefix: str, activations: list[str], columns: int, measurements: int
    ) -> Distances:
        distances = cls(
            scaler=arrays.take_scaler(f"{prefix}.scaler"),
            autoencoder=arrays.take_layers(f"{prefix}.autoencoder", activations),
            **arrays.take(f"{prefix}.space"),
        )
        inputs = scaled_width(distances.scaler, columns, measurements)
        axes = distances.gains.size - 1
        expect("the detector's gains", distances.gains, (axes + 1,))
        expect("the detector's axes", distances.axes, (inputs, axes))
        references = distances.references
        expect("the detector's references", references, (*references.shape[:1], axes))
        if references.ndim != 2 or len(references) <= NEIGHBOURS:
            raise ValueError("the detector has too few reference rows")
        if output_width(distances.autoencoder, axes, "the autoencoder") != axes:
            raise ValueError("the autoencoder does not give back as many numbers as it takes")
        return distances


class _References:
    def __init__(self, points: np.ndarray) -> None:
        self.points = points
        # A row x with a 1 appended, times these, is |x - point|² - |x|².
        self.planes = np.vstack([-2 * points.T, _squared_lengths(points)]).astype(np.float32, "C")


def _squared_lengths(x: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", x, x)


def _to_neighbours(x: np.ndarray, references: _References) -> np.ndarray:
    """The mean squared distance to the nearest references.

    A training row is its own nearest. The next one then takes its place, so that training rows
    score as new ones do.
    """
    with_one = np.ones((len(x), x.shape[1] + 1), np.float32)
    with_one[:, :-1] = x
    nearest = np.empty((NEIGHBOURS + 1, len(x)), np.intp)
    for start in range(0, len(x), _SEARCH_ROWS):
        remaining = with_one[start : start + _SEARCH_ROWS] @ references.planes
        rows = np.arange(len(remaining))
        for found in nearest[:, start : start + _SEARCH_ROWS]:  # faster than a partition
            remaining.argmin(axis=1, out=found)
            remaining[rows, found] = np.inf
    # Single precision finds them in half the time, but is too coarse to measure them.
    squares = np.sort([_squared_lengths(x - references.points[found]) for found in nearest], axis=0)
    first = np.maximum(squares[0], squares[-1] - _SAME_ROW * squares[0])
    return (first + squares[1:-1].sum(axis=0)) / NEIGHBOURS


def _neighbour_nodes(g: Graph, x: str, references: _References) -> str:
    """`_to_neighbours`, as (rows, 1)."""
    points = references.points
    negated = g.op("Sub", g.op("MatMul", x, 2 * points.T), _squared_lengths(points))
    squares = g.op("Sub", g.op("ReduceSumSquare", x, [1]), g.largest(negated, NEIGHBOURS + 1))
    squares = g.op("Max", squares, np.float64(0))
    first, spare = (g.op("Gather", squares, [place], axis=1) for place in (0, NEIGHBOURS))
    first = g.op("Max", first, g.op("Sub", spare, g.op("Mul", first, np.float64(_SAME_ROW))))
    others = g.op("ReduceSum", g.op("Slice", squares, [1], [NEIGHBOURS], [1]), [1])
    return g.op("Div", g.op("Add", first, others), np.float64(NEIGHBOURS))
