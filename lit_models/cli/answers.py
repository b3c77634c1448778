"""What psotune predict writes for each row."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path

import numpy as np

from lit_models.cli.csv_text import Field, as_cells, first_formula, header, lines
from lit_models.data.names import listing
from lit_models.model import Model
from lit_models.model.blocks import Block
from lit_models.reading.matching import Chunk
from lit_models.tasks import Classes, Quantity

# A quantity gets so many digits of its spread, but never more in all than a float has.
_SPREAD_DIGITS, _FLOAT_DIGITS = 10, 17
_OUR_HEADER = re.compile(r'prediction,("?probability_|low,high(\n|,row,)|row,novelty,unknown\b)|$')


class Answers:
    """The output for the chunks of one command. `tell` receives the notices."""

    def __init__(self, model: Model, tell: Callable[[str], None]) -> None:
        self._model, self._tell = model, tell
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

    def _tables(self, chunks: Iterable[Chunk]) -> Iterator[list[Field]]:
        for _, part in groupby(chunks, key=lambda chunk: chunk.part):
            sequence = self._model.sequence()
            for chunk in part:
                for block in sequence.blocks(chunk.X):
                    yield self._fields(chunk, block)

    def _fields(self, chunk: Chunk, block: Block) -> list[Field]:
        known = self._model.known
        novelty = None if known is None else block.novelty(known)
        fields = _prediction(self._model, block, novelty)
        if novelty is None and not chunk.copied:
            return fields  # A model of release 0.2.0 keeps the columns that it had.
        fields.append(Field("row", chunk.rows[block.span], "%d"))
        if novelty is not None:
            fields.append(Field("novelty", novelty, "%.7g"))
            fields.append(Field("unknown", _either("0", "1", novelty > 1)))
        if chunk.part:
            fields.append(Field("file", as_cells([chunk.part]).repeat(len(block))))
        for name, texts in chunk.copied.items():
            fields.append(self._copy(name, texts[block.span], {field.name for field in fields}))
        return fields

    def _copy(self, name: str, texts: list[str], taken: set[str]) -> Field:
        if example := first_formula(texts):
            self._formulas.setdefault(f"Cells of {name!r}", example)
        while name in taken:
            name = f"source_{name}"
        return Field(name, as_cells(texts))


def holds_predictions(path: Path) -> bool:
    """Whether the file is empty, or begins as this command's output does."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return _OUR_HEADER.match(file.read(40)) is not None


def _prediction(model: Model, block: Block, novelty: np.ndarray | None) -> list[Field]:
    task = model.task
    if isinstance(task, Classes):
        probabilities = model.outputs(block)
        classes = [str(name) for name in task.classes]
        fields = [Field("prediction", as_cells(classes)[task.decision.choose(probabilities)])]
        for name, column in zip(classes, probabilities.T, strict=True):
            fields.append(Field(f"probability_{name}", column, "%.7g"))
        return fields
    if isinstance(task, Quantity):
        # A label that varies little beside its size, as a frequency does, needs the more digits.
        spreads = abs(task.center) / task.scale if task.scale else math.inf
        digits = math.ceil(min(_SPREAD_DIGITS + math.log10(1 + spreads), _FLOAT_DIGITS))
        predicted = task.predictions(model.outputs(block))
        low, high = task.interval(predicted).T
        columns = {"prediction": predicted, "low": low, "high": high}
        return [Field(name, column, f"%.{digits}g") for name, column in columns.items()]
    assert novelty is not None  # a detector is nothing else
    return [Field("prediction", _either("healthy", "fault", novelty > 1))]


def _either(no: str, yes: str, condition: np.ndarray) -> np.ndarray:
    return as_cells([no, yes])[condition.astype(int)]
