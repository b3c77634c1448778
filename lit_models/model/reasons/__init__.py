"""Each row's most responsible columns, in the user's names and units."""

from typing import Any

import numpy as np
import pandas as pd

from lit_models.data.cells import text_of
from lit_models.data.schema import Schema
from lit_models.model.blocks import Assessment, Block
from lit_models.model.encoding import column_names, matrix_of, owners, readable, values_of
from lit_models.model.novelty import Novelty
from lit_models.model.parts import ModelParts
from lit_models.model.reasons.attribution import contributions, summed
from lit_models.model.reasons.repair import Repairs
from lit_models.model.usual import QUANTILES, Profile, Usual
from lit_models.tasks import Classes
from lit_models.utils.arguments import whole

_BLOCK_CELLS = 1 << 20  # of the inputs' slopes, for all references
_FEWEST_ROWS = 16
# A column that speaks against a class counts for so much of one that speaks for it. So where few
# columns speak for it, those that matter still come before those that the networks hardly read.
_AGAINST = 0.5
_CLEARLY_KNOWN = 0.95  # a row that is barely unknown gets below 1 by almost any repair
_UNUSUAL, _FAR_OFF = 0.4, 1.3  # a `Profile`'s deviations: about 1 and 3 standard deviations
_RESOLUTION = 1e-3


