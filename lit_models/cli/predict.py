"""psotune predict: for each row of a file, a prediction and how strange the row is, as CSV."""

from __future__ import annotations

import argparse
import io
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from lit_models.cli.options import add_format_arguments, check_target, format_options, say
from lit_models.utils.files import atomic

if TYPE_CHECKING:
    from lit_models.model import Model
    from lit_models.reading.places import Expected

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
    parser.add_argument(
        "--id",
        metavar="COLUMN",
        action="append",
        default=[],
        help="copy this column of FILE through, by name or position; may be given again",
    )
    parser.add_argument(
        "--explain", metavar="N", type=int, help="add each row's N most responsible columns"
    )
    add_format_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from lit_models.cli.answers import Answers, added_columns, holds_predictions
    from lit_models.data.names import listing
    from lit_models.model import load
    from lit_models.reading.matching import stream_chunks

    if args.out is not None and _OTHER_FORMATS.fullmatch(args.out.suffix):
        raise ValueError(
            f"Predictions are written as CSV, not as {args.out.suffix}. "
            f"Give --out {args.out.with_suffix('.csv')}, which Excel opens."
        )
    model = load(args.folder)
    series, options = model.series if model.lags else None, format_options(args)
    chunks = stream_chunks(args.file, _expected(model), say, args.id, series, **options)
    parts = Answers(model, args.explain, say).text(chunks)
    if args.out is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        sys.stdout.writelines(parts)
        return 0
    check_target(args.out)
    if args.out.exists() and not holds_predictions(args.out):
        raise ValueError(f"{args.out} exists and holds no predictions. Choose another name.")
    header = next(parts)
    if args.out.exists() and (added := added_columns(args.out, header, model)):
        raise ValueError(
            f"{args.out} has columns that new predictions would lose: {listing(added)}. "
            "Choose another name, or delete it."
        )
    # Without the byte-order mark, Excel takes UTF-8 for the local encoding.
    with atomic(args.out) as temporary, temporary.open("w", encoding="utf-8-sig") as file:
        file.write(header)
        file.writelines(parts)
    say(f"Wrote {args.out}.")
    return 0


def _expected(model: Model) -> Expected:
    from lit_models.data.frames import default_names
    from lit_models.reading.places import Expected, Source
    from lit_models.tasks import Classes, Quantity

    named = model.features != default_names(len(model.features))
    source = Source(**model.source or {"labels": [model.label or "label"], "named": named})
    task = model.task
    if isinstance(task, Quantity):
        return Expected(model.schema, [], source, spread=(task.center, task.scale))
    classes = [str(name) for name in task.classes] if isinstance(task, Classes) else []
    return Expected(model.schema, classes, source)
