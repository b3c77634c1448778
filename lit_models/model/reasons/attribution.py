"""How much each column adds to the networks' answer, against reference rows.

This is DeepLIFT's rescale rule (Shrikumar et al. 2017): a backward pass in which each unit's slope
is the chord between the row and the reference. So a saturated unit still counts, the columns' parts
add up to the whole difference, and the cost does not grow with the number of columns to try.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lit_models.data.scaling import Scaler
from lit_models.model.network import ACTIVATIONS, Dense, Network, slices

_SHORTEST_CHORD = 10  # in rounding errors; a unit that moves less passes nothing on


def contributions(
    networks: Sequence[Network], matrix: np.ndarray, references: np.ndarray, contrast: np.ndarray
) -> np.ndarray:
    """(references, rows, width): each encoded column's part in the change of an answer.

    The answer is the networks' mean last layer times `contrast`, which is (rows, outputs).
    """
    # A ranking needs no more digits than the weights have, and single precision is twice as fast.
    dtype = np.result_type(*(layer.weight for network in networks for layer in network.layers))
    total = np.zeros((len(references), *matrix.shape), dtype)
    shares = sum(network.share for network in networks)
    for scaler in {id(network.scaler): network.scaler for network in networks}.values():
        # Up to the rotation that whitens them, each input comes from one column.
        unmixed = replace(scaler, mean=None, components=None)
        scaled = unmixed.transform(np.vstack([references, matrix]), dtype.type)
        usual, inputs = np.split(scaled, [len(references)])
        mixed_usual, mixed = np.split(_mixed(scaler, scaled), [len(references)])
        slopes = np.zeros((len(references), *mixed.shape), dtype)
        for network in networks:
            if network.scaler is scaler:
                own_contrast = (contrast * (network.share / shares)).astype(dtype)
                _add_slopes(slopes, network, mixed, mixed_usual, own_contrast)
        if scaler.components is not None:
            slopes = slopes @ scaler.components.T.astype(dtype)
        slopes *= inputs - usual[:, None]
        total += summed(slopes, _sources(scaler), matrix.shape[1])
    return total


def summed(parts: np.ndarray, owners: np.ndarray, count: int) -> np.ndarray:
    """Along the last axis, the sum of the `parts` of each of `count` owners."""
    if np.array_equal(owners, np.arange(count)):
        return parts
    total = np.zeros((*parts.shape[:-1], count), parts.dtype)
    order = np.argsort(owners, kind="stable")
    present, starts = np.unique(owners[order], return_index=True)
    total[..., present] = np.add.reduceat(parts[..., order], starts, axis=-1)
    return total


def _mixed(scaler: Scaler, inputs: np.ndarray) -> np.ndarray:
    if scaler.components is None:
        return inputs
    return ((inputs - scaler.mean) @ scaler.components).astype(inputs.dtype)


def _sources(scaler: Scaler) -> np.ndarray:
    """The encoded column behind each of a scaler's outputs, before any rotation."""
    sources = [np.arange(len(scaler.fill))]
    if scaler.knots is not None and scaler.edges is not None:
        sources.append(np.tile(np.arange(len(scaler.knots)), len(scaler.edges) - 1))
    if scaler.stepped is not None:
        sources.append(scaler.stepped)
    return np.concatenate(sources)


class _Units(NamedTuple):
    """A layer's values before and after its activation."""

    before: np.ndarray
    after: np.ndarray

    def chords(self, usual: "_Units", reference: int) -> np.ndarray:
        run = self.before - usual.before[reference]
        run[np.abs(run) < _SHORTEST_CHORD * np.finfo(run.dtype).eps] = np.inf
        return np.divide(self.after - usual.after[reference], run, out=run)


def _forward(layers: Sequence[Dense], x: np.ndarray) -> list[_Units]:
    passed = []
    for layer in layers:
        before = x @ layer.weight + layer.bias
        x = ACTIVATIONS[layer.activation](before)
        passed.append(_Units(before, x))
    return passed


def _add_slopes(
    total: np.ndarray, network: Network, x: np.ndarray, usual: np.ndarray, contrast: np.ndarray
) -> None:
    """To (references, rows, inputs), from x (rows, inputs) and usual (references, inputs)."""
    layers = network.layers
    of_usual = _forward(layers, usual)
    transposed = [np.ascontiguousarray(layer.weight.T) for layer in layers]
    # A few rows and one reference at a time, so that the chords stay in the cache.
    for rows in slices(network, len(x)):
        steps = list(zip(layers, transposed, _forward(layers, x[rows]), of_usual, strict=True))
        for reference in range(len(usual)):
            slopes = contrast[rows]
            for layer, weight, units, usual_units in reversed(steps):
                if layer.activation != "linear":
                    slopes = slopes * units.chords(usual_units, reference)
                slopes = slopes @ weight
            total[reference, rows] += slopes