class Reasons:
    """The `count` reasons of a model's rows, or as many as it has columns."""

    def __init__(self, model: ModelParts, count: int) -> None:
        if model.usual is None:
            raise ValueError(
                "This model gives no reasons: it was saved by release 0.2.0 or earlier, without "
                "usual values. Train it again."
            )
        self._model, self._usual = model, model.usual
        self._healthy = None
        if isinstance(model.task, Classes) and model.usual.healthy is not None:
            self._healthy = model.task.decision.healthy
        self._count = min(whole("The number of reasons", count, 1), len(model.features))

    def of(self, assessment: Assessment) -> pd.DataFrame:
        """The columns reason_1, value_1, usual_1, reason_2 and so on."""
        block, outputs, novelty = assessment
        known, schema = self._model.known, self._model.schema
        if outputs is None:
            columns, rows = np.empty((len(block), self._count), int), np.arange(len(block))
        else:
            columns = self._for_prediction(block.matrix, outputs)
            rows = np.flatnonzero(novelty is not None and novelty > 1)
        if known is not None and len(rows):
            repairs = Repairs(known, schema, self._usual.everything)
            columns[rows], _ = repairs.best(block.sequence, block.places[rows], self._count)
            if outputs is not None and self._healthy is not None:
                columns[rows] = self._with_signs(
                    known, block.matrix[rows], outputs[rows], columns[rows]
                )
        return _table(schema, self._usual, block, columns)

    def rounded(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table `of` measurements, each to about a thousandth of its column's usual range."""
        usual, table = self._usual.everything, table.copy()
        ranges = pd.Series(usual.high - usual.low, column_names(self._model.schema))
        units = 10 ** np.floor(np.log10(ranges.where(ranges > 0) * _RESOLUTION))
        for number in range(1, self._count + 1):
            unit = table[f"reason_{number}"].map(units)
            for name in (f"value_{number}", f"usual_{number}"):
                # A column that was constant has no unit to round to. Adding 0 turns -0 into 0.
                table[name] = ((table[name] / unit).round() * unit + 0.0).fillna(table[name])
        return table

    def _for_prediction(self, matrix: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        task, usual = self._model.task, self._usual
        if not isinstance(task, Classes):
            return self._ranked(matrix, np.ones((len(matrix), 1)), usual.everything)
        chosen = task.decision.choose(outputs)
        columns = np.empty((len(matrix), self._count), int)
        # A fault is set against the healthy class, and any other class against the rest.
        is_fault = (chosen != self._healthy) & (self._healthy is not None)
        columns[is_fault] = self._for_faults(matrix[is_fault], chosen[is_fault], task.outputs)
        contrast = _contrast(chosen[~is_fault], usual.shares)
        # In a healthy row, what points to a fault is as worth knowing as what rules one out.
        against = _AGAINST if self._healthy is None else 1.0
        columns[~is_fault] = self._ranked(matrix[~is_fault], contrast, usual.everything, against)
        return columns

    def _for_faults(self, matrix: np.ndarray, faults: np.ndarray, classes: int) -> np.ndarray:
        contrast = _contrast(faults, np.arange(classes) == self._healthy)
        return self._ranked(matrix, contrast, self._usual.shown)

    def _with_signs(
        self, known: Novelty, matrix: np.ndarray, outputs: np.ndarray, strange: np.ndarray
    ) -> np.ndarray:
        """The `strange` columns of unknown rows, with the signs of each row's likeliest fault.

        A row of a rare fault is often unknown just for having that fault. No single repair shows
        this, since it leaves the row between the fault and health. So the signs are repaired
        together, and if the row is then known, they come before all but a far-off column.
        """
        schema, healthy, classes = self._model.schema, self._usual.shown, outputs.shape[1]
        faults = np.where(np.arange(classes) == self._healthy, -1, outputs).argmax(axis=1)
        signs = self._for_faults(matrix, faults, classes)
        values = values_of(schema, matrix)
        deviations = healthy.deviations(values, len(schema.measurements))
        is_unusual = np.take_along_axis(deviations, signs, axis=1) > _UNUSUAL
        is_sign = np.logical_and.accumulate(is_unusual, axis=1)
        rows, ranks = np.nonzero(is_sign)
        values[rows, signs[rows, ranks]] = healthy.typical[signs[rows, ranks]]
        is_far = np.take_along_axis(deviations, strange, axis=1) > _FAR_OFF
        merged = strange.copy()
        for row in np.flatnonzero(known(matrix_of(schema, values)) < _CLEARLY_KNOWN):
            ranked = [strange[row, is_far[row]], signs[row, is_sign[row]], strange[row]]
            merged[row] = pd.unique(np.concatenate(ranked))[: self._count]
        return merged

    def _ranked(
        self, matrix: np.ndarray, contrast: np.ndarray, usual: Profile, against: float = _AGAINST
    ) -> np.ndarray:
        schema, networks = self._model.schema, self._model.networks
        references, owner = matrix_of(schema, usual.references()), owners(schema)
        widest = max(matrix.shape[1], *(len(network.layers[0].weight) for network in networks))
        step = max(_FEWEST_ROWS, _BLOCK_CELLS // (QUANTILES * widest))
        columns = np.empty((len(matrix), self._count), int)
        for start in range(0, len(matrix), step):
            rows = slice(start, start + step)
            parts = contributions(networks, matrix[rows], references, contrast[rows])
            parts = summed(parts, owner, len(schema.features))
            if isinstance(self._model.task, Classes):
                # Before the mean, since a factor of a product changes sides with the reference.
                weights = np.maximum(parts, -against * parts).mean(axis=0)
            else:
                weights = np.abs(parts.mean(axis=0))
            columns[rows] = np.argsort(-weights, axis=1, kind="stable")[:, : self._count]
        return columns


def _contrast(chosen: np.ndarray, rivals: Any) -> np.ndarray:
    """(rows, classes): the chosen class's logit, less the mean of the others' by these weights."""
    own = chosen[:, None] == np.arange(len(rivals))
    others = np.where(own, 0.0, rivals)
    return own - others / others.sum(axis=1, keepdims=True).clip(np.finfo(float).tiny)


def _table(schema: Schema, usual: Usual, block: Block, columns: np.ndarray) -> pd.DataFrame:
    names, measurements = np.array(column_names(schema), object), len(schema.measurements)
    typical = readable(schema, usual.shown.typical)
    table = {}
    for number, column in enumerate(columns.T, 1):
        is_text = column >= measurements
        values = np.full(len(block), np.nan, typical.dtype)
        values[~is_text] = block.matrix[np.flatnonzero(~is_text), column[~is_text]]
        for place in np.unique(column[is_text]):
            # The matrix does not tell a category that the model has never seen.
            cells = block.frame[names[place]].to_numpy(object)[column == place]
            values[column == place] = [text_of(cell) or np.nan for cell in cells]
        table[f"reason_{number}"] = names[column]
        table[f"value_{number}"] = pd.Series(values, dtype=values.dtype)
        table[f"usual_{number}"] = pd.Series(typical[column], dtype=values.dtype)
    return pd.DataFrame(table).set_axis(block.frame.index)
