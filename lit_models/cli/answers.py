"""What psotune predict writes for each row, or each window of a recording."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd

from lit_models.cli.csv_text import (
    Field,
    as_cells,
    beginning,
    first_formula,
    header,
    lines,
    quantity_format,
    stored_header,
)
from lit_models.cli.summaries import Summaries
from lit_models.data.names import listing
from lit_models.model import Model
from lit_models.model.blocks import Assessment, Block, table_order
from lit_models.model.reasons import Reasons
from lit_models.model.shift import ShiftWatch
from lit_models.reading.matching import Chunk
from lit_models.tasks import AnyTask, Classes, Quantity

_OUR_HEADER = re.compile(r'prediction,("?probability_|low,high(\n|,row,)|row,novelty,unknown\b)|$')
_OUR_COLUMN = re.compile(
    r"prediction|probability_.*|low|high|row|novelty|unknown|file|(reason|value|usual)_\d+", re.S
)


class Answers:
    """The output for the chunks of one command. `tell` receives the notices."""

    def __init__(
        self,
        model: Model,
        reasons: int | None,
        tell: Callable[[str], None],
        summaries: Summaries | None = None,
    ) -> None:
        self._model, self._tell, self._summaries = model, tell, summaries
        self._reasons = None if reasons is None else Reasons(model, reasons)
        self._watch = None
        if model.known is not None and model.usual is not None:
            of_windows = model.windowing is not None
            self._watch = ShiftWatch(model.known, model.schema, model.usual, of_windows)
        self._formulas: dict[str, str] = {}  # an example of each kind of cell that has any

    def text(self, chunks: Iterable[Chunk]) -> Iterator[str]:
        """The header waits for the first chunk, so that a refused file prints nothing."""
        task = self._model.task
        classes = [str(name) for name in task.classes] if isinstance(task, Classes) else []
        if risky := first_formula(classes):
            self._formulas["Classes"] = risky
        for number, fields in enumerate(self._tables(chunks)):
            if number == 0:
                yield header(fields)
            yield from lines(fields)
        for what, example in self._formulas.items():
            self._tell(
                f"{what} that look like formulas, such as {listing([example])}, "
                "are written after a '."
            )
        for notice in self._watch.notices() if self._watch else ():
            self._tell(notice)
        for sentence in self._summaries.sentences() if self._summaries else ():
            self._tell(sentence)

    def _tables(self, chunks: Iterable[Chunk]) -> Iterator[list[Field]]:
        for _, part in groupby(chunks, key=lambda chunk: (chunk.part, chunk.stretch)):
            sequence = self._model.sequence()
            for chunk in part:
                is_whole = chunk.times is not None
                blocks = sequence.blocks(chunk.X, chunk.groups, chunk.times, is_last=is_whole)
                answers = ((block.span, self._fields(chunk, block)) for block in blocks)
                if self._model.lags:
                    yield _in_file_order(answers)
                else:
                    yield from (fields for _, fields in answers)

    def _fields(self, chunk: Chunk, block: Block) -> list[Field]:
        assessment = self._model.assess(block)
        novelty = assessment.novelty
        if self._watch and novelty is not None:
            self._watch.add(block, novelty)
        if self._summaries:
            self._summaries.add(chunk.part, assessment)
        fields = _prediction(self._model.task, assessment)
        if self._model.usual is None and not chunk.copied:
            return fields  # A model of release 0.2.0 keeps the columns that it had.
        fields.append(Field("row", chunk.rows[block.span], "%d"))
        if novelty is not None:
            fields.append(Field("novelty", novelty, "%.7g"))
            fields.append(Field("unknown", _either("0", "1", novelty > 1)))
        if chunk.part:
            fields.append(Field("file", as_cells([chunk.part]).repeat(len(block))))
        for name, values in chunk.positions.items():
            fields.append(Field(name, values[block.span], "%.15g"))
        reasons = self._reasons_of(assessment)
        for name, texts in chunk.copied.items():
            taken = {field.name for field in fields + reasons}
            fields.append(self._copy(name, [texts[row] for row in block.span.tolist()], taken))
        return fields + reasons

    def _reasons_of(self, assessment: Assessment) -> list[Field]:
        if self._reasons is None:
            return []
        table = self._reasons.of(assessment)
        if self._model.windowing is not None:
            table = self._reasons.rounded(table)  # A table's own cells keep all their digits.
        return _fields_of(table)

    def _copy(self, name: str, texts: list[str], taken: set[str]) -> Field:
        if example := first_formula(texts):
            self._formulas.setdefault(f"Cells of {name!r}", example)
        while name in taken:
            name = f"source_{name}"
        return Field(name, as_cells(texts))


def holds_predictions(path: Path) -> bool:
    """Whether the file is empty, or begins as this command's output does."""
    return _OUR_HEADER.match(beginning(path, 40)) is not None


def added_columns(path: Path, new_header: str, model: Model) -> list[str]:
    """Those of earlier predictions that their user seems to have added, and so would lose."""
    names = stored_header(path)
    # An earlier --id may have copied these. A column with the label's name may be a verdict.
    copies = {*model.source.get("columns", ())} - {*model.source.get("labels", ())}
    known = {*model.features, *copies, *next(csv.reader([new_header]))}
    return [name for name in names if name not in known and not _OUR_COLUMN.fullmatch(name)]


def _in_file_order(answers: Iterable[tuple[np.ndarray, list[Field]]]) -> list[Field]:
    """From the span and the fields of each of a chunk's blocks."""
    spans, tables = zip(*answers, strict=True)
    order = table_order(spans)
    return [
        parts[0]._replace(values=np.concatenate([part.values for part in parts])[order])
        for parts in zip(*tables, strict=True)
    ]


def _prediction(task: AnyTask, assessment: Assessment) -> list[Field]:
    _, outputs, novelty = assessment
    if isinstance(task, Classes) and outputs is not None:
        classes = [str(name) for name in task.classes]
        fields = [Field("prediction", as_cells(classes)[task.decision.choose(outputs)])]
        for name, column in zip(classes, outputs.T, strict=True):
            fields.append(Field(f"probability_{name}", column, "%.7g"))
        return fields
    if isinstance(task, Quantity) and outputs is not None:
        predicted = task.predictions(outputs)
        low, high = task.interval(predicted).T
        columns = {"prediction": predicted, "low": low, "high": high}
        return [Field(name, column, quantity_format(task)) for name, column in columns.items()]
    assert novelty is not None  # a detector is nothing else
    return [Field("prediction", _either("healthy", "fault", novelty > 1))]


def _fields_of(table: pd.DataFrame) -> list[Field]:
    """Its cells are text or numbers, which one column may mix."""
    fields = []
    for name, column in table.items():
        codes, cells = pd.factorize(column)
        texts = [cell if isinstance(cell, str) else _number(cell) for cell in cells]
        fields.append(Field(str(name), as_cells([*texts, ""])[codes]))
    return fields


def _number(value: float) -> str:
    # In a spreadsheet's 15 digits, which hide what converting a unit leaves in the last ones.
    return f"{value:.15g}"


def _either(no: str, yes: str, condition: np.ndarray) -> np.ndarray:
    return as_cells([no, yes])[condition.astype(int)]
