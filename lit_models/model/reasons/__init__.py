"""Each row's most responsible columns, in the user's names and units."""

from typing import Any

import numpy as np
import pandas as pd

from lit_models.data.cells import text_of
from lit_models.data.schema import Schema
from lit_models.model.blocks import Assessment, Block
from lit_models.model.encoding import column_names, matrix_of, owners, readable
from lit_models.model.parts import ModelParts
from lit_models.model.reasons.attribution import contributions, summed
from lit_models.model.reasons.repair import Repairs
from lit_models.model.usual import QUANTILES, Profile, Usual
from lit_models.tasks import Classes
from lit_models.utils.arguments import whole

_CACHED_CELLS = 1 << 17  # of a layer's chords, for all references
_FEWEST_ROWS = 16
# A column that speaks against a class counts for so much of one that speaks for it. So where few
# columns speak for it, those that matter still come before those that the networks hardly read.
_AGAINST = 0.25


class Reasons:
    """The `count` reasons of a model's rows, or as many as it has columns."""

    def __init__(self, model: ModelParts, count: int) -> None:
        if model.known is None or model.usual is None:
            raise ValueError(
                "This model gives no reasons: it was saved by release 0.2.0 or earlier, without "
                "a novelty or usual values. Train it again."
            )
        self._model, self._usual = model, model.usual
        self._repairs = Repairs(model.known, model.schema, model.usual.everything)
        self._count = min(whole("The number of reasons", count, 1), len(model.features))

    def of(self, assessment: Assessment) -> pd.DataFrame:
        """The columns reason_1, value_1, usual_1, reason_2 and so on."""
        block, outputs, novelty = assessment
        columns = np.empty((len(block), self._count), int)
        by_novelty = np.ones(len(block), bool)
        if outputs is not None and novelty is not None:
            by_novelty = novelty > 1
            known = ~by_novelty
            columns[known] = self._for_prediction(block.matrix[known], outputs[known])
        places = block.earlier + np.flatnonzero(by_novelty)
        columns[by_novelty], _ = self._repairs.best(block.sequence, places, self._count)
        return _table(self._model.schema, self._usual, block, columns)

    def _for_prediction(self, matrix: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        task, usual = self._model.task, self._usual
        if not isinstance(task, Classes):
            return self._ranked(matrix, np.ones((len(matrix), 1)), usual.everything)
        chosen = task.decision.choose(outputs)
        columns = np.empty((len(matrix), self._count), int)
        # A fault is set against the healthy class, and any other class against the rest.
        is_fault = np.zeros(len(matrix), bool)
        if usual.healthy is not None and task.decision.healthy is not None:
            is_fault = chosen != task.decision.healthy
            rival = np.arange(task.outputs) == task.decision.healthy
            contrast = _contrast(chosen[is_fault], rival)
            columns[is_fault] = self._ranked(matrix[is_fault], contrast, usual.healthy)
        contrast = _contrast(chosen[~is_fault], usual.shares)
        columns[~is_fault] = self._ranked(matrix[~is_fault], contrast, usual.everything)
        return columns

    def _ranked(self, matrix: np.ndarray, contrast: np.ndarray, usual: Profile) -> np.ndarray:
        schema, networks = self._model.schema, self._model.networks
        references, owner = matrix_of(schema, usual.references()), owners(schema)
        widest = max(max(layer.weight.shape) for n in networks for layer in n.layers)
        step = max(_FEWEST_ROWS, _CACHED_CELLS // (QUANTILES * widest))
        columns = np.empty((len(matrix), self._count), int)
        for start in range(0, len(matrix), step):
            rows = slice(start, start + step)
            parts = contributions(networks, matrix[rows], references, contrast[rows])
            parts = summed(parts, owner, len(schema.features))
            if isinstance(self._model.task, Classes):
                # Before the mean, since a factor of a product changes sides with the reference.
                weights = np.maximum(parts, -_AGAINST * parts).mean(axis=0)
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
