"""Whether far more rows are unknown than should be, and which columns have moved in them."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from lit_models.data.cells import text_of
from lit_models.data.names import counted, listing
from lit_models.data.schema import Schema
from lit_models.model.blocks import Block
from lit_models.model.encoding import column_names, encoded_width, readable, values_of
from lit_models.model.novelty import Novelty
from lit_models.model.reasons.repair import Repairs
from lit_models.model.usual import TAIL, Usual

# The threshold is an estimate, and rows in time order stray together. So the test is against a
# multiple of the share that was asked for, and a handful of rows never counts.
_SLACK, _FEWEST_UNKNOWN, _CHANCE = 5, 10, 1e-3
_SAMPLE_CELLS, _FEWEST_SAMPLED, _MOST_SAMPLED = 1 << 16, 16, 128
_REPAIRS = 3  # that are sought in each sampled row
_TELLING = 0.25  # of a row's novelty above 1: a repair that removes less names no cause
_OFTEN = 0.3  # of the unknown rows, in which a column must be a cause or out of range
_NAMED, _DIGITS = 8, 4


def allowed_share(known: Novelty, usual: Usual) -> float:
    """Of unknown rows. No threshold can be finer than one of the rows that it was taken from."""
    return max(known.false_alarms, 1 / (usual.rows + 1))


def too_many(unknown: int, rows: int, allowed: float) -> bool:
    return unknown >= _FEWEST_UNKNOWN and beyond_chance(unknown, rows, allowed)


def beyond_chance(unknown: int, rows: int, allowed: float, slack: int = _SLACK) -> bool:
    """Whether so many unknown rows are beyond chance, even at a multiple of the `allowed` share."""
    share, bound = unknown / max(rows, 1), 1 - (1 - allowed) ** slack
    if share <= bound:
        return False
    # Chernoff's bound on the binomial tail is exp(-rows * divergence).
    divergence = share * math.log(share / bound)
    if share < 1:
        divergence += (1 - share) * math.log((1 - share) / (1 - bound))
    return rows * divergence > -math.log(_CHANCE)


class _Sampled(NamedTuple):
    key: int  # a hash of the row's number: the sample is the unknown rows with the smallest
    window: np.ndarray  # the encoded row, below those on which its novelty depends
    novelty: float
    texts: np.ndarray  # its cells in the text columns


class ShiftWatch:
    """Counts the unknown rows of any number of blocks, and keeps an even sample of them."""

    def __init__(
        self, known: Novelty, schema: Schema, usual: Usual, of_windows: bool = False
    ) -> None:
        self._known, self._schema, self._usual = known, schema, usual
        self._row, self._column = ("window", "feature") if of_windows else ("row", "column")
        self._rows = self._unknown = 0
        size = _SAMPLE_CELLS // encoded_width(schema)
        self._size = min(_MOST_SAMPLED, max(_FEWEST_SAMPLED, size))
        self._sample: list[_Sampled] = []

    def add(self, block: Block, novelty: np.ndarray) -> None:
        rows = np.flatnonzero(novelty > 1)
        keys = pd.util.hash_array(self._rows + rows)
        self._rows += len(block)
        self._unknown += len(rows)
        smallest = keys.argsort()[: self._size]
        rows, keys = rows[smallest], keys[smallest]
        texts = block.frame[list(self._schema.categories)].iloc[rows].to_numpy(object)
        for key, row, cells in zip(keys.tolist(), rows, texts, strict=True):
            place = block.places[row]
            window = block.sequence[place - self._known.lags : place + 1].copy()
            self._sample.append(_Sampled(key, window, novelty[row], cells.copy()))
        self._sample = sorted(self._sample, key=lambda sampled: sampled.key)[: self._size]

    def notices(self) -> list[str]:
        """Empty if the share of unknown rows is as it should be."""
        false_alarms = self._known.false_alarms
        if not too_many(self._unknown, self._rows, allowed_share(self._known, self._usual)):
            return []
        notices = [
            f"{self._unknown:,} of {counted(self._rows, self._row)} "
            f"({self._unknown / self._rows:.0%}) are unknown, where about {100 * false_alarms:g}% "
            "would be usual. A fault, a failed sensor, a changed unit or a new operating point may "
            "be the cause."
        ]
        values = values_of(self._schema, np.array([row.window[-1] for row in self._sample]))
        stuck = self._stuck(values)
        # Beside a stuck sensor, a sound one that no longer agrees with it would pass for a cause.
        causes = np.where(stuck.any(axis=1, keepdims=True), stuck, self._causes())
        outside = self._outside(values)
        is_moved = causes | outside
        order = np.argsort(-(causes.sum(axis=0) + outside.sum(axis=0)), kind="stable")
        moved = [column for column in order if is_moved[:, column].mean() >= _OFTEN]
        if not moved:
            names = [column_names(self._schema)[c] for c in order if is_moved[:, c].any()]
            most = f" Most often it is {listing(names[:_REPAIRS])}." if names else ""
            return [*notices, f"No one {self._column} has moved in many of them.{most}"]
        notices.append(f"The {self._column}s that moved in these {self._row}s:")
        for column in moved[:_NAMED]:
            notices.append(f"  {self._change(column, values, is_moved[:, column])}")
        if others := [column_names(self._schema)[column] for column in moved[_NAMED:]]:
            notices.append(f"  Also {listing(others, 20)}.")
        return notices

    def _causes(self) -> np.ndarray:
        """(sampled rows, columns). This finds a reading that is only unusual beside the others."""
        repairs = Repairs(self._known, self._schema, self._usual.everything)
        features = len(self._schema.features)
        windows = [row.window for row in self._sample]
        places = np.cumsum([len(window) for window in windows]) - 1
        columns, left = repairs.best(np.concatenate(windows), places, min(_REPAIRS, features))
        excess = (np.column_stack([[row.novelty for row in self._sample], left]) - 1).clip(0)
        is_telling = -np.diff(excess, axis=1) > _TELLING * excess[:, :-1]
        causes = np.zeros((len(columns), features), bool)
        np.put_along_axis(causes, columns, is_telling, axis=1)
        return causes

    def _stuck(self, values: np.ndarray) -> np.ndarray:
        """(sampled rows, columns): one value in most rows, of a column that had none so often."""
        middle = np.sort(values, axis=0)[len(values) // 2]
        is_same = values == middle
        was_varied = (np.diff(self._usual.everything.quantiles, axis=0) != 0).all(axis=0)
        return is_same & was_varied & (is_same.mean(axis=0) > 0.5)

    def _outside(self, values: np.ndarray) -> np.ndarray:
        """(sampled rows, columns). This finds the many columns of a new operating point."""
        usual, measurements = self._usual.everything, len(self._schema.measurements)
        beyond = (values < usual.low) | (values > usual.high)
        beyond[:, measurements:] = False
        return beyond | usual.unusual_gaps(values)

    def _change(self, column: int, values: np.ndarray, rows: np.ndarray) -> str:
        """A column's usual values, and those that it has in these of the sampled rows."""
        usual, measurements = self._usual.everything, len(self._schema.measurements)
        name = column_names(self._schema)[column]
        if column >= measurements:
            cells = [row.texts[column - measurements] for row in self._sample]
            texts = pd.Series([text_of(cell) for cell in cells])[rows]
            before = readable(self._schema, usual.typical)[column]
            return f"{name!r}: usually {_text(text_of(before))}, now {_text(texts.mode()[0])}."
        unit = (self._schema.units or {}).get(name, "")
        before = _range(usual.low[column], usual.typical[column], usual.high[column], unit)
        present = values[rows, column]
        if np.isnan(present).mean() > 0.5:
            return f"{name!r}: usually {before}, now empty."
        low, median, high = np.nanquantile(present, [TAIL, 0.5, 1 - TAIL], method="nearest")
        return f"{name!r}: usually {before}, now {_range(low, median, high, unit)}."


def _text(text: str) -> str:
    return listing([text]) if text else "empty"


def _range(low: float, median: float, high: float, unit: str) -> str:
    if math.isnan(median):
        return "empty"
    if low == high:
        return f"{median:.12g} {unit}".rstrip() + " throughout"
    # A reading that varies little beside its size needs the more digits.
    digits = _DIGITS + int(math.log10(max(1, abs(median) / (high - low))))
    middle = f"{median:.{digits}g} {unit}".rstrip()
    return f"{middle} ({low:.{digits}g} to {high:.{digits}g})"
