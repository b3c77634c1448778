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
from lit_models.model.network import ACTIVATIONS, Dense, Network

_SHORTEST_CHORD = 1e-9  # a unit that moves less passes nothing on


def contributions(
    networks: Sequence[Network], matrix: np.ndarray, references: np.ndarray, contrast: np.ndarray
) -> np.ndarray:
    """(references, rows, width): each encoded column's part in the change of an answer.

    The answer is the networks' mean last layer times `contrast`, which is (rows, outputs).
    """
    total = np.zeros((len(references), *matrix.shape))
    shares = sum(network.share for network in networks)
    for scaler in {id(network.scaler): network.scaler for network in networks}.values():
        # Up to the rotation that whitens them, each input comes from one column.
        unmixed = replace(scaler, mean=None, components=None)
        inputs, usual = (unmixed.transform(rows, np.float64) for rows in (matrix, references))
        mixed, mixed_usual = _mixed(scaler, inputs), _mixed(scaler, usual)
        slopes = sum(
            _slopes(network.layers, mixed, mixed_usual, contrast * (network.share / shares))
            for network in networks
            if network.scaler is scaler
        )
        if scaler.components is not None:
            slopes = slopes @ scaler.components.T
        parts = slopes * (inputs - usual[:, None])
        total += summed(parts, _sources(scaler), matrix.shape[1])
    return total


def summed(parts: np.ndarray, owners: np.ndarray, count: int) -> np.ndarray:
    """Along the last axis, the sum of the `parts` of each of `count` owners."""
    total = np.zeros((*parts.shape[:-1], count))
    order = np.argsort(owners, kind="stable")
    present, starts = np.unique(owners[order], return_index=True)
    total[..., present] = np.add.reduceat(parts[..., order], starts, axis=-1)
    return total


def _mixed(scaler: Scaler, inputs: np.ndarray) -> np.ndarray:
    return inputs if scaler.components is None else (inputs - scaler.mean) @ scaler.components


def _sources(scaler: Scaler) -> np.ndarray:
    """The encoded column behind each of a scaler's outputs, before any rotation."""
    sources = [np.arange(len(scaler.fill))]
    if scaler.knots is not None and scaler.edges is not None:
        sources.append(np.tile(np.arange(len(scaler.knots)), len(scaler.edges) - 1))
    if scaler.stepped is not None:
        sources.append(scaler.stepped)
    return np.concatenate(sources)


class _Units(NamedTuple):
    """A layer's values before and after its activation, for the rows and for the references."""

    before: np.ndarray
    after: np.ndarray
    usual_before: np.ndarray
    usual_after: np.ndarray

    def chords(self, reference: int) -> np.ndarray:
        run = self.before - self.usual_before[reference]
        run[np.abs(run) < _SHORTEST_CHORD] = np.inf
        return np.divide(self.after - self.usual_after[reference], run, out=run)


def _slopes(
    layers: Sequence[Dense], x: np.ndarray, usual: np.ndarray, contrast: np.ndarray
) -> np.ndarray:
    """(references, rows, inputs), from x (rows, inputs) and usual (references, inputs)."""
    passed = []
    for layer in layers:
        z, usual_z = x @ layer.weight + layer.bias, usual @ layer.weight + layer.bias
        x, usual = ACTIVATIONS[layer.activation](z), ACTIVATIONS[layer.activation](usual_z)
        units = None if layer.activation == "linear" else _Units(z, x, usual_z, usual)
        passed.append((units, layer.weight.T.astype(np.float64, copy=False)))

    def backward(reference: int) -> np.ndarray:
        slopes = contrast
        for units, transposed in reversed(passed):
            slopes = (slopes if units is None else slopes * units.chords(reference)) @ transposed
        return slopes

    # One at a time, so that the chords stay in the cache.
    return np.array([backward(reference) for reference in range(len(usual))])
