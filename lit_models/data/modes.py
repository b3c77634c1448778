"""The operating modes of a log that no column names: levels far apart, with jumps between them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lit_models.data.columns import Column
from lit_models.data.groups import FEW_KINDS

_MOST_COLUMNS, _MOST_JUMPS = 30, 200  # that are looked at
_SHORTEST = 20  # rows of a mode; fewer are a spike
_SUDDEN = 8  # times a column's median step: five standard deviations of normal steps
_APART = 4  # standard deviations within the modes; a series seldom wanders so far in one step


def find_modes(columns: Sequence[Column]) -> np.ndarray | None:
    """Each row's mode as a number, if the rows come in a few blocks of them."""
    readings = [c for c in columns if c.is_numeric and len(c.sample.counts) > _SHORTEST]
    if not readings:
        return None
    frame = pd.DataFrame({c.name: c.numbers for c in readings[:_MOST_COLUMNS]}).ffill().bfill()
    starts = _lasting_jumps(frame)
    if not len(starts):
        return None
    values, blocks = frame.to_numpy(), frame.groupby(_numbered(starts, len(frame)))
    spread = (frame - blocks.transform("mean")).std().to_numpy()
    heights = np.abs(np.diff(blocks.mean().to_numpy(), axis=0))
    jumps = np.abs(values[starts] - values[starts - 1])
    starts = starts[(np.minimum(heights, jumps) > _APART * spread).any(axis=1)]
    return _numbered(starts, len(frame)) if 0 < len(starts) < FEW_KINDS else None


def _lasting_jumps(frame: pd.DataFrame) -> np.ndarray:
    """The rows at which a reading jumps, and stays."""
    steps = frame.diff().abs()
    usual = steps.median()
    sizes = (steps / usual.where(usual > 0)).fillna(0).to_numpy()
    largest, values = sizes.max(axis=1), frame.to_numpy()
    sudden = np.flatnonzero(largest > _SUDDEN)
    edges = [0, len(frame)]
    for row in sudden[np.argsort(-largest[sudden], kind="stable")][:_MOST_JUMPS]:
        if np.abs(row - np.array(edges)).min() < _SHORTEST:
            continue
        reading = values[row - _SHORTEST : row + _SHORTEST, sizes[row].argmax()]
        before, after = np.split(reading, 2)
        if abs(np.median(after) - np.median(before)) > abs(after[0] - before[-1]) / 2:
            edges.append(row)
    return np.sort(np.array(edges[2:], int))


def _numbered(starts: np.ndarray, rows: int) -> np.ndarray:
    return np.searchsorted(starts, np.arange(rows), side="right")
