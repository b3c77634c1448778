"""psotune predict: for each row of a file, a class with probabilities or a number with its
interval, as CSV."""

from __future__ import annotations

import argparse
import io
import math
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from lit_models.cli.options import add_format_arguments, check_target, format_options, say
from lit_models.utils.files import atomic

if TYPE_CHECKING:
    import pandas as pd

    from lit_models.model import Model
    from lit_models.tasks import Quantity

# A spreadsheet would run these as formulas. It leaves "-1" and a lone "+" as they are.
_FORMULA = re.compile(r"(?![-+]+$|[-+]\d+(\.\d+)?$)\s*[-+=@＝＋－＠]")
_BLOCK_CELLS = 200_000  # formatted at once, which is several times faster than DataFrame.to_csv
_QUANTITY_HEADER = "prediction,low,high\n"
# A quantity gets so many digits of its spread, but never more in all than a float has.
_SPREAD_DIGITS, _FLOAT_DIGITS = 10, 17
# No program would open CSV text under such a name.
_OTHER_FORMATS = re.compile(
    r"\.(xls[xmb]?|ods|tsv|parquet|feather|mat|np[yz]|h5|hdf5|arff|json|xml|html?|pdf|gz|zip)", re.I
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="a run's folder, or a saved model")
    parser.add_argument(
        "file", metavar="FILE", help="a table in any format that fit reads, or a folder"
    )
    parser.add_argument(
        "--out", metavar="CSV", type=Path, help="write a new file for Excel, not standard output"
    )
    add_format_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from lit_models.data.frames import default_names
    from lit_models.model import load
    from lit_models.reading.matching import stream_features
    from lit_models.reading.places import Expected, Source
    from lit_models.tasks import Quantity

    if args.out is not None and _OTHER_FORMATS.fullmatch(args.out.suffix):
        raise ValueError(
            f"Predictions are written as CSV, not as {args.out.suffix}. "
            f"Give --out {args.out.with_suffix('.csv')}, which Excel opens."
        )
    model = load(args.folder)
    named = model.features != default_names(len(model.features))
    source = Source(**model.source or {"labels": [model.label or "label"], "named": named})
    if isinstance(task := model.task, Quantity):
        expected = Expected(model.schema, [], source, spread=(task.center, task.scale))
        header, write = _QUANTITY_HEADER, partial(_quantity_lines, model, task)
    else:
        classes = [str(name) for name in task.classes]
        expected = Expected(model.schema, classes, source)
        if risky := [name for name in classes if _FORMULA.match(name)]:
            say(f"Classes that look like formulas, such as {risky[0]!r}, are written after a '.")
        header = ",".join(["prediction", *(_cell(f"probability_{c}") for c in classes)]) + "\n"
        write = partial(_class_lines, model, [_cell(name) for name in classes])
    chunks = stream_features(args.file, expected, say, **format_options(args))
    parts = _csv(header, write, chunks, rows=max(1, _BLOCK_CELLS // task.outputs))
    if args.out is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        sys.stdout.writelines(parts)
        return 0
    check_target(args.out)
    if args.out.exists() and not _holds_predictions(args.out):
        raise ValueError(f"{args.out} exists and holds no predictions. Choose another name.")
    # Without the byte-order mark, Excel takes UTF-8 for the local encoding.
    with atomic(args.out) as temporary, temporary.open("w", encoding="utf-8-sig") as file:
        file.writelines(parts)
    say(f"Wrote {args.out}.")
    return 0


def _csv(
    header: str, write: Callable[[pd.DataFrame], str], chunks: Iterable[pd.DataFrame], rows: int
) -> Iterator[str]:
    """The header waits for the first chunk, so that a refused file prints nothing."""
    for chunk in chunks:
        for start in range(0, len(chunk), rows):
            yield header + write(chunk.iloc[start : start + rows])
            header = ""


def _class_lines(model: Model, classes: list[str], X: pd.DataFrame) -> str:
    import numpy as np

    probabilities = model.predict_proba(X)
    predicted = np.array(classes, dtype=object)[probabilities.argmax(axis=1)]
    line = "%s" + ",%.7g" * len(classes) + "\n"
    return (line * len(X)) % tuple(np.column_stack([predicted, probabilities]).ravel())


def _quantity_lines(model: Model, task: Quantity, X: pd.DataFrame) -> str:
    import numpy as np

    # A label that varies little beside its size, as a frequency does, needs the more digits.
    spreads = abs(task.center) / task.scale if task.scale else math.inf
    digits = math.ceil(min(_SPREAD_DIGITS + math.log10(1 + spreads), _FLOAT_DIGITS))
    predicted = model.predict(X)
    line = ",".join([f"%.{digits}g"] * 3) + "\n"
    return (line * len(X)) % tuple(np.column_stack([predicted, task.interval(predicted)]).ravel())


def _cell(text: str) -> str:
    if _FORMULA.match(text):
        text = f"'{text}"
    return '"{}"'.format(text.replace('"', '""')) if re.search('[,;\t"\r\n]', text) else text


def _holds_predictions(path: Path) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        start = file.read(30)
    return start.startswith(_QUANTITY_HEADER) or bool(
        re.match('prediction,"?probability_|$', start)
    )
