"""psotune predict: a class and probabilities for each row of a file, as CSV."""

from __future__ import annotations

import argparse
import io
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from lit_models.cli.options import add_format_arguments, check_target, format_options, say
from lit_models.utils.files import atomic

if TYPE_CHECKING:
    import pandas as pd

    from lit_models.model import Model

# A spreadsheet would run these as formulas. It leaves "-1" and a lone "+" as they are.
_FORMULA = re.compile(r"(?![-+]+$|[-+]\d+(\.\d+)?$)\s*[-+=@＝＋－＠]")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="a run's folder, or a saved model")
    parser.add_argument("file", metavar="FILE", help="a text, Excel or Matlab file")
    parser.add_argument(
        "--out", metavar="CSV", type=Path, help="write a new file for Excel, not standard output"
    )
    add_format_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from lit_models.data.frames import default_names
    from lit_models.model import load
    from lit_models.reading.matching import stream_features
    from lit_models.reading.places import Expected, Source

    model = load(args.folder)
    classes = [str(name) for name in model.classes_]
    named = model.features != default_names(len(model.features))
    source = Source(**model.source or {"labels": [model.label or "label"], "named": named})
    expected = Expected(model.schema, classes, source)
    if risky := [name for name in classes if _FORMULA.match(name)]:
        say(f"Classes that look like formulas, such as {risky[0]!r}, are written after a '.")
    parts = _csv(model, stream_features(args.file, expected, say, **format_options(args)))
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


def _csv(model: Model, chunks: Iterable[pd.DataFrame]) -> Iterator[str]:
    """The header waits for the first chunk, so that a refused file prints nothing."""
    import numpy as np

    classes = np.array([_cell(str(name)) for name in model.classes_], dtype=object)
    header = ",".join(["prediction", *(_cell(f"probability_{c}") for c in model.classes_)]) + "\n"
    line = "%s" + ",%.7g" * len(classes) + "\n"
    step = max(1, 200_000 // len(classes))
    for chunk in chunks:
        for start in range(0, len(chunk), step):
            probabilities = model.predict_proba(chunk.iloc[start : start + step])
            cells = np.column_stack([classes[probabilities.argmax(axis=1)], probabilities])
            # One format for a whole block is several times faster than DataFrame.to_csv.
            yield header + (line * len(cells)) % tuple(cells.ravel())
            header = ""


def _cell(text: str) -> str:
    if _FORMULA.match(text):
        text = f"'{text}"
    return '"{}"'.format(text.replace('"', '""')) if re.search('[,;\t"\r\n]', text) else text


def _holds_predictions(path: Path) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return re.match('prediction,"?probability_|$', file.read(30)) is not None
